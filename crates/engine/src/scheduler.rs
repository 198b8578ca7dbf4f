//! Running each job at the start, when a commit concerns it, and when its next deadline comes.
//!
//! A pass finds its tasks on a snapshot, and hands them to the writer one by one, so that requests get in between.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use journal::Cause;
use rules::jobs::{Docket, Job, Outcome, Scope, Task, success_factor};
use terms::Timestamp;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;
use zone::{ChangeSet, Draft, Zone};

use crate::{Engine, EngineError, Failure};

/// A whole pass fails only if the store does, and that is not mended in a moment.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A busy zone wakes some jobs at every commit. With this between passes, each sees to many of those at once.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

/// How a job's last pass went.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pass {
    pub at: Timestamp,
    pub took: Duration,
    pub done: usize,
    /// 1 if all that was due was done, and 0 if nothing was or the pass broke off.
    pub success_factor: f64,
}

pub(crate) struct Jobs(BTreeMap<Job, Post>);

struct Post {
    docket: std::sync::Mutex<Docket>,
    /// One that rings during a pass is kept for the next, and many count as one.
    alarm: Notify,
    /// Held during a pass, so that a job never overlaps itself.
    turn: Mutex<()>,
    last: std::sync::Mutex<Option<Pass>>,
}

impl Default for Jobs {
    fn default() -> Self {
        Self(Job::ALL.iter().map(|&job| (job, Post::new(job))).collect())
    }
}

impl Post {
    fn new(job: Job) -> Self {
        Self { docket: Docket::new(job).into(), alarm: Notify::new(), turn: Mutex::default(), last: None.into() }
    }

    fn docket(&self) -> MutexGuard<'_, Docket> {
        self.docket.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Jobs {
    pub(crate) fn wake_for(&self, zone: &Zone, changes: &ChangeSet) {
        self.0.values().filter(|post| post.docket().note(zone, changes)).for_each(|post| post.alarm.notify_one());
    }
}

impl Engine {
    /// Runs one pass of a job now, even if it is inactive, and returns when that is done.
    pub async fn run_job(&self, job: Job) -> Result<(), EngineError> {
        self.pass(job, true).await
    }

    pub fn last_pass(&self, job: Job) -> Option<Pass> {
        *self.shared.jobs.0.get(&job)?.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn pass(&self, job: Job, by_hand: bool) -> Result<(), EngineError> {
        let post = self.shared.jobs.0.get(&job).ok_or(EngineError::Bug)?;
        let _turn = post.turn.lock().await;
        let started = Instant::now();
        let mut pass = Pass { at: self.now(), took: Duration::ZERO, done: 0, success_factor: 0.0 };
        let outcome =
            self.work(job, post, by_hand, &mut pass).await.inspect_err(|_| post.docket().look_at_everything());
        if by_hand || !job.is_inactive(&self.zone()) {
            *post.last.lock().unwrap_or_else(PoisonError::into_inner) = Some(Pass { took: started.elapsed(), ..pass });
        }
        outcome
    }

    async fn work(&self, job: Job, post: &Post, by_hand: bool, pass: &mut Pass) -> Result<(), EngineError> {
        let now = pass.at;
        let scope = if by_hand { Scope::Everything } else { post.docket().take(now) };
        let agenda = self.study(move |zone| job.agenda(zone, scope, now, by_hand)).await?;
        post.docket().remember(&agenda);
        let mut failures = agenda.braked;
        for Task { subject, reason } in agenda.due {
            let task = move |draft: &mut Draft| Ok::<_, Infallible>((job.perform(draft, &subject), subject));
            match self.commit(Cause::new(job.name(), reason), task).await.map(|applied| applied.value) {
                Ok((Outcome::Done, _)) => pass.done += 1,
                Ok((Outcome::NoLongerDue, subject)) => post.docket().revisit(subject),
                Ok((Outcome::Failed(cause), subject)) => {
                    tracing::warn!(job = job.name(), %subject, cause, "a task failed, and will be tried again");
                    // The next pass learns when.
                    post.docket().revisit(subject);
                    failures += 1;
                }
                Err(Failure::Engine(error)) => return Err(error),
            }
        }
        pass.success_factor = success_factor(pass.done + failures, failures);
        Ok(())
    }
}

pub(crate) fn start(engine: &Engine) -> JoinSet<()> {
    Job::ALL.iter().map(|&job| keep_running(engine.clone(), job)).collect()
}

async fn keep_running(engine: Engine, job: Job) {
    let Some(post) = engine.shared.jobs.0.get(&job) else { return };
    loop {
        match engine.pass(job, false).await {
            Ok(()) => {
                tokio::time::sleep(LEAST_PAUSE).await;
                let next = post.docket().next();
                let _ = tokio::time::timeout(next.since(engine.now()), post.alarm.notified()).await;
            }
            Err(error) => {
                tracing::warn!(job = job.name(), %error, "a pass failed, and will be tried again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
