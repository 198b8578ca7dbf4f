//! How one application finds and uses another: names, needs, grants, and secrets that rotate.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::harness::*;

pub(crate) const WEB: &str = "/zone/v1/application/shop.web.default";
pub(crate) const WEB_ID: &str = "shop.web.default";
pub(crate) const NAME: &str = "db.default.search.shop.apps.zone.internal";

const PROGRAM: &str = include_str!("database.py");

fn database() -> Value {
    let mut document = content(1);
    document["clusters"]["db"]["run"] = json!({
        "command": ["python3", "program", "serve", "{{port.sql}}"],
        "ports": {"sql": 15432, "admin": 15433}, "health": {"tcp": "sql"}, "settle": "0s",
        "files": {"program": PROGRAM, "passwords": {"text": "{{secret.pw}} {{secret.pw.alternate}}", "reload": true}},
        "hooks": {"reload": ["sh", "-c", "kill -HUP $(cat $NODE_LOGS/pid)"], "role": ["echo", "primary"]},
        "grants": {WEB_ID: {"ports": ["sql"], "secrets": ["pw"]}},
    });
    document
}

fn client(port: &str, password: &str) -> Value {
    let mut document = content(1);
    document["clusters"]["db"]["run"] = json!({
        "command": ["python3", "program", "ask", "{{needs.orders.host}}", port], "settle": "0s",
        "files": {"program": PROGRAM, "password": {"text": password, "reload": true}},
        "needs": {"orders": {"application": SHOP_ID, "cluster": "db", "role": "primary"}},
    });
    document
}

fn good_client() -> Value {
    client("{{needs.orders.port.sql}}", "{{needs.orders.secret.pw}}")
}

fn look_up(server: SocketAddr, name: &str) -> Result<Vec<String>, String> {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let records = runtime.block_on(async { cloud::Resolver::new(&[server]).look_up(&name.parse().unwrap()).await })?;
    Ok(records.addresses.iter().map(ToString::to_string).collect())
}

/// The answer to a question for the database's address, after its length.
fn ask_over_tcp(server: SocketAddr) -> Vec<u8> {
    use std::io::{Read, Write};
    let labels = Vec::from_iter(NAME.split('.').flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes())));
    let question = [&[0, 7, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0], labels.as_slice(), &[0, 0, 1, 0, 1]].concat();
    let mut stream = std::net::TcpStream::connect(server).unwrap();
    stream.write_all(&[&[0, question.len() as u8], question.as_slice()].concat()).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    answer
}

#[test]
fn a_client_finds_its_database_and_is_never_refused_through_a_move_and_a_change_of_password() {
    let dns = SocketAddr::from(([127, 0, 0, 1], free_port("127.0.0.1")));
    let home = Home::configured(&format!("zone.spare_hosts = 0\ntiming.silence = '20s'\ndns.listen = '{dns}'"));
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.set_secret(SHOP_ID, "pw", "first").succeeded();
    fleet.server.put(SHOP, &database()).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let all_lead_to = |address: String| {
        for name in [NAME.into(), format!("0.{NAME}"), format!("Primary.{}", NAME.to_uppercase())] {
            await_that("the name is right", || look_up(dns, &name).unwrap(), |found| *found == [address.clone()]);
        }
    };
    all_lead_to(fleet.address("h1"));
    for unknown in [format!("1.{NAME}"), format!("replica.{NAME}"), format!("x{NAME}")] {
        assert_eq!(look_up(dns, &unknown), Ok(Vec::new()));
    }
    assert!(look_up(dns, "example.test").is_err());
    std::net::UdpSocket::bind("127.0.0.1:0").unwrap().send_to(&[0xff; 40], dns).unwrap();
    assert!(ask_over_tcp(dns).ends_with(&fleet.address("h1").parse::<std::net::Ipv4Addr>().unwrap().octets()));

    fleet.grow_to(2);
    // The database's port keeps the client off its host.
    let mut apart = good_client();
    apart["clusters"]["db"]["run"]["ports"] = json!({"same": 15432});
    fleet.server.put(WEB, &apart).ok();
    fleet.settled(WEB_ID, 1, |_| true);
    let path = fleet.folder("h2-1").join("data/answers");
    let answers = || std::fs::read_to_string(&path).unwrap_or_default();
    await_text(&format!("first {}", fleet.address("h1")), answers);
    let acl = fleet.server.get("/zone/v1/agent/h1?acls=true").ok()["nodes"][0]["acl"]["sources"].take();
    assert!(
        items(&acl).contains(&json!({"network": format!("{}/32", fleet.address("h2")), "ports": [15432]})),
        "{acl}"
    );

    let processes = ["h1-1", "h2-1"].map(|node| fleet.pid(node));
    fleet.server.set_secret(SHOP_ID, "pw", "second").succeeded();
    await_text("second", answers);
    let accepted = || std::fs::read_to_string(fleet.folder("h1-1").join("config/passwords")).unwrap();
    await_text("second second", accepted);
    assert_eq!(["h1-1", "h2-1"].map(|node| fleet.pid(node)), processes);

    fleet.grow_to(3);
    fleet.server.cli(&["retire", "h1"]).succeeded();
    await_text(&format!("second {}", fleet.address("h3")), answers);
    all_lead_to(fleet.address("h3"));
    let counts = Vec::from_iter(answers().lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()));
    assert!(!answers().contains("refused") && counts.is_sorted_by(|a, b| a < b), "{}", answers());
}

#[test]
fn a_clusters_name_leads_nowhere_until_its_init_hook_has_succeeded() {
    let dns = SocketAddr::from(([127, 0, 0, 1], free_port("127.0.0.1")));
    let home = Home::configured(&format!("zone.spare_hosts = 0\ntiming.silence = '20s'\ndns.listen = '{dns}'"));
    let fleet = Fleet::new(&home, 1);
    let mut document = content(1);
    document["clusters"]["db"]["run"] =
        json!({"command": ["sleep", "600"], "settle": "0s", "hooks": {"init": ["test", "-e", home.path("go")]}});

    fleet.server.put(SHOP, &document).ok();

    await_text("its init hook fails", || fleet.server.cli(&["explain", SHOP_ID]).stdout);
    assert_eq!([NAME.into(), format!("0.{NAME}")].map(|name| look_up(dns, &name).unwrap().len()), [0, 1]);
    home.write("go", "");
    await_that("the name leads to the node", || look_up(dns, NAME).unwrap(), |found| found.len() == 1);
}

#[test]
fn an_application_gets_only_what_is_granted_and_only_for_as_long() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 1);
    let refusal = |path, document: &Value| fleet.server.put(path, document).body.to_string();
    assert_says(refusal(WEB, &good_client()), "does not exist or has no grant");
    ["pw", "admin"].into_iter().for_each(|name| drop(fleet.server.set_secret(SHOP_ID, name, "sesame").succeeded()));
    fleet.server.put(SHOP, &database()).ok();
    assert_says(refusal("/zone/v1/application/other.web.default", &good_client()), "does not exist or has no grant");
    for (port, password, words) in [
        ("{{needs.orders.port.admin}}", "", "gives it no port 'admin'"),
        ("1", "{{needs.orders.secret.admin}}", "gives it no secret 'admin'"),
        ("1", "{{needs.order.secret.pw}}", "the need 'order'"),
        ("{{needs.orders.port}}", "", "is not a placeholder"),
        ("{{Needs.orders.adress}}", "", "is not a placeholder"),
    ] {
        assert_says(refusal(WEB, &client(port, password)), words);
    }

    fleet.server.put(WEB, &good_client()).ok();
    fleet.settled(WEB_ID, 1, |_| true);
    let process = fleet.pid("h1-2");
    let mut closed = database();
    closed["clusters"]["db"]["run"]["grants"] = json!({});
    fleet.server.put(SHOP, &closed).ok();
    fleet.explains(WEB_ID, "its need 'orders' is not met");
    let assigned = fleet.as_agent("h1").get("/zone/v1/agent/h1").ok()["nodes"][1].take();
    assert_eq!((&assigned["secrets"], fleet.pid("h1-2")), (&json!({}), process));
}

#[test]
fn a_rotation_waits_for_a_node_that_is_away_and_can_be_cut_short() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.set_secret(SHOP_ID, "pw", "first").succeeded();
    fleet.server.put(SHOP, &database()).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.kill_agent("h1");
    let assigned = |fleet: &Fleet| fleet.as_agent("h1").get("/zone/v1/agent/h1").ok()["nodes"][0]["secrets"].take();
    for value in ["second", "third"] {
        fleet.server.set_secret(SHOP_ID, "pw", value).succeeded();
        assert_eq!(assigned(&fleet), json!({"pw": "first", "pw.alternate": value}));
    }
    fleet.restart_server(|| ());
    assert_says(fleet.server.cli(&["secrets"]).succeeded(), "rotating: h1-1 must come to accept the new value");
    fleet.server.put(&format!("/zone/v1/secrets/{SHOP_ID}/pw"), &json!({"value": "third", "at_once": true})).ok();
    assert_eq!(assigned(&fleet), json!({"pw": "third", "pw.alternate": "third"}));
}

#[test]
fn a_node_keeps_its_need_and_holds_up_a_rotation_for_as_long_as_it_runs_the_table_that_had_it() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.set_secret(SHOP_ID, "pw", "first").succeeded();
    fleet.server.put(SHOP, &database()).ok();
    fleet.grow_to(2);
    let mut apart = good_client();
    apart["clusters"]["db"]["run"]["ports"] = json!({"same": 15432});
    fleet.server.put(WEB, &apart).ok();
    fleet.settled(WEB_ID, 1, |_| true);

    fleet.kill_agent("h2");
    fleet.server.put(WEB, &service(1, "alone")).ok();
    fleet.server.set_secret(SHOP_ID, "pw", "second").succeeded();
    let client = fleet.address("h2") + "/32";
    let is_admitted =
        |fleet: &Fleet| fleet.server.get("/zone/v1/agent/h1?acls=true").ok().to_string().contains(&client);
    await_text("h2-1 must change over", || fleet.server.cli(&["secrets"]).succeeded());
    assert!(is_admitted(&fleet));
    assert_says(fleet.server.get("/zone/v1/agent/h2").ok()["nodes"][0]["names"].to_string(), NAME);
    assert_says(fleet.server.set_secret(SHOP_ID, "pw", "third").failed(), "--at-once");

    fleet.start("h2");
    await_that("its need has ended", || is_admitted(&fleet), |&is_admitted| !is_admitted);
    await_text("second second", || std::fs::read_to_string(fleet.folder("h1-1").join("config/passwords")).unwrap());
}

#[test]
fn a_retired_client_with_no_data_is_stopped() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 2);
    let mut document = service(1, "one");
    document["clusters"]["db"]["type"] = "container".into();
    fleet.server.put(WEB, &document).ok();
    fleet.settled(WEB_ID, 1, |_| true);
    fleet.server.cli(&["retire", "h1"]).succeeded();
    let state = || (fleet.server.node("h1-1")["state"].take(), fleet.pid("h1-1"));
    await_that("it is parked and stopped", state, |state| *state == (json!("parked"), None));
}
