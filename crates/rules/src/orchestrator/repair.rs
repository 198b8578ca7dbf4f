//! Restarts that mend a cluster. The gate protects a cluster that is serving, and does not block the repair of one that
//! is not.

use types::{Timestamp, Uptime};
use zone::{ClusterSpec, Node, Zone};

use super::policy::is_surely_down;
use crate::data;
use crate::health::{Absence, has_majority, health_problem};

/// Why a node asks to be restarted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motive {
    /// The node is healthy, though it may count as behind until it has settled.
    Routine,
    /// The change was wanted before the node's trouble began, or nothing is known of that.
    Change,
    /// The change was asked for while the node was in trouble, and so may be the cure.
    Fix,
}

/// Whether a member that is unhealthy or behind may restart, however many of its peers are down.
///
/// Only one member at a time gets a change that is no fix. A release that has halted at its first node would otherwise
/// reach all the others as soon as one more node crashed.
pub(super) fn is_repair(zone: &Zone, node: &Node, motive: Motive, now: Timestamp) -> bool {
    let Some(cluster) = node.cluster().filter(|cluster| cluster.is_managed()) else { return false };
    let members = || zone.peers(cluster).filter(|peer| peer.is_active());
    if motive == Motive::Routine
        || !matches!(health_problem(zone, node), Some(Absence::Down | Absence::Behind))
        || members().any(|peer| health_problem(zone, peer) == Some(Absence::Unknown))
    {
        return false;
    }
    let is_alone = members().all(|peer| peer.suspension().is_none());
    match is_serving(zone, cluster) {
        true => is_alone && cluster.disruption.quorum && is_surely_down(zone, node, now),
        false if is_alone || motive == Motive::Fix => true,
        // Other tools than the zone's own agents cannot say what their motive is.
        false => !cluster.is_run_by_agents() && (!node.is_down() || is_surely_down(zone, node, now)),
    }
}

fn is_serving(zone: &Zone, cluster: &ClusterSpec) -> bool {
    if cluster.disruption.quorum {
        has_majority(zone, cluster)
    } else if cluster.holds_data() {
        data::has_copy(zone, cluster, Uptime::NEVER)
    } else {
        zone.peers(cluster).any(|peer| peer.is_active() && health_problem(zone, peer).is_none())
    }
}
