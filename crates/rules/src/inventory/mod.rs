//! Bringing a fleet that exists already into the zone: from an operator's tables, or from another zone's node list.

mod derive;
mod hosts;
mod import;
mod running;

use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname, Quantity};
use zone::{Dimension, Node};

pub use self::hosts::{StatedHost, enter_hosts};
pub use self::import::{ImportError, Importer};
pub use self::running::{RunningNode, adopt};
use crate::deployment::Problem;
use crate::lifecycle::{AbsurdSize, NodeError};

/// What is wrong with one entry of a list.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct EntryError {
    /// The entry's position in the list, counted from 0.
    pub position: usize,
    pub problem: Box<EntryProblem>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EntryProblem {
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error("{0} is new, so it needs a flavor, or vcpu, memory_gb and disk_gb above 0")]
    NoSize(Hostname),
    #[error("{0}: {1}")]
    AbsurdSize(Hostname, AbsurdSize),
    #[error("'{given}' differs from '{known}' only in letter case; spell it alike, or choose another name")]
    OtherCase { given: String, known: String },
    #[error("{0} is in the zone as another type of node; choose another hostname")]
    OtherType(Arc<Node>),
    #[error("{host} would be {excess} {} short for the nodes on it; correct the sizes", dimension.unit())]
    Overcommitted { host: Hostname, dimension: Dimension, excess: Quantity },
    #[error("a deployment of {0} is still waiting, and would drop these nodes; add them once it is over")]
    Waiting(ApplicationId),
    #[error("{0} is not a tenant host of this zone; add it to the hosts")]
    NoSuchHost(Hostname),
    #[error("{0} is not in service, so nothing can run on it; add the hosts with --ready")]
    HostNotActive(Arc<Node>),
    #[error("{0} has no free name or address for another node; give it a larger pool, or state the node's own")]
    NoSlot(Hostname),
    #[error("{host} has another node of {application} {cluster}; a cluster has one node on a host")]
    SharedHost { host: Hostname, application: ApplicationId, cluster: ClusterId },
    #[error("the zone has placed the nodes of {application} {cluster} since, and none here; remove this row")]
    Outdated { application: ApplicationId, cluster: ClusterId },
    #[error("{0} is kept for another application or tenant; correct the row, or clear the host's marks")]
    HostKept(Hostname),
    #[error("{host} cannot change its {what} under {child}; move that node off first")]
    InUse { host: Hostname, what: &'static str, child: Hostname },
    #[error("index {index} of that cluster is taken by {holder}; choose another, or leave it out")]
    IndexTaken { index: u32, holder: Hostname },
    #[error("it differs in {what} from {peer}, and a cluster's nodes are alike; correct it, or name another cluster")]
    UnlikePeers { what: &'static str, peer: Arc<Node> },
    #[error("{application} {cluster} must have groups of equal size, numbered from 0; correct the groups")]
    Groups { application: ApplicationId, cluster: ClusterId },
    #[error("{application} {cluster} could not be deployed again: {problem}")]
    Undeployable { application: ApplicationId, cluster: ClusterId, problem: Problem },
    #[error("{0} belongs to the zone's own tenant; use another tenant")]
    Infrastructure(ApplicationId),
}

impl EntryProblem {
    fn at(self, position: usize) -> EntryError {
        EntryError { position, problem: Box::new(self) }
    }

    /// Checks that a host has room for its children.
    fn check_room(zone: &zone::Zone, host: &Node) -> Result<(), Self> {
        let room = zone.room_on(host);
        room.first_short_of(&zone::Amounts::default()).map_or(Ok(()), |dimension| {
            let excess = Quantity::ZERO - room.get(dimension);
            Err(Self::Overcommitted { host: host.hostname.clone(), dimension, excess })
        })
    }
}
