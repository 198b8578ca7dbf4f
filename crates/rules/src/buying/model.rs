//! Hosts and nodes as the crate `packing` sees them, and its plans in the zone's terms.
//!
//! Nodes are mixed only within a realm: one failure domain, one account, and one application or type of cluster if they
//! are kept apart. So no plan can spoil a cluster's spread or its exclusivity.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use packing::{Budget, Kind, Planner, Size, Work};
use types::{ApplicationId, CloudAccount, ClusterId, ClusterType, FailureDomain, FlavorName, Quantity, Timestamp};
use zone::{Amounts, ConsolidationPlan, Destination, Flavor, Labels, Node, Offer, Repack, Resources, SkipReason, Zone};

use super::quote::{flavor_options, shortfall};
use crate::placement::{Demand, Exclusivity};

pub(crate) struct Model<'a> {
    zone: &'a Zone,
    now: Timestamp,
    /// The flavors, cheapest first. In this list and the next three, an item's position is its id in `packing`.
    flavors: Vec<(&'a FlavorName, &'a Flavor)>,
    demands: Vec<&'a Demand<'a>>,
    offers: Vec<&'a Offer>,
    nodes: Vec<&'a Node>,
    clusters: BTreeMap<(&'a ApplicationId, &'a ClusterId), Rc<packing::Cluster>>,
    kinds: BTreeMap<Traits<'a>, Rc<Kind>>,
    /// The hosts of each realm. Realms are in the order of their first hosts.
    realms: Vec<Vec<packing::Host>>,
    realm_positions: BTreeMap<Realm<'a>, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Realm<'a> {
    domain: Option<&'a FailureDomain>,
    enclave: Option<&'a CloudAccount>,
    only_of: Option<&'a ApplicationId>,
    only_for: Option<ClusterType>,
}

/// Everything that decides which flavors a node can have.
type Traits<'a> = (&'a Resources, &'a Labels, Amounts, Exclusivity, ClusterType, Option<&'a FailureDomain>);

fn size(Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus }: Amounts) -> Size {
    Size([vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus].map(Quantity::millionths))
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}

impl<'a> Model<'a> {
    pub(crate) fn new(zone: &'a Zone, now: Timestamp) -> Self {
        let mut flavors = Vec::from_iter(&zone.settings().flavors);
        flavors.sort_by_key(|(_, flavor)| (flavor.cost_per_hour, flavor.resources.amounts));
        Self {
            zone,
            now,
            flavors,
            demands: Vec::new(),
            offers: Vec::new(),
            nodes: Vec::new(),
            clusters: BTreeMap::new(),
            kinds: BTreeMap::new(),
            realms: Vec::new(),
            realm_positions: BTreeMap::new(),
        }
    }

    /// Adds a cluster whose nodes may move, `most_moves` at once. A moving node is paid for twice during `overlap`.
    pub(crate) fn add_cluster(&mut self, demand: &'a Demand<'a>, most_moves: usize, overlap: Duration) {
        let ports = demand.cluster.ports().filter(|_| super::node_addresses(self.zone) == 0).collect();
        let cluster = packing::Cluster { id: self.demands.len(), ports, most_moves, overlap: hours(overlap) };
        self.clusters.insert((&demand.cluster.owner, &demand.cluster.id), Rc::new(cluster));
        self.demands.push(demand);
    }

    /// Adds a host that may take nodes. With `may_go`, the host may also be emptied, provided that all its nodes may
    /// move.
    pub(crate) fn add_host(&mut self, offer: &'a Offer, may_go: bool, stay: impl Fn(&Node) -> Duration) {
        let host = &offer.host;
        let children = self.zone.children_of(&offer.host.hostname);
        let domain = host.site.failure_domain.as_ref();
        let mut nodes = Vec::new();
        let mut realms = Vec::new();
        for child in children.iter().filter(|_| may_go) {
            let cluster = child.cluster().and_then(|it| self.clusters.get(&(&it.owner, &it.id))).cloned();
            let Some(cluster) = cluster else { break };
            let Some(&demand) = self.demands.get(cluster.id) else { break };
            let kind = self.kind(demand, domain);
            nodes.push(packing::Node { id: self.nodes.len(), kind, cluster, stay: hours(stay(child)).max(1e-3) });
            self.nodes.push(child);
            realms.push(Realm {
                domain,
                enclave: demand.enclave,
                only_of: demand.exclusivity.alone.then_some(&demand.cluster.owner),
                only_for: demand.exclusivity.by_type.then_some(demand.cluster.cluster_type),
            });
        }
        realms.dedup();
        let realm = match realms.as_slice() {
            &[realm] if nodes.len() == children.len() => realm,
            _ => {
                nodes.clear();
                self.realm_of(offer)
            }
        };
        let position = *self.realm_positions.entry(realm).or_insert(self.realms.len());
        self.realms.resize_with(self.realm_positions.len(), Vec::new);
        let longest =
            children.iter().filter(|child| child.is_serving()).map(|child| hours(stay(child))).reduce(f64::max);
        let host = packing::Host {
            id: self.offers.len(),
            price: self.zone.settings().price(host.flavor.as_ref()).as_f64(),
            room: size(offer.room),
            seats: host.site.pool.size().map_or(usize::MAX, |seats| seats.saturating_sub(children.len())),
            stay: longest.filter(|_| host.handle().is_some()).unwrap_or(f64::MAX).max(1e-3),
            nodes,
        };
        if let Some(realm) = self.realms.get_mut(position) {
            realm.push(host);
        }
        self.offers.push(offer);
    }

    fn realm_of(&self, offer: &'a Offer) -> Realm<'a> {
        Realm {
            domain: offer.host.site.failure_domain.as_ref(),
            enclave: self.zone.settings().cloud.enclave(offer.class.account.as_ref()),
            only_of: if let zone::Tenancy::Application(owner) = &offer.tenancy { Some(owner) } else { None },
            only_for: offer.class.only_for,
        }
    }

    fn kind(&mut self, demand: &'a Demand<'a>, domain: Option<&'a FailureDomain>) -> Rc<Kind> {
        let Demand { cluster, labels, floor, exclusivity, .. } = *demand;
        let id = self.kinds.len();
        let Self { zone, now, flavors, kinds, .. } = self;
        let new = || {
            let domains = super::domains(zone);
            let is_for_sale = domain.map_or(domains.is_empty(), |domain| domains.contains(domain));
            let options = flavor_options(demand).ok().filter(|_| is_for_sale).unwrap_or_default();
            let best = options.iter().take_while(|it| options.first().is_some_and(|first| it.class() == first.class()));
            let is_available = best.filter(|option| shortfall(zone, domain, option.name, *now).is_none());
            let seats = BTreeMap::from_iter(is_available.map(|option| (option.name, option.seats(demand))));
            let seats = flavors.iter().map(|(name, _)| seats.get(name).copied().unwrap_or(0)).collect();
            Rc::new(Kind { id, size: size(demand.wanted()), seats })
        };
        let traits = (&cluster.requested, labels, floor, exclusivity, cluster.cluster_type, domain);
        kinds.entry(traits).or_insert_with(new).clone()
    }

    pub(crate) fn plan(&self, budget: Budget, mut work: Work) -> (Vec<Repack>, ConsolidationPlan) {
        let flavor = |(_, it): &(_, &Flavor)| packing::Flavor {
            size: size(it.resources.amounts),
            price: it.cost_per_hour.as_f64(),
        };
        let flavors = Vec::from_iter(self.flavors.iter().map(flavor));
        let admits = |host: &packing::Host, node: &packing::Node| {
            let found = self.demands.get(node.cluster.id).zip(self.nodes.get(node.id)).zip(self.offers.get(host.id));
            found.is_some_and(|((demand, node), offer)| demand.admits_move(node, offer))
        };
        let mut planner = Planner::new(budget);
        self.realms.iter().for_each(|hosts| {
            planner.consider(&packing::Partition { flavors: &flavors, hosts, admits: &admits }, &mut work)
        });
        let plan = planner.finish();

        let host = |id: &usize| Some(self.offers.get(*id)?.host.hostname.clone());
        let load = |(destination, nodes): &(packing::Destination, Vec<usize>)| {
            let destination = match destination {
                packing::Destination::Host(id) => Destination::Host(host(id)?),
                packing::Destination::New(flavor) => Destination::ToBuy(self.flavors.get(*flavor)?.0.clone()),
            };
            let nodes = nodes.iter().map(|&id| Some(self.nodes.get(id)?.hostname.clone()));
            Some((destination, nodes.collect::<Option<_>>()?))
        };
        let repack = |repack: &packing::Repack| {
            Some(Repack {
                emptied: repack.emptied.iter().map(host).collect::<Option<_>>()?,
                loads: repack.loads.iter().map(load).collect::<Option<_>>()?,
                saving_per_hour: Quantity::near(repack.saving),
                since: self.now,
            })
        };
        let skip = |(id, &(reason, saving)): (&usize, &(packing::SkipReason, f64))| {
            let reason = match reason {
                packing::SkipReason::DoesNotRepay => SkipReason::DoesNotRepay,
                packing::SkipReason::Budget => SkipReason::Budget,
                packing::SkipReason::Busy(id) => {
                    let cluster = self.demands.get(id)?.cluster;
                    SkipReason::Busy(cluster.owner.clone(), cluster.id.clone())
                }
            };
            Some((host(id)?, (reason, Quantity::near(saving))))
        };
        let skipped = plan.skipped.iter().filter_map(skip).collect();
        let resume_at = plan.unseen.iter().min().and_then(host);
        (plan.repacks.iter().filter_map(repack).collect(), ConsolidationPlan { at: self.now, skipped, resume_at })
    }
}
