//! The clock and the jobs, which move by themselves unless the server rehearses.

use serde_json::{Value, json};

use crate::harness::*;

fn now(server: &Server) -> i64 {
    text(&server.status()["now"]).parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn is_retired(server: &Server, host: &str) -> bool {
    server.node(host)["membership"]["retired"] == true
}

#[test]
fn a_rehearsals_clock_stands_still_until_it_is_advanced_and_dates_what_is_done() {
    let home = Home::new();
    let server = home.rehearse();
    let start = now(&server);
    let server = server.with_hosts(1);
    assert_eq!(now(&server), start);

    let answer = server.post("/zone/v1/clock", &json!({"advance_seconds": 3600})).ok();
    server.put("/nodes/v2/state/parked/h1", &Value::Null).ok();

    assert_eq!(answer["now"], server.status()["now"]);
    assert_eq!(now(&server), start + 3_600_000);
    assert_eq!(items(&server.node("h1")["log"]).last().unwrap()["at"], start + 3_600_000);
}

#[test]
fn a_rehearsals_clock_never_goes_back_behind_a_change() {
    let home = Home::new();
    let server = home.rehearse();
    server.post("/zone/v1/clock", &json!({"advance_seconds": -1})).refused(400, "BAD_REQUEST");
    server.post("/zone/v1/clock", &json!({"advance_seconds": 86_400})).ok();
    let tomorrow = now(&server);

    server.with_hosts(1).stop();
    assert_eq!(now(&home.rehearse()), tomorrow);
}

#[test]
fn the_clock_of_a_real_zone_cannot_be_moved() {
    let home = Home::new();
    let answer = home.serve().post("/zone/v1/clock", &json!({"advance_seconds": 1}));
    assert_says(answer.refused(400, "BAD_REQUEST"), "--rehearsal");
}

#[test]
fn a_real_zone_retires_a_host_by_itself() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    let mut events = server.events("");

    server.patch_node("h1", &json!({"wantToRetire": true})).ok();

    let event = events.find(|event| event["author"] == "InfrastructureProvisioner").unwrap();
    assert_eq!((each(&event["changes"], "action"), each(&event["changes"], "subject")), (vec!["retire"], vec!["h1"]));
    assert!(is_retired(&server, "h1") && !is_retired(&server, "h2"));
}

#[test]
fn in_a_rehearsal_a_job_runs_only_when_it_is_asked_to() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(2);
    server.patch_node("h1", &json!({"wantToRetire": true})).ok();
    server.post("/zone/v1/clock", &json!({"advance_seconds": 86_400})).ok();
    server.patch_node("h2", &json!({"failCount": 1})).ok();
    assert!(!is_retired(&server, "h1"));

    server.post("/nodes/v2/maintenance/run/InfrastructureProvisioner", &Value::Null).ok();
    assert!(is_retired(&server, "h1"));
}

#[test]
fn a_job_takes_up_at_the_start_what_was_left_undone() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(2);
    server.patch_node("h1", &json!({"wantToRetire": true})).ok();
    let revision = server.revision();
    server.kill();

    let server = home.serve();
    assert_eq!(server.events(&format!("since={revision}")).next().unwrap()["author"], "InfrastructureProvisioner");
    assert!(is_retired(&server, "h1"));
}
