//! What the console draws: the fleet as a map, and load over time.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use types::{ApplicationId, ClusterId, FailureDomain, Hostname, Load};

use super::Resources;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FleetMap {
    /// How many hosts a cell stands for. If this is null, each domain is one cell.
    pub hosts_per_cell: Option<usize>,
    pub domains: Vec<MapDomain>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MapDomain {
    pub name: Option<FailureDomain>,
    pub hosts: usize,
    pub fill: f64,
    pub cells: Vec<MapCell>,
}

/// Hosts that follow one another by name.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MapCell {
    pub first: Hostname,
    /// The last host of the cell before.
    pub after: Option<Hostname>,
    pub hosts: usize,
    /// The share that is allocated of a host's scarcest resource, on average.
    pub fill: f64,
    /// The number of hosts that are failed or down, or have a node that is.
    pub unhealthy: usize,
    /// The number of other hosts that are not in service, or are leaving it.
    pub changing: usize,
    /// The hosts' nodes, which only a small map has.
    pub nodes: Option<Vec<MapNode>>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MapNode {
    pub application: Option<ApplicationId>,
    /// The node's share of its host's scarcest resource.
    pub share: f64,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LoadHistory {
    pub clusters: BTreeMap<ClusterId, ClusterLoad>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ClusterLoad {
    /// The average load of the cluster's present nodes, oldest point first.
    pub points: Vec<LoadPoint>,
    pub ideal: Option<Load>,
    pub resizes: Vec<Resize>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct LoadPoint {
    #[schemars(with = "crate::DateTime")]
    pub at: jiff::Timestamp,
    pub load: Load,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Resize {
    #[schemars(with = "crate::DateTime")]
    pub at: jiff::Timestamp,
    pub nodes: u32,
    pub resources: Resources,
}
