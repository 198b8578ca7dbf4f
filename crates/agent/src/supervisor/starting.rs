//! Starting a node, and replacing what runs.

use std::io;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Condition, NodeRequest};
use tokio::time::Instant;
use types::State;

use super::{Supervisor, latest};
use crate::health::{examine, unhealthy, waiting};
use crate::launch::Launch;
use crate::leases::Lease;
use crate::link::Link;
use crate::runtime::{NotReady, RunningRevision, Runtime};
use crate::store::Running;

/// The pause between the starts of a service that keeps ending doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(super) struct Starts {
    release: String,
    /// The number of starts before the last one.
    count: u32,
    last_at: Instant,
    /// The fault to report if the service is found not to run.
    failure: String,
}

impl Starts {
    /// A service that keeps ending counts as down between its ends too.
    pub(super) fn crash_loop(&self) -> Option<String> {
        (self.count > 0).then(|| self.failure.clone())
    }
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn prepare(&self, launch: &Launch<'_>) -> Result<(), NotReady> {
        if self.folder.is_torn() {
            return Err(NotReady::Torn);
        }
        if self.link.lease(launch.node) != Lease::Valid && launch.node.state == State::Active {
            return Err(NotReady::LeaseUnconfirmed);
        }
        match launch.missing_secret() {
            Some(name) => Err(NotReady::MissingSecret(name.clone())),
            None => self.runtime.prepare(launch).await,
        }
    }

    /// Stops what runs and starts what is wanted, once that is ready to start and the gate allows it.
    pub(super) async fn replace(&mut self, wanted: &Launch<'_>) -> io::Result<()> {
        let readiness = self.prepare(wanted).await;
        if self.stop_when_suspended(wanted, readiness, "restarted").await? { self.start(wanted).await } else { Ok(()) }
    }

    /// The gate is not asked, since the node is down already. A service that could not be started again is left
    /// running.
    pub(super) async fn restart_hung(&mut self, launch: &Launch<'_>) -> io::Result<()> {
        if let Err(obstacle) = self.prepare(launch).await {
            let fault = format!("it has stopped answering, and is not restarted: {obstacle}");
            self.report(launch.node, unhealthy(fault)).await;
            return Ok(());
        }
        self.halt(launch.node, "it has stopped answering, and is being restarted").await?;
        self.start(launch).await
    }

    /// Stops the service unless `readiness` or the gate stands in the way, and says whether the service is stopped.
    pub(super) async fn stop_when_suspended(
        &mut self,
        wanted: &Launch<'_>,
        readiness: Result<(), NotReady>,
        fate: &str,
    ) -> io::Result<bool> {
        let node = wanted.node;
        let running = self.folder.running()?;
        let condition =
            examine(self.runtime, &running.as_ref().map_or(*wanted, |running| wanted.as_it_runs(running))).await;
        // The gate judges by the condition that it was last told.
        let suspension = match readiness {
            Ok(()) => {
                self.report(node, condition.clone()).await;
                self.link.ask(node, NodeRequest::Suspend).await.map_err(NotReady::Zone)
            }
            not_ready => not_ready,
        };
        if let Err(obstacle) = suspension {
            let status_message =
                condition.status_message.clone().or_else(|| Some(format!("it is to be {fate}, but {obstacle}")));
            self.report(node, Condition { status_message, ..condition }).await;
            return Ok(false);
        }
        self.halt(node, &format!("it is being {fate}")).await.map(|()| true)
    }

    /// Runs the `before_stop` hook and stops a node that is suspended, or that needs no suspension.
    pub(crate) async fn halt(&mut self, node: &AssignedNode, why: &str) -> io::Result<()> {
        if node.state == State::Active && node.run.is_some() {
            let condition = Condition { status_message: Some(why.into()), ..waiting(why.into()) };
            self.link.set_condition(&node.member.id, Some(condition));
            if let Some(Running { run, secrets }) = &self.folder.running()?
                && self.runtime.find(&self.folder).await?.is_some()
            {
                let launch = Launch { node, run, secrets, folder: &self.folder };
                // A broken release must not be able to hold up its own repair.
                if let Err(why) = self.runtime.hook(&launch, &run.hooks.before_stop).await {
                    let why = self.without_secrets(node, &why.to_string());
                    tracing::warn!(node = %node.member.hostname, why, "the before_stop hook failed");
                }
            }
        }
        self.stop(node).await
    }

    pub(super) async fn start(&mut self, launch: &Launch<'_>) -> io::Result<()> {
        let node = launch.node;
        let release = launch.release();
        if let Err(obstacle) = if node.must_stop { Err(NotReady::NeverRun) } else { self.prepare(launch).await } {
            self.report(node, Condition { blame: obstacle.blame(), ..unhealthy(obstacle.to_string()) }).await;
            return Ok(());
        }
        let earlier = self.starts.as_ref().filter(|starts| starts.release == release);
        if let Some(Starts { count, last_at, failure, .. }) = earlier {
            self.report(node, Condition { blame: self.blame(&release), ..unhealthy(failure.clone()) }).await;
            if last_at.elapsed() < Duration::from_secs(1 << count.min(&16)).min(LONGEST_PAUSE) {
                return Ok(());
            }
        } else {
            self.report(node, waiting("it is starting".into())).await;
        }
        // The request carries the condition too, so the zone knows that a holder is starting before it runs.
        if let Err(obstacle) = self.register_folder(node).await? {
            self.report(node, waiting(obstacle.to_string())).await;
            return Ok(());
        }
        let count = earlier.filter(|_| self.folder.has_joined()).map_or(0, |starts| starts.count.saturating_add(1));
        launch.write_config()?;
        if self.folder.running()?.is_none_or(|running| launch.as_it_runs(&running).release() != release) {
            self.folder.close_output()?;
        }
        launch.remember()?;
        if !self.folder.has_joined() {
            if node.is_newcomer
                && let Err(why) = self.runtime.hook(launch, &launch.run.hooks.join).await
            {
                // The hook is tried again soon, since it mostly waits for the other members.
                let failure = format!("its join hook fails: {why}");
                self.starts = Some(Starts { release, count: 0, last_at: Instant::now(), failure });
                return Ok(());
            }
            self.folder.note_joined()?;
        }
        // The join hook may have outlasted the lease.
        if self.link.lease(node) != Lease::Valid {
            return Ok(());
        }
        tracing::info!(node = %node.member.hostname, "starting");
        self.folder.note_starting()?;
        self.failing_since = None;
        self.healthy_since = None;
        self.is_warm = node.warm_up.secs() == 0;
        let revision = RunningRevision { release: release.clone(), generations: latest(node.wanted, node.current) };
        self.cpu = Some(self.cpu_for(node));
        let failure = match self.runtime.start(launch, &revision, self.cpu_for(node)).await {
            Ok(()) => "it has ended, and is started again".into(),
            Err(error) => format!("it cannot be started. {error}"),
        };
        self.starts = Some(Starts { release, count, last_at: Instant::now(), failure });
        Ok(())
    }
}
