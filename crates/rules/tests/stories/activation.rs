//! The two steps of a deployment, what may happen between them, and removing an application.

use rules::deployment::{Awaited, DeployError, Progress};
use types::{Agent, EventKind, State};
use zone::Removal;

use crate::harness::*;

#[test]
fn preparing_writes_no_active_node_whatever_it_has_in_store_for_them() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(3), container(2)]);
    let prepared = world.prepare(SHOP, [content(2).version("2"), container(3).of("4/16/100").listening_on(80)]);
    assert_eq!(spaced(world.changes.nodes.iter().map(|change| change.record().state)), "reserved");

    assert_eq!(world.activate(SHOP).unwrap().members, prepared.members);
    assert_eq!([world.indices("db"), world.sizes("web")], ["0 1 (2)", "4/16/100 4/16/100 4/16/100"]);
    assert_eq!(world.allocation("h03-1").cluster.version, the("2"));
}

#[test]
fn preparing_again_gives_the_same_answer_and_only_renews_the_reservations() {
    let mut world = World::with_hosts(8);
    let clusters = || [content(4).in_groups(2), container(2)];
    let first = world.prepare(SHOP, clusters());
    let nodes = world.zone.nodes().len();

    assert_eq!(world.prepare(SHOP, clusters()), first);
    assert_eq!(world.zone.nodes().len(), nodes);
    assert_eq!(world.node("h01-1").history.last(EventKind::Reserved).unwrap().at, world.now);
}

#[test]
fn preparing_again_keeps_a_node_that_came_back_to_hand_over_its_data() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world.deploy(SHOP, [container(1)]);
    world.must(Retire, "h01-1");
    world.add_hosts(1, host().of("2/8/50"));

    let first = world.prepare(SHOP, [content(1)]);
    assert_eq!(world.prepare(SHOP, [content(1)]), first);
}

#[test]
fn preparing_again_keeps_to_the_same_reservations_when_there_are_more_than_it_needs() {
    let mut world = World::with_hosts(2);
    world.prepare(SHOP, [content(2)]);
    // Shrinking the chosen node leaves its host less tightly packed than that of the other.
    let first = world.prepare(SHOP, [content(1).of("1/4/20")]);
    assert_eq!(world.prepare(SHOP, [content(1).of("1/4/20")]), first);
}

#[test]
fn a_redeployment_that_changes_nothing_commits_nothing() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(4).in_groups(2), container(2).listening_on(80), admin(1).of_default_size()]);
    let revision = world.zone.revision();

    world.redeploy(SHOP);
    assert!(world.changes.is_empty());
    world.activate(SHOP).unwrap();
    assert_eq!(world.zone.revision(), revision);
}

#[test]
fn a_deployment_that_is_refused_for_one_cluster_reserves_nothing_for_another() {
    let mut world = World::with_hosts(2);
    let before = world.zone.records();
    world.shortage(SHOP, [content(2).of("4/16/100"), container(3)]);
    assert_eq!(world.zone.records(), before);
}

#[test]
fn reservations_that_are_no_longer_wanted_stay_and_keep_their_indices() {
    let mut world = World::with_hosts(5);
    world.prepare(SHOP, [content(3)]);
    world.deploy(SHOP, [content(2)]);
    assert_eq!(world.states("h03-1"), "reserved");

    world.must(Retire, "h03");
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.indices("db"), "0 1 3");
}

#[test]
fn a_reserved_node_takes_whatever_size_is_asked_for_next() {
    let mut world = World::with_hosts(1);
    world.prepare(SHOP, [content(1).exclusive()]);
    world.deploy(SHOP, [content(1).exclusive().of("8/32/200")]);
    assert_eq!(world.sizes("db"), "8/32/200");
}

#[test]
fn a_resize_is_refused_at_activation_if_its_room_has_been_taken_meanwhile() {
    let mut world = World::new().and_hosts(1, host().of("8/32/200"));
    world.deploy(SHOP, [content(1)]);
    world.prepare(SHOP, [content(1).of("8/32/200")]);
    world.deploy(BANK, [container(1)]);

    assert_eq!(world.activate(SHOP), Err(DeployError::RoomTaken { node: the("h01-1"), host: the("h01") }));
    assert_eq!(world.sizes("db"), "2/8/50");
}

#[test]
fn activation_names_the_nodes_that_have_been_lost_since_they_were_reserved() {
    let mut world = World::with_hosts(3);
    world.prepare(SHOP, [content(3)]);
    world.must(Fail, "h01-1");
    world.must(Expire, "h02-1");
    world.must(Ready, "h02-1");
    // The node's name is reused in another application.
    world.deploy(BANK, [container(3)]);

    let missing = DeployError::NodesMissing { application: the(SHOP), nodes: all("h01-1 h02-1") };
    assert_eq!(world.activate(SHOP), Err(missing));
}

#[test]
fn activation_waits_for_a_host_that_is_not_active_and_keeps_the_reservations_alive() {
    let mut world = World::with_hosts(2);
    world.prepare(SHOP, [content(2)]);
    world.rewrite("h02", |host| host.state = State::Parked);

    assert_eq!(
        world.activate(SHOP).unwrap().progress,
        Progress::Waiting(Awaited { hosts: all("h02"), ..Awaited::default() })
    );
    assert_eq!(world.states("h01-1 h02-1"), "reserved reserved");
    assert_eq!(world.node("h01-1").history.last(EventKind::Reserved).unwrap().at, world.now);

    world.must(Reactivate, "h02");
    assert_eq!(world.activate(SHOP).unwrap().progress, Progress::Active);
}

#[test]
fn an_application_that_was_never_prepared_cannot_be_activated_but_can_be_removed() {
    let mut world = World::new();
    assert_eq!(world.activate(SHOP), Err(DeployError::NotFound(the(SHOP))));
    world.remove_application(SHOP);
    assert!(world.changes.is_empty());
}

#[test]
fn removing_an_application_gives_up_all_its_nodes_in_every_state() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(5)]);
    world.must(LetGo(Removal::KeepData), "h01-1");
    world.deploy(SHOP, [content(4)]);
    world.must(Fail, "h02-1");
    world.must(Park, "h03-1");
    world.must(Retire, "h04-1");
    world.prepare(SHOP, [container(1)]);
    let nodes = "h01-1 h02-1 h03-1 h04-1 h05-1 h01-2";
    assert_eq!(world.states(nodes), "inactive failed parked active active reserved");

    world.remove_application(SHOP);
    assert_eq!(world.states(nodes), spaced(["dirty"; 6]));
    assert_eq!(world.author_of(EventKind::Deallocated, "h04-1"), Some(Agent::System));
    assert_eq!(world.node("h04-1").owner(), Some(&the(SHOP)));
    assert_eq!(world.zone.application(&the(SHOP)), None);
}
