//! Nodes that keep going down and coming back, and so are never down for a whole grace period.

use std::time::Duration;

use types::{Blame, Span, Timestamp};
use zone::{Draft, Falls, Health, Node, Zone};

/// A node that has stayed up for this long has recovered, and its next fall begins a new series.
const RECOVERED_AFTER: Duration = Duration::from_mins(30);

const REPORTED_FROM: u32 = 3;
const REPLACED_FROM: u32 = 6;

/// A node that flaps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(
    "it is flapping, and has gone down {} times with less than {} of health in between; from the {REPLACED_FROM}th \
     time it is replaced like a node that stays down, if one of its peers is steady",
    .0.count,
    Span::from(RECOVERED_AFTER)
)]
pub struct Flapping(pub Falls);

/// Counts a fall if `after` is one. A stop that was planned, or that the node is not to blame for, is no fall.
pub(crate) fn note_health(draft: &mut Draft, node: &Node, after: &Health) {
    let was_up = node.health.as_ref().is_some_and(|before| before.up);
    if was_up && !after.up && after.blame == Blame::Node && node.is_managed() && node.suspension().is_none() {
        let now = draft.now();
        let falls = series(draft, node, now).unwrap_or(Falls { count: 0, first_at: now });
        let falls = Falls { count: falls.count.saturating_add(1), ..falls };
        draft.memory_mut().falls.insert(node.hostname.clone(), falls);
    }
}

/// The falls from which a node has not recovered yet.
fn series(zone: &Zone, node: &Node, now: Timestamp) -> Option<Falls> {
    let has_recovered = node.health.as_ref().is_none_or(|it| it.up && now.since(it.since) >= RECOVERED_AFTER);
    let falls = zone.memory().falls.get(&node.hostname).filter(|_| node.is_active() && !has_recovered)?;
    // Falls from before the node was last taken back into its cluster no longer count.
    node.state_event().is_none_or(|activated| activated.at <= falls.first_at).then_some(*falls)
}

pub(crate) fn of(zone: &Zone, node: &Node, now: Timestamp) -> Option<Flapping> {
    series(zone, node, now).filter(|falls| falls.count >= REPORTED_FROM).map(Flapping)
}

/// The falls of a node that has flapped for long enough to be replaced. If all its peers flap too, the cause is one that
/// a new node would share.
pub(crate) fn grounds_to_replace(zone: &Zone, node: &Node, grace: Span, now: Timestamp) -> Option<Falls> {
    let falls = series(zone, node, now).filter(|it| it.count >= REPLACED_FROM && now >= it.first_at + grace)?;
    let is_steady = |peer: &Node| peer.health.as_ref().is_some_and(|it| it.up) && of(zone, peer, now).is_none();
    let has_steady_peer = zone.peers(node.cluster()?).any(|peer| peer.is_active() && is_steady(peer));
    (has_steady_peer && node.suspension().is_none()).then_some(falls)
}
