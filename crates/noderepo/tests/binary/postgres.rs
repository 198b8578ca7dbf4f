//! Debian's PostgreSQL on one node, which is relocated under load while agents and the server are killed.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::*;

/// The service notes if another holds the lock, which the server and all its children keep for as long as they run.
const SERVICE: &str = r#"
    exec 9>> "$SHARED/lock"
    flock --nonblock 9 || echo "$NODE_HOSTNAME ran beside another copy" >> "$SHARED/notes"
    if [ ! -d "$NODE_DATA/pg" ]; then
        echo "$NODE_HOSTNAME began empty" >> "$SHARED/notes"
        "$PG_BIN/initdb" --data-checksums --auth trust --username postgres "$NODE_DATA/pg"
    fi
    echo 'host all all 127.0.0.0/8 trust' > "$NODE_DATA/pg/pg_hba.conf"
    exec "$PG_BIN/postgres" -D "$NODE_DATA/pg" -h "$NODE_ADDRESS" -k '' -c max_wal_size=128MB"#;

/// The hook does nothing for the move. It lets the test hold a relocation just before the service is stopped.
const BRAKE: &str = r#"touch "$SHARED/admitted"; while [ -e "$SHARED/brake" ]; do sleep 0.02; done"#;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Step {
    Reserved,
    LivePass,
    Admitted,
    FinalPass,
    Marked,
    Committed,
}

#[derive(Debug, Clone, Copy)]
enum Victim {
    Source,
    Target,
    Server,
}

fn programs() -> PathBuf {
    std::fs::read_dir("/usr/lib/postgresql").unwrap().next().unwrap().unwrap().path().join("bin")
}

fn client(program: &str, address: &str, arguments: &[&str]) -> Ran {
    let mut command = Command::new(programs().join(program));
    command
        .args(["-h", address, "-U", "postgres"])
        .args(arguments)
        .envs([("PGDATABASE", "postgres"), ("PGCONNECT_TIMEOUT", "5")]);
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn sql(address: &str, statement: &str) -> Ran {
    client("psql", address, &["-XAt", "-c", statement])
}

/// Runs pgbench for a moment, and returns the number of transactions that it was told were committed.
fn bench(address: &str) -> u64 {
    let printed = client("pgbench", address, &["--no-vacuum", "--client", "4", "--rate", "400", "--time", "2"]).stdout;
    let count = printed.lines().find_map(|line| line.strip_prefix("number of transactions actually processed: "));
    std::thread::sleep(std::time::Duration::from_millis(50));
    count.map_or(0, |count| count.parse().unwrap())
}

/// The database, on the host with this name.
fn document(home: &Home, host: &str) -> Value {
    let mut document = content(1);
    document["clusters"]["db"]["host_labels"] = json!({"name": host});
    document["clusters"]["db"]["run"] = json!({
        "command": ["sh", "-c", SERVICE],
        "user": "postgres",
        "env": {"SHARED": home.path("shared"), "PG_BIN": programs()},
        "ports": {"sql": 5432},
        "health": {"command": [programs().join("pg_isready"), "-h", "{{node.address}}"]},
        "stop_signal": "SIGINT",
        "settle": "0s",
        "hooks": {"before_stop": ["sh", "-c", BRAKE], "timeout": "2m"},
    });
    document
}

/// Starts a relocation, and takes it as far as a step. Returns the processes that were frozen to keep it there.
fn hold_at(step: Step, home: &Home, fleet: &Fleet, target: &str) -> Vec<u32> {
    let source = text(&fleet.server.nodes_in(SHOP_ID, "active")[0]["hostname"]).to_owned();
    let (service, source_folder) = (fleet.pid(&source).unwrap(), fleet.folder(&source));
    let (agent, server) = (fleet.agent_pid(target), fleet.server.pid());
    let freeze = |pid: u32| signal("STOP", pid);
    let await_file = |path: PathBuf| await_that(&path.display().to_string(), || path.exists(), |&exists| exists);
    let _ = std::fs::remove_file(home.path("shared/admitted"));
    home.write("shared/brake", "");

    freeze(agent);
    fleet.server.put(SHOP, &document(home, target)).ok();
    let reserved =
        await_that("a target is reserved", || fleet.server.nodes_in(SHOP_ID, "reserved"), |it| it.len() == 1);
    let target_folder = fleet.folder(text(&reserved[0]["hostname"]));
    if step == Step::Reserved {
        return vec![agent];
    }
    signal("CONT", agent);
    if step == Step::LivePass {
        await_file(target_folder.join("incoming/pg/base"));
        freeze(agent);
        return vec![agent];
    }
    await_file(home.path("shared/admitted"));
    if step == Step::Admitted {
        return Vec::new();
    }
    freeze(if step == Step::FinalPass { agent } else { server });
    std::fs::remove_file(home.path("shared/brake")).unwrap();
    if step == Step::FinalPass {
        await_that("the service has stopped", || is_running(service), |&runs| !runs);
        throughout(1, || assert!(!source_folder.join("handed-over").exists()));
        return vec![agent];
    }
    await_file(source_folder.join("handed-over"));
    if step == Step::Marked {
        return vec![server];
    }
    freeze(agent);
    signal("CONT", server);
    await_that("it is handed over", || fleet.server.node(&source), |node| node["state"] != "active");
    vec![agent]
}

#[test]
#[ignore = "it needs root and PostgreSQL; run scripts/test-services postgres"]
fn a_database_moves_under_load_and_loses_no_write_whoever_is_killed_at_whatever_step() {
    require_own_network();
    let home = Home::configured("zone.spare_hosts = 0\nrelocation.mb_per_second = 1000\ntiming.keep_data = '1s'");
    std::fs::create_dir(home.path("shared")).unwrap();
    for (folder, mode) in [("", 0o755), ("shared", 0o777)] {
        std::fs::set_permissions(home.path(folder), PermissionsExt::from_mode(mode)).unwrap();
    }
    let mut fleet = Fleet::new(&home, 5);
    let hosts = ["h1", "h2", "h3", "h4", "h5"];
    let labelled = hosts.map(|host| json!({"hostname": host, "labels": {"name": host}}));
    fleet.server.post("/zone/v1/hosts", &json!({"hosts": labelled})).ok();
    fleet.server.put(SHOP, &document(&home, "h1")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let first = fleet.address("h1");
    let scale = std::env::var("NODEREPO_PGBENCH_SCALE").unwrap();
    client("pgbench", &first, &["--initialize", "--init-steps", "dtGp", "--scale", &scale]).succeeded();
    sql(&first, "create table keys (key text primary key)").succeeded();

    let shared = Arc::new(Mutex::new(first));
    let address = || shared.lock().unwrap().clone();
    let writer = Writer::start({
        let shared = shared.clone();
        move |key| {
            let address = shared.lock().unwrap().clone();
            sql(&address, &format!("insert into keys values ('{key}')")).code == Some(0)
        }
    });
    let steps = [Step::Reserved, Step::LivePass, Step::Admitted, Step::FinalPass, Step::Marked, Step::Committed];
    let kills =
        steps.into_iter().flat_map(|step| [Victim::Source, Victim::Target, Victim::Server].map(|it| (step, it)));
    let moves = hosts.into_iter().cycle().zip(hosts.into_iter().cycle().skip(1));
    let is_done = AtomicBool::new(false);
    let committed: u64 = std::thread::scope(|scope| {
        let done = Done(&is_done);
        let load =
            scope.spawn(|| (0..).take_while(|_| !is_done.load(Ordering::SeqCst)).map(|_| bench(&address())).sum());
        for ((step, victim), (source, target)) in kills.zip(moves) {
            let began = std::time::Instant::now();
            let mut frozen = hold_at(step, &home, &fleet, target);
            let host = if let Victim::Source = victim { source } else { target };
            if let Victim::Server = victim {
                frozen.retain(|&pid| pid != fleet.server.pid());
                fleet.restart_server(|| ());
            } else {
                frozen.retain(|&pid| pid != fleet.agent_pid(host));
                fleet.kill_agent(host);
                fleet.start(host);
            }
            let _ = std::fs::remove_file(home.path("shared/brake"));
            frozen.into_iter().for_each(|pid| signal("CONT", pid));
            fleet.settled(SHOP_ID, 1, |node| node["host"] == target);
            *shared.lock().unwrap() = fleet.address(target);
            writer.await_writes();
            println!("{victim:?} killed at {step:?}: it moved to {target} in {:.0?}", began.elapsed());
            let copies = || {
                fleet.server.post("/nodes/v2/maintenance/run/InactiveExpirer", &Value::Null).ok();
                fleet.server.get(&format!("/zone/v1/nodes?application={SHOP_ID}")).ok()["nodes"].take()
            };
            await_that("the old folder is wiped", copies, |nodes| items(nodes).len() == 1);
        }
        drop(done);
        load.join().unwrap()
    });

    let acknowledged = writer.stop();
    let query = |statement| sql(&address(), statement).succeeded();
    let stored = query("select key from keys");
    let stored = std::collections::BTreeSet::from_iter(stored.lines());
    assert_eq!(Vec::from_iter(acknowledged.iter().filter(|key| !stored.contains(key.as_str()))), [""; 0]);
    let history: u64 = query("select count(*) from pgbench_history").trim().parse().unwrap();
    assert!(committed > 0 && history >= committed, "{committed} were committed, and {history} are there");
    // This reads every page of the largest table, and so checks the pages' checksums too.
    assert_eq!(query("select sum(abalance) from pgbench_accounts"), query("select sum(delta) from pgbench_history"));
    assert_eq!(std::fs::read_to_string(home.path("shared/notes")).unwrap(), "h1-1 began empty\n");
    let size = query("select pg_size_pretty(pg_database_size('postgres'))");
    println!("{} kept {committed} transactions and {} keys", size.trim(), acknowledged.len());
    fleet.server.assert_sound();
}
