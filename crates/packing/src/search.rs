//! Placing a few nodes as cheaply as can be, by branch and bound.

use crate::fleet::effective_price;
use crate::{Flavor, Host, Node, Partition, Size, Work};

/// The steps that a search may take beyond those for finding a first placement.
const STEPS: u64 = 3000;

/// A host that gets nodes.
#[derive(Clone)]
pub(crate) struct Bin<'a> {
    pub(crate) place: Place<'a>,
    pub(crate) nodes: Vec<&'a Node>,
    load: Size,
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Room(&'a Host),
    /// A new host of the flavor at this position, which is the cheapest that will do.
    New(usize),
}

impl<'a> Bin<'a> {
    pub(crate) fn in_room(host: &'a Host) -> Self {
        Self { place: Place::Room(host), nodes: Vec::new(), load: Size::default() }
    }

    /// A new host for just these nodes, if any flavor can take them.
    pub(crate) fn of(flavors: &[Flavor], nodes: Vec<&'a Node>) -> Option<Self> {
        let load = nodes.iter().fold(Size::default(), |load, node| load + node.kind.size);
        let place = Place::New(cheapest(flavors, 0, load, nodes.iter().copied(), nodes.len())?);
        Some(Self { place, nodes, load })
    }

    pub(crate) fn price(&self, flavors: &[Flavor]) -> f64 {
        self.place.price(flavors)
    }

    /// The place that this bin would need in order to take one more node.
    fn with(&self, partition: &Partition, node: &'a Node) -> Option<Place<'a>> {
        let load = self.load + node.kind.size;
        let count = self.nodes.len() + 1;
        if self.nodes.iter().any(|other| other.clashes_with(node)) {
            return None;
        }
        match self.place {
            Place::Room(host) => {
                (host.room.covers(&load) && count <= host.seats && (partition.admits)(host, node)).then_some(self.place)
            }
            Place::New(from) => {
                cheapest(partition.flavors, from, load, self.nodes.iter().copied().chain([node]), count).map(Place::New)
            }
        }
    }
}

impl Place<'_> {
    fn price(self, flavors: &[Flavor]) -> f64 {
        match self {
            Self::Room(_) => 0.0,
            Self::New(flavor) => flavors.get(flavor).map_or(f64::INFINITY, |flavor| flavor.price),
        }
    }
}

fn cheapest<'a>(
    flavors: &[Flavor],
    from: usize,
    load: Size,
    nodes: impl Iterator<Item = &'a Node> + Clone,
    count: usize,
) -> Option<usize> {
    let mut large_enough = flavors.iter().enumerate().skip(from).filter(|(_, flavor)| flavor.size.covers(&load));
    large_enough.find(|(position, _)| nodes.clone().all(|it| it.kind.seats_on(*position) >= count)).map(|it| it.0)
}

/// Adds `nodes` to `bins` or to new bins, so that all cost less than `ceiling`. Bins that get no node are left out.
pub(crate) fn place<'a>(
    partition: &Partition<'a>,
    bins: Vec<Bin<'a>>,
    nodes: &[&'a Node],
    ceiling: f64,
    work: &mut Work,
) -> Option<Vec<Bin<'a>>> {
    let own = |&node: &&'a Node| (node, node.kind.own_host(partition.flavors));
    let mut nodes = Vec::from_iter(nodes.iter().map(own));
    let price = |(_, own): &(&Node, Option<(usize, f64)>)| own.map_or(f64::INFINITY, |(_, price)| price);
    nodes.sort_by(|a, b| price(b).total_cmp(&price(a)).then(b.0.kind.size.cmp(&a.0.kind.size)));
    let cost = bins.iter().map(|bin| effective_price(bin.price(partition.flavors), bin.nodes.len())).sum();
    work.lend(STEPS + 4 * (nodes.len() * (nodes.len() + bins.len())) as u64, |work| {
        let mut search = Search { partition, bins, best: None, ceiling, work };
        search.extend(&nodes, cost);
        search.best
    })
}

struct Search<'s, 'a> {
    partition: &'s Partition<'a>,
    bins: Vec<Bin<'a>>,
    best: Option<Vec<Bin<'a>>>,
    ceiling: f64,
    work: &'s mut Work,
}

impl<'a> Search<'_, 'a> {
    /// Tries the ways to place `nodes`. Each node comes with the host that it would have by itself.
    fn extend(&mut self, nodes: &[(&'a Node, Option<(usize, f64)>)], cost: f64) {
        if cost >= self.ceiling || !self.work.spend(4 * (1 + self.bins.len())) {
            return;
        }
        let Some((&(node, own), rest)) = nodes.split_first() else {
            self.ceiling = cost;
            self.best = Some(self.bins.iter().filter(|bin| !bin.nodes.is_empty()).cloned().collect());
            return;
        };
        let flavors = self.partition.flavors;
        let joined = self.bins.iter().enumerate().filter_map(|(position, bin)| {
            let place = bin.with(self.partition, node)?;
            let count = bin.nodes.len();
            Some((
                effective_price(place.price(flavors), count + 1) - effective_price(bin.price(flavors), count),
                position,
                place,
            ))
        });
        let mut ways = Vec::from_iter(joined.chain(own.map(|(it, price)| (price, self.bins.len(), Place::New(it)))));
        ways.sort_by(|a, b| a.0.total_cmp(&b.0));
        let open = self.bins.len();
        for (more, position, place) in ways {
            if position == open {
                self.bins.push(Bin { place, nodes: Vec::new(), load: Size::default() });
            }
            let Some(bin) = self.bins.get_mut(position) else { continue };
            let before = (std::mem::replace(&mut bin.place, place), bin.load);
            bin.load = bin.load + node.kind.size;
            bin.nodes.push(node);
            self.extend(rest, cost + more);
            self.bins.truncate(open);
            if let Some(bin) = self.bins.get_mut(position) {
                (bin.place, bin.load) = before;
                bin.nodes.pop();
            }
        }
    }
}
