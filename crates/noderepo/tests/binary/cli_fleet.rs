//! Entering a fleet from tables, and looking at it.

use serde_json::{Value, json};

use crate::harness::*;

const TABLE: &str = "\
hostname,vcpu,memory_gb,disk_gb,failure_domain,labels,address
h1,16,64,1000,rack-a,disk=nvme,192.0.2.1
h2,16,64,1000,rack-b,,192.0.2.2
h3,32,128,2000,rack-c,,192.0.2.3
";

fn add(home: &Home, server: &Server, table: &str, flags: &[&str]) -> Ran {
    home.write("hosts.csv", table);
    server.cli(&[&["hosts", "add", "hosts.csv"], flags].concat())
}

#[test]
fn the_same_table_twice_adds_its_hosts_once() {
    let home = Home::new();
    let server = home.serve();
    let report = add(&home, &server, TABLE, &["--ready"]).succeeded();
    assert_says(&report, "+ add h3 active with 32 vcpu");
    assert_says(&report, "Hosts: 3 added.");
    let revision = server.revision();

    assert_eq!(add(&home, &server, TABLE, &["--ready"]).succeeded(), "Hosts: 3 unchanged.\n");
    assert_eq!(server.revision(), revision);
}

#[test]
fn a_table_as_a_spreadsheet_saves_it_says_the_same() {
    let home = Home::new();
    let server = home.serve();
    add(&home, &server, TABLE, &["--ready"]).succeeded();
    let saved = format!("\u{feff}{};;;;;;\r\n", TABLE.replace(',', ";").replace('\n', "\r\n"));
    assert_eq!(add(&home, &server, &saved, &["--ready"]).succeeded(), "Hosts: 3 unchanged.\n");
}

#[test]
fn the_json_listing_makes_the_same_hosts_in_another_zone_but_none_that_is_out_of_service() {
    let home = Home::new();
    let other_home = Home::new();
    let server = home.serve();
    let other = other_home.serve();
    server.cli(&["hosts", "add", &example("hosts.csv"), "--ready"]).succeeded();
    server.put("/nodes/v2/state/parked/a2.fleet.example", &Value::Null).ok();
    server.patch_node("a3.fleet.example", &json!({"wantToRetire": true})).ok();
    let listing = server.cli(&["hosts", "--json"]).succeeded();
    let rest = items(&server.all_nodes()).len() - 2;

    assert_eq!(add(&home, &server, &listing, &["--ready"]).succeeded(), format!("Hosts: {rest} unchanged.\n"));
    assert_says(add(&other_home, &other, &listing, &["--ready"]).stderr, "2 hosts: a2.fleet.example (parked), a3");

    let first = |server: &Server| server.cli(&["hosts", "--search", "a1", "--json"]).json()["hosts"][0].take();
    for key in ["state", "resources", "addresses", "pool", "pool_size", "failure_domain", "switch", "labels"] {
        assert_eq!(first(&other)[key], first(&server)[key], "{key}");
    }
    assert_eq!(items(&first(&other)["pool"]).len(), 16);
    assert_eq!(items(&other.all_nodes()).len(), rest);
}

#[test]
fn a_host_of_absurd_size_is_refused_in_a_table_and_in_a_request() {
    let home = Home::new();
    let server = home.serve();
    let refusal = add(&home, &server, &TABLE.replace("32,128", "32,131072"), &["--ready"]).failed();
    assert_says(refusal, "hosts.csv, line 4: h3: memory_gb is 131072");

    for (key, number) in [("memory_gb", 8192), ("disk_gb", 2_000_000), ("bandwidth_gbps", 25_000), ("vcpu", 64_000)] {
        let mut host = json!({"hostname": "h1", "vcpu": 4, "memory_gb": 8, "disk_gb": 100});
        host[key] = json!(number);
        let refusal = server.post("/zone/v1/hosts", &json!({"hosts": [host]})).refused(400, "BAD_REQUEST");
        assert_says(refusal, &format!("h1: {key} is {number}"));
    }
    assert_eq!(server.all_nodes(), json!([]));
}

#[test]
fn running_nodes_make_no_second_cluster_of_a_name_that_the_zone_has_in_another_letter_case() {
    let home = Home::new();
    let server = home.serve();
    let enter = |names: &str| {
        let header = "application,cluster,type,vcpu,memory_gb,disk_gb,host";
        home.write("running.csv", format!("{header}\n{names},content,2,8,50,h1\n{names},content,2,8,50,h2\n"));
        add(&home, &server, TABLE, &["--ready", "--nodes", "running.csv"])
    };
    enter("shop.orders.default,db").succeeded();
    assert_says(enter("shop.orders.default,DB").failed(), "differs from 'shop.orders.default db' only in letter case");
    assert_says(enter("shop.Orders.default,db").failed(), "differs from 'shop.orders.default' only in letter case");
}

#[test]
fn a_changed_row_updates_its_host_and_a_dry_run_only_says_so() {
    let home = Home::new();
    let server = home.serve();
    add(&home, &server, TABLE, &["--ready"]).succeeded();
    let moved = TABLE.replace("rack-b", "rack-z");

    assert_says(add(&home, &server, &moved, &["--dry-run"]).succeeded(), "Hosts: 1 to update, 2 unchanged.");
    assert_says(server.cli(&["hosts"]).succeeded(), "rack-b");

    let report = add(&home, &server, &moved, &[]).succeeded();
    assert_says(&report, "~ update h2");
    assert_says(&report, "Hosts: 1 updated, 2 unchanged.");
    assert_says(server.cli(&["hosts"]).succeeded(), "rack-z");
}

#[test]
fn hosts_that_are_added_without_ready_wait_and_the_report_says_how_to_go_on() {
    let home = Home::new();
    let server = home.serve();
    assert_says(add(&home, &server, TABLE, &[]).succeeded(), "Run this again with --ready");
    assert_eq!(server.status()["hosts"], json!({"provisioned": 3}));

    add(&home, &server, TABLE, &["--ready"]).succeeded();
    assert_eq!(server.status()["hosts"], json!({"active": 3}));
}

#[test]
fn a_second_table_states_where_nodes_run_already() {
    let home = Home::new();
    let server = home.serve();
    let add = || server.cli(&["hosts", "add", &example("hosts.csv"), "--ready", "--nodes", &example("running.csv")]);

    assert_says(add().succeeded(), "Nodes: 3 added.");
    assert_says(add().succeeded(), "Nodes: 3 unchanged.");

    let nodes = server.cli(&["nodes", "shop.orders.default", "--json"]).json();
    assert_eq!(each(&nodes["nodes"], "host"), ["a1.fleet.example", "b1.fleet.example", "c1.fleet.example"]);
    home.write("orders.toml", server.cli(&["apps", "shop.orders.default"]).succeeded());
    assert_says(server.cli(&["plan", "orders.toml"]).succeeded(), "No changes");
}

#[test]
fn a_row_that_the_server_refuses_is_pointed_at_and_no_row_is_entered() {
    let home = Home::new();
    let server = home.serve();
    // The blank line makes a row's number differ from its position.
    let table = format!("{TABLE}\nh4,16,64,1000,rack-a,,192.0.2.2\n");

    let refusal = add(&home, &server, &table, &["--ready"]).failed();

    assert_says(&refusal, "hosts.csv, line 6: h4 cannot have the address 192.0.2.2, which belongs to h2");
    assert_says(&refusal, "h4,16,64,1000,rack-a,,192.0.2.2");
    assert_eq!(server.all_nodes(), json!([]));
}

#[test]
fn a_refused_row_of_the_second_table_is_pointed_at_there_and_no_host_is_entered() {
    let home = Home::new();
    let server = home.serve();
    let rows = ["h1", "h9"].map(|host| format!("shop.orders.default,db,content,{host},2,8,50\n")).concat();
    home.write("running.csv", format!("application,cluster,type,host,vcpu,memory_gb,disk_gb\n{rows}"));

    let refusal = add(&home, &server, TABLE, &["--ready", "--nodes", "running.csv"]).failed();

    assert_says(refusal, "running.csv, line 3: h9 is not a tenant host");
    assert_eq!(server.all_nodes(), json!([]));
}

#[test]
fn a_cell_that_cannot_be_read_is_pointed_at() {
    let home = Home::new();
    let refusal = add(&home, &home.serve(), &TABLE.replace("h2,16", "h2,many"), &[]).failed();
    assert_says(refusal, "hosts.csv, line 3");
}

#[test]
fn the_views_of_an_empty_zone_say_what_to_do_first() {
    let home = Home::new();
    let server = home.serve();
    assert_says(server.cli(&["hosts"]).succeeded(), "noderepo hosts add FILE --ready");
    assert_says(server.cli(&["apps"]).succeeded(), "noderepo deploy FILE");
    assert_says(server.cli(&["nodes"]).succeeded(), "There are no nodes.");
}

#[test]
fn status_sums_the_zone_up_and_points_out_a_cluster_that_is_short() {
    let home = Home::new();
    // No job replaces the node in a rehearsal.
    let server = home.rehearse().with_hosts(4);
    let deployed = server.put(SHOP, &content(3)).ok();
    server
        .put(&format!("/nodes/v2/state/failed/{}?force=true", text(&deployed["nodes"][0]["hostname"])), &Value::Null)
        .ok();

    let status = server.cli(&["status"]).succeeded();

    for words in ["Hosts 4 active (spare: h", "Nodes 2 active, 1 failed", "Applications 1", "vcpu 6 256"] {
        assert_says(&status, words);
    }
    assert_says(&status, "! shop.search.default db has 2 of its 3 nodes");
    assert_says(&status, "! shop.search.default db has 0 of 1 copies of some data up");
}

#[test]
fn hosts_shows_how_full_each_is_and_can_be_narrowed_to_a_state() {
    let home = Home::configured("[zone]\nspare_hosts = 0");
    let server = home.serve().with_hosts(2);
    server.put(SHOP, &content(2)).ok();
    server.post("/zone/v1/hosts", &hosts([3], false)).ok();

    assert_says(server.cli(&["hosts"]).succeeded(), "h1 active 1 2/64 8/256 50/4000");
    assert_eq!(each(&server.cli(&["hosts", "--state", "provisioned", "--json"]).json()["hosts"], "hostname"), ["h3"]);
    assert_says(server.cli(&["hosts", "--state", "failed,parked"]).succeeded(), "No host matches.");
}

#[test]
fn nodes_can_be_narrowed_by_application_cluster_host_and_state() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    let bank = server.put(BANK, &content(2)).ok();
    let count = |filter: &[&str]| items(&server.cli(&[&["nodes", "--json"], filter].concat()).json()["nodes"]).len();

    assert_says(server.cli(&["nodes"]).succeeded(), "shop.search.default index/3 1 active");
    assert_eq!(count(&[]), 9);
    assert_eq!(count(&["shop.search.default"]), 7);
    assert_eq!(count(&["--cluster", "web"]), 3);
    assert_eq!(count(&["bank.ledger.default", "--host", text(&bank["nodes"][0]["host"])]), 1);
    assert_says(server.cli(&["nodes", "--state", "failed"]).succeeded(), "No node matches.");
}

#[test]
fn check_passes_a_sound_zone_and_fails_on_a_violation() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    let node = server.put(SHOP, &content(3)).ok()["nodes"][0].take();
    assert_says(server.cli(&["check"]).succeeded(), "The zone keeps all its invariants.");

    server.patch_node(text(&node["hostname"]), &json!({"vcpu": 100})).ok();

    let in_words = server.cli(&["check"]);
    let as_json = server.cli(&["check", "--json"]);
    assert_eq!((in_words.code, as_json.code), (Some(1), Some(1)));
    assert_says(&in_words.stdout, &format!("capacity {} is overcommitted by 36 vcpu", text(&node["host"])));
    assert_eq!(each(&as_json.json()["violations"], "invariant"), ["capacity"]);
}
