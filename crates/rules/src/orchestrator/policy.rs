//! How much of a cluster may be down at once.

use std::time::Duration;

use types::{ClusterType, Hostname, NodeType, State, Timestamp};
use zone::{ClusterSpec, Node, Zone};

use super::denial::{DownCount, Limit};
use super::{Denial, Objection, content};
use crate::health::{Absence, absence, health_problem};

/// A node that has been down this long is not merely flapping, and nothing is lost by stopping it.
const SURELY_DOWN: Duration = Duration::from_secs(30);

const EXAMPLES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Suspension,
    Removal,
}

/// Whether these nodes, which are of one cluster, may stop.
pub(super) fn may_stop(zone: &Zone, asking: &[&Node], purpose: Purpose, now: Timestamp) -> Result<(), Denial> {
    let Some((first, cluster)) = asking.first().and_then(|first| Some((first, first.cluster()?))) else {
        return Ok(());
    };
    let deny = |objection| Denial::of(asking, objection);
    let (limit, expected) = limit(zone, first.node_type, cluster);
    let Availability { members, absent, examples, unknown } = Availability::of(zone, first.node_type, cluster, asking);
    if let Some(node) = unknown {
        return Err(deny(Objection::Unknown(node)));
    }
    let missing = (expected.unwrap_or(0) as usize).saturating_sub(members);
    let out = absent + missing;
    let size = members + missing;
    let votes = cluster.disruption.quorum || first.is_server();
    let is_lost_already = |node: &&Node| node.suspension().is_some() || (!votes && is_surely_down(zone, node, now));
    // With nothing else down, one node may always stop, or a small cluster could never be upgraded.
    let is_allowed = out == 0 && (asking.len() == 1 || !cluster.is_managed() && !votes)
        || limit.allows(out + asking.len(), size)
        || (purpose == Purpose::Suspension && asking.iter().all(is_lost_already));
    if !is_allowed {
        let cluster = format!("{} {}", cluster.owner, cluster.id);
        let count = DownCount { cluster, limit, size, asking: asking.len(), missing, absent, examples };
        return Err(deny(Objection::TooManyDown(count)));
    }
    let starting: Vec<_> = asking.iter().copied().filter(|node| node.suspension().is_none()).collect();
    if starting.iter().any(|node| node.health.as_ref().is_some_and(|health| health.up && !health.safe_to_stop)) {
        return Err(deny(Objection::Veto));
    }
    let has_own_limit = cluster.disruption.quorum || cluster.disruption.max_down.is_some();
    if purpose == Purpose::Suspension && is_gated_as_content(cluster) && !has_own_limit {
        content::may_suspend(zone, cluster, &starting).map_err(deny)?;
    }
    Ok(())
}

/// Whether a cluster has one node or one group away at a time. That holds for any managed cluster with data, whatever
/// its type.
pub(super) fn is_gated_as_content(cluster: &ClusterSpec) -> bool {
    cluster.cluster_type.is_content() || (cluster.is_managed() && cluster.holds_data())
}

/// Denies a primary while a healthy secondary, for which `is_next` holds, has yet to go through the same disruption.
pub(super) fn primary_goes_last(zone: &Zone, node: &Node, is_next: impl Fn(&Node) -> bool) -> Result<(), Denial> {
    let Some(cluster) = node.cluster().filter(|_| node.is_primary() && absence(zone, node).is_none()) else {
        return Ok(());
    };
    let mut secondaries = zone.peers(cluster).filter(|peer| peer.is_active() && !peer.is_primary());
    match secondaries.find(|peer| is_next(peer) && health_problem(zone, peer).is_none()) {
        Some(peer) => Err(Denial::of(&[node], Objection::Primary(peer.hostname.clone()))),
        None => Ok(()),
    }
}

/// Whether a node serves nothing. A node that is catching up does not count: it is on its way up, and may be all that
/// stands in for another node.
pub(super) fn is_surely_down(zone: &Zone, node: &Node, now: Timestamp) -> bool {
    match health_problem(zone, node) {
        Some(Absence::Down) => {
            node.health.as_ref().is_some_and(|it| now.since(zone.counted_from(it.since, now)) > SURELY_DOWN)
        }
        problem => problem == Some(Absence::Unreported),
    }
}

/// A cluster's limit, and the size that it should have if that is known.
fn limit(zone: &Zone, node_type: NodeType, cluster: &ClusterSpec) -> (Limit, Option<u32>) {
    let gate = &zone.settings().gate;
    let count = |count| Limit { count: Some(count), percent: None };
    let percent = |percent| Limit { count: None, percent: Some(percent) };
    match node_type {
        NodeType::Host => (percent(gate.hosts_percent), None),
        NodeType::Proxy | NodeType::ProxyHost => {
            (Limit { count: Some(1), percent: Some(gate.proxies_percent) }, gate.proxies)
        }
        NodeType::Config | NodeType::ConfigHost | NodeType::Controller | NodeType::ControllerHost => {
            (count(1), Some(gate.config_servers))
        }
        NodeType::Tenant => {
            let limit = match (cluster.cluster_type, cluster.disruption.max_down) {
                // A quorum's limit is never a percentage: with three old members and three new, half down would lose
                // the quorum.
                _ if cluster.disruption.quorum => count(1),
                (_, Some(most)) => count(most),
                (ClusterType::Container | ClusterType::Combined, _) => percent(10),
                (ClusterType::Admin, _) if cluster.stateful || cluster.id.as_str() == "cluster-controllers" => count(1),
                (ClusterType::Admin | ClusterType::Content, _) => percent(100),
            };
            (limit, zone.wanted_nodes(cluster).filter(|_| cluster.is_managed()))
        }
    }
}

impl Limit {
    /// Whether `down` of `size` nodes may be down. The share is rounded to a whole percentage, with halves going up.
    fn allows(self, down: usize, size: usize) -> bool {
        let share = (200 * down + size).checked_div(2 * size).unwrap_or(0);
        self.count.is_some_and(|most| down <= most as usize)
            || self.percent.is_some_and(|most| most > 0 && share <= most as usize)
    }
}

/// The health of a cluster's members, other than those that ask to stop.
struct Availability {
    /// The number of members, including those that ask to stop.
    members: usize,
    absent: usize,
    examples: Vec<(Hostname, Absence)>,
    unknown: Option<Hostname>,
}

impl Availability {
    fn of(zone: &Zone, node_type: NodeType, cluster: &ClusterSpec, asking: &[&Node]) -> Self {
        let is_other = |hostname: &Hostname| !asking.iter().any(|node| node.hostname == *hostname);
        let judged =
            |node: &Node| Some((node.hostname.clone(), absence(zone, node).filter(|_| is_other(&node.hostname))?));
        if matches!(node_type, NodeType::Tenant | NodeType::Config | NodeType::Controller) {
            let members = || zone.peers(cluster).filter(|node| node.is_active() || node.is_lost_voter());
            let judged = |node: &Node| match node.is_active() {
                true => judged(node),
                false => Some((node.hostname.clone(), Absence::Unforgotten)),
            };
            let (unknown, mut examples): (Vec<_>, Vec<_>) =
                members().filter_map(|node| judged(node)).partition(|(_, absence)| *absence == Absence::Unknown);
            let absent = examples.len();
            let unknown = unknown.into_iter().next().map(|(hostname, _)| hostname);
            examples.truncate(EXAMPLES);
            return Self { members: members().count(), absent, examples, unknown };
        }
        // Hosts and proxies can be the whole fleet, so they are counted and not walked.
        let absent_here = asking.iter().filter(|node| node.is_down() || node.suspension().is_some()).count();
        let unheard = zone.named(zone.memory().unheard(node_type)).filter(|node| node.is_active());
        Self {
            members: zone.count(State::Active, node_type),
            absent: zone.absent_nodes(node_type).len().saturating_sub(absent_here),
            examples: zone.named(zone.absent_nodes(node_type)).filter_map(|node| judged(node)).take(EXAMPLES).collect(),
            unknown: unheard
                .filter_map(|node| judged(node))
                .find(|(_, it)| *it == Absence::Unknown)
                .map(|(hostname, _)| hostname),
        }
    }
}
