//! Servers and agents whose wall clock is wrong.

use serde_json::json;

use super::*;

#[test]
#[ignore = "it needs libfaketime; run scripts/test-services clocks"]
fn setting_a_hosts_clock_back_does_not_extend_a_lease() {
    let home = home_with("");
    let database = Database::new(&home);
    let clock = FakeClock::new(&home);
    let mut fleet = Fleet::new(&home, 1);
    fleet.kill_agent("h1");
    fleet.start_with("h1", &clock.environment());
    deploy(&fleet, &with(database.sharded(1), json!({"run": {"lease": "5s"}})));
    assert_eq!(database.running().len(), 1);

    fleet.server.end();
    clock.set_hours_ahead(-1);

    await_that("the lease has stopped the node", || database.running(), Vec::is_empty);
}

#[test]
#[ignore = "it needs libfaketime; run scripts/test-services clocks"]
fn setting_the_servers_clock_back_hides_no_dead_host() {
    let home = home_with("");
    let database = Database::new(&home);
    let clock = FakeClock::new(&home);
    let mut fleet = Fleet::new(&home, 2);
    fleet.restart_server_with(&clock.environment());
    let nodes = deploy(&fleet, &database.replicated(2));
    let dead = &nodes[0];
    let survivor = &nodes[1];
    assert!(fleet.server.may_stop(survivor));

    fleet.kill_host(text(&dead["host"]));
    clock.set_hours_ahead(-1);

    let has_both = |down: &Value| items(down).contains(&dead["host"]) && items(down).contains(&dead["hostname"]);
    await_that("the host and its node are down", || fleet.server.status()["down"].take(), has_both);
    assert!(!fleet.server.may_stop(survivor));
}

#[test]
#[ignore = "it needs libfaketime; run scripts/test-services clocks"]
fn a_server_whose_clock_jumps_a_month_ahead_wipes_and_replaces_nothing() {
    let home = home_with("grace = '2s'");
    let database = Database::new(&home);
    let clock = FakeClock::new(&home);
    let mut fleet = Fleet::new(&home, 4);
    let failed = deploy(&fleet, &with(database.replicated(3), json!({"replace_after": "10m"}))).remove(0);
    let rows = database.served();
    fleet.server.cli(&["fail", text(&failed["hostname"])]).succeeded();
    fleet.settled(SHOP_ID, 3, |node| node["index"] != failed["index"]);
    let before = members(&fleet.server, SHOP_ID);

    clock.set_hours_ahead(30 * 24);
    fleet.restart_server_with(&clock.environment());
    let now: jiff::Timestamp = text(&fleet.server.status()["now"]).parse().unwrap();
    assert!(now.duration_since(jiff::Timestamp::now()).as_hours() > 29 * 24, "the server's clock says {now}");

    database.assert_keeps(&fleet.server, &rows, 8);
    assert_eq!(members(&fleet.server, SHOP_ID), before);
    assert_eq!(fleet.server.node(text(&failed["hostname"]))["state"], "failed");
}
