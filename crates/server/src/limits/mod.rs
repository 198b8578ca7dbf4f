//! How much may be going on at once. Past a limit a caller is turned away at once, and told to come again.
//!
//! Each kind of work has places of its own, so that none can starve another. Reports of health wait for theirs.

mod connections;

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) use self::connections::{ConnectionLimiter, LONGEST_SILENCE};
use crate::error::Refusal;

const QUEUED_WRITES: usize = 256;

/// When all agents come at once, no more than these are ahead of any other write.
const QUEUED_REPORTS: usize = 32;

const QUEUED_STUDIES: usize = 64;
const LONG_ANSWERS: usize = 16;
const SCRAPES: usize = 4;
const BACKUPS: usize = 2;
const EVENT_STREAMS: usize = 256;
const LARGE_EVENTS: usize = 4;
const BODY_BYTES: usize = 256 << 20;

/// It is given up when it is dropped.
pub(crate) type Slot = OwnedSemaphorePermit;

pub(crate) struct Limits {
    writes: Arc<Semaphore>,
    reports: Arc<Semaphore>,
    queued_computations: Arc<Semaphore>,
    computations: Arc<Semaphore>,
    assignments: Arc<Semaphore>,
    long_answers: Arc<Semaphore>,
    scrapes: Arc<Semaphore>,
    backups: Arc<Semaphore>,
    event_streams: Arc<Semaphore>,
    large_events: Arc<Semaphore>,
    body_bytes: Arc<Semaphore>,
    report_bytes: Arc<Semaphore>,
}

fn take(places: &Arc<Semaphore>, count: usize, what: impl FnOnce() -> String) -> Result<Slot, Refusal> {
    let busy = |_| {
        Refusal::unavailable(format!("the server is busy with {}, and nothing was changed; try again soon", what()))
    };
    places.clone().try_acquire_many_owned(count.try_into().unwrap_or(u32::MAX)).map_err(busy)
}

async fn wait_for(places: &Arc<Semaphore>) -> Result<Slot, Refusal> {
    places.clone().acquire_owned().await.map_err(Refusal::internal)
}

impl Limits {
    pub(crate) fn new() -> Self {
        let (cores, places) =
            (std::thread::available_parallelism().map_or(1, usize::from), |count| Arc::new(Semaphore::new(count)));
        Self {
            writes: places(QUEUED_WRITES),
            reports: places(QUEUED_REPORTS),
            queued_computations: places(QUEUED_STUDIES),
            computations: places(cores.max(4)),
            assignments: places(cores.div_ceil(2)),
            long_answers: places(LONG_ANSWERS),
            scrapes: places(SCRAPES),
            backups: places(BACKUPS),
            event_streams: places(EVENT_STREAMS),
            large_events: places(LARGE_EVENTS),
            body_bytes: places(BODY_BYTES),
            report_bytes: places(BODY_BYTES),
        }
    }

    pub(crate) fn write(&self) -> Result<Slot, Refusal> {
        take(&self.writes, 1, || format!("{QUEUED_WRITES} other writes"))
    }

    pub(crate) async fn report(&self) -> Result<Slot, Refusal> {
        wait_for(&self.reports).await
    }

    /// For a dry run, or a read whose cost grows with the zone.
    pub(crate) async fn compute(&self) -> Result<Slot, Refusal> {
        let _queued = take(&self.queued_computations, 1, || format!("{QUEUED_STUDIES} other slow reads"))?;
        wait_for(&self.computations).await
    }

    /// For working out what an agent is to be told. When all of them ask at once, this leaves cores to other requests.
    pub(crate) async fn assignment(&self) -> Result<Slot, Refusal> {
        wait_for(&self.assignments).await
    }

    /// For an answer that holds much memory until its caller has read it.
    pub(crate) fn long_answer(&self) -> Result<Slot, Refusal> {
        take(&self.long_answers, 1, || format!("{LONG_ANSWERS} other long answers"))
    }

    /// For metrics, which slow readers of lists must not keep out.
    pub(crate) fn scrape(&self) -> Result<Slot, Refusal> {
        take(&self.scrapes, 1, || format!("{SCRAPES} other scrapes"))
    }

    /// Only admins take these places, so no reader can keep a backup out.
    pub(crate) fn backup(&self) -> Result<Slot, Refusal> {
        take(&self.backups, 1, || format!("{BACKUPS} other backups"))
    }

    pub(crate) fn event_stream(&self) -> Result<Slot, Refusal> {
        take(&self.event_streams, 1, || format!("{EVENT_STREAMS} other readers of events"))
    }

    /// For holding an event with many changes until its reader has taken it.
    pub(crate) async fn large_event(&self) -> Result<Slot, Refusal> {
        wait_for(&self.large_events).await
    }

    pub(crate) fn body(&self, bytes: usize, is_report: bool) -> Result<Slot, Refusal> {
        let places = if is_report { &self.report_bytes } else { &self.body_bytes };
        take(places, bytes, || format!("{} MB of other large requests", BODY_BYTES >> 20))
    }
}

/// Refuses a list in a request that is longer than one commit should take on.
pub(crate) fn check_length(what: &str, length: usize) -> Result<(), Refusal> {
    match length > api::LONGEST_LIST {
        true => Err(Refusal::bad_request(format!(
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
        let kinds = [Limits::scrape, Limits::long_answer, Limits::event_stream];
        let _held = kinds.map(|kind| Vec::from_iter(std::iter::from_fn(|| kind(&limits).ok())));
        assert!(limits.backup().is_ok());
    }

    #[tokio::test]
    async fn while_writes_are_turned_away_a_report_still_has_a_place() {
        let limits = Limits::new();
        let mut queued = Vec::from_iter(std::iter::from_fn(|| limits.write().ok()));
        assert_eq!(queued.len(), QUEUED_WRITES);
        assert!(limits.write().unwrap_err().body.message.contains("busy with 256 other writes"));
        assert!(limits.report().await.is_ok());
        queued.pop();
        assert!(limits.write().is_ok());
    }
}
