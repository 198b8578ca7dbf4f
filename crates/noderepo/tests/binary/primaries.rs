//! Clusters whose primary the zone chooses: what a deployment refuses, and the recipes for PostgreSQL and Redis.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

pub(crate) fn with_primary() -> Value {
    let mut document = content(3);
    let hooks = json!({"position": ["true"], "promote": ["true"], "follow": ["true"], "demote": ["true"]});
    document["clusters"]["db"]["run"] = json!({"image": "db:1"});
    document["clusters"]["db"]["primary"] = json!({"hooks": hooks});
    document
}

#[test]
fn a_primary_table_that_could_not_be_kept_safe_is_refused() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(6);
    let changed = |table: &str, key: &str, value: Value| {
        let mut document = with_primary();
        document.pointer_mut(&format!("/clusters/db{table}")).unwrap()[key] = value;
        document
    };
    for (document, words) in [
        (changed("/primary/hooks", "demote", json!([])), "lacks the hook demote"),
        (changed("/primary", "synchronous", json!(3)), "as few as 2"),
        (changed("/primary", "failover_after", json!("1s")), "from 4s to 1h"),
        (changed("/run", "hooks", json!({"role": ["true"]})), "does not go with a role hook"),
        (changed("/run", "lease", json!("2m")), "does not go with run.lease"),
        (changed("", "copies", json!(2)), "does not go with other copies"),
        (changed("", "run", Value::Null), "image"),
    ] {
        assert_says(server.put(SHOP, &document).refused(400, "BAD_REQUEST"), words);
    }

    let answer = server.put(SHOP, &changed("/primary", "synchronous", json!(0))).ok();
    assert_says(answer.to_string(), "a failover can lose acknowledged writes");
    assert_eq!(server.get(SHOP).ok()["document"]["clusters"]["db"]["primary"]["synchronous"], 0);
    assert_says(
        server.put(SHOP, &changed("", "primary", Value::Null)).refused(400, "BAD_REQUEST"),
        "cannot gain or lose",
    );

    let mut client = content(2);
    client["clusters"]["db"]["run"] =
        json!({"image": "web:1", "needs": {"db": {"application": SHOP_ID, "cluster": "db", "role": "primary"}}});
    let mut granting = with_primary();
    granting["clusters"]["db"]["run"]["grants"] = json!({"bank.ledger.default": {}});
    server.put(SHOP, &granting).ok();
    server.put(BANK, &client).ok();
    assert_says(server.cli(&["switchover", "bank.ledger.default"]).failed(), "no running cluster with a primary table");
    server.post("/zone/v1/jobs/PrimaryElector/run", &Value::Null).ok();
    assert_says(server.cli(&["switchover", SHOP_ID]).failed(), "its first primary is chosen once");
    assert_says(server.cli(&["switchover", SHOP_ID, "--to", "nobody"]).failed(), "nobody is not an active node");
}

/// How a client uses one of the programs.
#[derive(Clone, Copy)]
struct Program {
    name: &'static str,
    /// A line for `sh`, which has the address in `$0`, the password in `$1` and the request in `$2`.
    client: &'static str,
    write: fn(&str) -> String,
    acknowledgement: &'static str,
    read: &'static str,
    /// The subfolder that has the data.
    files: &'static str,
}

const POSTGRESQL: Program = Program {
    name: "postgresql",
    client: r#"PGCONNECT_TIMEOUT=2 PGPASSWORD=$1 timeout 5 psql -wXtAq -h "$0" -U app -c "$2" orders"#,
    write: |key| {
        format!("CREATE TABLE IF NOT EXISTS keys (key text); INSERT INTO keys VALUES ('{key}') RETURNING 'stored'")
    },
    acknowledgement: "stored\n",
    read: "SELECT key FROM keys",
    files: "postgresql",
};

const REDIS: Program = Program {
    name: "redis",
    client: r#"echo "$2" | REDISCLI_AUTH=$1 timeout 5 redis-cli -h "$0" | sed '2s/^2$/1/'"#,
    write: |key| format!("SADD keys {key}\nWAIT 1 2000"),
    acknowledgement: "1\n1\n",
    read: "SMEMBERS keys",
    files: "appendonlydir",
};

impl Program {
    fn ask(self, node: &Value, password: &str, request: &str) -> String {
        let output =
            Command::new("sh").args(["-c", self.client, text(&node["addresses"][0]), password, request]).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    fn id(self) -> String {
        format!("platform.{}.default", self.name)
    }

    fn file(self) -> String {
        std::fs::read_to_string(example(&format!("{}.toml", self.name))).unwrap()
    }
}

const PASSWORD: &str = r"o'pen: \sesame";

fn primary(nodes: &[Value]) -> Value {
    let primaries = Vec::from_iter(nodes.iter().filter(|node| node["role"] == "primary"));
    assert_eq!(primaries.len(), 1, "{nodes:?}");
    primaries[0].clone()
}

/// `meanwhile` is what else is to be tried on the primary. NODEREPO_SERVER_OUTAGE has the seconds without a server.
fn keeps_every_write(program: Program, meanwhile: impl FnOnce(&Home, &Fleet, &Value)) {
    require_own_network();
    let home = Home::configured("zone.spare_hosts = 0");
    std::fs::set_permissions(home.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    let mut fleet = Fleet::new(&home, 3);
    let id = &program.id();
    fleet.server.set_secret(id, "password", PASSWORD).succeeded();
    home.write("app.toml", program.file());
    fleet.server.cli(&["deploy", "app.toml"]).succeeded();
    let nodes = fleet.settled(id, 3, |_| true);
    let targets = nodes.clone();
    let write = move |node: &Value, password: &str, key: &str| {
        program.ask(node, password, &(program.write)(key)) == program.acknowledgement
    };
    let writer = Writer::start(move |key| targets.iter().any(|node| write(node, PASSWORD, key)));
    writer.await_writes();
    assert!(!write(&primary(&nodes), "wrong", "key") && !write(&primary(&nodes), "", "key"));

    let heir = nodes.iter().rfind(|node| node["role"] == "replica").unwrap();
    let answer = fleet.server.cli(&["switchover", id, "--to", text(&heir["hostname"])]).succeeded();
    assert_says(answer, &format!("{} is the primary", text(&heir["hostname"])));
    let leader = primary(&fleet.settled(id, 3, |node| node["term"] == 2));
    assert_eq!(leader["hostname"], heir["hostname"]);
    meanwhile(&home, &fleet, &leader);

    let outage = std::env::var("NODEREPO_SERVER_OUTAGE").map_or(10, |seconds| seconds.parse().unwrap());
    writer.await_writes();
    let refused = writer.refused();
    fleet.restart_server(|| std::thread::sleep(Duration::from_secs(outage)));
    writer.await_writes();
    assert_eq!(writer.refused(), refused);

    fleet.kill_host(text(&leader["host"]));
    fleet.explains(id, "is its primary in term 3");
    writer.await_writes();
    fleet.start(text(&leader["host"]));
    let nodes = fleet.settled(id, 3, |node| node["term"] == 3);
    let acknowledged = writer.stop();

    // A primary that comes back without its files is not followed, although its folder is the one on record.
    let emptied = primary(&nodes);
    let data = fleet.folder(text(&emptied["hostname"])).join("data");
    fleet.kill_host(text(&emptied["host"]));
    std::fs::remove_dir_all(data.join(program.files)).unwrap();
    fleet.start(text(&emptied["host"]));
    let nodes = fleet.settled(id, 3, |node| node["term"] == 4);
    assert_ne!(primary(&nodes)["hostname"], emptied["hostname"]);
    for node in &nodes {
        let has_all = |stored: &String| acknowledged.iter().all(|key| stored.lines().any(|line| line == key));
        await_that("the node has every write", || program.ask(node, PASSWORD, program.read), has_all);
    }

    fleet.server.set_secret(id, "password", "another").succeeded();
    let next = primary(&nodes);
    let tries = std::cell::Cell::new(0);
    let works = |password| write(&next, password, &format!("try{}", tries.replace(tries.get() + 1)));
    await_that("only the new password works", || [PASSWORD, "another"].map(works), |works| *works == [false, true]);
}

#[test]
#[ignore = "it needs root and PostgreSQL; run scripts/test-services primaries"]
fn postgresql_keeps_every_write_through_a_switchover_a_reload_an_outage_of_the_server_and_a_dead_host() {
    keeps_every_write(POSTGRESQL, |home, fleet, primary| {
        let process = fleet.pid(text(&primary["hostname"]));
        home.write(
            "app.toml",
            POSTGRESQL.file().replace("settings = {", "settings = { extra_config = 'work_mem = 12MB',"),
        );
        fleet.server.cli(&["deploy", "app.toml"]).succeeded();
        await_text("12MB", || POSTGRESQL.ask(primary, PASSWORD, "SHOW work_mem"));
        assert_eq!(fleet.pid(text(&primary["hostname"])), process);
    });
}

#[test]
#[ignore = "it needs root and Redis; run scripts/test-services primaries"]
fn redis_keeps_every_confirmed_write_through_a_switchover_an_outage_of_the_server_and_a_dead_host() {
    keeps_every_write(REDIS, |_, _, primary| assert_says(REDIS.ask(primary, PASSWORD, "REPLICAOF NO ONE"), "NOPERM"));
}
