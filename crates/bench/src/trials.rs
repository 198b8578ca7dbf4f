//! The trials, in the order in which they run.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use api::vespa::nodes_v2::{Listed, Node, NodeList};
use api::zone_v1::{Check, Deployment, Job, Jobs, Status};
use fastrand::Rng;
use futures_util::future::try_join_all;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::sleep;
use types::State;

use crate::fleet::{self, HOSTS_ON_A_SWITCH};
use crate::{BenchResult, Caller, Figure, ServerProcess, Setup, Swarm, wrong};

const EMPTY_REQUESTS: usize = 2000;
const CLIENTS: usize = 8;
const NODES: u32 = 10;

/// The pause between the deployments that are timed while something else goes on.
const BETWEEN_PROBES: Duration = Duration::from_millis(50);

const BETWEEN_COUNTS: Duration = Duration::from_millis(500);

const LONGEST_ARRIVAL: Duration = Duration::from_mins(10);

pub(crate) struct Trials<'a> {
    caller: &'a Caller,
    setup: &'a Setup,
    note: &'a mut dyn FnMut(&str, Figure),
    rng: RefCell<Rng>,
    deployed: Cell<usize>,
    /// How many applications the zone is given in all.
    room: usize,
}

async fn repeat(count: usize, mut once: impl AsyncFnMut(usize) -> BenchResult<Duration>) -> BenchResult<Figure> {
    let mut times = Vec::new();
    for number in 0..count {
        times.push(once(number).await?);
    }
    Ok(Figure::latency(times))
}

fn path_of(application: usize) -> String {
    format!("/zone/v1/application/bench.app{application}.default")
}

impl<'a> Trials<'a> {
    pub(crate) fn new(caller: &'a Caller, setup: &'a Setup, note: &'a mut dyn FnMut(&str, Figure)) -> Self {
        Self { caller, setup, note, rng: Rng::with_seed(2).into(), deployed: 0.into(), room: setup.hosts as usize / 5 }
    }

    fn note(&mut self, name: &str, figure: Figure) {
        (self.note)(name, figure);
    }

    /// This many deployments leave the zone about as full as it was.
    fn writes(&self) -> usize {
        (self.setup.hosts as usize / 20).min(500)
    }

    async fn deploy(&self, application: usize, nodes: u32) -> BenchResult<Duration> {
        let document = fleet::document(nodes, &mut Rng::with_seed(application as u64));
        let answer = self.caller.call(Method::PUT, &path_of(application), &document, StatusCode::OK).await?;
        match answer.read::<Deployment>()?.nodes.len() {
            placed if placed == nodes as usize => Ok(answer.took),
            placed => Err(wrong(format!("a deployment of {nodes} nodes has {placed}"))),
        }
    }

    async fn deploy_another(&self) -> BenchResult<Duration> {
        self.deploy(self.deployed.replace(self.deployed.get() + 1), NODES).await
    }

    /// Times deployments until `work` is done. When the zone has had enough new applications, it deploys the last one
    /// again.
    async fn probing<T>(&self, work: impl Future<Output = BenchResult<T>>) -> BenchResult<(T, Figure)> {
        let is_done = Cell::new(false);
        let probes = async {
            let mut times = Vec::new();
            while !is_done.get() || times.is_empty() {
                times.push(if self.deployed.get() < self.room {
                    self.deploy_another().await?
                } else {
                    self.deploy(self.deployed.get() - 1, NODES).await?
                });
                sleep(BETWEEN_PROBES).await;
            }
            Ok(Figure::latency(times))
        };
        tokio::try_join!(async { work.await.inspect(|_| is_done.set(true)) }, probes)
    }

    async fn load(&self, server: &ServerProcess) -> BenchResult<Figure> {
        let began = Instant::now();
        let before = server.cpu_time()?;
        sleep(self.setup.window).await;
        Ok(Figure::PercentOfACore(100.0 * (server.cpu_time()? - before).div_duration_f64(began.elapsed())))
    }

    pub(crate) fn memory(&mut self, name: &str, server: &ServerProcess) -> BenchResult {
        server.resident_megabytes().map(|size| self.note(name, Figure::Megabytes(size)))
    }

    pub(crate) async fn at_rest(&mut self, server: &ServerProcess) -> BenchResult {
        let is_yet_to_run = |job: &Job| job.active && job.last_pass.is_none();
        while self.caller.get("/zone/v1/jobs").await?.read::<Jobs>()?.jobs.iter().any(is_yet_to_run) {
            sleep(BETWEEN_PROBES).await;
        }
        self.load(server).await.map(|load| self.note("CPU at rest", load))
    }

    /// Measures the lower bounds that this machine sets: an empty request, and a durable write.
    pub(crate) async fn floors(&mut self, folder: &Path) -> BenchResult {
        let empty = repeat(EMPTY_REQUESTS, async |_| Ok(self.caller.get(api::HEALTH).await?.took)).await?;
        self.note("floor: an empty request", empty);
        let mut file = File::create(folder.join("floor"))?;
        let write = async |_| {
            let began = Instant::now();
            file.write_all(&[1; 4096]).and_then(|()| file.sync_data())?;
            Ok(began.elapsed())
        };
        repeat(self.writes(), write).await.map(|figure| self.note("floor: a bare durable write", figure))
    }

    pub(crate) async fn single_requests(&mut self) -> BenchResult {
        let reads = [
            ("read a host", "/nodes/v2/node/"),
            ("read a host's nodes", "/nodes/v2/node?recursive=true&parentHost="),
            ("read a page of 100 hosts", "/zone/v1/hosts?limit=100&after="),
            ("explain a host", "/zone/v1/explain/"),
        ];
        for (name, path) in reads {
            let some_host = || fleet::hostname(self.rng.borrow_mut().u32(..self.setup.hosts));
            let figure =
                repeat(4 * self.writes(), async |_| Ok(self.caller.get(&format!("{path}{}", some_host())).await?.took))
                    .await?;
            self.note(name, figure);
        }
        let count = self.writes();
        repeat(count, async |_| self.deploy_another().await).await.map(|it| self.note("deploy 10 nodes", it))?;
        repeat(count, async |number| self.deploy(number, NODES).await)
            .await
            .map(|it| self.note("deploy them again", it))?;
        repeat(count, async |number| self.deploy(number, NODES + 2).await)
            .await
            .map(|it| self.note("grow to 12", it))?;
        let too_large = json!({"clusters": {"main": {"type": "container", "nodes": NODES, "resources": {"vcpu": 97}}}});
        let refuse = async |_| {
            Ok(self.caller.call(Method::PUT, &path_of(usize::MAX), &too_large, StatusCode::BAD_REQUEST).await?.took)
        };
        repeat(count, refuse).await.map(|it| self.note("refuse a deployment", it))
    }

    pub(crate) async fn throughput(&mut self) -> BenchResult {
        let began = Instant::now();
        let each = (2 * self.writes()).div_ceil(CLIENTS);
        try_join_all((0..CLIENTS).map(|_| repeat(each, async |_| self.deploy_another().await))).await?;
        self.note("nodes placed by 8 clients", Figure::rate(CLIENTS * each * NODES as usize, began.elapsed()));
        Ok(())
    }

    pub(crate) async fn with_agents(&mut self, server: &ServerProcess, Swarm { counters, .. }: &Swarm) -> BenchResult {
        let began = Instant::now();
        let hosts = self.setup.hosts as usize;
        let arrival = async {
            while counters.arrived.load(Relaxed) < hosts && began.elapsed() < LONGEST_ARRIVAL {
                sleep(BETWEEN_PROBES).await;
            }
            (counters.arrived.load(Relaxed) == hosts)
                .then(|| began.elapsed())
                .ok_or_else(|| wrong("not every agent was heard"))
        };
        let (took, deployments) = self.probing(arrival).await?;
        self.note("all agents connect at once", Figure::time(took));
        self.note("deploy meanwhile", deployments);

        sleep(self.setup.window).await;
        let began = Instant::now();
        let requests = counters.requests.load(Relaxed);
        let _ = counters.heartbeats();
        let load = self.load(server).await?;
        self.note("agents' requests", Figure::rate(counters.requests.load(Relaxed) - requests, began.elapsed()));
        self.note("heartbeat", Figure::latency(counters.heartbeats()));
        self.note("CPU with agents", load);
        let (load, deployments) = self.probing(self.load(server)).await?;
        self.note("deploy with agents", deployments);
        self.note("CPU with agents and deployments", load);
        self.memory("memory with agents", server)
    }

    pub(crate) async fn large_reads(&mut self) -> BenchResult {
        let reads = [
            ("status", "/zone/v1/status"),
            ("scrape metrics", "/metrics"),
            ("list every node", "/zone/v1/nodes"),
            ("back up", "/zone/v1/backup"),
        ];
        let all = async {
            let mut times = Vec::new();
            for (name, path) in reads {
                times.push((name, self.caller.get(path).await?.took));
            }
            Ok(times)
        };
        let (times, deployments) = self.probing(all).await?;
        times.into_iter().for_each(|(name, took)| self.note(name, Figure::time(took)));
        self.note("deploy during those", deployments);
        Ok(())
    }

    /// The nodes on these hosts that are active and have no replacement.
    async fn staying_on(&self, hosts: &[u32]) -> BenchResult<usize> {
        let stays = |node: &Node| node.state == State::Active && node.membership.as_ref().is_some_and(|it| !it.retired);
        let mut count = 0;
        for &host in hosts {
            let path = format!("/nodes/v2/node?recursive=true&parentHost={}", fleet::hostname(host));
            let NodeList { nodes } = self.caller.get(&path).await?.read()?;
            count += nodes.iter().filter(|it| matches!(it, Listed::Whole(node) if stays(node))).count();
        }
        Ok(count)
    }

    /// Waits until no more nodes on these hosts are replaced, and gives the number that are left and when that was
    /// first seen.
    async fn replacement(&self, hosts: &[u32]) -> BenchResult<(usize, Instant)> {
        let mut left = self.staying_on(hosts).await?;
        let mut seen = Instant::now();
        while left > 0 && seen.elapsed() < self.setup.window {
            sleep(BETWEEN_COUNTS).await;
            let still_left = self.staying_on(hosts).await?;
            if still_left < left {
                left = still_left;
                seen = Instant::now();
            }
        }
        Ok((left, seen))
    }

    pub(crate) async fn losses(&mut self) -> BenchResult {
        let hosts = self.setup.hosts;
        let spread = Vec::from_iter((HOSTS_ON_A_SWITCH..hosts).step_by((hosts as usize / 1001).max(49)).take(1000));
        let trials = [("lose a switch of", "fail", Vec::from_iter(0..HOSTS_ON_A_SWITCH)), ("retire", "retire", spread)];
        for (name, verb, hosts) in trials {
            let hostnames = Vec::from_iter(hosts.iter().copied().map(fleet::hostname));
            let body = json!({"hostnames": hostnames, "force": verb == "fail"});
            let nodes = self.staying_on(&hosts).await?;
            let began = Instant::now();
            let answer = self.caller.call(Method::POST, &format!("/zone/v1/{verb}"), &body, StatusCode::OK).await?;
            let ((left, ended), deployments) = self.probing(self.replacement(&hosts)).await?;
            self.note(&format!("{name} {} hosts", hosts.len()), Figure::time(answer.took));
            self.note(&format!("nodes replaced by {verb}"), Figure::Count(nodes.saturating_sub(left) as u64));
            self.note(&format!("until {verb} has replaced those"), Figure::time(ended - began));
            self.note(&format!("deploy during {verb}"), deployments);
        }
        Ok(())
    }

    /// Times a full pass of each job, as if it had never run.
    pub(crate) async fn jobs(&mut self) -> BenchResult {
        let all = async {
            let mut times = Vec::new();
            for job in self.caller.get("/zone/v1/jobs").await?.read::<Jobs>()?.jobs {
                let path = format!("/zone/v1/jobs/{}/run", job.name);
                times.push((job.name, self.caller.call(Method::POST, &path, &Value::Null, StatusCode::OK).await?.took));
            }
            Ok(times)
        };
        let (times, deployments) = self.probing(all).await?;
        times.into_iter().for_each(|(name, took)| self.note(&format!("job {name}"), Figure::time(took)));
        self.note("deploy during the jobs", deployments);
        Ok(())
    }

    pub(crate) async fn soundness(&mut self, swarm: &Swarm) -> BenchResult {
        self.note("agents' requests that failed", Figure::Count(swarm.counters.failures.load(Relaxed) as u64));
        let Status { brakes, .. } = self.caller.get("/zone/v1/status").await?.read()?;
        let Check { violations } = self.caller.get("/zone/v1/check").await?.read()?;
        violations.into_iter().map(|it| it.message).chain(brakes).next().map_or(Ok(()), |fault| Err(wrong(fault)))
    }

    /// Stops all agents, and waits until a sample of the hosts is down. No new node then has a place, so a deployment
    /// is repeated.
    pub(crate) async fn silence(&mut self, swarm: Swarm) -> BenchResult {
        drop(swarm);
        self.room = 0;
        let began = Instant::now();
        let hosts = self.setup.hosts;
        let is_up = async |host| -> BenchResult<bool> {
            let node: Node = self.caller.get(&format!("/nodes/v2/node/{}", fleet::hostname(host))).await?.read()?;
            Ok(node.state == State::Active && !node.down)
        };
        let all_down = async {
            for host in (0..hosts).step_by(hosts.div_ceil(200) as usize) {
                while is_up(host).await? {
                    sleep(BETWEEN_COUNTS).await;
                }
            }
            Ok(began.elapsed())
        };
        let (took, deployments) = self.probing(all_down).await?;
        self.note("all agents stop, until their hosts are down", Figure::time(took));
        self.note("deploy during that", deployments);
        Ok(())
    }
}
