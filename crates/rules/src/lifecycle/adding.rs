//! Adding nodes.

use std::collections::BTreeSet;

use types::{Agent, EventKind, FlavorName, NodeType, State, listed, nearest};
use zone::{Draft, Node, Resources, Settings};

use super::{NodeError, check_size, find, save};

/// Adds nodes as `provisioned`, in the zone's account.
pub fn add(draft: &mut Draft, nodes: Vec<Node>, agent: Agent) -> Result<(), NodeError> {
    let mut added = BTreeSet::new();
    for mut node in nodes {
        if !added.insert(node.hostname.clone()) {
            return Err(NodeError::ListedTwice(node.hostname));
        }
        match draft.node(&node.hostname) {
            Some(past) if past.state == State::Deprovisioned => inherit(&mut node, past),
            Some(other) => return Err(NodeError::Exists { hostname: node.hostname, state: other.state }),
            None => {}
        }
        check_host_size(&node)?;
        node.state = State::Provisioned;
        node.account = draft.settings().cloud.account.clone();
        node.history.record(EventKind::Provisioned, agent, draft.now());
        save(draft, node)?;
    }
    // Addresses are checked last, since a child may be listed before the host whose address it shares.
    added.iter().try_for_each(|hostname| Ok(draft.check_new_addresses(&*find(draft, hostname)?)?))
}

/// Refuses a tenant host of a size that no machine has.
pub(super) fn check_host_size(node: &Node) -> Result<(), NodeError> {
    if node.node_type != NodeType::Host {
        return Ok(());
    }
    check_size(&node.resources).map_err(|size| NodeError::AbsurdSize(node.hostname.clone(), size))
}

/// Carries a deprovisioned host's record over, since a host that comes back is the same machine with the same faults.
fn inherit(node: &mut Node, past: &Node) {
    node.history = past.history.clone();
    node.provenance = past.provenance;
    node.fail_count = past.fail_count;
    node.status.reports = past.status.reports.clone();
    node.status.firmware_checked_at = past.status.firmware_checked_at;
    // A rebuild counts as running until the host is up, which bounds how many are away at once.
    if past.retirement.rebuild {
        node.retirement = past.retirement;
    }
}

/// The resources of a configured flavor.
pub fn flavor_resources(settings: &Settings, flavor: &FlavorName) -> Result<Resources, NodeError> {
    settings.flavors.get(flavor).map(|found| found.resources.clone()).ok_or_else(|| {
        let hint = match nearest(flavor.as_str(), settings.flavors.keys().map(FlavorName::as_str)) {
            Some(similar) => format!("did you mean '{similar}'?"),
            None if settings.flavors.is_empty() => "the zone file has none, so give the resources instead".into(),
            None => format!("the zone file has {}", listed(settings.flavors.keys())),
        };
        NodeError::UnknownFlavor { flavor: flavor.clone(), hint }
    })
}
