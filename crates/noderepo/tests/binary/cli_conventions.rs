//! What scripts can rely on, whatever the command.

use crate::harness::*;

#[test]
fn with_json_each_command_prints_one_document_and_nothing_else() {
    let home = Home::new();
    let (server, hosts, application) = (home.serve(), example("hosts.csv"), example("search.toml"));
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
    let (server, application) = (home.serve(), example("search.toml"));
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
