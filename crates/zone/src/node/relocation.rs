//! A node's part in a relocation, which moves a node by copying its data folder.
//!
//! The *target* is a reserved node with the index of the *source*. Its record is the only record of a relocation that is
//! under way, so a relocation ends with any change of the target's state.

use std::fmt;
use std::sync::Arc;

use types::{Hostname, Uptime};

use super::{Node, NodeId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Relocation {
    /// The node is a target.
    Arriving(Arrival),
    /// The node is a source whose last attempt was aborted.
    Aborted(Abort),
    /// The node was a source, and its data lives on in the node with this id.
    HandedOver(NodeId),
    /// Another copy of the node's data was taken back in its place, and must not run until this one has stopped.
    Stopping,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Arrival {
    pub source: NodeId,
    pub key: TransferKey,
    pub step: ArrivalStep,
    /// When the step began.
    pub since: Uptime,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ArrivalStep {
    /// The target has its room, and waits for its turn.
    Queued,
    /// The target's agent is to make sure that it could run the service, and to listen for the source.
    Preparing,
    Copying,
}

/// The secret by which the two agents of one relocation know each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TransferKey(pub [u8; 32]);

impl fmt::Debug for TransferKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Abort {
    pub at: Uptime,
    pub reason: String,
    /// The hosts of the latest attempts, oldest first.
    pub hosts: Vec<Hostname>,
}

impl Node {
    pub fn relocation(&self) -> Option<&Relocation> {
        self.allocation.as_ref()?.relocation.as_deref()
    }

    pub fn set_relocation(&mut self, relocation: Option<Relocation>) {
        if let Some(allocation) = &mut self.allocation {
            allocation.relocation = relocation.map(Arc::new);
        }
    }

    pub fn arrival(&self) -> Option<&Arrival> {
        if let Relocation::Arriving(arrival) = self.relocation()? { Some(arrival) } else { None }
    }

    /// The id of the node that has gone on with this node's data.
    pub fn successor(&self) -> Option<&NodeId> {
        if let Relocation::HandedOver(successor) = self.relocation()? { Some(successor) } else { None }
    }

    pub fn is_yet_to_stop(&self) -> bool {
        self.relocation() == Some(&Relocation::Stopping)
    }

    /// Why an active node is to be relocated, if it is.
    pub fn awaits_relocation(&self) -> Option<types::RetireCause> {
        self.allocation.as_ref()?.awaits_relocation
    }
}
