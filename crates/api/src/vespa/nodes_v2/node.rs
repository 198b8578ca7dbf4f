//! A node as it is shown, and as it is imported.

use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;
use types::{
    Agent, ApplicationId, Architecture, ClusterId, ClusterType, DiskSpeed, EventKind, FailureDomain, GpuType, Hostname,
    LabelKey, LabelValue, Machine, NodeType, Quantity, SnapshotId, SnapshotState, State, StorageType, SuspensionKind,
    Switch, Tenant, Timestamp, Version,
};

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Node")]
pub struct Node {
    #[serde(default, skip_deserializing)]
    pub url: String,
    #[serde(default)]
    pub id: String,
    pub state: State,
    #[serde(rename = "type")]
    pub node_type: NodeType,
    pub hostname: Hostname,
    pub parent_hostname: Option<Hostname>,
    /// A configured flavor's name, or else the resources as text in brackets.
    #[serde(default)]
    pub flavor: String,
    pub reserved_to: Option<Tenant>,
    pub exclusive_to: Option<WithColons>,
    pub provisioned_for: Option<WithColons>,
    #[serde(rename = "hostTTL")]
    pub host_ttl: Option<u64>,
    pub host_empty_at: Option<Timestamp>,
    pub exclusive_to_cluster_type: Option<ClusterType>,
    pub cpu_cores: Option<Quantity>,
    pub resources: Resources,
    #[serde(default, skip_deserializing)]
    pub real_resources: Resources,
    /// The cost for a month.
    pub cost: Option<u32>,
    #[serde(default)]
    pub environment: Machine,
    pub owner: Option<Owner>,
    pub membership: Option<Membership>,
    pub restart_generation: Option<u64>,
    pub current_restart_generation: Option<u64>,
    pub wanted_docker_image: Option<String>,
    pub wanted_vespa_version: Option<Version>,
    pub requested_resources: Option<Resources>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub network_ports: Vec<NetworkPort>,
    pub orchestrator_status: Option<SuspensionKind>,
    pub suspended_since_millis: Option<Timestamp>,
    #[serde(default)]
    pub reboot_generation: u64,
    #[serde(default)]
    pub current_reboot_generation: u64,
    pub current_os_version: Option<Version>,
    pub wanted_os_version: Option<Version>,
    pub defer_os_upgrade: Option<bool>,
    pub current_firmware_check: Option<Timestamp>,
    pub wanted_firmware_check: Option<Timestamp>,
    pub vespa_version: Option<Version>,
    pub current_docker_image: Option<String>,
    #[serde(default)]
    pub fail_count: u32,
    #[serde(default)]
    pub want_to_retire: bool,
    #[serde(default)]
    pub prefer_to_retire: bool,
    #[serde(default)]
    pub want_to_deprovision: bool,
    #[serde(default)]
    pub want_to_rebuild: bool,
    #[serde(default)]
    pub booting_after_rebuild: bool,
    #[serde(default)]
    pub want_to_upgrade_flavor: bool,
    #[serde(default)]
    pub down: bool,
    #[serde(default)]
    pub history: Vec<HistoryEvent>,
    #[serde(default)]
    pub log: Vec<HistoryEvent>,
    #[serde(default)]
    pub ip_addresses: Vec<IpAddr>,
    #[serde(default)]
    pub additional_ip_addresses: Vec<IpAddr>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub additional_hostnames: Vec<Hostname>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reports: BTreeMap<String, Map<String, Value>>,
    pub model_name: Option<String>,
    pub switch_hostname: Option<Switch>,
    pub archive_uri: Option<String>,
    pub failure_domain: Option<FailureDomain>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<LabelKey, LabelValue>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trust_store: Vec<Certificate>,
    pub cloud_account: Option<String>,
    pub wireguard: Option<Wireguard>,
    #[serde(default, skip_deserializing)]
    pub snapshot: Option<CurrentSnapshot>,
}

/// An application id that is written `tenant:application:instance`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct WithColons(pub ApplicationId);

impl Serialize for WithColons {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.with_colons())
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Resources")]
pub struct Resources {
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub bandwidth_gbps: Quantity,
    #[serde(default)]
    pub disk_speed: DiskSpeed,
    #[serde(default)]
    pub storage_type: StorageType,
    #[serde(default)]
    pub architecture: Architecture,
    pub gpu_type: Option<GpuType>,
    pub gpu_count: Option<u32>,
    pub gpu_memory_gb: Option<Quantity>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    pub tenant: String,
    pub application: String,
    pub instance: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Membership {
    pub clustertype: ClusterType,
    pub clusterid: ClusterId,
    /// The group's number, as text.
    pub group: String,
    pub index: u32,
    pub retired: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NetworkPort {
    pub port: u16,
    #[serde(rename = "type")]
    pub service_type: String,
    pub cfg: String,
    pub suf: String,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HistoryEvent {
    pub event: EventKind,
    pub at: Timestamp,
    pub agent: Agent,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Certificate {
    pub fingerprint: String,
    pub expiry: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Wireguard {
    pub key: String,
    #[serde(default)]
    pub timestamp: Timestamp,
}

/// The snapshot that a node is working on, or last worked on.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CurrentSnapshot {
    pub id: SnapshotId,
    pub state: SnapshotState,
    pub encrypted: bool,
}
