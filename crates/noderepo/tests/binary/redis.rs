//! A real Redis primary and its replicas, from the example, under load while they are restarted, moved and killed.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::harness::*;

const ID: &str = "platform.redis.default";

fn redis(address: &str, commands: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"echo "$1" | timeout 8 redis-cli -h "$0""#, address, commands]);
    String::from_utf8(shell.env("REDISCLI_AUTH", "open-sesame").output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn no_confirmed_write_is_lost_and_the_primary_hands_over_for_planned_steps() {
    let home = Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '6s'\ngrace = '15s'\n");
    let mut fleet = Fleet::new(&home, 7);
    let hasty = include_str!("../../../../examples/redis.toml")
        .replace("\"60s", "\"10s")
        .replace("\"90s", "\"20s")
        .replace("\nlease", "\nsettle = '1s'\nlease");
    home.write("redis.toml", hasty);
    fleet.server.set_secret(ID, "password", "open-sesame").succeeded();
    fleet.server.cli(&["deploy", "redis.toml"]).succeeded();
    let is_primary = |node: &Value| redis(text(&node["addresses"][0]), "ROLE").starts_with("master");
    let first = fleet.settled(ID, 3, |_| true);
    let (api, is_done, confirmed) = (Api::clone(&fleet.server), AtomicBool::new(false), Mutex::new(Vec::new()));
    let more_writes = || {
        let before = confirmed.lock().unwrap().len();
        eventually("writes go on", || {
            if confirmed.lock().unwrap().len() > before + 5 { Ok(()) } else { Err(String::new()) }
        });
        println!("a step ends with {}", confirmed.lock().unwrap().last().unwrap());
    };

    let last = std::thread::scope(|scope| {
        let _done = Done(&is_done);
        scope.spawn(|| {
            for key in (0..).map(|number| format!("key{number}")).take_while(|_| !is_done.load(Ordering::SeqCst)) {
                let is_confirmed =
                    |it: String| it.strip_prefix("OK\n").is_some_and(|it| it.trim().parse().unwrap_or(0) > 0);
                if api.addresses(ID).iter().any(|it| is_confirmed(redis(it, &format!("SET {key} x\nWAIT 1 1000")))) {
                    confirmed.lock().unwrap().push(key);
                }
            }
        });
        more_writes();
        let old_primary = first.iter().find(|node| is_primary(node)).unwrap();
        fleet.server.cli(&["restart", ID]).succeeded();
        fleet.settled(ID, 3, |node| fleet.server.node(text(&node["hostname"]))["currentRestartGeneration"] == 1);
        assert!(!is_primary(old_primary), "it goes last, and hands over");
        more_writes();

        let hosts = Vec::from_iter(first.iter().map(|node| text(&node["host"])));
        fleet.server.cli(&[&["retire"], hosts.as_slice()].concat()).succeeded();
        let second = fleet.settled(ID, 3, |node| !hosts.contains(&text(&node["host"])));
        more_writes();

        let victim = text(&second.iter().find(|node| is_primary(node)).unwrap()["host"]);
        fleet.kill_host(victim);
        let last = fleet.settled(ID, 3, |node| node["host"] != victim);
        more_writes();
        last
    });

    let (primaries, confirmed) =
        (Vec::from_iter(last.iter().filter(|it| is_primary(it))), confirmed.into_inner().unwrap());
    assert_eq!(primaries.len(), 1);
    let stored = redis(text(&primaries[0]["addresses"][0]), "KEYS *");
    assert_eq!(Vec::from_iter(confirmed.iter().filter(|key| !stored.lines().any(|it| it == *key))), [""; 0]);
    println!("{} writes were confirmed, and all are there", confirmed.len());
}
