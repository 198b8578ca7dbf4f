//! The handle through which everything reads and changes a zone.

use std::sync::Arc;
use std::thread::JoinHandle;

use arc_swap::ArcSwap;
use cloud::Provider;
use journal::{Cause, Event, Journal, Loaded, StoreError};
use terms::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use zone::{Draft, Note, Revision, Settings, Zone};

use crate::checkpoints::Checkpointer;
use crate::scheduler::{self, Jobs};
use crate::writer::{Message, Task, Writer};
use crate::{Clock, Upkeep};

/// Writes that may wait for the writer. Further callers wait to be let in.
const QUEUE: usize = 1024;

#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    queue: mpsc::Sender<Message>,
}

pub(crate) struct Shared {
    /// The last zone that is durable.
    pub(crate) zone: ArcSwap<Zone>,
    pub(crate) revision: watch::Sender<Revision>,
    pub(crate) journal: Journal,
    pub(crate) clock: Clock,
    pub(crate) jobs: Jobs,
    pub(crate) supplier: Option<Supplier>,
}

/// Where a zone's hosts come from.
pub struct Supplier {
    pub provider: Arc<dyn Provider>,
    /// Its hosts do not exist, so the server stands in for their agents.
    pub is_simulated: bool,
}

/// What a rule did, or in a dry run would do.
pub struct Applied<T> {
    pub value: T,
    /// The zone just after it.
    pub zone: Arc<Zone>,
    /// The revision that has the changes. In a dry run, the one that it was tried on.
    pub revision: Revision,
    pub notes: Vec<Note>,
}

/// Why nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Failure<E> {
    #[error(transparent)]
    Refused(E),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the server is stopping, so nothing was changed; try again when it is back")]
    Stopping,
    #[error("this met a bug in noderepo, and nothing was changed; the server's log has the details")]
    Bug,
    #[error("the system refused what the server needs to run: {0}")]
    System(String),
}

/// The threads and tasks of an engine.
pub struct Running {
    engine: Engine,
    writer: JoinHandle<()>,
    jobs: JoinSet<()>,
}

impl Engine {
    /// Starts the writer of a zone that has been loaded. With a manual clock no job runs by itself. It must be called
    /// within a Tokio runtime.
    pub fn start(
        journal: Journal,
        loaded: Loaded,
        settings: Arc<Settings>,
        clock: Clock,
        upkeep: Upkeep,
        supplier: Option<Supplier>,
    ) -> Result<Running, EngineError> {
        let jobs = Jobs::new(&settings);
        let zone = Arc::new(Zone::new(settings, loaded.records).started_at(clock.now()));
        let revision = watch::Sender::new(zone.revision());
        let shared = Arc::new(Shared { zone: zone.into(), revision, journal, clock, jobs, supplier });
        let (queue, messages) = mpsc::channel(QUEUE);
        let system = |error: std::io::Error| EngineError::System(error.to_string());
        let checkpointer = Checkpointer::start(shared.clone(), upkeep, loaded.log_bytes).map_err(system)?;
        let writer = Writer::new(shared.clone(), checkpointer, seed()?);
        let writer =
            std::thread::Builder::new().name("writer".into()).spawn(|| writer.run(messages)).map_err(system)?;
        let engine = Self { shared, queue };
        let jobs = if engine.is_rehearsal() { JoinSet::new() } else { scheduler::start(&engine) };
        Ok(Running { engine, writer, jobs })
    }

    /// A snapshot. It stays as it is for as long as it is held.
    pub fn zone(&self) -> Arc<Zone> {
        self.shared.zone.load_full()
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
    /// If the caller stops waiting, the rule may still be applied.
    pub async fn commit<T: Send + 'static, E: Send + 'static>(
        &self,
        cause: Cause,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Applied<T>, Failure<E>> {
        let ((give_result, result), (give_verdict, verdict)) = (oneshot::channel(), oneshot::channel());
        let rule = Box::new(move |draft: &mut Draft| {
            let result = rule(draft);
            let accepted = result.is_ok();
            let _ = give_result.send(result);
            accepted
        });
        let task = Task { cause, rule, verdict: give_verdict };
        self.queue.send(Message::Apply(task)).await.map_err(|_| EngineError::Stopping)?;
        // A refusal waits too, since it may rest on a change just ahead of it that then fails to be stored.
        let (zone, notes) = verdict.await.map_err(|_| EngineError::Stopping)??;
        let value = result.await.map_err(|_| EngineError::Bug)?.map_err(Failure::Refused)?;
        Ok(Applied { value, revision: zone.revision(), zone, notes })
    }

    /// Applies a rule to a snapshot, and throws the result away.
    pub async fn dry_run<T: Send + 'static, E: Send + 'static>(
        &self,
        rule: impl FnOnce(&mut Draft) -> Result<T, E> + Send + 'static,
    ) -> Result<Applied<T>, Failure<E>> {
        let (now, seed) = (self.now(), seed()?);
        self.study(move |zone| {
            let mut draft = Draft::new(zone, now, seed);
            let value = rule(&mut draft).map_err(Failure::Refused)?;
            let (next, changes) = draft.finish();
            Ok(Applied { value, zone: Arc::new(next), revision: zone.revision(), notes: changes.notes() })
        })
        .await?
    }

    /// Does slow work on a snapshot, where it holds up no request.
    pub async fn study<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Zone>) -> T + Send + 'static,
    ) -> Result<T, EngineError> {
        let zone = self.zone();
        tokio::task::spawn_blocking(move || work(&zone)).await.map_err(|_| EngineError::Bug)
    }

    /// Some of the events after a revision, oldest first. There are none if that is the latest.
    pub async fn events(&self, after: Revision, most: usize) -> Result<Vec<Event>, EngineError> {
        let journal = self.shared.journal.clone();
        // The store may be a moment ahead of the snapshot, and a reader must find what an event tells of.
        let read = move |zone: &Arc<Zone>| {
            let published = usize::try_from(zone.revision().saturating_sub(after)).unwrap_or(usize::MAX);
            journal.events(after, most.min(published))
        };
        Ok(self.study(read).await??)
    }

    /// The revision after which every event is still kept.
    pub async fn oldest_event(&self) -> Result<Revision, EngineError> {
        let journal = self.shared.journal.clone();
        Ok(self.study(move |_| journal.extent()).await??.pruned_through)
    }

    /// Returns once the zone is past a revision.
    pub async fn passed(&self, revision: Revision) {
        let _ = self.shared.revision.subscribe().wait_for(|&latest| latest > revision).await;
    }
}

impl Running {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Finishes the writes that are queued, and refuses later ones. A checkpoint that is under way is given up.
    pub async fn stop(mut self) {
        self.jobs.shutdown().await;
        let _ = self.engine.queue.send(Message::Stop).await;
        let _ = tokio::task::spawn_blocking(move || self.writer.join()).await;
    }
}

fn seed() -> Result<zone::Seed, EngineError> {
    let mut seed = zone::Seed::default();
    getrandom::fill(&mut seed).map(|()| seed).map_err(|error| EngineError::System(error.to_string()))
}
