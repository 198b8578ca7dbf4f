//! The `init` hook, which runs on one node of a cluster that has no data yet.
//!
//! Only a cluster that begins with the hook awaits it, so the hook never meets data from before it was added.

use std::sync::Arc;

use zone::{Application, ClusterRecord, ClusterSpec, Document, Draft, Node, Zone};

/// A node's part while its cluster awaits the hook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Wait,
    Run,
}

/// Marks the clusters that begin with no data: those that are new, and those that have lost all their nodes. `members`
/// are the nodes that are about to be activated, by cluster.
pub(crate) fn mark_empty_clusters(application: &mut Application, document: &Document, members: &[Arc<Node>]) {
    let cluster_of = |node: &Arc<Node>| node.cluster().map(|cluster| cluster.id.clone());
    for members in members.chunk_by(|a, b| cluster_of(a) == cluster_of(b)) {
        let Some((id, request)) = members.first().and_then(|it| document.clusters.get_key_value(&cluster_of(it)?))
        else {
            continue;
        };
        let is_new = application.document.as_ref().is_none_or(|present| !present.clusters.contains_key(id));
        // A cluster that was removed can get its nodes back, with their data.
        let is_empty = !members.iter().any(|node| node.is_active() || node.is_holder());
        application
            .clusters
            .get_mut(id)
            .filter(|_| is_empty)
            .into_iter()
            .for_each(ClusterRecord::begin_elections_again);
        if request.run.as_ref().is_none_or(|run| run.hooks.init.is_empty()) {
            application.clusters.get_mut(id).into_iter().for_each(|record| record.awaits_init = false);
        } else if is_empty && (is_new || request.holds_data()) {
            application.clusters.entry(id.clone()).or_default().awaits_init = true;
        }
    }
}

pub(crate) fn is_awaited(zone: &Zone, cluster: &ClusterSpec) -> bool {
    zone.application(&cluster.owner).and_then(|it| it.clusters.get(&cluster.id)).is_some_and(|it| it.awaits_init)
}

/// The hook runs on the primary, or else on the node with the lowest index, once the cluster has all its nodes and each is up.
pub(crate) fn part(zone: &Zone, node: &Node) -> Option<Part> {
    let cluster = node.cluster().filter(|cluster| is_awaited(zone, cluster))?;
    let staying = Vec::from_iter(zone.peers(cluster).filter(|peer| peer.is_serving()));
    let is_complete = staying.len() >= zone.wanted_nodes(cluster).unwrap_or(0) as usize
        && staying.iter().all(|peer| peer.health.as_ref().is_some_and(|health| health.up));
    let first = staying.iter().min_by_key(|peer| peer.allocation.as_ref().map(|allocation| allocation.index));
    let is_chosen = match cluster.primary() {
        Some(_) => zone.election(cluster).map(|it| &it.term).is_some_and(|term| {
            term.is_primary(node.id.as_str()) && term.quorum.confirmers.len() >= term.quorum.synchronous as usize
        }),
        None => first.is_some_and(|first| first.id == node.id),
    };
    Some(if is_complete && is_chosen { Part::Run } else { Part::Wait })
}

/// Takes a node's word that the hook has succeeded, or that the node has data from before.
pub fn note_done(draft: &mut Draft, node: &Node) {
    node.cluster().filter(|_| node.is_active()).inspect(|cluster| set_awaited(draft, cluster, false));
}

/// Has the hook run again, for a cluster whose nodes have all dropped their data.
pub(crate) fn note_emptied(draft: &mut Draft, cluster: &ClusterSpec) {
    if draft.election(cluster).is_some() {
        let mut application = draft.application_or_new(&cluster.owner);
        application.clusters.get_mut(&cluster.id).into_iter().for_each(ClusterRecord::begin_elections_again);
        draft.put_application(application);
    }
    set_awaited(draft, cluster, cluster.run.as_ref().is_some_and(|run| !run.hooks.init.is_empty()));
}

fn set_awaited(draft: &mut Draft, cluster: &ClusterSpec, is_awaited: bool) {
    if self::is_awaited(draft, cluster) != is_awaited {
        let mut application = draft.application_or_new(&cluster.owner);
        application.clusters.get_mut(&cluster.id).into_iter().for_each(|record| record.awaits_init = is_awaited);
        draft.put_application(application);
    }
}
