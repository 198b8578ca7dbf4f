//! What is really so in a run, whatever the zone believes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use agent::{NodeFolder, RunningRevision};
use futures_util::future::LocalBoxFuture;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use types::{Environment, Hostname, Profile, Span, Timestamp};
use zone::Settings;

use crate::Report;
use crate::hosts::{MemoryDisk, Task};
use crate::rng::SeededRng;
use crate::server::Server;
use crate::time::BEGINNING;

pub(super) const HOSTS: usize = 7;
const FIRST_ADDRESS: u32 = 0x0a00_0001;

pub(super) type Shared = Rc<RefCell<World>>;

/// A log has the numbers of its writes. No number is written twice, so logs that agree at one place agree up to there.
pub(super) type Log = Vec<u32>;

pub(super) struct World {
    pub(super) rng: SeededRng,
    origin: Instant,
    pub(super) server: Server,
    /// This is notified of every commit, and when the server comes or goes.
    pub(super) changes: Rc<Notify>,
    /// What a machine starts is to outlive its agent, and so must not be one of the agent's own tasks.
    pub(super) tasks: mpsc::UnboundedSender<LocalBoxFuture<'static, ()>>,
    pub(super) hosts: Vec<Host>,
    /// Until when what one side sends to another is lost.
    pub(super) cuts: BTreeMap<(Side, Side), Instant>,
    pub(super) has_faults: bool,
    pub(super) wanted: Wanted,
    pub(super) history: History,
    pub(super) report: Report,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Server,
    Agent(usize),
    Service(usize),
}

/// What the cluster's owner last deployed.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) nodes: u32,
    pub(super) synchronous: u32,
    pub(super) failover_after: Span,
    pub(super) release: u32,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) writes: u32,
    /// The log up to the last write that was acknowledged.
    pub(super) acknowledged: Log,
    /// When a write was last acknowledged, since the run began.
    pub(super) acknowledged_at: Duration,
    /// A loss has been accepted, by `synchronous = 0` or by force.
    pub(super) may_lose: bool,
    /// An operator has done something that can leave a cluster unable to elect a primary without force.
    pub(super) may_need_force: bool,
}

pub(super) struct Host {
    pub(super) name: Hostname,
    pub(super) disk: Arc<MemoryDisk>,
    /// There is no time while the machine is off.
    pub(super) booted_at: Option<Instant>,
    /// How fast the machine's clock runs.
    pub(super) clock_rate: f64,
    pub(super) agent: Option<Task>,
    pub(super) watchdogs: BTreeMap<String, Task>,
    pub(super) port: Option<mpsc::UnboundedSender<(Vec<u8>, SocketAddr)>>,
    /// The nodes of one cluster have the same port, so a host runs one at a time.
    pub(super) service: Option<Service>,
    /// The log in each node's folder.
    pub(super) logs: BTreeMap<String, Log>,
    /// The time at which the whole machine last ceased, or will cease, to be frozen.
    pub(super) thaws_at: Option<Instant>,
    /// Until this time, the machine's service copies its primary only now and then.
    pub(super) slow_until: Option<Instant>,
    pub(super) is_enrolled: bool,
}

pub(super) struct Service {
    pub(super) folder: NodeFolder,
    pub(super) revision: RunningRevision,
    pub(super) ready_at: Instant,
    /// The service stands still, and its hooks hang, until this time.
    pub(super) frozen_until: Instant,
    /// The host whose service this one copies. A primary has its own.
    pub(super) source: Option<usize>,
    pub(super) has_caught_up: bool,
    pub(super) confirmers: Vec<usize>,
    pub(super) synchronous: usize,
    /// How much of this primary's log each host has confirmed.
    pub(super) confirmed: BTreeMap<usize, usize>,
    /// The positions of the writes that wait to be confirmed.
    pub(super) pending: Vec<usize>,
    pub(super) ended: Rc<Notify>,
}

impl Drop for Service {
    fn drop(&mut self) {
        self.ended.notify_waiters();
    }
}

pub(super) fn address_of(host: usize) -> IpAddr {
    Ipv4Addr::from_bits(FIRST_ADDRESS + host as u32).into()
}

pub(super) fn host_at(address: IpAddr) -> Option<usize> {
    (0..HOSTS).find(|&host| address_of(host) == address)
}

impl World {
    pub(super) fn new(seed: u64, tasks: mpsc::UnboundedSender<LocalBoxFuture<'static, ()>>) -> Self {
        let mut rng = SeededRng::new(seed);
        let mut settings = Settings::new(Profile::Generic, Environment::Prod);
        settings.timing.silence = Span::from_secs(20);
        settings.timing.grace = Span::from_secs(40);
        settings.timing.keep_data = Span::from_mins(1);
        settings.spare_hosts = 0;
        let host = |number| {
            let name: Hostname = format!("h{number}").parse().ok()?;
            Some(Host {
                disk: MemoryDisk::new(name.clone(), Default::default()).into(),
                name,
                booted_at: None,
                clock_rate: rng.range(975..=1025) as f64 / 1000.0,
                agent: None,
                watchdogs: BTreeMap::new(),
                port: None,
                service: None,
                logs: BTreeMap::new(),
                thaws_at: None,
                slow_until: None,
                is_enrolled: false,
            })
        };
        let hosts = (0..HOSTS).filter_map(host).collect();
        let nodes = rng.pick([2, 3, 3, 3, 4, 5]).unwrap_or(3);
        let synchronous = if rng.one_in(10) { 0 } else { rng.pick([1, 1, 1, 2]).unwrap_or(1).min(nodes - 1) };
        Self {
            rng,
            origin: Instant::now(),
            server: Server::new(settings, BEGINNING),
            changes: Rc::default(),
            tasks,
            hosts,
            cuts: BTreeMap::new(),
            has_faults: false,
            wanted: Wanted { nodes, synchronous, failover_after: Span::from_secs(8), release: 0 },
            history: History { may_lose: synchronous == 0, ..History::default() },
            report: Report::default(),
        }
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        let _ = self.tasks.send(Box::pin(task));
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.origin.elapsed()
    }

    pub(super) fn now(&self) -> Timestamp {
        BEGINNING + self.elapsed()
    }

    pub(super) fn millis(&mut self, range: std::ops::RangeInclusive<u64>) -> Duration {
        Duration::from_millis(self.rng.range(range))
    }

    /// The time that a message or a hook takes. While there are faults, a few take far longer than `usual`.
    pub(super) fn delay(&mut self, usual: u64) -> Duration {
        let is_slow = self.has_faults && self.rng.one_in(40);
        self.millis(1..=if is_slow { 3000 } else { usual })
    }

    pub(super) fn reaches(&self, from: Side, to: Side) -> bool {
        self.cuts.get(&(from, to)).is_none_or(|&until| until <= Instant::now())
    }

    pub(super) fn service_mut(&mut self, host: usize) -> Option<&mut Service> {
        self.hosts.get_mut(host)?.service.as_mut()
    }

    /// A host's service with its log, if that service runs and is not frozen.
    pub(super) fn awake(&self, host: usize) -> Option<(&Service, &Log)> {
        let machine = self.hosts.get(host)?;
        let service = machine.service.as_ref().filter(|it| it.ready_at.max(it.frozen_until) <= Instant::now())?;
        Some((service, machine.logs.get(service.folder.name())?))
    }

    pub(super) fn log_mut(&mut self, host: usize) -> Option<&mut Log> {
        let machine = self.hosts.get_mut(host)?;
        machine.logs.get_mut(machine.service.as_ref()?.folder.name())
    }

    pub(super) fn note(&self, what: std::fmt::Arguments) {
        tracing::debug!("at {:.3} s, {what}", self.elapsed().as_secs_f64());
    }

    pub(super) fn violate(&mut self, violation: impl std::fmt::Display) {
        self.note(format_args!("{violation}"));
        if self.report.violations.is_empty() {
            self.report.violations.push(format!("at {:.1} s: {violation}", self.elapsed().as_secs_f64()));
        }
    }
}
