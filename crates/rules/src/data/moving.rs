//! How a node that holds data gets to another host.

use std::sync::Arc;

use types::Copies;
use zone::{ClusterSpec, Node, Settings, Zone};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The new node catches up, and then the old node leaves.
    Replace,
    /// The new node catches up, and then the old node hands over its data and leaves.
    Drain,
    /// The node's folder is copied.
    Relocate,
    /// The new node is placed, and the old one stays until someone says that it is drained.
    ByHand,
}

pub(crate) fn method(settings: &Settings, cluster: &ClusterSpec) -> Method {
    let is_replicated = cluster.copies(1) == Copies::All && cluster.reports_catching_up();
    if !cluster.holds_data() || cluster.is_trusted(settings) || (is_replicated && !cluster.has_drain_hook()) {
        Method::Replace
    } else if cluster.reports_draining() {
        Method::Drain
    } else if cluster.is_run_by_agents() {
        Method::Relocate
    } else {
        Method::ByHand
    }
}

/// Whether a cluster's nodes pass their data on to each other, so that one of them can leave.
pub(crate) fn hands_over(settings: &Settings, cluster: &ClusterSpec) -> bool {
    matches!(method(settings, cluster), Method::Replace | Method::Drain)
}

/// Whether a node of a cluster may be moved merely because there is a better place for it. A relocation pauses the
/// node, so its owner may decline that.
pub(crate) fn is_movable(zone: &Zone, cluster: &ClusterSpec) -> bool {
    match method(zone.settings(), cluster) {
        Method::Replace | Method::Drain => true,
        Method::Relocate => zone.in_force(cluster).is_some_and(|(request, _)| request.consolidate),
        Method::ByHand => false,
    }
}

/// Whether a node of this cluster has data that a replacement would never get.
pub(crate) fn needs_relocation(settings: &Settings, cluster: &ClusterSpec, node: &Node) -> bool {
    node.is_holder() && method(settings, cluster) == Method::Relocate
}

/// The nodes that have a node's index, in any state.
pub(crate) fn with_same_index<'a>(zone: &'a Zone, node: &'a Node) -> impl Iterator<Item = &'a Arc<Node>> {
    node.allocation.iter().flat_map(|it| zone.holders_of_index(&it.cluster.owner, &it.cluster.id, it.index))
}

/// Another copy of an active node's data that may still run, after the node was taken back.
pub(crate) fn displaced_copy<'a>(zone: &'a Zone, node: &'a Node) -> Option<&'a Arc<Node>> {
    node.is_active().then(|| with_same_index(zone, node).find(|other| other.is_yet_to_stop()))?
}

/// The node from which a node was last relocated, while its folder is kept.
pub(crate) fn predecessor<'a>(zone: &'a Zone, node: &'a Node) -> Option<&'a Arc<Node>> {
    let is_kept = |other: &&Arc<Node>| other.successor() == Some(&node.id) && other.is_holder();
    with_same_index(zone, node).filter(is_kept).max_by_key(|other| other.since)
}

/// The node to which a node is being relocated.
pub fn target_of<'a>(zone: &'a Zone, source: &'a Node) -> Option<&'a Arc<Node>> {
    source.awaits_relocation()?;
    with_same_index(zone, source).find(|node| node.arrival().is_some_and(|arrival| arrival.source == source.id))
}

/// The node that is being relocated to a target. There is none once that node has failed, or is to stay after all.
pub fn source_of<'a>(zone: &'a Zone, target: &'a Node) -> Option<&'a Arc<Node>> {
    let id = &target.arrival()?.source;
    with_same_index(zone, target).find(|node| node.id == *id && node.awaits_relocation().is_some())
}
