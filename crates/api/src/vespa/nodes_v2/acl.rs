//! Access control lists. Each entry says which child it is for, so that a host's can come in one answer.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Hostname, NodeType};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Acl {
    pub trusted_nodes: Vec<TrustedNode>,
    pub trusted_networks: Vec<TrustedNetwork>,
    pub trusted_ports: Vec<TrustedPort>,
    pub trusted_udp_ports: Vec<TrustedPort>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrustedNode {
    pub hostname: Hostname,
    #[serde(rename = "type")]
    pub node_type: NodeType,
    pub ip_address: IpAddr,
    /// The ports that may be reached. Without this field, all may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<u16>>,
    pub trusted_by: Hostname,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrustedNetwork {
    pub network: String,
    /// The ports that may be reached. Without this field, all may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<u16>>,
    pub trusted_by: Hostname,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrustedPort {
    pub port: u16,
    pub trusted_by: Hostname,
}
