//! How many nodes may be moved.
//!
//! The zone earns moves at a steady rate, and may spend up to a week's worth in advance. Each move advances a stored
//! time by as long as it takes to earn one move. That time is the budget's whole state, so it survives a restart.

use std::time::Duration;

use packing::Budget;
use types::{NodeType, State, Timestamp};
use zone::{Draft, Zone};

const ADVANCE: Duration = Duration::from_hours(7 * 24);

/// A move must save what an average node costs in this many hours, to make up for the disturbance.
const MOVE_PENALTY_HOURS: f64 = 0.5;

fn nodes(zone: &Zone) -> f64 {
    zone.count(State::Active, NodeType::Tenant).max(1) as f64
}

fn moves_per_second(zone: &Zone) -> f64 {
    zone.settings().consolidation.moves_per_node_day.as_f64() * nodes(zone) / 86_400.0
}

pub(super) fn budget(zone: &Zone, now: Timestamp) -> Budget {
    let promised: usize = zone.memory().repacks.all().map(|(_, repack)| repack.nodes().count()).sum();
    let left = ADVANCE.saturating_sub(zone.control().moves_spent_until.since(now));
    let [left, most] = [left, ADVANCE].map(|time| time.as_secs_f64() * moves_per_second(zone));
    Budget {
        moves_left: left - promised as f64,
        most,
        move_penalty: MOVE_PENALTY_HOURS * zone.cost_per_hour().as_f64() / nodes(zone),
    }
}

pub fn moves_left(zone: &Zone, now: Timestamp) -> usize {
    budget(zone, now).moves_left as usize
}

pub(super) fn spend(draft: &mut Draft, moves: usize) {
    let time = Duration::try_from_secs_f64(moves as f64 / moves_per_second(draft)).unwrap_or(ADVANCE);
    draft.control_mut().moves_spent_until = draft.control().moves_spent_until.max(draft.now()) + time;
}
