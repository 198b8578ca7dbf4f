//! Spreading a cluster over failure domains and switches.
//!
//! A host whose domain or switch is unknown counts as having one to itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use types::{FailureDomain, Switch};
use zone::Site;

use super::{GroupDomains, Homes};

/// A host for a new node, or a node that could stay.
pub(crate) trait Placeable<'a> {
    /// The preferences that outrank spreading. Lower is better.
    fn tier(&self) -> u8;
    fn site(&self) -> Option<&'a Site>;

    fn domain(&self) -> Option<&'a FailureDomain> {
        self.site()?.failure_domain.as_ref()
    }
}

/// Counts how often each key occurs, such as the nodes in each failure domain.
pub(crate) fn count_each<K: Ord>(keys: impl Iterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

/// Where a cluster's nodes are.
#[derive(Debug, Clone, Default)]
pub(crate) struct Footprint<'a> {
    domains: BTreeMap<&'a FailureDomain, u32>,
    switches: BTreeSet<&'a Switch>,
}

/// The options in one domain by tier, whether their switch is known to be taken, and position.
type Queue = BinaryHeap<Reverse<(u8, bool, usize)>>;

impl<'a> Footprint<'a> {
    pub(crate) fn of(sites: impl Iterator<Item = &'a Site>) -> Self {
        let mut footprint = Self::default();
        sites.for_each(|site| footprint.add(site));
        footprint
    }

    pub(crate) fn add(&mut self, site: &'a Site) {
        if let Some(domain) = &site.failure_domain {
            *self.domains.entry(domain).or_default() += 1;
        }
        self.switches.extend(&site.switch);
    }

    pub(crate) fn nodes_in(&self, domain: Option<&FailureDomain>) -> u32 {
        domain.and_then(|domain| self.domains.get(domain)).copied().unwrap_or(0)
    }

    pub(crate) fn has_switch_of(&self, site: &Site) -> bool {
        site.switch.as_ref().is_some_and(|switch| self.switches.contains(switch))
    }

    /// How crowded one more node would be at a site: the cluster's nodes in its domain, and whether one shares its
    /// switch. Less is better.
    pub(crate) fn crowding(&self, site: &Site) -> (u32, bool) {
        (self.nodes_in(site.failure_domain.as_ref()), self.has_switch_of(site))
    }

    /// Takes up to `count` options, each time the best by tier, then crowding, then the order given.
    ///
    /// Taking an option can only make the others worse. So an option is ranked again when it comes to the top, and a
    /// whole domain falls back at once, which keeps a cluster of thousands from costing the square of its size.
    pub(crate) fn take_best<T: Placeable<'a>>(&mut self, options: Vec<T>, count: usize, limit: Option<u32>) -> Vec<T> {
        let mut queues = BTreeMap::<_, Queue>::new();
        for (position, option) in options.iter().enumerate() {
            queues.entry(option.domain()).or_default().push(Reverse((option.tier(), false, position)));
        }
        let mut options: Vec<_> = options.into_iter().map(Some).collect();
        let mut leaders: BinaryHeap<_> = queues.keys().map(|&domain| Reverse(((0, 0, false, 0), domain))).collect();
        let mut taken = Vec::new();
        while taken.len() < count
            && let Some(Reverse((queued_rank, domain))) = leaders.pop()
        {
            let nodes = self.nodes_in(domain);
            let Some(queue) = queues.get_mut(&domain).filter(|_| limit.is_none_or(|limit| nodes < limit)) else {
                continue;
            };
            let Some((tier, shares_switch, position)) = self.top_of(queue, &options) else { continue };
            let rank = (tier, nodes, shares_switch, position);
            if rank == queued_rank
                && let Some(option) = options.get_mut(position).and_then(Option::take)
            {
                queue.pop();
                option.site().inspect(|&site| self.add(site));
                taken.push(option);
            }
            leaders.push(Reverse((rank, domain)));
        }
        taken
    }

    /// Returns the best option in a queue, after requeueing the options whose switch has been taken since they were
    /// queued.
    fn top_of<T: Placeable<'a>>(&self, queue: &mut Queue, options: &[Option<T>]) -> Option<(u8, bool, usize)> {
        loop {
            let mut top = queue.peek_mut()?;
            let Reverse((tier, shares_switch, position)) = *top;
            let site = options.get(position).and_then(|option| option.as_ref()?.site());
            if shares_switch || !site.is_some_and(|site| self.has_switch_of(site)) {
                return Some((tier, shares_switch, position));
            }
            *top = Reverse((tier, true, position));
        }
    }

    /// Takes an option for each entry of `groups`, from its group's domain as far as that has any, and returns the
    /// options in the same order. The rest come from other domains, unless they can be bought.
    pub(super) fn take_by_group<T: Placeable<'a>>(
        &mut self,
        options: Vec<T>,
        groups: &[u32],
        mut homes: Homes<'a>,
        can_buy: bool,
    ) -> Vec<Option<T>> {
        let mut supply = BTreeMap::<_, Vec<_>>::new();
        for (position, option) in options.into_iter().enumerate() {
            supply.entry(option.domain()).or_default().push(Ranked(position, option));
        }
        let mut places = Vec::new();
        for members in groups.chunk_by(|a, b| a == b) {
            let Some(&group) = members.first() else { continue };
            let home = homes.get(&group).copied().or_else(|| {
                let groups_in = |domain| homes.values().filter(|&&home| home == domain).count();
                let rated = supply.iter().filter_map(|(&domain, options)| {
                    Some(((options.len() < members.len(), groups_in(domain?), options.first()?.0), domain?))
                });
                rated.min().map(|(_, domain)| domain)
            });
            homes.extend(home.map(|home| (group, home)));
            let mut taken = Vec::new();
            if let Some(options) = home.and_then(|home| supply.get_mut(&Some(home))) {
                let chosen = self.take_best(options.iter().collect(), members.len(), None);
                let chosen: BTreeSet<_> = chosen.into_iter().map(|option| option.0).collect();
                taken.extend(options.extract_if(.., |option| chosen.contains(&option.0)).map(Some));
            }
            taken.resize_with(members.len(), || None);
            places.extend(taken);
        }
        let mut rest: Vec<_> = supply.into_values().flatten().collect();
        rest.sort_by_key(|option| option.0);
        let unfilled = places.iter().filter(|place| place.is_none() && !can_buy).count();
        let mut elsewhere = self.take_best(rest, unfilled, None).into_iter();
        places.into_iter().map(|place| Some(place.or_else(|| elsewhere.next())?.1)).collect()
    }
}

/// Finds each group's home, which is the domain that has most of its nodes. Each of `groups` without a home gets the
/// domain in `for_sale` that is home to the fewest groups.
pub(crate) fn homes_of_groups<'a>(
    present: &GroupDomains<'a>,
    groups: &[u32],
    for_sale: &'a [FailureDomain],
) -> Homes<'a> {
    let mut by_size: Vec<_> = present.iter().collect();
    by_size.sort_by_key(|&(_, nodes)| nodes);
    let mut homes: Homes = by_size.into_iter().map(|(&(group, domain), _)| (group, domain)).collect();
    for &group in groups {
        let groups_in = |domain: &&FailureDomain| homes.values().filter(|&home| home == domain).count();
        if !homes.contains_key(&group) {
            homes.extend(for_sale.iter().min_by_key(groups_in).map(|domain| (group, domain)));
        }
    }
    homes
}

/// An option that remembers its place in the order of preference.
struct Ranked<T>(usize, T);

impl<'a, T: Placeable<'a>> Placeable<'a> for Ranked<T> {
    fn tier(&self) -> u8 {
        self.1.tier()
    }

    fn site(&self) -> Option<&'a Site> {
        self.1.site()
    }
}

impl<'a, T: Placeable<'a>> Placeable<'a> for &T {
    fn tier(&self) -> u8 {
        T::tier(self)
    }

    fn site(&self) -> Option<&'a Site> {
        T::site(self)
    }
}
