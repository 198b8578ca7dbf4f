//! Carrying out the effects of a job's task, with hooks for a test that interferes.

use rules::jobs::{self, Addresses, DnsAnswers, Job, JobError, PassPlan, Rule, Runtime, SnapshotWork, TaskStatus};
use types::{Location, SnapshotId, balancer, provider};
use zone::Subject;

use super::World;

type BeforeCommit<'a> = &'a mut dyn FnMut(&mut World);

/// Answers a call in the provider's place. If it gives no answer, the task ends as if the server had crashed.
type Provider<'a> = &'a mut dyn FnMut(&mut World, &provider::Call) -> Option<provider::Answer>;

struct TaskRuntime<'a> {
    world: &'a mut World,
    before_commit: BeforeCommit<'a>,
    provider: Provider<'a>,
}

fn simulated_provider(world: &mut World, call: &provider::Call) -> Option<provider::Answer> {
    Some(world.cloud.answer(call, world.now))
}

impl World {
    pub(crate) fn run_task(&mut self, job: Job, subject: &Subject) -> TaskStatus {
        self.run_task_with_hook(job, subject, |_| {})
    }

    pub(crate) fn run_task_with_hook(
        &mut self,
        job: Job,
        subject: &Subject,
        mut before_commit: impl FnMut(&mut World),
    ) -> TaskStatus {
        let mut runtime =
            TaskRuntime { world: self, before_commit: &mut before_commit, provider: &mut simulated_provider };
        jobs::run_task_now(&mut runtime, job, subject).unwrap()
    }

    pub(crate) fn run_task_with_provider(
        &mut self,
        job: Job,
        subject: &Subject,
        mut provider: impl FnMut(&mut World, &provider::Call) -> Option<provider::Answer>,
    ) -> Option<TaskStatus> {
        let mut runtime = TaskRuntime { world: self, before_commit: &mut |_| {}, provider: &mut provider };
        jobs::run_task_now(&mut runtime, job, subject)
    }
}

impl Runtime for TaskRuntime<'_> {
    type Error = ();

    async fn commit<T>(&mut self, rule: Rule<T>) -> Result<T, ()> {
        (self.before_commit)(self.world);
        Ok(self.world.run(rule))
    }

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, ()> {
        Ok(planner(&self.world.zone, &self.world.samples, self.world.now))
    }

    async fn call_provider(&mut self, call: &provider::Call) -> Result<provider::Answer, ()> {
        (self.provider)(self.world, call).ok_or(())
    }

    async fn call_balancers(&mut self, call: &balancer::Call) -> Result<balancer::Answer, ()> {
        Ok(self.world.balancers.answer(call, self.world.now))
    }

    async fn look_up(&mut self, _: &Addresses) -> DnsAnswers {
        self.world.dns.iter().map(|(name, records)| (name.clone(), Ok(records.clone()))).collect()
    }

    async fn delete_file(&mut self, _: Location, _: SnapshotId) -> Result<Result<(), JobError>, ()> {
        Ok(Ok(()))
    }

    async fn aggregate_samples(&mut self) -> Result<(), ()> {
        let World { zone, samples, now, .. } = self.world;
        samples.clone().clusters().for_each(|cluster| rules::autoscaling::aggregate(zone, samples, cluster, *now));
        Ok(())
    }
}
