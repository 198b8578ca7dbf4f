//! The frozen path for agents that are too old for this server's protocol.
//!
//! Such an agent leaves its services running, reports their health, and can be told to upgrade. An agent of version 2
//! or later limits itself to that when it sees another version in its assignment. An agent of version 1 does not, so it
//! gets an assignment in its own format on which it cannot act. Nothing here changes when the protocol does.

use api::zone_v1::{
    AGENT_PROTOCOL, AgentRequest, AssignedNode, Assignment, Condition, Heartbeat, HostFacts, HostOperation,
};
use serde::Deserialize;
use serde_json::{Value, json};
use types::{Blame, State, Timestamp, Version};
use zone::Zone;

const TOO_OLD: &str = "its agent is too old for this server, so it leaves its services running and starts nothing; \
    run `noderepo upgrade agents VERSION`";
const NOT_RESTARTED: &str = "it is unhealthy or not running, and is left so until its agent is upgraded";

/// A heartbeat of version 1, in that version's words.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HeartbeatV1 {
    conditions: Vec<(String, Condition)>,
    #[serde(rename = "remark")]
    status_message: Option<String>,
    #[serde(rename = "deed")]
    request: Option<Value>,
}

/// The requests of version 1 that an upgrade needs, and the reports that an agent repeats until they are accepted.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum RequestV1 {
    Describes(HostFacts),
    SuspendAgent,
    ResumeHost,
    Rebooted(u64),
    FellBack(Version),
    FirmwareChecked(Timestamp),
}

impl From<HeartbeatV1> for Heartbeat {
    fn from(HeartbeatV1 { conditions, status_message, request }: HeartbeatV1) -> Self {
        let request = request.map(|request| match serde_json::from_value(request) {
            Ok(RequestV1::Describes(facts)) => AgentRequest::DescribeHost { facts },
            Ok(RequestV1::SuspendAgent) => AgentRequest::SuspendAgent,
            Ok(RequestV1::ResumeHost) => AgentRequest::ResumeHost,
            Ok(RequestV1::Rebooted(generation)) => AgentRequest::Rebooted { generation },
            Ok(RequestV1::FellBack(wanted)) => AgentRequest::OsFellBack { wanted },
            Ok(RequestV1::FirmwareChecked(requested_at)) => AgentRequest::FirmwareChecked { requested_at },
            Err(_) => AgentRequest::Unknown,
        });
        Self { protocol: 1, conditions: conditions.into_iter().collect(), status_message, request, ..Self::default() }
    }
}

/// Marks the host of an old agent for `status`, and blames the agent for every fault, so that no node is failed.
pub(super) fn mark_if_too_old(heartbeat: &mut Heartbeat) {
    if heartbeat.protocol >= AGENT_PROTOCOL {
        return;
    }
    let own = heartbeat.status_message.take().map(|own| format!(". Also, {own}"));
    heartbeat.status_message = Some(format!("{TOO_OLD}{}", own.unwrap_or_default()));
    for condition in heartbeat.conditions.values_mut().filter(|condition| condition.fault.is_some()) {
        condition.fault = Some(NOT_RESTARTED.into());
        condition.blame = Blame::Agent;
    }
}

/// An assignment in the format of version 1, whose only order is the upgrade of the agent.
pub(super) fn assignment_v1(zone: &Zone, assignment: &Assignment, now: Timestamp) -> Value {
    let Assignment { epoch, revision, digest, report_every_ms, sample_every, host, nodes, .. } = assignment;
    let upgrade = host.operations.iter().filter_map(|operation| match operation {
        HostOperation::UpgradeAgent { version } => Some(json!({"upgrade_agent": version})),
        _ => None,
    });
    json!({
        "epoch": epoch, "revision": revision, "digest": digest, "report_every_ms": report_every_ms,
        "sample_every": sample_every, "awaits_ready": false,
        "host": {"suspended": host.suspended, "facts": host.facts, "chores": Vec::from_iter(upgrade)},
        "nodes": Vec::from_iter(nodes.iter().map(|node| node_v1(zone, node, now))),
    })
}

/// An agent of version 1 neither starts nor replaces a service whose run table names a secret that it has not been
/// given. The agent still checks the service by the table that it was started with, and keeps its lease and its
/// firewall rules. The agent leaves a parked node alone, and stops a failed one.
fn node_v1(zone: &Zone, node: &AssignedNode, now: Timestamp) -> Value {
    let AssignedNode { member, run, .. } = node;
    let state = match zone.node(&member.hostname) {
        Some(record) if rules::assignment::has_lost_lease(zone, record, now) => State::Failed,
        _ if node.state == State::Active && run.is_some() => State::Active,
        _ if node.state != State::Active && node.must_stop && !node.is_frozen => State::Failed,
        _ => State::Parked,
    };
    let run = run.as_ref().map(
        |run| json!({"command": ["{{secret.upgrade-the-agent}}"], "lease": run.lease, "stop_timeout": run.stop_timeout}),
    );
    let acl = node.acl.as_ref().map(|acl| {
        let sources = Vec::from_iter(acl.sources.iter().map(|source| json!([source.network, source.ports])));
        json!({"addresses": acl.addresses, "ports": acl.ports, "sources": sources,
            "tcp_ports": acl.tcp_ports, "udp_ports": acl.udp_ports})
    });
    json!({
        "id": member.id, "hostname": member.hostname, "cluster": member.cluster, "index": member.index,
        "group": member.group, "address": member.address, "failure_domain": member.failure_domain, "retired": false,
        "application": node.application, "state": state, "suspended": false, "may_wipe": false,
        "is_newcomer": node.is_newcomer, "has_own_address": node.has_own_address, "memory_gb": node.memory_gb,
        "disk_gb": node.disk_gb, "cpu": node.cpu, "warm_up": node.warm_up, "gpus": node.gpus, "run": run, "secrets": {},
        "version": node.version, "wanted": node.current, "current": node.current, "members": node.members,
        "admission": acl,
    })
}
