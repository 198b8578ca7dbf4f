//! Moves that nobody needs: for packing, and for spreading.

use rules::health::Report;
use rules::jobs::Job;
use rules::operations;
use types::{Agent, EventKind};

use crate::harness::*;

impl World {
    /// A run of a job, once the applications have been left alone for long enough, and where cluster `db` then is.
    fn after(&mut self, job: Job) -> String {
        self.skip_minutes(11);
        self.pass(job);
        self.hosts("db")
    }
}

fn with_a_lone_node() -> World {
    let mut world = World::new().and_hosts(3, host().of("30/30/400"));
    world.deploy(SHOP, [content(1).of("8/4/10")]);
    world.skip_minutes(10);
    world
}

#[test]
fn a_node_moves_to_a_host_that_it_fits_much_better_and_to_no_other() {
    let mut world = with_a_lone_node();
    world.add_hosts(1, host().of("40/20/400"));
    world.add_hosts(1, host().of("29/30/400"));
    assert_eq!(world.after(job("Rebalancer")), "h01");

    world.add_hosts(1, host().of("10/20/400"));
    assert_eq!(world.after(job("Rebalancer")), "(h01) h06");
    assert_eq!(world.author_of(EventKind::PreferToRetire, "h01-1"), Some(Agent::Rebalancer));
    world.work();
    assert_eq!(world.after(job("Rebalancer")), "h06");
}

#[test]
fn nothing_moves_just_after_a_deployment_in_a_pause_or_while_another_node_is_leaving() {
    let mut world = with_a_lone_node();
    world.add_hosts(1, host().of("10/20/400"));
    let stays = |hindrance: fn(&mut World)| {
        let mut world = world.clone();
        hindrance(&mut world);
        world.pass(job("Rebalancer"));
        world.hosts("db") == "h01"
    };
    assert!(!stays(|_| ()));
    assert!(stays(|world| drop(world.redeploy(SHOP))));
    assert!(stays(|world| world.run(|draft| operations::pause(draft, "a story"))));
    assert!(stays(|world| world.must(RetireQuietly, "h03")));
    assert!(stays(|world| world.restart()));
    assert!(stays(|world| *world = world.clone().configured(|it| it.gate.trust_unmanaged_content = false)));
}

#[test]
fn a_tighter_host_is_no_reason_to_share_a_switch_and_a_move_that_is_overtaken_leaves_no_trace() {
    let mut world = World::new().and_hosts(1, host().on_switch("a")).and_hosts(1, host().of("2/8/50").on_switch("b"));
    world.deploy(SHOP, [content(2)]);
    world.add_hosts(1, host().of("3/9/60").on_switch("b"));
    assert_eq!(world.after(job("Rebalancer")), "h02 h01");

    world.add_hosts(1, host().of("3/9/60").on_switch("c"));
    world.run_task_with_hook(job("Rebalancer"), &zone::Subject::Zone, |world| world.must(Park, "h04"));
    assert!(world.changes.is_empty());
}

fn on_two_switches() -> World {
    let mut world = World::new().and_hosts(1, host().on_switch("s0")).and_hosts(3, host().on_switch("s1"));
    world.deploy(SHOP, [content(4)]);
    world
}

#[test]
fn one_of_the_nodes_that_share_a_switch_moves_to_a_new_one_unless_that_host_is_the_spare_or_is_unknown() {
    let mut world = on_two_switches().and_hosts(1, host());
    assert_eq!(world.after(job("SwitchRebalancer")), "h01 h02 h03 h04");
    world.add_hosts(1, host().of("32/128/2000").on_switch("s2"));
    assert_eq!(world.clone().configured(|it| it.spare_hosts = 1).after(job("SwitchRebalancer")), "h01 h02 h03 h04");
    assert_eq!(world.after(job("SwitchRebalancer")), "h01 (h02) h03 h04 h06");
}

#[test]
fn a_quorum_spreads_over_a_new_failure_domain_one_member_at_a_time_and_only_while_it_is_healthy() {
    let mut world = World::new().and_hosts(3, host().in_domain("a"));
    world.deploy(SHOP, [content(3).quorum()]);
    ["b", "c"].into_iter().for_each(|domain| world.add_hosts(1, host().in_domain(domain)));
    world.hear("h01-1 h02-1", Report::HEALTHY);
    world.hear("h03-1", BEHIND);
    assert_eq!(world.after(job("SwitchRebalancer")), "h01 h02 h03");

    world.hear("h03-1", Report::HEALTHY);
    assert_eq!([(); 2].map(|()| world.after(job("SwitchRebalancer"))), ["(h01) h02 h03 h04"; 2]);
    world.work();
    world.after(job("SwitchRebalancer"));
    world.work();
    assert_eq!(world.domains("db"), "c a b");
}

#[test]
fn together_the_jobs_come_to_rest_with_no_cluster_less_spread() {
    let mut world = World::new().configured(|it| it.spare_hosts = 1);
    (0..12).for_each(|it| {
        world.add_hosts(
            1,
            host().of(["16/64/1000", "12/96/1000", "24/48/1000"][it % 3]).on_switch(&format!("s{}", it / 3)),
        )
    });
    let id = |number: usize| format!("t.a{number}.i");
    for number in 0..14 {
        world.deploy(&id(number), [content(3).of(["2/8/50", "5/4/50", "1/16/50"][number % 3])]);
    }
    (0..14).step_by(2).for_each(|number| world.remove_application(&id(number)));
    world.work();
    let moves_in_a_pass = |world: &mut World| {
        let moved = [job("SwitchRebalancer"), job("Rebalancer"), job("SpareCapacityMaintainer")].map(|job| {
            world.after(job);
            let has_moved = !world.changes.is_empty();
            world.work();
            has_moved
        });
        moved.into_iter().filter(|&it| it).count()
    };
    let passes = Vec::from_iter((0..30).map(|_| moves_in_a_pass(&mut world)));
    assert!(passes[0] > 0 && passes[20..] == [0; 10], "{passes:?}");
    for application in world.zone.applications() {
        let switches = world.zone.nodes_of(&application.id).map(|node| &world.zone.host_of(node).unwrap().site.switch);
        assert_eq!(std::collections::BTreeSet::from_iter(switches).len(), 3);
    }
}
