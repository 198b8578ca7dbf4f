//! Taking a node to a new release, or through a restart that was asked for.
//!
//! A node that has been healthy keeps its release, through crashes and reboots too, until the gate admits it to the new
//! one.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{Condition, Generations, NodeRequest};
use tokio::time::timeout;
use types::Blame;

use super::{Supervisor, TickResult};
use crate::health::{unhealthy, waiting};
use crate::launch::{Launch, is_same_process};
use crate::link::Link;
use crate::runtime::{NotReady, Runtime};
use crate::server::LinkError;

/// A service that is down waits this long for the gate's answer, and is then started as it last ran.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(1);

/// Whether a node is unhealthy or behind, and whether what is wanted of it has changed meanwhile. A node that is only
/// settling is in no trouble.
#[derive(Default)]
pub(super) struct Trouble {
    is_ongoing: bool,
    wanted: Option<(String, Generations)>,
    has_fix: bool,
}

impl Trouble {
    pub(super) fn note_wanted(&mut self, wanted: &Launch) {
        let generations = wanted.node.wanted;
        // Orders that the agent has made for itself while it was offline name no release.
        if wanted.node.release.is_some()
            && self.wanted.as_ref().is_none_or(|it| it.0 != wanted.release() || it.1 != generations)
        {
            self.has_fix = self.wanted.replace((wanted.release().into(), generations)).is_some() && self.is_ongoing;
        }
    }

    pub(super) fn note_health(&mut self, is_healthy: bool) {
        self.is_ongoing = !is_healthy;
        self.has_fix &= !is_healthy;
    }
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    async fn ask_to_restart(&self, wanted: &Launch) -> Result<(), LinkError> {
        let request = match self.trouble {
            Trouble { is_ongoing: false, .. } => NodeRequest::Suspend,
            Trouble { has_fix, .. } if has_fix || self.folder.is_untried() => NodeRequest::SuspendForFix,
            Trouble { .. } => NodeRequest::SuspendInTrouble,
        };
        self.link.ask(&wanted.node, request).await
    }

    /// Starts a service that does not run, with the wanted release if the node may have that.
    pub(super) async fn start_permitted(&mut self, wanted: &Rc<Launch>) -> io::Result<TickResult> {
        let has_served = self.folder.has_joined() && !self.folder.is_untried();
        let previous = self.started(&wanted.node)?;
        let is_change = match &previous {
            Some(previous) => previous.release() != wanted.release(),
            None => self.folder.was_last_healthy_with_other_than(wanted.release()),
        };
        let is_reload = previous.as_ref().is_some_and(|it| is_same_process(it.release(), wanted.release()));
        // Files are reloaded once the service runs again, unless it keeps ending with those that it has.
        let may_try = async || matches!(timeout(ADMISSION_TIMEOUT, self.ask_to_reload(wanted)).await, Ok(Ok(())));
        let is_held_back = is_change && is_reload && (self.starts.is_none() || !may_try().await);
        if !has_served || !is_change || (!is_held_back && self.is_admitted(wanted).await) {
            return self.start(wanted).await;
        }
        if let Some(previous) = previous {
            return self.start(&previous).await;
        }
        let fault = "the record of its last release is damaged, so it waits until the gate admits it to the new one";
        self.report(&wanted.node, Condition { blame: Blame::Agent, ..unhealthy(fault.into()) }).await;
        self.has_been_running = true;
        Ok(TickResult::Busy)
    }

    /// A service is not stopped for a start that needs room on a full disk.
    async fn prepare_change(&self, wanted: &Launch) -> Result<(), NotReady> {
        if self.folder.is_disk_full() { Err(NotReady::DiskFull) } else { self.prepare(wanted).await }
    }

    async fn is_admitted(&self, wanted: &Launch) -> bool {
        // The gate lets a node go that has been down for long, which says nothing of a node that is yet to be tried.
        if self.starts.is_none() && !self.has_been_running {
            self.report(&wanted.node, waiting("it is starting".into())).await;
        }
        self.prepare_change(wanted).await.is_ok()
            && (wanted.node.suspended
                || matches!(
                    timeout(ADMISSION_TIMEOUT, self.ask_to_restart(wanted)).await,
                    Ok(Ok(()) | Err(LinkError::Early(_)))
                ))
    }

    /// Stops what runs and starts what is wanted, once that is ready to start and the gate allows it.
    pub(super) async fn replace(&mut self, wanted: &Rc<Launch>, condition: Condition) -> io::Result<TickResult> {
        let node = &wanted.node;
        let readiness = self.prepare_change(wanted).await;
        // A node that serves on for want of an image must not keep its cluster from other work.
        if readiness.is_err() && node.suspended && condition.fault.is_none() && condition.caught_up {
            let _ = self.link.ask(node, NodeRequest::Resume).await;
        }
        match self.stop_when_suspended(wanted, condition, readiness, "restarted").await? {
            true => self.start(wanted).await,
            false => Ok(TickResult::Busy),
        }
    }

    /// Stops the service unless `readiness` or the gate stands in the way, and says whether the service is stopped.
    pub(super) async fn stop_when_suspended(
        &mut self,
        wanted: &Launch,
        condition: Condition,
        readiness: Result<(), NotReady>,
        fate: &str,
    ) -> io::Result<bool> {
        let node = &wanted.node;
        let with_obstacle = |obstacle: Option<&String>| {
            let wait = obstacle.map(|obstacle| format!("it is to be {fate}, but {obstacle}"));
            let parts = [wait, condition.status_message.clone()].into_iter().flatten();
            Condition { status_message: parts.reduce(|all, next| format!("{all}. Also, {next}")), ..condition.clone() }
        };
        let suspension = match readiness {
            Ok(()) => {
                // The gate judges by the condition that it was last told.
                self.report(node, with_obstacle(self.obstacle.as_ref())).await;
                self.ask_to_restart(wanted).await.map_err(NotReady::Zone)
            }
            not_ready => not_ready,
        };
        self.obstacle = suspension.err().map(|obstacle| obstacle.to_string());
        if self.obstacle.is_some() {
            self.report(node, with_obstacle(self.obstacle.as_ref())).await;
            return Ok(false);
        }
        self.halt(node, &format!("it is being {fate}")).await.map(|()| true)
    }
}
