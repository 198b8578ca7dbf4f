//! The data that is on a host's root disk, and would go with it.

use std::sync::Arc;

use types::{SnapshotState, StorageType};
use zone::{Intent, Node, Zone};

/// The nodes whose data would go with a host's root disk.
pub(crate) fn at_risk<'a>(zone: &'a Zone, host: &'a Node) -> impl Iterator<Item = &'a Arc<Node>> {
    zone.children_of(&host.hostname).iter().filter(|child| is_at_risk(host, child))
}

pub(crate) fn keeps_data_on_root_disk(host: &Node) -> bool {
    host.resources.hardware.storage_type != StorageType::Remote
}

/// Whether a child's data would go with its host's root disk. A node that has never been started is at risk too, since
/// it can start at any moment.
fn is_at_risk(host: &Node, child: &Node) -> bool {
    let is_server = child.is_server() && child.state != types::State::Dirty && child.allocation.is_some();
    keeps_data_on_root_disk(host) && (child.holding().is_some() || is_server)
}

/// Whether a node has been saved for a new root disk. Such a node must not run, since whatever it wrote would be lost.
pub fn is_held(zone: &Zone, node: &Node) -> bool {
    let Some(host) = zone.host_of(node).filter(|host| is_at_risk(host, node)) else { return false };
    let is_rebuilding =
        matches!(host.site.intent, Some(Intent::SaveData | Intent::StopNodes(_) | Intent::ReplaceRootDisk(..)))
            || host.retirement.booting_after_rebuild;
    is_rebuilding && zone.current_snapshot(node).is_some_and(|it| it.state == SnapshotState::Created)
}
