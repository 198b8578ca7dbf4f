//! Growing the disk of a host that was bought for one node, so that the node need not move.

use types::StorageType;
use zone::{Amounts, ClusterSpec, Draft, Node, Resources};

/// Whether a node has its host to itself, and would be what is wanted if that host's attached disk were larger.
pub(crate) fn lacks_only_disk(node: &Node, host: &Node, wanted: &Resources) -> bool {
    let amounts = Amounts { disk_gb: wanted.amounts.disk_gb, ..node.resources.amounts };
    host.site.exclusive_to.is_some()
        && host.site.purchase.is_some()
        && host.resources.hardware.storage_type == StorageType::Remote
        && node.resources.amounts.disk_gb < wanted.amounts.disk_gb
        && Resources { amounts, ..node.resources.clone() }.is_compatible_with(wanted)
}

/// Grows the disk of each host of a cluster that lacks only disk, as far as its flavor allows. The job DiskGrower then
/// tells the provider.
pub(crate) fn grow_disks(draft: &mut Draft, cluster: &ClusterSpec) {
    let wanted = cluster.requested.amounts.disk_gb;
    let flavors = &draft.settings().flavors;
    let can_grow = |host: &Node| {
        let most = host.flavor.as_ref().and_then(|name| flavors.get(name)).map(|it| it.resources.amounts.disk_gb);
        host.resources.amounts.disk_gb < wanted && Some(wanted) <= most && !host.retirement.retire
    };
    let staying = draft.peers(cluster).filter(|node| node.is_serving() && node.resources.amounts.disk_gb < wanted);
    let hosts =
        staying.filter_map(|node| draft.host_of(node).filter(|it| lacks_only_disk(node, it, &cluster.requested)));
    for mut host in Vec::from_iter(hosts.filter(|host| can_grow(host)).map(|host| Node::clone(host))) {
        host.resources.amounts.disk_gb = wanted;
        draft.put(host);
    }
}
