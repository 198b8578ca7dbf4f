//! Judging the health of nodes, clusters and the zone from what is on record. Recording reports belongs to
//! `health_reports`.

use std::sync::Arc;

use types::{Blame, Copies, Hostname, NodeType, ReleaseId, ServiceStatus, Slug, Span, State};
use zone::{ClusterSpec, Node, Zone};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub up: bool,
    pub error: Option<String>,
    pub caught_up: bool,
    pub safe_to_stop: bool,
    /// The node has handed over its data. The claim counts only from a node that is retired.
    pub drained: bool,
    pub role: Option<Slug>,
    pub blame: Blame,
    /// The release that the node runs, if that is the last one of which its agent has heard.
    pub release: Option<ReleaseId>,
    /// The cluster's `copies` as the reporter knew it, if the node runs the release that goes with that value.
    pub copies: Option<Copies>,
    /// The lease and stop timeout that the node's agent goes by.
    pub lease: Option<Span>,
    /// The node's part in its term, if its cluster has a `primary` table.
    pub replica: Option<types::ReplicaReport>,
}

impl Report {
    pub const HEALTHY: Self = Self {
        up: true,
        error: None,
        caught_up: true,
        safe_to_stop: true,
        drained: false,
        role: None,
        blame: Blame::Node,
        release: None,
        copies: None,
        lease: None,
        replica: None,
    };
    pub const DOWN: Self = {
        let mut report = Self::HEALTHY;
        report.up = false;
        report
    };
}

pub fn status(zone: &Zone, node: &Node) -> ServiceStatus {
    match &node.health {
        None => ServiceStatus::NotChecked,
        Some(health) if !health.up => ServiceStatus::Down,
        Some(_) if zone.memory().is_unheard(node) => ServiceStatus::Unknown,
        Some(_) => ServiceStatus::Up,
    }
}

/// Why an active node cannot be counted on. Each message reads as the end of a sentence about the node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    #[error("is suspended")]
    Suspended,
    #[error("is down")]
    Down,
    #[error("is marked to fail")]
    Failing,
    #[error("has not reported yet")]
    Unreported,
    #[error("has not caught up")]
    Behind,
    #[error("has not been heard from since the server started")]
    Unknown,
    #[error("has left, and counts as a voter until it is forgotten")]
    Unforgotten,
}

pub fn absence(zone: &Zone, node: &Node) -> Option<Absence> {
    node.suspension().map(|_| Absence::Suspended).or_else(|| health_problem(zone, node))
}

/// Why an active node cannot be counted on, leaving aside whether it is suspended.
pub(crate) fn health_problem(zone: &Zone, node: &Node) -> Option<Absence> {
    match (status(zone, node), is_expected_to_report(zone, node)) {
        (ServiceStatus::Down, _) => Some(Absence::Down),
        (_, true) if node.want_to_fail => Some(Absence::Failing),
        (ServiceStatus::NotChecked, true) => Some(Absence::Unreported),
        (_, true) if node.health.as_ref().is_some_and(|health| !health.caught_up) => Some(Absence::Behind),
        (ServiceStatus::Unknown, _) => Some(Absence::Unknown),
        _ => None,
    }
}

/// Whether a node must report to count as up. Managed nodes must. So must config servers and controllers once one of
/// them does, since a new server that is silent or behind cannot vote yet.
pub(crate) fn is_expected_to_report(zone: &Zone, node: &Node) -> bool {
    node.is_managed() || node.is_server() && zone.nodes_in(State::Active, node.node_type).any(|it| it.health.is_some())
}

/// A zone has so many nodes down that the fault is probably not theirs, but the network's or the monitoring's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "{down} of the zone's {active} active nodes are down, which points to a common cause, so none is failed; \
     mend that, or fail by hand those that are really gone"
)]
pub struct Outage {
    pub down: usize,
    pub active: usize,
}

/// Finds an outage: the zone has at least 20 active nodes, and more than a fifth of them are down. Nodes that are down
/// for a known cause which is not theirs do not count, or one tenant's bad release would stop every repair.
pub fn outage(zone: &Zone) -> Option<Outage> {
    let active = NodeType::ALL.iter().map(|&node_type| zone.count(State::Active, node_type)).sum();
    let down = NodeType::ALL.iter().map(|&node_type| zone.down_nodes(node_type).len()).sum::<usize>();
    let down = down.saturating_sub(zone.blameless_count());
    (active >= 20 && 5 * down > active).then_some(Outage { down, active })
}

/// Whether more than half of a quorum's voters are up, counting those that have left and are not yet forgotten.
pub(crate) fn has_majority(zone: &Zone, cluster: &ClusterSpec) -> bool {
    let voters = || zone.peers(cluster).filter(|node| node.is_active() || node.is_lost_voter());
    let is_up = |node: &&Arc<Node>| node.is_active() && node.health.as_ref().is_some_and(|it| it.up && it.caught_up);
    2 * voters().filter(is_up).count() > voters().count()
}

/// Whether a node has joined an existing cluster, and is not one of its first members. Nodes that have dropped their
/// data together count as first members again.
pub fn is_newcomer(zone: &Zone, node: &Node) -> bool {
    let joined = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.join_order);
    let mut peers = node.cluster().into_iter().flat_map(|cluster| zone.peers(cluster));
    node.status.dropping.is_none() && peers.any(|peer| peer.is_active() && joined(peer) < joined(node))
}

/// Why a cluster cannot do without one of its retired or departed nodes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Understrength {
    #[error(
        "its cluster must be at full strength without it, and {other} {absence}; that node must be healthy, or be failed"
    )]
    PeerNotReady { other: Hostname, absence: Absence },
    #[error(
        "its cluster must be at full strength without it, and has {serving} of its {wanted} nodes; it needs room for the rest"
    )]
    TooFew { serving: usize, wanted: u32 },
}

/// Checks that a managed cluster has all the nodes that it should, each healthy, caught up and not suspended. Retired
/// nodes are not counted.
pub(crate) fn check_full_strength(zone: &Zone, cluster: &ClusterSpec) -> Result<(), Understrength> {
    let serving: Vec<_> = zone.peers(cluster).filter(|peer| peer.is_serving()).collect();
    if let Some((other, absence)) = serving.iter().find_map(|peer| Some((peer, absence(zone, peer)?))) {
        return Err(Understrength::PeerNotReady { other: other.hostname.clone(), absence });
    }
    match zone.wanted_nodes(cluster).filter(|&wanted| serving.len() < wanted as usize) {
        Some(wanted) => Err(Understrength::TooFew { serving: serving.len(), wanted }),
        None => Ok(()),
    }
}
