//! Real agents, each on a loopback address of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::{Api, Home, Process, Server, await_that, eventually, items, text};

/// A server with agents on the hosts `h1` and on. Nothing that runs on them outlives the fleet.
pub(crate) struct Fleet<'a> {
    home: &'a Home,
    pub(crate) server: Server<'a>,
    /// The first three parts of its addresses, which no other test has.
    network: String,
    token: String,
    agents: BTreeMap<String, Process>,
    hosts: BTreeSet<String>,
    /// The flags of every agent, with its host in place of `{host}`.
    flags: Vec<String>,
}

impl<'a> Fleet<'a> {
    pub(crate) fn new(home: &'a Home, hosts: usize) -> Self {
        Self::with_flags(home, hosts, &["--allow-processes"])
    }

    /// The server, called with the token of a host's agent.
    pub(crate) fn as_agent(&self, host: &str) -> Api {
        let identity = std::fs::read(self.home.path(host).join("identity.json")).unwrap();
        let identity: Value = serde_json::from_slice(&identity).unwrap();
        self.server.with_token(Some(&format!("{host}:{}", text(&identity["secret"]))))
    }

    pub(crate) fn with_flags(home: &'a Home, hosts: usize, flags: &[&str]) -> Self {
        Self::around(home, home.serve(), hosts, flags)
    }

    /// A fleet for a server that the test has started.
    pub(crate) fn around(home: &'a Home, server: Server<'a>, hosts: usize, flags: &[&str]) -> Self {
        static FLEETS: AtomicU32 = AtomicU32::new(0);
        let network = format!("127.{}.{}", 1 + server.pid() % 250, FLEETS.fetch_add(1, Ordering::Relaxed));
        let token = server.token("fleet", &["enrol"]);
        let flags = flags.iter().map(ToString::to_string).collect();
        let mut fleet = Self { home, server, network, token, flags, agents: BTreeMap::new(), hosts: BTreeSet::new() };
        fleet.grow_to(hosts);
        fleet
    }

    /// Starts the agents of new hosts, and waits until at least so many hosts are active.
    #[track_caller]
    pub(crate) fn grow_to(&mut self, hosts: usize) {
        (self.hosts.len() + 1..=hosts).for_each(|number| self.start(&format!("h{number}")));
        let active = |status: &Value| status["hosts"]["active"].as_u64().unwrap_or(0);
        await_that("the hosts are active", || self.server.status(), |status| active(status) >= hosts as u64);
    }

    pub(crate) fn address(&self, host: &str) -> String {
        format!("{}.{}", self.network, host.trim_start_matches('h'))
    }

    pub(crate) fn start(&mut self, host: &str) {
        self.start_through(host, &self.server.address.clone());
    }

    /// Starts an agent that calls the server at another address, such as a relay's.
    pub(crate) fn start_through(&mut self, host: &str, server: &str) {
        self.spawn(host, self.agent_command(host, host, server));
    }

    /// Starts an agent with more variables in its environment.
    pub(crate) fn start_with(&mut self, host: &str, environment: &[(&str, String)]) {
        let mut command = self.agent_command(host, host, &self.server.address);
        command.envs(environment.iter().cloned());
        self.spawn(host, command);
    }

    /// Starts an agent with the folder and address of `host`, which calls itself `hostname`.
    pub(crate) fn start_as(&mut self, host: &str, hostname: &str) {
        self.spawn(host, self.agent_command(host, hostname, &self.server.address));
    }

    fn spawn(&mut self, host: &str, command: Command) {
        self.hosts.insert(host.into());
        self.agents.insert(host.into(), Process::start(command));
    }

    /// Restarts an agent with more flags, and with this `PATH`.
    pub(crate) fn restart_agent(&mut self, host: &str, flags: &[&str], path: &str) {
        self.kill_agent(host);
        let mut command = self.agent_command(host, host, &self.server.address);
        command.args(flags).env("PATH", path);
        self.spawn(host, command);
    }

    fn agent_command(&self, host: &str, hostname: &str, server: &str) -> Command {
        std::fs::create_dir_all(self.home.path(host)).unwrap();
        let mut command = self.home.command(&["agent", "--server", server, "--data", host, "--hostname", hostname]);
        command.args(["--address", &self.address(host), "--vcpu", "16", "--memory-gb", "64"]);
        command
            .args(["--disk-gb", "1000"])
            .args(self.flags.iter().map(|flag| flag.replace("{host}", host)))
            .env("NODEREPO_TOKEN", &self.token);
        command
    }

    /// Waits until `explain` has these words.
    #[track_caller]
    pub(crate) fn explains(&self, name: &str, words: &str) -> String {
        eventually(words, || {
            let explanation = self.server.cli(&["explain", name]).succeeded();
            if explanation.contains(words) { Ok(explanation) } else { Err(explanation) }
        })
    }

    /// Waits until a node's record is gone.
    #[track_caller]
    pub(crate) fn await_removal(&self, node: &str) {
        let record = || Some(self.server.get(&format!("/nodes/v2/node/{node}"))).filter(|it| it.status != 404);
        eventually("the node is gone", || record().map_or(Ok(()), |it| Err(it.body.to_string())));
    }

    /// The most nodes that have been suspended at one time, since a revision at which none was.
    pub(crate) fn most_suspended_since(&self, revision: u64) -> usize {
        let events = self.server.events(&format!("since={revision}&follow=false"));
        let counts = events.into_iter().scan(0, |suspended, event| {
            let changes = event["changes"].to_string();
            *suspended += changes.matches("suspended false -> true").count();
            *suspended -= changes.matches("suspended true -> false").count();
            Some(*suspended)
        });
        counts.max().unwrap_or(0)
    }

    /// The agents run on, and find it at its old address.
    pub(crate) fn restart_server(&mut self, meanwhile: impl FnOnce()) {
        self.server.end();
        meanwhile();
        self.restart_server_with(&[]);
    }

    /// Restarts the server with more variables in its environment.
    pub(crate) fn restart_server_with(&mut self, environment: &[(&str, String)]) {
        self.server.end();
        let mut command = self.home.command(&["serve", "--config", "zone.toml", "--data", "data"]);
        command.args(["--listen", &self.server.address]).envs(environment.iter().cloned());
        self.server = Server::start(self.home, command);
    }

    pub(crate) fn agent_pid(&self, host: &str) -> u32 {
        self.agents[host].id()
    }

    pub(crate) fn kill_agent(&mut self, host: &str) {
        self.agents.remove(host).map(Process::kill);
    }

    /// Kills all that runs on a host, as if its power were cut.
    pub(crate) fn kill_host(&mut self, host: &str) {
        self.kill_agent(host);
        let nodes = std::fs::read_dir(self.home.path(host).join("nodes")).into_iter().flatten();
        for pid in nodes.filter_map(|node| pid_in(node.unwrap().path())) {
            Command::new("sh").args(["-c", &format!("kill -s KILL -- -{pid}")]).status().unwrap();
        }
    }

    /// Cuts a host's power, and brings the host back with a blank disk and an agent that is enrolled again.
    pub(crate) fn replace_disk(&mut self, host: &str) {
        self.kill_host(host);
        self.await_down(host);
        std::fs::remove_dir_all(self.home.path(host)).unwrap();
        let mut enrol = self.agent_command(host, host, &self.server.address);
        enrol.arg("--re-enrol").env("NODEREPO_TOKEN", self.home.token.as_ref().unwrap());
        Process::start(enrol).finish().succeeded();
        self.start(host);
    }

    /// Waits until the zone has marked a host or node down, or has taken it out of service.
    #[track_caller]
    pub(crate) fn await_down(&self, name: &str) {
        let record = || {
            // A server that has just started is slow to look for silence by itself.
            self.server.post("/nodes/v2/maintenance/run/NodeHealthTracker", &Value::Null).ok();
            self.server.node(name)
        };
        await_that("it is down", record, |record| record["down"] == true || record["state"] != "active");
    }

    /// The folder that a node's agent keeps for it.
    pub(crate) fn folder(&self, node: &str) -> PathBuf {
        let node = self.server.node(node);
        self.home.path(text(&node["parentHostname"])).join("nodes").join(text(&node["id"]))
    }

    /// The process of a node's service, if that runs.
    pub(crate) fn pid(&self, node: &str) -> Option<u64> {
        pid_in(self.folder(node))
    }

    /// Waits until an application has so many nodes, all healthy and in no trouble, and gives them.
    #[track_caller]
    pub(crate) fn settled(&self, id: &str, count: usize, is_as_wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        eventually("the application has settled", || {
            let nodes = self.server.get(&format!("/zone/v1/application/{id}")).ok()["nodes"].take();
            let is_settled = |node: &Value| items(&node["remarks"]).is_empty() && is_as_wanted(node);
            match items(&nodes).len() == count && items(&nodes).iter().all(is_settled) {
                true => Ok(items(&nodes).into()),
                false => Err(self.server.get(&format!("/zone/v1/explain/{id}")).ok().to_string()),
            }
        })
    }
}

fn pid_in(folder: PathBuf) -> Option<u64> {
    let record: Value = serde_json::from_slice(&std::fs::read(folder.join("process.json")).ok()?).unwrap();
    let pid = record["pid"].as_u64()?;
    let birth = text(&record["birth"]).split(' ').next_back()?;
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    (!status.contains(") Z ") && status.split(' ').any(|field| field == birth)).then_some(pid)
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        for host in self.hosts.clone() {
            self.kill_host(&host);
            self.home.run(&["agent", "--data", &host, "--stop-nodes"]);
        }
    }
}
