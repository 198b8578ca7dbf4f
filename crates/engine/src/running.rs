//! Starting and stopping the threads and tasks of an engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use arc_swap::ArcSwap;
use journal::{Journal, Loaded};
use rules::jobs::Job;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use zone::{Settings, Zone};

use crate::checkpoints::Checkpointer;
use crate::elector::Elector;
use crate::engine::{Engine, seed};
use crate::error::EngineError;
use crate::job_states::JobState;
use crate::metrics::Metrics;
use crate::services::ExternalServices;
use crate::shared::{Shared, WriterState};
use crate::watch_registry::WatchRegistry;
use crate::writer::{Message, Writer};
use crate::{Clock, Compaction, ServerRole, measurements, membership, scheduler, timekeeping};

/// How many writes may wait for the writer. Further callers wait to be let in.
const QUEUE: usize = 1024;

/// The threads and tasks of an engine.
pub struct Running {
    engine: Engine,
    writer: JoinHandle<()>,
    elector: Option<Elector>,
    jobs: JoinSet<()>,
    samples_file: Option<PathBuf>,
}

impl Engine {
    /// Starts the writer of a zone that has been loaded. With a manual clock no job runs by itself. This function must
    /// be called within a Tokio runtime.
    pub fn start(
        journal: Journal,
        loaded: Loaded,
        settings: Arc<Settings>,
        clock: Clock,
        compaction: Compaction,
        services: ExternalServices,
    ) -> Result<Running, EngineError> {
        let jobs = Job::all_in(&settings).map(|job| (job, JobState::new(job, &settings))).collect();
        let zone = Arc::new(Zone::new(settings, loaded.records).started_at(clock.now()));
        let is_shared = journal.election().is_some();
        let mut writer_state = WriterState::default();
        if !is_shared {
            writer_state.requests.recall(&journal, zone.revision())?;
        }
        let shared = Arc::new(Shared {
            revision: watch::Sender::new(zone.revision()),
            zone: zone.into(),
            journal,
            clock,
            jobs,
            services,
            role: watch::Sender::new(if is_shared { ServerRole::Leaderless } else { ServerRole::Leading(0) }),
            servers: ArcSwap::default(),
            warnings: ArcSwap::default(),
            writer_state: writer_state.into(),
            samples: Default::default(),
            metrics: Metrics::new().map_err(|_| EngineError::Bug)?,
            watch_registry: WatchRegistry::default(),
        });
        let (queue, messages) = mpsc::channel(QUEUE);
        let system = |error: std::io::Error| EngineError::System(error.to_string());
        let checkpointer = Checkpointer::start(shared.clone(), compaction, loaded.log_bytes).map_err(system)?;
        let writer = Writer { shared: shared.clone(), checkpointer, seed: seed()? };
        let writer =
            std::thread::Builder::new().name("writer".into()).spawn(|| writer.run(messages)).map_err(system)?;
        let (elector, refreshes) = is_shared.then(|| Elector::start(&shared)).transpose().map_err(system)?.unzip();
        let engine = Self { shared, queue, refreshes };
        let mut jobs = JoinSet::new();
        if !engine.is_rehearsal() {
            jobs.spawn(scheduler::run_while_leading(engine.clone()));
            jobs.spawn(membership::run(engine.clone()));
            jobs.spawn(timekeeping::run(engine.clone()));
        }
        Ok(Running { engine, writer, elector, jobs, samples_file: None })
    }
}

impl Running {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Loads the load samples from a file, and saves them there from now on.
    pub fn keep_samples_in(&mut self, path: PathBuf) {
        *self.engine.shared.samples.lock() = measurements::load(&path);
        self.jobs.spawn(measurements::keep_saving(self.engine.clone(), path.clone()));
        self.samples_file = Some(path);
    }

    /// Finishes the writes that are queued, and refuses later ones. A checkpoint that is under way is given up.
    pub async fn stop(mut self) {
        self.jobs.shutdown().await;
        timekeeping::save_uptime(&self.engine, timekeeping::WORTH_SAVING).await;
        let _ = self.engine.queue.send(Message::Stop).await;
        let shared = self.engine.shared.clone();
        let finish = move || {
            let _ = self.writer.join();
            self.elector.into_iter().for_each(|elector| elector.stop(&shared));
        };
        let _ = tokio::task::spawn_blocking(finish).await;
        if let Some(path) = self.samples_file {
            measurements::save(&self.engine, path).await;
        }
    }
}
