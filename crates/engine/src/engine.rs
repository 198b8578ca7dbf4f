//! The handle through which everything reads and changes a zone.

use std::convert::Infallible;
use std::sync::Arc;

use journal::{Cause, Event, Server};
use prometheus::proto::MetricFamily;
use tokio::sync::{mpsc, oneshot};
use types::Timestamp;
use zone::{Draft, Note, Revision, Zone};

use crate::elector::Refresh;
use crate::error::{EngineError, Failure};
use crate::shared::Shared;
use crate::writer::{Message, Stored, Task};
use crate::{Clock, ServerRole};

#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    pub(crate) queue: mpsc::Sender<Message>,
    pub(crate) refreshes: Option<std::sync::mpsc::Sender<Refresh>>,
}

/// What a rule did, or in a dry run would do.
pub struct Applied<T> {
    pub value: T,
    /// The zone just before the rule.
    pub before: Arc<Zone>,
    /// The zone just after the rule.
    pub zone: Arc<Zone>,
    /// The revision that has the changes. In a dry run, this is the revision that the rule was tried on.
    pub revision: Revision,
    pub notes: Vec<Note>,
    /// The request had been carried out before, so `value` and `zone` are of a trial that was thrown away.
    pub is_repeat: bool,
}

impl Engine {
    pub fn role(&self) -> ServerRole {
        self.shared.role()
    }

    /// Whether there can be other servers.
    pub fn is_shared(&self) -> bool {
        self.refreshes.is_some()
    }

    pub fn is_leading(&self) -> bool {
        self.shared.check_leading().is_ok()
    }

    /// Waits until the server's role passes a test, and returns that role.
    pub async fn wait_for_role(&self, test: impl Fn(&ServerRole) -> bool) -> ServerRole {
        let mut changes = self.shared.role.subscribe();
        changes.wait_for(test).await.map_or(ServerRole::Leaderless, |role| role.clone())
    }

    /// Replaces the warnings with which this server is listed among those that share the store.
    pub fn set_warnings(&self, warnings: Vec<String>) {
        self.shared.warnings.store(warnings.into());
    }

    /// The servers that share the store. The embedded store has none.
    pub fn servers(&self) -> Arc<Vec<Server>> {
        self.shared.servers.load_full()
    }

    /// Returns once the snapshot has every write that any server has acknowledged.
    pub async fn refresh(&self) -> Result<(), EngineError> {
        match (self.role(), &self.refreshes) {
            (ServerRole::Leading(_), _) | (_, None) => Ok(()),
            (ServerRole::OutOfTouch(error), _) => Err(error.into()),
            (_, Some(refreshes)) => {
                let (request, answer) = oneshot::channel();
                refreshes.send(request).map_err(|_| EngineError::Stopping)?;
                Ok(answer.await.map_err(|_| EngineError::Stopping)??)
            }
        }
    }

    /// A snapshot of the zone, which stays as it is for as long as it is held.
    pub fn zone(&self) -> Arc<Zone> {
        self.shared.zone.load_full()
    }

    /// The engine's own metrics.
    pub fn metrics(&self) -> Vec<MetricFamily> {
        self.shared.metrics.families()
    }

    pub fn queued_writes(&self) -> usize {
        self.queue.max_capacity() - self.queue.capacity()
    }

    pub fn clock(&self) -> &Clock {
        &self.shared.clock
    }

    pub fn now(&self) -> Timestamp {
        self.shared.clock.now()
    }

    pub fn is_rehearsal(&self) -> bool {
        matches!(self.shared.clock, Clock::Manual(_))
    }

    /// Applies a rule to the zone as it is when its turn comes, and returns once its changes are durable.
    ///
    /// If the caller stops waiting, the rule may still be applied. If the cause has the key of a request that was
    /// carried out, the rule is only tried, for its answer, and the revision and notes are those of the first time.
    pub async fn commit<T: Send + 'static, E: Send + 'static>(
        &self,
        cause: Cause,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Applied<T>, Failure<E>> {
        let (send_result, result) = oneshot::channel();
        let (reply, stored) = oneshot::channel();
        let rule = Box::new(move |draft: &mut Draft| {
            let result = rule(draft);
            let accepted = result.is_ok();
            let _ = send_result.send(result);
            accepted
        });
        let _timer = self.shared.metrics.commits.start_timer();
        self.queue.send(Message::Apply(Task { cause, rule, reply })).await.map_err(|_| EngineError::Stopping)?;
        // A refusal waits too, since it may rest on a change just ahead of it that then fails to be stored.
        let Stored { before, zone, notes, repeats } = stored.await.map_err(|_| EngineError::Stopping)??;
        let result = result.await.map_err(|_| EngineError::Bug)?;
        let Some(revision) = repeats else {
            let value = result.map_err(Failure::Refused)?;
            return Ok(Applied { value, revision: zone.revision(), before, zone, notes, is_repeat: false });
        };
        let first = self.events(revision.saturating_sub(1), 1).await.unwrap_or_default().pop();
        let (value, event) = result.ok().zip(first).ok_or(EngineError::Repeated(revision))?;
        Ok(Applied { value, revision, before, zone, notes: event.notes, is_repeat: true })
    }

    /// Commits a rule that cannot be refused, and returns its value.
    pub(crate) async fn commit_infallible<T: Send + 'static>(
        &self,
        cause: Cause,
        rule: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<T, EngineError> {
        let applied = self.commit(cause, move |draft| Ok::<_, Infallible>(rule(draft))).await;
        applied.map(|applied| applied.value).map_err(|Failure::Engine(error)| error)
    }

    /// Makes the writer run a batch. If the queue is full, the writer is about to run one anyway.
    pub(crate) fn wake_writer(&self) {
        let task = Task { cause: Cause::new("system", ""), rule: Box::new(|_| false), reply: oneshot::channel().0 };
        let _ = self.queue.try_send(Message::Apply(task));
    }

    /// Applies a rule to a snapshot, and throws the result away.
    pub async fn dry_run<T: Send + 'static, E: Send + 'static>(
        &self,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Applied<T>, Failure<E>> {
        let now = self.now();
        let seed = seed()?;
        self.compute(move |zone| {
            let mut draft = Draft::new(zone, now, seed);
            let value = rule(&mut draft).map_err(Failure::Refused)?;
            let (next, changes) = draft.finish();
            let revision = zone.revision();
            let notes = changes.notes();
            Ok(Applied { value, before: zone.clone(), zone: Arc::new(next), revision, notes, is_repeat: false })
        })
        .await?
    }

    /// Does slow work on a snapshot, where it holds up no request.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Zone>) -> T + Send + 'static,
    ) -> Result<T, EngineError> {
        let zone = self.zone();
        tokio::task::spawn_blocking(move || work(&zone)).await.map_err(|_| EngineError::Bug)
    }

    /// Some of the events after a revision, oldest first. There are none after the latest revision.
    pub async fn events(&self, after: Revision, most: usize) -> Result<Vec<Event>, EngineError> {
        let journal = self.shared.journal.clone();
        // The store may be a moment ahead of the snapshot, and a reader must find the changes that an event describes.
        let read = move |zone: &Arc<Zone>| {
            let published = usize::try_from(zone.revision().saturating_sub(after)).unwrap_or(usize::MAX);
            journal.events(after, most.min(published))
        };
        Ok(self.compute(read).await??)
    }

    /// The revision after which every event is still kept.
    pub async fn oldest_event(&self) -> Result<Revision, EngineError> {
        let journal = self.shared.journal.clone();
        Ok(self.compute(move |_| journal.extent()).await??.pruned_through)
    }

    /// Returns once the zone is past a revision.
    pub async fn passed(&self, revision: Revision) {
        let _ = self.shared.revision.subscribe().wait_for(|&latest| latest > revision).await;
    }
}

pub(crate) fn seed() -> Result<zone::Seed, EngineError> {
    let mut seed = zone::Seed::default();
    getrandom::fill(&mut seed).map(|()| seed).map_err(|error| EngineError::System(error.to_string()))
}
