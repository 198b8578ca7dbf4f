//! What consolidation has in hand. It is not stored: after a restart, a host that was bought for it is merely empty.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use types::{ApplicationId, ClusterId, FlavorName, Hostname, Quantity, Timestamp};

/// Hosts that are to be emptied together, since their nodes fit on cheaper ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repack {
    pub emptied: Vec<Hostname>,
    /// Where their nodes go.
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

/// What was found when the hosts were last weighed.
#[derive(Debug, Clone, Default)]
pub struct ConsolidationPlan {
    pub at: Timestamp,
    /// With the saving per hour.
    pub skipped: BTreeMap<Hostname, (SkipReason, Quantity)>,
    /// The first host that there was no work left for. The next weighing begins there.
    pub resume_at: Option<Hostname>,
}

#[derive(Clone, Default)]
pub struct Repacks {
    /// By the first host that each empties.
    under_way: OrdMap<Hostname, Arc<Repack>>,
    /// Every host that has a part in one, with that one's key.
    parts: OrdMap<Hostname, Hostname>,
    /// The hosts of those that could not be made, with when and why.
    pub abandoned: OrdMap<Hostname, (Timestamp, Arc<str>)>,
    pub consolidation_plan: Option<Arc<ConsolidationPlan>>,
}

impl Repack {
    pub fn nodes(&self) -> impl Iterator<Item = &Hostname> {
        self.loads.iter().flat_map(|(_, nodes)| nodes)
    }

    /// Those that take nodes and are on record.
    pub fn targets(&self) -> impl Iterator<Item = &Hostname> {
        self.loads
            .iter()
            .filter_map(|(destination, _)| if let Destination::Host(host) = destination { Some(host) } else { None })
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Hostname> {
        self.emptied.iter().chain(self.targets())
    }
}

impl Repacks {
    pub fn all(&self) -> impl ExactSizeIterator<Item = (&Hostname, &Arc<Repack>)> {
        self.under_way.iter()
    }

    /// The one in which a host has a part.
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
