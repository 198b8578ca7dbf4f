//! Nodes that have been too long in a state that they should only pass through.

use rules::jobs::Job;
use serde_json::json;
use types::{Environment, NodeType, Profile};

use crate::harness::*;

fn expire_after(world: &mut World, minutes: u64, job: Job) -> usize {
    world.skip_minutes(minutes);
    world.pass(job)
}

#[test]
fn failed_content_nodes_are_kept_four_days_and_then_wiped_or_parked_if_they_are_broken() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(3)]);
    world.report("h01-1", "disk", json!({"type": "HARD_FAIL"}));
    world.report("h02", "memory", json!({"type": "SOFT_FAIL"}));
    world.must(Fail, "h01-1 h02-1 h03-1");
    assert_eq!(expire_after(&mut world, 3 * DAY, job("FailedExpirer")), 0);
    expire_after(&mut world, 2 * DAY, job("FailedExpirer"));
    assert_eq!(world.states("h01-1 h02-1 h03-1"), "parked parked dirty");
}

#[test]
fn a_test_zone_keeps_a_failed_content_node_only_an_hour() {
    let mut world = World::of(Profile::Generic, Environment::Test).and_hosts(1, host());
    world.deploy(SHOP, [content(1)]);
    world.must(Fail, "h01-1");
    expire_after(&mut world, 2 * HOUR, job("FailedExpirer"));
    assert_eq!(world.states("h01-1"), "dirty");
}

#[test]
fn a_failed_host_is_recycled_once_its_nodes_are_gone() {
    let mut world = World::with_hosts(1).configured(|it| it.parks_hosts_failed_by_hand = false);
    world.deploy(SHOP, [content(1), content(1).named("log")]);
    world.must(Fail, "h01-1 h01-2 h01");
    assert_eq!(expire_after(&mut world, 2 * HOUR, job("FailedExpirer")), 0);
    expire_after(&mut world, 5 * DAY, job("FailedExpirer"));
    expire_after(&mut world, 0, job("FailedExpirer"));
    assert_eq!(world.states("h01 h01-1 h01-2"), "failed dirty dirty");

    world.must(Ready, "h01-1 h01-2");
    world.pass(job("FailedExpirer"));
    assert_eq!(world.states("h01"), "dirty");
}

#[test]
fn a_reservation_that_is_never_activated_is_given_up_and_failed_if_it_is_never_wiped() {
    let mut world = World::with_hosts(2);
    world.prepare(SHOP, [content(2)]);
    assert_eq!([5, 9].map(|minutes| expire_after(&mut world, minutes, job("ReservationExpirer"))), [0, 2]);
    assert_eq!(world.states("h01-1 h02-1"), "dirty dirty");
    assert_eq!(world.metric("nodes_expired_reserved_total"), 2.0);

    assert_eq!([119, 2].map(|minutes| expire_after(&mut world, minutes, job("DirtyExpirer"))), [0, 2]);
    assert_eq!(world.states("h01-1 h02-1"), "failed failed");
    assert!(!world.node("h01-1").retirement.deprovision);
}

#[test]
fn hosts_that_are_never_readied_are_parked_and_all_but_a_few_marked_for_removal() {
    let mut world = World::new();
    world.set_flag("keep-provisioned-expired-hosts-max", json!(5));
    let hosts = Vec::from_iter((0..15).map(|_| world.next_host(&host())));
    world.add(hosts).unwrap();
    expire_after(&mut world, 4 * HOUR + 1, job("ProvisionedExpirer"));
    assert_eq!(world.census(NodeType::Host), "15 parked");
    assert_eq!(world.zone.nodes().filter(|host| host.retirement.deprovision).count(), 10);
}

#[test]
fn the_time_for_wiping_starts_again_after_a_pause() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.run(|draft| rules::operations::pause(draft, "an audit"));
    world.remove_application(SHOP);
    world.skip_minutes(DAY);
    world.run(rules::operations::resume);
    assert_eq!([HOUR, 2 * HOUR].map(|minutes| expire_after(&mut world, minutes, job("DirtyExpirer"))), [0, 1]);
}
