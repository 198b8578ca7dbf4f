//! Running each job at the start, when a commit concerns it, and at the latest after its interval.

use std::collections::BTreeMap;
use std::time::Duration;

use rules::jobs::Job;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use zone::ChangeSet;

use crate::Engine;

/// A pass fails only if the store does, and that is not mended in a moment.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// One for each job. An alarm that rings during a pass is kept for the next, and many count as one.
pub(crate) struct Alarms(BTreeMap<Job, Notify>);

impl Default for Alarms {
    fn default() -> Self {
        Self(Job::ALL.iter().map(|&job| (job, Notify::new())).collect())
    }
}

impl Alarms {
    pub(crate) fn ring_for(&self, changes: &ChangeSet) {
        self.0.iter().filter(|(job, _)| job.is_woken_by(changes)).for_each(|(_, alarm)| alarm.notify_one());
    }
}

pub(crate) fn start(engine: &Engine) -> JoinSet<()> {
    Job::ALL.iter().map(|&job| keep_running(engine.clone(), job)).collect()
}

async fn keep_running(engine: Engine, job: Job) {
    let Some(alarm) = engine.shared.alarms.0.get(&job) else { return };
    loop {
        match engine.run_job(job, "routine pass").await {
            Ok(()) => drop(tokio::time::timeout(job.interval(), alarm.notified()).await),
            Err(error) => {
                tracing::warn!(job = job.name(), %error, "a job failed, and will be tried again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
