//! Moving nodes between states.

use rules::lifecycle::{self, HostOrder, NodeError};
use serde_json::json;
use types::{Agent, ClusterType, EventKind, NodeType, State};
use zone::{Node, Removal, Retirement};

use crate::harness::*;

/// One host, which has never been in service.
fn world_with_a_provisioned_host() -> World {
    let mut world = World::new();
    world.add([host().numbered(1)]).unwrap();
    world
}

#[test]
fn a_hostname_is_added_only_once() {
    let mut world = world_with_a_provisioned_host();
    let again = world.add([host().numbered(1)]);
    assert_eq!(again, Err(NodeError::Exists { hostname: the("h01"), state: State::Provisioned }));

    assert_eq!(world.add([host().numbered(2), host().numbered(2)]), Err(NodeError::ListedTwice(the("h02"))));
    assert_eq!(world.states("h02"), "gone");
}

#[test]
fn nothing_can_be_done_to_a_node_that_is_not_there() {
    for verb in [Ready, Fail, Park, Wipe, Reactivate, Breakfix, Remove, Order(HostOrder::Rebuild), Expire] {
        assert_eq!(World::new().refuses(verb, "nobody"), NodeError::NotFound(the("nobody")));
    }
}

#[test]
fn a_readied_host_or_config_server_goes_straight_into_service() {
    let mut world = world_with_a_provisioned_host();
    world.add([machine("cfg1", NodeType::Config, "10.1.0.1")]).unwrap();
    world.must(Ready, "h01 cfg1");

    assert_eq!(world.states("h01 cfg1"), "active active");
    assert_eq!(world.author_of(EventKind::Readied, "h01"), Some(Agent::NodeAdmin));
}

#[test]
fn a_wiped_tenant_node_disappears_and_frees_its_room() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [container(1)]);
    assert_says(world.refuses(Ready, "h01-1"), "must be dirty first");

    world.remove_application(SHOP);
    world.must(Ready, "h01-1");
    assert_eq!(world.states("h01-1"), "gone");
    assert_eq!(world.zone.room_on(&world.node("h01")), world.node("h01").resources.amounts);
}

#[test]
fn a_failure_report_keeps_a_host_and_its_child_from_being_readied() {
    let mut world = World::new();
    let family = [machine("box", NodeType::ConfigHost, "10.1.0.1"), child("cfg", NodeType::Config, "box", "")];
    world.add(family).unwrap();
    world.report("box", "disk", json!({"type": "HARD_FAIL", "description": "sda is gone"}));

    assert_says(world.refuses(Ready, "box"), "'disk' (sda is gone)");
    assert_says(world.refuses(Ready, "cfg"), "box has the failure report");
}

#[test]
fn a_recycled_host_forgets_its_retirement_request_and_its_last_use() {
    let mut world = World::with_hosts(1);
    world.must(RetireQuietly, "h01");
    world.provision_infrastructure();
    for verb in [Fail, Wipe, Ready] {
        world.must(verb, "h01");
    }

    let host = world.node("h01");
    assert!(host.is_serving() && host.retirement == Retirement::NONE);
    assert_eq!(world.author_of(EventKind::Retired, "h01"), None);
    assert_eq!(world.author_of(EventKind::Failed, "h01"), Some(Agent::Operator));
    assert!(host.history.log().iter().any(|event| event.kind == EventKind::Retired));
}

#[test]
fn hosts_that_are_to_be_destroyed_are_parked_when_they_are_readied() {
    let mut world = World::with_hosts(2);
    for verb in [Order(HostOrder::Deprovision), Fail, Wipe] {
        world.must(verb, "h01 h02");
    }
    world.must(Ready, "h01");
    world.attempt(|draft| lifecycle::ready(draft, &the("h02"), Agent::Operator, "")).unwrap();

    assert_eq!(world.states("h01 h02"), "parked parked");
    assert_eq!(world.node("h01").retirement, Retirement::DEPROVISION);
    // The operator has taken charge of this node.
    assert_eq!(world.node("h02").retirement, Retirement::NONE);
}

#[test]
fn failing_a_host_only_marks_it_and_its_active_children() {
    let mut world = World::new();
    world.commission([machine("box", NodeType::ConfigHost, "10.1.0.1"), child("cfg", NodeType::Config, "box", "")]);
    world.must(Fail, "box");

    assert_eq!(world.states("box cfg"), "active active");
    assert!(world.node("box").want_to_fail && world.node("cfg").want_to_fail);
}

#[test]
fn a_failing_host_takes_no_new_nodes_and_stays_until_its_children_are_replaced() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h01");
    world.provision_infrastructure();
    world.deploy(BANK, [container(2)]);
    assert_eq!(world.states("h01"), "active");
    assert_eq!(world.hosts("web"), "h02 h03");

    world.redeploy(SHOP);
    world.provision_infrastructure();
    assert_eq!(world.hosts("db"), "h02 h03");
    assert_eq!(world.states("h01 h01-1"), "failed failed");
    let failure = world.node("h01-1").history.last(EventKind::Failed).cloned().unwrap();
    assert_eq!(failure.reason.as_deref(), Some("a story says so"));
}

#[test]
fn a_child_that_is_named_fails_at_once_and_coming_back_undoes_the_count() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.must(Fail, "h01-1 h01-1");
    assert_eq!((world.states("h01 h01-1").as_str(), world.node("h01-1").fail_count), ("active failed", 1));

    world.must(Reactivate, "h01-1");
    assert_eq!((world.states("h01-1").as_str(), world.node("h01-1").fail_count), ("active", 0));
}

#[test]
fn a_node_cannot_come_back_to_an_index_that_is_taken_even_by_another_version() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(1).version("1")]);
    world.must(Fail, "h01-1");
    world.deploy(SHOP, [content(1).version("2")]);
    world.rewrite("h02-1", |node| node.allocation.as_mut().unwrap().index = 0);

    assert!(matches!(world.refuses(Reactivate, "h01-1"), NodeError::IndexTaken { .. }));
}

#[test]
fn a_node_cannot_come_back_beside_another_of_its_cluster() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h02-1");
    // A cluster that changes its kind starts from scratch, and may be given the hosts of the old one's nodes.
    world.must(Suspend, "h01");
    world.deploy(SHOP, [Cluster::new("db", ClusterType::Container, 1)]);
    assert_eq!(world.hosts("db"), "h02");

    assert_says(world.refuses(Reactivate, "h02-1"), "another node of its cluster serves on its host");
}

#[test]
fn a_node_of_a_removed_application_cannot_come_back() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.remove_application(SHOP);
    assert_says(world.refuses(Reactivate, "h01-1"), "its application is removed");
}

#[test]
fn wiping_a_host_takes_its_failed_child_along() {
    let mut world = world_with_a_provisioned_host();
    world.add([child("c1", NodeType::Tenant, "h01", "")]).unwrap();
    world.must(Fail, "c1");
    world.must(Wipe, "h01");
    assert_eq!(world.states("h01 c1"), "dirty dirty");
}

#[test]
fn one_child_in_use_keeps_its_host_and_siblings_from_being_wiped() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1), container(1)]);
    world.must(Park, "h01");
    world.must(Reactivate, "h01-2");

    assert_says(world.refuses(Wipe, "h01"), "while it has active node h01-2");
    assert_eq!(world.states("h01 h01-1 h01-2"), "parked parked active");
}

#[test]
fn a_parked_host_that_may_be_gone_cannot_be_wiped_until_an_operator_parks_it_again() {
    for order in [HostOrder::Deprovision, HostOrder::Rebuild] {
        let mut world = World::with_hosts(1);
        world.must(Park, "h01");
        world.must(Order(order), "h01");
        assert_says(world.refuses(Wipe, "h01"), "may be gone");

        world.must(Park, "h01");
        assert_eq!(world.node("h01").retirement, Retirement::NONE);
        world.must(Wipe, "h01");
    }
}

#[test]
fn only_a_broken_host_without_working_children_is_sent_for_repair() {
    assert_says(world_with_a_provisioned_host().refuses(Breakfix, "h01"), "fail or park it first");

    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.rewrite("h01", |host| host.state = State::Failed);
    assert_says(world.refuses(Breakfix, "h01-1"), "only a node of type host");
    assert!(matches!(world.refuses(Breakfix, "h01"), NodeError::ChildInTheWay { .. }));

    world.must(Fail, "h01-1");
    world.must(Breakfix, "h01");
    assert_eq!(world.states("h01 h01-1"), "breakfixed gone");
    assert_eq!(world.node("h01").allocation, None);
}

#[test]
fn a_host_is_removed_with_its_children_once_none_of_them_is_in_use() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.add([child("c1", NodeType::Tenant, "h01", "")]).unwrap();
    world.rewrite("h01", |host| (host.state, host.allocation) = (State::Provisioned, None));
    assert!(matches!(world.refuses(Remove, "h01"), NodeError::ChildInTheWay { .. }));

    world.must(Fail, "h01-1");
    world.must(Remove, "h01");
    assert_eq!(world.states("h01 h01-1 c1"), "deprovisioned gone gone");
    assert!(world.node("h01").addresses.is_empty() && world.node("h01").site.pool.is_empty());
}

#[test]
fn a_dirty_child_keeps_its_host_until_its_logs_are_saved() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.remove_application(SHOP);
    world.rewrite("h01", |host| host.state = State::Parked);
    assert_says(world.refuses(Remove, "h01"), "while it has dirty node h01-1");
}

#[test]
fn a_removed_host_cannot_be_moved_but_only_forgotten() {
    let mut world = world_with_a_provisioned_host();
    world.must(Remove, "h01");
    for verb in [Ready, Fail, Park, Wipe, Reactivate, Breakfix, Expire] {
        assert!(matches!(world.refuses(verb, "h01"), NodeError::WrongState { .. }), "{verb:?}");
    }
    world.must(Remove, "h01");
    assert_eq!(world.states("h01"), "gone");
}

#[test]
fn a_host_that_is_added_again_keeps_its_faults_and_loses_its_flags() {
    let mut world = World::with_hosts(1);
    let checked = world.now;
    world.report("h01", "fan", json!({"description": "noisy"}));
    world.patch("h01", |it| it.firmware_checked_at = Some(checked)).unwrap();
    for verb in [Order(HostOrder::Deprovision), Fail, Remove] {
        world.must(verb, "h01");
    }
    world.add([Node { id: "second".into(), ..host().numbered(1) }]).unwrap();

    let host = world.node("h01");
    assert_eq!((host.id.as_str(), host.retirement, host.fail_count), ("second", Retirement::NONE, 1));
    assert_eq!(host.status.firmware_checked_at, Some(checked));
    assert!(host.status.reports.contains_key("fan"));
    assert_eq!(world.author_of(EventKind::Deprovisioned, "h01"), Some(Agent::System));
}

#[test]
fn a_rebuild_lasts_through_removal_until_the_host_is_up_again() {
    let mut world = World::with_hosts(1);
    for verb in [Order(HostOrder::Rebuild), Fail, Remove] {
        world.must(verb, "h01");
    }
    assert_says(world.refuses(Remove, "h01"), "expected back");

    world.add([host().numbered(1)]).unwrap();
    assert_eq!(world.node("h01").retirement, Retirement::REBUILD);
    world.must(Ready, "h01");
    assert_eq!((world.states("h01").as_str(), world.node("h01").retirement), ("active", Retirement::NONE));
}

#[test]
fn a_node_that_an_operator_retired_ends_up_parked_and_one_that_a_job_retired_is_wiped() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2)]);
    world.must(Retire, "h01-1");
    world.must(RetireQuietly, "h02-1");
    world.redeploy(SHOP);
    world.must(LetGo(Removal::KeepData), "h01-1 h02-1");
    world.redeploy(SHOP);
    assert_eq!(world.states("h01-1 h02-1"), "inactive inactive");

    world.must(Expire, "h01-1 h02-1");
    assert_eq!(world.states("h01-1 h02-1"), "parked dirty");
}

#[test]
fn expiry_leaves_alone_a_node_that_has_been_taken_back_meanwhile() {
    let mut world = World::with_hosts(1);
    world.prepare(SHOP, [content(1)]);
    world.activate(SHOP).unwrap();
    assert!(matches!(world.refuses(Expire, "h01-1"), NodeError::WrongState { .. }));
}

#[test]
fn a_host_marked_for_removal_is_emptied_wiped_parked_and_removed() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(1)]);
    world.must(Order(HostOrder::Deprovision), "h01");
    world.provision_infrastructure();
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "(h01) h02");

    world.must(LetGo(Removal::Reusable), "h01-1");
    world.redeploy(SHOP);
    let wiped = world.node("h01-1");
    assert!(wiped.state == State::Dirty && wiped.retirement.deprovision && wiped.allocation.is_some());

    world.must(Ready, "h01-1");
    world.must(LetGo(Removal::Reusable), "h01");
    world.provision_infrastructure();
    assert_eq!(world.states("h01"), "dirty");
    world.must(Ready, "h01");
    world.must(Remove, "h01");
    assert_eq!(world.states("h01"), "deprovisioned");
}

#[test]
fn the_log_keeps_the_last_ten_events_and_the_history_one_of_each_kind() {
    let mut world = World::with_hosts(1);
    for _ in 0..6 {
        world.must(Park, "h01");
        world.must(Reactivate, "h01");
    }
    let history = &world.node("h01").history;
    assert_eq!(spaced(history.log().iter().map(|event| event.kind)), spaced(["parked activated"; 5]));
    assert_eq!(spaced(history.latest().iter().map(|it| it.kind)), "provisioned readied reserved parked activated");
}
