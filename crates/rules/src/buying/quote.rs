//! Choosing the flavor and the place of each host that is to be bought.
//!
//! The place comes first: the failure domain that has fewest of the cluster's nodes. The host gets the cheapest flavor
//! there that fits and is not known to be sold out.

use std::time::Duration;

use types::{
    ApplicationId, CloudAccount, FailureDomain, FlavorName, Hostname, NodeType, Quantity, Sharing, StorageType,
    Timestamp,
};
use zone::{Amounts, Dimension, Flavor, Node, Resources, Shortfall, Zone};

use super::CannotBuy;
use crate::flags::{self, SharedHost};
use crate::placement::{Demand, Exclusivity, Footprint};

/// The party for whom hosts are bought.
#[derive(Clone)]
pub(crate) struct Buyer {
    /// The application, or `None` for spare capacity.
    pub(crate) owner: Option<ApplicationId>,
    pub(crate) account: Option<CloudAccount>,
    pub(crate) time_to_live: Option<Duration>,
    /// The throttle is checked once, so that a deployment is not stopped by its own purchases.
    pub(crate) throttle: Result<(), CannotBuy>,
    pub(crate) now: Timestamp,
}

/// A host that could be bought. The host has yet to get a name and a token.
#[derive(Clone)]
pub(crate) struct Quote {
    pub(crate) host: Node,
    pub(super) sharing: Sharing,
    /// The most nodes that the host may carry, or 0 if there is no limit.
    pub(super) most_nodes: u32,
    pub(super) is_urgent: bool,
}

/// A flavor that could carry a node.
#[derive(Clone, Copy)]
pub(super) struct FlavorOption<'a> {
    pub(super) name: &'a FlavorName,
    pub(super) flavor: &'a Flavor,
    /// How many nodes the host is to carry, if the flavor is of a size that the flag `shared-host` names.
    containers: Option<u32>,
    /// Whether a host of this flavor would be replaced by the flavor's successor at once.
    is_outdated: bool,
}

impl Buyer {
    pub(crate) fn for_zone(zone: &Zone, now: Timestamp) -> Self {
        let account = zone.settings().cloud.account.clone();
        Self { owner: None, account, time_to_live: None, throttle: super::throttle(zone, 0, now), now }
    }
}

/// Quotes a host for each entry of `homes`. An entry is the failure domain of the node's group, if the group has one.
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
    let options = flavor_options(demand)?;
    let mut places: Vec<_> = match buying.failure_domains.as_slice() {
        [] => vec![None],
        domains => domains.iter().map(Some).collect(),
    };
    // Small clusters must not all begin in the same failure domain.
    let turn = demand.zone.control().hosts_named as usize % places.len();
    places.rotate_left(turn);
    let cheapest = |place| options.iter().find(|it| shortfall(demand.zone, place, it.name, buyer.now).is_none());
    let mut places: Vec<_> = places.into_iter().map(|it| (it, footprint.nodes_in(it), cheapest(it))).collect();

    let mut quotes = Vec::new();
    for home in homes {
        let has_share =
            |place: Option<_>, nodes| demand.domain_limit.is_some_and(|most| place.is_none() || nodes >= most);
        let open = places.iter_mut().filter(|(place, nodes, _)| !has_share(*place, *nodes));
        let best =
            open.min_by_key(|(place, nodes, option)| (option.is_none(), home.is_some() && place != home, *nodes));
        let (place, nodes, option) = best.ok_or(CannotBuy::TooFewDomains)?;
        let option = option.ok_or_else(|| why_none(demand.zone, *place, &options, buyer.now))?;
        quotes.push(option.quote(demand, buyer, *place, demand.wanted().disk_gb));
        *nodes += 1;
    }
    check_caps(demand.zone, &quotes).map(|()| quotes)
}

/// What the provider last said against ordering this here, and whether that holds for every flavor.
pub(super) fn shortfall<'a>(
    zone: &'a Zone,
    place: Option<&FailureDomain>,
    flavor: &FlavorName,
    now: Timestamp,
) -> Option<(&'a Shortfall, bool)> {
    let of = |flavor| zone.memory().cloud.shortfalls.get(&(place.cloned(), flavor)).filter(|it| now < it.until);
    of(None).map(|it| (it, true)).or_else(|| of(Some(flavor.clone())).map(|it| (it, false)))
}

fn why_none(zone: &Zone, place: Option<&FailureDomain>, options: &[FlavorOption], now: Timestamp) -> CannotBuy {
    match options.first().and_then(|option| shortfall(zone, place, option.name, now)) {
        Some((shortfall, true)) => CannotBuy::NoAddresses(shortfall.message.clone()),
        other => CannotBuy::SoldOut {
            flavors: options.iter().map(|option| option.name.clone()).collect(),
            message: other.map(|(shortfall, _)| shortfall.message.clone()).unwrap_or_default(),
        },
    }
}

/// The flavors that could carry a node, best first: those of a size that is meant for sharing, and then the cheapest.
pub(super) fn flavor_options<'a>(demand: &Demand<'a>) -> Result<Vec<FlavorOption<'a>>, CannotBuy> {
    let Demand { zone, exclusivity: Exclusivity { alone, .. }, .. } = *demand;
    let wanted = &demand.cluster.requested;
    let settings = zone.settings();
    let shared = flags::shared_hosts(zone);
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
    let mut options = Vec::new();
    for (name, flavor) in settings.flavors.iter().filter(is_suitable).filter(|(_, flavor)| fits(flavor)) {
        let is_of_size = |size: &&SharedHost| {
            let Resources { amounts, hardware } = size.resources();
            let has_size =
                flavor.resources.amounts.covers(&amounts) && flavor.resources.hardware.unlike(&hardware).is_none();
            !alone && has_size && amounts.covers(&wanted.amounts)
        };
        let size = shared.sizes_for(demand.cluster.cluster_type).find(is_of_size);
        let is_outdated = alone && zone.memory().cloud.newer_flavors.contains_key(name);
        let containers = size.map(|size| size.containers.get().into());
        options.push(FlavorOption { name, flavor, containers, is_outdated });
    }
    if !options.is_empty() {
        options.sort_by_key(|it| (it.class(), it.flavor.cost_per_hour, it.flavor.resources.amounts));
        return Ok(options);
    }
    let suitable = settings.flavors.iter().filter(is_suitable).map(|(name, it)| (name.clone(), it.resources.amounts));
    Err(match suitable.min_by_key(|(_, has)| distance(*has, wanted.amounts)) {
        Some((nearest, has)) => CannotBuy::NoSuchSize { must_fill: demand.is_dedicated(), nearest, has },
        None if settings.flavors.is_empty() => CannotBuy::NoCatalog,
        None => CannotBuy::NoSuchHardware,
    })
}

impl FlavorOption<'_> {
    /// The preferences that outrank the flavor's price. Less is better.
    pub(super) fn class(&self) -> (bool, bool) {
        (self.containers.is_none(), self.is_outdated)
    }

    fn sharing(&self, demand: &Demand) -> Sharing {
        let may_share = self.containers.is_some() || demand.zone.settings().cloud.host_sharing;
        if demand.exclusivity.first_user {
            Sharing::Provision
        } else if demand.exclusivity.alone || !may_share {
            Sharing::Exclusive
        } else {
            Sharing::Shared
        }
    }

    /// The most nodes that the host may carry, or 0 if there is no limit.
    fn most_nodes(&self, demand: &Demand) -> u32 {
        self.containers.unwrap_or(if demand.is_dedicated() { 1 } else { super::node_addresses(demand.zone) })
    }

    /// The most nodes, of the applications that this one may share with, that such a host can be planned for.
    pub(super) fn seats(&self, demand: &Demand) -> usize {
        match self.most_nodes(demand) {
            _ if self.sharing(demand) != Sharing::Shared && !demand.exclusivity.alone => 1,
            0 => usize::MAX,
            most => most as usize,
        }
    }

    /// Quotes a host for nodes that need `disk_gb` of disk between them.
    fn quote(&self, demand: &Demand, buyer: &Buyer, place: Option<&FailureDomain>, disk_gb: Quantity) -> Quote {
        let Self { name, flavor, .. } = *self;
        let sharing = self.sharing(demand);
        let mut host = Node::new(Hostname::fixed("unnamed"), NodeType::Host, flavor.resources.clone());
        // A flavor with remote storage states the largest disk that can be attached.
        if sharing != Sharing::Shared && flavor.resources.hardware.storage_type == StorageType::Remote {
            host.resources.amounts.disk_gb = disk_gb.stated().unwrap_or(host.resources.amounts.disk_gb);
        }
        host.flavor = Some(name.clone());
        host.account = buyer.account.clone();
        let site = &mut *host.site;
        site.labels = flavor.labels.clone();
        site.time_to_live = buyer.time_to_live;
        site.failure_domain = place.cloned();
        site.exclusive_to = buyer.owner.clone().filter(|_| sharing != Sharing::Shared);
        site.provisioned_for = buyer.owner.clone().filter(|_| sharing == Sharing::Provision);
        site.exclusive_to_cluster_type = demand.exclusivity.by_type.then_some(demand.cluster.cluster_type);
        Quote { host, sharing, most_nodes: self.most_nodes(demand), is_urgent: demand.is_repair }
    }
}

/// Quotes a host of one flavor for several nodes, within the zone's caps. `demand` is that of one of the nodes.
pub(crate) fn quote_for_load(
    demand: &Demand,
    buyer: &Buyer,
    flavor: &FlavorName,
    place: Option<&FailureDomain>,
    load: Amounts,
) -> Result<Quote, CannotBuy> {
    let option = flavor_options(demand)?.into_iter().find(|it| it.name == flavor).ok_or(CannotBuy::NoSuchHardware)?;
    let quote = option.quote(demand, buyer, place, load.disk_gb);
    check_caps(demand.zone, std::slice::from_ref(&quote)).map(|()| quote)
}

/// How far one size is from another, as the sum of their differences relative to the larger.
fn distance(has: Amounts, wanted: Amounts) -> Quantity {
    let gap = |dimension| {
        let low = has.get(dimension).min(wanted.get(dimension));
        let high = has.get(dimension).max(wanted.get(dimension));
        Quantity::whole(1).share(high - low, high)
    };
    [Dimension::Vcpu, Dimension::Memory, Dimension::Disk, Dimension::Gpus].into_iter().map(gap).sum()
}

fn check_caps(zone: &Zone, quotes: &[Quote]) -> Result<(), CannotBuy> {
    let Some(buying) = &zone.settings().cloud.buying else { return Ok(()) };
    let total = zone.host_count() + quotes.len();
    if let Some(most) = buying.max_hosts.filter(|&most| total > most) {
        return Err(CannotBuy::TooManyHosts { more: quotes.len(), total, most });
    }
    let Some(most) = buying.max_cost_per_hour else { return Ok(()) };
    let total = zone.cost_per_hour() + quotes.iter().map(|it| zone.settings().price(it.host.flavor.as_ref())).sum();
    if total > most { Err(CannotBuy::TooCostly { total, most }) } else { Ok(()) }
}
