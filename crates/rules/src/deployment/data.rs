//! A slip in a file must not cost a managed cluster its data. Whoever gives that up has to name the cluster.

use std::collections::BTreeSet;

use terms::{ApplicationId, ClusterId, State};
use zone::Zone;

use super::DeployError;
use super::prepare::Goal;

/// Refuses goals that leave out a managed content cluster, or one of its groups.
pub(super) fn guard(
    zone: &Zone,
    id: &ApplicationId,
    goals: &[Goal],
    given_up: &BTreeSet<ClusterId>,
) -> Result<(), DeployError> {
    for node in zone.nodes_of(id) {
        let Some(allocation) = &node.allocation else { continue };
        let cluster = &allocation.cluster;
        if !cluster.is_managed() || !cluster.cluster_type.is_content() || given_up.contains(&cluster.id) {
            continue;
        }
        // Removing an application wipes its nodes in every state, the last copies of a cluster that is down among them.
        let is_kept = matches!(node.state, State::Inactive | State::Failed | State::Parked);
        let at_stake = node.is_active() || (is_kept && goals.is_empty() && zone.wanted_nodes(cluster).is_some());
        let what = match goals.iter().find(|goal| goal.cluster.is_same_cluster(cluster)) {
            None if at_stake => "removes",
            Some(goal) if at_stake && !node.is_retired() && allocation.group >= goal.size.groups => "drops a group of",
            _ => continue,
        };
        return Err(DeployError::WouldLoseData { what, cluster: cluster.id.clone() });
    }
    Ok(())
}
