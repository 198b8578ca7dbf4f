//! Why an operation on a node was refused.

use std::sync::Arc;

use types::{ApplicationId, FlavorName, Hostname, State};
use zone::{AddressClash, Amounts, Malformed, Node};

use crate::data::guard::Kept;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NodeError {
    #[error("{0}: {1}")]
    AbsurdSize(Hostname, super::size::AbsurdSize),
    #[error("No node with hostname '{0}'")]
    NotFound(Hostname),
    #[error("No content nodes found for {0}")]
    NoContentNodes(ApplicationId),
    #[error("cannot add {hostname}: it is in the zone already, as {state}; patch it, or delete it first")]
    Exists { hostname: Hostname, state: State },
    #[error("{0} is listed twice; list each hostname once")]
    ListedTwice(Hostname),
    #[error("{hostname}: {problem}")]
    Malformed { hostname: Hostname, problem: Malformed },
    #[error(transparent)]
    Address(#[from] AddressClash),
    #[error("there is no flavor '{flavor}'; {hint}")]
    UnknownFlavor { flavor: FlavorName, hint: String },
    #[error("flavor {flavor} fixes {what}; only the disk size may differ, so choose another flavor")]
    FixedByFlavor { flavor: FlavorName, what: &'static str },
    #[error("cannot {verb} {node}: {remedy}")]
    WrongState { verb: &'static str, node: Arc<Node>, remedy: &'static str },
    #[error("cannot {verb} {host} while it has {child}: {remedy}")]
    ChildInTheWay { verb: &'static str, host: Hostname, child: Arc<Node>, remedy: &'static str },
    #[error("cannot ready {node}: {host} has the failure report '{id}' ({description}); mend it and delete the report")]
    FailureReport { node: Hostname, host: Hostname, id: String, description: String },
    #[error("cannot reactivate {node}: {holder} has taken its index; fail or park that one first")]
    IndexTaken { node: Hostname, holder: Arc<Node> },
    #[error("cannot {verb} {node}: {kept}")]
    DataKept { verb: &'static str, node: Hostname, kept: Box<Kept> },
    #[error("cannot recover {node}: {problem}")]
    CannotRecover { node: Hostname, problem: String },
    #[error("cannot take {node} back: its host lacks {lacking} for it; retire another node there first")]
    NoRoom { node: Hostname, lacking: Amounts },
    #[error("Could not set field '{field}': {problem}")]
    Field { field: &'static str, problem: String },
}

impl NodeError {
    pub(crate) fn kept(verb: &'static str, node: &Node, kept: Kept) -> Self {
        Self::DataKept { verb, node: node.hostname.clone(), kept: kept.into() }
    }

    pub(crate) fn wrong_state(verb: &'static str, node: &Node, remedy: &'static str) -> Self {
        Self::WrongState { verb, node: Arc::new(node.clone()), remedy }
    }
}
