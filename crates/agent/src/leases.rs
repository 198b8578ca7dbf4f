//! A node with a lease runs only while the zone confirms it.
//!
//! A lease counts from when the confirmed report was sent, on a clock that goes on while the machine is suspended. The
//! agent stops a node whose lease has run out. In case the agent is dead or frozen by then, each leased node also has a
//! *watchdog*, which is a process of its own that kills the service just before the zone counts on its end.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::Duration;

use api::zone_v1::AssignedNode;
use tokio::time::sleep;
use types::Span;

use crate::runtime::Runtime;
use crate::store::NodeFolder;

const RECORD: &str = "lease";

/// The watchdog leaves the kill this long to take effect.
const MARGIN: Duration = Duration::from_secs(1);

/// The watchdog reads the record at least this often, since a lease can be shortened and a machine can be suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// The state of a node's lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lease {
    /// The node has no lease, or the zone's last answer has renewed the lease.
    Valid,
    /// A service that runs may go on, but none may be started.
    Unconfirmed,
    Expired,
}

/// The times of a lease since the machine started. They are written in place and at a fixed length, so that a full disk
/// does not stop a renewal.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Record {
    renewed_at: Duration,
    kill_at: Duration,
}

impl Record {
    fn read(folder: &NodeFolder) -> Option<Self> {
        let text = folder.disk.read_text(&folder.file(RECORD)).ok()?;
        let mut words = text.strip_prefix(&folder.disk.boot_id().ok()?)?.split_whitespace();
        let mut time = || words.next()?.parse().ok().map(Duration::from_millis);
        Some(Self { renewed_at: time()?, kill_at: time()? })
    }

    fn write(self, folder: &NodeFolder) -> io::Result<()> {
        let [renewed_at, kill_at] = [self.renewed_at, self.kill_at].map(|time| time.as_millis().min(u64::MAX.into()));
        let line = format!("{} {renewed_at:020} {kill_at:020}\n", folder.disk.boot_id()?);
        folder.disk.overwrite(&folder.file(RECORD), line.as_bytes())
    }
}

pub(crate) fn length(node: &AssignedNode) -> Option<Duration> {
    node.run.as_ref()?.lease.and_then(Span::duration)
}

#[derive(Default)]
pub(crate) struct Leases {
    /// The time of each lease's last renewal, by the node's id. A lease that has never been confirmed counts from when
    /// it was first seen.
    renewed_at: BTreeMap<String, Duration>,
    confirmed: BTreeSet<String>,
    /// Until the zone has been asked, a lease may have run out only because the agent was away.
    has_asked: bool,
}

impl Leases {
    /// Records the outcome of a heartbeat. A heartbeat that got no answer confirms nothing.
    pub(crate) fn renew(&mut self, ids: &[String], sent_at: Duration) {
        self.confirmed = ids.iter().cloned().collect();
        self.has_asked = true;
        self.renewed_at.extend(ids.iter().map(|id| (id.clone(), sent_at)));
    }

    pub(crate) fn forget(&mut self, id: &str) {
        self.renewed_at.remove(id);
    }

    fn renewed_at(&mut self, node: &AssignedNode, folder: &NodeFolder, now: Duration) -> Duration {
        let stored = || Record::read(folder).map_or(now, |record| record.renewed_at);
        *self.renewed_at.entry(node.member.id.clone()).or_insert_with(stored)
    }

    /// The time until a lease runs out, if the node has one that has not.
    pub(crate) fn time_left(&mut self, node: &AssignedNode, folder: &NodeFolder, now: Duration) -> Option<Duration> {
        length(node)?.checked_sub(now.saturating_sub(self.renewed_at(node, folder, now)))
    }

    pub(crate) fn status(&mut self, node: &AssignedNode, folder: &NodeFolder, now: Duration) -> Lease {
        if length(node).is_none() {
            self.forget(&node.member.id);
            Lease::Valid
        } else if self.time_left(node, folder, now).is_none() && self.has_asked {
            Lease::Expired
        } else if self.confirmed.contains(&node.member.id) {
            Lease::Valid
        } else {
            Lease::Unconfirmed
        }
    }

    /// Writes down when the watchdog is to kill a node, and says whether that time is still to come.
    pub(crate) fn record(&mut self, node: &AssignedNode, folder: &NodeFolder, now: Duration) -> io::Result<bool> {
        // The record of a primary is its member's to keep.
        if node.election.is_some() || node.run.as_ref().is_some_and(|run| run.primary.is_some()) {
            return Ok(false);
        }
        let Some((lease, run)) = length(node).zip(node.run.as_ref()) else {
            return folder.delete(RECORD).map(|()| false);
        };
        let renewed_at = self.renewed_at(node, folder, now);
        let kill_at = renewed_at.saturating_add(lease).saturating_add(run.time_to_stop().saturating_sub(MARGIN));
        Record { renewed_at, kill_at }.write(folder).map(|()| now < kill_at)
    }
}

/// When the watchdog is to kill a node's service, if it has been told to since the machine started.
pub(crate) fn kill_time(folder: &NodeFolder) -> Option<Duration> {
    Some(Record::read(folder)?.kill_at)
}

/// Has the watchdog kill a primary at a time that may be brought forward at short notice.
pub(crate) fn set_kill_time(folder: &NodeFolder, kill_at: Duration) -> io::Result<()> {
    Record { renewed_at: kill_at, kill_at }.write(folder)
}

pub(crate) fn dismiss_watchdog(folder: &NodeFolder) -> io::Result<()> {
    folder.delete(RECORD)
}

/// The watchdog of one node. It returns once it has killed the service, or the node no longer has a lease.
pub async fn guard_lease(runtime: &impl Runtime, folder: &NodeFolder, since_boot: impl Fn() -> Duration) {
    let mut last = None;
    while folder.has_file(RECORD) {
        // The record may be read while the agent writes it, so it must say the same twice before the service is killed.
        let record = Record::read(folder);
        let is_steady = std::mem::replace(&mut last, record) == record;
        let longest = if record.is_some_and(|it| it.renewed_at == it.kill_at) { MARGIN } else { LONGEST_SLEEP };
        match record.map(|record| record.kill_at.saturating_sub(since_boot())) {
            Some(left) if !left.is_zero() => sleep(left.min(longest)).await,
            _ if !is_steady => sleep(MARGIN / 20).await,
            _ if runtime.kill(folder).await.is_ok() => return,
            _ => sleep(MARGIN).await,
        }
    }
}
