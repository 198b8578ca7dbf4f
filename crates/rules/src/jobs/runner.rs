//! The one interpreter of effects. The server, the simulator and the tests each supply a [`Runtime`].

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use samples::Samples;
use types::provider::CloudError;
use types::{CloudErrorKind, Location, SnapshotId, Timestamp, balancer, provider};
use zone::{Draft, Subject, Zone};

use super::backoff;
use super::definition::{Action, Definition, Verdict};
use super::effect::{Acted, Addresses, DnsAnswers, Effect, PassPlan};
use super::error::JobError;
use super::job::Job;
use crate::deployment;

/// How long no call is made after a provider has asked for fewer. Providers count their limits by the second.
const THROTTLE_PAUSE: Duration = Duration::from_secs(1);

pub type Rule<T> = Box<dyn FnOnce(&mut Draft) -> T + Send>;

pub type SnapshotWork = Box<dyn FnOnce(&Zone, &Samples, Timestamp) -> PassPlan + Send>;

/// Everything outside the rules that a task can need.
#[expect(async_fn_in_trait, reason = "each caller knows its runtime's type, and so whether the futures are Send")]
pub trait Runtime {
    /// The reason why the runtime cannot go on at all, such as the loss of leadership.
    type Error;

    async fn commit<T: Send + 'static>(&mut self, rule: Rule<T>) -> Result<T, Self::Error>;

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, Self::Error>;

    async fn call_provider(&mut self, call: &provider::Call) -> Result<provider::Answer, Self::Error>;

    async fn call_balancers(&mut self, call: &balancer::Call) -> Result<balancer::Answer, Self::Error>;

    /// Looks up the names of these addresses.
    async fn look_up(&mut self, expected: &Addresses) -> DnsAnswers;

    async fn delete_file(&mut self, store: Location, id: SnapshotId) -> Result<Result<(), JobError>, Self::Error>;

    async fn aggregate_samples(&mut self) -> Result<(), Self::Error>;
}

#[derive(Debug)]
pub enum TaskStatus {
    Done,
    /// The zone has changed since the task was found.
    NoLongerDue,
    Failed(JobError),
    /// The provider has not finished.
    Postponed,
    /// The provider wants no more calls for now.
    Throttled,
}

/// The next effect to carry out, or the status with which the task has ended.
type Next = Result<Effect, TaskStatus>;

/// Does one task, with all the commits and calls that it takes.
pub async fn run_task<R: Runtime>(runtime: &mut R, job: Job, subject: &Subject) -> Result<TaskStatus, R::Error> {
    let job = job.definition();
    let mut next = Ok(match job.action {
        Action::InWriter(_) => Effect::Repeat,
        Action::OnSnapshot(planner) => Effect::Plan(planner),
    });
    loop {
        let task = Running { job, subject: subject.clone() };
        next = match next {
            Err(status) => return Ok(status),
            Ok(Effect::None) => Err(TaskStatus::Done),
            Ok(Effect::Repeat | Effect::NextStep) => runtime.commit(Box::new(move |draft| task.act(draft))).await?,
            Ok(Effect::CallProvider(call, take)) => {
                let answer = runtime.call_provider(&call).await?;
                runtime
                    .commit(Box::new(move |draft| task.step(draft, |draft, it| take(draft, it, &call, answer))))
                    .await?
            }
            Ok(Effect::CallBalancers(call, take)) => {
                let answer = runtime.call_balancers(&call).await?;
                runtime
                    .commit(Box::new(move |draft| task.step(draft, |draft, it| take(draft, it, &call, answer))))
                    .await?
            }
            Ok(Effect::LookUp(expected, take)) => {
                let answers = runtime.look_up(&expected).await;
                runtime.commit(Box::new(move |draft| task.step(draft, |draft, it| take(draft, it, &answers)))).await?
            }
            Ok(Effect::DeleteFile(store, id, forget)) => {
                let deleted = runtime.delete_file(store, id).await?;
                let take =
                    move |draft: &mut Draft, it: &Subject| deleted.map(|()| forget(draft, it)).map(|()| Effect::None);
                runtime.commit(Box::new(move |draft| task.step(draft, take))).await?
            }
            Ok(Effect::Plan(planner)) => {
                let subject = subject.clone();
                let plan =
                    runtime.plan(Box::new(move |zone, samples, now| planner(zone, samples, &subject, now))).await?;
                Err(runtime.commit(Box::new(move |draft| task.conclude(draft, plan))).await?)
            }
            Ok(Effect::AggregateSamples) => runtime.aggregate_samples().await.map(|()| Ok(Effect::None))?,
        };
    }
}

/// Does one task with a runtime that never waits. Returns `None` if the runtime could not go on.
pub fn run_task_now(runtime: &mut impl Runtime, job: Job, subject: &Subject) -> Option<TaskStatus> {
    match pin!(run_task(runtime, job, subject)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(status) => status.ok(),
        Poll::Pending => None,
    }
}

/// A task that is under way. Each method runs in the writer.
struct Running {
    job: &'static Definition,
    subject: Subject,
}

impl Running {
    fn is_due(&self, draft: &Draft) -> bool {
        matches!((self.job.judge)(draft, &self.subject, draft.now()), Verdict::Due(_))
    }

    /// Runs the job's action if the task is still due.
    fn act(&self, draft: &mut Draft) -> Next {
        let (Action::InWriter(act), true) = (self.job.action, self.is_due(draft)) else {
            return Err(TaskStatus::NoLongerDue);
        };
        let effect = self.step(draft, act)?;
        if let (Some(state), Subject::Node(_)) = (self.job.expires, &self.subject) {
            *draft.memory_mut().expired.entry(state).or_default() += 1;
        }
        Ok(effect)
    }

    /// Runs one step of the task. A step that fails changes nothing, and makes the job back off from this subject.
    fn step(&self, draft: &mut Draft, step: impl FnOnce(&mut Draft, &Subject) -> Acted) -> Next {
        let effect = draft.attempt(|draft| step(draft, &self.subject)).map_err(|error| self.fail(draft, error))?;
        if matches!(effect, Effect::None | Effect::NextStep) {
            backoff::clear(self.job, draft, &self.subject);
        }
        match effect {
            // The zone as a whole is always due, so a pass asks about it only once.
            Effect::NextStep if self.subject == Subject::Zone => Ok(Effect::None),
            Effect::NextStep => match self.act(draft) {
                Err(TaskStatus::NoLongerDue) => Ok(Effect::None),
                next => next,
            },
            effect => Ok(effect),
        }
    }

    fn fail(&self, draft: &mut Draft, error: JobError) -> TaskStatus {
        match error {
            JobError::Cloud(CloudError { kind: CloudErrorKind::Throttled, .. }) => {
                draft.memory_mut().cloud_mut().quiet_until = draft.now() + THROTTLE_PAUSE;
                TaskStatus::Throttled
            }
            JobError::Cloud(CloudError { kind: CloudErrorKind::NotReady, message }) => {
                backoff::extend(self.job, draft, &self.subject, message, false);
                TaskStatus::Postponed
            }
            error => {
                backoff::extend(self.job, draft, &self.subject, error.to_string(), true);
                if let Subject::Application(id) = &self.subject {
                    deployment::note_attempt(draft, id);
                }
                TaskStatus::Failed(error)
            }
        }
    }

    /// Applies a plan. A failure causes no backoff, since the next pass makes a new plan.
    fn conclude(&self, draft: &mut Draft, plan: PassPlan) -> TaskStatus {
        if !self.is_due(draft) {
            return TaskStatus::NoLongerDue;
        }
        let concluded = (plan.conclusion)(draft).map(|()| backoff::clear(self.job, draft, &self.subject));
        concluded.map_or_else(TaskStatus::Failed, |()| TaskStatus::Done)
    }
}
