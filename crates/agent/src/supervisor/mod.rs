//! Keeping one node as the zone wants it.
//!
//! A tick looks at what runs and what is wanted, and remembers nothing that matters from the last, so the first after a
//! crash is like any other. A node's leave is ended last, and only once it is well and has caught up. That is what halts
//! a bad release at its first node.

mod data;
mod snapshots;
mod starting;
mod telling;
#[cfg(test)]
mod tests;

use std::io;

use api::zone_v1::{AgentRequest, AssignedNode, Condition, Cpu, Dropping, Generations, Release, SnapshotOrder};
use blobstore::DataKey;
use rustix::io::Errno;
use tokio::time::Instant;
use types::{Blame, Span, State};

use self::snapshots::{Attempt, Transfer};
use self::starting::Starts;
use crate::health::{examine, held_up, is_draining, unhealthy};
use crate::launch::{self, Launch};
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::{MissingDisk, NodeFolder, Room};

const USUAL_SETTLING: Span = Span::from_secs(10);

pub(crate) struct Supervisor<'a, R, L> {
    runtime: &'a R,
    link: &'a L,
    folder: NodeFolder,
    /// Since it was last steady.
    starts: Option<Starts>,
    healthy_since: Option<Instant>,
    /// Since when the health check of a running service has failed without a break.
    failing_since: Option<Instant>,
    /// False from a start until its warm-up is over. A service that is adopted counts as warm.
    is_warm: bool,
    /// What the service is known to have.
    cpu: Option<Cpu>,
    /// Of a snapshot whose store works, while the gate is waited for.
    key: Option<(SnapshotOrder, DataKey)>,
    transfer: Option<(SnapshotOrder, Attempt)>,
    archive_failing_since: Option<Instant>,
    has_uploaded_logs: bool,
    /// If the last tick found the service running as it is wanted.
    pub(crate) serving: Option<Serving>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Serving {
    pub(crate) size_generation: u32,
    pub(crate) is_healthy: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// There is nothing to do but watch.
    Settled,
    Busy,
    /// The last step failed, and is not worth trying again at once.
    Stuck,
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

    /// An assignment that is not `fresh` is from before the agent started. Nothing is started or deleted by it.
    pub(crate) async fn tick(&mut self, node: &AssignedNode, is_fresh: bool) -> Pace {
        self.serving = None;
        let error = match self.step(node, is_fresh).await {
            Ok(pace) => return pace,
            Err(error) => error,
        };
        tracing::warn!(node = %node.member.hostname, %error, "cannot keep the node");
        let blame = if is_disk_fault(&error) { Blame::Node } else { Blame::Agent };
        self.tell(node, Condition { blame, ..unhealthy(format!("its agent cannot keep it: {error}")) }).await;
        Pace::Stuck
    }

    async fn step(&mut self, node: &AssignedNode, is_fresh: bool) -> io::Result<Pace> {
        let (id, folder) = (&node.member.id, self.folder.clone());
        self.has_uploaded_logs &= node.may_wipe;
        match (node.state, &node.run) {
            (State::Active, Some(run)) if is_fresh => {
                let launch = Launch { node, run, secrets: &node.secrets, folder: &folder };
                launch.check_size()?;
                return if node.is_frozen { self.watch(&launch).await } else { self.serve(&launch).await };
            }
            // Its owner has taken the run table away, and stopping it is still a disruption.
            (State::Active, None) if is_fresh && !node.is_frozen => return self.give_up_running(node).await,
            (State::Reserved, Some(run)) if is_fresh => {
                let _ = self.prepare(&Launch { node, run, secrets: &node.secrets, folder: &folder }).await;
            }
            // What keeps it from being wiped stays said.
            _ if node.may_wipe && self.archive_failing_since.is_some() => {}
            _ => self.link.set_condition(id, None),
        }
        if node.must_stop && node.state != State::Active && !node.is_frozen {
            self.stop(node).await?;
            folder.release_gpus()?;
        }
        if node.may_wipe && is_fresh {
            self.stop(node).await?;
            return self.wipe(node).await;
        }
        if is_fresh && node.run.is_some() && node.state != State::Dirty {
            self.check_folder(node).await?;
        }
        Ok(Pace::Settled)
    }

    /// Reports on a node, and changes nothing.
    async fn watch(&mut self, wanted: &Launch<'_>) -> io::Result<Pace> {
        let condition = match self.runtime.find(&self.folder).await?.and(self.folder.running()?) {
            _ if self.check_folder(wanted.node).await? => self.lost(wanted.node),
            Some(running) => examine(self.runtime, &wanted.as_it_runs(&running)).await,
            None => held_up("it is not started until the restored zone is resumed".into()),
        };
        self.tell(wanted.node, condition).await;
        Ok(Pace::Settled)
    }

    async fn give_up_running(&mut self, node: &AssignedNode) -> io::Result<Pace> {
        let id = &node.member.id;
        self.link.set_condition(id, None);
        if self.runtime.find(&self.folder).await?.is_none() {
            return Ok(pace(!node.suspended || self.link.ask(AgentRequest::Resume(id.clone())).await.is_ok()));
        }
        if self.link.ask(AgentRequest::Suspend(id.clone())).await.is_ok() {
            self.stop(node).await?;
        }
        Ok(Pace::Busy)
    }

    async fn serve(&mut self, launch: &Launch<'_>) -> io::Result<Pace> {
        let (node, id) = (launch.node, &launch.node.member.id);
        self.folder.make(&[Room::Logs, Room::Config, Room::Zone])?;
        launch.write_members()?;
        if let Some(stage @ (Dropping::Asked | Dropping::Dropped)) = node.dropping {
            return self.drop_data(node, stage).await.map(|()| Pace::Busy);
        }
        self.allow_for_emptying(launch).await?;
        let (is_lost, mut put_off) = (self.check_folder(node).await?, None);
        // A snapshot of what is left would pass for the node's data.
        if let Some(order) = node.snapshot.as_ref().filter(|order| order.is_restore || !is_lost) {
            let Transfer::PutOff(why) = self.transfer(launch, order).await? else { return Ok(Pace::Busy) };
            put_off = Some(why);
        }
        if node.is_held {
            self.halt(node, "it waits for its host's new root disk").await?;
            return Ok(pace(self.link.ask(AgentRequest::Stopped(id.clone())).await.is_ok()));
        }
        if is_lost {
            self.healthy_since = None;
            self.tell(node, self.lost(node)).await;
            return Ok(Pace::Settled);
        }
        let Some(running) = self.runtime.find(&self.folder).await? else {
            self.healthy_since = None;
            return self.start(launch).await.map(|()| Pace::Busy);
        };
        // An operator cancels a restart by raising the current generation.
        let done = latest(running.generations, node.current);
        if running.release != launch.release() || launch.check_secrets().is_err() || latest(done, node.wanted) != done {
            return self.replace(launch).await.map(|()| Pace::Busy);
        }
        let mut condition = self.examine(launch).await?;
        if self.is_hung(node, &condition) {
            tracing::warn!(node = %node.member.hostname, "restarting, since the service has stopped answering");
            return self.restart_hung(launch).await.map(|()| Pace::Busy);
        }
        self.hold_back_until_steady(launch, &mut condition);
        let is_healthy = is_healthy(&condition);
        if is_healthy {
            self.folder.note_healthy_with(&running.release)?;
            self.folder.note_started()?;
        } else if condition.fault.is_some() {
            condition.blame = self.blame(&running.release);
        }
        let has_drained = condition.drained || !is_draining(launch);
        if let Some(gone) = node.to_forget.as_ref().filter(|_| is_healthy) {
            let about = [("GONE_INDEX", gone.index.to_string()), ("GONE_ADDRESS", launch::address(gone))];
            let about = about.into_iter().map(|(name, value)| (name.into(), value)).collect();
            match self.runtime.call(launch, launch.fill(&launch.run.hooks.forget), about).await {
                Ok(_) => drop(self.link.ask(AgentRequest::Forgot(id.clone(), gone.id.clone())).await),
                Err(why) => condition.status_message = Some(format!("its forget hook fails: {why}")),
            }
        }
        self.tell(node, Condition { status_message: put_off.or(condition.status_message), ..condition }).await;
        let is_warm = self.set_cpu(node).await?;
        self.serving = Some(Serving { size_generation: node.size_generation, is_healthy });
        if !is_healthy {
            return Ok(Pace::Busy);
        }
        self.starts = None;
        if !is_warm && node.reported.is_some() {
            return Ok(Pace::Busy);
        }
        let release = Release { image: launch.run.image.clone(), version: node.version.clone() };
        let requests = [
            (node.reported.as_ref() != Some(&release)).then(|| AgentRequest::Runs(id.clone(), release)),
            (done != node.current).then(|| AgentRequest::CarriedOut(id.clone(), done)),
            node.dropping.map(|stage| AgentRequest::Dropping(id.clone(), stage)),
            node.suspended.then(|| AgentRequest::Resume(id.clone())),
        ];
        for request in requests.into_iter().flatten() {
            if self.link.ask(request).await.is_err() {
                return Ok(Pace::Busy);
            }
        }
        Ok(pace(is_warm && has_drained && node.to_forget.is_none() && node.snapshot.is_none()))
    }

    /// Whether the service has been healthy since it was started, and has now failed its check for too long. A service
    /// that is still starting or recovering is never hung, so one hang causes one restart.
    fn is_hung(&mut self, node: &AssignedNode, condition: &Condition) -> bool {
        self.failing_since = condition.fault.is_some().then(|| self.failing_since.unwrap_or_else(Instant::now));
        let is_overdue = |(since, limit): (Instant, Span)| Span::from(since.elapsed()) >= limit;
        self.failing_since.zip(node.restart_after).is_some_and(is_overdue) && !self.folder.is_starting()
    }

    /// What is at fault if the service does not work.
    fn blame(&self, release: &str) -> Blame {
        if self.folder.has_been_healthy_with(release) { Blame::Node } else { Blame::Release }
    }

    /// New checks take over once they have passed. Until then the old ones count, or a slip in one would have every node
    /// of a cluster fail at once.
    async fn examine(&self, wanted: &Launch<'_>) -> io::Result<Condition> {
        let condition = examine(self.runtime, wanted).await;
        let checks = |it: &Launch| (it.run.health.clone(), it.run.hooks.caught_up.clone(), it.secrets.clone());
        let running = self.folder.running()?;
        let present = running.as_ref().map(|running| wanted.as_it_runs(running));
        match present.filter(|present| checks(present) != checks(wanted) && !is_healthy(&condition)) {
            Some(present) => {
                let is_up = condition.fault.is_none();
                let why = condition.fault.or(condition.status_message).unwrap_or_default();
                let status_message = Some(format!("its old checks count until the new ones pass, and of those {why}"));
                let old = examine(self.runtime, &present).await;
                // A first `caught_up` hook that says no is not overruled by the lack of one.
                let is_behind = present.run.hooks.caught_up.is_empty() && is_up;
                Ok(Condition { status_message, caught_up: old.caught_up && !is_behind, ..old })
            }
            None => {
                let copies = wanted.node.data.and_then(|data| data.copies);
                wanted.remember().map(|()| Condition { runs_wanted_release: true, copies, ..condition })
            }
        }
    }

    /// A service that dies soon after it is well must not end its leave, or let the node that it replaces go.
    fn hold_back_until_steady(&mut self, launch: &Launch<'_>, condition: &mut Condition) {
        self.healthy_since = is_healthy(condition).then(|| self.healthy_since.unwrap_or_else(Instant::now));
        let needed = launch.run.settle.unwrap_or(USUAL_SETTLING);
        if is_healthy(condition)
            && (self.starts.is_some() || launch.node.suspended)
            && !self.has_been_healthy_for(needed)
        {
            (condition.caught_up, condition.status_message) = (false, Some(format!("it must stay well for {needed}")));
            condition.fault = self.starts.as_ref().and_then(Starts::relapse);
        }
    }

    fn has_been_healthy_for(&self, time: Span) -> bool {
        self.healthy_since.is_some_and(|since| Span::from(since.elapsed()) >= time)
    }

    /// Gives the service its CPU, without the cap until it is warm, and says whether it is.
    async fn set_cpu(&mut self, node: &AssignedNode) -> io::Result<bool> {
        self.is_warm |= self.has_been_healthy_for(node.warm_up);
        let cpu = self.cpu_for(node);
        if self.cpu != Some(cpu) {
            self.runtime.limit(&self.folder, cpu).await?;
            self.cpu = Some(cpu);
        }
        Ok(self.is_warm)
    }

    fn cpu_for(&self, node: &AssignedNode) -> Cpu {
        Cpu { cap: node.cpu.cap.filter(|_| self.is_warm), ..node.cpu }
    }

    async fn stop(&mut self, node: &AssignedNode) -> io::Result<()> {
        if self.runtime.find(&self.folder).await?.is_some() {
            tracing::info!(node = %node.member.hostname, state = %node.state, "stopping");
            self.runtime
                .stop(&self.folder, launch::timeout(node.run.as_ref().and_then(|run| run.stop_timeout)))
                .await?;
        }
        self.starts = None;
        Ok(())
    }
}

/// A disk that is gone or broken is the host's fault, unlike one that is full.
fn is_disk_fault(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::IO | Errno::ROFS))
        || error.get_ref().is_some_and(|cause| cause.is::<MissingDisk>())
}

fn is_healthy(condition: &Condition) -> bool {
    condition.fault.is_none() && condition.caught_up
}

fn pace(is_settled: bool) -> Pace {
    if is_settled { Pace::Settled } else { Pace::Busy }
}

fn latest(a: Generations, b: Generations) -> Generations {
    Generations { restart: a.restart.max(b.restart), reboot: a.reboot.max(b.reboot) }
}
