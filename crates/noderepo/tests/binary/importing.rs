//! `import`: from one zone's list of nodes to another zone.

use serde_json::{Value, json};

use crate::harness::*;

/// A zone whose nodes have been through a few things.
fn source(home: &Home) -> Server<'_> {
    let server = home.rehearse().with_example_application();
    let nodes = server.put(BANK, &content(4)).ok();
    server.put(BANK, &content(3)).ok();
    let reported = json!({"vespaVersion": "8.1.1", "currentRebootGeneration": 1, "reports": {"disk": {"wear": 0.1}}});
    server.patch_node(text(&nodes["nodes"][0]["hostname"]), &reported).ok();
    server.post("/zone/v1/hosts", &hosts(1..=2, false)).ok();
    server.put("/nodes/v2/state/parked/h1?reason=noisy", &Value::Null).ok();
    server.post("/nodes/v2/command/restart?clusterId=web", &Value::Null).ok();
    server
}

fn node_list(server: &Server) -> Vec<u8> {
    serde_json::to_vec_pretty(&server.get("/nodes/v2/node/?recursive=true").ok()).unwrap()
}

fn import(home: &Home, list: &[u8]) -> Ran {
    home.write("nodes.json", list);
    home.run(&["import", "nodes.json", "--data", "data"])
}

#[test]
fn an_imported_zone_lists_the_same_nodes_as_the_one_that_it_came_from() {
    let old_home = Home::new();
    let new_home = Home::new();
    let old = source(&old_home);

    assert_says(import(&new_home, &node_list(&old)).succeeded(), "Imported 14 hosts, 11 nodes and 2 applications");

    let new = new_home.serve();
    assert_eq!(new.all_nodes(), old.all_nodes());
    new.assert_sound();
}

#[test]
fn the_document_that_is_derived_for_an_application_keeps_its_nodes_as_they_are() {
    let old_home = Home::new();
    let new_home = Home::new();
    import(&new_home, &node_list(&source(&old_home))).succeeded();
    let server = new_home.serve();

    for id in ["shop.search.default", "bank.ledger.default"] {
        new_home.write("app.toml", server.cli(&["apps", id]).succeeded());
        assert_says(server.cli(&["plan", "app.toml"]).succeeded(), "No changes");
    }
}

#[test]
fn a_list_that_is_cut_short_leaves_the_store_empty_and_fit_for_the_whole_list() {
    let old_home = Home::new();
    let new_home = Home::new();
    let old = source(&old_home);
    let list = node_list(&old);

    for length in [0, list.len() / 2, list.len() - 1] {
        assert_says(import(&new_home, &list[..length]).failed(), "nodes.json, line");
    }

    import(&new_home, &list).succeeded();
    assert_eq!(new_home.serve().all_nodes(), old.all_nodes());
}

#[test]
fn a_list_of_mere_links_is_refused_with_the_request_to_make_and_a_new_zone_can_start_there() {
    let old_home = Home::new();
    let new_home = Home::new();
    let links = old_home.serve().with_hosts(1).get("/nodes/v2/node/").ok();
    assert_says(import(&new_home, links.to_string().as_bytes()).failed(), "recursive=true");
    assert_eq!(new_home.serve().all_nodes(), json!([]));
}

#[test]
fn a_store_that_is_in_use_or_has_been_used_takes_no_import() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    let list = br#"{"nodes": []}"#;
    let before = server.all_nodes();
    assert_says(import(&home, list).failed(), "another noderepo is using data");

    server.stop();
    assert_says(import(&home, list).failed(), "the store in data holds a zone already");
    assert_eq!(home.serve().all_nodes(), before);
}

#[test]
fn a_zone_that_was_broken_already_is_imported_with_a_warning() {
    let old_home = Home::new();
    let new_home = Home::new();
    let old = old_home.serve().with_hosts(4);
    let deployed = old.put(SHOP, &content(3)).ok();
    old.patch_node(text(&deployed["nodes"][0]["hostname"]), &json!({"vcpu": 100})).ok();
    new_home.write("nodes.json", node_list(&old));

    let ran = new_home.run(&["import", "nodes.json", "--data", "data", "--json"]);

    assert_says(&ran.stderr, "the list has 1 violation");
    assert_says(text(&ran.json()["violations"][0]), "overcommitted");
    ran.succeeded();
}
