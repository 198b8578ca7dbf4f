//! Drawing hosts from the zone's index, best first, until more could not improve a cluster's spread.

use std::collections::{BTreeMap, BTreeSet};

use types::{FailureDomain, Hostname, Spread, Switch};
use zone::{Amounts, Envelope, HostClass, Offer, Search, Site, Slot, Tags};

use super::score::{Slots, best_score, storage_rank};
use super::{Demand, Exclusivity, Footprint, Placeable};

/// After about this many hosts that are too expensive, the search looks only at spare capacity. The remaining hosts can
/// be bought.
const EXPENSIVE_HOSTS: usize = 32;

/// This many of the tightest rooms are compared by the slots that they would lose. No bound finds the best of all rooms
/// quickly.
const ROOMS: usize = 16;

/// With this many failure domains, a cluster mostly has one for each node, which ends the search early.
const MANY_DOMAINS: usize = 64;

/// A host that can take a node, and the name and addresses that the node would get.
pub(crate) struct Candidate<'a> {
    pub(crate) offer: &'a Offer,
    pub(crate) slot: Slot,
    tier: u8,
}

impl<'a> Placeable<'a> for Candidate<'a> {
    fn tier(&self) -> u8 {
        self.tier
    }

    fn site(&self) -> Option<&'a Site> {
        Some(&self.offer.host.site)
    }
}

/// Hosts that can take a node, best first, among which are the best `needed` however they are spread.
pub(super) fn shortlist<'a>(demand: &Demand<'a>, footprint: &Footprint<'a>, needed: usize) -> Vec<Candidate<'a>> {
    // Where every domain can take its even share, no more need be drawn from any.
    let even = even_level(demand, footprint, needed).map(|level| draw(demand, footprint, needed, level));
    even.filter(Shortlist::is_even).unwrap_or_else(|| draw(demand, footprint, needed, u32::MAX)).candidates
}

/// The most nodes that a domain would have, were the new ones spread over all domains.
fn even_level(demand: &Demand, footprint: &Footprint, needed: usize) -> Option<u32> {
    let present =
        Vec::from_iter(demand.zone.failure_domains().take(MANY_DOMAINS).map(|it| footprint.nodes_in(Some(it))));
    let tenancies = demand.tenancies();
    let mut indexes = tenancies.iter().flat_map(|it| demand.zone.capacity_indexes_for(it));
    let has_reserved = indexes.any(|(class, _)| class.reserved_to.is_some());
    let is_worth_a_try = (2..MANY_DOMAINS).contains(&present.len())
        && demand.spread != Spread::PerGroup
        && demand.sharing_limit.is_none()
        && !has_reserved;
    let is_enough =
        |level: &u32| present.iter().map(|&nodes| level.saturating_sub(nodes) as usize).sum::<usize>() >= needed;
    (1..u32::MAX).take_while(|_| is_worth_a_try && demand.host.is_none()).find(is_enough)
}

/// Draws from each domain as many hosts as would bring the cluster's nodes there up to `level`.
fn draw<'d, 'a>(demand: &'d Demand<'a>, footprint: &'d Footprint<'a>, needed: usize, level: u32) -> Shortlist<'d, 'a> {
    let mut list = Shortlist {
        demand,
        footprint,
        needed,
        level,
        candidates: Vec::new(),
        names: BTreeSet::new(),
        domains: BTreeMap::new(),
        ideal: footprint.clone(),
        ideal_count: 0,
        wanted_tags: Tags::of_labels(demand.labels) | Tags::EVERY_DOMAIN,
        favourites: Vec::new(),
    };
    if !demand.zone.settings().is_dynamic() && demand.host.is_none() {
        list.favourites = list.best_rooms();
    }
    let mut search = list.search(false);
    let mut too_expensive = 0;
    let most_too_expensive = EXPENSIVE_HOSTS + 2 * needed;
    while list.ideal_count < needed
        && too_expensive < most_too_expensive
        && let Some(offer) = search.next(|envelope| list.cost(envelope))
    {
        if demand.sharing_limit.as_ref().is_some_and(|limit| !limit.accepts(demand.zone, offer)) {
            too_expensive += 1;
        } else if !demand.is_spare(&offer.host) {
            list.consider(offer);
        }
    }
    if let Some(sharing_limit) = demand.sharing_limit.as_ref().filter(|_| too_expensive == most_too_expensive) {
        let mut seen = BTreeSet::from_iter(list.candidates.iter().map(|it| &it.offer.host.hostname));
        let mut ready = list.search(true);
        let hosts = sharing_limit.ready.iter().filter_map(|host| Some(&demand.zone.node(host)?.hostname));
        list.add_offers(&mut ready, hosts);
        while list.ideal_count < needed
            && let Some(offer) = ready.next(|envelope| list.cost(envelope))
        {
            if seen.insert(&offer.host.hostname) && sharing_limit.accepts(demand.zone, offer) {
                list.consider(offer);
            }
        }
    }
    if demand.is_repair && list.ideal_count < needed {
        let mut spares = Search::default();
        list.add_offers(&mut spares, demand.spares.iter().copied());
        while let Some(offer) = spares.next(|_| None) {
            list.consider(offer);
        }
    }
    list
}

struct Shortlist<'d, 'a> {
    demand: &'d Demand<'a>,
    footprint: &'d Footprint<'a>,
    needed: usize,
    level: u32,
    candidates: Vec<Candidate<'a>>,
    /// Two pools may offer the same name, and only one node can have it.
    names: BTreeSet<Hostname>,
    domains: BTreeMap<Option<&'a FailureDomain>, Supply<'a>>,
    /// The footprint with the candidates that have both a domain and a switch to themselves. No host can beat those
    /// candidates.
    ideal: Footprint<'a>,
    ideal_count: usize,
    /// The labels that hosts must have, and the domains that are still worth a look.
    wanted_tags: Tags,
    /// The rooms that come before all others, each with its cost, the best first.
    favourites: Vec<(i64, Amounts)>,
}

/// The candidates in one failure domain.
#[derive(Default)]
struct Supply<'a> {
    hosts: usize,
    switches: BTreeSet<&'a Switch>,
    /// The number of candidates on a switch that neither the cluster nor an earlier candidate here has.
    apart: usize,
}

/// The preferences for a host that outrank spreading. Where hosts are bought, an empty host is a spare, since it can be
/// given back. A host that has yet to arrive means a wait.
fn tier(demand: &Demand, class: &HostClass, is_spare: bool) -> u8 {
    let is_spare = is_spare || (class.vacant && demand.zone.settings().is_dynamic());
    8 * u8::from(class.has_failed_starts)
        + 4 * u8::from(class.arriving)
        + 2 * u8::from(is_spare)
        + u8::from(class.reserved_to.is_none())
}

/// The tier of a host which is in service, no spare and not reserved.
const BEST_FOR_ANYONE: u8 = 1;

fn rank(demand: &Demand, class: &HostClass) -> u8 {
    4 * tier(demand, class, false) + storage_rank(&class.hardware)
}

impl<'a> Shortlist<'_, 'a> {
    fn search(&self, only_vacant: bool) -> Search<'a> {
        let Demand { zone, cluster, exclusivity: Exclusivity { alone, .. }, .. } = *self.demand;
        let mut search = Search::default();
        if let Some(host) = self.demand.host {
            self.add_offers(&mut search, [host]);
            return search;
        }
        for tenancy in self.demand.tenancies() {
            for (class, capacity_index) in zone.capacity_indexes_for(&tenancy) {
                if (class.vacant || !(alone || only_vacant)) && self.demand.class_rejection(&tenancy, class).is_none() {
                    search.add_index(rank(self.demand, class), capacity_index);
                }
            }
        }
        if alone {
            // A host that is not vacant will do only if nobody else is there, and such hosts are found faster through
            // the application's own nodes.
            let own: BTreeSet<_> = zone.nodes_of(&cluster.owner).filter_map(|node| node.parent.as_ref()).collect();
            self.add_offers(&mut search, own);
        }
        search
    }

    fn add_offers(&self, search: &mut Search<'a>, hosts: impl IntoIterator<Item = &'a Hostname>) {
        for offer in hosts.into_iter().filter_map(|host| self.demand.zone.offer(host)) {
            if self.demand.class_rejection(&offer.tenancy, &offer.class).is_none() {
                search.add_offer(rank(self.demand, &offer.class), offer, |envelope| self.cost(envelope));
            }
        }
    }

    fn cost(&self, envelope: &Envelope) -> Option<i64> {
        let score = envelope.tags.may_have(self.wanted_tags).then(|| best_score(envelope, self.demand.wanted()))??;
        let is_within = |room: &Amounts| envelope.most.covers(room) && room.covers(&envelope.least);
        Some(self.favourites.iter().find(|(_, room)| is_within(room)).map_or(score, |&(cost, _)| cost))
    }

    /// Ranks the tightest rooms by the slots that they would lose. A fleet that cannot grow must keep room for what
    /// comes next, which matters more than a tight fit.
    fn best_rooms(&self) -> Vec<(i64, Amounts)> {
        let mut search = self.search(false);
        let mut rooms = Vec::new();
        let wanted = self.demand.wanted();
        while rooms.len() < ROOMS
            && let Some(offer) = search.next(|envelope| {
                let is_known = envelope.least == envelope.most && rooms.contains(&envelope.least);
                self.cost(envelope).filter(|_| !is_known)
            })
        {
            if !rooms.contains(&offer.room) {
                rooms.push(offer.room);
            }
        }
        let slots = Slots::of(self.demand.zone);
        rooms.sort_by_cached_key(|&room| (slots.loss(room, wanted), super::leftover_score(room - wanted)));
        (-(ROOMS as i64)..).zip(rooms).collect()
    }

    fn consider(&mut self, offer: &'a Offer) {
        let site = &*offer.host.site;
        let demand = self.demand;
        let share = self.share_of(site.failure_domain.as_ref());
        let supply = self.domains.entry(site.failure_domain.as_ref()).or_default();
        let is_apart =
            !self.footprint.has_switch_of(site) && site.switch.as_ref().is_none_or(|it| !supply.switches.contains(it));
        let is_superfluous = if is_apart { supply.apart } else { supply.hosts } >= share;
        let is_promised = || demand.zone.memory().repacks.of(&offer.host.hostname).is_some();
        let is_last_resort = demand.is_selective && (offer.class.has_failed_starts || is_promised());
        if is_superfluous || is_last_resort || demand.host_rejection(offer, self.footprint).is_some() {
            return;
        }
        let Some(slot) = demand.zone.free_slots(&offer.host).find(|slot| !self.names.contains(&slot.hostname)) else {
            return;
        };
        self.names.insert(slot.hostname.clone());
        self.candidates.push(Candidate { offer, slot, tier: tier(demand, &offer.class, demand.is_spare(&offer.host)) });

        supply.hosts += 1;
        supply.switches.extend(&site.switch);
        supply.apart += usize::from(is_apart);
        let has_enough = is_apart && supply.apart == share;
        if demand.spread != Spread::PerGroup && self.ideal.crowding(site) == (0, false) {
            self.ideal.add(site);
            self.ideal_count += 1;
        }
        if has_enough && self.ideal_count < self.needed {
            self.wanted_tags = Tags::of_labels(demand.labels) | self.wanted_domains();
        }
    }

    /// How many hosts are wanted of a domain.
    fn share_of(&self, domain: Option<&'a FailureDomain>) -> usize {
        let below_level = || self.level.saturating_sub(self.footprint.nodes_in(domain)) as usize;
        domain.map_or(self.needed, |_| self.needed.min(below_level()))
    }

    fn has_share(&self, domain: Option<&'a FailureDomain>) -> bool {
        self.domains.get(&domain).map_or(0, |supply| supply.apart) >= self.share_of(domain)
    }

    /// Whether no host that was passed over for its domain's sake could be better, as one of a better tier could.
    fn is_even(&self) -> bool {
        let is_filled =
            self.ideal_count >= self.needed || self.demand.zone.failure_domains().all(|it| self.has_share(Some(it)));
        let on_own_switches = self.domains.values().flat_map(|supply| &supply.switches).collect::<BTreeSet<_>>().len()
            == self.domains.values().map(|supply| supply.switches.len()).sum::<usize>();
        is_filled && on_own_switches && self.candidates.iter().all(|it| it.tier == BEST_FOR_ANYONE)
    }

    fn wanted_domains(&self) -> Tags {
        let mut tags = Tags::default();
        for domain in std::iter::once(None).chain(self.demand.zone.failure_domains().map(Some)) {
            if !self.has_share(domain) {
                tags = tags | Tags::of_domain(domain);
            }
            if tags | Tags::of_domain(None) == Tags::EVERY_DOMAIN {
                break;
            }
        }
        tags
    }
}
