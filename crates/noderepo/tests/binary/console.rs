//! The console, and the routes that only it uses.

use serde_json::{Value, json};

use crate::harness::*;

fn signed_in(home: &Home, address: &str, token: &str) -> Browser {
    let browser = Browser::start(home);
    browser.open(&format!("http://{address}"));
    browser.enter("token", &format!("{token}{ENTER}"));
    browser
}

#[test]
#[ignore = "needs Chromium: scripts/test-services browser"]
fn an_admin_finds_a_node_retires_its_host_and_sees_the_replacement_come() {
    let home = Home::new();
    let (dev, address) = crate::dev::start(&home, &[]);
    let api = Api::new(&address, home.token.clone());
    let browser = signed_in(&home, &address, "a guess");
    browser.sees("does not know that token");
    browser.enter("token", &format!("{}{ENTER}", home.token.as_ref().unwrap()));
    browser.sees("Every cluster is at full strength");
    browser.evaluate("window.isSamePage = true");

    browser.enter("search", &format!("101-1{ENTER}"));
    browser.click("host101-1.dev.internal");
    browser.sees("Member hello/1");
    browser.click("host101.dev.internal");
    browser.sees("Flavor local");
    browser.click("Retire…");
    assert_says(browser.sees("Dry run"), "host101-1.dev.internal it is to be relocated");
    assert_eq!(api.node("host101.dev.internal")["wantToRetire"], false);
    browser.enter("reason", &format!("a test{ENTER}"));

    browser.click("demo.hello.default");
    browser.sees("host103-1.dev.internal active hello/1 host103.dev.internal");
    browser.sees("host101-1.dev.internal inactive");
    browser.click("Events");
    browser.sees("Retire host101.dev.internal: a test by admin");
    assert_eq!((browser.evaluate("window.isSamePage"), browser.faults()), (json!(true), vec![]));
    dev.signal("INT").succeeded();
}

#[test]
#[ignore = "needs Chromium: scripts/test-services browser"]
fn each_role_gets_its_own_pages_and_a_report_stays_text() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    server.put(SHOP, &content(2)).ok();
    server.put(BANK, &content(1)).ok();
    let markup = "<img src=x onerror=alert(1)>";
    server.patch_node("h1", &json!({"reports": {"<b>disk</b>": {"description": markup}}})).ok();

    let browser = signed_in(&home, &server.address, &server.token("eyes", &["reader"]));
    let pages = [
        ("Map", "4 hosts"),
        ("Jobs", "NodeFailer"),
        ("Flags", "max-hosts-per-hour"),
        ("Nodes", "h1-1"),
        ("Hosts", "h4"),
        ("h1", markup),
    ];
    for (link, words) in pages {
        browser.click(link);
        browser.sees(words);
    }
    assert!(!browser.sees("<b>disk</b>").contains("Retire…"));

    browser.click("Sign out");
    browser.enter("token", &format!("{}{ENTER}", server.token("shop", &["tenant", "--tenant", "shop"])));
    browser.click("Applications");
    let page = browser.sees("shop.search.default");
    assert!(!page.contains("bank") && !page.contains("Hosts"), "{page}");
    browser.click("shop.search.default");
    browser.sees("2 of 2 up to date");
    browser.click("h1-1");
    browser.sees("Member db/");
    assert_eq!(browser.faults(), [Value::Null; 0]);
}

#[test]
fn the_page_needs_no_token_may_load_nothing_from_elsewhere_and_a_cookie_is_no_token() {
    let home = Home::new();
    let server = home.serve();
    let stranger = server.with_token(None);
    let page = stranger.request("GET", "/").send().unwrap().error_for_status().unwrap();
    assert_says(page.headers()["content-security-policy"].to_str().unwrap(), "default-src 'self'");
    let forged = stranger
        .request("POST", "/zone/v1/pause")
        .header("cookie", format!("noderepo-token={}", home.token.as_ref().unwrap()));
    assert_eq!(forged.send().unwrap().status(), 401);
    stranger.get("/console/..%2Fzone%2Fv1%2Fstatus").refused(401, "UNAUTHORIZED");
}

#[test]
fn a_small_map_has_each_host_with_its_nodes_and_a_large_one_sums_hosts_up() {
    let home = Home::new();
    let server = home.serve().with_hosts(3);
    server.put(SHOP, &content(1)).ok();
    server.put("/nodes/v2/state/failed/h2", &Value::Null).ok();
    let cells = server.get("/zone/v1/map").ok()["domains"][0]["cells"].take();
    assert_eq!(cells[0]["nodes"], json!([{"application": "shop.search.default", "share": 2.0 / 64.0}]));
    assert_eq!((&cells[1]["unhealthy"], &cells[1]["after"]), (&json!(1), &json!("h1")));

    server.post("/zone/v1/hosts", &hosts(4..=4002, false)).ok();
    let map = server.get("/zone/v1/map").ok();
    let cells = items(&map["domains"][0]["cells"]);
    assert_eq!((number(&map["hosts_per_cell"]), cells.len()), (2, 2001));
    assert_eq!(cells.iter().map(|cell| number(&cell["changing"])).sum::<u64>(), 3999);
}

#[test]
fn a_cluster_s_load_is_the_average_of_its_nodes_over_time() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(3);
    let nodes = server.put(SHOP, &content(2)).ok()["nodes"].take();
    for loads in [[0.1, 0.3], [0.5, 1.0]] {
        let samples = each(&nodes, "hostname")
            .into_iter()
            .zip(loads)
            .map(|(name, cpu)| json!({"hostname": name, "cpu": cpu, "memory": 0, "disk": 0}));
        server.post("/zone/v1/clock", &json!({"advance_seconds": 600})).ok();
        server.post("/zone/v1/samples", &json!({"samples": Vec::from_iter(samples)})).ok();
    }
    let load = server.get(&format!("{SHOP}/load")).ok()["clusters"]["db"].take();
    assert_eq!([0, 60, 120].map(|point| load["points"][point]["load"]["cpu"].as_f64().unwrap()), [0.2, 0.2, 0.75]);
    assert_eq!(load["resizes"][0]["nodes"], 2);
}
