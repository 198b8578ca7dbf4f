//! What consolidation is doing, and would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{FlavorName, Hostname, Quantity};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Consolidation {
    /// The cost of all hosts.
    pub cost_per_hour: Quantity,
    pub moves_left: usize,
    /// Why nothing is being done, if so.
    pub held_because: Option<String>,
    pub repacks: Vec<Repack>,
    /// The hosts whose nodes are moving now.
    pub draining: Vec<Hostname>,
    /// The hosts whose nodes would fit on cheaper ones, and that stay.
    pub passed_over: Vec<PassedOver>,
    /// Whether every host was looked at. If not, the next planning pass goes on where the last one ended.
    pub complete: bool,
}

/// Hosts that are emptied together.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Repack {
    /// Whether the repack has begun. Otherwise it is what would be begun now.
    pub under_way: bool,
    pub emptied: Vec<Hostname>,
    pub targets: Vec<RepackTarget>,
    pub saving_per_hour: Quantity,
}

/// A host that takes nodes. A host that is yet to be bought has no name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RepackTarget {
    pub host: Option<Hostname>,
    pub flavor: Option<FlavorName>,
    pub nodes: Vec<Hostname>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PassedOver {
    pub host: Hostname,
    pub saving_per_hour: Quantity,
    /// Why the host stays, in words for people.
    pub reason: String,
}
