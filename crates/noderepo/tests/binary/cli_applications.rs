//! An application's life from the command line, and the events that it leaves.

use crate::harness::*;

/// The lines of a plan or a report that tell of a change.
fn changes(output: &str) -> Vec<&str> {
    output.lines().filter(|line| line.starts_with(['+', '-', '~'])).collect()
}

#[test]
fn a_plan_changes_nothing_and_the_deployment_then_does_what_it_said() {
    let home = Home::new();
    let server = home.serve().with_example_hosts();
    let file = example("search.toml");
    let revision = server.revision();

    let plan = server.cli(&["plan", &file]).succeeded();
    assert_eq!(server.cli(&["deploy", &file, "--dry-run"]).succeeded(), plan);
    assert_eq!(server.revision(), revision);

    let report = server.cli(&["deploy", &file]).succeeded();
    assert_says(&report, &format!("Deployed as revision {}: 7 added", revision + 1));
    assert_eq!((changes(&report), changes(&plan).len()), (changes(&plan), 7));
    assert_says(server.cli(&["deploy", &file]).succeeded(), "No changes: it has its 7 nodes.");
    assert_says(server.cli(&["apps"]).succeeded(), "shop.search.default index content 4/4 2 8 32 300 8.1.2");
}

#[test]
fn the_file_that_apps_prints_plans_as_no_change() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    home.write("app.toml", server.cli(&["apps", "shop.search.default"]).succeeded());
    assert_says(server.cli(&["plan", "app.toml"]).succeeded(), "No changes: it has its 7 nodes.");
}

#[test]
fn a_mistake_in_an_application_file_is_pointed_at_whoever_finds_it() {
    let home = Home::new();
    let server = home.serve().with_example_hosts();
    let refusal = |cluster: &str| {
        home.write("app.toml", format!("id = \"shop.search.default\"\n\n[clusters.db]\ntype = \"content\"\n{cluster}"));
        server.cli(&["deploy", "app.toml"]).failed()
    };

    let mistyped = refusal("node = 3");
    assert_says(&mistyped, "app.toml, line 5");
    assert_says(&mistyped, "did you mean 'nodes'?");
    assert_says(refusal("nodes = 50"), "app.toml, line 3");
}

#[test]
fn removing_shows_the_nodes_that_go_and_a_dry_run_keeps_them() {
    let home = Home::new();
    let server = home.serve().with_example_application();

    let plan = server.cli(&["remove", "shop.search.default", "--dry-run"]).succeeded();
    assert_says(&plan, "give up 7 nodes with their data. Nothing was changed.");
    server.get(SHOP).ok();

    let report = server.cli(&["remove", "shop.search.default"]).succeeded();
    assert_says(&report, "- release index/0");
    assert_eq!(changes(&report), changes(&plan));
    server.get(SHOP).refused(404, "NOT_FOUND");
}

#[test]
fn a_mistyped_application_is_refused_with_the_one_that_was_probably_meant() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    let revision = server.revision();
    for command in ["remove", "apps"] {
        let refusal = server.cli(&[command, "shop.serach.default"]).failed();
        assert_says(refusal, "there is no application shop.serach.default; did you mean shop.search.default?");
    }
    assert_eq!(server.revision(), revision);
}

#[test]
fn events_tells_who_did_what_and_why_and_abridges_a_long_event_unless_asked() {
    let home = Home::new();
    let server = home.serve().with_example_hosts();
    server.cli(&["deploy", &example("search.toml"), "--reason", "spring sale"]).succeeded();

    let all = server.cli(&["events"]).succeeded();
    assert_says(&all, "admin: enter 12 hosts");
    assert_says(&all, "… and 3 more");
    assert_says(server.cli(&["events", "--all"]).succeeded(), "+ add c4.fleet.example");

    let last = server.cli(&["events", "--last", "1"]).succeeded();
    assert!(last.starts_with("3  "), "{last}");
    assert_says(&last, "admin: deploy shop.search.default: spring sale");
    assert_eq!(server.cli(&["events", "--since", "2"]).succeeded(), last);
}

#[test]
fn following_events_shows_them_as_they_come_and_fails_once_the_server_stops() {
    let home = Home::new();
    let server = home.serve();
    let mut follower = Process::start(server.command(&["events", "--follow"]));
    follower.stdout.wait_for("set up the zone");

    let server = server.with_hosts(2);
    follower.stdout.wait_for("enter 2 hosts");

    server.stop();
    assert_says(follower.finish().failed(), "the server has stopped");
}

#[test]
fn a_mistake_in_a_run_table_is_refused_at_its_line() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    let mistakes = [
        ("command = ['serve', '{{node.adress}}']", "node.address"),
        ("command = ['serve', '{{port.web}}']", "the port 'web'"),
        ("command = ['serve']\nshm_gb = 1", "add an image"),
        ("command = ['serve']\nhealth = { restart_after = '1m' }", "exactly one of"),
        ("command = ['serve']\nstop_signal = 'SIGKILL'", "SIGINT"),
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
