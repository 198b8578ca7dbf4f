//! What the agents of simulated hosts would do, for a server whose provider is `simulated`.
//!
//! No simulated host exists to report, wipe or drain, so this module does all of that at once and successfully.

use std::sync::Arc;

use types::{Agent, Hostname, NodeType, SnapshotState, State, Timestamp};
use zone::{Draft, Node, Zone};

use crate::health::Report;
use crate::{health_reports, lifecycle, orchestrator, snapshots};

/// The nodes that have something to report. The caller runs this on a snapshot, since it takes a look at every node.
pub fn reporters(zone: &Zone) -> Vec<Hostname> {
    zone.nodes().filter(|node| has_report(zone, node)).map(|node| node.hostname.clone()).collect()
}

fn has_report(zone: &Zone, node: &Node) -> bool {
    let is_told = node.health.as_ref().is_some_and(|it| it.caught_up && it.drained == node.is_retired());
    node.is_active() && node.is_managed() && (!is_told || zone.memory().is_unheard(node))
}

pub fn act(draft: &mut Draft, reporters: &[Hostname]) {
    let in_state =
        |state| NodeType::ALL.iter().flat_map(|&node_type| draft.nodes_in(state, node_type)).cloned().collect();
    let new: Vec<Arc<Node>> = in_state(State::Provisioned);
    let dirty: Vec<Arc<Node>> = in_state(State::Dirty);
    let may_wipe = draft.control().pause.is_none();
    let delivered = new.iter().filter(|host| host.site.purchase.is_some() && !host.is_on_order());
    for node in delivered.chain(dirty.iter().filter(|_| may_wipe)) {
        let _ = draft.attempt(|draft| lifecycle::ready(draft, &node.hostname, Agent::NodeAdmin, "Simulated"));
    }

    let snapshots = draft.snapshots().filter(|snapshot| snapshot.state.is_busy());
    for (name, state) in Vec::from_iter(snapshots.map(|snapshot| (snapshot.name.clone(), snapshot.state))) {
        let done = if state == SnapshotState::Creating { SnapshotState::Created } else { SnapshotState::Restored };
        let _ = snapshots::report(draft, &name, done);
    }
    let is_back = |node: &&Arc<Node>| {
        node.suspension().is_some() && draft.host_of(node).is_some_and(|it| it.status.upgrading_since.is_some())
    };
    for node in Vec::from_iter(draft.named(draft.absent_nodes(NodeType::Tenant)).filter(is_back).cloned()) {
        let _ = orchestrator::resume(draft, &node.hostname, Agent::NodeAdmin);
    }

    for node in Vec::from_iter(draft.named(reporters.iter()).filter(|node| has_report(draft, node)).cloned()) {
        let report = Report { drained: true, ..Report::HEALTHY };
        let _ = health_reports::report(draft, &node.hostname, report, Timestamp::NEVER);
    }
}
