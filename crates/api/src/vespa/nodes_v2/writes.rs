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
use crate::Omittable;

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
    pub current_reboot_generation: Omittable<u64>,
    pub current_restart_generation: Omittable<u64>,
    pub current_docker_image: Omittable<String>,
    pub vespa_version: Omittable<Version>,
    pub current_vespa_version: Omittable<Version>,
    pub current_os_version: Omittable<Version>,
    pub current_firmware_check: Omittable<Timestamp>,
    pub reports: Omittable<Option<ReportChanges>>,
    pub trust_store: Omittable<Vec<Certificate>>,
    pub wireguard: Omittable<Wireguard>,
    pub wanted_os_version: Omittable<Option<Version>>,
    pub fail_count: Omittable<u32>,
    pub id: Omittable<String>,
    pub parent_hostname: Omittable<Hostname>,
    pub flavor: Omittable<FlavorName>,
    pub disk_gb: Omittable<Quantity>,
    pub vcpu: Omittable<Quantity>,
    pub memory_gb: Omittable<Quantity>,
    pub bandwidth_gbps: Omittable<Quantity>,
    pub fast_disk: Omittable<bool>,
    pub remote_storage: Omittable<bool>,
    pub required_disk_speed: Omittable<DiskSpeed>,
    pub want_to_retire: Omittable<bool>,
    pub want_to_deprovision: Omittable<bool>,
    pub want_to_rebuild: Omittable<bool>,
    pub booting_after_rebuild: Omittable<bool>,
    pub want_to_upgrade_flavor: Omittable<bool>,
    pub model_name: Omittable<Option<String>>,
    pub switch_hostname: Omittable<Option<Switch>>,
    pub failure_domain: Omittable<Option<FailureDomain>>,
    pub labels: Omittable<BTreeMap<LabelKey, LabelValue>>,
    pub reserved_to: Omittable<Option<Tenant>>,
    #[serde(alias = "exclusiveToApplicationId")]
    pub exclusive_to: Omittable<Option<ApplicationId>>,
    pub provisioned_for: Omittable<Option<ApplicationId>>,
    pub exclusive_to_cluster_type: Omittable<Option<ClusterType>>,
    #[serde(rename = "hostTTL")]
    pub host_ttl: Omittable<Option<u64>>,
    pub host_empty_at: Omittable<Option<Timestamp>>,
    pub ip_addresses: Omittable<Vec<IpAddr>>,
    pub additional_ip_addresses: Omittable<Vec<IpAddr>>,
    pub additional_hostnames: Omittable<Vec<Hostname>>,
}

/// Reports by id, with `null` for one that is to go.
pub type ReportChanges = BTreeMap<String, Option<Map<String, Value>>>;
