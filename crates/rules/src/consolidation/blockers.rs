//! What keeps a host from being emptied. Planning and `explain` ask the same questions.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{ApplicationId, ClusterId, Hostname, Quantity, Span, State, Timestamp, counted, listed};
use zone::{ClusterSpec, Node, Offer, Repack, SkipReason, Zone};

use crate::buying::spare::{self, Readiness};
use crate::buying::{self, CannotBuy};
use crate::flags;
use crate::health::{Absence, absence, outage};
use crate::orchestrator::{Hold, hold};
use crate::placement::Demand;

/// For how long the hosts of a repack that could not be made are left alone.
const RETRY_BACKOFF: Duration = Duration::from_hours(1);

/// One in this many of a cluster's nodes may be moving or starting.
const AT_ONCE: usize = 10;

/// What holds back all consolidation.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Blocker {
    #[error("the zone buys no hosts, so an empty one saves nothing")]
    NoProvider,
    #[error("it is switched off; set consolidation.enabled in the zone file")]
    Off,
    #[error("its job is in the flag inactive-maintenance-jobs")]
    Inactive,
    #[error(transparent)]
    Held(Hold),
    #[error("the server has just started, and will know the nodes' health by {0}")]
    JustStarted(Timestamp),
    #[error("more than a fifth of the zone is down")]
    Outage,
    #[error("the hosts that were last bought did not come into service")]
    Losing,
    #[error("the capacity that is to stand ready falls short")]
    SpareShort,
    #[error(
        "half of the day's purchases are made, and the rest are kept for deployments; raise the flag max-hosts-per-hour"
    )]
    Throttled,
}

/// How a host stands with consolidation. Each message is a sentence about the host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HostStatus {
    #[error("It is empty, or not in service.")]
    NotInUse,
    #[error(
        "It has a part in emptying {}, which moves {} and saves ${:.2} an hour.",
        listed(&.0.emptied), counted(.0.nodes().count(), "node"), .0.saving_per_hour
    )]
    Repacking(Arc<Repack>),
    #[error("It is not consolidated, since {0}.")]
    Kept(&'static str),
    #[error("It is not consolidated while it or a node on it {0}.")]
    Unhealthy(Absence),
    #[error("It is not consolidated, since the flag preprovision-capacity counts on it.")]
    Ready,
    #[error("It is not consolidated while {0} is on it, which is {1}.")]
    Child(Hostname, &'static str),
    #[error("It is not consolidated, since cluster {1} of {0} {2}.")]
    Cluster(ApplicationId, ClusterId, String),
    #[error("It was to be emptied, but {0}. It is considered again after {1}.")]
    Abandoned(Arc<str>, Timestamp),
    #[error("No host is consolidated now, since {0}.")]
    Blocked(Blocker),
    #[error("It has yet to be considered for consolidation.")]
    NotConsidered,
    #[error("Emptying it would save ${0:.2} an hour, which does not repay the moves while its nodes are this new.")]
    DoesNotRepay(Quantity),
    #[error(
        "Emptying it would save ${0:.2} an hour, and waits for the budget of moves; \
         raise consolidation.moves_per_node_day to have it sooner."
    )]
    Budget(Quantity),
    #[error(
        "Emptying it would save ${0:.2} an hour, and waits for other nodes of cluster {2} of {1} to move or start."
    )]
    Busy(Quantity, ApplicationId, ClusterId),
    #[error("It stays, since no cheaper hosts were found for its nodes {0:.2} ago.")]
    Cheapest(Span),
}

impl HostStatus {
    pub fn of_skip(reason: SkipReason, saving_per_hour: Quantity) -> Self {
        match reason {
            SkipReason::DoesNotRepay => Self::DoesNotRepay(saving_per_hour),
            SkipReason::Budget => Self::Budget(saving_per_hour),
            SkipReason::Busy(owner, cluster) => Self::Busy(saving_per_hour, owner, cluster),
        }
    }

    pub(super) fn may_take_nodes(&self) -> bool {
        matches!(self, Self::Kept(_) | Self::Child(..))
    }
}

/// The names of the two jobs that consolidate. Neither is of use without the other.
pub(crate) const PLANNING_JOB: &str = "HostConsolidator";
pub(crate) const REPACKING_JOB: &str = "HostRepacker";

pub(crate) fn blocker(zone: &Zone, now: Timestamp) -> Option<Blocker> {
    let half_a_day = usize::try_from(flags::hosts_per_hour(zone).saturating_mul(12)).unwrap_or(usize::MAX);
    let is_inactive = [PLANNING_JOB, REPACKING_JOB].iter().any(|job| flags::is_job_inactive(zone, job));
    let reasons = [
        (!zone.settings().is_dynamic()).then_some(Blocker::NoProvider),
        (!zone.settings().consolidation.enabled).then_some(Blocker::Off),
        is_inactive.then_some(Blocker::Inactive),
        hold(zone, now).map(Blocker::Held),
        (now < zone.informed_at()).then(|| Blocker::JustStarted(zone.informed_at())),
        outage(zone).map(|_| Blocker::Outage),
        zone.memory().cloud.losses.as_ref().map(|_| Blocker::Losing),
        matches!(buying::throttle(zone, half_a_day, now), Err(CannotBuy::Throttled(_))).then_some(Blocker::Throttled),
    ];
    let is_short = || matches!(spare::assess(zone, now), Ok(Readiness::Short(_)));
    reasons.into_iter().flatten().next().or_else(|| is_short().then_some(Blocker::SpareShort))
}

/// Decides which hosts consolidation may empty.
pub(super) struct HostFilter<'a> {
    zone: &'a Zone,
    now: Timestamp,
    ready: BTreeSet<Hostname>,
}

impl<'a> HostFilter<'a> {
    pub(super) fn new(zone: &'a Zone, now: Timestamp) -> Self {
        let ready = match spare::assess(zone, now) {
            Ok(Readiness::Met(hosts) | Readiness::Capped(hosts, _)) => hosts,
            Ok(Readiness::Short(_)) | Err(_) => BTreeSet::new(),
        };
        Self { zone, now, ready }
    }

    /// The reason, if any, why a host cannot be emptied, apart from its nodes' clusters.
    pub(super) fn of_host(&self, Offer { host, class, .. }: &Offer) -> Option<HostStatus> {
        let zone = self.zone;
        let name = &host.hostname;
        let repacks = &zone.memory().repacks;
        let children = zone.children_of(name);
        let is_given = host.handle().is_none();
        if let Some(repack) = repacks.of(name) {
            Some(HostStatus::Repacking(repack.clone()))
        } else if !class.is_in_service() || !(is_given || children.iter().any(|child| child.is_serving())) {
            Some(HostStatus::NotInUse)
        } else if self.ready.contains(name) {
            Some(HostStatus::Ready)
        } else if let Some(absence) = absence(zone, host) {
            Some(HostStatus::Unhealthy(absence))
        } else if let Some((at, cause)) = repacks.abandoned.get(name).filter(|(at, _)| self.now < *at + RETRY_BACKOFF) {
            Some(HostStatus::Abandoned(cause.clone(), *at + RETRY_BACKOFF))
        } else if is_given {
            Some(HostStatus::Kept("it was added by hand, and cannot be given back"))
        } else if zone.settings().price(host.flavor.as_ref()).is_zero() {
            Some(HostStatus::Kept("its flavor has no cost_per_hour"))
        } else if host.site.time_to_live.is_some_and(|time| !time.is_zero()) {
            Some(HostStatus::Kept("its host_ttl would keep it when it is empty"))
        } else if host.site.reserved_to.is_some() || zone.spare_hosts().any(|spare| spare == name) {
            Some(HostStatus::Kept("it is reserved, or a spare"))
        } else {
            let child = children.iter().find(|child| {
                !child.is_serving() || child.is_asked_to_retire() || child.awaits_relocation().is_some()
            })?;
            let how = match child.state {
                State::Active => "on its way out",
                State::Inactive => "inactive and keeps its data",
                state => state.as_str(),
            };
            Some(HostStatus::Child(child.hostname.clone(), how))
        }
    }
}

pub(super) fn of_cluster(demand: &Demand) -> Option<HostStatus> {
    let Demand { zone, cluster, .. } = *demand;
    let application = zone.application(&cluster.owner)?;
    let why = if application.document.as_ref()?.clusters.get(&cluster.id).is_some_and(|request| !request.consolidate) {
        "has consolidate = false".into()
    } else if !crate::data::is_movable(zone, cluster) {
        "cannot say when a node has handed over its data; give it reports_health".into()
    } else if !cluster.is_managed()
        && zone.balancers_of(&cluster.owner).any(|it| it.backing.as_ref().is_some_and(|it| it.cluster == cluster.id))
    {
        "has an endpoint and reports nothing, so a move would cut connections".into()
    } else if demand.is_dedicated() {
        "has nodes that must fill their hosts".into()
    } else if zone.control().suspended.contains(&cluster.owner) {
        "is suspended".into()
    } else if flags::skips_redeployment(zone, &cluster.owner) {
        "is kept from being deployed again by a flag".into()
    } else if application.prepared.is_some() {
        "has a deployment that is yet to be activated".into()
    } else if demand.is_repair {
        "is short of nodes".into()
    } else {
        unhealthy_member(zone, cluster).map(|(node, absence)| format!("has {}, which {absence}", node.hostname))?
    };
    Some(HostStatus::Cluster(cluster.owner.clone(), cluster.id.clone(), why))
}

/// Finds an unhealthy member of a cluster. A member that is starting counts as unhealthy only if it votes.
pub(super) fn unhealthy_member<'a>(zone: &'a Zone, cluster: &'a ClusterSpec) -> Option<(&'a Node, Absence)> {
    let mut absent = zone.peers(cluster).filter(|it| it.is_active()).filter_map(|it| Some((&**it, absence(zone, it)?)));
    absent.find(|(_, absence)| cluster.disruption.quorum || !matches!(absence, Absence::Unreported | Absence::Behind))
}

pub(super) fn most_moves(zone: &Zone, cluster: &ClusterSpec) -> usize {
    let is_being_emptied = |host| zone.memory().repacks.of(host).is_some_and(|it| it.emptied.contains(host));
    let mut serving = 0;
    let mut starting = 0;
    let mut leaving = 0;
    for node in zone.peers(cluster).filter(|node| node.is_active()) {
        serving += usize::from(node.is_serving());
        starting += usize::from(absence(zone, node).is_some());
        leaving += usize::from(
            !node.is_serving()
                || node.awaits_relocation().is_some()
                || node.parent.as_ref().is_some_and(is_being_emptied),
        );
    }
    let most = if cluster.disruption.quorum { 1 } else { serving.div_ceil(AT_ONCE) };
    most.saturating_sub(starting.max(leaving))
}

/// The last planning pass's result for a host that nothing else blocks.
pub(super) fn of_plan(zone: &Zone, host: &Node, now: Timestamp) -> HostStatus {
    let is_since =
        |at: Timestamp| zone.children_of(&host.hostname).iter().any(|it| it.state_event().is_some_and(|it| it.at > at));
    let last_plan = zone.memory().repacks.consolidation_plan.as_ref().filter(|last| !is_since(last.at));
    let Some(consolidation_plan) = last_plan else { return HostStatus::NotConsidered };
    let fewest = usize::from(flags::shared_hosts(zone).fewest);
    match consolidation_plan.skipped.get(&host.hostname).cloned() {
        Some((reason, saving)) => HostStatus::of_skip(reason, saving),
        None if fewest > 0 && spare::shared_hosts(zone) <= fewest => {
            HostStatus::Kept("min-count in the flag shared-host keeps this many")
        }
        None => HostStatus::Cheapest(now.since(consolidation_plan.at).into()),
    }
}
