//! The life of a node, from being added to being forgotten.
//!
//! Each operation judges the node as the draft has it, and includes the node's children where its comment says so.
//! Putting nodes into an application and taking them out again belongs to `deployment` and `infrastructure`.

mod adding;
mod documents;
mod error;
mod holders;
mod patch;
mod recovery;
mod removal;
mod requests;
mod size;
mod states;

use std::sync::Arc;

use types::Hostname;
use zone::{Draft, Node, Zone};

pub use self::adding::{add, flavor_resources};
pub use self::documents::{drop_documents, note_dropping};
pub(crate) use self::documents::{release_if_all_dropped, without_dropping};
pub use self::error::NodeError;
pub use self::holders::{discard, mark_drained};
pub use self::patch::{Patch, patch};
pub(crate) use self::patch::{check_not_on_order, set};
pub use self::recovery::recover;
pub use self::removal::{Removed, remove};
pub(crate) use self::removal::{delete, deprovision};
pub use self::requests::{HostOrder, order, prefer_to_retire, reboot, restart, retire};
pub use self::size::{AbsurdSize, check_size};
pub use self::states::{Failing, breakfix, deallocate, dirty, fail_or_mark, park, reactivate, ready};
pub(crate) use self::states::{is_protected_by_parking, mark_to_fail, park_one, wipe_by_consent};

pub fn find(zone: &Zone, hostname: &Hostname) -> Result<Arc<Node>, NodeError> {
    zone.node(hostname).cloned().ok_or_else(|| NodeError::NotFound(hostname.clone()))
}

/// Returns a copy of a node to change. A machine that is being destroyed, and the nodes on it, cannot be changed.
pub(crate) fn edit(zone: &Zone, hostname: &Hostname) -> Result<Node, NodeError> {
    let node = find(zone, hostname)?;
    let machine = zone.host_of(&node).unwrap_or(&node);
    if machine.is_being_destroyed() {
        let remedy = "its machine is being destroyed, which cannot be cancelled";
        return Err(NodeError::wrong_state("change", &node, remedy));
    }
    Ok(Arc::unwrap_or_clone(node))
}

/// Validates a node and writes it.
pub(crate) fn save(draft: &mut Draft, node: Node) -> Result<(), NodeError> {
    node.check(draft.settings())
        .map_err(|problem| NodeError::Malformed { hostname: node.hostname.clone(), problem })?;
    draft.put(node);
    Ok(())
}

/// Returns copies of a node's children to change.
pub(crate) fn children(zone: &Zone, host: &Hostname) -> Vec<Node> {
    zone.children_of(host).iter().map(|child| Node::clone(child)).collect()
}

/// Queues a redeployment of the applications of a node and its children, which may no longer be what those applications
/// ask for.
pub(crate) fn queue_redeployment(draft: &mut Draft, node: &Node) {
    let family = draft.children_of(&node.hostname).iter().map(Arc::as_ref).chain([node]);
    let owners = family.filter(|node| node.is_active()).filter_map(Node::owner);
    let owners: Vec<_> = owners.filter(|owner| draft.application(owner).is_some()).cloned().collect();
    draft.memory_mut().to_redeploy.extend(owners);
}
