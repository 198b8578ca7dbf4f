//! Optional moves, which improve the zone's spread or its packing.
//!
//! A move names its target host, and is atomic. The next move waits until the last is over. Spreading strictly lessens
//! a cluster's crowding. Packing never adds to crowding, and strictly widens the gap between full hosts and empty ones.
//! So no series of moves leads back to where it began.

mod candidates;

use types::{Agent, Hostname, Timestamp};
use zone::{Draft, Node, Zone};

pub(crate) use self::candidates::{to_pack, to_spread};
use crate::data::target_of;
use crate::deployment::{self, DeployError, Move, Options};
use crate::health::outage;
use crate::lifecycle::{self, NodeError};
use crate::orchestrator::hold;

/// Whether no node is on its way out. A node that has no host to be relocated to is going nowhere for now, and
/// neither is its host.
fn is_stable(zone: &Zone) -> bool {
    let is_stranded = |node: &Node| node.awaits_relocation().is_some() && target_of(zone, node).is_none();
    let is_leaving = |node: &Node| {
        let is_held_up = is_stranded(node) || zone.children_of(&node.hostname).iter().any(|child| is_stranded(child));
        node.is_active() && (node.is_retired() || node.is_asked_to_retire()) && !is_held_up
    };
    !zone.marked_nodes().any(|node| is_leaving(node))
}

pub(crate) fn may_move(zone: &Zone, now: Timestamp) -> bool {
    !zone.settings().environment.is_for_tests()
        && now >= zone.informed_at()
        && hold(zone, now).is_none()
        && outage(zone).is_none()
        && is_stable(zone)
}

#[derive(Debug, thiserror::Error)]
pub enum MoveError {
    #[error("{0} no longer serves")]
    NotServing(Hostname),
    #[error("{} cannot be moved to {} just now", .0.node, .0.to)]
    Refused(Move),
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Deploy(#[from] DeployError),
}

/// Retires a node and adds its replacement on the named host, or begins its relocation there, or changes nothing.
pub(crate) fn make(draft: &mut Draft, wanted: &Move, agent: Agent) -> Result<(), MoveError> {
    let Move { node, to } = wanted;
    let cluster = draft.node(node).filter(|node| node.is_serving()).and_then(|node| node.cluster()).cloned();
    let cluster = cluster.ok_or_else(|| MoveError::NotServing(node.clone()))?;
    draft.attempt(|draft| {
        lifecycle::prefer_to_retire(draft, node, agent)?;
        let options = Options { moving: Some(wanted.clone()), ..Options::default() };
        deployment::redeploy_with(draft, &cluster.owner, options)?;
        if let Some(source) = draft.node(node).filter(|node| node.awaits_relocation().is_some()).cloned() {
            let host = if target_of(draft, &source).is_none() {
                crate::relocation::begin(draft, &source, Some(wanted))?
            } else {
                None
            };
            return if host.as_ref() == Some(to) { Ok(()) } else { Err(MoveError::Refused(wanted.clone())) };
        }
        let is_retired = draft.node(node).is_some_and(|node| node.is_retired());
        let has_replacement = draft.peers(&cluster).any(|peer| peer.is_serving() && peer.parent.as_ref() == Some(to));
        if is_retired && has_replacement { Ok(()) } else { Err(MoveError::Refused(wanted.clone())) }
    })
}
