//! A node with a lease runs only while the zone confirms it.
//!
//! A lease counts from when the confirmed report was sent, on a clock that goes on while the machine is suspended.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use api::zone_v1::AssignedNode;
use rustix::time::{ClockId, clock_gettime};
use types::Span;

use crate::launch;
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::{self, NodeFolder, Store};

/// Where a node stands with its lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lease {
    /// It has none, or the zone's last answer has renewed it.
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
    /// By node id. A lease that has never been confirmed counts from when it was first seen.
    renewed_at: BTreeMap<String, Duration>,
    confirmed: BTreeSet<String>,
    /// Until the zone has been asked, a lease may have run out only because the agent was away.
    has_asked: bool,
}

impl Leases {
    pub(crate) fn load(store: &Store) -> Self {
        let (file, boot) = (store.root().join("leases.json"), store::boot_id().unwrap_or_default());
        let stored = store::read_json::<(String, _)>(&file).ok().flatten();
        let renewed_at = stored.filter(|(of, _)| *of == boot).map(|(_, renewed_at)| renewed_at).unwrap_or_default();
        Self { file, boot, renewed_at, confirmed: BTreeSet::new(), has_asked: false }
    }

    /// Takes the outcome of a report. One that got no answer confirms nothing.
    pub(crate) fn renew(&mut self, ids: &[String], sent_at: Duration) {
        (self.confirmed, self.has_asked) = (ids.iter().cloned().collect(), true);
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

/// Stops a node whose lease has run out. This is apart from its keeper, which a slow hook or a chore can hold up.
pub(crate) async fn enforce(
    runtime: &impl Runtime,
    link: &impl Link,
    node: &AssignedNode,
    folder: &NodeFolder,
) -> io::Result<()> {
    if link.lease(node) == Lease::Expired && runtime.find(folder).await?.is_some() {
        tracing::warn!(node = %node.member.hostname, "stopping, since the zone has not renewed its lease");
        runtime.stop(folder, launch::timeout(node.run.as_ref().and_then(|run| run.stop_timeout))).await?;
    }
    Ok(())
}
