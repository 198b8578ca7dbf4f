//! What a drill does not show of the etcd recipe.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::harness::*;

const ID: &str = "platform.etcd.default";

/// The namespace of these tests has no user but root.
const EXAMPLE: &str = concat!(include_str!("../../../../examples/etcd.toml"), "run.user = '0'\n");

/// An `etcdctl` that prints `endpoint status` with the columns of etcd 3.6, in which "is leader" is the ninth.
const ETCDCTL_3_6: &str = r#"#!/bin/sh
PATH=${PATH#*:}
case $* in
*"endpoint status") etcdctl "$@" | awk -F ', ' -v OFS=', ' '{ $4 = "3.6.0, " $4 ", " $4 ", 0%, 2.1 GB"; print }' ;;
*) exec etcdctl "$@" ;;
esac
"#;

fn home() -> Home {
    require_own_network();
    Home::configured("zone.spare_hosts = 0\n[timing]\nsilence = '6s'\ngrace = '20s'\n")
}

fn deploy(home: &Home, fleet: &Fleet, file: &str) {
    home.write("etcd.toml", file);
    fleet.server.cli(&["deploy", "etcd.toml"]).succeeded();
}

fn address(node: &Value) -> &str {
    text(&node["addresses"][0])
}

fn run_etcdctl(address: &str, arguments: &[&str]) -> Ran {
    let mut command = Command::new("etcdctl");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("ETCDCTL_API", "3");
    command.args(["--endpoints", &format!("http://{address}:2379"), "--dial-timeout=1s", "--command-timeout=2s"]);
    command.args(arguments);
    Process::start(command).finish()
}

fn etcdctl(address: &str, arguments: &[&str]) -> Result<String, String> {
    let ran = run_etcdctl(address, arguments);
    if ran.code == Some(0) { Ok(ran.stdout) } else { Err(ran.stderr) }
}

/// How many voters and how many learners a member knows of.
fn voters_and_learners(node: &Value) -> (usize, usize) {
    let list = eventually("it lists the members", || etcdctl(address(node), &["member", "list"]));
    let learners = list.lines().filter(|member| member.ends_with("true")).count();
    (list.lines().count() - learners, learners)
}

/// Starts a writer that tries each member, as any client does. Two passes outlast a change of leader, but not a lost
/// quorum.
fn start_writing(fleet: &Fleet) -> Writer {
    let api = Api::clone(&fleet.server);
    let writer = Writer::start(move |key| {
        (0..2).flat_map(|_| api.addresses(ID)).any(|address| etcdctl(&address, &["put", key, "x"]).is_ok())
    });
    writer.await_writes();
    writer
}

/// Holds that the cluster takes writes, that these are its only members, and that each has every acknowledged write.
fn assert_nothing_is_lost(writer: Writer, members: &[Value]) {
    writer.await_writes();
    let acknowledged = writer.stop();
    for member in members {
        let keys = || etcdctl(address(member), &["get", "key", "--prefix", "--keys-only"]);
        let stored = eventually("it lists its keys", keys);
        let stored = BTreeSet::from_iter(stored.split_whitespace());
        let lost = Vec::from_iter(acknowledged.iter().filter(|key| !stored.contains(key.as_str())));
        assert!(lost.is_empty(), "{} lacks {lost:?}", member["hostname"]);
        assert_eq!(voters_and_learners(member), (3, 0));
    }
    println!("{} writes were acknowledged, and all are there", acknowledged.len());
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn no_planned_step_costs_the_quorum_and_dropping_its_data_begins_it_anew() {
    let home = home();
    let fleet = Fleet::new(&home, 6);
    deploy(&home, &fleet, EXAMPLE);
    let first = fleet.settled(ID, 3, |_| true);
    let writer = start_writing(&fleet);

    let hosts = Vec::from_iter(first.iter().map(|node| text(&node["host"])));
    fleet.server.cli(&[&["retire"], hosts.as_slice()].concat()).succeeded();
    let second = fleet.settled(ID, 3, |node| !hosts.contains(&text(&node["host"])));
    writer.await_writes();

    let pid = |node: &Value| fleet.pid(text(&node["hostname"]));
    let pids = Vec::from_iter(second.iter().map(pid));
    deploy(&home, &fleet, &format!("{EXAMPLE}run.env.RELEASE = '2'"));
    let last = fleet.settled(ID, 3, |node| pid(node).is_some() && !pids.contains(&pid(node)));
    assert_eq!(writer.refused(), [""; 0], "writes were refused during planned steps");

    assert_nothing_is_lost(writer, &last);

    // Members that once joined as newcomers begin the cluster anew.
    fleet.server.post(&format!("/nodes/v2/application/{ID}/drop-documents"), &Value::Null).ok();
    fleet.settled(ID, 3, |node| etcdctl(address(node), &["get", "key", "--prefix"]).as_deref() == Ok(""));
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn a_newcomer_has_no_vote_until_it_has_caught_up_and_a_restart_during_its_move_keeps_the_quorum() {
    let home = home();
    let fleet = Fleet::new(&home, 4);
    deploy(&home, &fleet, EXAMPLE);
    let first = fleet.settled(ID, 3, |_| true);
    let writer = start_writing(&fleet);
    let leaving = text(&first[0]["host"]);

    // The newcomer cannot start while its port is taken.
    let free = ["h1", "h2", "h3", "h4"].into_iter().find(|&host| first.iter().all(|node| node["host"] != host));
    let peer_port = TcpListener::bind((fleet.address(free.unwrap()), 2380)).unwrap();
    fleet.server.cli(&["retire", leaving]).succeeded();
    let members = await_that("it is added", || voters_and_learners(&first[1]), |&members| members != (3, 0));
    assert_eq!(members, (3, 1));

    fleet.server.cli(&["restart", ID]).succeeded();
    drop(peer_port);
    let is_restarted = |node: &Value| {
        let record = fleet.server.node(text(&node["hostname"]));
        record["currentRestartGeneration"] == record["restartGeneration"]
    };
    let last = fleet.settled(ID, 3, |node| node["host"] != leaving && is_restarted(node));

    assert_eq!(writer.refused(), [""; 0], "writes were refused during planned steps");
    assert_nothing_is_lost(writer, &last);
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn the_leader_has_the_role_of_primary_with_the_output_of_etcd_3_6_too() {
    let home = home();
    let mut fleet = Fleet::new(&home, 1);
    std::fs::create_dir(home.path("bin")).unwrap();
    home.write("bin/etcdctl", ETCDCTL_3_6);
    std::fs::set_permissions(home.path("bin/etcdctl"), PermissionsExt::from_mode(0o755)).unwrap();
    fleet.restart_agent("h1", &[], &format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap()));

    deploy(&home, &fleet, &EXAMPLE.replace("nodes = 3", "nodes = 1"));

    fleet.settled(ID, 1, |_| true);
    assert_says(fleet.explains("h1-1", "Its role is"), "Its role is primary");
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn old_revisions_are_compacted() {
    let home = home();
    let fleet = Fleet::new(&home, 1);
    deploy(&home, &fleet, &EXAMPLE.replace("nodes = 3", "nodes = 1\nsettings.compaction = '1s'"));
    let node = fleet.settled(ID, 1, |_| true).remove(0);

    let _writer = start_writing(&fleet);

    await_text("has been compacted", || run_etcdctl(address(&node), &["get", "key0", "--rev=2"]).stderr);
}

#[test]
#[ignore = "it needs etcd; run scripts/test-services etcd"]
fn a_quorum_that_has_lost_two_of_three_members_for_good_goes_on_from_its_survivor() {
    let home = home();
    let mut fleet = Fleet::new(&home, 5);
    deploy(&home, &fleet, EXAMPLE);
    let first = fleet.settled(ID, 3, |_| true);
    let writer = start_writing(&fleet);
    let (survivor, lost) = first.split_first().unwrap();
    let acknowledged = writer.stop();
    eventually("the survivor has every write", || etcdctl(address(survivor), &["get", "key"]));

    lost.iter().for_each(|node| fleet.kill_host(text(&node["host"])));
    lost.iter().for_each(|node| fleet.await_down(text(&node["hostname"])));
    let names = Vec::from_iter(lost.iter().map(|node| text(&node["hostname"])));
    fleet.server.cli(&[&["fail", "--force", "--give-up-data", "members"], names.as_slice()].concat()).succeeded();
    deploy(&home, &fleet, &format!("{EXAMPLE}settings.survivor = {}", survivor["index"]));

    for member in fleet.settled(ID, 3, |node| lost.iter().all(|it| it["index"] != node["index"])) {
        let stored =
            eventually("it lists its keys", || etcdctl(address(&member), &["get", "key", "--prefix", "--keys-only"]));
        assert!(acknowledged.iter().all(|key| stored.split_whitespace().any(|it| it == key)));
        assert_eq!(voters_and_learners(&member), (3, 0));
    }
}
