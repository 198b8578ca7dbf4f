//! What nodes say of themselves, and what follows when they say nothing.
//!
//! A report that changes nothing is only remembered, never stored. A node is monitored from its first report on.

use std::sync::Arc;

use types::{Agent, Blame, Copies, EventKind, Hostname, NodeType, ServiceStatus, Slug, Span, State, Timestamp};
use zone::{Draft, Health, Node, Zone};

use crate::lifecycle::{self, NodeError};
use crate::{data, leases};

/// An error is for a person to read, and is stored with the node.
const LONGEST_ERROR: usize = 500;

const SILENT: &str = "it has stopped reporting";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    pub up: bool,
    pub error: Option<String>,
    pub caught_up: bool,
    pub safe_to_stop: bool,
    /// It counts only from a node that is retired.
    pub drained: bool,
    pub role: Option<Slug>,
    pub blame: Blame,
    /// The node runs the release that its cluster is to run.
    pub runs_wanted_release: bool,
    /// The cluster's `copies` as the reporter knew it, if the node runs the release that goes with that value.
    pub copies: Option<Copies>,
    /// The lease and stop timeout that the node's agent goes by.
    pub lease: Option<Span>,
}

impl Report {
    pub const HEALTHY: Self = Self {
        up: true,
        error: None,
        caught_up: true,
        safe_to_stop: true,
        drained: false,
        role: None,
        blame: Blame::Node,
        runs_wanted_release: false,
        copies: None,
        lease: None,
    };
    pub const DOWN: Self = Self { up: false, error: None, role: None, ..Self::HEALTHY };
}

/// Takes a node's report, which counts until `valid_until` unless another comes.
pub fn report(draft: &mut Draft, hostname: &Hostname, report: Report, valid_until: Timestamp) -> Result<(), NodeError> {
    let node = lifecycle::find(draft, hostname)?;
    if node.state == State::Deprovisioned {
        return Err(NodeError::NotFound(hostname.clone()));
    }
    if node.node_type == NodeType::Tenant && !node.is_managed() {
        if report.drained && node.is_retired() && node.is_holder() {
            return data::mark_drained(draft, hostname);
        }
        let remedy = "its cluster is only allocated; deploy it with reports_health = true";
        return Err(NodeError::WrongState { verb: "take a report of", node, remedy });
    }
    draft.memory_mut().hear(&node, valid_until);
    let copies = node.cluster().and_then(|cluster| draft.wanted_copies(cluster));
    record(draft, &node, &Report { copies, ..report });
    Ok(())
}

/// Takes a node for down, since it has not been heard from.
pub(crate) fn give_up_on(draft: &mut Draft, node: &Node) {
    let (memory, silence) = (draft.memory(), draft.settings().timing.silence);
    let last_heard = memory.contacts.counts_until(node).map_or(memory.started, |until| until - silence.into());
    draft.memory_mut().stop_listening(node);
    let report = match node.health.as_deref().cloned() {
        None if node.is_managed() => {
            Report { error: Some("it has never reported".into()), caught_up: false, ..Report::DOWN }
        }
        Some(Health { caught_up, safe_to_stop, role, up, blame, .. }) if up || blame != Blame::Node => {
            Report { error: Some(SILENT.into()), caught_up, safe_to_stop, role, ..Report::DOWN }
        }
        _ => return,
    };
    record_as_of(draft, node, &report, last_heard);
}

/// Whether a node is down only in that it is no longer heard from.
pub(crate) fn is_silent(health: &Health) -> bool {
    health.error.as_deref() == Some(SILENT)
}

/// A node's health after a report. Downtime starts again when something else is to blame for it.
fn health_after(node: &Node, report: &Report, now: Timestamp) -> Health {
    let Report { up, ref error, caught_up, safe_to_stop, drained, ref role, blame, runs_wanted_release, .. } = *report;
    let blame = if up { Blame::Node } else { blame };
    let unchanged = node.health.as_deref().filter(|health| health.up == up && health.blame == blame);
    let error = || error.as_ref().filter(|_| !up).map(|error| error.chars().take(LONGEST_ERROR).collect());
    let since = unchanged.map_or(now, |health| health.since);
    let error = unchanged.filter(|health| !is_silent(health)).map_or_else(error, |health| health.error.clone());
    // A missing hook says nothing.
    let drained =
        drained && node.is_retired() && node.cluster().is_some_and(|it| !it.is_run_by_agents() || it.has_drain_hook());
    let runs_wanted_release = up && runs_wanted_release;
    Health { up, since, error, blame, runs_wanted_release, caught_up, safe_to_stop, drained, role: role.clone() }
}

/// Whether a report changes the record of a node.
pub(crate) fn is_news(zone: &Zone, node: &Node, report: &Report, now: Timestamp) -> bool {
    node.health.as_deref() != Some(&health_after(node, report, now))
        || leases::is_acknowledged(node, report.lease)
        || data::after_report(node, report, zone.uptime_at(now)).is_some_and(|holding| node.holding() != Some(&holding))
}

pub(crate) fn record(draft: &mut Draft, node: &Node, report: &Report) {
    record_as_of(draft, node, report, draft.now());
}

/// `at` is the last time at which the node can have been as the zone has it on record.
fn record_as_of(draft: &mut Draft, node: &Node, report: &Report, at: Timestamp) {
    if !is_news(draft, node, report, draft.now()) {
        return;
    }
    // Recording one node's report can change the record of another.
    let Some(node) = draft.node(&node.hostname).cloned() else { return };
    if report.up && report.caught_up {
        data::note_catching_up(draft, &node);
    }
    let mut next = Node { health: Some(Arc::new(health_after(&node, report, draft.now()))), ..Node::clone(&node) };
    let uptime = draft.uptime() - draft.now().since(at);
    if let Some((holding, after)) = next.holding_mut().zip(data::after_report(&node, report, uptime)) {
        *holding = after;
    }
    if let Some(allocation) = next.allocation.as_mut().filter(|_| leases::is_acknowledged(&node, report.lease)) {
        allocation.earlier_lease = None;
    }
    if node.health.as_ref().is_none_or(|before| before.up != report.up) {
        let kind = if report.up { EventKind::Up } else { EventKind::Down };
        next.history.record(kind, Agent::NodeHealthTracker, draft.now());
    }
    draft.put(next);
    if let Some(cluster) = node.cluster().filter(|_| node.holding().is_some()) {
        data::review(draft, cluster);
    }
}

pub fn status(zone: &Zone, node: &Node) -> ServiceStatus {
    match &node.health {
        None => ServiceStatus::NotChecked,
        Some(health) if !health.up => ServiceStatus::Down,
        Some(_) if zone.memory().is_unheard(node) => ServiceStatus::Unknown,
        Some(_) => ServiceStatus::Up,
    }
}

/// Why an active node cannot be counted on. Each reads as the end of a sentence about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    #[error("is suspended")]
    Suspended,
    #[error("is down")]
    Down,
    #[error("is marked to fail")]
    Failing,
    #[error("has not reported yet")]
    Unreported,
    #[error("has not caught up")]
    Behind,
    #[error("has not been heard from since the server started")]
    Unknown,
    #[error("has left, and counts as a voter until it is forgotten")]
    Unforgotten,
}

pub fn absence(zone: &Zone, node: &Node) -> Option<Absence> {
    node.suspension().map(|_| Absence::Suspended).or_else(|| ailment(zone, node))
}

/// The same, whether or not it has leave to be down.
pub(crate) fn ailment(zone: &Zone, node: &Node) -> Option<Absence> {
    match (status(zone, node), is_expected_to_report(zone, node)) {
        (ServiceStatus::Down, _) => Some(Absence::Down),
        (_, true) if node.want_to_fail => Some(Absence::Failing),
        (ServiceStatus::NotChecked, true) => Some(Absence::Unreported),
        (_, true) if node.health.as_ref().is_some_and(|health| !health.caught_up) => Some(Absence::Behind),
        (ServiceStatus::Unknown, _) => Some(Absence::Unknown),
        _ => None,
    }
}

/// Config servers and controllers are, once one of them does: a new one that is silent or behind cannot vote yet.
pub(crate) fn is_expected_to_report(zone: &Zone, node: &Node) -> bool {
    node.is_managed() || node.is_server() && zone.nodes_in(State::Active, node.node_type).any(|it| it.health.is_some())
}

/// So many nodes down that the fault is probably not theirs, but the network's or the monitoring's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "{down} of the zone's {active} active nodes are down, which points to a common cause, so none is failed; \
     mend that, or fail by hand those that are really gone"
)]
pub struct Outage {
    pub down: usize,
    pub active: usize,
}

/// A zone is working unless it has at least 20 active nodes, and more than a fifth of them are down. Nodes that are
/// down for a known cause which is not theirs do not count, or one tenant's bad release would stop every repair.
pub fn outage(zone: &Zone) -> Option<Outage> {
    let active = NodeType::ALL.iter().map(|&node_type| zone.count(State::Active, node_type)).sum();
    let down = NodeType::ALL.iter().map(|&node_type| zone.down_nodes(node_type).len()).sum::<usize>();
    let down = down.saturating_sub(zone.blameless_count());
    (active >= 20 && 5 * down > active).then_some(Outage { down, active })
}
