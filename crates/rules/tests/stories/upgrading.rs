//! Newer flavors and new root disks.

use rules::agents::stopping;
use rules::lifecycle::HostOrder;
use types::{NodeType, StorageType};
use zone::Retirement;

use crate::harness::*;

const HOSTS: [&str; 2] = ["host100.zone.internal", "host101.zone.internal"];

fn with_a_newer_flavor(cluster: Cluster) -> World {
    let mut world = World::buying().configured(|settings| {
        settings.flavors.extend([flavor("small2", "24/64/100/10", 1.1)]);
        settings.gate.trust_unmanaged_content = false;
    });
    world.deploy(SHOP, [cluster]);
    world.work();
    world.cloud.conditions.newer_flavors = [(the("small"), the("small2"))].into();
    world
}

fn upgrading(world: &World) -> usize {
    world.zone.marked_nodes().filter(|host| host.retirement.upgrade_flavor).count()
}

fn with_disks(storage_type: StorageType) -> World {
    let mut world = World::buying().configured(|settings| {
        settings.flavors.values_mut().for_each(|flavor| flavor.resources.hardware.storage_type = storage_type);
    });
    world.deploy(SHOP, [content(2).managed()]);
    world.work();
    world.must(Order(HostOrder::SoftRebuild), &HOSTS.join(" "));
    world
}

#[test]
fn one_exclusive_host_at_a_time_moves_to_a_newer_flavor_and_none_while_that_is_sold_out() {
    let mut world = with_a_newer_flavor(container(2).exclusive());
    world.cloud.conditions.sold_out = all("small2");
    world.settle();
    assert_eq!((upgrading(&world), world.fleet(), world.zone.control().hosts_named), (0, "2 small".into(), 3));

    world.cloud.conditions.sold_out.clear();
    world.skip_minutes(HOUR);
    world.pass(job("HostFlavorUpgrader"));
    world.pass(job("HostFlavorUpgrader"));
    assert_eq!((upgrading(&world), world.census(NodeType::Host)), (1, "1 provisioned, 2 active".into()));

    world.work_for(3, 3600);
    assert_eq!(world.fleet(), "2 small2");
    world.assert_bill_matches();
}

#[test]
fn a_shared_host_does_not_move_and_nor_does_data_that_cannot_say_when_it_is_drained() {
    for cluster in [container(2), content(2).exclusive()] {
        let mut world = with_a_newer_flavor(cluster);
        world.work_for(3, 3600);
        assert_eq!(world.fleet(), "2 small");
    }
}

#[test]
fn root_disks_are_replaced_as_the_gate_allows_and_once_however_many_replies_are_lost() {
    let mut world = with_disks(StorageType::Remote);
    world.cloud.conditions.lost_replies = 100;
    world.work_for(3, 60);
    world.resume("host100-1.zone.internal");
    assert_says(world.obstacle(job("DiskReplacer"), HOSTS[1]), "is suspended");
    assert!(world.allocation("host100-1.zone.internal").suspension.is_some());

    world.cloud.conditions.lost_replies = 0;
    world.work_for(2, 60);
    world.resume("host100-1.zone.internal");
    world.work();
    assert!(world.cloud.running().all(|machine| machine.rebuilds.len() == 1 && !machine.is_stopped));
    assert_eq!(
        (HOSTS.map(|host| world.node(host).retirement), world.indices("db")),
        ([Retirement::NONE; 2], "0 1".into())
    );
}

#[test]
fn a_root_disk_that_has_data_on_it_is_not_replaced() {
    let mut world = with_disks(StorageType::Local);
    world.work();
    assert_says(world.obstacle(job("DiskReplacer"), HOSTS[0]), "has data on it");
}

/// Containers that agents run, on hosts with remote storage. The first host is to have a new root disk.
fn with_agents() -> World {
    let mut world = World::buying().configured(|settings| {
        settings.flavors.values_mut().for_each(|it| it.resources.hardware.storage_type = StorageType::Remote);
    });
    world.deploy(SHOP, [container(2).managed().with(|it| it.run.get_or_insert_default().image = Some(the("web:1")))]);
    world.work();
    world.attempt(|draft| rules::agents::enrol(draft, &the(HOSTS[0]), Default::default(), [1; 32], true)).unwrap();
    world.must(Order(HostOrder::SoftRebuild), HOSTS[0]);
    world.settle();
    world
}

fn new_disks(world: &World) -> usize {
    world.cloud.running().map(|machine| machine.rebuilds.len()).sum()
}

#[test]
fn the_provider_is_called_only_once_the_agent_has_stopped_the_nodes_or_has_had_its_time() {
    let mut world = with_agents();
    let node = world.node("host100-1.zone.internal");
    assert!(stopping::must_stay_stopped(&world.zone, &node) && new_disks(&world) == 0);
    assert_says(world.obstacle(job("DiskReplacer"), HOSTS[0]), "once the agent has stopped host100-1");

    let mut unanswered = world.clone();
    unanswered.work_for(6, 60);
    world.run(|draft| stopping::note_stopped(draft, &node));
    world.work_for(2, 10);
    assert_eq!([new_disks(&world), new_disks(&unanswered)], [1, 1]);
    assert!(!stopping::must_stay_stopped(&world.zone, &world.node("host100-1.zone.internal")));
}

#[test]
fn a_refusal_of_a_root_disk_ends_the_attempt_and_frees_the_cluster() {
    let mut world = with_disks(StorageType::Remote);
    world.cloud.conditions.refuses_root_disks = true;
    for node in ["host100-1.zone.internal", "host101-1.zone.internal"] {
        world.work_for(2, 60);
        world.resume(node);
        assert!(world.allocation(node).suspension.is_none());
    }
    for host in HOSTS.map(|host| world.node(host)) {
        assert_eq!((host.retirement, &host.site.intent), (Retirement::NONE, &None));
        assert_says(host.site.disk_refusal.clone().unwrap().cause, "the image is smaller");
    }
}

#[test]
fn a_bought_host_that_is_retired_while_it_waits_for_a_root_disk_is_not_left_to_be_reinstalled() {
    let mut world = with_disks(StorageType::Local);
    world.retire(HOSTS[0]);
    assert!(!world.node(HOSTS[0]).retirement.rebuild && world.node(HOSTS[1]).retirement.rebuild);
}
