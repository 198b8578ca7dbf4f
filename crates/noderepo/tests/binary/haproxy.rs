//! Requests through two real HAProxies, while the nodes behind them are restarted and replaced.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use crate::harness::*;

const ID: &str = "demo.hello.default";
const FRONTS: [&str; 2] = ["127.0.0.2", "127.0.0.3"];

/// A client that takes its time, so that a connection is open whenever a node is stopped too early.
fn visit(front: &str, port: u16) -> Result<String, String> {
    let exchange = || {
        let mut stream = TcpStream::connect((front, port))?;
        let mut answer = String::new();
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(b"GET / HTTP/1.0\r\n")?;
        std::thread::sleep(Duration::from_millis(100));
        stream.write_all(b"\r\n")?;
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    let answer = exchange().map_err(|error| error.to_string())?;
    answer
        .split_once("Hello from ")
        .and_then(|(_, rest)| rest.split_once(". This"))
        .map(|it| it.0.into())
        .ok_or(answer.clone())
}

fn haproxy(home: &Home, front: &str) -> Process {
    let sections = home.run(&["endpoints", "haproxy", "--config", "zone.toml", "--servers", "8"]).succeeded();
    let general = include_str!("../../../../examples/haproxy.cfg");
    let socket = format!("stats socket {} level admin #", home.path(&format!("{front}.sock")).display());
    let general = general.replace("stats socket", &socket);
    home.write(&format!("{front}.cfg"), general + &sections.replace("bind :", &format!("bind {front}:")));
    let mut command = home.program("haproxy");
    command.args(["-db", "-f", &format!("{front}.cfg")]);
    Process::start(command)
}

#[test]
#[ignore = "it needs HAProxy; run scripts/test-services haproxy"]
fn no_request_fails_while_every_node_is_restarted_and_then_replaced() {
    let port = free_port(FRONTS[0]);
    let sockets = FRONTS.map(|front| format!("./{front}.sock"));
    let home = Home::configured(&format!(
        "zone.spare_hosts = 0\n[load_balancers]\nservice = 'haproxy'\naddress = '{}'\nsockets = {sockets:?}\n\
         ports = [{port}, {port}]\ndrain = '3s'",
        FRONTS[0]
    ));
    let [_first, second] = FRONTS.map(|front| haproxy(&home, front));
    let fleet = Fleet::new(&home, 6);
    let application =
        include_str!("../../../../examples/hello.toml").replace("\"content\"", "\"container\"\nendpoint = {}");
    home.write("hello.toml", application.replace("[\"noderepo\"", &format!("[{:?}", env!("CARGO_BIN_EXE_noderepo"))));
    fleet.server.cli(&["deploy", "hello.toml"]).succeeded();
    let old = fleet.settled(ID, 3, |_| true);
    FRONTS.iter().for_each(|front| drop(eventually("it routes", || visit(front, port))));

    let is_done = AtomicBool::new(false);
    let served = AtomicUsize::new(0);
    let new = std::thread::scope(|scope| {
        let _done = Done(&is_done);
        for front in FRONTS.iter().cycle().take(12) {
            scope.spawn(|| {
                while !is_done.load(Ordering::SeqCst) {
                    visit(front, port).unwrap();
                    served.fetch_add(1, Ordering::SeqCst);
                }
            });
        }
        fleet.server.cli(&["restart", ID]).succeeded();
        fleet.settled(ID, 3, |node| fleet.server.node(text(&node["hostname"]))["currentRestartGeneration"] == 1);
        let hosts = Vec::from_iter(old.iter().map(|node| text(&node["host"])));
        fleet.server.cli(&[&["retire"], hosts.as_slice()].concat()).succeeded();
        let new = fleet.settled(ID, 3, |node| !hosts.contains(&text(&node["host"])));
        // A node runs on while it is parked, so each is wiped as soon as it is.
        for name in old.iter().map(|node| text(&node["hostname"])) {
            let state = || fleet.server.node(name)["state"].clone();
            eventually("it is parked", || Some(state()).filter(|it| it == "parked").ok_or_else(|| state().to_string()));
            fleet.server.put(&format!("/nodes/v2/state/dirty/{name}"), &serde_json::Value::Null).ok();
            fleet.await_removal(name);
        }
        new
    });
    println!("{} requests were served, and none failed", served.into_inner());
    assert_says(fleet.server.cli(&["endpoints", "check", ID]).succeeded(), "available");

    // An HAProxy that starts again knows nothing, and is told.
    second.kill();
    let _second = haproxy(&home, FRONTS[1]);
    let answering = eventually("it routes again", || visit(FRONTS[1], port));
    assert!(new.iter().any(|node| node["hostname"] == answering.as_str()));
}

#[test]
#[ignore = "it needs HAProxy; run scripts/test-services haproxy"]
fn a_process_that_a_reload_has_replaced_cuts_its_connections_after_the_drain() {
    let port = free_port(FRONTS[0]);
    let home = Home::configured(&format!(
        "zone.spare_hosts = 0\n[load_balancers]\nservice = 'haproxy'\naddress = '{0}'\nsockets = ['./{0}.sock']\n\
         ports = [{port}, {port}]\ndrain = '1s'",
        FRONTS[0]
    ));
    let old = haproxy(&home, FRONTS[0]);
    let fleet = Fleet::new(&home, 1);
    let greeter = "import os, socket
listener, held = socket.create_server((os.environ['NODE_ADDRESS'], 7000)), []
while True:
    held.append(listener.accept()[0])
    try: held[-1].send(b'!')
    except OSError: pass";
    let mut document = content(1);
    document["clusters"]["db"]["endpoint"] = serde_json::json!({});
    document["clusters"]["db"]["run"] =
        serde_json::json!({"command": ["python3", "-c", greeter], "ports": {"db": 7000}, "settle": "0s"});
    home.write("shop.json", serde_json::json!({"id": SHOP_ID, "clusters": document["clusters"]}).to_string());
    fleet.server.cli(&["deploy", "shop.json"]).succeeded();
    let mut client = eventually("it routes", || {
        let mut stream = TcpStream::connect((FRONTS[0], port)).map_err(|error| error.to_string())?;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.read_exact(&mut [0]).map(|()| stream).map_err(|error| error.to_string())
    });

    // A reload sends this to the old process.
    signal("USR1", old.id());

    let end = client.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
}
