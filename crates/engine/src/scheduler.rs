//! Running each job at the start, when a commit concerns it, and when its next deadline comes.
//!
//! A pass finds its tasks on a snapshot, and hands them to the writer a few at a time, so that requests get in between.
//! A task that calls the provider does so between two commits, and several of those are under way at once.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use journal::Cause;
use rules::jobs::{Job, Scope, TaskStatus, WorkQueue};
use tokio::task::JoinSet;
use zone::Draft;

use crate::job_states::{JobState, Pass};
use crate::runtime::run_task;
use crate::{Engine, EngineError, ServerRole};

/// A whole pass fails only if the store does, and that is not mended in a moment.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A busy zone wakes some jobs at every commit. With this between passes, each sees to many of those at once.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

/// They share a write to the disk, and a request waits for no more than these.
const TASKS_AT_ONCE: usize = 8;

/// A routine that has every application to see to is in no hurry, so past the first few it leaves most of the time free.
const UNPACED_TASKS: usize = 100;
const BETWEEN_ROUTINE_TASKS: Duration = Duration::from_millis(1);

/// A pass leaves the rest to the next, which sees whether something more urgent has come up.
const CALLS_IN_A_PASS: usize = 32;

/// How often the agents of simulated hosts act, if anything has changed.
const STAND_IN_PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    /// Runs one pass of a job now, even if it is inactive, and returns when that is done.
    pub async fn run_job(&self, job: Job) -> Result<(), EngineError> {
        self.pass(job, true).await
    }

    pub fn last_pass(&self, job: Job) -> Option<Pass> {
        *self.shared.jobs.0.get(&job)?.last.lock()
    }

    async fn pass(&self, job: Job, by_hand: bool) -> Result<(), EngineError> {
        let state = self.shared.jobs.0.get(&job).ok_or(EngineError::Bug)?;
        let _turn = state.turn.lock().await;
        let started = Instant::now();
        let mut pass = Pass { at: self.now(), took: Duration::ZERO, done: 0, success_factor: 0.0 };
        let outcome =
            self.work(job, state, by_hand, &mut pass).await.inspect_err(|_| state.work_queue().look_at_everything());
        if by_hand || !job.is_inactive(&self.zone()) {
            *state.last.lock() = Some(Pass { took: started.elapsed(), ..pass });
        }
        outcome
    }

    async fn work(&self, job: Job, state: &JobState, by_hand: bool, pass: &mut Pass) -> Result<(), EngineError> {
        let now = pass.at;
        let scope = if by_hand { Scope::Everything } else { state.work_queue().take(now) };
        let mut due_tasks = self.compute(move |zone| job.due_tasks(zone, scope, now, by_hand)).await?;
        state.work_queue().remember(&due_tasks);
        if job.makes_calls() && !by_hand {
            let rest = due_tasks.due.split_off(CALLS_IN_A_PASS.min(due_tasks.due.len()));
            rest.into_iter().for_each(|task| state.work_queue().revisit(task.subject));
        }
        let (mut failures, is_throttled) = (due_tasks.blocked, &AtomicBool::new(false));
        let attempts = stream::iter(due_tasks.due).enumerate().map(|(position, task)| async move {
            if job.is_routine() && !by_hand && position >= UNPACED_TASKS {
                tokio::time::sleep(BETWEEN_ROUTINE_TASKS).await;
            }
            let subject = task.subject.clone();
            let outcome = match is_throttled.load(Ordering::Relaxed) {
                true => Ok(TaskStatus::Throttled),
                false => run_task(self, job, task).await,
            };
            is_throttled.fetch_or(matches!(outcome, Ok(TaskStatus::Throttled)), Ordering::Relaxed);
            outcome.map(|outcome| (subject, outcome))
        });
        // A routine job that works in the writer takes one task at a time, so that it delays no request for long.
        let at_once = if job.is_routine() && !job.works_on_snapshot() { 1 } else { TASKS_AT_ONCE };
        let mut outcomes = attempts.buffer_unordered(at_once);
        while let Some((subject, outcome)) = outcomes.try_next().await? {
            match outcome {
                TaskStatus::Done => {
                    pass.done += 1;
                    continue;
                }
                TaskStatus::Failed(error) => {
                    tracing::warn!(job = job.name(), %subject, cause = %error, "a task failed, and will be tried again");
                    failures += 1;
                }
                _ => {}
            }
            // The next pass learns when to try again.
            state.work_queue().revisit(subject);
        }
        pass.success_factor = if failures == 0 { 1.0 } else { pass.done as f64 / (pass.done + failures) as f64 };
        Ok(())
    }
}

/// When a term ends, its jobs are cut off where they are, calls and all, as a crash would do.
pub(crate) async fn run_while_leading(engine: Engine) {
    loop {
        let term = engine.wait_for_role(|role| matches!(role, ServerRole::Leading(_))).await;
        engine
            .shared
            .jobs
            .0
            .iter()
            .for_each(|(&job, state)| *state.work_queue() = WorkQueue::new(job, engine.zone().settings()));
        let mut tasks = start(&engine);
        engine.wait_for_role(|role| *role != term).await;
        tasks.shutdown().await;
    }
}

fn start(engine: &Engine) -> JoinSet<()> {
    let mut tasks: JoinSet<()> = engine.shared.jobs.0.keys().map(|&job| keep_running(engine.clone(), job)).collect();
    if engine.shared.services.host_provider.as_ref().is_some_and(|host_provider| host_provider.is_simulated) {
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
    let Some(state) = engine.shared.jobs.0.get(&job) else { return };
    loop {
        match engine.pass(job, false).await {
            Ok(()) => {
                tokio::time::sleep(LEAST_PAUSE).await;
                let next = state.work_queue().next();
                let _ = tokio::time::timeout(next.since(engine.now()), state.alarm.notified()).await;
            }
            Err(error) => {
                tracing::warn!(job = job.name(), %error, "a pass failed, and will be tried again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
