//! The commands `drill` and `recipes`.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::harness::*;

/// A service that keeps its records in a file. `BEFORE` stands for what it does to that file at each start.
const FILES: &str = r#"id = "shop.files.default"
[clusters.db]
type = "content"
nodes = 1
run.command = ["sh", "-c", "cd $NODE_DATA; BEFORE records; exec sleep 600"]
run.settle = "0s"
drill.write = ["sh", "-c", "cd $NODE_DATA; echo $RECORD >> records; sync records"]
drill.read = ["cat", "{{folder.data}}/records"]
"#;

/// Runs a drill, which may take longer than other commands.
pub(crate) fn drill(home: &Home, file: &str, arguments: &[&str]) -> (Option<i32>, Value) {
    // A recipe's program runs as its own user, who must be able to reach its folder.
    std::fs::set_permissions(home.path(""), PermissionsExt::from_mode(0o755)).unwrap();
    home.write("app.toml", file);
    let output = home.command(&["drill", "app.toml", "--json"]).args(arguments).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(home.list("tmp"), [""; 0]);
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

pub(crate) fn lost(report: &Value) -> Vec<u64> {
    items(&report["rounds"]).iter().map(|round| number(&round["lost"])).collect()
}

#[test]
fn a_drill_passes_a_service_that_keeps_its_records_and_fails_one_that_loses_them() {
    let home = Home::new();
    let service = |before| FILES.replace("BEFORE", before);
    let arguments = ["--only", "crash,Restart", "--faults", "2", "--report", "page.html", "--logs", "kept"];
    let (code, report) = drill(&home, &service("touch"), &arguments);
    assert_eq!((code, lost(&report)), (Some(0), vec![0, 0]), "{report}");
    assert!(items(&report["rounds"]).iter().all(|round| number(&round["acknowledged"]) > 0));
    assert_says(std::fs::read_to_string(home.path("page.html")).unwrap(), "-1 crashes");
    assert_eq!(home.list("kept/h1"), ["agent.log", "h1-1"]);
    assert_eq!(home.list("kept/h1/h1-1"), ["logs", "output.log"]);

    let (code, report) = drill(&home, &service("true >"), &["--only", "crash", "--faults", "1"]);
    assert!(code == Some(1) && lost(&report)[0] > 0, "{report}");
}

#[test]
fn a_drill_that_cannot_begin_says_why() {
    let home = Home::new();
    assert_says(home.run(&["drill", &example("hello.toml")]).failed(), "says how records are written");
    let (code, error) = drill(&home, &FILES.replace("BEFORE", "echo no such flag; exit 1;"), &["--timeout", "5s"]);
    assert_eq!(code, Some(1));
    assert_says(error.to_string(), "no such flag");
}

#[test]
fn a_copied_recipe_runs_its_script_with_its_mode_and_keeps_the_secret_that_was_generated_for_it() {
    let home = Home::patient();
    assert_says(home.run(&["recipes"]).succeeded(), "zookeeper ZooKeeper 3.6");
    home.run(&["recipes", "zookeeper", "--copy-to", "own"]).succeeded();
    assert_says(home.run(&["recipes", "etcd", "--copy-to", "own"]).failed(), "name a new folder");
    home.write("serve.sh", "#!/bin/sh\ncat super >> $NODE_DATA/starts; echo >> $NODE_DATA/starts; exec sleep 600");
    let file = |mode| {
        format!(
            "id = '{SHOP_ID}'\n[clusters.db]\nrecipe = './own'\nnodes = 1\n[clusters.db.run]\ncommand = ['./serve.sh']\n\
             user = '{}'\nsettle = '0s'\nhealth.command = ['true']\nhooks = {{ caught_up = [], role = [] }}\n\
             files.'serve.sh' = {{ from = 'serve.sh', mode = '{mode}' }}",
            std::os::unix::fs::MetadataExt::uid(&home.path("").metadata().unwrap())
        )
    };
    let fleet = Fleet::new(&home, 1);
    home.write("app.toml", file("755"));
    fleet.server.cli(&["plan", "app.toml"]).succeeded();
    assert_says(fleet.server.cli(&["secrets"]).succeeded(), "There are no secrets");
    fleet.server.cli(&["deploy", "app.toml"]).succeeded();
    let first = await_that("it has started", || starts(&fleet, "h1-1"), |starts| starts.ends_with("; "));
    assert_eq!(first.len(), "super:; ".len() + 48);

    home.write("app.toml", file("700"));
    fleet.server.cli(&["deploy", "app.toml"]).succeeded();
    await_that("it has the same password", || starts(&fleet, "h1-1"), |starts| *starts == first.repeat(2));
}
