//! What a job has to look at, and when.
//!
//! A commit queues the few subjects that it concerns, and a subject that waits is queued again when its time is up. The
//! job looks at all its subjects only once per interval, so the cost of a pass follows the work that there is to do.
//! The server and the simulator both keep a work queue for each job, and differ only in how they wait.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use types::Timestamp;
use zone::{Change, ChangeSet, Control, Settings, Subject, Zone};

use super::job::{DueTasks, Job, Scope};
use super::trigger::{Trigger, queue_nodes};

/// The writer shows each commit to every work queue, so no queue may stay locked for long.
const MOST_DEADLINES: usize = 5000;

pub struct WorkQueue {
    trigger: Trigger,
    interval: Duration,
    /// When the job next looks at all its subjects.
    resync_at: Timestamp,
    dirty_keys: BTreeSet<Subject>,
    deadlines: BTreeMap<Subject, Timestamp>,
    by_time: BTreeSet<(Timestamp, Subject)>,
}

impl WorkQueue {
    /// A job starts by looking at everything.
    pub fn new(job: Job, settings: &Settings) -> Self {
        Self {
            trigger: job.definition().trigger,
            interval: (job.definition().interval)(settings),
            resync_at: Timestamp::default(),
            dirty_keys: BTreeSet::new(),
            deadlines: BTreeMap::new(),
            by_time: BTreeSet::new(),
        }
    }

    /// When there is next something to look at. The time can be in the past.
    pub fn next(&self) -> Timestamp {
        let deadline = self.by_time.first().map_or(Timestamp::NEVER, |(at, _)| *at);
        if self.dirty_keys.is_empty() { deadline.min(self.resync_at) } else { Timestamp::default() }
    }

    /// Queues what a commit concerns, and returns whether the job has anything to look at.
    pub fn note(&mut self, zone: &Zone, changes: &ChangeSet) -> bool {
        let concerns_all = match self.trigger {
            Trigger::Clock => return false,
            Trigger::AnyNode(test) => changes.nodes.iter().any(|change| test(zone, change)),
            _ => false,
        };
        match self.trigger {
            _ if concerns_all || changes.control.as_ref().is_some_and(concerns_all_jobs) => {
                self.look_at_everything();
                return true;
            }
            Trigger::Nodes(test) => queue_nodes(zone, changes, test, &mut self.dirty_keys),
            Trigger::Custom(queue) => queue(zone, changes, &mut self.dirty_keys),
            Trigger::Clock | Trigger::Control | Trigger::AnyNode(_) => {}
        }
        !self.dirty_keys.is_empty()
    }

    /// Makes the next pass look at a subject again.
    pub fn revisit(&mut self, subject: Subject) {
        if !matches!(self.trigger, Trigger::Clock) {
            self.dirty_keys.insert(subject);
        }
    }

    pub fn look_at_everything(&mut self) {
        self.resync_at = Timestamp::default();
    }

    /// Begins a pass.
    pub fn take(&mut self, now: Timestamp) -> Scope {
        if now >= self.resync_at {
            self.dirty_keys.clear();
            self.deadlines.clear();
            self.by_time.clear();
            self.resync_at = now + self.interval;
            return Scope::Everything;
        }
        while self.by_time.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, subject)) = self.by_time.pop_first()
        {
            self.deadlines.remove(&subject);
            self.dirty_keys.insert(subject);
        }
        Scope::Only(std::mem::take(&mut self.dirty_keys))
    }

    /// Keeps the deadlines that a pass has found, if they come before the next resync. If there are too many deadlines,
    /// the resync is brought forward.
    pub fn remember(&mut self, due_tasks: &DueTasks) {
        if due_tasks.deadlines.len() > MOST_DEADLINES {
            let mut times = Vec::from_iter(due_tasks.deadlines.iter().map(|(_, until)| *until));
            self.resync_at = self.resync_at.min(*times.select_nth_unstable(MOST_DEADLINES).1);
        }
        for (subject, until) in due_tasks.deadlines.iter().filter(|(_, until)| *until < self.resync_at) {
            if let Some(earlier) = self.deadlines.insert(subject.clone(), *until) {
                self.by_time.remove(&(earlier, subject.clone()));
            }
            self.by_time.insert((*until, subject.clone()));
        }
    }
}

fn concerns_all_jobs(change: &Change<Control>) -> bool {
    fn inputs(control: &Control) -> impl PartialEq {
        (&control.pause, &control.suspended, &control.flags, &control.target_versions, &control.os_targets)
    }
    change.before().is_none_or(|before| inputs(before) != inputs(change.record()))
}
