//! A store in memory. What goes into the store is encoded as for a disk, so a restart shows what would survive one.

use std::collections::BTreeMap;

use journal::{Checkpoint, Entry, Extent, Part, Store, StoreError};
use parking_lot::Mutex;
use zone::Revision;

#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    extent: Extent,
    log: BTreeMap<Revision, Entry>,
    chunks: BTreeMap<(Revision, u32), Vec<u8>>,
}

impl Store for MemoryStore {
    fn place(&self) -> String {
        "memory".into()
    }

    fn extent(&self) -> Result<Extent, StoreError> {
        Ok(self.0.lock().extent)
    }

    fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        if contents.extent.head != head {
            return Err(StoreError::Overtaken { place: self.place(), expected: head });
        }
        contents.log.extend(entries.iter().map(|entry| (entry.revision, entry.clone())));
        contents.extent.head = entries.last().map_or(head, |entry| entry.revision);
        Ok(())
    }

    fn read(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError> {
        let half = |entry: &Entry| if part == Part::Event { entry.event.clone() } else { entry.changes.clone() };
        let log = &self.0.lock().log;
        Ok(log.range(after.saturating_add(1)..).take(most).map(|(&revision, entry)| (revision, half(entry))).collect())
    }

    fn write_chunk(&self, revision: Revision, number: u32, chunk: &[u8]) -> Result<(), StoreError> {
        self.0.lock().chunks.insert((revision, number), chunk.into());
        Ok(())
    }

    fn finish_checkpoint(&self, checkpoint: Checkpoint, founding: Option<&Entry>) -> Result<(), StoreError> {
        founding.map_or(Ok(()), |entry| self.append(0, std::slice::from_ref(entry)))?;
        let mut contents = self.0.lock();
        contents.extent.checkpoint = checkpoint;
        contents.chunks.retain(|&(revision, _), _| revision == checkpoint.revision);
        Ok(())
    }

    fn read_chunk(&self, revision: Revision, number: u32) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.0.lock().chunks.get(&(revision, number)).cloned())
    }

    fn prune(&self, through: Revision) -> Result<(), StoreError> {
        let mut contents = self.0.lock();
        contents.log = contents.log.split_off(&(through + 1));
        contents.extent.pruned_through = through;
        Ok(())
    }
}
