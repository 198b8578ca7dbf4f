//! The tick of an active node.
//!
//! A node's suspension is ended last, and only once the node is healthy and has caught up. That is what halts a bad
//! release at its first node.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};

use api::zone_v1::{AssignedNode, Condition, Dropping, Generations, NodeRequest, Release};
use tokio::time::Instant;
use types::Span;

use super::snapshots::Transfer;
use super::starting::Starts;
use super::{Serving, Supervisor, TickResult, latest, settled_if};
use crate::health::{examine, is_draining};
use crate::launch::{self, Launch};
use crate::link::Link;
use crate::runtime::Runtime;
use crate::store::Subfolder;

const DEFAULT_SETTLING: Span = Span::from_secs(10);

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn serve(&mut self, launch: &Launch<'_>) -> io::Result<TickResult> {
        let node = launch.node;
        self.folder.make(&[Subfolder::Logs, Subfolder::Config, Subfolder::Zone])?;
        launch.write_members()?;
        let postponed_snapshot = match self.handle_data(launch).await? {
            Continue(message) => message,
            Break(progress) => return Ok(progress),
        };
        let Some(generations) = self.ensure_running(launch).await? else { return Ok(TickResult::Busy) };
        let Some(mut condition) = self.check_health(launch).await? else { return Ok(TickResult::Busy) };
        let is_healthy = is_healthy(&condition);
        let has_drained = condition.drained || !is_draining(launch);
        let forget_failure = if is_healthy { self.forget_former_member(launch).await } else { None };
        condition.status_message = postponed_snapshot.or(forget_failure).or(condition.status_message);
        self.report(node, condition).await;
        self.apply_cpu(node).await?;
        self.serving = Some(Serving { size_generation: node.size_generation, is_healthy });
        if !is_healthy {
            return Ok(TickResult::Busy);
        }
        self.starts = None;
        let is_confirmed = (self.is_warm || node.reported.is_none()) && self.confirm(launch, generations).await;
        Ok(settled_if(
            is_confirmed && self.is_warm && has_drained && node.to_forget.is_none() && node.snapshot.is_none(),
        ))
    }

    /// Carries out the orders about the node's data, and checks that the data is there. The tick continues only if the
    /// service may run, and then with the reason for which a snapshot is postponed, if one is.
    async fn handle_data(&mut self, launch: &Launch<'_>) -> io::Result<ControlFlow<TickResult, Option<String>>> {
        let node = launch.node;
        if let Some(stage @ (Dropping::Asked | Dropping::Dropped)) = node.dropping {
            return self.drop_data(node, stage).await.map(|()| Break(TickResult::Busy));
        }
        self.allow_for_emptying(launch).await?;
        let is_lost = self.check_folder(node).await?;
        let mut postponed = None;
        // A snapshot of what is left of lost data would pass for the node's data.
        if let Some(order) = node.snapshot.as_ref().filter(|order| order.is_restore || !is_lost) {
            let Transfer::Postponed(why) = self.transfer(launch, order).await? else {
                return Ok(Break(TickResult::Busy));
            };
            postponed = Some(why);
        }
        if node.is_held {
            self.halt(node, "it waits for its host's new root disk").await?;
            return Ok(Break(settled_if(self.link.ask(node, NodeRequest::Stopped).await.is_ok())));
        }
        if is_lost {
            self.healthy_since = None;
            self.report(node, self.lost(node)).await;
            return Ok(Break(TickResult::Settled));
        }
        Ok(Continue(postponed))
    }

    /// Returns the generations that the service has carried out, if it already runs as wanted. Otherwise this takes a
    /// step towards starting or replacing the service.
    async fn ensure_running(&mut self, launch: &Launch<'_>) -> io::Result<Option<Generations>> {
        let Some(running) = self.runtime.find(&self.folder).await? else {
            self.healthy_since = None;
            return self.start(launch).await.map(|()| None);
        };
        // An operator cancels a restart by raising the current generation.
        let done = latest(running.generations, launch.node.current);
        let is_restart_wanted = latest(done, launch.node.wanted) != done;
        if running.release != launch.release() || launch.missing_secret().is_some() || is_restart_wanted {
            return self.replace(launch).await.map(|()| None);
        }
        Ok(Some(done))
    }

    /// Returns the condition of the running service, unless the service is hung and is restarted instead.
    async fn check_health(&mut self, launch: &Launch<'_>) -> io::Result<Option<Condition>> {
        let mut condition = self.examine(launch).await?;
        if self.is_hung(launch.node, &condition) {
            tracing::warn!(node = %launch.node.member.hostname, "restarting, since the service has stopped answering");
            return self.restart_hung(launch).await.map(|()| None);
        }
        self.hold_back_until_steady(launch, &mut condition);
        if is_healthy(&condition) {
            self.folder.note_healthy_with(&launch.release())?;
        } else if condition.fault.is_some() {
            condition.blame = self.blame(&launch.release());
        }
        Ok(Some(condition))
    }

    /// New checks take over once they have passed. Until then the old checks count, or a slip in a new one would have
    /// every node of a cluster fail at once.
    async fn examine(&self, wanted: &Launch<'_>) -> io::Result<Condition> {
        let condition = examine(self.runtime, wanted).await;
        let checks = |it: &Launch| (it.run.health.clone(), it.run.hooks.caught_up.clone(), it.secrets.clone());
        let running = self.folder.running()?;
        let present = running.as_ref().map(|running| wanted.as_it_runs(running));
        let Some(present) = present.filter(|present| checks(present) != checks(wanted) && !is_healthy(&condition))
        else {
            let copies = wanted.node.data.and_then(|data| data.copies);
            return wanted.remember().map(|()| Condition { runs_wanted_release: true, copies, ..condition });
        };
        // A first `caught_up` hook that says no is not overruled by the lack of an old hook.
        let is_behind = present.run.hooks.caught_up.is_empty() && condition.fault.is_none();
        let why = condition.fault.or(condition.status_message).unwrap_or_default();
        let status_message = Some(format!("its old checks count until the new ones pass, and of those {why}"));
        let old = examine(self.runtime, &present).await;
        Ok(Condition { status_message, caught_up: old.caught_up && !is_behind, ..old })
    }

    /// Whether the service has been healthy since it was started, and has now failed its check for too long. A service
    /// that is still starting or recovering is never hung, so one hang causes one restart.
    fn is_hung(&mut self, node: &AssignedNode, condition: &Condition) -> bool {
        self.failing_since = condition.fault.is_some().then(|| self.failing_since.unwrap_or_else(Instant::now));
        node.restart_after.is_some_and(|limit| has_lasted(self.failing_since, limit)) && !self.folder.is_starting()
    }

    /// A service that dies soon after it is healthy must not end its suspension, or let the node that it replaces go.
    fn hold_back_until_steady(&mut self, launch: &Launch<'_>, condition: &mut Condition) {
        self.healthy_since = is_healthy(condition).then(|| self.healthy_since.unwrap_or_else(Instant::now));
        let needed = launch.run.settle.unwrap_or(DEFAULT_SETTLING);
        let must_settle = self.starts.is_some() || launch.node.suspended;
        if is_healthy(condition) && must_settle && !has_lasted(self.healthy_since, needed) {
            condition.caught_up = false;
            condition.status_message = Some(format!("it must stay healthy for {needed}"));
            condition.fault = self.starts.as_ref().and_then(Starts::crash_loop);
        }
    }

    /// Runs the `forget` hook if the zone asks for that, and returns a status message if the hook fails.
    async fn forget_former_member(&self, launch: &Launch<'_>) -> Option<String> {
        let gone = launch.node.to_forget.as_ref()?;
        let about = [("GONE_INDEX".into(), gone.index.to_string()), ("GONE_ADDRESS".into(), launch::address(gone))];
        if let Err(error) = self.runtime.call(launch, launch.fill(&launch.run.hooks.forget), about.into()).await {
            return Some(format!("its forget hook fails: {error}"));
        }
        let _ = self.link.ask(launch.node, NodeRequest::Forgot { member: gone.id.clone() }).await;
        None
    }

    /// Gives the service its CPU, without the cap until the service is warm.
    async fn apply_cpu(&mut self, node: &AssignedNode) -> io::Result<()> {
        self.is_warm |= has_lasted(self.healthy_since, node.warm_up);
        let cpu = self.cpu_for(node);
        if self.cpu != Some(cpu) {
            self.runtime.limit(&self.folder, cpu).await?;
            self.cpu = Some(cpu);
        }
        Ok(())
    }

    /// Tells the zone what a healthy service has carried out, ends its suspension, and says whether the zone has
    /// agreed.
    async fn confirm(&self, &Launch { node, run, .. }: &Launch<'_>, generations: Generations) -> bool {
        let release = Release { image: run.image.clone(), version: node.version.clone() };
        let requests = [
            (node.reported.as_ref() != Some(&release)).then_some(NodeRequest::Runs { release }),
            (generations != node.current).then_some(NodeRequest::Restarted { generations }),
            node.dropping.map(|stage| NodeRequest::Dropping { stage }),
            node.suspended.then_some(NodeRequest::Resume),
        ];
        for request in requests.into_iter().flatten() {
            if self.link.ask(node, request).await.is_err() {
                return false;
            }
        }
        true
    }
}

fn is_healthy(condition: &Condition) -> bool {
    condition.fault.is_none() && condition.caught_up
}

fn has_lasted(since: Option<Instant>, time: Span) -> bool {
    since.is_some_and(|since| Span::from(since.elapsed()) >= time)
}
