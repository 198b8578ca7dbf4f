//! Who may call what.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::*;

/// Who besides an admin may call each route, when it is aimed at the tenant's own application or the host's own node.
/// Routes that are not here are for admins alone if they write, and for readers too if they read.
const GRANTED: &str = "
    GET /zone/v1/caller reader any-tenant any-host enrol
    GET /zone/v1/application/{id}/load reader tenant
    GET /zone/v1/data reader any-tenant
    POST /zone/v1/data/drained any-tenant
    POST /zone/v1/data/discard any-tenant
    GET /openapi.json reader any-tenant any-host
    GET /nodes/v2/node reader tenant host
    GET /nodes/v2/node/{hostname} reader host
    PATCH /nodes/v2/node/{hostname} host
    PUT /nodes/v2/state/{state}/{hostname} host
    POST /nodes/v2/command/restart tenant host
    POST /nodes/v2/command/reboot host
    GET /nodes/v2/acl/{hostname} reader host
    GET /nodes/v2/application/{id} reader tenant
    GET /nodes/v2/applications/{id} reader tenant
    POST /nodes/v2/application/{id}/drop-documents tenant
    GET /nodes/v2/wireguard reader any-host
    GET /nodes/v2/snapshot/{hostname} reader host
    POST /nodes/v2/snapshot/{hostname} host
    GET /nodes/v2/snapshot/{hostname}/{snapshot} reader host
    PATCH /nodes/v2/snapshot/{hostname}/{snapshot} host
    DELETE /nodes/v2/snapshot/{hostname}/{snapshot} host
    POST /nodes/v2/snapshot/{hostname}/{snapshot}/restore host
    POST /nodes/v2/snapshot/{hostname}/{snapshot}/key host
    GET /orchestrator/v1/hosts/{hostname} reader host
    PUT /orchestrator/v1/hosts/{hostname}/suspended host
    DELETE /orchestrator/v1/hosts/{hostname}/suspended host
    PUT /orchestrator/v1/suspensions/hosts/{parent} host
    GET /flags/v1/data reader any-host
    GET /flags/v1/data/{id} reader any-host
    GET /zone/v1/nodes/{hostname} reader host
    POST /zone/v1/restart tenant host
    POST /zone/v1/reboot host
    POST /zone/v1/snapshots/{hostname} host
    DELETE /zone/v1/snapshots/{hostname}/{snapshot} host
    POST /zone/v1/snapshots/{hostname}/{snapshot}/restore host
    POST /zone/v1/snapshots/{hostname}/{snapshot}/key host
    GET /zone/v1/backup
    GET /zone/v1/tokens
    GET /zone/v1/nodes reader any-tenant
    GET /zone/v1/application reader any-tenant
    GET /zone/v1/application/{id} reader tenant
    PUT /zone/v1/application/{id} tenant
    DELETE /zone/v1/application/{id} tenant
    POST /zone/v1/application/{id}/activate tenant
    POST /zone/v1/application/{id}/switchover tenant
    POST /zone/v1/application/{id}/endpoints/check reader tenant
    GET /zone/v1/endpoints reader any-tenant
    GET /loadbalancers/v1 reader tenant
    GET /zone/v1/explain/{name} reader tenant
    GET /zone/v1/agent/{hostname} host
    POST /zone/v1/agent/{hostname} host
    POST /zone/v1/agent/{hostname}/enrol enrol
    GET /zone/v1/secrets reader any-tenant
    PUT /zone/v1/secrets/{id}/{secret} tenant
    DELETE /zone/v1/secrets/{id}/{secret} tenant
    POST /zone/v1/samples any-tenant any-host
    POST /zone/v1/health any-tenant any-host";

fn image(nodes: usize) -> Value {
    let mut document = content(nodes);
    document["clusters"]["db"]["run"] = json!({"image": "db:1"});
    document
}

/// Each of two hosts has a node of shop and one of bank.
fn zone(home: &Home) -> Server<'_> {
    let server = home.rehearse().with_hosts(2);
    server.put(SHOP, &image(2)).ok();
    server.put(BANK, &image(2)).ok();
    server
}

fn home() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[quota.tenants.shop]\nmax_cluster_size = 2\n")
}

#[test]
fn every_route_admits_just_the_roles_that_it_is_meant_to() {
    let home = home();
    let server = zone(&home);
    let roles: [(&str, &[&str]); 7] = [
        ("another-admin", &["admin"]),
        ("reader", &["reader"]),
        ("enrol", &["enrol"]),
        ("tenant", &["tenant", "--tenant", "shop"]),
        ("other-tenant", &["tenant", "--tenant", "bank"]),
        ("host", &["host", "--host", "h1"]),
        ("other-host", &["host", "--host", "h2"]),
    ];
    let callers = roles.map(|(name, role)| (name, server.with_token(Some(&server.token(name, role)))));
    let revision = server.revision();
    let mut granted = BTreeMap::from_iter(GRANTED.lines().skip(1).map(|line| {
        let words = Vec::from_iter(line.split_whitespace());
        (
            words[..2].join(" "),
            words[2..].join(" ").replace("any-host", "host other-host").replace("any-tenant", "tenant other-tenant"),
        )
    }));

    for (method, route) in server::routes() {
        let own = if route.contains("/agent/") { "h1" } else { "h1-1" };
        let fills = [
            ("{hostname}", own),
            ("{parent}", "h1"),
            ("{state}", "ready"),
            ("{id}", "shop.search.default"),
            ("{name}", "h1-1"),
        ];
        let path = fills.into_iter().fold(route.to_owned(), |path, (blank, value)| path.replace(blank, value));
        let path = format!("{path}?dry_run=true&hostname=h1-1&application=shop.search.default");
        let status = |api: &Api| api.request(method.as_str(), &path).send().unwrap().status().as_u16();
        assert_eq!(
            [None, Some("a guess"), Some("h1:a guess")].map(|token| status(&server.with_token(token))),
            [401; 3],
            "{path}"
        );

        let admitted = callers.iter().filter(|(_, api)| ![401, 403].contains(&status(api))).map(|(name, _)| *name);
        let usual = if method == "GET" { "reader" } else { "" };
        let expected = granted.remove(&format!("{method} {route}")).unwrap_or(usual.into());
        let expected = BTreeSet::from_iter(expected.split_whitespace().chain(["another-admin"]));
        assert_eq!(BTreeSet::from_iter(admitted), expected, "{method} {route}");
    }
    assert_eq!((granted, server.revision()), (BTreeMap::new(), revision));
    server.with_token(None).get("/state/v1/health").ok();
}

#[test]
fn a_host_reports_on_its_own_and_cannot_widen_a_request_or_pass_the_gate_by() {
    let home = home();
    let server = zone(&home);
    let host = server.with_token(Some(&server.token("box", &["host", "--host", "h1"])));
    host.patch_node("h1-1", &json!({"currentRestartGeneration": 1})).ok();
    let patch = json!({"currentRebootGeneration": 1, "wantToRetire": true, "id": "x"});
    assert_eq!(
        host.patch_node("h1-1", &patch).refused(400, "BAD_REQUEST"),
        "Patching fields not supported: [id, wantToRetire]"
    );
    let report = |node: &str| host.post("/zone/v1/health", &json!({"reports": [{"hostname": node, "healthy": false}]}));
    report("h1-1").ok();
    report("h2-1").refused(403, "FORBIDDEN");

    let widened = [
        ("GET", "/nodes/v2/node"),
        ("GET", "/nodes/v2/node?parentHost="),
        ("GET", "/nodes/v2/node?parentHost=h1,h2"),
        ("GET", "/nodes/v2/node/h2?hostname=h1"),
        ("GET", "/nodes/v2/node/h1%2F..%2Fh2"),
        ("POST", "/nodes/v2/command/reboot?hostname=h1&hostname=h2-1"),
        ("PUT", "/orchestrator/v1/suspensions/hosts/h1?hostname=h2-1"),
        ("PUT", "/nodes/v2/state/failed/h1-1?force=true"),
        ("PUT", "/nodes/v2/state/dirty/h1-1"),
    ];
    widened
        .into_iter()
        .for_each(|(method, path)| drop(host.call(method, path, &Value::Null).refused(403, "FORBIDDEN")));
    let last = server.events("since=0&follow=false").last().unwrap();
    assert_eq!(last["author"], "box");
}

#[test]
fn a_tenant_sees_and_changes_only_its_own_within_its_quota_and_gets_nothing_of_the_host() {
    let home = home();
    let server = zone(&home);
    let tenant = server.with_token(Some(&server.token("shop-ci", &["tenant", "--tenant", "shop"])));
    server.set_secret("bank.ledger.default", "password", "value").succeeded();
    let lists =
        ["nodes", "application", "secrets"].map(|list| tenant.get(&format!("/zone/v1/{list}")).ok().to_string());
    assert!(lists[0].contains("h2-1") && lists[1].contains("shop") && !lists.concat().contains("bank"), "{lists:?}");
    assert!(!tenant.get("/zone/v1/explain/shop.ledger.default").refused(404, "NOT_FOUND").contains("bank"));
    tenant
        .post("/nodes/v2/command/restart?application=shop.search.default,bank.ledger.default", &Value::Null)
        .refused(403, "FORBIDDEN");

    tenant.put(SHOP, &image(2)).ok();
    tenant.put(SHOP, &image(3)).refused(400, "QUOTA_EXCEEDED");
    tenant.put(&format!("{SHOP}?bootstrap=true"), &image(3)).refused(403, "FORBIDDEN");
    let running = |run: Value| {
        let mut document = content(2);
        document["clusters"]["db"]["run"] = run;
        document
    };
    assert_says(tenant.put(SHOP, &running(json!({"command": ["id"]}))).refused(403, "FORBIDDEN"), "plain process");
    for key in ["privileged", "mounts"] {
        assert_says(
            tenant.put(SHOP, &running(json!({"image": "db:1", key: true}))).refused(400, "BAD_REQUEST"),
            "unknown key",
        );
    }

    let set_secret = || tenant.put("/zone/v1/secrets/shop.search.default/flags", &json!({"value": "; id"}));
    set_secret().ok();
    server.put(SHOP, &running(json!({"command": ["sh", "-c", "serve {{secret.flags}}"]}))).ok();
    set_secret().refused(403, "FORBIDDEN");
}

#[test]
fn tokens_are_listed_expire_and_are_revoked_and_never_reach_the_store_the_log_or_the_events() {
    let home = Home::new();
    let server = home.rehearse();
    let token = server.token("audit", &["reader", "--expires-in", "1h"]);
    let reader = server.with_token(Some(&token));
    let wait = || server.post("/zone/v1/clock", &json!({"advance_seconds": 3600})).ok();
    reader.status();
    wait();
    assert_says(reader.get("/zone/v1/status").refused(401, "UNAUTHORIZED"), "expired");
    assert_says(server.cli(&["tokens"]).succeeded(), ", expired");
    server.cli(&["tokens", "expire", "audit", "--in", "never"]).succeeded();
    wait();
    reader.status();
    server.cli(&["tokens", "revoke", "audit"]).succeeded();
    reader.get("/zone/v1/status").refused(401, "UNAUTHORIZED");

    assert_says(server.cli(&["tokens", "revoke", "admin"]).failed(), "last admin");
    assert_says(server.cli(&["tokens", "expire", "admin", "--in", "1h"]).failed(), "last admin");
    assert_says(server.cli(&["tokens", "create", "ci", "--role", "tenant"]).failed(), "name a tenant");
    assert_says(
        server.cli(&["tokens", "create", "ci", "--role", "tenant", "--tenant", "infrastructure"]).failed(),
        "own tenant",
    );

    let events = Value::from_iter(server.events("since=0&follow=false")).to_string();
    assert_says(&events, "token audit revoked");
    let log = Value::from(server.stop()).to_string();
    let stored = String::from_utf8_lossy(&std::fs::read(home.path("data/zone.sqlite")).unwrap()).into_owned();
    assert!(
        ![events, log, stored].iter().any(|text| text.contains(&token) || text.contains(home.token.as_ref().unwrap()))
    );
}

#[test]
fn a_tenant_cannot_leave_its_budget_by_an_admin_cluster_and_a_host_cannot_undo_an_operator() {
    let home = Home::configured("[zone]\nspare_hosts = 0\n[quota]\nbudget_per_hour = 10\n");
    let server = zone(&home);
    let tenant = server.with_token(Some(&server.token("ci", &["tenant", "--tenant", "shop"])));
    let mut document = image(2);
    document["clusters"]["free"] = json!({"type": "admin", "nodes": 1});
    assert_says(tenant.put(SHOP, &document).refused(403, "FORBIDDEN"), "an admin cluster");
    for api in [&*server, &tenant] {
        api.put(SHOP, &document).ok();
    }

    let host = server.with_token(Some(&server.token("box", &["host", "--host", "h1"])));
    server.cli(&["retire", "h1"]).succeeded();
    for report in [json!({"type": "HARD_FAIL"}), Value::Null] {
        host.patch_node("h1", &json!({"reports": {"x": report}})).ok();
    }
    assert_eq!(server.node("h1")["wantToRetire"], true);
    server.cli(&["remove", "bank.ledger.default", "--give-up-data", "db"]).succeeded();
    server.cli(&["pause"]).succeeded();
    host.put("/nodes/v2/state/ready/h1-2", &Value::Null).refused(403, "FORBIDDEN");
}

#[test]
fn a_token_that_is_revoked_loses_its_stream_of_events_and_none_is_made_the_admins_by_a_slip() {
    let mut home = home();
    let server = zone(&home);
    let [revoked, kept] = ["revoked", "kept"].map(|name| server.token(name, &["reader"]));
    let stream = server.with_token(Some(&revoked)).request("GET", "/zone/v1/events").send().unwrap();
    server.cli(&["tokens", "revoke", "revoked"]).succeeded();
    assert!(stream.text().unwrap().starts_with("event: error"));
    server.stop();

    home.token = Some(kept);
    let refusal =
        home.run(&["serve", "--listen", "127.0.0.1:0", "--config", "zone.toml", "--data", "data", "--new-token"]);
    assert_says(refusal.failed(), "NODEREPO_TOKEN is the token kept");
}
