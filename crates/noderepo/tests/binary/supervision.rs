//! Keeping services up: crashes, signals, hooks' children, damaged files, dead agents and absent servers.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;

fn home() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '2s'\n")
}

fn with_run(mut document: Value, keys: Value) -> Value {
    document["clusters"]["db"]["run"].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    document
}

fn running<'a>(home: &'a Home, document: &Value) -> Fleet<'a> {
    let fleet = Fleet::new(home, 1);
    fleet.server.put(SHOP, document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet
}

fn signal(name: &str, pid: impl ToString) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -s {name} {}", pid.to_string())]).status().unwrap().success()
    );
}

#[test]
fn an_exit_is_noticed_without_waiting_for_a_check_also_by_an_agent_that_has_adopted_the_service() {
    let home = home();
    let mut document = service(1, "one");
    document["clusters"]["db"]["run"]["health"]["interval"] = "9m".into();
    let mut fleet = running(&home, &document);
    signal("KILL", fleet.pid("h1-1").unwrap());
    await_that("it runs again", || starts(&fleet, "h1-1"), |starts| starts == "one 0; one 0; ");

    fleet.kill_agent("h1");
    fleet.await_down("h1-1");
    fleet.start("h1");
    fleet.settled(SHOP_ID, 1, |_| true);
    signal("KILL", fleet.pid("h1-1").unwrap());
    await_that("it runs again", || starts(&fleet, "h1-1"), |starts| starts == "one 0; one 0; one 0; ");
}

#[test]
fn a_service_that_ends_is_reported_with_its_exit_status() {
    let home = home();
    let fleet = Fleet::new(&home, 1);
    let mut document = content(1);
    document["clusters"]["db"]["run"] = json!({"command": ["sh", "-c", "exit 7"]});
    fleet.server.put(SHOP, &document).ok();
    fleet.explains("h1-1", "it has ended with exit status 7, and is started again");
}

#[test]
fn a_fresh_server_notices_its_first_silent_host_after_the_silence_alone() {
    let home = home();
    let mut fleet = Fleet::new(&home, 1);
    fleet.kill_agent("h1");
    let time_of = |kind: &str| {
        let history =
            await_that(kind, || fleet.server.node("h1")["history"].take(), |it| it.to_string().contains(kind));
        items(&history).iter().find(|event| event["event"] == kind).unwrap()["at"].as_i64().unwrap()
    };
    assert!(time_of("down") - time_of("activated") < 20_000);
}

#[test]
fn a_service_gets_its_stop_signal_and_a_restart_by_force_passes_a_pause() {
    let home = home();
    let script = r#"trap 'echo interrupted >> "$NODE_DATA/starts"; exit' INT; echo up >> "$NODE_DATA/starts"; while :; do sleep 1; done"#;
    let fleet =
        running(&home, &with_run(service(1, "one"), json!({"command": ["sh", "-c", script], "stop_signal": "sigint"})));
    fleet.server.cli(&["pause"]).succeeded();
    fleet.server.cli(&["restart", SHOP_ID]).succeeded();
    fleet.explains("h1-1", "it is to be restarted, but");
    fleet.server.cli(&["restart", SHOP_ID, "--force"]).succeeded();
    await_that("it has restarted", || starts(&fleet, "h1-1"), |starts| starts == "up; interrupted; up; ");
    fleet.settled(SHOP_ID, 1, |_| true);
}

#[test]
fn a_hook_has_answered_when_it_exits_and_its_children_end_with_it() {
    let home = home();
    let hook = r#"sleep 600 & [ -e "$NODE_DATA/child" ] || echo $! > "$NODE_DATA/child"; echo primary"#;
    let fleet =
        running(&home, &with_run(service(1, "one"), json!({"hooks": {"role": ["sh", "-c", hook], "timeout": "1h"}})));
    fleet.explains("h1-1", "Its role is primary");
    let child = std::fs::read_to_string(fleet.folder("h1-1").join("data/child")).unwrap();
    let status = || std::fs::read_to_string(format!("/proc/{}/stat", child.trim())).unwrap_or(") Z ".into());
    await_text(") Z ", status);
}

#[test]
fn truncated_state_files_are_made_again_and_the_service_runs_on() {
    let home = home();
    let mut fleet = running(&home, &service(1, "one"));
    let pid = fleet.pid("h1-1");
    fleet.kill_agent("h1");
    let files =
        ["process.json", "run.json", "folder.json", "../../assignment.json"].map(|it| fleet.folder("h1-1").join(it));
    files.iter().for_each(|file| std::fs::write(file, "{\"pi").unwrap());
    fleet.start("h1");
    let is_whole = |file| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).is_ok();
    await_that("the files are whole", || files.each_ref().map(is_whole), |whole| *whole == [true; 4]);
    fleet.settled(SHOP_ID, 1, |_| true);
    assert_eq!((fleet.pid("h1-1"), starts(&fleet, "h1-1")), (pid, "one 0; ".into()));
}

#[test]
fn without_a_server_the_only_copy_starts_after_a_reboot_and_a_node_that_could_have_been_replaced_does_not() {
    let home = home();
    let mut fleet = running(&home, &service(1, "one"));
    let mut cache = service(1, "one");
    cache["clusters"]["db"]["copies"] = 0.into();
    fleet.server.put("/zone/v1/application/shop.cache.default", &cache).ok();
    fleet.settled("shop.cache.default", 1, |_| true);
    let files = ["h1-1", "h1-2"].map(|node| fleet.folder(node).join("data/starts"));
    let counts = || files.each_ref().map(|file| std::fs::read_to_string(file).unwrap().lines().count());

    fleet.kill_host("h1");
    fleet.server.end();
    fleet.start("h1");
    await_that("the only copy runs", counts, |counts| counts[0] == 2);
    throughout(2, || assert_eq!(counts(), [2, 1]));

    fleet.restart_server(|| ());
    await_that("both run", counts, |counts| *counts == [2, 2]);
}

#[test]
fn a_leased_service_ends_although_its_agent_is_dead_or_frozen() {
    for fault in ["KILL", "STOP"] {
        let home = home();
        let fleet = running(&home, &with_run(service(1, "one"), json!({"lease": "5s", "stop_timeout": "1s"})));
        signal(fault, fleet.agent_pid("h1"));
        await_that("the service has ended", || fleet.pid("h1-1"), Option::is_none);
    }
}
