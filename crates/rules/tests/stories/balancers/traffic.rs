//! Which nodes of a managed cluster get traffic.

use rules::health::Report;
use rules::orchestrator;

use super::WEB;
use crate::harness::*;

const DB: &str = "shop:search:default:db";

fn serving(cluster: Cluster) -> World {
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [cluster.managed()]);
    world.hear("h01-1 h02-1 h03-1", Report::HEALTHY);
    world.settle();
    world
}

fn may_stop(world: &World, hostname: &str) -> Result<(), String> {
    orchestrator::may_stop_now(&world.zone, [&world.node(hostname)]).map_err(|denial| denial.to_string())
}

#[test]
fn a_node_gets_traffic_only_once_it_is_healthy() {
    let mut world = serving(container(4));
    world.hear("h04-1", BEHIND);
    world.settle();
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1");
    world.hear("h04-1", Report::HEALTHY);
    world.settle();
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1 h04-1");
}

#[test]
fn a_node_that_is_suspended_is_not_stopped_until_it_is_out_and_its_connections_have_had_their_time() {
    let mut world = serving(container(3));
    world.ask("h01-1").unwrap();
    world.balancers.failures = 100;
    world.wait_minutes(5);
    assert_says(may_stop(&world, "h01-1").unwrap_err(), "it is leaving the load balancer");

    world.balancers.failures = 0;
    world.pass(job("LoadBalancerMaintainer"));
    assert!(may_stop(&world, "h01-1").is_err() && world.routed(WEB) == "h02-1 h03-1 (h01-1)");
    world.wait_minutes(1);
    assert!(may_stop(&world, "h01-1").is_ok() && world.routed(WEB) == "h02-1 h03-1");

    world.resume("h01-1");
    world.hear("h01-1", Report::HEALTHY);
    world.settle();
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1");
}

#[test]
fn a_retired_node_serves_until_its_replacement_does_and_is_released_once_it_is_out() {
    let mut world = serving(container(3));
    world.retire("h01");
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1");
    world.hear("h04-1", Report::HEALTHY);
    world.pass(job("LoadBalancerMaintainer"));
    world.pass(job("RetiredExpirer"));
    assert_eq!((world.routed(WEB), world.states("h01-1")), ("h02-1 h03-1 h04-1 (h01-1)".into(), "active".into()));
    world.wait_minutes(1);
    assert_eq!((world.routed(WEB), world.states("h01-1")), ("h02-1 h03-1 h04-1".into(), "parked".into()));
}

#[test]
fn an_endpoint_for_the_primary_follows_the_role_and_cuts_the_old_one_off_at_once() {
    let mut world = serving(content(3).reached(|it| it.role = Some(the("primary"))));
    let primary = || Report { role: Some(the("primary")), ..Report::HEALTHY };
    assert_eq!(world.routed(DB), "");
    world.hear("h02-1", primary());
    world.settle();
    assert_eq!(world.routed(DB), "h02-1");
    world.hear("h02-1", Report::HEALTHY);
    world.hear("h03-1", primary());
    world.settle();
    assert_eq!(world.routed(DB), "h03-1");
    world.hear("h01-1", primary());
    assert_eq!(rules::balancing::reals(&world.zone, world.zone.balancers().next().unwrap()), [].into());
}

#[test]
fn a_cluster_has_one_endpoint_for_writes_and_one_for_reads_which_a_retired_replica_leaves() {
    let endpoint = |name, role| (the(name), types::Endpoint { role: Some(the(role)), ..Default::default() });
    let endpoints = [endpoint("writes", "primary"), endpoint("reads", "replica")];
    let mut world = World::balancing();
    world.deploy_and_settle(SHOP, [content(3).managed().with(|it| it.endpoints = endpoints.into())]);
    let with_role = |role| Report { role: Some(the(role)), safe_to_stop: true, ..Report::HEALTHY };
    let routed = |world: &World| ["writes", "reads"].map(|name| world.routed(&format!("shop:search:default:{name}")));
    world.hear("h01-1", with_role("primary"));
    world.hear("h02-1 h03-1", with_role("replica"));
    world.settle();
    assert_eq!(routed(&world), ["h01-1", "h02-1 h03-1"]);
    world.retire("h03-1");
    world.settle();
    world.hear("h04-1", with_role("replica"));
    world.settle();
    assert_eq!(routed(&world), ["h01-1", "h02-1 h04-1 (h03-1)"]);
}

#[test]
fn a_primary_that_is_suspended_keeps_its_traffic_only_if_a_hook_will_hand_the_role_over() {
    let cluster = content(3).reached(|it| it.role = Some(the("primary")));
    let with_hook = cluster.clone().listening_on(8080).with(|it| {
        let run = it.run.get_or_insert_default();
        run.image = Some(the("db:1"));
        run.hooks.before_stop = all("hand-over");
    });
    for (cluster, routed) in [(with_hook, "h02-1"), (cluster, "(h02-1)")] {
        let mut world = serving(cluster);
        world.hear("h02-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
        world.settle();
        world.ask("h02-1").unwrap();
        world.settle();
        assert_eq!(world.routed(DB), routed);
    }
}

#[test]
fn a_restart_of_the_server_takes_no_node_out() {
    let mut world = serving(container(3));
    world.restart();
    world.wait_minutes(2);
    assert_eq!(world.routed(WEB), "h01-1 h02-1 h03-1");
}

#[test]
fn its_nodes_admit_the_load_balancers_networks_to_the_port_that_it_serves() {
    let world = serving(container(3).listening_on(8080));
    let node = world.node("h01-1");
    assert_eq!(rules::acl::acl(&world.zone, &node).networks.get(&the("192.0.2.0/24")), Some(&vec![8080]));
}

/// A database on AWS whose primary is h01-1. Its third host has no firewall.
fn on_aws(from: &[&str]) -> World {
    let mut world = World::balancing().configured(|it| it.balancing.service = Some(types::BalancerService::Aws));
    let cluster = content(3).managed().reached(|it| it.role = Some(the("primary"))).listening_on(8080).with(|it| {
        let run = it.run.get_or_insert_default();
        run.image = Some(the("db:1"));
        run.ports.values_mut().for_each(|port| port.from = from.iter().map(|it| the(it)).collect());
    });
    world.deploy_and_settle(SHOP, [cluster]);
    world.hear("h02-1 h03-1", Report::HEALTHY);
    world.hear("h01-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
    world.settle();
    for host in ["h01", "h02"] {
        world.attempt(|draft| rules::agents::note_firewall(draft, &the(host), true)).unwrap();
    }
    world.settle();
    world
}

/// The reals, the standbys, and the nodes whose firewalls admit the load balancer.
fn targets(world: &World) -> [String; 3] {
    let standbys = world.balancers.all().flat_map(|spec| &spec.standbys).map(|it| &it.hostname);
    let admits = |name: &&str| !rules::acl::acl(&world.zone, &world.node(name)).networks.is_empty();
    [world.routed(DB), spaced(standbys), spaced(["h01-1", "h02-1", "h03-1"].into_iter().filter(admits))]
}

#[test]
fn on_aws_members_are_registered_before_they_have_the_role_and_only_its_holder_lets_the_load_balancer_in() {
    let mut world = on_aws(&[]);
    assert_eq!(targets(&world), ["h01-1", "h02-1", "h01-1"]);
    world.hear("h01-1", Report::HEALTHY);
    world.hear("h02-1", Report { role: Some(the("primary")), ..Report::HEALTHY });
    world.settle();
    assert_eq!(targets(&world), ["h02-1", "h01-1", "h02-1"]);
}

#[test]
fn a_member_whose_port_is_open_to_the_load_balancer_anyway_is_no_standby() {
    assert_eq!(targets(&on_aws(&["192.0.0.0/16"]))[1], "");
}
