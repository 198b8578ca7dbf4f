//! The one thread that changes the zone.
//!
//! The writer takes a batch of waiting tasks, applies each to the zone that the last one left, and stores their
//! changes with one write. Only then does it publish the new zone and answer. If the write fails, every task in it
//! fails, and the next batch starts from the zone that is durable.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use journal::{Cause, Entry, Event};
use tokio::sync::{mpsc, oneshot};
use types::{Hostname, Timestamp};
use zone::{ChangeSet, Draft, Note, Revision, Seed, Zone};

use crate::EngineError;
use crate::checkpoints::Checkpointer;
use crate::shared::Shared;

/// In a larger batch, sharing a write saves next to nothing, and the first task in the batch has waited long enough.
const LARGEST_BATCH: usize = 64;

/// A batch that has taken this long is stored as it is, so that slow rules do not add up in one answer's wait.
const LONGEST_BATCH: Duration = Duration::from_millis(20);

pub(crate) enum Message {
    Apply(Task),
    Stop,
}

pub(crate) struct Task {
    pub(crate) cause: Cause,
    /// The rule returns whether its draft is to be kept.
    pub(crate) rule: Box<dyn FnOnce(&mut Draft) -> bool + Send>,
    pub(crate) reply: Reply,
}

type Reply = oneshot::Sender<Result<Stored, EngineError>>;

pub(crate) struct Stored {
    pub(crate) before: Arc<Zone>,
    pub(crate) zone: Arc<Zone>,
    pub(crate) notes: Vec<Note>,
    /// The revision as which the same request was carried out before. For such a repeat, `zone` is a trial that was
    /// thrown away.
    pub(crate) repeats: Option<Revision>,
}

pub(crate) struct Writer {
    pub(crate) shared: Arc<Shared>,
    pub(crate) checkpointer: Checkpointer,
    /// The seed of the last draft. The first seed is random, and each draft counts it up.
    pub(crate) seed: Seed,
}

/// A task that is applied, and not yet durable.
struct Pending {
    reply: Reply,
    before: Arc<Zone>,
    zone: Arc<Zone>,
    commit: Option<(Event, ChangeSet)>,
    repeats: Option<Revision>,
}

impl Writer {
    pub(crate) fn run(mut self, mut messages: mpsc::Receiver<Message>) {
        let mut batch = Vec::new();
        while messages.blocking_recv_many(&mut batch, LARGEST_BATCH) > 0 {
            let tasks = batch.drain(..).filter_map(|message| match message {
                Message::Apply(task) => Some(task),
                Message::Stop => {
                    messages.close();
                    None
                }
            });
            let mut tasks = tasks.peekable();
            while tasks.peek().is_some() {
                self.commit(&mut tasks);
            }
        }
        self.checkpointer.stop();
    }

    fn commit(&mut self, tasks: impl Iterator<Item = Task>) {
        let shared = self.shared.clone();
        let mut writer_state = shared.writer_state.lock();
        if let Err(error) = shared.check_leading() {
            shared.watch_registry.renewals.lock().clear();
            return tasks.for_each(|task| drop(task.reply.send(Err(error.clone().into()))));
        }
        // The old zone is held to the end, so that freeing what the batch has replaced comes after the answers.
        let durable = shared.zone.load_full();
        let mut latest = durable.clone();
        let mut pending = Vec::<Pending>::new();
        let mut applied_renewals = Vec::new();
        let began = shared.clock.now();
        for task in tasks {
            let renewals = std::mem::take(&mut *shared.watch_registry.renewals.lock());
            latest = self.renewed(latest, &renewals);
            applied_renewals.extend(renewals);
            let repeats = task.cause.key.as_ref().and_then(|key| {
                let mut ahead = pending.iter().filter_map(|task| Some(&task.commit.as_ref()?.0));
                let in_batch = ahead.find(|event| event.cause.key.as_ref() == Some(key));
                in_batch.map(|event| event.revision).or_else(|| writer_state.requests.revision_of(key))
            });
            let applied = self.apply(&latest, task);
            if repeats.is_none() {
                latest = applied.zone.clone();
            }
            pending.push(Pending { commit: applied.commit.filter(|_| repeats.is_none()), repeats, ..applied });
            if shared.clock.now().since(began) > LONGEST_BATCH {
                break;
            }
        }

        let commits = || pending.iter().filter_map(|task| task.commit.as_ref());
        let entries: Vec<_> = commits().map(|(event, changes)| Entry::new(event, changes)).collect();
        let append = || shared.journal.append(durable.revision(), &entries);
        let mut stored = shared.check_leading();
        if stored.is_ok() && !entries.is_empty() {
            stored = shared.metrics.appends.observe_closure_duration(append);
        }
        match &stored {
            // Only what the server remembers can have changed.
            Ok(()) if entries.is_empty() => self.shared.zone.store(latest.clone()),
            Ok(()) => {
                self.shared.zone.store(latest.clone());
                self.shared.revision.send_replace(latest.revision());
                commits().for_each(|(event, changes)| self.announce(&latest, event, changes));
                for (Event { cause, revision, .. }, _) in commits() {
                    cause.key.iter().for_each(|key| writer_state.requests.note(key, *revision));
                }
                self.checkpointer.count(&entries, std::mem::take(&mut writer_state.followed_bytes), &latest);
            }
            Err(error) => {
                shared.zone.store(self.renewed(durable.clone(), &applied_renewals));
                shared.metrics.failed_appends.inc();
                tracing::error!(%error, refused = pending.len(), "a write to the store failed");
            }
        }

        for Pending { reply, before, zone, commit, repeats } in pending {
            let notes = commit.map(|(event, _)| event.notes).unwrap_or_default();
            let _ = reply.send(stored.clone().map(|()| Stored { before, zone, notes, repeats }).map_err(Into::into));
        }
    }

    fn renewed(&self, zone: Arc<Zone>, renewals: &[(Hostname, Timestamp)]) -> Arc<Zone> {
        if renewals.is_empty() {
            return zone;
        }
        let mut next = Zone::clone(&zone);
        renewals.iter().cloned().for_each(|(host, until)| next.renew_contact(host, until));
        Arc::new(next)
    }

    fn apply(&mut self, zone: &Arc<Zone>, Task { cause, rule, reply }: Task) -> Pending {
        let at = self.shared.clock.now();
        let seed = self.next_seed();
        // A rule touches nothing but its draft, so one that panics leaves nothing behind, and the zone goes on.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut draft = Draft::new(zone, at, seed);
            draft.memory_mut().clock_offset_ms = self.shared.clock.offset_ms();
            rule(&mut draft).then(|| draft.finish()).map(|(next, changes)| (changes.notes(), next, changes))
        }));
        let unchanged = Pending { reply, before: zone.clone(), zone: zone.clone(), commit: None, repeats: None };
        match outcome {
            Ok(Some((notes, next, changes))) => {
                let event = Event { revision: next.revision(), at: next.wall_clock(at), cause, notes };
                Pending { zone: Arc::new(next), commit: (!changes.is_empty()).then_some((event, changes)), ..unchanged }
            }
            Ok(None) => unchanged,
            Err(_) => {
                tracing::error!(author = cause.author, reason = cause.reason, "a rule panicked, and was undone");
                let _ = unchanged.reply.send(Err(EngineError::Bug));
                Pending { reply: oneshot::channel().0, ..unchanged }
            }
        }
    }

    fn announce(&self, zone: &Zone, event: &Event, changes: &ChangeSet) {
        let Event { revision, cause: Cause { author, reason, .. }, notes, .. } = event;
        tracing::info!(revision, author, reason, changes = notes.len(), "committed");
        self.shared.jobs.values().for_each(|job| job.wake_for(zone, changes));
        self.shared.watch_registry.notify(zone, changes);
    }

    fn next_seed(&mut self) -> Seed {
        if let Some(counter) = self.seed.first_chunk_mut() {
            *counter = u64::from_le_bytes(*counter).wrapping_add(1).to_le_bytes();
        }
        self.seed
    }
}
