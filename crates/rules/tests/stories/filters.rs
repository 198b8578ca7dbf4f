//! Choosing nodes by their traits.

use rules::filter::Filter;

use crate::harness::*;

/// The shop has `h01-1` and `h02-1`, of which the second has failed; the bank has `h01-2`; `h03` is removed.
fn selected(fill: impl FnOnce(&mut Filter)) -> String {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.deploy(BANK, [container(1).of("1/4/10")]);
    world.must(Fail, "h02-1 h03");
    world.must(Remove, "h03");
    world.patch("h02", |it| it.os_version = Some(Some(the("8.1")))).unwrap();
    world.rewrite("h01", |host| (host.account, host.flavor) = (Some(the("aws:111222333444")), Some(the("large"))));

    let mut filter = Filter::default();
    fill(&mut filter);
    spaced(filter.select(&world.zone).iter().map(|node| &node.hostname))
}

#[test]
fn removed_hosts_match_only_when_their_state_is_asked_for() {
    assert_eq!(selected(|_| ()), "h01 h01-1 h01-2 h02 h02-1");
    assert_eq!(selected(|it| it.hostnames = Some(all("h02 h03 nobody"))), "h02");
    assert_eq!(selected(|it| it.states = Some(all("failed deprovisioned"))), "h02-1 h03");
}

#[test]
fn each_trait_selects_its_nodes() {
    assert_eq!(selected(|it| it.types = Some(all("host"))), "h01 h02");
    assert_eq!(selected(|it| it.parents = Some(all("h01"))), "h01-1 h01-2");
    assert_eq!(selected(|it| it.flavors = Some(all("large"))), "h01");
    assert_eq!(selected(|it| it.applications = Some(all(SHOP))), "h01-1 h02-1");
    assert_eq!(selected(|it| it.cluster_types = Some(all("content"))), "h01-1 h02-1");
    assert_eq!(selected(|it| it.cluster_ids = Some(all("web"))), "h01-2");
    assert_eq!(selected(|it| it.os_version = Some(the("8.1"))), "h02");
    assert_eq!(selected(|it| it.enclave = true), "h01");
}

#[test]
fn every_condition_must_be_met() {
    assert_eq!(selected(|it| (it.parents, it.applications) = (Some(all("h01")), Some(all(SHOP)))), "h01-1");
    assert_eq!(selected(|it| (it.applications, it.states) = (Some(all(BANK)), Some(all("failed")))), "");
}
