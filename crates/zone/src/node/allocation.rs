//! A node's place in an application.

use std::sync::Arc;

use types::{
    ApplicationId, ClusterId, ClusterType, Copies, Need, RetireCause, Run, Span, SuspensionKind, Timestamp, Uptime,
    Version,
};

use super::{Data, Generation, Relocation};
use crate::{DisruptionPolicy, Resources, Settings};

/// A cluster as it was when a node was last deployed in it. Nodes deployed together share one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterSpec {
    pub owner: ApplicationId,
    pub id: ClusterId,
    pub cluster_type: ClusterType,
    pub version: Version,
    pub exclusive: bool,
    pub stateful: bool,
    /// What was asked for each node.
    pub requested: Resources,
    pub run: Option<Run>,
    pub disruption: DisruptionPolicy,
}

impl ClusterSpec {
    /// Whether the cluster's nodes report their health. Any other cluster is only allocated, and counts as up and
    /// drained.
    pub fn is_managed(&self) -> bool {
        self.run.is_some() || self.disruption.implies_reports()
    }

    pub fn is_run_by_agents(&self) -> bool {
        self.run.as_ref().is_some_and(Run::is_for_agents)
    }

    /// The cluster's `copies` when it has this many groups.
    pub fn copies(&self, groups: u32) -> Copies {
        self.disruption.copies(self.stateful, self.run.as_ref(), groups)
    }

    /// Whether the cluster is stateful and its data may not be thrown away, whatever its type.
    pub fn holds_data(&self) -> bool {
        self.copies(1) != Copies::NONE
    }

    /// Whether the cluster is only allocated, in a zone that trusts such clusters to move their own data.
    pub fn is_trusted(&self, settings: &Settings) -> bool {
        settings.gate.trust_unmanaged_content && !self.is_managed()
    }

    /// A cluster that agents run can report only what it has hooks for. Any other managed cluster can report anything.
    pub fn reports_catching_up(&self) -> bool {
        let has_hook = |run: &Run| run.primary.is_some() || !run.hooks.caught_up.is_empty();
        self.run.as_ref().filter(|it| it.is_for_agents()).map_or(self.is_managed(), has_hook)
    }

    /// The cluster's `primary` table, if the zone chooses its primary.
    pub fn primary(&self) -> Option<&types::Primary> {
        self.run.as_ref()?.primary.as_ref()
    }

    pub fn reports_draining(&self) -> bool {
        if self.is_run_by_agents() { self.has_drain_hook() } else { self.is_managed() }
    }

    pub fn has_drain_hook(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.hooks.drain.is_empty())
    }

    pub fn has_before_stop_hook(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.hooks.before_stop.is_empty())
    }

    /// Whether the cluster's members must be told of a member that is gone, before anything else changes.
    pub fn has_forget_hook(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.hooks.forget.is_empty())
    }

    /// Whether both specs describe one cluster, perhaps at different times.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        self.id == other.id && self.cluster_type.continues(other.cluster_type) && self.owner == other.owner
    }

    /// The ports that the cluster's nodes listen on.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.run.iter().flat_map(|run| run.ports.values().map(|port| port.number))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allocation {
    pub cluster: Arc<ClusterSpec>,
    pub group: u32,
    /// The index is unique in the cluster, across its groups, and never changes. A relocation passes it on.
    pub index: u32,
    /// The cause is set while the node still serves, but is to hand over its work.
    pub retired: Option<RetireCause>,
    /// The removal is set once the next deployment may drop the node.
    pub removal: Option<Removal>,
    pub suspension: Option<Suspension>,
    /// The node has left a quorum cluster, and the other members still count it as a voter.
    pub lost_voter: bool,
    pub data: Data,
    /// The order in which a cluster's nodes joined it. Nodes that joined together have one number. A node that is
    /// failed or parked takes a new number, so its replacement is the next to have a higher one.
    pub join_order: u64,
    /// The node is to move for this cause, and keeps its place until a copy of its folder has taken its data along.
    pub awaits_relocation: Option<RetireCause>,
    pub relocation: Option<Arc<Relocation>>,
    /// An operator has failed or parked the node by force, so neither its lease nor its data holds up its replacement.
    pub is_forced_out: bool,
    /// The node has left its cluster, and its service may run on its lease until this uptime.
    pub lease_until: Option<Uptime>,
    /// The lease and stop timeout that the node had before they were shortened, until its agent says that it knows.
    pub earlier_lease: Option<Span>,
    /// The needs that the node's run table no longer has, until the node runs that table.
    pub earlier_needs: Box<[Need]>,
    pub restart: Generation,
    pub network_ports: Vec<NetworkPort>,
}

impl Allocation {
    pub fn new(cluster: Arc<ClusterSpec>, group: u32, index: u32) -> Self {
        Self {
            cluster,
            group,
            index,
            retired: None,
            removal: None,
            suspension: None,
            lost_voter: false,
            data: Data::None,
            join_order: 0,
            awaits_relocation: None,
            relocation: None,
            is_forced_out: false,
            lease_until: None,
            earlier_lease: None,
            earlier_needs: Box::default(),
            restart: Generation::default(),
            network_ports: Vec::new(),
        }
    }
}

/// What becomes of a removable node's data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// The data may be the only copy, so it is kept for a while.
    KeepData,
    /// The data has been handed over, so the node can be wiped at once.
    Reusable,
}

/// Permission for an active node to be down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Suspension {
    pub kind: SuspensionKind,
    pub since: Timestamp,
}

/// A port that a service on the node was given, as an imported zone recorded it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NetworkPort {
    pub port: u16,
    pub service_type: String,
    pub config_id: String,
    pub suffix: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
}
