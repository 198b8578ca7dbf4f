//! Answering an agent's heartbeat, which can also carry one request.

use api::zone_v1::{self as wire, AGENT_PROTOCOL, AgentRequest, Condition, HeartbeatResponse};
use rules::agents::{Heartbeat, HeartbeatKind, Strays};
use rules::health::Report;
use rules::lifecycle::NodeError;
use rules::{leases, orchestrator};
use types::{Hostname, Timestamp};
use zone::{Draft, MemberId, StrayFolder, Zone};

use crate::requests;

/// A heartbeat and its request, in the terms of the rules.
pub struct Message {
    heartbeat: Heartbeat,
    request: Option<AgentRequest>,
    is_too_old: bool,
}

impl Message {
    pub fn new(host: Hostname, sent: wire::Heartbeat) -> Self {
        let wire::Heartbeat { protocol, strays, conditions, status_message, request, .. } = sent;
        let nodes = conditions.into_iter().map(|(id, it)| (id.into(), report(&it), it.status_message)).collect();
        let heartbeat = Heartbeat { host, status_message, nodes, strays: strays.map(found_strays) };
        Self { heartbeat, request, is_too_old: protocol < AGENT_PROTOCOL }
    }

    pub fn kind(&self, zone: &Zone, now: Timestamp) -> HeartbeatKind {
        self.heartbeat.kind(zone, now)
    }

    /// The answer to a heartbeat of this kind, if it needs no rule because it only renews the last one.
    pub fn answer_at_once(&self, zone: &Zone, kind: HeartbeatKind, now: Timestamp) -> Option<HeartbeatResponse> {
        let is_plain = kind == HeartbeatKind::Renewal && self.request.is_none();
        is_plain.then(|| HeartbeatResponse { leases: leases(zone, &self.heartbeat.host, now), ..Default::default() })
    }

    /// The words by which the zone's events name the message.
    pub fn describe(&self) -> &'static str {
        self.request.as_ref().map_or("report", requests::describe)
    }

    /// Records the heartbeat, which counts until `valid_until`, and then decides the request.
    pub fn answer(self, draft: &mut Draft, valid_until: Timestamp) -> Result<HeartbeatResponse, NodeError> {
        let Self { heartbeat, request, is_too_old } = self;
        heartbeat.take(draft, valid_until)?;
        let host = &heartbeat.host;
        let mut response = HeartbeatResponse::default();
        match request.map(|request| draft.attempt(|draft| requests::apply(draft, host, request, is_too_old))) {
            Some(Ok(stopping)) => {
                response.denial = orchestrator::may_stop_now(draft, &stopping).err().map(|it| it.to_string());
                response.is_early = response.denial.is_some();
            }
            Some(Err(denial)) => response.denial = Some(denial.to_string()),
            None => {}
        }
        Ok(HeartbeatResponse { leases: leases(draft, host, draft.now()), ..response })
    }
}

fn report(condition: &Condition) -> Report {
    let Condition { caught_up, safe_to_stop, drained, blame, release, copies, lease, .. } = *condition;
    Report {
        up: condition.fault.is_none(),
        error: condition.fault.clone(),
        caught_up,
        safe_to_stop,
        drained,
        role: condition.role.clone(),
        blame,
        release,
        copies,
        lease,
        replica: condition.replica.clone(),
    }
}

fn found_strays(strays: Vec<wire::StrayFolder>) -> Strays {
    let named = |stray: &wire::StrayFolder| {
        let wire::FolderOwner { folder, node, hostname, application, cluster, index, group } = stray.owner.clone()?;
        let member = MemberId { application, cluster, index };
        Some(StrayFolder { node: node.into(), folder, hostname, member, group })
    };
    Strays { has_any: !strays.is_empty(), folders: strays.iter().filter_map(named).collect() }
}

fn leases(zone: &Zone, host: &Hostname, now: Timestamp) -> Vec<String> {
    leases::confirmed_on(zone, host, now).iter().map(ToString::to_string).collect()
}
