//! What scripts can rely on, whatever the command.

use crate::harness::*;

#[test]
fn with_json_each_command_prints_one_document_and_nothing_else() {
    let home = Home::new();
    let server = home.serve();
    let hosts = example("hosts.csv");
    let application = example("search.toml");
    for (command, key) in [
        (&["hosts", "add", &hosts, "--ready"][..], "changes"),
        (&["plan", &application], "changes"),
        (&["deploy", &application], "nodes"),
        (&["status"], "revision"),
        (&["hosts"], "hosts"),
        (&["nodes"], "nodes"),
        (&["apps"], "applications"),
        (&["apps", "shop.search.default"], "document"),
        (&["events"], "events"),
        (&["check"], "violations"),
        (&["remove", "shop.search.default"], "changes"),
    ] {
        let ran = server.cli(&[command, &["--json"]].concat());
        assert!(ran.json().get(key).is_some() && ran.stderr.is_empty(), "{command:?}: {ran:#?}");
        ran.succeeded();
    }
}

#[test]
fn with_json_a_failure_is_one_document_too_in_the_shape_of_the_servers() {
    let home = Home::new();
    let server = home.serve();
    let application = example("search.toml");
    for (command, code) in [
        (["deploy", &application, "--json"], "NODE_ALLOCATION_FAILURE"),
        (["remove", "shop.search.default", "--json"], "NOT_FOUND"),
        (["plan", "missing.toml", "--json"], "BAD_REQUEST"),
    ] {
        let ran = server.cli(&command);
        let error = ran.json();
        assert_eq!(error["error-code"], code);
        assert!(ran.failed().contains(text(&error["message"])));
    }
}

#[test]
fn wrong_usage_exits_with_2_and_prints_no_answer() {
    let home = Home::new();
    let server = home.serve();
    for command in [
        &[][..],
        &["deplyo"],
        &["deploy"],
        &["status", "--verbose"],
        &["remove", "shop"],
        &["hosts", "--state", "asleep"],
        &["events", "--since", "1", "--last", "1"],
        &["serve", "--listen", "nowhere"],
    ] {
        let ran = server.cli(command);
        assert!(ran.code == Some(2) && ran.stdout.is_empty() && !ran.stderr.is_empty(), "{command:?}: {ran:#?}");
    }
}

#[test]
fn a_reader_that_has_gone_away_is_no_error() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    for command in [&["status"][..], &["hosts"], &["nodes", "--json"], &["events"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Process::start_printing_to(server.command(command), writer).finish();
        assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{command:?}: {ran:#?}");
    }
}

#[test]
fn a_command_without_a_token_says_where_to_put_one() {
    let home = Home::new();
    let server = home.serve();
    let mut command = server.command(&["status"]);
    command.env_remove("NODEREPO_TOKEN");
    assert_says(Process::start(command).finish().failed(), "set NODEREPO_TOKEN");
}

#[test]
fn there_is_colour_only_where_it_is_asked_for() {
    let home = Home::new();
    let server = home.serve().with_example_hosts();
    let plan = ["plan", &example("search.toml")];
    assert!(!server.cli(&plan).succeeded().contains('\u{1b}'));
    let mut forced = server.command(&plan);
    forced.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR");
    assert_says(Process::start(forced).finish().succeeded(), "\u{1b}[32m+ add");
}

#[test]
fn lists_are_filtered_and_sorted() {
    let home = Home::configured("zone.spare_hosts = 0");
    let server = home.serve().with_hosts(12);
    server.put(SHOP, &content(2)).ok();
    server.put(BANK, &content(1)).ok();
    let names = |command: &str, list: &str, key: &str| {
        each(&server.cli(&Vec::from_iter(command.split(' ').chain(["--json"]))).json()[list], key).join(" ")
    };
    assert_eq!(names("hosts --search H1 --sort free-vcpu", "hosts", "hostname"), "h11 h12 h10 h1");
    assert_eq!(names("nodes --search=-1 --sort name", "nodes", "hostname"), "h1-1 h10-1");
    assert_eq!(names("apps --sort cost", "applications", "id"), "shop.search.default bank.ledger.default");
    assert_eq!(names("apps --search LEDGER", "applications", "id"), "bank.ledger.default");
}

#[test]
fn it_writes_its_own_completions_man_pages_and_schemas() {
    let home = Home::new();
    home.write("completions", home.run(&["completions", "bash"]).succeeded());
    assert!(home.program("bash").args(["-n", "completions"]).status().unwrap().success());
    home.run(&["man", "man"]).succeeded();
    assert_says(std::fs::read_to_string(home.path("man/noderepo-retire.1")).unwrap(), "noderepo retire a1.example");
    assert!(home.run(&["schema", "application"]).json()["$defs"]["Cluster"]["properties"]["quorum"].is_object());
    assert!(home.run(&["schema", "zone"]).json()["properties"]["consolidation"].is_object());
}
