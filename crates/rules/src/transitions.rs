//! Taking a node out of its cluster, and sending it to be wiped. Whether that is allowed is for the callers to decide.

use std::sync::Arc;

use types::{Agent, Environment, EventKind, NodeType, RetireCause, State, Timestamp};
use zone::{Data, Draft, Node, Permit, Removal};

use crate::data::{Exit, guard};
use crate::state_change::enter;
use crate::{data, leases};

/// Records that a node's data may be deleted.
pub(crate) fn release_data(node: &mut Node, permit: Permit) {
    if let Some(allocation) = &mut node.allocation
        && let Data::Held(holding) = allocation.data
    {
        allocation.data = Data::Released { permit, folder: holding.folder };
    }
}

/// Sends a node to be wiped.
pub(crate) fn wipe(node: &mut Node, permit: Permit, agent: Agent, now: Timestamp) {
    release_data(node, permit);
    enter(node, State::Dirty, agent, now, "");
}

/// Sends a node to be wiped. A node that an operator retired, without asking for it to be destroyed, is parked instead,
/// so that it is still there for whatever the operator had in mind.
pub(crate) fn give_up(node: &mut Node, permit: Permit, agent: Agent, now: Timestamp) {
    let is_retired_by_operator = node.retirement.retire && node.provenance.retired_by == zone::Initiator::Operator;
    let kept_for_operator = is_retired_by_operator && !node.retirement.deprovision;
    if kept_for_operator && agent != Agent::Operator {
        let is_voter =
            node.is_lost_voter() || node.is_active() && node.cluster().is_some_and(|it| it.has_forget_hook());
        release_data(node, permit);
        enter(node, State::Parked, agent, now, "Retired by an operator");
        node.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = is_voter);
    } else {
        wipe(node, permit, agent, now);
    }
}

/// Fails or parks a node, which leaves its cluster if it was active. The node's data stays.
pub(crate) fn take_out(draft: &mut Draft, mut node: Node, state: State, agent: Agent, reason: &str) {
    let was_active = node.is_active();
    data::depart(draft, &mut node, if state == State::Failed { Exit::Failed } else { Exit::Parked });
    let lease_until = leases::runs_out(draft, &node, draft.now());
    if let Some(allocation) = node.allocation.as_mut().filter(|_| was_active) {
        allocation.lease_until = lease_until;
    }
    enter(&mut node, state, agent, draft.now(), reason);
    // A parked node's service runs on, so that its data can be reached.
    if state == State::Failed {
        data::shrink(&mut node);
    }
    let cluster = node.allocation.as_ref().map(|allocation| allocation.cluster.clone());
    draft.put(node);
    cluster.inspect(|cluster| data::review(draft, cluster));
}

/// Takes an active node out of its cluster. A node that is marked to fail becomes failed, and keeps its data. Any other
/// is sent to be wiped if the guard allows that, and otherwise becomes inactive with its data.
pub(crate) fn release(draft: &mut Draft, node: &Node) {
    let mut node = node.clone();
    let now = draft.now();
    let Some(allocation) = node.allocation.clone() else { return };
    if node.want_to_fail {
        let reason = node.history.last(EventKind::WantToFail).and_then(|event| event.reason.clone());
        let reason = reason.as_deref().unwrap_or("It was marked to fail");
        node.allocation.iter_mut().for_each(|allocation| allocation.retired = None);
        return take_out(draft, node, State::Failed, Agent::Application, reason);
    }
    let cluster = &allocation.cluster;
    let is_planned = allocation.removal == Some(Removal::Reusable);
    data::depart(draft, &mut node, if is_planned { Exit::Planned } else { Exit::Dropped });
    let lease_until = leases::runs_out(draft, &node, now).filter(|_| allocation.retired.is_none());
    if let Some(allocation) = &mut node.allocation {
        allocation.retired = None;
        allocation.lease_until = lease_until;
    }
    let mut inactive = node.clone();
    enter(&mut inactive, State::Inactive, Agent::Application, now, "");
    inactive.since = draft.uptime();

    // The data of servers and of trusted clusters is kept for a while in prod, unless it was handed over.
    let is_unguarded = node.node_type != NodeType::Tenant || cluster.is_trusted(draft.settings());
    let is_kept_a_while =
        is_unguarded && cluster.stateful && !is_planned && draft.settings().environment == Environment::Prod;
    match guard::node(draft, &inactive, now) {
        Ok(permit) if !is_kept_a_while => give_up(&mut node, permit, Agent::Application, now),
        Err(guard::Kept::Voter) => node = inactive,
        _ => {
            node = inactive;
            data::shrink(&mut node);
        }
    }
    draft.put(node);
}

/// Retires or unretires a member. The event is recorded once, when the node turns retired.
pub(crate) fn set_retired(node: &mut Node, cause: Option<RetireCause>, now: Timestamp) {
    let agent = if node.is_asked_to_retire() { Agent::System } else { Agent::Application };
    let Some(allocation) = &mut node.allocation else { return };
    match (allocation.retired, cause) {
        (None, Some(_)) => {
            allocation.retired = cause;
            node.history.record(EventKind::Retired, agent, now);
        }
        (Some(_), None) => {
            allocation.retired = None;
            allocation.removal = None;
            if let Data::Held(holding) = &mut allocation.data {
                let was_drained = holding.is_drained || node.health.as_ref().is_some_and(|health| health.drained);
                holding.is_drained = false;
                holding.given_up = None;
                if was_drained && allocation.cluster.is_managed() {
                    holding.freshness = zone::Freshness::Unfilled;
                }
            }
            // The node is to take data again, and a node that had drained has none.
            if let Some(health) = node.health.as_mut().filter(|health| health.drained).map(Arc::make_mut) {
                health.caught_up = false;
                health.drained = false;
            }
        }
        _ => {}
    }
}
