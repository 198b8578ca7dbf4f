//! The indexes of a zone.
//!
//! Each index is a function of the nodes alone, and is never stored. [`Indexes::of`] computes them from nothing, and
//! [`Indexes::update`] follows one change; the invariants hold the two equal. An index is written only where the change
//! concerns it, because a write copies a path through a structure that snapshots share.

mod addresses;
mod capacity_index;
mod families;
mod fleet;
mod members;
mod offer;
mod offers;
mod sizes;
mod states;
mod unhealthy;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::{Hostname, NodeType, State, Version};

pub(crate) use self::addresses::{Use, claimed_addresses};
pub use self::capacity_index::{CapacityIndex, Envelope, Search};
pub use self::offer::{Availability, HostClass, Offer, Tags, Tenancy};
use crate::{Departure, Node, Retirement};

/// From this many nodes on, half of the indexes are built on a second thread.
const PARALLEL_FROM: usize = 10_000;

/// Hostnames that are grouped by a key. No group is empty, so that equal contents compare equal.
type Groups<K> = OrdMap<K, OrdSet<Hostname>>;

#[derive(Clone, Default)]
pub(crate) struct Indexes {
    pub(crate) addresses: addresses::AddressIndex,
    pub(crate) families: families::Families,
    pub(crate) fleet: fleet::Fleet,
    pub(crate) offers: offers::Offers,
    pub(crate) marked: OrdSet<Hostname>,
    pub(crate) members: members::Members,
    pub(crate) replaced: members::Members,
    pub(crate) leased: members::Members,
    pub(crate) sizes: sizes::Sizes,
    pub(crate) states: states::States,
    pub(crate) unhealthy: unhealthy::Unhealthy,
    /// The active members of the infrastructure applications by version, so that a few at a time can take a new one.
    pub(crate) versions: Groups<(NodeType, Version)>,
}

impl Indexes {
    pub(crate) fn of(nodes: &OrdMap<Hostname, Arc<Node>>) -> Self {
        let mut indexes = Self::default();
        let Self { mut families, mut offers, .. } = Self::default();
        let mut of_hosts = || {
            families = families::Families::of(nodes);
            families.offers().for_each(|offer| offers.update(None, Some(offer)));
        };
        let mut of_nodes = || nodes.values().for_each(|node| indexes.update_own(None, Some(node)));
        if nodes.len() < PARALLEL_FROM {
            of_hosts();
            of_nodes();
        } else {
            std::thread::scope(|scope| {
                scope.spawn(of_hosts);
                of_nodes();
            });
        }
        Self { families, offers, ..indexes }
    }

    pub(crate) fn update(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        self.families.update(before, after, &mut self.offers);
        self.update_own(before, after);
    }

    /// Updates the indexes in which a node's entry depends on no other node.
    fn update_own(&mut self, before: Option<&Arc<Node>>, after: Option<&Arc<Node>>) {
        self.members.update(before, after);
        self.replaced.update(before.filter(|it| is_replaced(it)), after.filter(|it| is_replaced(it)));
        self.leased.update(before.filter(|it| has_lease_end(it)), after.filter(|it| has_lease_end(it)));
        let [before, after] = [before, after].map(|node| node.map(Arc::as_ref));
        self.addresses.update(before, after);
        self.fleet.update(before, after);
        self.sizes.update(before, after);
        self.states.update(before, after);
        self.unhealthy.update(before, after);
        regroup(&mut self.versions, [before, after], infrastructure_version);
        let marked = [before, after].map(|node| node.filter(|it| is_marked(it)));
        replace(&mut self.marked, marked.map(|node| Some(node?.hostname.clone())));
    }

    /// The names of the indexes that differ.
    pub(crate) fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        let comparisons = [
            ("address", self.addresses == other.addresses),
            ("host", self.families == other.families),
            ("fleet", self.fleet == other.fleet),
            ("placement", self.offers == other.offers),
            ("mark", self.marked == other.marked),
            ("member", self.members == other.members),
            ("data", self.replaced == other.replaced),
            ("lease", self.leased == other.leased),
            ("health", self.unhealthy == other.unhealthy),
            ("size", self.sizes == other.sizes),
            ("state", self.states == other.states),
            ("version", self.versions == other.versions),
        ];
        comparisons.into_iter().filter(|(_, equal)| !equal).map(|(name, _)| name)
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
    let should_move = node.awaits_relocation().is_some() || node.arrival().is_some();
    let is_wanted_out =
        node.retirement != Retirement::NONE || node.prefer_to_retire || node.want_to_fail || should_move;
    node.state != State::Deprovisioned
        && (is_wanted_out || node.site.intent.is_some() || node.is_retired() || node.is_removable())
}

fn infrastructure_version(node: &Node) -> Option<(NodeType, Version)> {
    let cluster = node.cluster().filter(|_| node.is_active() && node.node_type != NodeType::Tenant)?;
    Some((node.node_type, cluster.version.clone()))
}

/// Moves a node from the group that it was in to the group that it is in. A node without a key is in no group.
fn regroup<K: Ord + Clone>(groups: &mut Groups<K>, nodes: [Option<&Node>; 2], key: impl Fn(&Node) -> Option<K>) {
    let [old, new] = nodes.map(|node| Some((key(node?)?, &node?.hostname)));
    if old.as_ref().map(|(key, _)| key) == new.as_ref().map(|(key, _)| key) {
        return;
    }
    if let Some((key, hostname)) = old
        && let Some(group) = groups.get_mut(&key)
    {
        group.remove(hostname);
        if group.is_empty() {
            groups.remove(&key);
        }
    }
    if let Some((key, hostname)) = new {
        groups.entry(key).or_default().insert(hostname.clone());
    }
}

/// Puts the second item in the place of the first. Either item can be missing.
fn replace<T: Ord + Clone>(set: &mut OrdSet<T>, [old, new]: [Option<T>; 2]) {
    if old != new {
        old.and_then(|item| set.remove(&item));
        new.and_then(|item| set.insert(item));
    }
}

/// Moves one from the count of one key to that of another. A count of 0 is not kept.
fn recount<K: Ord + Clone>(counts: &mut OrdMap<K, usize>, [from, to]: [Option<&K>; 2]) {
    if from == to {
        return;
    }
    if let Some(key) = from
        && let Some(count @ 2..) = counts.remove(key)
    {
        counts.insert(key.clone(), count - 1);
    }
    if let Some(key) = to {
        *counts.entry(key.clone()).or_default() += 1;
    }
}
