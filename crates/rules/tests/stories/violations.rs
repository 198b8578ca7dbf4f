//! The other stories lean on the invariants, so each is broken here on purpose to see that it is noticed.

use types::NodeType;
use zone::{AddressClash, Dimension, Draft, Malformed, Node, Violation, violations};

use crate::harness::*;

/// What is wrong with a zone of `h01-1` on `h01` and `h02-1` on `h02`, after some damage.
fn after(damage: impl FnOnce(&mut Draft)) -> Vec<Violation> {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    let mut draft = world.draft();
    damage(&mut draft);
    violations(&draft)
}

fn after_changing(hostname: &str, damage: impl FnOnce(&mut Node)) -> Vec<Violation> {
    after(|draft| {
        let mut node = Node::clone(draft.node(&the(hostname)).unwrap());
        damage(&mut node);
        draft.put(node);
    })
}

#[test]
fn an_active_node_without_an_owner_is_malformed() {
    let problem = Malformed::NoOwner(the("active"));
    let expected = Violation::Malformed { hostname: the("h01-1"), problem };
    assert_eq!(after_changing("h01-1", |node| node.allocation = None), [expected]);
}

#[test]
fn an_address_that_two_nodes_have_is_held_against_both() {
    let clash = |hostname, holder| {
        Violation::Address(AddressClash { hostname: the(hostname), address: the("10.0.1.2"), holder: the(holder) })
    };
    let found = after_changing("h02-1", |node| node.addresses = all("10.0.1.2"));
    assert_eq!(found, [clash("h01-1", "h02-1"), clash("h02-1", "h01-1")]);
}

#[test]
fn a_host_that_is_smaller_than_its_children_is_overcommitted() {
    let expected = Violation::Overcommitted { host: the("h01"), dimension: Dimension::Memory, excess: quantity(2.0) };
    assert_eq!(after_changing("h01", |host| host.resources.amounts.memory_gb = quantity(6.0)), [expected]);
}

#[test]
fn an_active_node_needs_a_host_of_the_right_type() {
    let node = || the("h01-1");
    let host = || the("h01");
    #[expect(clippy::disallowed_methods, reason = "the guard would never permit this")]
    let permit = zone::Permit::issue(types::Grounds::Consent);
    assert_eq!(after(|draft| draft.delete(&host(), permit)), [Violation::MissingHost { node: node(), host: host() }]);

    let retyped = after(|draft| draft.put(machine("h01", NodeType::ProxyHost, "")));
    assert_eq!(retyped, [Violation::WrongHostType { node: node(), host: host() }]);
}

#[test]
fn two_nodes_of_a_cluster_share_neither_index_nor_host() {
    let same_index = after_changing("h02-1", |node| node.allocation.as_mut().unwrap().index = 0);
    assert!(matches!(same_index[..], [Violation::SharedIndex { index: 0, .. }]));

    let same_host = after_changing("h02-1", |node| node.parent = Some(the("h01")));
    assert!(matches!(same_host[..], [Violation::SharedHost { .. }]));
    assert_says(&same_host[0], "h01-1 and h02-1 of shop.search.default db both serve on h01");
}

#[test]
fn an_active_node_needs_an_application_that_is_deployed() {
    let ownerless = ["h01-1", "h02-1"].map(|node| Violation::Ownerless { node: the(node), owner: the(SHOP) });
    assert_eq!(after(|draft| draft.delete_application(&the(SHOP))), ownerless);
}
