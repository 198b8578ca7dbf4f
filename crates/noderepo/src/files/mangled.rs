//! Every reader is fed the examples, cut short and mangled. A reader must accept each text or explain its refusal.

use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use types::{Environment, Profile, Timestamp};

use super::*;
use crate::problem::Problem;

const WORKLOAD: &str = "time_s,application,cluster,type,nodes,vcpu,memory_gb,disk_gb,gpu_count\n\
                        0,a.b.c,db,content,3,2,8,50,0\n600,a.b.c,db,content,0,2,8,50,0\n";

const NODE_LIST: &str = r#"{"nodes": [{"hostname": "h1", "type": "host", "state": "ready", "ipAddresses": ["10.0.0.1"],
    "resources": {"vcpu": 8, "memoryGb": 32, "diskGb": 100, "bandwidthGbps": 1}, "history": [{"event": "readied", "at": 5, "agent": "system"}]},
    {"hostname": "n1", "type": "tenant", "state": "active", "parentHostname": "h1", "wantedVespaVersion": "8.1.2",
    "resources": {"vcpu": 2, "memoryGb": 8, "diskGb": 10, "bandwidthGbps": 1}, "owner": {"tenant": "a", "application": "b", "instance": "c"},
    "membership": {"clustertype": "content", "clusterid": "db", "group": "0", "index": 0, "retired": false}}]}"#;

const FRAGMENTS: &[&str] = &[
    "",
    "\"",
    "'",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\0",
    "=",
    "[",
    "]",
    "{",
    "}",
    "${",
    "#",
    ".",
    "-",
    "/",
    "0",
    "-1",
    "é",
    "🦀",
    "\u{feff}",
    "1e999",
    "nan",
    "4294967295",
    "99999999999999999999",
    "never",
    "::",
    "0.0.0.0/0",
];

/// Mangles a sample. Each edit replaces a few characters by a fragment.
fn mangled(samples: &'static [&'static str]) -> impl Strategy<Value = String> {
    let edits = vec((any::<Index>(), 0..4usize, select(FRAGMENTS)), 0..4);
    (select(samples), edits, any::<Option<Index>>()).prop_map(|(sample, edits, end)| {
        let mut text = Vec::from_iter(sample.chars());
        for (at, length, fragment) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + length), fragment.chars());
        }
        text.truncate(end.map_or(usize::MAX, |end| end.index(text.len())));
        text.into_iter().collect()
    })
}

fn is_read_or_refused<T>(outcome: Result<T, Problem>) -> bool {
    outcome.err().is_none_or(|problem| !(problem.to_string() + &problem.excerpt().unwrap_or_default()).is_empty())
}

macro_rules! examples {
    ($($name:literal),+) => {
        &[$(include_str!(concat!("../../../../examples/", $name))),+]
    };
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..Config::default() })]

    #[test]
    fn application_files(text in mangled(examples!("etcd.toml", "postgresql.toml", "search.toml", "autoscaled.toml"))) {
        prop_assert!(is_read_or_refused(ApplicationFile::read(Source::new("app", &text))));
    }

    #[test]
    fn zone_files(text in mangled(examples!("zone.toml", "cloud/zone.toml", "aws/zone.toml"))) {
        let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cloud"));
        prop_assert!(is_read_or_refused(ZoneFile::parse(&Source::new("zone", &text), folder, None)));
    }

    #[test]
    fn tables_of_hosts_and_nodes(hosts in mangled(examples!("hosts.csv")), nodes in mangled(examples!("running.csv"))) {
        for (hosts, nodes) in [(Some(Source::new("hosts", &hosts)), None), (None, Some(Source::new("nodes", &nodes)))] {
            prop_assert!(is_read_or_refused(Tables::read(hosts, nodes, None).and_then(|tables| tables.inventory(true))));
        }
    }

    #[test]
    fn catalogs(text in mangled(examples!("cloud/flavors.csv"))) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        prop_assert!(is_read_or_refused(ZoneFile::read_with_catalog(None, Some(file.path()))));
    }

    #[test]
    fn workloads_and_traffic(workload in mangled(&[WORKLOAD]), traffic in mangled(examples!("traffic.csv"))) {
        prop_assert!(is_read_or_refused(read_workload(Source::new("workload", &workload), |_| ())));
        prop_assert!(is_read_or_refused(read_traffic(Source::new("traffic", &traffic), |_| ())));
    }

    #[test]
    fn lists_of_nodes(text in mangled(&[NODE_LIST])) {
        let settings = Arc::new(::zone::Settings::new(Profile::Generic, Environment::Prod));
        let outcome = server::read_node_list(text.as_bytes(), settings, Timestamp::from_millis(1000));
        prop_assert!(outcome.is_ok_and(|zone| zone.nodes().len() <= 2) || text != NODE_LIST);
    }
}
