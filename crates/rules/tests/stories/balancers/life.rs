//! A load balancer's life, from the first deployment to deletion.

use rules::deployment::{DeployError, Progress};
use serde_json::json;
use types::{AllowedUrn, BalancerService, BalancerState, ClusterType, NodeType, UrnType};

use super::WEB;
use crate::harness::*;

#[test]
fn containers_get_one_that_is_reserved_and_empty_until_activation() {
    let mut world = World::balancing();
    world.prepare(SHOP, [container(2), content(2)]);
    world.settle();
    assert_eq!((world.balancer_states(), world.routed(WEB)), ("web reserved".into(), "".into()));

    world.activate(SHOP).unwrap();
    world.settle();
    assert_eq!(world.balancer_states(), "web active");
    assert_eq!(Vec::from_iter(world.balancer(WEB).reals.iter().map(|it| it.address.port())), [4443, 4443]);
}

#[test]
fn a_failed_container_gives_way_to_its_replacement() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    world.must(Fail, "h01-1");
    world.redeploy(SHOP);
    world.settle();
    assert_eq!(world.routed(WEB), "h02-1 h03-1");
}

#[test]
fn after_shrinking_it_has_the_nodes_that_are_active() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(3)]);
    world.prepare(SHOP, [container(2)]);
    world.settle();
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1");
    world.activate(SHOP).unwrap();
    world.settle();
    assert_eq!(world.routed(WEB), "h01-1 h02-1");
}

#[test]
fn that_of_a_dropped_cluster_becomes_inactive_and_the_other_stays() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2).named("qrs1"), container(2).named("qrs2")]);
    world.deploy_and_settle(SHOP, [container(2).named("qrs1")]);
    assert_eq!(world.balancer_states(), "qrs1 active, qrs2 inactive");
}

#[test]
fn a_combined_cluster_has_it_under_its_containers_name_and_keeps_it_from_expiring() {
    let mut world = World::balancing().configured(|it| it.timing.reserved = types::Span::from_hours(9));
    let combined = Cluster::new("content1", ClusterType::Combined, 2).reached(|it| it.name = Some(the("container1")));
    world.prepare(SHOP, [combined]);
    (0..3).for_each(|_| world.wait_minutes(HOUR + 1));
    assert_eq!(world.balancer_states(), "container1 inactive");
    world.activate(SHOP).unwrap();
    assert_eq!(world.balancer_states(), "container1 active");
}

#[test]
fn the_config_servers_get_one_that_cannot_be_taken_away_and_the_hosts_get_none() {
    let mut world = World::balancing().configured(|settings| settings.balancing.for_servers = true);
    world.add_config_servers(1..=3);
    world.wait_minutes(3 * HOUR);
    let [only] = &Vec::from_iter(world.zone.balancers().cloned())[..] else { panic!() };
    assert_eq!((only.state, world.routed(&only.id.to_string())), (BalancerState::Active, "cfg1 cfg2 cfg3".into()));
    let refusal = world.attempt(|draft| rules::balancing::set_state(draft, &only.id, BalancerState::Inactive));
    assert_says(refusal.unwrap_err(), "the zone is reached through it");
}

#[test]
fn two_whose_names_are_alike_without_default_are_not_both_made() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2).named("dev")]);
    let refusal = world.try_deploy("shop.search.dev", [container(2).named("default")]).unwrap_err();
    assert_says(refusal, "the same name as that of shop:search:default:dev");
    world.deploy_and_settle("shop.search.dev", [container(2).named("qrs")]);
    assert_eq!(world.balancer_states(), "dev active, qrs active");
}

#[test]
fn one_that_its_service_fails_to_make_stays_on_record_and_the_deployment_waits() {
    let mut world = World::balancing();
    world.balancers.failures = 100;
    world.deploy_and_settle(SHOP, [container(2)]);
    assert!(world.balancer(WEB).instance.is_none() && world.balancer_states() == "web reserved");
    assert_eq!(world.census(NodeType::Tenant), "2 reserved");

    world.balancers.failures = 0;
    world.wait_minutes(2);
    let instance = world.balancer(WEB).instance.clone().unwrap();
    assert_eq!(world.routed(WEB), "h01-1 h02-1");

    world.balancers.failures = 100;
    world.deploy_and_settle(SHOP, [container(3)]);
    assert_eq!((world.balancer(WEB).instance.clone(), world.indices("web")), (Some(instance), "0 1 2".into()));
}

#[test]
fn one_that_its_service_calls_invalid_ends_the_deployment() {
    let mut world = World::balancing();
    world.balancers.refusal = Some("no such subnet".into());
    world.deploy_and_settle(SHOP, [container(2)]);
    assert_says(&world.application(SHOP).refusal.as_ref().unwrap().message, "cannot be made: no such subnet");
}

#[test]
fn a_public_one_is_also_offered_privately_from_activation_on() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    let urn = |urn| AllowedUrn { urn_type: UrnType::AwsPrivateLink, urn: the(urn) };
    let private =
        container(2).reached(|it| (it.private, it.allowed_urns) = (Some(true), Some(["a", "b"].map(urn).into())));
    let told = |world: &World| Vec::from_iter(world.balancers.all().map(|spec| spec.exposure.allowed_urns.len()));
    world.prepare(SHOP, [private]);
    world.settle();
    assert_eq!(told(&world), [0]);
    world.activate(SHOP).unwrap();
    world.settle();
    assert_eq!(told(&world), [2]);

    world.deploy_and_settle(SHOP, [container(2)]);
    assert_eq!(world.balancer(WEB).instance.as_ref().unwrap().service_ids.len(), 1, "the earlier id is kept");
}

#[test]
fn one_that_is_no_longer_to_be_public_is_deleted_and_made_again() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    let deployment =
        world.deploy(SHOP, [container(2).reached(|it| (it.public, it.private) = (Some(false), Some(true)))]);
    assert_says(&deployment.warnings[0], "is public, and is to be not public");
    assert!(matches!(deployment.progress, Progress::Waiting(_)) && world.balancer_states() == "web removable");

    world.pass(job("LoadBalancerMaintainer"));
    assert_eq!((world.balancer_states(), world.balancers.all().count()), ("".into(), 0));
    world.settle();
    assert!(!world.balancer(WEB).exposure.public && world.routed(WEB) == "h01-1 h02-1");
}

#[test]
fn with_routing_deactivated_it_is_active_and_empty_from_the_next_deployment() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    world.set_flag("deactivate-routing", json!(true));
    world.redeploy(SHOP);
    world.settle();
    world.wait_minutes(2);
    assert_eq!((world.balancer_states(), world.routed(WEB)), ("web active".into(), "".into()));
}

#[test]
fn that_of_a_removed_application_is_emptied_and_after_an_hour_deleted() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    world.remove_application(SHOP);
    world.wait_minutes(58);
    assert_eq!((world.balancer_states(), world.routed(WEB)), ("web inactive".into(), "".into()));
    world.wait_minutes(2);
    assert_eq!((world.balancer_states(), world.balancers.all().count()), ("".into(), 0));
}

#[test]
fn an_application_that_comes_back_in_time_has_its_old_one() {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [container(2)]);
    let before = world.balancer(WEB).instance.clone();
    world.remove_application(SHOP);
    world.skip_minutes(HOUR);
    world.prepare(SHOP, [container(2)]);
    world.settle();
    assert_eq!(world.balancer_states(), "web inactive");
    world.activate(SHOP).unwrap();
    assert_eq!((world.balancer_states(), world.balancer(WEB).instance.clone()), ("web active".into(), before));
}

#[test]
fn one_that_is_never_activated_is_inactive_after_an_hour_and_gone_after_two() {
    let mut world = World::balancing();
    world.prepare(SHOP, [container(2)]);
    world.settle();
    world.wait_minutes(HOUR);
    assert_eq!(world.balancer_states(), "web inactive");
    world.wait_minutes(HOUR);
    assert_eq!((world.balancer_states(), world.balancers.all().count()), ("".into(), 0));
}

#[test]
fn the_pool_gives_its_oldest_and_uses_no_slot_for_a_failed_attempt() {
    let mut world = World::balancing();
    world.set_flag("pre-provisioned-lb-count", json!(2));
    world.settle();
    assert_eq!(world.deploy(SHOP, [container(2)]).progress, Progress::Active);
    assert_eq!(world.balancer(WEB).seed, ":infrastructure:pre-provision:default:1:");

    world.set_flag("pre-provisioned-lb-count", json!(0));
    world.settle();
    assert_eq!((world.balancer_states(), world.balancers.all().count()), ("web active".into(), 1));

    world.set_flag("pre-provisioned-lb-count", json!(1));
    world.balancers.failures = 100;
    world.settle();
    world.balancers.failures = 0;
    world.wait_minutes(2);
    assert_eq!(world.balancer_states(), "3 active, web active");
}

#[test]
fn a_shared_layer_cannot_be_private_and_a_zone_without_a_service_only_warns() {
    let mut world = World::balancing().configured(|it| it.balancing.service = Some(BalancerService::Shared));
    let private = || [container(2).reached(|it| it.private = Some(true))];
    assert!(matches!(world.try_deploy(SHOP, private()), Err(DeployError::Invalid { .. })));
    assert_says(&World::with_hosts(2).deploy(SHOP, private()).warnings[0], "it gets no endpoint");
}
