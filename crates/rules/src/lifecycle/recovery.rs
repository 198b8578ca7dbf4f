//! Taking a kept copy back into its cluster.
//!
//! The node that replaced the copy goes inactive with its own data kept, so recovering deletes nothing and can be
//! undone.

use std::sync::Arc;

use types::{Agent, ApplicationId, Copies, Folder, Hostname, NodeType, State};
use zone::{
    Allocation, Data, Draft, Freshness, Holding, Initiator, Node, Relocation, Resources, Retirement, StrayFolder, Zone,
};

use super::NodeError;
use crate::data::with_same_index;
use crate::health::has_majority;
use crate::lifecycle;
use crate::transitions::release;

/// Takes back a holder, a folder that is not on record, or a host with the holders on it. Returns the applications that
/// have changed.
pub fn recover(draft: &mut Draft, name: &Hostname) -> Result<Vec<ApplicationId>, NodeError> {
    if let Some((host, stray)) = find_stray(draft, name) {
        let hostname = record_stray(draft, &host, &stray)?;
        return Ok(vec![take_back(draft, &hostname)?]);
    }
    let name = &named_or_with_id(draft, name);
    let node = lifecycle::edit(draft, name)?;
    let unmarked = withdraw_failing(draft, &node);
    if !node.is_host() {
        return Ok(if unmarked.is_empty() { vec![take_back(draft, name)?] } else { unmarked });
    }
    // A folder that was relocated is older than its successor's, and is taken back only by name.
    let is_kept = |child: &&Arc<Node>| {
        child.is_holder() && child.successor().is_none() && matches!(child.state, State::Failed | State::Parked)
    };
    let kept = Vec::from_iter(draft.children_of(name).iter().filter(is_kept).map(|child| child.hostname.clone()));
    if node.is_active() && kept.is_empty() && !node.want_to_fail && unmarked.is_empty() {
        return Err(NodeError::wrong_state("recover", &node, "it is in service, and has no failed or parked holder"));
    }
    put_in_service(draft, name)?;
    kept.iter().map(|hostname| take_back(draft, hostname)).chain(unmarked.into_iter().map(Ok)).collect()
}

/// An agent knows the node that has a copy of its folder only by its id.
fn named_or_with_id(zone: &Zone, name: &Hostname) -> Hostname {
    let by_id = || zone.nodes().find(|node| node.is_holder() && node.id.as_str().eq_ignore_ascii_case(name.as_str()));
    zone.node(name).or_else(by_id).map_or(name, |node| &node.hostname).clone()
}

/// Whether a node that is not in use may have a service running on its folder all the same.
fn may_run_on(node: &Node) -> bool {
    let is_said_to_be_dead = node.state == State::Failed && node.provenance.moved_by == Initiator::Operator;
    node.holding().is_some_and(|it| !it.folder.is_lost() && it.folder != Folder::Unused)
        && node.cluster().is_some_and(|cluster| cluster.is_run_by_agents())
        && node.successor().is_none()
        && !is_said_to_be_dead
}

/// Withdraws the marks, and the consent to lose data, of nodes that are to fail and have not been replaced yet. Returns
/// their applications.
fn withdraw_failing(draft: &mut Draft, named: &Node) -> Vec<ApplicationId> {
    let family = draft.children_of(&named.hostname).iter().map(Arc::as_ref).chain([named]);
    let is_marked = |node: &&Node| node.node_type == NodeType::Tenant && node.is_active() && node.want_to_fail;
    let marked = Vec::from_iter(family.filter(is_marked).cloned());
    // A host that stayed marked would have its node marked again.
    if let Some(host) = draft.host_of(named).filter(|host| host.want_to_fail && !marked.is_empty()) {
        draft.put(Node { want_to_fail: false, ..Node::clone(host) });
    }
    let unmark = |mut node: Node| {
        node.want_to_fail = false;
        node.holding_mut().into_iter().for_each(|holding| holding.given_up = None);
        node.allocation.iter_mut().for_each(|allocation| allocation.is_forced_out = false);
        let owner = node.owner().cloned();
        draft.put(node);
        owner
    };
    marked.into_iter().filter_map(unmark).collect()
}

/// Finds a folder that is not on record by its node's id, or by its hostname unless a node on record has that hostname.
fn find_stray(zone: &Zone, name: &Hostname) -> Option<(Hostname, StrayFolder)> {
    let mut unrecorded = crate::data::stray_folders(zone);
    let is_meant = |stray: &StrayFolder| {
        stray.node.as_str().eq_ignore_ascii_case(name.as_str())
            || (stray.hostname == *name && zone.node(name).is_none())
    };
    unrecorded.find(|(_, stray)| is_meant(stray)).map(|(host, stray)| (host.clone(), stray.clone()))
}

/// Puts a folder on record as an inactive node, under its old name and address if those are free.
fn record_stray(draft: &mut Draft, host: &Hostname, stray: &StrayFolder) -> Result<Hostname, NodeError> {
    let refuse = |problem: &str| NodeError::CannotRecover { node: stray.hostname.clone(), problem: problem.into() };
    let member = &stray.member;
    let host = lifecycle::edit(draft, host)?;
    let peer = draft.nodes_of_cluster(&member.application, &member.cluster).max_by_key(|peer| peer.is_serving());
    let cluster = peer.and_then(|peer| peer.allocation.as_ref()).map(|allocation| allocation.cluster.clone());
    let cluster = cluster.ok_or_else(|| {
        refuse(&format!("{} has no cluster {}; deploy that first", member.application, member.cluster))
    })?;
    let own_slot = draft.free_slots(&host).find(|slot| slot.hostname == stray.hostname);
    let slot =
        own_slot.or_else(|| draft.free_slots(&host).next()).ok_or_else(|| refuse("its host has no free address"))?;
    let resources = Resources::new(cluster.requested.amounts, host.resources.hardware.clone());
    if !draft.room_on(&host).covers(&resources.amounts) {
        return Err(refuse("its host no longer has room for it; retire another node there first"));
    }
    let data = Data::Held(Holding::new(Folder::Present(stray.folder), Copies::ONE, Freshness::Unfilled));
    let node = Node {
        id: stray.node.clone(),
        state: State::Inactive,
        parent: Some(host.hostname.clone()),
        addresses: slot.addresses,
        account: host.account.clone(),
        allocation: Some(Allocation { data, ..Allocation::new(cluster, stray.group, member.index) }),
        ..Node::new(slot.hostname.clone(), NodeType::Tenant, resources)
    };
    lifecycle::save(draft, node).map(|()| slot.hostname)
}

/// Reactivates a host. An operator who brings a host back has thereby withdrawn its retirement and its mark to fail.
fn put_in_service(draft: &mut Draft, hostname: &Hostname) -> Result<(), NodeError> {
    let mut host = lifecycle::edit(draft, hostname)?;
    if host.is_active() && !host.want_to_fail {
        return Ok(());
    }
    if !matches!(host.state, State::Active | State::Failed | State::Parked | State::Dirty) || host.allocation.is_none()
    {
        return Err(NodeError::wrong_state("recover", &host, "it has no place to go back to; ready it instead"));
    }
    let was_active = host.is_active();
    host.retirement = Retirement::NONE;
    host.want_to_fail = false;
    draft.put(host);
    if was_active { Ok(()) } else { lifecycle::reactivate(draft, hostname, Agent::Operator) }
}

/// A member that can give its place to a node for which an election waits.
fn unneeded_replica(zone: &Zone, serving: &[Arc<Node>], node: &Node) -> Option<Arc<Node>> {
    let term = &zone.election(node.cluster()?)?.term;
    serving.iter().rfind(|peer| term.counts_on(node.id.as_str()) && !term.counts_on(peer.id.as_str())).cloned()
}

fn take_back(draft: &mut Draft, hostname: &Hostname) -> Result<ApplicationId, NodeError> {
    let mut node = lifecycle::edit(draft, hostname)?;
    let refuse = |problem: &str| Err(NodeError::CannotRecover { node: hostname.clone(), problem: problem.into() });
    let Some((allocation, holding)) = node.allocation.clone().zip(node.holding().copied()) else {
        return refuse(match node.data() {
            Data::Released { .. } => "its data has been handed over or given up, so the zone no longer counts on it",
            _ => "it holds no data; `noderepo data` lists the nodes that do",
        });
    };
    let cluster = &allocation.cluster;
    if node.is_active() && holding.folder.is_lost() {
        let is_twin = |stray: &StrayFolder| {
            let member = &stray.member;
            (&member.application, &member.cluster, member.index) == (&cluster.owner, &cluster.id, allocation.index)
        };
        if let Some((host, StrayFolder { node: id, .. })) =
            crate::data::stray_folders(draft).find(|(_, it)| is_twin(it))
        {
            return refuse(&format!(
                "{host} has another copy of its data, which may be newer and may still run; take that back with \
                 `noderepo recover {id}`, or delete it there with `noderepo agent --discard {id}`"
            ));
        }
        let is_running = |other: &&Arc<Node>| other.state == State::Reserved && may_run_on(other);
        if let Some(Node { hostname: other, .. }) = with_same_index(draft, &node).find(is_running).map(Arc::as_ref) {
            return refuse(&format!(
                "{other} has a newer copy of its data; take that back with `noderepo recover {other}`"
            ));
        }
        let has_peers = draft.peers(cluster).any(|peer| peer.is_active() && peer.id != node.id);
        if has_peers && draft.election(cluster).is_some_and(|it| it.term.counts_on(node.id.as_str())) {
            return refuse(
                "its cluster counts on it for acknowledged writes, which other files would lack; bring its own folder \
                 back, or accept the loss with `noderepo switchover --force` first",
            );
        }
        // The operator has put the data back, so the zone takes whichever folder the agent reports next.
        node.holding_mut().into_iter().for_each(|holding| holding.folder = Folder::Unnamed);
        draft.put(node.clone());
        crate::data::note_lost_folder(draft, &node);
        return Ok(cluster.owner.clone());
    }
    // In a restored zone, a node that was the target of a relocation may have been in use since.
    let has_been_used = node.state == State::Reserved && node.arrival().is_none() && may_run_on(&node);
    if !matches!(node.state, State::Failed | State::Parked | State::Inactive) && !has_been_used {
        return refuse(&format!("it is {}, and only a failed, parked or inactive node can be taken back", node.state));
    }
    if holding.folder.is_lost() {
        return refuse("its agent has reported that its data is gone");
    }
    let Some((_, size)) = draft.in_force(cluster).filter(|(_, size)| allocation.group < size.groups) else {
        return refuse("its cluster or its group is removed; deploy that again, which takes the node back");
    };
    let group_size = size.nodes / size.groups.max(1);
    // A folder that was not on record may belong to a voter that joined after the backup.
    let is_own_past = node.successor().is_some() && size.nodes == 1;
    let is_forgotten = !allocation.lost_voter && node.provenance.has_been_active && !is_own_past;
    if cluster.disruption.quorum && is_forgotten && has_majority(draft, cluster) {
        return refuse("its quorum has forgotten it, and has a majority up that has gone on without it");
    }
    let serving = draft.peers(cluster).filter(|peer| peer.is_serving() && group_of(peer) == Some(allocation.group));
    let serving = Vec::from_iter(serving.cloned());
    let rival =
        draft.holders_of_index(&cluster.owner, &cluster.id, allocation.index).find(|it| it.is_active()).cloned();
    let displaced = match rival {
        None if serving.len() < group_size as usize => None,
        None => match replacement(&serving, &node).or_else(|| unneeded_replica(draft, &serving, &node)) {
            None => return refuse("nothing has replaced it, and its cluster is full; deploy more nodes first"),
            found => found,
        },
        rival => rival,
    };
    // The node may be retired as soon as it is back, and a retired node does not otherwise wait for its peers' leases.
    let lease_until = displaced.as_ref().and_then(|displaced| crate::leases::runs_out(draft, displaced, draft.now()));
    if let Some(displaced) = displaced {
        release(draft, &Node { want_to_fail: false, ..Node::clone(&displaced) });
    }
    let twins = with_same_index(draft, &node).filter(|other| other.id != node.id && may_run_on(other));
    for mut twin in Vec::from_iter(twins.map(|twin| Node::clone(twin))) {
        twin.set_relocation(Some(Relocation::Stopping));
        draft.put(twin);
    }
    // Whoever goes back to an old folder wants the node to stay there, so its host is no longer to be emptied.
    if let Some(host) = draft.host_of(&node).filter(|host| node.successor().is_some() && host.retirement.retire) {
        draft.put(Node { retirement: Retirement::NONE, ..Node::clone(host) });
    }
    if let Some(host) = &node.parent {
        put_in_service(draft, host)?;
    }
    let mut node = lifecycle::edit(draft, hostname)?;
    // An active host stays retired, and would wait for ever for a child that is not to be retired too.
    node.retirement = draft.host_of(&node).map_or(Retirement::NONE, |host| host.retirement);
    node.allocation.iter_mut().for_each(|allocation| allocation.retired = None);
    draft.put(node);
    lifecycle::reactivate(draft, hostname, Agent::Operator)?;
    let mut node = lifecycle::edit(draft, hostname)?;
    node.allocation.iter_mut().for_each(|allocation| allocation.lease_until = lease_until);
    draft.put(node);
    Ok(cluster.owner.clone())
}

fn group_of(node: &Node) -> Option<u32> {
    node.allocation.as_ref().map(|allocation| allocation.group)
}

/// Finds the node that has taken a holder's place: a node that has lost its own data, or else the first to join after
/// the holder left. Nothing shows whose place an unrecorded folder had, so such a folder only displaces a node that is
/// down.
fn replacement(serving: &[Arc<Node>], holder: &Node) -> Option<Arc<Node>> {
    let is_stray = !holder.provenance.has_been_active && holder.state == State::Inactive;
    let join_order = |node: &Node| node.allocation.as_ref().map_or(0, |allocation| allocation.join_order);
    let is_empty = |node: &Node| node.holding().is_some_and(|it| it.folder.is_lost());
    let later = serving.iter().filter(|node| {
        if is_stray { node.is_down() || !node.is_holder() } else { join_order(node) > join_order(holder) }
    });
    later.min_by_key(|node| (!is_empty(node), join_order(node))).cloned()
}
