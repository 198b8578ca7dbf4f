//! Hosts that are off or cut off.

use serde_json::json;

use super::*;

#[test]
fn an_only_copy_waits_for_its_host_and_starts_there_again() {
    let home = home_with("grace = '2s'\nkeep_data = '1s'");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 2);
    let node = deploy(&fleet, &with(database.sharded(1), json!({"run": {"hooks": {"drain": ["false"]}}}))).remove(0);
    let rows = database.served();
    let host = text(&node["host"]);
    let before = members(&fleet.server, SHOP_ID);

    fleet.kill_host(host);
    fleet.await_down(text(&node["hostname"]));
    database.assert_keeps(&fleet.server, &rows, 6);
    assert_eq!(members(&fleet.server, SHOP_ID), before);
    assert_says(fleet.server.cli(&["status"]).succeeded(), "--give-up-data");

    fleet.start(host);
    database.await_served(&rows);
    assert_eq!(database.empty_starts(), [0]);
}

#[test]
fn a_node_with_a_lease_is_not_replaced_while_it_may_still_run() {
    let home = home_with("grace = '3s'");
    let database = Database::new(&home);
    let mut fleet = Fleet::new(&home, 3);
    let relay = Relay::to(fleet.server.address.clone());
    fleet.kill_agent("h1");
    fleet.start_through("h1", &relay.address);
    deploy(&fleet, &with(database.replicated(3), json!({"replace_after": "14s", "run": {"lease": "10s"}})));
    fleet.grow_to(4);
    let old = fleet.pid("h1-1").unwrap();

    relay.cut();
    fleet.await_down("h1-1");
    // The zone may refuse this or put it off. Either way it replaces the node in the end.
    let answer = fleet.server.post("/zone/v1/fail", &json!({"hostnames": ["h1-1"]}));
    assert!(answer.status < 500, "{answer:?}");

    await_that("the replacement starts", || database.starts(), |starts| starts.iter().any(|it| it.index == 3));
    assert!(!is_running(old), "the old node runs beside its replacement");
}

#[test]
fn a_grace_period_starts_again_when_the_hosts_return_from_a_power_cut() {
    let home = plain_home();
    let mut zone = Rehearsal::new(&home, 24);
    let ids = Vec::from_iter((0..7).map(|number| format!("shop.db{number}.default")));
    for id in &ids {
        zone.put(&format!("/zone/v1/application/{id}"), &with(quorum(3), json!({"resources": {"vcpu": 60}}))).ok();
    }
    let all_members = |zone: &Rehearsal| Vec::from_iter(ids.iter().map(|id| members(zone, id)));
    zone.advance(2, HOUR);
    let before = all_members(&zone);

    zone.down = (1..=24).map(|number| format!("h{number}")).collect();
    zone.advance(3, 10 * MINUTE);
    assert_eq!(all_members(&zone), before, "nodes were failed during the power cut");

    // One member in each of three clusters is slow to start. That is too few to keep the zone from failing nodes.
    zone.down = before[..3].iter().map(|members| members[0].1.clone()).collect();
    zone.advance(5, MINUTE);
    assert_eq!(all_members(&zone), before, "nodes were failed within a grace period of their hosts' return");

    zone.advance(3, 5 * MINUTE);
    assert_ne!(all_members(&zone), before, "nodes that stay down are never failed");
}

/// Takes the first hosts down for a time, and holds that a new cluster then avoids them.
fn assert_down_hosts_get_no_nodes(hosts: usize, down: usize, seconds: u64) {
    let home = plain_home();
    let mut zone = Rehearsal::new(&home, hosts);
    // Placement prefers the fullest host, so that one is among those that go down.
    zone.put(BANK, &with(content(1), json!({"reports_health": true}))).ok();
    zone.advance(2, MINUTE);
    zone.down = (1..=down).map(|number| format!("h{number}")).collect();
    assert!(zone.down.contains(text(&zone.get(BANK).ok()["nodes"][0]["host"])));
    zone.advance(4, seconds / 4);

    let placed = zone.put(SHOP, &quorum(3)).ok();

    let hosts = each(&placed["nodes"], "host");
    assert!(hosts.len() == 3 && hosts.iter().all(|&host| !zone.down.contains(host)), "{hosts:?}");
}

#[test]
fn a_host_that_has_been_down_for_minutes_gets_no_new_nodes() {
    assert_down_hosts_get_no_nodes(6, 1, 4 * MINUTE);
}

#[test]
fn a_rack_that_has_been_down_for_a_day_gets_no_new_nodes() {
    assert_down_hosts_get_no_nodes(24, 7, DAY);
}
