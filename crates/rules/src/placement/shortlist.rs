//! Drawing hosts from the zone's index, best first, until more could not improve a cluster's spread.

use std::collections::{BTreeMap, BTreeSet};

use terms::{FailureDomain, Hostname, Spread, Switch};
use zone::{Envelope, Offer, Search, Shelf, Site, Slot, Tags};

use super::score::{best_score, storage_rank};
use super::{Demand, Footprint, Placeable};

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
    let mut list = Shortlist {
        demand,
        footprint,
        needed,
        candidates: Vec::new(),
        names: BTreeSet::new(),
        domains: BTreeMap::new(),
        ideal: footprint.clone(),
        ideal_count: 0,
        wanted_tags: Tags::of_labels(demand.labels) | Tags::EVERY_DOMAIN,
    };
    let mut search = list.search();
    while list.ideal_count < needed
        && let Some(offer) = search.next(|envelope| list.cost(envelope))
    {
        if !demand.is_spare(&offer.host) {
            list.consider(offer);
        }
    }
    if demand.is_repair && list.ideal_count < needed {
        let mut spares = Search::default();
        list.add_offers(&mut spares, demand.spares.iter().copied());
        while let Some(offer) = spares.next(|_| None) {
            list.consider(offer);
        }
    }
    list.candidates
}

struct Shortlist<'d, 'a> {
    demand: &'d Demand<'a>,
    footprint: &'d Footprint<'a>,
    needed: usize,
    candidates: Vec<Candidate<'a>>,
    /// Two pools may offer the same name, and only one node can have it.
    names: BTreeSet<Hostname>,
    domains: BTreeMap<Option<&'a FailureDomain>, Supply<'a>>,
    /// The footprint with the candidates that have both a domain and a switch to themselves. No host can beat those.
    ideal: Footprint<'a>,
    ideal_count: usize,
    /// The labels that hosts must have, and the domains that are still worth a look.
    wanted_tags: Tags,
}

/// The candidates in one failure domain.
#[derive(Default)]
struct Supply<'a> {
    hosts: usize,
    switches: BTreeSet<&'a Switch>,
    /// Those on a switch that neither the cluster nor an earlier candidate here has.
    apart: usize,
}

/// Where hosts are bought, an empty one is a spare, since it can be given back. One that is yet to come means a wait.
fn tier(demand: &Demand, shelf: &Shelf, is_spare: bool) -> u8 {
    let is_spare = is_spare || (shelf.vacant && demand.zone.settings().is_dynamic());
    4 * u8::from(shelf.arriving) + 2 * u8::from(is_spare) + u8::from(shelf.reserved_to.is_none())
}

fn rank(demand: &Demand, shelf: &Shelf) -> u8 {
    4 * tier(demand, shelf, false) + storage_rank(&shelf.hardware)
}

impl<'a> Shortlist<'_, 'a> {
    fn search(&self) -> Search<'a> {
        let (Demand { zone, cluster, .. }, alone) = (self.demand, self.demand.exclusivity.alone);
        let mut search = Search::default();
        if let Some(host) = self.demand.host {
            self.add_offers(&mut search, [host]);
            return search;
        }
        for audience in self.demand.audiences() {
            for (shelf, stock) in zone.stocks_for(&audience) {
                if (shelf.vacant || !alone) && self.demand.shelf_obstacle(&audience, shelf).is_none() {
                    search.add_stock(rank(self.demand, shelf), stock);
                }
            }
        }
        if alone {
            // A host that is not vacant will do only if nobody else is there, and those are quicker found from our side.
            let own: BTreeSet<_> = zone.nodes_of(&cluster.owner).filter_map(|node| node.parent.as_ref()).collect();
            self.add_offers(&mut search, own);
        }
        search
    }

    fn add_offers(&self, search: &mut Search<'a>, hosts: impl IntoIterator<Item = &'a Hostname>) {
        for offer in hosts.into_iter().filter_map(|host| self.demand.zone.offer(host)) {
            if self.demand.shelf_obstacle(&offer.audience, &offer.shelf).is_none() {
                search.add_offer(rank(self.demand, &offer.shelf), offer, |envelope| self.cost(envelope));
            }
        }
    }

    fn cost(&self, envelope: &Envelope) -> Option<i64> {
        envelope.tags.may_have(self.wanted_tags).then(|| best_score(envelope, self.demand.wanted()))?
    }

    fn consider(&mut self, offer: &'a Offer) {
        let (site, demand) = (&*offer.host.site, self.demand);
        let supply = self.domains.entry(site.failure_domain.as_ref()).or_default();
        let is_apart =
            !self.footprint.has_switch_of(site) && site.switch.as_ref().is_none_or(|it| !supply.switches.contains(it));
        let is_superfluous = if is_apart { supply.apart } else { supply.hosts } >= self.needed;
        if is_superfluous || demand.host_obstacle(offer, self.footprint).is_some() {
            return;
        }
        let Some(slot) = demand.zone.free_slots(&offer.host).find(|slot| !self.names.contains(&slot.hostname)) else {
            return;
        };
        self.names.insert(slot.hostname.clone());
        self.candidates.push(Candidate { offer, slot, tier: tier(demand, &offer.shelf, demand.is_spare(&offer.host)) });

        supply.hosts += 1;
        supply.switches.extend(&site.switch);
        supply.apart += usize::from(is_apart);
        let has_enough = is_apart && supply.apart == self.needed;
        if demand.spread != Spread::PerGroup && self.ideal.crowding(site) == (0, false) {
            self.ideal.add(site);
            self.ideal_count += 1;
        }
        if has_enough && self.ideal_count < self.needed {
            self.wanted_tags = Tags::of_labels(demand.labels) | self.domains_in_want();
        }
    }

    fn domains_in_want(&self) -> Tags {
        let mut tags = Tags::default();
        for domain in std::iter::once(None).chain(self.demand.zone.failure_domains().map(Some)) {
            if self.domains.get(&domain).is_none_or(|supply| supply.apart < self.needed) {
                tags = tags | Tags::of_domain(domain);
            }
            if tags | Tags::of_domain(None) == Tags::EVERY_DOMAIN {
                break;
            }
        }
        tags
    }
}
