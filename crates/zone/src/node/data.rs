//! The data that a node holds, and the permit without which none of it is deleted.

use types::{Agent, Copies, EventKind, Folder, Grounds, NodeType, State, Uptime};

use super::Node;
use crate::Amounts;

/// Proof that the guard has found grounds for deleting something.
///
/// Releasing a node's data, deleting its record, destroying a machine, replacing a root disk and discarding a snapshot
/// each take a permit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Permit(Grounds);

impl Permit {
    /// Only the guard issues permits, and only the store reads them back. The lint configuration refuses other callers.
    pub fn issue(grounds: Grounds) -> Self {
        Self(grounds)
    }

    pub fn grounds(self) -> Grounds {
        self.0
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Data {
    /// The node has never been active, or its cluster keeps no data that matters.
    #[default]
    None,
    Held(Holding),
    /// The data may be deleted, and may still be on the host.
    Released {
        permit: Permit,
        folder: Folder,
    },
}

/// What the zone knows of one copy of a cluster's data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Holding {
    pub folder: Folder,
    /// For an active node, the `copies` under which it last caught up. For any other node, its cluster's `copies` when
    /// it left.
    pub copies: Copies,
    pub freshness: Freshness,
    pub departure: Departure,
    /// An operator has said that the node is drained, or the node reported that when it left.
    pub is_drained: bool,
    /// When its owner or an operator gave the data up.
    pub given_up: Option<Uptime>,
    /// While the node was down, another node has claimed to be caught up with nobody to get its data from. So the
    /// others may lack what this one has, whatever they report.
    pub may_have_more: bool,
}

/// How recent a node's copy of its cluster's data is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// The node has not caught up since it was activated.
    Unfilled,
    /// The node was last healthy and caught up at this time. For a failed node that is refilled, this is the time of
    /// the refill.
    Until(Uptime),
    Current,
}

/// How a node left its cluster, and what has become of the other copies since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    /// Nothing shows that the cluster has all that the node had. An active node has this value too.
    Unproven,
    /// The node was retired, and left once the others had caught up.
    Planned,
    /// The node failed, and another copy has been up ever since.
    Refilling,
    /// The node failed, and its replacement caught up from another copy.
    Refilled,
    /// The node's folder was copied, synced and verified, and its successor has taken its place.
    Relocated,
}

impl Holding {
    pub fn new(folder: Folder, copies: Copies, freshness: Freshness) -> Self {
        Self {
            folder,
            copies,
            freshness,
            departure: Departure::Unproven,
            is_drained: false,
            given_up: None,
            may_have_more: false,
        }
    }
}

impl Data {
    /// Whether the data is released only because the cluster's other nodes have it too.
    pub fn is_released_as_redundant(self) -> bool {
        matches!(self, Self::Released { permit, .. } if matches!(permit.grounds(), Grounds::Replicated | Grounds::Refilled | Grounds::Relocated))
    }

    pub fn folder(self) -> Option<Folder> {
        match self {
            Self::None => None,
            Self::Held(Holding { folder, .. }) | Self::Released { folder, .. } => Some(folder),
        }
    }
}

impl Node {
    pub fn data(&self) -> Data {
        self.allocation.as_ref().map_or(Data::None, |allocation| allocation.data)
    }

    pub fn holding(&self) -> Option<&Holding> {
        if let Data::Held(holding) = &self.allocation.as_ref()?.data { Some(holding) } else { None }
    }

    pub fn holding_mut(&mut self) -> Option<&mut Holding> {
        if let Data::Held(holding) = &mut self.allocation.as_mut()?.data { Some(holding) } else { None }
    }

    /// A stateful node is a holder from its activation until its data is released, unless it has never been started.
    pub fn is_holder(&self) -> bool {
        self.holding().is_some_and(|holding| holding.folder != Folder::Unused)
    }

    /// Whether the node has left its cluster, and its service has given back all its resources but the disk.
    pub fn reserves_only_disk(&self) -> bool {
        let own = self.resources.amounts;
        self.data() != Data::None && own == Amounts { disk_gb: own.disk_gb, ..Amounts::default() }
    }

    /// What must be assumed of a node whose record says nothing of its data: one that is imported, or was stored in
    /// format 1. No such node has grounds to be wiped unless it has been sent to be wiped already.
    pub fn presumed_data(&self) -> Data {
        let Some(cluster) = self.cluster().filter(|it| self.node_type == NodeType::Tenant && it.holds_data()) else {
            return Data::None;
        };
        let has = |kind| self.history.last(kind).is_some();
        let is_holder = match self.state {
            State::Dirty => false,
            State::Reserved => has(EventKind::Activated),
            State::Failed => self.state_event().is_none_or(|event| event.agent != Agent::DirtyExpirer),
            _ => true,
        };
        let folder = match cluster.is_run_by_agents() {
            true if self.status.version.is_some() || has(EventKind::Up) => Folder::Unnamed,
            true => Folder::Unreported,
            false => Folder::External,
        };
        let has_caught_up = !cluster.is_managed() || self.health.as_ref().is_some_and(|it| it.up && it.caught_up);
        let freshness = if self.is_active() && has_caught_up { Freshness::Current } else { Freshness::Unfilled };
        // The cluster's document is the only limit on its copies, since no raise can be under way.
        if is_holder { Data::Held(Holding::new(folder, Copies::All, freshness)) } else { Data::None }
    }
}
