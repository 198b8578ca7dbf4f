//! The order of a roll-out, and the restarts that repair a cluster.

use rules::filter::Filter;
use rules::health::Report;
use rules::orchestrator::{self, Motive};
use rules::{agents, explain, operations, releases};
use types::{Blame, Span};

use crate::harness::*;

const MEMBERS: &str = "h01-1 h02-1 h03-1";

fn quorum(nodes: u32) -> Cluster {
    content(nodes).quorum().run_with("caught_up role")
}

fn running(cluster: Cluster, members: &str) -> World {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [cluster]);
    world.hear(members, world.current("h01-1"));
    world
}

impl World {
    /// The report of a healthy node that runs the wanted release.
    fn current(&self, hostname: &str) -> Report {
        Report { release: releases::wanted(&self.zone, &self.node(hostname)), ..Report::HEALTHY }
    }

    fn ask_to_restart(&mut self, hostname: &str, motive: Motive) -> Result<(), String> {
        self.attempt(|draft| orchestrator::suspend_for_restart(draft, &the(hostname), motive))
            .map_err(|it| it.to_string())
    }

    fn deploy_new_release(&mut self) {
        self.deploy(SHOP, [quorum(3).with(|it| it.run.as_mut().unwrap().command.push(the("--new")))]);
    }
}

#[test]
fn a_primary_waits_for_replicas_whose_agents_have_not_even_heard_of_the_new_release() {
    let mut world = running(quorum(3), MEMBERS);
    world.deploy_new_release();
    world.hear("h01-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
    assert_says(world.ask_to_restart("h01-1", Motive::Change).unwrap_err(), "h02-1 has yet to go");
    world.hear("h02-1", world.current("h02-1"));
    assert_says(world.ask_to_restart("h01-1", Motive::Change).unwrap_err(), "h03-1 has yet to go");
    world.hear("h03-1", world.current("h03-1"));
    world.ask_to_restart("h01-1", Motive::Change).unwrap();
}

#[test]
fn a_fix_reaches_all_members_of_a_cluster_that_is_down_or_behind_and_any_other_change_only_one() {
    for cluster in [quorum(3), content(3).replicated().run_with("caught_up")] {
        for trouble in [Report::DOWN, BEHIND] {
            let mut world = running(cluster.clone(), MEMBERS);
            world.hear(MEMBERS, trouble);
            world.ask_to_restart("h01-1", Motive::Change).unwrap();
            world.ask_to_restart("h02-1", Motive::Change).unwrap_err();
            world.ask_to_restart("h02-1", Motive::Fix).unwrap();
            world.run(|draft| operations::pause(draft, "to look"));
            assert_says(world.ask_to_restart("h03-1", Motive::Fix).unwrap_err(), "paused");
        }
    }
}

#[test]
fn a_member_that_is_only_settling_is_not_stopped_as_a_repair() {
    let mut world = running(quorum(3), MEMBERS);
    world.hear("h01-1", Report::DOWN);
    world.hear("h02-1 h03-1", BEHIND);
    world.ask_to_restart("h02-1", Motive::Routine).unwrap_err();
    orchestrator::may_suspend(&world.zone, &[world.zone.node(&the("h02-1")).unwrap().clone()], world.now).unwrap_err();
}

#[test]
fn a_fix_never_stops_a_healthy_member_or_a_second_one_of_a_cluster_that_serves() {
    let mut world = running(quorum(5), "h01-1 h02-1 h03-1 h04-1 h05-1");
    world.hear("h01-1 h02-1", Report::DOWN);
    world.skip_minutes(1);
    world.ask_to_restart("h03-1", Motive::Fix).unwrap_err();
    world.ask_to_restart("h01-1", Motive::Fix).unwrap();
    world.ask_to_restart("h02-1", Motive::Fix).unwrap_err();
}

#[test]
fn a_restart_by_force_needs_no_permission() {
    let mut world = running(quorum(3), MEMBERS);
    world.hear("h01-1", Report::DOWN);
    world.ask_to_restart("h02-1", Motive::Change).unwrap_err();
    let filter = Filter { hostnames: Some([the("h02-1")].into()), ..Filter::default() };
    assert_eq!(world.run(|draft| operations::restart_by_force(draft, &filter)), 1);
    world.ask_to_restart("h02-1", Motive::Change).unwrap();
    assert!(world.allocation("h02-1").restart.is_pending());
    world.ask_to_restart("h03-1", Motive::Change).unwrap_err();
}

#[test]
fn a_halted_roll_out_is_explained_and_its_rollback_does_not_fail_the_node_that_it_halted_at() {
    let mut world = running(quorum(3), MEMBERS);
    world.deploy_new_release();
    world.hear("h01-1", Report { up: false, blame: Blame::Release, ..world.current("h01-1") });
    world.wait_minutes(120);
    let facts = explain::application(&world.zone, &Default::default(), &the(SHOP), world.now).facts.join(" ");
    assert_says(
        facts,
        "has reached 1 node, and not yet h02-1, h03-1. The roll-out goes no further until h01-1 is healthy",
    );

    world.deploy(SHOP, [quorum(3)]);
    world.wait_minutes(1);
    assert_says(world.obstacle(job("NodeFailer"), "h01-1"), "has yet to be healthy with the latest release");
}

#[test]
fn a_hung_service_is_restarted_after_half_its_grace_period_unless_its_check_says_otherwise() {
    let restart_after = |stated: Option<&str>, replace_after: Option<&str>| {
        let cluster = quorum(3).with(|it| {
            it.disruption.replace_after = replace_after.map(the::<Span>);
            let health = serde_json::json!({"command": ["true"], "restart_after": stated});
            it.run.as_mut().unwrap().health = serde_json::from_value(health).unwrap();
        });
        let mut world = World::with_hosts(3);
        let deployed = world.attempt(|draft| {
            rules::deployment::deploy(draft, &the(SHOP), document([cluster]), rules::deployment::Options::default())
        });
        deployed
            .map(|_| agents::restart_after(&world.zone, &world.node("h01-1")).map(Span::secs))
            .map_err(|it| it.to_string())
    };
    assert_eq!([restart_after(None, Some("2m")), restart_after(None, Some("never"))], [Ok(Some(60)), Ok(Some(300))]);
    assert_eq!([restart_after(Some("7s"), None), restart_after(Some("never"), None)], [Ok(Some(7)), Ok(None)]);
    assert_says(restart_after(Some("2m"), Some("2m")).unwrap_err(), "less than the 2m");
}

#[test]
fn only_a_node_that_the_zone_never_replaces_unasked_may_start_without_the_zone() {
    let is_irreplaceable = |cluster: Cluster| {
        let world = running(cluster, MEMBERS);
        agents::is_irreplaceable(&world.zone, &world.node("h01-1"))
    };
    assert!(is_irreplaceable(content(3).copies("1").run_with("")));
    let kept = |cluster: Cluster| cluster.with(|it| it.disruption.replace_after = Some(Span::NEVER));
    assert!(is_irreplaceable(kept(content(3).replicated().run_with(""))) && !is_irreplaceable(kept(quorum(3))));
    assert!(!is_irreplaceable(quorum(3)) && !is_irreplaceable(container(3).run_with("")));
}

#[test]
fn a_node_that_is_down_does_not_get_a_release_that_has_halted() {
    let web = |word| container(3).run_with("").with(|it| it.run.as_mut().unwrap().command.push(the(word)));
    let mut world = running(web("old"), MEMBERS);
    world.deploy(SHOP, [web("new")]);
    world.hear("h01-1", Report { up: false, blame: Blame::Release, ..world.current("h01-1") });
    world.hear("h02-1", Report::DOWN);
    world.skip_minutes(1);
    assert_says(world.ask_to_restart("h02-1", Motive::Change).unwrap_err(), "has yet to be healthy on h01-1");
}
