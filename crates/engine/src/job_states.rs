//! What the server keeps for each job between its passes.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::MutexGuard;
use rules::jobs::{Job, WorkQueue};
use tokio::sync::{Mutex, Notify};
use types::Timestamp;
use zone::{ChangeSet, Settings, Zone};

/// How a job's last pass went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pass {
    pub at: Timestamp,
    pub took: Duration,
    pub done: usize,
    /// 1 if all that was due was done, and 0 if nothing was or the pass broke off.
    pub success_factor: f64,
}

pub(crate) struct JobStates(pub(crate) BTreeMap<Job, JobState>);

pub(crate) struct JobState {
    pub(crate) work_queue: parking_lot::Mutex<WorkQueue>,
    /// One that rings during a pass is kept for the next, and many count as one.
    pub(crate) alarm: Notify,
    /// Held during a pass, so that a job never overlaps itself.
    pub(crate) turn: Mutex<()>,
    pub(crate) last: parking_lot::Mutex<Option<Pass>>,
}

impl JobState {
    fn new(job: Job, settings: &Settings) -> Self {
        Self {
            work_queue: WorkQueue::new(job, settings).into(),
            alarm: Notify::new(),
            turn: Mutex::default(),
            last: None.into(),
        }
    }

    pub(crate) fn work_queue(&self) -> MutexGuard<'_, WorkQueue> {
        self.work_queue.lock()
    }
}

impl JobStates {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self(Job::all_in(settings).map(|job| (job, JobState::new(job, settings))).collect())
    }

    pub(crate) fn wake_for(&self, zone: &Zone, changes: &ChangeSet) {
        self.0
            .values()
            .filter(|state| state.work_queue().note(zone, changes))
            .for_each(|state| state.alarm.notify_one());
    }
}
