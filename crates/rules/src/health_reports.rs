//! Recording what nodes say of themselves, and what follows when they say nothing.
//!
//! A report that changes nothing is only remembered, never stored. A node is monitored from its first report on.

use std::sync::Arc;

use types::{Agent, Blame, EventKind, Hostname, NodeType, State, Timestamp};
use zone::{Draft, Freshness, Health, Node, Zone};

use crate::health::Report;
use crate::lifecycle::NodeError;
use crate::{data, flapping, leases, lifecycle, primaries, releases};

/// An error is for a person to read, and is stored with the node.
const LONGEST_ERROR: usize = 500;

/// Takes a node's report, which counts until `valid_until` unless another comes.
pub fn report(draft: &mut Draft, hostname: &Hostname, report: Report, valid_until: Timestamp) -> Result<(), NodeError> {
    let node = lifecycle::find(draft, hostname)?;
    if node.state == State::Deprovisioned {
        return Err(NodeError::NotFound(hostname.clone()));
    }
    if node.node_type == NodeType::Tenant && !node.is_managed() {
        if report.drained && node.is_retired() && node.is_holder() {
            return lifecycle::mark_drained(draft, hostname);
        }
        let remedy = "its cluster is only allocated; deploy it with reports_health = true";
        return Err(NodeError::WrongState { verb: "take a report of", node, remedy });
    }
    note_first_report(draft, &node, &report);
    draft.memory_mut().record_report(&node, valid_until);
    let copies = node.cluster().and_then(|cluster| draft.wanted_copies(cluster));
    record(draft, &node, &Report { copies, ..report });
    Ok(())
}

/// A node that is behind when this server first hears of it may have been so for as long as no server was up. A peer
/// that is gone may have taken writes alone meanwhile, unless the cluster is a quorum, so the node does not stand in for it.
pub(crate) fn note_first_report(draft: &mut Draft, node: &Node, report: &Report) {
    let is_current = node.is_active() && node.holding().is_some_and(|it| it.freshness == Freshness::Current);
    let votes = node.cluster().is_some_and(|cluster| cluster.disruption.quorum);
    if is_current && !votes && !(report.up && report.caught_up) && draft.memory().is_unheard(node) {
        let silence = draft.settings().timing.silence.duration().unwrap_or_default();
        let until = draft.uptime() - (draft.now().since(draft.memory().started) + 2 * silence);
        let mut node = node.clone();
        node.holding_mut().into_iter().for_each(|holding| holding.freshness = Freshness::Until(until));
        draft.put(node);
    }
}

/// Marks a node as down, since it has not been heard from.
pub(crate) fn mark_silent(draft: &mut Draft, node: &Node) {
    let silence = draft.settings().timing.silence;
    let memory = draft.memory();
    let last_heard = memory.contacts.counts_until(node).map_or(memory.started, |until| until - silence.into());
    draft.memory_mut().forget_reports(node);
    let is_silent = node.health.is_some();
    let report = match node.health.as_deref().cloned() {
        None if node.is_managed() => {
            Report { error: Some("it has never reported".into()), caught_up: false, ..Report::DOWN }
        }
        // A host's health is cleared when the host is readied, which may have been its agent's last word.
        None if node.site.agent_token.is_some() => Report { error: Some(Health::SILENT.into()), ..Report::DOWN },
        Some(Health { caught_up, safe_to_stop, role, up, blame, .. }) if up || blame != Blame::Node => {
            Report { error: Some(Health::SILENT.into()), caught_up, safe_to_stop, role, ..Report::DOWN }
        }
        _ => return,
    };
    record_as_of(draft, node, &report, last_heard, is_silent);
}

/// A node's health after a report. Downtime starts again when something else is to blame for it.
fn health_after(zone: &Zone, node: &Node, report: &Report, now: Timestamp, is_silent: bool) -> Health {
    let Report { up, ref error, caught_up, safe_to_stop, drained, ref role, blame, release, .. } = *report;
    let blame = if up { Blame::Node } else { blame };
    let unchanged = node.health.as_deref().filter(|health| health.up == up && health.blame == blame);
    let error = || error.as_ref().filter(|_| !up).map(|error| error.chars().take(LONGEST_ERROR).collect());
    let since = unchanged.map_or(now, |health| health.since);
    let error = unchanged.filter(|health| !health.is_silent).map_or_else(error, |health| health.error.clone());
    // A node whose cluster has no drain hook cannot say that it has drained.
    let drained =
        drained && node.is_retired() && node.cluster().is_some_and(|it| !it.is_run_by_agents() || it.has_drain_hook());
    let release = release.or(node.health.as_ref().and_then(|health| health.release));
    let role = primaries::role(zone, node).or_else(|| role.clone());
    Health { up, since, error, is_silent, blame, release, caught_up, safe_to_stop, drained, role }
}

/// Whether a node that still has the needs of an earlier run table now runs the wanted one.
fn has_outgrown_needs(zone: &Zone, node: &Node, report: &Report) -> bool {
    node.allocation.as_ref().is_some_and(|it| !it.earlier_needs.is_empty())
        && report.release == releases::wanted(zone, node)
}

/// Whether a report changes the record of a node.
pub(crate) fn is_change(zone: &Zone, node: &Node, report: &Report, now: Timestamp) -> bool {
    node.health.as_deref() != Some(&health_after(zone, node, report, now, false))
        || leases::is_acknowledged(node, report.lease)
        || has_outgrown_needs(zone, node, report)
        || data::after_report(node, report, zone.uptime_at(now)).is_some_and(|holding| node.holding() != Some(&holding))
}

pub(crate) fn record(draft: &mut Draft, node: &Node, report: &Report) {
    if is_change(draft, node, report, draft.now()) {
        record_as_of(draft, node, report, draft.now(), false);
    }
}

/// Records a report. `at` is the last time at which the node can have been as the zone has it on record.
fn record_as_of(draft: &mut Draft, node: &Node, report: &Report, at: Timestamp, is_silent: bool) {
    // Recording one node's report can change the record of another.
    let Some(node) = draft.node(&node.hostname).cloned() else { return };
    if report.up && report.caught_up {
        data::note_catching_up(draft, &node);
    }
    let health = health_after(draft, &node, report, draft.now(), is_silent);
    flapping::note_health(draft, &node, &health);
    let mut next = Node { health: Some(Arc::new(health)), ..Node::clone(&node) };
    let uptime = draft.uptime() - draft.now().since(at);
    if let Some((holding, after)) = next.holding_mut().zip(data::after_report(&node, report, uptime)) {
        *holding = after;
    }
    if let Some(allocation) = next.allocation.as_mut().filter(|_| leases::is_acknowledged(&node, report.lease)) {
        allocation.earlier_lease = None;
    }
    if let Some(allocation) = next.allocation.as_mut().filter(|_| has_outgrown_needs(draft, &node, report)) {
        allocation.earlier_needs = Box::default();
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
