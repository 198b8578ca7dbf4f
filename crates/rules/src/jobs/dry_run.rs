//! Showing what a pass would do, as far as it gets without calling anything outside the zone.

use samples::Samples;
use types::{Location, SnapshotId, balancer, provider};
use zone::Draft;

use super::effect::{Addresses, DnsAnswers, PassPlan};
use super::error::JobError;
use super::job::{Job, Scope};
use super::runner::{Rule, Runtime, SnapshotWork, run_task_now};

/// Runs a whole pass of a job in one draft. Each task stops at its first call.
pub fn dry_run(job: Job, draft: &mut Draft, samples: &Samples) {
    for task in job.due_tasks(draft, Scope::Everything, draft.now(), true).due {
        run_task_now(&mut DryRun { draft, samples }, job, &task.subject);
    }
}

struct DryRun<'a> {
    draft: &'a mut Draft,
    samples: &'a Samples,
}

impl Runtime for DryRun<'_> {
    type Error = ();

    async fn commit<T>(&mut self, rule: Rule<T>) -> Result<T, ()> {
        Ok(rule(self.draft))
    }

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, ()> {
        Ok(planner(self.draft, self.samples, self.draft.now()))
    }

    async fn call_provider(&mut self, _: &provider::Call) -> Result<provider::Answer, ()> {
        Err(())
    }

    async fn call_balancers(&mut self, _: &balancer::Call) -> Result<balancer::Answer, ()> {
        Err(())
    }

    async fn look_up(&mut self, _: &Addresses) -> DnsAnswers {
        DnsAnswers::new()
    }

    async fn delete_file(&mut self, _: Location, _: SnapshotId) -> Result<Result<(), JobError>, ()> {
        Err(())
    }

    async fn aggregate_samples(&mut self) -> Result<(), ()> {
        Ok(())
    }
}
