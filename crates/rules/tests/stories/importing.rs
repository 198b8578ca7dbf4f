//! Making a zone from the node list of another.

use std::sync::Arc;

use rules::inventory::{ImportError, Importer};
use types::{NodeType, RetireCause, State};
use zone::{Node, Zone};

use crate::harness::*;

/// A zone with the settings of `like`, made from these nodes.
fn import(like: &World, nodes: impl IntoIterator<Item = Node>) -> Result<Zone, ImportError> {
    let mut importer = Importer::new(like.zone.settings().clone());
    nodes.into_iter().try_for_each(|node| importer.add(node))?;
    Ok(importer.finish(like.now))
}

/// The nodes of a zone, children before their hosts.
fn list(world: &World) -> Vec<Node> {
    let mut nodes: Vec<_> = world.zone.nodes().map(|node| Node::clone(node)).collect();
    nodes.reverse();
    nodes
}

fn copy_of(world: &World) -> World {
    World::around(import(world, list(world)).unwrap())
}

#[test]
fn an_imported_application_redeploys_without_a_change() {
    let mut original = World::vespa().and_hosts(8, host());
    original.deploy(SHOP, [content(6).in_groups(2), container(2).exclusive().version("8.1"), admin(1)]);
    original.deploy(SHOP, [content(4).in_groups(2), container(2).exclusive().version("8.1"), admin(1)]);

    let mut world = copy_of(&original);
    world.provision_infrastructure();
    assert!(world.changes.is_empty());
    world.redeploy(SHOP);
    assert!(world.changes.is_empty(), "{:#?}", world.changes.notes());
    assert_eq!(world.indices("db"), original.indices("db"));
}

#[test]
fn an_imported_cluster_goes_on_running_its_own_image() {
    let mut original = World::with_hosts(2);
    let image = Some(the("registry.example/shop/web"));
    original.deploy(SHOP, [container(2).with(|it| it.run.get_or_insert_default().image = image)]);

    let mut world = copy_of(&original);
    world.redeploy(SHOP);
    assert_eq!(world.allocation("h01-1").cluster.run, original.allocation("h01-1").cluster.run);
}

#[test]
fn a_group_that_had_lost_a_node_is_brought_to_full_strength() {
    let mut original = World::with_hosts(5);
    original.deploy(SHOP, [content(4).in_groups(2)]);
    original.must(Fail, "h04-1");

    let mut world = copy_of(&original);
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "0 1 | 2 4");
}

#[test]
fn the_hosts_of_a_zone_with_another_tenant_join_this_zones_own() {
    let original = World::vespa().and_hosts(1, host());
    let world = World::around(import(&World::new(), list(&original)).unwrap());
    assert_eq!(world.node("h01").owner(), Some(&the("infrastructure.tenant-host.default")));
}

#[test]
fn hosts_that_were_imported_in_the_middle_of_an_upgrade_all_get_the_newest_version() {
    let mut original = World::with_hosts(2);
    original.rewrite("h01", |host| Arc::make_mut(&mut host.allocation.as_mut().unwrap().cluster).version = the("9"));

    let mut world = copy_of(&original);
    world.provision_infrastructure();
    assert_eq!(world.allocation("h02").cluster.version, the("9"));
}

#[test]
fn imported_proxies_get_their_routing_application() {
    let mut original = World::new();
    let routing = "infrastructure.routing.default";
    original.commission([machine("p1", NodeType::Proxy, "")]);
    original.deploy(routing, [container(0).named("routing").version("3")]);

    let mut world = copy_of(&original);
    world.redeploy(routing);
    assert!(world.changes.is_empty());
}

#[test]
fn a_ready_tenant_node_is_used_before_a_new_one_is_made() {
    let original = World::with_hosts(2);
    let ready = Node { state: State::Ready, ..child("waiting", NodeType::Tenant, "h02", "10.0.2.2") };
    let mut world = World::around(import(&original, list(&original).into_iter().chain([ready])).unwrap());
    world.deploy(SHOP, [content(2)]);
    assert_eq!([world.hosts("db"), world.states("waiting")], ["h02 h01", "active"]);
}

#[test]
fn two_nodes_of_a_cluster_that_are_found_on_one_host_are_separated_by_the_next_deployment() {
    let mut original = World::with_hosts(2).configured(|it| it.strict_spread = false);
    original.deploy(SHOP, [content(2)]);
    original.rewrite("h02-1", |node| node.parent = Some(the("h01")));
    original.redeploy(SHOP);
    assert_eq!(original.hosts("db"), "h01 h01");

    let mut world = original.configured(|it| it.strict_spread = true);
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h01 (h01) h02");
    assert_eq!(world.why_retired("h02-1"), Some(RetireCause::SharesHost));
}

#[test]
fn a_list_that_makes_no_sense_is_refused_by_hostname() {
    let world = World::new();
    let node = host().numbered(1);
    assert_eq!(import(&world, [node.clone(), node.clone()]).err(), Some(ImportError::ListedTwice(the("h01"))));
    assert_says(import(&world, [Node { state: State::Active, ..node }]).err().unwrap(), "h01: a node needs an owner");

    let mut original = World::vespa().and_hosts(2, host());
    original.deploy("infrastructure.tools.default", [container(2)]);
    assert!(matches!(import(&world, list(&original)), Err(ImportError::Infrastructure { .. })));
}

#[test]
fn an_imported_zone_takes_deployments_but_gives_up_nothing_until_it_is_resumed() {
    let mut original = World::with_hosts(3);
    original.deploy(SHOP, [content(3)]);
    original.deploy(SHOP, [content(2)]);
    original.must(LetGo(zone::Removal::KeepData), "h03-1");
    original.redeploy(SHOP);

    let mut world = copy_of(&original);
    world.deploy(BANK, [container(2)]);
    world.wait_minutes(30 * DAY);
    assert_says(world.obstacle(job("InactiveExpirer"), "h03-1"), "it was imported");

    world.run(rules::operations::resume);
    world.settle();
    assert_eq!(world.states("h03-1"), "dirty");
}
