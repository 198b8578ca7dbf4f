//! What an agent asks for, or says that it has done.

use std::sync::Arc;

use api::zone_v1::{AgentRequest, Dropping, Generations, HostFacts, Release};
use rules::lifecycle::{self, Patch};
use rules::{agents, orchestrator, snapshots, upgrades};
use types::{Agent, Hostname, SnapshotState};
use zone::{Draft, Node, SnapshotName, Zone};

pub(super) fn describe(request: &AgentRequest) -> &'static str {
    match request {
        AgentRequest::HostReady => "ready the host",
        AgentRequest::Describes(_) => "report what the host runs",
        AgentRequest::SuspendHost => "get leave to stop the host",
        AgentRequest::SuspendAgent => "get leave to replace the agent",
        AgentRequest::ResumeHost => "end the host's leave",
        AgentRequest::Rebooted(_) | AgentRequest::FellBack(_) => "report a reboot",
        AgentRequest::FirmwareChecked(_) => "report a firmware check",
        AgentRequest::Saved(..) | AgentRequest::Restored(..) | AgentRequest::NotRestored(..) => "report on a snapshot",
        AgentRequest::Suspend(_) => "get leave to stop a node",
        AgentRequest::Resume(_) => "end a node's leave",
        AgentRequest::HasFolder(..) => "report on a node's data folder",
        AgentRequest::Wiped(_) => "release a node that is wiped",
        AgentRequest::Stopped(_) => "report that a node is stopped",
        AgentRequest::CarriedOut(..) => "report a restart",
        AgentRequest::Runs(..) => "report what a node runs",
        AgentRequest::Dropping(..) => "report on dropping data",
        AgentRequest::Forgot(..) => "report that a former member is forgotten",
    }
}

/// The nodes that a deed asks leave to stop.
pub(super) fn stops(zone: &Zone, host: &Hostname, request: &AgentRequest) -> Vec<Hostname> {
    let is_meant = |child: &&Arc<Node>| match request {
        AgentRequest::Suspend(id) => child.id == id.as_str(),
        request => *request == AgentRequest::SuspendHost && child.is_active(),
    };
    zone.children_of(host).iter().filter(is_meant).map(|child| child.hostname.clone()).collect()
}

pub(super) fn take(draft: &mut Draft, host: &Hostname, request: AgentRequest) -> Result<(), String> {
    fn said(error: impl ToString) -> String {
        error.to_string()
    }
    let child = |draft: &Draft, id: String| agents::child(draft, host, &id.into()).ok_or("the node is gone");
    let snapshot =
        |draft: &Draft, node, id| child(draft, node).map(|it| SnapshotName { hostname: it.hostname.clone(), id });
    let record = lifecycle::find(draft, host).map_err(said)?;
    match request {
        AgentRequest::HostReady if !agents::awaits_ready(draft, &record) => Ok(()),
        AgentRequest::HostReady => lifecycle::ready(draft, host, Agent::NodeAdmin, "Its agent is ready").map_err(said),
        AgentRequest::Describes(HostFacts { version, os_version, can_reboot, has_container_network, has_firewall }) => {
            agents::note_firewall(draft, host, has_firewall).map_err(said)?;
            let facts = Patch { version: Some(Some(version)), os_version: os_version.map(Some), ..Patch::default() };
            agents::describe_host(draft, host, &facts, agents::Abilities { can_reboot, has_container_network })
                .map_err(said)
        }
        AgentRequest::SuspendHost => orchestrator::suspend_host(draft, &record, Agent::NodeAdmin).map_err(said),
        AgentRequest::SuspendAgent => orchestrator::suspend_agent(draft, host).map_err(said),
        AgentRequest::ResumeHost => orchestrator::resume(draft, host, Agent::NodeAdmin).map_err(said),
        AgentRequest::Rebooted(generation) => {
            let patch = Patch { reboot_generation: Some(generation.max(record.reboot.current)), ..Patch::default() };
            lifecycle::patch(draft, host, &patch).map_err(said)
        }
        AgentRequest::FellBack(version) => {
            upgrades::note_fallback(draft, &record, &version);
            Ok(())
        }
        AgentRequest::FirmwareChecked(at) => {
            lifecycle::patch(draft, host, &Patch { firmware_checked_at: Some(at), ..Patch::default() }).map_err(said)
        }
        AgentRequest::Saved(node, id) => {
            snapshots::report(draft, &snapshot(draft, node, id)?, SnapshotState::Created).map_err(said)
        }
        AgentRequest::Restored(node, id) => {
            snapshots::report(draft, &snapshot(draft, node, id)?, SnapshotState::Restored).map_err(said)
        }
        AgentRequest::NotRestored(node, id, fault) => {
            snapshots::refuse(draft, &snapshot(draft, node, id)?, &fault).map_err(said)
        }
        AgentRequest::Suspend(id) => {
            let hostname = child(draft, id)?.hostname.clone();
            orchestrator::suspend(draft, &[hostname], Agent::NodeAdmin).map_err(said)
        }
        AgentRequest::Resume(id) => {
            orchestrator::resume(draft, &child(draft, id)?.hostname, Agent::NodeAdmin).map_err(said)
        }
        AgentRequest::HasFolder(id, report) => {
            let node = child(draft, id)?;
            agents::report_folder(draft, &node, report).map_err(said)
        }
        AgentRequest::Stopped(id) => {
            let node = child(draft, id)?;
            agents::stopping::note_stopped(draft, &node);
            Ok(())
        }
        AgentRequest::Wiped(id) => {
            let node = child(draft, id)?;
            if agents::is_kept(draft, &node) {
                return Err("the node may not be wiped yet".into());
            }
            lifecycle::ready(draft, &node.hostname, Agent::NodeAdmin, "Wiped").map_err(said)
        }
        AgentRequest::CarriedOut(id, Generations { restart, reboot }) => {
            let node = child(draft, id)?;
            let reboot_generation = Some(reboot).filter(|&reboot| reboot > node.reboot.current);
            let patch = Patch { restart_generation: Some(restart), reboot_generation, ..Patch::default() };
            lifecycle::patch(draft, &node.hostname, &patch).map_err(said)
        }
        AgentRequest::Runs(id, Release { image, version }) => {
            let patch = Patch { image: Some(image), version: Some(Some(version)), ..Patch::default() };
            lifecycle::patch(draft, &child(draft, id)?.hostname, &patch).map_err(said)
        }
        AgentRequest::Dropping(id, stage) => {
            let done = match stage {
                Dropping::Asked => zone::Dropping::Asked,
                Dropping::Dropped => zone::Dropping::Dropped,
                Dropping::Readied => zone::Dropping::Readied,
            };
            let node = child(draft, id)?;
            lifecycle::note_dropping(draft, &node, done);
            Ok(())
        }
        AgentRequest::Forgot(id, gone) => {
            let member = child(draft, id)?;
            agents::forgotten(draft, &member, &gone.into());
            Ok(())
        }
    }
}
