//! A value that is missing or misspelt never counts as zero, and never widens an order.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn a_misspelt_or_empty_filter_reaches_no_node() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(4);
    server.put(SHOP, &content(3)).ok();
    let revision = server.revision();
    let orders = [
        ("POST", "/nodes/v2/command/reboot?hostnames=h1", "did you mean 'hostname'"),
        ("POST", "/nodes/v2/command/reboot?hostname=", "is empty"),
        ("POST", "/nodes/v2/command/restart?clusterid=web", "did you mean 'clusterId'"),
        ("POST", "/nodes/v2/application/shop.search.default/drop-documents?cluster=web", "unknown parameter"),
        ("PUT", "/orchestrator/v1/suspensions/hosts/h1?hostnames=h1-1", "unknown parameter"),
    ];
    for (method, path, words) in orders {
        assert_says(server.call(method, path, &Value::Null).refused(400, "BAD_REQUEST"), words);
    }
    let in_body = server.post("/nodes/v2/command/reboot", &json!({"hostname": "h1"}));
    assert_says(in_body.refused(400, "BAD_REQUEST"), "takes no body");
    assert_says(server.cli(&["remove", SHOP_ID, "--give-up-data", "dv"]).failed(), "no cluster dv");
    assert_says(server.cli(&["hosts", "add", &example("cloud/flavors.csv")]).failed(), "catalog of flavors");
    assert_says(server.cli(&["restart", "shop.search.default", "--cluster", "web"]).failed(), "no active node");
    assert_eq!(server.revision(), revision);
}

#[test]
fn a_sample_without_memory_or_disk_is_refused() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(4);
    let node = server.put(SHOP, &content(3)).ok()["nodes"][0]["hostname"].clone();
    let samples = json!({"samples": [{"hostname": node, "cpu": 0.1}]});
    assert_says(server.post("/zone/v1/samples", &samples).refused(400, "BAD_REQUEST"), "memory");
}

#[test]
fn apps_counts_no_crashed_node_as_serving_and_says_when_its_costs_are_list_prices() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(4);
    let mut document = content(3);
    document["clusters"]["db"]["reports_health"] = json!(true);
    let node = server.put(SHOP, &document).ok()["nodes"][0]["hostname"].clone();
    server.post("/zone/v1/health", &json!({"reports": [{"hostname": node, "healthy": false}]})).ok();
    let table = server.cli(&["apps"]).succeeded();
    assert_says(&table, "2/3");
    assert_says(&table, "counted at list prices");
}

#[test]
fn the_costs_in_apps_add_up_to_that_of_the_hosts() {
    let home = Home::new();
    let zone = "[cloud]\nprovider = 'simulated'\n[flavors.large]\nvcpu = 16\nmemory_gb = 64\ndisk_gb = 500\ncost_per_hour = 2\n";
    home.write("zone.toml", zone);
    let server = home.serve();
    home.write("app.json", json!({"id": "shop.search.default", "clusters": content(3)["clusters"]}).to_string());
    server.cli(&["deploy", "app.json"]).succeeded();
    let cluster = server.get("/zone/v1/application").ok()["applications"][0]["clusters"][0].clone();
    assert_eq!([&cluster["cost_per_hour"], &server.status()["cost_per_hour"]], [6.0, 6.0]);
}

#[test]
fn large_events_come_whole_and_in_order_between_small_ones() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(2);
    server.post("/zone/v1/hosts", &hosts(3..1200, true)).ok();
    server.put(SHOP, &content(3)).ok();
    assert_eq!(server.events("since=0&follow=false").revisions(), Vec::from_iter(1..=server.revision()));
}

#[test]
fn a_command_that_matches_nothing_fails() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(2);
    let commands = [
        "flags unset max-os-upgrades",
        "flags set autoscaling false --application shop.serch.default",
        "endpoints shop.search.default",
        "archives remove --tenant shop",
        "secrets remove shop.search.default password",
        "tokens revoke nobody",
        "tokens revoke --agent h1",
        "remove shop.search.default",
        "nodes shop.search.default",
        "data shop.search.default",
        "retire h9",
        "reboot h9",
        "recover h9",
        "jobs run Nothing",
        "machines release m-1",
        "capacity --failure-domain nowhere",
        "endpoints check shop.search.default",
    ];
    let succeeds = |command: &&&str| server.cli(&Vec::from_iter(command.split(' '))).code == Some(0);
    assert_eq!(Vec::from_iter(commands.iter().filter(succeeds)), [&""; 0]);
}

#[test]
fn the_sample_of_a_node_with_gpus_needs_their_load() {
    let home = Home::configured("[zone]\nspare_hosts = 0");
    let server = home.rehearse();
    let mut fleet = hosts([1], true);
    let mut document = content(1);
    fleet["hosts"][0]["gpu_count"] = json!(1);
    fleet["hosts"][0]["gpu_memory_gb"] = json!(16);
    server.post("/zone/v1/hosts", &fleet).ok();
    document["clusters"]["db"]["resources"]["gpu_count"] = json!(1);
    server.put(SHOP, &document).ok();
    let mut sample = json!({"hostname": "h1-1", "cpu": 0.1, "memory": 0.1, "disk": 0.1});
    assert_says(server.post("/zone/v1/samples", &json!({"samples": [sample]})).refused(400, "BAD_REQUEST"), "gpu");
    sample["gpu"] = json!(0);
    sample["gpu_memory"] = json!(0);
    server.post("/zone/v1/samples", &json!({"samples": [sample]})).ok();
}

#[test]
fn the_node_api_refuses_a_host_of_a_size_that_no_machine_has() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(1);
    assert_says(server.patch_node("h1", &json!({"memoryGb": 131_072})).refused(400, "BAD_REQUEST"), "check the number");
    let resources = json!({"vcpu": 32, "memoryGb": 131_072, "diskGb": 900, "bandwidthGbps": 10});
    let hosts = json!([{"id": "h2", "hostname": "h2", "type": "host", "resources": resources}]);
    assert_says(server.post("/nodes/v2/node", &hosts).refused(400, "BAD_REQUEST"), "check the number");
}
