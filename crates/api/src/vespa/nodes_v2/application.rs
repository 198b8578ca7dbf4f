//! An application's clusters: their limits, their size, and how that has changed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, ClusterType, Quantity, ScalingStatus, Timestamp, Version};

use super::Resources;

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Application")]
pub struct Application {
    pub url: String,
    pub id: ApplicationId,
    pub version: Version,
    pub cloud_account: String,
    pub clusters: BTreeMap<ClusterId, Cluster>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Cluster")]
pub struct Cluster {
    #[serde(rename = "type")]
    pub cluster_type: ClusterType,
    pub min: Size,
    pub max: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_size: Option<GroupSize>,
    pub current: Size,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suggestions: Vec<Autoscaling>,
    pub target: Autoscaling,
    pub scaling_events: Vec<ScalingEvent>,
    /// How long a rescaling takes, in milliseconds.
    pub scaling_duration: u64,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Size {
    pub nodes: u32,
    pub groups: u32,
    pub resources: Resources,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct GroupSize {
    pub from: u32,
    pub to: u32,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ScalingEvent {
    pub from: Size,
    pub to: Size,
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Autoscaling {
    pub status: ScalingStatus,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Size>,
    pub at: Timestamp,
    pub peak: Load,
    pub ideal: Load,
    pub metrics: Traffic,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Load")]
pub struct Load {
    pub cpu: f64,
    pub memory: f64,
    pub disk: f64,
    pub gpu: f64,
    pub gpu_memory: f64,
}

impl From<types::Load> for Load {
    fn from(types::Load { cpu, memory, disk, gpu, gpu_memory }: types::Load) -> Self {
        Self { cpu, memory, disk, gpu, gpu_memory }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Traffic {
    pub query_rate: Quantity,
    pub growth_rate_headroom: Quantity,
    pub cpu_cost_per_query: Quantity,
}

/// The body of `PATCH /nodes/v2/application/{id}`. Unknown fields and clusters are ignored.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApplicationPatch {
    pub current_read_share: Option<Quantity>,
    pub max_read_share: Option<Quantity>,
    pub clusters: BTreeMap<String, ClusterPatch>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterPatch {
    pub bcp_group_info: Option<Traffic>,
}
