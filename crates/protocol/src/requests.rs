//! Maps each request of an agent to the rule that decides it.

use std::sync::Arc;

use api::zone_v1::{AgentRequest, Dropping, HostFacts, NodeRequest, Release};
use rules::assignment::{self, RequestError};
use rules::lifecycle::{self, Patch};
use rules::orchestrator::Motive;
use rules::{agents, orchestrator, relocation, snapshots, upgrades};
use types::{Agent, Hostname, SnapshotState};
use zone::{Draft, Node, SnapshotName};

/// The words by which the zone's events name a request.
pub(crate) fn describe(request: &AgentRequest) -> &'static str {
    use NodeRequest::*;
    match request {
        AgentRequest::HostReady => "ready the host",
        AgentRequest::DescribeHost { .. } => "report what the host runs",
        AgentRequest::SuspendHost => "suspend the host",
        AgentRequest::SuspendAgent => "suspend the host to replace its agent",
        AgentRequest::ResumeHost => "resume the host",
        AgentRequest::Rebooted { .. } | AgentRequest::OsFellBack { .. } => "report a reboot",
        AgentRequest::FirmwareChecked { .. } => "report a firmware check",
        AgentRequest::Unknown => "report",
        AgentRequest::Node { request, .. } => match request {
            Saved { .. } | Restored { .. } | NotRestored { .. } => "report on a snapshot",
            Suspend | SuspendInTrouble | SuspendForFix => "suspend a node",
            Resume => "resume a node",
            HasFolder { .. } => "report on a node's data folder",
            Wiped => "delete a node that is wiped",
            Stopped => "report that a node is stopped",
            Restarted { .. } => "report a restart",
            Runs { .. } => "report what a node runs",
            Dropping { .. } => "report on dropping data",
            TryFiles { .. } => "reload a node's files",
            Initialised => "report that a cluster is initialised",
            Forgot { .. } => "report that a former member is forgotten",
            ReadyToReceive => "report that it is ready for a node's data",
            HandedOver { .. } => "move a node whose data is copied",
            AbortRelocation { .. } => "abort a relocation",
            Unknown => "report",
        },
    }
}

/// Applies a request, and returns the nodes that the agent is going to stop because of it.
pub(crate) fn apply(
    draft: &mut Draft,
    host: &Hostname,
    request: AgentRequest,
    is_too_old: bool,
) -> Result<Vec<Arc<Node>>, RequestError> {
    let record = lifecycle::find(draft, host)?;
    match request {
        AgentRequest::HostReady => assignment::note_host_ready(draft, &record)?,
        AgentRequest::DescribeHost { facts } => {
            let HostFacts { version, os_version, can_reboot, has_container_network, has_firewall, lacks_isolation } =
                facts;
            agents::note_firewall(draft, host, has_firewall)?;
            let facts = Patch { version: Some(Some(version)), os_version: os_version.map(Some), ..Patch::default() };
            agents::describe_host(
                draft,
                host,
                &facts,
                agents::Abilities { lacks_isolation, can_reboot, has_container_network },
            )?;
        }
        AgentRequest::SuspendHost => {
            orchestrator::suspend_host(draft, &record, Agent::NodeAdmin)?;
            return Ok(assignment::stopped_with_host(draft, host));
        }
        AgentRequest::SuspendAgent => orchestrator::suspend_agent(draft, host, is_too_old)?,
        AgentRequest::ResumeHost => orchestrator::resume(draft, host, Agent::NodeAdmin)?,
        AgentRequest::Rebooted { generation } => assignment::note_rebooted(draft, &record, generation)?,
        AgentRequest::OsFellBack { wanted } => upgrades::note_fallback(draft, &record, &wanted),
        AgentRequest::FirmwareChecked { requested_at } => {
            lifecycle::patch(draft, host, &Patch { firmware_checked_at: Some(requested_at), ..Patch::default() })?;
        }
        AgentRequest::Node { id, request } => {
            let is_suspension =
                matches!(request, NodeRequest::Suspend | NodeRequest::SuspendInTrouble | NodeRequest::SuspendForFix);
            let node = agents::child(draft, host, &id.into()).ok_or(RequestError::NodeGone)?;
            apply_to_node(draft, &node, request)?;
            return Ok(Vec::from_iter(draft.node(&node.hostname).filter(|_| is_suspension).cloned()));
        }
        AgentRequest::Unknown => return Err(RequestError::NotUnderstood),
    }
    Ok(Vec::new())
}

fn apply_to_node(draft: &mut Draft, node: &Node, request: NodeRequest) -> Result<(), RequestError> {
    let hostname = &node.hostname;
    let name = |id| SnapshotName { hostname: hostname.clone(), id };
    match request {
        NodeRequest::Suspend => orchestrator::suspend_for_restart(draft, hostname, Motive::Routine)?,
        NodeRequest::SuspendInTrouble => orchestrator::suspend_for_restart(draft, hostname, Motive::Change)?,
        NodeRequest::SuspendForFix => orchestrator::suspend_for_restart(draft, hostname, Motive::Fix)?,
        NodeRequest::Resume => orchestrator::resume(draft, hostname, Agent::NodeAdmin)?,
        NodeRequest::HasFolder { folder } => agents::report_folder(draft, node, folder)?,
        NodeRequest::Wiped => assignment::note_wiped(draft, node)?,
        NodeRequest::Stopped => agents::stopping::note_stopped(draft, node),
        NodeRequest::Restarted { generations: done } => {
            assignment::note_restarted(draft, node, done.restart, done.reboot)?;
        }
        NodeRequest::Runs { release: Release { image, version } } => {
            let patch = Patch { image: Some(image), version: Some(Some(version)), ..Patch::default() };
            lifecycle::patch(draft, hostname, &patch)?;
        }
        NodeRequest::Dropping { stage } => {
            let done = match stage {
                Dropping::Asked => zone::Dropping::Asked,
                Dropping::Dropped => zone::Dropping::Dropped,
                Dropping::Readied => zone::Dropping::Readied,
            };
            lifecycle::note_dropping(draft, node, done);
        }
        NodeRequest::TryFiles { release } => rules::reloading::begin(draft, node, release)?,
        NodeRequest::Initialised => rules::initialisation::note_done(draft, node),
        NodeRequest::Forgot { member } => agents::forgotten(draft, node, &member.into()),
        NodeRequest::ReadyToReceive => relocation::note_ready(draft, node),
        NodeRequest::HandedOver { target } => relocation::hand_over(draft, node, &target.into()),
        NodeRequest::AbortRelocation { target, reason } => relocation::give_up(draft, node, &target.into(), &reason),
        NodeRequest::Saved { snapshot } => snapshots::report(draft, &name(snapshot), SnapshotState::Created)?,
        NodeRequest::Restored { snapshot } => snapshots::report(draft, &name(snapshot), SnapshotState::Restored)?,
        NodeRequest::NotRestored { snapshot, reason } => snapshots::refuse(draft, &name(snapshot), &reason)?,
        NodeRequest::Unknown => return Err(RequestError::NotUnderstood),
    }
    Ok(())
}
