//! The data of nodes that have left their cluster, and of applications that are removed.

use serde_json::{Value, json};

use super::*;

/// Fails a member of a quorum that keeps data for an hour, and gives its hostname once it is replaced.
fn fail_a_member(zone: &Rehearsal) -> String {
    zone.put(SHOP, &with(quorum(3), json!({"keep_data": "1h"}))).ok();
    zone.advance(2, MINUTE);
    let (_, failed) = members(zone, SHOP_ID).remove(0);
    zone.cli(&["fail", &failed]).succeeded();
    zone.advance(3, MINUTE);
    assert_eq!((members(zone, SHOP_ID).len(), text(&zone.node(&failed)["state"])), (3, "failed"));
    failed
}

#[test]
fn a_failed_members_data_goes_once_its_cluster_is_refilled_and_keep_data_has_passed() {
    let home = plain_home();
    let zone = Rehearsal::new(&home, 4);
    let failed = fail_a_member(&zone);

    zone.advance(2, 40 * MINUTE);

    assert_eq!(zone.node(&failed)["state"], "dirty");
}

#[test]
fn a_longer_keep_data_also_holds_for_a_member_that_has_already_failed() {
    let home = plain_home();
    let zone = Rehearsal::new(&home, 4);
    let failed = fail_a_member(&zone);

    zone.put(SHOP, &with(quorum(3), json!({"keep_data": "never"}))).ok();

    for _ in 0..6 {
        zone.advance(1, 5 * DAY);
        assert_eq!(zone.node(&failed)["state"], "failed");
    }
}

#[test]
fn a_parked_member_stays_parked_through_an_outage_of_its_host() {
    let home = plain_home();
    let mut zone = Rehearsal::new(&home, 4);
    zone.put(SHOP, &quorum(3)).ok();
    zone.advance(2, MINUTE);
    let node = zone.nodes_in(SHOP_ID, "active").remove(0);
    let parked = text(&node["hostname"]);
    zone.cli(&["park", parked, "--force"]).succeeded();
    zone.advance(3, MINUTE);
    assert_eq!(members(&zone, SHOP_ID).len(), 3);

    zone.down.insert(text(&node["host"]).into());
    zone.advance(4, HOUR);
    assert_eq!(zone.node(parked)["state"], "parked");

    zone.down.clear();
    zone.advance(4, 5 * DAY);
    assert_eq!(zone.node(parked)["state"], "parked");
}

#[test]
fn removing_a_stateful_cluster_of_any_type_needs_consent() {
    let home = Home::patient();
    let database = Database::new(&home);
    let fleet = Fleet::new(&home, 1);
    let ids = ["content", "admin", "container"].map(|kind| {
        let id = format!("shop.{kind}.default");
        let document = with(database.sharded(1), json!({"type": kind, "stateful": true}));
        fleet.server.put(&format!("/zone/v1/application/{id}"), &document).ok();
        id
    });
    ids.iter().for_each(|id| drop(fleet.settled(id, 1, |_| true)));
    let rows = database.served();

    for id in &ids {
        let answer = fleet.server.call("DELETE", &format!("/zone/v1/application/{id}"), &Value::Null);
        assert!((400..500).contains(&answer.status), "{id}: {answer:?}");
    }
    database.assert_keeps(&fleet.server, &rows, 1);
    assert_eq!(rows.len(), 3);

    ids.iter().for_each(|id| drop(fleet.server.cli(&["remove", id, "--give-up-data", "db"]).succeeded()));
    await_that("the data is wiped", || database.stored(), |stored| stored.is_empty());
}
