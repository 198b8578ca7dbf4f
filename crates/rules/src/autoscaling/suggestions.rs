//! Telling owners what a cluster would get without its limits. A suggestion is the peak need of a week.

use std::time::Duration;

use samples::Samples;
use types::{ApplicationId, ClusterType, Quantity, Range, Timestamp};
use zone::{Amounts, Application, Decision, Size, SizeRange, Zone};

use super::search::{Candidate, is_worthwhile};
use super::{Cluster, Model};

const MOST_NODES: u32 = 150;
const CONSIDERED: usize = 3;
const STANDS_FOR: Duration = Duration::from_hours(7 * 24);

/// The smallest vcpu, memory and disk that are suggested, so that an idle cluster is not told to do with nothing where
/// the zone has no lower limits.
const SMALLEST: [Quantity; 3] = [Quantity::hundredths(10), Quantity::hundredths(25), Quantity::whole(1)];

/// Returns the application's record with its clusters' suggestions brought up to date.
pub(crate) fn suggest(zone: &Zone, samples: &Samples, id: &ApplicationId, now: Timestamp) -> Application {
    let mut application = zone.application_or_new(id);
    let clusters = application.clusters.keys().filter_map(|cluster| Cluster::of(zone, &application, cluster));
    let changed = |model: Model| Some((model.cluster.id.clone(), model.new_suggestions()?));
    for (id, list) in Vec::from_iter(clusters.filter_map(|cluster| changed(Model::new(cluster, samples, now)))) {
        application.clusters.entry(id).or_default().suggestions = list;
    }
    application
}

impl Model<'_> {
    /// Returns the suggestions to store, or `None` if the stored ones are to stay.
    fn new_suggestions(&self) -> Option<Vec<Decision>> {
        if !self.is_measured || self.cluster.pending_change().is_some() {
            return None;
        }
        let limits = self.cluster.without_limits();
        let mut kept = Vec::<Candidate>::new();
        let search = self.search(&limits);
        for candidate in search.ranked().into_iter().take(CONSIDERED) {
            if !kept.iter().any(|earlier| earlier.size.resources == candidate.size.resources) {
                kept.push(candidate);
            }
        }
        let list = Vec::from_iter(kept.iter().map(|candidate| self.judge(&search, candidate)));
        let cost =
            |size: &Size| self.cluster.zone.settings().prices.of(&size.resources).times(Quantity::whole(size.nodes));
        let [old, new] = [&self.cluster.record.suggestions, &list].map(|list| list.first()?.target.as_ref().map(cost));
        let is_stale = self.cluster.record.suggestions.first().is_some_and(|it| self.now.since(it.at) > STANDS_FOR);
        // A list that begins without a size is never shown, so one such list is not stored over another.
        (old < new || (is_stale && old.is_some())).then_some(list)
    }
}

impl<'a> Cluster<'a> {
    /// The suggestions to show. None are shown unless each is a worthwhile change that the limits forbid.
    pub fn suggestions(&self) -> &'a [Decision] {
        let is_shown = |size: &Size| !self.limits.contains(size) && self.is_far_from(size);
        let stored = &self.record.suggestions;
        if stored.iter().all(|it| it.target.as_ref().is_some_and(is_shown)) { stored } else { &[] }
    }

    fn is_far_from(&self, size: &Size) -> bool {
        let current = (&self.current, self.current.resources.amounts);
        is_worthwhile(self.zone, current, (size.nodes, size.resources.amounts))
    }

    fn without_limits(&self) -> SizeRange {
        let is_flat = self.request.cluster_type == ClusterType::Container || self.request.disruption.quorum;
        let sized =
            |[vcpu, memory_gb, disk_gb]: [Quantity; 3]| Amounts { vcpu, memory_gb, disk_gb, ..self.limits.least };
        SizeRange {
            nodes: Range::between(2, MOST_NODES),
            groups: Range::between(1, if is_flat { 1 } else { MOST_NODES }),
            group_size: None,
            least: sized(SMALLEST),
            most: sized([Quantity::whole(u32::MAX); 3]),
            hardware: self.limits.hardware.clone(),
        }
    }
}
