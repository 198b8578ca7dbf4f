//! Reserving the nodes that a deployment has chosen.

use std::sync::Arc;

use types::{Agent, NodeType, State};
use zone::{Allocation, ClusterSpec, Draft, Member, Node, Resources, Slot};

use super::goal::Goal;
use super::selection::{Choice, Source};
use crate::buying::{self, CannotBuy};
use crate::state_change::enter;

pub(super) fn new_node(draft: &mut Draft, host: &Node, slot: Slot, resources: &Resources) -> Node {
    Node {
        id: draft.new_node_id(),
        parent: Some(host.hostname.clone()),
        addresses: slot.addresses,
        account: host.account.clone(),
        ..Node::new(slot.hostname, NodeType::Tenant, resources.clone())
    }
}

/// Returns the cluster spec to store on a node. A node that is to move follows its cluster in all but size and ports,
/// since it keeps its room and its address.
fn cluster_for(wanted: &Arc<ClusterSpec>, present: &Arc<ClusterSpec>, is_to_move: bool) -> Arc<ClusterSpec> {
    if !is_to_move {
        return if wanted == present { present } else { wanted }.clone();
    }
    let run = if wanted.ports().eq(present.ports()) { &wanted.run } else { &present.run }.clone();
    let kept = ClusterSpec { requested: present.requested.clone(), run, ..ClusterSpec::clone(wanted) };
    if kept == **present { present.clone() } else { Arc::new(kept) }
}

/// Marks a node's host for its application, unless the host is marked already.
pub(crate) fn claim_host(draft: &mut Draft, node: &Node) {
    if let Some(host) = draft.host_of(node).filter(|host| host.site.exclusive_to.is_none()) {
        let mut host = Node::clone(host);
        host.site.exclusive_to = node.owner().cloned();
        draft.put(host);
    }
}

/// Reserves a chosen node, unless it is active.
///
/// An active node must be left as it is, but the clusters that follow must not take the room or the ports that it is
/// about to get. So the draft holds the node as it will be, and the real record goes to `untouched`, from where the
/// caller restores it.
pub(super) fn take(
    draft: &mut Draft,
    goal: &Goal,
    Choice { source, group, index, retired, awaits_relocation, resources, .. }: Choice,
    claims_host: bool,
    untouched: &mut Vec<Arc<Node>>,
) -> Result<Member, CannotBuy> {
    let member = |node: &Node, cluster, resources| {
        let hostname = node.hostname.clone();
        Member { hostname, id: node.id.clone(), cluster, group, index, retired, awaits_relocation, resources }
    };
    if let Source::Existing(node) = &source
        && let Some(allocation) = node.allocation.as_ref().filter(|_| node.is_active() && node.resources == resources)
        && allocation.cluster == goal.cluster
    {
        // This case covers nearly every node of nearly every deployment, so it avoids copying the record.
        return Ok(member(node, allocation.cluster.clone(), resources));
    }
    let (mut node, active) = match source {
        Source::Existing(node) => (Node::clone(&node), node.is_active().then_some(node)),
        Source::New { host, slot } => (new_node(draft, &host, slot, &resources), None),
        Source::Bought(quote) => {
            let host = buying::buy(draft, *quote, Agent::Application)?;
            let slot = draft.free_slots(&host).next().ok_or(CannotBuy::LongDomain)?;
            (new_node(draft, &host, slot, &resources), None)
        }
    };
    let allocation = node.allocation.get_or_insert_with(|| Allocation::new(goal.cluster.clone(), group, index));
    let cluster = cluster_for(&goal.cluster, &allocation.cluster, retired.or(awaits_relocation).is_some());
    let has_new_ports = !allocation.cluster.ports().eq(cluster.ports());
    allocation.cluster = cluster.clone();
    let member = member(&node, cluster, resources);
    match active {
        Some(before) => {
            node.resources.amounts = before.resources.amounts.zip(member.resources.amounts, Ord::max);
            if has_new_ports || node.resources != before.resources {
                draft.put(node);
                untouched.push(before);
            }
        }
        None => {
            super::activate::make_member(&mut node, &member, draft.now());
            // The reservation of a pending deployment does not expire, and renewing it would make every redeployment a
            // change.
            let is_awaited = || draft.application(&goal.cluster.owner).is_some_and(|it| it.awaits(&node));
            if node.state != State::Reserved || !is_awaited() {
                enter(&mut node, State::Reserved, Agent::Application, draft.now(), "");
            }
            if claims_host {
                claim_host(draft, &node);
            }
            draft.put(node);
        }
    }
    Ok(member)
}
