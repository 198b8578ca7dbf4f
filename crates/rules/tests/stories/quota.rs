//! Keeping tenants within their quotas. A node of the usual size costs $0.328 an hour.

use rules::deployment::DeployError;
use zone::Quota;

use crate::harness::*;

fn shop_limited_to(quota: Quota) -> World {
    World::new().and_hosts(8, host().without_pool()).configured(|it| it.quotas.by_tenant.extend([(the("shop"), quota)]))
}

fn shop_with_budget(dollars: f64) -> World {
    shop_limited_to(Quota { budget_per_hour: Some(quantity(dollars)), ..Quota::default() })
}

#[test]
fn a_cluster_may_not_even_be_allowed_to_grow_past_the_largest_size() {
    let mut world = shop_limited_to(Quota { max_cluster_size: Some(3), ..Quota::default() });
    world.deploy(SHOP, [content(3)]);
    assert_eq!(
        world.try_deploy(SHOP, [content(3).up_to(4, 1, "2/8/50")]),
        Err(DeployError::ClusterOverQuota { tenant: the("shop"), cluster: the("db"), nodes: 4, quota: 3 })
    );
}

#[test]
fn a_budget_is_held_against_the_high_end_of_a_range_and_the_refusal_gives_both() {
    let refusal = shop_with_budget(1.0).try_deploy(SHOP, [content(2).up_to(4, 1, "2/8/50")]).unwrap_err();
    assert_says(refusal, "would bring shop to $1.31 an hour, and its budget is $1.00");
}

#[test]
fn the_applications_of_a_tenant_share_its_budget_and_others_are_not_bound() {
    let mut world = shop_with_budget(1.0);
    world.deploy(BANK, [content(8).named("ledger")]);
    world.deploy(SHOP, [content(2)]);
    assert!(matches!(world.try_deploy(CART, [container(2)]), Err(DeployError::OverBudget { .. })));

    world.deploy(CART, [container(1)]);
    world.redeploy(SHOP);
}

#[test]
fn retired_nodes_count_against_the_budget() {
    let mut world = shop_with_budget(1.0);
    world.deploy(SHOP, [content(3)]);
    world.must(Retire, "h01-1");
    assert_says(world.try_deploy(SHOP, [content(3)]).unwrap_err(), "with retired ones");
}

#[test]
fn admin_clusters_and_negligible_costs_pass_even_a_budget_of_zero() {
    let trifle = container(1).of("0.01/0.1/1").with(|it| {
        it.size.least.bandwidth_gbps = quantity(0.001);
        it.size.most = it.size.least;
    });
    shop_with_budget(0.0).deploy(SHOP, [admin(3), trifle]);
}

#[test]
fn an_application_can_be_repaired_after_a_sibling_has_taken_its_room_to_grow() {
    let mut world = shop_with_budget(1.4);
    world.deploy(SHOP, [content(2).up_to(4, 1, "2/8/50")]);
    world.deploy(CART, [container(2)]);
    world.must(Fail, "h01-1");
    world.redeploy(SHOP);
    assert_eq!(world.zone.nodes_of(&the(SHOP)).filter(|node| node.is_active()).count(), 2);
}
