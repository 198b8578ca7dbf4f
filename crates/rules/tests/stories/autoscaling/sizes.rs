//! The size that is chosen.

use types::{Architecture, Machine, ProviderKind, Quantity, Range, StorageType};
use zone::{Flavor, Resources};

use super::model::share_reads;
use super::*;

/// A zone that buys a whole host for each node. A flavor is a name, a size and what else there is to say of it.
fn buying_whole(flavors: &[(&str, &str, Architecture, StorageType)]) -> World {
    World::buying().configured(|settings| {
        *settings = World::vespa().zone.settings().as_ref().clone().with_provider(ProviderKind::Simulated);
        settings.cloud.host_sharing = false;
        for &(name, size, architecture, storage_type) in flavors {
            let mut resources = Resources { amounts: amounts(&format!("{size}/10")), ..Resources::of_usual_host() };
            resources.hardware.architecture = architecture;
            resources.hardware.storage_type = storage_type;
            settings
                .flavors
                .insert(the(name), Flavor::new(resources, Machine::Virtual, Quantity::whole(1), Quantity::ZERO));
        }
    })
}

fn on_whole_hosts(size: &str, cluster: Cluster) -> World {
    buying_whole(&[("only", size, Architecture::X86_64, StorageType::Local)]).running(cluster.of(size).exclusive(), 5)
}

#[test]
fn one_peak_of_each_node_decides_and_resources_move_in_opposite_ways() {
    let mut world = cluster_x(9 * 60).limited_to(content(2).of("1/4/10").up_to(20, 1, "100/1000/1000"));
    let memory = 0.8 * world.model().ideal.memory;
    let disk = 0.8 * world.model().ideal.disk;
    for cpu in [0.008, 0.56, 0.008] {
        world.bear(load(cpu, memory, disk));
    }
    world.had_traffic(&[(20 * 60, 197.0), (0, 100.0)]);
    assert_near(world.model().growth_headroom, 2.07, 1e-9);
    assert_eq!(world.choice(), "5 x 7.6/12.8/60.0");
}

#[test]
fn a_cluster_at_its_limit_says_what_to_raise_and_shrinks_when_its_load_goes() {
    let at = |cpu| {
        let world = roomy().running(content(12).of("16/32/200"), 5);
        world.limited_to(content(8).of("16/32/200").up_to(12, 1, "16/32/200")).busy_at(load(cpu, 0.17, 0.12))
    };
    assert_eq!([at(0.8).choice(), at(0.08).choice()], ["insufficient", "8 x 16.0/32.0/200.0"]);
    assert_says(at(0.8).model().decide().description, "cpu load peaks at 80 %, above the ideal 23 %, and its limits");
    assert_says(at(0.8).model().decide().description, "raise nodes or the most vcpu, now 16");
}

#[test]
fn more_containers_do_not_relieve_memory() {
    let limits = || container(2).of("4/8/50").up_to(8, 1, "4/8/50").exclusive();
    let full = on_whole_hosts("4/8/50", container(4)).limited_to(limits()).busy_at(load(0.1875, 1.0, 0.95));
    assert_eq!(full.choice(), "insufficient");
    assert_says(full.model().decide().description, "raise the most memory_gb, now 8");

    let idle = on_whole_hosts("4/8/50", container(8)).limited_to(limits()).busy_at(load(0.01, 0.38, 0.0));
    assert_eq!(idle.choice(), "2 x 4.0/8.0/50.0");
}

#[test]
fn a_cluster_that_needs_more_than_its_limits_gets_all_that_they_allow() {
    let world = roomy().running(content(5).of("1.9/70/70").up_to(6, 1, "2.4/78/79"), 6 * 60);
    let world = world.limited_to(content(3).of("1/4/10").up_to(6, 1, "2.4/78/79"));
    assert_eq!(world.busy_at(load(0.25, 0.95, 0.95)).choice(), "6 x 2.4/78.0/79.0");
}

#[test]
fn a_group_is_not_dropped_if_the_rest_would_be_overloaded() {
    let limits = content(3).in_groups(3).of("16/32/100").up_to(5, 5, "16/32/100").exclusive();
    let limits = limits.with(|it| it.size.group_size = Some(Range::exactly(1)));
    let world = on_whole_hosts("16/32/100", content(4).in_groups(4)).limited_to(limits.clone());
    assert_eq!(world.clone().busy_at(load(0.1275, 0.0, 0.0)).choice(), "ideal");
    assert_eq!(world.clone().busy_at(load(0.05, 0.0, 0.0)).choice(), "3 x 16.0/32.0/100.0");

    // Only its owner can give up a group of a managed cluster.
    assert_eq!(world.limited_to(limits.managed()).busy_at(load(0.05, 0.0, 0.0)).choice(), "ideal");
}

#[test]
fn a_zone_that_has_all_the_traffic_that_it_can_get_needs_fewer_nodes() {
    let nodes = |current, most| {
        let mut world = cluster_x(5).limited_to(content(1).of("3/100/100").up_to(10, 1, "3/100/100"));
        share_reads(&mut world, current, most);
        world.busy_at(load(0.4, 0.0, 0.0)).model().decide().target.unwrap().nodes
    };
    assert_eq!([nodes(0.0, 0.0), nodes(0.25, 0.5), nodes(0.5, 0.5)], [7, 7, 4]);
}

#[test]
fn nodes_are_not_replaced_by_an_equal_flavor_of_another_architecture() {
    let flavors = [("arm", Architecture::Arm64), ("x86", Architecture::X86_64)];
    let world = buying_whole(&flavors.map(|(name, architecture)| (name, "4/8/50", architecture, StorageType::Local)));
    let x86 = container(5).of("4/8/50").with(|it| it.size.hardware.architecture = Architecture::X86_64);
    let world = world.running(x86, 5).limited_to(container(5).of("4/8/50").up_to(6, 1, "4/8/50"));
    let target = world.busy_at(load(0.216, 0.0, 0.0)).model().decide().target.unwrap();
    assert_eq!((target.nodes, target.resources.hardware.architecture), (6, Architecture::X86_64));
}

#[test]
fn a_whole_host_is_the_cheapest_flavor_that_will_do_with_a_remote_disk_sized_to_the_need() {
    let flavors = [("s", "2/8/9000"), ("m", "4/16/9000"), ("l", "8/32/9000")];
    let world = buying_whole(&flavors.map(|(name, size)| (name, size, Architecture::X86_64, StorageType::Remote)));
    let mut world = world.running(content(3).of("2/8/100").up_to(3, 1, "8/32/1000"), 5);
    world.bear(load(0.9, 0.3, 0.6));
    assert_eq!(world.autoscale(), "3 x 2.0/8.0/100.0");
    world.work();
    assert_eq!(rounded(world.record().size().unwrap()), "3 x 4.0/16.0/150.0");
    assert_eq!((world.decision().status.as_str(), world.decision().target), ("ideal", None));
}

#[test]
fn a_node_asks_for_its_share_of_the_overhead_on_top_of_what_it_needs() {
    let world = roomy().configured(|it| it.cloud.overhead = amounts("0/100/0"));
    let mut world = world.running(container(2).of("2/8/100").up_to(2, 1, "2/64/100"), 5);
    world.bear(load(0.3, 1.8, 0.1));
    assert_eq!(world.model().wanted(2, 1).memory_gb, quantity(12.0));
    assert_eq!(world.choice(), "2 x 2.0/16.0/100.0");
}

#[test]
fn gpus_carry_over_to_the_new_size() {
    let world = World::vespa().and_hosts(4, host().gpus(2, "T4", 16));
    let mut world = world.running(container(2).up_to(4, 1, "2/8/50").gpus(1), 5);
    world.bear(types::Load { gpu: 0.7, ..load(0.1, 0.1, 0.1) });
    assert_eq!(world.autoscale(), "3 x 2.0/8.0/50.0");
    assert_eq!(world.record().size().unwrap().resources.amounts.gpus, quantity(1.0));
}

#[test]
fn a_node_grows_to_half_a_host_at_most_unless_its_owner_asks_for_more() {
    let choice = |least| {
        let mut world = World::with_hosts(4).running(container(2).of(least).up_to(4, 1, "16/8/50"), 5);
        world.bear(load(1.0, 0.1, 0.1));
        world.choice()
    };
    assert_eq!([choice("8/8/50"), choice("12/8/50")], ["4 x 8.0/8.0/50.0", "4 x 12.0/8.0/50.0"]);
}

#[test]
fn a_new_cluster_gets_a_second_node_if_its_range_allows_and_a_lone_node_stays_as_it_is() {
    assert_eq!(World::with_hosts(3).running(container(1).up_to(3, 1, "2/8/50"), 5).indices("web"), "0 1");

    let mut lone = World::with_hosts(3).running(container(1).up_to(1, 1, "8/8/50"), 5);
    lone.bear(load(1.0, 0.1, 0.1));
    assert_eq!(lone.choice(), "unavailable");
}
