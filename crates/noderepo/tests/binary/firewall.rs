//! Access control lists, enforced by nftables on machines that are network namespaces.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;

/// A program that accepts connections on its own address, at the ports in its arguments.
const LISTEN: &str = "import os, socket, sys, time
held = [socket.create_server((os.environ['NODE_ADDRESS'], int(port)), backlog=4096) for port in sys.argv[1:]]
time.sleep(600)";
const CONNECT: &str = "import socket, sys
socket.create_connection((sys.argv[2], int(sys.argv[3])), 5, (sys.argv[1], 0))";

/// As the source of a connection, this address leaves the choice to Linux, as most programs do.
const ANY: &str = "0.0.0.0";

/// A zone with the hosts `h0` and on, each with a label of its own name.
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

    /// Runs a line for `sh` on a machine, and gives what it printed.
    fn shell(&self, machine: usize, line: &str) -> String {
        let mut command = self.home.program("sh");
        command.args(["-c", line]);
        let ran = Process::start(self.machines[machine].running(&command)).finish();
        ran.stdout + &ran.stderr
    }

    /// A service of a machine's own, which no agent has started.
    fn listen(&self, machine: usize, address: &str, port: u16) -> Process {
        let mut command = self.home.program("python3");
        command.args(["-c", LISTEN, &port.to_string()]).env("NODE_ADDRESS", address);
        let service = Process::start(self.machines[machine].running(&command));
        self.await_that(true, (machine, "127.0.0.1"), if address == ANY { "127.0.0.1" } else { address }, port);
        service
    }

    /// Deploys an example, and gives the machine and address of each of its three nodes once all are healthy.
    fn run_example(&self, name: &str) -> Vec<(usize, String)> {
        // The namespace of these tests has no user but root.
        let file = std::fs::read_to_string(example(&format!("{name}.toml"))).unwrap();
        self.home.write("example.toml", file.replace("\nrecipe =", "\nrun.user = '0'\nrecipe ="));
        self.server.cli(&["deploy", "example.toml"]).succeeded();
        let nodes = || self.server.get(&format!("/zone/v1/application/platform.{name}.default")).ok()["nodes"].take();
        let nodes = await_that("it has settled", nodes, |nodes| {
            items(nodes).len() == 3 && items(nodes).iter().all(|node| items(&node["remarks"]).is_empty())
        });
        let machine = |node: &Value| text(&node["host"]).trim_start_matches('h').parse().unwrap();
        items(&nodes).iter().map(|node| (machine(node), text(&node["addresses"][0]).into())).collect()
    }

    fn assert_shut_to_the_fourth_machine(&self, nodes: &[(usize, String)], port: u16) {
        let stranger = (0..4).find(|machine| nodes.iter().all(|(used, _)| used != machine)).unwrap();
        assert!(nodes.iter().all(|(_, address)| !self.connects((stranger, ANY), address, port)));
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
    assert_eq!([(1, ANY), (2, ANY)].map(reach), [[true; 3], [false, true, true]]);

    shop["clusters"]["feeder"] = cluster(1, "spare", json!({}));
    site.server.put(SHOP, &shop).ok();
    let deployed = Instant::now();
    let newcomer = site.address("h3-1");
    site.await_that(true, (3, &newcomer), &node, 7000);
    println!("a new peer was admitted after {:.2?}", deployed.elapsed());
    assert!(deployed.elapsed() < Duration::from_secs(2));

    site.server.cli(&["fail", "h3-1", "--force"]).succeeded();
    site.await_that(false, (3, &newcomer), &node, 7000);
    assert!(!site.connects((3, ANY), &node, 7000));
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

fn home() -> Home {
    Home::configured("zone.spare_hosts = 0\nserver.behind_proxy = true\nports.hosts = [9100]")
}

#[test]
#[ignore = "it needs nftables; run scripts/test-services firewall"]
fn a_tenants_ports_do_not_close_the_hosts_own_services() {
    let home = home();
    let site = Site::new(&home, false);
    let host = site.machines[2].address.clone();
    let _services = [(ANY, 5000), (&host, 5001), ("127.0.0.1", 7000)].map(|(it, port)| site.listen(2, it, port));
    let mut cluster = cluster(1, "right", json!({"own": 7000}));
    cluster["run"]["ports"] = json!({"own": 7000, "first": 5000, "second": 5001, "reserved": 9100});
    site.server.put(SHOP, &json!({"clusters": {"db": cluster}})).ok();
    site.await_that(true, (2, ANY), &host, 7000);

    // A service on a reserved port may come later than the rules.
    let _late = site.listen(2, ANY, 9100);

    let reach = [5000, 5001, 9100, 7000].map(|port| site.connects((3, ANY), &host, port));
    assert_eq!(reach, [true, true, true, false]);
}

#[test]
#[ignore = "it needs nftables; run scripts/test-services firewall"]
fn a_node_that_listens_on_a_reserved_port_is_guarded_there() {
    let home = home();
    let site = Site::new(&home, false);
    let host = &site.machines[2].address;

    site.server.put(SHOP, &json!({"clusters": {"db": cluster(1, "right", json!({"metrics": 9100}))}})).ok();

    site.await_that(true, (2, ANY), host, 9100);
    let listening = Instant::now();
    site.await_that(false, (3, ANY), host, 9100);
    assert!(listening.elapsed() < Duration::from_secs(15));
}

#[test]
#[ignore = "it needs nftables; run scripts/test-services firewall"]
fn a_node_that_requires_the_firewall_gets_it_from_any_agent_or_does_not_start() {
    let home = home();
    let mut site = Site::new(&home, false);
    let host = site.machines[2].address.clone();
    let mut guarded = cluster(1, "right", json!({"own": 7000}));
    guarded["run"]["firewall"] = json!(true);
    let mut shop = json!({"clusters": {"db": guarded}});
    drop(site.agents.remove(2));
    home.write("nft", "#!/bin/sh\necho this kernel has no nftables >&2; exit 1");
    std::fs::set_permissions(home.path("nft"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = site.server.command(&["agent", "--allow-processes", "--data", "h2", "--hostname", "h2"]);
    command.env("PATH", format!("{}:{}", home.path("").display(), std::env::var("PATH").unwrap()));
    let without_nftables = Process::start(site.machines[2].running(&command));

    site.server.put(SHOP, &shop).ok();

    let explanation = || site.server.cli(&["explain", SHOP_ID]).stdout;
    await_that("the node says why it waits", explanation, |it| it.contains("or set run.firewall = false"));
    assert!(!site.connects((2, ANY), &host, 7000));

    drop(without_nftables);
    site.agents.push(site.agent(2, &[]));
    site.server.put(BANK, &json!({"clusters": {"ledger": cluster(1, "right", json!({"own": 9000}))}})).ok();
    [7000, 9000].into_iter().for_each(|port| site.await_that(true, (2, ANY), &host, port));
    assert_eq!([7000, 9000].map(|port| site.connects((3, ANY), &host, port)), [false, true]);

    shop["clusters"]["feeder"] = cluster(1, "spare", json!({}));
    site.server.put(SHOP, &shop).ok();
    site.await_that(true, (3, ANY), &host, 7000);
    assert!(!site.connects((0, ANY), &host, 7000));

    shop["clusters"]["db"]["run"]["firewall"] = json!(false);
    site.server.put(SHOP, &shop).ok();
    site.await_that(true, (0, ANY), &host, 7000);
}

#[test]
fn a_cluster_that_no_agent_runs_cannot_declare_the_servers_port() {
    let home = Home::new();
    let server = home.serve().with_hosts(3);
    let mut document = content(1);
    let port: u16 = server.address.rsplit_once(':').unwrap().1.parse().unwrap();
    document["clusters"]["db"]["run"] = json!({"ports": {"http": port}});

    assert_says(server.put(SHOP, &document).refused(400, "BAD_REQUEST"), "reserved for the hosts' own services");
}

#[test]
#[ignore = "it needs nftables and etcd; run scripts/test-services firewall"]
fn the_etcd_example_elects_a_leader_with_its_addresses_on_the_hosts_interfaces() {
    let home = home();
    let site = Site::new(&home, true);

    let nodes = site.run_example("etcd");

    let etcdctl = |to: usize, line: &str| {
        site.shell(nodes[0].0, &format!("ETCDCTL_API=3 etcdctl --endpoints http://{}:2379 {line}", nodes[to].1))
    };
    await_text("OK", || etcdctl(1, "put greeting hello"));
    await_text("hello", || etcdctl(2, "get greeting"));
    site.assert_shut_to_the_fourth_machine(&nodes, 2379);
}

#[test]
#[ignore = "it needs nftables and Redis; run scripts/test-services firewall"]
fn the_redis_example_has_one_primary_with_its_addresses_on_the_hosts_interfaces() {
    let home = home();
    let site = Site::new(&home, true);
    site.server.set_secret("platform.redis.default", "password", "open-sesame").succeeded();

    let nodes = site.run_example("redis");

    let redis = |to: usize, line: &str| {
        site.shell(nodes[0].0, &format!("REDISCLI_AUTH=open-sesame timeout 5 redis-cli -h {} {line}", nodes[to].1))
    };
    let primaries = Vec::from_iter((0..3).filter(|&node| redis(node, "INFO replication").contains("role:master")));
    assert_eq!(primaries.len(), 1);
    await_text("OK", || redis(primaries[0], "SET greeting hello"));
    (0..3).for_each(|node| await_text("hello", || redis(node, "GET greeting")));
    site.assert_shut_to_the_fourth_machine(&nodes, 6379);
}
