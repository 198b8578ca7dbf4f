//! Upgrades of the whole fleet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Hostname, NodeType, OsStrategy, Version};

use crate::Omittable;

/// The body of `PATCH /zone/v1/upgrade/{type}`. A target that is left out stays, and `null` removes one.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Targets {
    #[serde(skip_serializing_if = "Omittable::is_absent")]
    pub version: Omittable<Option<Version>>,
    #[serde(skip_serializing_if = "Omittable::is_absent")]
    pub os_version: Omittable<Option<Version>>,
    /// Allows a version that is lower than the present target.
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Upgrades {
    /// An entry for each type of host that the zone has, or has a target for.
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
    /// The number of active hosts that are yet to have `agent_version`.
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
    /// The numbers of hosts that are yet to start, by reason.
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
