//! Giving hosts back, and machines that are not on record.

use std::time::Duration;

use rules::health::Report;
use rules::jobs::{self};
use rules::lifecycle::HostOrder;
use rules::operations;
use types::provider::{Call, MaintenanceEvent};
use types::{Agent, MachineId, NodeType, Span};
use zone::Retirement;

use crate::harness::*;

fn running(cluster: Cluster) -> World {
    let mut world = World::buying();
    world.deploy(SHOP, [cluster]);
    world.work();
    world
}

/// Buys a machine like the zone's first, behind its back.
fn stray(world: &mut World, name: &str, epoch: u32) -> MachineId {
    let like = world.cloud.instances().next().unwrap().order.clone();
    let order = types::provider::Order { token: the(name), hostname: the(name), epoch, ..like };
    world.cloud.answer(&Call::Order(order.into()), world.now).unwrap();
    world.cloud.instance(&the(name)).unwrap().id.clone()
}

#[test]
fn a_host_that_empties_is_given_back_and_is_remembered_for_thirty_days() {
    let mut world = running(container(1));
    world.remove_application(SHOP);
    world.work();
    assert_eq!((world.states(HOST), world.cloud.running().count()), ("deprovisioned".into(), 0));
    assert_eq!([15, 15].map(|days| (world.wait_minutes(days * DAY), world.states(HOST)).1), ["deprovisioned", "gone"]);
}

#[test]
fn a_host_is_marked_at_the_end_of_its_time_to_live_unless_it_is_used_again() {
    let mut world = running(container(1));
    world.patch(HOST, |it| it.time_to_live = Some(Some(Duration::from_hours(24)))).unwrap();
    let empty = |world: &mut World| {
        world.must(Park, NODE);
        world.rewrite(NODE, |node| node.retirement = Retirement::DEPROVISION);
        world.pass(job("HostCapacityMaintainer"));
        assert_eq!(world.node(HOST).site.empty_at, Some(world.now));
        world.now = world.now + Span::from_secs(24 * 3600 - 1);
        assert_eq!(world.pass(job("HostCapacityMaintainer")), 0);
    };
    empty(&mut world);
    world.must(Reactivate, NODE);
    world.pass(job("HostCapacityMaintainer"));
    assert_eq!(world.node(HOST).site.empty_at, None);

    empty(&mut world);
    world.now = world.now + Span::from_secs(1);
    world.pass(job("HostCapacityMaintainer"));
    assert_eq!((world.states(HOST), world.node(HOST).retirement), ("active".into(), Retirement::DEPROVISION));
}

#[test]
fn a_marked_host_goes_when_its_last_node_is_out_of_use_whatever_its_time_to_live() {
    let mut world = World::buying();
    world.deploy(SHOP, ["a", "b", "c"].map(|name| container(1).named(name).of("2/8/20")));
    world.work();
    let family = "host100.zone.internal host100-1.zone.internal host100-2.zone.internal host100-3.zone.internal";
    world.patch(HOST, |it| it.time_to_live = Some(Some(Duration::from_hours(24)))).unwrap();
    world.must(Park, HOST);
    world.must(Reactivate, "host100-2.zone.internal");
    world.must(Fail, "host100-3.zone.internal");
    world.must(Order(HostOrder::Deprovision), HOST);
    world.run_cloud_jobs();
    assert_eq!(world.states(family), "parked parked active failed");

    world.attempt(|draft| rules::lifecycle::park(draft, &the("host100-2.zone.internal"), Agent::System, "")).unwrap();
    world.run_cloud_jobs();
    assert_eq!(world.states(family), "deprovisioned gone gone gone");
}

#[test]
fn a_host_stays_on_record_while_the_provider_fails_or_ignores_its_termination_and_that_cannot_be_cancelled() {
    let mut world = running(container(1));
    world.cloud.conditions.failures = 100;
    world.remove_application(SHOP);
    world.work_for(3, 3600);
    assert_says(world.refuses(Park, HOST), "cannot be cancelled");
    assert!(world.patch(HOST, |it| it.want_to_deprovision = Some(false)).is_err());

    world.cloud.conditions.failures = 0;
    world.cloud.conditions.ignored_terminations = 100;
    world.work_for(3, 3600);
    assert_eq!(world.states(HOST), "parked");
    world.assert_bill_matches();

    world.cloud.conditions.ignored_terminations = 0;
    world.work_for(2, 60);
    assert_eq!((world.states(HOST), world.cloud.running().count()), ("deprovisioned".into(), 0));
}

#[test]
fn the_record_of_a_bought_host_cannot_be_removed_by_hand_and_a_host_without_an_id_is_never_given_back() {
    let mut world = running(container(1)).and_hosts(1, host());
    world.must(Park, HOST);
    assert_says(world.refuses(Remove, HOST), "the zone pays for its machine");
    world.remove_application(SHOP);
    world.work_for(3, 3600);
    assert_eq!(world.states("h01"), "active");
}

#[test]
fn a_host_that_is_to_go_is_kept_for_the_data_of_a_node_that_failed_on_it() {
    let mut world = running(content(2).replicated());
    world.must(Order(HostOrder::Deprovision), HOST);
    world.must(Fail, &format!("{NODE} {HOST}"));
    world.work_for(3, 24 * 3600);
    assert_eq!(world.states(NODE), "failed");
    world.work_for(3, 24 * 3600);
    assert_eq!(world.states(&format!("{NODE} {HOST}")), "gone deprovisioned");
}

#[test]
fn a_node_that_is_never_wiped_is_marked_for_removal() {
    let mut world = running(container(1));
    world.remove_application(SHOP);
    world.skip_minutes(2 * HOUR + 1);
    world.pass(job("DirtyExpirer"));
    assert_eq!(world.node(NODE).retirement, Retirement::DEPROVISION);
    world.settle();
    assert_eq!(world.states(HOST), "deprovisioned");
}

#[test]
fn a_paused_zone_buys_but_destroys_nothing() {
    let mut world = running(container(1));
    world.remove_application(SHOP);
    world.must(Ready, NODE);
    world.run(|draft| operations::pause(draft, "it was restored"));
    world.deploy(BANK, [container(1).of("40/8/50")]);
    world.work_for(3, 3600);
    assert_eq!(world.fleet(), "1 large, 1 small");

    world.run(operations::resume);
    world.work();
    assert_eq!(world.fleet(), "1 large");
}

#[test]
fn a_host_with_planned_maintenance_is_replaced() {
    let mut world = running(content(3).quorum());
    let event = |machine| MaintenanceEvent { machine, description: "It is to be retired".into() };
    world.cloud.conditions.events = vec![event(world.node(HOST).machine_id().unwrap()), event(the("i-unknown"))];
    world.pass(job("HostRetirer"));
    assert_eq!(spaced(world.zone.marked_nodes().map(|node| &node.hostname)), format!("{NODE} {HOST}"));
    world.work();
    assert_eq!(world.names(NodeType::Host), "host101 host102 host103");
}

#[test]
fn a_config_servers_host_is_bought_again_under_its_number_once_it_is_gone_and_one_goes_at_a_time() {
    let mut world = World::buying().configured(|it| it.gate.trust_config_servers = true);
    world.add_config_servers(1..=3);
    for number in 1..=3 {
        world.patch(&format!("box{number}"), |it| it.id = Some(format!("i-{number}").into())).unwrap();
    }
    world.attempt(|draft| operations::deprovision(draft, &all::<_, Vec<_>>("box2 box3"))).unwrap();
    world.settle();
    world.must(Ready, "cfg2");
    world.run_cloud_jobs();
    assert_eq!(world.states("box2 cfg2 cfg3"), "active parked active");

    world.settle();
    let mut led_by_the_one_that_left = world.clone().configured(|it| it.own_node = Some(the("cfg2.zone.internal")));
    led_by_the_one_that_left.must(Ready, "box2");
    led_by_the_one_that_left.settle();
    assert_eq!(led_by_the_one_that_left.states("box2 cfg2.zone.internal"), "deprovisioned gone");

    world.must(Ready, "box2");
    world.settle();
    assert_eq!(world.states("box2 cfg2 cfg3"), "deprovisioned gone active");
    assert_eq!(world.states("cfghost2.zone.internal cfg2.zone.internal"), "provisioned reserved");
    assert_eq!(world.allocation("cfg2.zone.internal").index, 1);
    world.wait_minutes(DAY);
    assert_eq!(world.census(NodeType::Config), "1 reserved, 2 active");

    world.work();
    assert_eq!(world.names(NodeType::ConfigHost), "box1 cfghost2 cfghost3");
    assert_eq!(world.indices("zone-config-servers"), "0 1 2");
    world.assert_bill_matches();
}

#[test]
fn a_config_host_that_has_lost_its_server_stays_until_it_is_marked() {
    let mut world = World::buying();
    world.add_config_servers(1..=2);
    world.commission([zone::Node { id: "i-3".into(), ..machine("box3", NodeType::ConfigHost, "10.1.0.3") }]);
    world.run_cloud_jobs();
    assert_eq!(world.names(NodeType::ConfigHost), "box1 box2 box3");

    world.must(Park, "box3");
    world.must(Order(HostOrder::Deprovision), "box3");
    world.run_cloud_jobs();
    assert_eq!(
        [NodeType::ConfigHost, NodeType::Config].map(|it| world.census(it)),
        ["2 active, 1 deprovisioned", "2 active"]
    );
}

#[test]
fn strays_whose_orders_were_given_up_are_destroyed_after_a_grace_period_and_a_few_at_a_time() {
    let mut world = running(container(1));
    for name in (1..=7).map(|number| format!("lost{number}")) {
        stray(&mut world, &name, 1);
        world.run(|draft| draft.control_mut().refused_orders.push(the(&name)));
    }
    let sweep = |world: &mut World, minutes| {
        world.skip_minutes(minutes);
        world.pass(job("MachineSweeper"));
        world.cloud.running().count()
    };
    assert_eq!([0, 9, 2, 30].map(|minutes| sweep(&mut world, minutes)), [8, 8, 3, 1]);
    world.assert_bill_matches();
}

#[test]
fn other_strays_are_listed_until_an_operator_adopts_or_releases_them() {
    let mut world = running(container(1));
    let kept = stray(&mut world, "kept", 1);
    let dropped = stray(&mut world, "dropped", 0);
    world.work_for(3, 24 * 3600);
    assert_says(world.stuck(), "adopt or release it");

    world.attempt(|draft| jobs::adopt(draft, &kept)).unwrap();
    world.attempt(|draft| jobs::release(draft, &dropped)).unwrap();
    world.work_for(3, 24 * 3600);
    assert_eq!(world.states("kept dropped"), "parked gone");
    world.assert_bill_matches();
}

#[test]
fn a_server_that_starts_while_the_cloud_lists_nothing_gives_nothing_back_and_fails_nothing() {
    let mut world = running(content(2).managed());
    world.deploy(BANK, [container(1).of("40/8/50")]);
    world.work();
    world.hear(HOST, Report::HEALTHY);
    world.remove_application(BANK);
    world.must(Ready, "host102-1.zone.internal");
    world.cloud.conditions.lag = Duration::from_hours(100);
    world.restart();
    world.wait_minutes(9);
    assert_eq!([NodeType::Host, NodeType::Tenant].map(|it| world.census(it)), ["3 active", "2 active"]);
    assert_eq!(world.zone.marked_nodes().count(), 0);

    world.hear(HOST, Report::HEALTHY);
    world.work_for(3, 3600);
    assert_eq!(world.fleet(), "2 small");
}

#[test]
fn a_stray_whose_name_has_been_given_to_another_is_adopted_under_a_new_one() {
    let mut world = running(container(1));
    let namesake =
        types::provider::Order { token: the("earlier"), ..world.cloud.instances().next().unwrap().order.clone() };
    world.cloud.answer(&Call::Order(namesake.into()), world.now).unwrap();
    world.pass(job("MachineSweeper"));
    let id = world.cloud.instance(&the("earlier")).unwrap().id.clone();
    world.attempt(|draft| jobs::adopt(draft, &id)).unwrap();
    world.work_for(3, 24 * 3600);
    assert_eq!(world.states("host101.zone.internal"), "parked");
    world.assert_bill_matches();
}
