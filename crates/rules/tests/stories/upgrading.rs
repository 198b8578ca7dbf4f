//! Newer flavors and new root disks.

use rules::jobs::Job;
use rules::lifecycle::HostOrder;
use terms::{NodeType, StorageType};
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
    world.pass(Job::HostFlavorUpgrader);
    world.pass(Job::HostFlavorUpgrader);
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
    assert_says(world.obstacle(Job::DiskReplacer, HOSTS[1]), "is suspended");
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
    assert_says(world.obstacle(Job::DiskReplacer, HOSTS[0]), "has data on it");
}
