//! Writing checkpoints and pruning the log, on a thread beside the writer.
//!
//! A checkpoint is due when reading the log would take a start about as long as reading the zone. That bounds the time
//! to start, and keeps the cost of checkpoints in proportion to the changes, whatever the size of the fleet.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Instant;

use journal::{Entry, Retention};
use zone::Zone;

use crate::shared::Shared;

/// About how many bytes a node takes in the log.
const BYTES_PER_NODE: usize = 250;

/// A log this short is read in a few hundredths of a second.
const SHORTEST_LOG: usize = 4 << 20;

/// When checkpoints are written, and how much of the log is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Compaction {
    /// A checkpoint is also due after this many commits.
    pub checkpoint_every: Option<u64>,
    pub retention: Retention,
}

pub(crate) struct Checkpointer {
    every: Option<u64>,
    /// The bytes that have been logged since the last checkpoint was begun.
    bytes: usize,
    commits: u64,
    zones: SyncSender<Arc<Zone>>,
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Checkpointer {
    pub(crate) fn start(shared: Arc<Shared>, compaction: Compaction, log_bytes: usize) -> std::io::Result<Self> {
        // With no room in the channel, a zone is taken only while the thread is idle.
        let (zones, due) = sync_channel::<Arc<Zone>>(0);
        let stopping = Arc::new(AtomicBool::new(false));
        let is_stopping = stopping.clone();
        let thread = std::thread::Builder::new().name("checkpoints".into()).spawn(move || {
            due.into_iter().for_each(|zone| write(&shared, &zone, compaction.retention, &is_stopping))
        })?;
        Ok(Self { every: compaction.checkpoint_every, bytes: log_bytes, commits: 0, zones, stopping, thread })
    }

    /// Counts entries that were stored, and begins a checkpoint of the zone that they led to if one is due.
    pub(crate) fn count(&mut self, entries: &[Entry], earlier_bytes: usize, zone: &Arc<Zone>) {
        self.bytes += earlier_bytes + entries.iter().map(|entry| entry.changes.len()).sum::<usize>();
        self.commits += entries.len() as u64;
        let is_due = self.bytes >= SHORTEST_LOG.max(BYTES_PER_NODE * zone.nodes().len())
            || self.every.is_some_and(|every| self.commits >= every);
        if is_due && self.zones.try_send(zone.clone()).is_ok() {
            self.bytes = 0;
            self.commits = 0;
        }
    }

    pub(crate) fn stop(self) {
        self.stopping.store(true, Ordering::Relaxed);
        drop(self.zones);
        let _ = self.thread.join();
    }
}

/// Writes a checkpoint, and prunes the log. A failure loses nothing, since the log is still complete, and the next
/// checkpoint makes up for it.
fn write(shared: &Shared, zone: &Zone, retention: Retention, stopping: &AtomicBool) {
    let started = Instant::now();
    let revision = zone.revision();
    tracing::info!(revision, "checkpoint begun");
    let proceed = || if stopping.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    match shared.journal.checkpoint(zone, proceed).and_then(|()| shared.journal.prune(retention, shared.clock.now())) {
        Ok(()) if proceed().is_break() => {}
        Ok(()) => tracing::info!(revision, milliseconds = started.elapsed().as_millis() as u64, "checkpoint written"),
        Err(error) => tracing::warn!(revision, %error, "checkpoint failed"),
    }
}
