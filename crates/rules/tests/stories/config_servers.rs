//! Config servers and their hosts, of which one may be away and three must be active for one to leave.

use rules::health::Report;
use types::NodeType;

use crate::harness::*;

fn with_servers(count: u32) -> World {
    let mut world = World::new();
    world.add_config_servers(1..=count);
    (1..=count).for_each(|number| world.hear(&format!("box{number} cfg{number}"), Report::HEALTHY));
    world
}

#[test]
fn one_that_is_silent_or_behind_keeps_the_others_up() {
    let mut world = with_servers(2);
    world.add_config_servers([3]);
    assert_says(world.ask("cfg1").unwrap_err(), "has not reported yet");

    world.hear("cfg3", BEHIND);
    assert_says(world.ask("cfg1").unwrap_err(), "has not caught up");

    world.hear("cfg3", Report::HEALTHY);
    world.ask("cfg1").unwrap();
}

#[test]
fn one_whose_status_is_unknown_may_stop_itself_but_holds_up_the_others() {
    let mut world = with_servers(3);
    world.restart();
    world.hear("cfg2 cfg3", Report::HEALTHY);
    assert_says(world.ask("cfg2").unwrap_err(), "cfg1 has not been heard from");
    world.ask("cfg1").unwrap();
}

#[test]
fn a_missing_one_counts_as_down_and_so_even_one_that_looks_down_must_stay() {
    let mut world = with_servers(2);
    assert_says(world.ask("cfg1").unwrap_err(), "1 missing");

    world.hear("cfg1 box1", Report::DOWN);
    world.skip_minutes(1);
    assert_says(world.ask("cfg1").unwrap_err(), "1 missing");
    world.hear("cfg2", Report::DOWN);
    assert_says(world.ask("box2").unwrap_err(), "configserver-host may have 1");
    world.ask("box1").expect("a host has no vote, so one that is down may be repaired");
}

#[test]
fn the_only_one_of_a_zone_that_expects_one_may_always_stop() {
    let mut world = with_servers(1).configured(|it| it.gate.config_servers = 1);
    world.clone().ask("cfg1").unwrap();
    world.restart();
    world.clone().ask("cfg1").unwrap();
    world.hear("cfg1", Report::DOWN);
    world.ask("cfg1").unwrap();
}

#[test]
fn when_all_three_retire_the_second_leaves_only_once_the_first_is_replaced() {
    let mut world = with_servers(3);
    world.retire("cfg1 cfg2 cfg3");
    assert_eq!(world.states("cfg1 cfg2 cfg3"), "parked active active");
    assert_says(world.ask("cfg2").unwrap_err(), "1 missing");

    world.wait_minutes(100 * DAY);
    assert_says(world.obstacle(job("RetiredExpirer"), "cfg2"), "only 2 of its kind are active");

    world.must(Wipe, "cfg1");
    world.settle();
    assert_eq!(world.states("cfg2 cfg3"), "active active");

    world.must(Ready, "cfg1");
    world.settle();
    assert_eq!(world.indices("zone-config-servers"), "0 (1) (2)");

    world.hear("cfg1", Report::HEALTHY);
    world.settle();
    assert_eq!(world.states("cfg1 cfg2 cfg3"), "active parked active");
}

#[test]
fn none_is_failed_and_nor_are_their_hosts() {
    let mut world = with_servers(3);
    world.hear("box1 box2 cfg1", Report::DOWN);
    world.wait_minutes(DAY);
    assert_eq!([NodeType::ConfigHost, NodeType::Config].map(|it| world.census(it)), ["3 active"; 2]);
    assert_says(world.obstacle(job("NodeFailer"), "box2"), "never are");
}

#[test]
fn an_operator_needs_force_to_take_out_a_second_and_a_host_is_not_suspended_without_its_server() {
    let mut world = with_servers(3);
    let refusal = world.attempt(|draft| {
        rules::operations::fail(draft, &all::<_, Vec<_>>("box1 box2"), &rules::operations::Overrides::force(false), "")
    });
    assert_says(refusal.unwrap_err(), "use force");

    world.ask("cfg1").unwrap();
    assert_says(world.ask("box2").unwrap_err(), "cfg2 runs on it");
}

#[test]
fn a_config_server_that_does_not_report_does_not_count_toward_the_three() {
    let mut world = World::new();
    world.add_config_servers(1..=3);
    world.hear("cfg1 cfg2", rules::health::Report::HEALTHY);
    world.retire("box1");
    assert_eq!(world.states("cfg1"), "active");
    world.hear("cfg3", rules::health::Report::HEALTHY);
    world.settle();
    assert_ne!(world.states("cfg1"), "active");
}
