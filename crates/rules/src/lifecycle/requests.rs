//! Requests that leave a node's state alone. Deployments, jobs and agents carry them out.

use types::{Agent, EventKind, Hostname};
use zone::{Draft, Node, Retirement};

use super::{NodeError, children, edit, is_protected_by_parking, save};
use crate::filter::Filter;

/// What is to become of a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HostOrder {
    Deprovision,
    /// Empty the host and reinstall it.
    Rebuild,
    /// Give the host a new root disk while its children stay on it.
    SoftRebuild,
    UpgradeFlavor,
    /// Withdraw any earlier order.
    Cancel,
}

/// Gives a host and its children the retirement flags that go with an order, in place of those they had.
pub fn order(draft: &mut Draft, hostname: &Hostname, order: HostOrder, agent: Agent) -> Result<(), NodeError> {
    let mut host = edit(draft, hostname)?;
    if !host.is_host() {
        return Err(NodeError::wrong_state("give this order to", &host, "name its host instead"));
    }
    let (for_host, for_children) = match order {
        HostOrder::Deprovision => (Retirement::DEPROVISION, Some(Retirement::DEPROVISION)),
        HostOrder::Rebuild => (Retirement::REBUILD, Some(Retirement::RETIRE)),
        HostOrder::SoftRebuild => (Retirement::SOFT_REBUILD, None),
        HostOrder::UpgradeFlavor => (Retirement::UPGRADE_FLAVOR, Some(Retirement::RETIRE)),
        HostOrder::Cancel => (Retirement::NONE, Some(Retirement::NONE)),
    };
    if for_host.retire && agent != Agent::Operator && !crate::infrastructure::is_replaceable(draft, &host) {
        let remedy = "the zone cannot install a config server in the place of the one on it; retire it yourself";
        return Err(NodeError::wrong_state("retire", &host, remedy));
    }
    if let Some(retirement) = for_children {
        for mut child in children(draft, hostname) {
            if agent != Agent::Operator && is_protected_by_parking(draft, &child) {
                continue;
            }
            child.set_retirement(retirement, agent, draft.now());
            draft.put(child);
        }
    }
    host.set_retirement(for_host, agent, draft.now());
    save(draft, host)
}

/// Asks for the work to be moved off each matching node, and counts them.
pub fn retire(draft: &mut Draft, filter: &Filter, agent: Agent) -> usize {
    let now = draft.now();
    let is_dynamic = draft.settings().is_dynamic();
    change_each(draft, filter, |node| {
        node.set_retirement(Retirement { retire: true, ..before_retiring(node.retirement, is_dynamic) }, agent, now);
        true
    })
}

/// Withdraws the order for a new root disk from a host that is being retired. The two flags together would have the
/// host parked for an operator to reinstall, which nobody does to a provider's machine.
pub(super) fn before_retiring(flags: Retirement, is_dynamic: bool) -> Retirement {
    if is_dynamic && flags == Retirement::SOFT_REBUILD { Retirement::NONE } else { flags }
}

/// Asks each matching active node to restart its services, and counts them.
pub fn restart(draft: &mut Draft, filter: &Filter) -> usize {
    change_each(draft, filter, |node| {
        let active = node.is_active();
        let Some(allocation) = node.allocation.as_mut().filter(|_| active) else { return false };
        allocation.restart.wanted = allocation.restart.wanted.saturating_add(1);
        true
    })
}

/// Asks each matching node to reboot, and counts them.
pub fn reboot(draft: &mut Draft, filter: &Filter) -> usize {
    change_each(draft, filter, |node| {
        node.reboot.wanted = node.reboot.wanted.saturating_add(1);
        true
    })
}

fn change_each(draft: &mut Draft, filter: &Filter, change: impl Fn(&mut Node) -> bool) -> usize {
    let mut changed = 0;
    for node in filter.select(draft) {
        let mut node = Node::clone(&node);
        if change(&mut node) {
            draft.put(node);
            changed += 1;
        }
    }
    changed
}

/// Asks for a node to be moved if its next deployment finds a better place.
pub fn prefer_to_retire(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), NodeError> {
    let mut node = edit(draft, hostname)?;
    if !std::mem::replace(&mut node.prefer_to_retire, true) {
        node.history.record(EventKind::PreferToRetire, agent, draft.now());
    }
    save(draft, node)
}
