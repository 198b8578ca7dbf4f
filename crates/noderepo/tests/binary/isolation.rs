//! Plain processes that would harm their neighbours. These tests need root.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;

const HOG: &str = "/zone/v1/application/other.hog.default";

/// Deploys a well-behaved node, and beside it one that forks, then one that allocates, and then one that writes without
/// end. `document` makes a cluster of one node that runs a script. The host's disk must be a small one.
pub(crate) fn assert_hogs_leave_their_neighbour_healthy(fleet: &Fleet, document: impl Fn(&str) -> Value) {
    let sized = |script: &str| {
        let mut document = document(script);
        document["clusters"]["db"]["resources"] = json!({"vcpu": 1, "memory_gb": 0.125, "disk_gb": 0.25});
        document["clusters"]["db"]["run"]["process_limit"] = 40.into();
        document["clusters"]["db"]["run"]["stop_timeout"] = "1s".into();
        document["clusters"]["db"]["run"]["settle"] = "0s".into();
        document
    };
    // The neighbour's check forks, allocates and writes.
    let mut neighbour = sized(r#"echo up >> "$NODE_DATA/starts"; exec sleep 600"#);
    let check = r#"head -c 2000000 /dev/zero | tr '\0' x | sort > "$NODE_DATA/probe""#;
    neighbour["clusters"]["db"]["run"]["health"] = json!({"command": ["sh", "-c", check]});
    fleet.server.put(SHOP, &neighbour).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let since = fleet.server.revision();

    let hogs = [
        ("while :; do sleep 600 & done", "fork"),
        ("x=x; while :; do x=$x$x; done", "it ran out of memory"),
        (
            r#"while :; do head -c 4000000 /dev/zero >> "$NODE_DATA/rows"; sleep 0.02; done"#,
            "room on the disk that its neighbours were given",
        ),
    ];
    for (script, symptom) in hogs {
        fleet.server.put(HOG, &sized(script)).ok();
        fleet.explains("other.hog.default", symptom);
    }
    assert_says(fleet.explains("h1-2", "its files take"), "more than its disk_gb");
    throughout(3, || assert_eq!(fleet.pid("h1-2"), None));

    let events = Value::from_iter(fleet.server.events(&format!("since={since}&follow=false")));
    let is_fall = |change: &&Value| change.to_string().contains("h1-1") && change.to_string().contains("down");
    let falls = Vec::from_iter(items(&events).iter().flat_map(|event| items(&event["changes"])).filter(is_fall));
    assert!(falls.is_empty(), "{falls:?}");
    assert_eq!(starts(fleet, "h1-1"), "up; ");
}

/// Gives the host `h1` a disk of its own, before its agent is started.
pub(crate) fn small_disk(home: &Home) -> SmallDisk {
    SmallDisk::mount(home.path("h1"))
}

/// A file system of 1 GB, which is unmounted when the test ends.
pub(crate) struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(folder: PathBuf) -> Self {
        let script =
            r#"mkdir "$1" && truncate -s 1G "$1.img" && mkfs.ext4 -q -m 0 "$1.img" && mount -o loop "$1.img" "$1""#;
        assert!(Command::new("sh").args(["-c", script, "sh"]).arg(&folder).status().unwrap().success());
        Self(folder)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

fn process(script: &str) -> Value {
    let mut document = content(1);
    document["clusters"]["db"]["run"] = json!({"command": ["sh", "-c", script], "settle": "0s"});
    document
}

#[test]
#[ignore = "it needs root; run scripts/test-services isolation"]
fn a_process_that_forks_allocates_or_writes_without_end_leaves_its_neighbour_healthy() {
    let home = Home::configured("zone.spare_hosts = 0");
    let _disk = small_disk(&home);
    let fleet = Fleet::new(&home, 1);
    assert_hogs_leave_their_neighbour_healthy(&fleet, process);
    assert_says(fleet.explains("h1", "no project quotas"), "stops one that takes a neighbour's room");
}

#[test]
#[ignore = "it needs root; run scripts/test-services isolation"]
fn a_process_and_its_hooks_run_as_their_user_who_alone_can_read_their_secrets_and_data() {
    let home = Home::configured("zone.spare_hosts = 0");
    std::fs::set_permissions(home.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    let fleet = Fleet::new(&home, 1);
    fleet.server.set_secret(SHOP_ID, "key", "sesame").succeeded();
    let mut document =
        process(r#"echo "$(id -u) $(cat key)" >> "$NODE_DATA/starts"; setsid sleep 601 & exec sleep 600"#);
    let run = &mut document["clusters"]["db"]["run"];
    run["files"] = json!({"key": "{{secret.key}}"});
    run["hooks"] = json!({"role": ["sh", "-c", "echo user-$(id -u)"]});
    fleet.server.put(SHOP, &document).ok();
    fleet.explains("h1-1", "Its role is user-0");

    document["clusters"]["db"]["run"]["user"] = "4321".into();
    fleet.server.put(SHOP, &document).ok();
    fleet.explains("h1-1", "Its role is user-4321");
    await_that("it has started", || starts(&fleet, "h1-1"), |starts| starts == "0 sesame; 4321 sesame; ");
    let access = |name| fleet.folder("h1-1").join(name).metadata().map(|it| (it.uid(), it.mode() & 0o777)).unwrap();
    assert_eq!(
        ["config/key", "data", "run.json", "output.log"].map(access),
        [(4321, 0o600), (4321, 0o700), (0, 0o600), (0, 0o600)]
    );

    // The daemon of the first start has left its process group, and has been stopped all the same.
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|it| std::fs::read_link(it.path().join("cwd")).is_ok_and(|it| it.starts_with(fleet.folder("h1-1"))));
    let daemons =
        commands.filter(|it| std::fs::read(it.path().join("cmdline")).is_ok_and(|line| line == b"sleep\x00601\x00"));
    assert!(daemons.map(|it| it.metadata().unwrap().uid()).all(|uid| uid == 4321));

    // What root has written in between is handed over too.
    let set_user = |user: &str| {
        let mut document = document.clone();
        document["clusters"]["db"]["run"]["user"] = user.into();
        fleet.server.put(SHOP, &document).ok();
        fleet.explains("h1-1", &format!("Its role is user-{user}"));
    };
    set_user("0");
    std::fs::write(fleet.folder("h1-1").join("data/by-root"), "").unwrap();
    set_user("4321");
    assert_eq!(access("data/by-root").0, 4321);

    document["clusters"]["db"]["run"]["user"] = "no-such-user".into();
    fleet.server.put(SHOP, &document).ok();
    assert_says(fleet.explains("h1-1", "its host has no user no-such-user"), "It has been up");
}

#[test]
#[ignore = "it needs root; run scripts/test-services isolation"]
fn the_variables_of_a_service_with_a_user_never_reach_a_program_that_runs_as_root() {
    let home = Home::configured("zone.spare_hosts = 0");
    std::fs::set_permissions(home.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    let fleet = Fleet::new(&home, 1);
    let mut document = process(r#"echo "$WORDS $(env | grep -c NODEREPO_)" >> "$NODE_DATA/starts"; exec sleep 600"#);
    let run = &mut document["clusters"]["db"]["run"];
    run["user"] = "4321".into();
    // With these variables the dynamic loader names every program that it starts.
    run["env"] = json!({"LD_DEBUG": "libs", "WORDS": "a \"b\" $(c)"});
    fleet.server.put(SHOP, &document).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    await_that("it has started", || starts(&fleet, "h1-1"), |starts| starts == "a \"b\" $(c) 0; ");
    let output = std::fs::read_to_string(fleet.folder("h1-1").join("output.log")).unwrap();
    assert!(output.contains("program: sleep") && !output.contains("setpriv"), "{output}");
}

#[test]
#[ignore = "it needs root; run scripts/test-services isolation"]
fn a_service_whose_record_is_deleted_is_not_started_twice() {
    let home = Home::configured("zone.spare_hosts = 0");
    let fleet = Fleet::new(&home, 1);
    fleet.server.put(SHOP, &process(r#"echo up >> "$NODE_DATA/starts"; exec sleep 600"#)).ok();
    fleet.settled(SHOP_ID, 1, |_| true);
    let record = fleet.folder("h1-1").join("process.json");
    std::fs::remove_file(&record).unwrap();
    await_that("the record is back", || record.exists(), |exists| *exists);
    throughout(1, || assert_eq!(starts(&fleet, "h1-1"), "up; "));
}
