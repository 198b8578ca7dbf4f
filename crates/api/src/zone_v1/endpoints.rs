//! Where clusters are reached, and whether they can be.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{ApplicationId, BalancerState, ClusterId, EndpointStatus, Hostname, Slug};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Endpoints {
    pub endpoints: Vec<EndpointSummary>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EndpointSummary {
    pub application: ApplicationId,
    pub name: ClusterId,
    pub state: BalancerState,
    /// The load balancer's `HOST:PORT`, once its service has made it.
    pub address: Option<String>,
    pub public: bool,
    pub service_id: Option<String>,
    pub role: Option<Slug>,
    /// The nodes that the load balancer is to route to.
    pub nodes: Vec<Hostname>,
    /// The former nodes that the load balancer still has connections to.
    pub leaving: Vec<Hostname>,
}

/// The body of `POST /zone/v1/application/{id}/endpoints/check`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EndpointChecks {
    pub endpoints: Vec<EndpointCheck>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EndpointCheck {
    pub name: ClusterId,
    /// The URL that clients use. Without it, the load balancer's own name is looked up.
    pub url: Option<String>,
    pub address: Option<IpAddr>,
    pub canonical_name: Option<Hostname>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Availability {
    pub status: EndpointStatus,
    pub message: String,
}
