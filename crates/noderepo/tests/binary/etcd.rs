//! A real etcd cluster, from the example, under load while all its hosts are replaced.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::harness::*;

const ID: &str = "platform.etcd.default";

fn etcdctl(address: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("etcdctl");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("ETCDCTL_API", "3");
    command.args(["--endpoints", &format!("http://{address}:2379"), "--dial-timeout=1s", "--command-timeout=2s"]);
    let output = command.args(arguments).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn no_acknowledged_write_is_lost_and_no_planned_step_costs_the_quorum() {
    let home = Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '6s'\ngrace = '30s'\n");
    let mut fleet = Fleet::new(&home, 7);
    fleet.server.cli(&["deploy", &example("etcd.toml")]).succeeded();
    let first = fleet.settled(ID, 3, |_| true);
    let (api, is_done) = (Api::clone(&fleet.server), AtomicBool::new(false));
    let (acknowledged, refused) = (Mutex::new(BTreeSet::new()), Mutex::new(Vec::new()));
    let count = || acknowledged.lock().unwrap().len();

    let last = std::thread::scope(|scope| {
        let _done = Done(&is_done);
        // As any client would, it tries each member. Twice round outlasts a change of leader, but not a lost quorum.
        scope.spawn(|| {
            for key in (0..).map(|number| format!("key{number}")).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                match (0..2).flat_map(|_| api.addresses(ID)).find_map(|address| etcdctl(&address, &["put", &key, "x"]))
                {
                    Some(_) => drop(acknowledged.lock().unwrap().insert(key)),
                    None => refused.lock().unwrap().push(key),
                }
            }
        });
        let hosts = Vec::from_iter(first.iter().map(|node| text(&node["host"])));
        fleet.server.cli(&[&["retire"], hosts.as_slice()].concat()).succeeded();
        let second = fleet.settled(ID, 3, |node| !hosts.contains(&text(&node["host"])));
        let after_retiring = count();

        let pid = |node: &Value| fleet.pid(text(&node["hostname"]));
        let pids = Vec::from_iter(second.iter().map(pid));
        let release =
            include_str!("../../../../examples/etcd.toml").replace("CLIENT_PORT =", "RELEASE = '2'\nCLIENT_PORT =");
        home.write("etcd.toml", release);
        fleet.server.cli(&["deploy", "etcd.toml"]).succeeded();
        fleet.settled(ID, 3, |node| pid(node).is_some() && !pids.contains(&pid(node)));
        assert_eq!(*refused.lock().unwrap(), [""; 0], "writes were refused during planned steps");
        assert!(after_retiring > 10 && count() > after_retiring, "the load was too light to show anything");

        let victim = text(&second[0]["host"]);
        fleet.kill_host(victim);
        fleet.settled(ID, 3, |node| node["host"] != victim)
    });

    let acknowledged = acknowledged.into_inner().unwrap();
    for address in last.iter().map(|node| text(&node["addresses"][0])) {
        let stored = etcdctl(address, &["get", "key", "--prefix", "--keys-only"]).unwrap();
        let stored = BTreeSet::from_iter(stored.split_whitespace().map(String::from));
        assert_eq!(acknowledged.difference(&stored).count(), 0, "{address} lacks writes");
        assert_eq!(etcdctl(address, &["member", "list"]).unwrap().lines().count(), 3);
    }
    println!("{} writes were acknowledged, and all are there", acknowledged.len());

    // Members that once joined as newcomers begin the cluster anew.
    fleet.server.post(&format!("/nodes/v2/application/{ID}/drop-documents"), &Value::Null).ok();
    let is_empty =
        |node: &Value| etcdctl(text(&node["addresses"][0]), &["get", "key", "--prefix"]).as_deref() == Some("");
    fleet.settled(ID, 3, is_empty);
}
