//! The indexes of a zone.
//!
//! Each is a function of the nodes alone, and is never stored. [`Indexes::of`] computes them from nothing, and
//! [`Indexes::update`] follows one change; the invariants hold the two equal. An index is written only where the
//! change concerns it, because a write copies a path through a structure that snapshots share.

mod addresses;
mod capacity_index;
mod families;
mod fleet;
mod market;
mod members;
mod offer;
mod sizes;
mod states;
mod troubles;
mod versions;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::{Hostname, State};

pub(crate) use self::addresses::Use;
pub use self::capacity_index::{CapacityIndex, Envelope, Search};
pub use self::offer::{Availability, HostClass, Offer, Tags, Tenancy};
use crate::{Departure, Node, Retirement};

/// With so many nodes, half of the indexes are made beside the other half.
const WORTH_A_THREAD: usize = 10_000;

#[derive(Clone, Default)]
pub(crate) struct Indexes {
    pub(crate) addresses: addresses::AddressBook,
    pub(crate) families: families::Families,
    pub(crate) fleet: fleet::Fleet,
    pub(crate) market: market::Market,
    pub(crate) marked: OrdSet<Hostname>,
    pub(crate) members: members::Members,
    pub(crate) replaced: members::Members,
    pub(crate) leased: members::Members,
    pub(crate) sizes: sizes::Sizes,
    pub(crate) states: states::States,
    pub(crate) troubles: troubles::Troubles,
    pub(crate) versions: versions::Versions,
}

impl Indexes {
    pub(crate) fn of(nodes: &OrdMap<Hostname, Arc<Node>>) -> Self {
        let (mut indexes, Self { mut families, mut market, .. }) = (Self::default(), Self::default());
        let mut of_hosts = || {
            families = families::Families::of(nodes);
            families.offers().for_each(|offer| market.update(None, Some(offer)));
        };
        let mut of_nodes = || nodes.values().for_each(|node| indexes.update_own(None, Some(node)));
        if nodes.len() < WORTH_A_THREAD {
            of_hosts();
            of_nodes();
        } else {
            std::thread::scope(|scope| {
                scope.spawn(of_hosts);
                of_nodes();
            });
        }
        Self { families, market, ..indexes }
    }

    pub(crate) fn update(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        self.families.update(before, after, &mut self.market);
        self.update_own(before, after);
    }

    /// Updates the indexes in which a node's entry depends on no other node.
    fn update_own(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        self.members.update(before, after);
        self.replaced.update(before.filter(|it| is_replaced(it)), after.filter(|it| is_replaced(it)));
        self.leased.update(before.filter(|it| has_lease_end(it)), after.filter(|it| has_lease_end(it)));
        let (before, after) = (before.map(Arc::as_ref), after.map(Arc::as_ref));
        self.addresses.update(before, after);
        self.fleet.update(before, after);
        self.sizes.update(before, after);
        self.states.update(before, after);
        self.troubles.update(before, after);
        self.versions.update(before, after);
        replace(
            &mut self.marked,
            [before, after].map(|node| node.filter(|it| is_marked(it)).map(|it| it.hostname.clone())),
        );
    }

    /// The names of the indexes that differ.
    pub(crate) fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let verdicts = [
            ("address", self.addresses == other.addresses),
            ("host", self.families == other.families),
            ("fleet", self.fleet == other.fleet),
            ("placement", self.market == other.market),
            ("mark", self.marked == other.marked),
            ("member", self.members == other.members),
            ("data", self.replaced == other.replaced),
            ("lease", self.leased == other.leased),
            ("health", self.troubles == other.troubles),
            ("size", self.sizes == other.sizes),
            ("state", self.states == other.states),
            ("version", self.versions == other.versions),
        ];
        verdicts.into_iter().filter(|(_, equal)| !equal).map(|(name, _)| name)
    }
}

fn is_replaced(node: &Node) -> bool {
    node.holding().is_some_and(|holding| holding.departure != Departure::Unproven)
        || node.data().is_released_as_redundant()
}

fn has_lease_end(node: &Node) -> bool {
    node.allocation.as_ref().is_some_and(|allocation| allocation.lease_until.is_some())
}

fn is_marked(node: &Node) -> bool {
    let should_move = node.allocation.as_ref().is_some_and(|allocation| allocation.awaits_relocation.is_some());
    let has_wish = node.retirement != Retirement::NONE || node.prefer_to_retire || node.want_to_fail || should_move;
    node.state != State::Deprovisioned
        && (has_wish || node.site.intent.is_some() || node.is_retired() || node.is_removable())
}

/// Removes `item` from the set under `key`, and the set with its last item, so that equal contents compare equal.
fn remove_nested<K: Ord + Clone, T: Ord + Clone>(sets: &mut OrdMap<K, OrdSet<T>>, key: &K, item: &T) {
    let Some(set) = sets.get_mut(key) else { return };
    set.remove(item);
    if set.is_empty() {
        sets.remove(key);
    }
}

/// Puts the second item in the place of the first. Either can be missing.
fn replace<T: Ord + Clone>(set: &mut OrdSet<T>, [old, new]: [Option<T>; 2]) {
    if old != new {
        old.and_then(|item| set.remove(&item));
        new.and_then(|item| set.insert(item));
    }
}

/// Moves one from the count of one key to that of another. A count of 0 is not kept.
fn recount<K: Ord + Clone>(counts: &mut OrdMap<K, usize>, from: Option<&K>, to: Option<&K>) {
    if let Some(key) = from
        && let Some(count @ 2..) = counts.remove(key)
    {
        counts.insert(key.clone(), count - 1);
    }
    if let Some(key) = to {
        *counts.entry(key.clone()).or_default() += 1;
    }
}
