//! Moving one node in a run, to spread its cluster better or to pack the hosts tighter.

use std::time::Duration;

use types::{Agent, Environment};
use zone::Zone;

use super::definition::{Action, DEFAULTS, Definition, due_if};
use super::effect::PassPlan;
use super::trigger::Trigger;
use crate::deployment::Move;
use crate::moves;
use crate::moves::may_move;

pub(super) static SPREADING: Definition = Definition {
    name: "SwitchRebalancer",
    purpose: "Moves a node to a failure domain or switch that its cluster has less of",
    interval: |_| Duration::from_hours(1),
    trigger: Trigger::Clock,
    judge: |zone, subject, now| {
        let is_due = zone.settings().environment == Environment::Prod && may_move(zone, now);
        due_if(is_due, subject, "spread a cluster over more failure domains or switches")
    },
    action: Action::OnSnapshot(|zone, _, _, now| {
        make_one(zone, || moves::to_spread(zone, now), Agent::SwitchRebalancer)
    }),
    ..DEFAULTS
};

pub(super) static PACKING: Definition = Definition {
    name: "Rebalancer",
    purpose: "Moves a node to a host that it fits better",
    interval: |_| Duration::from_hours(2),
    trigger: Trigger::Clock,
    judge: |zone, subject, now| {
        // Consolidation packs by price, and the two would undo each other's work.
        let is_due = zone.settings().cloud.host_sharing && !zone.settings().consolidates() && may_move(zone, now);
        due_if(is_due, subject, "move a node to a host that it fits better")
    },
    action: Action::OnSnapshot(|zone, _, _, now| make_one(zone, || moves::to_pack(zone, now), Agent::Rebalancer)),
    ..DEFAULTS
};

/// Plans to make the first of these moves that succeeds. While the zone is making room for the loss of a host, nothing
/// is moved, since a move could fill that room again.
fn make_one(zone: &Zone, moves: impl FnOnce() -> Vec<Move>, agent: Agent) -> PassPlan {
    if zone.memory().spare_capacity.as_ref().is_some_and(|spare| spare.is_making_room) {
        return PassPlan::none();
    }
    let moves = moves();
    PassPlan::infallible(move |draft| {
        let _ = moves.iter().find(|one| moves::make(draft, one, agent).is_ok());
    })
}
