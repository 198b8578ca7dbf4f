//! Several servers on Debian's ZooKeeper.

mod faults;
mod plane;

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use self::plane::{MEMBERS, Plane, SERVERS, SETTINGS, zookeeper};
use crate::harness::*;

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn an_agent_keeps_its_service_running_and_is_heard_while_leaders_are_lost_and_without_a_quorum_writes_get_503() {
    let home = Home::configured("zone.spare_hosts = 0\ntiming.silence = '12s'");
    let mut plane = Plane::new(&home, "").running();
    let [leader, _] = plane.await_full_strength();
    std::fs::create_dir(home.path("h1")).unwrap();
    let addresses = SERVERS.map(|step| plane.address((leader + step) % 3)).join(",");
    let mut agent =
        home.command(&["agent", "--server", &addresses, "--data", "h1", "--hostname", "h1", "--allow-processes"]);
    agent.args(["--vcpu", "8", "--memory-gb", "32", "--disk-gb", "100"]);
    let agent = Process::start(agent);
    let deploy = |plane: &Plane, release: &str| {
        let mut document = content(1);
        let script = format!("echo {release} >> {}; exec sleep 300", home.path("starts").display());
        document["id"] = "a.b.c".into();
        document["clusters"]["db"]["run"] = json!({"command": ["sh", "-c", script], "settle": "0s"});
        home.write("app.json", document.to_string());
        eventually("it is deployed", || {
            Some(plane.cli(&["deploy", "app.json"])).filter(|it| it.code != Some(0)).map_or(Ok(()), |it| Err(it.stderr))
        });
    };
    let starts = || std::fs::read_to_string(home.path("starts")).unwrap_or_default().replace('\n', " ");
    let await_starts =
        |expected: &str| eventually(expected, || if starts() == expected { Ok(()) } else { Err(starts()) });
    deploy(&plane, "one");
    await_starts("one ");
    plane.signal("STOP", leader);
    deploy(&plane, "two");
    await_starts("one two ");
    plane.signal("CONT", leader);
    plane.await_full_strength();

    MEMBERS[..2].iter().for_each(|&member| plane.kill(member));
    for api in SERVERS.map(|server| plane.api(server)) {
        let asked = Instant::now();
        api.post("/zone/v1/pause", &Value::Null).refused(503, "SERVICE_UNAVAILABLE");
        assert!(asked.elapsed() < Duration::from_secs(8));
        eventually("it is out of touch", || {
            Some(api.get("/state/v1/health")).filter(|it| it.status == 503).ok_or_else(String::new)
        });
        api.get("/zone/v1/hosts").refused(503, "SERVICE_UNAVAILABLE");
    }
    plane.start(MEMBERS[0]);
    plane.cli(&["resume"]).succeeded();
    deploy(&plane, "three");
    await_starts("one two three ");
    drop(agent);
    assert_says(home.run(&["agent", "--data", "h1", "--stop-nodes"]).succeeded(), "Stopped 1 node");
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn when_all_three_servers_are_retired_each_leaves_only_once_the_last_is_back() {
    let home = Home::new();
    let mut plane = Plane::new(&home, "").running();
    let resources = json!({"vcpu": 2, "memoryGb": 8, "diskGb": 50, "bandwidthGbps": 1});
    let record = |it: usize| json!({"hostname": format!("cfg{it}"), "id": format!("cfg{it}"), "type": "config", "resources": resources, "ipAddresses": [format!("10.1.0.{it}")]});
    plane.api(0).post("/nodes/v2/node", &SERVERS.map(record).into()).ok();
    let move_to = |api: &Api, state: &str, server: usize| {
        api.put(&format!("/nodes/v2/state/{state}/cfg{server}"), &Value::Null).ok()
    };
    SERVERS.into_iter().for_each(|server| drop(move_to(&plane.api(0), "ready", server)));
    let await_words = |plane: &Plane, name: &str, words: &str| {
        await_text(words, || plane.cli(&["explain", name]).stdout);
    };
    SERVERS.into_iter().for_each(|server| await_words(&plane, &format!("cfg{server}"), "It has been up"));

    plane.cli(&["retire", "cfg0", "cfg1", "cfg2"]).succeeded();
    for server in SERVERS {
        let api = plane.api((server + 1) % 3);
        let name = format!("cfg{server}");
        let others_are_active =
            || SERVERS.into_iter().all(|it| it == server || api.node(&format!("cfg{it}"))["state"] == "active");
        await_words(&plane, &name, "It has been parked");
        plane.stop(server);
        await_words(&plane, &name, "It has been parked");
        assert!(others_are_active());

        // The node's record is back before its server is, and that is not enough.
        ["dirty", "ready"].into_iter().for_each(|state| drop(move_to(&api, state, server)));
        await_words(&plane, &name, "It has been active");
        std::thread::sleep(Duration::from_secs(3));
        assert!(others_are_active());
        plane.start(server);
        await_words(&plane, &name, "It has been up");
    }
    assert!(
        items(&plane.api(0).all_nodes()).iter().all(|node| node["state"] == "active" && node["wantToRetire"] == false)
    );
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn ten_thousand_hosts_go_from_the_embedded_store_to_zookeeper_and_back_unchanged() {
    let home = Home::new();
    let embedded = |data: &str| {
        Server::start(&home, home.command(&["serve", "--rehearsal", "--listen", "127.0.0.1:0", "--data", data]))
    };
    let server = embedded("first").with_hosts(10_000);
    server.put(SHOP, &content(5000)).ok();
    server.cli(&["backup", "first.backup"]).succeeded();
    let contents =
        |api: &Api| (api.all_nodes(), api.get(SHOP).ok()["document"].take(), api.get("/zone/v1/tokens").ok());
    let original = contents(&server);
    server.stop();

    let mut plane = Plane::new(&home, "");
    let restore = || home.run(&["restore", "first.backup", "--config", "zone.toml"]);
    eventually("it is restored", || {
        Some(restore()).filter(|it| it.code != Some(0)).map_or(Ok(()), |it| Err(it.stderr))
    });
    plane = plane.running();
    assert_says(restore().failed(), "holds a zone already");
    let [leader, _] = plane.await_full_strength();
    let follower = plane.api((leader + 1) % 3);
    assert!(contents(&follower) == original);
    plane.cli(&["backup", "second.backup"]).succeeded();
    home.run(&["restore", "second.backup", "--data", "second"]).succeeded();
    assert!(contents(&embedded("second")) == original);

    follower.put(BANK, &content(5000)).ok();
    assert_eq!(items(&plane.api((leader + 2) % 3).get(BANK).ok()["nodes"]).len(), 5000);
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn servers_speak_tls_to_each_other_and_to_zookeeper_whose_data_is_closed_to_other_logins() {
    let home = Home::without_token();
    let authority = Authority::new(&home, "ca");
    ["zk", "server"].into_iter().for_each(|name| authority.issue(name));
    let read = |name: &str| std::fs::read_to_string(home.path(name)).unwrap();
    home.write("zk-pair.pem", read("zk.key") + &read("zk.pem"));
    let port = free_port("127.0.0.1");
    let settings = [
        &format!("secureClientPort={port}\nsecureClientPortAddress=127.0.0.1\ndataDir=./zk\nadmin.enableServer=false"),
        "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
        "ssl.keyStore.location=zk-pair.pem\nssl.trustStore.location=ca.pem",
    ];
    home.write("zk.cfg", settings.join("\n"));
    let _zookeeper = Process::start(zookeeper(&home, "zk"));
    home.write("login", "noderepo:open sesame\n");
    let zone_file = format!(
        "[server]\ntls_cert_file = 'server.pem'\ntls_key_file = 'server.key'\ntls_ca_file = 'ca.pem'\n\
         [store]\nzookeeper = '127.0.0.1:{port}/zone'\nzookeeper_auth_file = 'login'\nzookeeper_ca_file = 'ca.pem'\n\
         zookeeper_cert_file = 'server.pem'\nzookeeper_key_file = 'server.key'\nzookeeper_local_member = '127.0.0.1:1'"
    );
    home.write("zone.toml", zone_file);
    let serve =
        |more: &[&str]| home.command(&[&["serve", "--config", "zone.toml", "--listen", "127.0.0.1:0"], more].concat());
    let call = |server: &Server, token_file: &str, arguments: &[&str]| {
        let mut command = home.command(
            &[&["--server", &format!("https://{}", server.address), "--ca-file", "ca.pem"], arguments].concat(),
        );
        command.env(
            "NODEREPO_TOKEN",
            eventually("there is a token", || {
                std::fs::read_to_string(home.path(token_file)).map_err(|it| it.to_string())
            }),
        );
        Process::start(command).finish()
    };
    let leader = Server::start(&home, serve(&["--data", "first"]));
    call(&leader, "first/admin-token", &["check"]).succeeded();
    let follower = Server::start(&home, serve(&["--data", "second"]));
    call(&follower, "first/admin-token", &["pause"]).succeeded();
    eventually("the member beside it is missed", || {
        Some(call(&follower, "first/admin-token", &["status"]).succeeded())
            .filter(|it| it.contains("does not serve at 127.0.0.1:1"))
            .ok_or_else(String::new)
    });

    authority.issue_for_days("server", -1..5);
    await_that(
        "each server's two certificates are announced",
        || call(&follower, "first/admin-token", &["status"]).succeeded(),
        |status| ["server.tls_cert_file", "zookeeper_cert_file"].map(|key| status.matches(key).count()) == [2, 2],
    );

    // The admin token is lost.
    follower.stop();
    leader.stop();
    let server = Server::start(&home, serve(&["--data", "third", "--new-token"]));
    call(&server, "third/admin-token", &["resume"]).succeeded();
    assert_says(call(&server, "first/admin-token", &["resume"]).failed(), "does not know that token");
    home.write("login", "noderepo:a guess");
    home.write("zone.toml", read("zone.toml").replace("'server.", "'zk."));
    assert_says(Process::start(serve(&[])).finish().failed(), "cannot log in");
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn a_server_leaves_a_store_that_is_replaced_under_it_and_founds_no_second_zone_at_a_mistyped_path() {
    let home = Home::new();
    let port = free_port("127.0.0.1");
    let start = |data: &str| {
        home.write(
            "zk.cfg",
            format!("clientPort={port}\nclientPortAddress=127.0.0.1\ndataDir=./{data}\nadmin.enableServer=false"),
        );
        Process::start(zookeeper(&home, "zk"))
    };
    let use_path = |path: &str| home.write("zone.toml", format!("store.zookeeper = '127.0.0.1:{port}/{path}'"));
    let first = start("first");
    use_path("zone");
    let mut serving = Process::start(home.serve_command());
    let address: Value = serde_json::from_str(&serving.stderr.wait_for("\"serving\"")).unwrap();
    home.run(&["--server", text(&address["address"]), "backup", "zone.backup"]).succeeded();

    drop(first);
    let _second = start("second");
    eventually("it is restored", || {
        Some(home.run(&["restore", "zone.backup", "--config", "zone.toml"]))
            .filter(|it| it.code != Some(0))
            .map_or(Ok(()), |it| Err(it.stderr))
    });
    assert_says(serving.finish().failed(), "is another, or an older one, than this server has followed");
    use_path("zome");
    assert_says(home.refusal_to_serve(), "has served a zone before; check store.zookeeper");
}

#[test]
#[ignore = "it needs ZooKeeper; run scripts/test-services zookeeper"]
fn an_idle_zone_writes_only_its_lease_and_the_example_settings_purge_old_logs() {
    let port = free_port("127.0.0.1");
    let home = Home::configured(&format!("store.zookeeper = '127.0.0.1:{port}/zone'"));
    let own = format!("clientPort={port}\nclientPortAddress=127.0.0.1\ndataDir=./zk\nadmin.enableServer=false");
    // With a snapshot for every few writes, seconds leave as many files as days would.
    home.write("zk.cfg", format!("{SETTINGS}{own}\nsnapCount=4\npreAllocSize=16"));
    let member = Process::start(zookeeper(&home, "zk"));
    let serve = |data| {
        Server::start(
            &home,
            home.command(&["serve", "--config", "zone.toml", "--listen", "127.0.0.1:0", "--data", data]),
        )
    };
    let servers = ["first", "second", "third"].map(serve);
    await_that("the zone is set up", || servers[0].get("/zone/v1/status").status, |&status| status == 200);
    await_that("all are listed", || servers[0].status(), |status| items(&status["servers"]).len() == 3);
    let writes = || {
        let mut stream = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        let mut answer = String::new();
        stream.write_all(b"srvr").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        u64::from_str_radix(answer.lines().find_map(|line| line.strip_prefix("Zxid: 0x")).unwrap(), 16).unwrap()
    };

    let per_second = || {
        let before = writes();
        let began = Instant::now();
        std::thread::sleep(Duration::from_secs(6));
        (writes() - before) as f64 / began.elapsed().as_secs_f64()
    };
    await_that("only the lease is written", per_second, |&rate| rate < 2.3);

    let logs = || home.list("zk/version-2").iter().filter(|name| name.starts_with("log.")).count();
    await_that("logs have piled up", logs, |&count| count > 6);
    drop((servers, member));
    let _member = Process::start(zookeeper(&home, "zk"));
    await_that("the purge at its start has run", logs, |&count| count <= 5);
}
