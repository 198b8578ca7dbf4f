//! All offers, arranged for placement.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use terms::{FailureDomain, Hostname};

use super::offer::{Audience, Offer, Shelf, SpareRoom};
use super::stock::Stock;
use super::{recount, replace};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Market {
    /// By audience first, so that a request never looks at the hosts that are kept for others.
    stocks: OrdMap<Audience, OrdMap<Shelf, Stock>>,
    spares: OrdSet<(SpareRoom, Hostname)>,
    pub(crate) idle: OrdSet<Hostname>,
    /// The number of hosts in service in each.
    domains: OrdMap<FailureDomain, usize>,
}

impl Market {
    pub(crate) fn stocks(&self) -> impl Iterator<Item = (&Audience, &Shelf, &Stock)> {
        let audiences = self.stocks.iter();
        audiences.flat_map(|(audience, shelves)| shelves.iter().map(move |(shelf, stock)| (audience, shelf, stock)))
    }

    pub(crate) fn stocks_for<'a>(
        &'a self,
        audience: &Audience,
    ) -> impl Iterator<Item = (&'a Shelf, &'a Stock)> + use<'a> {
        self.stocks.get(audience).into_iter().flatten()
    }

    pub(crate) fn domains(&self) -> impl Iterator<Item = &FailureDomain> {
        self.domains.keys()
    }

    /// The hosts that could be spares, best first.
    pub(crate) fn roomiest(&self) -> impl Iterator<Item = &Hostname> {
        self.spares.iter().rev().map(|(_, hostname)| hostname)
    }

    pub(super) fn update(&mut self, before: Option<&Arc<Offer>>, after: Option<&Arc<Offer>>) {
        if let Some(offer) = before {
            self.withdraw(offer);
        }
        if let Some(offer) = after {
            let shelves = self.stocks.entry(offer.audience.clone()).or_default();
            shelves.entry(offer.shelf.clone()).or_default().insert(offer.clone());
        }

        replace(&mut self.spares, [before, after].map(|offer| Some((offer?.as_spare?, offer?.host.hostname.clone()))));
        let idle = [before, after].map(|offer| offer.filter(|offer| offer.is_idle()));
        replace(&mut self.idle, idle.map(|offer| Some(offer?.host.hostname.clone())));

        let in_service = [before, after].map(|offer| offer.filter(|offer| offer.shelf.is_in_service()));
        let [old, new] = in_service.map(|offer| offer?.host.site.failure_domain.as_ref());
        if old != new {
            recount(&mut self.domains, old, new);
        }
    }

    fn withdraw(&mut self, offer: &Offer) {
        let Some(shelves) = self.stocks.get_mut(&offer.audience) else { return };
        let Some(stock) = shelves.get_mut(&offer.shelf) else { return };
        stock.remove(offer);
        if stock.hosts() == 0 {
            shelves.remove(&offer.shelf);
        }
        if shelves.is_empty() {
            self.stocks.remove(&offer.audience);
        }
    }
}
