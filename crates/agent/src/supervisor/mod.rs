//! Supervising one node, so that it is as the zone wants it.
//!
//! A tick compares what runs with what is wanted. What it remembers from the last tick only saves work or times a wait,
//! so the first tick after a crash is like any other.

mod arriving;
mod data;
mod initialising;
mod leaving;
mod reloading;
mod reporting;
mod roll_out;
mod serving;
mod snapshots;
mod starting;
#[cfg(test)]
mod tests;

use std::future::pending;
use std::io;
use std::rc::Rc;

use api::zone_v1::{AssignedNode, Condition, Cpu, Generations, NodeRequest, SnapshotOrder};
use blobstore::DataKey;
use futures_util::future::LocalBoxFuture;
use rustix::io::Errno;
use tokio::time::Instant;
use types::{Blame, Span, State};

use self::arriving::Arrival;
use self::leaving::Departure;
use self::reloading::Reload;
use self::roll_out::Trouble;
use self::snapshots::Attempt;
use self::starting::Starts;
use crate::calls::{Calls, Freshness};
use crate::health::{examine, unhealthy, waiting};
use crate::launch::{Launch, stop_timeout};
use crate::leases::Lease;
use crate::link::Link;
use crate::orders::NotUnderstood;
use crate::runtime::Runtime;
use crate::store::{FileError, MissingDisk, NodeFolder, is_damage};

pub(crate) struct Supervisor<'a, R, L> {
    runtime: &'a R,
    link: &'a L,
    folder: NodeFolder,
    calls: Calls<'a, R>,
    known: Option<Known>,
    /// This future is ready once the service has ended. It exists while the service is believed to run.
    exit: Option<LocalBoxFuture<'a, ()>>,
    /// The service has been seen to run, and this supervisor has not stopped it since.
    has_been_running: bool,
    /// A `join` hook runs in the background, for this release.
    joining: Option<String>,
    /// A fault of the agent's own that the present tick has gone on in spite of.
    own_fault: Option<String>,
    trouble: Trouble,
    reload: Option<Reload>,
    /// The release whose files the service has not survived, and when that was.
    fatal_files: Option<(String, Instant)>,
    /// The `init` hook runs in the background.
    is_initialising: bool,
    /// What stood in the way when the service was last to be stopped.
    obstacle: Option<String>,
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
    departure: Option<Departure>,
    arrival: Option<Arrival>,
    archive_failing_since: Option<Instant>,
    has_uploaded_logs: bool,
    /// The state of the service, if the last tick found it running as it is wanted.
    pub(crate) serving: Option<Serving>,
}

/// What has been worked out for one version of a node's orders.
struct Known {
    node: Rc<AssignedNode>,
    wanted: Option<Rc<Launch>>,
    /// What was last started, once that has been read.
    started: Option<Rc<Launch>>,
    has_written_members: bool,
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
    /// The service has just been started.
    Started,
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
            calls: Calls::new(runtime),
            known: None,
            exit: None,
            has_been_running: false,
            joining: None,
            own_fault: None,
            trouble: Trouble::default(),
            reload: None,
            fatal_files: None,
            is_initialising: false,
            obstacle: None,
            starts: None,
            healthy_since: None,
            failing_since: None,
            is_warm: true,
            cpu: None,
            key: None,
            transfer: None,
            departure: None,
            arrival: None,
            archive_failing_since: None,
            has_uploaded_logs: false,
            serving: None,
        }
    }

    pub(crate) async fn tick(&mut self, node: &Rc<AssignedNode>, trust: &Trust) -> TickResult {
        if self.known.as_ref().is_none_or(|known| !Rc::ptr_eq(&known.node, node)) {
            let wanted = Launch::wanted(node, &self.folder);
            self.known = Some(Known { node: node.clone(), wanted, started: None, has_written_members: false });
        }
        self.serving = None;
        self.own_fault = None;
        self.has_uploaded_logs &= node.may_wipe;
        self.joining.take_if(|_| node.state != State::Active || node.is_frozen || *trust != Trust::Current);
        self.departure.take_if(|_| node.relocation.is_none() || node.is_frozen);
        let outcome = match trust {
            Trust::NotUnderstood(reason) => self.observe(node, reason).await,
            trust => self.reconcile(node, *trust == Trust::Current).await,
        };
        let progress = match outcome {
            Ok(progress) => progress,
            Err(error) => self.report_failure(node, &error).await,
        };
        self.calls.prune();
        progress
    }

    /// Keeps what hooks said before a long gap between ticks from being reported as news.
    pub(crate) fn forget_answers(&mut self) {
        self.calls.forget_answers();
    }

    /// Waits until the service ends, a slow hook answers, or a copy has got further.
    pub(crate) async fn event(&mut self) {
        let exit = async {
            match &mut self.exit {
                Some(exit) => exit.await,
                None => pending().await,
            }
        };
        let copy = async {
            match &mut self.departure {
                Some(departure) => departure.progressed().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            () = copy => {}
            () = exit => self.exit = None,
            () = self.calls.answered() => {}
        }
    }

    /// Reports a step that has failed. The health check goes on, since a service works on while its agent cannot write
    /// or cannot reach Docker.
    async fn report_failure(&mut self, node: &Rc<AssignedNode>, error: &io::Error) -> TickResult {
        tracing::warn!(node = %node.member.hostname, %error, "cannot supervise the node");
        self.exit = None;
        let is_disk_fault = is_disk_fault(error);
        let verb = if node.may_wipe { "wipe" } else { "manage" };
        let fault = format!("its agent cannot {verb} it: {error}");
        let may_run = match self.runtime.find(&self.folder).await {
            Ok(found) => found.is_some(),
            Err(_) => node.run.as_ref().is_some_and(|run| run.health.is_some()),
        };
        let is_checked = may_run && node.state == State::Active && !is_disk_fault;
        let examined = match self.started(node).ok().flatten().or(self.wanted()).filter(|_| is_checked) {
            Some(launch) => Some(examine(&mut self.calls, &launch, Freshness::Latest).await),
            None => None,
        };
        let condition = match examined {
            Some(condition) => Condition { status_message: Some(fault), blame: Blame::Agent, ..condition },
            None => Condition { blame: if is_disk_fault { Blame::Node } else { Blame::Agent }, ..unhealthy(fault) },
        };
        self.own_fault = None;
        self.report(node, condition).await;
        TickResult::Failed
    }

    /// Notes the failure of a step that the service can do without, so that the tick goes on.
    fn tolerate(&mut self, outcome: io::Result<()>) -> bool {
        if let Err(error) = &outcome {
            self.own_fault.get_or_insert_with(|| format!("its agent has a fault of its own: {error}"));
        }
        outcome.is_ok()
    }

    fn wanted(&self) -> Option<Rc<Launch>> {
        self.known.as_ref()?.wanted.clone()
    }

    /// The service as it was last started. Checked by the hooks and secrets of the next release, it could look down.
    /// A damaged record counts as none, and is written again once the service is known to run the wanted release.
    fn started(&mut self, node: &Rc<AssignedNode>) -> io::Result<Option<Rc<Launch>>> {
        if let Some(started) = self.known.as_ref().and_then(|known| known.started.clone()) {
            return Ok(Some(started));
        }
        let running = match self.folder.running() {
            Err(error) if is_damage(&error) => {
                tracing::warn!(node = %node.member.hostname, %error, "the record of what runs is made again");
                self.tolerate(Err(error));
                None
            }
            running => running?,
        };
        let started = running.map(|running| Launch::new(node, running, &self.folder));
        self.known.iter_mut().for_each(|known| known.started.clone_from(&started));
        Ok(started)
    }

    /// Records that the service runs, or is about to run, by this table.
    fn remember(&mut self, launch: &Rc<Launch>) -> io::Result<()> {
        let Some(known) = &mut self.known else { return launch.remember() };
        if known.started.as_ref().is_none_or(|started| !Rc::ptr_eq(started, launch)) {
            launch.remember()?;
            known.started = Some(launch.clone());
        }
        Ok(())
    }

    async fn reconcile(&mut self, node: &Rc<AssignedNode>, is_current: bool) -> io::Result<TickResult> {
        let folder = self.folder.clone();
        if is_current && node.state != State::Reserved {
            self.end_arrival(node).await?;
        }
        match (node.state, &self.wanted()) {
            (State::Reserved, Some(launch)) if is_current && let Some(order) = &node.relocation => {
                return Ok(self.receive(launch, order).await);
            }
            (State::Active, Some(launch)) if is_current => {
                launch.check_size()?;
                return if node.is_frozen { self.watch_frozen(node).await } else { self.serve(launch).await };
            }
            (State::Active, None) if is_current && !node.is_frozen => return self.stop_without_run_table(node).await,
            (State::Reserved, Some(launch)) if is_current => drop(self.prepare(launch).await),
            // The condition that says why the last attempt at a wipe has failed stays.
            _ if node.may_wipe && is_current => {}
            _ => self.link.set_condition(&node.member.id, None),
        }
        if (node.must_stop || node.is_held) && node.state != State::Active && !node.is_frozen {
            self.stop(node).await?;
            folder.release_gpus()?;
        }
        if is_current && !matches!(node.state, State::Active | State::Reserved) {
            let is_displaced = node.is_held && !node.is_frozen;
            folder.note_out_of_use(node, is_displaced)?;
            if is_displaced && self.link.ask(node, NodeRequest::Stopped).await.is_err() {
                return Ok(TickResult::Busy);
            }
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
    async fn examine_as_started(&mut self, node: &Rc<AssignedNode>) -> io::Result<Option<Condition>> {
        let Some(launch) = self.runtime.find(&self.folder).await?.and(self.started(node)?) else { return Ok(None) };
        let condition = examine(&mut self.calls, &launch, Freshness::Latest).await;
        if is_healthy(&condition) && node.init.is_none() && self.starts.as_ref().is_none_or(Starts::is_first) {
            self.tolerate(self.folder.note_healthy_with(launch.release()));
        }
        Ok(Some(condition))
    }

    /// Reports on a node whose orders are not understood. The agent takes the blame for a fault, since it does not try
    /// to mend the fault, and the zone then does not fail the node.
    async fn observe(&mut self, node: &Rc<AssignedNode>, reason: &NotUnderstood) -> io::Result<TickResult> {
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
    async fn watch_frozen(&mut self, node: &Rc<AssignedNode>) -> io::Result<TickResult> {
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
        if self.link.lease(node, &self.folder) == Lease::Expired
            && let Err(error) = self.stop_service(node, Some("the zone has not renewed its lease")).await
        {
            tracing::warn!(node = %node.member.hostname, %error, "cannot stop the node, whose lease has run out");
        }
    }

    async fn stop(&mut self, node: &AssignedNode) -> io::Result<()> {
        self.calls.clear();
        self.joining = None;
        self.exit = None;
        self.has_been_running = false;
        self.stop_service(node, None).await?;
        self.runtime.release(&self.folder).await;
        self.starts = None;
        Ok(())
    }

    async fn stop_service(&self, node: &AssignedNode, why: Option<&str>) -> io::Result<()> {
        if self.runtime.find(&self.folder).await?.is_some() {
            tracing::info!(node = %node.member.hostname, state = %node.state, why, "stopping");
            self.runtime.stop(&self.folder, stop_timeout(node.run.as_ref())).await?;
        }
        Ok(())
    }

    /// What is at fault if the service does not work.
    fn blame(&self, release: &str) -> Blame {
        if self.folder.is_disk_full() {
            Blame::Agent
        } else if self.folder.has_been_healthy_with(release) && !self.is_hurt_by_reload() {
            Blame::Node
        } else {
            Blame::Release
        }
    }

    fn cpu_for(&self, node: &AssignedNode) -> Cpu {
        Cpu { cap: node.cpu.cap.filter(|_| self.is_warm), ..node.cpu }
    }
}

/// A disk that is gone or broken is the host's fault, unlike a disk that is full.
fn is_disk_fault(error: &io::Error) -> bool {
    let cause = if let Some(FileError::Unusable(_, cause)) = FileError::of(error) { cause } else { error };
    matches!(Errno::from_io_error(cause), Some(Errno::IO | Errno::ROFS))
        || error.get_ref().is_some_and(|cause| cause.is::<MissingDisk>())
}

fn is_healthy(condition: &Condition) -> bool {
    condition.fault.is_none() && condition.caught_up
}

fn has_lasted(since: Option<Instant>, time: Span) -> bool {
    since.is_some_and(|since| Span::from(since.elapsed()) >= time)
}

fn settled_if(is_settled: bool) -> TickResult {
    if is_settled { TickResult::Settled } else { TickResult::Busy }
}

fn latest(a: Generations, b: Generations) -> Generations {
    Generations { restart: a.restart.max(b.restart), reboot: a.reboot.max(b.reboot) }
}
