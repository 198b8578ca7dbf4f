//! Giving a running service new files, with no restart.
//!
//! The new files are recorded as the service's own only once it has stayed healthy with them. Until then the zone is not
//! told of the release, which holds the cluster's other nodes back, and a crash brings the earlier files back.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{Condition, NodeRequest};
use tokio::time::Instant;

use super::{Supervisor, has_lasted};
use crate::calls::Freshness;
use crate::health::examine;
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;
use crate::server::LinkError;

/// Files that a service has not survived are tried again after this long, since something else may have ended it.
const PAUSE_AFTER_CRASH: Duration = Duration::from_mins(10);

/// A reload whose files are in place.
pub(super) struct Reload {
    release: String,
    /// The service passed its health check before the reload.
    was_healthy: bool,
    /// The time since which the service has been healthy, once the hook has succeeded.
    healthy_since: Option<Instant>,
}

pub(super) enum Reloading {
    Done,
    Unfinished(Condition),
    /// The service has not come up, so a signal could kill it. It takes the files as it would take any other release.
    ByRestart(Condition),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("it has stopped working with them once; deploy a fix, or restart it if they need that")]
    Fatal,
    #[error("{0}")]
    Wait(String),
    #[error(transparent)]
    Zone(#[from] LinkError),
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn ask_to_reload(&self, wanted: &Launch) -> Result<(), Obstacle> {
        let is_fatal =
            |(release, at): &(String, Instant)| release == wanted.release() && at.elapsed() < PAUSE_AFTER_CRASH;
        match (&wanted.node.reload_wait, wanted.node.release) {
            _ if self.fatal_files.as_ref().is_some_and(is_fatal) => Err(Obstacle::Fatal),
            (Some(wait), _) => Err(Obstacle::Wait(wait.clone())),
            (None, Some(release)) => Ok(self.link.ask(&wanted.node, NodeRequest::TryFiles { release }).await?),
            (None, None) => Ok(()),
        }
    }

    /// Whether a reload that is under way is the likely cause if the service does not work.
    pub(super) fn is_hurt_by_reload(&self) -> bool {
        self.reload.as_ref().is_some_and(|reload| reload.was_healthy)
    }

    /// Ends a reload that is under way when the service is started again.
    pub(super) fn abandon_reload(&mut self) -> io::Result<()> {
        if let Some(reload) = self.reload.take().filter(|reload| reload.was_healthy) {
            self.fatal_files = Some((reload.release, Instant::now()));
        }
        self.folder.set_reloading(false)
    }

    /// Takes the next step from the files of `present` to those of `wanted`.
    pub(super) async fn reload(
        &mut self,
        present: &Rc<Launch>,
        wanted: &Rc<Launch>,
        veto: Freshness,
    ) -> io::Result<Reloading> {
        let saying =
            |message, condition| Ok(Reloading::Unfinished(Condition { status_message: Some(message), ..condition }));
        let mut was_healthy = self.reload.as_ref().is_none_or(|reload| reload.was_healthy);
        if !self.folder.is_reloading() {
            let condition = examine(&mut self.calls, present, veto).await;
            was_healthy = condition.fault.is_none();
            if let Err(obstacle) = self.ask_to_reload(wanted).await {
                return saying(format!("it is to reload its files, but {obstacle}"), condition);
            } else if self.folder.is_starting() && !was_healthy {
                return Ok(Reloading::ByRestart(condition));
            }
        }
        if self.reload.as_ref().is_none_or(|reload| reload.release != wanted.release()) {
            self.install_files(present, wanted).await?;
            self.reload = Some(Reload { release: wanted.release().into(), was_healthy, healthy_since: None });
        }
        let mut since = self.reload.as_ref().and_then(|reload| reload.healthy_since);
        if since.is_none() {
            if let Err(error) = self.calls.ask(wanted, &wanted.run.hooks.reload, Freshness::New).await {
                let condition = examine(&mut self.calls, present, veto).await;
                return saying(format!("its reload hook has yet to succeed: {error}"), condition);
            }
            self.calls.forget_answers();
        }
        let condition = examine(&mut self.calls, wanted, veto).await;
        since = since.filter(|_| condition.fault.is_none()).or(Some(Instant::now()));
        self.reload.iter_mut().for_each(|reload| reload.healthy_since = since);
        if condition.fault.is_some() || !has_lasted(since, wanted.settling_time()) {
            return saying(
                format!("it must stay healthy for {} with its new files", wanted.settling_time()),
                condition,
            );
        }
        self.remember(wanted)?;
        self.reload = None;
        self.folder.set_reloading(false).map(|()| Reloading::Done)
    }

    async fn install_files(&mut self, present: &Launch, wanted: &Launch) -> io::Result<()> {
        tracing::info!(node = %wanted.node.member.hostname, "reloading");
        self.folder.note_reloaded_secrets(wanted.secrets.values().chain(present.secrets.values()))?;
        self.folder.set_reloading(true)?;
        wanted.stage_reloaded_files()?;
        self.runtime.open_staged_files(wanted).await?;
        self.calls.clear();
        wanted.install_reloaded_files()
    }
}
