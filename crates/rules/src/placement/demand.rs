//! The hard constraints: what a host must be to carry a node of a cluster.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use types::{CloudAccount, FlavorName, Hostname, RetireCause, Spread, State, Tenant};
use zone::{Amounts, Availability, ClusterSpec, Dimension, HostClass, Labels, Node, Offer, Tenancy, Zone};

use super::Footprint;
use super::exclusivity::Exclusivity;
use super::sharing::SharingLimit;

/// What the nodes of one cluster ask of their hosts.
#[derive(Clone)]
pub(crate) struct Demand<'a> {
    pub(crate) zone: &'a Zone,
    pub(crate) cluster: &'a ClusterSpec,
    pub(crate) tenant: Tenant,
    /// The cluster's cloud account, or `None` for the zone's own account.
    pub(crate) enclave: Option<&'a CloudAccount>,
    pub(crate) labels: &'a Labels,
    pub(crate) exclusivity: Exclusivity,
    /// The only acceptable flavor, for nodes that move to a newer flavor.
    pub(crate) flavor: Option<&'a FlavorName>,
    /// The only acceptable host, for a node that is moved.
    pub(crate) host: Option<&'a Hostname>,
    /// The least resources that a node may really get.
    pub(crate) floor: Amounts,
    pub(crate) spread: Spread,
    /// The most nodes in one failure domain.
    pub(crate) domain_limit: Option<u32>,
    /// The hosts that have a node of this cluster, in any state.
    pub(crate) occupied: HashSet<&'a Hostname>,
    pub(crate) spares: BTreeSet<&'a Hostname>,
    /// Whether the cluster is short because nodes have failed. Such a cluster may use spares.
    pub(crate) is_repair: bool,
    /// The cluster leaves alone the hosts that consolidation is about to empty or fill, and those with failed starts.
    pub(crate) is_selective: bool,
    /// The limit by which the cluster passes over room that would cost more than a new host.
    pub(crate) sharing_limit: Option<SharingLimit>,
}

/// The reason why a host is ruled out. Each message reads as the end of "3 hosts …". The variants are listed from the
/// furthest miss to the nearest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Rejection {
    #[error("not active")]
    NotActive,
    #[error("being retired or failed")]
    Leaving,
    #[error("down")]
    Down,
    #[error("suspended")]
    Suspended,
    #[error("reserved to another tenant")]
    ReservedToAnother,
    #[error("in another cloud account")]
    OtherAccount,
    #[error("barred by host exclusivity")]
    Exclusivity,
    #[error("with the wrong {0}")]
    Hardware(&'static str),
    #[error("without a free address")]
    NoAddress,
    #[error("short of {}", .0.name())]
    Short(Dimension),
    #[error("without the labels asked for")]
    Labels,
    #[error("already carrying a node of this cluster")]
    HasMember,
    #[error(
        "still carrying a former node of this cluster, until that is wiped and readied (`noderepo data` says when)"
    )]
    HasFormerMember,
    #[error("larger than the node, which must fill its host where hosts are not shared")]
    NotFilled,
    #[error("with one of its ports taken")]
    Ports,
    #[error("leaving the node too little after overhead")]
    RealResources,
    #[error("without a failure domain")]
    NoDomain,
    #[error("in a failure domain that has its share of this cluster")]
    DomainFull,
    #[error("kept as spare (zone.spare_hosts)")]
    Spare,
}

impl<'a> Demand<'a> {
    /// The demand of a cluster which has no nodes, and asks for nothing but its resources.
    pub(crate) fn plain(zone: &'a Zone, cluster: &'a ClusterSpec, exclusivity: Exclusivity) -> Self {
        static NO_LABELS: Labels = Labels::new();
        Self {
            zone,
            cluster,
            tenant: cluster.owner.tenant(),
            enclave: None,
            labels: &NO_LABELS,
            exclusivity,
            flavor: None,
            host: None,
            floor: Amounts::default(),
            spread: Spread::Preferred,
            domain_limit: None,
            occupied: HashSet::new(),
            spares: zone.spare_hosts().collect(),
            is_repair: false,
            is_selective: false,
            sharing_limit: None,
        }
    }

    pub(crate) fn wanted(&self) -> Amounts {
        self.cluster.requested.amounts
    }

    /// The same demand, with these hosts also counted as occupied.
    pub(crate) fn avoiding(&self, hosts: impl Iterator<Item = &'a Hostname>) -> Self {
        let mut demand = self.clone();
        demand.occupied.extend(hosts);
        demand
    }

    /// The tenancies whose hosts this cluster may use.
    pub(super) fn tenancies(&self) -> [Tenancy; 3] {
        [Tenancy::Anyone, Tenancy::Tenant(self.tenant.clone()), Tenancy::Application(self.cluster.owner.clone())]
    }

    /// Whether a node must fill a host that is marked for its application.
    pub(crate) fn is_dedicated(&self) -> bool {
        self.exclusivity.alone && !self.zone.settings().cloud.host_sharing
    }

    /// The reason, if any, that rules out all the hosts of a capacity index.
    pub(crate) fn class_rejection(&self, tenancy: &Tenancy, class: &HostClass) -> Option<Rejection> {
        match class.availability {
            _ if class.arriving && !self.zone.settings().is_dynamic() => return Some(Rejection::NotActive),
            Availability::NotActive => return Some(Rejection::NotActive),
            Availability::Leaving => return Some(Rejection::Leaving),
            Availability::Down => return Some(Rejection::Down),
            Availability::Suspended => return Some(Rejection::Suspended),
            Availability::Open | Availability::NoAddress => {}
        }
        let cloud = &self.zone.settings().cloud;
        let needs_typed_host = self.exclusivity.by_type && !cloud.host_sharing;
        if class.reserved_to.as_ref().is_some_and(|tenant| *tenant != self.tenant) {
            Some(Rejection::ReservedToAnother)
        } else if cloud.enclave(class.account.as_ref()) != self.enclave {
            Some(Rejection::OtherAccount)
        } else if matches!(tenancy, Tenancy::Application(owner) if *owner != self.cluster.owner)
            || class.only_for.map_or(needs_typed_host, |only| only != self.cluster.cluster_type)
        {
            Some(Rejection::Exclusivity)
        } else if let Some(what) = class.hardware.unlike(&self.cluster.requested.hardware) {
            Some(Rejection::Hardware(what))
        } else {
            (class.availability == Availability::NoAddress).then_some(Rejection::NoAddress)
        }
    }

    /// The reason, if any, that rules out one host, apart from its class and its room.
    pub(super) fn host_rejection(&self, offer: &Offer, footprint: &Footprint) -> Option<Rejection> {
        let host = &*offer.host;
        let cloud = &self.zone.settings().cloud;
        let is_used = self.exclusivity.first_user && host.site.provisioned_for.is_none();
        if !self.has_labels(host) {
            Some(Rejection::Labels)
        } else if self.occupied.contains(&host.hostname) {
            let is_former = |child: &Arc<Node>| {
                !matches!(child.state, State::Active | State::Reserved)
                    && child.cluster().is_some_and(|cluster| cluster.is_same_cluster(self.cluster))
            };
            let has_former = self.zone.children_of(&host.hostname).iter().any(is_former);
            Some(if has_former { Rejection::HasFormerMember } else { Rejection::HasMember })
        } else if is_used || self.has_bad_neighbour(offer) {
            Some(Rejection::Exclusivity)
        } else if self.flavor.is_some_and(|flavor| host.flavor.as_ref() != Some(flavor)) {
            Some(Rejection::Hardware("flavor"))
        } else if self.is_dedicated() && !host.resources.is_compatible_with(&self.cluster.requested) {
            Some(Rejection::NotFilled)
        } else if has_port_taken(self.zone, host, self.cluster) {
            Some(Rejection::Ports)
        } else if !cloud.real(self.wanted(), host.resources.amounts).covers(&self.floor) {
            Some(Rejection::RealResources)
        } else if self.zone.settings().require_addresses && !has_pool(host) {
            Some(Rejection::NoAddress)
        } else if let Some(rejection) = self.domain_rejection(host, footprint) {
            Some(rejection)
        } else {
            (self.is_spare(host) && !self.is_repair).then_some(Rejection::Spare)
        }
    }

    /// Whether a host that has the room may take over from a node, and spreads its cluster over switches no worse.
    pub(crate) fn admits_move(&self, node: &Node, to: &Offer) -> bool {
        let switch = |node: &Node| self.zone.host_of(node)?.site.switch.as_ref();
        let new_switch = to.host.site.switch.as_ref().filter(|&new| Some(new) != switch(node));
        let is_apart = new_switch.is_none_or(|new| self.zone.peers(self.cluster).all(|peer| switch(peer) != Some(new)));
        self.class_rejection(&to.tenancy, &to.class).is_none()
            && self.host_rejection(to, &Footprint::default()).is_none()
            && is_apart
    }

    /// The owner's constraint, if any, that the present host of a node violates.
    pub(crate) fn objection_to(&self, host: &Node, footprint: &Footprint) -> Option<RetireCause> {
        if !self.has_labels(host) {
            Some(RetireCause::Labels)
        } else if has_port_taken(self.zone, host, self.cluster) {
            Some(RetireCause::Ports)
        } else {
            self.domain_rejection(host, footprint).map(|_| RetireCause::Spread)
        }
    }

    /// Whether a node that is on this host already lacks the exclusivity that it needs, or spoils another's.
    pub(crate) fn breaks_exclusivity(&self, offer: &Offer) -> bool {
        let site = &offer.host.site;
        if self.zone.settings().cloud.host_sharing {
            return self.has_bad_neighbour(offer);
        }
        site.exclusive_to.as_ref().map_or(self.exclusivity.alone, |owner| *owner != self.cluster.owner)
            || site.exclusive_to_cluster_type.is_some_and(|only| only != self.cluster.cluster_type)
    }

    pub(crate) fn is_spare(&self, host: &Node) -> bool {
        self.spares.contains(&host.hostname)
    }

    fn has_labels(&self, host: &Node) -> bool {
        self.labels.iter().all(|(key, value)| host.site.labels.get(key) == Some(value))
    }

    fn has_bad_neighbour(&self, offer: &Offer) -> bool {
        if !self.exclusivity.alone && !matches!(offer.tenancy, Tenancy::Application(_)) {
            return false;
        }
        let mut neighbours = self.zone.children_of(&offer.host.hostname).iter().filter_map(|child| child.cluster());
        neighbours.any(|other| (self.exclusivity.alone || other.exclusive) && other.owner != self.cluster.owner)
    }

    fn domain_rejection(&self, host: &Node, footprint: &Footprint) -> Option<Rejection> {
        let limit = self.domain_limit?;
        match &host.site.failure_domain {
            None => Some(Rejection::NoDomain),
            domain => (footprint.nodes_in(domain.as_ref()) >= limit).then_some(Rejection::DomainFull),
        }
    }
}

/// Whether a host has addresses for its children, or will have once it is delivered.
fn has_pool(host: &Node) -> bool {
    let is_promised = host.is_on_order() && host.site.purchase.as_ref().is_some_and(|it| it.node_addresses > 0);
    is_promised || !host.site.pool.addresses.is_empty()
}

/// Whether another cluster on a host has one of this cluster's ports. Only children on the host's address compete.
pub(crate) fn has_port_taken(zone: &Zone, host: &Node, cluster: &ClusterSpec) -> bool {
    let competes = !has_pool(host) && cluster.ports().next().is_some();
    let neighbours = if competes { zone.children_of(&host.hostname) } else { &[] };
    (neighbours.iter().filter(|child| child.addresses.iter().all(|address| host.addresses.contains(address))))
        .filter_map(|child| child.cluster().filter(|other| !other.is_same_cluster(cluster)))
        .any(|other| other.ports().any(|taken| cluster.ports().any(|port| port == taken)))
}
