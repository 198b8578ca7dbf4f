//! Real agents, saving and restoring data and uploading logs: to a folder, and to moto's S3.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;

/// What `openssl genpkey -algorithm X25519` writes.
fn add_key(home: &Home, version: u8) {
    let key = format!("MC4CAQAwBQYDK2VuBCIEI{}", char::from(b'A' + version).to_string().repeat(43));
    fs::create_dir_all(home.path("keys")).unwrap();
    home.write(
        &format!("keys/{version}.pem"),
        format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
    );
}

fn configure(home: &Home, store: &str) {
    home.write(
        "zone.toml",
        format!("zone.spare_hosts = 0\ntiming.silence = '20s'\n[snapshots]\nstore = '{store}'\nkey_folder = 'keys'"),
    );
}

fn fleet(home: &Home) -> Fleet<'_> {
    let fleet = Fleet::new(home, 1);
    fleet.server.put(SHOP, &service(1, "one")).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    fleet
}

/// Fills a folder with files of every kind, one of them of so many random bytes.
fn fill(data: &Path, bytes: u64) {
    fs::create_dir_all(data.join("tables/empty")).unwrap();
    io::copy(
        &mut fs::File::open("/dev/urandom").unwrap().take(bytes),
        &mut fs::File::create(data.join("tables/rows")).unwrap(),
    )
    .unwrap();
    fs::write(data.join("a long name with spaces ".repeat(9)), "a plain secret").unwrap();
    fs::set_permissions(data.join("tables"), fs::Permissions::from_mode(0o710)).unwrap();
    std::os::unix::fs::symlink("/etc/passwd", data.join("link")).unwrap();
}

/// Names, kinds, modes, links and contents. The service's own note of its starts is left out.
fn contents(data: &Path) -> String {
    let mut command = Command::new("sh");
    let script = "find . -mindepth 1 ! -name starts -printf '%p %y %m %l\\n' -type f -exec sha256sum {} + | sort";
    command.args(["-c", script]).current_dir(data);
    Process::start(command).finish().succeeded()
}

fn await_state(fleet: &Fleet, id: &str, state: &str) -> Value {
    let snapshot = eventually(state, || {
        let snapshot = fleet.server.get(&format!("/nodes/v2/snapshot/h1-1/{id}")).ok();
        if snapshot["state"] == state { Ok(snapshot) } else { Err(fleet.server.cli(&["explain", "h1-1"]).stdout) }
    });
    fleet.settled(SHOP_ID, 1, |_| true);
    snapshot
}

fn save(fleet: &Fleet) -> String {
    let id = text(&fleet.server.cli(&["snapshots", "create", "h1-1", "--json"]).json()["id"]).to_owned();
    await_state(fleet, &id, "created");
    id
}

/// Saves, wipes and restores the node, and then has it refuse each way of spoiling the file.
fn survives(fleet: &Fleet, bytes: u64, read: impl Fn(&str) -> Vec<u8>, write: impl Fn(&str, Vec<u8>)) -> String {
    let data = fleet.folder("h1-1").join("data");
    fill(&data, bytes);
    let original = contents(&data);
    let id = save(fleet);
    fleet.server.post(&format!("/nodes/v2/application/{SHOP_ID}/drop-documents"), &Value::Null).ok();
    eventually("it is wiped", || {
        fleet.server.node("h1-1")["reports"]["dropDocuments"].get("startedAt").map(drop).ok_or_else(String::new)
    });
    assert_eq!(contents(&data), "");

    fleet.server.cli(&["snapshots", "restore", "h1-1", &id]).succeeded();
    await_state(fleet, &id, "restored");
    assert_eq!(contents(&data), original);

    fs::write(data.join("newer"), "written since").unwrap();
    let present = contents(&data);
    let whole = read(&id);
    assert!(!whole[..4096].windows(6).any(|it| it == b"tables"));
    let middle = whole.len() / 2;
    for spoilt in
        [[&whole[..middle], &[!whole[middle]], &whole[middle + 1..]].concat(), whole[..whole.len() - 1].into()]
    {
        write(&id, spoilt);
        fleet.server.cli(&["snapshots", "restore", "h1-1", &id]).succeeded();
        assert_eq!(await_state(fleet, &id, "restored")["fault"], "its file is damaged, or is cut short");
        assert_eq!(contents(&data), present);
    }
    id
}

/// Removes the application, and gives where one of its node's logs is to be in the archive.
fn archive_logs(fleet: &Fleet, uri: &str) -> String {
    let folder = fleet.folder("h1-1");
    let id = fleet.server.node("h1-1")["id"].take();
    fs::create_dir(folder.join("logs/old")).unwrap();
    fs::write(folder.join("logs/old/access.log"), "GET /").unwrap();
    std::os::unix::fs::symlink("/etc/passwd", folder.join("logs/link")).unwrap();
    fleet.server.cli(&["archives", "set", uri, "--tenant", "shop"]).succeeded();
    assert_eq!(fleet.server.node("h1-1")["archiveUri"], format!("{uri}/shop/search/default/db/h1-1/"));
    fleet.server.cli(&["remove", SHOP_ID, "--give-up-data", "db"]).succeeded();
    format!("shop/search/default/db/h1-1/{}/logs", text(&id))
}

#[test]
fn data_is_restored_from_a_folder_whichever_key_it_was_saved_with_and_a_store_that_fails_stops_no_node() {
    let home = Home::new();
    configure(&home, &format!("file://{}", home.path("store").display()));
    let fleet = fleet(&home);
    assert_says(fleet.server.cli(&["snapshots", "create", "h1-1"]).failed(), "openssl genpkey");
    add_key(&home, 1);
    let first = text(&fleet.server.post("/nodes/v2/snapshot/h1-1", &Value::Null).ok()["id"]).to_owned();
    fleet.explains("h1-1", "there is no such folder");
    assert_eq!(starts(&fleet, "h1-1"), "one 0; ");
    fs::create_dir(home.path("store")).unwrap();
    await_state(&fleet, &first, "created");

    add_key(&home, 2);
    let path = |id: &str| home.path("store").join(id);
    let second =
        survives(&fleet, 1 << 20, |id| fs::read(path(id)).unwrap(), |id, bytes| fs::write(path(id), bytes).unwrap());
    assert_eq!(each(&fleet.server.get("/nodes/v2/snapshot").ok()["snapshots"], "sealingKeyVersion"), ["1", "2"]);
    fleet.server.cli(&["snapshots", "restore", "h1-1", &first]).succeeded();
    await_state(&fleet, &first, "restored");
    assert_eq!(fleet.server.node("h1-1")["snapshot"], json!({"id": first, "state": "restored", "encrypted": true}));
    assert_eq!(contents(&fleet.folder("h1-1").join("data")), "");

    fleet.server.cli(&["snapshots", "delete", "h1-1", &second]).succeeded();
    fleet.server.get(&format!("/nodes/v2/snapshot/h1-1/{second}")).refused(400, "BAD_REQUEST");
    eventually("its file is gone", || {
        Some(home.list("store")).filter(|it| *it == [first.clone()]).ok_or_else(String::new)
    });
}

#[test]
fn a_node_is_wiped_only_once_its_logs_are_in_the_archive() {
    let home = Home::configured("zone.spare_hosts = 0");
    let fleet = fleet(&home);
    let logs = archive_logs(&fleet, &format!("file://{}", home.path("archive").display()));
    fleet.explains("h1-1", "its logs are to be uploaded first");
    fs::create_dir(home.path("archive")).unwrap();
    fleet.await_removal("h1-1");
    assert_eq!(home.list(&format!("archive/{logs}")), ["old"]);
    assert_eq!(fs::read_to_string(home.path(&format!("archive/{logs}/old/access.log"))).unwrap(), "GET /");
}

fn peak_memory_mb(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok())
        .unwrap()
        >> 10
}

#[test]
#[ignore = "it needs moto; run scripts/test-services s3"]
fn s3_takes_a_snapshot_in_bounded_memory_and_logs_too() {
    const MEGABYTES: u64 = 300;
    let port = free_port("127.0.0.1").to_string();
    let mut home = Home::new();
    let endpoint = format!("http://127.0.0.1:{port}");
    let mut command = home.program(&std::env::var("MOTO_SERVER").unwrap());
    command.args(["--host", "127.0.0.1", "--port", &port]);
    let mut moto = Process::start(command);
    moto.stderr.wait_for("Running on");
    let keys = [
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ENDPOINT", &endpoint),
    ];
    home.environment = keys.map(|(name, value)| (name, value.into())).into();
    // moto checks no signature, and takes any request that has one for the owner's.
    let bucket = Api::new(&format!("127.0.0.1:{port}"), None);
    let call = |method, name: &str, body: Vec<u8>| {
        let request =
            bucket.request(method, &format!("/bucket{name}")).header("Content-Type", "application/octet-stream");
        request
            .header("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request")
            .body(body)
            .send()
            .unwrap()
    };
    call("PUT", "", Vec::new()).error_for_status().unwrap();
    configure(&home, "s3://bucket/snapshots");
    add_key(&home, 1);

    let fleet = fleet(&home);
    let before = peak_memory_mb(fleet.agent_pid("h1"));
    let path = |id: &str| format!("/snapshots/{id}");
    let read = |id: &str| call("GET", &path(id), Vec::new()).bytes().unwrap().into();
    let id = survives(&fleet, MEGABYTES << 20, read, |id, bytes| {
        drop(call("PUT", &path(id), bytes).error_for_status().unwrap())
    });
    let growth = peak_memory_mb(fleet.agent_pid("h1")) - before;
    println!("{MEGABYTES} MB were saved and restored, for which the agent grew by {growth} MB");
    assert!(growth < MEGABYTES / 3);

    fleet.server.cli(&["snapshots", "delete", "h1-1", &id]).succeeded();
    eventually("its file is gone", || {
        Some(call("HEAD", &path(&id), Vec::new())).filter(|it| it.status() == 404).ok_or_else(String::new)
    });
    let logs = archive_logs(&fleet, "s3://bucket/logs");
    fleet.await_removal("h1-1");
    assert_eq!(call("GET", &format!("/logs/{logs}/old/access.log"), Vec::new()).text().unwrap(), "GET /");
}
