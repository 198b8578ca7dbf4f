//! What a host's agent is assigned, and what follows when the agent reports that an order is carried out.
//!
//! This module is the top of the crate: it may use any other module, and no other module uses it. The server only
//! translates between these values and the agents' protocol.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use types::{
    Agent, ClusterId, Hostname, Location, NodeType, ReleaseId, Run, SecretRef, Span, State, Timestamp, Version,
};
use zone::{ClusterSpec, Draft, Dropping, Node, Secret, Snapshot, Zone};

use crate::lifecycle::{self, NodeError, Patch};
use crate::orchestrator::GateError;
use crate::snapshots::SnapshotError;
use crate::{
    agents, archives, health, images, initialisation, leases, names, needs, ordering, releases, reloading, upgrades,
};

/// An agent can miss two heartbeats in a row, and its nodes still count as up.
const HEARTBEATS_PER_SILENCE: u32 = 4;

const LONGEST_HEARTBEAT_INTERVAL: Duration = Duration::from_mins(1);

/// Something that an agent is to do to its host.
pub enum HostOperation<'a> {
    UpgradeAgent(&'a Version),
    CheckFirmware { requested_at: Timestamp },
    UpgradeOs(&'a Version),
    Reboot { generation: u64 },
}

/// What the zone has decided about one node. The fields mean what those of the same name do in the agents' protocol.
pub struct NodeOrders<'a> {
    pub run: Option<Run>,
    pub may_wipe: bool,
    pub must_stop: bool,
    pub may_drain: bool,
    pub is_frozen: bool,
    pub is_held: bool,
    pub is_newcomer: bool,
    pub is_irreplaceable: bool,
    pub release: Option<ReleaseId>,
    pub has_own_address: bool,
    pub cpu: agents::Cpu,
    pub restart_after: Option<Span>,
    pub secrets: Vec<(SecretRef, &'a Arc<Secret>)>,
    pub names: BTreeMap<Hostname, Vec<IpAddr>>,
    pub start_after: Option<&'a ClusterId>,
    pub init: Option<initialisation::Part>,
    pub reload_wait: Option<reloading::ReloadWait>,
    pub dropping: Option<Dropping>,
    pub members: Vec<&'a Arc<Node>>,
    pub to_forget: Option<&'a Arc<Node>>,
    pub snapshot: Option<&'a Arc<Snapshot>>,
    /// The store for the node's logs, and the node's folder in that store.
    pub archive: Option<(&'a Location, String)>,
}

/// Why the zone has denied an agent's request.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("the node is gone")]
    NodeGone,
    #[error("the node may not be wiped yet")]
    NotReleased,
    #[error("the server and the agent are of different versions; upgrade the servers, and then the agents")]
    NotUnderstood,
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error(transparent)]
    Reload(#[from] reloading::ReloadWait),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
}

pub fn heartbeat_interval(zone: &Zone) -> Duration {
    (Duration::from(zone.settings().timing.silence) / HEARTBEATS_PER_SILENCE).min(LONGEST_HEARTBEAT_INTERVAL)
}

/// The operations that a host's agent is to carry out, in order.
pub fn host_operations<'a>(zone: &'a Zone, host: &'a Node) -> Vec<HostOperation<'a>> {
    // A host with an intent is about to be destroyed or to get a new root disk.
    if host.site.intent.is_some() || zone.is_restored() {
        return Vec::new();
    }
    let firmware_check = zone.control().firmware_check.filter(|&wanted| host.status.firmware_checked_at < Some(wanted));
    let routine = [
        upgrades::version_to_install(host).map(HostOperation::UpgradeAgent),
        firmware_check.map(|requested_at| HostOperation::CheckFirmware { requested_at }),
        upgrades::os_to_install(zone, host).map(HostOperation::UpgradeOs),
    ];
    let is_in_use = matches!(host.state, State::Ready | State::Active);
    let reboot = host.reboot.is_pending().then_some(HostOperation::Reboot { generation: host.reboot.wanted });
    routine.into_iter().flatten().filter(|_| is_in_use).chain(reboot).collect()
}

/// The version of a host's agent, unless the agent is to describe its host again.
pub fn described_version(host: &Node) -> Option<&Version> {
    host.status.version.as_ref().filter(|_| !host.site.may_enrol_anew)
}

/// The nodes that a host's agent is responsible for.
pub fn nodes<'a>(zone: &'a Zone, host: &Node) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
    zone.children_of(&host.hostname).iter().filter(|child| child.node_type == NodeType::Tenant)
}

pub fn node_orders<'a>(zone: &'a Zone, node: &'a Node, cluster: &'a ClusterSpec, now: Timestamp) -> NodeOrders<'a> {
    let run = cluster.run.as_ref().filter(|run| run.is_for_agents());
    let may_start = matches!(node.state, State::Active | State::Reserved);
    let is_own = |address| zone.host_of(node).is_some_and(|host| !host.addresses.contains(address));
    let secret = |reference| Some((needs::secret(zone, &cluster.owner, run?, &reference)?, reference));
    let secrets = run.filter(|_| may_start).into_iter().flat_map(Run::named_secrets).filter_map(secret);
    let init = initialisation::part(zone, node);
    NodeOrders {
        run: run
            .map(|run| needs::filled_in(zone, node, run).into_owned())
            .map(|run| Run { image: run.image.and_then(|_| images::wanted(zone, node)), ..run }),
        may_wipe: agents::may_wipe(zone, node),
        must_stop: agents::must_stop(zone, node) || agents::is_left_unstarted(node),
        may_drain: agents::may_drain(zone, node),
        is_frozen: zone.is_restored(),
        is_held: agents::stopping::must_stay_stopped(zone, node),
        is_newcomer: run.is_some() && init.is_none() && health::is_newcomer(zone, node),
        is_irreplaceable: agents::is_irreplaceable(zone, node),
        release: releases::wanted(zone, node),
        has_own_address: node.addresses.first().is_some_and(is_own),
        cpu: agents::cpu(zone, node),
        restart_after: agents::restart_after(zone, node),
        secrets: secrets.map(|(secret, reference)| (reference, secret)).collect(),
        names: names::known_to(zone, node, needs::clusters(zone, node)),
        start_after: ordering::start_after(zone, node),
        init,
        reload_wait: reloading::wait(zone, node),
        dropping: node.status.dropping.filter(|&stage| stage != Dropping::Asked || zone.control().pause.is_none()),
        members: zone.nodes_of(&cluster.owner).take_while(|_| run.is_some()).filter(|it| it.is_active()).collect(),
        to_forget: agents::to_forget(zone, node, now),
        snapshot: zone.current_snapshot(node).filter(|snapshot| snapshot.state.is_busy()),
        archive: archives::of(zone, node),
    }
}

/// Whether a leased node has left its cluster, so that the zone counts on its service to stop.
pub fn has_lost_lease(zone: &Zone, node: &Node, now: Timestamp) -> bool {
    let is_leased = node.cluster().and_then(|cluster| cluster.run.as_ref()).is_some_and(|run| run.lease.is_some());
    is_leased && !node.is_active() && !leases::is_confirmed(zone, node, now)
}

/// Readies a host on its agent's word, if the zone waits for that word.
pub fn note_host_ready(draft: &mut Draft, host: &Node) -> Result<(), NodeError> {
    if !agents::awaits_ready(draft, host) {
        return Ok(());
    }
    lifecycle::ready(draft, &host.hostname, Agent::NodeAdmin, "Its agent is ready")
}

/// Deletes the record of a node that its agent has wiped. A node that may not be wiped yet keeps its record.
pub fn note_wiped(draft: &mut Draft, node: &Node) -> Result<(), RequestError> {
    if agents::is_kept(draft, node) {
        return Err(RequestError::NotReleased);
    }
    Ok(lifecycle::ready(draft, &node.hostname, Agent::NodeAdmin, "Wiped")?)
}

/// Records a reboot of a host. A late report never lowers the generation.
pub fn note_rebooted(draft: &mut Draft, host: &Node, generation: u64) -> Result<(), NodeError> {
    let patch = Patch { reboot_generation: Some(generation.max(host.reboot.current)), ..Patch::default() };
    lifecycle::patch(draft, &host.hostname, &patch)
}

/// Records the restart and reboot generations that a start of a node's service has carried out.
pub fn note_restarted(draft: &mut Draft, node: &Node, restart: u64, reboot: u64) -> Result<(), NodeError> {
    let reboot_generation = Some(reboot).filter(|&reboot| reboot > node.reboot.current);
    let patch = Patch { restart_generation: Some(restart), reboot_generation, ..Patch::default() };
    lifecycle::patch(draft, &node.hostname, &patch)
}

/// The nodes whose services stop when a host is suspended.
pub fn stopped_with_host(zone: &Zone, host: &Hostname) -> Vec<Arc<Node>> {
    zone.children_of(host).iter().filter(|child| child.is_active()).cloned().collect()
}
