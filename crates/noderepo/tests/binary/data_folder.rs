//! Starting and stopping on a data folder, and what happens when the folder or its disk is not as it should be.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::*;

const DATABASE: &str = "data/zone.sqlite";

/// A home whose zone has been used, and whose server has stopped.
fn used_home() -> Home {
    let home = Home::new();
    let server = home.serve().with_hosts(200);
    server.put(SHOP, &content(3)).ok();
    server.stop();
    home
}

fn run_sql(home: &Home, sql: &str) {
    rusqlite::Connection::open(home.path(DATABASE)).unwrap().execute_batch(sql).unwrap();
}

fn rewrite_database(home: &Home, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(home.path(DATABASE)).unwrap();
    change(&mut bytes);
    home.write(DATABASE, bytes);
}

/// The refusal must leave the evidence as it was, and must not pass with a second try.
#[track_caller]
fn assert_refused(home: &Home, words: &str) {
    let before = std::fs::read(home.path(DATABASE)).ok();
    for _ in 0..2 {
        assert_says(home.refusal_to_serve(), words);
    }
    assert!(std::fs::read(home.path(DATABASE)).ok() == before, "the refusal changed the database");
}

#[test]
fn a_zone_is_the_same_after_a_stop_and_after_a_kill() {
    let home = Home::new();
    let server = home.serve().with_example_application();
    let picture = |server: &Server| (server.all_nodes(), server.get(SHOP).ok(), server.revision());
    let before = picture(&server);

    server.kill();
    let server = home.serve();
    assert_eq!(picture(&server), before);

    server.stop();
    assert_eq!(picture(&home.serve()), before);
}

#[test]
fn a_second_server_is_kept_out_of_a_folder_until_the_first_is_gone() {
    let home = Home::new();
    let first = home.serve();
    assert_says(home.refusal_to_serve(), "another noderepo is using data");

    first.with_hosts(1).kill();
    assert_eq!(home.serve().node("h1")["state"], "active");
}

#[test]
fn a_store_with_a_damaged_entry_is_refused() {
    let home = used_home();
    run_sql(&home, "UPDATE log SET changes = zeroblob(length(changes)) WHERE revision = 2");
    assert_refused(&home, "the store in data is damaged: revision 2 cannot be read");
}

#[test]
fn a_store_that_is_overwritten_with_something_else_is_refused() {
    let home = used_home();
    rewrite_database(&home, |bytes| bytes.fill(b'x'));
    assert_refused(&home, "the store in data is damaged");
}

#[test]
fn a_truncated_store_is_refused_however_much_is_left() {
    let home = used_home();
    let whole = std::fs::read(home.path(DATABASE)).unwrap();
    for length in [whole.len() - 4096, whole.len() / 2, 100, 0] {
        home.write(DATABASE, &whole[..length]);
        assert_refused(&home, "the store in data is damaged");
    }

    home.write(DATABASE, whole);
    assert_eq!(home.serve().get(SHOP).ok()["status"], "active");
}

#[test]
fn a_deleted_store_is_not_taken_for_a_new_zone() {
    let home = used_home();
    std::fs::remove_file(home.path(DATABASE)).unwrap();
    assert_refused(&home, "the store in data is damaged: zone.sqlite is missing");
}

#[test]
fn a_store_from_a_newer_server_is_refused() {
    let home = used_home();
    let newer = journal::FORMAT_VERSION + 1;
    run_sql(&home, &format!("PRAGMA user_version = {newer}"));
    assert_refused(&home, &format!("the store in data has format version {newer}"));
}

#[test]
fn sigterm_ends_an_open_event_stream_and_stops_the_server_cleanly() {
    let home = Home::new();
    let server = home.serve();
    let mut stream = server.events("since=0");
    stream.next().unwrap();

    let log = server.stop();

    // A stream that was cut, and not ended, would fail to be read.
    assert_eq!(stream.next(), None);
    assert_eq!(log.last().unwrap()["message"], "stopped");
    assert_eq!(home.list("data"), ["secrets-key", "zone.lock", "zone.sqlite"]);
}

#[test]
fn a_generated_token_is_private_and_commands_find_it_in_the_default_folder() {
    let home = Home::without_token();
    let serve = || Server::start(&home, home.command(&["serve", "--listen", "127.0.0.1:0"]));
    let server = serve();
    let folder = if cfg!(target_os = "macos") { "Library/Application Support/noderepo" } else { "share/noderepo" };
    let file = home.path(folder).join("admin-token");
    let token = std::fs::read_to_string(&file).unwrap();

    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    server.cli(&["status"]).succeeded();
    server.get("/zone/v1/status").refused(401, "UNAUTHORIZED");
    server.with_token(Some(token.trim())).status();
    assert!(server.stop().iter().all(|entry| !entry.to_string().contains(token.trim())), "the token was logged");

    serve().cli(&["status"]).succeeded();
}

#[test]
fn a_zone_keeps_its_first_token_and_stores_only_a_hash_of_it() {
    let mut home = Home::new();
    home.serve().stop();
    let first = home.token.replace("another".into()).unwrap();
    assert!(!String::from_utf8_lossy(&std::fs::read(home.path(DATABASE)).unwrap()).contains(&first));

    let server = home.serve();
    assert_says(server.cli(&["status"]).failed(), "this zone does not know that token");
    server.with_token(Some(&first)).status();
}

#[test]
fn writes_that_the_disk_refuses_are_refused_while_reads_go_on_and_nothing_is_lost() {
    let endings: [fn(Server); 2] = [|server| drop(server.kill()), |server| drop(server.stop())];
    for end in endings {
        let home = Home::new();
        let server = home.serve_with_file_limit(400).with_hosts(4);
        let mut acknowledged = Vec::new();
        let mut refusals = 0;
        for attempt in 0.. {
            assert!(attempt < 1000, "the limit on the size of files was never met");
            let id = format!("shop.app{attempt:03}.default");
            let mut document = content(3);
            document["clusters"]["db"]["resources"] =
                json!({"vcpu": 0.01, "memory_gb": 0.1, "disk_gb": 1, "bandwidth_gbps": 0.001});
            let answer = server.put(&format!("/zone/v1/application/{id}"), &document);
            if answer.status == 200 {
                acknowledged.push(id);
                continue;
            }
            assert_says(answer.refused(503, "SERVICE_UNAVAILABLE"), "the store in data");
            refusals += 1;
            if refusals == 5 {
                break;
            }
        }
        let picture = |server: &Server| {
            assert_eq!(each(&server.get("/zone/v1/application").ok()["applications"], "id"), acknowledged);
            server.assert_sound();
            (server.all_nodes(), server.events("since=0&follow=false").revisions())
        };
        assert!(!acknowledged.is_empty());
        server.get("/state/v1/health").ok();
        let before = picture(&server);

        end(server);
        let server = home.serve();
        assert_eq!(picture(&server), before);
        server.put(SHOP, &content(3)).ok();
    }
}

#[test]
fn a_mistake_in_the_zone_file_is_pointed_at_before_any_folder_is_made() {
    let home = Home::configured("[zone]\nspare_host = 2");
    let refusal = home.refusal_to_serve();
    assert_says(&refusal, "zone.toml, line 2");
    assert_says(&refusal, "spare_hosts");
    assert!(!home.path("data").exists());
}
