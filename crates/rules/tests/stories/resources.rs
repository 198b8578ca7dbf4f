//! What resources cost, when they serve a request, and what a flavor fixes.

use rules::inventory::{EntryProblem, StatedHost, enter_hosts};
use rules::lifecycle::NodeError;
use types::{Agent, DiskSpeed, EventKind, Machine, Quantity, StorageType};
use zone::{Amounts, Flavor, Hardware, Resources};

use crate::harness::*;

fn plain(size: &str) -> Resources {
    Resources::new(amounts(size), Hardware::default())
}

fn gpu(gpu_type: &str, memory_gb: u32) -> Hardware {
    Hardware { gpu_type: Some(the(gpu_type)), gpu_memory_gb: Quantity::whole(memory_gb), ..Hardware::default() }
}

fn world_with_a_flavor() -> World {
    let flavor = Flavor::new(plain("16/64/1000/10"), Machine::BareMetal, quantity(1.0), Quantity::ZERO);
    World::new().configured(|it| it.flavors.extend([(the("large"), flavor)]))
}

#[test]
fn an_hour_is_priced_by_vcpu_memory_disk_and_gpu_memory() {
    assert_eq!(zone::Prices::default().of(&plain("32/128/1200/1")), quantity(5.408));

    let two_gpus = Resources::new(Amounts { gpus: quantity(2.0), ..Amounts::default() }, gpu("T4", 16));
    assert_eq!(zone::Prices::default().of(&two_gpus), quantity(2.4));
}

#[test]
fn room_covers_a_request_only_if_it_has_enough_of_everything() {
    assert!(amounts("1/2/3/1").covers(&amounts("1/1/1/1")));
    assert!(!amounts("1/2/3/1").covers(&amounts("1/2/4/1")));
}

#[test]
fn a_gpu_serves_a_request_for_none_or_any_but_not_for_another_type() {
    assert_eq!(gpu("T4", 16).unlike(&Hardware::default()), None);
    assert_eq!(gpu("L40S", 48).unlike(&gpu("T4", 16)), Some("GPU type"));
    assert_eq!(gpu("T4", 16).unlike(&gpu("T4", 32)), Some("GPU memory"));
}

#[test]
fn a_fast_disk_does_not_pass_for_a_slow_one_nor_an_unknown_one_for_fast() {
    let disk = |disk_speed| Hardware { disk_speed, ..Hardware::default() };
    assert_eq!(disk(DiskSpeed::Fast).unlike(&disk(DiskSpeed::Slow)), Some("disk speed"));
    assert_eq!(disk(DiskSpeed::Any).unlike(&disk(DiskSpeed::Fast)), Some("disk speed"));
    assert_eq!(disk(DiskSpeed::Slow).unlike(&disk(DiskSpeed::Any)), None);
}

#[test]
fn gpus_are_added_and_taken_away_one_by_one() {
    let gpus = |count| Amounts { gpus: Quantity::whole(count), ..Amounts::default() };
    assert_eq!(gpus(4) + gpus(4) - gpus(3), gpus(5));
    assert_eq!((gpus(0) - gpus(1)).gpus.as_f64(), -1.0);
}

#[test]
fn a_remote_disk_may_be_larger_than_asked_for_but_a_local_one_may_not() {
    let with_disk =
        |storage_type| Resources::new(amounts("2/8/100/1"), Hardware { storage_type, ..Hardware::default() });
    assert!(with_disk(StorageType::Remote).is_compatible_with(&plain("2/8/50/3")));
    assert!(!with_disk(StorageType::Local).is_compatible_with(&plain("2/8/50/1")));
}

#[test]
fn resources_are_named_to_one_decimal() {
    assert_eq!(
        plain("0.25/3.333/50/0.3").to_string(),
        "[vcpu: 0.3, memory: 3.3 Gb, disk: 50.0 Gb, bandwidth: 0.3 Gbps, architecture: any]"
    );
}

#[test]
fn faster_cores_count_as_more_vcpu_only_on_bare_metal() {
    let vcpu = |machine| Flavor::new(plain("10"), machine, quantity(1.3), Quantity::ZERO).resources.amounts.vcpu;
    assert_eq!(vcpu(Machine::BareMetal), quantity(13.0));
    assert_eq!(vcpu(Machine::Virtual), quantity(10.0));
}

#[test]
fn a_host_may_differ_from_its_flavor_in_disk_size_alone() {
    let mut world = world_with_a_flavor();
    let mut enter = |facts| world.attempt(|draft| enter_hosts(draft, &[(the("h01"), facts)], false, Agent::Operator));
    let larger_disk =
        StatedHost { flavor: Some(the("large")), disk_gb: Some(quantity(1234.0)), ..StatedHost::default() };

    let refusal = enter(StatedHost { memory_gb: Some(quantity(4321.0)), ..larger_disk.clone() }).unwrap_err();
    assert!(matches!(*refusal.problem, EntryProblem::Node(NodeError::FixedByFlavor { .. })));

    enter(larger_disk).unwrap();
    assert_eq!(world.node("h01").resources.amounts, amounts("16/64/1234/10"));
    assert_eq!(world.node("h01").flavor_name(), "large");
    assert_says(world.patch("h01", |it| it.vcpu = Some(quantity(8.0))).unwrap_err(), "flavor large fixes vcpu");
}

#[test]
fn a_change_of_flavor_is_recorded_and_a_misspelt_one_is_corrected() {
    let mut world = world_with_a_flavor().and_hosts(1, host().of("8/32/500"));
    assert_says(world.patch("h01", |it| it.flavor = Some(the("lrage"))).unwrap_err(), "did you mean 'large'?");

    world.patch("h01", |it| it.flavor = Some(the("large"))).unwrap();
    assert_eq!(world.author_of(EventKind::Resized, "h01"), Some(Agent::Operator));
}
