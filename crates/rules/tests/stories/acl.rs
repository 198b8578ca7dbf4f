//! What may connect to a child.

use rules::acl::{Peer, acl};
use types::NodeType;
use zone::Node;

use crate::harness::*;

/// The peers of a node, each with its ports unless it has them all.
fn trusted_by(world: &World, hostname: &str) -> String {
    let describe = |peer: &Peer| match &peer.ports {
        None => peer.node.hostname.to_string(),
        Some(ports) => format!("{}:{}", peer.node.hostname, spaced(ports)),
    };
    spaced(acl(&world.zone, &world.node(hostname)).peers.iter().map(describe))
}

/// The TCP ports and the UDP ports that are open to anyone.
fn open_on(world: &World, hostname: &str) -> [String; 2] {
    let node = world.node(hostname);
    let acl = acl(&world.zone, &node);
    [spaced(acl.tcp_ports), spaced(acl.udp_ports)]
}

fn three(name: &str, node_type: NodeType, network: &str) -> [Node; 3] {
    [1, 2, 3].map(|number| machine(&format!("{name}{number}"), node_type, &format!("{network}.{number}")))
}

fn world_with_config_servers(hosts: usize) -> World {
    let mut world = World::vespa().and_hosts(hosts, host());
    world.commission(three("cfg", NodeType::Config, "10.1.0"));
    world
}

#[test]
fn a_node_trusts_its_application_its_host_the_config_servers_and_the_proxies() {
    let mut world = world_with_config_servers(2);
    world.commission(three("proxy", NodeType::Proxy, "10.2.0"));
    world.deploy(SHOP, [container(2)]);
    world.deploy(BANK, [content(2)]);

    assert_eq!(trusted_by(&world, "h01-1"), "cfg1 cfg2 cfg3 h01 h01-1 h02-1 proxy1 proxy2 proxy3");
    assert_eq!(open_on(&world, "h01-1"), ["22", ""]);
    assert_eq!(trusted_by(&world, "proxy1"), "cfg1 cfg2 cfg3");
    assert_eq!(open_on(&world, "proxy1"), ["22 443 4443", ""]);
}

#[test]
fn a_port_is_open_to_those_that_it_names_and_to_no_other_application() {
    let mut world = World::with_hosts(1);
    let ports = serde_json::json!({"ports": {
        "web": {"number": 80, "from": ["anyone"]},
        "query": {"number": 81, "from": [BANK, "10.9.1.1/16"]},
        "feed": {"number": 82, "from": [BANK]},
        "gossip": 83,
    }});
    world.deploy(SHOP, [container(1).with(|it| it.run = serde_json::from_value(ports).unwrap())]);
    world.deploy(BANK, [container(1)]);
    world.deploy("other.app.default", [container(1)]);

    assert_eq!(trusted_by(&world, "h01-1"), "h01 h01-1 h01-2:81 82");
    assert_eq!(open_on(&world, "h01-1"), ["22 80", ""]);
    assert_eq!(acl(&world.zone, &world.node("h01-1")).networks, [(the("10.9.0.0/16"), vec![81])].into());
}

#[test]
fn a_child_without_an_owner_trusts_only_its_host_and_the_config_servers() {
    let mut world = world_with_config_servers(1);
    let names = ["c1", "c2", "c3", "c4", "c5"];
    world.add(names.map(|name| child(name, NodeType::Tenant, "h01", ""))).unwrap();
    for name in names {
        assert_eq!(trusted_by(&world, name), "cfg1 cfg2 cfg3 h01");
    }
}

#[test]
fn a_config_server_trusts_the_hosts_of_nodes_that_lack_its_ip_version() {
    let mut world = world_with_config_servers(0);
    for address in ["fd00::1", "fd00::2"] {
        world.add_hosts(1, host().without_pool().with(|it| it.site.pool.addresses = addresses(address)));
    }
    let proxy = child("proxy", NodeType::Proxy, "proxyhost", "10.2.0.2 fd02::2");
    world.add([machine("proxyhost", NodeType::ProxyHost, "10.2.0.1"), proxy]).unwrap();
    world.deploy(SHOP, [container(2)]);

    assert_eq!(trusted_by(&world, "cfg1"), "cfg1 cfg2 cfg3 h01:19070 h01-1:19070 h02:19070 h02-1:19070 proxy:19070");
}

#[test]
fn a_config_server_opens_wireguard_only_where_there_may_be_enclaves() {
    let world = world_with_config_servers(0);
    assert_eq!(open_on(&world, "cfg1"), ["22 4443", ""]);
    assert_eq!(open_on(&world.configured(|it| it.cloud.allow_enclave = true), "cfg1"), ["22 4443", "51820"]);
}

#[test]
fn a_peer_on_another_network_is_trusted_by_its_public_addresses_alone() {
    let mut world = World::new().configured(|it| it.cloud.isolated_accounts = true);
    world
        .add([machine("cfg", NodeType::Config, "10.1.0.1 2001:db8::1"), machine("far", NodeType::Tenant, "")])
        .unwrap();
    world.rewrite("far", |node| node.account = Some(the("aws:111222333444")));
    assert_eq!(acl(&world.zone, &world.node("far")).peers[0].addresses, addresses("2001:db8::1"));
}

#[test]
fn a_peer_that_shares_its_hosts_address_is_trusted_by_that() {
    let mut world = World::new().and_hosts(2, host().without_pool());
    world.deploy(SHOP, [container(2)]);
    assert_eq!(trusted_by(&world, "h01-1"), "h01 h01-1 h02-1");
    assert_eq!(acl(&world.zone, &world.node("h01-1")).peers[2].addresses, addresses("10.0.2.1"));
}

fn running(run: serde_json::Value) -> [Cluster; 1] {
    [container(2).with(|it| it.run = serde_json::from_value(run).unwrap())]
}

#[test]
fn the_host_of_a_peer_is_trusted_unless_the_peer_is_a_container_with_a_network_of_its_own() {
    let mut world = World::new().configured(|it| it.spare_hosts = 0).and_hosts(2, host());
    world.deploy(SHOP, running(serde_json::json!({"image": "shop:1"})));
    world.deploy(BANK, running(serde_json::json!({"command": ["serve"]})));
    assert_eq!(trusted_by(&world, "h01-1"), "h01 h01-1 h02 h02-1");

    world.rewrite("h02", |host| host.status.has_container_network = true);

    assert_eq!(trusted_by(&world, "h01-1"), "h01 h01-1 h02-1");
    assert_eq!(trusted_by(&world, "h01-2"), "h01 h01-2 h02 h02-2");
}

#[test]
fn a_cluster_that_no_agent_runs_cannot_gain_a_port_of_the_hosts_and_keeps_one_that_it_has() {
    let mut world = World::with_hosts(4);
    let declaring = || running(serde_json::json!({"ports": {"metrics": 9100}}));
    world.deploy(SHOP, declaring());
    let mut world = world.configured(|it| it.ports.hosts.extend([9100]));

    assert_says(world.try_deploy(BANK, declaring()).unwrap_err(), "the port 9100 is reserved");
    world.redeploy(SHOP);
    world.deploy(BANK, running(serde_json::json!({"command": ["serve"], "ports": {"metrics": 9100}})));
}
