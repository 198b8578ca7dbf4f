//! The control plane without its threads: a zone, its journal, and when each job next runs.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use journal::{Cause, Entry, Event, Journal, Retention, StoreError};
use rules::jobs::{DueTasks, Job, WorkQueue};
use samples::Samples;
use types::Timestamp;
use zone::{ChangeSet, Draft, NodeId, Records, Seed, Settings, Subject, Zone};

use crate::store::MemoryStore;

/// As in the engine, a job that is woken takes a moment to run.
const REACTION: Duration = Duration::from_millis(100);

pub(crate) struct Server {
    pub(crate) zone: Zone,
    pub(crate) samples: Samples,
    /// False while the server is away.
    pub(crate) is_up: bool,
    /// How many milliseconds the server's clock is ahead of the world's.
    clock_error: i64,
    /// The error that the clock will have after the next start.
    pub(crate) next_clock_error: i64,
    /// When the server last started, by the world's clock.
    pub(crate) started_at: Timestamp,
    /// Each job's work queue, and the time on the server's clock before which it does not run.
    jobs: BTreeMap<Job, (WorkQueue, Timestamp)>,
    journal: Journal,
    drafts: u64,
    /// The records in the log since the last checkpoint.
    logged: usize,
}

/// One commit, as the checks and the simulated world see it.
pub(crate) struct Commit {
    pub(crate) before: Zone,
    pub(crate) changes: ChangeSet,
}

impl Server {
    pub(crate) fn new(settings: Settings, now: Timestamp) -> Self {
        Self {
            jobs: new_work_queues(&settings, now),
            zone: Zone::new(Arc::new(settings), Records::default()).started_at(now),
            samples: Samples::default(),
            is_up: true,
            clock_error: 0,
            next_clock_error: 0,
            started_at: now,
            journal: Journal::new(MemoryStore::default()),
            drafts: 0,
            logged: 0,
        }
    }

    /// What the server's clock shows at this time of the world's.
    pub(crate) fn clock(&self, now: Timestamp) -> Timestamp {
        Timestamp::from_millis(now.millis().saturating_add(self.clock_error))
    }

    pub(crate) fn draft(&mut self, now: Timestamp) -> Draft {
        self.drafts += 1;
        let mut seed = Seed::default();
        seed.iter_mut().zip(self.drafts.to_le_bytes()).for_each(|(byte, counted)| *byte = counted);
        Draft::new(&self.zone, self.clock(now), seed)
    }

    /// Makes a draft the zone. There is a commit only if more than the server's memory has changed.
    pub(crate) fn keep(&mut self, draft: Draft) -> Result<Option<Commit>, StoreError> {
        let now = draft.now();
        let (next, changes) = draft.finish();
        let before = std::mem::replace(&mut self.zone, next);
        if changes.is_empty() {
            return Ok(None);
        }
        let event = Event { revision: self.zone.revision(), at: now, cause: Cause::new("", ""), notes: Vec::new() };
        self.journal.append(before.revision(), &[Entry::new(&event, &changes)])?;
        // As in the engine, a checkpoint is written when the log has grown to about the size of the zone.
        self.logged += changes.nodes.len() + changes.applications.len();
        if self.logged > self.zone.nodes().len() + 200 {
            self.logged = 0;
            self.journal.checkpoint(&self.zone, || ControlFlow::Continue(()))?;
            self.journal.prune(Retention { age: Duration::ZERO, entries: 0 }, now)?;
        }
        for (work_queue, not_before) in self.jobs.values_mut() {
            if work_queue.note(&self.zone, &changes) && *not_before <= now {
                *not_before = now + REACTION;
            }
        }
        Ok(Some(Commit { before, changes }))
    }

    pub(crate) fn next_pass(&self) -> Option<(Timestamp, Job)> {
        let passes = self.jobs.iter().map(|(&job, (work_queue, not_before))| (work_queue.next().max(*not_before), job));
        let (at, job) = passes.min().filter(|_| self.is_up)?;
        Some((Timestamp::from_millis(at.millis().saturating_sub(self.clock_error)), job))
    }

    pub(crate) fn begin_pass(&mut self, job: Job, now: Timestamp) -> Option<DueTasks> {
        let now = self.clock(now);
        let (work_queue, not_before) = self.jobs.get_mut(&job)?;
        let due_tasks = job.due_tasks(&self.zone, work_queue.take(now), now, false);
        work_queue.remember(&due_tasks);
        *not_before = now + REACTION;
        Some(due_tasks)
    }

    pub(crate) fn revisit(&mut self, job: Job, subject: Subject) {
        self.jobs.entry(job).and_modify(|(work_queue, _)| work_queue.revisit(subject));
    }

    /// Starts from the journal alone, and says whether that gave back the zone as it was.
    pub(crate) fn start(&mut self, now: Timestamp) -> Result<bool, StoreError> {
        let records = self.journal.load()?.records;
        let is_intact = records == self.zone.records();
        self.clock_error = self.next_clock_error;
        self.started_at = now;
        let now = self.clock(now);
        self.zone = Zone::new(self.zone.settings().clone(), records).started_at(now);
        self.jobs = new_work_queues(self.zone.settings(), now);
        self.is_up = true;
        Ok(is_intact)
    }

    /// Starts from a backup, in a new store.
    pub(crate) fn restore(&mut self, backup: Records, now: Timestamp) -> Result<(), StoreError> {
        self.zone = Zone::new(self.zone.settings().clone(), backup).started_at(self.clock(now));
        let mut draft = self.draft(now);
        rules::restoring::restore(&mut draft);
        self.journal = Journal::new(MemoryStore::default());
        self.journal.found(&draft, draft.now(), Cause::new("", ""))?;
        self.start(now).map(drop)
    }
}

fn new_work_queues(settings: &Settings, now: Timestamp) -> BTreeMap<Job, (WorkQueue, Timestamp)> {
    Job::all_in(settings).map(|job| (job, (WorkQueue::new(job, settings), now))).collect()
}

#[derive(Clone)]
pub(crate) struct Backup {
    pub(crate) records: Records,
    /// The nodes that had run at the backup. A restored zone cannot be expected to know that any other node has run.
    pub(crate) has_run: BTreeSet<NodeId>,
}
