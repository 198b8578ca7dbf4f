//! Snapshots, and the soft rebuilds that they make possible.

use rules::health::Report;
use rules::lifecycle::HostOrder;
use rules::{data, operations, snapshots};
use serde_json::json;
use types::SnapshotState::*;
use types::{SnapshotState, Span};
use zone::{Intent, SnapshotName};

use crate::harness::*;

impl World {
    fn keeping_snapshots(self) -> Self {
        self.configured(|settings| settings.snapshot_store = Some(the("s3://snapshots")))
    }

    fn order_snapshot(&mut self, node: &str) -> Result<SnapshotName, String> {
        self.attempt(|draft| snapshots::create(draft, &the(node))).map_err(|error| error.to_string())
    }

    fn tell(&mut self, name: &SnapshotName, state: SnapshotState) -> bool {
        self.attempt(|draft| snapshots::report(draft, name, state)).is_ok()
    }

    fn order_restore(&mut self, name: &SnapshotName) -> Result<(), String> {
        self.attempt(|draft| snapshots::restore(draft, name, false)).map_err(|error| error.to_string())
    }

    fn snapshot_of(&self, node: &str) -> Option<(SnapshotName, SnapshotState)> {
        self.zone.current_snapshot(&self.node(node)).map(|it| (it.name.clone(), it.state))
    }

    fn saved(&mut self, node: &str) -> SnapshotName {
        let name = self.order_snapshot(node).unwrap();
        assert!(self.tell(&name, Created));
        name
    }
}

fn zone_with(cluster: Cluster) -> World {
    let mut world = World::with_hosts(4).keeping_snapshots();
    world.deploy(SHOP, [cluster]);
    world
}

#[test]
fn a_snapshot_goes_one_step_at_a_time_and_can_be_restored_again() {
    let mut world = zone_with(content(3));
    let name = world.order_snapshot("h01-1").unwrap();
    assert_says(world.order_snapshot("h01-1").unwrap_err(), "is creating");
    assert!(!world.tell(&name, Restoring) && world.order_restore(&name).is_err());
    assert!(world.tell(&name, Creating) && world.tell(&name, Created) && !world.tell(&name, Creating));
    for _ in 0..2 {
        world.order_restore(&name).unwrap();
        assert!(world.tell(&name, Restored) && !world.tell(&name, Created));
    }
    assert_eq!((world.zone.snapshots().count(), world.snapshot_of("h01-1")), (1, Some((name, Restored))));
}

#[test]
fn only_content_nodes_have_one_and_it_is_never_restored_to_another_owner() {
    let mut world = zone_with(content(1));
    let name = world.saved("h01-1");
    world.remove_application(SHOP);
    world.must(Ready, "h01-1");
    world.deploy(BANK, [content(1), container(1)]);
    let name = SnapshotName { hostname: the("h01-2"), ..name };
    assert_says(world.order_restore(&name).unwrap_err(), "belongs to another cluster");
    assert_says(world.order_snapshot("h01-3").unwrap_err(), "not an active node of a stateful cluster");
}

#[test]
fn a_snapshot_goes_a_day_after_it_is_restored_or_if_its_node_is_gone_but_not_in_a_pause() {
    let mut world = zone_with(content(3));
    let [first, second, third] = ["h01-1", "h02-1", "h03-1"].map(|node| world.saved(node));
    let kept = |world: &World| Vec::from_iter(world.zone.snapshots().map(|it| it.name.clone()));
    [Park, Wipe, Ready].into_iter().for_each(|verb| world.must(verb, "h01-1"));
    world.pass(job("SnapshotExpirer"));
    assert_eq!(kept(&world), [first, second.clone(), third.clone()]);

    world.skip_minutes(DAY);
    world.order_restore(&second).unwrap();
    world.tell(&second, Restored);
    world.pass(job("SnapshotExpirer"));
    assert_eq!(kept(&world), [second, third.clone()]);
    world.skip_minutes(DAY);
    world.run(|draft| operations::pause(draft, "a story"));
    assert_eq!(world.pass(job("SnapshotExpirer")), 0);
    world.run(operations::resume);
    world.pass(job("SnapshotExpirer"));
    assert_eq!((kept(&world), world.snapshot_of("h02-1")), (vec![third], None));
}

#[test]
fn a_node_and_its_host_are_not_failed_for_five_hours_while_its_data_is_moved() {
    let mut world = zone_with(content(3).replicated()).configured(|it| it.timing.grace = Span::from_mins(60));
    world.hear("h01-1 h02-1 h03-1", Report::HEALTHY);
    let name = world.order_snapshot("h01-1").unwrap();
    world.ask("h01-1 h01").unwrap();
    world.hear("h01-1 h01", Report::DOWN);
    world.wait_minutes(270);
    assert_eq!(world.states("h01-1 h01"), "active active");

    let mut later = world.clone();
    later.wait_minutes(31);
    assert!(world.attempt(|draft| snapshots::discard(draft, &name, false)).is_err());
    world.attempt(|draft| snapshots::discard(draft, &name, true)).unwrap();
    world.settle();
    assert_eq!([world, later].map(|it| it.states("h01-1 h01")), ["failed failed"; 2]);
}

fn to_be_rebuilt() -> World {
    let mut world = World::buying().keeping_snapshots();
    world.deploy(SHOP, [content(2).managed(), container(1)]);
    world.work_for(2, 600);
    world.must(Order(HostOrder::SoftRebuild), HOST);
    world
}

#[test]
fn a_root_disk_with_data_is_replaced_only_once_that_is_saved_again_and_the_node_stays_stopped_until_it_is_restored() {
    let mut world = to_be_rebuilt();
    let old = world.saved(NODE);
    world.settle();
    assert_says(world.obstacle(job("DiskReplacer"), HOST), "cannot be saved");

    world.set_flag("snapshots-enabled", json!(true));
    world.settle();
    let (new, _) = world.snapshot_of(NODE).unwrap();
    assert!(new != old && world.node(NODE).suspension().is_some());
    assert_says(world.obstacle(job("DiskReplacer"), HOST), "once the agent has saved host100-1");
    world.tell(&new, Created);
    assert!(data::is_held(&world.zone, &world.node(NODE)) && world.order_restore(&old).is_err());
    assert!(world.attempt(|draft| snapshots::discard(draft, &new, false)).is_err());
    assert!(world.cloud.running().all(|machine| machine.rebuilds.is_empty()));

    world.settle();
    assert_eq!(world.cloud.running().filter(|machine| machine.rebuilds.len() == 1).count(), 1);
    assert_eq!(world.snapshot_of(NODE), Some((new, Restoring)));
}

#[test]
fn a_rebuild_that_is_cancelled_lets_the_node_run_and_the_next_takes_a_new_snapshot() {
    let mut world = to_be_rebuilt();
    world.set_flag("snapshots-enabled", json!(true));
    world.pass(job("DiskReplacer"));
    let (first, _) = world.snapshot_of(NODE).unwrap();
    world.tell(&first, Created);
    world.must(Order(HostOrder::Cancel), HOST);
    world.settle();
    assert!(!data::is_held(&world.zone, &world.node(NODE)));

    world.must(Order(HostOrder::SoftRebuild), HOST);
    world.settle();
    assert!(matches!(world.node(HOST).site.intent, Some(Intent::SaveData)));
    assert!(world.snapshot_of(NODE).is_some_and(|(name, state)| name != first && state == Creating));
}

#[test]
fn a_voter_or_a_later_node_of_the_cluster_is_restored_only_by_force_and_the_old_snapshot_expires() {
    let mut world = zone_with(content(1).quorum());
    let name = world.saved("h01-1");
    assert_says(world.order_restore(&name).unwrap_err(), "would forget writes");
    world.attempt(|draft| snapshots::restore(draft, &name, true)).unwrap();

    let mut world = zone_with(content(1));
    let name = world.saved("h01-1");
    world.remove_application(SHOP);
    world.must(Ready, "h01-1");
    world.deploy(SHOP, [content(1)]);
    let name = SnapshotName { hostname: the("h01-2"), ..name };
    assert_says(world.order_restore(&name).unwrap_err(), "is of an earlier node");
    world.clone().attempt(|draft| snapshots::restore(draft, &name, true)).unwrap();
    world.skip_minutes(DAY);
    world.pass(job("SnapshotExpirer"));
    assert_eq!(world.zone.snapshots().count(), 0);
}

#[test]
fn a_restore_that_a_backup_still_has_on_order_overwrites_no_data() {
    let mut world = zone_with(content(1));
    let name = world.saved("h01-1");
    world.order_restore(&name).unwrap();
    assert!(!world.zone.snapshot(&name).unwrap().fills_only);
    world.run(rules::restoring::restore);
    assert!(world.zone.snapshot(&name).unwrap().fills_only);
}

#[test]
fn a_folder_is_no_place_for_data_whose_disk_is_replaced() {
    let mut world = to_be_rebuilt().configured(|settings| settings.snapshot_store = Some(the("file:///snapshots")));
    world.set_flag("snapshots-enabled", json!(true));
    world.settle();
    assert_says(world.obstacle(job("DiskReplacer"), HOST), "cannot be saved");
}

#[test]
fn a_node_that_is_saved_and_waits_for_its_new_disk_is_not_failed_for_being_down() {
    let mut world = to_be_rebuilt();
    world.set_flag("snapshots-enabled", json!(true));
    world.pass(job("DiskReplacer"));
    let (name, _) = world.snapshot_of(NODE).unwrap();
    world.tell(&name, Created);
    world.hear(NODE, Report::DOWN);
    world.skip_minutes(120);
    world.pass(job("NodeFailer"));
    assert_says(world.obstacle(job("NodeFailer"), NODE), "it is down, and will be failed");
}
