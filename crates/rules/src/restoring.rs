//! Bringing a zone back from a copy.
//!
//! The copy may lack machines and nodes that are in use, and may have orders that were carried out or withdrawn since.
//! So nothing is started, stopped, wiped or destroyed until an operator has looked.

use types::{Copies, NodeType, State};
use zone::{Draft, Node, Pause, Revision, Stage, Zone};

use crate::{data, lifecycle, snapshots};

/// The latest assignment that an agent has had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Seen {
    pub epoch: u32,
    pub revision: Revision,
    /// The [`issuer`] of that assignment.
    pub issuer: Option<i64>,
}

/// A number that tells the present term of leadership from any other.
pub fn issuer(zone: &Zone) -> i64 {
    zone.memory().started.millis()
}

/// Whether an agent has seen a commit that this zone has never made. Another leader cannot have told the agent of
/// anything past the revision at which this leader began, however many commits this leader has made since.
pub fn is_behind(zone: &Zone, seen: Seen) -> bool {
    let is_from_other = seen.issuer.is_some_and(|other| other != issuer(zone));
    let revision = if is_from_other { zone.memory().started_revision } else { zone.revision() };
    (seen.epoch, seen.revision) > (zone.epoch(), revision)
}

/// Pauses a zone that turns out to be older than what an agent has seen.
pub fn catch_up_with(draft: &mut Draft, seen: Seen) {
    if is_behind(draft, seen) {
        distrust(draft, seen.epoch, "its store is older than what its agents have seen, so it was restored or copied");
    }
}

pub fn restore(draft: &mut Draft) {
    distrust(draft, 0, "it was restored");
}

fn distrust(draft: &mut Draft, seen_epoch: u32, reason: &str) {
    snapshots::distrust(draft);
    data::distrust_releases(draft);
    let before = Zone::clone(draft);
    for node in before.nodes() {
        let mut next = lifecycle::without_dropping(Node::clone(node));
        // A relocation may have ended either way since. The agents' folders say which.
        if node.arrival().is_some() {
            next.set_relocation(None);
        }
        if let Some(holding) = next.holding_mut() {
            *holding = data::distrust(*holding);
            // The node's peers may have been replaced since, and have missed writes, so each node must catch up afresh.
            if node.is_active() && node.is_managed() {
                holding.copies = holding.copies.min(Copies::ONE);
            }
        } else {
            data::distrust_reservation(&mut next);
        }
        if node.node_type == NodeType::Host && node.site.agent_token.is_some() {
            // The machine may have been started again since, which makes its agent another instance.
            next.site.has_stray_folders = true;
            next.site.agent_instance = None;
        } else if may_have_unknown_nodes(&before, node) {
            next.site.has_stray_folders = true;
        }
        // An order may have been sent since, so its outcome must be settled before its host is written off.
        if node.stage() == Some(&Stage::Wanted) {
            next.site.purchase.iter_mut().for_each(|purchase| purchase.stage = Stage::Sent);
        }
        if next != **node {
            draft.put(next);
        }
    }
    let mut tag = draft.tag();
    let now = draft.now();
    // The epoch comes from the clock, since the zone may have had other epochs after the copy was made, even from this
    // very copy.
    let by_clock = u32::try_from(draft.wall_clock(now).millis() / 1000).unwrap_or(0);
    tag.epoch = by_clock.max(tag.epoch.max(seen_epoch).saturating_add(1));
    let control = draft.control_mut();
    // The names of spare load balancers that were made after the copy must not be given out again.
    control.balancers_pooled = control.balancers_pooled.max(tag.epoch.into());
    control.tag = Some(tag);
    control.pause = Some(Pause { since: now, reason: reason.into(), is_after_restore: true });
}

/// Whether the zone could destroy a host on which nodes may have been placed since the copy was made. Without an agent,
/// only an operator can say that the host has no such data.
fn may_have_unknown_nodes(zone: &Zone, node: &Node) -> bool {
    node.node_type == NodeType::Host
        && node.state != State::Deprovisioned
        && node.handle().is_some()
        && !node.is_being_destroyed()
        && !zone.settings().gate.trust_unmanaged_content
}
