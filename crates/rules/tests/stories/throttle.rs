//! The throttles that keep one common fault from being read as many.

use rules::health::{self, Report};
use rules::jobs::Scope;
use types::NodeType;

use crate::harness::*;

/// Lets the failer alone do all that it will.
fn fail_after(world: &mut World, minutes: u64) {
    world.skip_minutes(minutes);
    assert!((0..100).any(|_| world.pass(job("NodeFailer")) == 0), "the failer never comes to rest");
}

fn throttled(world: &World) -> usize {
    job("NodeFailer").due_tasks(&world.zone, Scope::Everything, world.now, false).blocked
}

/// Two applications, each with a node on each of the first hosts.
fn with_pairs(hosts: usize, used: u32) -> World {
    let mut world = World::with_hosts(hosts);
    world.deploy(SHOP, [container(used).managed()]);
    world.deploy(BANK, [container(used).managed()]);
    world
}

#[test]
fn a_zone_works_with_a_fifth_of_its_nodes_down_and_fails_nothing_with_more() {
    let mut world = World::with_hosts(10);
    world.deploy(SHOP, [container(10).managed()]);
    world.hear(&first_nodes(1..=4), Report::DOWN);
    assert_eq!(health::outage(&world.zone), None);

    world.hear("h05-1", Report::DOWN);
    fail_after(&mut world, 65);
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "5 of the zone's 20 active nodes are down");
}

#[test]
fn a_host_is_failed_after_its_nodes_and_then_another_node_waits_a_day() {
    let mut world = with_pairs(5, 2);
    world.hear("h01", Report::DOWN);
    world.skip_minutes(75);
    assert_eq!([(); 2].map(|()| world.pass(job("NodeFailer"))), [2, 1]);
    assert_eq!(world.states("h01 h01-1 h01-2"), "failed failed failed");

    world.hear("h02-1", Report::DOWN);
    fail_after(&mut world, 23 * HOUR);
    assert_says(world.obstacle(job("NodeFailer"), "h02-1"), "3 nodes have been in the last day, and the limit is 2");
    fail_after(&mut world, HOUR);
    assert_eq!(world.states("h02-1"), "failed");
}

#[test]
fn two_hosts_are_failed_with_all_their_nodes_and_the_third_a_day_later() {
    let mut world = with_pairs(12, 6);
    world.hear("h01 h02 h03", Report::DOWN);
    fail_after(&mut world, 75);
    assert_eq!(
        [NodeType::Host, NodeType::Tenant].map(|it| world.census(it)),
        ["10 active, 2 failed", "12 active, 4 failed"]
    );
    assert_says(world.obstacle(job("NodeFailer"), "h03"), "the limit is 2");
    assert_eq!(world.metric("throttled_host_failures"), 1.0);

    fail_after(&mut world, DAY);
    assert_eq!(
        [NodeType::Host, NodeType::Tenant].map(|it| world.census(it)),
        ["9 active, 3 failed", "12 active, 6 failed"]
    );
}

#[test]
fn a_large_zone_fails_four_in_a_hundred_a_day() {
    let mut world = World::with_hosts(100);
    (0..8).for_each(|number| drop(world.deploy(&format!("shop.web{number}.default"), [container(50).managed()])));
    world.hear(&first_nodes(1..=25), Report::DOWN);
    for minutes in [75, 6 * HOUR] {
        fail_after(&mut world, minutes);
        assert_eq!((world.census(NodeType::Tenant), throttled(&world)), ("400 active, 20 failed".into(), 5));
        assert_eq!(world.metric("throttled_node_failures"), 5.0);
    }
    fail_after(&mut world, 18 * HOUR);
    assert_eq!((world.census(NodeType::Tenant), throttled(&world)), ("400 active, 25 failed".into(), 0));
}

#[test]
fn only_one_proxy_is_failed_and_it_stays_so() {
    let mut world = World::new();
    world.commission((1..=10).map(|number| machine(&format!("p{number:02}"), NodeType::Proxy, "")));
    world.deploy("infrastructure.routing.default", [container(0).named("routing")]);
    world.hear("p01 p02", Report::DOWN);
    world.wait_minutes(75);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.states("p01 p02"), "failed active");
    assert_says(world.obstacle(job("NodeFailer"), "p02"), "another proxy has failed");
}
