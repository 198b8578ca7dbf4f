//! Preprovisioned capacity, and surplus hosts.

use rules::deployment::Progress;
use serde_json::{Value, json};
use types::{NodeType, State};
use zone::{Allocation, Node, Retirement};

use crate::harness::*;

/// Entries are written `count × vcpu/memory/disk/bandwidth`, with commas between.
fn preprovision(world: &mut World, entries: &str) {
    let entry = |text: &str| {
        let (count, size) = text.split_once(" × ").unwrap();
        let size = amounts(size);
        json!({"count": the::<u32>(count), "vcpu": size.vcpu, "memoryGb": size.memory_gb, "diskGb": size.disk_gb,
            "bandwidthGbps": size.bandwidth_gbps})
    };
    world.set_flag("preprovision-capacity", entries.split_terminator(", ").map(entry).collect::<Value>());
    world.run_cloud_jobs();
}

fn share_large_hosts(world: &mut World, fewest: u32) {
    let size = json!({"vcpu": 48, "memoryGb": 128, "diskGb": 1000, "bandwidthGbps": 10, "containers": 8,
        "diskSpeed": "fast", "storageType": "local", "architecture": "x86_64"});
    world.set_flag("shared-host", json!({"resources": [size], "min-count": fewest}));
}

/// Four small hosts, of which only host3 has room for another node, and five nodes.
fn mixed_zone() -> World {
    let mut world = World::buying();
    let hosts = [(1, 2), (2, 1), (3, 5), (4, 2)].map(|(number, slots)| {
        let mut host = machine(&format!("host{number}"), NodeType::Host, "");
        host.id = format!("i-{number}").into();
        host.flavor = Some(the("small"));
        host.resources.amounts = amounts("24/64/100/10");
        host.site.pool.hostnames = (1..=slots).filter_map(|child| host.hostname.child(child)).collect();
        host
    });
    world.add(hosts).unwrap();
    world.must(Ready, "host1");
    world.must(Fail, "host2");
    let cluster = world.clone().deploy(SHOP, [container(1)]).members[0].cluster.clone();
    let reserved = State::Reserved;
    let failed = State::Failed;
    let children = [("1-1", reserved), ("1-2", failed), ("2-1", failed), ("4-1", reserved), ("4-2", reserved)];
    for (index, (name, state)) in (0..).zip(children) {
        let hostname = format!("host{name}");
        let allocation = Some(Allocation::new(cluster.clone(), 0, index));
        let mut node =
            Node { state, allocation, ..child(&hostname, NodeType::Tenant, hostname.split('-').next().unwrap(), "") };
        node.resources.amounts = amounts("1/30/20/1.5");
        node.retirement = if name == "2-1" { Retirement::DEPROVISION } else { Retirement::NONE };
        world.run(|draft| draft.put(node));
    }
    world
}

#[track_caller]
fn assert_the_cloud_jobs_keep_the_same_hosts(world: &mut World) {
    let fleet = world.names(NodeType::Host);
    world.run_cloud_jobs();
    assert_eq!(world.names(NodeType::Host), fleet);
}

#[test]
fn empty_hosts_are_given_back_with_their_disposable_nodes() {
    let mut world = mixed_zone();
    world.run_cloud_jobs();
    assert_eq!(world.states("host1 host2 host2-1 host3 host4"), "active deprovisioned gone deprovisioned provisioned");
}

#[test]
fn an_empty_host_that_spare_capacity_counts_on_stays_and_says_why() {
    let mut world = mixed_zone();
    preprovision(&mut world, "1 × 1/3/2/1");
    assert_eq!(world.names(NodeType::Host), "host1 host3 host4");
    assert_says(world.obstacle(job("HostCapacityMaintainer"), "host3"), "preprovision-capacity counts on it");
}

#[test]
fn what_does_not_fit_is_bought_and_a_host_is_deprovisioned_only_once() {
    let mut world = mixed_zone();
    preprovision(&mut world, "2 × 48/128/1000/10, 1 × 16/24/100/1");
    assert_eq!([world.names(NodeType::Host), world.fleet()], ["host1 host100 host101 host3 host4", "2 large, 3 small"]);
    let gone = world.node("host2");
    world.run_cloud_jobs();
    assert_eq!(world.node("host2"), gone);
}

#[test]
fn entries_share_hosts_and_the_tightest_fit_decides_which_are_kept() {
    let mut world = mixed_zone();
    share_large_hosts(&mut world, 0);
    preprovision(&mut world, "2 × 1/30/20/3");
    assert_the_cloud_jobs_keep_the_same_hosts(&mut world);
    preprovision(&mut world, "2 × 1/30/20/3, 2 × 1/30/20/3");
    assert_eq!(world.names(NodeType::Host), "host1 host100 host3 host4");

    preprovision(&mut world, "2 × 1/30/20/3, 2 × 24/64/100/1");
    assert_eq!(world.names(NodeType::Host), "host1 host100 host101 host3 host4");
    preprovision(&mut world, "1 × 1/30/20/3");
    assert_eq!(world.names(NodeType::Host), "host1 host3 host4");
}

#[test]
fn the_fewest_shared_hosts_are_kept_or_bought() {
    let outcome = |fewest| {
        let mut world = mixed_zone();
        share_large_hosts(&mut world, fewest);
        world.run_cloud_jobs();
        assert_the_cloud_jobs_keep_the_same_hosts(&mut world);
        (world.zone.control().hosts_named, world.zone.count(State::Deprovisioned, NodeType::Host))
    };
    assert_eq!([0, 1, 2, 3, 4, 5, 6].map(outcome), [(0, 2), (0, 2), (0, 2), (0, 1), (1, 1), (2, 1), (3, 1)]);
}

#[test]
fn room_on_hosts_in_use_counts_and_lowering_the_capacity_removes_none_of_them() {
    let mut world = World::buying();
    preprovision(&mut world, "2 × 24/64/100/10");
    share_large_hosts(&mut world, 0);
    preprovision(&mut world, "2 × 0/0/0/0");
    world.work();
    world.deploy(SHOP, [content(2).of("4/8/50/0.1")]);
    preprovision(&mut world, "");
    assert_eq!(world.fleet(), "2 small");

    preprovision(&mut world, "3 × 0/0/0/0");
    preprovision(&mut world, "3 × 20/56/50/9.9");
    assert_eq!(world.fleet(), "1 large, 2 small");
    preprovision(&mut world, "3 × 21/57/51/10");
    assert_eq!(world.names(NodeType::Host), "host100 host101 host102 host103 host104");
    assert_eq!(world.fleet(), "3 large, 2 small");
}

#[test]
fn spare_hosts_that_are_not_shared_belong_to_nobody_and_one_that_is_claimed_is_replaced() {
    let mut world = World::buying().configured(|it| it.cloud.host_sharing = false);
    let small = |of_type| json!({"vcpu": 24, "memoryGb": 64, "diskGb": 100, "clusterType": of_type});
    world.set_flag("preprovision-capacity", json!([small(Some("container")), small(None)]));
    world.run_cloud_jobs();
    assert_eq!(world.zone.nodes().map(|host| host.site.exclusive_to.clone()).collect::<Vec<_>>(), [None, None]);

    world.patch("host100.zone.internal", |it| it.exclusive_to = Some(Some(the(BANK)))).unwrap();
    world.run_cloud_jobs();
    assert_eq!(world.names(NodeType::Host), "host101 host102");
}

#[test]
fn spare_capacity_is_used_at_once_and_is_refilled() {
    let mut world = World::buying();
    preprovision(&mut world, "2 × 20/60/90/1");
    world.work();
    world.deploy(BANK, [container(2).of("40/8/50")]);
    assert_eq!(world.deploy(SHOP, [content(2).of("5/8/90")]).progress, Progress::Active);

    world.work_for(3, 3600);
    assert_eq!(world.deploy(CART, [content(2).of("20/60/90/1")]).progress, Progress::Active);
    world.assert_bill_matches();
}

#[test]
fn nothing_is_given_back_while_spare_capacity_cannot_be_bought() {
    let mut world = mixed_zone();
    preprovision(&mut world, "1 × 99/1/1/1");
    assert_eq!(world.names(NodeType::Host), "host1 host2 host3 host4");
    world.pass(job("HostCapacityMaintainer"));
    assert_says(world.stuck(), "no flavor is large enough");
}

#[test]
fn empty_hosts_that_fill_the_cap_make_way_for_spare_capacity() {
    let mut world = World::buying().with_terms(|it| it.max_hosts = Some(2));
    world.deploy(SHOP, [container(2)]);
    world.work();
    preprovision(&mut world, "1 × 40/8/50/1");
    world.remove_application(SHOP);
    world.work_for(3, 60);
    assert_eq!(world.fleet(), "1 large");
}

#[test]
fn a_mistake_in_a_flag_does_not_buy_past_the_throttle() {
    let mut world = World::buying();
    share_large_hosts(&mut world, 2000);
    world.pass(job("HostCapacityMaintainer"));
    assert_says(world.stuck(), "no more than 960 hosts in a day");
}
