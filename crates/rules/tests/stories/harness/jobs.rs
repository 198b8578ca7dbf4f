//! Time passing, nodes reporting, and jobs running by themselves.

use std::time::Duration;

use rules::health::Report;
use rules::jobs::{Job, Scope, TaskStatus, Verdict};
use rules::{flags, health_reports, operations, orchestrator};
use types::{Agent, Hostname, NodeType, Timestamp};
use zone::{FlagData, FlagRule, Subject, Zone};

use super::{Cluster, World, all, child, machine, the};

#[track_caller]
pub(crate) fn job(name: &str) -> Job {
    Job::named(name).unwrap()
}

pub(crate) const HOUR: u64 = 60;
pub(crate) const DAY: u64 = 24 * HOUR;

pub(crate) const DRAINED: Report =
    Report { up: true, error: None, caught_up: true, safe_to_stop: true, drained: true, role: None, ..Report::HEALTHY };
pub(crate) const BEHIND: Report = Report {
    up: true,
    error: None,
    caught_up: false,
    safe_to_stop: true,
    drained: false,
    role: None,
    ..Report::HEALTHY
};

impl Cluster {
    pub(crate) fn managed(self) -> Self {
        self.with(|it| it.disruption.reports_health = true)
    }

    pub(crate) fn copies(self, copies: &str) -> Self {
        self.with(|it| it.disruption.copies = Some(the(copies)))
    }

    /// The cluster reports its health, and every node has all its data.
    pub(crate) fn replicated(self) -> Self {
        self.managed().copies("all")
    }

    pub(crate) fn quorum(self) -> Self {
        self.with(|it| it.disruption.quorum = true)
    }
}

impl World {
    /// Makes these nodes send this report from now on.
    #[track_caller]
    pub(crate) fn hear(&mut self, hostnames: &str, report: Report) {
        for hostname in all::<Hostname, Vec<_>>(hostnames) {
            self.attempt(|draft| health_reports::report(draft, &hostname, report.clone(), Timestamp::NEVER)).unwrap();
        }
    }

    /// Runs the jobs as the scheduler would, until none has anything left to do.
    #[track_caller]
    pub(crate) fn settle(&mut self) {
        for _ in 0..50 {
            let revision = self.zone.revision();
            // Jobs that only the clock wakes run only when a story says so.
            let routines = [
                "NodeRebooter",
                "SwitchRebalancer",
                "Rebalancer",
                "HostConsolidator",
                "SpareCapacityMaintainer",
                "NodeMetricsDbMaintainer",
                "AutoscalingMaintainer",
                "ScalingSuggestionsMaintainer",
            ]
            .map(job);
            for job in Job::all_in(self.zone.settings()).filter(|job| !routines.contains(job)) {
                self.pass_until_throttled(job);
            }
            if self.zone.revision() == revision {
                return;
            }
        }
        panic!("the jobs never come to rest");
    }

    /// One pass as the scheduler would make it.
    #[track_caller]
    pub(crate) fn pass_until_throttled(&mut self, job: Job) {
        let tasks = job.due_tasks(&self.zone, Scope::Everything, self.now, false).due;
        let _ = tasks.iter().find(|task| matches!(self.run_task(job, &task.subject), TaskStatus::Throttled));
    }

    /// Runs one pass by hand, even if the job is in backoff or inactive. Returns the number of tasks done.
    #[track_caller]
    pub(crate) fn pass(&mut self, job: Job) -> usize {
        let tasks = job.due_tasks(&self.zone, Scope::Everything, self.now, true).due.into_iter();
        tasks.filter(|task| matches!(self.run_task(job, &task.subject), TaskStatus::Done)).count()
    }

    /// Time passes, and no job runs.
    pub(crate) fn skip_minutes(&mut self, minutes: u64) {
        self.now = self.now + Duration::from_mins(minutes);
    }

    #[track_caller]
    pub(crate) fn set_flag(&mut self, id: &str, value: serde_json::Value) {
        let data =
            FlagData { rules: vec![FlagRule { conditions: Vec::new(), value: Some(value) }], ..FlagData::default() };
        self.attempt(|draft| flags::set(draft, &the(id), data, false, Job::exists)).unwrap();
    }

    /// Config servers `cfg1` and on, each on a host `box1` and on.
    #[track_caller]
    pub(crate) fn add_config_servers(&mut self, numbers: impl IntoIterator<Item = u32>) {
        for number in numbers {
            let host = format!("box{number}");
            let server = format!("cfg{number}");
            let address = format!("10.1.0.{number}");
            self.commission([
                machine(&host, NodeType::ConfigHost, &address),
                child(&server, NodeType::Config, &host, ""),
            ]);
        }
    }

    #[track_caller]
    pub(crate) fn wait_minutes(&mut self, minutes: u64) {
        self.skip_minutes(minutes);
        self.settle();
    }

    #[track_caller]
    pub(crate) fn has_os(&mut self, hostnames: &str, version: &str) {
        hostnames
            .split_whitespace()
            .for_each(|host| self.patch(host, |it| it.os_version = Some(Some(the(version)))).unwrap());
    }

    /// The server starts again, with only what it had stored.
    pub(crate) fn restart(&mut self) {
        self.zone = Zone::new(self.zone.settings().clone(), self.zone.records()).started_at(self.now);
    }

    #[track_caller]
    pub(crate) fn retire(&mut self, hostnames: &str) {
        self.attempt(|draft| operations::retire(draft, &all::<_, Vec<_>>(hostnames), true)).unwrap();
        self.settle();
    }

    /// Asks the gate for a suspension, and returns the gate's reason if it refuses.
    pub(crate) fn ask(&mut self, hostnames: &str) -> Result<(), String> {
        self.attempt(|draft| orchestrator::suspend(draft, &all::<_, Vec<_>>(hostnames), Agent::NodeAdmin))
            .map_err(|denial| denial.to_string())
    }

    #[track_caller]
    pub(crate) fn resume(&mut self, hostname: &str) {
        self.attempt(|draft| orchestrator::resume(draft, &the(hostname), Agent::NodeAdmin)).unwrap();
    }

    /// All that `status` shows as waiting.
    pub(crate) fn stuck(&self) -> String {
        super::spaced(rules::explain::stuck(&self.zone, self.now).into_iter().map(|waiting| waiting.wait.obstacle))
    }

    /// Why a job leaves a node alone, in the words that `explain` uses.
    #[track_caller]
    pub(crate) fn obstacle(&self, job: Job, hostname: &str) -> String {
        match job.verdict(&self.zone, &Subject::Node(the(hostname)), self.now) {
            Verdict::Waits(wait) => wait.obstacle.to_string(),
            _ => panic!("{} is not waiting with {hostname}", job.name()),
        }
    }
}
