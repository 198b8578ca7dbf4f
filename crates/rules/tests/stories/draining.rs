//! Retired nodes of managed clusters, and their data.

use rules::deployment::{self};
use rules::health::Report;
use rules::operations;
use types::{NodeType, Span};

use crate::harness::*;

/// A managed cluster on h01 and h02, whose node on h01 is retired for one on h03.
fn moving(cluster: Cluster) -> World {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [cluster.managed()]);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    world.retire("h01");
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
    world
}

fn replace_a_whole_quorum(between_steps: impl Fn(&mut World)) {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(3).quorum()]);
    world.hear("h01-1 h02-1 h03-1", Report::HEALTHY);
    world.retire("h01 h02 h03");
    for _ in 0..10 {
        between_steps(&mut world);
        let members: Vec<_> = world.zone.nodes().filter(|node| node.is_active() && !node.is_host()).cloned().collect();
        assert!(matches!(members.len(), 3 | 4), "{}", world.hosts("db"));
        assert!(members.iter().filter(|node| node.health.is_none()).count() <= 1);
        for member in members {
            world.hear(member.hostname.as_str(), DRAINED);
        }
        world.wait_minutes(5);
    }
    assert_eq!(world.hosts("db"), "h04 h05 h06");
}

#[test]
fn a_quorum_whose_hosts_all_retire_at_once_is_replaced_one_member_at_a_time() {
    replace_a_whole_quorum(|_| {});
}

#[test]
fn a_retirement_completes_though_the_server_restarts_at_every_step() {
    replace_a_whole_quorum(World::restart);
}

#[test]
fn nothing_is_removed_while_the_replacement_has_not_caught_up_however_long_that_takes() {
    let mut world = moving(content(2));
    world.hear("h01-1", DRAINED);
    world.hear("h03-1", BEHIND);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
    assert_says(world.obstacle(job("RetiredExpirer"), "h01-1"), "has not caught up");

    world.hear("h03-1", Report::HEALTHY);
    world.settle();
    assert_eq!(world.hosts("db"), "h02 h03");
}

#[test]
fn a_node_that_does_not_drain_stays() {
    let mut world = moving(content(2));
    world.hear("h03-1", Report::HEALTHY);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
}

#[test]
fn after_a_drain_timeout_the_data_is_kept_and_its_host_with_it() {
    let mut world = moving(content(2).with(|it| it.disruption.drain_timeout = Some(Span::from_hours(1))));
    world.hear("h03-1", Report::HEALTHY);
    world.wait_minutes(61);
    world.wait_minutes(365 * DAY);
    assert_eq!(world.states("h01 h01-1"), "active inactive");
    assert_says(world.obstacle(job("InactiveExpirer"), "h01-1"), "data discard h01-1");
}

#[test]
fn a_pause_holds_a_drained_node_until_the_zone_resumes() {
    let mut world = moving(content(2));
    world.run(|draft| operations::pause(draft, "an audit"));
    world.hear("h01-1 h03-1", DRAINED);
    world.wait_minutes(DAY);
    assert_says(world.obstacle(job("RetiredExpirer"), "h01-1"), "paused");

    world.run(operations::resume);
    world.settle();
    assert_eq!(world.hosts("db"), "h02 h03");
}

#[test]
fn a_managed_clusters_data_goes_only_when_the_request_names_it() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).managed()]);
    assert!(world.try_deploy(SHOP, [content(2).managed().named("renamed")]).is_err());
    assert!(world.try_deploy(SHOP, [content(2)]).is_err());
    assert!(world.attempt(|draft| deployment::remove(draft, &the(SHOP), &[].into())).is_err());
    world.attempt(|draft| deployment::remove(draft, &the(SHOP), &all("db"))).unwrap();
}

#[test]
fn a_content_cluster_that_reports_nothing_is_spared_optional_moves() {
    let mut world =
        World::new().configured(|it| it.gate.trust_unmanaged_content = false).and_hosts(2, host().on_switch("s1"));
    world.deploy(SHOP, [content(2)]);
    world.add_hosts(1, host().on_switch("s2"));
    world.must(PreferToRetire, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h01 h02");
}

#[test]
fn a_quorum_whose_members_have_all_failed_is_not_renamed_by_mistake() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [container(3).named("db").quorum()]);
    for member in ["h01-1", "h02-1", "h03-1"] {
        world
            .attempt(|draft| {
                operations::fail(draft, &[the(member)], &rules::operations::Overrides::force(true), "lost")
            })
            .unwrap();
    }
    assert_says(world.try_deploy(SHOP, [container(3).named("renamed").quorum()]).unwrap_err(), "removes");
}

#[test]
fn a_drained_node_stays_while_a_peer_is_suspended() {
    let mut world = moving(content(2));
    world.hear("h01-1 h03-1", DRAINED);
    world.ask("h02-1").unwrap();
    world.settle();
    assert_says(world.obstacle(job("RetiredExpirer"), "h01-1"), "is suspended");
}

#[test]
fn a_primary_is_the_last_of_a_quorum_to_be_replaced() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(2).quorum()]);
    world.hear("h01-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
    world.hear("h02-1", Report::HEALTHY);
    world.retire("h01 h02");
    assert_eq!(world.hosts("db"), "h01 (h02) h03");
}

#[test]
fn a_surplus_node_of_a_managed_container_cluster_is_retired_and_passes_the_gate() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(3).managed()]);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    world.hear("h03-1", Report { safe_to_stop: false, ..Report::HEALTHY });
    world.deploy(SHOP, [container(2).managed()]);
    world.settle();
    assert_eq!(world.indices("web"), "0 1 (2)");

    world.hear("h03-1", Report::HEALTHY);
    world.settle();
    assert_eq!(world.indices("web"), "0 1");
}

#[test]
fn retired_nodes_go_as_they_drain_and_the_rest_at_the_timeout_with_their_data() {
    let cluster =
        |nodes| [content(nodes).managed().with(|it| it.disruption.drain_timeout = Some(Span::from_hours(12)))];
    let mut world = World::with_hosts(7);
    for nodes in [7, 2, 3] {
        world.deploy(SHOP, cluster(nodes));
    }
    world.hear(&first_nodes(1..=7), Report::HEALTHY);
    world.hear("h04-1 h05-1", DRAINED);
    assert_eq!([world.pass(job("RetiredExpirer")), world.pass(job("RetiredExpirer"))], [2, 0]);
    assert_eq!(world.census(NodeType::Tenant), "5 active, 2 dirty");

    world.skip_minutes(12 * HOUR + 1);
    world.pass(job("RetiredExpirer"));
    assert_eq!(world.census(NodeType::Tenant), "3 active, 2 inactive, 2 dirty");
}

#[test]
fn a_replacement_that_never_reports_is_itself_replaced() {
    let mut world = moving(content(2).copies("all"));
    world.add_hosts(1, host());
    world.wait_minutes(11);
    assert_says(world.obstacle(job("NodeFailer"), "h03-1"), "will be failed");

    world.wait_minutes(11);
    assert_eq!(world.hosts("db"), "(h01) h02 h04");
}

#[test]
fn nothing_retires_outside_the_maintenance_window_but_what_fails_is_replaced() {
    let mut world =
        World::new().configured(|it| it.gate.schedule.windows = vec![the("02:00-04:00")]).and_hosts(5, host());
    world.deploy(SHOP, [container(3).managed()]);
    world.hear("h01-1 h02-1", Report::HEALTHY);
    world.hear("h03-1", Report::DOWN);
    world.retire("h01");
    world.wait_minutes(15);
    assert_eq!(world.states("h01-1 h03-1"), "active failed");

    world.hear("h04-1", Report::HEALTHY);
    world.wait_minutes(HOUR);
    assert_says(world.ask("h02-1").unwrap_err(), "opens at 1970-01-01T02:00:00");
    assert_eq!(world.hosts("web"), "h01 h02 h04");

    world.wait_minutes(HOUR);
    assert_eq!(world.hosts("web"), "(h01) h02 h04 h05");
}

#[test]
fn a_repair_during_a_pause_starts_no_planned_move() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [container(2)]);
    world.run(|draft| operations::pause(draft, "an audit"));
    world.retire("h01");
    world.must(Fail, "h02-1");
    world.settle();
    assert_eq!(world.hosts("web"), "h01 h03");
}
