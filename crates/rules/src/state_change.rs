//! What any change of state does to a node's own record. Whether the change is allowed is for the callers to decide.

use std::sync::Arc;

use types::{Agent, State, Timestamp};
use zone::{Node, Relocation};

/// Moves a node to a state. A move to its present state does nothing, except that it renews a reservation.
///
/// Use `transitions` to make a node dirty, or to take an active node out of its cluster.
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
        // The node has been away since it last caught up or handed over its data.
        (State::Active, Some(health)) => {
            let health = Arc::make_mut(health);
            health.caught_up = false;
            health.drained = false;
            health.role = None;
        }
        _ => {}
    }
    // These marks apply only to a member. If they were kept, they would take effect when the node is taken back.
    node.want_to_fail = false;
    if let Some(allocation) = &mut node.allocation {
        allocation.removal = None;
        allocation.suspension = None;
        allocation.awaits_relocation = None;
        let is_about_leaving = |it: &Relocation| matches!(it, Relocation::HandedOver(_) | Relocation::Stopping);
        allocation.relocation.take_if(|it| state == State::Active || !is_about_leaving(it));
        allocation.is_forced_out = false;
        let was_voter = allocation.lost_voter || (from == State::Active && allocation.cluster.disruption.quorum);
        allocation.lost_voter = match state {
            State::Failed | State::Parked => was_voter,
            // A member that leaves in good order has handed over its vote, unless its cluster has a hook for that.
            State::Inactive | State::Dirty => was_voter && allocation.cluster.has_forget_hook(),
            _ => false,
        };
        allocation.lease_until.take_if(|_| state == State::Active);
    }
    if !state.allows_allocation() {
        node.allocation = None;
    }
    node.provenance.moved_by = agent.into();
    node.provenance.has_been_active =
        state == State::Active || (node.provenance.has_been_active && state != State::Ready);
    node.history.record_with_reason(state.event(), agent, now, reason);
}
