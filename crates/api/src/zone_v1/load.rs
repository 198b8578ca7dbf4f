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

/// Each load is a share of what the node has.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub hostname: Hostname,
    /// Without it, the time at which it arrives.
    #[schemars(with = "Option<crate::DateTime>")]
    pub at: Option<jiff::Timestamp>,
    /// This and the next two are required, since one that counted as zero would have the nodes shrunk.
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
    /// Of the cluster's size that the node runs with; -1 if that is not known. Without it, the one in force.
    pub generation: Option<i32>,
}

impl Sample {
    /// One of a node that is idle now.
    pub fn of(hostname: Hostname) -> Self {
        let (at, in_service, stable, generation, gpu, gpu_memory) = Default::default();
        let [cpu, memory, disk, query_rate, write_rate] = [0.0; 5];
        Self {
            hostname,
            at,
            cpu,
            memory,
            disk,
            gpu,
            gpu_memory,
            query_rate,
            write_rate,
            in_service,
            stable,
            generation,
        }
    }
}

/// Of a cluster's nodes that have a sample from the last hour, by the newest of each.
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
