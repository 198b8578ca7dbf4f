//! A node with a lease runs only while the zone confirms it.
//!
//! A lease counts from when the confirmed report was sent, on a clock that goes on while the machine is suspended.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use api::zone_v1::AssignedNode;
use rustix::time::{ClockId, clock_gettime};
use types::Span;

use crate::store::{self, Store};

/// The state of a node's lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lease {
    /// The node has no lease, or the zone's last answer has renewed the lease.
    Valid,
    /// A service that runs may go on, but none may be started.
    Unconfirmed,
    Expired,
}

pub(crate) fn since_boot() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

pub(crate) struct Leases {
    file: PathBuf,
    boot: String,
    /// The time of each lease's last renewal, by the node's id. A lease that has never been confirmed counts from when
    /// it was first seen.
    renewed_at: BTreeMap<String, Duration>,
    confirmed: BTreeSet<String>,
    /// Until the zone has been asked, a lease may have run out only because the agent was away.
    has_asked: bool,
}

impl Leases {
    pub(crate) fn load(store: &Store) -> Self {
        let file = store.root().join("leases.json");
        let boot = store::boot_id().unwrap_or_default();
        let stored = store::read_json::<(String, _)>(&file).ok().flatten();
        let renewed_at = stored.filter(|(of, _)| *of == boot).map(|(_, renewed_at)| renewed_at).unwrap_or_default();
        Self { file, boot, renewed_at, confirmed: BTreeSet::new(), has_asked: false }
    }

    /// Records the outcome of a heartbeat. A heartbeat that got no answer confirms nothing.
    pub(crate) fn renew(&mut self, ids: &[String], sent_at: Duration) {
        self.confirmed = ids.iter().cloned().collect();
        self.has_asked = true;
        self.renewed_at.extend(ids.iter().map(|id| (id.clone(), sent_at)));
        if !ids.is_empty() {
            // An older time on disk only makes a restarted agent stop the node sooner.
            let _ = store::write_json(&self.file, &(&self.boot, &self.renewed_at));
        }
    }

    pub(crate) fn forget(&mut self, id: &str) {
        self.renewed_at.remove(id);
    }

    pub(crate) fn status(&mut self, node: &AssignedNode, now: Duration) -> Lease {
        let id = &node.member.id;
        let Some(length) = node.run.as_ref().and_then(|run| run.lease).and_then(Span::duration) else {
            self.forget(id);
            return Lease::Valid;
        };
        let age = now.saturating_sub(*self.renewed_at.entry(id.clone()).or_insert(now));
        match self.confirmed.contains(id) {
            _ if self.has_asked && age > length => Lease::Expired,
            true => Lease::Valid,
            false => Lease::Unconfirmed,
        }
    }
}
