//! `/orchestrator/v1`, in Vespa's format. On this wire a "host" is any active node, and it runs one service.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{Hostname, ServiceStatus, SuspensionKind};

use super::nodes_v2::Link;

/// Whether a node is suspended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub enum HostStatus {
    #[serde(rename = "NO_REMARKS")]
    NoRemarks,
    #[serde(untagged)]
    Suspended(SuspensionKind),
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatedNode {
    pub hostname: Hostname,
    pub state: HostStatus,
    #[schemars(with = "Option<crate::DateTime>")]
    pub suspended_since: Option<String>,
    pub application_url: Option<String>,
    pub services: Vec<Service>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceId {
    pub cluster_id: String,
    pub service_type: String,
    pub config_id: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    #[serde(flatten)]
    pub id: ServiceId,
    pub service_status: ServiceStatus,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceStatusInfo {
    pub service_status: ServiceStatus,
    #[schemars(with = "Option<crate::DateTime>")]
    pub since: Option<String>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GatedApplication {
    pub application_instance: ApplicationInstance,
    pub host_infos: BTreeMap<Hostname, HostInfo>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationInstance {
    pub tenant_id: String,
    pub application_instance_id: String,
    pub service_clusters: Vec<ServiceCluster>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceCluster {
    pub cluster_id: String,
    pub service_type: String,
    pub service_instances: Vec<ServiceInstance>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceInstance {
    pub config_id: String,
    pub host_name: Hostname,
    pub service_status_info: ServiceStatusInfo,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostInfo {
    pub host_status: HostStatus,
    #[schemars(with = "Option<crate::DateTime>")]
    pub suspended_since: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct MonitoredApplications {
    pub applications: Vec<Link>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ApplicationHealth {
    pub services: Vec<ServiceHealth>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ServiceHealth {
    #[serde(flatten)]
    pub id: ServiceId,
    pub status: ServiceStatusInfo,
}

/// The gate's answer about one node.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SuspensionResponse {
    pub hostname: Hostname,
    /// Why the request is denied, or null if it is granted.
    pub reason: Option<Objection>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Objection {
    pub constraint: &'static str,
    pub message: String,
}

/// The gate's answer about a host and its nodes.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct BatchSuspensionResponse {
    /// Why the request is denied, or null if all the nodes are suspended.
    pub failure_reason: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct StatusPatch {
    /// The state is `NO_REMARKS`, `ALLOWED_TO_BE_DOWN` or `PERMANENTLY_DOWN`.
    pub state: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct StatusPatched {
    pub description: &'static str,
}
