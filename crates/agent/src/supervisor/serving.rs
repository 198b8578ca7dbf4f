//! The tick of an active node.
//!
//! A node's suspension is ended last, and only once the node is healthy and has caught up. That is what halts a bad
//! release at its first node.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;

use api::zone_v1::{AssignedNode, Condition, Dropping, Generations, NodeRequest, Release};
use futures_util::FutureExt;
use tokio::time::Instant;
use types::{Blame, ReleaseId};

use super::leaving::Leaving;
use super::reloading::Reloading;
use super::snapshots::Transfer;
use super::starting::Starts;
use super::{Serving, Supervisor, TickResult, has_lasted, is_healthy, latest, settled_if};
use crate::calls::Freshness;
use crate::health::{examine, is_draining};
use crate::launch::{self, Launch};
use crate::link::Link;
use crate::replication::Gap;
use crate::runtime::{RunningRevision, Runtime};
use crate::store::Subfolder;

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn serve(&mut self, wanted: &Rc<Launch>) -> io::Result<TickResult> {
        let node = &wanted.node;
        self.trouble.note_wanted(wanted);
        self.folder.make(&[Subfolder::Logs, Subfolder::Config, Subfolder::Zone])?;
        if self.known.as_ref().is_some_and(|known| !known.has_written_members) && self.tolerate(wanted.write_members())
        {
            if node.init.is_none() {
                self.tolerate(self.folder.set_initialised(false));
            }
            self.known.iter_mut().for_each(|known| known.has_written_members = true);
        }
        let note_on_data = match self.handle_data(wanted).await? {
            Continue(message) => message,
            Break(progress) => return Ok(progress),
        };
        let Some(running) = self.find_service(wanted).await? else {
            self.healthy_since = None;
            self.trouble.note_health(false);
            return self.start_permitted(wanted).await;
        };
        let started = self.started(node)?;
        // A runtime that has had to find the service again no longer knows its release.
        let recorded = started.as_ref().map(|it| it.release());
        let release = running.release.as_deref().or(recorded).unwrap_or(wanted.release());
        let is_outdated = !launch::is_same_process(release, wanted.release()) || wanted.missing().is_some();
        // The runtime knows only the files that the service was started with, and not those that it has reloaded.
        let mut release = recorded.filter(|it| launch::is_same_process(it, release)).unwrap_or(release);
        let has_other_files = !is_outdated && (release != wanted.release() || self.folder.is_reloading());
        // An operator cancels a restart by raising the current generation.
        let done = latest(running.generations, node.current);
        let mut is_to_restart = is_outdated || latest(done, node.wanted) != done;
        let present = started.as_ref().filter(|_| is_outdated || has_other_files).unwrap_or(wanted);
        let veto = if is_to_restart { Freshness::New } else { Freshness::Latest };
        let progress = match (is_outdated, has_other_files) {
            (true, _) => Reloading::Unfinished(examine(&mut self.calls, present, veto).await),
            (_, true) => self.reload(present, wanted, veto).await?,
            _ => Reloading::Done,
        };
        is_to_restart |= matches!(progress, Reloading::ByRestart(_));
        let mut condition = match progress {
            Reloading::Unfinished(condition) | Reloading::ByRestart(condition) => condition,
            Reloading::Done => {
                release = wanted.release();
                self.examine_wanted(wanted, veto).await?
            }
        };
        let gap = self.link.replication_gap(node);
        match &gap {
            Some(Gap::OutOfStep(cause)) => {
                (condition.caught_up, condition.status_message) = (false, Some(cause.clone()))
            }
            Some(Gap::NoConfirmer) | None => self.initialise(present, &mut condition).await?,
        }
        if self.is_hung(node, &condition) {
            return self.restart_hung(present, wanted).await;
        }
        self.judge(present, release, &mut condition);
        // A node becomes a confirmer only once it is up, so that must have no say in whether it has settled.
        if matches!(gap, Some(Gap::NoConfirmer)) && is_healthy(&condition) {
            condition.caught_up = false;
            condition.status_message =
                Some("it is yet to become a confirmer, for which its agent must reach the primary's".into());
        }
        let is_healthy = is_healthy(&condition);
        let forget_failure = if is_healthy { self.forget_former_member(present).await } else { None };
        condition.status_message = note_on_data.or(forget_failure).or(condition.status_message);
        self.apply_cpu(present).await;
        if is_to_restart {
            return self.replace(wanted, condition).await;
        }
        self.obstacle = None;
        let has_drained = condition.drained || !is_draining(wanted);
        self.report(node, condition).await;
        self.serving = Some(Serving { size_generation: node.size_generation, is_healthy });
        let is_confirmed = is_healthy && (self.is_warm || node.reported.is_none()) && self.confirm(wanted, done).await;
        Ok(settled_if(
            is_confirmed
                && !has_other_files
                && self.is_warm
                && has_drained
                && node.to_forget.is_none()
                && node.snapshot.is_none(),
        ))
    }

    /// Finds the running service, and watches for its end from then on.
    async fn find_service(&mut self, wanted: &Launch) -> io::Result<Option<RunningRevision>> {
        // A container in which the `join` hook runs is no service, and looking for one would remove it.
        if self.joining.as_deref() == Some(wanted.release()) {
            return Ok(None);
        }
        let running = self.runtime.find(&self.folder).await?;
        if running.is_none() {
            self.exit = None;
        } else if self.exit.is_none() {
            let runtime = self.runtime;
            let folder = self.folder.clone();
            self.exit = Some(async move { runtime.exit(&folder).await }.boxed_local());
            self.has_been_running = true;
        }
        Ok(running)
    }

    /// The zone's id of a release, if that is the wanted one.
    pub(super) fn release_of(&self, launch: &Launch) -> Option<ReleaseId> {
        launch.node.release.filter(|_| self.wanted().is_some_and(|wanted| wanted.release() == launch.release()))
    }

    /// Carries out the orders about the node's data, and checks that the data is there. The tick continues only if the
    /// service may run, and then with a message on a snapshot or a relocation that is under way.
    async fn handle_data(&mut self, launch: &Rc<Launch>) -> io::Result<ControlFlow<TickResult, Option<String>>> {
        let node = &launch.node;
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
            self.halt(node, "the zone keeps it stopped for now").await?;
            return Ok(Break(settled_if(self.link.ask(node, NodeRequest::Stopped).await.is_ok())));
        }
        if is_lost {
            self.healthy_since = None;
            self.report(node, self.lost(node)).await;
            return Ok(Break(TickResult::Settled));
        }
        Ok(match self.leave(launch).await? {
            Leaving::Serving(message) => Continue(postponed.or(message)),
            Leaving::Busy => Break(TickResult::Busy),
        })
    }

    /// Completes the condition of a running service: whether it is steady yet, and what is to blame if it is unhealthy.
    pub(super) fn judge(&mut self, present: &Launch, release: &str, condition: &mut Condition) {
        let has_passed = is_healthy(condition);
        self.hold_back_until_steady(present, condition);
        self.trouble.note_health(has_passed && condition.fault.is_none());
        if is_healthy(condition) {
            self.starts = None;
            self.tolerate(self.folder.note_healthy_with(release));
        } else if condition.fault.is_some() && condition.blame == Blame::Node {
            condition.blame = self.blame(release);
        }
    }

    /// New checks take over once they have passed. Until then the old checks count, or a slip in a new one would have
    /// every node of a cluster fail at once.
    async fn examine_wanted(&mut self, wanted: &Rc<Launch>, veto: Freshness) -> io::Result<Condition> {
        let condition = examine(&mut self.calls, wanted, veto).await;
        let differs = |it: &Rc<Launch>| {
            it.run.probe() != wanted.run.probe()
                || it.health_timeout() != wanted.health_timeout()
                || it.run.hooks.caught_up != wanted.run.hooks.caught_up
                || it.secrets != wanted.secrets
        };
        let Some(present) = self.started(&wanted.node)?.filter(|present| !is_healthy(&condition) && differs(present))
        else {
            let remembered = self.remember(wanted);
            self.tolerate(remembered);
            let copies = wanted.node.release.and(wanted.node.data).and_then(|data| data.copies);
            return Ok(Condition { release: wanted.node.release, copies, ..condition });
        };
        // A first `caught_up` hook that says no is not overruled by the lack of an old hook.
        let is_behind = present.run.hooks.caught_up.is_empty() && condition.fault.is_none();
        let why = condition.fault.or(condition.status_message).unwrap_or_default();
        let status_message = Some(format!("its old checks count until the new ones pass, and of those {why}"));
        let old = examine(&mut self.calls, &present, veto).await;
        Ok(Condition { status_message, caught_up: old.caught_up && !is_behind, ..old })
    }

    /// Whether the service has been healthy since it was started, and has now failed its check for too long. A service
    /// that is still starting or recovering is never hung, so one hang causes one restart.
    fn is_hung(&mut self, node: &AssignedNode, condition: &Condition) -> bool {
        let is_failing = condition.fault.is_some() && condition.blame == Blame::Node;
        self.failing_since = is_failing.then(|| self.failing_since.unwrap_or_else(Instant::now));
        node.restart_after.is_some_and(|limit| has_lasted(self.failing_since, limit)) && !self.folder.is_starting()
    }

    /// A service that dies soon after it is healthy must not end its suspension, or let the node that it replaces go.
    fn hold_back_until_steady(&mut self, launch: &Launch, condition: &mut Condition) {
        self.healthy_since = is_healthy(condition).then(|| self.healthy_since.unwrap_or_else(Instant::now));
        let needed = launch.settling_time();
        let must_settle = self.starts.is_some() || launch.node.suspended;
        if is_healthy(condition) && must_settle && !has_lasted(self.healthy_since, needed) {
            condition.caught_up = false;
            condition.status_message = Some(format!("it must stay healthy for {needed}"));
            condition.fault = self.starts.as_ref().and_then(Starts::crash_loop);
        }
    }

    /// Runs the `forget` hook if the zone asks for that, and returns a status message if the hook fails.
    async fn forget_former_member(&mut self, launch: &Rc<Launch>) -> Option<String> {
        let gone = launch.node.to_forget.as_ref()?;
        let about = [("GONE_INDEX".into(), gone.index.to_string()), ("GONE_ADDRESS".into(), launch::address(gone))];
        if let Err(error) = self
            .calls
            .ask_with(launch, &launch.run.hooks.forget, about.into(), launch.hook_timeout(), Freshness::New)
            .await
        {
            return Some(format!("its forget hook fails: {error}"));
        }
        let _ = self.link.ask(&launch.node, NodeRequest::Forgot { member: gone.id.clone() }).await;
        None
    }

    /// Gives the service its CPU, which has no cap until the service is warm.
    async fn apply_cpu(&mut self, present: &Launch) {
        self.is_warm |= has_lasted(self.healthy_since, present.node.warm_up);
        let cpu = self.cpu_for(&present.node);
        if self.cpu != Some(cpu) {
            let outcome = self.runtime.limit(present, cpu).await;
            self.cpu = self.tolerate(outcome).then_some(cpu);
        }
    }

    /// Tells the zone what a healthy service has carried out, ends its suspension, and says whether the zone has
    /// agreed.
    async fn confirm(&self, Launch { node, run, .. }: &Launch, generations: Generations) -> bool {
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
