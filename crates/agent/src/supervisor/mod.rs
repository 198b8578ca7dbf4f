//! Supervising one node, so that it is as the zone wants it.
//!
//! A tick compares what runs with what is wanted, and remembers nothing that matters from the last tick. The first tick
//! after a crash is therefore like any other.

mod data;
mod reporting;
mod serving;
mod snapshots;
mod starting;
#[cfg(test)]
mod tests;

use std::io;

use api::zone_v1::{AssignedNode, Condition, Cpu, Generations, NodeRequest, SnapshotOrder};
use blobstore::DataKey;
use rustix::io::Errno;
use tokio::time::Instant;
use types::{Blame, State};

use self::snapshots::Attempt;
use self::starting::Starts;
use crate::health::{examine, unhealthy, waiting};
use crate::launch::{Launch, stop_timeout};
use crate::leases::Lease;
use crate::link::Link;
use crate::orders::NotUnderstood;
use crate::runtime::Runtime;
use crate::store::{MissingDisk, NodeFolder};

pub(crate) struct Supervisor<'a, R, L> {
    runtime: &'a R,
    link: &'a L,
    folder: NodeFolder,
    /// The starts since the service last stayed healthy for its settling time.
    starts: Option<Starts>,
    healthy_since: Option<Instant>,
    /// The time since which the health check of a running service has failed without a break.
    failing_since: Option<Instant>,
    /// A service is not warm from its start until its warm-up is over. An adopted service counts as warm.
    is_warm: bool,
    /// The CPU that the service is known to have been given.
    cpu: Option<Cpu>,
    /// The key of a snapshot whose store works, kept while the supervisor waits for the gate.
    key: Option<(SnapshotOrder, DataKey)>,
    transfer: Option<(SnapshotOrder, Attempt)>,
    archive_failing_since: Option<Instant>,
    has_uploaded_logs: bool,
    /// The state of the service, if the last tick found it running as it is wanted.
    pub(crate) serving: Option<Serving>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Serving {
    pub(crate) size_generation: u32,
    pub(crate) is_healthy: bool,
}

/// How far a supervisor may act on a node's orders.
#[derive(Clone, PartialEq)]
pub(crate) enum Trust {
    Current,
    /// The orders are from before the agent started, so nothing is started or deleted by them.
    Stored,
    /// The agent does not understand all of the orders, so nothing is started, stopped or deleted by them.
    NotUnderstood(NotUnderstood),
}

/// The result of a tick, which decides how soon the next tick comes.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum TickResult {
    /// There is nothing to do but watch the node.
    Settled,
    Busy,
    /// The last step failed, and is not worth trying again at once.
    Failed,
}

impl<'a, R: Runtime, L: Link> Supervisor<'a, R, L> {
    pub(crate) fn new(runtime: &'a R, link: &'a L, folder: NodeFolder) -> Self {
        Self {
            runtime,
            link,
            folder,
            starts: None,
            healthy_since: None,
            failing_since: None,
            is_warm: true,
            cpu: None,
            key: None,
            transfer: None,
            archive_failing_since: None,
            has_uploaded_logs: false,
            serving: None,
        }
    }

    pub(crate) async fn tick(&mut self, node: &AssignedNode, trust: &Trust) -> TickResult {
        self.serving = None;
        self.has_uploaded_logs &= node.may_wipe;
        let outcome = match trust {
            Trust::NotUnderstood(reason) => self.observe(node, reason).await,
            trust => self.reconcile(node, *trust == Trust::Current).await,
        };
        let error = match outcome {
            Ok(progress) => return progress,
            Err(error) => error,
        };
        tracing::warn!(node = %node.member.hostname, %error, "cannot supervise the node");
        let blame = if is_disk_fault(&error) { Blame::Node } else { Blame::Agent };
        self.report(node, Condition { blame, ..unhealthy(format!("its agent cannot keep it: {error}")) }).await;
        TickResult::Failed
    }

    async fn reconcile(&mut self, node: &AssignedNode, is_current: bool) -> io::Result<TickResult> {
        let folder = self.folder.clone();
        let launch = node.run.as_ref().map(|run| Launch { node, run, secrets: &node.secrets, folder: &folder });
        match (node.state, &launch) {
            (State::Active, Some(launch)) if is_current => {
                launch.check_size()?;
                return if node.is_frozen { self.watch_frozen(launch).await } else { self.serve(launch).await };
            }
            (State::Active, None) if is_current && !node.is_frozen => return self.stop_without_run_table(node).await,
            (State::Reserved, Some(launch)) if is_current => drop(self.prepare(launch).await),
            // The condition that says why the node is not wiped yet stays.
            _ if node.may_wipe && self.archive_failing_since.is_some() => {}
            _ => self.link.set_condition(&node.member.id, None),
        }
        if node.must_stop && node.state != State::Active && !node.is_frozen {
            self.stop(node).await?;
            folder.release_gpus()?;
        }
        if node.may_wipe && is_current {
            self.stop(node).await?;
            return self.wipe(node).await;
        }
        if is_current && node.run.is_some() && node.state != State::Dirty {
            self.check_folder(node).await?;
        }
        Ok(TickResult::Settled)
    }

    /// Examines the service by the run table that it was started with, if the service runs.
    async fn examine_as_started(&self, node: &AssignedNode) -> io::Result<Option<Condition>> {
        let Some(running) = self.runtime.find(&self.folder).await?.and(self.folder.running()?) else { return Ok(None) };
        let launch = Launch { node, run: &running.run, secrets: &running.secrets, folder: &self.folder };
        Ok(Some(examine(self.runtime, &launch).await))
    }

    /// Reports on a node whose orders are not understood. The agent takes the blame for a fault, since it does not try
    /// to mend the fault, and the zone then does not fail the node.
    async fn observe(&self, node: &AssignedNode, reason: &NotUnderstood) -> io::Result<TickResult> {
        let condition = match node.state {
            State::Active => self.examine_as_started(node).await?,
            _ => None,
        };
        let is_to_run = node.state == State::Active && node.run.is_some();
        match condition.or_else(|| is_to_run.then(|| unhealthy("it does not run".into()))) {
            Some(condition) => {
                let status_message = Some(format!("it is left as it is, since {reason}"));
                self.report(node, Condition { status_message, blame: Blame::Agent, ..condition }).await;
            }
            None => self.link.set_condition(&node.member.id, None),
        }
        Ok(TickResult::Settled)
    }

    /// Reports on a node of a restored zone, and changes nothing.
    async fn watch_frozen(&self, &Launch { node, .. }: &Launch<'_>) -> io::Result<TickResult> {
        let not_started = || waiting("it is not started until the restored zone is resumed".into());
        let condition = match self.check_folder(node).await? {
            true => self.lost(node),
            false => self.examine_as_started(node).await?.unwrap_or_else(not_started),
        };
        self.report(node, condition).await;
        Ok(TickResult::Settled)
    }

    /// Stops a service whose owner has taken the run table away. That is still a disruption, so the gate is asked.
    async fn stop_without_run_table(&mut self, node: &AssignedNode) -> io::Result<TickResult> {
        self.link.set_condition(&node.member.id, None);
        if self.runtime.find(&self.folder).await?.is_none() {
            return Ok(settled_if(!node.suspended || self.link.ask(node, NodeRequest::Resume).await.is_ok()));
        }
        if self.link.ask(node, NodeRequest::Suspend).await.is_ok() {
            self.stop(node).await?;
        }
        Ok(TickResult::Busy)
    }

    /// Stops the service if its lease has run out.
    pub(crate) async fn enforce_lease(&self, node: &AssignedNode) {
        if self.link.lease(node) == Lease::Expired
            && let Err(error) = self.stop_service(node, "the zone has not renewed its lease").await
        {
            tracing::warn!(node = %node.member.hostname, %error, "cannot stop the node, whose lease has run out");
        }
    }

    async fn stop(&mut self, node: &AssignedNode) -> io::Result<()> {
        self.stop_service(node, "the zone wants that").await?;
        self.starts = None;
        Ok(())
    }

    async fn stop_service(&self, node: &AssignedNode, why: &str) -> io::Result<()> {
        if self.runtime.find(&self.folder).await?.is_some() {
            tracing::info!(node = %node.member.hostname, state = %node.state, "stopping, since {why}");
            self.runtime.stop(&self.folder, stop_timeout(node.run.as_ref())).await?;
        }
        Ok(())
    }

    /// What is at fault if the service does not work.
    fn blame(&self, release: &str) -> Blame {
        if self.folder.has_been_healthy_with(release) { Blame::Node } else { Blame::Release }
    }

    fn cpu_for(&self, node: &AssignedNode) -> Cpu {
        Cpu { cap: node.cpu.cap.filter(|_| self.is_warm), ..node.cpu }
    }
}

/// A disk that is gone or broken is the host's fault, unlike a disk that is full.
fn is_disk_fault(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::IO | Errno::ROFS))
        || error.get_ref().is_some_and(|cause| cause.is::<MissingDisk>())
}

fn settled_if(is_settled: bool) -> TickResult {
    if is_settled { TickResult::Settled } else { TickResult::Busy }
}

fn latest(a: Generations, b: Generations) -> Generations {
    Generations { restart: a.restart.max(b.restart), reboot: a.reboot.max(b.reboot) }
}
