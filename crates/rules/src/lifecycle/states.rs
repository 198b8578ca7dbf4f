//! The changes of state that operators, agents and jobs ask for.

use std::sync::Arc;

use types::{Agent, EventKind, Hostname, NodeType, State, Timestamp, abridged};
use zone::{Draft, Node, Retirement, Zone};

use super::removal::{delete, delete_children};
use super::{NodeError, children, edit, queue_redeployment, save};
use crate::data::guard;
use crate::health::has_majority;
use crate::state_change::enter;
use crate::transitions::{give_up, take_out, wipe};
use crate::{data, infrastructure};

/// Records that a node is clean. A tenant node is then deleted, which frees its room and address. Any other node joins
/// its infrastructure application at once, unless the node is to be destroyed or rebuilt, in which case it is parked.
pub fn ready(draft: &mut Draft, hostname: &Hostname, agent: Agent, reason: &str) -> Result<(), NodeError> {
    let mut node = edit(draft, hostname)?;
    match (node.node_type, node.state) {
        (NodeType::Tenant, State::Dirty) => return delete(draft, &node),
        (NodeType::Tenant, _) => return Err(NodeError::wrong_state("ready", &node, "it must be dirty first")),
        (_, State::Ready) => return Ok(()),
        (_, State::Provisioned | State::Dirty) => {}
        _ => return Err(NodeError::wrong_state("ready", &node, "it must be provisioned or dirty first")),
    }
    let machine = draft.host_of(&node).map_or(&node, Arc::as_ref);
    if let Some((id, report)) = machine.failure_report() {
        let id = abridged(id);
        let description = abridged(report.description().unwrap_or("no description"));
        let host = machine.hostname.clone();
        return Err(NodeError::FailureReport { node: hostname.clone(), host, id, description });
    }
    let back_from_rebuild = node.state == State::Provisioned && node.history.last(EventKind::Deprovisioned).is_some();
    if node.retirement.deprovision || (node.retirement.rebuild && !back_from_rebuild) {
        // A script that readies whatever is dirty must not leave a bought machine parked, and paid for, for ever.
        if node.site.purchase.is_some() {
            enter(&mut node, State::Parked, agent, draft.now(), reason);
            draft.put(node);
        } else {
            park_one(draft, node, agent, reason);
        }
        return Ok(());
    }
    if node.is_on_order() {
        return Err(NodeError::wrong_state("ready", &node, "its provider has yet to give its addresses; try again"));
    }
    if node.state == State::Provisioned && node.site.purchase.is_some() && draft.memory().cloud.losses.is_some() {
        draft.memory_mut().cloud_mut().losses = None;
    }
    node.retirement = Retirement::NONE;
    enter(&mut node, State::Ready, agent, draft.now(), reason);
    save(draft, node)?;
    infrastructure::admit(draft, hostname);
    Ok(())
}

/// The nodes that [`fail_or_mark`] touched.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Failing {
    pub failed: Vec<Hostname>,
    /// The nodes that stay active until a deployment has replaced them.
    pub marked: Vec<Hostname>,
}

/// Fails a node and its children. Active children are only marked, and so is their host if it is active.
pub fn fail_or_mark(draft: &mut Draft, hostname: &Hostname, agent: Agent, reason: &str) -> Result<Failing, NodeError> {
    let family = existing_family(draft, hostname, "fail")?;
    let has_active_child = draft.children_of(hostname).iter().any(|child| child.is_active());
    let mut failing = Failing::default();
    for mut node in family {
        if node.hostname != *hostname && is_protected_by_parking(draft, &node) {
            continue;
        }
        if node.is_active() && has_active_child {
            mark_to_fail(&mut node, agent, draft.now(), reason);
            failing.marked.push(node.hostname.clone());
            draft.put(node);
        } else {
            failing.failed.push(node.hostname.clone());
            // Failing one node can change the record of another of its cluster.
            take_out(draft, edit(draft, &node.hostname)?, State::Failed, agent, reason);
        }
    }
    Ok(failing)
}

/// Whether a node is parked, and so is left as it is whatever happens to its host.
pub(crate) fn is_protected_by_parking(zone: &Zone, node: &Node) -> bool {
    let is_guarded = |cluster: &zone::ClusterSpec| !cluster.is_trusted(zone.settings());
    node.state == State::Parked && node.node_type == NodeType::Tenant && node.cluster().is_some_and(is_guarded)
}

pub(crate) fn mark_to_fail(node: &mut Node, agent: Agent, now: Timestamp, reason: &str) {
    if !std::mem::replace(&mut node.want_to_fail, true) {
        node.provenance.marked_to_fail_by = agent.into();
        node.history.record_with_reason(EventKind::WantToFail, agent, now, reason);
    }
}

/// Parks a node and its children, and returns their names.
pub fn park(draft: &mut Draft, hostname: &Hostname, agent: Agent, reason: &str) -> Result<Vec<Hostname>, NodeError> {
    let family = existing_family(draft, hostname, "park")?;
    Ok(family.into_iter().map(|node| park_one(draft, node, agent, reason)).collect())
}

/// Parks one node. An operator who parks a node has taken charge of it, which cancels its retirement.
pub(crate) fn park_one(draft: &mut Draft, mut node: Node, agent: Agent, reason: &str) -> Hostname {
    if agent == Agent::Operator {
        node.retirement = Retirement::NONE;
        node.prefer_to_retire = false;
    }
    let hostname = node.hostname.clone();
    take_out(draft, node, State::Parked, agent, reason);
    hostname
}

/// Sends a node that is out of use to be wiped, with its children, and returns the names of the nodes that moved.
pub fn dirty(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<Vec<Hostname>, NodeError> {
    let mut moved = Vec::new();
    for node in existing_family(draft, hostname, "wipe")?.into_iter().filter(|node| node.state != State::Dirty) {
        if !matches!(node.state, State::Provisioned | State::Failed | State::Parked | State::Breakfixed) {
            let remedy = "fail or park that node first";
            return Err(match node.hostname == *hostname {
                true => NodeError::wrong_state("wipe", &node, remedy),
                false => NodeError::ChildInTheWay { verb: "wipe", host: hostname.clone(), child: node.into(), remedy },
            });
        }
        if node.is_host() && node.state == State::Parked && (node.retirement.deprovision || node.retirement.rebuild) {
            let remedy = "it is being removed or rebuilt, so the machine may be gone; park it again to cancel that";
            return Err(NodeError::wrong_state("wipe", &node, remedy));
        }
        moved.push(node.hostname.clone());
        let permit = consent(draft, &node, agent)?;
        let mut node = forget_without_majority(draft, node);
        give_up(&mut node, permit, agent, draft.now());
        draft.put(node);
    }
    Ok(moved)
}

/// Sends one node that is out of use to be wiped, because someone has asked for that.
pub(crate) fn wipe_by_consent(draft: &mut Draft, node: Node, agent: Agent) -> Result<(), NodeError> {
    let permit = consent(draft, &node, agent)?;
    let mut node = forget_without_majority(draft, node);
    wipe(&mut node, permit, agent, draft.now());
    draft.put(node);
    Ok(())
}

fn consent(draft: &Draft, node: &Node, agent: Agent) -> Result<zone::Permit, NodeError> {
    let by_guard = guard::node(draft, node, draft.now());
    by_guard.or_else(|kept| guard::consent(agent).ok_or_else(|| NodeError::kept("wipe", node, kept)))
}

/// A quorum without a majority cannot run its forget hook, so a voter whose data is given up counts as forgotten.
fn forget_without_majority(zone: &Zone, mut node: Node) -> Node {
    if let Some(allocation) = node.allocation.as_mut().filter(|it| it.lost_voter) {
        allocation.lost_voter = has_majority(zone, &allocation.cluster);
    }
    node
}

/// Gives up one node whose time has run out, if the guard allows that.
pub fn deallocate(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), NodeError> {
    let mut node = edit(draft, hostname)?;
    if !matches!(node.state, State::Reserved | State::Inactive | State::Failed) {
        return Err(NodeError::wrong_state("deallocate", &node, "it must be reserved, inactive or failed"));
    }
    let permit = guard::node(draft, &node, draft.now()).map_err(|kept| NodeError::kept("deallocate", &node, kept))?;
    give_up(&mut node, permit, agent, draft.now());
    draft.put(node);
    Ok(())
}

/// Puts one node back in the place that it had.
pub fn reactivate(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), NodeError> {
    let mut node = edit(draft, hostname)?;
    let refuse = |remedy| Err(NodeError::wrong_state("reactivate", &node, remedy));
    let Some(allocation) = &node.allocation else { return refuse("it has no place to go back to; ready it instead") };
    let cluster = &allocation.cluster;
    if node.is_active() {
        return refuse("it is active already");
    }
    if node.node_type == NodeType::Tenant && draft.application(&cluster.owner).is_none() {
        return refuse("its application is removed; deploy that again");
    }
    if let Some(holder) =
        draft.holders_of_index(&cluster.owner, &cluster.id, allocation.index).find(|it| it.is_active())
    {
        return Err(NodeError::IndexTaken { node: hostname.clone(), holder: holder.clone() });
    }
    let is_serving_peer = |other: &Arc<Node>| {
        other.is_serving() && other.cluster().is_some_and(|it| it.owner == cluster.owner && it.id == cluster.id)
    };
    let shares_host = node.parent.iter().flat_map(|host| draft.children_of(host)).any(is_serving_peer);
    if draft.settings().strict_spread && !node.is_retired() && shares_host {
        return refuse("another node of its cluster serves on its host; fail or park that one first");
    }
    let cluster = cluster.clone();
    data::restore_size(draft, &mut node).map_err(|lacking| NodeError::NoRoom { node: hostname.clone(), lacking })?;
    if node.node_type == NodeType::Tenant {
        let copies = data::copies(draft, &cluster).unwrap_or(types::Copies::ONE).max(types::Copies::ONE);
        data::join(draft, &mut node, copies, data::next_join_order(draft, &cluster));
    }
    enter(&mut node, State::Active, agent, draft.now(), "");
    queue_redeployment(draft, &node);
    save(draft, node)?;
    infrastructure::admit(draft, hostname);
    Ok(())
}

/// Sends a host away for repair and deletes its children. Returns the names of the children and the host.
pub fn breakfix(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<Vec<Hostname>, NodeError> {
    let mut host = edit(draft, hostname)?;
    if host.node_type != NodeType::Host {
        return Err(NodeError::wrong_state("breakfix", &host, "only a node of type host can be sent for repair"));
    }
    if !matches!(host.state, State::Failed | State::Parked) {
        return Err(NodeError::wrong_state("breakfix", &host, "fail or park it first"));
    }
    let mut touched = delete_children(draft, &host, "breakfix")?;
    enter(&mut host, State::Breakfixed, agent, draft.now(), "");
    draft.put(host);
    touched.push(hostname.clone());
    Ok(touched)
}

/// Returns copies of a node's children and then of the node, which must not be deprovisioned.
fn existing_family(zone: &Zone, hostname: &Hostname, verb: &'static str) -> Result<Vec<Node>, NodeError> {
    let node = edit(zone, hostname)?;
    if node.state == State::Deprovisioned {
        return Err(NodeError::wrong_state(verb, &node, "it is gone; add it again first"));
    }
    let mut family = children(zone, hostname);
    family.push(node);
    Ok(family)
}
