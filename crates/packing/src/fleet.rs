//! What is packed, and into what. Prices are for an hour, and times are in hours.

use std::ops::{Add, Sub};
use std::rc::Rc;

/// The most nodes on a host that is bought here. With more, some node would always be leaving.
pub(crate) const MOST_NODES: usize = 16;

/// Amounts of five resources, in any units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub [i64; 5]);

impl Size {
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        self.0.iter().zip(&wanted.0).all(|(has, wanted)| has >= wanted)
    }

    pub(crate) fn zip(mut self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = combine(*own, other));
        self
    }

    /// The sum of this size's shares of `whole`.
    pub(crate) fn share_of(&self, whole: &Self) -> f64 {
        self.0.iter().zip(&whole.0).map(|(&part, &whole)| part as f64 / whole.max(1) as f64).sum()
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, i64::saturating_add)
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, i64::saturating_sub)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Flavor {
    pub size: Size,
    pub price: f64,
}

/// Nodes that are alike in what hosts they need.
#[derive(Debug)]
pub struct Kind {
    pub id: usize,
    pub size: Size,
    /// For each flavor, the most nodes that a host may have if one of them is of this kind. 0 rules the flavor out.
    pub seats: Vec<usize>,
}

/// Nodes that must be on different hosts.
#[derive(Debug)]
pub struct Cluster {
    pub id: usize,
    /// The cluster's ports. Two nodes that have a port in common cannot share a host.
    pub ports: Vec<u16>,
    /// How many of the cluster's nodes may move now.
    pub most_moves: usize,
    /// How long a node that moves is paid for twice.
    pub overlap: f64,
}

#[derive(Debug, Clone)]
pub struct Node {
    pub id: usize,
    pub kind: Rc<Kind>,
    pub cluster: Rc<Cluster>,
    /// How long the node is expected to be wanted.
    pub stay: f64,
}

#[derive(Debug, Clone)]
pub struct Host {
    pub id: usize,
    pub price: f64,
    /// The resources that the host has left. The next field is how many more nodes it may have.
    pub room: Size,
    pub seats: usize,
    /// How long the host is expected to be needed as it is.
    pub stay: f64,
    /// The host's nodes. The list is empty if the host cannot be emptied.
    pub nodes: Vec<Node>,
}

/// Hosts whose nodes may be mixed.
pub struct Partition<'a> {
    /// The flavors, cheapest first.
    pub flavors: &'a [Flavor],
    pub hosts: &'a [Host],
    /// Whether a host that has the room may take a node.
    pub admits: &'a dyn Fn(&Host, &Node) -> bool,
}

impl Node {
    pub(crate) fn clashes_with(&self, other: &Self) -> bool {
        let ours = &self.cluster;
        let theirs = &other.cluster;
        ours.id == theirs.id || ours.ports.iter().any(|port| theirs.ports.contains(port))
    }
}

impl Kind {
    pub(crate) fn seats_on(&self, flavor: usize) -> usize {
        self.seats.get(flavor).map_or(0, |&seats| seats.min(MOST_NODES))
    }

    /// The cheapest flavor for one such node alone, and its price.
    pub(crate) fn own_host(&self, flavors: &[Flavor]) -> Option<(usize, f64)> {
        let mut allowed = flavors.iter().enumerate().filter(|(position, _)| self.seats_on(*position) > 0);
        allowed.find(|(_, flavor)| flavor.size.covers(&self.size)).map(|(position, flavor)| (position, flavor.price))
    }
}

/// What a new host is taken to cost. Of two ways that cost the same, the one with smaller hosts holds up better.
pub(crate) fn effective_price(price: f64, nodes: usize) -> f64 {
    price * (1.0 + 0.0002 * nodes.saturating_sub(1) as f64)
}
