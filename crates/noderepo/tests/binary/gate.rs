//! The gate, the jobs and the commands that steer them.

use serde_json::{Value, json};

use crate::harness::*;

const SUSPENDED_APPLICATIONS: &str = "/orchestrator/v1/suspensions/applications";

/// Deploys a healthy quorum of three on `h1` to `h3`.
fn with_quorum(server: Server) -> Server {
    let server = server.with_hosts(7);
    let mut document = content(3);
    document["clusters"]["db"]["quorum"] = true.into();
    server.put(SHOP, &document).ok();
    report_all_healthy(&server);
    server
}

/// Reports every member as healthy, and returns the members' hosts.
fn report_all_healthy(server: &Server) -> Vec<String> {
    let nodes = server.get(SHOP).ok()["nodes"].take();
    let reports =
        each(&nodes, "hostname").into_iter().map(|it| json!({"hostname": it, "healthy": true, "drained": true}));
    server.post("/zone/v1/health", &json!({"reports": Vec::from_iter(reports)})).ok();
    each(&nodes, "host").into_iter().map(String::from).collect()
}

#[test]
fn an_operator_retires_every_host_of_a_quorum_and_the_zone_replaces_its_members_one_by_one() {
    let home = Home::new();
    let server = with_quorum(home.serve());
    let mut events = server.events("");
    assert_says(server.cli(&["retire", "h1", "h2", "h3"]).succeeded(), "+ add db/3");
    assert_says(server.cli(&["explain", "h1"]).succeeded(), "h4-1 has not reported yet");
    assert_says(server.cli(&["status"]).succeeded(), "h4-1 has not reported yet");

    loop {
        let hosts = report_all_healthy(&server);
        assert!(matches!(hosts.len(), 3 | 4), "{hosts:?}");
        if hosts.iter().all(|host| host.as_str() > "h3") {
            break;
        }
        events.next().unwrap();
    }
    server.assert_sound();
}

#[test]
fn a_dry_run_of_retiring_a_host_changes_nothing_and_the_real_call_does_what_it_said() {
    let home = Home::new();
    let server = with_quorum(home.rehearse());
    let revision = server.revision();
    let plan = server.cli(&["retire", "h1", "--dry-run", "--json"]).json();
    assert_eq!(server.revision(), revision);
    assert_eq!(server.cli(&["retire", "h1", "--json"]).json()["changes"], plan["changes"]);
    assert!(each(&plan["changes"], "subject").contains(&"h4-1"));
}

#[test]
fn the_gate_answers_a_denial_with_its_constraint_and_a_batch_with_its_cause() {
    let home = Home::new();
    let server = with_quorum(home.rehearse());
    let ask = |method, node| server.call(method, &format!("/orchestrator/v1/hosts/{node}/suspended"), &Value::Null);
    assert_eq!(ask("PUT", "h1-1").ok(), json!({"hostname": "h1-1", "reason": null}));
    assert_eq!(server.get("/orchestrator/v1/hosts/h1-1").ok()["state"], "ALLOWED_TO_BE_DOWN");
    let denial = ask("PUT", "h2-1");
    assert_eq!((denial.status, text(&denial.body["reason"]["constraint"])), (409, "enough-services-up"));
    ask("PUT", "nowhere").refused(404, "NOT_FOUND");

    let batch = |nodes| {
        server.put(&format!("/orchestrator/v1/suspensions/hosts/h2?hostname=h2&hostname={nodes}"), &Value::Null)
    };
    assert_eq!([batch("h2-1").status, batch("nowhere").status], [409, 400]);
    ask("DELETE", "h1-1").ok();
    assert_eq!(batch("h2-1").ok(), json!({"failure-reason": null}));
}

#[test]
fn an_application_is_suspended_and_resumed_as_a_whole() {
    let home = Home::new();
    let server = with_quorum(home.rehearse());
    let call = |method| {
        let path = format!("{SUSPENDED_APPLICATIONS}/shop:search:default");
        let request = match method {
            "POST" => server.request(method, SUSPENDED_APPLICATIONS).body("shop:search:default"),
            _ => server.request(method, &path),
        };
        request.send().unwrap().status().as_u16()
    };
    assert_eq!(["GET", "POST", "GET", "DELETE", "GET", "DELETE"].map(call), [404, 204, 204, 204, 404, 204]);
}

#[test]
fn failing_or_parking_a_second_member_needs_force() {
    let home = Home::new();
    let server = with_quorum(home.rehearse());
    server.cli(&["fail", "h1-1"]).succeeded();
    assert_says(server.cli(&["park", "h2-1"]).failed(), "force");
    server.cli(&["park", "h2-1", "--force"]).succeeded();
    assert_says(server.cli(&["status"]).succeeded(), "no majority");
}

#[test]
fn a_pause_survives_a_restart() {
    let home = Home::new();
    let server = with_quorum(home.rehearse());
    server.cli(&["pause", "--reason", "an audit"]).succeeded();
    server.kill();

    let server = home.rehearse();
    assert_says(server.cli(&["retire", "h1"]).succeeded(), "the zone is paused (an audit)");
    server.cli(&["resume"]).succeeded();
    assert_eq!(server.status()["paused"], false);
}

#[test]
fn a_flag_makes_a_job_inactive() {
    let home = Home::new();
    let server = home.rehearse();
    assert_says(server.cli(&["flags", "set", "inactive-maintenance-jobs", r#"["Failer"]"#]).failed(), "noderepo jobs");
    server.cli(&["flags", "set", "inactive-maintenance-jobs", r#"["NodeFailer"]"#]).succeeded();
    assert_says(server.cli(&["jobs"]).succeeded(), "NodeFailer inactive");
    assert_says(server.cli(&["jobs", "run", "NodeFailer"]).succeeded(), "Executed job");

    server.cli(&["flags", "unset", "inactive-maintenance-jobs"]).succeeded();
    assert_says(server.cli(&["jobs"]).succeeded(), "NodeFailer active");
}
