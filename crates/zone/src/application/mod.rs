//! What the zone knows of an application, apart from its nodes.

mod cluster;
mod document;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname, Quantity, RetireCause, Timestamp};

pub use self::cluster::{ClusterRecord, Decision, Election, PeerTraffic, ScalingEvent, Trial};
pub use self::document::{ClusterRequest, Document, Size, SizeRange};
use crate::{ClusterSpec, Node, NodeId, Resources};

/// The record of an application that was deployed from a document. Infrastructure applications have none: they are
/// whatever nodes of their type there are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Application {
    pub id: ApplicationId,
    /// The document that was last activated.
    pub document: Option<Arc<Document>>,
    /// The deployment that has reserved its nodes and waits to be activated.
    pub prepared: Option<Arc<Prepared>>,
    /// The deployment that is accepted, and is activated when its hosts have come.
    pub pending: Option<Pending>,
    /// Why the last deployment that waited for hosts was given up.
    pub refusal: Option<Arc<Refusal>>,
    pub clusters: BTreeMap<ClusterId, ClusterRecord>,
    /// This zone's share of the application's queries: now, and at most if another zone fails.
    pub current_read_share: Quantity,
    pub max_read_share: Quantity,
}

impl Application {
    pub fn new(id: ApplicationId) -> Self {
        Self {
            id,
            document: None,
            prepared: None,
            pending: None,
            refusal: None,
            clusters: BTreeMap::new(),
            current_read_share: Quantity::ZERO,
            max_read_share: Quantity::ZERO,
        }
    }

    /// Whether the zone has more to do before the application is as its owner asked.
    pub fn is_unfinished(&self) -> bool {
        self.pending.is_some() || self.clusters.values().any(|cluster| cluster.unfinished)
    }

    /// Whether autoscaling has set a size that one of its clusters has yet to reach.
    pub fn has_target(&self) -> bool {
        self.clusters.values().any(|cluster| cluster.target().is_some())
    }

    /// The document that the zone works towards.
    pub fn accepted_document(&self) -> Option<&Arc<Document>> {
        self.pending.as_ref().map(|pending| &pending.plan.document).or(self.document.as_ref())
    }

    /// Whether the deployment that waits for hosts has this node among its members.
    pub fn awaits(&self, node: &Node) -> bool {
        self.pending.as_ref().is_some_and(|pending| pending.plan.lists(node))
    }

    /// Whether a document asks of a cluster just what the one in force does.
    pub fn is_unchanged_in(&self, document: &Document, cluster: &ClusterId) -> bool {
        let in_force = self.document.as_ref().and_then(|document| document.clusters.get(cluster));
        in_force.is_some() && in_force == document.clusters.get(cluster)
    }

    /// The document that has been prepared, if there is one, and otherwise the accepted document.
    pub fn latest_document(&self) -> Option<&Arc<Document>> {
        self.prepared.as_ref().map(|prepared| &prepared.document).or(self.accepted_document())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pending {
    /// The plan is made again before it is activated, since the zone changes meanwhile.
    pub plan: Arc<Prepared>,
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub at: Timestamp,
    pub message: String,
    /// The refusal was of a document that is not in force, so only its owner's next deployment ends it.
    pub is_of_new_document: bool,
}

impl Prepared {
    pub fn lists(&self, node: &Node) -> bool {
        let Some(allocation) = &node.allocation else { return false };
        let key = (&allocation.cluster.id, allocation.index);
        let position = self.members.binary_search_by(|member| (&member.cluster.id, member.index).cmp(&key));
        position.ok().and_then(|position| self.members.get(position)).is_some_and(|member| member.id == node.id)
    }
}

/// Everything that activation will make true.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prepared {
    pub document: Arc<Document>,
    /// The nodes that will be active, by cluster and index. Active nodes that are not here will leave.
    pub members: Vec<Member>,
    /// The size that each cluster is to reach. A bootstrap deployment, which only confirms what there is, has none.
    pub sizes: BTreeMap<ClusterId, PlannedSize>,
    /// The application's nodes have changed since the deployment was prepared, so it must be prepared again.
    pub stale: bool,
    /// The clusters whose data the owner has given up, as far as this deployment takes nodes out of them.
    pub given_up: BTreeSet<ClusterId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PlannedSize {
    pub size: Size,
    /// The planned members are only a step on the way to the size.
    pub unfinished: bool,
}

/// A node as it will be once it is activated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub hostname: Hostname,
    pub id: NodeId,
    pub cluster: Arc<ClusterSpec>,
    pub group: u32,
    pub index: u32,
    pub retired: Option<RetireCause>,
    pub awaits_relocation: Option<RetireCause>,
    pub resources: Resources,
}
