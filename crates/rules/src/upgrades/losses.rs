//! Halting the roll-out of a bad OS.
//!
//! A few hosts of any fleet fail to come back from a reboot, so losses are weighed against the hosts that did.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{EventKind, Hostname, NodeType, Span, State, Version, listed};
use zone::{Draft, Node, OsTarget};

use super::RollOut;

/// A roll-out halts when it has lost more than one host for this many upgraded hosts, or has lost this many in all.
const TOLERANCE: usize = 10;

/// The number of grace periods for which a node is waited for, since a new OS may take longer than usual to boot.
const GRACE_PERIODS: u64 = 2;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "the upgrade to OS {version} is halted, since {} did not come up with it; set another version, \
     or if the cause is not the OS, run `noderepo upgrade os --resume --type {host_type}`",
    listed(lost)
)]
pub struct Halt {
    host_type: NodeType,
    version: Version,
    lost: BTreeSet<Hostname>,
}

impl RollOut<'_> {
    pub fn halt(&self) -> Option<Halt> {
        let OsTarget { is_halted, version, lost, .. } = self.target;
        is_halted.then(|| Halt { host_type: self.host_type, version: version.clone(), lost: lost.clone() })
    }

    /// The hosts and nodes that are lost by now, without those that have come up after all.
    pub(super) fn lost(&self) -> BTreeSet<Hostname> {
        let zone = self.zone;
        let is_back = |node: &Arc<Node>| {
            node.is_active() && !node.is_down() && self.has_target(zone.host_of(node).unwrap_or(node))
        };
        let earlier = self.target.lost.iter().filter(|hostname| !zone.node(hostname).is_some_and(is_back));
        let given = self.hosts().filter(|host| self.is_given_target(host));
        earlier.chain(given.filter_map(|host| Some(&self.loss_on(host)?.hostname))).cloned().collect()
    }

    /// The host, or a node on it, that has gone down for the upgrade and has stayed down.
    fn loss_on<'n>(&'n self, host: &'n Node) -> Option<&'n Node> {
        if self.rejects_target(host) {
            return Some(host);
        }
        let since = host.status.upgrading_since.filter(|_| !host.retirement.retire)?.max(self.target.since);
        let timeout = Span::from_secs(self.zone.settings().timing.grace.secs().saturating_mul(GRACE_PERIODS));
        // The nodes on a host are waited for just as long again once the host itself is back.
        let back_at = [EventKind::Up, EventKind::OsUpgraded].map(|kind| host.history.last(kind).map(|event| event.at));
        let is_overdue = |fell_at| self.now > back_at.into_iter().flatten().fold(fell_at, Ord::max) + timeout;
        let is_gone = |node: &&Node| {
            let at = |kind| node.history.last(kind).map(|event| event.at);
            let fell_at = at(EventKind::Down).filter(|_| node.history.is_down());
            node.history.is_later(EventKind::Suspended, EventKind::Resumed)
                && fell_at.is_some_and(|at| at >= since && is_overdue(at))
        };
        let children =
            self.zone.children_of(&host.hostname).iter().filter(|_| self.has_target(host) && !host.is_down());
        [host].into_iter().chain(children.map(Arc::as_ref)).find(is_gone)
    }

    pub(super) fn must_halt(&self, lost: &BTreeSet<Hostname>) -> bool {
        let is_upgraded = |host: &&Arc<Node>| self.has_target(host) && self.is_settled(host);
        let upgraded = self.zone.nodes_in(State::Active, self.host_type).filter(is_upgraded);
        lost.len() >= TOLERANCE || upgraded.take(lost.len() * TOLERANCE).count() < lost.len() * TOLERANCE
    }
}

/// Notes that a host will never come into service, if it was bought with the target or reinstalled for it.
pub(crate) fn note_lost_host(draft: &mut Draft, host: &Node) {
    let is_for_target =
        |target: &OsTarget| host.retirement.rebuild || host.status.os_version.as_ref() == Some(&target.version);
    if draft.control().os_targets.get(&host.node_type).is_some_and(is_for_target) {
        draft.control_mut().os_targets.entry(host.node_type).and_modify(|it| _ = it.lost.insert(host.hostname.clone()));
    }
}

/// Notes that a host was rebooted into a version, and has come up with another.
pub fn note_fallback(draft: &mut Draft, host: &Node, version: &Version) {
    let target = draft.control_mut().os_targets.get_mut(&host.node_type);
    if let Some(target) = target.filter(|target| target.version == *version) {
        target.lost.insert(host.hostname.clone());
    }
}
