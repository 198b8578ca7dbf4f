//! What happens first: `init`, `after`, and the reload of a file.

use serde_json::{Value, json};

use crate::harness::*;

/// A cluster that notes what it does in one file for the whole test. It is healthy unless its file says "broken".
fn cluster(home: &Home, release: &str, more: Value) -> Value {
    let note = |what: &str| format!("echo $NODE_CLUSTER {what} >> {}", home.path("notes").display());
    let mut run = json!({
        "command": ["sh", "-c", format!("{}; touch $NODE_DATA/up; exec sleep 600", note(release))],
        "settle": "1s",
        "health": {"command": ["sh", "-c", "test -e $NODE_DATA/up && ! grep -qs broken rules"], "restart_after": "never"},
        "hooks": {"init": ["sh", "-c", note("init")], "reload": ["sh", "-c", note("$(cat rules)")]},
    });
    run.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut cluster = content(2)["clusters"]["db"].take();
    cluster["run"] = run;
    cluster
}

/// Waits for so many notes, and takes them.
fn take_notes(home: &Home, count: usize) -> String {
    let read = || std::fs::read_to_string(home.path("notes")).unwrap_or_default();
    let notes = await_that("all is noted", read, |notes| notes.lines().count() >= count);
    home.write("notes", "");
    notes.trim().replace('\n', ", ")
}

#[test]
fn a_cluster_is_initialised_once_and_starts_and_rolls_after_the_one_that_it_names() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 3);
    let document = |release| json!({"clusters": {"a": cluster(&home, release, json!({"after": ["b"]})), "b": cluster(&home, release, json!({}))}});
    fleet.server.put(SHOP, &document("one")).ok();
    assert_eq!(take_notes(&home, 6), "b one, b one, b init, a one, a one, a init");
    fleet.settled(SHOP_ID, 4, |_| true);

    fleet.restart_server(|| ());
    fleet.server.put(SHOP, &document("two")).ok();
    assert_eq!(take_notes(&home, 4), "b two, b two, a two, a two");

    // A cluster that has lost all its data begins again.
    let single = |release| {
        let mut single = cluster(&home, release, json!({}));
        single["nodes"] = 1.into();
        json!({"clusters": {"db": single}})
    };
    let other = "/zone/v1/application/shop.single.default";
    let node = fleet.server.put(other, &single("one")).ok()["nodes"][0]["hostname"].take();
    assert_eq!(take_notes(&home, 2), "db one, db init");
    fleet.settled("shop.single.default", 1, |_| true);
    fleet.server.cli(&["fail", text(&node), "--give-up-data", "db"]).succeeded();
    assert_eq!(take_notes(&home, 2), "db one, db init");

    let mut wrong = document("two");
    for (after, words) in [("a", "leads back to the cluster itself"), ("c", "names the cluster 'c'")] {
        wrong["clusters"]["b"]["run"]["after"] = json!([after]);
        assert_says(fleet.server.put(SHOP, &wrong).body.to_string(), words);
    }
}

#[test]
fn a_file_is_reloaded_with_no_restart_and_one_that_breaks_a_node_reaches_no_other() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 2);
    let deploy = |text: &str| {
        let mut cluster = cluster(&home, "starts", json!({"files": {"rules": {"text": text, "reload": true}}}));
        // A node is behind while its peer is broken, as in a cluster that is no longer green.
        cluster["run"]["hooks"]["caught_up"] =
            json!(["sh", "-c", "! grep -qs broken ../../../../*/nodes/*/config/rules"]);
        fleet.server.put(SHOP, &json!({"clusters": {"db": cluster}})).ok();
    };
    deploy("first");
    assert_eq!(take_notes(&home, 3), "db starts, db starts, db init");
    fleet.settled(SHOP_ID, 2, |_| true);

    deploy("broken");
    fleet.explains(SHOP_ID, "its health check fails");
    fleet.explains(SHOP_ID, "tries them first");
    throughout(3, || assert_eq!(std::fs::read_to_string(home.path("notes")).unwrap(), "db broken\n"));
    deploy("second");
    assert_eq!(take_notes(&home, 3), "db broken, db second, db second");
}
