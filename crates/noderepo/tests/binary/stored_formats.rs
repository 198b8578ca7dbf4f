//! Zones that earlier versions have stored, which every later one must open whole.
//!
//! Each folder of `tests/formats` has a data folder and a backup of one zone, and what some routes answered for it.
//! They are never changed. A version that raises the format adds a folder, with the test that is ignored here.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::harness::*;

const TOKEN: &str = "the-token-of-the-fixture";
const ZONE: &str = "zone.spare_hosts = 0\nserver.secrets_key_file = 'key'\n";
const ARCHIVE: &str = "/zone/v1/application/shop.archive.default";
const ROUTES: [&str; 8] = [
    "/nodes/v2/node?recursive=true",
    SHOP,
    ARCHIVE,
    "/zone/v1/data",
    "/zone/v1/tokens",
    "/zone/v1/secrets",
    "/flags/v1/data?recursive=true",
    "/orchestrator/v1/hosts/h1-1",
];

fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

fn home() -> Home {
    let mut home = Home::configured(ZONE);
    home.token = Some(TOKEN.into());
    home.write("key", "the key of the fixture, which guards nothing");
    home
}

/// An answer without what depends on the server, or on the time of asking.
fn lasting(value: Value) -> Value {
    const PASSING: [&str; 8] = [
        "deleted_at",
        "explanation",
        "url",
        "applicationUrl",
        "revision",
        "remarks",
        "deferOsUpgrade",
        "serviceStatus",
    ];
    match value {
        Value::Array(items) => items.into_iter().map(lasting).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(key, _)| !PASSING.contains(&&**key))
            .map(|(key, it)| (key, lasting(it)))
            .collect(),
        other => other,
    }
}

/// An answer may have gained fields.
#[track_caller]
fn assert_includes(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, then)| assert_includes(&now[key], then, &format!("{path} {key}")))
        }
        Value::Array(old) if items(now).len() == old.len() => {
            items(now).iter().zip(old).for_each(|(now, then)| assert_includes(now, then, path))
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
fn every_stored_zone_opens_whole_from_its_folder_and_from_its_backup_and_can_be_changed() {
    for version in 1..=journal::FORMAT_VERSION {
        let fixture = formats().join(version.to_string());
        let answers: Map<_, _> = serde_json::from_slice(&std::fs::read(fixture.join("answers.json")).unwrap()).unwrap();
        let copied = home();
        let restored = home();
        std::fs::create_dir(copied.path("data")).unwrap();
        for name in ["zone.sqlite", "zone.lock"] {
            std::fs::copy(fixture.join(name), copied.path("data").join(name)).unwrap();
        }
        let backup = fixture.join("zone.backup");
        restored.run(&["restore", backup.to_str().unwrap(), "--config", "zone.toml", "--data", "data"]).succeeded();
        for (home, is_restored) in [(copied, false), (restored, true)] {
            let server = home.rehearse();
            for (route, mut then) in answers.clone() {
                // A restored zone has the same copies, and no longer any grounds to delete them.
                let copies = then.get_mut("copies").and_then(Value::as_array_mut).filter(|_| is_restored);
                for copy in copies.into_iter().flatten().filter_map(Value::as_object_mut) {
                    copy.retain(|key, _| !["grounds", "deleted_at", "explanation"].contains(&key.as_str()));
                }
                assert_includes(&server.get(&route).ok(), &then, &route);
            }
            assert!(server.events("since=0&follow=false").count() > 0);
            server.put(BANK, &content(1)).ok();
            server.assert_sound();
        }
    }
}

/// Deploys a cluster that has two copies of its data, and has one of its nodes failed and refilled.
fn keep_a_failed_copy(server: &Server) {
    let mut document = content(3);
    document["clusters"]["db"]["reports_health"] = true.into();
    document["clusters"]["db"]["copies"] = 2.into();
    server.put(ARCHIVE, &document).ok();
    let nodes_in = |state| server.nodes_in("shop.archive.default", state);
    let report = || {
        let healthy = |node: &Value| json!({"hostname": node["hostname"], "healthy": true, "caught_up": true});
        server
            .post("/zone/v1/health", &json!({"reports": Vec::from_iter(nodes_in("active").iter().map(healthy))}))
            .ok();
    };
    report();
    server.cli(&["fail", text(&nodes_in("active")[0]["hostname"])]).succeeded();
    report();
    assert_eq!((nodes_in("active").len(), nodes_in("failed").len()), (3, 1));
}

#[test]
#[ignore = "it writes the fixture of a new format"]
fn write_the_fixture_of_this_format() {
    let home = home();
    let fixture = formats().join(journal::FORMAT_VERSION.to_string());
    std::fs::create_dir(&fixture).expect("a fixture is never replaced");
    home.write("zone.toml", format!("{ZONE}store.checkpoint_every = 7"));
    let server = home.rehearse().with_hosts(4);
    server.token("shop-ci", &["tenant", "--tenant", "shop", "--expires-in", "36500d"]);
    server.token("box", &["host", "--host", "h1"]);
    server.set_secret("shop.search.default", "password", "open sesame").succeeded();
    let mut document = content(3);
    document["clusters"]["db"]["quorum"] = true.into();
    document["clusters"]["db"]["run"] = json!({
        "image": "db:1", "env": {"PASSWORD": "{{secret.password}}"}, "health": {"tcp": "sql"}, "ulimits": {"nofile": 4096},
        "ports": {"peer": 7000, "sql": {"number": 5432, "from": ["10.0.0.0/8"]}}, "hooks": {"forget": ["forget"]},
    });
    document["clusters"]["db"]["copies"] = "all".into();
    server.put(SHOP, &document).ok();
    let reports = ["h1-1", "h2-1", "h3-1"].map(|node| json!({"hostname": node, "healthy": true}));
    server.post("/zone/v1/health", &json!({"reports": reports})).ok();
    keep_a_failed_copy(&server);
    server.put("/orchestrator/v1/hosts/h1-1/suspended", &Value::Null).ok();
    server.patch_node("h2", &json!({"reports": {"disk": {"description": "slow"}}, "labels": {"disk": "nvme"}})).ok();
    server.cli(&["flags", "set", "container-cpu-cap", "1.5"]).succeeded();
    server.cli(&["retire", "h3"]).succeeded();
    server.cli(&["backup", fixture.join("zone.backup").to_str().unwrap()]).succeeded();
    let answers = Map::from_iter(ROUTES.map(|route| (route.into(), lasting(server.get(route).ok()))));
    std::fs::write(fixture.join("answers.json"), Value::from(answers).to_string() + "\n").unwrap();
    server.stop();
    for name in ["zone.sqlite", "zone.lock"] {
        std::fs::copy(home.path("data").join(name), fixture.join(name)).unwrap();
    }
}
