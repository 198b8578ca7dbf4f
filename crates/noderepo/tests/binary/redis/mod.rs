//! Real Redis primaries and their replicas, from the example, under load while they are moved, restarted and lost.

mod power;

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use self::power::{cut_power, noting_syncs};
use crate::harness::*;

const ID: &str = "platform.redis.default";
const REPLACE_AFTER_SECONDS: u64 = 20;

fn home() -> Home {
    require_own_network();
    Home::configured("zone.spare_hosts = 0\n[timing]\nsilence = '6s'\ngrace = '15s'\n")
}

/// Deploys the example with shorter times, and gives its nodes once they have caught up.
fn deploy(home: &Home, fleet: &Fleet) -> Vec<Value> {
    let file = include_str!("../../../../../examples/redis.toml")
        .replace("lease = \"60s\"", "lease = '10s'\nsettle = '1s'\nstop_timeout = '5s'")
        .replace("replace_after = \"90s\"", &format!("replace_after = '{REPLACE_AFTER_SECONDS}s'"));
    home.write("redis.toml", noting_syncs(home, &file));
    fleet.server.set_secret(ID, "password", "open-sesame").succeeded();
    fleet.server.cli(&["deploy", "redis.toml"]).succeeded();
    fleet.settled(ID, 3, |_| true)
}

fn redis(address: &str, commands: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"echo "$1" | timeout 8 redis-cli -h "$0""#, address, commands]);
    String::from_utf8(shell.env("REDISCLI_AUTH", "open-sesame").output().unwrap().stdout).unwrap()
}

fn address(node: &Value) -> &str {
    text(&node["addresses"][0])
}

/// The one primary among these nodes.
#[track_caller]
fn primary(nodes: &[Value]) -> Value {
    let primaries = Vec::from_iter(nodes.iter().filter(|node| redis(address(node), "ROLE").starts_with("master")));
    assert_eq!(primaries.len(), 1, "{primaries:?}");
    primaries[0].clone()
}

/// A write counts as acknowledged once `WAIT` has confirmed that a replica has it.
fn start_writing(fleet: &Fleet) -> Writer {
    let api = Api::clone(&fleet.server);
    let is_confirmed = |reply: String| reply.strip_prefix("OK\n").is_some_and(|it| it.trim().parse().unwrap_or(0) > 0);
    let writer = Writer::start(move |key| {
        api.addresses(ID).iter().any(|address| is_confirmed(redis(address, &format!("SET {key} x\nWAIT 1 1000"))))
    });
    writer.await_writes();
    writer
}

/// Holds that the cluster takes writes, and that its primary has every confirmed write.
fn assert_nothing_is_lost(writer: Writer, nodes: &[Value]) {
    writer.await_writes();
    let confirmed = writer.stop();
    let stored = redis(address(&primary(nodes)), "KEYS *");
    let stored = BTreeSet::from_iter(stored.lines());
    assert_eq!(Vec::from_iter(confirmed.iter().filter(|key| !stored.contains(key.as_str()))), [""; 0]);
    println!("{} writes were confirmed, and all are there", confirmed.len());
}

fn is_restarted(fleet: &Fleet, node: &Value) -> bool {
    let record = fleet.server.node(text(&node["hostname"]));
    record["currentRestartGeneration"] == record["restartGeneration"]
}

/// Starts the agents of these nodes' hosts.
fn restore_power(fleet: &mut Fleet, nodes: &[Value]) {
    nodes.iter().for_each(|node| fleet.start(text(&node["host"])));
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn no_confirmed_write_is_lost_and_the_primary_hands_over_for_planned_steps() {
    let home = home();
    let mut fleet = Fleet::new(&home, 7);
    let first = deploy(&home, &fleet);
    let writer = start_writing(&fleet);

    let old_primary = primary(&first);
    fleet.server.cli(&["restart", ID]).succeeded();
    fleet.settled(ID, 3, |node| is_restarted(&fleet, node));
    assert_ne!(primary(&first), old_primary, "it goes last, and hands over");
    writer.await_writes();

    let hosts = Vec::from_iter(first.iter().map(|node| text(&node["host"])));
    fleet.server.cli(&[&["retire"], hosts.as_slice()].concat()).succeeded();
    let second = fleet.settled(ID, 3, |node| !hosts.contains(&text(&node["host"])));
    writer.await_writes();

    let victim = primary(&second);
    fleet.kill_host(text(&victim["host"]));
    let last = fleet.settled(ID, 3, |node| node["host"] != victim["host"]);
    assert_nothing_is_lost(writer, &last);
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn no_confirmed_write_is_lost_when_the_primary_is_moved_during_a_restart_or_its_disk_is_blank() {
    let home = home();
    let mut fleet = Fleet::new(&home, 5);
    let leaving = primary(&deploy(&home, &fleet));
    let writer = start_writing(&fleet);

    fleet.server.cli(&["retire", text(&leaving["host"])]).succeeded();
    fleet.server.cli(&["restart", ID]).succeeded();
    let second = fleet.settled(ID, 3, |node| node["host"] != leaving["host"] && is_restarted(&fleet, node));
    writer.await_writes();

    let blank = primary(&second);
    fleet.replace_disk(text(&blank["host"]));
    let last = fleet.settled(ID, 3, |node| node["index"] != blank["index"]);
    assert_nothing_is_lost(writer, &last);
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn no_confirmed_write_is_lost_when_the_primary_loses_power_and_returns() {
    let home = home();
    let mut fleet = Fleet::new(&home, 3);
    let nodes = deploy(&home, &fleet);
    let writer = start_writing(&fleet);

    // A single cut could fall just after a periodic sync.
    for _ in 0..2 {
        let victim = [primary(&nodes)];
        cut_power(&mut fleet, &victim);
        restore_power(&mut fleet, &victim);
        writer.await_writes();
    }

    assert_nothing_is_lost(writer, &fleet.settled(ID, 3, |_| true));
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn an_heir_that_stops_before_its_hooks_have_seen_the_hand_over_comes_back_as_the_primary() {
    let home = home();
    let mut fleet = Fleet::new(&home, 3);
    let nodes = deploy(&home, &fleet);
    let writer = start_writing(&fleet);
    let old_primary = primary(&nodes);
    let heir = [nodes.iter().find(|node| **node != old_primary).unwrap().clone()];

    fleet.kill_agent(text(&heir[0]["host"]));
    assert_eq!(redis(address(&old_primary), &format!("FAILOVER TO {} 6379", address(&heir[0]))), "OK\n");
    await_text("master_link_status:up", || redis(address(&old_primary), "INFO replication"));
    writer.await_writes();
    cut_power(&mut fleet, &heir);
    restore_power(&mut fleet, &heir);

    assert_nothing_is_lost(writer, &heir);
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn no_confirmed_write_is_lost_when_all_hosts_are_off_for_longer_than_replace_after() {
    let home = home();
    let mut fleet = Fleet::new(&home, 4);
    let first = deploy(&home, &fleet);
    let writer = start_writing(&fleet);

    // One host stays on, so that the zone has room for a replacement that it must not make.
    cut_power(&mut fleet, &first);
    first.iter().for_each(|node| fleet.await_down(text(&node["hostname"])));
    throughout(REPLACE_AFTER_SECONDS + 5, || assert_eq!(fleet.server.nodes_in(ID, "failed"), [Value::Null; 0]));
    restore_power(&mut fleet, &first);

    let last = fleet.settled(ID, 3, |node| first.iter().any(|old| old["index"] == node["index"]));
    assert_nothing_is_lost(writer, &last);
}

#[test]
#[ignore = "it needs Redis; run scripts/test-services redis"]
fn replicas_that_have_restarted_do_not_take_over_and_the_failed_primary_can_be_recovered() {
    let home = home();
    let mut fleet = Fleet::new(&home, 4);
    let first = deploy(&home, &fleet);
    let writer = start_writing(&fleet);
    let old_primary = primary(&first);
    let replicas = Vec::from_iter(first.iter().filter(|node| **node != old_primary).cloned());

    cut_power(&mut fleet, &first);
    restore_power(&mut fleet, &replicas);
    fleet.explains(ID, "cannot say how much it has");

    fleet.start(text(&old_primary["host"]));
    await_that("its host is up", || fleet.server.node(text(&old_primary["host"])), |host| host["down"] != true);
    fleet.server.cli(&["recover", text(&old_primary["hostname"])]).succeeded();

    let last = fleet.settled(ID, 3, |node| first.iter().any(|old| old["index"] == node["index"]));
    assert_nothing_is_lost(writer, &last);
}
