//! The work that a zone does by itself.
//!
//! A job is one [`Definition`]: when it is enabled, what triggers it, which subjects it looks at, its verdict on a
//! subject, and its action. A job is never told why it runs. It looks at the zone, so a routine pass and the first pass
//! after a crash are the same.
//!
//! A pass finds its [`DueTasks`] on a snapshot. [`run_task`] then does each task, and judges it again in the commit
//! that acts on it. `explain` and `status` ask for the same verdicts, so they cannot disagree with what is done.

mod autoscalers;
mod backoff;
mod balancers;
mod cloud;
mod definition;
mod dry_run;
mod effect;
mod elector;
mod error;
mod expirers;
mod failer;
mod job;
mod obstacle;
mod os_upgrades;
mod provisioner;
mod rebalancers;
mod rebooter;
mod redeployers;
mod relocator;
mod retired;
mod rotator;
mod runner;
mod snapshot_expirer;
mod spare_capacity;
mod tracker;
mod trigger;
mod work_queue;

pub use self::cloud::losses::losing;
pub use self::cloud::sweep::{adopt, release};
use self::definition::Definition;
pub use self::definition::Verdict;
pub use self::dry_run::dry_run;
pub use self::effect::{Addresses, DnsAnswers, PassPlan};
pub use self::error::{JobError, StrayError};
pub use self::job::{DueTasks, Job, Scope, Task};
pub use self::obstacle::{Losing, Obstacle, RelocationWait, Wait};
pub use self::runner::{Rule, Runtime, SnapshotWork, TaskStatus, run_task, run_task_now};
pub use self::work_queue::WorkQueue;

impl Job {
    /// The job that replaces nodes which are down.
    pub(crate) fn failer() -> Option<Self> {
        Self::named(failer::JOB.name)
    }
}

/// Every job. The order is that of `noderepo jobs`, and follows the flow of work from one job to the next.
static REGISTRY: &[&Definition] = &[
    &tracker::JOB,
    &elector::JOB,
    &provisioner::JOB,
    &failer::JOB,
    &redeployers::EXPEDITED,
    &relocator::JOB,
    &retired::JOB,
    &redeployers::PERIODIC,
    &expirers::RESERVED,
    &expirers::INACTIVE,
    &expirers::FAILED,
    &expirers::DIRTY,
    &expirers::PROVISIONED,
    &expirers::DEPROVISIONED,
    &os_upgrades::JOB,
    &rebooter::JOB,
    &rotator::JOB,
    &snapshot_expirer::JOB,
    &autoscalers::AGGREGATING,
    &autoscalers::SCALING,
    &autoscalers::SUGGESTING,
    &rebalancers::SPREADING,
    &rebalancers::PACKING,
    &spare_capacity::JOB,
    &balancers::POOLING,
    &balancers::EXPIRING,
    &balancers::MAINTAINING,
    &cloud::orders::JOB,
    &cloud::capacity::JOB,
    &cloud::returns::JOB,
    &cloud::events::JOB,
    &cloud::disks::JOB,
    &cloud::growth::JOB,
    &cloud::flavors::JOB,
    &cloud::consolidation::PLANNING,
    &cloud::consolidation::REPACKING,
    &cloud::sweep::JOB,
];
