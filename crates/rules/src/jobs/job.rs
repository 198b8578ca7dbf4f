//! A handle on a job of the registry, and what can be asked of it without acting.

use std::collections::BTreeSet;

use types::{State, Timestamp};
use zone::{Settings, Subject, Zone};

use super::definition::{Action, Definition, Pace, Verdict};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use super::{REGISTRY, backoff};
use crate::flags;

/// A job, identified by its position in the registry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job(usize);

/// What one pass looks at.
pub enum Scope {
    Everything,
    Only(BTreeSet<Subject>),
}

#[derive(Default)]
pub struct DueTasks {
    pub due: Vec<Task>,
    /// The subjects that wait, each with the time at which its wait can end by itself.
    pub deadlines: Vec<(Subject, Timestamp)>,
    /// How many subjects an outage, a throttle or a backoff holds up. They count against the job's success.
    pub blocked: usize,
}

pub struct Task {
    pub subject: Subject,
    pub reason: String,
}

impl Job {
    fn all() -> impl Iterator<Item = Self> {
        (0..REGISTRY.len()).map(Self)
    }

    /// The jobs that a zone has.
    pub fn all_in(settings: &Settings) -> impl Iterator<Item = Self> + use<> {
        Vec::from_iter(Self::all().filter(|job| (job.definition().is_enabled)(settings))).into_iter()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|job| job.name() == name)
    }

    pub fn exists(name: &str) -> bool {
        Self::named(name).is_some()
    }

    #[expect(clippy::indexing_slicing, reason = "only `all` makes a job, from a position in the registry")]
    pub(super) fn definition(self) -> &'static Definition {
        REGISTRY[self.0]
    }

    pub fn name(self) -> &'static str {
        self.definition().name
    }

    pub fn purpose(self) -> &'static str {
        self.definition().purpose
    }

    pub(crate) fn expires(self) -> Option<State> {
        self.definition().expires
    }

    pub fn makes_calls(self) -> bool {
        self.definition().pace == Pace::Calls
    }

    pub fn is_routine(self) -> bool {
        self.definition().pace == Pace::Routine
    }

    /// Whether the job does its work on a snapshot, and so takes little of the writer's time.
    pub fn works_on_snapshot(self) -> bool {
        matches!(self.definition().action, Action::OnSnapshot(_))
    }

    /// Whether a flag says that the job runs only when an operator asks for it.
    pub fn is_inactive(self, zone: &Zone) -> bool {
        flags::is_job_inactive(zone, self.name())
    }

    pub fn subjects(self, zone: &Zone) -> Vec<Subject> {
        (self.definition().subjects)(zone)
    }

    /// The job's verdict on a subject. A task that is due waits if the job is inactive, backs off or is rate-limited.
    pub fn verdict(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
        let definition = self.definition();
        let verdict = (definition.judge)(zone, subject, now);
        let Verdict::Due(task) = &verdict else { return verdict };
        let inactive = self.is_inactive(zone).then(|| Wait::open(now, Obstacle::InactiveJob));
        let backoff = backoff::current(definition, zone, subject, now).filter(|backoff| now < backoff.retry_at);
        let until = zone.memory().cloud.quiet_until;
        let is_throttled = self.makes_calls() && now < until;
        inactive
            .or_else(|| Some(Wait::after(task.clone(), backoff?)))
            .or_else(|| (definition.rate_limit)(zone, subject, now))
            .or_else(|| is_throttled.then_some(Wait { since: now, until, obstacle: Obstacle::CloudBusy }))
            .map_or(verdict, Verdict::Waits)
    }

    /// What the job waits for with a subject. A task that has failed and is being tried again counts as waiting.
    pub fn wait(self, zone: &Zone, subject: &Subject, now: Timestamp) -> Option<Wait> {
        let definition = self.definition();
        match (self.verdict(zone, subject, now), definition.trigger) {
            // A job that runs by the clock is always due, so nothing in particular waits for it.
            (Verdict::Idle, _) | (Verdict::Waits(Wait { obstacle: Obstacle::InactiveJob, .. }), Trigger::Clock) => None,
            (Verdict::Waits(wait), _) => Some(wait),
            (Verdict::Due(task), _) => Some(Wait::after(task, backoff::current(definition, zone, subject, now)?)),
        }
    }

    /// What a pass is to do. A pass that an operator starts (`by_hand`) ignores backoffs, rate limits and inactivity.
    pub fn due_tasks(self, zone: &Zone, scope: Scope, now: Timestamp, by_hand: bool) -> DueTasks {
        let definition = self.definition();
        let subjects = match scope {
            Scope::Everything => self.subjects(zone),
            Scope::Only(queued) => Vec::from_iter((definition.expand)(zone, queued)),
        };
        let mut tasks = DueTasks::default();
        for subject in subjects {
            let verdict =
                if by_hand { (definition.judge)(zone, &subject, now) } else { self.verdict(zone, &subject, now) };
            match verdict {
                Verdict::Idle => {}
                Verdict::Due(reason) => tasks.due.push(Task { subject, reason }),
                Verdict::Waits(wait) => {
                    tasks.deadlines.push((subject, wait.until));
                    tasks.blocked += usize::from(wait.obstacle.counts_as_failure());
                }
            }
        }
        tasks.due.sort_by_cached_key(|task| !(definition.is_urgent)(zone, &task.subject));
        tasks
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
