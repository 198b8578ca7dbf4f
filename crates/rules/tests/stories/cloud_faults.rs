//! Buying from a cloud that is unreliable, with a server that is too.

use std::time::Duration;

use rules::health::Report;
use rules::jobs::{self, TaskStatus};
use serde_json::json;
use types::provider::{Call, CloudError};
use types::{CloudErrorKind, NodeType};
use zone::{Retirement, Subject};

use crate::harness::*;

/// Commits what comes before the next call for the first host.
fn next_call(world: &mut World) -> Call {
    let mut made = None;
    world.run_task_with_provider(job("HostResumeProvisioner"), &Subject::Node(the(HOST)), |_, call| {
        made = Some(call.clone());
        None
    });
    made.unwrap()
}

/// Answers the next call for a host in this way, and leaves any further call unanswered.
fn answer_once(world: &mut World, host: &str, answer: types::provider::Answer) -> Option<TaskStatus> {
    let mut answer = Some(answer);
    world.run_task_with_provider(job("HostResumeProvisioner"), &Subject::Node(the(host)), |_, _| answer.take())
}

fn answer_fatally(world: &mut World) -> Option<TaskStatus> {
    answer_once(world, HOST, Err(CloudError::new(CloudErrorKind::Fatal, "no such image")))
}

fn large_zone() -> World {
    let mut world = World::buying();
    world.is_large = true;
    world.set_flag("max-hosts-per-hour", json!(1000));
    world
}

fn refusal(world: &World) -> String {
    world.application(SHOP).refusal.as_ref().unwrap().message.clone()
}

#[test]
fn a_server_that_dies_five_times_just_after_the_cloud_accepts_has_bought_one_machine() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(1)]);
    for _ in 0..5 {
        let call = next_call(&mut world);
        world.cloud.answer(&call, world.now).unwrap();
        world.restart();
    }
    world.work();
    assert_eq!((world.cloud.instances().count(), world.indices("web")), (1, "0".into()));
    world.assert_bill_matches();
}

#[test]
fn lost_replies_and_a_listing_that_lags_buy_nothing_twice_and_write_nothing_off() {
    let mut world = World::buying();
    world.cloud.conditions.lost_replies = 100;
    world.cloud.conditions.lag = Duration::from_mins(5);
    world.deploy(SHOP, [container(2)]);
    world.work_for(3, 60);
    world.cloud.conditions.lost_replies = 0;
    world.work_for(5, 60);
    assert_eq!((world.cloud.instances().count(), world.names(NodeType::Host)), (2, "host100 host101".into()));
    assert_eq!(world.indices("web"), "0 1");
}

#[test]
fn an_order_of_unknown_outcome_is_settled_before_its_host_is_given_up_and_one_never_sent_is_not_sent() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2)]);
    let delayed = next_call(&mut world);
    world.remove_application(SHOP);
    world.must(Ready, "host100-1.zone.internal host101-1.zone.internal");
    world.pass(job("HostCapacityMaintainer"));
    world.pass(job("HostDeprovisioner"));
    assert_says(world.obstacle(job("HostDeprovisioner"), HOST), "its order may have been taken");

    world.work();
    world.cloud.answer(&delayed, world.now).unwrap();
    assert_eq!((world.cloud.instances().count(), world.cloud.running().count()), (1, 0));
}

#[test]
fn from_none_to_a_thousand_hosts_and_back_with_a_tenth_of_calls_failing() {
    let mut neighbour = World::buying();
    neighbour.deploy(BANK, [container(3)]);
    neighbour.work();

    let mut world = large_zone();
    // Ids follow from the number of drafts, and the two zones must not get the same ones.
    (0..100).for_each(|_| drop(world.draft()));
    world.cloud = neighbour.cloud.clone();
    world.cloud.conditions.failures = 5;
    world.cloud.conditions.lost_replies = 5;
    world.deploy(SHOP, [container(1000)]);
    world.work_for(8, 60);
    assert_eq!(world.census(NodeType::Tenant), "1000 active");
    world.assert_bill_matches();

    world.remove_application(SHOP);
    world.work_for(8, 600);
    assert_eq!((world.fleet(), world.cloud.instances().count()), ("".into(), 1003));
    neighbour.cloud = world.cloud;
    neighbour.assert_bill_matches();
    assert_eq!(neighbour.cloud.running().count(), 3);
}

#[test]
fn hosts_that_never_report_are_given_back_and_bought_again_ever_more_slowly() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2)]);
    let pauses = [(); 5].map(|()| {
        world.wait_minutes(0);
        world.wait_minutes(41);
        let pause = jobs::losing(&world.zone).map(|it| it.retry_at.since(it.losses.last_at).as_secs() / 60).unwrap();
        world.skip_minutes(pause);
        pause
    });
    assert_eq!((pauses, world.cloud.running().count()), ([0, 1, 2, 4, 8], 0));
    assert_says(jobs::losing(&world.zone).unwrap(), "its agent never reported");

    world.work();
    assert_eq!((world.census(NodeType::Tenant), jobs::losing(&world.zone)), ("2 active".into(), None));
    world.assert_bill_matches();
}

#[test]
fn when_the_cheapest_flavor_is_sold_out_the_next_is_bought_at_once_and_the_cheapest_again_later() {
    let mut world = World::buying();
    world.cloud.conditions.sold_out = all("small");
    world.deploy(SHOP, [container(2).exclusive()]);
    world.work();
    assert_eq!((world.fleet(), world.indices("web")), ("2 large".into(), "0 1".into()));

    world.cloud.conditions.sold_out.clear();
    world.skip_minutes(5);
    world.deploy(BANK, [container(1)]);
    assert_eq!(world.fleet(), "2 large, 1 small");
}

#[test]
fn with_every_flavor_sold_out_the_deployment_is_given_up_and_the_application_stays_as_it_was() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(1)]);
    world.work();
    world.cloud.conditions.sold_out = all("small large");
    world.deploy(SHOP, [container(2)]);
    world.work();
    world.cloud.conditions.sold_out.clear();
    world.work_for(3, 3600);
    assert_says(refusal(&world), "every flavor that fits is sold out: small, large");
    assert_eq!((world.indices("web"), world.fleet()), ("0".into(), "1 small".into()));

    world.deploy(SHOP, [container(2)]);
    assert_eq!(world.application(SHOP).refusal, None);
}

#[test]
fn five_hundred_hosts_come_at_five_calls_a_second_and_a_repair_does_not_queue_behind_them() {
    let mut world = large_zone();
    world.deploy(BANK, [content(2).replicated().exclusive()]);
    world.work();
    world.hear("host100-1.zone.internal", Report::DOWN);
    world.skip_minutes(11);
    world.cloud.conditions.calls_per_second = Some(5);
    world.deploy(SHOP, [container(500)]);
    world.work_for(3, 1);
    assert_eq!(world.indices("db"), "1 2");
    assert!(world.cloud.instances().count() < 15);

    for _ in 0..260 {
        world.now = world.now + Duration::from_secs(1);
        world.pass_until_throttled(job("HostResumeProvisioner"));
    }
    world.work();
    assert_eq!(world.census(NodeType::Tenant), "502 active, 1 failed");
    world.assert_bill_matches();
}

#[test]
fn when_a_subnet_is_full_hosts_go_to_another_and_with_all_full_the_refusal_names_addresses() {
    let mut world = World::buying().in_domains("a b");
    world.cloud.conditions.addresses = [(the("a"), 1), (the("b"), 3)].into();
    world.deploy(SHOP, [container(4)]);
    world.work();
    assert_eq!(world.domains("web"), "a b b b");

    world.deploy(SHOP, [container(5)]);
    world.work();
    assert_says(refusal(&world), "out of addresses");
}

#[test]
fn an_order_that_can_never_succeed_gives_up_its_deployment() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(1)]);
    answer_fatally(&mut world);
    world.work();
    assert_says(refusal(&world), "no such image");
    assert_eq!(world.zone.nodes().count(), 0);
}

#[test]
fn a_machine_that_dies_before_it_is_delivered_is_written_off_unless_it_is_brand_new_and_is_ordered_again() {
    let mut world = World::buying();
    world.cloud.conditions.lag = Duration::from_mins(5);
    world.deploy(SHOP, [container(1)]);
    world.pass(job("HostResumeProvisioner"));
    assert!(matches!(answer_fatally(&mut world), Some(TaskStatus::Postponed)));
    assert_eq!(world.node(HOST).addresses.len(), 0);

    world.skip_minutes(1);
    answer_fatally(&mut world);
    assert_eq!(world.states("host100.zone.internal host100-1.zone.internal"), "parked parked");
    assert_eq!(world.node("host100-1.zone.internal").retirement, Retirement::DEPROVISION);

    world.work_for(3, 300);
    assert_eq!(world.hosts("web"), "host101.zone.internal");
    world.assert_bill_matches();
}

#[test]
fn a_change_whose_hosts_never_report_holds_up_no_repair_of_another_cluster_and_is_given_up_in_the_end() {
    let mut world = World::buying();
    world.deploy(SHOP, [content(2)]);
    world.work();
    world.deploy(SHOP, [content(2), container(1).of("47/8/50")]);
    world.must(Fail, "host100-1.zone.internal");
    world.settle();
    world.must(Ready, "host103.zone.internal");
    world.settle();
    assert_eq!((world.indices("db"), world.indices("web")), ("1 2".into(), "".into()));

    (0..4).for_each(|_| world.wait_minutes(45));
    assert_says(refusal(&world), "its hosts never come into service");
}

#[test]
fn hosts_are_not_ordered_for_a_deployment_that_is_gone() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(3)]);
    world.remove_application(SHOP);
    world.settle();
    assert_eq!((world.cloud.instances().count(), world.zone.nodes().count()), (0, 0));
}

#[test]
fn an_order_that_is_answered_with_another_hosts_machine_is_not_believed() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2)]);
    let call = next_call(&mut world);
    let answer = world.cloud.answer(&call, world.now);
    answer_once(&mut world, HOST, answer.clone());
    let Some(TaskStatus::Failed(error)) = answer_once(&mut world, "host101.zone.internal", answer) else { panic!() };
    assert_says(error, "which another host has");
}
