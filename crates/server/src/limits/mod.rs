//! How much may be going on at once. Past a limit a caller is turned away at once, and told to come again.
//!
//! Each kind of work has slots of its own, so that none can starve another. Reports of health wait for theirs.

mod connections;

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::connections::{ConnectionLimiter, LONGEST_SILENCE};
use crate::error::ApiError;

const BODY_BYTES: usize = 256 << 20;

/// A share of a limit, which is released when it is dropped.
pub(crate) type Slot = OwnedSemaphorePermit;

/// The slots for one kind of work.
pub(crate) struct Pool {
    slots: Arc<Semaphore>,
    /// What the server is busy with when all slots are taken.
    full: String,
}

impl Pool {
    fn new(size: usize, what: &str) -> Self {
        Self { slots: Arc::new(Semaphore::new(size)), full: format!("{size} other {what}") }
    }

    pub(crate) fn take(&self) -> Result<Slot, ApiError> {
        self.take_many(1)
    }

    pub(crate) fn take_many(&self, count: usize) -> Result<Slot, ApiError> {
        let busy = |_| format!("the server is busy with {}, and nothing was changed; try again soon", self.full);
        let slot = self.slots.clone().try_acquire_many_owned(count.try_into().unwrap_or(u32::MAX));
        slot.map_err(busy).map_err(ApiError::unavailable)
    }

    pub(crate) async fn wait(&self) -> Result<Slot, ApiError> {
        self.slots.clone().acquire_owned().await.map_err(ApiError::internal)
    }
}

pub(crate) struct Limits {
    pub(crate) writes: Pool,
    /// When all agents report at once, no more reports than these slots are ahead of any other write.
    pub(crate) reports: Pool,
    queued_computations: Pool,
    computations: Pool,
    /// The work on assignments. When all agents ask at once, this limit leaves cores to other requests.
    pub(crate) assignments: Pool,
    /// The answers that hold much memory until their callers have read them.
    pub(crate) long_answers: Pool,
    /// Metrics have slots of their own, so that slow readers of lists cannot keep a scrape out.
    pub(crate) scrapes: Pool,
    /// Only admins take these slots, so no reader can keep a backup out.
    pub(crate) backups: Pool,
    pub(crate) event_streams: Pool,
    /// The events with many changes that are held until their readers have taken them.
    pub(crate) large_events: Pool,
    pub(crate) body_bytes: Pool,
    pub(crate) report_bytes: Pool,
}

impl Limits {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let bytes = || Pool {
            full: format!("{} MB of other large requests", BODY_BYTES >> 20),
            ..Pool::new(BODY_BYTES, "bytes")
        };
        Self {
            writes: Pool::new(256, "writes"),
            reports: Pool::new(32, "reports"),
            queued_computations: Pool::new(64, "slow reads"),
            computations: Pool::new(cores.max(4), "slow reads"),
            assignments: Pool::new(cores.div_ceil(2), "assignments"),
            long_answers: Pool::new(16, "long answers"),
            scrapes: Pool::new(4, "scrapes"),
            backups: Pool::new(2, "backups"),
            event_streams: Pool::new(256, "readers of events"),
            large_events: Pool::new(4, "large events"),
            body_bytes: bytes(),
            report_bytes: bytes(),
        }
    }

    /// A slot for a dry run, or for a read whose cost grows with the zone.
    pub(crate) async fn compute(&self) -> Result<Slot, ApiError> {
        let _queued = self.queued_computations.take()?;
        self.computations.wait().await
    }
}

/// Refuses a list in a request that is longer than one commit should take on.
pub(crate) fn check_length(what: &str, length: usize) -> Result<(), ApiError> {
    match length > api::LONGEST_LIST {
        true => Err(ApiError::bad_request(format!(
            "a request can have {} {what}, and this has {length}; send them in several",
            api::LONGEST_LIST
        ))),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_of_readers_keeps_a_backup_out() {
        let limits = Limits::new();
        let kinds = [&limits.scrapes, &limits.long_answers, &limits.event_streams];
        let _held = kinds.map(|kind| Vec::from_iter(std::iter::from_fn(|| kind.take().ok())));
        assert!(limits.backups.take().is_ok());
    }

    #[tokio::test]
    async fn while_writes_are_turned_away_a_report_still_has_a_slot() {
        let limits = Limits::new();
        let mut queued = Vec::from_iter(std::iter::from_fn(|| limits.writes.take().ok()));
        assert_eq!(queued.len(), 256);
        assert!(limits.writes.take().unwrap_err().body.message.contains("busy with 256 other writes"));
        assert!(limits.reports.wait().await.is_ok());
        queued.pop();
        assert!(limits.writes.take().is_ok());
    }
}
