//! What nodes use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{ApplicationId, ClusterId, Hostname, Load};

use super::is_default;

/// The body of `POST /zone/v1/samples`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Samples {
    pub samples: Vec<Sample>,
}

/// A node's load at one time. Each load is a share of what the node has.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub hostname: Hostname,
    /// When the sample was taken. The default is the time at which it arrives.
    #[schemars(with = "Option<crate::DateTime>")]
    pub at: Option<jiff::Timestamp>,
    /// The loads of `cpu`, `memory` and `disk` are required, since a load that counted as zero would have the nodes
    /// shrunk.
    pub cpu: f64,
    pub memory: f64,
    pub disk: f64,
    /// The two loads of the GPUs are required of a node that has any.
    pub gpu: Option<f64>,
    pub gpu_memory: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub query_rate: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub write_rate: f64,
    pub in_service: Option<bool>,
    pub stable: Option<bool>,
    /// The generation of the cluster's size that the node runs with, or -1 if that is not known. The default is the
    /// generation in force.
    pub generation: Option<i32>,
}

impl Sample {
    /// A sample of a node that is idle now.
    pub fn of(hostname: Hostname) -> Self {
        Self {
            hostname,
            at: None,
            cpu: 0.0,
            memory: 0.0,
            disk: 0.0,
            gpu: None,
            gpu_memory: None,
            query_rate: 0.0,
            write_rate: 0.0,
            in_service: None,
            stable: None,
            generation: None,
        }
    }
}

/// The usage of a cluster's nodes that have a sample from the last hour, by the newest sample of each.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub nodes: usize,
    pub load: Load,
    pub unused_cost_per_hour: f64,
}

/// A cluster that needs more than its limits or the zone allow.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct InsufficientCluster {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub description: String,
}
