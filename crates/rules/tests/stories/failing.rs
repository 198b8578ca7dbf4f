//! Nodes that are down, and the brakes on failing them.

use rules::health::Report;
use rules::jobs::Job;
use terms::Span;

use crate::harness::*;

fn with_a_node_down(cluster: Cluster) -> World {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [cluster.managed()]);
    world.hear("h02-1 h03-1", Report::WELL);
    world.hear("h01-1", Report::DOWN);
    world
}

fn hosts(numbers: impl IntoIterator<Item = u32>) -> String {
    spaced(numbers.into_iter().map(|number| format!("h{number:02}")))
}

#[test]
fn a_node_is_replaced_once_it_has_been_down_for_the_grace_period() {
    let mut world = with_a_node_down(content(3));
    world.wait_minutes(9);
    assert_eq!(world.states("h01-1"), "active");

    world.wait_minutes(2);
    assert_eq!((world.states("h01-1"), world.hosts("db")), ("failed".into(), "h02 h03 h04".into()));
}

#[test]
fn a_cluster_may_choose_never_to_have_a_node_replaced() {
    let mut world = with_a_node_down(content(3).with(|it| it.care.replace_after = Some(Span::NEVER)));
    world.wait_minutes(10_000);
    assert_eq!(world.states("h01-1"), "active");
}

#[test]
fn a_quorum_without_a_majority_waits_and_says_so() {
    let mut world = with_a_node_down(content(3).quorum());
    world.hear("h02-1", Report::DOWN);
    world.wait_minutes(60);
    assert_eq!(world.hosts("db"), "h01 h02 h03");
    assert_says(world.obstacle(Job::NodeFailer, "h01-1"), "majority");
}

#[test]
fn an_hour_without_the_server_fails_no_host_and_nor_does_an_outage_of_a_third() {
    let mut world = World::with_hosts(30);
    world.hear(&hosts(1..=30), Report::WELL);
    world.now = world.now + Span::from_hours(1);
    world.restart();
    world.settle();
    world.hear(&hosts(10..=30), Report::WELL);
    world.wait_minutes(11);
    world.wait_minutes(30);
    assert_eq!(world.states(&hosts(1..=30)), spaced(["active"; 30]));
    assert_says(world.obstacle(Job::NodeFailer, "h01"), "9 of the zone's 30 active nodes are down");
}

#[test]
fn a_small_zone_fails_two_hosts_and_throttles_the_third() {
    let mut world = World::with_hosts(10);
    world.hear("h01 h02 h03", Report::DOWN);
    world.wait_minutes(11);
    assert_eq!(world.states("h01 h02 h03"), "failed failed active");
}

#[test]
fn a_node_that_says_it_is_well_is_not_failed_with_its_silent_host() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).managed()]);
    world.hear("h01-1 h02-1", Report::WELL);
    world.hear("h01", Report::DOWN);
    world.wait_minutes(60);
    assert_eq!(world.states("h01 h01-1"), "active active");
    assert_says(world.obstacle(Job::NodeFailer, "h01-1"), "still reports");
}
