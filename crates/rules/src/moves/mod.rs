//! Moves that nobody needs, and that leave the zone better.
//!
//! A move names its host, and is made whole or not at all. The next waits until it is over. Spreading strictly lessens a
//! cluster's crowding. Packing never adds to that, and strictly widens the gap between full hosts and empty ones. So no
//! series of moves leads back to where it began.

mod prospects;

use types::{Agent, Hostname, Timestamp};
use zone::{Draft, Node, Zone};

pub(crate) use self::prospects::{to_pack, to_spread};
use crate::health::outage;
use crate::orchestrator::hold;
use crate::{deployment, lifecycle};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub(crate) node: Hostname,
    pub(crate) to: Hostname,
}

/// Whether nothing is on its way out. A node that waits to be relocated, like its host, is going nowhere for now.
fn is_stable(zone: &Zone) -> bool {
    let is_stranded = |node: &Node| node.allocation.as_ref().is_some_and(|it| it.awaits_relocation.is_some());
    let is_leaving = |node: &Node| {
        let is_held_up = is_stranded(node) || zone.children_of(&node.hostname).iter().any(|child| is_stranded(child));
        node.is_active() && (node.is_retired() || node.wishes_to_retire()) && !is_held_up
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

impl Move {
    pub(crate) fn make(&self, draft: &mut Draft, agent: Agent) -> Result<(), String> {
        let Self { node, to } = self;
        let cluster = draft.node(node).filter(|node| node.is_serving()).and_then(|node| node.cluster()).cloned();
        let cluster = cluster.ok_or_else(|| format!("{node} no longer serves"))?;
        draft.attempt(|draft| {
            lifecycle::prefer_to_retire(draft, node, agent).map_err(|error| error.to_string())?;
            deployment::redeploy_moving(draft, &cluster.owner, Some(self.clone()))
                .map_err(|error| error.to_string())?;
            let is_retired = draft.node(node).is_some_and(|node| node.is_retired());
            let has_heir = draft.peers(&cluster).any(|peer| peer.is_serving() && peer.parent.as_ref() == Some(to));
            if is_retired && has_heir { Ok(()) } else { Err(format!("{node} cannot be moved to {to} just now")) }
        })
    }
}
