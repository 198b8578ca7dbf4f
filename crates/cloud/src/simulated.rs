//! A cloud in memory, which answers at once and does as it is told, unless its [`Conditions`] say otherwise.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use types::provider::{Answer, Call, CloudError, Delivery, Handle, MaintenanceEvent, Order, Reply};
use types::{CloudErrorKind, FailureDomain, FlavorName, MachineId, RequestToken, Timestamp, Version};

use crate::Provider;

/// The simulated cloud as a server's provider. The provider forgets its machines when the server stops.
#[derive(Default)]
pub struct Simulated(Mutex<SimulatedCloud>);

#[derive(Clone)]
pub struct SimulatedCloud {
    pub conditions: Conditions,
    /// Every machine that has ever been ordered, from which the bill is computed.
    instances: BTreeMap<RequestToken, Instance>,
    /// The machines that are still paid for.
    running: BTreeMap<MachineId, RequestToken>,
    random: ChaCha8Rng,
    /// The second of the last call, and the calls in it.
    load: (i64, u32),
}

/// What the cloud offers, and how it misbehaves. Chances are in per cent.
#[derive(Debug, Clone, Default)]
pub struct Conditions {
    /// The chance that a call fails, having done nothing.
    pub failures: u32,
    /// The chance that a call takes effect and its reply is lost.
    pub lost_replies: u32,
    /// The chance that a call to destroy a machine is acknowledged and ignored.
    pub ignored_terminations: u32,
    /// The chance that a new machine's agent never reports.
    pub duds: u32,
    /// How long a new machine is known only to a repeated order.
    pub lag: Duration,
    pub calls_per_second: Option<u32>,
    pub refuses_root_disks: bool,
    pub sold_out: BTreeSet<FlavorName>,
    /// The most machines that each of these places has addresses for.
    pub addresses: BTreeMap<FailureDomain, usize>,
    pub events: Vec<MaintenanceEvent>,
    pub newer_flavors: BTreeMap<FlavorName, FlavorName>,
    /// The OS versions that the cloud offers. With none, it offers every version.
    pub os_versions: Option<Vec<Version>>,
}

#[derive(Debug, Clone)]
pub struct Instance {
    pub id: MachineId,
    pub order: Order,
    pub from: Timestamp,
    pub until: Option<Timestamp>,
    pub is_dud: bool,
    pub is_stopped: bool,
    /// The request for each root disk after the first.
    pub rebuilds: BTreeSet<RequestToken>,
}

impl Provider for Simulated {
    fn call<'a>(&'a self, call: &'a Call, now: Timestamp) -> BoxFuture<'a, Answer> {
        Box::pin(std::future::ready(self.0.lock().unwrap_or_else(PoisonError::into_inner).answer(call, now)))
    }
}

impl Default for SimulatedCloud {
    fn default() -> Self {
        Self::new(0)
    }
}

impl SimulatedCloud {
    pub fn new(seed: u64) -> Self {
        let (instances, running) = Default::default();
        Self {
            conditions: Conditions::default(),
            instances,
            running,
            random: ChaCha8Rng::seed_from_u64(seed),
            load: (0, 0),
        }
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.instances.values()
    }

    pub fn running(&self) -> impl Iterator<Item = &Instance> {
        self.running.values().filter_map(|token| self.instances.get(token))
    }

    pub fn instance(&self, token: &RequestToken) -> Option<&Instance> {
        self.instances.get(token)
    }

    pub fn answer(&mut self, call: &Call, now: Timestamp) -> Answer {
        let second = now.millis() / 1000;
        self.load = (second, if self.load.0 == second { self.load.1.saturating_add(1) } else { 1 });
        if self.conditions.calls_per_second.is_some_and(|most| self.load.1 > most) {
            return Err(CloudError::new(CloudErrorKind::Throttled, "too many calls"));
        }
        if self.happens(self.conditions.failures) {
            return Err(CloudError::new(CloudErrorKind::Other, "internal error"));
        }
        let answer = self.carry_out(call, now);
        if self.happens(self.conditions.lost_replies) {
            Err(CloudError::new(CloudErrorKind::Other, "no reply"))
        } else {
            answer
        }
    }

    fn happens(&mut self, chance: u32) -> bool {
        chance > 0 && self.random.next_u32() % 100 < chance
    }

    fn carry_out(&mut self, call: &Call, now: Timestamp) -> Answer {
        let Conditions { lag, events, newer_flavors, os_versions, .. } = &self.conditions;
        let lag = *lag;
        match call {
            Call::Order(order) => self.order(order, now).map(Reply::Ordered),
            Call::Provision(machine) => match self.find(machine)? {
                instance if now < instance.from + lag => {
                    Err(CloudError::new(CloudErrorKind::NotReady, "it is starting"))
                }
                instance => Ok(Reply::Delivered(delivery(&instance.order))),
            },
            Call::Destroy(machine) => self.destroy(machine, now),
            Call::ReplaceRootDisk { .. } if self.conditions.refuses_root_disks => {
                Err(CloudError::new(CloudErrorKind::Fatal, "the image is smaller than the disk"))
            }
            Call::ReplaceRootDisk { machine, request, os_version } => {
                let instance = self.find(machine)?;
                instance.order.os_version.clone_from(os_version);
                instance.is_stopped |= instance.rebuilds.insert(request.clone());
                Ok(Reply::Done)
            }
            Call::GrowDisk { machine, disk_gb } => {
                let order = &mut self.find(machine)?.order;
                order.disk_gb = order.disk_gb.max(*disk_gb);
                Ok(Reply::Done)
            }
            Call::Start(machine) => {
                self.find(machine)?.is_stopped = false;
                Ok(Reply::Done)
            }
            Call::Events { .. } => Ok(Reply::Events(events.clone())),
            Call::NewerFlavors { flavors } => {
                let newer = flavors.iter().filter_map(|old| Some((old.clone(), newer_flavors.get(old)?.clone())));
                Ok(Reply::NewerFlavors(newer.collect()))
            }
            Call::OsVersions { wanted, .. } => {
                Ok(Reply::OsVersions(os_versions.clone().unwrap_or(vec![wanted.clone()])))
            }
            Call::List { zone, .. } => {
                let visible = self.running().filter(|it| it.order.zone == *zone && now >= it.from + lag);
                Ok(Reply::Machines(visible.map(|it| it.order.listed_as(it.id.clone())).collect()))
            }
        }
    }

    fn order(&mut self, order: &Order, now: Timestamp) -> Result<MachineId, CloudError> {
        if let Some(instance) = self.instances.get(&order.token) {
            return Ok(instance.id.clone());
        }
        if self.conditions.sold_out.contains(&order.flavor) {
            return Err(CloudError::new(CloudErrorKind::SoldOut, "insufficient capacity"));
        }
        let most = order.failure_domain.as_ref().and_then(|domain| self.conditions.addresses.get(domain));
        let neighbours = || self.running().filter(|it| it.order.failure_domain == order.failure_domain).count();
        if most.is_some_and(|&most| neighbours() >= most) {
            return Err(CloudError::new(CloudErrorKind::OutOfAddresses, "the subnet is full"));
        }
        let id: MachineId = format!("i-{:016x}", number(order))
            .parse()
            .map_err(|error| CloudError::new(CloudErrorKind::Fatal, error))?;
        let is_dud = self.happens(self.conditions.duds);
        let order = order.clone();
        let rebuilds = BTreeSet::new();
        self.running.insert(id.clone(), order.token.clone());
        let instance = Instance { id: id.clone(), order, from: now, until: None, is_dud, is_stopped: false, rebuilds };
        self.instances.insert(instance.order.token.clone(), instance);
        Ok(id)
    }

    fn destroy(&mut self, machine: &Handle, now: Timestamp) -> Answer {
        let is_ignored = self.happens(self.conditions.ignored_terminations);
        let Ok(instance) = self.find(machine) else { return Ok(Reply::Done) };
        if is_ignored {
            return Err(CloudError::new(CloudErrorKind::NotReady, "it is shutting down"));
        }
        instance.until = Some(now);
        let id = instance.id.clone();
        self.running.remove(&id);
        Ok(Reply::Done)
    }

    fn find(&mut self, machine: &Handle) -> Result<&mut Instance, CloudError> {
        let token = machine.token.as_ref().or_else(|| self.running.get(machine.id.as_ref()?));
        let instance = token.and_then(|token| self.instances.get_mut(token)).filter(|it| it.until.is_none());
        instance.ok_or_else(|| CloudError::new(CloudErrorKind::Fatal, "there is no such machine"))
    }
}

/// A machine's id and addresses follow from its token, so they clash with none that an earlier server gave out.
fn number(order: &Order) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(order.token.as_str())
}

fn delivery(order: &Order) -> Delivery {
    let network = 0xfd00 << 112 | u128::from(number(order)) << 32;
    let mut addresses = (0..=order.node_addresses).map(|last| IpAddr::V6((network | (u128::from(last) + 1)).into()));
    let own = Vec::from_iter(addresses.next());
    Delivery { addresses: own, node_addresses: addresses.collect(), failure_domain: None, extra_id: None }
}
