//! Nodes that are down, and the limits on failing them.

use rules::health::Report;
use rules::{health, health_reports, orchestrator};
use serde_json::json;
use types::{NodeType, ServiceStatus, Span};

use crate::harness::*;

fn with_a_node_down(cluster: Cluster) -> World {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [if cluster.request.stateful { cluster.replicated() } else { cluster.managed() }]);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.hear("h01-1", Report::DOWN);
    world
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
    let mut world = with_a_node_down(content(3).with(|it| it.disruption.replace_after = Some(Span::NEVER)));
    world.wait_minutes(10_000);
    assert_eq!(world.states("h01-1"), "active");
}

#[test]
fn a_quorum_without_a_majority_waits_and_says_so() {
    let mut world = with_a_node_down(content(3).quorum());
    world.hear("h02-1", Report::DOWN);
    world.wait_minutes(60);
    assert_eq!(world.hosts("db"), "h01 h02 h03");
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "majority");
}

#[test]
fn an_hour_without_the_server_fails_no_host_and_nor_does_an_outage_of_a_third() {
    let mut world = World::with_hosts(30);
    world.hear(&hosts(1..=30), Report::HEALTHY);
    world.now = world.now + Span::from_hours(1);
    world.restart();
    world.settle();
    world.hear(&hosts(10..=30), Report::HEALTHY);
    world.wait_minutes(11);
    world.wait_minutes(30);
    assert_eq!(world.states(&hosts(1..=30)), spaced(["active"; 30]));
    assert_says(world.obstacle(job("NodeFailer"), "h01"), "9 of the zone's 30 active nodes are down");
}

#[test]
fn a_node_that_says_it_is_healthy_is_not_failed_with_its_silent_host() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).managed()]);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    world.hear("h01", Report::DOWN);
    world.wait_minutes(60);
    assert_eq!(world.states("h01 h01-1"), "active active");
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "still reports");
}

/// Gives the zone a grace period of an hour.
fn with_long_grace(world: World) -> World {
    world.configured(|it| it.timing.grace = Span::from_hours(1))
}

fn state_after(world: &mut World, minutes: u64) -> String {
    world.skip_minutes(minutes);
    world.pass(job("NodeFailer"));
    world.states("h01-1")
}

#[test]
fn only_a_node_that_said_so_or_fell_silent_is_down() {
    let mut world = with_a_node_down(content(4));
    world.restart();
    world.hear("h02-1", Report::HEALTHY);
    let statuses = ["h01-1", "h02-1", "h03-1", "h04-1"].map(|node| health::status(&world.zone, &world.node(node)));
    assert_eq!(statuses, [ServiceStatus::Down, ServiceStatus::Up, ServiceStatus::Unknown, ServiceStatus::NotChecked]);
    assert_eq!(spaced(world.zone.down_nodes(NodeType::Tenant)), "h01-1");

    world.skip_minutes(11);
    world.pass(job("NodeHealthTracker"));
    assert_eq!(spaced(world.zone.down_nodes(NodeType::Tenant)), "h01-1 h03-1 h04-1");
}

#[test]
fn a_cluster_of_which_nothing_reports_is_left_alone_and_so_is_a_node_that_is_slow_to_catch_up() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).managed()]);
    world.wait_minutes(DAY);
    assert_says(world.stuck(), "no node of its cluster db has reported");
    world.hear("h01-1 h02-1", BEHIND);
    world.wait_minutes(DAY);
    assert_eq!(world.census(NodeType::Tenant), "2 active");
}

#[test]
fn a_node_of_a_suspended_application_is_not_failed() {
    let mut world = with_long_grace(with_a_node_down(content(3)));
    world.deploy(BANK, [container(1).managed()]);
    world.hear("h01-2", Report::DOWN);
    world.attempt(|draft| orchestrator::suspend_application(draft, &the(SHOP))).unwrap();
    assert_eq!(state_after(&mut world, 65), "active");
    assert_eq!(world.states("h01-2"), "failed");
}

#[test]
fn a_node_that_is_reactivated_while_down_gets_a_full_grace_period() {
    let mut world = with_long_grace(with_a_node_down(container(3)));
    assert_eq!(state_after(&mut world, 75), "failed");
    world.must(Reactivate, "h01-1");
    assert_eq!([30, 45].map(|minutes| state_after(&mut world, minutes)), ["active", "failed"]);
}

#[test]
fn a_suspended_node_gets_four_grace_periods() {
    let mut world = with_long_grace(with_a_node_down(content(3)));
    world.skip_minutes(30);
    world.ask("h01-1").unwrap();
    assert_eq!([3 * HOUR, HOUR].map(|minutes| state_after(&mut world, minutes)), ["active", "failed"]);
}

#[test]
fn downtime_starts_again_at_a_resume() {
    let mut world = with_long_grace(with_a_node_down(container(3)));
    world.ask("h01-1").unwrap();
    world.skip_minutes(30);
    world.resume("h01-1");
    assert_eq!([45, 30].map(|minutes| state_after(&mut world, minutes)), ["active", "failed"]);
}

#[test]
fn a_node_is_failed_only_once_there_is_room_for_another_be_it_on_the_spare() {
    let mut world = with_long_grace(World::with_hosts(3));
    world.deploy(SHOP, [content(3).replicated()]);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.hear("h01-1", Report::DOWN);
    assert_eq!(state_after(&mut world, 75), "active");
    assert!(!world.node("h01-1").want_to_fail);

    let mut world = world.configured(|it| it.spare_hosts = 1).and_hosts(1, host());
    assert_eq!(spaced(world.zone.spare_hosts()), "h04");
    assert_eq!(state_after(&mut world, 0), "failed");
    assert_eq!([world.indices("db"), world.hosts("db")], ["1 2 3", "h02 h03 h04"]);
}

#[test]
fn what_is_on_a_broken_host_is_failed_as_it_is_suspended_and_the_host_last() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(2)]);
    world.deploy(BANK, [container(2)]);
    world.report("h01", "disk", json!({"type": "HARD_FAIL", "description": "It clicks"}));
    let states = ["", "h01", "h01-1", "h01-2"].map(|suspended| {
        world.must(Suspend, suspended);
        world.pass(job("NodeFailer"));
        world.states("h01 h01-1 h01-2")
    });
    assert_eq!(
        states,
        ["active active active", "active active active", "active failed active", "active failed failed"]
    );

    world.pass(job("NodeFailer"));
    assert_eq!(world.states("h01"), "failed");
}

#[test]
fn a_node_is_not_failed_during_announced_maintenance() {
    let mut world = with_long_grace(with_a_node_down(content(3)));
    let now = world.now.millis() / 1000;
    world.report("h01-1", "vcmr", json!({"upcoming": [{"plannedStartTime": now, "plannedEndTime": now + 90 * 60}]}));
    assert_eq!([65, 55].map(|minutes| state_after(&mut world, minutes)), ["active", "failed"]);
}

#[test]
fn a_failed_voter_is_forgotten_before_its_replacement_joins() {
    let mut world = with_a_node_down(content(3).quorum());
    assert_eq!(state_after(&mut world, 11), "failed");
    let steps = [(); 3].map(|()| {
        let step = (world.allocation("h01-1").lost_voter, world.hosts("db"));
        world.pass(job("ExpeditedChangeApplicationMaintainer"));
        step
    });
    assert_eq!(steps, [(true, "h02 h03".into()), (false, "h02 h03".into()), (false, "h02 h03 h04".into())]);
}

#[test]
fn a_failed_node_is_no_longer_trusted_by_its_peers() {
    let mut world = with_a_node_down(content(3));
    let trusts = |world: &World| {
        rules::acl::acl(&world.zone, &world.node("h02-1")).peers.iter().any(|peer| *peer.node == *world.node("h01-1"))
    };
    assert!(trusts(&world));
    assert_eq!(state_after(&mut world, 11), "failed");
    assert!(!trusts(&world));
}

#[test]
fn a_cluster_that_begins_to_report_gets_a_grace_period_and_one_that_ceases_to_is_not_missed() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(2)]);
    world.skip_minutes(DAY);
    world.deploy(SHOP, [container(2).managed()]);
    let lapse = world.now + Span::from_mins(15);
    world.attempt(|draft| health_reports::report(draft, &the("h01-1"), Report::HEALTHY, lapse)).unwrap();
    world.wait_minutes(9);
    assert!(!world.node("h02-1").is_down());

    world.deploy(SHOP, [container(2)]);
    world.wait_minutes(HOUR);
    assert!(!world.node("h01-1").is_down());
}

#[test]
fn a_host_that_an_operator_has_failed_is_parked_and_not_used_again() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(1)]);
    world.must(Fail, "h01 h03");
    world.work_for(5, 3600);
    assert_eq!(world.states("h01 h03"), "parked parked");
}
