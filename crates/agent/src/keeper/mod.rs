//! Keeping one node as the zone wants it.
//!
//! A tick looks at what runs and what is wanted, and remembers nothing that matters from the last, so the first after a
//! crash is like any other. A node's leave is ended last, and only once it is well and has caught up. That is what halts
//! a bad release at its first node.

mod telling;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Condition, Cpu, Deed, Dropping, Generations, Release};
use terms::{CommandLine, Run, Span, State};
use tokio::time::Instant;

use crate::health::{examine, unwell};
use crate::launch::{self, Environment, Launch, Secrets};
use crate::link::Link;
use crate::runtime::{Edition, Runtime};
use crate::store::{self, NodeFolder};

const RUNNING: &str = "run.json";

/// The pause between the starts of a service that keeps ending doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Keeper<'a, R, L> {
    runtime: &'a R,
    link: &'a L,
    folder: NodeFolder,
    /// Since it was last well.
    starts: Option<Starts>,
    warmth: Warmth,
    /// What the service is known to have.
    cpu: Option<Cpu>,
}

/// A service that is adopted counts as warm.
#[derive(Clone, Copy)]
enum Warmth {
    Cold,
    WellSince(Instant),
    Warm,
}

struct Starts {
    release: String,
    count: u32,
    last_at: Instant,
    /// What is to be said if it is found not to run.
    failure: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// There is nothing to do but watch.
    Settled,
    Busy,
    /// The last step failed, and is not worth trying again at once.
    Stuck,
}

impl<'a, R: Runtime, L: Link> Keeper<'a, R, L> {
    pub(crate) fn new(runtime: &'a R, link: &'a L, folder: NodeFolder) -> Self {
        Self { runtime, link, folder, starts: None, warmth: Warmth::Warm, cpu: None }
    }

    /// An assignment that is not `fresh` is from before the agent started. Nothing is started or deleted by it.
    pub(crate) async fn tick(&mut self, node: &AssignedNode, is_fresh: bool) -> Pace {
        let error = match self.step(node, is_fresh).await {
            Ok(pace) => return pace,
            Err(error) => error,
        };
        tracing::warn!(node = %node.member.hostname, %error, "cannot keep the node");
        self.tell(node, unwell(format!("its agent cannot keep it: {error}"))).await;
        Pace::Stuck
    }

    async fn step(&mut self, node: &AssignedNode, is_fresh: bool) -> io::Result<Pace> {
        let (id, folder) = (&node.member.id, self.folder.clone());
        let lease = node.run.as_ref().and_then(|run| run.lease).and_then(Span::duration);
        let is_cut_off = lease.is_some_and(|lease| self.link.silence() > lease);
        match (node.state, &node.run) {
            (State::Active, Some(run)) if is_fresh && !is_cut_off => {
                return self.serve(&Launch { node, run, secrets: &node.secrets, folder: &folder }).await;
            }
            // Its owner has taken the run table away, and stopping it is still a disruption.
            (State::Active, None) if is_fresh => return self.give_up_running(node).await,
            (State::Reserved, Some(run)) if is_fresh => {
                let _ = self.prepare(&Launch { node, run, secrets: &node.secrets, folder: &folder }).await;
            }
            _ => self.link.set_condition(id, None),
        }
        // In the other states it runs on, so that its data can be reached.
        if is_cut_off || matches!(node.state, State::Failed | State::Dirty) {
            self.stop(node).await?;
        }
        if node.may_wipe && is_fresh {
            let hostname = node.member.hostname.clone();
            tokio::task::spawn_blocking(move || folder.wipe(&hostname)).await??;
            tracing::info!(node = %node.member.hostname, "wiped");
            return Ok(pace(self.link.ask(Deed::Wiped(id.clone())).await.is_ok()));
        }
        Ok(pace(lease.is_none()))
    }

    async fn give_up_running(&mut self, node: &AssignedNode) -> io::Result<Pace> {
        let id = &node.member.id;
        self.link.set_condition(id, None);
        if self.runtime.find(&self.folder).await?.is_none() {
            return Ok(Pace::Settled);
        }
        if self.link.ask(Deed::Suspend(id.clone())).await.is_ok() {
            self.stop(node).await?;
            let _ = self.link.ask(Deed::Resume(id.clone())).await;
        }
        Ok(Pace::Busy)
    }

    async fn serve(&mut self, launch: &Launch<'_>) -> io::Result<Pace> {
        let (node, id) = (launch.node, &launch.node.member.id);
        self.folder.make()?;
        launch.write_members()?;
        if let Some(stage @ (Dropping::Asked | Dropping::Dropped)) = node.dropping {
            return self.drop_data(node, stage).await.map(|()| Pace::Busy);
        }
        let Some(running) = self.runtime.find(&self.folder).await? else {
            return self.start(launch).await.map(|()| Pace::Busy);
        };
        // An operator cancels a restart by raising the current generation.
        let done = latest(running.generations, node.current);
        if running.release != launch.release() || launch.check_secrets().is_err() || latest(done, node.wanted) != done {
            return self.replace(launch).await.map(|()| Pace::Busy);
        }
        self.remember(launch)?;
        let mut condition = examine(self.runtime, launch).await;
        let is_well = condition.fault.is_none() && condition.caught_up;
        let has_drained = condition.drained || !node.member.retired;
        if let Some(gone) = node.to_forget.as_ref().filter(|_| is_well) {
            let about = [("GONE_INDEX", gone.index.to_string()), ("GONE_ADDRESS", launch::address(gone))];
            let about = about.into_iter().map(|(name, value)| (name.into(), value)).collect();
            match self.runtime.call(launch, launch.fill(&launch.run.hooks.forget), about).await {
                Ok(_) => drop(self.link.ask(Deed::Forgot(id.clone(), gone.id.clone())).await),
                Err(why) => condition.remark = Some(format!("its forget hook fails: {why}")),
            }
        }
        self.tell(node, condition).await;
        let is_warm = self.set_cpu(node, is_well).await?;
        if !is_well {
            return Ok(Pace::Busy);
        }
        self.starts = None;
        if !is_warm && node.reported.is_some() {
            return Ok(Pace::Busy);
        }
        let release = Release { image: launch.run.image.clone(), version: node.version.clone() };
        let deeds = [
            (node.reported.as_ref() != Some(&release)).then(|| Deed::Runs(id.clone(), release)),
            (done != node.current).then(|| Deed::CarriedOut(id.clone(), done)),
            node.dropping.map(|stage| Deed::Dropping(id.clone(), stage)),
            node.suspended.then(|| Deed::Resume(id.clone())),
        ];
        for deed in deeds.into_iter().flatten() {
            if self.link.ask(deed).await.is_err() {
                return Ok(Pace::Busy);
            }
        }
        Ok(pace(is_warm && has_drained && node.to_forget.is_none() && launch.run.lease.is_none()))
    }

    /// Gives the service its CPU, without the cap until it is warm, and says whether it is.
    async fn set_cpu(&mut self, node: &AssignedNode, is_well: bool) -> io::Result<bool> {
        if is_well && matches!(self.warmth, Warmth::Cold) {
            self.warmth = Warmth::WellSince(Instant::now());
        }
        if matches!(self.warmth, Warmth::WellSince(then) if Span::from(then.elapsed()) >= node.warm_up) {
            self.warmth = Warmth::Warm;
        }
        let cpu = self.cpu_for(node);
        if self.cpu != Some(cpu) {
            self.runtime.limit(&self.folder, cpu).await?;
            self.cpu = Some(cpu);
        }
        Ok(matches!(self.warmth, Warmth::Warm))
    }

    fn cpu_for(&self, node: &AssignedNode) -> Cpu {
        Cpu { cap: node.cpu.cap.filter(|_| matches!(self.warmth, Warmth::Warm)), ..node.cpu }
    }

    /// Keeps the hooks and secrets of what runs. Checked by those of the next release, every node could look down at once.
    fn remember(&self, launch: &Launch<'_>) -> io::Result<()> {
        store::write_json(&self.folder.file(RUNNING), &(launch.run, launch.secrets))
    }

    async fn prepare(&self, launch: &Launch<'_>) -> Result<(), String> {
        launch.check_secrets()?;
        self.runtime.prepare(launch).await
    }

    /// Stops what runs and starts what is wanted, once that is ready to start and the gate allows it.
    async fn replace(&mut self, wanted: &Launch<'_>) -> io::Result<()> {
        let (node, running) = (wanted.node, store::read_json::<(Run, Secrets)>(&self.folder.file(RUNNING))?);
        let (run, secrets) = running.as_ref().map_or((wanted.run, wanted.secrets), |(run, secrets)| (run, secrets));
        let present = Launch { run, secrets, ..*wanted };
        let condition = examine(self.runtime, &present).await;
        // The gate judges by the condition that it was last told.
        let leave = match self.prepare(wanted).await {
            Ok(()) => {
                self.tell(node, condition.clone()).await;
                self.link.ask(Deed::Suspend(node.member.id.clone())).await
            }
            not_ready => not_ready,
        };
        if let Err(obstacle) = leave {
            let remark = condition.remark.clone().or_else(|| Some(format!("it is to be restarted, but {obstacle}")));
            self.tell(node, Condition { remark, ..condition }).await;
            return Ok(());
        }
        self.tell(node, unwell("it is being restarted".into())).await;
        // A broken release must not be able to hold up its own repair.
        if let Err(why) = self.hook(&present, &present.run.hooks.before_stop).await {
            tracing::warn!(node = %node.member.hostname, why = self.without_secrets(node, &why), "the before_stop hook failed");
        }
        self.stop(node).await?;
        self.start(wanted).await
    }

    async fn hook(&self, launch: &Launch<'_>, hook: &CommandLine) -> Result<String, String> {
        self.runtime.call(launch, launch.fill(hook), Environment::new()).await
    }

    async fn start(&mut self, launch: &Launch<'_>) -> io::Result<()> {
        let (node, release) = (launch.node, launch.release());
        if let Err(obstacle) = self.prepare(launch).await {
            self.tell(node, unwell(obstacle)).await;
            return Ok(());
        }
        let earlier = self.starts.as_ref().filter(|starts| starts.release == release);
        if let Some(Starts { count, last_at, failure, .. }) = earlier {
            self.tell(node, unwell(failure.clone())).await;
            if last_at.elapsed() < Duration::from_secs(1 << count.min(&16)).min(LONGEST_PAUSE) {
                return Ok(());
            }
        } else {
            self.tell(node, unwell("it is starting".into())).await;
        }
        let count = earlier.map_or(0, |starts| starts.count.saturating_add(1));
        launch.write_config()?;
        self.remember(launch)?;
        if !self.folder.has_joined() {
            if node.is_newcomer
                && let Err(why) = self.hook(launch, &launch.run.hooks.join).await
            {
                // It is tried again soon, since it mostly waits for the others.
                let failure = format!("its join hook fails: {why}");
                self.starts = Some(Starts { release, count: 0, last_at: Instant::now(), failure });
                return Ok(());
            }
            self.folder.note_joined()?;
        }
        tracing::info!(node = %node.member.hostname, "starting");
        self.warmth = if node.warm_up.secs() > 0 { Warmth::Cold } else { Warmth::Warm };
        let edition = Edition { release: release.clone(), generations: latest(node.wanted, node.current) };
        self.cpu = Some(self.cpu_for(node));
        let failure = match self.runtime.start(launch, &edition, self.cpu_for(node)).await {
            Ok(()) => "it has ended, and is started again".into(),
            Err(error) => format!("it cannot be started. {error}"),
        };
        self.starts = Some(Starts { release, count, last_at: Instant::now(), failure });
        Ok(())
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

    /// The whole cluster stops, so the gate is not asked. None starts until all have dropped, or it would be refilled.
    async fn drop_data(&mut self, node: &AssignedNode, stage: Dropping) -> io::Result<()> {
        let remark = Some("it waits for the rest of its cluster to drop their data".into());
        self.link
            .set_condition(&node.member.id, Some(Condition { remark, safe_to_stop: true, ..Condition::default() }));
        self.stop(node).await?;
        if stage == Dropping::Asked {
            let folder = self.folder.clone();
            tokio::task::spawn_blocking(move || folder.drop_data()).await??;
            let _ = self.link.ask(Deed::Dropping(node.member.id.clone(), stage)).await;
        }
        Ok(())
    }
}

fn pace(is_settled: bool) -> Pace {
    if is_settled { Pace::Settled } else { Pace::Busy }
}

fn latest(a: Generations, b: Generations) -> Generations {
    Generations { restart: a.restart.max(b.restart), reboot: a.reboot.max(b.reboot) }
}
