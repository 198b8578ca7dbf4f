//! A cluster as autoscaling sees it, before any load is looked at.

use std::sync::Arc;
use std::time::Duration;

use samples::{ClusterSeries, KEPT_FOR, NodeSeries};
use types::{ClusterId, EventKind, Hostname, Quantity, State, Timestamp};
use zone::{Amounts, Application, ClusterRecord, ClusterRequest, Node, ScalingEvent, Size, SizeRange, Zone};

use crate::placement::Exclusivity;
use crate::sizing::limits_of;

/// How long a size is assumed to last until a cluster has had two sizes.
const USUAL_ALLOCATION: Duration = Duration::from_hours(12);

pub struct Cluster<'a> {
    pub(super) zone: &'a Zone,
    pub(super) application: &'a Application,
    pub(super) id: &'a ClusterId,
    pub(super) request: &'a ClusterRequest,
    pub(super) record: &'a ClusterRecord,
    pub(super) exclusivity: Exclusivity,
    pub(super) limits: SizeRange,
    pub(super) active: Vec<&'a Node>,
    /// The size of the cluster, counting only the nodes that are not retired.
    pub(super) current: Size,
    /// The average resources of those nodes that are not retired, less their hosts' overhead.
    pub(super) real: Amounts,
}

/// How fast a cluster has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ScalingTimes {
    /// How long a change of size takes. Load is judged over this time too.
    pub scaling: Duration,
    /// How long a size lasts.
    pub allocation: Duration,
}

/// A change that must end before the next is chosen.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(super) enum PendingChange {
    #[error("{0} is on its way out")]
    Leaving(Hostname),
    #[error("{0} is on its way in")]
    Arriving(Hostname),
    #[error("it is changing one member at a time")]
    OneAtATime,
    #[error("{0} has sent no sample at its present size")]
    Silent(Hostname),
    #[error("the zone is paused")]
    Paused,
}

impl<'a> Cluster<'a> {
    /// Returns `None` unless a node of the cluster serves.
    pub fn of(zone: &'a Zone, application: &'a Application, id: &ClusterId) -> Option<Self> {
        let document = application.accepted_document()?;
        let (id, request) = document.clusters.get_key_value(id)?;
        let record = application.clusters.get(id)?;
        let nodes = zone.nodes_of_cluster(&application.id, id).map(Arc::as_ref);
        let active = Vec::from_iter(nodes.filter(|node| node.is_active()));
        let staying = || active.iter().copied().filter(|node| !node.is_retired());
        let current = Size::of(staying())?;
        let total: Amounts = staying().map(|node| zone.real_resources(node).amounts).sum();
        let real = total.zip(total, |sum, _| sum.share(Quantity::whole(1), Quantity::whole(current.nodes)));
        let limits = limits_of(zone, &application.id, document, id, request);
        let exclusivity = Exclusivity::of(zone, document, request);
        Some(Self { zone, application, id, request, record, exclusivity, limits, active, current, real })
    }

    pub(super) fn pending_change(&self) -> Option<PendingChange> {
        let leaving = self.active.iter().find(|node| node.retirement.retire || !node.is_serving());
        let is_arriving = |node: &&Arc<Node>| matches!(node.state, State::Reserved | State::Provisioned);
        let arriving = || self.zone.nodes_of(&self.application.id).find(is_arriving);
        (leaving.map(|node| PendingChange::Leaving(node.hostname.clone())))
            .or_else(|| arriving().map(|node| PendingChange::Arriving(node.hostname.clone())))
            .or_else(|| self.record.unfinished.then_some(PendingChange::OneAtATime))
            .or_else(|| self.zone.control().pause.is_some().then_some(PendingChange::Paused))
    }

    pub(super) fn moves_safely(&self) -> bool {
        self.active.iter().filter_map(|node| node.cluster()).all(|it| crate::data::hands_over(self.zone.settings(), it))
    }

    pub(super) fn open_event(&self) -> Option<&'a ScalingEvent> {
        self.record.scaling_events.last().filter(|event| event.completed.is_none())
    }

    /// The change that keeps a scaling event from being complete.
    pub(super) fn unfinished_change(
        &self,
        event: &ScalingEvent,
        series: Option<&ClusterSeries>,
    ) -> Option<PendingChange> {
        let retired_at = |node: &Node| node.history.last(EventKind::Retired).map(|retirement| retirement.at);
        let leaving = self.active.iter().find(|node| node.is_retired() && retired_at(node) == Some(event.at));
        let has_reported = |node: &Node| {
            let mut samples = series_of(series, node).into_iter().flat_map(NodeSeries::samples);
            samples.any(|sample| i64::from(sample.generation) >= event.generation.into())
        };
        let silent = || self.active.iter().find(|node| !has_reported(node));
        (leaving.map(|node| PendingChange::Leaving(node.hostname.clone())))
            .or_else(|| self.record.unfinished.then_some(PendingChange::OneAtATime))
            .or_else(|| silent().map(|node| PendingChange::Silent(node.hostname.clone())))
    }
}

pub(super) fn series_of<'a>(series: Option<&'a ClusterSeries>, node: &Node) -> Option<&'a NodeSeries> {
    series?.node(&node.hostname, &node.id)
}

impl ScalingTimes {
    pub fn of(zone: &Zone, record: Option<&ClusterRecord>) -> Self {
        let events = record.map_or(&[][..], |record| &record.scaling_events);
        // A change that seems to have taken days was most likely noticed late.
        let taken = events.iter().filter_map(|it| Some(it.completed?.since(it.at))).filter(|&time| time < KEPT_FOR);
        let lasted = events.array_windows().map(|[earlier, later]| later.at.since(earlier.at));
        Self {
            scaling: mean(taken).unwrap_or_default().max(zone.settings().autoscaling.window.into()),
            allocation: mean(lasted).unwrap_or(USUAL_ALLOCATION),
        }
    }

    /// Like [`Self::of`], but also counts how long the present size has lasted. Otherwise two changes in quick
    /// succession would make all sizes seem so short-lived that no saving could ever repay a third change.
    pub(super) fn at(zone: &Zone, record: &ClusterRecord, now: Timestamp) -> Self {
        let times = Self::of(zone, Some(record));
        match record.scaling_events.as_slice() {
            [_, .., last] => Self { allocation: times.allocation.max(now.since(last.at)), ..times },
            _ => times,
        }
    }

    /// The time from which a cluster may next be made smaller.
    pub(super) fn cooldown_ends_at(&self, record: &ClusterRecord) -> Timestamp {
        let cooled =
            |event: &ScalingEvent| event.completed.map_or(Timestamp::NEVER, |at| at + self.scaling.saturating_mul(3));
        record.scaling_events.last().map(cooled).unwrap_or_default()
    }
}

fn mean(times: impl Iterator<Item = Duration>) -> Option<Duration> {
    let (sum, count) = times.fold((Duration::ZERO, 0), |(sum, count), time| (sum.saturating_add(time), count + 1));
    sum.checked_div(count)
}
