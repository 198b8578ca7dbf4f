//! The cheapest fleet for some nodes, if hosts came in fractions: the configuration program, by column generation.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::fleet::{MOST_NODES, effective_price};
use crate::simplex::Program;
use crate::{Flavor, Host, Kind, Size, Work};

/// How many kinds take part, the most expensive first. Other kinds are worth nothing, so their hosts are all looked at.
const MOST_KINDS: usize = 200;

/// The steps that filling one flavor once may take.
const STEPS_TO_FILL: u64 = 4000;

/// A flavor and the kinds of the nodes on it, in ascending order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub(crate) flavor: usize,
    pub(crate) kinds: Vec<usize>,
}

pub(crate) struct Ideal {
    /// What a node of each kind adds to the ideal fleet's price.
    pub(crate) worths: BTreeMap<usize, f64>,
    /// The ideal fleet's shared hosts, and how many there are of each pattern.
    pub(crate) patterns: Vec<(Pattern, f64)>,
}

struct Need<'a> {
    kind: &'a Kind,
    nodes: usize,
    /// The number of clusters of this kind, which bounds how many nodes of the kind a host can have.
    clusters: usize,
    own_price: f64,
}

/// Computes the ideal fleet. `known` has patterns that are worth a try, and gets the patterns that are found.
pub(crate) fn ideal(flavors: &[Flavor], hosts: &[&Host], known: &mut BTreeSet<Pattern>, work: &mut Work) -> Ideal {
    let needs = needs(flavors, hosts);
    let rows = BTreeMap::from_iter(needs.iter().enumerate().map(|(row, need)| (need.kind.id, (row, need.clusters))));
    let mut program = Program::new(needs.iter().map(|need| (need.nodes as f64, need.own_price)));
    let mut offered = Vec::new();
    let mut fresh = Vec::from_iter(known.iter().cloned());
    let knapsacks = knapsacks(flavors, &needs, work);
    loop {
        for pattern in fresh.drain(..) {
            let gives = pattern.kinds.chunk_by(|a, b| a == b).map(|alike| {
                let &(row, _) = rows.get(alike.first()?).filter(|(_, clusters)| alike.len() <= *clusters)?;
                Some((row, alike.len() as f64))
            });
            if let Some((gives, flavor)) = gives.collect::<Option<_>>().zip(flavors.get(pattern.flavor)) {
                program.offer(effective_price(flavor.price, pattern.kinds.len()), gives);
                offered.push(pattern);
            }
        }
        program.solve(work);
        let found = knapsacks
            .iter()
            .filter_map(|knapsack| work.lend(STEPS_TO_FILL, |work| knapsack.fill(program.prices(), work)));
        fresh.extend(found.filter(|pattern| known.insert(pattern.clone())));
        if fresh.is_empty() {
            break;
        }
    }
    Ideal {
        worths: needs.iter().zip(program.prices()).map(|(need, &worth)| (need.kind.id, worth)).collect(),
        patterns: program.taken().filter_map(|(offer, hosts)| Some((offered.get(offer)?.clone(), hosts))).collect(),
    }
}

fn needs<'a>(flavors: &[Flavor], hosts: &[&'a Host]) -> Vec<Need<'a>> {
    let mut kinds = BTreeMap::<_, (&Kind, usize, BTreeSet<_>)>::new();
    for node in hosts.iter().flat_map(|host| &host.nodes) {
        let (_, nodes, clusters) = kinds.entry(node.kind.id).or_insert_with(|| (&node.kind, 0, BTreeSet::new()));
        *nodes += 1;
        clusters.insert(node.cluster.id);
    }
    let need = |(kind, nodes, clusters): (&'a Kind, _, BTreeSet<_>)| {
        Some(Need { kind, nodes, clusters: clusters.len(), own_price: kind.own_host(flavors)?.1 })
    };
    let mut needs = Vec::from_iter(kinds.into_values().filter_map(need));
    needs.sort_by(|a, b| (b.own_price * b.nodes as f64).total_cmp(&(a.own_price * a.nodes as f64)));
    needs.truncate(MOST_KINDS);
    needs
}

/// A flavor, and the needs that it could serve.
struct Knapsack<'a> {
    position: usize,
    flavor: &'a Flavor,
    seats: usize,
    /// The needs, each with its row, grouped by their size in the resources that can run out on this flavor. That
    /// grouping makes many kinds alike.
    shapes: BTreeMap<Size, Vec<(usize, &'a Need<'a>)>>,
}

/// A knapsack for each flavor that no cheaper flavor can stand in for.
fn knapsacks<'a>(flavors: &'a [Flavor], needs: &'a [Need<'a>], work: &mut Work) -> Vec<Knapsack<'a>> {
    let mut kept: Vec<Knapsack> = Vec::new();
    for (position, flavor) in flavors.iter().enumerate() {
        work.spend(needs.len() + kept.len());
        let fits = |(_, need): &(usize, &Need)| need.kind.seats_on(position) > 1 && flavor.size.covers(&need.kind.size);
        let usable = Vec::from_iter(needs.iter().enumerate().filter(fits));
        let seats = usable.iter().map(|(_, need)| need.kind.seats_on(position)).min().unwrap_or(0);
        let most_of = |need: &Need| copies(flavor.size, need.kind.size).min(seats);
        let seats = usable.iter().map(|(_, need)| most_of(need).min(need.clusters)).sum::<usize>().min(seats);
        let largest = usable.iter().fold(Size::default(), |largest, (_, need)| largest.zip(need.kind.size, Ord::max));
        let enough = largest.zip(largest, |amount, _| amount.saturating_mul(seats as i64));
        let is_better = |other: &Knapsack| {
            other.flavor.size.covers(&flavor.size.zip(enough, Ord::min))
                && other.seats >= seats
                && usable.iter().all(|(_, need)| need.kind.seats_on(other.position) > 1)
        };
        if seats < 2 || kept.iter().any(is_better) {
            continue;
        }
        let can_run_out = enough.zip(flavor.size, |enough, has| (enough > has).into());
        let mut shapes = BTreeMap::new();
        for (row, need) in usable {
            let shape = need.kind.size.zip(can_run_out, |amount, counts| amount * counts);
            shapes.entry(shape).or_insert_with(Vec::new).push((row, need));
        }
        kept.push(Knapsack { position, flavor, seats, shapes });
    }
    kept
}

/// How many of `size` there is room for.
fn copies(room: Size, size: Size) -> usize {
    let each = room.0.iter().zip(size.0).filter_map(|(has, wanted)| has.checked_div(wanted));
    each.min().map_or(MOST_NODES, |copies| copies.clamp(0, MOST_NODES as i64) as usize)
}

/// Nodes of one shape.
struct Stack {
    size: Size,
    /// The worth and the kind of each node, the most valuable first.
    worths: Vec<(f64, usize)>,
    /// The most that a unit of each resource is worth, in this stack and those after it. The next field is the same for
    /// a whole node.
    rates: [f64; 5],
    dearest: f64,
}

impl Knapsack<'_> {
    /// The nodes that are worth most together at these prices, if they are worth more than the flavor costs.
    fn fill(&self, prices: &[f64], work: &mut Work) -> Option<Pattern> {
        let stack = |(&size, needs): (&Size, &Vec<(usize, &Need)>)| {
            let each = |&(row, need): &(usize, &Need)| {
                std::iter::repeat_n((*prices.get(row).unwrap_or(&0.0), need.kind.id), need.clusters.min(self.seats))
            };
            let mut worths = Vec::from_iter(needs.iter().flat_map(each).filter(|&(worth, _)| worth > 1e-9));
            worths.sort_by(|a, b| b.0.total_cmp(&a.0));
            worths.truncate(copies(self.flavor.size, size));
            let dearest = worths.first()?.0;
            let rates = size.0.map(|amount| if amount > 0 { dearest / amount as f64 } else { f64::INFINITY });
            Some(Stack { size, worths, rates, dearest })
        };
        let mut stacks = Vec::from_iter(self.shapes.iter().filter_map(stack));
        work.spend(4 * stacks.len());
        stacks.sort_by_key(|stack| Reverse((stack.dearest / stack.size.share_of(&self.flavor.size)).to_bits()));
        let mut rates = [0.0_f64; 5];
        let mut dearest = 0.0_f64;
        for stack in stacks.iter_mut().rev() {
            rates.iter_mut().zip(stack.rates).for_each(|(most, rate)| *most = most.max(rate));
            dearest = dearest.max(stack.dearest);
            stack.rates = rates;
            stack.dearest = dearest;
        }
        let mut filling =
            Filling { knapsack: self, chosen: Vec::new(), best: Vec::new(), gain: 1e-4 * self.flavor.price, work };
        filling.extend(&stacks, 0, self.flavor.size, 0.0);
        filling.best.sort_unstable();
        (filling.best.len() > 1).then_some(Pattern { flavor: self.position, kinds: filling.best })
    }
}

struct Filling<'a> {
    knapsack: &'a Knapsack<'a>,
    chosen: Vec<usize>,
    best: Vec<usize>,
    /// By how much the best filling is worth more than it costs.
    gain: f64,
    work: &'a mut Work,
}

impl Filling<'_> {
    /// Tries the ways to add more nodes. `used` nodes of the first stack are chosen already.
    fn extend(&mut self, mut stacks: &[Stack], mut used: usize, room: Size, worth: f64) {
        let price = effective_price(self.knapsack.flavor.price, self.chosen.len());
        let seats = self.knapsack.seats - self.chosen.len();
        if worth - price > self.gain {
            self.gain = worth - price;
            self.best.clone_from(&self.chosen);
        }
        while let Some((stack, later)) = stacks.split_first().filter(|_| seats > 0) {
            // A rate is infinite where some node takes none of the resource, and `min` passes over what that yields.
            let most = room.0.iter().zip(stack.rates).map(|(&left, rate)| left as f64 * rate);
            if !self.work.spend(1) || worth + most.fold(stack.dearest * seats as f64, f64::min) - price <= self.gain {
                return;
            }
            if let Some(&(more, kind)) = stack.worths.get(used).filter(|_| room.covers(&stack.size)) {
                self.chosen.push(kind);
                self.extend(stacks, used + 1, room - stack.size, worth + more);
                self.chosen.pop();
            }
            stacks = later;
            used = 0;
        }
    }
}
