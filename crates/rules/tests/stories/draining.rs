//! Retired nodes of managed clusters, and their data.

use rules::deployment::{self, Advice};
use rules::health::Report;
use rules::jobs::Job;
use rules::operations;
use terms::Span;

use crate::harness::*;

const DAY: u64 = 24 * 60;

/// A managed cluster on h01 and h02, whose node on h01 is retired for one on h03.
fn moving(cluster: Cluster) -> World {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [cluster.managed()]);
    world.hear("h01-1 h02-1", Report::WELL);
    world.retire("h01");
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
    world
}

fn replace_a_whole_quorum(between_steps: impl Fn(&mut World)) {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(3).quorum()]);
    world.hear("h01-1 h02-1 h03-1", Report::WELL);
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
    assert_says(world.obstacle(Job::RetiredExpirer, "h01-1"), "has not caught up");

    world.hear("h03-1", Report::WELL);
    world.settle();
    assert_eq!(world.hosts("db"), "h02 h03");
}

#[test]
fn a_node_that_does_not_drain_stays() {
    let mut world = moving(content(2));
    world.hear("h03-1", Report::WELL);
    world.wait_minutes(30 * DAY);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
}

#[test]
fn after_a_drain_timeout_the_data_is_kept_for_days_and_its_host_with_it() {
    let mut world = moving(content(2).with(|it| it.care.drain_timeout = Some(Span::from_hours(1))));
    world.hear("h03-1", Report::WELL);
    world.wait_minutes(61);
    world.wait_minutes(3 * DAY);
    assert_eq!(world.states("h01 h01-1"), "active inactive");

    world.wait_minutes(DAY);
    assert_ne!(world.states("h01-1"), "inactive");
}

#[test]
fn a_pause_holds_a_drained_node_until_the_zone_resumes() {
    let mut world = moving(content(2));
    world.run(|draft| operations::pause(draft, "an audit"));
    world.hear("h01-1 h03-1", DRAINED);
    world.wait_minutes(DAY);
    assert_says(world.obstacle(Job::RetiredExpirer, "h01-1"), "paused");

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
fn a_content_cluster_that_reports_nothing_is_warned_and_spared_optional_moves() {
    let mut world =
        World::new().configured(|it| it.gate.trust_unmanaged_content = false).and_hosts(2, host().on_switch("s1"));
    assert_eq!(world.deploy(SHOP, [content(2)]).warnings[0].advice, Advice::NoDrainSignal);
    world.add_hosts(1, host().on_switch("s2"));
    world.must(PreferToRetire, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h01 h02");
}

#[test]
fn a_quorum_whose_members_have_all_failed_is_not_renamed_by_a_slip() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [container(3).named("db").quorum()]);
    for member in ["h01-1", "h02-1", "h03-1"] {
        world.attempt(|draft| operations::fail(draft, &[the(member)], true, "lost")).unwrap();
    }
    assert_says(world.try_deploy(SHOP, [container(3).named("renamed").quorum()]).unwrap_err(), "removes");
}

#[test]
fn a_drained_node_stays_while_a_peer_has_leave_to_be_down() {
    let mut world = moving(content(2));
    world.hear("h01-1 h03-1", DRAINED);
    world.ask("h02-1").unwrap();
    world.settle();
    assert_says(world.obstacle(Job::RetiredExpirer, "h01-1"), "is suspended");
}
