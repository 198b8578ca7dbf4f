//! Leases, by which a node that is cut off from the zone has stopped before another takes its place.
//!
//! An agent runs a leased node only while the zone confirms it. So the node has stopped once its lease and its stop
//! timeout have passed since the last confirmation.

use std::sync::Arc;
use std::time::Duration;

use types::{Hostname, Span, State, Timestamp, Uptime};
use zone::{Allocation, ClusterSpec, Draft, Node, NodeId, Zone};

fn lease_with_stop(cluster: &ClusterSpec) -> Option<Span> {
    cluster.run.as_ref()?.lease_with_stop()
}

/// The time from a node's last confirmation until the node has surely stopped.
fn time_to_stop(node: &Node) -> Option<Duration> {
    let allocation = node.allocation.as_ref()?;
    let longest = lease_with_stop(&allocation.cluster).max(allocation.earlier_lease)?;
    Some(longest.duration().unwrap_or(Duration::from_hours(100 * 365 * 24)))
}

/// Whether a node has been given a lease of which its agent may not know, so that it may run on for ever.
pub(crate) fn is_unknown_to_agent(node: &Node) -> bool {
    node.allocation.as_ref().is_some_and(|allocation| allocation.earlier_lease == Some(Span::NEVER))
}

/// Remembers a node's lease if its cluster is about to get a first or shorter lease, since an agent that is cut off
/// goes by the old one.
pub(crate) fn follow_cluster(allocation: &mut Allocation, next: &ClusterSpec) {
    let without_lease = allocation.cluster.is_run_by_agents().then_some(Span::NEVER);
    let longest = lease_with_stop(&allocation.cluster).or(without_lease).max(allocation.earlier_lease);
    allocation.earlier_lease = longest.filter(|&longest| lease_with_stop(next).is_some_and(|next| next < longest));
}

/// Whether a report shows that a node's agent has learnt of its shorter lease.
pub(crate) fn is_acknowledged(node: &Node, reported: Option<Span>) -> bool {
    node.allocation.as_ref().is_some_and(|it| it.earlier_lease.is_some() && reported == lease_with_stop(&it.cluster))
}

/// The time by which a node has surely stopped, if its host has fallen silent and stays so.
pub(crate) fn runs_out_in_silence(zone: &Zone, node: &Node, now: Timestamp) -> Option<Timestamp> {
    let health = zone.host_of(node)?.health.as_ref().filter(|health| !health.up)?;
    Some(zone.counted_from(health.since, now).max(zone.memory().started) + time_to_stop(node)?)
}

/// The time by which a node has surely stopped if it is no longer confirmed from now on, or `None` if it has stopped
/// already.
pub(crate) fn runs_out(zone: &Zone, node: &Node, now: Timestamp) -> Option<Uptime> {
    let is_dead = node.allocation.as_ref().is_some_and(|allocation| allocation.is_forced_out);
    let until = runs_out_in_silence(zone, node, now).or(time_to_stop(node).map(|time| now + time))?;
    (until > now && !is_dead).then(|| zone.uptime_at(until))
}

/// Keeps active nodes from being confirmed until whatever else has run in their places has surely stopped.
pub(crate) fn withhold(draft: &mut Draft, nodes: Vec<Arc<Node>>) {
    for mut node in nodes.into_iter().filter(|node| node.is_active()).map(Arc::unwrap_or_clone) {
        let until = runs_out(draft, &node, draft.now());
        node.allocation.iter_mut().for_each(|allocation| allocation.lease_until = until);
        draft.put(node);
    }
}

/// The ids of a host's nodes whose leases are renewed. A restored zone also renews the leases of nodes that it does not
/// know.
pub fn confirmed_on(zone: &Zone, host: &Hostname, now: Timestamp) -> Vec<NodeId> {
    let known = zone.children_of(host).iter().filter(|child| is_confirmed(zone, child, now)).map(|child| &child.id);
    let strays = zone.memory().stray_folders.get(host).filter(|_| zone.is_restored());
    known.chain(strays.into_iter().flat_map(|strays| strays.iter().map(|stray| &stray.node))).cloned().collect()
}

/// Whether the zone confirms a leased node, which renews its lease.
pub fn is_confirmed(zone: &Zone, node: &Node, now: Timestamp) -> bool {
    let Some((allocation, time)) = node.allocation.as_ref().zip(time_to_stop(node)) else { return false };
    // A restored zone stops nothing, and a voter runs until it is forgotten.
    if zone.is_restored() || (node.state == State::Inactive && allocation.lost_voter) {
        return true;
    }
    let uptime = zone.uptime_at(now);
    // A peer that has left may have had a longer lease than this node has. An active peer holds up only new nodes.
    let is_new = uptime < node.since + time;
    let may_still_run = |peer: &Arc<Node>| {
        (is_new || !peer.is_active())
            && peer.since <= node.since
            && peer.allocation.as_ref().is_some_and(|it| it.lease_until > Some(uptime))
    };
    node.is_active()
        && allocation.lease_until <= Some(uptime)
        && (node.is_retired() || !zone.leased_peers(&allocation.cluster).any(may_still_run))
}
