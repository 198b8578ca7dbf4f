//! A node's place in an application.

use std::sync::Arc;

use terms::{ApplicationId, ClusterId, ClusterType, Leave, RetireCause, Run, Timestamp, Version};

use super::Generation;
use crate::{Care, Resources, Settings};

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
    pub care: Care,
}

impl ClusterSpec {
    /// Whether its nodes report their health. Any other cluster is only allocated, and counts as up and drained.
    pub fn is_managed(&self) -> bool {
        self.run.is_some() || self.care.implies_reports()
    }

    /// Whether a node of it may be moved merely because there is a better place. An agent says "drained" at once if it
    /// has no hook to ask, which only a quorum can bear whose new members say when they have all.
    pub fn moves_safely(&self, settings: &Settings) -> bool {
        let hooks = self.run.as_ref().filter(|run| run.is_for_agents()).map(|run| &run.hooks);
        let can_tell = hooks
            .map_or(self.is_managed(), |it| !it.drain.is_empty() || (self.care.quorum && !it.caught_up.is_empty()));
        !self.cluster_type.is_content() || can_tell || settings.gate.trust_unmanaged_content
    }

    pub fn has_before_stop_hook(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.hooks.before_stop.is_empty())
    }

    /// Whether its members must be told of one that is gone, before anything else changes.
    pub fn has_forget_hook(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.hooks.forget.is_empty())
    }

    /// Whether both describe one cluster, perhaps at different times.
    pub fn is_same_cluster(&self, other: &Self) -> bool {
        self.id == other.id && self.cluster_type.continues(other.cluster_type) && self.owner == other.owner
    }

    /// The ports that its nodes listen on.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        self.run.iter().flat_map(|run| run.ports.values().map(|port| port.number))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allocation {
    pub cluster: Arc<ClusterSpec>,
    pub group: u32,
    /// Unique in the cluster, across its groups. It never changes.
    pub index: u32,
    /// Set while the node still serves, but is to hand over its work.
    pub retired: Option<RetireCause>,
    /// Set once the next deployment may drop the node.
    pub removal: Option<Removal>,
    pub suspension: Option<Suspension>,
    /// It has left a quorum cluster, and the others still count it as a voter.
    pub lost_voter: bool,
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
            restart: Generation::default(),
            network_ports: Vec::new(),
        }
    }
}

/// What becomes of a removable node's data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// It may be the only copy, so it is kept for a while.
    KeepData,
    /// It has been handed over, so the node can be wiped at once.
    Reusable,
}

/// Leave for an active node to be down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Suspension {
    pub leave: Leave,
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
