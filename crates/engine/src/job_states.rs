//! What the server keeps for each job between its passes.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use rules::jobs::{Job, WorkQueue};
use tokio::sync::Notify;
use types::Timestamp;
use zone::{ChangeSet, Settings, Zone};

/// How a job's last pass went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pass {
    pub at: Timestamp,
    pub took: Duration,
    pub done: usize,
    /// The factor is 1 if all that was due was done, and 0 if nothing was done or the pass broke off.
    pub success_factor: f64,
}

pub(crate) type JobStates = BTreeMap<Job, JobState>;

pub(crate) struct JobState {
    pub(crate) work_queue: Mutex<WorkQueue>,
    /// A wakeup that comes during a pass is kept for the next pass, and many wakeups count as one.
    pub(crate) wakeup: Notify,
    /// This lock is held during a pass, so that a job never overlaps itself.
    pub(crate) running: tokio::sync::Mutex<()>,
    pub(crate) last: Mutex<Option<Pass>>,
}

impl JobState {
    pub(crate) fn new(job: Job, settings: &Settings) -> Self {
        let work_queue = WorkQueue::new(job, settings).into();
        Self { work_queue, wakeup: Notify::new(), running: ().into(), last: None.into() }
    }

    /// Queues the subjects that a commit concerns, and wakes the job if there are any.
    pub(crate) fn wake_for(&self, zone: &Zone, changes: &ChangeSet) {
        if self.work_queue.lock().note(zone, changes) {
            self.wakeup.notify_one();
        }
    }
}
