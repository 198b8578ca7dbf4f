//! Stopping a node that holds data. A cluster of one group has one node away at a time. In a cluster of several groups,
//! each group holds a full copy, so one group is away at a time.

use types::SuspensionKind;
use zone::{ClusterSpec, Node, Zone};

use super::Objection;
use crate::health::{Absence, health_problem};

/// Whether the nodes in `asking`, none of which is suspended yet, may be suspended.
pub(super) fn may_suspend(zone: &Zone, cluster: &ClusterSpec, asking: &[&Node]) -> Result<(), Objection> {
    let node = match asking {
        [] => return Ok(()),
        [node] => node,
        _ => return Err(Objection::SameContentCluster),
    };
    let group = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.group);
    let others: Vec<_> =
        zone.peers(cluster).filter(|peer| peer.is_active() && peer.hostname != node.hostname).collect();
    let is_grouped = others.iter().any(|other| group(other) != group(node));
    let is_in_same_group = |other: &Node| is_grouped && group(other) == group(node);
    let object = |other: &Node, absence| {
        Err(Objection::ContentAway {
            unit: if is_grouped { "group" } else { "node" },
            other: other.hostname.clone(),
            absence,
        })
    };
    if let Some(other) = others.iter().find(|other| other.suspension().is_some() && !is_in_same_group(other)) {
        return object(other, Absence::Suspended);
    }
    let is_group_away =
        others.iter().any(|other| other.suspension().is_some_and(|it| it.kind == SuspensionKind::Temporary));
    if matches!(health_problem(zone, node), Some(Absence::Down | Absence::Unreported)) {
        return Ok(());
    }
    // The rest of a group may follow its first node only while the other groups still stand in for it.
    let mut needed = others.iter().filter(|other| !is_group_away || (cluster.is_managed() && !is_in_same_group(other)));
    if let Some((other, absence)) = needed.find_map(|other| Some((other, health_problem(zone, other)?))) {
        return object(other, absence);
    }
    if is_group_away {
        return Ok(());
    }
    // A member that has failed and is not yet replaced took a copy with it.
    let wanted = zone.wanted_nodes(cluster).filter(|_| cluster.is_managed()).unwrap_or(0);
    let serving = others.len() + 1;
    if serving < wanted as usize {
        Err(crate::health::Understrength::TooFew { serving, wanted }.into())
    } else {
        Ok(())
    }
}
