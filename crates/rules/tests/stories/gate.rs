//! Who may stop, and when.

use rules::filter::Filter;
use rules::health::Report;
use rules::{lifecycle, operations, orchestrator};
use types::{Hostname, Span};

use crate::harness::*;

const MEMBERS: &str = "h01-1 h02-1 h03-1";

fn running(cluster: Cluster) -> World {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [cluster]);
    world.hear(MEMBERS, Report::HEALTHY);
    world
}

#[test]
fn one_member_of_a_quorum_is_away_at_a_time_and_the_next_waits_until_it_has_caught_up() {
    let mut world = running(content(3).quorum());
    world.ask("h01-1").unwrap();
    assert_says(world.ask("h02-1").unwrap_err(), "h01-1");

    world.hear("h01-1", BEHIND);
    world.resume("h01-1");
    assert_says(world.ask("h02-1").unwrap_err(), "has not caught up");

    world.hear("h01-1", Report::HEALTHY);
    world.ask("h02-1").unwrap();
}

#[test]
fn a_batch_is_granted_in_full_or_not_at_all() {
    let mut world = running(content(3).quorum());
    assert!(world.ask("h01-1 h02-1").is_err());
    assert_eq!(["h01-1", "h02-1"].map(|node| world.allocation(node).suspension), [None, None]);
}

#[test]
fn a_new_node_counts_as_down_until_it_first_reports() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(3).managed()]);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    assert_says(world.ask("h01-1").unwrap_err(), "has not reported yet");

    world.hear("h03-1", Report::HEALTHY);
    world.ask("h01-1").unwrap();
}

#[test]
fn a_cluster_may_set_its_own_limit() {
    let mut world = running(container(3).managed().with(|it| it.disruption.max_down = Some(2)));
    world.ask("h01-1").unwrap();
    world.ask("h02-1").unwrap();
    assert!(world.ask("h03-1").is_err());
}

#[test]
fn a_tenth_of_a_container_cluster_may_be_down() {
    let mut world = World::with_hosts(20);
    world.deploy(SHOP, [container(20)]);
    world.ask("h01-1").unwrap();
    world.ask("h02-1").unwrap();
    assert!(world.ask("h03-1").is_err());
}

#[test]
fn a_grouped_cluster_has_one_group_away_at_a_time() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(4).in_groups(2)]);
    assert_eq!(world.hosts("db"), "h01 h02 | h03 h04");
    world.ask("h01-1").unwrap();
    world.ask("h02-1").unwrap();
    assert_says(world.ask("h03-1").unwrap_err(), "group");
}

#[test]
fn the_rest_of_a_group_stays_up_once_another_group_has_lost_a_node() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(4).in_groups(2).managed()]);
    world.hear("h01-1 h02-1 h03-1 h04-1", Report::HEALTHY);
    world.ask("h01-1").unwrap();
    world.hear("h03-1", Report::DOWN);
    assert_says(world.ask("h02-1").unwrap_err(), "h03-1");
}

#[test]
fn a_healthy_service_can_veto_its_stop() {
    let mut world = running(content(3).managed());
    world.hear("h01-1", Report { safe_to_stop: false, ..Report::HEALTHY });
    assert!(world.ask("h01-1").is_err());

    world.hear("h01-1", Report::HEALTHY);
    world.ask("h01-1").unwrap();
}

#[test]
fn after_a_restart_nobody_stops_until_the_others_are_heard_from() {
    let mut world = running(content(3).quorum());
    world.restart();
    assert_says(world.ask("h01-1").unwrap_err(), "h02-1");

    world.hear(MEMBERS, Report::HEALTHY);
    world.ask("h01-1").unwrap();
}

#[test]
fn a_paused_zone_grants_no_suspension() {
    let mut world = running(content(3).managed());
    world.run(|draft| operations::pause(draft, "an audit"));
    assert_says(world.ask("h01-1").unwrap_err(), "paused");

    world.run(operations::resume);
    world.ask("h01-1").unwrap();
}

#[test]
fn failing_a_second_member_by_hand_needs_force() {
    let mut world = running(content(3).quorum());
    world.hear("h01-1", Report::DOWN);
    let second: [Hostname; 1] = [the("h02-1")];
    assert_says(
        world
            .attempt(|draft| operations::fail(draft, &second, &rules::operations::Overrides::force(false), "lost"))
            .unwrap_err(),
        "force",
    );
    world
        .attempt(|draft| operations::fail(draft, &second, &rules::operations::Overrides::force(true), "lost"))
        .unwrap();
}

#[test]
fn a_host_is_suspended_only_together_with_its_managed_nodes() {
    let mut world = running(content(3).quorum());
    assert_says(world.ask("h01").unwrap_err(), "h01-1 runs on it");
    world.ask("h01 h01-1").unwrap();
}

/// A managed container cluster with a node on each host, all of them healthy.
fn serving(nodes: u32) -> World {
    let mut world = World::with_hosts(nodes as usize);
    world.deploy(SHOP, [container(nodes).managed()]);
    world.hear(&first_nodes(1..=nodes), Report::HEALTHY);
    world
}

#[test]
fn nodes_that_are_down_or_suspended_or_both_each_count_once() {
    let mut world = serving(5);
    world.hear("h02-1 h04-1", Report::DOWN);
    world.must(Suspend, "h03-1 h04-1");
    assert_says(world.ask("h05-1").unwrap_err(), "may have 10 % of its 5 nodes down, has 3, and would have 4");
}

#[test]
fn a_share_is_judged_by_what_it_would_come_to() {
    let mut world = serving(22);
    world.must(Suspend, "h01-1");
    world.ask("h02-1").unwrap();

    let mut world = World::with_hosts(40);
    world.deploy(SHOP, [container(40)]);
    world.clone().ask(&first_nodes(1..=5)).expect("nothing else is down");
    world.must(Suspend, &first_nodes(1..=2));
    assert_says(world.ask(&first_nodes(3..=5)).unwrap_err(), "has 2, and would have 5");
}

#[test]
fn past_the_limit_a_node_that_has_been_down_for_half_a_minute_may_stop_but_not_leave() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(3).managed().with(|it| it.disruption.max_down = Some(1))]);
    world.hear(MEMBERS, Report::HEALTHY);
    world.must(Suspend, "h02-1");
    world.hear("h01-1", Report::DOWN);
    world.now = world.now + Span::from_secs(24);
    assert!(world.ask("h01-1").is_err());

    world.now = world.now + Span::from_secs(9);
    assert!(orchestrator::may_remove(&world.zone, &world.node("h01-1"), world.now).is_err());
    world.ask("h01-1").unwrap();
}

#[test]
fn past_the_limit_a_batch_passes_only_if_none_of_it_is_serving() {
    let mut world = serving(5);
    world.must(Suspend, "h01-1 h02-1");
    world.hear("h03-1", Report::DOWN);
    world.skip_minutes(1);
    assert!(world.ask("h03-1 h04-1").is_err());
    world.ask("h03-1 h02-1").unwrap();
}

#[test]
fn the_nodes_of_a_suspended_application_stay_suspended_until_each_is_resumed_after_it() {
    let mut world = serving(2);
    let suspended = |world: &World| ["h01-1", "h02-1"].map(|node| world.allocation(node).suspension.is_some());
    world.attempt(|draft| orchestrator::suspend_application(draft, &the(SHOP))).unwrap();
    world.resume("h01-1");
    assert_eq!(suspended(&world), [true, true]);

    world.attempt(|draft| orchestrator::resume_application(draft, &the(SHOP))).unwrap();
    assert_eq!(suspended(&world), [true, true]);
    world.resume("h01-1");
    assert_eq!(suspended(&world), [false, true]);
}

#[test]
fn one_application_that_objects_denies_a_batch_for_all_three() {
    let mut world = World::with_hosts(2);
    for id in [BANK, CART, SHOP] {
        world.deploy(id, [container(2)]);
    }
    world.ask("h02-3").unwrap();
    assert_says(world.ask("h01-1 h01-2 h01-3").unwrap_err(), SHOP);
    assert_eq!(["h01-1", "h01-2", "h01-3"].map(|node| world.allocation(node).suspension), [None; 3]);
}

#[test]
fn a_primary_restarts_after_the_others() {
    let mut world = running(content(3).quorum());
    world.hear("h01-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
    world.run(|draft| lifecycle::restart(draft, &Filter::default()));
    assert_says(world.ask("h01-1").unwrap_err(), "it is a primary, which goes last");

    for secondary in ["h02-1", "h03-1"] {
        world.ask(secondary).unwrap();
        world.patch(secondary, |it| it.restart_generation = Some(1)).unwrap();
        world.resume(secondary);
    }
    world.ask("h01-1").unwrap();
}

#[test]
fn hosts_that_all_want_to_reboot_while_they_retire_are_suspended_one_at_a_time() {
    let mut world = running(content(3).quorum());
    world.run(|draft| lifecycle::reboot(draft, &Filter::default()));
    world.retire("h01 h02 h03");
    let granted = |world: &mut World| (1..=3).filter(|n| world.ask(&format!("h0{n} h0{n}-1")).is_ok()).count();
    assert_eq!(granted(&mut world), 0, "the member that is joining is the one that may be away");

    world.hear("h04-1", Report::HEALTHY);
    assert_eq!(granted(&mut world), 1);
}
