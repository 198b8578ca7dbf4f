//! The record of an encrypted copy of one node's data. The record outlives the node.

use std::collections::BTreeMap;
use std::fmt;

use types::{CloudAccount, Hostname, Location, SnapshotId, SnapshotState, Timestamp, Uptime};

use crate::{MemberId, NodeId, Permit};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Snapshot {
    pub name: SnapshotName,
    pub state: SnapshotState,
    /// The cluster member whose data the snapshot has.
    pub member: MemberId,
    /// The id of the node that was copied. The node's hostname may have gone to another node since.
    pub node: NodeId,
    pub account: Option<CloudAccount>,
    /// When the snapshot last entered each state.
    pub history: BTreeMap<SnapshotState, Timestamp>,
    /// When the snapshot entered its present state.
    pub since: Uptime,
    /// The order in which the snapshots of one cluster and index were ordered.
    pub sequence: u64,
    /// The snapshot is of a cluster that the zone trusted to look after its own data.
    pub is_trusted: bool,
    /// The store that has the snapshot's file, under the snapshot's id.
    pub store: Location,
    /// A snapshot that a job has ordered gets its key when the key is first asked for.
    pub key: Option<SealedKey>,
    /// Why the snapshot was refused when it was last to be restored.
    pub fault: Option<String>,
    /// The snapshot is restored only if the node has no data, since any that it has may be newer.
    pub fills_only: bool,
    /// A snapshot with a permit is on record only until its file is deleted.
    pub discarded: Option<Permit>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SnapshotName {
    pub hostname: Hostname,
    pub id: SnapshotId,
}

/// A snapshot's own key, sealed to a key that the servers have and the zone does not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SealedKey {
    pub text: String,
    /// The version of the servers' key.
    pub version: u32,
}

impl Snapshot {
    pub fn is_discarded(&self) -> bool {
        self.discarded.is_some()
    }

    /// When the snapshot entered its state.
    pub fn changed_at(&self) -> Timestamp {
        self.history.get(&self.state).copied().unwrap_or_default()
    }

    pub fn ordered_at(&self) -> Timestamp {
        self.history.get(&SnapshotState::Creating).copied().unwrap_or_default()
    }
}

impl fmt::Display for SnapshotName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "snapshot {} of {}", self.id, self.hostname)
    }
}
