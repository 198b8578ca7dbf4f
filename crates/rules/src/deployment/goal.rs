//! The desired state of one cluster, and what it asks of hosts.

use std::sync::Arc;
use std::time::Duration;

use types::{ApplicationId, Architecture, CloudAccount, ClusterId, Hostname, Spread, State};
use zone::{Application, ClusterRequest, ClusterSpec, Document, Draft, Node, Size, Zone};

use super::{DeployError, DeployResult, Mode, Problem, target};
use crate::buying::{Buyer, CannotBuy};
use crate::placement::{Demand, Exclusivity, Shortage};
use crate::sizing::{self, limits_of};

pub(super) struct Goal<'a> {
    pub(super) request: &'a ClusterRequest,
    pub(super) cluster: Arc<ClusterSpec>,
    pub(super) size: Size,
    /// The size of the cluster, counting the nodes that serve now.
    pub(super) current: Option<Size>,
    pub(super) mode: Mode,
    /// Nodes that merely ought to move stay, whatever room there is.
    pub(super) defers_moves: bool,
    /// The requested move, if it concerns one of this cluster's nodes.
    pub(super) moving: Option<&'a Move>,
    pub(super) buyer: Buyer,
    pub(super) exclusivity: Exclusivity,
    pub(super) enclave: Option<&'a CloudAccount>,
}

impl<'a> Goal<'a> {
    pub(super) fn new(
        zone: &Draft,
        owner: &ApplicationId,
        document: &'a Document,
        id: &ClusterId,
        request: &'a ClusterRequest,
        mode: Mode,
    ) -> DeployResult<Self> {
        let cluster_type = request.cluster_type;
        let invalid = |problem| DeployError::Invalid { cluster: id.clone(), problem };
        let is_ours = |node: &&Node| node.cluster().is_some_and(|it| it.cluster_type.continues(cluster_type));
        let nodes = || zone.nodes_of_cluster(owner, id).map(Arc::as_ref).filter(is_ours);
        let current = Size::of(nodes().filter(|node| node.is_serving()));
        // A node that has failed has not made the cluster smaller: within a range, it is replaced all the same.
        let record = zone.application(owner).and_then(|it| it.clusters.get(id)).filter(|_| nodes().next().is_some());
        let start = record.and_then(|record| record.size()).or(current.as_ref());
        let limits = limits_of(zone, owner, document, id, request);
        let exclusivity = Exclusivity::of(zone, document, request);
        let size = target::target(zone, request, exclusivity, record, &limits, start, mode).map_err(invalid)?;
        let has = current.as_ref().map(|size| size.resources.hardware.architecture);
        let is_other = |has: &Architecture| ![Architecture::Any, size.resources.hardware.architecture].contains(has);
        if let Some(has) = has.filter(is_other).filter(|_| request.run.is_some() && request.holds_data()) {
            return Err(invalid(Problem::OtherArchitecture(has)));
        }
        let cluster = Arc::new(ClusterSpec {
            owner: owner.clone(),
            id: id.clone(),
            cluster_type,
            version: request.version.clone(),
            exclusive: exclusivity.alone,
            stateful: request.stateful,
            requested: size.resources.clone(),
            run: request.run.clone(),
            disruption: request.disruption_key(&size),
        });
        let enclave = zone.settings().cloud.enclave(document.account.as_ref());
        let buyer = Buyer {
            owner: Some(owner.clone()),
            account: enclave.or(zone.settings().cloud.account.as_ref()).cloned(),
            time_to_live: document.host_ttl.map(|time| Duration::from_millis(time.secs().saturating_mul(1000))),
            ..Buyer::for_zone(zone, zone.now())
        };
        Ok(Self {
            request,
            cluster,
            size,
            current,
            mode,
            defers_moves: false,
            moving: None,
            buyer,
            exclusivity,
            enclave,
        })
    }

    pub(super) fn cannot_buy(&self, cause: CannotBuy) -> DeployError {
        let application = self.cluster.owner.clone();
        let cluster = self.cluster.id.clone();
        DeployError::CannotBuy { application, cluster, size: self.size.clone().into(), cause: cause.into() }
    }

    pub(super) fn no_room(&self, shortage: Shortage) -> DeployError {
        let application = self.cluster.owner.clone();
        let cluster = self.cluster.id.clone();
        DeployError::NoRoom { application, cluster, size: self.size.clone().into(), shortage: shortage.into() }
    }

    /// The cluster's nodes, in any state, by index.
    pub(super) fn nodes<'z>(&'z self, zone: &'z Zone) -> impl Iterator<Item = &'z Arc<Node>> {
        zone.peers(&self.cluster)
    }

    pub(super) fn demand<'z>(&'z self, zone: &'z Zone) -> Demand<'z> {
        let is_failing = |node: &&Arc<Node>| node.state == State::Failed || node.want_to_fail;
        let healthy = self.nodes(zone).filter(|node| node.is_serving() && !is_failing(node)).count();
        Demand {
            enclave: self.enclave,
            host: self.moving.map(|it| &it.to),
            labels: &self.request.host_labels,
            floor: sizing::floor(zone.settings(), self.request, self.exclusivity).real,
            spread: self.request.spread,
            domain_limit: (self.request.spread == Spread::Required).then_some(self.request.max_per_domain.unwrap_or(1)),
            occupied: self.nodes(zone).filter_map(|node| node.parent.as_ref()).collect(),
            is_repair: healthy < self.size.nodes as usize && self.nodes(zone).any(|node| is_failing(&node)),
            ..Demand::plain(zone, &self.cluster, self.exclusivity)
        }
    }
}

/// Calls `look` with what each cluster of these applications would ask of the host of a new node.
pub(crate) fn with_demands<'a, T>(
    draft: &Draft,
    applications: impl IntoIterator<Item = &'a Application>,
    look: impl FnOnce(&[(Demand, &Buyer)]) -> T,
) -> T {
    let documents = applications.into_iter().filter_map(|it| Some((&it.id, it.document.as_ref()?)));
    let goals = Vec::from_iter(documents.flat_map(|(owner, document)| {
        let goal = move |(id, request)| Goal::new(draft, owner, document, id, request, Mode::Converge).ok();
        document.requests().filter_map(goal)
    }));
    look(&Vec::from_iter(goals.iter().map(|goal| (goal.demand(draft), &goal.buyer))))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub(crate) node: Hostname,
    pub(crate) to: Hostname,
}
