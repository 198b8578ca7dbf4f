//! The body of `POST /zone/v1/hosts`: hosts to add or update, and nodes that run on them already.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{
    ApplicationId, ClusterId, ClusterType, FailureDomain, Flat, FlavorName, Hostname, Labels, Quantity, StatedHardware,
    Switch, Version,
};

use crate::Omittable;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Inventory {
    pub hosts: Vec<HostEntry>,
    pub nodes: Vec<NodeEntry>,
    /// Whether to put the hosts in service at once.
    pub ready: bool,
}

pub type HostEntry = Flat<HostKeys, StatedHardware>;

/// For a host that the zone knows, what is left out stays as it is, and `null` clears a model, switch or domain.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HostEntry")]
pub struct HostKeys {
    pub hostname: Hostname,
    pub flavor: Option<FlavorName>,
    pub vcpu: Option<Quantity>,
    pub memory_gb: Option<Quantity>,
    pub disk_gb: Option<Quantity>,
    pub bandwidth_gbps: Option<Quantity>,
    pub gpu_count: Option<u32>,
    pub addresses: Option<Vec<IpAddr>>,
    pub pool: Option<Vec<IpAddr>>,
    #[serde(default, skip_serializing_if = "Omittable::is_absent")]
    pub model: Omittable<Option<String>>,
    #[serde(default, skip_serializing_if = "Omittable::is_absent")]
    pub switch: Omittable<Option<Switch>>,
    #[serde(default, skip_serializing_if = "Omittable::is_absent")]
    pub failure_domain: Omittable<Option<FailureDomain>>,
    pub labels: Option<Labels>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeEntry {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    #[serde(rename = "type")]
    pub cluster_type: ClusterType,
    pub host: Hostname,
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub bandwidth_gbps: Option<Quantity>,
    pub gpu_count: Option<u32>,
    pub group: Option<u32>,
    pub index: Option<u32>,
    pub hostname: Option<Hostname>,
    pub addresses: Option<Vec<IpAddr>>,
    pub version: Option<Version>,
}
