//! Spreading clusters over failure domains and switches.

use rules::deployment::Deployment;
use rules::placement::Rejection;
use types::RetireCause;

use crate::harness::*;

/// So many hosts in each of the domains `a`, `b`, `c`…
fn racks<const N: usize>(hosts: [usize; N]) -> World {
    let racks = hosts.into_iter().zip(["a", "b", "c", "d"]);
    racks.fold(World::new(), |world, (count, name)| world.and_hosts(count, host().in_domain(name)))
}

fn warnings(deployment: Deployment) -> Vec<String> {
    deployment.warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn a_cluster_is_spread_evenly_over_the_domains_and_stays_so_as_it_grows_and_shrinks() {
    let mut world = racks([4, 4, 4]);
    assert!(world.deploy(SHOP, [content(4)]).warnings.is_empty());
    assert_eq!(world.domains("db"), "a b c a");

    world.deploy(SHOP, [content(6)]);
    assert_eq!(world.domains("db"), "a b c a b c");
    world.must(Fail, "h01-1 h02-1");
    world.redeploy(SHOP);
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.domains("db"), "b c (b) (c) a (a)");
}

#[test]
fn a_new_domain_on_a_used_switch_beats_a_new_switch_in_a_used_domain() {
    let at = |domain, switch| host().in_domain(domain).on_switch(switch);
    let mut world = World::new().and_hosts(2, at("a", "s1")).and_hosts(1, at("a", "s2")).and_hosts(1, at("b", "s1"));
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.hosts("db"), "h01 h04 h03");
}

#[test]
fn spreading_outranks_packing_and_a_reservation_outranks_spreading() {
    let tight = host().of("2/8/50").in_domain("a");
    let mut world = World::new().and_hosts(2, tight.clone()).and_hosts(1, host().in_domain("b"));
    world.deploy(BANK, [container(2)]);
    assert_eq!(world.domains("web"), "a b");

    world.add_hosts(2, tight.reserved_to("shop"));
    world.deploy(SHOP, [content(2)]);
    assert_eq!(world.domains("db"), "a a");
}

#[test]
fn an_uneven_spread_is_accepted_with_a_warning() {
    let lopsided = racks([3, 1]).deploy(SHOP, [content(4)]);
    assert_eq!(warnings(lopsided), ["cluster db: 3 of its 4 nodes are in failure domain a"]);

    let one_switch = World::new().and_hosts(2, host().on_switch("s1")).deploy(SHOP, [content(2)]);
    assert_eq!(warnings(one_switch), ["cluster db: 2 of its nodes are on one switch"]);
}

#[test]
fn a_required_spread_is_met_or_refused() {
    let mut world = racks([3, 1]).and_hosts(1, host());
    let refused = world.shortage(SHOP, [content(4).at_most_per_domain(2)]);
    assert_eq!(refused.ruled_out, [(Rejection::DomainFull, 1), (Rejection::NoDomain, 1)].into());

    world.deploy(SHOP, [content(3).at_most_per_domain(2)]);
    assert_eq!(world.domains("db"), "a b a");
}

#[test]
fn a_required_spread_without_a_number_allows_one_node_in_a_domain() {
    let strict = content(3).at_most_per_domain(1).with(|it| it.max_per_domain = None);
    assert_eq!(racks([2, 2]).shortage(SHOP, [strict]).found, 2);
}

#[test]
fn requiring_a_spread_later_moves_the_nodes_that_break_it_and_does_not_wait_for_room() {
    let mut world = racks([2]);
    world.deploy(SHOP, [content(2)]);
    assert_eq!(world.shortage(SHOP, [content(2).at_most_per_domain(1)]).needed, 1);

    world.add_hosts(1, host().in_domain("b"));
    world.deploy(SHOP, [content(2).at_most_per_domain(1)]);
    assert_eq!(world.domains("db"), "a (a) b");
    assert_eq!(world.why_retired("h02-1"), Some(RetireCause::Spread));
}

#[test]
fn a_retiring_node_gives_up_its_domain_to_its_replacement() {
    let mut world = racks([2, 1]);
    world.deploy(SHOP, [content(2).at_most_per_domain(1)]);
    world.must(Retire, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.domains("db"), "(a) b a");
}

#[test]
fn each_group_gets_a_domain_that_can_hold_it_and_grows_and_is_repaired_there() {
    let mut world = racks([1, 4, 4]);
    assert!(world.deploy(SHOP, [content(4).in_groups(2).a_domain_per_group()]).warnings.is_empty());
    assert_eq!(world.domains("db"), "b b | c c");

    world.must(Fail, "h06-1");
    world.deploy(SHOP, [content(6).in_groups(2).a_domain_per_group()]);
    assert_eq!(world.domains("db"), "b b b | c c c");
}

#[test]
fn a_group_whose_only_node_retires_stays_in_its_domain() {
    let mut world = racks([2, 2, 2]);
    world.deploy(SHOP, [content(3).in_groups(3).a_domain_per_group()]);
    world.must(Retire, "h05-1");
    world.redeploy(SHOP);
    assert_eq!(world.domains("db"), "a | b | (c) c");
}

#[test]
fn groups_that_cannot_have_a_domain_each_are_placed_all_the_same_with_a_warning() {
    let two_pairs = || [content(4).in_groups(2).a_domain_per_group()];
    assert_eq!(warnings(racks([4]).deploy(SHOP, two_pairs())), ["cluster db: groups 0, 1 share failure domain a"]);
    assert_eq!(
        warnings(racks([2, 1, 1]).deploy(SHOP, two_pairs())),
        ["cluster db: group 1 is split between failure domains b, c"]
    );
    assert_eq!(
        warnings(racks([2]).and_hosts(2, host()).deploy(SHOP, two_pairs())),
        ["cluster db: group 1 has nodes on hosts without a failure domain"]
    );
}
