//! Choosing which hosts to empty.

use std::collections::{BTreeMap, BTreeSet};

use crate::patterns::{Ideal, Pattern, ideal};
use crate::search::{Bin, Place, place};
use crate::supply::Supply;
use crate::{Host, Node, Partition, Work};

/// The most hosts that one repack empties.
const MOST_HOSTS: usize = 8;

/// A host that has more nodes than this is left as it is.
const MOST_NODES_TO_EMPTY: usize = 256;

/// The number of patterns that are tried around one host.
const PATTERNS: usize = 4;

/// Less than this share of a price is neither waste nor a saving.
const NEGLIGIBLE: f64 = 0.004;

/// Nodes that are expected to stay for fewer hours are not counted on to complete a pattern.
const SHORTEST_STAY: f64 = 2.0;

/// How many nodes may move, and at what price.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub moves_left: f64,
    /// The moves that are left when none has been made for long. A full budget allows one repack with more moves, so
    /// that every repack can be made in time.
    pub most: f64,
    /// The price of a move while the budget is full. The price rises as moves run out, so that the last go to the best
    /// uses.
    pub move_penalty: f64,
}

/// Hosts that can be emptied together.
#[derive(Debug, Clone, PartialEq)]
pub struct Repack {
    pub emptied: Vec<usize>,
    /// Where the emptied hosts' nodes go.
    pub loads: Vec<(Destination, Vec<usize>)>,
    pub saving: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Host(usize),
    /// A host of the flavor at this position.
    New(usize),
}

/// Why a host stays, although its nodes could be on cheaper ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SkipReason {
    DoesNotRepay,
    Budget,
    /// This cluster has as many nodes moving as it may.
    Busy(usize),
}

#[derive(Debug, Default)]
pub struct RepackPlan {
    pub repacks: Vec<Repack>,
    /// For each host that stays, the reason and the saving that is forgone.
    pub skipped: BTreeMap<usize, (SkipReason, f64)>,
    /// The hosts that there was no work left for.
    pub unseen: Vec<usize>,
}

pub struct Planner {
    budget: Budget,
    /// The number of moving nodes of each cluster.
    moving: BTreeMap<usize, usize>,
    plan: RepackPlan,
}

/// One partition, with what planning has found out about it.
struct Scope<'a> {
    partition: &'a Partition<'a>,
    supply: Supply<'a>,
    /// What the ideal fleet has and this one lacks, and how many of each.
    wanted: Vec<(Pattern, f64)>,
}

/// A repack in the making.
#[derive(Clone)]
struct Candidate<'a> {
    emptied: Vec<&'a Host>,
    bins: Vec<Bin<'a>>,
    displaced: Vec<&'a Node>,
    /// The positions of the new hosts' patterns among the wanted patterns.
    patterns: Vec<usize>,
}

struct Proposal<'a> {
    repack: Candidate<'a>,
    saving: f64,
    /// What the repack saves while its nodes stay, less what it costs to make.
    gain: f64,
    skip_reason: Option<SkipReason>,
}

impl Planner {
    pub fn new(budget: Budget) -> Self {
        Self { budget, moving: BTreeMap::new(), plan: RepackPlan::default() }
    }

    pub fn finish(self) -> RepackPlan {
        self.plan
    }

    /// Plans repacks for one partition. If `work` runs out, the last of the partition's hosts go unseen.
    pub fn consider(&mut self, partition: &Partition, work: &mut Work) {
        let seeds = partition.hosts.iter().filter(|host| (1..=MOST_NODES_TO_EMPTY).contains(&host.nodes.len()));
        let settled =
            Vec::from_iter(seeds.clone().filter(|host| host.nodes.iter().all(|node| node.stay >= SHORTEST_STAY)));
        let mut known = BTreeSet::from_iter(settled.iter().filter_map(|host| pattern_of(partition, host)));
        let Ideal { worths, .. } = work.lend(work.0 / 4, |work| ideal(partition.flavors, &settled, &mut known, work));
        let is_wasteful = |host: &Host| {
            host.nodes.iter().filter_map(|node| worths.get(&node.kind.id)).sum::<f64>()
                < host.price * (1.0 - NEGLIGIBLE)
        };
        // Hosts that are already shared ideally are left out, or one ideal host would be emptied to build another.
        let pool = Vec::from_iter(settled.into_iter().filter(|host| host.nodes.len() == 1 || is_wasteful(host)));
        let Ideal { patterns, .. } = work.lend(work.0 / 8, |work| ideal(partition.flavors, &pool, &mut known, work));
        let mut scope = Scope { partition, supply: Supply::new(partition, &pool), wanted: patterns };

        let mut promising = Vec::new();
        work.lend(work.0 / 2, |work| {
            for seed in seeds {
                if work.spend(8) {
                    let proposal = self.best(&mut scope, seed, is_wasteful(seed), work);
                    promising.extend(proposal.map(|it| (it.gain / it.repack.nodes().count() as f64, seed)));
                } else {
                    self.plan.unseen.push(seed.id);
                }
            }
        });
        // Each proposal is worked out again, since earlier ones may have taken the room that it counted on.
        promising.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, seed) in promising {
            if !work.spend(1) {
                self.plan.unseen.push(seed.id);
            } else if let Some(proposal) = self.best(&mut scope, seed, is_wasteful(seed), work) {
                match proposal.skip_reason {
                    Some(skip_reason) => drop(self.plan.skipped.insert(seed.id, (skip_reason, proposal.saving))),
                    None => self.accept(&mut scope, proposal),
                }
            }
        }
    }

    /// The best way to empty a host: by itself, or with those whose nodes complete a pattern.
    fn best<'a>(
        &self,
        scope: &mut Scope<'a>,
        seed: &'a Host,
        is_wasteful: bool,
        work: &mut Work,
    ) -> Option<Proposal<'a>> {
        if scope.supply.is_taken(seed) {
            return None;
        }
        let alone = Candidate {
            emptied: vec![seed],
            bins: Vec::new(),
            displaced: seed.nodes.iter().collect(),
            patterns: Vec::new(),
        };
        let has_room = |node| !scope.supply.rooms(node, &[seed], work).is_empty();
        if !is_wasteful && !seed.nodes.iter().any(has_room) {
            return None;
        }
        let mut proposals = Vec::from_iter(self.complete(scope, alone.clone(), work));
        for first in alone.patterns_for(scope, work).into_iter().take(PATTERNS).filter(|_| is_wasteful) {
            let mut repack = alone.clone();
            let mut next = vec![first];
            while let Some(grown) = next.iter().take(PATTERNS).find_map(|&it| self.grow(scope, &repack, it, work)) {
                proposals.extend(self.complete(scope, grown.clone(), work));
                next = grown.patterns_for(scope, work);
                repack = grown;
            }
        }
        proposals
            .into_iter()
            .max_by(|a, b| a.skip_reason.is_none().cmp(&b.skip_reason.is_none()).then(a.gain.total_cmp(&b.gain)))
    }

    /// Adds a host of a pattern, with displaced nodes as far as they go and then with those of more hosts.
    fn grow<'a>(
        &self,
        scope: &mut Scope<'a>,
        repack: &Candidate<'a>,
        pattern: usize,
        work: &mut Work,
    ) -> Option<Candidate<'a>> {
        let mut repack = repack.clone();
        let mut nodes = Vec::<&Node>::new();
        let stay = repack.nodes().map(|node| node.stay).fold(f64::INFINITY, f64::min);
        let mut kinds = scope.wanted.get(pattern)?.0.kinds.clone();
        // A donor must not be chosen that clashes with a displaced node which has yet to be seated.
        kinds.sort_by_key(|&kind| repack.displaced.iter().all(|node| node.kind.id != kind));
        for kind in kinds {
            let goes_with_others = |node: &Node| nodes.iter().all(|other| !other.clashes_with(node));
            if let Some(at) = repack.displaced.iter().position(|node| node.kind.id == kind && goes_with_others(node)) {
                nodes.push(repack.displaced.swap_remove(at));
                continue;
            }
            let will_do = |host: &Host, node: &Node| {
                goes_with_others(node)
                    && repack.emptied.iter().all(|other| other.id != host.id)
                    && host.nodes.iter().all(|node| self.may_move(node, repack.nodes()))
            };
            let (host, node) = scope.supply.donor(kind, stay, will_do, work)?;
            repack.emptied.push(host);
            repack.displaced.extend(host.nodes.iter().filter(|other| other.id != node.id));
            nodes.push(node);
        }
        repack.bins.push(Bin::of(scope.partition.flavors, nodes)?);
        repack.patterns.push(pattern);
        (repack.patterns.len() == 1 || repack.emptied.len() <= MOST_HOSTS).then_some(repack)
    }

    /// Whether a node's cluster lets it move, in addition to the nodes of `besides`.
    fn may_move<'a>(&self, node: &Node, besides: impl Iterator<Item = &'a Node>) -> bool {
        let peers = besides.filter(|other| other.cluster.id == node.cluster.id && other.id != node.id).count();
        self.moving.get(&node.cluster.id).unwrap_or(&0) + peers < node.cluster.most_moves
    }

    /// Places the nodes that are still displaced, and judges the whole if it saves anything.
    fn complete<'a>(&self, scope: &mut Scope<'a>, mut repack: Candidate<'a>, work: &mut Work) -> Option<Proposal<'a>> {
        let mut rooms =
            Vec::from_iter(repack.displaced.iter().flat_map(|it| scope.supply.rooms(it, &repack.emptied, work)));
        let mut seen = BTreeSet::new();
        rooms.retain(|host| seen.insert(host.id));
        repack.bins.extend(rooms.into_iter().map(Bin::in_room));
        let price: f64 = repack.emptied.iter().map(|host| host.price).sum();
        repack.bins = place(scope.partition, repack.bins, &repack.displaced, price * (1.0 - NEGLIGIBLE), work)?;
        let saving = price - repack.bins.iter().map(|bin| bin.price(scope.partition.flavors)).sum::<f64>();

        // The saving ends when one of a few nodes leaves. On a host with many, one more or less makes no difference.
        let hosts =
            repack.bins.iter().filter_map(|bin| if let Place::Room(host) = bin.place { Some(host.stay) } else { None });
        let stays = Vec::from_iter(repack.nodes().map(|node| node.stay).chain(hosts));
        let stay = stays.len() as f64 / stays.iter().map(|stay| stay.recip()).sum::<f64>() / stays.len().min(4) as f64;
        let overlap = repack.nodes().map(|node| node.cluster.overlap).fold(0.0, f64::max);
        let Budget { moves_left, most, move_penalty } = self.budget;
        let moves = repack.nodes().count() as f64;
        let gain = saving * stay - price * overlap - moves * move_penalty * most / moves_left.max(most / 50.0);
        let skip_reason = match repack.nodes().find(|node| !self.may_move(node, repack.nodes())) {
            _ if saving * stay <= price * overlap + moves * move_penalty => Some(SkipReason::DoesNotRepay),
            _ if gain <= 0.0 || moves_left < moves.min(most) => Some(SkipReason::Budget),
            busy => busy.map(|node| SkipReason::Busy(node.cluster.id)),
        };
        Some(Proposal { repack, saving, gain, skip_reason })
    }

    fn accept(&mut self, scope: &mut Scope, Proposal { repack, saving, .. }: Proposal) {
        for node in repack.nodes() {
            *self.moving.entry(node.cluster.id).or_default() += 1;
            self.budget.moves_left -= 1.0;
        }
        for &pattern in &repack.patterns {
            scope.wanted.get_mut(pattern).into_iter().for_each(|(_, hosts)| *hosts -= 1.0);
        }
        let mut loads = Vec::new();
        for bin in &repack.bins {
            let destination = match bin.place {
                Place::New(flavor) => Destination::New(flavor),
                Place::Room(host) => {
                    scope.supply.take(host);
                    Destination::Host(host.id)
                }
            };
            loads.push((destination, bin.nodes.iter().map(|node| node.id).collect()));
        }
        repack.emptied.iter().for_each(|host| scope.supply.take(host));
        self.plan.repacks.push(Repack { emptied: repack.emptied.iter().map(|host| host.id).collect(), loads, saving });
    }
}

impl<'a> Candidate<'a> {
    fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.emptied.iter().flat_map(|host| &host.nodes)
    }

    /// The patterns that are wanted and could take a displaced node, those that could take the most first.
    fn patterns_for(&self, scope: &Scope, work: &mut Work) -> Vec<usize> {
        work.spend(1 + scope.wanted.len() * self.displaced.len() / 8);
        let rated = scope.wanted.iter().enumerate().filter_map(|(position, (pattern, hosts))| {
            let taken = self.displaced.iter().filter(|node| pattern.kinds.contains(&node.kind.id)).count();
            let hosts = hosts - self.patterns.iter().filter(|&&it| it == position).count() as f64;
            (taken > 0 && hosts > 0.01).then_some((taken, hosts, position))
        });
        let mut rated = Vec::from_iter(rated);
        rated.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        rated.into_iter().map(|(.., position)| position).collect()
    }
}

/// What is on a host, on the cheapest flavor for it. The fleet thus remembers the patterns that earlier plans found.
fn pattern_of(partition: &Partition, host: &Host) -> Option<Pattern> {
    let shared = Some(&host.nodes).filter(|nodes| nodes.len() > 1)?;
    let Place::New(flavor) = Bin::of(partition.flavors, shared.iter().collect())?.place else { return None };
    let mut kinds = Vec::from_iter(shared.iter().map(|node| node.kind.id));
    kinds.sort_unstable();
    Some(Pattern { flavor, kinds })
}
