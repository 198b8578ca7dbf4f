//! Three servers and three members of ZooKeeper, each on a machine of its own.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::harness::*;

/// Machines 0 to 2 have the servers, and 3 to 5 the members.
pub(super) struct Plane<'a> {
    home: &'a Home,
    processes: Vec<Option<Process>>,
    pub(super) machines: Vec<Machine>,
}

pub(super) const SETTINGS: &str = include_str!("../../../../../examples/zoo.cfg");

pub(super) const SERVERS: [usize; 3] = [0, 1, 2];
pub(super) const MEMBERS: [usize; 3] = [3, 4, 5];

/// Debian's ZooKeeper, with the settings in `NAME.cfg`.
pub(super) fn zookeeper(home: &Home, name: &str) -> Command {
    let mut command = home.program("java");
    command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp"]);
    // Debian's jar does not name all that TLS needs.
    let jars = ["zookeeper", "slf4j-nop", "netty-codec", "netty-resolver", "netty-transport-native-unix-common"];
    command.arg(jars.map(|jar| format!("/usr/share/java/{jar}.jar")).join(":"));
    command.args(["org.apache.zookeeper.server.quorum.QuorumPeerMain", &format!("{name}.cfg")]);
    command
}

impl<'a> Plane<'a> {
    /// The zone file is the home's, with the keys that a shared store needs put before it.
    pub(super) fn new(home: &'a Home, store_keys: &str) -> Self {
        let mut plane = Self { home, processes: (0..6).map(|_| None).collect(), machines: machines(6) };
        let members = MEMBERS.map(|member| format!("{}:2181", plane.machines[member].address)).join(",");
        let rest = std::fs::read_to_string(home.path("zone.toml")).unwrap();
        let store = format!("store = {{ zookeeper = '{members}/zones/test'{store_keys} }}");
        home.write("zone.toml", format!("server.behind_proxy = true\n{store}\n{rest}"));
        let peers = MEMBERS.map(|it| format!("server.{it}={}:2888:3888\n", plane.machines[it].address)).concat();
        for member in MEMBERS {
            std::fs::create_dir(home.path(&format!("zk{member}"))).unwrap();
            home.write(&format!("zk{member}/myid"), member.to_string());
            let settings = format!("{SETTINGS}admin.enableServer=false");
            home.write(&format!("zk{member}.cfg"), format!("{settings}\ndataDir=./zk{member}\n{peers}"));
            plane.start(member);
        }
        plane
    }

    pub(super) fn running(mut self) -> Self {
        SERVERS.into_iter().for_each(|server| self.start(server));
        self.await_full_strength();
        self
    }

    pub(super) fn start(&mut self, machine: usize) {
        let address = self.address(machine);
        let node = format!("cfg{machine}");
        let command = match MEMBERS.contains(&machine) {
            true => zookeeper(self.home, &format!("zk{machine}")),
            false => {
                let mut command =
                    self.home.command(&["serve", "--config", "zone.toml", "--data", &node, "--node", &node]);
                command.args(["--listen", &address, "--url", &format!("http://{address}")]);
                command
            }
        };
        self.processes[machine] = Some(Process::start(self.machines[machine].running(&command)));
    }

    pub(super) fn kill(&mut self, machine: usize) {
        self.processes[machine] = None;
    }

    pub(super) fn stop(&mut self, server: usize) {
        self.processes[server].take().unwrap().signal("TERM").succeeded();
    }

    pub(super) fn signal(&self, name: &str, machine: usize) {
        signal(name, self.processes[machine].as_ref().unwrap().id());
    }

    pub(super) fn address(&self, server: usize) -> String {
        format!("{}:4080", self.machines[server].address)
    }

    pub(super) fn addresses(&self) -> String {
        SERVERS.map(|server| self.address(server)).join(",")
    }

    pub(super) fn api(&self, server: usize) -> Api {
        Api::new(&self.address(server), self.home.token.clone())
    }

    pub(super) fn cli(&self, arguments: &[&str]) -> Ran {
        self.home.run(&[&["--server", &self.addresses()], arguments].concat())
    }

    /// Waits until every member is in the quorum and every server serves, and gives the leaders of the two.
    pub(super) fn await_full_strength(&self) -> [usize; 2] {
        eventually("all are in service", || {
            let modes = MEMBERS.map(|member| self.mode(member));
            let member = MEMBERS.into_iter().zip(&modes).find(|(_, mode)| mode.as_deref() == Some("leader"));
            let member = member.filter(|_| modes.iter().all(Option::is_some)).ok_or(format!("{modes:?}"))?.0;
            let mut leaders = Vec::new();
            for server in SERVERS {
                let status =
                    self.api(server).try_call("GET", "/zone/v1/status", &Value::Null).map_err(|it| it.to_string())?;
                let listed =
                    status.body["servers"].as_array().filter(|all| all.len() == 3).ok_or(status.body.to_string())?;
                leaders.push(listed.iter().position(|server| server["leading"] == true).ok_or("none leads")?);
            }
            leaders.dedup();
            if let [leader] = leaders[..] { Ok([leader, member]) } else { Err(format!("{leaders:?}")) }
        })
    }

    fn mode(&self, member: usize) -> Option<String> {
        let address = format!("{}:2181", self.machines[member].address).parse().unwrap();
        let patience = Duration::from_secs(1);
        let mut stream = TcpStream::connect_timeout(&address, patience).ok()?;
        let mut answer = String::new();
        stream.set_read_timeout(Some(patience)).and_then(|()| stream.write_all(b"srvr")).ok()?;
        stream.read_to_string(&mut answer).ok()?;
        answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(String::from)
    }
}

impl Drop for Plane<'_> {
    fn drop(&mut self) {
        for (server, process) in self.processes.drain(..3).enumerate().filter(|_| std::thread::panicking()) {
            let log = process.map(|process| process.kill().stderr).unwrap_or_default();
            let lines =
                Vec::from_iter(log.lines().filter(|line| !line.contains("committed") && !line.contains("checkpoint")));
            println!("The log of server {server} ends:\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}
