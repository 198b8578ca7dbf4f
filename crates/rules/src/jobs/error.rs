//! Why a job's task can fail.

use types::provider::CloudError;
use types::{ClusterId, Hostname, MachineId};

use super::obstacle::Obstacle;
use crate::balancing::pool::PoolError;
use crate::buying::CannotBuy;
use crate::data::guard::Kept;
use crate::deployment::{DeployError, Warning};
use crate::lifecycle::NodeError;
use crate::moves::MoveError;
use crate::orchestrator::GateError;
use crate::snapshots::SnapshotError;

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error(transparent)]
    Deploy(#[from] DeployError),
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Data(#[from] Kept),
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error(transparent)]
    Buying(#[from] CannotBuy),
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    #[error(transparent)]
    Balancer(#[from] PoolError),
    #[error(transparent)]
    Stray(#[from] StrayError),
    #[error(transparent)]
    Move(#[from] MoveError),
    #[error(transparent)]
    Blocked(#[from] Obstacle),
    #[error(transparent)]
    Store(Box<dyn std::error::Error + Send + Sync>),
    #[error("its quorum cluster has another change to make first")]
    QuorumBusy,
    #[error("{0}; add a host")]
    RetirementWaits(Warning),
    #[error("a deployment changes nothing; see that the hosts concerned are active")]
    NoProgress,
    #[error("no moves would make room for {0}")]
    NoRoom(Hostname),
    #[error("the hosts that would be bought cannot take the clusters; compare the flags with the flavors")]
    SpareCapacityDoesNotFit,
    #[error("{0} would have to move, and cannot hand over its data; add a drain hook or reports_health")]
    Immovable(Hostname),
    /// Each cluster comes with the description of the decision that was given up.
    #[error("{}", .0.iter().map(|(id, why)| format!("cluster {id}: {why}")).collect::<Vec<_>>().join("; "))]
    Scaling(Vec<(ClusterId, String)>),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum StrayError {
    #[error("there is no stray machine {0}; `noderepo machines` lists them")]
    NotFound(MachineId),
    #[error("{0} is being destroyed, which cannot be cancelled")]
    Condemned(MachineId),
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error(transparent)]
    Name(#[from] CannotBuy),
}
