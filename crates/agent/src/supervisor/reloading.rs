//! Giving a running service new files, with no restart.
//!
//! The new files are recorded as the service's own only once it has stayed healthy with them. Until then the zone is not
//! told of the release, which holds the cluster's other nodes back.

use std::io;
use std::rc::Rc;

use api::zone_v1::Condition;
use tokio::time::Instant;

use super::{Supervisor, has_lasted};
use crate::calls::Freshness;
use crate::health::examine;
use crate::launch::Launch;
use crate::link::Link;
use crate::runtime::Runtime;

/// A reload whose files are in place.
pub(super) struct Reload {
    release: String,
    /// The time since which the service has been healthy, once the hook has succeeded.
    healthy_since: Option<Instant>,
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    /// Takes the next step from the files of `present` to those of `wanted`. Returns the node's condition until the
    /// reload is over.
    pub(super) async fn reload(
        &mut self,
        present: &Rc<Launch>,
        wanted: &Rc<Launch>,
        veto: Freshness,
    ) -> io::Result<Option<Condition>> {
        let saying = |message, condition| Ok(Some(Condition { status_message: Some(message), ..condition }));
        if !self.folder.is_reloading() {
            let condition = examine(&mut self.calls, present, veto).await;
            if let Some(wait) = &wanted.node.reload_wait {
                return saying(format!("it is to reload its files, but {wait}"), condition);
            }
            // A signal could kill a service that has only just been started.
            if self.folder.is_starting() && condition.fault.is_some() {
                return Ok(Some(condition));
            }
            self.reload = None;
        }
        if self.reload.as_ref().is_none_or(|reload| reload.release != wanted.release()) {
            tracing::info!(node = %wanted.node.member.hostname, "reloading");
            self.folder.set_reloading(true)?;
            wanted.stage_reloaded_files()?;
            self.runtime.open_staged_files(wanted).await?;
            wanted.install_reloaded_files()?;
            self.calls.clear();
            self.reload = Some(Reload { release: wanted.release().into(), healthy_since: None });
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
        self.folder.set_reloading(false).map(|()| None)
    }
}
