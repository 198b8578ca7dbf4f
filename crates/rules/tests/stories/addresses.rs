//! Who may have which address, and which name and address a new node gets.

use rules::lifecycle::NodeError;
use rules::placement::Rejection;
use types::{NodeType, RetireCause};
use zone::{AddressClash, Malformed, Node};

use crate::harness::*;

fn clash(hostname: &str, address: &str, holder: &str) -> Result<(), NodeError> {
    Err(AddressClash { hostname: the(hostname), address: the(address), holder: the(holder) }.into())
}

fn host_with_pool(addresses: &str, hostnames: &str) -> Node {
    let mut host = machine("h01", NodeType::Host, "10.0.0.1");
    host.site.pool.addresses = all(addresses);
    host.site.pool.hostnames = all(hostnames);
    host
}

#[test]
fn a_private_address_repeats_only_on_an_isolated_network_and_a_public_one_never() {
    for isolated in [false, true] {
        let mut world = World::new().configured(|it| it.cloud.isolated_accounts = isolated);
        world
            .add([machine("first", NodeType::Host, "1.2.3.4 10.2.3.4"), machine("second", NodeType::Host, "")])
            .unwrap();
        let claim = |world: &mut World, address| world.patch("second", |it| it.addresses = Some(addresses(address)));
        assert_eq!(claim(&mut world, "10.2.3.4"), clash("second", "10.2.3.4", "first"));

        world.rewrite("second", |host| host.account = Some(the("aws:111222333444")));
        assert_eq!(claim(&mut world, "1.2.3.4"), clash("second", "1.2.3.4", "first"));
        assert_eq!(claim(&mut world, "10.2.3.4").is_ok(), isolated);
    }
}

#[test]
fn a_config_server_may_have_the_address_of_its_own_host_and_no_other() {
    let mut world = World::new();
    let hosts = [("box1", "127.0.42.1"), ("box2", "127.0.43.1")];
    world.add(hosts.map(|(name, address)| machine(name, NodeType::ConfigHost, address))).unwrap();

    assert_eq!(world.add([child("px", NodeType::Proxy, "box1", "127.0.42.1")]), clash("px", "127.0.42.1", "box1"));
    assert_eq!(world.add([child("cfg", NodeType::Config, "box1", "127.0.43.1")]), clash("cfg", "127.0.43.1", "box2"));
    assert_eq!(world.add([child("cfg", NodeType::Config, "box1", "127.0.42.1")]), Ok(()));
}

#[test]
fn a_batch_is_checked_against_itself_by_value() {
    let twins = [machine("a", NodeType::Host, "2001:db8::1"), machine("b", NodeType::Host, "2001:0DB8:0:0::1")];
    assert_eq!(World::new().add(twins), clash("a", "2001:db8::1", "b"));
}

#[test]
fn a_host_keeps_clear_of_the_pools_of_others() {
    let mut world = World::with_hosts(2);
    assert_eq!(world.add([machine("new", NodeType::Host, "10.0.1.2")]), clash("new", "10.0.1.2", "h01"));
    let overlapping = world.patch("h02", |it| it.pool_addresses = Some(addresses("10.0.1.3")));
    assert_eq!(overlapping, clash("h02", "10.0.1.3", "h01"));
}

#[test]
fn a_pool_with_both_ip_versions_has_as_many_of_each() {
    let problem = Malformed::UnevenPool { v4: 2, v6: 1 };
    let uneven = World::new().add([host_with_pool("10.0.0.2 10.0.0.3 fd00::2", "")]);
    assert_eq!(uneven, Err(NodeError::Malformed { hostname: the("h01"), problem }));
}

#[test]
fn names_pair_with_addresses_in_the_order_given_and_missing_names_are_derived() {
    let mut world = World::new();
    world.commission([host_with_pool("10.0.0.9 10.0.0.3 fd00::7 fd00::2", "zulu")]);
    world.deploy(SHOP, [content(1)]);
    world.deploy(BANK, [container(1)]);

    assert_eq!(spaced(&world.node("zulu").addresses), "10.0.0.9 fd00::7");
    assert_eq!(spaced(&world.node("h01-2").addresses), "10.0.0.3 fd00::2");
}

#[test]
fn a_slot_whose_name_or_address_is_used_elsewhere_is_passed_over() {
    let mut world = World::with_hosts(1);
    world.add([machine("h01-1", NodeType::Proxy, ""), machine("stray", NodeType::Proxy, "10.0.1.3")]).unwrap();
    world.deploy(SHOP, [content(1)]);
    assert_eq!(spaced(&world.node("h01-3").addresses), "10.0.1.4");
}

#[test]
fn room_without_a_free_address_serves_a_resize_but_not_a_new_node() {
    let mut world = World::new().and_hosts(1, host().pool(1));
    world.deploy(SHOP, [content(1)]);
    assert_eq!(world.shortage(BANK, [container(1)]).ruled_out, [(Rejection::NoAddress, 1)].into());

    world.deploy(SHOP, [content(1).of("4/16/100")]);
    assert_eq!(world.sizes("db"), "4/16/100");
}

#[test]
fn the_children_of_a_host_without_a_pool_follow_its_address() {
    let mut world = World::new().and_hosts(1, host().without_pool());
    world.deploy(SHOP, [content(1), container(1)]);
    world.patch("h01", |it| it.addresses = Some(addresses("10.9.9.9"))).unwrap();
    for child in ["h01-1", "h01-2"] {
        assert_eq!(spaced(world.zone.addresses_of(&world.node(child))), "10.9.9.9");
    }
}

#[test]
fn nodes_that_share_an_address_do_not_share_a_port() {
    let mut world = World::new().and_hosts(2, host().without_pool());
    world.deploy(SHOP, [container(1).listening_on(80)]);
    world.deploy(BANK, [container(1).named("same").listening_on(80), container(1).named("other").listening_on(81)]);
    assert_eq!([world.hosts("web"), world.hosts("other"), world.hosts("same")], ["h01", "h01", "h02"]);

    let third = world.shortage(CART, [container(1).named("third").listening_on(80)]);
    assert_eq!(third.ruled_out, [(Rejection::Ports, 2)].into());
}

#[test]
fn nodes_with_addresses_of_their_own_may_all_use_one_port() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [container(1).listening_on(80), content(1).listening_on(80)]);
    assert_eq!(world.hosts("web"), world.hosts("db"));
}

#[test]
fn a_node_whose_new_port_is_taken_moves_and_keeps_its_old_port_meanwhile() {
    let mut world = World::new().and_hosts(1, host().without_pool());
    world.deploy(SHOP, [container(1).listening_on(80)]);
    world.deploy(BANK, [content(1).listening_on(81)]);
    assert_eq!(world.shortage(BANK, [content(1).listening_on(80)]).needed, 1);

    world.add_hosts(1, host().without_pool());
    world.deploy(BANK, [content(1).listening_on(80)]);
    assert_eq!(world.hosts("db"), "(h01) h02");
    assert_eq!(world.why_retired("h01-2"), Some(RetireCause::Ports));
    assert_eq!(spaced(world.allocation("h01-2").cluster.ports()), "81");
}

#[test]
fn a_new_cluster_keeps_clear_of_the_port_that_its_sibling_is_about_to_get() {
    let mut world = World::new().and_hosts(2, host().without_pool());
    world.deploy(SHOP, [content(1).of("4/16/100")]);
    world.deploy(SHOP, [content(1).of("4/16/100").listening_on(80), container(1).listening_on(80)]);
    assert_eq!([world.hosts("db"), world.hosts("web")], ["h01", "h02"]);
}

#[test]
fn the_vespa_profile_readies_no_host_without_an_address_and_a_pool() {
    let hosts = || [host().without_pool().numbered(1), machine("h02", NodeType::Host, "")];
    World::new().commission(hosts());

    let mut world = World::vespa();
    world.add(hosts()).unwrap();
    assert_says(world.refuses(Ready, "h01"), "needs a pool");
    assert_says(world.refuses(Ready, "h02"), "needs an IP address");
}

#[test]
fn a_node_stays_on_its_hosts_address_when_the_host_is_given_a_pool() {
    let mut world = World::new().and_hosts(1, host().without_pool());
    world.deploy(SHOP, [container(1)]);
    world.patch("h01", |it| it.pool_addresses = Some(addresses("10.0.1.2 10.0.1.3"))).unwrap();
    assert_eq!(world.zone.addresses_of(&world.node("h01-1")), addresses("10.0.1.1"));
}

#[test]
fn a_port_that_was_taken_after_a_prepare_stops_its_activation() {
    let mut world = World::new().and_hosts(1, host().without_pool());
    world.deploy(SHOP, [container(1).listening_on(80)]);
    world.prepare(SHOP, [container(1).listening_on(81)]);
    world.deploy(BANK, [content(1).listening_on(81)]);
    assert_says(world.activate(SHOP).unwrap_err(), "h01 no longer has the room or the ports");
}
