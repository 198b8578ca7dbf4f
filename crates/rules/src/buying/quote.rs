//! Choosing the flavor and the place of each host that is to be bought.
//!
//! The place comes first: the failure domain that has fewest of the cluster's nodes. There, the cheapest flavor that
//! fits and is not known to be sold out.

use std::collections::BTreeMap;
use std::time::Duration;

use terms::{
    ApplicationId, CloudAccount, FailureDomain, FlavorName, Hostname, NodeType, Quantity, Sharing, StorageType,
    Timestamp,
};
use zone::{Amounts, Buying, Dimension, Flavor, Node, Resources, Shortfall, Zone};

use super::CannotBuy;
use super::limits::check_caps;
use crate::flags::{self, SharedHost};
use crate::placement::{Demand, Footprint};

/// For whom hosts are bought.
#[derive(Clone)]
pub(crate) struct Buyer {
    /// None for capacity that stands ready.
    pub(crate) owner: Option<ApplicationId>,
    pub(crate) account: Option<CloudAccount>,
    pub(crate) time_to_live: Option<Duration>,
    /// Judged once, so that a deployment is not stopped by its own purchases.
    pub(crate) throttle: Result<(), CannotBuy>,
    pub(crate) now: Timestamp,
}

/// A host that could be bought. It is yet to get a name and a token.
#[derive(Clone)]
pub(crate) struct Quote {
    pub(super) host: Node,
    pub(super) sharing: Sharing,
    /// 0 if there is no most.
    pub(super) most_nodes: u32,
    pub(super) is_urgent: bool,
}

impl Buyer {
    pub(crate) fn for_zone(zone: &Zone, now: Timestamp) -> Self {
        let (account, throttle) = (zone.settings().cloud.account.clone(), super::throttle(zone, 0, now));
        Self { owner: None, account, time_to_live: None, throttle, now }
    }
}

impl Quote {
    pub(crate) fn host(&self) -> &Node {
        &self.host
    }
}

/// A host for each of `homes`, which is where it ought to be if its group has a failure domain.
pub(crate) fn quote(
    demand: &Demand,
    buyer: &Buyer,
    footprint: &Footprint,
    homes: &[Option<&FailureDomain>],
) -> Result<Vec<Quote>, CannotBuy> {
    let Some(buying) = demand.zone.settings().cloud.buying.as_ref().filter(|_| !homes.is_empty()) else {
        return Ok(Vec::new());
    };
    buyer.throttle.clone()?;
    let options = options(demand, buyer, buying)?;
    let mut places: Vec<_> = match buying.failure_domains.as_slice() {
        [] => vec![None],
        domains => domains.iter().map(Some).collect(),
    };
    // Small clusters must not all begin in the same one.
    let turn = demand.zone.control().hosts_named as usize % places.len();
    places.rotate_left(turn);
    let cheapest = |place| options.iter().find(|it| shortfall(demand.zone, place, it, buyer.now).is_none());
    let mut places: Vec<_> = places.into_iter().map(|it| (it, footprint.nodes_in(it), cheapest(it))).collect();

    let mut quotes = Vec::new();
    for home in homes {
        let has_share =
            |place: Option<_>, nodes| demand.domain_limit.is_some_and(|most| place.is_none() || nodes >= most);
        let open = places.iter_mut().filter(|(place, nodes, _)| !has_share(*place, *nodes));
        let best =
            open.min_by_key(|(place, nodes, option)| (option.is_none(), home.is_some() && place != home, *nodes));
        let (place, nodes, option) = best.ok_or(CannotBuy::TooFewDomains)?;
        let mut quote = option.ok_or_else(|| why_none(demand.zone, *place, &options, buyer.now))?.clone();
        quote.host.site.failure_domain = place.cloned();
        quotes.push(quote);
        *nodes += 1;
    }
    check_caps(demand.zone, buying, &quotes).map(|()| quotes)
}

/// What the provider last said against ordering this here, and whether that holds for every flavor.
fn shortfall<'a>(
    zone: &'a Zone,
    place: Option<&FailureDomain>,
    option: &Quote,
    now: Timestamp,
) -> Option<(&'a Shortfall, bool)> {
    let of = |flavor| zone.memory().cloud.shortfalls.get(&(place.cloned(), flavor)).filter(|it| now < it.until);
    of(None).map(|it| (it, true)).or_else(|| of(option.host.flavor.clone()).map(|it| (it, false)))
}

fn why_none(zone: &Zone, place: Option<&FailureDomain>, options: &[Quote], now: Timestamp) -> CannotBuy {
    match options.first().and_then(|option| shortfall(zone, place, option, now)) {
        Some((shortfall, true)) => CannotBuy::NoAddresses(shortfall.message.clone()),
        other => CannotBuy::SoldOut {
            flavors: options.iter().filter_map(|option| option.host.flavor.clone()).collect(),
            message: other.map(|(shortfall, _)| shortfall.message.clone()).unwrap_or_default(),
        },
    }
}

/// The hosts that could carry a node, best first: those of a size that is meant for sharing, and then the cheapest.
fn options(demand: &Demand, buyer: &Buyer, buying: &Buying) -> Result<Vec<Quote>, CannotBuy> {
    let (zone, wanted, alone) = (demand.zone, &demand.cluster.requested, demand.exclusivity.alone);
    let (settings, shared) = (zone.settings(), flags::shared_hosts(zone));
    let is_suitable = |&(name, flavor): &(&FlavorName, &Flavor)| {
        flavor.resources.hardware.unlike(&wanted.hardware).is_none()
            && demand.labels.iter().all(|(key, value)| flavor.labels.get(key) == Some(value))
            && demand.flavor.is_none_or(|only| only == name)
    };
    let fits = |Flavor { resources, .. }: &Flavor| {
        resources.amounts.covers(&wanted.amounts)
            && (!demand.is_dedicated() || resources.is_compatible_with(wanted))
            && settings.cloud.real(wanted.amounts, resources.amounts).covers(&demand.floor)
    };
    let mut ranked = BTreeMap::new();
    for (name, flavor) in settings.flavors.iter().filter(is_suitable).filter(|(_, flavor)| fits(flavor)) {
        let is_of_size = |size: &&SharedHost| {
            let Resources { amounts, hardware } = size.resources();
            let has_size =
                flavor.resources.amounts.covers(&amounts) && flavor.resources.hardware.unlike(&hardware).is_none();
            !alone && has_size && amounts.covers(&wanted.amounts)
        };
        let size = shared.sizes_for(demand.cluster.cluster_type).find(is_of_size);
        // It would be replaced by its successor at once.
        let is_outdated = alone && zone.memory().cloud.newer_flavors.contains_key(name);
        let rank = (size.is_none(), is_outdated, flavor.cost_per_hour, flavor.resources.amounts, name);
        ranked.insert(rank, option(demand, buyer, buying, (name, flavor), size));
    }
    if !ranked.is_empty() {
        return Ok(ranked.into_values().collect());
    }
    let suitable = settings.flavors.iter().filter(is_suitable).map(|(name, it)| (name.clone(), it.resources.amounts));
    Err(match suitable.min_by_key(|(_, has)| distance(*has, wanted.amounts)) {
        Some((nearest, has)) => CannotBuy::NoSuchSize { must_fill: demand.is_dedicated(), nearest, has },
        None if settings.flavors.is_empty() => CannotBuy::NoCatalog,
        None => CannotBuy::NoSuchHardware,
    })
}

fn option(
    demand: &Demand,
    buyer: &Buyer,
    buying: &Buying,
    (name, flavor): (&FlavorName, &Flavor),
    shared_size: Option<&SharedHost>,
) -> Quote {
    let exclusivity = demand.exclusivity;
    let sharing = if exclusivity.first_user {
        Sharing::Provision
    } else if exclusivity.alone || (shared_size.is_none() && !demand.zone.settings().cloud.host_sharing) {
        Sharing::Exclusive
    } else {
        Sharing::Shared
    };
    let mut host = Node::new(Hostname::fixed("unnamed"), NodeType::Host, flavor.resources.clone());
    // Such a flavor states the largest disk that can be attached.
    if sharing != Sharing::Shared && flavor.resources.hardware.storage_type == StorageType::Remote {
        host.resources.amounts.disk_gb = demand.wanted().disk_gb.stated().unwrap_or(host.resources.amounts.disk_gb);
    }
    (host.flavor, host.account) = (Some(name.clone()), buyer.account.clone());
    let site = &mut *host.site;
    (site.labels, site.time_to_live) = (flavor.labels.clone(), buyer.time_to_live);
    site.exclusive_to = buyer.owner.clone().filter(|_| sharing != Sharing::Shared);
    site.provisioned_for = buyer.owner.clone().filter(|_| sharing == Sharing::Provision);
    site.exclusive_to_cluster_type = exclusivity.by_type.then_some(demand.cluster.cluster_type);
    let most_nodes = match shared_size {
        Some(size) => size.containers.get().into(),
        None if demand.is_dedicated() => 1,
        None => buying.node_addresses,
    };
    Quote { host, sharing, most_nodes, is_urgent: demand.is_repair }
}

/// How far one size is from another, as the sum of their differences relative to the larger.
fn distance(has: Amounts, wanted: Amounts) -> Quantity {
    let gap = |dimension| {
        let (low, high) =
            (has.get(dimension).min(wanted.get(dimension)), has.get(dimension).max(wanted.get(dimension)));
        Quantity::whole(1).share(high - low, high)
    };
    [Dimension::Vcpu, Dimension::Memory, Dimension::Disk, Dimension::Gpus].into_iter().map(gap).sum()
}
