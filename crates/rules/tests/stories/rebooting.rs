//! Routine reboots.

use rules::lifecycle;
use types::NodeType;

use crate::harness::*;

/// Runs the job for so many days, with hosts that reboot at once, and gives the number of reboots on each day.
fn days(world: &mut World, count: usize) -> Vec<usize> {
    let mut run = || {
        world.skip_minutes(25);
        world.pass(job("NodeRebooter"));
        let asked = Vec::from_iter(world.changes.nodes.iter().map(|change| change.record().clone()));
        asked.iter().for_each(|host| {
            world.patch(host.hostname.as_str(), |it| it.reboot_generation = Some(host.reboot.wanted)).unwrap()
        });
        asked.len()
    };
    let runs_until = |day: usize| day * DAY as usize / 25;
    (0..count).map(|day| (runs_until(day)..runs_until(day + 1)).map(|_| run()).sum()).collect()
}

#[test]
fn each_host_reboots_once_between_one_and_two_intervals_after_its_last_boot_or_upgrade() {
    let mut world = World::with_hosts(15);
    world.is_large = true;
    world.has_os(&hosts(1..=15), "7.0");
    for minor in 1..=2 {
        assert_eq!(days(&mut world, 30), [0; 30]);
        let reboots = days(&mut world, 30);
        assert!(reboots.iter().sum::<usize>() == 15 && reboots.iter().all(|&count| count < 5), "{reboots:?}");
        world.has_os(&hosts(1..=15), &format!("7.{minor}"));
    }
}

#[test]
fn a_host_is_not_asked_twice_nor_if_its_agent_cannot_reboot_it() {
    let mut world = World::with_hosts(2);
    world
        .attempt(|draft| {
            rules::agents::describe_host(draft, &the("h02"), &lifecycle::Patch::default(), Default::default())
        })
        .unwrap();
    world.skip_minutes(61 * DAY);
    for _ in 0..2 {
        world.pass(job("NodeRebooter"));
    }
    assert_eq!(spaced(world.zone.nodes_of_type(NodeType::Host).map(|host| host.reboot.wanted)), "1 0");
}
