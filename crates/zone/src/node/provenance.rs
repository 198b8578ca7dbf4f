//! The facts about a node's past that rules go by. The history also says who did what, but that is only for
//! people to read.

use types::{Agent, EventKind};

use super::history::History;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Provenance {
    /// Who last asked that the node be retired.
    pub retired_by: Initiator,
    /// Who last marked the node to fail.
    pub marked_to_fail_by: Initiator,
    /// Who put the node in its present state.
    pub moved_by: Initiator,
    /// Whether the node has been active since it was last made ready.
    pub has_been_active: bool,
}

/// The initiators that some rule treats differently from the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Initiator {
    #[default]
    Other,
    Operator,
    Deployment,
    System,
    Failer,
    Consolidation,
    /// The host took too long to be provisioned.
    ProvisioningTimeout,
}

impl From<Agent> for Initiator {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Operator => Self::Operator,
            Agent::Application => Self::Deployment,
            Agent::System => Self::System,
            Agent::NodeFailer => Self::Failer,
            Agent::HostConsolidator => Self::Consolidation,
            Agent::ProvisionedExpirer => Self::ProvisioningTimeout,
            _ => Self::Other,
        }
    }
}

impl Provenance {
    /// Recovers the provenance of a node that is imported, or was stored in format 1.
    pub fn from_history(history: &History, state: types::State) -> Self {
        let by = |kind| history.last(kind).map(|event| event.agent.into()).unwrap_or_default();
        Self {
            retired_by: by(EventKind::WantToRetire),
            marked_to_fail_by: by(EventKind::WantToFail),
            moved_by: by(state.event()),
            has_been_active: history.last(EventKind::Activated).is_some(),
        }
    }
}
