//! Real agents, running real processes.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::*;

const ID: &str = "shop.search.default";

fn hasty() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '3s'\ngrace = '4s'\n")
}

fn patient() -> Home {
    Home::configured("[zone]\nspare_hosts = 0\n[timing]\nsilence = '8s'\n")
}

#[track_caller]
fn await_state(fleet: &Fleet, node: &str, state: &str) {
    eventually(state, || {
        Some(fleet.server.node(node)).filter(|it| it["state"] != state).map_or(Ok(()), |it| Err(it.to_string()))
    });
}

/// Passes connections on to the server, while it is not cut.
struct Relay {
    address: String,
    /// None while it is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    fn to(server: String) -> Self {
        let (listener, connections) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), connections: connections.clone() };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut connections = connections.lock().unwrap();
                let Some((open, far)) = connections.as_mut().zip(TcpStream::connect(&server).ok()) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || io::copy(&mut from, &mut to));
                }
                open.push(near);
            }
        });
        relay
    }

    fn cut(&self) {
        self.connections.lock().unwrap().take().unwrap().iter().for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }

    fn heal(&self) {
        *self.connections.lock().unwrap() = Some(Vec::new());
    }
}

#[test]
fn a_host_that_dies_is_failed_and_its_node_is_replaced_and_its_peers_are_told() {
    let home = hasty();
    let mut fleet = Fleet::new(&home, 3);
    fleet.server.put(SHOP, &service(2, "one")).ok();
    fleet.settled(ID, 2, |_| true);

    fleet.kill_host("h1");
    await_state(&fleet, "h1", "failed");
    fleet.settled(ID, 2, |node| node["host"] != "h1");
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
    fleet.server.put(SHOP, &service(2, "one")).ok();
    fleet.settled(ID, 2, |_| true);

    relay.cut();
    await_state(&fleet, "h1-1", "failed");
    assert!(fleet.pid("h1-1").is_some(), "it has no lease, so it runs on");
    relay.heal();
    eventually("it is stopped", || fleet.pid("h1-1").map_or(Ok(()), |pid| Err(pid.to_string())));
    assert_eq!(starts(&fleet, "h1-1"), "one 0; ");
}

#[test]
fn a_restarted_agent_adopts_its_services_and_wipes_them_when_they_are_removed() {
    let home = patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(ID, 1, |_| true);
    let (pid, folder) = (fleet.pid("h1-1"), fleet.folder("h1-1"));

    fleet.kill_agent("h1");
    assert_eq!(fleet.pid("h1-1"), pid);
    fleet.start("h1");
    fleet.server.cli(&["restart", ID]).succeeded();
    fleet.settled(ID, 1, |_| fleet.server.node("h1-1")["currentRestartGeneration"] == 1);
    assert_eq!(starts(&fleet, "h1-1"), "one 0; one 0; ");

    fleet.server.cli(&["remove", ID, "--give-up-data", "db"]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!((folder.exists(), home.list("h1/archive").len()), (false, 1));
}

#[test]
fn a_release_rolls_one_node_at_a_time_and_a_broken_one_halts_at_its_first_until_the_old_is_back() {
    let home = patient();
    let fleet = Fleet::new(&home, 3);
    let all_starts = || ["h1-1", "h2-1", "h3-1"].map(|node| starts(&fleet, node));
    fleet.server.put(SHOP, &service(3, "one")).ok();
    fleet.settled(ID, 3, |_| true);
    let since = fleet.server.revision();
    fleet.server.put(SHOP, &service(3, "two")).ok();
    fleet.settled(ID, 3, |node| starts(&fleet, text(&node["hostname"])).contains("two"));

    fleet.server.put(SHOP, &service(3, "broken")).ok();
    eventually("it is explained", || {
        let explanation = fleet.server.cli(&["explain", ID]).succeeded();
        let is_told =
            explanation.contains("no such flag: --fast") && explanation.matches("to be restarted, but").count() == 2;
        if is_told { Ok(()) } else { Err(explanation) }
    });
    fleet.server.put(SHOP, &service(3, "two")).ok();
    fleet.settled(ID, 3, |_| true);
    assert_eq!(all_starts().concat().matches("two").count(), 4, "{:?}", all_starts());
    assert_eq!(fleet.most_suspended_since(since), 1);
}

#[test]
fn a_service_behind_a_wrapper_script_has_its_time_to_stop_and_nothing_that_it_started_outlives_it() {
    let home = patient();
    let mut fleet = Fleet::new(&home, 1);
    let mut document = service(1, "one");
    let inner = r#"trap 'sleep 1; echo flushed >> "$NODE_DATA/starts"; exit' TERM
        echo started >> "$NODE_DATA/starts"; while :; do sleep 0.1; done"#;
    document["clusters"]["db"]["run"]["command"] = json!(["sh", "-c", "sh -c \"$0\"; echo", inner]);
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(ID, 1, |_| true);
    fleet.server.cli(&["restart", ID]).succeeded();
    fleet.settled(ID, 1, |_| starts(&fleet, "h1-1") == "started; flushed; started; ");

    fleet.kill_agent("h1");
    signal("KILL", fleet.pid("h1-1").unwrap());
    fleet.start("h1");
    fleet.settled(ID, 1, |_| starts(&fleet, "h1-1") == "started; flushed; started; flushed; started; ");
}

#[test]
fn a_node_that_was_released_behind_its_agents_back_is_reported_and_can_be_discarded() {
    let home = patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(ID, 1, |_| true);
    let (id, pid) = (text(&fleet.server.node("h1-1")["id"]).to_owned(), fleet.pid("h1-1").unwrap());
    fleet.kill_agent("h1");
    assert_says(fleet.server.cli(&["agent", "--data", "h1", "--discard", &id]).failed(), "without a node");
    fleet.server.cli(&["remove", ID, "--give-up-data", "db"]).succeeded();
    fleet.server.put("/nodes/v2/state/ready/h1-1", &Value::Null).ok();

    fleet.start("h1");
    fleet.explains("h1", &format!("not on record: {id}"));
    assert_says(fleet.server.cli(&["status"]).succeeded(), "--discard");
    fleet.kill_agent("h1");
    fleet.server.cli(&["agent", "--data", "h1", "--discard", &id]).succeeded();
    let is_gone = std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |it| it.contains(") Z "));
    assert!(is_gone && home.list("h1/nodes").is_empty());
}

#[test]
fn an_adopted_folder_that_no_service_was_started_on_is_left_as_it_is() {
    let home = patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &content(1)).ok();
    fleet.kill_agent("h1");
    home.write("tmp/rows", "in use");
    fleet.server.cli(&["agent", "--data", "h1", "--adopt", "h1-1=tmp"]).succeeded();
    fleet.start("h1");
    fleet.server.cli(&["remove", ID]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!(home.list("tmp"), ["rows"]);
}

#[test]
fn a_secret_reaches_only_the_agent_that_needs_it_and_a_new_value_restarts_the_node() {
    let home = patient();
    let fleet = Fleet::new(&home, 2);
    let mut document = service(1, "{{secret.release}}");
    document["clusters"]["db"]["run"]["ulimits"] = json!({"nofile": 777});
    assert_says(fleet.server.put(SHOP, &document).body.to_string(), "noderepo secrets set shop.search.default release");
    fleet.server.set_secret(ID, "release", "open-sesame\n").succeeded();
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(ID, 1, |_| true);
    assert_says(fleet.server.set_secret(ID, "release", "open-sesame").succeeded(), "already");
    assert_says(fleet.server.cli(&["secrets", "remove", ID, "release"]).failed(), "is in use");
    assert_says(
        std::fs::read_to_string(format!("/proc/{}/limits", fleet.pid("h1-1").unwrap())).unwrap(),
        "files 777 777",
    );

    let shown = ["agent/h1", "secrets", "application/shop.search.default"]
        .map(|it| fleet.server.get(&format!("/zone/v1/{it}")).ok());
    let events = Value::from_iter(fleet.server.events("since=0&follow=false"));
    let files = home.list("data").into_iter().map(|name| format!("data/{name}"));
    let files = files.chain(["h1/assignment.json".into(), "h2/assignment.json".into()]);
    let stored = files.map(|name| String::from_utf8_lossy(&std::fs::read(home.path(&name)).unwrap()).into_owned());
    assert!(!stored.chain(shown.iter().chain([&events]).map(Value::to_string)).any(|text| text.contains("sesame")));

    fleet.server.set_secret(ID, "release", "swordfish").succeeded();
    fleet.settled(ID, 1, |_| starts(&fleet, "h1-1") == "open-sesame 0; swordfish 0; ");
}

#[test]
fn secrets_outlive_a_restart_and_are_listed_as_unreadable_under_another_key() {
    let home = Home::new();
    let server = home.serve();
    ["kept", "dropped"].into_iter().for_each(|name| drop(server.set_secret(ID, name, "value").succeeded()));
    server.cli(&["secrets", "remove", ID, "dropped"]).succeeded();
    assert_says(server.set_secret(ID, "large", &"x".repeat(70_000)).failed(), "64 kB");
    server.stop();
    let readable = || {
        Vec::from_iter(
            items(&home.serve().get("/zone/v1/secrets").ok()["secrets"]).iter().map(|it| it["readable"] == true),
        )
    };
    assert_eq!(readable(), [true]);
    home.write("data/secrets-key", "another key");
    assert_eq!(readable(), [false]);
}

#[test]
fn a_node_adopts_a_folder_starts_only_while_its_disk_is_there_and_empties_it_when_it_is_wiped() {
    let home = patient();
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
    fleet.settled(ID, 1, |_| starts(&fleet, "h1-1") == "by hand; one 0; ");

    fleet.server.cli(&["remove", ID, "--give-up-data", "db"]).succeeded();
    fleet.await_removal("h1-1");
    assert_eq!(home.list("old"), [""; 0]);
}

#[test]
fn an_enrolment_token_claims_only_a_host_without_an_agent_and_an_agents_token_reaches_only_its_host() {
    let home = patient();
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
    fleet.settled(ID, 2, |_| true);
}

#[test]
fn a_mistake_in_a_run_table_is_refused_at_its_line() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    let mistakes = [
        ("command = ['serve', '{{node.adress}}']", "node.address"),
        ("command = ['serve', '{{port.web}}']", "the port 'web'"),
        ("command = ['serve']\nuser = '1000'", "add an image"),
        ("image = 'db'\nports.web = { number = 80, from = ['everyone'] }", "use anyone"),
        ("image = 'db'\nports.web = 80000", "from 1 to 65535"),
        ("env.A = 'b'", "add a command"),
        ("command = ['serve']\nlease = '1h'", "shorter than the 10m"),
        ("command = ['serve']\nfiles.'../up' = ''", "file name"),
    ];
    for (run, words) in mistakes {
        home.write(
            "app.toml",
            format!("id = 'a.b.c'\n[clusters.db]\ntype = 'content'\nnodes = 1\n[clusters.db.run]\n{run}"),
        );
        let refusal = server.cli(&["plan", "app.toml"]).failed();
        assert_says(&refusal, words);
        assert_says(refusal, "app.toml, line");
    }
}
