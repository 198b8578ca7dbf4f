//! Members that are registered with a load balancer before they have its role, where registering takes minutes.
//!
//! A standby's firewall rejects the load balancer, so its health checks fail until the role comes. The check is of the
//! served port itself because a network load balancer with no healthy target sends connections to all of them, and a
//! replica must not get a primary's traffic even then. So a node can be a standby only if its firewall is known to
//! block the load balancer.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use ipnet::IpNet;
use types::balancer::Real;
use types::{Timestamp, Visitors};
use zone::{Backing, Balancer, Node, Zone};

use super::reals::{has_role, may_finish};

/// A load balancer's standbys. Like the nodes' firewalls, they follow from the reals that are on record.
pub fn standbys(zone: &Zone, balancer: &Balancer, now: Timestamp) -> BTreeSet<Real> {
    let Some((backing, instance)) = with_standbys(zone, balancer).zip(balancer.instance.as_ref()) else {
        return BTreeSet::new();
    };
    // A silent agent may not have applied its last rules, but an agent that is down for planned work stopped its node
    // first.
    let is_in_doubt = |node: &Node| {
        node.health.as_deref().is_some_and(|it| it.is_silent)
            && (has_role(backing.role.as_ref(), node) || node.suspension().is_none())
    };
    let members = zone.nodes_of_cluster(&balancer.id.application, &backing.cluster);
    let blocked =
        members.filter(|it| it.is_active() && !is_in_doubt(it) && is_blocked(zone, it, backing, &instance.networks));
    let all = blocked.flat_map(|node| {
        let addresses = zone.addresses_of(node).iter().filter(|&&address| zone.settings().balancing.reaches(address));
        addresses.map(|&it| Real { hostname: node.hostname.clone(), address: SocketAddr::new(it, backing.port) })
    });
    let is_in_use =
        |real: &Real| balancer.reals.contains(real) || balancer.leaving.get(real).is_some_and(|&it| now < it);
    all.filter(|real| !is_in_use(real)).collect()
}

/// Whether a node's firewall is to let a load balancer of its application in. Load balancers share their networks, so a
/// standby is shut to all that serve the same port.
pub(crate) fn admits(zone: &Zone, node: &Node, port: u16) -> bool {
    let Some(cluster) = node.cluster() else { return true };
    let is_its_own = |backing: &Backing| backing.cluster == cluster.id && backing.port == port;
    let mut own = zone.balancers_of(&cluster.owner).filter(|it| with_standbys(zone, it).is_some_and(is_its_own));
    own.all(|balancer| balancer.reaches(&node.hostname) && may_finish(zone, balancer, &node.hostname))
}

fn with_standbys<'a>(zone: &Zone, balancer: &'a Balancer) -> Option<&'a Backing> {
    balancer.backing.as_ref().filter(|backing| backing.role.is_some() && zone.settings().balancing.registers_slowly())
}

/// Whether nothing else opens the served port to the load balancer's networks.
fn is_blocked(zone: &Zone, node: &Node, backing: &Backing, networks: &BTreeSet<IpNet>) -> bool {
    let run = node.cluster().and_then(|cluster| cluster.run.as_ref()).filter(|run| run.is_for_agents());
    let ports = || run.into_iter().flat_map(|run| run.ports.values()).filter(|port| port.number == backing.port);
    let lets_it_in = |visitors: &Visitors| match visitors {
        Visitors::Anyone => true,
        Visitors::Network(open) => networks.iter().any(|it| open.contains(it) || it.contains(open)),
        Visitors::Application(_) => false,
    };
    zone.host_of(node).is_some_and(|host| host.site.has_firewall)
        && ports().next().is_some()
        && !ports().flat_map(|port| &port.from).any(lets_it_in)
        && !zone.settings().ports.all_children.contains(&backing.port)
}
