//! Load balancers over HTTP and from the command line, DNS, and the tokens that machines come with.

use std::net::UdpSocket;

use serde_json::{Value, json};

use crate::harness::*;

const CHECK: &str = "/zone/v1/application/shop.search.default/endpoints/check";

fn with_endpoint(home: &Home, server: &Server, endpoint: &Value) {
    let mut document = content(2);
    document["clusters"]["db"]["endpoint"] = endpoint.clone();
    document["id"] = "shop.search.default".into();
    home.write("shop.json", document.to_string());
    server.cli(&["deploy", "shop.json"]).succeeded();
}

/// A DNS server on loopback, for which `lb.test` is 192.0.2.1, `www.test` is an alias of that, and nothing else exists.
fn dns() -> String {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let record =
        |name: &[u8], kind: u8, data: &[u8]| [name, &[0, kind, 0, 1, 0, 0, 0, 0, 0, data.len() as u8], data].concat();
    std::thread::spawn(move || {
        let mut query = [0; 512];
        let lb = b"\x02lb\x04test\0";
        let www = b"\x03www\x04test\0";
        while let Ok((_, client)) = socket.recv_from(&mut query) {
            let question = &query[12..][..query[12..].iter().position(|&byte| byte == 0).unwrap() + 5];
            let name = &question[..question.len() - 4];
            let kind = question[question.len() - 3];
            let is_known = name == lb || name == www;
            let records = [
                (name == www).then(|| record(www, 5, lb)),
                (is_known && kind == 1).then(|| record(lb, 1, &[192, 0, 2, 1])),
            ];
            let records = Vec::from_iter(records.into_iter().flatten());
            let header = [
                query[0],
                query[1],
                0x85,
                if is_known { 0x80 } else { 0x83 },
                0,
                1,
                0,
                records.len() as u8,
                0,
                0,
                0,
                0,
            ];
            socket.send_to(&[&header, question, &records.concat()].concat(), client).unwrap();
        }
    });
    address
}

fn with_addressed_hosts(home: &Home) -> Server<'_> {
    let server = home.serve();
    let mut all = hosts(1..=4, true);
    all["hosts"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .zip(1..)
        .for_each(|(host, n)| host["addresses"] = json!([format!("10.0.0.{n}")]));
    server.post("/zone/v1/hosts", &all).ok();
    server
}

#[test]
fn a_load_balancer_is_listed_with_its_reals_and_an_operator_can_move_it() {
    let home = Home::configured("load_balancers.service = 'simulated'");
    let server = with_addressed_hosts(&home);
    with_endpoint(&home, &server, &json!({"port": 5432, "private": true}));
    let list = |query: &str| server.get(&format!("/loadbalancers/v1{query}")).ok()["loadBalancers"].take();
    let balancer = &list("?application=shop.search.default")[0];
    assert_eq!(
        [&balancer["id"], &balancer["idSeed"], &balancer["state"]],
        ["shop:search:default:db", ":shop:search:default:db:", "active"]
    );
    assert_eq!(
        (&balancer["ports"], items(&balancer["reals"]).len(), &balancer["reals"][0]["port"]),
        (&json!([5432]), 2, &json!(5432))
    );
    assert_eq!(list("?application=shop.cart.default"), json!([]));
    assert_says(server.cli(&["endpoints"]).succeeded(), &format!("db active {}:5432", text(&balancer["hostname"])));

    let set = |state: &str, name: &str| {
        server.put(&format!("/loadbalancers/v1/state/{state}/shop:search:default:{name}"), &json!({}))
    };
    set("inactive", "other").refused(404, "NOT_FOUND");
    set("asleep", "db").refused(400, "BAD_REQUEST");
    assert_says(set("reserved", "db").refused(400, "BAD_REQUEST"), "only a new one is");
    set("removable", "db").ok();
    eventually("it is deleted", || Some(list("")).filter(|it| *it == json!([])).ok_or_else(String::new));
    server.assert_sound();
}

#[test]
fn an_endpoint_is_available_only_if_dns_leads_to_where_it_should() {
    let home = Home::configured(&format!(
        "dns.servers = ['{}']\n[load_balancers]\nservice = 'shared'\naddress = 'lb.test'",
        dns()
    ));
    let server = with_addressed_hosts(&home);
    with_endpoint(&home, &server, &json!({}));
    assert_says(server.cli(&["endpoints", "check", "shop.search.default"]).succeeded(), "available");

    let check = |endpoint: Value| {
        let answer = server.post(CHECK, &json!({"endpoints": [endpoint]})).ok();
        format!("{}: {}", text(&answer["status"]), text(&answer["message"]))
    };
    assert_says(
        check(json!({"name": "db", "url": "https://www.test:4443/", "canonical_name": "lb.test"})),
        "available: the shared",
    );
    assert_says(
        check(json!({"name": "db", "url": "https://gone.test/"})),
        "endpointsUnavailable: gone.test has no A or AAAA",
    );
    assert_says(
        check(json!({"name": "db", "url": "https://www.test", "address": "192.0.2.2"})),
        "is 192.0.2.1, and should be 192.0.2.2",
    );
    assert_says(check(json!({"name": "db", "canonical_name": "www.test"})), "lb.test is an alias of nothing");
    assert_eq!(server.post(CHECK, &json!({"endpoints": []})).ok()["status"], "endpointsUnavailable");
    server.post(CHECK, &json!({"endpoints": [{"name": "other"}]})).refused(400, "BAD_REQUEST");
}

#[test]
fn the_token_that_a_machine_comes_with_enrols_that_host_alone_and_only_once() {
    let program = example("cloud/provider.py");
    let home = Home::configured(&format!(
        "[cloud]\ncatalog = {:?}\nprovider = 'exec'\ncommand = ['sh', '-c', 'tee -a calls | {program}']",
        example("cloud/flavors.csv")
    ));
    let server = home.serve();
    server.put(SHOP, &content(1));
    let token = eventually("it is ordered", || {
        let calls = std::fs::read_to_string(home.path("calls")).unwrap_or_default();
        calls
            .split("\"enrolment_token\":\"")
            .nth(1)
            .and_then(|it| it.split_once('"'))
            .map(|it| it.0.to_owned())
            .ok_or(calls.clone())
    });
    let agent = |folder: &str, hostname: &str| {
        std::fs::create_dir(home.path(folder)).unwrap();
        let mut command = server.command(&["agent", "--data", folder, "--hostname", hostname]);
        command.env("NODEREPO_TOKEN", &token);
        Process::start(command)
    };
    server.with_token(Some(&token)).get("/zone/v1/status").refused(403, "FORBIDDEN");
    assert_says(agent("other", "other.zone.internal").finish().failed(), "another host");
    let _agent = agent("own", "host100.zone.internal");
    eventually("it is active", || {
        Some(server.get(SHOP).ok()).filter(|it| it["status"] == "active").ok_or_else(String::new)
    });
    assert_says(agent("again", "host100.zone.internal").finish().failed(), "does not know that token");
}

#[test]
fn mistakes_about_load_balancers_and_aws_are_told_at_their_line() {
    let refusal = |file: &str| Home::configured(file).refusal_to_serve();
    assert_says(refusal("[load_balancers]\nservice = 'haproxy'"), "say which ports HAProxy has");
    assert_says(refusal("[load_balancers]\nservice = 'aws'"), "this goes with cloud.provider");
    let on_aws = include_str!("../../../../examples/aws/zone.toml")
        .replace("flavors.csv\"", &format!("{}\"", example("cloud/flavors.csv")));
    assert_says(refusal(&on_aws.replace("subnet-0b", "10.0.1.0/24")), "list the subnets of each availability zone");
    assert_says(refusal(&on_aws.replace("[aws]", "[aws]\nvolume_mib_per_second = 1000")), "raise aws.volume_iops");
    // The harness has every server listen on loopback.
    assert_says(refusal(&on_aws), "no EC2 instance could join this zone, since the server listens only on");
    let behind_proxy = on_aws.replace("tls_", "# tls_").replace("[server]", "[server]\nbehind_proxy = true");
    assert_says(refusal(&behind_proxy.replace("noderepo.fleet.internal", "localhost")), "the instance itself");
    if cfg!(not(feature = "aws")) {
        assert_says(refusal(&behind_proxy), "--features aws");
    }
}
