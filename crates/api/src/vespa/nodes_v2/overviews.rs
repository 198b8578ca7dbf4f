//! Indexes, and small views of the whole zone.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;
use types::{ApplicationId, Hostname, Quantity, State};

use super::{Link, Load, Node, Wireguard};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ResourceLinks {
    pub resources: Vec<Link>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct States {
    pub states: BTreeMap<State, StateLink>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct StateLink {
    pub url: String,
    /// The nodes, which are listed only with `recursive=true`.
    pub nodes: Option<Vec<Node>>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ApplicationLinks {
    pub applications: Vec<ApplicationLink>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ApplicationLink {
    pub url: String,
    pub id: ApplicationId,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JobNames {
    pub jobs: Vec<JobName>,
    pub inactive: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct JobName {
    pub name: &'static str,
}

/// The zone's cost and load. Costs are by the hour.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Statistics {
    pub total_cost: Quantity,
    pub total_allocated_cost: Quantity,
    /// The load of the hosts. What is not allocated counts as idle.
    pub load: Load,
    /// The load of the nodes.
    pub active_load: Load,
    /// The applications that waste the most.
    pub applications: Vec<ApplicationStatistics>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationStatistics {
    pub id: ApplicationId,
    pub load: Load,
    pub cost: Quantity,
    pub unutilized_cost: Quantity,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct WireguardPeers {
    pub configservers: Vec<WireguardPeer>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WireguardPeer {
    pub hostname: Hostname,
    /// The server's public addresses.
    pub ip_addresses: Vec<IpAddr>,
    pub wireguard: Wireguard,
}

/// Vespa's report on locks. The lists are always empty, since there are no locks.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Locks {
    pub hostname: String,
    #[schemars(with = "crate::DateTime")]
    pub time: jiff::Timestamp,
    pub threads: Vec<Value>,
    pub slow_locks: Vec<Value>,
    pub lock_paths: Vec<Value>,
}
