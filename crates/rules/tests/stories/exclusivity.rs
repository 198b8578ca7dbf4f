//! Clusters that have their hosts to themselves, at their own request or by the zone's policy.

use rules::deployment::Advice;
use rules::placement::Rejection;
use types::{ClusterType, NodeType, RetireCause};

use crate::harness::*;

fn without_sharing() -> World {
    World::new().configured(|it| it.cloud.host_sharing = false)
}

#[test]
fn an_exclusive_cluster_keeps_other_applications_off_its_hosts_but_not_its_own() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [content(2).exclusive()]);
    for other in [BANK, CART] {
        assert_eq!(world.shortage(other, [container(3)]).ruled_out, [(Rejection::Exclusivity, 2)].into());
    }
    world.deploy(SHOP, [content(2).exclusive(), container(4)]);
}

#[test]
fn an_exclusive_cluster_joins_its_own_application_and_no_other() {
    let mut world = World::with_hosts(3);
    world.deploy(BANK, [container(1).named("theirs").of("15/60/900")]);
    world.deploy(SHOP, [container(1)]);
    let both = |nodes| [container(1), content(nodes).of("1/4/50").exclusive()];
    assert_eq!(world.shortage(SHOP, both(3)).ruled_out, [(Rejection::Exclusivity, 1)].into());

    world.deploy(SHOP, both(2));
    assert_eq!(world.hosts("db"), "h02 h03");
}

#[test]
fn a_child_that_nobody_owns_does_not_keep_an_exclusive_cluster_off_its_host() {
    let mut world = World::with_hosts(1);
    world.add([child("stray", NodeType::Tenant, "h01", "")]).unwrap();
    world.deploy(SHOP, [content(1).exclusive()]);
}

#[test]
fn a_cluster_that_becomes_exclusive_leaves_its_neighbours_once_there_is_room() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(2)]);
    world.deploy(BANK, [container(1)]);
    let waiting = world.deploy(SHOP, [content(2).exclusive()]).warnings;
    assert_eq!(waiting[0].advice, Advice::RetirementWaits { node: the("h01-1"), cause: RetireCause::Exclusivity });

    world.add_hosts(1, host());
    world.redeploy(SHOP);
    assert_eq!(world.hosts("db"), "(h01) h02 h03");
}

#[test]
fn a_host_is_open_to_others_again_when_its_exclusive_node_has_been_wiped() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1).exclusive()]);
    world.remove_application(SHOP);
    assert_eq!(world.shortage(BANK, [container(1)]).found, 0);

    world.must(Ready, "h01-1");
    world.deploy(BANK, [container(1)]);
}

#[test]
fn an_empty_host_that_is_marked_for_an_application_takes_no_other_in_any_zone() {
    for world in [World::new(), without_sharing()] {
        let mut world = world.and_hosts(1, host().of("2/8/50").with(|it| it.site.exclusive_to = Some(the(SHOP))));
        assert_eq!(world.shortage(BANK, [container(1)]).ruled_out, [(Rejection::Exclusivity, 1)].into());
        world.deploy(SHOP, [content(1)]);
    }
}

#[test]
fn a_host_that_is_marked_for_a_type_of_cluster_takes_no_other() {
    let for_content = host().with(|it| it.site.exclusive_to_cluster_type = Some(ClusterType::Content));
    let mut world = World::new().and_hosts(1, for_content);
    assert_eq!(world.shortage(SHOP, [container(1)]).ruled_out, [(Rejection::Exclusivity, 1)].into());
    world.deploy(SHOP, [content(1)]);
}

#[test]
fn a_zone_may_isolate_containers_and_still_let_content_clusters_share() {
    let mut world = World::with_hosts(2).configured(|it| it.cloud.isolate_containers = true);
    world.deploy(SHOP, [container(1)]);
    world.deploy(BANK, [content(1)]);
    world.deploy(CART, [content(1).named("carts")]);
    assert_eq!([world.hosts("web"), world.hosts("db"), world.hosts("carts")], ["h01", "h02", "h02"]);
}

#[test]
fn where_hosts_are_not_shared_a_node_fills_its_host_and_claims_it_for_good() {
    let mut world = without_sharing().and_hosts(1, host()).and_hosts(1, host().of("2/8/50"));
    assert_eq!(world.shortage(SHOP, [content(2)]).ruled_out, [(Rejection::NotFilled, 1)].into());

    world.prepare(SHOP, [content(1)]);
    assert_eq!(world.node("h02").site.exclusive_to, Some(the(SHOP)));
    world.activate(SHOP).unwrap();
    world.redeploy(SHOP);
    assert!(world.changes.is_empty());

    world.remove_application(SHOP);
    world.must(Ready, "h02-1");
    assert_eq!(world.shortage(BANK, [container(1)]).ruled_out[&Rejection::Exclusivity], 1);
}

#[test]
fn where_hosts_are_not_shared_a_new_size_means_new_hosts() {
    let mut world = without_sharing().and_hosts(2, host().of("4/80/100")).and_hosts(2, host().of("2/20/50"));
    world.deploy(SHOP, [container(2).of("4/80/100")]);
    world.deploy(SHOP, [container(2).of("2/20/50")]);
    assert_eq!(world.hosts("web"), "(h01) (h02) h03 h04");
}

#[test]
fn when_a_zone_stops_sharing_its_nodes_move_to_hosts_of_their_own() {
    let mut world = World::with_hosts(1);
    world.deploy(SHOP, [content(1)]);
    world = world.and_hosts(1, host().of("2/8/50")).configured(|it| it.cloud.host_sharing = false);
    world.redeploy(SHOP);
    assert_eq!(world.why_retired("h01-1"), Some(RetireCause::Exclusivity));
}
