//! The application document: the application file, and the body of a deployment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{
    ApplicationId, Architecture, CloudAccount, ClusterId, ClusterType, Copies, DiskSpeed, Endpoint, GpuType, LabelKey,
    LabelValue, Market, Quantity, Range, Run, Span, Spread, StorageType, Version,
};

use super::is_default;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    /// In a request it may be left to the path.
    pub id: Option<ApplicationId>,
    pub cloud_account: Option<CloudAccount>,
    pub host_ttl: Option<Span>,
    pub clusters: BTreeMap<ClusterId, Cluster>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    #[serde(rename = "type")]
    pub cluster_type: ClusterType,
    /// Only the routing application, which takes every proxy, goes without.
    pub nodes: Option<Range<u32>>,
    pub groups: Option<Range<u32>>,
    pub group_size: Option<Range<u32>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    pub stateful: Option<bool>,
    /// On how many nodes each piece of the data is stored: "all", a number, or 0 for data that may be thrown away. The
    /// default is "all" for a quorum and for a cluster with `role` and `caught_up` hooks, and otherwise its groups.
    pub copies: Option<Copies>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quorum: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reports_health: bool,
    pub max_down: Option<u32>,
    pub replace_after: Option<Span>,
    pub keep_data: Option<Span>,
    pub drain_timeout: Option<Span>,
    pub bcp_deadline: Option<Span>,
    pub consolidate: Option<bool>,
    pub version: Option<Version>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Spread,
    pub max_per_domain: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_labels: BTreeMap<LabelKey, LabelValue>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: WantedResources,
    pub run: Option<Run>,
    pub endpoint: Option<Endpoint>,
}

/// What each node is to have. A number that is left out, or 0, gets the zone's default.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedResources {
    pub vcpu: Option<Range<Quantity>>,
    pub memory_gb: Option<Range<Quantity>>,
    pub disk_gb: Option<Range<Quantity>>,
    pub bandwidth_gbps: Option<Range<Quantity>>,
    pub disk_speed: Option<DiskSpeed>,
    pub storage_type: Option<StorageType>,
    pub architecture: Option<Architecture>,
    pub market: Option<Market>,
    pub gpu_count: Option<u32>,
    pub gpu_memory_gb: Option<Quantity>,
    pub gpu_type: Option<GpuType>,
}
