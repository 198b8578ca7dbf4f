//! The order in which clusters start and get a release.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ClusterId, SuspensionKind};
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
