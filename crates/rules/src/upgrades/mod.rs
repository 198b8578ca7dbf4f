//! What hosts and servers are to run: their OS, their own software, and firmware.
//!
//! Setting a target changes no host. OsUpgradeActivator starts a few at a time, and each disruption then passes the
//! gate.

mod batch;
mod losses;
mod progress;
mod roll_out;

use std::sync::Arc;

use types::{NodeType, Timestamp, Version};
use zone::{Draft, Node, OsTarget, Retirement, Zone};

pub(crate) use self::losses::note_lost_host;
pub use self::losses::{Halt, note_fallback};
pub use self::progress::{RollOutStatus, UpgradeObstacle};
pub use self::roll_out::{Delay, RollOut};
use crate::{flags, infrastructure};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UpgradeError {
    #[error("nodes of type {0} run what their application says; name a type of host, config or controller")]
    NotInfrastructure(NodeType),
    #[error("nodes of type {0} have their host's OS; name a type of host")]
    NotAHost(NodeType),
    #[error("0.0.0 is no OS version; to remove the target, give none")]
    NoVersion,
    #[error("the target is {present}, and {wanted} is lower; to go back, use force")]
    Lower { present: Version, wanted: Version },
    #[error("hosts of type {0} have no target OS; set one")]
    NoTarget(NodeType),
}

fn check_order(present: Option<&Version>, wanted: &Version, force: bool) -> Result<(), UpgradeError> {
    match present.filter(|&present| wanted < present && !force) {
        Some(present) => Err(UpgradeError::Lower { present: present.clone(), wanted: wanted.clone() }),
        None => Ok(()),
    }
}

/// Sets the target version of a type of node. Version 0 removes the target, and the type's next deployment then takes
/// the server's own version.
pub fn set_version(draft: &mut Draft, node_type: NodeType, version: Version, force: bool) -> Result<(), UpgradeError> {
    if matches!(node_type, NodeType::Tenant | NodeType::Proxy) {
        return Err(UpgradeError::NotInfrastructure(node_type));
    }
    let targets = &mut draft.control_mut().target_versions;
    check_order(targets.get(&node_type), &version, force)?;
    match version.stated() {
        Some(version) => targets.insert(node_type, version),
        None => targets.remove(&node_type),
    };
    Ok(())
}

/// Sets the target OS of a type of host. `None` ends the upgrade, although hosts that have begun go on.
pub fn set_os(
    draft: &mut Draft,
    host_type: NodeType,
    version: Option<Version>,
    force: bool,
) -> Result<(), UpgradeError> {
    if !host_type.is_host() {
        return Err(UpgradeError::NotAHost(host_type));
    }
    let Some(version) = version else {
        draft.control_mut().os_targets.remove(&host_type);
        Vec::from_iter(draft.nodes_of_type(host_type).cloned()).iter().for_each(|host| withdraw(draft, host));
        return Ok(());
    };
    let version = version.stated().ok_or(UpgradeError::NoVersion)?;
    let present = draft.control().os_targets.get(&host_type).map(|target| &target.version);
    check_order(present, &version, force)?;
    if present != Some(&version) {
        let target = OsTarget { version, since: draft.now(), lost: Default::default(), is_halted: false };
        draft.control_mut().os_targets.insert(host_type, target);
    }
    Ok(())
}

/// Lets an upgrade go on, whatever it has lost so far.
pub fn resume_os(draft: &mut Draft, host_type: NodeType) -> Result<(), UpgradeError> {
    let now = draft.now();
    let target = draft.control_mut().os_targets.get_mut(&host_type).ok_or(UpgradeError::NoTarget(host_type))?;
    target.since = now;
    target.lost.clear();
    target.is_halted = false;
    Ok(())
}

/// Asks every host to check its firmware, or withdraws that.
pub fn check_firmware(draft: &mut Draft, is_wanted: bool) {
    draft.control_mut().firmware_check = is_wanted.then_some(draft.now());
}

/// The OS that a new host is bought with.
pub(crate) fn os_to_buy(zone: &Zone, host_type: NodeType) -> Option<Version> {
    zone.control().os_targets.get(&host_type).filter(|target| !target.is_halted).map(|target| target.version.clone())
}

/// The OS that a host's own agent is to install.
pub fn os_to_install<'a>(zone: &Zone, host: &'a Node) -> Option<&'a Version> {
    let is_delegated = !zone.settings().is_dynamic() && !host.retirement.rebuild;
    host.status.wanted_os_version.as_ref().filter(|_| is_delegated && is_changing(host))
}

/// The version that a node's own software is to have, if the node reports another.
pub fn version_to_install(node: &Node) -> Option<&Version> {
    Some(&node.cluster()?.version).filter(|&wanted| node.status.version.as_ref().is_some_and(|own| own != wanted))
}

pub fn is_deferred(zone: &Zone, host: &Node, now: Timestamp) -> bool {
    flags::defers_os_upgrade(zone, host) || is_new(zone, host, now)
}

/// Whether a host is so new that it is left alone. A host that is to go back to an older OS is never left alone.
fn is_new(zone: &Zone, host: &Node, now: Timestamp) -> bool {
    let status = &host.status;
    let is_going_back = status.wanted_os_version.is_some() && status.wanted_os_version < status.os_version;
    !is_going_back && host.history.start().is_some_and(|start| now <= start + zone.settings().timing.os_upgrade)
}

fn is_changing(host: &Node) -> bool {
    host.status.wanted_os_version.is_some() && host.status.wanted_os_version != host.status.os_version
}

/// Withdraws a host's upgrade, unless the host is being emptied or is suspended.
fn withdraw(draft: &mut Draft, host: &Arc<Node>) {
    let is_begun = host.retirement.retire || host.suspension().is_some() || host.site.intent.is_some();
    if is_changing(host) && host.is_active() && !is_begun {
        let mut host = Node::clone(host);
        if host.status.upgrading_since.take().is_some() && host.retirement == Retirement::SOFT_REBUILD {
            host.retirement = Retirement::NONE;
        }
        host.status.wanted_os_version = None;
        draft.put(host);
    }
}

/// Cancels a host's rebuild and its wanted OS, since a host that is no longer to be emptied must not get the OS under
/// its running nodes instead.
pub(crate) fn cancel_rebuild(draft: &mut Draft, hostname: &types::Hostname) {
    if let Some(host) = draft.node(hostname).filter(|host| host.retirement == Retirement::REBUILD) {
        let mut host = Node::clone(host);
        host.retirement.rebuild = false;
        host.status.wanted_os_version = None;
        host.status.upgrading_since = None;
        draft.put(host);
    }
}

/// The type of host whose application this is.
pub(crate) fn host_type_of(zone: &Zone, id: &types::ApplicationId) -> Option<NodeType> {
    let is_owner =
        |host_type: &NodeType| infrastructure::application_of(zone.settings(), *host_type).as_ref() == Some(id);
    zone.control().os_targets.keys().copied().find(is_owner)
}
