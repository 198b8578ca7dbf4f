//! `/loadbalancers/v1`, in the format of Vespa's node repository.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{AllowedUrn, AuthMethod, BalancerId, BalancerState, CloudAccount, ClusterId, Hostname, Timestamp};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancers {
    pub load_balancers: Vec<LoadBalancer>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancer {
    pub id: BalancerId,
    pub id_seed: String,
    pub state: BalancerState,
    pub changed_at: Timestamp,
    pub tenant: String,
    pub application: String,
    pub instance: String,
    pub cluster: ClusterId,
    pub hostname: Option<Hostname>,
    pub ip_address: Option<Ipv4Addr>,
    pub ip6_address: Option<Ipv6Addr>,
    pub dns_zone: Option<String>,
    pub networks: BTreeSet<IpNet>,
    pub ports: Vec<u16>,
    pub reals: Vec<Real>,
    pub settings: Option<Settings>,
    pub service_id: Option<String>,
    pub public: Option<bool>,
    pub cloud_account: Option<CloudAccount>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Real {
    pub hostname: Hostname,
    pub ip_address: IpAddr,
    pub port: u16,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "LoadBalancerSettings")]
pub struct Settings {
    pub allowed_urns: BTreeSet<AllowedUrn>,
    pub auth_methods: BTreeSet<AuthMethod>,
}
