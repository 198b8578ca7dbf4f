//! Whom a load balancer is to route to.
//!
//! In a cluster that is only allocated, a load balancer routes to every active node. In a managed cluster, it routes to
//! the nodes that are healthy and are staying. A node that has merely fallen silent counts as healthy, since the fault
//! may be in reaching the servers, and the load balancer has checks of its own.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use types::balancer::Real;
use types::{ApplicationId, BalancerId, BalancerState, ClusterId, Hostname, Slug};
use zone::{Balancer, Node, Zone};

pub fn reals(zone: &Zone, balancer: &Balancer) -> BTreeSet<Real> {
    let Some(backing) = balancer.backing.as_ref().filter(|_| balancer.state == BalancerState::Active) else {
        return BTreeSet::new();
    };
    let owner = &balancer.id.application;
    let real = |node: &Node, &address| Real {
        hostname: node.hostname.clone(),
        address: SocketAddr::new(address, backing.port),
    };
    let nodes = routable(zone, owner, &backing.cluster, backing.role.as_ref());
    let all = nodes.into_iter().flat_map(|node| zone.addresses_of(node).iter().map(move |address| real(node, address)));
    let reals = BTreeSet::from_iter(all.filter(|real| zone.settings().balancing.reaches(real.address.ip())));
    // With nothing known of the nodes' health, the last node is more likely failed by mistake than dead.
    if reals.is_empty() && !is_managed(zone, owner, &backing.cluster) { balancer.reals.clone() } else { reals }
}

fn is_managed(zone: &Zone, owner: &ApplicationId, cluster: &ClusterId) -> bool {
    let document = zone.application(owner).and_then(|it| it.document.as_ref());
    document.and_then(|it| it.clusters.get(cluster)).is_some_and(|it| it.is_managed())
}

/// The nodes of a cluster that clients are to be sent to.
pub(crate) fn routable<'a>(
    zone: &'a Zone,
    owner: &ApplicationId,
    cluster: &ClusterId,
    role: Option<&Slug>,
) -> Vec<&'a Node> {
    let active = Vec::from_iter(zone.nodes_of_cluster(owner, cluster).map(Arc::as_ref).filter(|node| node.is_active()));
    if is_managed(zone, owner, cluster) || role.is_some() { chosen(zone, role, active) } else { active }
}

fn chosen<'a>(zone: &Zone, role: Option<&Slug>, mut nodes: Vec<&'a Node>) -> Vec<&'a Node> {
    let is_for_primary = role.is_some_and(|role| role.as_str() == "primary");
    if let Some(cluster) =
        nodes.first().and_then(|node| node.cluster()).filter(|it| is_for_primary && it.primary().is_some())
    {
        // The term says who leads, also while that node settles or waits to hand over.
        let is_initialised = !crate::initialisation::is_awaited(zone, cluster);
        nodes.retain(|node| is_initialised && node.is_primary());
        return nodes;
    }
    nodes.retain(|node| node.health.as_ref().is_some_and(|it| it.caught_up && (it.up || it.is_silent)));
    // A hook hands the role over once the node is suspended, and until then no other node can take its traffic.
    let is_role_vacant = !nodes.iter().any(|node| node.suspension().is_none() && has_role(role, node));
    let hands_over = |node: &Node| role.is_some() && node.cluster().is_some_and(|it| it.has_before_stop_hook());
    nodes.retain(|node| node.suspension().is_none() || (is_role_vacant && hands_over(node)));
    let wanted = nodes.first().and_then(|node| zone.wanted_nodes(node.cluster()?)).unwrap_or(0) as usize;
    let is_at_full_strength = nodes.iter().filter(|node| node.is_serving() && !node.is_down()).count() >= wanted;
    // A node that has a role is needed until it has handed the role over, or a node that stays has the role too.
    let is_shared = nodes.iter().any(|node| node.is_serving() && !node.is_down() && has_role(role, node));
    let can_go = |node: &Node| {
        role.is_none()
            || (is_shared && !node.is_primary())
            || node.health.as_ref().is_some_and(|it| it.drained && it.safe_to_stop)
    };
    nodes.retain(|node| has_role(role, node) && !(node.is_retired() && is_at_full_strength && can_go(node)));
    // Two primaries must never both get writes, and the primary that is heard from is the later one.
    if role.is_some() && nodes.iter().any(|node| !node.is_down()) {
        nodes.retain(|node| !node.is_down());
    }
    if is_for_primary && nodes.len() > 1 { Vec::new() } else { nodes }
}

pub(super) fn has_role(role: Option<&Slug>, node: &Node) -> bool {
    role.is_none() || node.health.as_ref().is_some_and(|health| health.role.as_ref() == role)
}

/// Whether a node that is taken out may finish with the connections that it has.
pub(crate) fn may_finish(zone: &Zone, balancer: &Balancer, node: &Hostname) -> bool {
    let is_fit = |node: &Arc<Node>| {
        node.is_active() && balancer.backing.as_ref().is_none_or(|it| has_role(it.role.as_ref(), node))
    };
    zone.node(node).is_some_and(is_fit)
}

/// The load balancer that a node is leaving, but which still reaches the node. The node must not be stopped until there
/// is none.
pub fn draining_from<'a>(zone: &'a Zone, node: &'a Node) -> Option<&'a BalancerId> {
    let balancers = zone.balancers_of(node.owner().filter(|_| zone.settings().balancing.service.is_some())?);
    let mut reaching = balancers.filter(|it| it.state != BalancerState::Removable && it.reaches(&node.hostname));
    reaching.find(|it| !reals(zone, it).iter().any(|real| real.hostname == node.hostname)).map(|it| &it.id)
}
