//! The event stream.

use serde_json::{Value, json};

use crate::harness::*;

/// Makes one commit for each count.
fn count_failures(server: &Server, counts: impl IntoIterator<Item = u64>) {
    counts.into_iter().for_each(|count| _ = server.patch_node("h1", &json!({"failCount": count})).ok());
}

#[test]
fn an_event_says_what_changed_who_did_it_and_why() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    let deployed = server.put(&format!("{SHOP}?reason=spring%20sale"), &content(3)).ok();

    let events = Value::from_iter(server.events("since=0&follow=false"));

    assert_eq!(each(&events, "author"), ["system", "admin", "admin"]);
    assert_eq!(
        each(&events, "reason"),
        ["set up the zone", "enter 4 hosts", "deploy shop.search.default: spring sale"]
    );
    assert_eq!((&events[2]["revision"], &events[2]["changes"]), (&deployed["revision"], &deployed["changes"]));
}

#[test]
fn a_stream_has_each_event_after_the_revision_asked_for_once_and_in_order() {
    let home = Home::new();
    let server = home.serve().with_hosts(1);
    // More than the server reads at a time.
    count_failures(&server, 1..=120);
    let latest = server.revision();

    for since in [0, 7, latest - 1, latest] {
        let revisions = server.events(&format!("since={since}&follow=false")).revisions();
        assert_eq!(revisions, Vec::from_iter(since + 1..=latest));
    }
}

#[test]
fn a_stream_goes_on_from_the_past_into_what_happens_and_starts_now_unless_told() {
    let home = Home::new();
    let server = home.serve().with_hosts(1);
    let from_the_start = server.events("since=0");
    let from_now = server.events("");
    let mut watched = server.events("follow=true");

    for count in 1..=2 {
        count_failures(&server, [count]);
        assert_eq!(watched.next().unwrap()["revision"], server.revision());
    }

    assert_eq!(Vec::from_iter(from_the_start.take(4).map(|event| number(&event["revision"]))), [1, 2, 3, 4]);
    assert_eq!(Vec::from_iter(from_now.take(2).map(|event| number(&event["revision"]))), [3, 4]);
}

#[test]
fn a_client_that_reconnects_goes_on_after_the_last_event_that_it_saw() {
    let home = Home::new();
    let server = home.serve().with_hosts(1);
    count_failures(&server, 1..=3);
    server.kill();
    assert_eq!(home.serve().resumed_events("since=0&follow=false", 3).revisions(), [4, 5]);
}

#[test]
fn a_revision_that_the_zone_has_not_reached_is_refused() {
    let home = Home::new();
    let server = home.serve();
    for since in ["2", "-1", "yesterday", "99999999999999999999999"] {
        let answer = server.get(&format!("/zone/v1/events?since={since}"));
        assert_says(answer.refused(400, "BAD_REQUEST"), "is not a revision from 0 to 1");
    }
}

#[test]
fn events_that_are_pruned_are_gone_and_the_refusal_says_where_the_rest_begin() {
    let home = Home::configured("[store]\ncheckpoint_every = 10\nkeep_events = 3");
    let mut server = home.serve().with_hosts(1);
    count_failures(&server, 1..=8);
    assert_eq!(server.wait_for_log("checkpoint written")["revision"], 10);

    assert_eq!(server.status()["events_since"], 7);
    assert_says(server.get("/zone/v1/events?since=6").refused(410, "GONE"), "ask for those since 7");
    assert_eq!(server.events("since=7&follow=false").revisions(), [8, 9, 10]);
    assert_eq!(items(&server.cli(&["events", "--json"]).json()["events"]).len(), 3);
}
