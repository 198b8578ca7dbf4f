//! What a store must offer.

use serde::{Deserialize, Serialize};
use zone::Revision;

use crate::{Election, StoreError};

/// A log with compare-and-append, and one checkpoint.
///
/// Each call takes effect whole or not at all, and is durable when it returns. Calls may come from several threads,
/// but only one at a time writes checkpoints and prunes. A store that is shared takes writes from its leader alone.
pub trait Store: Send + Sync {
    /// Where it is, for messages.
    fn place(&self) -> String;

    /// None, if it has one server by nature.
    fn election(&self) -> Option<&dyn Election> {
        None
    }

    fn extent(&self) -> Result<Extent, StoreError>;

    /// Adds entries with the revisions that follow `head`, provided that this still is the last.
    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError>;

    /// One part of each entry after a revision, in order. It may stop early to bound its memory, but not before one.
    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError>;

    /// Stores a piece of a checkpoint, which counts for nothing until it is finished. Piece 0 starts afresh.
    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError>;

    /// Makes a checkpoint the one that counts. For a store that is empty, `founding` becomes the first entry with it.
    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError>;

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError>;

    /// Drops the entries up to a revision, which the checkpoint must cover.
    fn prune(&self, through: Revision) -> Result<(), StoreError>;
}

/// What a store holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    /// The last revision. It is 0 in an empty store.
    pub head: Revision,
    /// The log has every entry after this revision.
    pub pruned_through: Revision,
    pub checkpoint: Checkpoint,
}

/// A whole zone, in pieces. Before the first is written, it is that of revision 0 and has none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub revision: Revision,
    pub chunks: u32,
}

/// One commit, encoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub revision: Revision,
    pub event: Vec<u8>,
    pub changes: Vec<u8>,
}

/// The two halves of an entry are read apart: a start needs only the one, and the event stream only the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Event,
    Changes,
}
