//! The zone as it is shown.

use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use types::{
    Agent, ApplicationId, ClusterId, ClusterType, Environment, EventKind, FailureDomain, FlavorName, Hardware,
    Hostname, LabelKey, LabelValue, NodeType, Quantity, ScalingStatus, Slug, State, Switch, Version,
};

/// A node's or host's resources, with the keys of the application file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub bandwidth_gbps: Quantity,
    pub gpu_count: u32,
    #[serde(flatten)]
    pub hardware: Hardware,
}

/// Resources added up. They can be larger than any number that a request may have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub vcpu: f64,
    pub memory_gb: f64,
    pub disk_gb: f64,
    pub bandwidth_gbps: f64,
    pub gpu_count: u32,
}

/// A node that is not a host. Where it has no owner, its application, cluster, index and group are `null`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub hostname: Hostname,
    pub host: Option<Hostname>,
    pub application: Option<ApplicationId>,
    pub cluster: Option<ClusterId>,
    pub index: Option<u32>,
    pub group: Option<u32>,
    pub state: State,
    pub retired: bool,
    pub resources: Resources,
    pub addresses: Vec<IpAddr>,
    /// The role that the zone has given the node, or that its `role` hook has printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Slug>,
    /// The term of the node's cluster, if the zone chooses its primary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub term: Option<u64>,
    /// How far a replica's position is behind its primary's. Only the leading server knows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag: Option<u64>,
    /// What else an operator should know, in words.
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Nodes {
    pub nodes: Vec<Node>,
    /// What to ask for the next page `after`, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Hostname>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub hostname: Hostname,
    #[serde(rename = "type")]
    pub host_type: NodeType,
    pub state: State,
    pub flavor: Option<FlavorName>,
    pub resources: Resources,
    /// The resources that the host's nodes have, in any state.
    pub allocated: Totals,
    pub nodes: usize,
    pub addresses: Vec<IpAddr>,
    /// The most nodes that the host has names or addresses for, if there is such a limit.
    pub pool_size: Option<usize>,
    /// The addresses for the host's nodes, which are listed only if `pools` is asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<Vec<IpAddr>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Whether the host is to be retired, deprovisioned or failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
    pub failure_domain: Option<FailureDomain>,
    pub switch: Option<Switch>,
    pub labels: BTreeMap<LabelKey, LabelValue>,
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hosts {
    pub hosts: Vec<Host>,
    /// What to ask for the next page `after`, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<Hostname>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeploymentStatus {
    Active,
    Reserved,
    /// The deployment is accepted, and the zone activates it when its hosts have come.
    Waiting,
    /// The application has never been active, and its deployment was given up.
    Refused,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Application {
    pub id: ApplicationId,
    pub status: DeploymentStatus,
    pub clusters: Vec<ClusterSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSummary {
    pub id: ClusterId,
    #[serde(rename = "type")]
    pub cluster_type: ClusterType,
    /// The number of nodes that the cluster was last given.
    pub wanted: u32,
    /// The number of nodes that are active, and neither retired nor down.
    pub serving: u32,
    /// The number of serving nodes that are yet to come up with what the document asks for.
    pub behind: u32,
    pub retired: u32,
    pub groups: u32,
    pub resources: Resources,
    pub version: Option<Version>,
    /// The sum of the active nodes' shares of their hosts' prices.
    pub cost_per_hour: f64,
    /// Whether some of the nodes are on hosts without a price, and are counted at list prices.
    #[serde(default)]
    pub at_list_prices: bool,
    pub usage: Option<super::Usage>,
    /// The state of autoscaling, which only a cluster with a range has.
    pub autoscaling: Option<ScalingStatus>,
    /// The number of the cluster's present size. Sizes are counted from 0.
    pub generation: u32,
    /// The state of the cluster's elections, if it has a `primary` table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub election: Option<ElectionSummary>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ElectionSummary {
    pub term: u64,
    /// There is no primary during an election.
    pub primary: Option<Hostname>,
    /// Whether the primary's `promote` hook has succeeded.
    pub is_promoted: bool,
    pub is_switching_over: bool,
    pub confirmers: Vec<Hostname>,
    /// How far the position of the slowest replica is behind the primary's.
    pub lag: Option<u64>,
    /// Why the cluster acknowledges no writes, or cannot fail over.
    pub trouble: Option<String>,
}

/// The answer to a request for a switchover.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SwitchoverBegun {
    pub cluster: ClusterId,
    /// The term that is to end. There is none if the wanted node is the primary already.
    pub ending_term: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Applications {
    pub applications: Vec<Application>,
    /// What to ask for the next page `after`, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<ApplicationId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub environment: Environment,
    pub region: Slug,
    /// The server's version.
    pub version: Version,
    pub rehearsal: bool,
    #[schemars(with = "crate::DateTime")]
    pub now: jiff::Timestamp,
    pub revision: u64,
    /// Every event after this revision is kept.
    pub events_since: u64,
    pub hosts: BTreeMap<State, usize>,
    pub nodes: BTreeMap<State, usize>,
    pub applications: usize,
    /// The first five of the active hosts and nodes that are down, and how many there are.
    pub down: Vec<Hostname>,
    pub down_count: usize,
    /// The resources of the active tenant hosts.
    pub capacity: Totals,
    pub allocated: Totals,
    pub spare_hosts: Vec<Hostname>,
    /// The cost of all hosts, at their flavors' prices.
    pub cost_per_hour: f64,
    /// The applications whose last deployment was given up, and why.
    pub refusals: BTreeMap<ApplicationId, String>,
    /// The clusters that have fewer nodes serving than they were given.
    pub short_clusters: Vec<ShortCluster>,
    /// The clusters that have fewer copies of some of their data up than they should.
    #[serde(default)]
    pub missing_copies: Vec<super::MissingCopies>,
    pub insufficient_clusters: Vec<super::InsufficientCluster>,
    pub paused: bool,
    /// What stops planned disruption, or the failing of nodes, in the whole zone.
    pub brakes: Vec<String>,
    /// What waits for more than time: the 100 that have waited longest, and how many there are.
    pub stuck: Vec<super::Wait>,
    pub stuck_count: usize,
    /// The servers that share the store. There are none with the embedded store.
    pub servers: Vec<Server>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    pub url: String,
    pub leading: bool,
    pub version: Version,
    pub node: Option<Hostname>,
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShortCluster {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub wanted: u32,
    pub serving: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub violations: Vec<Violation>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub invariant: String,
    pub message: String,
}

/// What the record of a host or node holds beyond its line in a list.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NodeDetails {
    pub want_to_retire: bool,
    pub os_version: Option<Version>,
    pub image: Option<String>,
    /// The node's latest events, oldest first.
    pub history: Vec<NodeEvent>,
    pub reports: BTreeMap<String, Map<String, Value>>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NodeEvent {
    pub event: EventKind,
    #[schemars(with = "crate::DateTime")]
    pub at: jiff::Timestamp,
    pub agent: Agent,
    pub reason: Option<String>,
}
