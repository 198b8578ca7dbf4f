//! The state that the handle, the writer, the elector and the checkpointer share.

use arc_swap::ArcSwap;
use journal::{Journal, Server, StoreError};
use parking_lot::{FairMutex, Mutex};
use samples::Samples;
use tokio::sync::watch;
use zone::{Revision, Zone};

use crate::job_states::JobStates;
use crate::metrics::Metrics;
use crate::requests::Requests;
use crate::services::ExternalServices;
use crate::watch_registry::WatchRegistry;
use crate::{Clock, ServerRole};

pub(crate) struct Shared {
    /// The last zone that is durable.
    pub(crate) zone: ArcSwap<Zone>,
    pub(crate) revision: watch::Sender<Revision>,
    pub(crate) journal: Journal,
    pub(crate) clock: Clock,
    pub(crate) jobs: JobStates,
    pub(crate) services: ExternalServices,
    pub(crate) role: watch::Sender<ServerRole>,
    pub(crate) servers: ArcSwap<Vec<Server>>,
    /// What this server asks the others to show in their status.
    pub(crate) warnings: ArcSwap<Vec<String>>,
    /// This lock is held by whoever replaces the zone: the writer for a batch, or the elector as it follows the log.
    pub(crate) writer_state: Mutex<WriterState>,
    /// This lock is fair, so a job that takes it again and again keeps out no request.
    pub(crate) samples: FairMutex<Samples>,
    pub(crate) metrics: Metrics,
    pub(crate) watch_registry: WatchRegistry,
}

#[derive(Default)]
pub(crate) struct WriterState {
    pub(crate) requests: Requests,
    /// What other servers have logged, and has yet to count towards a checkpoint.
    pub(crate) followed_bytes: usize,
}

impl Shared {
    /// The server's role. The lease is checked each time, since a server that was frozen has yet to notice its loss.
    pub(crate) fn role(&self) -> ServerRole {
        match self.role.borrow().clone() {
            ServerRole::Leading(term) if self.journal.election().is_some_and(|it| it.term() != Some(term)) => {
                ServerRole::Leaderless
            }
            role => role,
        }
    }

    pub(crate) fn check_leading(&self) -> Result<(), StoreError> {
        if matches!(self.role(), ServerRole::Leading(_)) { Ok(()) } else { Err(StoreError::Deposed) }
    }
}
