//! Keeping a tenant within its quota. Admin clusters cost nothing.
//!
//! A node counts at its list price, or at what it really occupies if that is more. An exclusive node occupies its
//! entire host. A node on a bought host occupies its share of that host's price. Any other node occupies its largest
//! share of any of its host's resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, ClusterType, Hostname, Quantity, State};
use zone::{ClusterRequest, Document, Member, Node, Resources, Size, Zone};

use super::{DeployError, DeployResult};
use crate::costs;
use crate::placement::Exclusivity;
use crate::sizing::limits_of;

/// A tenant that costs less than this passes any budget, even one of zero.
const NEGLIGIBLE: Quantity = Quantity::hundredths(1);

/// Checks the largest sizes that a document allows, beside what the tenant's other applications have now. This check
/// comes before any search for hosts.
pub(super) fn check_limits(zone: &Zone, id: &ApplicationId, document: &Document) -> DeployResult<()> {
    let settings = zone.settings();
    let tenant = id.tenant();
    let largest = |cluster: &ClusterId, request| limits_of(zone, id, document, cluster, request).max();
    let mut sizes = document.requests().map(|(cluster, request)| (cluster, largest(cluster, request).nodes));
    if let Some(quota) = settings.quotas.of(&tenant).max_cluster_size
        && let Some((cluster, nodes)) = sizes.find(|&(_, nodes)| nodes > quota)
    {
        return Err(DeployError::ClusterOverQuota { tenant, cluster: cluster.clone(), nodes, quota });
    }
    if settings.environment.is_for_tests() {
        return Ok(());
    }
    let least_cost = |request: &ClusterRequest, Size { nodes, resources, .. }| {
        let takes_host = settings.is_dynamic() && Exclusivity::of(zone, document, request).granted;
        let host = takes_host.then(|| settings.own_price(&resources)).flatten().unwrap_or_default();
        settings.prices.of(&resources).times(Quantity::whole(nodes)).max(host)
    };
    let paying = document.requests().filter(|(_, request)| request.cluster_type != ClusterType::Admin);
    let own = || paying.map(|(cluster, request)| least_cost(request, largest(cluster, request))).sum();
    check_budget(zone, id, "the largest size of these clusters", own, false)
}

/// Checks the nodes that were chosen. Retired nodes still take their room, and so do kept copies.
///
/// A repair is judged by list prices, since a node's share of its host grows when its neighbours leave. What the tenant
/// really occupies may then reach twice the budget, which bounds what false reports of failures can take.
pub(super) fn check_members(zone: &Zone, id: &ApplicationId, members: &[Member], is_repair: bool) -> DeployResult<()> {
    let own = |is_repair: bool| {
        let chosen = BTreeMap::from_iter(members.iter().map(|member| (&member.hostname, member)));
        let stays = |node: &&Arc<Node>| !is_repair && is_kept(node) && !chosen.contains_key(&node.hostname);
        let paying = members.iter().filter(|member| member.cluster.cluster_type != ClusterType::Admin);
        let charges = paying.filter_map(|member| {
            let node = zone.node(&member.hostname)?;
            Some(Charge { node, resources: &member.resources, is_exclusive: member.cluster.exclusive })
        });
        cost(zone, charges.chain(zone.nodes_of(id).filter(stays).filter_map(Charge::of)), is_repair)
    };
    let what = "these nodes, with retired ones and the hosts that they take up,";
    check_budget(zone, id, what, || own(is_repair), is_repair)?;
    match is_repair.then(|| check_budget(zone, id, what, || own(false), false)) {
        Some(Err(error @ DeployError::OverBudget { cost, budget, .. })) if cost > budget + budget => Err(error),
        _ => Ok(()),
    }
}

fn is_kept(node: &Node) -> bool {
    node.is_holder() && (node.want_to_fail || !matches!(node.state, State::Active | State::Reserved))
}

/// A node that the tenant pays for, with the resources that it will have.
struct Charge<'a> {
    node: &'a Node,
    resources: &'a Resources,
    is_exclusive: bool,
}

impl<'a> Charge<'a> {
    fn of(node: &'a Arc<Node>) -> Option<Self> {
        let cluster = node.cluster().filter(|cluster| cluster.cluster_type != ClusterType::Admin)?;
        Some(Self { node, resources: &node.resources, is_exclusive: cluster.exclusive })
    }
}

fn cost<'a>(zone: &Zone, charges: impl Iterator<Item = Charge<'a>>, by_list_alone: bool) -> Quantity {
    // The map holds, for each host, the list price of the tenant's nodes on it and the price of what they occupy.
    let mut hosts = BTreeMap::<Option<&Hostname>, (Quantity, Quantity)>::new();
    for Charge { node, resources, is_exclusive } in charges {
        let (listed, occupied) = hosts.entry(node.parent.as_ref()).or_default();
        *listed = *listed + zone.settings().prices.of(resources);
        let Some(host) = zone.host_of(node).filter(|_| !by_list_alone) else { continue };
        let price = costs::of_host(zone, host);
        *occupied = if is_exclusive || host.site.exclusive_to.is_some() {
            price
        } else if host.site.purchase.is_some() {
            price.min(*occupied + costs::of_node(zone, node))
        } else {
            price.min(*occupied + largest_share(price, host, resources))
        };
    }
    hosts.into_values().map(|(listed, occupied)| listed.max(occupied)).sum()
}

/// The part of a host's price for the bandwidth or the address that a node takes, which have no list price.
fn largest_share(price: Quantity, host: &Node, resources: &Resources) -> Quantity {
    let addresses = host.site.pool.size().unwrap_or(zone::MOST_UNPOOLED) as u32;
    let by_bandwidth = price.share(resources.amounts.bandwidth_gbps, host.resources.amounts.bandwidth_gbps);
    by_bandwidth.max(price.share(Quantity::whole(1), Quantity::whole(addresses)))
}

fn check_budget(
    zone: &Zone,
    id: &ApplicationId,
    what: &'static str,
    own: impl FnOnce() -> Quantity,
    is_repair: bool,
) -> DeployResult<()> {
    let tenant = id.tenant();
    let Some(budget) = zone.settings().quotas.of(&tenant).budget_per_hour else { return Ok(()) };
    let is_paying =
        |node: &&Arc<Node>| matches!(node.state, State::Active | State::Reserved) || (!is_repair && is_kept(node));
    let others =
        zone.applications_of(&tenant).filter(|other| other.id != *id).flat_map(|other| zone.nodes_of(&other.id));
    let own = own();
    let cost = own + cost(zone, others.filter(is_paying).filter_map(Charge::of), is_repair);
    // Only the tenant's sum can be negligible, or many small applications would pass any budget.
    if cost > budget && cost >= NEGLIGIBLE && !own.is_zero() {
        return Err(DeployError::OverBudget { tenant, what, cost, budget });
    }
    Ok(())
}
