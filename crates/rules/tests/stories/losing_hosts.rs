//! What a zone could bear to lose, and keeping room for that.

use rules::capacity::{self, Fleet, Harm, Reason};
use types::{Agent, EventKind};
use zone::{Dimension, SpareCapacity};

use crate::harness::*;

const FULL: &str = "10/100/1000";
const HALF: &str = "5/50/500";

fn with_hosts(count: usize) -> World {
    World::new().and_hosts(count, host().of(FULL))
}

fn spare_capacity(world: &mut World) -> SpareCapacity {
    world.skip_minutes(11);
    world.pass(job("SpareCapacityMaintainer"));
    SpareCapacity::clone(world.zone.memory().spare_capacity.as_ref().unwrap())
}

/// The node that would have no place without these hosts, and the reasons that alone rule out a host.
fn stuck(world: &World, lost: &str) -> Option<(String, Vec<Reason>)> {
    let stuck = Fleet::of(&world.zone).without(|host| lost.contains(host.hostname.as_str())).stuck?;
    Some((
        stuck.node.hostname.to_string(),
        stuck.reasons.into_iter().filter(|(_, (_, alone))| *alone > 0).map(|(it, _)| it).collect(),
    ))
}

#[test]
fn spare_capacity_is_one_less_than_the_fewest_hosts_that_are_too_many_to_lose() {
    for (hosts, nodes, spare) in [(2, 1, 1), (3, 1, 2), (2, 2, 0), (40, 10, 30)] {
        let mut world = with_hosts(hosts);
        world.deploy(SHOP, [content(nodes).of(FULL)]);
        let found = spare_capacity(&mut world);
        assert_eq!((found.hosts, found.shortage.is_some()), (spare, spare == 0));
    }
}

#[test]
fn a_node_is_moved_to_make_room_for_the_loss_of_a_full_host_and_only_once() {
    let mut world = with_hosts(2);
    world.deploy(SHOP, [content(2).of(FULL)]);
    for (id, name) in [(CART, "cart"), (BANK, "ledger")] {
        let others = if id == BANK { "h03 h04" } else { "" };
        world.add_hosts(2, host().of(FULL));
        world.must(Suspend, others);
        world.deploy(id, [content(2).named(name).of(HALF)]);
        others.split_whitespace().for_each(|host| world.resume(host));
    }
    assert_eq!(spare_capacity(&mut world).hosts, 1);
    assert_eq!((world.hosts("cart"), world.hosts("ledger")), ("(h03) h04 h05".into(), "h05 h06".into()));
    assert!(spare_capacity(&mut world).is_making_room && world.changes.is_empty());

    world.work();
    let found = spare_capacity(&mut world);
    assert_eq!((found.hosts, found.is_making_room), (1, false));
}

#[test]
fn room_is_made_for_a_move_that_makes_room() {
    let mut world = with_hosts(1);
    world.deploy(SHOP, [content(1).of(FULL)]);
    for (number, (host_size, size)) in
        [(FULL, "6/60/600"), ("7/70/700", "3/30/300"), ("5/50/500", "2/20/200")].into_iter().enumerate()
    {
        let id = format!("t.a{number}.i");
        world.add_hosts(1, host().of(host_size).labelled("for", &id));
        world.deploy(&id, [content(1).named(&format!("c{number}")).of(size).on_hosts_labelled("for", &id)]);
        world.deploy(&id, [content(1).named(&format!("c{number}")).of(size)]);
    }
    for _ in 0..2 {
        assert!(spare_capacity(&mut world).is_making_room);
        world.work();
    }
    assert_eq!(["c0", "c1", "c2"].map(|it| world.hosts(it)), ["h03", "h04", "h04"]);
    assert_eq!(stuck(&world, "h01"), None);
}

#[test]
fn the_smallest_node_on_an_overcommitted_host_is_retired() {
    let mut world = World::new().and_hosts(2, host().of("11/100/1000"));
    [(SHOP, "7/70/700"), (CART, "2/20/200"), (BANK, "1.1/10/100")]
        .into_iter()
        .for_each(|(id, size)| drop(world.deploy(id, [content(2).of(size)])));
    world.is_large = true;
    ["h01", "h02"].into_iter().for_each(|host| world.patch(host, |it| it.vcpu = Some(quantity(10.0))).unwrap());
    assert_eq!([(); 2].map(|()| spare_capacity(&mut world).overcommitted_hosts), [2; 2]);
    assert_eq!(spaced(world.zone.marked_nodes().map(|node| &node.hostname)), "h01-3");
    assert_eq!(world.author_of(EventKind::WantToRetire, "h01-3"), Some(Agent::SpareCapacityMaintainer));
}

#[test]
fn retiring_hosts_are_no_room_dirty_nodes_are_no_load_and_each_reason_is_counted() {
    let mut world = with_hosts(2);
    world.deploy(SHOP, [content(1).of(FULL)]);
    world.deploy(BANK, [content(1).of("1/1/1")]);
    world.add_hosts(1, host().of("9/100/1000"));
    world.add_hosts(1, host().of(FULL).slow());
    world.add_hosts(1, host().of(FULL).reserved_to("bank"));
    world.add_hosts(1, host().of(FULL));
    world.must(RetireQuietly, "h06");
    let reasons = vec![Reason::Short(Dimension::Vcpu), Reason::Hardware("disk speed"), Reason::Policy];
    assert_eq!(stuck(&world, "h01"), Some(("h01-1".into(), reasons)));
    world.remove_application(BANK);
    assert_eq!(stuck(&world, "h01"), None);
}

#[test]
fn a_rack_cannot_be_lost_by_a_cluster_that_must_be_in_as_many_or_that_has_its_majority_there() {
    let mut world = World::new();
    ["a", "a", "b", "b", "c"].into_iter().for_each(|domain| world.add_hosts(1, host().in_domain(domain)));
    world.deploy(SHOP, [content(3).at_most_per_domain(1)]);
    assert_eq!((stuck(&world, "h01"), stuck(&world, "h01 h02").is_some()), (None, true));

    world.deploy(BANK, [content(3).quorum()]);
    let harms = |lost: &str| {
        let loss = Fleet::of(&world.zone).without(|host| lost.contains(host.hostname.as_str()));
        Vec::from_iter(capacity::impact(&world.zone, &loss.hosts).into_iter().map(|impact| impact.harm))
    };
    assert_eq!(harms("h01 h02"), [None, None]);
    assert_eq!(harms("h01 h02 h05"), [Some(Harm::Majority), Some(Harm::Copies)]);
}
