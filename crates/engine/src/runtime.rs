//! How a server carries out the effects of a job's task.

use blobstore::BlobStore;
use futures_util::future::BoxFuture;
use journal::Cause;
use rules::jobs::{
    self, Addresses, DnsAnswers, Job, JobError, PassPlan, Rule, Runtime, SnapshotWork, Task, TaskStatus,
};
use types::{Location, SnapshotId, balancer, provider};

use crate::{Engine, EngineError};

struct TaskRuntime {
    engine: Engine,
    job: Job,
    task: Task,
}

/// Does one task of a job, with all the commits and calls that it takes.
pub(crate) fn run_task(engine: &Engine, job: Job, task: Task) -> BoxFuture<'static, Result<TaskStatus, EngineError>> {
    let subject = task.subject.clone();
    let mut runtime = TaskRuntime { engine: engine.clone(), job, task };
    Box::pin(async move { jobs::run_task(&mut runtime, job, &subject).await })
}

impl Runtime for TaskRuntime {
    type Error = EngineError;

    async fn commit<T: Send + 'static>(&mut self, rule: Rule<T>) -> Result<T, EngineError> {
        self.engine.commit_infallible(Cause::new(self.job.name(), &self.task.reason), rule).await
    }

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, EngineError> {
        let samples = self.engine.samples();
        let now = self.engine.now();
        let plan = self.engine.compute(move |zone| planner(zone, &samples, now)).await?;
        plan.log.iter().for_each(|line| tracing::info!(job = self.job.name(), subject = %self.task.subject, "{line}"));
        Ok(plan)
    }

    async fn call_provider(&mut self, call: &provider::Call) -> Result<provider::Answer, EngineError> {
        self.engine.call_provider(call).await
    }

    async fn call_balancers(&mut self, call: &balancer::Call) -> Result<balancer::Answer, EngineError> {
        self.engine.call_balancers(call).await
    }

    async fn look_up(&mut self, expected: &Addresses) -> DnsAnswers {
        self.engine.look_up(expected.keys().cloned().collect()).await
    }

    async fn delete_file(&mut self, store: Location, id: SnapshotId) -> Result<Result<(), JobError>, EngineError> {
        self.engine.shared.check_leading()?;
        let is_real = !self.engine.is_rehearsal();
        let delete = move |_: &_| if is_real { BlobStore::open(&store)?.delete(id.as_str()) } else { Ok(()) };
        Ok(self.engine.compute(delete).await?.map_err(|error| JobError::Store(error.into())))
    }

    async fn aggregate_samples(&mut self) -> Result<(), EngineError> {
        self.engine.aggregate().await
    }
}
