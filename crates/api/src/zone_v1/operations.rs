//! Health, operations, jobs, and what waits for what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ClusterId, FlavorName, Hostname, MachineId, Slug};

/// The body of `POST /zone/v1/health`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HealthReports {
    pub reports: Vec<HealthReport>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HealthReport {
    pub hostname: Hostname,
    pub healthy: bool,
    pub error: Option<String>,
    /// The default is true.
    pub caught_up: Option<bool>,
    /// The default is true.
    pub safe_to_stop: Option<bool>,
    #[serde(default)]
    pub drained: bool,
    pub role: Option<Slug>,
}

/// The body of `POST /zone/v1/retire`, `/unretire`, `/deprovision`, `/fail`, `/park`, `/recover`, `/data/drained` and
/// `/data/discard`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub hostnames: Vec<Hostname>,
    /// Fails or parks the nodes although a cluster cannot bear it, and waits for no lease.
    #[serde(default)]
    pub force: bool,
    /// The clusters whose data on these nodes may be deleted once `keep_data` has passed. Only `/fail` takes this key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub give_up_data: Vec<ClusterId>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub name: String,
    /// The facts, as sentences for people.
    pub facts: Vec<String>,
    pub waits: Vec<Wait>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    pub subject: String,
    pub job: String,
    #[schemars(with = "crate::DateTime")]
    pub since: jiff::Timestamp,
    /// When the wait ends, if only time is in the way.
    #[schemars(with = "Option<crate::DateTime>")]
    pub until: Option<jiff::Timestamp>,
    /// What is in the way, and what would clear it.
    pub obstacle: String,
    /// Whether the subject has been stuck for over a day.
    pub overdue: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Jobs {
    pub jobs: Vec<Job>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub name: String,
    pub purpose: String,
    pub active: bool,
    pub last_pass: Option<Pass>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Pass {
    #[schemars(with = "crate::DateTime")]
    pub at: jiff::Timestamp,
    pub milliseconds: f64,
    pub done: usize,
    pub success_factor: f64,
}

/// The machines that have the zone's tag and are not on record, as they were last listed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Strays {
    pub machines: Vec<Stray>,
    /// The load balancers that have the zone's tag and are not on record: each one's name, and what it was made for.
    pub load_balancers: std::collections::BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stray {
    pub id: MachineId,
    pub hostname: Hostname,
    pub flavor: FlavorName,
    pub epoch: u32,
    #[schemars(with = "crate::DateTime")]
    pub since: jiff::Timestamp,
    /// What will become of the machine, in words for people.
    pub fate: String,
}
