//! A dry run changes nothing, and says what the real call then says.

use serde_json::{Value, json};

use crate::harness::*;

/// Tries a write and then makes it. It gives both answers, having held the first against the event of the second.
#[track_caller]
fn try_then_make(server: &Server, method: &str, path: &str, body: &Value) -> (Value, Value) {
    let picture = || (server.revision(), server.all_nodes(), server.get("/zone/v1/application").ok());
    let before = picture();
    let joint = if path.contains('?') { '&' } else { '?' };

    let tried = server.call(method, &format!("{path}{joint}dry_run=true"), body).ok();
    assert_eq!(picture(), before, "a dry run of {method} {path} changed the zone");

    let made = server.call(method, path, body).ok();
    let events = Vec::from_iter(server.events(&format!("since={}&follow=false", before.0)));
    assert_eq!(events.len(), 1, "{method} {path}");
    assert_eq!(tried["changes"], events[0]["changes"], "{method} {path}");
    (tried, made)
}

#[test]
fn a_dry_run_of_our_own_routes_gives_the_real_answer_but_for_the_revision() {
    let home = Home::new();
    let server = home.rehearse();
    for (method, path, body) in [
        ("POST", "/zone/v1/hosts".into(), hosts(1..=6, true)),
        ("PUT", SHOP.into(), content(3)),
        ("PUT", format!("{SHOP}?activate=false"), content(5)),
        ("POST", format!("{SHOP}/activate"), Value::Null),
        ("PUT", SHOP.into(), content(2)),
        ("DELETE", SHOP.into(), Value::Null),
    ] {
        let (mut tried, made) = try_then_make(&server, method, &path, &body);
        tried["revision"] = json!(number(&tried["revision"]) + 1);
        assert_eq!(tried, made, "{method} {path}");
    }
}

#[test]
fn a_dry_run_of_the_node_routes_gives_the_real_message_and_lists_the_changes() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(4);
    server.put(SHOP, &content(3)).ok();
    let resources = json!({"vcpu": 8, "memoryGb": 32, "diskGb": 100, "bandwidthGbps": 1});

    for (method, path, body) in [
        ("POST", "node", json!([{"hostname": "h9", "type": "host", "resources": resources}])),
        ("PUT", "state/ready/h9", Value::Null),
        ("PATCH", "node/h9", json!({"wantToRetire": true})),
        ("POST", "maintenance/run/InfrastructureProvisioner", Value::Null),
        ("PUT", "state/parked/h9", Value::Null),
        ("DELETE", "node/h9", Value::Null),
        ("POST", "command/reboot?type=host", Value::Null),
        ("POST", "command/restart", Value::Null),
        ("PATCH", "application/shop.search.default", json!({"currentReadShare": 0.5})),
        ("POST", "application/shop.search.default/drop-documents", Value::Null),
    ] {
        let (tried, made) = try_then_make(&server, method, &format!("/nodes/v2/{path}"), &body);
        assert_eq!(made, json!({"message": tried["message"]}), "{method} {path}");
    }
}

#[test]
fn a_dry_run_is_refused_in_the_words_of_the_real_call() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    for (method, path, body) in [("PUT", SHOP, content(5)), ("DELETE", "/nodes/v2/node/h1", Value::Null)] {
        let tried = server.call(method, &format!("{path}?dry_run=true"), &body);
        let made = server.call(method, path, &body);
        assert_eq!((tried.status, made.status, tried.body), (400, 400, made.body));
    }
}
