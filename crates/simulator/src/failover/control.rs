//! The server: its commits, its jobs, and its end of the agents' connections.

use std::convert::Infallible;
use std::time::Duration;

use agent::LinkError;
use api::zone_v1::{Assignment, Heartbeat, HeartbeatResponse, Poll};
use protocol::Message;
use rules::agents::{self, HeartbeatKind};
use rules::inventory::StatedHost;
use rules::jobs::{self, Addresses, DnsAnswers, JobError, PassPlan, Rule, SnapshotWork, TaskStatus};
use rules::restoring::{self, Seen};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::timeout;
use types::{Hostname, Location, SnapshotId, balancer, provider};
use zone::{AgentInstance, Draft, Note};

use super::world::{Shared, World};

pub(super) async fn run_jobs(shared: &Shared) {
    let changes = shared.borrow().changes.clone();
    loop {
        let pause = shared.borrow_mut().run_due_jobs();
        let _ = timeout(pause, changes.notified()).await;
    }
}

impl World {
    pub(super) fn commit<T, E>(&mut self, rule: impl FnOnce(&mut Draft) -> Result<T, E>) -> Result<T, E> {
        let mut draft = self.server.draft(self.now());
        let value = rule(&mut draft)?;
        match self.server.keep(draft) {
            Ok(None) => {}
            Ok(Some(commit)) => {
                let notes = tracing::enabled!(tracing::Level::DEBUG).then(|| commit.changes.notes());
                notes
                    .into_iter()
                    .flatten()
                    .for_each(|Note { subject, detail, .. }| self.note(format_args!("{subject} {detail}")));
                self.report.commits += 1;
                self.check_one_address();
                self.changes.notify_waiters();
            }
            Err(error) => self.violate(error),
        }
        Ok(value)
    }

    pub(super) fn apply<T>(&mut self, rule: impl FnOnce(&mut Draft) -> T) -> T {
        let Ok(value) = self.commit(|draft| Ok::<_, Infallible>(rule(draft)));
        value
    }

    /// Gives the time until the next job is due.
    fn run_due_jobs(&mut self) -> Duration {
        loop {
            let now = self.now();
            let job = match self.server.next_pass() {
                Some((at, job)) if at <= now => job,
                next => {
                    return next
                        .map_or(Duration::MAX, |(at, _)| at.since(now))
                        .clamp(Duration::from_millis(1), Duration::from_mins(1));
                }
            };
            for task in self.server.begin_pass(job, now).into_iter().flat_map(|tasks| tasks.due) {
                if !matches!(jobs::run_task_now(self, job, &task.subject), Some(TaskStatus::Done)) {
                    self.server.revisit(job, task.subject);
                }
            }
        }
    }

    fn admit(&mut self, host: usize, instance: Option<&str>) -> Result<Hostname, LinkError> {
        let machine = self.hosts.get_mut(host).filter(|_| self.server.is_up).ok_or(LinkError::Timeout)?;
        let name = machine.name.clone();
        if !std::mem::replace(&mut machine.is_enrolled, true) {
            let token = Sha256::digest(name.as_str()).into();
            let enrolled = self.commit(|draft| agents::enrol(draft, &name, StatedHost::default(), token, true));
            enrolled.map_err(|error| LinkError::Denied(error.to_string()))?;
        }
        let instance = AgentInstance::from(instance.unwrap_or_default());
        if !agents::is_live_instance(&self.server.zone, &name, &instance) {
            self.apply(|draft| agents::claim(draft, &name, &instance)).map_err(crate::network::conflict)?;
        }
        Ok(name)
    }

    /// The assignment of a host, unless its agent has that.
    pub(super) fn answer_poll(&mut self, host: usize, poll: &Poll) -> Result<Option<Assignment<Value>>, LinkError> {
        let seen = poll.epoch.zip(poll.revision).map(|(epoch, revision)| Seen { epoch, revision, issuer: poll.issuer });
        if let Some(seen) = seen.filter(|&seen| self.server.is_up && restoring::is_behind(&self.server.zone, seen)) {
            self.apply(|draft| restoring::catch_up_with(draft, seen));
        }
        let name = self.admit(host, poll.instance.as_deref())?;
        let zone = &self.server.zone;
        let record = zone.node(&name).ok_or(LinkError::Timeout)?;
        let assignment = protocol::assignment(zone, record, Some(&|_, _| None), false, self.server.clock(self.now()));
        let nodes = || assignment.nodes.iter().map(|node| serde_json::to_value(node).unwrap_or_default()).collect();
        Ok((poll.seen.as_ref() != Some(&assignment.digest)).then(|| assignment.with_nodes(nodes())))
    }

    pub(super) fn receive_heartbeat(&mut self, host: usize, sent: Heartbeat) -> Result<HeartbeatResponse, LinkError> {
        let name = self.admit(host, sent.instance.as_deref())?;
        let message = Message::new(name.clone(), sent);
        let now = self.server.clock(self.now());
        let valid_until = now + self.server.zone.settings().timing.silence;
        let kind = message.kind(&self.server.zone, now);
        if kind != HeartbeatKind::Discontinuous {
            self.server.zone.renew_contact(name, valid_until);
        }
        match message.answer_at_once(&self.server.zone, kind, now) {
            Some(response) => Ok(response),
            None => {
                self.commit(|draft| message.answer(draft, valid_until)).map_err(|it| LinkError::Denied(it.to_string()))
            }
        }
    }
}

/// The zone of these runs has neither a provider nor load balancers.
pub(super) struct NoSuchService;

impl jobs::Runtime for World {
    type Error = NoSuchService;

    async fn commit<T>(&mut self, rule: Rule<T>) -> Result<T, NoSuchService> {
        Ok(self.apply(rule))
    }

    async fn plan(&mut self, planner: SnapshotWork) -> Result<PassPlan, NoSuchService> {
        Ok(planner(&self.server.zone, &self.server.samples, self.server.clock(self.now())))
    }

    async fn call_provider(&mut self, _: &provider::Call) -> Result<provider::Answer, NoSuchService> {
        Err(NoSuchService)
    }

    async fn call_balancers(&mut self, _: &balancer::Call) -> Result<balancer::Answer, NoSuchService> {
        Err(NoSuchService)
    }

    async fn look_up(&mut self, _: &Addresses) -> DnsAnswers {
        DnsAnswers::default()
    }

    async fn delete_file(&mut self, _: Location, _: SnapshotId) -> Result<Result<(), JobError>, NoSuchService> {
        Err(NoSuchService)
    }

    async fn aggregate_samples(&mut self) -> Result<(), NoSuchService> {
        Ok(())
    }
}
