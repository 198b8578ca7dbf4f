//! Past each stated limit comes a refusal that names it, and the server goes on.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::json;

use crate::harness::*;

fn all_that_comes(mut connection: &TcpStream) -> String {
    let mut answer = Vec::new();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    if let Err(error) = connection.read_to_end(&mut answer) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8(answer).unwrap()
}

#[test]
fn one_address_cannot_take_all_connections_and_those_that_say_nothing_are_closed() {
    let home = Home::new();
    let server = home.serve_with_open_files(200);
    server.status();
    let connect = || TcpStream::connect(&server.address).unwrap();
    let idle = Vec::from_iter((0..60).map(|_| connect()));
    // Connections are admitted in any order, so any of them may be one too many.
    let is_answered = |connection: &&TcpStream| {
        connection.set_read_timeout(Some(Duration::from_millis(1))).unwrap();
        connection.peek(&mut [0]).is_ok()
    };
    let refused = eventually("one is refused", || idle.iter().find(is_answered).ok_or_else(String::new));
    assert_says(all_that_comes(refused), "has 50 connections from 127.0.0.1 open, which is its limit");
    server.status();

    idle.iter().for_each(|connection| drop(all_that_comes(connection)));
    Api::new(&server.address, home.token.clone()).status();
}

#[test]
fn a_stranger_is_not_waited_for_while_it_holds_back_a_body_and_a_huge_head_is_refused() {
    let home = Home::new();
    let server = home.serve();
    let ask = |request: String| {
        let mut connection = TcpStream::connect(&server.address).unwrap();
        let _ = connection.write_all(request.as_bytes());
        all_that_comes(&connection)
    };
    assert_says(ask("POST /zone/v1/pause HTTP/1.1\r\ncontent-length: 9\r\n\r\n{".into()), "401 Unauthorized");
    assert_says(ask(format!("GET / HTTP/1.1\r\nx: {}", "a".repeat(128 << 10))), "431");
}

#[test]
fn lists_documents_reports_and_nesting_have_their_limits() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    let revision = server.revision();
    let many = [
        ("retire", json!({"hostnames": vec!["h1"; 10_001]})),
        ("health", json!({"reports": vec![json!({"hostname": "h1", "healthy": true}); 10_001]})),
        ("samples", json!({"samples": vec![json!({"hostname": "h1", "cpu": 0, "memory": 0, "disk": 0}); 10_001]})),
    ];
    for (route, body) in many {
        assert_says(server.post(&format!("/zone/v1/{route}"), &body).refused(400, "BAD_REQUEST"), "can have 10000");
    }
    let mut document = content(1);
    document["clusters"]["db"]["run"] = json!({"image": "db:1", "files": {"big": "x".repeat(1 << 20)}});
    assert_says(server.put(SHOP, &document).refused(413, "BAD_REQUEST"), "the document is over 1 MB");
    let long = json!({"reports": {"disk": {"text": "x".repeat(256 << 10)}}});
    assert_says(server.patch_node("h1", &long).refused(400, "BAD_REQUEST"), "262144 bytes of reports at most");
    let deep = format!(r#"{{"reports": {{"disk": {{"a": {}{}}}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_says(server.send_bytes("PATCH", "/nodes/v2/node/h1", deep).refused(400, "BAD_REQUEST"), "recursion limit");
    assert_eq!(server.revision(), revision);
}

#[test]
fn readers_that_stall_cost_little_memory_and_do_not_keep_the_admin_from_a_backup() {
    let home = Home::new();
    let server = home.serve();
    for first in [0, 3000, 6000] {
        server.post("/zone/v1/hosts", &hosts(first..first + 3000, true)).ok();
    }
    let resident_mb = || {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", server.pid())).unwrap();
        pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap() / 256
    };
    let stall = |path: &str| {
        let mut connection = TcpStream::connect(&server.address).unwrap();
        let token = home.token.as_ref().unwrap();
        write!(connection, "GET {path} HTTP/1.1\r\nhost: zone\r\nauthorization: Bearer {token}\r\n\r\n").unwrap();
        connection.read_exact(&mut [0]).unwrap();
        connection
    };
    let before = resident_mb();
    let paths = [("/zone/v1/events?since=0", 100), ("/metrics?detail=nodes", 20)];
    let _readers = Vec::from_iter(paths.into_iter().flat_map(|(path, count)| vec![path; count]).map(stall));
    server.cli(&["backup", "zone.backup"]).succeeded();
    let grown = resident_mb().saturating_sub(before);
    assert!(grown < 300, "the server has grown by {grown} MB");
}
