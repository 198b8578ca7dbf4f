//! Access control lists, enforced by nftables on machines that are network namespaces.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;

/// It accepts connections on its own address, at the ports that follow.
const LISTEN: &str = "import os, socket, sys, time
held = [socket.create_server((os.environ['NODE_ADDRESS'], int(port)), backlog=4096) for port in sys.argv[1:]]
time.sleep(600)";
const CONNECT: &str = "import socket, sys
socket.create_connection((sys.argv[2], int(sys.argv[3])), 5, (sys.argv[1], 0))";

/// Hosts `h0` and on, each with a label of its own name.
struct Site<'a> {
    home: &'a Home,
    server: Server<'a>,
    machines: Vec<Machine>,
    agents: Vec<Process>,
}

impl<'a> Site<'a> {
    /// With pools, each host has two addresses for nodes.
    fn new(home: &'a Home, has_pools: bool) -> Self {
        let machines = machines(4);
        let network = machines[0].address.rsplit_once('.').unwrap().0.to_owned();
        let server = Server::start(
            home,
            home.command(&["serve", "--config", "zone.toml", "--listen", &format!("{network}.254:0")]),
        );
        let mut site = Self { home, server, machines, agents: Vec::new() };
        for (number, machine) in site.machines.iter().enumerate() {
            let pool = Vec::from_iter(
                [1, 2].map(|it| format!("{network}.{}{it}", number + 1)).into_iter().filter(|_| has_pools),
            );
            pool.iter().for_each(|address| machine.ip(&format!("address add {address}/24 dev eth0")));
            let host = json!({"hostname": format!("h{number}"), "vcpu": 8, "memory_gb": 32, "disk_gb": 500, "pool": pool,
                "addresses": [machine.address], "labels": {"side": (["left", "left", "right", "spare"][number])}});
            site.server.post("/zone/v1/hosts", &json!({"hosts": [host]})).ok();
        }
        site.agents = (0..4).map(|number| site.agent(number, &["--firewall"])).collect();
        eventually("the hosts are active", || {
            Some(site.server.status()).filter(|it| it["hosts"]["active"] == 4).ok_or_else(String::new)
        });
        site
    }

    fn agent(&self, number: usize, flags: &[&str]) -> Process {
        let host = format!("h{number}");
        std::fs::create_dir_all(self.home.path(&host)).unwrap();
        let arguments = [&["agent", "--allow-processes", "--data", &host, "--hostname", &host], flags].concat();
        Process::start(self.machines[number].running(&self.server.command(&arguments)))
    }

    fn connects(&self, (machine, from): (usize, &str), to: &str, port: u16) -> bool {
        let mut command = self.home.program("python3");
        command.args(["-c", CONNECT, from, to, &port.to_string()]);
        let ran = Process::start(self.machines[machine].running(&command)).finish();
        assert!(ran.code == Some(0) || ran.stderr.contains("Connection refused"), "{ran:?}");
        ran.code == Some(0)
    }

    fn await_that(&self, connects: bool, from: (usize, &str), to: &str, port: u16) {
        await_that(
            &format!("the rules are so from {from:?} to {to}"),
            || self.connects(from, to, port),
            |it| *it == connects,
        );
    }

    fn address(&self, node: &str) -> String {
        text(&self.server.node(node)["ipAddresses"][0]).into()
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        self.agents.clear();
        (0..4).for_each(|number| drop(self.home.run(&["agent", "--data", &format!("h{number}"), "--stop-nodes"])));
    }
}

fn cluster(nodes: usize, side: &str, ports: Value) -> Value {
    let numbers = ports.as_object().unwrap().keys().map(|name| format!("{{{{port.{name}}}}}"));
    let command = Vec::from_iter(["python3", "-c", LISTEN].map(String::from).into_iter().chain(numbers));
    let resources = json!({"vcpu": 1, "memory_gb": 1, "disk_gb": 1});
    json!({"type": "container", "nodes": nodes, "resources": resources, "host_labels": {"side": side},
        "run": {"command": command, "ports": ports, "settle": "0s"}})
}

fn guards_nodes(has_pools: bool) {
    let home = Home::configured("zone.spare_hosts = 0\nserver.behind_proxy = true");
    let mut site = Site::new(&home, has_pools);
    let ports = json!({"peer": 7000, "sql": {"number": 5432, "from": ["bank.ledger.default"]}, "web": {"number": 8080, "from": ["anyone"]}});
    let mut shop = json!({"clusters": {"db": cluster(2, "left", ports)}});
    site.server.put(SHOP, &shop).ok();
    site.server.put(BANK, &json!({"clusters": {"ledger": cluster(1, "right", json!({"own": 9000}))}})).ok();
    let [node, peer, guest, stranger] = ["h0-1", "h1-1", "h2-1", "h3"].map(|name| site.address(name));
    site.await_that(true, (1, &peer), &node, 7000);
    site.await_that(true, (2, &guest), &node, 5432);
    let reach = |from| [7000, 5432, 8080].map(|port| site.connects(from, &node, port));
    assert_eq!(
        [(1, &*peer), (2, &guest), (3, &stranger)].map(reach),
        [[true; 3], [false, true, true], [false, false, true]]
    );

    shop["clusters"]["feeder"] = cluster(1, "spare", json!({}));
    site.server.put(SHOP, &shop).ok();
    let (deployed, newcomer) = (Instant::now(), site.address("h3-1"));
    site.await_that(true, (3, &newcomer), &node, 7000);
    println!("a new peer was admitted after {:.2?}", deployed.elapsed());
    assert!(deployed.elapsed() < Duration::from_secs(2));

    site.server.cli(&["fail", "h3-1", "--force"]).succeeded();
    site.await_that(false, (3, &newcomer), &node, 7000);
    drop(site.agents.remove(0));
    assert!(!site.connects((2, &guest), &node, 7000));
    site.agents.push(site.agent(0, &[]));
    site.await_that(true, (2, &guest), &node, 7000);
}

#[test]
#[ignore = "it needs nftables; run scripts/test-services firewall"]
fn a_node_with_its_own_address_is_reached_by_its_application_and_by_those_whom_its_ports_allow() {
    guards_nodes(true);
}

#[test]
#[ignore = "it needs nftables; run scripts/test-services firewall"]
fn a_node_that_shares_its_hosts_address_is_reached_only_by_those_whom_its_ports_allow() {
    guards_nodes(false);
}
