//! A real store in which each append waits until the test lets it through.

use std::sync::mpsc::{Receiver, Sender, channel};

use journal::{Checkpoint, Entry, Extent, Part, SqliteStore, Store, StoreError};
use zone::Revision;

pub(crate) struct GatedStore {
    store: SqliteStore,
    arrivals: Sender<Append>,
}

/// An append that is being held up. If it is dropped, it fails.
pub(crate) struct Append {
    pub(crate) revisions: Vec<Revision>,
    orders: Sender<Order>,
    stored: Receiver<()>,
}

enum Order {
    Store,
    Return,
}

impl GatedStore {
    pub(crate) fn before(store: SqliteStore) -> (Self, Receiver<Append>) {
        let (arrivals, appends) = channel();
        (Self { store, arrivals }, appends)
    }
}

impl Append {
    pub(crate) fn succeed(self) {
        self.store_and_then(|| {});
    }

    /// Does something while the entries are in the store and the writer is yet to hear of it.
    pub(crate) fn store_and_then(self, meanwhile: impl FnOnce()) {
        self.orders.send(Order::Store).unwrap();
        self.stored.recv().unwrap();
        meanwhile();
        self.orders.send(Order::Return).unwrap();
    }

    pub(crate) fn fail(self) {}
}

impl Store for GatedStore {
    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError> {
        let (orders, next_order) = channel();
        let (tell_stored, stored) = channel();
        let revisions = entries.iter().map(|entry| entry.revision).collect();
        drop(self.arrivals.send(Append { revisions, orders, stored }));
        while let Order::Store = next_order.recv().map_err(|_| StoreError::Full { place: self.place() })? {
            self.store.append(head, entries)?;
            tell_stored.send(()).unwrap();
        }
        Ok(())
    }

    fn place(&self) -> String {
        self.store.place()
    }

    fn extent(&self) -> Result<Extent, StoreError> {
        self.store.extent()
    }

    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError> {
        self.store.read(part, after, most)
    }

    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError> {
        self.store.write_chunk(revision, number, chunk)
    }

    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError> {
        self.store.finish_checkpoint(checkpoint, founding)
    }

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError> {
        self.store.read_chunk(revision, number)
    }

    fn prune(&self, through: Revision) -> Result<(), StoreError> {
        self.store.prune(through)
    }
}
