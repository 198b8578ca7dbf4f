//! Keeping a tenant within its quota. Admin clusters cost nothing.

use std::sync::Arc;

use terms::{ApplicationId, ClusterId, ClusterType, Quantity, State};
use zone::{Document, Member, Node, Size, Zone};

use super::{DeployError, limits_of};

/// So little is let through any budget, even none.
const NEGLIGIBLE: Quantity = Quantity::hundredths(1);

/// Checks the largest sizes that a document allows, beside the nodes that the tenant's other applications have now.
pub(super) fn check_limits(zone: &Zone, id: &ApplicationId, document: &Document) -> Result<(), DeployError> {
    let (settings, tenant) = (zone.settings(), id.tenant());
    let largest =
        |(cluster, request): (&ClusterId, _)| (cluster.clone(), limits_of(zone, id, document, cluster, request).max());
    if let Some(quota) = settings.quotas.of(&tenant).max_cluster_size
        && let Some((cluster, Size { nodes, .. })) = document.requests().map(largest).find(|(_, it)| it.nodes > quota)
    {
        return Err(DeployError::ClusterOverQuota { tenant, cluster, nodes, quota });
    }
    if settings.environment.is_for_tests() {
        return Ok(());
    }
    let paying = document.requests().filter(|(_, request)| request.cluster_type != ClusterType::Admin);
    let costs =
        paying.map(largest).map(|(_, size)| settings.prices.of(&size.resources).times(Quantity::whole(size.nodes)));
    check_budget(zone, id, "the largest size of these clusters", costs)
}

/// Checks the nodes that were chosen. Those that are retired still take their room.
pub(super) fn check_members(zone: &Zone, id: &ApplicationId, members: &[Member]) -> Result<(), DeployError> {
    let paying = members.iter().filter(|member| member.cluster.cluster_type != ClusterType::Admin);
    check_budget(
        zone,
        id,
        "these nodes, retired ones included,",
        paying.map(|member| zone.settings().prices.of(&member.resources)),
    )
}

fn check_budget(
    zone: &Zone,
    id: &ApplicationId,
    what: &'static str,
    costs: impl Iterator<Item = Quantity>,
) -> Result<(), DeployError> {
    let tenant = id.tenant();
    let Some(budget) = zone.settings().quotas.of(&tenant).budget_per_hour else { return Ok(()) };
    let is_paying = |node: &&Arc<Node>| {
        matches!(node.state, State::Active | State::Reserved)
            && node.cluster().is_some_and(|cluster| cluster.cluster_type != ClusterType::Admin)
    };
    let others =
        zone.applications_of(&tenant).filter(|other| other.id != *id).flat_map(|other| zone.nodes_of(&other.id));
    let own: Quantity = costs.sum();
    let cost = own + others.filter(is_paying).map(|node| zone.settings().prices.of(&node.resources)).sum();
    if cost > budget && own >= NEGLIGIBLE {
        return Err(DeployError::OverBudget { tenant, what, cost, budget });
    }
    Ok(())
}
