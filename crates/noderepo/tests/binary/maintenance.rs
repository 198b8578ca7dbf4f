//! The routes and commands for upgrades, capacity, archives and WireGuard.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn capacity_says_whether_a_rack_can_be_lost_and_refuses_a_name_that_matches_nothing() {
    let home = Home::configured("zone.spare_hosts = 0");
    let server = home.rehearse().with_hosts(4);
    for (host, rack) in [("h1", "a"), ("h2", "a"), ("h3", "b"), ("h4", "b")] {
        server.patch_node(host, &json!({"failureDomain": rack})).ok();
    }
    let mut document = content(3);
    document["clusters"]["db"]["quorum"] = true.into();
    server.put(SHOP, &document).ok();
    assert_says(server.cli(&["capacity", "h1"]).succeeded(), "Yes: the zone can lose h1.\n\nNODE COULD GO TO\nh1-1 h4");
    assert_says(server.cli(&["capacity"]).succeeded(), "room to lose any 1 host");
    let rack = server.cli(&["capacity", "--failure-domain", "a"]);
    assert_eq!(rack.code, Some(1));
    assert_says(&rack.stdout, "would have no place: 2 hosts kept for others, or barred");
    assert_says(&rack.stdout, "would lose 2 of its 3 nodes: its majority");
    assert_says(server.cli(&["capacity", "--failure-domain", "c"]).failed(), "no host is in that failure domain");
    assert_says(server.cli(&["capacity", "h9"]).failed(), "h9");
    let prose = server.request("GET", "/nodes/v2/capacity?hosts=h1").send().unwrap().text().unwrap();
    assert_eq!(prose, "Without [h1], every node has a place.\nh1-1 could go to h4.\n");
}

#[test]
fn upgrade_shows_why_hosts_wait_and_its_dry_run_changes_nothing() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(3);
    assert_says(server.cli(&["upgrade", "os", "9.4", "--dry-run"]).succeeded(), "target OS of host none -> 9.4.0");
    assert_says(server.cli(&["upgrade"]).succeeded(), "OS 3 unknown\nTarget none");
    assert_says(server.cli(&["upgrade", "os", "--resume"]).failed(), "no target OS");
    server.cli(&["upgrade", "os", "9.4"]).succeeded();
    assert_says(server.cli(&["upgrade"]).succeeded(), "3 hosts not begun: they are under 1d old");

    server.post("/zone/v1/clock", &json!({"advance_seconds": 90_000})).ok();
    server.cli(&["flags", "set", "max-os-upgrades", "2"]).succeeded();
    server.cli(&["jobs", "run", "OsUpgradeActivator"]).succeeded();
    let progress = server.cli(&["upgrade"]).succeeded();
    assert_says(&progress, "0 done, 2 under way, 1 to go");
    assert_says(&progress, "it has no agent; upgrade it yourself");
    server.cli(&["upgrade", "os", "--cancel"]).succeeded();
    assert_eq!(server.node("h1").get("wantedOsVersion"), None);
}

#[test]
fn archives_are_listed_by_tenant_and_then_by_account() {
    let home = Home::configured("[cloud]\naccount = '000000000000'\nallow_enclave = true\nisolated_accounts = true");
    let server = home.rehearse();
    let set =
        |whose: &str, uri: &str| server.call("PATCH", &format!("/nodes/v2/archive/{whose}"), &json!({"uri": uri}));
    set("account/111222333444", "s3://theirs").ok();
    set("tenant/shop", "ftp://host/dir").ok();
    set("account/000000000000", "s3://ours").refused(400, "BAD_REQUEST");
    assert_says(set("tenant/shop", "s3://Logs").refused(400, "BAD_REQUEST"), "in lower case");
    let both =
        json!([{"tenant": "shop", "uri": "ftp://host/dir/"}, {"account": "aws:111222333444", "uri": "s3://theirs/"}]);
    assert_eq!(server.get("/nodes/v2/archive").ok()["archives"], both);
    server.cli(&["archives", "remove", "--tenant", "shop"]).succeeded();
    assert_eq!(server.cli(&["archives"]).succeeded().lines().count(), 2);
}

#[test]
fn wireguard_lists_the_public_addresses_of_active_config_servers_that_have_a_key() {
    let home = Home::new();
    let server = home.rehearse();
    let resources = json!({"vcpu": 2, "memoryGb": 8, "diskGb": 50, "bandwidthGbps": 1});
    let key = format!("{}=", "A".repeat(43));
    for (name, addresses) in
        [("cfg1", json!(["10.0.0.1", "2001:db8::1"])), ("cfg2", json!(["10.0.0.2"])), ("cfg3", json!(["2001:db8::3"]))]
    {
        server
            .post(
                "/nodes/v2/node",
                &json!([{"hostname": name, "type": "config", "resources": resources, "ipAddresses": addresses}]),
            )
            .ok();
        server.put(&format!("/nodes/v2/state/ready/{name}"), &Value::Null).ok();
    }
    for name in ["cfg1", "cfg2"] {
        server.patch_node(name, &json!({"wireguard": {"key": key}})).ok();
    }
    let peer =
        json!({"hostname": "cfg1", "ipAddresses": ["2001:db8::1"], "wireguard": server.node("cfg1")["wireguard"]});
    assert_eq!(server.get("/nodes/v2/wireguard").ok(), json!({"configservers": [peer]}));
    assert_eq!(server.get("/nodes/v2/locks").ok()["slow-locks"], json!([]));
}

#[test]
fn a_mistyped_host_or_snapshot_is_refused_with_where_to_look() {
    let home = Home::new();
    let server = home.serve();
    assert_says(server.cli(&["capacity", "h9"]).failed(), "there is no host h9; `noderepo hosts`");
    let delete = ["snapshots", "delete", "h1-1", "1c5f1652-9b44-44cf-9e85-02861042b67f"];
    assert_says(server.cli(&delete).failed(), "h1-1 has no snapshot");
}
