//! Changing the number and the size of a cluster's nodes.

use types::{Agent, ClusterType, Environment, EventKind, Profile, RetireCause};
use zone::Removal;

use crate::harness::*;

#[test]
fn shrinking_drops_stateless_nodes_at_once_and_retires_those_with_data() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [container(3), content(4)]);
    world.deploy(SHOP, [container(2), content(2)]);

    assert_eq!([world.indices("web"), world.indices("db")], ["0 1", "0 1 (2) (3)"]);
    assert_eq!(world.states("h03-2"), "dirty");
    assert_eq!(world.author_of(EventKind::Retired, "h04-1"), Some(Agent::Application));
}

#[test]
fn growing_again_unretires_the_lowest_indices_but_not_before_activation() {
    let mut world = World::with_hosts(6);
    world.deploy(SHOP, [content(4)]);
    world.deploy(SHOP, [content(2)]);

    world.prepare(SHOP, [content(3)]);
    assert_eq!(world.indices("db"), "0 1 (2) (3)");
    world.activate(SHOP).unwrap();
    assert_eq!(world.indices("db"), "0 1 2 (3)");
}

#[test]
fn an_inactive_node_is_taken_back_with_its_data_before_a_new_one_is_made() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(3)]);
    world.deploy(SHOP, [content(2)]);
    world.must(LetGo(Removal::KeepData), "h03-1");
    world.redeploy(SHOP);
    let kept = world.node("h03-1");
    assert_eq!(world.states("h03-1"), "inactive");

    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.hosts("db"), "h01 h02 h03");
    assert!(world.node("h03-1").is_serving() && world.node("h03-1").id == kept.id);
}

#[test]
fn outside_prod_no_data_is_kept_for_a_cluster_that_is_left_out() {
    for (environment, fate) in [(Environment::Prod, "inactive"), (Environment::Perf, "dirty")] {
        let mut world = World::of(Profile::Generic, environment).and_hosts(1, host());
        world.deploy(SHOP, [content(1)]);
        world.deploy(SHOP, [container(1)]);
        assert_eq!(world.states("h01-1"), fate);
    }
}

#[test]
fn an_index_is_given_out_again_only_when_its_node_is_gone() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "1 2");

    world.must(Wipe, "h01-1");
    world.must(Ready, "h01-1");
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.indices("db"), "0 1 2");
}

#[test]
fn a_cluster_of_the_same_name_in_another_application_takes_no_index() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    assert_eq!(spaced(world.deploy(BANK, [content(2)]).members.iter().map(|member| member.index)), "0 1");
}

#[test]
fn nodes_grow_where_there_is_room_and_the_others_are_replaced() {
    let mut world = World::new().and_hosts(4, host().of("8/16/320"));
    world.deploy(SHOP, [container(4).of("4/8/160")]);
    world.deploy(BANK, [content(2).of("4/8/160")]);
    let larger = || [container(4).of("8/16/320")];
    assert_eq!(world.shortage(SHOP, larger()).needed, 2);

    world.add_hosts(2, host().of("8/16/320"));
    world.deploy(SHOP, larger());
    assert_eq!(world.hosts("web"), "(h01) (h02) h03 h04 h05 h06");
    assert_eq!(world.sizes("web"), "(4/8/160) (4/8/160) 8/16/320 8/16/320 8/16/320 8/16/320");
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::WrongSize));
    assert_eq!(world.author_of(EventKind::Resized, "h03-1"), Some(Agent::Application));
}

#[test]
fn data_is_not_squeezed_into_smaller_nodes_until_it_has_been_spread_over_more() {
    let mut world = World::with_hosts(14);
    world.deploy(SHOP, [content(4).of("4/8/160")]);
    world.deploy(SHOP, [content(8).of("2/4/80")]);
    assert_eq!(world.indices("db"), "(0) (1) (2) (3) 4 5 6 7 8 9 10 11");
    assert!(world.sizes("db").starts_with("(4/8/160) (4/8/160) (4/8/160) (4/8/160) 2/4/80"));

    // With a node missing the cluster is still growing.
    world.must(Fail, "h05-1");
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "(0) (1) (2) (3) 5 6 7 8 9 10 11 12");

    world.must(Retire, "h06-1");
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "0 (1) (2) (3) (5) 6 7 8 9 10 11 12");
    assert!(world.sizes("db").starts_with("2/4/80 (4/8/160)"));
}

#[test]
fn a_stateless_cluster_may_grow_in_number_and_shrink_in_size_at_once() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [container(2).of("4/8/160")]);
    world.deploy(SHOP, [container(3).of("2/4/80")]);
    assert_eq!(world.sizes("web"), "2/4/80 2/4/80 2/4/80");
}

#[test]
fn nothing_is_resized_in_place_while_the_cluster_loses_nodes_or_is_regrouped_or_is_exclusive() {
    for (before, after, expected) in [
        (content(2), content(1), "(0) (1) 2"),
        (content(2), content(2).in_groups(2), "(0) (1) 2 | 3"),
        (content(2).exclusive(), content(2).exclusive(), "(0) (1) 2 3"),
    ] {
        let mut world = World::with_hosts(4);
        world.deploy(SHOP, [before]);
        world.deploy(SHOP, [after.of("4/16/100")]);
        assert_eq!(world.indices("db"), expected);
    }
}

#[test]
fn a_retired_node_keeps_its_size_while_its_cluster_is_resized() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(3)]);
    world.deploy(SHOP, [content(2)]);
    world.deploy(SHOP, [content(2).of("1/4/20")]);
    assert_eq!(world.sizes("db"), "1/4/20 1/4/20 (2/8/50)");
}

#[test]
fn a_stateless_admin_node_of_the_wrong_size_is_replaced_without_retiring() {
    let mut world = World::new().and_hosts(1, host().of("2/8/50"));
    world.deploy(SHOP, [admin(1)]);
    world.add_hosts(1, host());
    world.deploy(SHOP, [admin(1).of("4/16/100")]);
    assert_eq!([world.hosts("admin"), world.states("h01-1")], ["h02", "dirty"]);
}

#[test]
fn a_new_cluster_does_not_take_the_room_that_its_sibling_is_growing_into() {
    let mut world = World::new().and_hosts(2, host().of("8/32/200"));
    world.deploy(SHOP, [content(1)]);
    world.deploy(SHOP, [content(1).of("8/32/200"), container(1)]);
    assert_eq!([world.hosts("db"), world.hosts("web")], ["h01", "h02"]);
}

#[test]
fn a_content_cluster_that_becomes_combined_keeps_its_nodes() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2)]);
    world.deploy(SHOP, [Cluster::new("db", ClusterType::Combined, 2)]);
    assert_eq!(world.allocation("h01-1").cluster.cluster_type, ClusterType::Combined);
    assert_eq!(world.hosts("db"), "h01 h02");
}

#[test]
fn only_a_change_of_size_is_a_scaling_event() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h01-1");
    world.deploy(SHOP, [content(2).version("2")]);
    world.deploy(SHOP, [content(3)]);

    let events = &world.application(SHOP).clusters[&the("db")].scaling_events;
    assert_eq!(Vec::from_iter(events.iter().map(|event| (event.from.nodes, event.to.nodes))), [(0, 2), (2, 3)]);
}
