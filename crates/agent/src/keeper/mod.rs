//! Keeping one node as the zone wants it.
//!
//! A tick looks at what runs and what is wanted, and remembers nothing that matters from the last, so the first after a
//! crash is like any other. A node's leave is ended last, and only once it is well and has caught up. That is what halts
//! a bad release at its first node.

#[cfg(test)]
mod tests;

use std::io;
use std::time::{Duration, Instant};

use api::zone_v1::{AssignedNode, Condition, Deed, Dropping, Generations};
use terms::{Span, State};

use crate::health::{examine, unwell};
use crate::launch::{self, Environment, Launch};
use crate::link::Link;
use crate::runtime::{Edition, Runtime};
use crate::store::{self, NodeFolder};

const JOINED: &str = "joined";

/// The pause between the starts of a service that keeps ending doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Keeper<'a, R, L> {
    runtime: &'a R,
    link: &'a L,
    folder: NodeFolder,
    /// Since it was last well.
    starts: Option<Starts>,
}

struct Starts {
    release: String,
    count: u32,
    last_at: Instant,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// There is nothing to do but watch.
    Settled,
    Busy,
}

impl<'a, R: Runtime, L: Link> Keeper<'a, R, L> {
    pub(crate) fn new(runtime: &'a R, link: &'a L, folder: NodeFolder) -> Self {
        Self { runtime, link, folder, starts: None }
    }

    /// An assignment that is not `fresh` is from before the agent started. Nothing is started or deleted by it.
    pub(crate) async fn tick(&mut self, node: &AssignedNode, is_fresh: bool) -> Pace {
        self.step(node, is_fresh).await.unwrap_or_else(|error| {
            tracing::warn!(node = %node.member.hostname, %error, "cannot keep the node");
            self.link.set_condition(
                &node.member.id,
                Some(unwell(format!("its agent cannot keep it: {error}"), &self.folder)),
            );
            Pace::Busy
        })
    }

    async fn step(&mut self, node: &AssignedNode, is_fresh: bool) -> io::Result<Pace> {
        let (id, folder) = (&node.member.id, self.folder.clone());
        let lease = node.run.as_ref().and_then(|run| run.lease).and_then(Span::duration);
        let is_cut_off = lease.is_some_and(|lease| self.link.silence() > lease);
        match (node.state, &node.run) {
            (State::Active, Some(run)) if is_fresh && !is_cut_off => {
                return self.serve(&Launch { node, run, folder: &folder }).await;
            }
            // Its owner has taken the run table away, and stopping it is still a disruption.
            (State::Active, None) if is_fresh => return self.give_up_running(node).await,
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
        let mut condition = examine(self.runtime, launch).await;
        // An operator cancels a restart by raising the current generation.
        let done = latest(running.generations, node.current);
        if running.release != launch.release() || latest(done, node.wanted) != done {
            self.link.set_condition(id, Some(condition.clone()));
            return self.replace(launch, condition).await.map(|()| Pace::Busy);
        }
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
        self.link.set_condition(id, Some(condition));
        if !is_well {
            return Ok(Pace::Busy);
        }
        self.starts = None;
        let deeds = [
            (done != node.current).then(|| Deed::CarriedOut(id.clone(), done)),
            node.dropping.map(|stage| Deed::Dropping(id.clone(), stage)),
            node.suspended.then(|| Deed::Resume(id.clone())),
        ];
        for deed in deeds.into_iter().flatten() {
            if self.link.ask(deed).await.is_err() {
                return Ok(Pace::Busy);
            }
        }
        Ok(pace(has_drained && node.to_forget.is_none() && launch.run.lease.is_none()))
    }

    /// Stops what runs and starts what is wanted, if that can be run and the gate allows it.
    async fn replace(&mut self, launch: &Launch<'_>, condition: Condition) -> io::Result<()> {
        let id = &launch.node.member.id;
        let leave = match self.runtime.objection(launch) {
            Some(objection) => Err(objection.into()),
            None => self.link.ask(Deed::Suspend(id.clone())).await,
        };
        if let Err(obstacle) = leave {
            let remark = condition.remark.clone().or_else(|| Some(format!("it is to be restarted, but {obstacle}")));
            self.link.set_condition(id, Some(Condition { remark, ..condition }));
            return Ok(());
        }
        self.link.set_condition(id, Some(unwell("it is being restarted".into(), &self.folder)));
        self.stop(launch.node).await?;
        self.start(launch).await
    }

    async fn start(&mut self, launch: &Launch<'_>) -> io::Result<()> {
        let (node, release) = (launch.node, launch.release());
        let say = |fault: String| self.link.set_condition(&node.member.id, Some(unwell(fault, &self.folder)));
        if let Some(objection) = self.runtime.objection(launch) {
            say(objection.into());
            return Ok(());
        }
        let earlier = self.starts.as_ref().filter(|starts| starts.release == release);
        say(if earlier.is_some() { "it has ended, and is started again" } else { "it is starting" }.into());
        if earlier
            .is_some_and(|it| it.last_at.elapsed() < Duration::from_secs(1 << it.count.min(16)).min(LONGEST_PAUSE))
        {
            return Ok(());
        }
        launch.write_config()?;
        if !self.folder.file(JOINED).exists() {
            if node.is_newcomer
                && let Err(why) =
                    self.runtime.call(launch, launch.fill(&launch.run.hooks.join), Environment::new()).await
            {
                say(format!("its join hook fails: {why}"));
                return Ok(());
            }
            store::write(&self.folder.file(JOINED), b"")?;
        }
        let count = earlier.map_or(0, |starts| starts.count.saturating_add(1));
        self.starts = Some(Starts { release: release.clone(), count, last_at: Instant::now() });
        tracing::info!(node = %node.member.hostname, "starting");
        self.runtime.start(launch, &Edition { release, generations: latest(node.wanted, node.current) }).await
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
