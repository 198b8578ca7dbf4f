//! Running each job at the start, when a commit concerns it, and when its next deadline comes.
//!
//! A pass finds its tasks on a snapshot, and hands them to the writer a few at a time, so that requests get in between.
//! A task that calls the provider does so between two commits, and several such tasks are under way at once.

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

/// A busy zone wakes some jobs at every commit. With this pause between passes, each pass handles many commits at once.
const LEAST_PAUSE: Duration = Duration::from_millis(100);

/// Tasks that run together share a write to the disk, and a request waits for no more than this many.
const TASKS_AT_ONCE: usize = 8;

/// A routine job that visits every application is in no hurry, so after this many tasks it leaves most of the time
/// free.
const UNPACED_TASKS: usize = 100;
const BETWEEN_ROUTINE_TASKS: Duration = Duration::from_millis(1);

/// A pass leaves any further calls to the next pass, which sees whether something more urgent has come up.
const CALLS_IN_A_PASS: usize = 32;

/// How often the agents of simulated hosts act, if anything has changed.
const SIMULATED_AGENT_PAUSE: Duration = Duration::from_millis(500);

impl Engine {
    /// Runs one pass of a job now, even if it is inactive, and returns when that is done.
    pub async fn run_job(&self, job: Job) -> Result<(), EngineError> {
        self.pass(job, true).await
    }

    pub fn last_pass(&self, job: Job) -> Option<Pass> {
        *self.shared.jobs.get(&job)?.last.lock()
    }

    async fn pass(&self, job: Job, by_hand: bool) -> Result<(), EngineError> {
        let state = self.shared.jobs.get(&job).ok_or(EngineError::Bug)?;
        let _running = state.running.lock().await;
        let started = Instant::now();
        let mut pass = Pass { at: self.now(), took: Duration::ZERO, done: 0, success_factor: 0.0 };
        let outcome = self.work(job, state, by_hand, &mut pass).await;
        if outcome.is_err() {
            state.work_queue.lock().look_at_everything();
        }
        if by_hand || !job.is_inactive(&self.zone()) {
            *state.last.lock() = Some(Pass { took: started.elapsed(), ..pass });
        }
        outcome
    }

    async fn work(&self, job: Job, state: &JobState, by_hand: bool, pass: &mut Pass) -> Result<(), EngineError> {
        let now = pass.at;
        let scope = if by_hand { Scope::Everything } else { state.work_queue.lock().take(now) };
        let mut due_tasks = self.compute(move |zone| job.due_tasks(zone, scope, now, by_hand)).await?;
        state.work_queue.lock().remember(&due_tasks);
        if job.makes_calls() && !by_hand {
            let rest = due_tasks.due.split_off(CALLS_IN_A_PASS.min(due_tasks.due.len()));
            rest.into_iter().for_each(|task| state.work_queue.lock().revisit(task.subject));
        }
        let mut failures = due_tasks.blocked;
        let is_throttled = &AtomicBool::new(false);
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
            state.work_queue.lock().revisit(subject);
        }
        pass.success_factor = if failures == 0 { 1.0 } else { pass.done as f64 / (pass.done + failures) as f64 };
        Ok(())
    }
}

/// When a term ends, its jobs are cut off where they are, calls and all, as a crash would do.
pub(crate) async fn run_while_leading(engine: Engine) {
    loop {
        let term = engine.wait_for_role(|role| matches!(role, ServerRole::Leading(_))).await;
        for (&job, state) in &engine.shared.jobs {
            *state.work_queue.lock() = WorkQueue::new(job, engine.zone().settings());
        }
        let mut tasks = start(&engine);
        engine.wait_for_role(|role| *role != term).await;
        tasks.shutdown().await;
    }
}

fn start(engine: &Engine) -> JoinSet<()> {
    let mut tasks: JoinSet<()> = engine.shared.jobs.keys().map(|&job| keep_running(engine.clone(), job)).collect();
    if engine.shared.services.host_provider.as_ref().is_some_and(|host_provider| host_provider.is_simulated) {
        tasks.spawn(simulate_agents(engine.clone()));
    }
    tasks
}

async fn simulate_agents(engine: Engine) {
    loop {
        let revision = engine.zone().revision();
        let reporters = engine.compute(|zone| rules::stand_in::reporters(zone)).await.unwrap_or_default();
        let rule = move |draft: &mut Draft| rules::stand_in::act(draft, &reporters);
        if engine.commit_infallible(Cause::new("simulated agents", "ready, wipe and report"), rule).await.is_ok() {
            engine.passed(revision).await;
        }
        tokio::time::sleep(SIMULATED_AGENT_PAUSE).await;
    }
}

async fn keep_running(engine: Engine, job: Job) {
    let Some(state) = engine.shared.jobs.get(&job) else { return };
    loop {
        match engine.pass(job, false).await {
            Ok(()) => {
                tokio::time::sleep(LEAST_PAUSE).await;
                let next = state.work_queue.lock().next();
                let _ = tokio::time::timeout(next.since(engine.now()), state.wakeup.notified()).await;
            }
            Err(error) => {
                tracing::warn!(job = job.name(), %error, "a pass failed, and will be tried again");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}
