//! A server that is killed before and after each call to its provider, which keeps a ledger of its own.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;

const ZONE: &str = r#"
[timing]
grace = "1s"
silence = "1s"
[flavors.small]
vcpu = 4
memory_gb = 16
disk_gb = 100
cost_per_hour = 1
storage_type = "remote"
[cloud]
provider = "exec"
node_addresses = 2
"#;

/// Plays the agents and one operator's part. It gives the hosts that are not gone, once `is_done` holds of all nodes.
fn carry_on(
    home: &Home,
    request: impl Fn(&Api) -> reqwest::Result<()>,
    is_done: impl Fn(&[Value]) -> bool,
) -> Vec<Value> {
    let deadline = Instant::now() + PATIENCE;
    let mut is_asked = false;
    loop {
        let server = home.serve();
        home.write("armed", server.pid().to_string());
        let mut step = || -> reqwest::Result<_> {
            assert!(Instant::now() < deadline, "it never finished: {}", server.status());
            if !is_asked {
                request(&server)?;
                is_asked = true;
            }
            let paid = running_machines(home);
            let nodes = server.try_call("GET", "/nodes/v2/node/?recursive=true", &Value::Null)?.ok()["nodes"].take();
            let still_paid = running_machines(home);
            for machine in paid.iter().filter(|machine| still_paid.contains(machine)) {
                assert!(each(&nodes, "hostname").contains(&text(&machine["hostname"])), "{machine} is leaked");
            }
            for node in items(&nodes).iter().filter(|node| matches!(text(&node["state"]), "provisioned" | "dirty")) {
                server.try_call("PUT", &format!("/nodes/v2/state/ready/{}", text(&node["hostname"])), &Value::Null)?;
            }
            std::thread::sleep(Duration::from_millis(50));
            Ok(is_done(items(&nodes)).then_some(nodes))
        };
        if let Some(Ok(nodes)) = std::iter::repeat_with(&mut step).find_map(Result::transpose) {
            return items(&nodes).iter().filter(|node| node["type"] == "host").cloned().collect();
        }
    }
}

fn running_machines(home: &Home) -> Vec<Value> {
    ledger(home).into_iter().filter(|machine| machine["state"] != "destroyed").collect()
}

#[track_caller]
fn assert_ledger_has(home: &Home, hosts: &[Value]) {
    let named = |all: &[Value]| BTreeSet::from_iter(all.iter().map(|it| format!("{} {}", it["hostname"], it["id"])));
    assert_eq!(named(&running_machines(home)), named(hosts));
}

#[test]
fn the_ledger_ends_equal_to_the_zone_wherever_the_server_is_killed() {
    let command = json!(["python3", "assassin.py", example("cloud/provider.py")]);
    let home = Home::configured(&format!("{ZONE}command = {command}\n"));
    home.write("assassin.py", include_str!("assassin.py"));
    let send = |method, path, body: Value| move |api: &Api| api.try_call(method, path, &body).map(drop);

    let are_active = |nodes: &[Value]| nodes.len() == 4 && nodes.iter().all(|node| node["state"] == "active");
    assert_ledger_has(&home, &carry_on(&home, send("PUT", SHOP, content(2)), are_active));

    let rebuild = send("PATCH", "/nodes/v2/node/host100.zone.internal", json!({"wantToRebuild": true}));
    let is_rebuilt = |nodes: &[Value]| {
        let is_busy = |node: &Value| node["wantToRebuild"] == true || node.get("orchestratorStatus").is_some();
        !nodes.iter().any(is_busy)
    };
    assert_ledger_has(&home, &carry_on(&home, rebuild, is_rebuilt));

    assert_ledger_has(&home, &carry_on(&home, send("DELETE", SHOP, Value::Null), <[_]>::is_empty));
    let rebuilds = Vec::from_iter(ledger(&home).iter().map(|machine| items(&machine["rebuilds"]).len()));
    assert_eq!((rebuilds.len(), rebuilds.iter().sum::<usize>()), (2, 1));

    let deaths = std::fs::read_to_string(home.path("deaths")).unwrap();
    let calls = [("order", 2), ("provision", 2), ("replace_root_disk", 1), ("start", 1), ("destroy", 2), ("list", 1)];
    for (call, count) in calls {
        let counts = ["before", "after"].map(|moment| deaths.matches(&format!("{moment} {call} ")).count());
        assert_eq!(counts, [count; 2], "{call} in:\n{deaths}");
    }
}
