//! Who may stop, and when.

use rules::health::Report;
use rules::operations;
use terms::{Hostname, NodeType};

use crate::harness::*;

const MEMBERS: &str = "h01-1 h02-1 h03-1";

fn running(cluster: Cluster) -> World {
    let mut world = World::with_hosts(5);
    world.deploy(SHOP, [cluster]);
    world.hear(MEMBERS, Report::WELL);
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

    world.hear("h01-1", Report::WELL);
    world.ask("h02-1").unwrap();
}

#[test]
fn a_batch_is_granted_whole_or_not_at_all() {
    let mut world = running(content(3).quorum());
    assert!(world.ask("h01-1 h02-1").is_err());
    assert_eq!(["h01-1", "h02-1"].map(|node| world.allocation(node).suspension), [None, None]);
}

#[test]
fn a_new_node_counts_as_down_until_it_first_reports() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(3).managed()]);
    world.hear("h01-1 h02-1", Report::WELL);
    assert_says(world.ask("h01-1").unwrap_err(), "has not reported yet");

    world.hear("h03-1", Report::WELL);
    world.ask("h01-1").unwrap();
}

#[test]
fn a_cluster_may_set_its_own_limit() {
    let mut world = running(container(3).managed().with(|it| it.care.max_down = Some(2)));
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
fn a_healthy_service_can_veto_its_stop() {
    let mut world = running(content(3).managed());
    world.hear("h01-1", Report { safe_to_stop: false, ..Report::WELL });
    assert!(world.ask("h01-1").is_err());

    world.hear("h01-1", Report::WELL);
    world.ask("h01-1").unwrap();
}

#[test]
fn after_a_restart_nobody_stops_until_the_others_are_heard_from() {
    let mut world = running(content(3).quorum());
    world.restart();
    assert_says(world.ask("h01-1").unwrap_err(), "h02-1");

    world.hear(MEMBERS, Report::WELL);
    world.ask("h01-1").unwrap();
}

#[test]
fn a_paused_zone_gives_no_leave() {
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
    assert_says(world.attempt(|draft| operations::fail(draft, &second, false, "lost")).unwrap_err(), "force");
    world.attempt(|draft| operations::fail(draft, &second, true, "lost")).unwrap();
}

#[test]
fn a_config_server_that_is_silent_or_behind_keeps_the_others_up() {
    let mut world = World::new();
    for n in 1..=3 {
        let (host, server) = (format!("box{n}"), format!("cfg{n}"));
        let address = format!("10.1.0.{n}");
        world
            .add([machine(&host, NodeType::ConfigHost, &address), child(&server, NodeType::Config, &host, "")])
            .unwrap();
        world.must(Ready, &format!("{host} {server}"));
    }
    world.provision_infrastructure();
    world.hear("cfg1 cfg2", Report::WELL);
    assert_says(world.ask("cfg1").unwrap_err(), "has not reported yet");

    world.hear("cfg3", BEHIND);
    assert_says(world.ask("cfg1").unwrap_err(), "has not caught up");

    world.hear("cfg3", Report::WELL);
    world.ask("cfg1").unwrap();
}

#[test]
fn a_host_gets_leave_only_together_with_its_managed_nodes() {
    let mut world = running(content(3).quorum());
    assert_says(world.ask("h01").unwrap_err(), "h01-1 runs on it");
    world.ask("h01 h01-1").unwrap();
}
