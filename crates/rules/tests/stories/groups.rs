//! Changing the groups of a cluster. Each group holds a full copy of its data.

use crate::harness::*;

/// A cluster that has gone from one number of nodes and groups to another.
fn regrouped(from: (u32, u32), to: (u32, u32)) -> World {
    let mut world = World::with_hosts(16);
    for (nodes, groups) in [from, to] {
        world.deploy(SHOP, [content(nodes).in_groups(groups)]);
    }
    world
}

#[test]
fn splitting_takes_new_nodes_since_the_old_group_must_stay_at_full_strength_while_it_drains() {
    assert_eq!(regrouped((4, 1), (4, 2)).indices("db"), "0 1 (2) (3) | 4 5");
}

#[test]
fn a_group_that_is_dropped_leaves_without_retiring() {
    let world = regrouped((6, 3), (4, 2));
    assert_eq!(world.indices("db"), "0 1 | 2 3");
    assert_eq!(world.states("h05-1 h06-1"), "inactive inactive");
}

#[test]
fn a_dropped_group_is_dealt_out_to_those_that_grow() {
    assert_eq!(regrouped((12, 4), (12, 3)).indices("db"), "0 1 2 9 | 3 4 5 10 | 6 7 8 11");
}

#[test]
fn smaller_groups_retire_from_each_group_even_when_the_cluster_keeps_its_size() {
    assert_eq!(regrouped((6, 2), (6, 3)).indices("db"), "0 1 (2) | 3 4 (5) | 6 7");
}

#[test]
fn larger_groups_get_their_new_nodes_lowest_group_first() {
    assert_eq!(regrouped((4, 2), (6, 2)).indices("db"), "0 1 4 | 2 3 5");
}

#[test]
fn a_replacement_joins_the_group_that_lost_a_node() {
    let mut world = regrouped((4, 2), (4, 2));
    world.must(Fail, "h03-1");
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "0 1 | 3 4");
}

#[test]
fn a_retired_node_never_fills_a_gap_in_another_surviving_group() {
    let mut world = regrouped((4, 1), (4, 2));
    world.must(Fail, "h05-1");
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "0 1 (2) (3) | 5 6");
}

#[test]
fn of_a_dropped_group_the_node_that_wants_to_retire_is_the_one_left_out() {
    let mut world = regrouped((4, 2), (4, 2));
    world.must(RetireQuietly, "h03-1");
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.indices("db"), "0 1 3");
}

#[test]
fn a_dropped_group_that_has_the_last_copy_is_retired_and_not_released() {
    let mut world = World::with_hosts(8);
    world.deploy(SHOP, [content(4).in_groups(2)]);
    world.must(Fail, "h01-1 h02-1");
    world.must(Retire, "h03-1 h04-1");
    for _ in 0..2 {
        world.deploy(SHOP, [content(2)]);
        assert_eq!(world.indices("db"), "4 5 | (2) (3)");
    }
}
