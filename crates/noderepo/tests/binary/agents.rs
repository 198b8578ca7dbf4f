//! Real agents, running real processes.

use serde_json::{Value, json};

use crate::harness::*;

fn hasty() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '3s'\ngrace = '4s'\n")
}

/// Two nodes that each have all the data.
fn replicated() -> Value {
    let mut document = service(2, "one");
    document["clusters"]["db"]["copies"] = json!("all");
    document
}

#[track_caller]
fn await_state(fleet: &Fleet, node: &str, state: &str) {
    await_that(state, || fleet.server.node(node), |it| it["state"] == state);
}

fn is_gone(pid: u64) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |it| it.contains(") Z "))
}

#[test]
fn a_host_that_dies_is_failed_and_its_node_is_replaced_and_its_peers_are_told() {
    let home = hasty();
    let mut fleet = Fleet::new(&home, 3);
    fleet.server.put(SHOP, &replicated()).ok();
    fleet.settled(SHOP_ID, 2, |_| true);

    fleet.kill_host("h1");
    await_state(&fleet, "h1", "failed");
    fleet.settled(SHOP_ID, 2, |node| node["host"] != "h1");
    assert_eq!([starts(&fleet, "h2-1"), starts(&fleet, "h3-1")], ["one 1; ", "one 2; "]);
    eventually("the survivor knows its new peer", || {
        let members: Value =
            serde_json::from_slice(&std::fs::read(fleet.folder("h2-1").join("zone/members.json")).unwrap()).unwrap();
        if each(&members, "address") == [fleet.address("h2"), fleet.address("h3")] {
            Ok(())
        } else {
            Err(members.to_string())
        }
    });
}

#[test]
fn an_agent_that_was_cut_off_stops_the_old_copy_of_its_node_and_keeps_the_data() {
    let home = hasty();
    let mut fleet = Fleet::new(&home, 3);
    let relay = Relay::to(fleet.server.address.clone());
    fleet.kill_agent("h1");
    fleet.start_through("h1", &relay.address);
    fleet.server.put(SHOP, &replicated()).ok();
    fleet.settled(SHOP_ID, 2, |_| true);

    relay.cut();
    await_state(&fleet, "h1-1", "failed");
    assert!(fleet.pid("h1-1").is_some(), "it has no lease, so it runs on");
    relay.heal();
    eventually("it is stopped", || fleet.pid("h1-1").map_or(Ok(()), |pid| Err(pid.to_string())));
    assert_eq!(starts(&fleet, "h1-1"), "one 0; ");
}

#[test]
fn an_agent_does_without_huge_pages_and_its_services_keep_them() {
    let status = |pid: &str, key: &str| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        status.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim().to_owned()
    };
    let home = Home::patient();
    let fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);

    let service = fleet.pid("h1-1").unwrap().to_string();
    assert_eq!(status(&status(&service, "PPid:"), "THP_enabled:"), "0");
    assert_eq!(status(&service, "THP_enabled:"), status("self", "THP_enabled:"));
}

#[test]
fn a_restarted_agent_adopts_its_services_and_wipes_them_when_they_are_removed() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let pid = fleet.pid("h1-1").unwrap();
    let folder = fleet.folder("h1-1");

    fleet.kill_agent("h1");
    assert_eq!(fleet.pid("h1-1"), Some(pid));
    fleet.start("h1");
    fleet.server.cli(&["restart", SHOP_ID]).succeeded();
    fleet.settled(SHOP_ID, 1, |_| fleet.server.node("h1-1")["currentRestartGeneration"] == 1);
    assert_eq!(starts(&fleet, "h1-1"), "one 0; one 0; ");
    assert!(is_gone(pid), "the old copy runs on");

    fleet.server.cli(&["remove", SHOP_ID, "--give-up-data", "db"]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!((folder.exists(), home.list("h1/archive").len()), (false, 1));
}

#[test]
fn a_release_rolls_one_node_at_a_time_and_a_broken_one_halts_at_its_first_until_the_old_is_back() {
    let home = Home::patient();
    let fleet = Fleet::new(&home, 3);
    let all_starts = || ["h1-1", "h2-1", "h3-1"].map(|node| starts(&fleet, node));
    fleet.server.put(SHOP, &service(3, "one")).ok();
    fleet.settled(SHOP_ID, 3, |_| true);
    let since = fleet.server.revision();
    fleet.server.put(SHOP, &service(3, "two")).ok();
    fleet.settled(SHOP_ID, 3, |node| starts(&fleet, text(&node["hostname"])).contains("two"));

    fleet.server.put(SHOP, &service(3, "broken")).ok();
    eventually("it is explained", || {
        let explanation = fleet.server.cli(&["explain", SHOP_ID]).succeeded();
        let is_told =
            explanation.contains("no such flag: --fast") && explanation.matches("to be restarted, but").count() == 2;
        if is_told { Ok(()) } else { Err(explanation) }
    });
    fleet.server.put(SHOP, &service(3, "two")).ok();
    fleet.settled(SHOP_ID, 3, |_| true);
    assert_eq!(all_starts().concat().matches("two").count(), 4, "{:?}", all_starts());
    assert_eq!(fleet.most_suspended_since(since), 1);
}

#[test]
fn a_service_behind_a_wrapper_script_has_its_time_to_stop_and_nothing_that_it_started_outlives_it() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    let mut document = service(1, "one");
    let inner = r#"trap 'sleep 1; echo flushed >> "$NODE_DATA/starts"; exit' TERM
        echo started >> "$NODE_DATA/starts"; while :; do sleep 0.1; done"#;
    document["clusters"]["db"]["run"]["command"] = json!(["sh", "-c", "sh -c \"$0\"; echo", inner]);
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.server.cli(&["restart", SHOP_ID]).succeeded();
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "started; flushed; started; ");

    fleet.kill_agent("h1");
    signal("KILL", fleet.pid("h1-1").unwrap());
    fleet.start("h1");
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "started; flushed; started; flushed; started; ");
}

#[test]
fn a_node_that_was_released_behind_its_agents_back_is_reported_and_can_be_discarded() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let id = text(&fleet.server.node("h1-1")["id"]).to_owned();
    let pid = fleet.pid("h1-1").unwrap();
    fleet.kill_agent("h1");
    assert_says(fleet.server.cli(&["agent", "--data", "h1", "--discard", &id]).failed(), "without a node");
    fleet.server.cli(&["remove", SHOP_ID, "--give-up-data", "db"]).succeeded();
    fleet.server.put("/nodes/v2/state/ready/h1-1", &Value::Null).ok();

    fleet.start("h1");
    fleet.explains("h1", &format!("not on record: {id}"));
    assert_says(fleet.server.cli(&["status"]).succeeded(), "--discard");
    fleet.kill_agent("h1");
    fleet.server.cli(&["agent", "--data", "h1", "--discard", &id]).succeeded();
    assert!(is_gone(pid) && home.list("h1/nodes").is_empty());
}

#[test]
fn an_adopted_folder_that_no_service_was_started_on_is_left_as_it_is() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &content(1)).ok();
    fleet.kill_agent("h1");
    home.write("tmp/rows", "in use");
    fleet.server.cli(&["agent", "--data", "h1", "--adopt", "h1-1=tmp"]).succeeded();
    fleet.start("h1");
    fleet.server.cli(&["remove", SHOP_ID]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!(home.list("tmp"), ["rows"]);
}

#[test]
fn a_node_adopts_a_folder_starts_only_while_its_disk_is_there_and_empties_it_when_it_is_wiped() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &content(1)).ok();
    fleet.kill_agent("h1");
    std::fs::create_dir(home.path("old")).unwrap();
    let adopt = |what| fleet.server.cli(&["agent", "--data", "h1", "--adopt", what]);
    assert_says(adopt("h1-1=old").failed(), "it is empty");
    home.write("old/starts", "by hand\n");
    assert_says(adopt("h1-2=old").failed(), "h1 has no node h1-2");
    assert_says(adopt("h1-1=.").failed(), "overlaps");
    adopt("h1-1=old").succeeded();

    std::fs::rename(home.path("old"), home.path("unmounted")).unwrap();
    std::fs::create_dir(home.path("old")).unwrap();
    fleet.start("h1");
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.explains("h1-1", "old is missing");
    std::fs::rename(home.path("unmounted"), home.path("old")).unwrap();
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h1-1") == "by hand; one 0; ");

    fleet.server.cli(&["remove", SHOP_ID, "--give-up-data", "db"]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!(home.list("old"), [""; 0]);
}

#[test]
fn an_enrolment_token_claims_only_a_host_without_an_agent_and_an_agents_token_reaches_only_its_host() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 2);
    let enrolment_token = fleet.server.cli(&["tokens", "create", "more", "--role", "enrol"]).succeeded();
    let enrol_as_h1 = |folder| {
        let mut command = fleet.server.command(&["agent", "--data", folder, "--hostname", "h1"]);
        command.env("NODEREPO_TOKEN", enrolment_token.trim());
        Process::start(command).finish().failed()
    };
    assert_says(enrol_as_h1("unmounted"), "mount the disk");
    assert_says(enrol_as_h1("h1"), "another agent is using");
    assert_says(enrol_as_h1("tmp"), "h1 has an agent already");
    fleet.server.with_token(Some(enrolment_token.trim())).get("/zone/v1/status").refused(403, "FORBIDDEN");
    fleet.server.cli(&["tokens", "revoke", "more"]).succeeded();
    assert_says(enrol_as_h1("tmp"), "does not know that token");

    let identity: Value = serde_json::from_slice(&std::fs::read(home.path("h1/identity.json")).unwrap()).unwrap();
    let as_agent = |name| fleet.server.with_token(Some(&format!("{name}:{}", text(&identity["secret"]))));
    as_agent("h1").get("/zone/v1/agent/h1").ok();
    as_agent("h1").get("/zone/v1/agent/h2").refused(403, "FORBIDDEN");
    as_agent("h1").put(SHOP, &content(1)).refused(403, "FORBIDDEN");
    as_agent("h2").get("/zone/v1/agent/h2").refused(401, "UNAUTHORIZED");

    fleet.server.cli(&["tokens", "revoke", "--agent", "h1"]).succeeded();
    fleet.kill_agent("h1");
    fleet.server.cli(&["agent", "--data", "h1", "--re-enrol"]).succeeded();
    fleet
        .server
        .with_token(Some(&format!("h1:{}", text(&identity["secret"]))))
        .get("/zone/v1/agent/h1")
        .refused(401, "UNAUTHORIZED");
    fleet.start("h1");
    fleet.server.put(SHOP, &service(2, "one")).ok();
    fleet.settled(SHOP_ID, 2, |_| true);
}

#[test]
fn a_host_cannot_say_that_it_has_wiped_a_node_while_the_zone_is_paused() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.kill_agent("h1");
    fleet.server.cli(&["pause"]).succeeded();
    fleet.server.put("/nodes/v2/state/parked/h1-1?force=true", &Value::Null).ok();
    fleet.server.put("/nodes/v2/state/dirty/h1-1", &Value::Null).ok();

    let request = json!({"type": "node", "id": fleet.server.node("h1-1")["id"], "request": {"type": "wiped"}});
    let heartbeat = json!({"protocol": 2, "conditions": {}, "request": request});
    assert_says(fleet.as_agent("h1").post("/zone/v1/agent/h1", &heartbeat).ok().to_string(), "may not be wiped yet");
    assert_eq!(fleet.server.node("h1-1")["state"], "dirty");
}
