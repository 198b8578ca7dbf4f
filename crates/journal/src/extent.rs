//! How much of the log, and which checkpoint, a store holds.

use serde::{Deserialize, Serialize};
use zone::Revision;

/// The bounds of a store's log, and its checkpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The last revision, which is 0 in an empty store.
    pub head: Revision,
    /// The log has every entry after this revision.
    pub pruned_through: Revision,
    pub checkpoint: Checkpoint,
}

/// A whole zone, in pieces. A store that has no checkpoint yet reports revision 0 and no pieces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub revision: Revision,
    pub chunks: u32,
}
