//! The steps of a relocation, which moves a node by copying its data folder.
//!
//! A deployment marks the node, and the job `NodeRelocator` reserves a target and lets the copy begin. The source's agent
//! copies, stops the service when the gate allows, copies the rest, and marks its folder as handed over. One commit then
//! puts the target in the source's place. Any other end is an abort, after which the source's agent may clear its mark.

use std::sync::Arc;

use types::{Agent, Folder, Hostname, State, SuspensionKind};
use zone::{
    Abort, Arrival, ArrivalStep, ClusterSpec, Data, Departure, Draft, Holding, Node, NodeId, Relocation, Suspension,
    Zone,
};

use crate::data::{self, guard, source_of, target_of};
use crate::deployment::{self, DeployResult, Move};
use crate::state_change::enter;
use crate::transitions::wipe;

/// A source remembers this many of the hosts to which it could not be copied.
const REMEMBERED_HOSTS: usize = 10;

/// A reason is for a person to read, and is stored with the node.
const LONGEST_REASON: usize = 500;

pub(crate) fn last_abort(source: &Node) -> Option<&Abort> {
    if let Relocation::Aborted(abort) = source.relocation()? { Some(abort) } else { None }
}

/// Reserves the target of a node that awaits relocation, and returns the target's host.
pub(crate) fn begin(draft: &mut Draft, source: &Node, moving: Option<&Move>) -> DeployResult<Option<Hostname>> {
    let Some(cluster) = source.cluster() else { return Ok(None) };
    let tried = last_abort(source).map_or(&[][..], |abort| &abort.hosts);
    let hostname = deployment::reserve_target(draft, source, cluster, moving, tried)?;
    let Some(mut target) = draft.node(&hostname).map(|target| Node::clone(target)) else { return Ok(None) };
    // The source's agent tells a restored zone by its epoch, which must therefore not change for another reason.
    draft.tag();
    let arrival = Arrival {
        source: source.id.clone(),
        key: draft.new_transfer_key(),
        step: ArrivalStep::Queued,
        since: draft.uptime(),
    };
    target.set_relocation(Some(Relocation::Arriving(arrival)));
    let host = target.parent.clone();
    draft.put(target);
    Ok(host)
}

/// Takes a target from one step to the next, if it is at the first.
pub(crate) fn advance(draft: &mut Draft, target: &Node, from: ArrivalStep, step: ArrivalStep) {
    if let Some(arrival) = target.arrival().filter(|arrival| arrival.step == from) {
        let mut target = target.clone();
        target.set_relocation(Some(Relocation::Arriving(Arrival { step, since: draft.uptime(), ..arrival.clone() })));
        draft.put(target);
    }
}

/// Takes an agent's word that it could run a target's service, and listens for the source.
pub fn note_ready(draft: &mut Draft, target: &Node) {
    advance(draft, target, ArrivalStep::Preparing, ArrivalStep::Copying);
}

/// The target with this id, if `node` is that target or its source.
fn find_target(zone: &Zone, node: &Node, id: &NodeId) -> Option<Arc<Node>> {
    let is_party = |target: &Node| target.arrival().is_some_and(|it| it.source == node.id || target.id == node.id);
    data::with_same_index(zone, node).find(|target| target.id == *id && is_party(target)).cloned()
}

/// Aborts a relocation on the word of either agent. A relocation that is over already is left as it is.
pub fn give_up(draft: &mut Draft, node: &Node, target: &NodeId, reason: &str) {
    find_target(draft, node, target).inspect(|target| abort(draft, target, reason));
}

/// Sends a target to be wiped. A move that was a mere preference is not tried again.
pub(crate) fn abort(draft: &mut Draft, target: &Node, reason: &str) {
    if let Some(mut source) = source_of(draft, target).map(|source| Node::clone(source)) {
        let mut hosts = last_abort(&source).map(|abort| abort.hosts.clone()).unwrap_or_default();
        hosts.extend(target.parent.clone());
        hosts.drain(..hosts.len().saturating_sub(REMEMBERED_HOSTS));
        let reason = reason.chars().take(LONGEST_REASON).collect();
        source.set_relocation(Some(Relocation::Aborted(Abort { at: draft.uptime(), reason, hosts })));
        if source.prefer_to_retire && !draft.host_of(&source).is_some_and(|host| host.retirement.retire) {
            source.prefer_to_retire = false;
            draft.memory_mut().to_redeploy.extend(source.owner().cloned());
        }
        draft.put(source);
    }
    let mut target = target.clone();
    if let Ok(permit) = guard::node(draft, &target, draft.now()) {
        wipe(&mut target, permit, Agent::System, draft.now());
    }
    target.set_relocation(None);
    draft.put(target);
}

/// Why a relocation cannot go on, whatever the agents do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Hindrance {
    #[error("its data is lost")]
    Lost,
    #[error("its agent has not reported its data folder")]
    Unreported,
    #[error("it is marked to fail")]
    Failing,
    #[error("its data is being saved, restored or dropped")]
    Busy,
}

pub(crate) fn hindrance(zone: &Zone, source: &Node) -> Option<Hindrance> {
    let has_snapshot = zone.current_snapshot(source).is_some_and(|snapshot| snapshot.state.is_busy());
    match source.holding().map(|holding| holding.folder) {
        Some(Folder::Lost(_)) => Some(Hindrance::Lost),
        _ if source.want_to_fail => Some(Hindrance::Failing),
        _ if has_snapshot || source.status.dropping.is_some() || data::is_held(zone, source) => Some(Hindrance::Busy),
        Some(Folder::Present(_)) => None,
        _ => Some(Hindrance::Unreported),
    }
}

/// What the target is to run. It is never older than what the source has run, whatever was deployed during the copy.
fn cluster_for(zone: &Zone, source: &ClusterSpec, target: &ClusterSpec) -> Option<Arc<ClusterSpec>> {
    let run = zone.in_force(source)?.0.run.clone();
    let cluster = ClusterSpec { requested: target.requested.clone(), run, ..source.clone() };
    (cluster.ports().eq(target.ports()) && cluster.is_run_by_agents()).then(|| cluster.into())
}

/// Puts the target in the place of a source whose agent has stopped the service, has had the copy verified, and has
/// marked its folder. The target stays suspended until it is healthy, as after a restart.
pub fn hand_over(draft: &mut Draft, source: &Node, target: &NodeId) {
    let Some(target) = find_target(draft, source, target).filter(|target| target.id != source.id) else { return };
    let cluster = source.cluster().zip(target.cluster()).and_then(|(old, new)| cluster_for(draft, old, new));
    let has_host = draft.host_of(&target).is_some_and(|host| host.is_active() && !host.is_down() && !host.want_to_fail);
    let (place, holding, cluster) = match (source.allocation.as_ref(), source.holding(), cluster) {
        _ if source_of(draft, &target).is_none() => return abort(draft, &target, "it is to stay after all"),
        _ if let Some(hindrance) = hindrance(draft, source) => return abort(draft, &target, &hindrance.to_string()),
        _ if !has_host => return abort(draft, &target, "the new host is down"),
        (Some(place), Some(&holding), Some(cluster)) => (place, holding, cluster),
        _ => return abort(draft, &target, "its ports were changed during the copy"),
    };
    let now = draft.now();
    let mut next = Node::clone(&target);
    enter(&mut next, State::Active, Agent::Application, now, &format!("It was relocated from {}", source.hostname));
    if let Some(allocation) = &mut next.allocation {
        allocation.cluster = cluster.clone();
        allocation.group = place.group;
        allocation.join_order = place.join_order;
        allocation.lease_until = place.lease_until;
        allocation.data = Data::Held(holding);
        allocation.suspension = place.suspension.or(Some(Suspension { kind: SuspensionKind::Temporary, since: now }));
    }
    let mut old = source.clone();
    enter(&mut old, State::Inactive, Agent::Application, now, &format!("It was relocated to {}", next.hostname));
    old.prefer_to_retire = false;
    if let Some(allocation) = &mut old.allocation {
        allocation.lost_voter = false;
        allocation.data = Data::Held(Holding { departure: Departure::Relocated, ..holding });
    }
    data::shrink(&mut old);
    let earlier = data::with_same_index(draft, source).filter(|node| node.successor() == Some(&source.id));
    for mut node in Vec::from_iter(earlier.map(|node| Node::clone(node))).into_iter().chain([old]) {
        node.set_relocation(Some(Relocation::HandedOver(next.id.clone())));
        draft.put(node);
    }
    draft.put(next);
    deployment::outdate_prepared(draft, &cluster.owner);
    draft.memory_mut().to_redeploy.insert(cluster.owner.clone());
}

/// The two ends of the relocation in which a node's agent has a part now. The source has none until the target listens.
pub fn ends<'a>(zone: &'a Zone, node: &'a Node) -> Option<(&'a Node, &'a Node)> {
    let (source, target): (&Node, &Node) = match node.arrival() {
        Some(_) => (source_of(zone, node)?, node),
        None => (node, target_of(zone, node)?),
    };
    let step = target.arrival()?.step;
    (step == ArrivalStep::Copying || (step == ArrivalStep::Preparing && node.id == target.id))
        .then_some((source, target))
}
