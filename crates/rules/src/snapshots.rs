//! Ordering, restoring and discarding snapshots. A node's agent moves the data, with the node stopped.

use std::sync::Arc;

use types::{ClusterType, Hostname, NodeType, SnapshotState};
use zone::{Draft, Intent, MemberId, Node, Permit, SealedKey, Snapshot, SnapshotName, Zone};

use crate::data::{at_risk, guard, is_held};
use crate::lifecycle::NodeError;
use crate::{data, flags, lifecycle};

const LONGEST_FAULT: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("the zone keeps no snapshots; set snapshots.store and snapshots.key_folder in its zone file")]
    NoStore,
    #[error("{0} is not an active node of a stateful cluster, and only those have snapshots")]
    NotContent(Hostname),
    #[error("the agent of {0} does not run it, and so cannot stop it; give its cluster a run table")]
    NotRun(Hostname),
    #[error("there is no {0}; `noderepo snapshots` lists those that there are")]
    NotFound(SnapshotName),
    #[error("{} is {}; wait until that is done, or delete it by force", .0.name, .0.state)]
    Busy(Arc<Snapshot>),
    #[error("{0} is about to be the only copy of its node's data, whose disk is being replaced; wait for that")]
    Needed(SnapshotName),
    #[error("its node is not at work on {0}")]
    Idle(SnapshotName),
    #[error("{} is {}, and cannot become {}", .0.name, .0.state, .1)]
    Transition(Arc<Snapshot>, SnapshotState),
    #[error("{} is of {} {}, and the node belongs to another cluster", .0.name, .0.member.application, .0.member.cluster)]
    Foreign(Arc<Snapshot>),
    #[error("{0} is of an earlier node, which the data may name as its own; to restore it anyway, use force")]
    Earlier(SnapshotName),
    #[error("{0} is in a quorum, and would forget writes that it has acknowledged; replace it instead, or use force")]
    Voter(Hostname),
    #[error(
        "{0} has a primary table, so its cluster counts on it for the writes that it has confirmed; fail it to have \
         it replaced by a copy of the primary"
    )]
    Replica(Hostname),
    #[error(transparent)]
    Node(#[from] NodeError),
}

pub fn find(zone: &Zone, name: &SnapshotName) -> Result<Arc<Snapshot>, SnapshotError> {
    zone.snapshot(name).filter(|it| !it.is_discarded()).cloned().ok_or_else(|| SnapshotError::NotFound(name.clone()))
}

/// The place in its cluster of a node whose data can be saved.
fn member_id(zone: &Zone, node: &Node) -> Result<MemberId, SnapshotError> {
    let is_member = node.is_active() && node.node_type == NodeType::Tenant;
    let has_data =
        |it: &zone::ClusterSpec| it.cluster_type == ClusterType::Content || (it.is_managed() && it.holds_data());
    let allocation = node.allocation.as_ref().filter(|it| is_member && has_data(&it.cluster));
    let allocation = allocation.ok_or_else(|| SnapshotError::NotContent(node.hostname.clone()))?;
    let cluster = &allocation.cluster;
    let has_agent = zone.host_of(node).is_some_and(|it| it.site.agent_token.is_some());
    match has_agent && !cluster.run.as_ref().is_some_and(|run| run.is_for_agents()) {
        true => Err(SnapshotError::NotRun(node.hostname.clone())),
        false => {
            Ok(MemberId { application: cluster.owner.clone(), cluster: cluster.id.clone(), index: allocation.index })
        }
    }
}

/// Gives a node a snapshot to work on, unless the node is busy with another or needs that one.
fn assign(draft: &mut Draft, mut node: Node, snapshot: Snapshot, state: SnapshotState) -> Result<(), SnapshotError> {
    match draft.current_snapshot(&node) {
        Some(current) if current.state.is_busy() => return Err(SnapshotError::Busy(current.clone())),
        Some(current) if is_held(draft, &node) => return Err(SnapshotError::Needed(current.name.clone())),
        _ => node.status.snapshot = Some(snapshot.name.id.clone()),
    }
    draft.put(node);
    enter(draft, snapshot, state);
    Ok(())
}

fn enter(draft: &mut Draft, mut snapshot: Snapshot, state: SnapshotState) {
    snapshot.history.insert(state, draft.now());
    draft.put_snapshot(Snapshot { state, since: draft.uptime(), fault: None, ..snapshot });
}

pub fn create(draft: &mut Draft, hostname: &Hostname) -> Result<SnapshotName, SnapshotError> {
    let node = lifecycle::edit(draft, hostname)?;
    let name = SnapshotName { hostname: hostname.clone(), id: draft.new_id() };
    let member = member_id(draft, &node)?;
    let last = draft.snapshots().filter(|other| other.member == member).map(|other| other.sequence).max();
    let snapshot = Snapshot {
        name: name.clone(),
        state: SnapshotState::Creating,
        member,
        since: draft.uptime(),
        sequence: last.map_or(1, |last| last.saturating_add(1)),
        is_trusted: node.cluster().is_some_and(|cluster| cluster.is_trusted(draft.settings())),
        account: node.account.clone(),
        history: Default::default(),
        store: draft.settings().snapshot_store.clone().ok_or(SnapshotError::NoStore)?,
        key: None,
        fault: None,
        node: node.id.clone(),
        fills_only: false,
        discarded: None,
    };
    assign(draft, node, snapshot, SnapshotState::Creating).map(|()| name)
}

/// Gives a snapshot this key, unless it has a key already, and returns the key that it then has.
pub fn key_or(draft: &mut Draft, name: &SnapshotName, key: SealedKey) -> Result<SealedKey, SnapshotError> {
    let mut snapshot = Arc::unwrap_or_clone(find(draft, name)?);
    let key = snapshot.key.get_or_insert(key).clone();
    draft.put_snapshot(snapshot);
    Ok(key)
}

/// Finds a snapshot. A snapshot whose node is gone or has left can be restored to another node of its cluster, and then
/// belongs to that node.
fn find_or_inherit(draft: &mut Draft, name: &SnapshotName) -> Result<Arc<Snapshot>, SnapshotError> {
    let is_orphan = |it: &&Arc<Snapshot>| {
        let has_node = draft.node(&it.name.hostname).is_some_and(|node| node.id == it.node && node.is_active());
        it.name.id == name.id && it.name != *name && !it.is_discarded() && !it.state.is_busy() && !has_node
    };
    let orphan = draft.snapshots().find(is_orphan).cloned();
    if let Some(orphan) = orphan {
        draft.delete_snapshot(&orphan.name);
        draft.put_snapshot(Snapshot { name: name.clone(), ..Arc::unwrap_or_clone(orphan) });
    }
    find(draft, name)
}

pub fn restore(draft: &mut Draft, name: &SnapshotName, force: bool) -> Result<(), SnapshotError> {
    let snapshot = find_or_inherit(draft, name)?;
    let node = lifecycle::edit(draft, &name.hostname)?;
    let MemberId { application, cluster, .. } = member_id(draft, &node)?;
    if (&application, &cluster) != (&snapshot.member.application, &snapshot.member.cluster) {
        return Err(SnapshotError::Foreign(snapshot));
    }
    match snapshot.state {
        SnapshotState::Creating => Err(SnapshotError::Transition(snapshot, SnapshotState::Restoring)),
        _ if node.cluster().is_some_and(|it| it.primary().is_some() && draft.wanted_nodes(it) != Some(1)) => {
            Err(SnapshotError::Replica(node.hostname))
        }
        _ if !force && node.id != snapshot.node => Err(SnapshotError::Earlier(name.clone())),
        _ if !force && node.cluster().is_some_and(|it| it.disruption.quorum) => {
            Err(SnapshotError::Voter(node.hostname))
        }
        _ => {
            node.cluster().inspect(|cluster| data::note_loss(draft, cluster));
            let snapshot = Snapshot { fills_only: false, ..Arc::unwrap_or_clone(snapshot) };
            assign(draft, node, snapshot, SnapshotState::Restoring)
        }
    }
}

/// Has a node take a snapshot's data before it next runs, whatever its state is now, unless the node has data of its
/// own.
pub(crate) fn refill(draft: &mut Draft, snapshot: &Snapshot) {
    enter(draft, Snapshot { fills_only: true, ..snapshot.clone() }, SnapshotState::Restoring);
}

/// Stops relying on snapshots in a restored zone, whose nodes may have written since they were saved or were ordered
/// restored.
pub(crate) fn distrust(draft: &mut Draft) {
    let restoring = Vec::from_iter(draft.snapshots().filter(|it| it.state == SnapshotState::Restoring).cloned());
    restoring.iter().for_each(|snapshot| refill(draft, snapshot));
    let saving = draft.nodes().filter(|host| matches!(host.site.intent, Some(Intent::SaveData | Intent::StopNodes(_))));
    Vec::from_iter(saving.cloned()).iter().for_each(|host| invalidate_finished(draft, host));
}

/// Ensures that no snapshot which is finished by now counts as having all the data on a host.
pub(crate) fn invalidate_finished(draft: &mut Draft, host: &Node) {
    let has_one = |child: &&Arc<Node>| draft.current_snapshot(child).is_some_and(|it| !it.state.is_busy());
    for mut child in Vec::from_iter(at_risk(draft, host).filter(has_one).map(|child| Node::clone(child))) {
        child.status.snapshot = None;
        draft.put(child);
    }
}

fn in_progress(zone: &Zone, name: &SnapshotName) -> Result<Arc<Snapshot>, SnapshotError> {
    let snapshot = find(zone, name)?;
    let node = lifecycle::find(zone, &name.hostname)?;
    member_id(zone, &node)?;
    let is_in_progress = snapshot.state.is_busy() && node.status.snapshot.as_ref() == Some(&name.id);
    if is_in_progress { Ok(snapshot) } else { Err(SnapshotError::Idle(name.clone())) }
}

/// Takes an agent's word that it is done, or that it is still at work.
pub fn report(draft: &mut Draft, name: &SnapshotName, state: SnapshotState) -> Result<(), SnapshotError> {
    use SnapshotState::*;
    let snapshot = in_progress(draft, name)?;
    match (snapshot.state, state) {
        (Creating, Creating | Created) | (Restoring, Restoring | Restored) => {
            enter(draft, Arc::unwrap_or_clone(snapshot), state);
            Ok(())
        }
        _ => Err(SnapshotError::Transition(snapshot, state)),
    }
}

/// Takes an agent's word that a snapshot cannot be restored, and that the node has kept its data.
pub fn refuse(draft: &mut Draft, name: &SnapshotName, fault: &str) -> Result<(), SnapshotError> {
    let mut snapshot = Arc::unwrap_or_clone(in_progress(draft, name)?);
    snapshot.history.remove(&SnapshotState::Restoring).ok_or_else(|| SnapshotError::Idle(name.clone()))?;
    snapshot.state = snapshot.history.last_key_value().map_or(SnapshotState::Created, |(&state, _)| state);
    snapshot.fault = Some(fault.chars().take(LONGEST_FAULT).collect());
    draft.put_snapshot(snapshot);
    Ok(())
}

/// Deletes a snapshot by name. A snapshot that does not exist counts as discarded.
pub fn discard(draft: &mut Draft, name: &SnapshotName, force: bool) -> Result<(), SnapshotError> {
    discard_with(draft, name, force, guard::consent_of_owner())
}

/// Discards a snapshot under a permit. The snapshot is gone from then on, and SnapshotExpirer deletes its file.
pub(crate) fn discard_with(
    draft: &mut Draft,
    name: &SnapshotName,
    force: bool,
    permit: Permit,
) -> Result<(), SnapshotError> {
    let Ok(snapshot) = find(draft, name) else { return Ok(()) };
    if let Some(node) = draft.node(&name.hostname).filter(|node| node.status.snapshot.as_ref() == Some(&name.id)) {
        if !force && snapshot.state.is_busy() {
            return Err(SnapshotError::Busy(snapshot));
        }
        if !force && is_held(draft, node) {
            return Err(SnapshotError::Needed(name.clone()));
        }
        let mut node = Node::clone(node);
        node.status.snapshot = None;
        draft.put(node);
    }
    draft.put_snapshot(Snapshot { discarded: Some(permit), ..Arc::unwrap_or_clone(snapshot) });
    Ok(())
}

/// Finds a node whose data would go with a host's root disk, and cannot be saved first.
pub(crate) fn unsavable_node<'a>(zone: &'a Zone, host: &'a Node) -> Option<&'a Arc<Node>> {
    // A snapshot store that is a folder may be on that very disk.
    let is_apart = zone.settings().snapshot_store.as_ref().is_some_and(|store| store.scheme() != "file");
    let can_save = flags::snapshots_enabled(zone) && is_apart;
    at_risk(zone, host).find(|child| !can_save || member_id(zone, child).is_err())
}
