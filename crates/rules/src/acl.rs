//! What may connect to a child. A child's ACL is worked out on request and never stored.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use types::{Hostname, NodeType, State, Visitors};
use zone::{Node, Zone};

use crate::needs;

#[derive(Debug)]
pub struct Acl<'a> {
    /// The nodes that may connect, ordered by hostname.
    pub peers: Vec<Peer<'a>>,
    /// The networks that may connect, each with the ports that it may reach.
    pub networks: BTreeMap<IpNet, Vec<u16>>,
    /// The TCP ports that are open to anyone.
    pub tcp_ports: Vec<u16>,
    pub udp_ports: &'a [u16],
}

#[derive(Debug)]
pub struct Peer<'a> {
    pub node: &'a Node,
    /// The addresses that identify this peer on the child's network.
    pub addresses: Vec<IpAddr>,
    /// The ports that the peer may reach. `None` means all ports.
    pub ports: Option<Vec<u16>>,
}

pub fn acl<'a>(zone: &'a Zone, child: &'a Node) -> Acl<'a> {
    let settings = zone.settings();
    let ports = &settings.ports;
    let mut trust = Trust { zone, child, peers: BTreeMap::new() };
    if let Some(host) = zone.host_of(child) {
        trust.node(host, None);
    }
    // A failed member may be running still, and must not be heard by those that have replaced it.
    let is_fenced = |peer: &Node| peer.state == State::Failed && peer.is_managed();
    for peer in child.owner().into_iter().flat_map(|owner| zone.nodes_of(owner)).filter(|peer| !is_fenced(peer)) {
        trust.node_and_its_nat(peer, None);
    }
    let of_types = |types: &'static [NodeType]| types.iter().flat_map(|&node_type| zone.nodes_of_type(node_type));
    let (open, udp_ports): (&[u16], &[u16]) = match child.node_type {
        NodeType::Tenant => {
            of_types(&[NodeType::Config, NodeType::Proxy]).for_each(|peer| trust.sender(peer, None));
            (&[], &[])
        }
        NodeType::Config => {
            let clients = of_types(&[NodeType::Tenant, NodeType::Proxy]);
            clients.for_each(|peer| trust.node_and_its_nat(peer, Some(&ports.config_from_nodes)));
            (&ports.config, if settings.cloud.allow_enclave { &ports.wireguard } else { &[] })
        }
        NodeType::Proxy => {
            of_types(&[NodeType::Config]).for_each(|peer| trust.sender(peer, None));
            (&ports.proxy, &[])
        }
        NodeType::Controller => (&ports.proxy, &[]),
        NodeType::Host | NodeType::ProxyHost | NodeType::ConfigHost | NodeType::ControllerHost => (&[], &[]),
    };
    let mut tcp_ports = [&ports.all_children, open].concat();
    let mut networks = BTreeMap::<_, Vec<_>>::new();
    let declared =
        child.cluster().and_then(|cluster| cluster.run.as_ref()).into_iter().flat_map(|run| run.ports.values());
    for (port, visitors) in declared.flat_map(|port| port.from.iter().map(|visitors| (port.number, visitors))) {
        match visitors {
            Visitors::Anyone => tcp_ports.push(port),
            Visitors::Network(network) => networks.entry(*network).or_default().push(port),
            Visitors::Application(id) => {
                let guests = zone.nodes_of(id).filter(|guest| !is_fenced(guest));
                guests.for_each(|guest| trust.node_and_its_nat(guest, Some(&[port])));
            }
        }
    }
    if let Some((cluster, run)) = child.cluster().and_then(|cluster| Some((cluster, cluster.run.as_ref()?))) {
        let needs_it = |guest: &Node| needs::clusters(zone, guest).any(|it| it == (&cluster.owner, &cluster.id));
        for (id, grant) in needs::grants(zone, &cluster.owner, &cluster.id) {
            let granted = Vec::from_iter(grant.ports.iter().filter_map(|name| Some(run.ports.get(name)?.number)));
            let guests = zone.nodes_of(id).filter(|guest| !granted.is_empty() && !is_fenced(guest) && needs_it(guest));
            guests.for_each(|guest| trust.node_and_its_nat(guest, Some(&granted)));
        }
    }
    for balancer in child.owner().into_iter().flat_map(|owner| zone.balancers_of(owner)) {
        let served = balancer.backing.as_ref().map_or(balancer.port, |backing| backing.port);
        if !crate::balancing::admits(zone, child, served) {
            continue;
        }
        for &network in balancer.instance.iter().flat_map(|instance| &instance.networks) {
            let ports = networks.entry(network).or_default();
            ports.extend((!ports.contains(&served)).then_some(served));
        }
    }
    tcp_ports.sort_unstable();
    tcp_ports.dedup();
    Acl { peers: trust.peers.into_values().collect(), networks, tcp_ports, udp_ports }
}

/// Whether a node's list is enforced even by an agent that enforces no other. No other machine reaches a loopback address.
pub fn is_required(zone: &Zone, node: &Node) -> bool {
    node.cluster().and_then(|cluster| cluster.run.as_ref()).is_some_and(|run| run.firewall)
        && zone.addresses_of(node).iter().any(|address| !address.is_loopback())
}

/// Whether an agent runs the node from an image.
pub(crate) fn is_container(node: &Node) -> bool {
    node.cluster().and_then(|cluster| cluster.run.as_ref()).is_some_and(|run| run.image.is_some())
}

struct Trust<'a> {
    zone: &'a Zone,
    child: &'a Node,
    peers: BTreeMap<&'a Hostname, Peer<'a>>,
}

impl<'a> Trust<'a> {
    /// Trusts a node. A peer that several rules reach keeps all ports if the first rule gave it all, and otherwise
    /// gains each rule's ports.
    fn node(&mut self, node: &'a Node, ports: Option<&[u16]>) {
        let zone = self.zone;
        let is_visible =
            |&address: &IpAddr| zone.is_visible(address, node.account.as_ref(), self.child.account.as_ref());
        let peer = self.peers.entry(&node.hostname).or_insert_with(|| Peer {
            node,
            addresses: zone.addresses_of(node).iter().copied().filter(is_visible).collect(),
            ports: ports.map(|_| Vec::new()),
        });
        if let Some((open, more)) = peer.ports.as_mut().zip(ports) {
            open.extend(more);
            open.sort_unstable();
            open.dedup();
        }
    }

    /// Trusts a node, and its host if they share a network. A program on its host's network sends from the host's
    /// address, even if it listens on an address of its own.
    fn sender(&mut self, node: &'a Node, ports: Option<&[u16]>) {
        self.node(node, ports);
        let Some(host) = self.zone.host_of(node) else { return };
        let has_own_network = match node.cluster().and_then(|cluster| cluster.run.as_ref()) {
            Some(run) if run.is_for_agents() => is_container(node) && host.status.has_container_network,
            _ => self.zone.settings().nodes_have_own_networks,
        };
        if !has_own_network && node.addresses.iter().any(|address| !host.addresses.contains(address)) {
            self.node(host, ports);
        }
    }

    /// Trusts a sender, and its host if the child has an IP version that the sender lacks. Over that version, the
    /// sender's traffic comes from its host.
    fn node_and_its_nat(&mut self, node: &'a Node, ports: Option<&[u16]>) {
        self.sender(node, ports);
        let theirs = self.zone.addresses_of(node);
        let is_lacking = |ours: &IpAddr| !theirs.iter().any(|address| address.is_ipv4() == ours.is_ipv4());
        if self.zone.addresses_of(self.child).iter().any(is_lacking)
            && let Some(host) = self.zone.host_of(node)
        {
            self.node(host, ports);
        }
    }
}
