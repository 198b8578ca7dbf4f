//! The order in which clusters start and get a release, and in which a cluster's nodes reload their files.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ClusterId, Hostname, SuspensionKind};
use zone::{ClusterSpec, Document, Node, Zone};

use crate::{health, releases};

/// The clusters that come before one, directly or through others. In a circle, a cluster comes before itself.
pub(crate) fn earlier_clusters<'a>(document: &'a Document, cluster: &ClusterId) -> BTreeSet<&'a ClusterId> {
    let after =
        |id: &ClusterId| document.clusters.get(id).and_then(|it| it.run.as_ref()).into_iter().flat_map(|it| &it.after);
    let mut found = BTreeSet::new();
    let mut next = Vec::from_iter(after(cluster));
    while let Some(id) = next.pop() {
        next.extend(after(id).filter(|_| !found.contains(id)));
        found.insert(id);
    }
    found
}

fn earlier<'a>(zone: &'a Zone, cluster: &ClusterSpec) -> BTreeSet<&'a ClusterId> {
    let document = zone.application(&cluster.owner).and_then(|application| application.document.as_ref());
    document.map(|document| earlier_clusters(document, &cluster.id)).unwrap_or_default()
}

/// The cluster that a node's first start waits for. Only a new cluster waits, so that no repair does.
pub(crate) fn start_after<'a>(zone: &'a Zone, node: &Node) -> Option<&'a ClusterId> {
    let cluster = node.cluster().filter(|_| is_new_and_ordered(zone, node))?;
    earlier(zone, cluster).into_iter().find(|id| {
        let member = zone.nodes_of_cluster(&cluster.owner, id).find(|node| node.is_active());
        member.and_then(|member| member.cluster()).is_none_or(|it| health::check_full_strength(zone, it).is_err())
    })
}

/// Whether a node's cluster comes after another, and has no node that has ever been healthy.
pub(crate) fn is_new_and_ordered(zone: &Zone, node: &Node) -> bool {
    let cluster = node.cluster().filter(|it| it.run.as_ref().is_some_and(|run| !run.after.is_empty()));
    cluster.is_some_and(|cluster| zone.peers(cluster).all(|peer| peer.status.version.is_none()))
}

/// An earlier cluster that has yet to finish its roll-out.
pub(crate) fn release_after<'a>(zone: &'a Zone, cluster: &ClusterSpec) -> Option<&'a ClusterId> {
    let is_unfinished = |node: &Arc<Node>| {
        releases::is_outdated(zone, node) || node.suspension().is_some_and(|it| it.kind == SuspensionKind::Temporary)
    };
    let mut earlier = earlier(zone, cluster).into_iter();
    earlier.find(|id| zone.nodes_of_cluster(&cluster.owner, id).filter(|node| node.is_active()).any(is_unfinished))
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReloadWait {
    #[error("the zone is paused")]
    Paused,
    #[error("cluster {0} gets the release first")]
    Cluster(ClusterId),
    #[error("{0} tries them first")]
    Node(Hostname),
}

/// Whether a node has files that are reloaded, and has yet to report the wanted release.
pub(crate) fn may_have_to_reload(zone: &Zone, node: &Node) -> bool {
    let run = node.cluster().and_then(|cluster| cluster.run.as_ref());
    node.is_active() && run.is_some_and(|run| run.has_reloaded_files()) && !releases::is_current(zone, node)
}

/// One node tries new files, and the others follow once it has stayed healthy. A cluster that has no healthy node takes
/// them at once, since they may be its repair.
pub(crate) fn reload_wait(zone: &Zone, node: &Node) -> Option<ReloadWait> {
    let cluster = node.cluster().filter(|_| may_have_to_reload(zone, node))?;
    if zone.control().pause.is_some() {
        return Some(ReloadWait::Paused);
    }
    let members = || zone.peers(cluster).filter(|peer| peer.is_active());
    let healthy = || members().filter(|peer| health::health_problem(zone, peer).is_none());
    let is_unheard = |peer: &Arc<Node>| health::health_problem(zone, peer) == Some(health::Absence::Unknown);
    if healthy().next().is_none() && !members().any(is_unheard) {
        return None;
    }
    if let Some(earlier) = release_after(zone, cluster) {
        return Some(ReloadWait::Cluster(earlier.clone()));
    }
    // The choice must not depend on health, or files that break one node would go on to the next.
    let first = members().min_by_key(|peer| {
        let is_silent = peer.health.as_ref().is_some_and(|health| health.is_silent);
        (is_silent, peer.is_primary(), peer.allocation.as_ref().map(|allocation| allocation.index))
    })?;
    let is_proven = healthy().any(|peer| releases::is_current(zone, peer));
    (first.id != node.id && !is_proven).then(|| ReloadWait::Node(first.hostname.clone()))
}
