//! Flags, reports and other changes that leave a node's state alone.

use rules::filter::Filter;
use rules::lifecycle::{self, HostOrder, NodeError};
use serde_json::{Value, json};
use types::{Agent, EventKind};
use zone::{Malformed, Retirement};

use crate::harness::*;

/// The host `h01` with the child `h01-1`.
fn family() -> World {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world
}

fn flags(world: &World) -> [Retirement; 2] {
    ["h01", "h01-1"].map(|hostname| world.node(hostname).retirement)
}

#[test]
fn each_order_to_a_host_replaces_the_last_and_reaches_the_children_that_it_concerns() {
    let mut world = family();
    for (order, expected) in [
        (HostOrder::Deprovision, [Retirement::DEPROVISION, Retirement::DEPROVISION]),
        (HostOrder::Rebuild, [Retirement::REBUILD, Retirement::RETIRE]),
        (HostOrder::UpgradeFlavor, [Retirement::UPGRADE_FLAVOR, Retirement::RETIRE]),
        (HostOrder::Cancel, [Retirement::NONE, Retirement::NONE]),
        (HostOrder::SoftRebuild, [Retirement::SOFT_REBUILD, Retirement::NONE]),
    ] {
        world.must(Order(order), "h01");
        assert_eq!(flags(&world), expected, "{order:?}");
    }
    assert_says(world.refuses(Order(HostOrder::Rebuild), "h01-1"), "name its host instead");
}

#[test]
fn a_host_patched_to_retire_and_be_destroyed_passes_that_on_to_its_children() {
    let mut world = family();
    world.patch("h01", |it| (it.want_to_retire, it.want_to_deprovision) = (Some(true), Some(true))).unwrap();
    assert_eq!(flags(&world), [Retirement::DEPROVISION; 2]);
    assert_eq!(world.author_of(EventKind::WantToRetire, "h01-1"), Some(Agent::Operator));
}

#[test]
fn setting_one_flag_keeps_the_others_and_setting_it_again_changes_nothing() {
    let mut world = family();
    world.must(Order(HostOrder::SoftRebuild), "h01");
    world.must(Retire, "h01");
    assert_eq!(flags(&world), [Retirement::REBUILD, Retirement::NONE]);

    world.patch("h01", |it| it.want_to_rebuild = Some(true)).unwrap();
    assert!(world.changes.is_empty());
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    let mut world = family();
    let malformed = |problem| Err(NodeError::Malformed { hostname: the("h01"), problem });
    let alone = world.patch("h01", |it| it.want_to_deprovision = Some(true));
    assert_eq!(alone, malformed(Malformed::NeedsRetirement("wantToDeprovision")));

    world.must(Order(HostOrder::Deprovision), "h01");
    assert_eq!(world.patch("h01", |it| it.want_to_rebuild = Some(true)), malformed(Malformed::DeprovisionAndRebuild));
}

#[test]
fn what_describes_a_machine_cannot_be_set_on_a_child_nor_an_image_on_a_host() {
    let mut world = family();
    assert_says(world.patch("h01-1", |it| it.switch = Some(Some(the("s1")))).unwrap_err(), "set that on the host");
    assert_says(world.patch("h01-1", |it| it.reserved_to = Some(Some(the("shop")))).unwrap_err(), "of type host");
    assert_says(world.patch("h01", |it| it.image = Some(Some(the("a/b/c")))).unwrap_err(), "a host runs no image");
}

#[test]
fn a_host_is_marked_for_removal_for_as_long_as_it_has_a_hard_failure() {
    let mut world = family();
    world.report("h01", "disk", json!({"type": "HARD_FAIL"}));
    world.report("h01", "memory", json!({"type": "hard_fail"}));
    assert_eq!(flags(&world), [Retirement::DEPROVISION, Retirement::NONE]);
    assert_eq!(world.author_of(EventKind::WantToRetire, "h01"), Some(Agent::System));

    world.report("h01", "disk", json!({"description": "replaced"}));
    assert_eq!(world.node("h01").retirement, Retirement::DEPROVISION);
    world.report("h01", "memory", Value::Null);
    assert_eq!(world.node("h01").retirement, Retirement::NONE);
}

#[test]
fn a_hard_failure_overrules_a_rebuild_but_not_an_operator() {
    let mut world = World::with_hosts(3);
    world.must(Order(HostOrder::Rebuild), "h01");
    world.must(Park, "h02");
    world.must(Fail, "h03");
    let flags = ["h01", "h02", "h03"].map(|host| {
        world.report(host, "disk", json!({"type": "HARD_FAIL"}));
        world.node(host).retirement
    });
    assert_eq!(flags, [Retirement::DEPROVISION, Retirement::NONE, Retirement::NONE]);
}

#[test]
fn reports_are_dated_kept_intact_and_cleared_together() {
    let mut world = family();
    world.report("h01", "fan", json!({"rpm": [1, 2]}));
    let stored = Value::Object(world.node("h01").status.reports["fan"].0.clone());
    assert_eq!(stored, json!({"rpm": [1, 2], "createdMillis": world.now.millis()}));

    world.patch("h01", |it| it.reports = Some(Some([].into()))).unwrap();
    assert!(world.changes.is_empty());
    world.patch("h01", |it| it.reports = Some(None)).unwrap();
    assert!(world.node("h01").status.reports.is_empty());
}

#[test]
fn no_node_starts_again_until_its_whole_cluster_has_dropped_its_data() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.deploy(BANK, [container(2)]);
    let mut drop_data_of = |id| world.attempt(|draft| lifecycle::drop_documents(draft, &the(id), None));
    assert_eq!(drop_data_of(BANK), Err(NodeError::NoContentNodes(the(BANK))));
    assert_eq!(drop_data_of(SHOP), Ok(2));
    let readied_at = |world: &World| {
        ["h01-1", "h02-1"].map(|node| world.node(node).status.reports["dropDocuments"].0.get("readiedAt")?.as_i64())
    };

    world.report("h01-1", "dropDocuments", json!({"droppedAt": 36}));
    assert_eq!(readied_at(&world), [None, None]);
    world.report("h02-1", "dropDocuments", json!({"droppedAt": 40}));
    assert_eq!(readied_at(&world), [Some(world.now.millis()); 2]);
}

#[test]
fn a_node_that_is_lost_before_it_has_dropped_its_data_does_not_keep_the_others_stopped() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.attempt(|draft| lifecycle::drop_documents(draft, &the(SHOP), None)).unwrap();
    world.report("h01-1", "dropDocuments", json!({"droppedAt": 36}));
    world.must(Fail, "h02-1");
    world.redeploy(SHOP);
    assert_eq!(world.node("h01-1").status.dropping, Some(zone::Dropping::Readied));
}

#[test]
fn a_restart_reaches_active_nodes_and_a_reboot_all() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h02-1");
    let shop = Filter { applications: Some(all(SHOP)), ..Filter::default() };
    world.run(|draft| (lifecycle::restart(draft, &shop), lifecycle::reboot(draft, &shop)));

    let wanted = |node| (world.allocation(node).restart.wanted, world.node(node).reboot.wanted);
    assert_eq!([wanted("h01-1"), wanted("h02-1")], [(1, 1), (0, 1)]);
}

#[test]
fn a_reboot_may_be_reported_twice_but_never_taken_back() {
    let mut world = family();
    world.patch("h01", |it| it.reboot_generation = Some(2)).unwrap();
    world.patch("h01", |it| it.reboot_generation = Some(2)).unwrap();
    assert_eq!(world.node("h01").history.last(EventKind::Rebooted).unwrap().at, world.now);
    assert_says(world.patch("h01", |it| it.reboot_generation = Some(1)).unwrap_err(), "cannot go back from 2 to 1");
}

#[test]
fn the_first_os_version_that_a_host_reports_is_no_upgrade() {
    let mut world = family();
    world.patch("h01", |it| it.os_version = Some(Some(the("8.1")))).unwrap();
    assert_eq!(world.author_of(EventKind::OsUpgraded, "h01"), None);
    world.patch("h01", |it| it.os_version = Some(Some(the("8.2")))).unwrap();
    assert_eq!(world.author_of(EventKind::OsUpgraded, "h01"), Some(Agent::System));
}
