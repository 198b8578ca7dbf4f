//! What every route does with a request that it cannot take.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::*;

const LARGEST_BODY: usize = 16 << 20;

#[test]
fn every_route_but_health_needs_a_token_that_the_zone_knows() {
    let home = Home::new();
    let server = home.serve().with_hosts(4);
    server.put(SHOP, &content(3)).ok();
    let revision = server.revision();

    for stranger in [None, Some("wrong"), Some("")].map(|token| server.with_token(token)) {
        let routes = server::routes().into_iter().map(|(method, path)| (method.to_string(), path));
        let unknown = ["/no/such/route", "/state/v1/health/more"].map(|path| ("GET".into(), path));
        for (method, path) in routes.chain(unknown) {
            stranger.call(&method, path, &Value::Null).refused(401, "UNAUTHORIZED");
        }
        assert_eq!(stranger.get("/state/v1/health").ok()["status"]["code"], "up");
    }
    assert_eq!(server.revision(), revision);
}

#[test]
fn an_unknown_route_or_method_is_refused_in_the_shape_of_every_error() {
    let home = Home::new();
    let server = home.serve();
    assert_says(server.get("/zone/v1/stats").refused(404, "NOT_FOUND"), "GET /zone/v1/stats");
    server.put("/zone/v1/check", &Value::Null).refused(404, "NOT_FOUND");
    server.call("OPTIONS", "/nodes/v2/node", &Value::Null).refused(405, "METHOD_NOT_ALLOWED");
}

#[test]
fn a_body_may_have_16_mb_and_not_a_byte_more() {
    let home = Home::new();
    let server = home.serve();
    let padded = |length| [b"[]".to_vec(), vec![b' '; length - 2]].concat();
    server.send_bytes("POST", "/nodes/v2/node", padded(LARGEST_BODY)).ok();
    let answer = server.send_bytes("POST", "/nodes/v2/node", padded(LARGEST_BODY + 1));
    assert_says(answer.refused(413, "BAD_REQUEST"), "over 16 MB");
}

#[test]
fn a_connection_can_be_used_again_after_a_refusal_of_a_request_with_a_body() {
    let home = Home::new();
    let server = home.serve();
    let mut connection = BufReader::new(TcpStream::connect(&server.address).unwrap());
    connection.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
    let token = home.token.as_deref().unwrap();

    for (request, token, length, status) in [
        ("POST /nodes/v2/node", token, LARGEST_BODY + (1 << 20), 413),
        ("POST /nodes/v2/node", "wrong", 1 << 20, 401),
        ("POST /no/such/route", token, 1 << 20, 404),
        ("POST /zone/v1/hosts?dry_run=perhaps", token, 1 << 20, 400),
        ("GET /zone/v1/status", token, 0, 200),
    ] {
        assert_eq!(exchange(&mut connection, request, token, length), status, "{request}");
    }
}

/// Sends a whole request before it reads, as simple clients do, and gives the status of the answer.
fn exchange(connection: &mut BufReader<TcpStream>, request: &str, token: &str, length: usize) -> u16 {
    let head = format!(
        "{request} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}\r\n\r\n"
    );
    connection.get_mut().write_all(&[head.into_bytes(), vec![b' '; length]].concat()).unwrap();
    let head = Vec::from_iter(connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    connection.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
    head[0].split(' ').nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_body_that_is_not_the_json_expected_is_a_bad_request() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(4);
    server.put(SHOP, &content(3)).ok();
    let revision = server.revision();
    let deep = "[".repeat(100_000);

    for (method, path, wrong_kind) in [
        ("PUT", SHOP, "[]"),
        ("POST", "/zone/v1/hosts", "[]"),
        ("POST", "/zone/v1/clock", "[60]"),
        ("POST", "/nodes/v2/node", "{}"),
        ("PATCH", "/nodes/v2/node/h1", "[]"),
        ("PATCH", "/nodes/v2/application/shop.search.default", "[]"),
    ] {
        let texts = ["", "nodes = 3", "{\"a\":", "{} {}", "[] []", "null", "7", wrong_kind, &deep];
        for body in texts.map(str::as_bytes).into_iter().chain([&b"\xff\xfe{\0}\0"[..]]) {
            let answer = server.send_bytes(method, path, body);
            assert_eq!(answer.status, 400, "{method} {path} with {:.20}", String::from_utf8_lossy(body));
            answer.refused(400, "BAD_REQUEST");
        }
    }
    assert_eq!(server.revision(), revision);
}

#[test]
fn a_mistyped_key_is_named_with_the_nearest_known_one() {
    let home = Home::new();
    let answer = home.serve().put(SHOP, &json!({"clusters": {"db": {"type": "content", "node": 3}}}));
    assert_says(answer.refused(400, "BAD_REQUEST"), "did you mean 'nodes'?");
}

#[test]
fn a_mistyped_parameter_of_our_own_routes_is_refused_and_never_taken_for_a_real_run() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(5);
    server.put(SHOP, &content(3)).ok();
    let revision = server.revision();

    for (method, path, body, remedy) in [
        ("PUT", format!("{SHOP}?dryrun=true"), content(4), "did you mean 'dry_run'?"),
        ("PUT", format!("{SHOP}?dry_run=yes"), content(4), "true or false"),
        ("PUT", format!("{SHOP}?dry_run"), content(4), "true or false"),
        ("PUT", format!("{SHOP}?activte=false"), content(4), "did you mean 'activate'?"),
        ("PUT", format!("{SHOP}?activate=no"), content(4), "true or false"),
        ("DELETE", format!("{SHOP}?dry-run=true"), Value::Null, "did you mean 'dry_run'?"),
        ("POST", format!("{SHOP}/activate?dryRun=true"), Value::Null, "did you mean 'dry_run'?"),
        ("POST", "/zone/v1/hosts?dry_rn=true".into(), hosts([9], true), "did you mean 'dry_run'?"),
        ("POST", "/zone/v1/clock?dry_run=true".into(), json!({"advance_seconds": 1}), "this route has none"),
        ("GET", "/zone/v1/hosts?stat=active".into(), Value::Null, "did you mean 'state'?"),
        ("GET", "/zone/v1/nodes?state=actve".into(), Value::Null, "active"),
        ("GET", "/zone/v1/events?sinc=0".into(), Value::Null, "did you mean 'since'?"),
    ] {
        assert_says(server.call(method, &path, &body).refused(400, "BAD_REQUEST"), remedy);
    }
    assert_eq!(server.revision(), revision);
}

#[test]
fn the_node_routes_ignore_unknown_parameters_and_a_trailing_slash() {
    let home = Home::new();
    let server = home.serve().with_hosts(2);
    assert_eq!(server.get("/nodes/v2/node/?colour=red").ok(), server.get("/nodes/v2/node").ok());
}

#[test]
fn a_misspelt_dry_run_is_not_a_real_one_even_where_unknown_parameters_are_ignored() {
    let home = Home::new();
    let server = home.serve().with_hosts(1);
    let refusal = server.post("/nodes/v2/command/reboot?dryRun=true", &json!({})).refused(400, "BAD_REQUEST");
    assert_says(refusal, "did you mean 'dry_run'?");
}

#[test]
fn a_name_may_have_a_space_in_it_and_a_parameter_of_one_value_is_not_taken_twice() {
    let home = Home::new();
    let server = home.serve();
    let mut table = hosts(1..=2, true);
    table["hosts"][0]["failure_domain"] = "Rack 12".into();
    server.post("/zone/v1/hosts", &table).ok();
    assert_eq!(each(&server.get("/zone/v1/hosts?failure_domain=Rack%2012").ok()["hosts"], "hostname"), ["h1"]);
    let twice = server.get("/zone/v1/capacity?failure_domain=a&failure_domain=b");
    assert_says(twice.refused(400, "BAD_REQUEST"), "given twice");
}

#[test]
fn a_restart_or_reboot_with_a_slip_in_its_filter_is_refused_and_not_widened() {
    let home = Home::new();
    let server = home.rehearse().with_example_application();
    let revision = server.revision();
    for (path, body, remedy) in [
        ("/zone/v1/restart?application=", Value::Null, "is empty"),
        ("/zone/v1/restart?clusterId=web", Value::Null, "did you mean 'cluster'?"),
        ("/zone/v1/reboot?hostname=not!valid", Value::Null, "not a valid hostname"),
        ("/zone/v1/reboot", json!({"hostnames": ["a1.fleet.example"]}), "takes no body"),
    ] {
        assert_says(server.post(path, &body).refused(400, "BAD_REQUEST"), remedy);
    }
    assert_eq!(server.revision(), revision);
}

#[test]
fn the_details_of_a_host_have_its_history_and_reports() {
    let home = Home::new();
    let server = home.rehearse().with_hosts(2);
    server.patch_node("h1", &json!({"currentOsVersion": "12.4.1", "reports": {"fan": {"rpm": 9}}})).ok();
    server.cli(&["retire", "h1"]).succeeded();

    let details = server.get("/zone/v1/nodes/h1").ok();
    assert_eq!(details["want_to_retire"], true);
    assert_eq!(details["os_version"], "12.4.1");
    assert_eq!(details["reports"]["fan"]["rpm"], 9);
    assert_eq!(each(&details["history"], "event"), each(&server.node("h1")["log"], "event"));
    server.get("/zone/v1/nodes/h9").refused(404, "NOT_FOUND");
}

#[test]
fn a_command_reports_a_write_that_is_in_doubt_although_a_later_attempt_changed_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let mock = std::thread::spawn(move || {
        for (message, in_doubt) in [("the first attempt", true), ("the second attempt", false)] {
            let mut connection = BufReader::new(listener.accept().unwrap().0);
            connection.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).for_each(drop);
            let body =
                json!({"error-code": "SERVICE_UNAVAILABLE", "message": message, "in_doubt": in_doubt}).to_string();
            let head = "HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close";
            write!(connection.get_mut(), "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        }
    });
    assert_says(Home::new().run(&["pause", "--server", &address]).failed(), "the first attempt");
    mock.join().unwrap();
}
