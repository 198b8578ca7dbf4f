//! Moving a node by copying its folder. The stories play the parts of the two agents.

use rules::agents::stopping::{must_stay_stopped, note_stopped};
use rules::relocation;

use super::*;

impl World {
    /// Nodes without hooks, whose agents have reported their folders.
    fn with_folders(cluster: Cluster) -> Self {
        let mut world = World::holding(cluster);
        for node in world.clone().zone.nodes().filter(|node| node.is_holder()) {
            world.finds(node.hostname.as_str(), FolderReport::Present(the("1")));
        }
        world
    }

    /// One node, which is being copied from `h01-1` to `h02-1` since its host is retired.
    fn copying() -> Self {
        let mut world = World::with_folders(content(1).run_with(""));
        world.retire("h01");
        world.listens("h02-1");
        world
    }

    fn listens(&mut self, target: &str) {
        let target = self.node(target);
        self.run(|draft| relocation::note_ready(draft, &target));
        self.settle();
    }

    fn hands_over(&mut self, source: &str, target: &str) {
        let (source, target) = (self.node(source), self.node(target));
        self.run(|draft| relocation::hand_over(draft, &source, &target.id));
        self.settle();
    }

    fn gives_up(&mut self, source: &str, target: &str) {
        let (source, target) = (self.node(source), self.node(target));
        self.run(|draft| relocation::give_up(draft, &source, &target.id, "the disk is full"));
        self.settle();
    }
}

#[test]
fn the_target_takes_the_index_and_the_folder_and_stays_suspended_until_it_is_healthy() {
    let mut world = World::copying();
    assert_eq!(world.states("h01-1 h02-1"), "active reserved");
    world.hands_over("h01-1", "h02-1");
    assert_eq!((world.states("h01-1 h02-1"), world.indices("db")), ("inactive active".into(), "0".into()));
    assert_eq!(world.node("h02-1").data().folder(), world.node("h01-1").data().folder());
    assert!(world.node("h02-1").suspension().is_some());
}

#[test]
fn the_old_folder_is_kept_until_the_node_has_been_healthy_on_its_new_host() {
    let mut world = World::copying();
    world.hands_over("h01-1", "h02-1");
    world.hear("h02-1", Report::DOWN);
    world.wait_minutes(30 * DAY);
    assert!(world.grounds("h01-1").is_err());
    world.hear("h02-1", Report::HEALTHY);
    world.resume("h02-1");
    assert_says(world.grounds("h01-1").unwrap_err(), "will then be wiped");
    world.skip_minutes(11);
    assert_eq!(world.grounds("h01-1"), Ok(Grounds::Relocated));
}

#[test]
fn the_old_folder_is_kept_for_keep_data_on_a_host_that_stays() {
    let mut world = World::with_folders(content(1).run_with(""));
    world.retire("h01-1");
    world.listens("h02-1");
    world.hands_over("h01-1", "h02-1");
    world.hear("h02-1", Report::HEALTHY);
    world.resume("h02-1");
    world.wait_minutes(3 * DAY);
    assert!(world.grounds("h01-1").is_err());
    world.skip_minutes(DAY + 1);
    assert_eq!(world.grounds("h01-1"), Ok(Grounds::Relocated));
}

#[test]
fn an_aborted_relocation_is_tried_on_another_host_within_a_minute_and_a_late_hand_over_is_ignored() {
    let mut world = World::copying();
    world.gives_up("h01-1", "h02-1");
    assert_says(world.stuck(), "will be tried again: the disk is full");
    world.hands_over("h01-1", "h02-1");
    world.wait_minutes(1);
    assert_eq!(world.states("h01-1 h02-1 h03-1"), "active dirty reserved");
}

#[test]
fn a_retirement_that_is_withdrawn_ends_the_copy() {
    let mut world = World::copying();
    world.attempt(|draft| operations::retire(draft, &[the("h01")], false)).unwrap();
    world.settle();
    world.hands_over("h01-1", "h02-1");
    assert_eq!(world.states("h01-1 h02-1"), "active dirty");
}

#[test]
fn nothing_is_copied_while_the_zone_is_paused() {
    let mut world = World::with_folders(content(1).run_with(""));
    world.run(|draft| operations::pause(draft, "an audit"));
    world.retire("h01");
    world.wait_minutes(DAY);
    assert!(world.zone.nodes().all(|node| node.arrival().is_none()));
}

#[test]
fn a_host_has_a_part_in_no_more_copies_than_the_zone_allows() {
    let mut world = World::with_folders(content(1).run_with("")).configured(|it| it.relocation.per_host = 1);
    world.deploy(SHOP, [content(1).run_with(""), content(1).run_with("").named("logs")]);
    world.hear("h01-1 h01-2", Report::HEALTHY);
    world.finds("h01-2", FolderReport::Present(the("2")));
    world.retire("h01");
    assert_says(world.stuck(), "once another copy to or from h01 is over");
}

#[test]
fn an_old_folder_that_is_taken_back_starts_only_once_the_newer_copy_has_stopped() {
    let mut world = World::copying();
    world.hands_over("h01-1", "h02-1");
    world.attempt(|draft| operations::recover(draft, &[the("h01-1")])).unwrap();
    let are_held = |world: &World| ["h01-1", "h02-1"].map(|name| must_stay_stopped(&world.zone, &world.node(name)));
    assert_eq!((world.states("h01-1 h02-1"), are_held(&world)), ("active inactive".into(), [true, true]));
    let newer = world.node("h02-1");
    world.run(|draft| note_stopped(draft, &newer));
    assert_eq!(are_held(&world), [false, false]);
    world.wait_minutes(30 * DAY);
    assert!(world.grounds("h02-1").is_err());
}

#[test]
fn an_old_folder_stays_on_its_host_and_waits_for_a_silent_copy_until_that_is_said_to_be_dead() {
    let mut world = World::copying();
    world.hands_over("h01-1", "h02-1");
    world.hear("h02", Report::DOWN);
    world.attempt(|draft| operations::recover(draft, &[the("h01-1")])).unwrap();
    world.wait_minutes(DAY);
    assert!(must_stay_stopped(&world.zone, &world.node("h01-1")));
    world.fail_with("h02-1", true, "").unwrap();
    assert!(!must_stay_stopped(&world.zone, &world.node("h01-1")));
    assert_eq!(world.node("h01-1").awaits_relocation(), None);
}

#[test]
fn a_size_that_no_host_has_room_for_is_refused() {
    let mut world = World::with_folders(content(1).run_with(""));
    assert_says(world.try_deploy(SHOP, [content(1).run_with("").of("100/8/50")]).unwrap_err(), "vcpu");
}

#[test]
fn a_node_is_relocated_for_a_better_fit_unless_its_cluster_opts_out() {
    for consolidate in [true, false] {
        let mut world = World::with_folders(content(1).run_with("").with(|it| it.consolidate = consolidate));
        world.add_hosts(1, host().of("3/10/60"));
        world.skip_minutes(21);
        world.hear("h01-1", Report::HEALTHY);
        world.pass(job("Rebalancer"));
        assert_eq!(world.zone.node(&the("h07-1")).is_some_and(|node| node.arrival().is_some()), consolidate);
    }
}
