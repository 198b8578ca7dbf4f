//! What the fleet could bear to lose.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, Hostname};

/// What the loss of some hosts would come to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    pub hosts: Vec<Hostname>,
    /// Whether every node has a place, and no cluster comes to harm.
    pub bearable: bool,
    /// Nodes, and the hosts that could take them.
    pub moves: Vec<(Hostname, Hostname)>,
    /// Why not every node has a place.
    pub shortage: Option<String>,
    pub clusters: Vec<ClusterLoss>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClusterLoss {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub lost: usize,
    pub nodes: usize,
    /// What the cluster would lose if those nodes all went at once.
    pub harm: Option<String>,
}
