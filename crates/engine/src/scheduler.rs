//! Running each job at the start, when a commit concerns it, and when its next deadline comes.
//!
//! A pass finds its tasks on a snapshot, and hands them to the writer a few at a time, so that requests get in between.
//! A task that calls the provider does so between two commits, and several of those are under way at once.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use blobstore::BlobStore;
use futures_util::{StreamExt, TryStreamExt, stream};
use journal::Cause;
use parking_lot::MutexGuard;
use rules::jobs::{Job, Outcome, Scope, Task, WorkQueue, success_factor};
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;
use types::Timestamp;
use zone::{ChangeSet, Draft, Settings, Subject, Zone};

use crate::{Engine, EngineError, Failure, ServerRole};

/// A whole pass fails only if the store does, and that is not mended in a moment.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A busy zone wakes some jobs at every commit. With this between passes, each sees to many of those at once.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

const CALLS_AT_ONCE: usize = 8;

/// They share a write to the disk, and a request waits for no more than these.
const TASKS_AT_ONCE: usize = 8;

/// A routine that has every application to see to is in no hurry, so past the first few it leaves most of the time free.
const UNPACED_TASKS: usize = 100;
const BETWEEN_ROUTINE_TASKS: Duration = Duration::from_millis(1);

/// A pass leaves the rest to the next, which sees whether something more urgent has come up.
const CALLS_IN_A_PASS: usize = 32;

/// How often the agents of simulated hosts act, if anything has changed.
const STAND_IN_PAUSE: Duration = Duration::from_millis(500);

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
    work_queue: parking_lot::Mutex<WorkQueue>,
    /// One that rings during a pass is kept for the next, and many count as one.
    alarm: Notify,
    /// Held during a pass, so that a job never overlaps itself.
    turn: Mutex<()>,
    last: parking_lot::Mutex<Option<Pass>>,
}

impl Post {
    fn new(job: Job, settings: &Settings) -> Self {
        Self {
            work_queue: WorkQueue::new(job, settings).into(),
            alarm: Notify::new(),
            turn: Mutex::default(),
            last: None.into(),
        }
    }

    fn work_queue(&self) -> MutexGuard<'_, WorkQueue> {
        self.work_queue.lock()
    }
}

impl Jobs {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self(Job::all_in(settings).map(|job| (job, Post::new(job, settings))).collect())
    }

    pub(crate) fn wake_for(&self, zone: &Zone, changes: &ChangeSet) {
        self.0.values().filter(|post| post.work_queue().note(zone, changes)).for_each(|post| post.alarm.notify_one());
    }
}

impl Engine {
    /// Runs one pass of a job now, even if it is inactive, and returns when that is done.
    pub async fn run_job(&self, job: Job) -> Result<(), EngineError> {
        self.pass(job, true).await
    }

    pub fn last_pass(&self, job: Job) -> Option<Pass> {
        *self.shared.jobs.0.get(&job)?.last.lock()
    }

    async fn pass(&self, job: Job, by_hand: bool) -> Result<(), EngineError> {
        let post = self.shared.jobs.0.get(&job).ok_or(EngineError::Bug)?;
        let _turn = post.turn.lock().await;
        let started = Instant::now();
        let mut pass = Pass { at: self.now(), took: Duration::ZERO, done: 0, success_factor: 0.0 };
        let outcome =
            self.work(job, post, by_hand, &mut pass).await.inspect_err(|_| post.work_queue().look_at_everything());
        if by_hand || !job.is_inactive(&self.zone()) {
            *post.last.lock() = Some(Pass { took: started.elapsed(), ..pass });
        }
        outcome
    }

    async fn work(&self, job: Job, post: &Post, by_hand: bool, pass: &mut Pass) -> Result<(), EngineError> {
        let now = pass.at;
        let scope = if by_hand { Scope::Everything } else { post.work_queue().take(now) };
        let mut due_tasks = self.compute(move |zone| job.due_tasks(zone, scope, now, by_hand)).await?;
        post.work_queue().remember(&due_tasks);
        if job.makes_calls() && !by_hand {
            let rest = due_tasks.due.split_off(CALLS_IN_A_PASS.min(due_tasks.due.len()));
            rest.into_iter().for_each(|task| post.work_queue().revisit(task.subject));
        }
        let (mut failures, is_throttled) = (due_tasks.braked, &AtomicBool::new(false));
        let attempts = stream::iter(due_tasks.due).enumerate().map(|(position, task)| async move {
            if job.is_routine() && !by_hand && position >= UNPACED_TASKS {
                tokio::time::sleep(BETWEEN_ROUTINE_TASKS).await;
            }
            let outcome = match is_throttled.load(Ordering::Relaxed) {
                true => Ok(Outcome::Throttled),
                false => self.register(job, &task).await,
            };
            is_throttled.fetch_or(matches!(outcome, Ok(Outcome::Throttled)), Ordering::Relaxed);
            outcome.map(|outcome| (task.subject, outcome))
        });
        let at_once = if job.makes_calls() {
            CALLS_AT_ONCE
        } else if job.is_routine() && !job.is_light() {
            1
        } else {
            TASKS_AT_ONCE
        };
        let mut outcomes = attempts.buffer_unordered(at_once);
        while let Some((subject, outcome)) = outcomes.try_next().await? {
            match outcome {
                Outcome::Done => {
                    pass.done += 1;
                    continue;
                }
                Outcome::Failed(cause) => {
                    tracing::warn!(job = job.name(), %subject, cause, "a task failed, and will be tried again");
                    failures += 1;
                }
                _ => {}
            }
            // The next pass learns when to try again.
            post.work_queue().revisit(subject);
        }
        pass.success_factor = success_factor(pass.done + failures, failures);
        Ok(())
    }

    /// Does one task, with whatever calls it takes.
    async fn register(&self, job: Job, task: &Task) -> Result<Outcome, EngineError> {
        let mut outcome = if job.is_light() { Outcome::Surveys } else { Outcome::Continues };
        loop {
            outcome = match outcome {
                Outcome::Continues => self.step(job, task, move |draft, subject| job.perform(draft, subject)).await?,
                Outcome::Calls(call) => {
                    let answer = self.call_provider(&call).await?;
                    self.step(job, task, move |draft, subject| job.answer(draft, subject, &call, answer)).await?
                }
                Outcome::Balances(call) => {
                    let answer = self.call_balancers(&call).await?;
                    self.step(job, task, move |draft, subject| job.balanced(draft, subject, &call, answer)).await?
                }
                Outcome::Resolves(verification) => {
                    let found = self.look_up(verification.expected.keys().cloned().collect()).await;
                    self.step(job, task, move |draft, subject| job.resolved(draft, subject, *verification, &found))
                        .await?
                }
                Outcome::Erases(store, id) => {
                    self.shared.check_leading()?;
                    let is_real = !self.is_rehearsal();
                    let erase =
                        move |_: &_| if is_real { BlobStore::open(&store)?.delete(id.as_str()) } else { Ok(()) };
                    let erased = self.compute(erase).await?.map_err(|error| error.to_string());
                    self.step(job, task, move |draft, subject| job.erased(draft, subject, erased)).await?
                }
                Outcome::Surveys => {
                    let (subject, samples, now) = (task.subject.clone(), self.samples(), self.now());
                    let findings = self.compute(move |zone| job.plan(zone, &samples, &subject, now)).await?;
                    findings
                        .log
                        .iter()
                        .for_each(|line| tracing::info!(job = job.name(), subject = %task.subject, "{line}"));
                    self.step(job, task, move |draft, subject| job.conclude(draft, subject, findings)).await?
                }
                Outcome::Tallies => self.aggregate().await.map(|()| Outcome::Done)?,
                last => return Ok(last),
            };
        }
    }

    async fn step(
        &self,
        job: Job,
        Task { subject, reason }: &Task,
        step: impl FnOnce(&mut Draft, &Subject) -> Outcome + Send + 'static,
    ) -> Result<Outcome, EngineError> {
        let subject = subject.clone();
        let rule = move |draft: &mut Draft| Ok::<_, Infallible>(step(draft, &subject));
        match self.commit(Cause::new(job.name(), reason), rule).await {
            Ok(applied) => Ok(applied.value),
            Err(Failure::Engine(error)) => Err(error),
        }
    }
}

/// When a term ends, its jobs are cut off where they are, calls and all, as a crash would do.
pub(crate) async fn run_while_leading(engine: Engine) {
    loop {
        let term = engine.role_that(|role| matches!(role, ServerRole::Leading(_))).await;
        engine
            .shared
            .jobs
            .0
            .iter()
            .for_each(|(&job, post)| *post.work_queue() = WorkQueue::new(job, engine.zone().settings()));
        let mut tasks = start(&engine);
        engine.role_that(|role| *role != term).await;
        tasks.shutdown().await;
    }
}

fn start(engine: &Engine) -> JoinSet<()> {
    let mut tasks: JoinSet<()> = engine.shared.jobs.0.keys().map(|&job| keep_running(engine.clone(), job)).collect();
    if engine.shared.outside.supplier.as_ref().is_some_and(|supplier| supplier.is_simulated) {
        tasks.spawn(stand_in(engine.clone()));
    }
    tasks
}

async fn stand_in(engine: Engine) {
    loop {
        let revision = engine.zone().revision();
        let reporters = engine.compute(|zone| rules::stand_in::reporters(zone)).await.unwrap_or_default();
        let rule = move |draft: &mut Draft| {
            rules::stand_in::act(draft, &reporters);
            Ok::<_, Infallible>(())
        };
        if engine.commit(Cause::new("simulated agents", "ready, wipe and report"), rule).await.is_ok() {
            engine.passed(revision).await;
        }
        tokio::time::sleep(STAND_IN_PAUSE).await;
    }
}

async fn keep_running(engine: Engine, job: Job) {
    let Some(post) = engine.shared.jobs.0.get(&job) else { return };
    loop {
        match engine.pass(job, false).await {
            Ok(()) => {
                tokio::time::sleep(LEAST_PAUSE).await;
                let next = post.work_queue().next();
                let _ = tokio::time::timeout(next.since(engine.now()), post.alarm.notified()).await;
            }
            Err(error) => {
                tracing::warn!(job = job.name(), %error, "a pass failed, and will be tried again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
