//! The bodies that add and change nodes.

use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use types::{
    ApplicationId, Architecture, ClusterType, DiskSpeed, FailureDomain, FlavorName, GpuType, Hostname, LabelKey,
    LabelValue, NodeType, Quantity, StorageType, Switch, Tenant, Timestamp, Version,
};

use super::{Certificate, Wireguard};
use crate::Given;

/// An item of `POST /nodes/v2/node`. Unknown fields are ignored.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewNode {
    pub hostname: Hostname,
    #[serde(default)]
    pub id: String,
    pub extra_id: Option<String>,
    #[serde(rename = "type")]
    pub node_type: Option<NodeType>,
    pub flavor: Option<FlavorName>,
    #[serde(default)]
    pub resources: NewResources,
    pub gpu: Option<Gpu>,
    #[serde(default)]
    pub ip_addresses: Vec<IpAddr>,
    #[serde(default)]
    pub additional_ip_addresses: Vec<IpAddr>,
    #[serde(default)]
    pub additional_hostnames: Vec<Hostname>,
    pub parent_hostname: Option<Hostname>,
    pub model_name: Option<String>,
    pub switch_hostname: Option<Switch>,
    pub failure_domain: Option<FailureDomain>,
    #[serde(default)]
    pub labels: BTreeMap<LabelKey, LabelValue>,
    pub reserved_to: Option<Tenant>,
    pub exclusive_to: Option<ApplicationId>,
    pub provisioned_for: Option<ApplicationId>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewResources {
    pub vcpu: Option<Quantity>,
    pub memory_gb: Option<Quantity>,
    pub disk_gb: Option<Quantity>,
    pub bandwidth_gbps: Option<Quantity>,
    pub disk_speed: Option<DiskSpeed>,
    pub storage_type: Option<StorageType>,
    pub architecture: Option<Architecture>,
    pub gpu: Option<Gpu>,
    pub gpu_type: Option<GpuType>,
    pub gpu_count: Option<u32>,
    pub gpu_memory_gb: Option<Quantity>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gpu {
    pub gpu_type: Option<GpuType>,
    pub gpu_count: Option<u32>,
    pub gpu_memory: Option<Quantity>,
}

/// The body of `PATCH /nodes/v2/node/{hostname}`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = crate::reading::without_defaults)]
pub struct NodePatch {
    pub current_reboot_generation: Given<u64>,
    pub current_restart_generation: Given<u64>,
    pub current_docker_image: Given<String>,
    pub vespa_version: Given<Version>,
    pub current_vespa_version: Given<Version>,
    pub current_os_version: Given<Version>,
    pub current_firmware_check: Given<Timestamp>,
    pub reports: Given<Option<ReportChanges>>,
    pub trust_store: Given<Vec<Certificate>>,
    pub wireguard: Given<Wireguard>,
    pub wanted_os_version: Given<Option<Version>>,
    pub fail_count: Given<u32>,
    pub id: Given<String>,
    pub parent_hostname: Given<Hostname>,
    pub flavor: Given<FlavorName>,
    pub disk_gb: Given<Quantity>,
    pub vcpu: Given<Quantity>,
    pub memory_gb: Given<Quantity>,
    pub bandwidth_gbps: Given<Quantity>,
    pub fast_disk: Given<bool>,
    pub remote_storage: Given<bool>,
    pub required_disk_speed: Given<DiskSpeed>,
    pub want_to_retire: Given<bool>,
    pub want_to_deprovision: Given<bool>,
    pub want_to_rebuild: Given<bool>,
    pub booting_after_rebuild: Given<bool>,
    pub want_to_upgrade_flavor: Given<bool>,
    pub model_name: Given<Option<String>>,
    pub switch_hostname: Given<Option<Switch>>,
    pub failure_domain: Given<Option<FailureDomain>>,
    pub labels: Given<BTreeMap<LabelKey, LabelValue>>,
    pub reserved_to: Given<Option<Tenant>>,
    #[serde(alias = "exclusiveToApplicationId")]
    pub exclusive_to: Given<Option<ApplicationId>>,
    pub provisioned_for: Given<Option<ApplicationId>>,
    pub exclusive_to_cluster_type: Given<Option<ClusterType>>,
    #[serde(rename = "hostTTL")]
    pub host_ttl: Given<Option<u64>>,
    pub host_empty_at: Given<Option<Timestamp>>,
    pub ip_addresses: Given<Vec<IpAddr>>,
    pub additional_ip_addresses: Given<Vec<IpAddr>>,
    pub additional_hostnames: Given<Vec<Hostname>>,
}

/// Reports by id, with `null` for one that is to go.
pub type ReportChanges = BTreeMap<String, Option<Map<String, Value>>>;
