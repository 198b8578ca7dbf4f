//! The work that a zone does unasked.
//!
//! A job is three functions: which subjects it looks at, its verdict on one, and what it does to one that is due. It is
//! never told why it runs. It looks at the zone, so a routine pass and the first after a crash are the same.
//!
//! A pass draws up an [`DueTasks`] on a snapshot, and then [`Job::perform`]s each task in a commit of its own, judging it
//! again there. `explain` and `status` ask for the same verdicts, so they cannot disagree with what is done.

mod autoscalers;
mod balancers;
mod cloud;
mod expirers;
mod failer;
mod obstacle;
mod os_upgrades;
mod plan;
mod provisioner;
mod rebalancers;
mod rebooter;
mod redeployers;
mod retired;
mod roster;
mod snapshot_expirer;
mod spare_capacity;
mod tracker;
mod work_queue;

use std::time::Duration;

use samples::Samples;
use types::provider::Call;
use types::{Location, SnapshotId, State, Timestamp, balancer};
use zone::{Backoff, Draft, Node, Subject, Zone};

pub use self::cloud::losing;
pub use self::cloud::names::Verification;
pub use self::cloud::sweep::{StrayError, adopt, release};
pub(crate) use self::expirers::expires_at;
pub use self::obstacle::{Losing, Obstacle, Wait};
pub use self::plan::PassPlan;
pub use self::roster::Job;
use self::work_queue::Waking;
pub use self::work_queue::{Scope, WorkQueue};

/// The pause after a failure doubles from a second up to this. It is short since what was lacking is mostly room, and
/// nothing tells a job when there is some.
const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

/// A call to a provider can hang until its timeout.
const LONGEST_ATTEMPT: Duration = Duration::from_mins(5);

/// The longest pause between asking a provider whether it has finished.
const LONGEST_POLL: Duration = Duration::from_secs(10);

/// What makes up a job.
struct Definition {
    name: &'static str,
    purpose: &'static str,
    /// The longest that it sleeps, unless that is a setting.
    interval: Duration,
    woken_by: Waking,
    subjects: fn(&Zone) -> Vec<Subject>,
    judge: fn(&Zone, &Subject, Timestamp) -> Verdict,
    /// Given the reason from its verdict. If it fails, what it wrote is undone.
    act: fn(&mut Draft, &Subject, &str) -> Result<(), String>,
}

pub enum Verdict {
    Idle,
    /// With the reason.
    Due(String),
    Waits(Wait),
}

pub struct DueTasks {
    pub due: Vec<Task>,
    /// The subjects that wait, and when time alone may end that.
    pub deadlines: Vec<(Subject, Timestamp)>,
    /// The subjects that are due but for a brake, which count against the job's success.
    pub braked: usize,
}

pub struct Task {
    pub subject: Subject,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// The zone has changed since the agenda was drawn up.
    NoLongerDue,
    Failed(String),
    /// It has done as much as fits in a commit, and is to be performed again at once.
    Continues,
    /// Once the draft is committed, the provider is to be asked this, and the job given its [`Job::answer`].
    Calls(Call),
    /// The same for the service of load balancers, whose answer goes to [`Job::balanced`].
    Balances(Box<balancer::Call>),
    /// These names are to be looked up, and the job told by [`Job::resolved`].
    Resolves(Box<Verification>),
    /// Once it is committed, this snapshot's file is to be deleted, and the job told by [`Job::erased`].
    Erases(Location, SnapshotId),
    /// The job is to [`Job::plan`] a snapshot, away from the writer, and then to [`Job::conclude`].
    Surveys,
    /// Each cluster that has samples is to be given to [`aggregate`](crate::autoscaling::tally). The task is then done.
    Tallies,
    /// The provider has not finished.
    Postponed,
    /// The provider wants no more calls for now.
    Throttled,
}

impl Job {
    pub fn subjects(self, zone: &Zone) -> Vec<Subject> {
        (self.definition().subjects)(zone)
    }

    /// Its verdict on a subject, which waits if the job is inactive or has just failed at it.
    pub fn verdict(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
        match ((self.definition().judge)(zone, subject, now), self.backoff(zone, subject, now)) {
            (Verdict::Due(_), _) if self.is_inactive(zone) => Verdict::Waits(Wait::open(now, Obstacle::InactiveJob)),
            (Verdict::Due(task), Some(backoff)) if now < backoff.retry_at => Verdict::Waits(Wait::after(task, backoff)),
            (due @ Verdict::Due(_), _) => self.rate_limit(zone, subject, now).map_or(due, Verdict::Waits),
            (verdict, _) => verdict,
        }
    }

    /// What it waits for with a subject. That includes a task which has failed and is being tried again.
    pub fn wait(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Option<Wait> {
        let is_by_clock = matches!(self.definition().woken_by, Waking::ByClock);
        match self.verdict(zone, subject, now) {
            // Such a job is always due, so nothing in particular waits for it.
            Verdict::Waits(Wait { obstacle: Obstacle::InactiveJob, .. }) if is_by_clock => None,
            Verdict::Waits(wait) => Some(wait),
            Verdict::Due(task) => self.backoff(zone, subject, now).map(|backoff| Wait::after(task, backoff)),
            Verdict::Idle => None,
        }
    }

    /// What a pass is to do. One that is asked for by hand minds neither setbacks nor that the job is inactive.
    pub fn due_tasks(self, zone: &Zone, scope: Scope, now: Timestamp, by_hand: bool) -> DueTasks {
        let mut due_tasks = DueTasks { due: Vec::new(), deadlines: Vec::new(), braked: 0 };
        for subject in scope.subjects(self, zone) {
            match if by_hand {
                (self.definition().judge)(zone, &subject, now)
            } else {
                self.verdict(zone, &subject, now)
            } {
                Verdict::Idle => {}
                Verdict::Due(reason) => due_tasks.due.push(Task { subject, reason }),
                Verdict::Waits(wait) => {
                    due_tasks.deadlines.push((subject, wait.until));
                    due_tasks.braked += usize::from(wait.obstacle.is_brake());
                }
            }
        }
        due_tasks.due.sort_by_cached_key(|task| !self.is_urgent(zone, &task.subject));
        due_tasks
    }

    /// Does a task if it is still due. A failure changes nothing, and holds this subject back for a while.
    pub fn perform(self, draft: &mut Draft, subject: &Subject) -> Outcome {
        let (definition, now) = (self.definition(), draft.now());
        let Verdict::Due(reason) = (definition.judge)(draft, subject, now) else { return Outcome::NoLongerDue };
        if let Err(cause) = draft.attempt(|draft| (definition.act)(draft, subject, &reason)) {
            return self.fail(draft, subject, cause);
        }
        if let Some(state) = self.expires().filter(|_| matches!(subject, Subject::Node(_))) {
            *draft.memory_mut().expired.entry(state).or_default() += 1;
        }
        (self.call(draft, subject).map(Outcome::Calls))
            .or_else(|| self.balancer_call(draft, subject))
            .or_else(|| (self == Self::NodeMetricsDbMaintainer).then_some(Outcome::Tallies))
            .or_else(|| tracker::remainder(self, draft, subject))
            .or_else(|| snapshot_expirer::erasure(draft, subject))
            .or_else(|| self.planner().map(|_| Outcome::Surveys))
            .unwrap_or_else(|| self.succeed(draft, subject))
    }

    fn succeed(self, draft: &mut Draft, subject: &Subject) -> Outcome {
        let backoffs = &mut draft.memory_mut().backoffs;
        if backoffs.contains_key(subject) {
            backoffs.entry(subject.clone()).or_default().remove(self.name());
        }
        Outcome::Done
    }

    fn fail(self, draft: &mut Draft, subject: &Subject, cause: String) -> Outcome {
        self.hold_back(draft, subject, cause.clone(), true);
        if let Subject::Application(id) = subject {
            crate::deployment::note_attempt(draft, id);
        }
        Outcome::Failed(cause)
    }

    fn hold_back(self, draft: &mut Draft, subject: &Subject, cause: String, is_fault: bool) {
        let now = draft.now();
        let (since, attempts) = self.backoff(draft, subject, now).map_or((now, 0), |it| (it.since, it.attempts));
        let longest = if is_fault { LONGEST_BACKOFF } else { LONGEST_POLL };
        let retry_at = now + Duration::from_secs(1 << attempts.min(16)).min(longest);
        let backoff = Backoff { since, attempts: attempts.saturating_add(1), retry_at, cause, is_fault };
        draft.memory_mut().backoffs.entry(subject.clone()).or_default().insert(self.name(), backoff);
    }

    /// A whole pass by hand, in one draft, as far as it gets without calling the outside.
    pub fn run(self, draft: &mut Draft, samples: &Samples) {
        for task in self.due_tasks(draft, Scope::Everything, draft.now(), true).due {
            let mut outcomes = std::iter::repeat_with(|| self.perform(draft, &task.subject));
            if outcomes.find(|outcome| *outcome != Outcome::Continues) == Some(Outcome::Surveys) {
                let plan = self.plan(draft, samples, &task.subject, draft.now());
                self.conclude(draft, &task.subject, plan);
            }
        }
    }

    /// One that was not followed by another attempt belongs to a matter that has since gone away.
    fn backoff<'a>(self, zone: &'a Zone, subject: &Subject, now: Timestamp) -> Option<&'a Backoff> {
        zone.memory().backoffs.get(subject)?.get(self.name()).filter(|backoff| now < backoff.retry_at + LONGEST_ATTEMPT)
    }
}

/// The share of a pass's attempts that succeeded, which is 1 if there were none.
pub fn success_factor(attempts: usize, failures: usize) -> f64 {
    if attempts == 0 { 1.0 } else { 1.0 - failures as f64 / attempts as f64 }
}

fn nodes_as_subjects<'a>(nodes: impl Iterator<Item = &'a std::sync::Arc<Node>>) -> Vec<Subject> {
    nodes.map(|node| Subject::Node(node.hostname.clone())).collect()
}

/// The node that a subject is, if it is in this state.
fn node_in<'a>(zone: &'a Zone, subject: &Subject, state: State) -> Option<&'a std::sync::Arc<Node>> {
    let Subject::Node(hostname) = subject else { return None };
    zone.node(hostname).filter(|node| node.state == state)
}
