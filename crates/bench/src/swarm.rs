//! An agent for each host, which runs nothing and reports that every node is healthy.
//!
//! Each agent speaks the real protocol through the real client: it holds a long poll, reports as often as it is told to
//! and whenever it has news, and pushes a sample of each node. A hundred agents share an HTTP/2 connection, since one
//! machine has too few ports and files for more connections.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use api::Client;
use api::zone_v1::{AGENT_PROTOCOL, Condition, Heartbeat, Poll, Sample, Samples};
use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use types::{Hostname, Span, State};

use crate::{BenchResult, fleet};

const AGENTS_ON_A_CONNECTION: u32 = 100;
const AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The swarm has a thread of its own, so that it delays no request that is timed.
pub(crate) struct Swarm {
    runtime: Option<Runtime>,
    pub(crate) counters: Arc<Counters>,
}

#[derive(Default)]
pub(crate) struct Counters {
    /// The agents that have had an assignment, and have been heard.
    pub(crate) arrived: AtomicUsize,
    pub(crate) requests: AtomicUsize,
    pub(crate) failures: AtomicUsize,
    heartbeats: Mutex<Vec<Duration>>,
}

impl Counters {
    /// The durations of the heartbeats that were sent since the last call.
    pub(crate) fn heartbeats(&self) -> Vec<Duration> {
        std::mem::take(&mut self.heartbeats.lock().unwrap_or_else(PoisonError::into_inner))
    }

    async fn count<T>(&self, outcome: Result<T, api::ClientError>) -> Option<T> {
        self.requests.fetch_add(1, Relaxed);
        if outcome.is_err() {
            self.failures.fetch_add(1, Relaxed);
            sleep(AFTER_FAILURE).await;
        }
        outcome.ok()
    }
}

/// The part of an assignment that the swarm needs.
#[derive(Deserialize)]
struct Assignment {
    digest: String,
    report_every_ms: u64,
    sample_every: Option<Span>,
    nodes: Vec<AssignedNode>,
}

#[derive(Deserialize)]
struct AssignedNode {
    id: String,
    hostname: Hostname,
    state: State,
}

/// What an agent keeps of its assignment.
#[derive(Default)]
struct Orders {
    nodes: Vec<AssignedNode>,
    report_every: Duration,
    sample_every: Duration,
}

struct Agent {
    client: Client,
    host: Hostname,
    counters: Arc<Counters>,
}

impl Swarm {
    /// All agents come at once, as they do when a server has restarted.
    pub(crate) fn start(server: SocketAddr, hosts: u32, secret: &str) -> BenchResult<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let spawner = runtime.handle().clone();
        let swarm = Self { runtime: Some(runtime), counters: Arc::default() };
        for first in (0..hosts).step_by(AGENTS_ON_A_CONNECTION as usize) {
            let client = Client::multiplexed(&server.to_string())?;
            for number in first..hosts.min(first + AGENTS_ON_A_CONNECTION) {
                let host: Hostname = fleet::hostname(number).parse()?;
                let client = client.clone().with_token(&format!("{host}:{secret}"))?;
                spawner.spawn(Agent { client, host, counters: swarm.counters.clone() }.run());
            }
        }
        Ok(swarm)
    }
}

impl Drop for Swarm {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Agent {
    async fn run(self) {
        let (sender, orders) = watch::channel(Orders::default());
        tokio::join!(self.listen(sender), self.report(orders));
    }

    async fn listen(&self, orders: watch::Sender<Orders>) {
        let mut poll = Poll { protocol: Some(AGENT_PROTOCOL), ..Poll::default() };
        loop {
            let answer = self.client.next_assignment(&self.host, &poll).await;
            let Some(Assignment { digest, nodes, report_every_ms, sample_every }) =
                self.counters.count(answer).await.flatten()
            else {
                continue;
            };
            orders.send_replace(Orders {
                nodes: nodes.into_iter().filter(|node| node.state == State::Active).collect(),
                report_every: Duration::from_millis(report_every_ms),
                sample_every: sample_every.map_or(Duration::MAX, Into::into),
            });
            poll.seen = Some(digest);
        }
    }

    async fn report(&self, mut orders: watch::Receiver<Orders>) {
        let _ = orders.changed().await;
        while !self.beat(&orders).await {}
        self.counters.arrived.fetch_add(1, Relaxed);
        // Real agents have started at different times.
        let mut share = fastrand::f64();
        let mut until_samples = orders.borrow().sample_every.mul_f64(fastrand::f64() * 0.99);
        loop {
            let began = Instant::now();
            let pause = orders.borrow().report_every.mul_f64(std::mem::replace(&mut share, 1.0));
            let _ = timeout(pause, orders.changed()).await;
            while !self.beat(&orders).await {}
            until_samples = until_samples.saturating_sub(began.elapsed());
            if until_samples.is_zero() {
                until_samples = orders.borrow().sample_every;
                self.push_samples(&orders).await;
            }
        }
    }

    async fn beat(&self, orders: &watch::Receiver<Orders>) -> bool {
        let healthy = Condition { caught_up: true, safe_to_stop: true, ..Condition::default() };
        let conditions = orders.borrow().nodes.iter().map(|node| (node.id.clone(), healthy.clone())).collect();
        let heartbeat = Heartbeat { protocol: AGENT_PROTOCOL, conditions, ..Heartbeat::default() };
        let began = Instant::now();
        let response = Box::pin(self.client.tell(&self.host, &heartbeat)).await;
        self.counters.heartbeats.lock().unwrap_or_else(PoisonError::into_inner).push(began.elapsed());
        self.counters.count(response).await.is_some()
    }

    async fn push_samples(&self, orders: &watch::Receiver<Orders>) {
        let sample = |node: &AssignedNode| Sample {
            cpu: fastrand::f64() / 2.0,
            memory: 0.5,
            disk: 0.3,
            ..Sample::of(node.hostname.clone())
        };
        let samples = Vec::from_iter(orders.borrow().nodes.iter().map(sample));
        if !samples.is_empty() {
            let outcome = match Box::pin(self.client.push(&Samples { samples })).await {
                // The server refuses the samples if the nodes have all gone meanwhile.
                Err(api::ClientError::Refused(_)) => Ok(()),
                outcome => outcome.map(drop),
            };
            self.counters.count(outcome).await;
        }
    }
}
