//! Deployments that buy their hosts.

use std::sync::Arc;

use rules::buying::CannotBuy;
use rules::deployment::{self, DeployError, Mode, Progress};
use rules::health::Report;
use serde_json::json;
use types::{Architecture, NodeType, Sharing, Span};
use zone::Document;

use crate::harness::*;

fn cannot_buy(world: &mut World, id: &str, cluster: Cluster) -> CannotBuy {
    match world.try_deploy(id, [cluster]) {
        Err(DeployError::CannotBuy { cause, .. }) => *cause,
        other => panic!("expected a refusal to buy, and got {other:?}"),
    }
}

fn sharing_of(world: &World, hostname: &str) -> Sharing {
    world.node(hostname).site.purchase.as_ref().unwrap().sharing
}

#[test]
fn an_empty_zone_buys_a_host_for_each_node_and_finishes_the_deployment_automatically() {
    let mut world = World::buying();
    let deployment = world.deploy(SHOP, [content(2)]);
    assert!(matches!(deployment.progress, Progress::Waiting(awaited) if awaited.hosts.len() == 2));
    assert_eq!(deployment.cost_change.change_per_hour(&world.zone), quantity(2.0));
    assert_eq!((world.census(NodeType::Tenant), world.cloud.instances().count()), ("2 reserved".into(), 0));

    world.work();
    assert_eq!((world.indices("db"), world.fleet()), ("0 1".into(), "2 small".into()));
    world.assert_bill_matches();
}

#[test]
fn a_second_application_shares_the_hosts_and_an_exclusive_third_gets_its_own() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2)]);
    world.deploy(CART, [container(2)]);
    world.deploy(BANK, [container(2).exclusive()]);
    assert_eq!(world.names(NodeType::Tenant), "host100-1 host100-2 host101-1 host101-2 host102-1 host103-1");
    assert_eq!(world.node("host102.zone.internal").site.exclusive_to, Some(the(BANK)));
    assert_eq!([HOST, "host102.zone.internal"].map(|it| sharing_of(&world, it)), [Sharing::Shared, Sharing::Exclusive]);
}

#[test]
fn an_exclusive_cluster_that_shrinks_its_nodes_moves_and_its_plan_says_what_that_costs() {
    let mut world = World::buying();
    world.deploy(SHOP, [content(2).exclusive().of("40/80/100")]);
    world.work();
    let bill = world.deploy(SHOP, [content(2).exclusive().of("20/60/50")]).cost_change;
    assert_eq!((bill.bought.len(), bill.freed.len()), (2, 2));
    assert_eq!(bill.change_per_hour(&world.zone).as_f64(), -2.0);
    world.work();
    assert_eq!((world.fleet(), world.indices("db")), ("2 small".into(), "2 3".into()));
}

#[test]
fn where_hosts_are_not_shared_a_node_must_fill_a_flavor_and_an_exclusive_one_is_its_first_user() {
    let mut world = World::buying().configured(|it| it.cloud.host_sharing = false);
    assert_says(cannot_buy(&mut world, SHOP, content(1).of("20/64/100")), "the nearest is small");
    world.set_flag("preprovision-capacity", json!([{"vcpu": 24, "memoryGb": 64, "diskGb": 100}]));
    world.work();

    world.deploy(BANK, [content(1).of("24/64/100").exclusive()]);
    assert_eq!(world.node("host101.zone.internal").site.provisioned_for, Some(the(BANK)));
    assert_eq!(world.deploy(SHOP, [content(1).of("24/64/100")]).progress, Progress::Active);
    assert_eq!(world.node(HOST).site.exclusive_to, Some(the(SHOP)));
}

#[test]
fn a_shared_host_for_one_type_of_cluster_carries_no_other_and_no_more_nodes_than_it_is_for() {
    let mut world = World::buying().configured(|it| it.cloud.host_sharing = false);
    let size = json!({"vcpu": 48, "memoryGb": 128, "diskGb": 1000, "bandwidthGbps": 10, "containers": 2,
        "diskSpeed": "fast", "storageType": "local", "architecture": "x86_64", "clusterType": "admin"});
    world.set_flag("shared-host", json!({"resources": [size]}));
    for id in [SHOP, CART, BANK] {
        world.deploy(id, [admin(1)]);
    }
    assert_eq!(world.names(NodeType::Tenant), "host100-1 host100-2 host101-1");
    world.deploy("shop.web.default", [container(1).of("24/64/100")]);
    assert_eq!(world.fleet(), "2 large, 1 small");
}

#[test]
fn isolated_containers_get_hosts_of_their_own() {
    let mut world = World::buying().configured(|it| it.cloud.isolate_containers = true);
    world.deploy(SHOP, [content(1)]);
    world.deploy(BANK, [container(1)]);
    assert_eq!(world.node("host101.zone.internal").site.exclusive_to, Some(the(BANK)));
}

#[test]
fn a_flavor_whose_overhead_leaves_a_node_too_little_is_passed_over() {
    let mut world = World::buying().configured(|it| {
        it.cloud.overhead = amounts("0/16");
        it.limits.least_real_node = amounts("0/7");
    });
    world.deploy(SHOP, [content(1)]);
    assert_eq!(world.fleet(), "1 large");
}

#[test]
fn hosts_are_bought_in_the_applications_account_which_changes_only_by_removing_it() {
    let mut world = World::buying().configured(|it| it.cloud.allow_enclave = true);
    let deploy_in = |world: &mut World, account| {
        let account = Some(the(account));
        let host_ttl = Some(Span::from_hours(1));
        let document = Arc::new(Document { account, host_ttl, ..Document::clone(&document([content(2)])) });
        world.attempt(|draft| deployment::deploy(draft, &the(SHOP), document, Mode::Converge))
    };
    deploy_in(&mut world, "000000000000").unwrap();
    world.work();
    assert!(matches!(deploy_in(&mut world, "100000000000"), Err(DeployError::OtherAccount(_))));

    world.remove_application(SHOP);
    world.work();
    deploy_in(&mut world, "100000000000").unwrap();
    world.work();
    let accounts = |world: &World| {
        let mut all = Vec::from_iter(world.cloud.running().map(|it| it.order.account.clone().unwrap()));
        all.sort();
        all.dedup();
        spaced(all)
    };
    assert_eq!((world.fleet(), accounts(&world)), ("4 small".into(), "aws:000000000000 aws:100000000000".into()));
    world.work_for(2, 3600);
    assert_eq!(accounts(&world), "aws:100000000000");
}

#[test]
fn hosts_are_spread_over_the_failure_domains_or_bought_in_their_groups() {
    let mut world = World::buying().in_domains("a b c");
    world.deploy(SHOP, [content(3)]);
    world.deploy(BANK, [content(4).in_groups(2).a_domain_per_group().named("ledger")]);
    world.work();
    assert_eq!([world.domains("db"), world.domains("ledger")], ["a b c", "a a | b b"]);
    assert_eq!(cannot_buy(&mut world, CART, content(4).at_most_per_domain(1)), CannotBuy::TooFewDomains);
}

#[test]
fn buying_is_throttled_once_more_than_a_days_share_has_been_bought() {
    let mut world = World::buying();
    world.is_large = true;
    world.set_flag("max-hosts-per-hour", json!(10));
    world.deploy(SHOP, [container(240).of("24/64/100")]);
    world.deploy(CART, [container(1)]);
    assert_eq!(cannot_buy(&mut world, BANK, container(2)), CannotBuy::Throttled(240));
    world.skip_minutes(DAY + 1);
    world.deploy(BANK, [container(2)]);
}

#[test]
fn nothing_is_bought_past_the_caps_and_a_retirement_request_then_waits() {
    let mut world =
        World::buying().with_terms(|it| (it.max_hosts, it.max_cost_per_hour) = (Some(2), Some(quantity(3.0))));
    assert_says(cannot_buy(&mut world, SHOP, content(3)), "cloud.max_hosts is 2");
    assert_says(cannot_buy(&mut world, SHOP, content(2).of("40/8/50")), "would cost $4.00 an hour");
    world.deploy(SHOP, [content(2)]);
    world.work();
    world.retire(HOST);
    assert_eq!((world.indices("db"), world.fleet()), ("0 1".into(), "2 small".into()));
}

#[test]
fn a_cluster_that_runs_an_image_gets_x86_64_and_with_data_keeps_its_architecture() {
    let mut world = World::buying().configured(|settings| {
        let (name, mut cheap) = flavor("arm", "24/64/100/10", 0.5);
        cheap.resources.hardware.architecture = Architecture::Arm64;
        settings.flavors.insert(name, cheap);
    });
    world.deploy(BANK, [content(1)]);
    world.deploy(SHOP, [content(1).listening_on(80)]);
    world.work();
    assert_eq!(world.fleet(), "1 arm, 1 small");
    let moved = content(1).listening_on(80).with(|it| it.size.hardware.architecture = Architecture::Arm64);
    assert_says(world.try_deploy(SHOP, [moved]).unwrap_err(), "never mixes architectures");
}

#[test]
fn reservations_last_while_hosts_are_awaited_and_every_redeployment_uses_the_accepted_document() {
    let mut world = World::buying();
    world.deploy(SHOP, [content(2).replicated()]);
    world.work();
    world.deploy(SHOP, [content(3).replicated()]);
    world.hear("host100-1.zone.internal", Report::DOWN);
    world.wait_minutes(30);
    assert_eq!(world.census(NodeType::Tenant), "2 reserved, 2 active");
    assert_says(world.obstacle(job("NodeFailer"), "host100-1.zone.internal"), "waits for 2 hosts");

    world.work();
    assert_eq!(world.census(NodeType::Tenant), "3 active, 1 failed");
}

#[test]
fn a_node_whose_replacement_cannot_be_had_is_not_failed_later() {
    let mut world = World::buying();
    world.deploy(SHOP, [content(2).managed()]);
    world.work();
    world.cloud.conditions.sold_out = all("small large");
    world.hear("host100-1.zone.internal", Report::DOWN);
    world.wait_minutes(11);
    world.hear("host100-1.zone.internal", Report::HEALTHY);
    world.cloud.conditions.sold_out.clear();
    world.work_for(3, 3600);
    assert_eq!((world.indices("db"), world.application(SHOP).refusal.clone()), ("0 1".into(), None));
}

#[test]
fn a_quorum_buys_the_host_of_one_member_at_a_time() {
    let mut world = World::buying();
    world.deploy(SHOP, [content(3).quorum()]);
    world.work();
    assert_eq!(world.deploy(SHOP, [content(5).quorum()]).cost_change.bought.len(), 1);
    world.work();
    assert_eq!(world.indices("db"), "0 1 2 3 4");
}

#[test]
fn children_get_their_addresses_together_with_their_host_which_cannot_be_readied_before() {
    let mut world = World::buying().with_terms(|it| it.node_addresses = 2);
    for id in [SHOP, CART, BANK] {
        world.deploy(id, [container(1)]);
    }
    assert_says(world.refuses(Ready, HOST), "yet to give its addresses");
    world.pass(job("HostResumeProvisioner"));
    let children = ["host100-1.zone.internal", "host100-2.zone.internal"].map(|it| world.node(it).addresses[0]);
    assert_eq!((world.node(HOST).site.pool.addresses.as_slice(), world.fleet()), (&children[..], "2 small".into()));
}

#[test]
fn a_host_is_not_delivered_until_dns_has_just_its_address() {
    let mut world = World::buying().configured(|settings| settings.verifies_dns = true);
    world.deploy(SHOP, [content(1)]);
    let has_address = |world: &World| !world.node(HOST).addresses.is_empty();
    world.work_for(3, 60);
    assert!(!has_address(&world));

    let mut twin = world.clone().configured(|settings| settings.verifies_dns = false);
    twin.work_for(3, 60);
    let records =
        |addresses: &[_]| types::balancer::Records { addresses: addresses.iter().copied().collect(), canonical: None };
    world.dns.insert(the(HOST), records(&addresses("192.0.2.9")));
    world.work_for(3, 60);
    assert!(!has_address(&world));
    world.dns.insert(the(HOST), records(&twin.node(HOST).addresses));
    world.work_for(3, 60);
    assert_eq!(world.indices("db"), "0");
}

#[test]
fn a_node_that_has_its_host_to_itself_gets_more_disk_where_it_is() {
    let mut world = World::buying().configured(|settings| {
        settings.cloud.host_sharing = false;
        settings.flavors.values_mut().for_each(|it| it.resources.hardware.storage_type = types::StorageType::Remote);
    });
    world.deploy(SHOP, [content(2).of("24/64/50")]);
    world.work();
    world.deploy(SHOP, [content(2).of("24/64/80")]);
    world.work();
    assert_eq!((world.indices("db"), world.sizes("db")), ("0 1".into(), "24/64/80 24/64/80".into()));
    assert_eq!(Vec::from_iter(world.cloud.instances().map(|it| it.order.disk_gb)), [quantity(80.0); 2]);
}

#[test]
fn spot_hosts_are_only_for_stateless_clusters_that_ask() {
    let mut world = World::buying().configured(|settings| {
        let (name, mut spot) = flavor("spot", "24/64/100/10", 0.3);
        spot.resources.hardware.market = types::Market::Spot;
        settings.flavors.insert(name, spot);
    });
    let on_spot = |cluster: Cluster| cluster.with(|it| it.size.hardware.market = types::Market::Any);
    assert_says(world.try_deploy(SHOP, [on_spot(content(2))]).unwrap_err(), "spot hosts can all be taken back");
    world.deploy(SHOP, [on_spot(container(2))]);
    world.work();
    world.deploy(CART, [container(2)]);
    assert_eq!(world.fleet(), "2 small, 2 spot");
}

#[test]
fn a_bought_machine_that_measures_far_below_its_flavor_is_not_put_in_service() {
    for (memory_gb, is_usable) in [(60.0, true), (8.0, false)] {
        let mut world = World::buying();
        world.deploy(SHOP, [container(1)]);
        world.settle();
        let facts = rules::inventory::StatedHost { memory_gb: Some(quantity(memory_gb)), ..Default::default() };
        world.attempt(|draft| rules::agents::enrol(draft, &the(HOST), facts, [1; 32], true)).unwrap();
        assert_eq!(world.attempt(|draft| Ready.apply(draft, &the(HOST))).is_ok(), is_usable);
    }
}

#[test]
fn a_host_whose_flavor_has_left_the_catalog_is_not_free() {
    let mut world = World::buying();
    world.deploy(SHOP, [container(2)]);
    world.work();
    let world = world.configured(|settings| drop(settings.flavors.remove(&the::<types::FlavorName>("small"))));
    assert_eq!(world.zone.cost_per_hour(), quantity(4.0));
}
