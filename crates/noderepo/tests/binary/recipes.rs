//! The built-in recipes under drills, each also with a fault that the drill must find.

use std::process::Command;

use crate::drills::{drill, lost};
use crate::harness::*;

fn example_with(name: &str, line: &str) -> String {
    std::fs::read_to_string(example(&format!("{name}.toml"))).unwrap() + line
}

fn assert_passes(file: &str, arguments: &[&str]) {
    let faults = std::env::var("NODEREPO_DRILL_FAULTS").unwrap_or("4".into());
    let (code, report) = drill(&Home::new(), file, &[&["--faults", &faults], arguments].concat());
    assert_eq!((code, lost(&report)), (Some(0), vec![0; faults.parse().unwrap()]), "{report}");
    let is_whole = items(&report["notes"]).iter().all(|note| text(note).contains("cluster managers"));
    assert!(is_whole || file.contains("run.image"), "the drill has left some faults out: {}", report["notes"]);
}

#[test]
#[ignore = "it needs root and etcd; run scripts/test-services recipes"]
fn etcd_passes() {
    assert_passes(&example_with("etcd", ""), &[]);
}

#[test]
#[ignore = "it needs root and ZooKeeper; run scripts/test-services recipes"]
fn zookeeper_passes() {
    assert_passes(&example_with("zookeeper", ""), &[]);
}

#[test]
#[ignore = "it needs root and etcd; run scripts/test-services recipes"]
fn etcd_without_its_forget_hook_is_caught() {
    let file = example_with("etcd", "run.hooks.forget = []");
    let (code, report) = drill(&Home::new(), &file, &["--only", "lose", "--faults", "2", "--timeout", "1m"]);
    assert_eq!(code, Some(1));
    assert_says(text(&report["failure"]), "it has not recovered");
}

#[test]
#[ignore = "it needs root and ZooKeeper; run scripts/test-services recipes"]
fn zookeeper_without_fsync_is_caught() {
    let file = example_with("zookeeper", "").replace("max_client_connections = 200", "extra_config = 'forceSync=no'");
    let (code, report) = drill(&Home::new(), &file, &["--only", "power-cut", "--faults", "1", "--timeout", "1m"]);
    // The cut may also leave every member's log torn, and then none starts again.
    let is_down = report["failure"].as_str().is_some_and(|failure| failure.contains("it has not recovered"));
    assert!(code == Some(1) && (lost(&report)[0] > 0 || is_down), "{report}");
}

#[test]
#[ignore = "it needs root and PostgreSQL; run scripts/drills recipes"]
fn long_postgresql_passes() {
    assert_passes(&example_with("postgresql", ""), &[]);
}

#[test]
#[ignore = "it needs root and Redis; run scripts/drills recipes"]
fn long_redis_passes() {
    assert_passes(&example_with("redis", ""), &[]);
}

#[test]
#[ignore = "it needs root, PostgreSQL and Redis; run scripts/drills recipes"]
fn long_a_primary_that_waits_neither_for_its_disk_nor_for_a_replica_is_caught() {
    let postgresql = "settings = { extra_config = \"synchronous_commit = off\\nwal_writer_delay = 10s\",";
    let files = [
        example_with("postgresql", "").replace("settings = {", postgresql),
        example_with("redis", "settings.extra_config = 'appendfsync no'"),
    ];
    for file in files {
        let (code, report) = drill(&Home::new(), &file, &["--only", "power-cut", "--faults", "1", "--timeout", "1m"]);
        assert_eq!(code, Some(1), "{report}");
    }
}

#[test]
#[ignore = "it needs Docker and etcd; run scripts/drills recipes"]
fn long_etcd_passes_in_containers() {
    let image = format!("noderepo-test-etcd:{}", std::process::id());
    let build = r#"cd "$(mktemp -d)"; mkdir bin; programs=$(realpath $(which busybox etcd etcdctl))
        cp $programs bin; cp --parents $(ldd $programs | grep -o '/lib[^ ]*' | sort -u) .
        for name in $(bin/busybox --list); do [ -e bin/$name ] || ln -s busybox bin/$name; done
        tar c . | docker import - "$0"; rm -r "$PWD""#;
    assert!(Command::new("sh").args(["-ec", build, &image]).status().unwrap().success());
    let outcome =
        std::panic::catch_unwind(|| assert_passes(&example_with("etcd", &format!("run.image = '{image}'")), &[]));
    Command::new("docker").args(["rmi", &image]).status().unwrap();
    outcome.unwrap();
}

/// Six JVMs on a small machine need more time to start than a drill's zone allows by default.
fn opensearch(more: &str) -> String {
    let patient = "replace_after = '2m'\nsettings.java_options = '-XX:TieredStopAtLevel=1'\nrecipe =";
    example_with("opensearch", more).replace("recipe =", patient)
}

#[test]
#[ignore = "it needs root and OpenSearch; run scripts/drills recipes"]
fn long_opensearch_passes() {
    assert_passes(&opensearch(""), &["--loopback", "--timeout", "10m"]);
}

#[test]
#[ignore = "it needs root and OpenSearch; run scripts/drills recipes"]
fn long_opensearch_without_fsync_is_caught() {
    let settings = r#"{"index_patterns": ["drill"], "settings": {"translog.durability": "async", "translog.sync_interval": "1h"} }"#;
    let file = opensearch(&format!(
        "run.hooks.init = ['curl', '--fail', '--request', 'PUT', '--json', '{settings}', '{{{{node.address}}}}:9200/_template/lossy']"
    ));
    let (code, report) =
        drill(&Home::new(), &file, &["--only", "power-cut", "--faults", "1", "--loopback", "--timeout", "10m"]);
    assert!(code == Some(1) && lost(&report).iter().sum::<u64>() > 0, "{report}");
}

#[test]
#[ignore = "it needs root and MariaDB; run scripts/drills recipes"]
fn long_mariadb_passes_from_a_folder() {
    let file = example_with("mariadb", "").replace("./mariadb", &example("mariadb"));
    let (code, report) = drill(&Home::new(), &file, &[]);
    assert_eq!((code, lost(&report)), (Some(0), vec![0; 30]), "{report}");
}
