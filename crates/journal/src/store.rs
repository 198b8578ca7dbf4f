//! What a store must offer.

use zone::Revision;

use crate::{Checkpoint, Election, Extent, StoreError};

/// A log with compare-and-append, and one checkpoint.
///
/// Each call takes effect whole or not at all, and is durable when it returns. Calls may come from several threads,
/// but only one at a time writes checkpoints and prunes. A store that is shared takes writes from its leader alone.
pub trait Store: Send + Sync {
    /// Where the store is, for messages.
    fn place(&self) -> String;

    /// The store's election, or none for a store that only one server can use.
    fn election(&self) -> Option<&dyn Election> {
        None
    }

    fn extent(&self) -> Result<Extent, StoreError>;

    /// Adds entries with the revisions that follow `head`, provided that this still is the last.
    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError>;

    /// Reads one part of each entry after a revision, in order. The store may stop early to bound its memory, but
    /// returns at least one entry if any exists.
    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError>;

    /// Stores a piece of a checkpoint, which counts for nothing until it is finished. Piece 0 starts afresh.
    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError>;

    /// Makes a checkpoint the one that counts. For a store that is empty, `founding` becomes the first entry with it.
    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError>;

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError>;

    /// Drops the entries up to a revision, which the checkpoint must cover.
    fn prune(&self, through: Revision) -> Result<(), StoreError>;
}

/// One commit, encoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub revision: Revision,
    pub event: Vec<u8>,
    pub changes: Vec<u8>,
}

/// The two halves of an entry are read apart: a start needs only the changes, and the event stream only the events.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Event,
    Changes,
}
