//! Spare capacity, which is bought before any cluster needs it.
//!
//! The clusters of the flag `preprovision-capacity` are placed as any others would be, on a draft that is thrown away.
//! What does not fit is bought, and a host that got one of their nodes is not given back.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, ClusterType, Hostname, NodeType, State, Timestamp};
use zone::{Allocation, ClusterSpec, Draft, Node, Resources, Tenancy, Zone};

use super::{Buyer, CannotBuy, Quote, quote, throttle};
use crate::flags::{self, SharedHost};
use crate::placement::{self, Candidate, Demand, Exclusivity, Footprint, Homes};

pub(crate) enum Readiness {
    /// The spare capacity fits, and counts on these hosts.
    Met(BTreeSet<Hostname>),
    /// The first cluster that does not fit needs these hosts to be bought.
    Short(Vec<Quote>),
    /// A cap blocks the purchase. The set has the hosts that the spare capacity counts on, and giving back the others
    /// may lift the cap.
    Capped(BTreeSet<Hostname>, CannotBuy),
}

pub(crate) fn assess(zone: &Zone, now: Timestamp) -> Result<Readiness, CannotBuy> {
    let mut scratch = None;
    let mut counted_on = BTreeSet::new();
    let mut lack = None;
    for (position, entry) in flags::spare_clusters(zone).into_iter().enumerate() {
        let scratch = scratch.get_or_insert_with(|| Draft::new(zone, now, Default::default()));
        let cluster = Arc::new(placeholder(zone, position, entry.cluster_type, entry.resources()));
        let demand = demand(scratch, &cluster);
        let mut footprint = Footprint::default();
        let found = placement::place(&demand, &mut footprint, &vec![0; entry.count.into()], &Homes::new());
        let found = Vec::from_iter(found.into_iter().flatten().flatten());
        if let missing @ 1.. = usize::from(entry.count) - found.len() {
            lack.get_or_insert_with(|| purchase(&demand, &footprint, missing, now));
        }
        let node = |(index, Candidate { offer, slot, .. })| Node {
            state: State::Reserved,
            parent: Some(offer.host.hostname.clone()),
            addresses: slot.addresses,
            allocation: Some(Allocation::new(cluster.clone(), 0, index)),
            ..Node::new(slot.hostname, NodeType::Tenant, cluster.requested.clone())
        };
        for node in Vec::from_iter((0..).zip(found).map(node)) {
            counted_on.extend(node.parent.clone());
            scratch.put(node);
        }
    }
    match lack.or_else(|| fewest_hosts(zone, now)) {
        None => Ok(Readiness::Met(counted_on)),
        Some(Err(cap @ (CannotBuy::TooManyHosts { .. } | CannotBuy::TooCostly { .. }))) => {
            Ok(Readiness::Capped(counted_on, cap))
        }
        Some(quotes) => quotes.map(Readiness::Short),
    }
}

/// Nobody watches these purchases, so a mistake in a flag is checked against the throttle before it is paid for.
fn purchase(demand: &Demand, footprint: &Footprint, hosts: usize, now: Timestamp) -> Result<Vec<Quote>, CannotBuy> {
    let buyer = Buyer { throttle: throttle(demand.zone, hosts, now), ..Buyer::for_zone(demand.zone, now) };
    quote(demand, &buyer, footprint, &vec![None; hosts])
}

/// The purchases that are needed to reach `min-count`, if any.
fn fewest_hosts(zone: &Zone, now: Timestamp) -> Option<Result<Vec<Quote>, CannotBuy>> {
    let shared = flags::shared_hosts(zone);
    let missing = usize::from(shared.fewest).checked_sub(shared_hosts(zone)).filter(|&missing| missing > 0)?;
    let size = shared.sizes.first();
    let resources = size.map(SharedHost::resources).unwrap_or_default();
    let cluster = placeholder(zone, 0, size.and_then(|size| size.cluster_type), resources);
    let mut demand = demand(zone, &cluster);
    demand.exclusivity.alone = false;
    Some(purchase(&demand, &Footprint::default(), missing, now))
}

/// The number of hosts that are here to stay and that anyone may use, full or not.
pub(crate) fn shared_hosts(zone: &Zone) -> usize {
    let staying = zone.capacity_indexes_for(&Tenancy::Anyone).filter(|(class, _)| class.is_staying());
    staying.map(|(_, index)| index.hosts()).sum()
}

fn placeholder(zone: &Zone, position: usize, cluster_type: Option<ClusterType>, requested: Resources) -> ClusterSpec {
    ClusterSpec {
        owner: ApplicationId::fixed(&zone.settings().infrastructure_tenant, "spare-capacity"),
        id: position.to_string().parse().unwrap_or(ClusterId::fixed("spare")),
        cluster_type: cluster_type.unwrap_or(ClusterType::Content),
        version: Default::default(),
        exclusive: false,
        stateful: false,
        requested,
        run: None,
        disruption: Default::default(),
    }
}

fn demand<'a>(zone: &'a Zone, cluster: &'a ClusterSpec) -> Demand<'a> {
    let mut exclusivity = Exclusivity::of_type(zone, cluster.cluster_type, false);
    // A cluster that states no size only asks for hosts, and could fill none.
    exclusivity.alone &= !cluster.requested.amounts.vcpu.is_zero();
    Demand { is_selective: true, ..Demand::plain(zone, cluster, exclusivity) }
}
