//! How the simulated server carries out the effects of a job's task. The server may crash between a call and its
//! answer.

use rules::autoscaling;
use rules::jobs::{self, Addresses, DnsAnswers, Job, JobError, PassPlan, Rule, Runtime, SnapshotWork, TaskStatus};
use types::{Location, SnapshotId, balancer, provider};
use zone::Subject;

use crate::events::Author;
use crate::server::Server;
use crate::simulation::Simulation;

struct Crashed;

struct TaskRuntime<'a> {
    simulation: &'a mut Simulation,
    job: Job,
}

impl Simulation {
    /// Does one task of a job. Returns `None` if the server crashed before the task ended.
    pub(crate) fn run_task(&mut self, job: Job, subject: &Subject) -> Option<TaskStatus> {
        jobs::run_task_now(&mut TaskRuntime { simulation: self, job }, job, subject)
    }

    fn crash_one_in(&mut self, calls: u64) -> Result<(), Crashed> {
        if self.now < self.faults_end && self.rng.one_in(calls) {
            self.crash();
            return Err(Crashed);
        }
        Ok(())
    }
}

impl Runtime for TaskRuntime<'_> {
    type Error = Crashed;

    async fn commit<T>(&mut self, rule: Rule<T>) -> Result<T, Crashed> {
        Ok(self.simulation.apply(Author::Job(self.job), rule))
    }

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, Crashed> {
        let Simulation { server, now, .. } = &self.simulation;
        Ok(planner(&server.zone, &server.samples, server.clock(*now)))
    }

    async fn call_provider(&mut self, call: &provider::Call) -> Result<provider::Answer, Crashed> {
        let answer = self.simulation.call(call);
        self.simulation.crash_one_in(self.simulation.calls_per_crash).map(|()| answer)
    }

    async fn call_balancers(&mut self, call: &balancer::Call) -> Result<balancer::Answer, Crashed> {
        let answer = self.simulation.balancers.answer(call, self.simulation.now);
        self.simulation.crash_one_in(20 * self.simulation.calls_per_crash).map(|()| answer)
    }

    /// Simulated DNS has every record at once.
    async fn look_up(&mut self, expected: &Addresses) -> DnsAnswers {
        let records = |addresses| Ok(balancer::Records { addresses, canonical: None });
        expected.clone().into_iter().map(|(name, addresses)| (name, records(addresses))).collect()
    }

    async fn delete_file(&mut self, _: Location, id: SnapshotId) -> Result<Result<(), JobError>, Crashed> {
        let snapshot = self.simulation.world.data.take_snapshot(&id);
        self.simulation.delete(snapshot, "it was deleted");
        Ok(Ok(()))
    }

    async fn aggregate_samples(&mut self) -> Result<(), Crashed> {
        let now = self.simulation.server.clock(self.simulation.now);
        let Server { zone, samples, .. } = &mut self.simulation.server;
        samples.clone().clusters().for_each(|cluster| autoscaling::aggregate(zone, samples, cluster, now));
        Ok(())
    }
}
