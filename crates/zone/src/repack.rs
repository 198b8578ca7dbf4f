//! The work that consolidation has under way. None of it is stored: after a restart, a host that was bought for a
//! repack is merely empty.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use types::{ApplicationId, ClusterId, FlavorName, Hostname, Quantity, Timestamp};

/// Hosts that are to be emptied together, since their nodes fit on cheaper ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repack {
    pub emptied: Vec<Hostname>,
    /// Where the nodes of the emptied hosts go.
    pub loads: Vec<(Destination, Vec<Hostname>)>,
    pub saving_per_hour: Quantity,
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    Host(Hostname),
    ToBuy(FlavorName),
}

/// Why a host was passed over, although its nodes fit on cheaper ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SkipReason {
    DoesNotRepay,
    Budget,
    Busy(ApplicationId, ClusterId),
}

/// What the last planning pass of consolidation found.
#[derive(Debug, Clone, Default)]
pub struct ConsolidationPlan {
    pub at: Timestamp,
    /// The hosts that were passed over, each with the reason and the saving per hour.
    pub skipped: BTreeMap<Hostname, (SkipReason, Quantity)>,
    /// The first host that the pass did not reach within its bound on work. The next pass begins there.
    pub resume_at: Option<Hostname>,
}

#[derive(Clone, Default)]
pub struct Repacks {
    /// The repacks that are under way, by the first host that each empties.
    under_way: OrdMap<Hostname, Arc<Repack>>,
    /// Every host that has a part in a repack, with that repack's key.
    parts: OrdMap<Hostname, Hostname>,
    /// The hosts of the repacks that could not be made, with when and why.
    pub abandoned: OrdMap<Hostname, (Timestamp, Arc<str>)>,
    pub consolidation_plan: Option<Arc<ConsolidationPlan>>,
}

impl Repack {
    pub fn nodes(&self) -> impl Iterator<Item = &Hostname> {
        self.loads.iter().flat_map(|(_, nodes)| nodes)
    }

    /// The hosts that take nodes and are on record.
    pub fn targets(&self) -> impl Iterator<Item = &Hostname> {
        self.loads.iter().filter_map(|(destination, _)| match destination {
            Destination::Host(host) => Some(host),
            Destination::ToBuy(_) => None,
        })
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Hostname> {
        self.emptied.iter().chain(self.targets())
    }
}

impl Repacks {
    pub fn all(&self) -> impl ExactSizeIterator<Item = (&Hostname, &Arc<Repack>)> {
        self.under_way.iter()
    }

    /// The repack in which a host has a part.
    pub fn of(&self, host: &Hostname) -> Option<&Arc<Repack>> {
        self.under_way.get(self.parts.get(host)?)
    }

    pub fn insert(&mut self, repack: Repack) {
        let Some(key) = repack.emptied.first().cloned() else { return };
        self.parts.extend(repack.hosts().map(|host| (host.clone(), key.clone())));
        self.under_way.insert(key, Arc::new(repack));
    }

    pub fn remove(&mut self, repack: &Repack) {
        for host in repack.hosts() {
            self.parts.remove(host);
            self.under_way.remove(host);
        }
    }
}
