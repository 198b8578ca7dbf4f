//! Starting and stopping a node's service.

use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Condition};
use tokio::time::Instant;
use types::{Blame, State};

use super::{Supervisor, TickResult, latest};
use crate::calls::Freshness;
use crate::command::{CommandError, within};
use crate::health::{unhealthy, waiting};
use crate::launch::{Environment, Launch};
use crate::leases::Lease;
use crate::link::Link;
use crate::runtime::{NotReady, RunningRevision, Runtime, StartError};

const ENDED: &str = "it has ended, and is started again";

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
    pub(super) fn is_first(&self) -> bool {
        self.count == 0
    }

    /// A service that keeps ending counts as down between its ends too.
    pub(super) fn crash_loop(&self) -> Option<String> {
        (self.count > 0).then(|| self.failure.clone())
    }
}

impl<R: Runtime, L: Link> Supervisor<'_, R, L> {
    pub(super) async fn prepare(&self, launch: &Launch) -> Result<(), NotReady> {
        if self.folder.is_torn() {
            return Err(NotReady::Torn);
        }
        if self.folder.is_handed_over() {
            return Err(NotReady::HandedOver);
        }
        if self.link.lease(&launch.node, &self.folder) != Lease::Valid && launch.node.state == State::Active {
            return Err(NotReady::LeaseUnconfirmed);
        }
        if let Some(cluster) = launch.node.start_after.as_ref().filter(|_| !self.folder.has_joined()) {
            return Err(NotReady::After(cluster.clone()));
        }
        if launch.run.primary.is_some() && launch.node.election.is_none() && launch.node.state == State::Active {
            return Err(NotReady::NoTerm);
        }
        if launch.run.firewall
            && launch.node.acl.is_some()
            && let Some(cause) = self.link.firewall_gap(&launch.node)
        {
            return Err(NotReady::NoFirewall(cause));
        }
        match launch.missing() {
            Some(missing) => Err(NotReady::Missing(missing)),
            None => self.runtime.prepare(launch).await,
        }
    }

    /// The gate is not asked, since the node is down already. A service that could not be started again is left
    /// running.
    pub(super) async fn restart_hung(&mut self, present: &Launch, wanted: &Rc<Launch>) -> io::Result<TickResult> {
        let node = &wanted.node;
        if let Err(obstacle) = self.prepare(present).await {
            let fault = format!("it has stopped answering, and is not restarted: {obstacle}");
            self.report(node, unhealthy(fault)).await;
            return Ok(TickResult::Busy);
        }
        tracing::warn!(node = %node.member.hostname, "restarting, since the service has stopped answering");
        self.halt(node, "it has stopped answering, and is being restarted").await?;
        self.start_permitted(wanted).await
    }

    /// Runs the `before_stop` hook and stops a node that is suspended, or that needs no suspension.
    pub(crate) async fn halt(&mut self, node: &Rc<AssignedNode>, why: &str) -> io::Result<()> {
        if node.state == State::Active && node.run.is_some() {
            self.calls.clear();
            let condition = Condition { status_message: Some(why.into()), ..waiting(why.into()) };
            self.link.set_condition(&node.member.id, Some(condition));
            if let Some(launch) = self.started(node)?.filter(|it| !it.run.hooks.before_stop.is_empty())
                && self.runtime.find(&self.folder).await?.is_some()
            {
                let command = launch.fill(&launch.run.hooks.before_stop);
                // A broken release must not be able to hold up its own repair.
                if let Err(why) =
                    within(launch.hook_timeout(), self.runtime.call(&launch, command, Environment::new())).await
                {
                    let why = self.without_secrets(node, &why.to_string());
                    tracing::warn!(node = %node.member.hostname, why, "the before_stop hook failed");
                }
            }
        }
        self.stop(node).await
    }

    pub(super) async fn start(&mut self, launch: &Rc<Launch>) -> io::Result<TickResult> {
        let node = &launch.node;
        let release = launch.release();
        if let Err(obstacle) = if node.must_stop { Err(NotReady::NeverRun) } else { self.prepare(launch).await } {
            self.has_been_running = false;
            self.joining = None;
            self.report(node, Condition { blame: obstacle.blame(), ..unhealthy(obstacle.to_string()) }).await;
            return Ok(TickResult::Busy);
        }
        self.starts.take_if(|starts| starts.release != release);
        if self.joining.as_deref() != Some(release) {
            self.calls.clear();
            self.joining = None;
            if !self.announce_start(launch).await || !self.stage(launch).await? {
                return Ok(TickResult::Busy);
            }
        }
        // The join hook may have outlasted the lease.
        if !self.join(launch).await? || self.link.lease(node, &self.folder) != Lease::Valid {
            return Ok(TickResult::Busy);
        }
        self.link.arm_watchdog(node, &self.folder)?;
        tracing::info!(node = %node.member.hostname, "starting");
        self.folder.note_starting()?;
        self.failing_since = None;
        self.healthy_since = None;
        self.is_warm = node.warm_up.secs() == 0;
        let revision =
            RunningRevision { release: Some(release.into()), generations: latest(node.wanted, node.current) };
        self.cpu = Some(self.cpu_for(node));
        let permit = self.link.permit_start(node).await?;
        let with_role = permit.as_ref().map(|permit| launch.with_variables(permit.variables.clone()));
        let failure =
            match self.runtime.start(with_role.as_ref().unwrap_or(launch), &revision, self.cpu_for(node)).await {
                Ok(()) => self.starts.as_ref().map_or(ENDED.into(), |starts| starts.failure.clone()),
                Err(StartError::Refused(error)) => format!("it cannot be started. {error}"),
                Err(StartError::Agent(error)) => return Err(error),
            };
        let count = self.starts.as_ref().map_or(0, |starts| starts.count.saturating_add(1));
        self.starts = Some(Starts { release: release.into(), count, last_at: Instant::now(), failure });
        Ok(TickResult::Started)
    }

    /// Reports why the service does not run, and says whether it is time to start it.
    async fn announce_start(&mut self, launch: &Launch) -> bool {
        let has_crashed = std::mem::take(&mut self.has_been_running);
        let ended = self.runtime.take_ending(&self.folder).map(|ending| {
            tracing::warn!(node = %launch.node.member.hostname, "{ending}");
            format!("{ending}, and is started again")
        });
        self.starts.iter_mut().zip(ended.clone()).for_each(|(starts, ended)| starts.failure = ended);
        let failure =
            self.starts.as_ref().map(|starts| starts.failure.clone()).or(ended).or(has_crashed.then(|| ENDED.into()));
        let condition = match failure {
            Some(failure) => Condition { blame: self.blame(launch.release()), ..unhealthy(failure) },
            None => waiting("it is starting".into()),
        };
        self.report(&launch.node, Condition { release: self.release_of(launch), ..condition }).await;
        let pause = |starts: &Starts| Duration::from_secs(1 << starts.count.min(16)).min(LONGEST_PAUSE);
        self.starts.as_ref().is_none_or(|starts| starts.last_at.elapsed() >= pause(starts))
    }

    /// Puts in place all that the service and its `join` hook need, and says whether the zone has recorded the folder.
    async fn stage(&mut self, launch: &Rc<Launch>) -> io::Result<bool> {
        let node = &launch.node;
        // The request carries the condition too, so the zone knows that a holder is starting before it runs.
        if let Err(obstacle) = self.register_folder(node).await? {
            self.report(node, waiting(obstacle.to_string())).await;
            return Ok(false);
        }
        launch.write_config()?;
        if self.started(node)?.is_none_or(|started| started.release() != launch.release()) {
            self.folder.close_output()?;
            self.folder.note_untried()?;
        }
        self.remember(launch)?;
        self.abandon_reload()?;
        self.runtime.stage(launch).await?;
        self.folder.write_names(&node.names).map(|()| true)
    }

    /// Runs the `join` hook if that is due, and says whether the node has joined.
    async fn join(&mut self, launch: &Rc<Launch>) -> io::Result<bool> {
        if self.folder.has_joined() {
            return Ok(true);
        }
        let node = &launch.node;
        let answer = match node.is_newcomer {
            true => self.calls.ask(launch, &launch.run.hooks.join, Freshness::New).await,
            false => Ok(String::new()),
        };
        self.joining = None;
        match answer {
            Ok(_) => {
                self.starts = None;
                return self.folder.note_joined().map(|()| true);
            }
            Err(error) if matches!(*error, CommandError::Unfinished) => {
                self.joining = Some(launch.release().into());
                self.report(node, waiting("its join hook is running".into())).await;
            }
            Err(error) => {
                // The hook is tried again soon, since it mostly waits for the other members.
                let failure = format!("its join hook fails: {error}");
                let blame =
                    if matches!(*error, CommandError::Io(_)) { Blame::Agent } else { self.blame(launch.release()) };
                self.report(node, Condition { blame, release: self.release_of(launch), ..unhealthy(failure.clone()) })
                    .await;
                self.starts =
                    Some(Starts { release: launch.release().into(), count: 0, last_at: Instant::now(), failure });
            }
        }
        Ok(false)
    }
}
