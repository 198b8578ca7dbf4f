//! The applications that hosts, config servers and proxies belong to.

use rules::deployment::DeployError;
use rules::jobs::WorkQueue;
use types::{NodeType, Profile};
use zone::Removal;

use crate::harness::*;

const ROUTING: &str = "infrastructure.routing.default";

fn routing(version: &str) -> [Cluster; 1] {
    [container(0).named("routing").version(version)]
}

/// Ready proxies, named from `p01`.
fn with_proxies(count: usize) -> World {
    let mut world = World::new();
    world.commission((1..=count).map(|number| machine(&format!("p{number:02}"), NodeType::Proxy, "")));
    world
}

fn set_target_of_hosts(world: &mut World, version: &str) {
    world.run(|draft| draft.control_mut().target_versions.insert(NodeType::Host, the(version)));
}

fn wanted_versions(world: &World, hostnames: &str) -> String {
    spaced(hostnames.split_whitespace().map(|hostname| world.allocation(hostname).cluster.version.clone()))
}

#[test]
fn hosts_belong_to_the_zones_own_tenant_whose_applications_nobody_else_may_touch() {
    for (profile, id) in
        [(Profile::Generic, "infrastructure.tenant-host.default"), (Profile::Vespa, "hosted-vespa.tenant-host.default")]
    {
        let mut world = World::of(profile, Default::default()).and_hosts(2, host());
        assert_eq!(world.node("h01").owner(), Some(&the(id)));
        assert_eq!(world.try_deploy(id, [container(2)]), Err(DeployError::Infrastructure(the(id))));
        assert!(world.attempt(|draft| rules::deployment::remove(draft, &the(id), &[].into())).is_err());
    }
}

#[test]
fn a_pass_with_nothing_to_do_commits_nothing() {
    for mut world in [World::new(), World::with_hosts(3)] {
        world.provision_infrastructure();
        assert!(world.changes.is_empty());
    }
}

#[test]
fn a_new_host_takes_the_lowest_index_that_is_free() {
    let mut world = World::with_hosts(3);
    world.must(Fail, "h01 h02");
    world.must(Remove, "h02");
    world.add_hosts(2, host());
    assert_eq!(["h04", "h05"].map(|host| world.allocation(host).index), [1, 3]);
}

#[test]
fn a_config_server_waits_for_its_host_and_starts_with_it() {
    let mut world = World::new();
    world.add([machine("box", NodeType::ConfigHost, "10.1.0.1"), child("cfg", NodeType::Config, "box", "")]).unwrap();
    world.must(Ready, "cfg");
    world.provision_infrastructure();
    assert_eq!(world.states("box cfg"), "provisioned reserved");

    world.must(Ready, "box");
    assert_eq!(world.states("box cfg"), "active active");
}

#[test]
fn controllers_are_deployed_in_a_controller_zone_and_tenant_hosts_in_any_other() {
    for (controller, expected) in [(false, "ready active"), (true, "active ready")] {
        let mut world = World::new().configured(|it| it.controller = controller).and_hosts(1, host());
        world.commission([machine("ctl", NodeType::Controller, "")]);
        world.provision_infrastructure();
        assert_eq!(world.states("ctl h01"), expected);
    }
}

#[test]
fn hosts_retire_all_at_once_and_come_back_when_the_request_is_withdrawn() {
    let mut world = World::with_hosts(3);
    world.must(Retire, "h01 h02");
    assert!(WorkQueue::new(job("InfrastructureProvisioner"), world.zone.settings()).note(&world.zone, &world.changes));
    world.provision_infrastructure();
    assert_eq!(world.indices("tenant-host"), "(0) (1) 2");

    world.patch("h01", |it| it.want_to_retire = Some(false)).unwrap();
    world.provision_infrastructure();
    assert_eq!(world.indices("tenant-host"), "0 (1) 2");
}

#[test]
fn a_deployment_wakes_the_provisioner_only_if_it_empties_a_failing_host() {
    let mut world = World::with_hosts(2);
    world.deploy(SHOP, [content(1)]);
    assert!(!WorkQueue::new(job("InfrastructureProvisioner"), world.zone.settings()).note(&world.zone, &world.changes));

    world.must(Fail, "h01");
    world.redeploy(SHOP);
    assert!(WorkQueue::new(job("InfrastructureProvisioner"), world.zone.settings()).note(&world.zone, &world.changes));
}

#[test]
fn a_config_server_that_has_left_is_not_taken_back() {
    let mut world = World::new();
    world.commission([machine("cfg", NodeType::Config, "")]);
    world.must(LetGo(Removal::KeepData), "cfg");
    world.provision_infrastructure();
    world.provision_infrastructure();
    assert_eq!(world.states("cfg"), "inactive");
}

#[test]
fn the_first_version_in_use_stays_the_target_when_the_server_is_upgraded() {
    let world = World::new().configured(|it| it.own_version = the("1")).and_hosts(1, host());
    let mut world = world.configured(|it| it.own_version = the("2")).and_hosts(1, host());
    world.provision_infrastructure();
    assert_eq!(wanted_versions(&world, "h01 h02"), "1.0.0 1.0.0");
}

#[test]
fn a_new_target_reaches_every_host_even_if_one_joins_before_the_next_pass() {
    let mut world = World::with_hosts(2);
    set_target_of_hosts(&mut world, "7");
    world.commission([machine("a-first-by-name", NodeType::Host, "")]);
    world.provision_infrastructure();
    assert_eq!(wanted_versions(&world, "a-first-by-name h01 h02"), "7.0.0 7.0.0 7.0.0");
}

#[test]
fn hosts_follow_the_zones_tenant_when_that_is_renamed() {
    let mut world = World::with_hosts(2).configured(|it| it.infrastructure_tenant = the("platform"));
    world.add_hosts(1, host());
    world.provision_infrastructure();
    assert_eq!(world.zone.nodes_of(&the("platform.tenant-host.default")).count(), 3);
}

#[test]
fn proxies_wait_for_their_owner_who_gets_them_all() {
    let mut world = with_proxies(2);
    world.provision_infrastructure();
    assert_eq!(world.states("p01 p02"), "ready ready");
    assert_eq!(world.try_deploy(ROUTING, [container(2).named("routing")]), Err(DeployError::Routing));

    world.prepare(ROUTING, routing("1"));
    assert_eq!(world.states("p01 p02"), "reserved reserved");
    world.activate(ROUTING).unwrap();
    assert_eq!(world.indices("routing"), "0 1");
    world.redeploy(ROUTING);
    assert!(world.changes.is_empty());
}

#[test]
fn proxies_retire_together_and_leave_when_they_are_let_go() {
    let mut world = with_proxies(11);
    let leaving = "p01 p02 p03 p04 p05";
    world.deploy(ROUTING, routing("1"));
    world.must(RetireQuietly, leaving);
    world.redeploy(ROUTING);
    assert_eq!(world.indices("routing"), "(0) (1) (2) (3) (4) 5 6 7 8 9 10");

    world.must(LetGo(Removal::KeepData), leaving);
    world.redeploy(ROUTING);
    assert_eq!(world.indices("routing"), "5 6 7 8 9 10");
    assert_eq!(world.states(leaving), spaced(["dirty"; 5]));
}

#[test]
fn a_proxy_that_missed_an_upgrade_catches_up_at_the_next_deployment() {
    let mut world = with_proxies(2);
    world.deploy(ROUTING, routing("1"));
    world.must(Park, "p02");
    world.deploy(ROUTING, routing("2"));
    world.must(Reactivate, "p02");
    world.redeploy(ROUTING);
    assert_eq!(wanted_versions(&world, "p01 p02"), "2.0.0 2.0.0");
}

#[test]
fn without_proxies_there_is_no_routing_application() {
    let mut world = with_proxies(1);
    world.deploy(ROUTING, routing("1"));
    world.must(Fail, "p01");
    assert_eq!(world.redeploy(ROUTING).members, []);
    assert_eq!(world.zone.application(&the(ROUTING)), None);
}

#[test]
fn a_large_fleet_takes_a_new_version_in_several_commits_and_none_is_left_with_one_that_was_withdrawn() {
    let mut world = World::new();
    world.commission((1..=300).map(|number| machine(&format!("h{number:03}"), NodeType::Host, "")));
    set_target_of_hosts(&mut world, "8.1");
    world.provision_infrastructure();
    assert_eq!(wanted_versions(&world, "h250 h251"), format!("8.1.0 {}", world.zone.settings().own_version));
    world.settle();
    assert_eq!(wanted_versions(&world, "h001 h300"), "8.1.0 8.1.0");

    set_target_of_hosts(&mut world, "8.2");
    world.provision_infrastructure();
    set_target_of_hosts(&mut world, "8.1");
    world.settle();
    assert_eq!(world.zone.members_without(NodeType::Host, &the("8.1")).count(), 0);
}
