//! What any change of state does to a node. Whether the change is allowed is for the callers.

use std::sync::Arc;

use terms::{Agent, Environment, EventKind, RetireCause, State, Timestamp};
use zone::{Draft, Node, Removal};

/// Moves a node to a state. A move to its present state does nothing, except that it renews a reservation.
pub(crate) fn enter(node: &mut Node, state: State, agent: Agent, now: Timestamp, reason: &str) {
    let from = std::mem::replace(&mut node.state, state);
    if from == state && state != State::Reserved {
        return;
    }
    match (from, state) {
        (_, State::Failed) => node.fail_count = node.fail_count.saturating_add(1),
        (State::Failed, State::Active) => node.fail_count = node.fail_count.saturating_sub(1),
        (_, State::Ready) => node.history.forget_last_use(),
        _ => {}
    }
    match (state, &mut node.health) {
        (State::Ready | State::Deprovisioned, health) => *health = None,
        // Whatever it had caught up with, or handed over, it has been away since.
        (State::Active, Some(health)) => {
            let health = Arc::make_mut(health);
            (health.caught_up, health.drained) = (false, false);
        }
        _ => {}
    }
    // These say something only of a member. Kept, they would strike at the node if it were taken back.
    node.want_to_fail = false;
    if let Some(allocation) = &mut node.allocation {
        (allocation.removal, allocation.suspension) = (None, None);
        let was_voter = allocation.lost_voter || (from == State::Active && allocation.cluster.care.quorum);
        allocation.lost_voter = was_voter && matches!(state, State::Failed | State::Parked);
    }
    if !state.allows_allocation() {
        node.allocation = None;
    }
    node.history.record_with_reason(state.event(), agent, now, reason);
}

/// Sends a node to be wiped. One that an operator retired, without asking for it to be destroyed, is parked instead,
/// so that it is still there for whatever the operator had in mind.
pub(super) fn give_up(node: &mut Node, agent: Agent, now: Timestamp) {
    let wish = node.history.last(EventKind::WantToRetire).filter(|_| node.retirement.retire);
    let kept_for_operator = wish.is_some_and(|wish| wish.agent == Agent::Operator) && !node.retirement.deprovision;
    let state = if kept_for_operator && agent != Agent::Operator { State::Parked } else { State::Dirty };
    enter(node, state, agent, now, "Retired by an operator");
}

/// Takes an active node out of its cluster.
pub(crate) fn release(draft: &mut Draft, node: &Node) {
    let (mut node, now) = (node.clone(), draft.now());
    let Some(allocation) = &mut node.allocation else { return };
    allocation.retired = None;
    let has_data = allocation.cluster.stateful && allocation.removal != Some(Removal::Reusable);
    let keeps_data = has_data && (allocation.cluster.is_managed() || draft.settings().environment == Environment::Prod);
    if node.want_to_fail {
        let wish = node.history.last(EventKind::WantToFail).and_then(|wish| wish.reason.clone());
        enter(&mut node, State::Failed, Agent::Application, now, wish.as_deref().unwrap_or("It was marked to fail"));
    } else if keeps_data {
        enter(&mut node, State::Inactive, Agent::Application, now, "");
    } else {
        give_up(&mut node, Agent::Application, now);
    }
    // One that leaves in good order has handed over its vote, unless its cluster has a hook for that.
    if let Some(allocation) = node.allocation.as_mut().filter(|_| node.state != State::Failed) {
        allocation.lost_voter = allocation.cluster.has_forget_hook();
    }
    draft.put(node);
}

/// Retires or unretires a member. The event is recorded once, when the node turns retired.
pub(crate) fn set_retired(node: &mut Node, cause: Option<RetireCause>, now: Timestamp) {
    let agent = if node.wishes_to_retire() { Agent::System } else { Agent::Application };
    let Some(allocation) = &mut node.allocation else { return };
    match (allocation.retired, cause) {
        (None, Some(_)) => {
            allocation.retired = cause;
            node.history.record(EventKind::Retired, agent, now);
        }
        (Some(_), None) => {
            (allocation.retired, allocation.removal) = (None, None);
            // It is to take data again, and one that had drained has none.
            if let Some(health) = node.health.as_mut().filter(|health| health.drained).map(Arc::make_mut) {
                (health.caught_up, health.drained) = (false, false);
            }
        }
        _ => {}
    }
}
