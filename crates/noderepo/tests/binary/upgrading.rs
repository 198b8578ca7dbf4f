//! Servers and agents of different releases, which must restart no service and lose no data.
//!
//! `tests/formats/agents-1` has a store and the folders of two agents, as the release with stored format 1 left them.
//! The tests that are ignored here need that release's binary in `NODEREPO_OLD_BINARY`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;

const BANK_ID: &str = "bank.ledger.default";

/// A node's address is part of its release, so the fixture's hosts have these in every run.
const HOSTS: [(&str, &str); 2] = [("h1", "127.254.0.1"), ("h2", "127.254.0.2")];

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/agents-1")
}

fn fixture_home() -> Home {
    let mut home = Home::configured("zone.spare_hosts = 0\nserver.secrets_key_file = 'key'\ntiming.silence = '8s'");
    home.token = Some("the-token-of-the-fixture".into());
    home.write("key", "the key of the fixture, which guards nothing");
    home
}

/// A replicated service that notes each start in its data. The service uses every part of a run table that a release
/// covers and a plain process can have. The table names no folder, because the path of a folder differs between runs.
fn replicated(nodes: usize) -> Value {
    let mut document = content(nodes);
    document["clusters"]["db"]["run"] = json!({
        "command": ["sh", "-c", r#"echo "start of {{node.index}}" >> "$NODE_DATA/starts"; exec sleep 600"#],
        "env": {"PASSWORD": "{{secret.password}}"},
        "files": {"db.conf": "listen = {{node.address}}:{{port.sql}}"},
        "ports": {"sql": 5432},
        "ulimits": {"core": 0},
        "health": {"command": ["sh", "-c", r#"test -s "$NODE_DATA/starts""#]},
        "hooks": {"caught_up": ["true"], "role": ["echo", "replica"], "drain": ["true"]},
        "lease": "30s",
        "settle": "0s",
    });
    document
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Starts a process in place of the service that ran when the fixture was written, and puts it in the agent's record.
fn revive_service(folder: &Path) -> Process {
    let mut command = Command::new("sleep");
    command.arg("600").process_group(0);
    let service = Process::start(command);
    let status = std::fs::read_to_string(format!("/proc/{}/stat", service.id())).unwrap();
    let started_at = status.rsplit_once(") ").unwrap().1.split(' ').nth(19).unwrap();
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let mut record = read_json(&folder.join("process.json"));
    record["pid"] = service.id().into();
    record["birth"] = format!("{} {started_at}", boot.trim()).into();
    std::fs::write(folder.join("process.json"), record.to_string()).unwrap();
    service
}

#[test]
fn agents_take_up_the_folders_of_the_last_release_with_their_data_and_restart_nothing() {
    let home = fixture_home();
    copy_folder(&fixture(), &home.path(""));
    let mut fleet = Fleet::around(&home, home.serve(), 0, &["--allow-processes"]);
    let failed = fleet.folder("h1-1");
    let active = fleet.folder("h2-1");
    let release = || read_json(&active.join("process.json"))["edition"]["release"].take();
    let old_release = release();
    let service = revive_service(&active);

    fleet.grow_to(2);

    let copies = || fleet.server.get("/zone/v1/data").ok()["copies"].take();
    let copies = await_that("the folders have ids", copies, |all| items(all).iter().all(|it| it["folder"].is_string()));
    assert_eq!(each(&copies, "hostname"), ["h1-1", "h2-1"]);
    assert!(items(&copies).iter().all(|copy| copy["lost"] == false), "{copies}");
    assert_eq!(read_json(&active.join("folder.json"))["owner"]["folder"], copies[1]["folder"]);
    throughout(3, || assert_eq!(fleet.pid("h2-1"), Some(service.id().into())));
    fleet.settled(SHOP_ID, 1, |node| node["hostname"] == "h2-1");
    assert_eq!(starts(&fleet, "h2-1"), "start of 1; ");

    // When the service does end, the agent starts it on the same data and as the same release.
    service.kill();
    fleet.settled(SHOP_ID, 1, |_| starts(&fleet, "h2-1") == "start of 1; start of 1; " && fleet.pid("h2-1").is_some());
    assert_eq!(release(), old_release);
    assert_eq!(fleet.server.node("h1-1")["state"], "failed");
    assert!(failed.join("data/starts").exists());
    fleet.server.assert_sound();
}

/// Starts a relay that makes a server look newer than its agents, by turning `stop_timeout` into a key that none knows.
fn as_newer_server(server: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut agent in listener.incoming().flatten() {
            let Ok(mut server) = TcpStream::connect(&server) else { return };
            let [mut from, mut to] = [&agent, &server].map(|stream| stream.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut buffer = vec![0; 1 << 16];
                while let Ok(length @ 1..) = server.read(&mut buffer) {
                    let answer = String::from_utf8_lossy(&buffer[..length]).replace("stop_timeout", "sandbox_kind");
                    let _ = agent.write_all(answer.as_bytes());
                }
            });
        }
    });
    address
}

#[test]
fn an_agent_leaves_a_node_with_an_unknown_key_running_and_manages_the_others_and_can_be_upgraded() {
    let home = Home::patient();
    let flags = ["--allow-processes", "--agent-upgrade-command=touch {host}.upgraded", "--reboot-command=true"];
    let mut fleet = Fleet::with_flags(&home, 1, &flags);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let pid = fleet.pid("h1-1");
    fleet.kill_agent("h1");
    fleet.start_through("h1", &as_newer_server(fleet.server.address.clone()));

    let mut newer = service(1, "two");
    newer["clusters"]["db"]["run"]["stop_timeout"] = "5s".into();
    fleet.server.put(SHOP, &newer).ok();
    fleet.explains("h1-1", "the agent does not understand node/run/sandbox_kind");
    fleet.server.put(BANK, &service(1, "one")).ok();
    fleet.settled(BANK_ID, 1, |_| true);
    fleet.server.cli(&["reboot", "h1"]).succeeded();
    fleet.explains("h1", "it is to be rebooted, but its agent could not start again the nodes");
    fleet.server.cli(&["upgrade", "agents", "99.0"]).succeeded();
    fleet.explains("h1", "its command has left version");
    assert_eq!((fleet.pid("h1-1"), starts(&fleet, "h1-1")), (pid, "one 0; ".into()));
    assert_ne!(fleet.server.node("h1-1")["down"], true);
}

#[test]
fn an_agent_of_protocol_1_is_given_no_order_but_its_upgrade_and_is_not_taken_for_dead() {
    let home = Home::patient();
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.set_secret(SHOP_ID, "password", "open sesame").succeeded();
    fleet.server.put(SHOP, &replicated(1)).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.kill_agent("h1");
    let agent = fleet.as_agent("h1");
    let id = fleet.server.node("h1-1")["id"].take();
    let send = |request: Value| {
        let condition =
            json!({"fault": "ended", "remark": null, "caught_up": false, "safe_to_stop": true, "drained": false});
        let heartbeat = json!({"conditions": [[id, condition]], "remark": null, "deed": request});
        agent.post("/zone/v1/agent/h1", &heartbeat).ok()["denial"].take()
    };
    assert!(send(json!({"suspend": id})).is_string() && send(json!("suspend_host")).is_string());
    assert_says(fleet.server.cli(&["status"]).succeeded(), "its agent is too old for this server");
    fleet.explains("h1-1", "is left so until its agent is upgraded");

    fleet.server.cli(&["reboot", "h1"]).succeeded();
    fleet.server.cli(&["upgrade", "agents", "99.0"]).succeeded();
    let poll = || agent.get("/zone/v1/agent/h1?seen=&acls=false").ok();
    let assignment = await_that("it is to upgrade", poll, |it| it["host"]["chores"] != json!([]));
    assert_eq!(assignment["host"]["chores"], json!([{"upgrade_agent": "99.0.0"}]));
    assert_eq!([&assignment["nodes"][0]["state"], &assignment["nodes"][0]["run"]["lease"]], ["active", "30s"]);
    assert_eq!(send(json!("suspend_agent")), Value::Null);

    // The new agent finds the assignment and the record of the upgrade as the old agent has stored them.
    let pid = fleet.pid("h1-1");
    let record = json!({"chore": {"upgrade_agent": "99.0.0"}, "boot": "", "reboot": 0, "is_rebooting": false});
    home.write("h1/assignment.json", assignment.to_string());
    home.write("h1/chore.json", record.to_string());
    fleet.start("h1");
    fleet.explains("h1", "its command has left version");
    fleet.settled(SHOP_ID, 1, |_| fleet.pid("h1-1") == pid);

    // The zone counts on a leased node to stop once it has left its cluster.
    fleet.kill_agent("h1");
    fleet.server.put("/nodes/v2/state/parked/h1-1?force=true", &Value::Null).ok();
    assert_eq!(poll()["nodes"][0]["state"], "failed");
}

#[test]
fn an_agent_of_the_last_release_is_upgraded_outside_a_window_and_stops_a_failed_node() {
    let later = (jiff::Timestamp::now() + std::time::Duration::from_hours(48)).strftime("%a");
    let zone = format!("[zone]\nspare_hosts = 0\n[maintenance]\nwindows = ['{later} 12:00-13:00']\n");
    let home = Home::configured(&zone);
    let mut fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.kill_agent("h1");
    let agent = fleet.as_agent("h1");
    let send = |request: Value| {
        let heartbeat = json!({"conditions": [], "remark": null, "deed": request});
        agent.post("/zone/v1/agent/h1", &heartbeat).ok()["denial"].take()
    };
    let poll = || agent.get("/zone/v1/agent/h1?seen=&acls=false").ok();
    let released = read_json(&fixture().join("h1/assignment.json"))["host"]["facts"].take();
    assert_eq!(send(json!({"describes": released})), Value::Null);

    fleet.server.cli(&["upgrade", "agents", env!("CARGO_PKG_VERSION")]).succeeded();
    let order = json!([{"upgrade_agent": env!("CARGO_PKG_VERSION")}]);
    await_that("it is to upgrade", poll, |it| it["host"]["chores"] == order);
    assert_eq!(send(json!("suspend_agent")), Value::Null);

    fleet.server.put("/nodes/v2/state/failed/h1-1?force=true", &Value::Null).ok();
    let node = poll()["nodes"][0].take();
    assert_eq!((&node["state"], &node["may_wipe"]), (&json!("failed"), &json!(false)));
}

#[test]
#[ignore = "it writes the fixture, with the binary in NODEREPO_OLD_BINARY"]
fn write_the_fixture_of_the_agents() {
    std::fs::create_dir(fixture()).expect("a fixture is never replaced");
    let home = fixture_home();
    home.install_old_release();
    let server = home.serve();
    let record = |(hostname, address)| json!({"hostname": hostname, "addresses": [address], "vcpu": 16, "memory_gb": 64, "disk_gb": 1000});
    server.post("/zone/v1/hosts", &json!({"hosts": HOSTS.map(record)})).ok();
    let mut fleet = Fleet::around(&home, server, 2, &["--allow-processes"]);
    fleet.server.set_secret(SHOP_ID, "password", "open sesame").succeeded();
    fleet.server.put(SHOP, &replicated(1)).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet.server.cli(&["fail", "h1-1", "--force"]).succeeded();
    fleet.settled(SHOP_ID, 1, |node| node["hostname"] == "h2-1" && fleet.pid("h1-1").is_none());
    await_that("it has reported", || fleet.server.node("h2-1"), |node| node["vespaVersion"].is_string());

    // The fleet that opens the fixture creates a token of this name.
    fleet.server.cli(&["tokens", "revoke", "fleet"]).succeeded();
    for (host, _) in HOSTS {
        fleet.kill_agent(host);
        copy_folder(&home.path(host), &fixture().join(host));
    }
    signal("TERM", fleet.server.pid());
    await_that("the server has ended", || is_running(fleet.server.pid().into()), |runs| !runs);
    std::fs::create_dir(fixture().join("data")).unwrap();
    for name in ["data/zone.sqlite", "data/zone.lock"] {
        std::fs::copy(home.path(name), fixture().join(name)).unwrap();
    }
}

#[test]
#[ignore = "it needs the last release's binary in NODEREPO_OLD_BINARY"]
fn upgrading_the_server_and_then_the_agents_restarts_no_service() {
    let home = Home::patient();
    let program = home.path("program");
    std::fs::copy(std::env::var("NODEREPO_OLD_BINARY").expect("set NODEREPO_OLD_BINARY"), &program).unwrap();
    home.install(&program);
    // The command installs this release only once, and all agents then start it in their own place.
    let upgrade =
        format!("--agent-upgrade-command=[ -L program ] || ln -sf {} program", env!("CARGO_BIN_EXE_noderepo"));
    let mut fleet = Fleet::with_flags(&home, 5, &["--allow-processes", &upgrade]);
    fleet.server.set_secret(SHOP_ID, "password", "open sesame").succeeded();
    fleet.server.put(SHOP, &replicated(3)).ok();
    // A node that does not drain in time becomes inactive, with its data kept.
    let never_draining = |nodes| {
        let mut document = service(nodes, "one");
        document["clusters"]["db"]["run"]["hooks"] = json!({"drain": ["false"]});
        document["clusters"]["db"]["drain_timeout"] = "1s".into();
        document
    };
    fleet.server.put(BANK, &never_draining(2)).ok();
    let failed = fleet.settled(SHOP_ID, 3, |_| true).remove(0);
    fleet.settled(BANK_ID, 2, |_| true);
    fleet.server.cli(&["fail", text(&failed["hostname"])]).succeeded();
    fleet.server.put(BANK, &never_draining(1)).ok();
    fleet.settled(SHOP_ID, 3, |node| node["index"] != 0 && fleet.pid(text(&failed["hostname"])).is_none());
    eventually("the surplus node is inactive", || {
        fleet.server.run_jobs();
        fleet.server.nodes_in(BANK_ID, "inactive").pop().ok_or_else(String::new)
    });
    let services = |fleet: &Fleet| {
        let nodes = fleet.server.get("/zone/v1/nodes").ok()["nodes"].take();
        let describe = |name: &str| (fleet.server.node(name)["state"].take(), fleet.pid(name), starts(fleet, name));
        Vec::from_iter(each(&nodes, "hostname").into_iter().map(|name| (name.to_owned(), describe(name))))
    };
    let before = services(&fleet);
    let has = |state: &str| before.iter().any(|(_, (its_state, ..))| its_state == state);
    assert!(has("failed") && has("inactive"), "{before:?}");
    // Each stage outlasts the lease, so an agent that the server did not answer properly would stop its nodes.
    let assert_undisturbed = |fleet: &Fleet| {
        throughout(35, || assert_eq!(services(fleet), before));
        fleet.settled(SHOP_ID, 3, |node| fleet.server.may_stop(node));
        fleet.server.assert_sound();
        println!("{}{}", fleet.server.cli(&["status"]).succeeded(), fleet.server.cli(&["data"]).succeeded());
    };

    home.install_this_release();
    fleet.restart_server(|| ());
    assert_undisturbed(&fleet);
    let too_old = |fleet: &Fleet| fleet.server.status().to_string().matches("too old for this server").count();
    assert_eq!(too_old(&fleet), 5);

    fleet.server.cli(&["upgrade", "agents", "99.0"]).succeeded();
    await_that("the agents are upgraded", || too_old(&fleet), |&count| count == 0);
    assert_undisturbed(&fleet);

    let node = text(&fleet.settled(SHOP_ID, 3, |_| true)[0]["hostname"]).to_owned();
    signal("KILL", fleet.pid(&node).unwrap());
    fleet.settled(SHOP_ID, 3, |_| starts(&fleet, &node).matches("start of").count() == 2);
}
