//! The check that the zone never deletes the last copy of a piece without consent.
//!
//! The zone is not blamed for a piece that a fault destroys. The zone is also not blamed if the other copies were still
//! there when the deletion could no longer be withdrawn, or were lost too shortly before that for it to have noticed.

use std::time::Duration;

use types::{Span, Timestamp};

use super::{Data, Replica, ReplicaId};
use crate::time::BEGINNING;

impl Data {
    /// Notes when the deletion of a replica became final. `None` withdraws the order.
    pub(crate) fn condemn(&mut self, replica: ReplicaId, at: Option<Timestamp>) {
        self.replicas.entry(replica).and_modify(|it| it.condemned_at = at.map(|at| it.condemned_at.unwrap_or(at)));
    }

    /// Notes that a person has agreed to lose whatever is in a replica.
    pub(crate) fn consent(&mut self, replica: ReplicaId, now: Timestamp) {
        self.replicas.entry(replica).and_modify(|it| _ = it.written_off_at.get_or_insert(now));
    }

    /// Notes that a person has agreed to lose all the data that a cluster has now.
    pub(crate) fn consent_to_all(&mut self, cluster: &super::ClusterKey, now: Timestamp) {
        let pieces = self.datasets.get(cluster).into_iter().flat_map(|dataset| &dataset.pieces);
        for replica in Vec::from_iter(pieces.flat_map(|piece| &piece.replicas).copied()) {
            self.consent(replica, now);
        }
    }

    /// Consent ends when a node is taken back into its cluster.
    pub(crate) fn withdraw_consent(&mut self, replica: ReplicaId) {
        self.replicas.entry(replica).and_modify(|it| it.written_off_at = None);
    }

    /// A fault destroys a replica.
    pub(crate) fn lose(&mut self, replica: ReplicaId, now: Timestamp) {
        self.consent(replica, now);
        self.remove(replica);
    }

    /// The zone deletes a replica. The answer describes the data that is lost by that without consent, if any is.
    /// `notice` is how long the zone may take to learn of a fault.
    pub(crate) fn delete(&mut self, id: ReplicaId, now: Timestamp, notice: Duration) -> Option<String> {
        let loss = self.loss(id, now, notice);
        self.remove(id);
        loss
    }

    fn loss(&self, id: ReplicaId, now: Timestamp, notice: Duration) -> Option<String> {
        let replica = self.replicas.get(&id).filter(|it| it.written_off_at.is_none())?;
        let known_until = replica.condemned_at.unwrap_or(now) - notice;
        let counts = |other: &Replica| other.written_off_at.map_or(other.exists, |at| at >= known_until);
        let is_copy = |other: &ReplicaId| *other != id && self.replicas.get(other).is_some_and(counts);
        let piece = self.dataset_of(id)?.pieces_in(id).find(|piece| !piece.replicas.iter().any(is_copy))?;
        let (application, _) = &replica.cluster;
        let written_at = Span::from(piece.written_at.since(BEGINNING));
        Some(format!("{} had the last copy of what was written to {application} at {written_at}", replica.name))
    }

    /// A replica that was written off stays listed with its pieces, since it may excuse a deletion that is under way.
    fn remove(&mut self, id: ReplicaId) {
        let Some(replica) = self.replicas.get_mut(&id) else { return };
        replica.exists = false;
        let Some(dataset) = self.datasets.get_mut(&replica.cluster) else { return };
        if replica.written_off_at.is_none() {
            dataset.pieces.iter_mut().for_each(|piece| _ = piece.replicas.remove(&id));
        }
        let exists = |id: &ReplicaId| self.replicas.get(id).is_some_and(|it| it.exists);
        dataset.pieces.retain(|piece| piece.replicas.iter().any(exists));
    }
}

#[cfg(test)]
mod tests {
    use types::{ApplicationId, ClusterId, Tenant};

    use super::*;
    use crate::data::{Dataset, Member, Replication};

    const NOTICE: Duration = Duration::from_mins(1);

    fn minute(minutes: u64) -> Timestamp {
        BEGINNING + Duration::from_mins(minutes)
    }

    /// Two replicas have the first piece. Only `current` has the second.
    fn stale_and_current() -> (Data, ReplicaId, ReplicaId) {
        let mut data = Data::default();
        let mut dataset = Dataset::new(Replication::All);
        let cluster = (ApplicationId::fixed(&Tenant::fixed("shop"), "orders"), ClusterId::fixed("db"));
        let [stale, current] = ["stale", "current"].map(|name| data.make_replica(cluster.clone(), name.into()));
        let member = |folder, is_up| Member { folder, group: 0, is_up, is_caught_up: true, is_draining: false };
        dataset.write(&[member(stale, true), member(current, true)], 1, minute(0));
        dataset.write(&[member(stale, false), member(current, true)], 1, minute(5));
        data.datasets.insert(cluster, dataset);
        (data, stale, current)
    }

    #[test]
    fn a_stale_copy_may_go_but_does_not_stand_in_for_the_current_one() {
        let (mut data, stale, _) = stale_and_current();
        assert_eq!(data.delete(stale, minute(10), NOTICE), None);

        let (mut data, _, current) = stale_and_current();
        let loss = "current had the last copy of what was written to shop.orders.default at 5m";
        assert_eq!(data.delete(current, minute(10), NOTICE).as_deref(), Some(loss));
    }

    #[test]
    fn consent_covers_only_the_replica_that_it_was_given_for() {
        let (mut data, stale, current) = stale_and_current();
        data.consent(current, minute(10));
        assert_eq!(data.delete(current, minute(20), NOTICE), None);
        assert!(data.delete(stale, minute(30), NOTICE).is_some());
    }

    #[test]
    fn a_fault_excuses_only_a_deletion_that_was_ordered_before_it_could_be_noticed() {
        for (ordered_at, is_excused) in [(9, true), (11, true), (12, false)] {
            let (mut data, stale, current) = stale_and_current();
            data.condemn(stale, Some(minute(ordered_at)));
            data.lose(current, minute(10));
            assert_eq!(data.delete(stale, minute(60), NOTICE).is_none(), is_excused, "ordered at {ordered_at}");
        }
    }
}
