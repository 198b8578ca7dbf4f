//! Upgrades of the whole fleet, and what it could bear to lose.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, Hostname, NodeType, OsStrategy, Version};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Upgrades {
    /// One for each type of host that the zone has, or has a target for.
    pub fleets: Vec<FleetUpgrade>,
    #[schemars(with = "Option<crate::DateTime>")]
    pub firmware_check: Option<jiff::Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FleetUpgrade {
    #[serde(rename = "type")]
    pub host_type: NodeType,
    /// The active hosts, by the OS that they have.
    pub os_versions: Vec<(Option<Version>, usize)>,
    pub os: Option<OsUpgrade>,
    pub agent_version: Option<Version>,
    /// The active hosts that are yet to have that, to check their firmware, and to reboot.
    pub agents_behind: usize,
    pub firmware_unchecked: usize,
    pub reboots_pending: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct OsUpgrade {
    pub target: Version,
    pub halted: bool,
    pub done: usize,
    pub under_way: Vec<HostUpgrade>,
    /// The hosts that are yet to start, by why.
    pub waiting: Vec<(String, usize)>,
    pub brakes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HostUpgrade {
    pub hostname: Hostname,
    pub strategy: OsStrategy,
    #[schemars(with = "Option<crate::DateTime>")]
    pub since: Option<jiff::Timestamp>,
    pub obstacle: Option<String>,
}

/// What the loss of some hosts would come to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    pub hosts: Vec<Hostname>,
    /// Every node has a place, and no cluster comes to harm.
    pub bearable: bool,
    /// Nodes, and the hosts that could take them.
    pub moves: Vec<(Hostname, Hostname)>,
    /// Why not every node has a place.
    pub shortage: Option<String>,
    pub clusters: Vec<ClusterLoss>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClusterLoss {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub lost: usize,
    pub nodes: usize,
    /// What it would lose if those went at one blow.
    pub harm: Option<String>,
}
