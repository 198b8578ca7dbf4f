//! A slip in a file must not cost a managed cluster its data. Whoever gives that up has to name the cluster.

use std::collections::BTreeSet;

use terms::{ApplicationId, ClusterId, State};
use zone::Zone;

use super::DeployError;
use super::goal::Goal;

/// Refuses goals that leave out a quorum or managed content cluster, one of its groups, or what makes it managed.
pub(super) fn guard(
    zone: &Zone,
    id: &ApplicationId,
    goals: &[Goal],
    given_up: &BTreeSet<ClusterId>,
) -> Result<(), DeployError> {
    for node in zone.nodes_of(id) {
        let Some(allocation) = &node.allocation else { continue };
        let cluster = &allocation.cluster;
        let is_precious = cluster.care.quorum || cluster.is_managed() && cluster.cluster_type.is_content();
        if !is_precious || given_up.contains(&cluster.id) {
            continue;
        }
        // The nodes of a cluster that is gone are wiped in every state, and these may be its last copies.
        let is_kept = matches!(node.state, State::Inactive | State::Failed | State::Parked);
        let at_stake = node.is_active() || (is_kept && zone.wanted_nodes(cluster).is_some());
        let what = match goals.iter().find(|goal| goal.cluster.is_same_cluster(cluster)) {
            None if at_stake => "removes",
            Some(goal) if node.is_serving() && allocation.group >= goal.size.groups => "drops a group of",
            Some(goal) if node.is_active() && !goal.cluster.is_managed() => "stops waiting for reports from",
            _ => continue,
        };
        return Err(DeployError::WouldLoseData { what, cluster: cluster.id.clone() });
    }
    Ok(())
}
