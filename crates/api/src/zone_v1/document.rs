//! The application document: the application file, and the body of a deployment.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{
    ApplicationId, CloudAccount, ClusterId, ClusterType, DisruptionPolicy, Endpoint, Flat, Labels, Market, Primary,
    Quantity, Range, Run, Slug, Span, Spread, StatedHardware, Version,
};

use super::is_default;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Document {
    /// The application, as `tenant.application.instance`. Required in a file; a request may leave it to the path.
    pub id: Option<ApplicationId>,
    /// The cloud account of the application's hosts. Naming one makes the clusters exclusive. Default: the zone's.
    pub cloud_account: Option<CloudAccount>,
    /// With a `cloud_account`, how long the hosts that are bought are kept once they are empty. Default: not at all.
    pub host_ttl: Option<Span>,
    /// The secrets that this deployment gives a random value, unless they are set. Default: none.
    #[serde(skip_serializing_if = "is_default")]
    pub generate_secrets: BTreeSet<Slug>,
    /// The clusters, by name. A cluster is a number of equal nodes on different hosts. Default: none.
    pub clusters: BTreeMap<ClusterId, Flat<Cluster, DisruptionPolicy>>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// `content` holds data, `container` holds none, `combined` is both, and `admin` looks after the others. Required.
    #[serde(rename = "type")]
    pub cluster_type: ClusterType,
    /// The number of nodes, up to 10,000, or a range for autoscaling such as `[4, 12]`. Required, except in the routing
    /// application, which takes every proxy.
    pub nodes: Option<Range<u32>>,
    /// The number of groups, or a range. Each group holds a full copy, so nodes must divide by groups. Default: 1.
    pub groups: Option<Range<u32>>,
    /// The range that the number of nodes in each group must be within. Default: any.
    pub group_size: Option<Range<u32>>,
    /// Whether other applications are kept off the cluster's hosts. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// Whether surplus nodes are retired rather than dropped. Default: true for content, and with `copies` above 0.
    pub stateful: Option<bool>,
    /// Whether the cluster keeps its size outside prod. Default: false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// How soon the cluster must bear the traffic of another zone that has failed. Default: "0s".
    pub bcp_deadline: Option<Span>,
    /// Whether the nodes may be moved to save hosts. Default: true.
    pub consolidate: Option<bool>,
    /// The version that the nodes are to run: up to three numbers and a word, such as `8.1.2.rc1`. Default: none.
    pub version: Option<Version>,
    /// How the nodes are spread over the failure domains. Default: `preferred`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spread: Spread,
    /// With `spread = "required"`, the most nodes in one failure domain. Default: 1.
    pub max_per_domain: Option<u32>,
    /// The labels that the cluster's hosts must have, such as `{ disk = "nvme" }`. Default: none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host_labels: Labels,
    /// The resources of each node. Default: the zone's `[defaults]`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resources: Flat<WantedResources, StatedHardware>,
    /// What the nodes run, and their ports. Default: nothing, so the nodes are only allocated.
    pub run: Option<Run>,
    /// Has the zone choose a primary among the nodes, and another when that is lost. Default: none.
    pub primary: Option<Primary>,
    /// One address for the cluster's clients. Default: none, unless the zone sets `load_balancers.for_containers`.
    pub endpoint: Option<Endpoint>,
    /// Several addresses by name, such as one for writes and one for reads. Default: none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub endpoints: BTreeMap<ClusterId, Endpoint>,
}

/// What each node is to have. A number that is left out, or 0, gets the zone's default.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedResources {
    /// The number of virtual CPUs, or a range. Default: the zone's, usually 1.5.
    pub vcpu: Option<Range<Quantity>>,
    /// The memory in GB, or a range. Default: the zone's, usually 8.
    pub memory_gb: Option<Range<Quantity>>,
    /// The disk in GB, or a range. Default: the zone's, usually 50.
    pub disk_gb: Option<Range<Quantity>>,
    /// The network bandwidth in Gbps. Default: 0.3.
    pub bandwidth_gbps: Option<Range<Quantity>>,
    /// The number of whole GPUs. Default: 0.
    pub gpu_count: Option<u32>,
    /// Whether the hosts may be `spot` capacity, for a cluster with neither data nor a quorum. Default: `on_demand`.
    pub market: Option<Market>,
}
