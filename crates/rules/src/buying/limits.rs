//! What keeps a zone from buying.

use std::time::Duration;

use types::{FlavorName, Quantity, Timestamp, counted, listed};
use zone::{Amounts, Zone};

use crate::flags;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CannotBuy {
    #[error("the zone file has no flavors; give it cloud.catalog, or a [flavors.NAME]")]
    NoCatalog,
    #[error("no flavor has the hardware and the labels that it asks for; ask for others, or add a flavor")]
    NoSuchHardware,
    #[error(
        "no flavor {}; the nearest is {nearest}, with {has}",
        if *must_fill { "is just that size, and here a node fills its host" } else { "is large enough" }
    )]
    NoSuchSize { must_fill: bool, nearest: FlavorName, has: Amounts },
    #[error("every flavor that fits is sold out: {} ({message}); try again later, or add flavors", listed(flavors))]
    SoldOut { flavors: Vec<FlavorName>, message: String },
    #[error("the provider is out of addresses wherever the hosts may be ({0}); give it more, or add a failure domain")]
    NoAddresses(String),
    #[error("its required spread needs more failure domains than cloud.failure_domains has")]
    TooFewDomains,
    #[error("the zone buys no more than {0} hosts in a day; wait, or raise the flag max-hosts-per-hour")]
    Throttled(usize),
    #[error("{} more would bring the zone to {total}, and cloud.max_hosts is {most}; raise that, or free some", counted(*more, "host"))]
    TooManyHosts { more: usize, total: usize, most: usize },
    #[error(
        "the zone would cost ${total:.2} an hour, and cloud.max_cost_per_hour is {most}; raise that, or free hosts"
    )]
    TooCostly { total: Quantity, most: Quantity },
    #[error("zone.domain is too long to make hostnames with; shorten it")]
    LongDomain,
}

/// Fails if so much has been bought lately that something is probably buying in a loop.
///
/// `more` hosts are counted as if they had been bought too.
pub(crate) fn throttle(zone: &Zone, more: usize, now: Timestamp) -> Result<(), CannotBuy> {
    let most = usize::try_from(flags::hosts_per_hour(zone).saturating_mul(24)).unwrap_or(usize::MAX);
    if more > most || zone.has_bought_more_than(most - more, now - Duration::from_hours(24)) {
        Err(CannotBuy::Throttled(most))
    } else {
        Ok(())
    }
}
