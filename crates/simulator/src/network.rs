//! The server's end of the agents' connections. It answers with the code of the real server.

use std::rc::Rc;
use std::time::Duration;

use agent::LinkError;
use api::zone_v1::{Assignment, Heartbeat, HeartbeatResponse, Poll};
use api::{ClientError, ErrorBody, ErrorCode};
use protocol::Message;
use rules::agents::{self, HeartbeatKind, topics};
use rules::inventory::StatedHost;
use rules::restoring::{self, Seen};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use zone::{AgentInstance, ChangeSet};

use crate::events::{Author, Event};
use crate::hosts::Seat;
use crate::simulation::Simulation;

/// A poll is held much longer than by the real server, so a change that names no topic of the agent's shows as a delay.
const LONGEST_HOLD: Duration = Duration::from_mins(30);

/// The hold of a poll whose answer can change without a commit, or whose connection is bad.
const SHORT_HOLD: Duration = api::LONGEST_POLL;

pub(crate) enum PollAnswer {
    New(Box<Assignment<Value>>),
    Held { woken: Rc<Notify>, most: Duration },
}

fn refusal(code: ErrorCode, cause: impl ToString) -> LinkError {
    ClientError::Refused(ErrorBody { code, message: cause.to_string(), path: Vec::new(), in_doubt: false }).into()
}

/// The refusal of an agent whose identity another has.
pub(crate) fn conflict(cause: impl ToString) -> LinkError {
    refusal(ErrorCode::Conflict, cause)
}

impl Simulation {
    /// The time that a message takes. While there are faults, a few take so long that they are out of date on arrival.
    pub(crate) fn latency(&mut self) -> Duration {
        let is_slow = self.now < self.faults_end && self.rng.one_in(200);
        Duration::from_millis(self.rng.range(if is_slow { 500..=4000 } else { 1..=50 }))
    }

    /// Lets an agent speak for its host, as the server does at the start of every call.
    fn admit(&mut self, seat: &Seat, instance: Option<&str>) -> Result<(), LinkError> {
        if !self.server.is_up || (seat.is_clone && self.end_ambiguous_clone(&seat.host)) {
            return Err(LinkError::Timeout);
        }
        let host = &seat.host;
        let record =
            self.server.zone.node(host).ok_or_else(|| refusal(ErrorCode::NotFound, "there is no such host"))?;
        // An operator enrols a machine with a new disk, and one whose token a restored zone does not know.
        if record.site.agent_token.is_none() || self.world.installation(seat).is_some_and(|it| it.is_new) {
            let token = Sha256::digest(host.as_str()).into();
            let enrolled =
                self.commit(Author::Agent, |draft| agents::enrol(draft, host, StatedHost::default(), token, true));
            enrolled.map_err(|error| refusal(ErrorCode::Unauthorized, error))?;
            self.world.installation_mut(seat).into_iter().for_each(|it| it.is_new = false);
        }
        let instance = AgentInstance::from(instance.unwrap_or_default());
        if !agents::is_live_instance(&self.server.zone, host, &instance) {
            let claim = self.apply(Author::Agent, |draft| agents::claim(draft, host, &instance));
            claim.map_err(conflict)?;
        }
        self.violate(seat.is_clone.then(|| format!("a copy of {host} was allowed to speak for it")));
        Ok(())
    }

    pub(crate) fn receive_poll(&mut self, seat: &Seat, poll: &Poll) -> Result<(), LinkError> {
        let seen = poll.epoch.zip(poll.revision).map(|(epoch, revision)| Seen { epoch, revision, issuer: poll.issuer });
        if let Some(seen) = seen.filter(|&seen| self.server.is_up && restoring::is_behind(&self.server.zone, seen)) {
            self.apply(Author::Agent, |draft| restoring::catch_up_with(draft, seen));
            self.schedule_within(600..=3600, Event::Resume);
        }
        self.admit(seat, poll.instance.as_deref())
    }

    pub(crate) fn answer_poll(&mut self, seat: &Seat, poll: &Poll) -> Result<PollAnswer, LinkError> {
        let zone = &self.server.zone;
        let host = zone.node(&seat.host).filter(|_| self.server.is_up).ok_or(LinkError::Timeout)?;
        let assignment = protocol::assignment(zone, host, Some(&|_, _| None), false, self.server.clock(self.now));
        let installation = self.world.installation_mut(seat).ok_or(LinkError::Timeout)?;
        installation.subscription = None;
        if poll.seen.as_ref() != Some(&assignment.digest) {
            let nodes = assignment.nodes.iter().map(|node| serde_json::to_value(node).unwrap_or_default()).collect();
            return Ok(PollAnswer::New(assignment.with_nodes(nodes).into()));
        }
        let woken = Rc::new(Notify::new());
        installation.subscription = Some((topics::of_host(zone, &seat.host, false), woken.clone()));
        let is_short = installation.partition.is_some() || topics::needs_polling(zone, &seat.host);
        Ok(PollAnswer::Held { woken, most: if is_short { SHORT_HOLD } else { LONGEST_HOLD } })
    }

    pub(crate) fn receive_heartbeat(&mut self, seat: &Seat, sent: Heartbeat) -> Result<HeartbeatResponse, LinkError> {
        self.admit(seat, sent.instance.as_deref())?;
        self.world.installation_mut(seat).into_iter().for_each(|it| it.heard_at = self.now);
        let message = Message::new(seat.host.clone(), sent);
        let now = self.server.clock(self.now);
        let valid_until = now + self.server.zone.settings().timing.silence;
        let kind = message.kind(&self.server.zone, now);
        if kind != HeartbeatKind::Discontinuous {
            self.server.zone.renew_contact(seat.host.clone(), valid_until);
        }
        if let Some(response) = message.answer_at_once(&self.server.zone, kind, now) {
            return Ok(response);
        }
        let response = self.commit(Author::Agent, |draft| message.answer(draft, valid_until));
        response.map_err(|error| refusal(ErrorCode::NotFound, error))
    }

    /// Wakes the polls that a commit concerns.
    pub(crate) fn notify_polls(&self, changes: &ChangeSet) {
        let touched = topics::of_commit(&self.server.zone, changes);
        for installation in self.world.machines.values().filter_map(|machine| machine.installation.as_ref()) {
            if installation
                .subscription
                .as_ref()
                .is_some_and(|(topics, _)| touched.iter().any(|it| topics.contains(it)))
            {
                installation.wake_poll();
            }
        }
    }

    /// Wakes all polls, as the end of a server does.
    pub(crate) fn break_connections(&self) {
        self.world.machines.values().filter_map(|machine| machine.installation.as_ref()).for_each(|it| it.wake_poll());
    }
}
