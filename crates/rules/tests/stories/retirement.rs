//! Moving nodes that someone wants moved, spares, and deployments that only confirm.

use rules::deployment::{Advice, DeployError, Mode};
use rules::lifecycle::HostOrder;
use rules::placement::Rejection;
use types::{Agent, EventKind, RetireCause};
use zone::Removal;

use crate::harness::*;

fn with_spares(hosts: usize, spares: usize) -> World {
    World::with_hosts(hosts).configured(|it| it.spare_hosts = spares)
}

#[test]
fn a_retired_node_serves_beside_its_replacement_until_it_is_let_go() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.must(RetireQuietly, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
    assert_eq!(world.author_of(EventKind::Retired, "h01-1"), Some(Agent::System));

    world.redeploy(SHOP);
    assert!(world.changes.is_empty());

    world.must(LetGo(Removal::Reusable), "h01-1");
    world.redeploy(SHOP);
    assert_eq!((world.states("h01-1").as_str(), world.why_retired("h01-1")), ("dirty", None));
}

#[test]
fn a_retirement_request_waits_for_room_and_says_so() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(3)]);
    world.must(Retire, "h01-1 h02-1 h03-1");
    let warnings = world.redeploy(SHOP).warnings;
    assert_eq!(world.indices("db"), "0 1 2");
    assert_eq!(warnings[0].advice, Advice::RetirementWaits { node: the("h01-1"), cause: RetireCause::Wanted });

    world.add_hosts(3, host());
    assert_eq!(world.redeploy(SHOP).warnings, []);
    assert_eq!(world.indices("db"), "(0) (1) (2) 3 4 5");
}

#[test]
fn a_node_that_waits_to_retire_is_still_resized_with_its_cluster() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.must(Retire, "h01-1");
    world.deploy(SHOP, [content(2).of("4/16/100")]);
    assert_eq!(world.sizes("db"), "4/16/100 4/16/100");
}

#[test]
fn a_node_that_wants_to_retire_is_not_unretired_to_fill_a_gap() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.must(Retire, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.shortage(SHOP, [content(3)]).needed, 1);

    world.patch("h01-1", |it| it.want_to_retire = Some(false)).unwrap();
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.indices("db"), "0 1 2");
}

#[test]
fn the_nodes_of_a_host_that_is_to_be_upgraded_say_so_as_they_retire() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(1)]);
    world.must(Order(HostOrder::UpgradeFlavor), "h01");
    world.redeploy(SHOP);
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::FlavorUpgrade));
}

#[test]
fn reserved_and_inactive_nodes_on_a_retiring_host_are_not_used_again() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(1)]);
    world.deploy(SHOP, [container(1)]);
    world.prepare(SHOP, [container(1), admin(1)]);
    assert_eq!(world.states("h01-1 h01-3"), "inactive reserved");

    world.must(Retire, "h01");
    world.deploy(SHOP, [content(1), admin(1)]);
    assert_eq!([world.hosts("db"), world.hosts("admin")], ["h02", "h02"]);
}

#[test]
fn an_inactive_node_that_wants_to_retire_comes_back_only_to_hand_over() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(1)]);
    world.deploy(SHOP, [container(1)]);
    world.must(Retire, "h01-1");
    world.deploy(SHOP, [content(1)]);
    assert_eq!(world.hosts("db"), "(h01) h02");
}

#[test]
fn a_node_that_prefers_to_retire_moves_only_to_a_better_place() {
    let mut world = World::new().and_hosts(3, host().on_switch("s1"));
    world.deploy(SHOP, [content(2)]);
    world.must(PreferToRetire, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h01 h02");

    world.add_hosts(1, host().on_switch("s2"));
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "(h01) h02 h04");
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::BetterPlace));
}

#[test]
fn a_node_that_prefers_to_retire_is_the_first_to_go_when_its_cluster_shrinks() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(3)]);
    world.must(PreferToRetire, "h01-1");
    world.deploy(SHOP, [content(2)]);
    assert_eq!(world.indices("db"), "(0) 1 2");
}

#[test]
fn spares_are_for_replacing_failures_and_not_for_growing() {
    let mut world = with_spares(5, 2);
    world.deploy(SHOP, [content(3)]);
    assert_eq!(world.shortage(SHOP, [content(4)]).ruled_out[&Rejection::Spare], 2);

    world.must(Fail, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h02 h03 h04");
}

#[test]
fn a_replacement_leaves_the_spare_alone_while_another_host_will_do() {
    let mut world = with_spares(0, 1).and_hosts(1, host().of("32/128/2000")).and_hosts(3, host());
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h02-1");
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "h03 h04");
}

#[test]
fn a_host_that_becomes_the_spare_is_emptied_and_stays_the_spare() {
    let mut world = World::new().and_hosts(1, host().of("32/128/2000"));
    world.deploy(SHOP, [content(1)]);
    world = world.and_hosts(1, host()).configured(|it| it.spare_hosts = 1);
    world.redeploy(SHOP);

    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::OnSpare));
    assert_eq!(spaced(world.zone.spare_hosts()), "h01");
}

#[test]
fn a_host_that_is_retiring_or_reserved_is_never_a_spare() {
    let mut world = with_spares(2, 3).and_hosts(1, host().reserved_to("shop"));
    world.must(Retire, "h02");
    assert_eq!(spaced(world.zone.spare_hosts()), "h01");
}

#[test]
fn a_bootstrap_deployment_acts_on_no_retirement_request() {
    let mut world = World::with_hosts(10);
    world.deploy(SHOP, [content(5)]);
    world.must(Retire, "h01-1 h02-1 h03-1 h04-1 h05-1");
    world.redeploy_in(Mode::Bootstrap, SHOP).unwrap();
    assert!(world.changes.is_empty());

    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "(0) (1) (2) (3) (4) 5 6 7 8 9");
}

#[test]
fn a_bootstrap_deployment_keeps_nodes_whose_default_size_has_changed() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [admin(2).of_default_size()]);
    world = world.configured(|it| it.defaults.admin = amounts("1/4/60/0.3"));
    world.redeploy_in(Mode::Bootstrap, SHOP).unwrap();
    assert_eq!([world.hosts("admin"), world.sizes("admin")], ["h01 h02", "0.5/2/50 0.5/2/50"]);
}

#[test]
fn a_bootstrap_deployment_falls_short_rather_than_add_or_unretire() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(3)]);
    world.deploy(SHOP, [content(2)]);
    world.must(Fail, "h01-1");
    world.redeploy_in(Mode::Bootstrap, SHOP).unwrap();
    assert_eq!(world.indices("db"), "1 (2)");
}

#[test]
fn a_bootstrap_deployment_refuses_to_take_a_reserved_node_into_use() {
    let mut world = World::with_hosts(3);
    world.deploy(SHOP, [content(2)]);
    world.prepare(SHOP, [content(3)]);
    world.must(Fail, "h01-1");
    let refusal = DeployError::BootstrapWouldAdd { cluster: the("db"), node: the("h03-1") };
    assert_eq!(world.redeploy_in(Mode::Bootstrap, SHOP), Err(refusal));
}

#[test]
fn a_bootstrap_deployment_that_falls_short_does_not_shrink_a_cluster_with_a_range() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(3)]);
    world.deploy(SHOP, [content(2).up_to(4, 1, "2/8/50")]);
    world.must(Fail, "h01-1");
    world.redeploy_in(Mode::Bootstrap, SHOP).unwrap();
    world.redeploy(SHOP);
    assert_eq!(world.indices("db"), "1 2 3");
}

#[test]
fn one_clusters_retirement_request_does_not_take_the_room_that_another_needs() {
    let mut world = World::new().and_hosts(2, host().of("8/32/500"));
    world.deploy(SHOP, [content(1).of("8/32/100")]);
    world.must(Retire, "h01-1");
    world.deploy(SHOP, [content(1).of("8/32/100"), container(1)]);
    assert_eq!([world.hosts("db"), world.hosts("web")], ["h01", "h02"]);
}

#[test]
fn a_plan_warns_before_data_is_given_up_or_squeezed() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    let warnings = |world: &World, cluster| spaced(world.clone().deploy(SHOP, [cluster]).warnings);
    assert_says(warnings(&world, content(2).named("bd")), "cluster db: 2 nodes will be released without handing over");
    assert_says(warnings(&world, content(2).of("2/8/10")), "cluster db: its disks shrink to 10 GB");
}
