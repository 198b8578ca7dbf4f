//! What one tenant can take from the zone, and the mistakes that are refused.

use rules::secrets;
use serde_json::{Value, json};
use zone::SecretId;

use crate::harness::*;

fn running(run: Value) -> Cluster {
    container(1).with(|it| it.run = serde_json::from_value(run).unwrap())
}

fn set_secret(world: &mut World, application: &str, name: &str) -> Result<(), secrets::SecretError> {
    let id = SecretId { application: the(application), name: the(name) };
    let sealed = vec![0; secrets::LARGEST_SECRET];
    world.attempt(|draft| secrets::set(draft, id, sealed, false))
}

fn with_budget(world: World, dollars: f64) -> World {
    world.configured(|settings| settings.quotas.general.budget_per_hour = Some(quantity(dollars)))
}

#[test]
fn a_run_table_is_bounded_in_what_it_expands_to_and_in_how_long_it_holds_its_host() {
    let mut world = World::with_hosts(1);
    set_secret(&mut world, SHOP, "key").unwrap();
    let cases = [
        (json!({"files": {"keys": "{{secret.key}}".repeat(200)}}), "fewer placeholders"),
        (json!({"env": {"A": "{{folder.data}}".repeat(10_000)}}), "fewer placeholders"),
        (json!({"stop_timeout": "30d"}), "run.stop_timeout may be 1h"),
        (json!({"hooks": {"timeout": "30d"}}), "run.hooks.timeout may be 6h"),
        (json!({"ulimits": {"nproc": -1}}), "ulimit nproc"),
    ];
    for (mut run, words) in cases {
        run["image"] = json!("db");
        assert_says(world.try_deploy(SHOP, [running(run)]).unwrap_err(), words);
    }
    world.deploy(SHOP, [running(json!({"image": "db", "files": {"keys": "{{secret.key}}".repeat(100)}}))]);
}

#[test]
fn the_secrets_of_an_application_and_of_a_tenant_are_bounded_and_can_still_be_replaced() {
    let mut world = World::new();
    assert_eq!((0..).take_while(|n| set_secret(&mut world, SHOP, &format!("key{n}")).is_ok()).count(), 15);
    set_secret(&mut world, SHOP, "key0").unwrap();
    let others = (0..).take_while(|n| set_secret(&mut world, &format!("shop.app{n}.default"), "key").is_ok()).count();
    assert_eq!(15 + others, 504);
    set_secret(&mut world, BANK, "key").unwrap();
}

#[test]
fn an_exclusive_node_counts_as_its_whole_host() {
    let mut world = with_budget(World::with_hosts(10), 10.0);
    assert_says(world.try_deploy(SHOP, [container(10).exclusive()]).unwrap_err(), "its budget is $10");
    world.deploy(SHOP, [container(10)]);
}

#[test]
fn small_nodes_count_as_the_hosts_that_are_bought_for_them() {
    let mut world = with_budget(World::buying(), 4.0);
    assert_says(world.try_deploy(SHOP, [container(5).of("0.5/4/10")]).unwrap_err(), "to $5.00 an hour");
    world.deploy(SHOP, [container(4).of("0.5/4/10")]);
}

#[test]
fn names_that_differ_only_in_letter_case_are_a_mistake() {
    let mut world = World::with_hosts(1);
    assert_says(world.try_deploy(SHOP, [container(1), container(1).named("WEB")]).unwrap_err(), "letter case");
    world.deploy(SHOP, [container(1)]);
    assert_says(world.try_deploy(SHOP, [container(1).named("Web")]).unwrap_err(), "letter case");
    for id in ["shop.Search.default", "Shop.search.default"] {
        assert_says(world.try_deploy(id, [container(1)]).unwrap_err(), "letter case");
    }
    world.deploy("Acme.orders.default", [container(1)]);
    assert_says(world.try_deploy("acme.orders.default", [container(1)]).unwrap_err(), "letter case");
    assert_eq!(rules::names::resolve(&world.zone, "0.web.default.orders.acme").map(drop), Some(()));
}

#[test]
fn small_nodes_pay_for_the_bandwidth_and_the_addresses_that_they_take() {
    let small = |gbps: f64| {
        container(1).of("0.01/0.1/1").with(|it| {
            it.size.least.bandwidth_gbps = quantity(gbps);
            it.size.most = it.size.least;
        })
    };
    let mut world = with_budget(World::new().and_hosts(1, host().pool(4)), 0.0);
    let whole = world.zone.settings().prices.of(&world.node("h01").resources).as_f64();
    world = with_budget(world, 0.6 * whole);
    let all = world.node("h01").resources.amounts.bandwidth_gbps.as_f64();
    assert_says(world.try_deploy(SHOP, [small(all)]).unwrap_err(), "budget");
    let named = |names: &[&str]| Vec::from_iter(names.iter().map(|name| small(0.001).named(name)));
    world.deploy(SHOP, named(&["a", "b"]));
    assert_says(world.try_deploy(SHOP, named(&["a", "b", "c"])).unwrap_err(), "budget");
}

#[test]
fn failures_that_a_tenant_reports_take_it_no_further_than_twice_its_budget() {
    let world = World::with_hosts(12).configured(|it| it.gate.trust_unmanaged_content = false);
    let price = world.zone.settings().prices.of(&world.node("h01").resources).as_f64();
    let mut world = with_budget(world, 2.1 * price);
    world.deploy(
        SHOP,
        [content(2).replicated().exclusive().with(|it| it.disruption.keep_data = Some(types::Span::NEVER))],
    );
    for _ in 0..5 {
        let active = Vec::from_iter(
            world.zone.nodes_of(&the(SHOP)).filter(|it| it.is_active()).map(|it| it.hostname.to_string()),
        );
        world.hear(&active.join(" "), rules::health::Report::HEALTHY);
        world.hear(&active[0], rules::health::Report::DOWN);
        world.wait_minutes(2 * DAY);
    }
    assert_eq!(world.zone.nodes_of(&the(SHOP)).count(), 4);
}

#[test]
fn a_quota_holds_for_its_tenant_in_any_letter_case_and_is_checked_before_hosts_are_sought() {
    let quota = zone::Quota { budget_per_hour: Some(quantity(0.1)), ..Default::default() };
    let mut world = World::with_hosts(2).configured(|it| _ = it.quotas.by_tenant.insert(the("SHOP"), quota));
    assert_says(world.try_deploy(SHOP, [container(50)]).unwrap_err(), "budget");
    world.deploy(BANK, [container(1)]);
    assert_says(world.try_deploy("Bank.other.default", [container(1)]).unwrap_err(), "letter case");
}

#[test]
fn the_run_tables_of_a_tenant_are_bounded_in_all() {
    let mut world = World::with_hosts(40);
    let large = running(json!({"image": "db", "files": {"big": "x".repeat(4 << 20)}}));
    let deployed = (0..).take_while(|n| world.try_deploy(&format!("shop.app{n}.default"), [large.clone()]).is_ok());
    assert_eq!(deployed.count(), 16);
}
