//! Whether a new node should use room on a host that is paid for already, or get a host of its own.
//!
//! Spare room is free only while the host's other nodes stay. If those nodes go first, a small node keeps an expensive
//! host.

use std::collections::BTreeSet;
use std::time::Duration;

use types::{EventKind, Hostname, Quantity, Timestamp};
use zone::{Node, Offer, Zone};

/// A node that is expected to stay for this long can be counted on to pay its part of a host.
const SETTLED: Duration = Duration::from_hours(24);

/// Limits a new node to the hosts whose room costs no more than a host of its own.
#[derive(Clone)]
pub(crate) struct SharingLimit {
    /// The hourly price of the host that would be bought.
    pub(crate) own_price: Quantity,
    /// The hosts whose spare capacity is kept for new nodes.
    pub(crate) ready: BTreeSet<Hostname>,
    pub(crate) now: Timestamp,
}

impl SharingLimit {
    pub(crate) fn accepts(&self, zone: &Zone, Offer { host, class, .. }: &Offer) -> bool {
        let settings = zone.settings();
        let price = settings.price(host.flavor.as_ref());
        let is_kept_anyway = host.handle().is_none() || self.ready.contains(&host.hostname);
        let paid_by_others = || {
            let children = zone.children_of(&host.hostname).iter();
            let settled = children.filter(|it| it.is_serving() && expected_stay(it, self.now) >= SETTLED);
            settled.filter_map(|child| settings.own_price(&child.cluster()?.requested)).sum::<Quantity>()
        };
        price <= self.own_price || class.vacant || is_kept_anyway || price <= self.own_price + paid_by_others()
    }
}

/// For how much longer a node is expected to be wanted. Most nodes go within hours, and those that do not stay for
/// weeks, so the longer one has stayed, the longer it will. No plan counts on more than a week.
pub(crate) fn expected_stay(node: &Node, now: Timestamp) -> Duration {
    const TURNING_POINT: Duration = Duration::from_hours(4);
    const LONGEST: Duration = Duration::from_hours(7 * 24);
    let since = node.history.last(EventKind::Activated).map(|event| event.at).filter(|_| node.is_active());
    let age = since.map_or(Duration::ZERO, |since| now.since(since)).min(LONGEST);
    age.mul_f64(age.div_duration_f64(TURNING_POINT).max(1.0)).min(LONGEST)
}
