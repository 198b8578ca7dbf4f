//! The record of a load balancer.

use std::collections::{BTreeMap, BTreeSet};

use types::balancer::{Exposure, Instance, Real};
use types::{BalancerId, BalancerState, CloudAccount, ClusterId, Hostname, Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Balancer {
    pub id: BalancerId,
    /// The service of load balancers derives the names of what it makes from this seed.
    pub seed: String,
    pub state: BalancerState,
    pub changed_at: Timestamp,
    pub account: Option<CloudAccount>,
    /// The port that clients connect to.
    pub port: u16,
    pub exposure: Exposure,
    /// A load balancer without a backing routes to nothing.
    pub backing: Option<Backing>,
    /// What the service has made. It is known from the service's first answer on.
    pub instance: Option<Instance>,
    /// Why the service refuses to make the load balancer.
    pub refusal: Option<String>,
    /// The backends that the service is told of. They are recorded before the service is told, so a node that is
    /// neither here nor in `leaving` gets no traffic.
    pub reals: BTreeSet<Real>,
    /// When each departing backend's connections are to be cut. The time is "never" until the service has confirmed
    /// that the backend gets no new connections.
    pub leaving: BTreeMap<Real, Timestamp>,
    /// The service has confirmed everything in this record.
    pub is_settled: bool,
}

/// The nodes that a load balancer is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backing {
    pub cluster: ClusterId,
    pub port: u16,
    pub role: Option<Slug>,
}

impl Balancer {
    pub fn new(id: BalancerId, seed: String, port: u16, now: Timestamp) -> Self {
        Self {
            id,
            seed,
            state: BalancerState::Reserved,
            changed_at: now,
            account: None,
            port,
            exposure: Exposure::default(),
            backing: None,
            instance: None,
            refusal: None,
            reals: BTreeSet::new(),
            leaving: BTreeMap::new(),
            is_settled: false,
        }
    }

    /// The record after a change of state. Only an active load balancer has nodes behind it.
    pub fn in_state(self, state: BalancerState, now: Timestamp) -> Self {
        let changed_at = if state == self.state { self.changed_at } else { now.max(self.changed_at) };
        Self { state, changed_at, backing: self.backing.filter(|_| state == BalancerState::Active), ..self }
    }

    /// Whether a node may have connections through this load balancer.
    pub fn reaches(&self, node: &Hostname) -> bool {
        self.reals.iter().chain(self.leaving.keys()).any(|real| real.hostname == *node)
    }

    /// What clients connect to.
    pub fn address(&self) -> Option<String> {
        self.instance.as_ref().map(|instance| format!("{}:{}", instance.front, self.port))
    }
}
