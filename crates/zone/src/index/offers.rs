//! All offers, arranged for placement.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::{FailureDomain, Hostname};

use super::capacity_index::CapacityIndex;
use super::offer::{HostClass, Offer, SpareRoom, Tenancy};
use super::{recount, replace};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Offers {
    /// The indexes are keyed by tenancy first, so that a request never looks at the hosts that are kept for others.
    pub(crate) capacity_indexes: OrdMap<Tenancy, OrdMap<HostClass, CapacityIndex>>,
    /// The hosts that could be spares. The best is the last.
    pub(crate) spares: OrdSet<(SpareRoom, Hostname)>,
    pub(crate) idle: OrdSet<Hostname>,
    /// The number of hosts in service in each failure domain.
    pub(crate) domains: OrdMap<FailureDomain, usize>,
}

impl Offers {
    pub(super) fn update(&mut self, before: Option<&Arc<Offer>>, after: Option<&Arc<Offer>>) {
        if let Some(offer) = before {
            self.withdraw(offer);
        }
        if let Some(offer) = after {
            let classes = self.capacity_indexes.entry(offer.tenancy.clone()).or_default();
            classes.entry(offer.class.clone()).or_default().insert(offer.clone());
        }

        replace(&mut self.spares, [before, after].map(|offer| Some((offer?.as_spare?, offer?.host.hostname.clone()))));
        let idle = [before, after].map(|offer| offer.filter(|offer| offer.is_idle()));
        replace(&mut self.idle, idle.map(|offer| Some(offer?.host.hostname.clone())));

        let in_service = [before, after].map(|offer| offer.filter(|offer| offer.class.is_in_service()));
        recount(&mut self.domains, in_service.map(|offer| offer?.host.site.failure_domain.as_ref()));
    }

    fn withdraw(&mut self, offer: &Offer) {
        let Some(classes) = self.capacity_indexes.get_mut(&offer.tenancy) else { return };
        let Some(capacity_index) = classes.get_mut(&offer.class) else { return };
        capacity_index.remove(offer);
        if capacity_index.hosts() == 0 {
            classes.remove(&offer.class);
        }
        if classes.is_empty() {
            self.capacity_indexes.remove(&offer.tenancy);
        }
    }
}
