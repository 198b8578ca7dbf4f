//! The record of a load balancer.

use std::collections::{BTreeMap, BTreeSet};

use types::balancer::{Exposure, Instance, Real};
use types::{BalancerId, BalancerState, CloudAccount, ClusterId, Hostname, Slug, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Balancer {
    pub id: BalancerId,
    /// Its service names what it makes after this.
    pub seed: String,
    pub state: BalancerState,
    pub changed_at: Timestamp,
    pub account: Option<CloudAccount>,
    /// Where clients connect.
    pub port: u16,
    pub exposure: Exposure,
    /// With none, it routes to nothing.
    pub backing: Option<Backing>,
    /// From its service's first answer on.
    pub instance: Option<Instance>,
    /// Why its service will not make it.
    pub refusal: Option<String>,
    /// What its service is told. They are on record before it is, so a node that is in neither list gets no traffic.
    pub reals: BTreeSet<Real>,
    /// When each one's connections are to be cut, which is never until the service has confirmed that it gets no new ones.
    pub leaving: BTreeMap<Real, Timestamp>,
    /// Its service has confirmed all of this.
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

    /// Only an active one has nodes behind it.
    pub fn in_state(self, state: BalancerState, now: Timestamp) -> Self {
        let changed_at = if state == self.state { self.changed_at } else { now.max(self.changed_at) };
        Self { state, changed_at, backing: self.backing.filter(|_| state == BalancerState::Active), ..self }
    }

    /// Whether a node may have connections through it.
    pub fn reaches(&self, node: &Hostname) -> bool {
        self.reals.iter().chain(self.leaving.keys()).any(|real| real.hostname == *node)
    }

    /// What clients connect to.
    pub fn address(&self) -> Option<String> {
        self.instance.as_ref().map(|instance| format!("{}:{}", instance.front, self.port))
    }
}
