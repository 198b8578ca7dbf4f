//! The users' data, as it really is.
//!
//! A piece of data is stored in replicas: the folders of nodes, and snapshots. A piece reaches another replica only by
//! a transfer from one that has it. Nothing in this module reads the zone or calls a rule.

mod check;
mod replication;

use std::collections::{BTreeMap, BTreeSet};

use types::{ApplicationId, ClusterId, Hostname, SnapshotId, Timestamp};
use zone::NodeId;

pub(crate) use self::replication::{Dataset, Member, Replication};

pub(crate) type ClusterKey = (ApplicationId, ClusterId);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReplicaId(pub(crate) u64);

#[derive(Default)]
pub(crate) struct Data {
    pub(crate) datasets: BTreeMap<ClusterKey, Dataset>,
    /// The folders on each machine's disk.
    disks: BTreeMap<Hostname, BTreeMap<NodeId, ReplicaId>>,
    snapshots: BTreeMap<SnapshotId, ReplicaId>,
    /// Every replica that has ever been made. A replica stays here after it has ceased to exist.
    replicas: BTreeMap<ReplicaId, Replica>,
}

struct Replica {
    cluster: ClusterKey,
    /// Messages call the replica by this name.
    name: String,
    /// When the zone or an operator ordered the replica deleted.
    condemned_at: Option<Timestamp>,
    /// When a fault destroyed the replica, or a person consented to the loss of its data.
    written_off_at: Option<Timestamp>,
    exists: bool,
}

impl Data {
    pub(crate) fn folder(&self, host: &Hostname, node: &NodeId) -> Option<ReplicaId> {
        self.disks.get(host)?.get(node).copied()
    }

    /// Puts a replica on a machine's disk, as the folder of a node.
    pub(crate) fn put_folder(&mut self, host: &Hostname, node: &NodeId, folder: ReplicaId) {
        self.disks.entry(host.clone()).or_default().insert(node.clone(), folder);
    }

    pub(crate) fn folders_on(&self, host: &Hostname) -> impl Iterator<Item = (&NodeId, ReplicaId)> {
        self.disks.get(host).into_iter().flatten().map(|(node, &folder)| (node, folder))
    }

    pub(crate) fn cluster_of(&self, replica: ReplicaId) -> Option<&ClusterKey> {
        self.replicas.get(&replica).map(|replica| &replica.cluster)
    }

    /// Takes a folder off its disk. The caller goes on to delete it or to lose it.
    pub(crate) fn take_folder(&mut self, host: &Hostname, node: &NodeId) -> Option<ReplicaId> {
        self.disks.get_mut(host)?.remove(node)
    }

    /// Takes all the folders off a machine's disk.
    pub(crate) fn take_disk(&mut self, host: &Hostname) -> Vec<ReplicaId> {
        self.disks.remove(host).into_iter().flat_map(BTreeMap::into_values).collect()
    }

    pub(crate) fn take_snapshot(&mut self, id: &SnapshotId) -> Option<ReplicaId> {
        self.snapshots.remove(id)
    }

    /// Copies a folder into a snapshot.
    pub(crate) fn save(&mut self, folder: ReplicaId, id: &SnapshotId) {
        let Some(&Replica { ref cluster, ref name, written_off_at, .. }) = self.replicas.get(&folder) else { return };
        let snapshot = self.make_replica(cluster.clone(), format!("snapshot {id} of {name}"));
        self.replicas.entry(snapshot).and_modify(|it| it.written_off_at = written_off_at);
        self.snapshots.insert(id.clone(), snapshot);
        self.copy(folder, snapshot);
    }

    /// Copies a folder to another node. The copy counts for nothing until that node has become a member.
    pub(crate) fn mirror(&mut self, folder: ReplicaId, host: &Hostname, node: &NodeId) {
        let Some(cluster) = self.cluster_of(folder).cloned() else { return };
        let copy = self.make_replica(cluster, node.to_string());
        self.consent(copy, Timestamp::default());
        self.put_folder(host, node, copy);
        self.copy(folder, copy);
    }

    /// Copies a snapshot into a folder.
    pub(crate) fn restore(&mut self, id: &SnapshotId, folder: ReplicaId) {
        if let Some(&snapshot) = self.snapshots.get(id) {
            self.copy(snapshot, folder);
        }
    }

    pub(crate) fn has_pieces(&self, replica: ReplicaId) -> bool {
        self.dataset_of(replica).is_some_and(|dataset| dataset.pieces_in(replica).next().is_some())
    }

    pub(crate) fn is_written_off(&self, replica: ReplicaId) -> bool {
        self.replicas.get(&replica).is_some_and(|it| it.written_off_at.is_some())
    }

    /// Whether every piece in a replica is also in one of these others.
    pub(crate) fn is_covered_by(&self, replica: ReplicaId, others: &BTreeSet<ReplicaId>) -> bool {
        let pieces = self.dataset_of(replica).into_iter().flat_map(|dataset| dataset.pieces_in(replica));
        pieces.into_iter().all(|piece| piece.replicas.iter().any(|it| *it != replica && others.contains(it)))
    }

    pub(crate) fn make_replica(&mut self, cluster: ClusterKey, name: String) -> ReplicaId {
        let id = ReplicaId(self.replicas.len() as u64 + 1);
        self.replicas.insert(id, Replica { cluster, name, condemned_at: None, written_off_at: None, exists: true });
        id
    }

    fn dataset_of(&self, replica: ReplicaId) -> Option<&Dataset> {
        self.datasets.get(self.cluster_of(replica)?)
    }

    fn copy(&mut self, from: ReplicaId, to: ReplicaId) {
        let dataset = self.replicas.get(&from).and_then(|it| self.datasets.get_mut(&it.cluster));
        for piece in dataset.into_iter().flat_map(|it| &mut it.pieces).filter(|it| it.replicas.contains(&from)) {
            piece.replicas.insert(to);
        }
    }
}
