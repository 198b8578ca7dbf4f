//! The zone in numbers.

use crate::harness::*;

#[test]
fn a_cluster_costs_what_its_active_nodes_do_and_counts_the_others() {
    let mut world = World::with_hosts(4);
    world.deploy(SHOP, [container(4).of("2/8/100")]);
    assert_eq!([world.metric("cluster_cost"), world.metric("nodes_non_active_fraction")], [1.392, 0.0]);
    assert_eq!([world.metric("allocated_capacity_cpu"), world.metric("free_capacity_cpu")], [8.0, 56.0]);

    world.must(Fail, "h01-1");
    assert_eq!(
        ["nodes_non_active_fraction", "failed_nodes", "nodes_serving"].map(|it| world.metric(it)),
        [0.25, 1.0, 3.0]
    );
    world.remove_application(SHOP);
    assert_eq!(world.metric("nodes_non_active_fraction"), 1.0);
}

#[test]
fn nodes_that_share_a_switch_are_counted() {
    let mut world = World::with_hosts(1).and_hosts(2, host().on_switch("a")).and_hosts(1, host().on_switch("b"));
    world.deploy(SHOP, [content(4)]);
    assert_eq!(world.metric("nodes_exclusive_switch_fraction"), 0.5);
}

#[test]
fn skew_is_how_unevenly_the_resources_of_hosts_are_given_out() {
    let mut world = World::new().and_hosts(3, host().of("30/30/400"));
    world.deploy(SHOP, [container(1).of("8/4/10")]);
    assert_eq!(format!("{:.6}", world.metric("skew")), "0.003256");
    world.add_hosts(1, host().of("40/20/400"));
    assert_eq!(format!("{:.6}", world.metric("skew")), "0.002442");
}

#[test]
fn each_node_has_its_pending_requests_and_its_suspension() {
    let mut world = World::new().configured(|it| it.own_version = the("1")).and_hosts(3, host());
    let of_hosts = world.metric("wanted_vespa_version");
    world.deploy(SHOP, [content(2).version("8.12.34")]);
    world.must(Suspend, "h01-1");
    world.must(RetireQuietly, "h02-1");
    world.report("h03", "repairTicket", serde_json::json!({"status": "open"}));
    let names = ["suspended", "suspended_seconds", "want_to_retire", "wanted_vespa_version", "repair_tickets"];
    assert_eq!(names.map(|name| world.metric(name)), [1.0, 2.0, 1.0, of_hosts + 2.0 * 12.034, 1.0]);
}
