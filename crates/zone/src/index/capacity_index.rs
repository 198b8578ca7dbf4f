//! Finding the best host without looking at them all.
//!
//! A capacity index is a search tree of offers, in an order that keeps similar rooms together. Each branch knows the
//! least and the most room below it, which bounds how good a host there can be, so a best-first search opens only the
//! branches that might hold the next answer. The cost function is the caller's: the tree knows nothing of packing.
//!
//! The tree is a treap whose priorities are hashes of hostnames. Its shape thus depends on its contents alone, and is
//! balanced whatever the order of insertion. Branches are shared between snapshots and copied when written.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use super::offer::{Offer, Tags, hash};
use crate::{Amounts, Dimension};

/// The offers of hosts that are alike in all but room, place and labels.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CapacityIndex(Link);

type Link = Option<Arc<Branch>>;

#[derive(Clone, PartialEq, Eq)]
struct Branch {
    envelope: Envelope,
    hosts: u32,
    priority: u64,
    offer: Arc<Offer>,
    earlier: Link,
    later: Link,
}

/// Bounds on the offers in a branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Envelope {
    pub least: Amounts,
    pub most: Amounts,
    pub tags: Tags,
}

impl Envelope {
    #[inline]
    pub fn of(offer: &Offer) -> Self {
        Self { least: offer.room, most: offer.room, tags: offer.tags }
    }
}

impl CapacityIndex {
    pub fn hosts(&self) -> usize {
        self.0.as_ref().map_or(0, |root| root.hosts as usize)
    }

    /// Counts the hosts that lack room for `wanted`, each under the first dimension in which it is short.
    pub fn count_shortages(&self, wanted: &Amounts, counts: &mut BTreeMap<Dimension, usize>) {
        let mut open: Vec<&Branch> = self.0.as_deref().into_iter().collect();
        while let Some(branch) = open.pop() {
            let Some(dimension) = branch.envelope.least.first_short_of(wanted) else { continue };
            if branch.envelope.most.first_short_of(wanted) == Some(dimension) {
                *counts.entry(dimension).or_default() += branch.hosts as usize;
                continue;
            }
            if let Some(dimension) = branch.offer.room.first_short_of(wanted) {
                *counts.entry(dimension).or_default() += 1;
            }
            open.extend(branch.below());
        }
    }

    /// A fair sample of the rooms, each with the number of hosts that it stands for, which is `stride` at most.
    pub fn sample(&self, stride: usize, mut look: impl FnMut(&Amounts, usize)) {
        let mut open: Vec<&Branch> = self.0.as_deref().into_iter().collect();
        while let Some(branch) = open.pop() {
            let represents_branch = branch.hosts as usize <= stride;
            look(&branch.offer.room, if represents_branch { branch.hosts as usize } else { 1 });
            open.extend(branch.below().filter(|_| !represents_branch));
        }
    }

    pub(super) fn insert(&mut self, offer: Arc<Offer>) {
        let priority = hash(offer.host.hostname.as_str());
        let leaf = Branch { envelope: Envelope::of(&offer), hosts: 1, priority, offer, earlier: None, later: None };
        insert(&mut self.0, leaf);
    }

    pub(super) fn remove(&mut self, offer: &Offer) {
        remove(&mut self.0, offer);
    }
}

impl Branch {
    fn below(&self) -> impl Iterator<Item = &Branch> {
        [&self.earlier, &self.later].into_iter().filter_map(Option::as_deref)
    }

    fn outranks(&self, other: &Self) -> bool {
        self.priority.cmp(&other.priority).then_with(|| self.offer.precedence(&other.offer)).is_gt()
    }

    fn sum_up(&mut self) {
        (self.envelope, self.hosts) = self.below().fold((Envelope::of(&self.offer), 1), |(ours, hosts), below| {
            (ours.with(&below.envelope), hosts + below.hosts)
        });
    }
}

impl Envelope {
    fn with(self, other: &Self) -> Self {
        Self {
            least: self.least.zip(other.least, Ord::min),
            most: self.most.zip(other.most, Ord::max),
            tags: self.tags | other.tags,
        }
    }
}

fn insert(link: &mut Link, mut leaf: Branch) {
    match link {
        Some(branch) if branch.outranks(&leaf) => {
            let branch = Arc::make_mut(branch);
            branch.envelope = branch.envelope.with(&leaf.envelope);
            branch.hosts += 1;
            let is_earlier = leaf.offer.precedence(&branch.offer).is_lt();
            insert(if is_earlier { &mut branch.earlier } else { &mut branch.later }, leaf);
        }
        _ => {
            (leaf.earlier, leaf.later) = split(link.take(), &leaf.offer);
            leaf.sum_up();
            *link = Some(Arc::new(leaf));
        }
    }
}

fn remove(link: &mut Link, offer: &Offer) {
    let Some(branch) = link.as_mut().map(Arc::make_mut) else { return };
    match offer.precedence(&branch.offer) {
        Ordering::Less => remove(&mut branch.earlier, offer),
        Ordering::Greater => remove(&mut branch.later, offer),
        Ordering::Equal => return *link = join(branch.earlier.take(), branch.later.take()),
    }
    branch.sum_up();
}

/// The offers before `pivot`, and those after it.
fn split(link: Link, pivot: &Offer) -> (Link, Link) {
    let Some(mut shared) = link else { return (None, None) };
    let branch = Arc::make_mut(&mut shared);
    let rest;
    if branch.offer.precedence(pivot).is_lt() {
        (branch.later, rest) = split(branch.later.take(), pivot);
        branch.sum_up();
        (Some(shared), rest)
    } else {
        (rest, branch.earlier) = split(branch.earlier.take(), pivot);
        branch.sum_up();
        (rest, Some(shared))
    }
}

fn join(earlier: Link, later: Link) -> Link {
    match (earlier, later) {
        (Some(mut earlier), Some(later)) if earlier.outranks(&later) => {
            let top = Arc::make_mut(&mut earlier);
            top.later = join(top.later.take(), Some(later));
            top.sum_up();
            Some(earlier)
        }
        (earlier @ Some(_), Some(mut later)) => {
            let top = Arc::make_mut(&mut later);
            top.earlier = join(earlier, top.earlier.take());
            top.sum_up();
            Some(later)
        }
        (earlier, later) => earlier.or(later),
    }
}

/// Yields the offers of several capacity indexes by rank, then by cost, then by [`Offer::precedence`].
///
/// The cost function is given an envelope, and answers with the least cost that an offer within it can have, or with
/// `None` if none there is of interest. For the envelope of one offer it must be exact. From one call of
/// [`Search::next`] to another it may lose interest in more, but must not change a cost.
#[derive(Default)]
pub struct Search<'a>(BinaryHeap<Frontier<'a>>);

struct Frontier<'a> {
    rank: u8,
    cost: i64,
    /// The offer itself, or the last one before a branch. The mark orders this entry among entries of equal cost.
    mark: Option<&'a Offer>,
    branch: Option<&'a Branch>,
}

impl<'a> Search<'a> {
    pub fn add_index(&mut self, rank: u8, capacity_index: &'a CapacityIndex) {
        if let Some(root) = capacity_index.0.as_deref() {
            self.0.push(Frontier { rank, cost: i64::MIN, mark: None, branch: Some(root) });
        }
    }

    pub fn add_offer(&mut self, rank: u8, offer: &'a Offer, cost: impl Fn(&Envelope) -> Option<i64>) {
        self.0.extend(cost(&Envelope::of(offer)).map(|cost| Frontier { rank, cost, mark: Some(offer), branch: None }));
    }

    pub fn next(&mut self, cost: impl Fn(&Envelope) -> Option<i64>) -> Option<&'a Offer> {
        loop {
            let Frontier { rank, mark, branch, .. } = self.0.pop()?;
            let Some(branch) = branch else { return mark };
            self.add_offer(rank, &branch.offer, &cost);
            for (mark, below) in [(mark, &branch.earlier), (Some(&*branch.offer), &branch.later)] {
                if let Some(below) = below.as_deref()
                    && let Some(cost) = cost(&below.envelope)
                {
                    self.0.push(Frontier { rank, cost, mark, branch: Some(below) });
                }
            }
        }
    }
}

impl Ord for Frontier<'_> {
    /// The order is reversed, since the heap yields its greatest entry.
    fn cmp(&self, other: &Self) -> Ordering {
        let by_mark = || match (self.mark, other.mark) {
            (Some(ours), Some(theirs)) => ours.precedence(theirs),
            (ours, theirs) => ours.is_some().cmp(&theirs.is_some()),
        };
        let order = (self.rank, self.cost).cmp(&(other.rank, other.cost));
        order.then_with(by_mark).then(self.branch.is_some().cmp(&other.branch.is_some())).reverse()
    }
}

impl PartialOrd for Frontier<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Frontier<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Frontier<'_> {}
