//! What an agent's heartbeat vouches for, and which agents a commit concerns.

use rules::agents::{Heartbeat, HeartbeatKind, topics};
use rules::health::Report;
use rules::{health_reports, operations, orchestrator};
use types::{NodeType, Span};
use zone::Subject;

use crate::harness::*;

const MINUTE: Span = Span::from_mins(1);

fn heartbeat(world: &World, nodes: &str, report: Report) -> Heartbeat {
    let nodes = nodes.split_whitespace().map(|name| (world.node(name).id.clone(), report.clone(), None));
    Heartbeat { host: the("h01"), status_message: None, nodes: nodes.collect(), strays: None }
}

fn beat(world: &mut World, nodes: &str) {
    let heartbeat = heartbeat(world, nodes, Report::HEALTHY);
    world.attempt(|draft| heartbeat.take(draft, draft.now() + MINUTE)).unwrap();
}

fn down_after(world: &mut World, seconds: u64) -> String {
    world.now = world.now + Span::from_secs(seconds);
    world.pass(job("NodeHealthTracker"));
    spaced([NodeType::Host, NodeType::Tenant].into_iter().flat_map(|it| world.zone.down_nodes(it)))
}

fn two_nodes_on_a_host() -> World {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1).managed(), container(1).managed()]);
    beat(&mut world, "h01-1 h01-2");
    world
}

#[test]
fn a_heartbeat_is_known_for_a_repeat_until_it_has_news_or_the_last_has_lapsed() {
    let world = two_nodes_on_a_host();
    let kind = |nodes, report, now| heartbeat(&world, nodes, report).kind(&world.zone, now);
    assert_eq!(kind("h01-2 h01-1", Report::HEALTHY, world.now), HeartbeatKind::Renewal);
    assert_eq!(kind("h01-1 h01-2", BEHIND, world.now), HeartbeatKind::Update);
    assert_eq!(kind("h01-1", Report::HEALTHY, world.now), HeartbeatKind::Discontinuous);
    assert_eq!(kind("h01-1 h01-2", Report::HEALTHY, world.now + MINUTE), HeartbeatKind::Discontinuous);
}

#[test]
fn a_renewal_counts_for_the_host_and_its_nodes_which_then_fall_silent_together() {
    let mut world = two_nodes_on_a_host();
    world.run(|draft| {
        let until = draft.now() + Span::from_mins(2);
        draft.memory_mut().contacts.renew(the("h01"), until);
    });
    assert_eq!(down_after(&mut world, 90), "");
    assert_eq!(down_after(&mut world, 40), "h01 h01-1 h01-2");
}

#[test]
fn a_node_that_its_agent_no_longer_speaks_for_falls_silent_alone() {
    let mut world = two_nodes_on_a_host();
    assert_eq!(down_after(&mut world, 40), "");
    beat(&mut world, "h01-2");
    assert_eq!(down_after(&mut world, 30), "h01-1");
}

#[test]
fn a_report_from_elsewhere_counts_only_for_the_host_or_node_that_it_names() {
    let mut world = two_nodes_on_a_host();
    world.hear("h01-2 h01", Report::HEALTHY);
    assert_eq!(down_after(&mut world, 70), "h01-1");
}

#[test]
fn a_commit_concerns_only_the_hosts_that_are_told_of_what_it_changed() {
    let concerned = |world: &World| {
        let touched = topics::of_commit(&world.zone, &world.changes);
        spaced(
            hosts(1..=4)
                .split(' ')
                .filter(|host| !topics::of_host(&world.zone, &the(host), true).is_disjoint(&touched)),
        )
    };
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).of("16/64/1000").managed()]);
    assert_eq!(concerned(&world), "h01 h02");
    world.deploy(BANK, [container(1)]);
    assert_eq!(concerned(&world), "h03");
    world.hear("h01-1", Report::HEALTHY);
    assert_eq!(concerned(&world), "h01");
    world.patch("h01", |it| it.failure_domain = Some(Some(the("east")))).unwrap();
    assert_eq!(concerned(&world), "h01 h02");
    world.run(|draft| draft.control_mut().hosts_named += 1);
    assert_eq!(concerned(&world), "");
    world.run(|draft| operations::pause(draft, "a launch"));
    assert_eq!(concerned(&world), "h01 h02 h03 h04");
}

#[test]
fn a_fleet_that_falls_silent_is_marked_down_in_several_commits_between_which_nothing_is_stopped_or_failed() {
    let mut world = World::new();
    let hostnames = Vec::from_iter((1..=300).map(|number| format!("h{number:03}")));
    world.commission(hostnames.iter().map(|name| machine(name, NodeType::Host, "")));
    world.hear("h001", Report::DOWN);
    world.run(|draft| {
        let until = draft.now() + MINUTE;
        hostnames[1..]
            .iter()
            .for_each(|name| health_reports::report(draft, &the(name), Report::HEALTHY, until).unwrap());
    });
    world.skip_minutes(11);
    // With 251 of 1,500 down, the zone would not yet look like an outage.
    world.commission((301..=1500).map(|number| machine(&format!("h{number:03}"), NodeType::Host, "")));

    let mut down_before_each_commit = Vec::new();
    world.run_task_with_hook(job("NodeHealthTracker"), &Subject::Zone, |world| {
        down_before_each_commit.push(world.zone.down_nodes(NodeType::Host).len());
        if down_before_each_commit.len() == 2 {
            assert_says(world.ask("h301").unwrap_err(), "are still being counted");
            assert_says(world.obstacle(job("NodeFailer"), "h001"), "are still being counted");
        }
    });
    assert_eq!(down_before_each_commit, [1, 251]);
    assert_eq!(world.zone.down_nodes(NodeType::Host).len(), 300);
    assert_eq!(orchestrator::hold(&world.zone, world.now), None);
}
