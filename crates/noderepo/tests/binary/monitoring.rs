//! `/metrics`, and the alert rules and the dashboard that rest on it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::*;

fn shipped(name: &str) -> String {
    format!("{}/../../monitoring/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn page(server: &Server, detail: &str) -> String {
    let answer = server.request("GET", &format!("/metrics?detail={detail}")).send().unwrap();
    answer.error_for_status().unwrap().text().unwrap()
}

/// The pages of a zone that has its own hosts and of one that buys them, each with something of every kind.
fn pages() -> [String; 2] {
    let cloud = format!("[cloud]\nprovider = 'simulated'\ncatalog = {:?}\n", example("cloud/flavors.csv"));
    [(String::new(), 4), (cloud, 0)].map(|(zone, hosts)| {
        let home = Home::configured(&format!(
            "{zone}[load_balancers]\nservice = 'simulated'\n[autoscaling]\nwarm_up = '0s'\n"
        ));
        let server = if hosts > 0 { home.rehearse().with_hosts(hosts) } else { home.serve() };
        home.write("shop.json", json!({"id": "shop.search.default", "clusters": content(2)["clusters"]}).to_string());
        server.cli(&["deploy", "shop.json"]).succeeded();
        let nodes = server.get(SHOP).ok()["nodes"].take();
        let samples = each(&nodes, "hostname")
            .into_iter()
            .map(|hostname| json!({"hostname": hostname, "cpu": 0.5, "memory": 0.5, "disk": 0.5}));
        server.post("/zone/v1/samples", &json!({"samples": Vec::from_iter(samples)})).ok();
        if hosts == 0 {
            let mut bank = crate::primaries::with_primary();
            bank["id"] = "bank.ledger.default".into();
            bank["clusters"]["db"]["endpoint"] = json!({"port": 5432, "role": "primary"});
            home.write("bank.json", bank.to_string());
            server.cli(&["deploy", "bank.json"]).succeeded();
            server.cli(&["jobs", "run", "PrimaryElector"]).succeeded();
        }
        let odd = json!({"reports": {"repairTicket": {"status": "a \"quoted\"\nline \\"}}});
        server.patch_node(text(&nodes[0]["host"]), &odd).ok();
        server.cli(&["jobs", "run", "AutoscalingMaintainer"]).succeeded();
        if hosts > 0 {
            server.post("/zone/v1/clock", &json!({"advance_seconds": 3600})).ok();
            server.cli(&["jobs", "run", "SpareCapacityMaintainer"]).succeeded();
        }
        page(&server, "nodes")
    })
}

fn names_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("noderepo_")).collect()
}

#[test]
fn series_for_each_node_come_only_when_they_are_asked_for() {
    let home = Home::new();
    let server = home.serve().with_hosts(3);
    server.put(SHOP, &content(2)).ok();
    let has = |detail| {
        let page = page(&server, detail);
        ["noderepo_active_nodes 2\n", "clusterid=\"db\"", "host=\"h1-1\""].map(|words| page.contains(words))
    };
    assert_eq!(["zone", "clusters", "nodes"].map(has), [[true, false, false], [true, true, false], [true; 3]]);
    assert_says(page(&server, "zone"), r#"route="/zone/v1/application/{id}",status="200"} 1"#);
    assert_says(server.get("/metrics?detail=all").refused(400, "BAD_REQUEST"), "zone, clusters or nodes");
    server.with_token(None).get("/metrics").refused(401, "UNAUTHORIZED");
}

#[test]
fn the_alerts_the_dashboard_and_the_manual_name_only_metrics_that_there_are() {
    let pages = pages().concat() + &crate::tls::page();
    for file in ["alerts.yml", "alerts.test.yml", "dashboard.json", "../docs/monitoring.md"] {
        let text = std::fs::read_to_string(shipped(file)).unwrap();
        let mut unknown = &names_in(&text) - &names_in(&pages);
        unknown.remove("noderepo_");
        assert!(unknown.is_empty(), "{file} names {unknown:?}");
    }
}

#[test]
#[ignore = "it needs promtool; run scripts/test-services prometheus"]
fn promtool_accepts_the_pages_the_rules_and_the_queries_of_the_dashboard() {
    let home = Home::new();
    let promtool = |script: &str| {
        let mut shell = home.program("sh");
        shell.args(["-c", &format!("promtool {script}")]).env("SHIPPED", shipped(""));
        Process::start(shell).finish().succeeded()
    };
    for page in pages().into_iter().chain([crate::tls::page()]) {
        home.write("page", page);
        promtool("check metrics < page");
    }
    promtool(r#"check rules "$SHIPPED/alerts.yml""#);
    promtool(r#"test rules "$SHIPPED/alerts.test.yml""#);

    let dashboard: Value = serde_json::from_slice(&std::fs::read(shipped("dashboard.json")).unwrap()).unwrap();
    let targets = items(&dashboard["panels"]).iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    let rule = |(number, target): (usize, &Value)| json!({"record": format!("query{number}"), "expr": text(&target["expr"]).replace("$__rate_interval", "5m")});
    let rules = Vec::from_iter(targets.enumerate().map(rule));
    home.write("queries.json", json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string());
    assert_says(promtool("check rules queries.json"), &format!("{} rules found", rules.len()));
}
