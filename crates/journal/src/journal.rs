//! A zone's way into a store and out again.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use terms::Timestamp;
use zone::{ChangeSet, Records, Revision, Zone};

use crate::format::{self, Decoder, Undecodable};
use crate::{Checkpoint, Entry, Event, Extent, Part, Store, StoreError};

/// Records in one piece of a checkpoint. Writing a piece holds up commits, so it is kept to about a millisecond.
const CHUNK_RECORDS: usize = 1000;

/// Entries that are read, or dropped, in one call.
const PAGE: usize = 1000;

#[derive(Clone)]
pub struct Journal {
    store: Arc<dyn Store>,
}

pub struct Loaded {
    pub records: Records,
    /// The size of the log after the checkpoint, which each start has to read until there is a newer one.
    pub log_bytes: usize,
}

/// How long events are kept. An entry goes once either bound is passed and a checkpoint covers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub age: Duration,
    pub entries: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_hours(30 * 24), entries: 1_000_000 }
    }
}

impl Entry {
    pub fn new(event: &Event, changes: &ChangeSet) -> Self {
        Self {
            revision: event.revision,
            event: format::encode_event(event),
            changes: format::encode_changes(event.revision, changes),
        }
    }
}

impl Journal {
    pub fn new(store: impl Store + 'static) -> Self {
        Self { store: Arc::new(store) }
    }

    pub fn extent(&self) -> Result<Extent, StoreError> {
        self.store.extent()
    }

    /// Reads the checkpoint and every entry after it.
    pub fn load(&self) -> Result<Loaded, StoreError> {
        let Extent { head, checkpoint: Checkpoint { revision, chunks }, .. } = self.store.extent()?;
        if revision > head || (revision > 0 && chunks == 0) {
            return Err(self.damaged(format!("its checkpoint of revision {revision} does not belong to its log")));
        }
        let mut decoder = Decoder::default();
        for number in 0..chunks {
            let place = || format!("piece {number} of the checkpoint");
            let chunk = self.store.read_chunk(revision, number)?;
            let chunk = chunk.ok_or_else(|| self.damaged(format!("{} is missing", place())))?;
            let label = format::chunk_label(revision, number, number + 1 == chunks);
            decoder.apply(label, &chunk).map_err(|error| self.unreadable(&place(), &error))?;
        }
        let (mut reached, mut log_bytes) = (revision, 0);
        loop {
            let page = self.page(Part::Changes, reached, PAGE)?;
            if page.is_empty() {
                break;
            }
            for (revision, changes) in page {
                let place = || format!("revision {revision}");
                decoder
                    .apply(format::entry_label(revision), &changes)
                    .map_err(|error| self.unreadable(&place(), &error))?;
                (reached, log_bytes) = (revision, log_bytes + changes.len());
            }
        }
        if reached != head {
            return Err(self.damaged(format!("its log ends at revision {reached}, and should end at {head}")));
        }
        Ok(Loaded { records: decoder.finish(head), log_bytes })
    }

    /// Makes entries durable, all or none. They must follow `head`, and that must be the store's last revision.
    pub fn append(&self, head: Revision, entries: &[Entry]) -> Result<(), StoreError> {
        self.store.append(head, entries)
    }

    /// Stores a zone that has been committed, while commits go on. `proceed` is asked before each piece; if it breaks
    /// off, or the server dies, the last checkpoint still counts.
    pub fn checkpoint(&self, zone: &Zone, proceed: impl Fn() -> ControlFlow<()>) -> Result<(), StoreError> {
        if self.store.extent()?.checkpoint.revision >= zone.revision() {
            return Ok(());
        }
        match self.write_chunks(zone, zone.revision(), proceed)? {
            Some(checkpoint) => self.store.finish_checkpoint(checkpoint, None),
            None => Ok(()),
        }
    }

    /// Puts a whole zone in an empty store, as revision 1. If that is cut short, the store is still empty.
    pub fn found(&self, zone: &Zone, at: Timestamp, cause: crate::Cause) -> Result<(), StoreError> {
        self.check_empty()?;
        let event = Event { revision: 1, at, cause, notes: Vec::new() };
        let checkpoint = self.write_chunks(zone, event.revision, || ControlFlow::Continue(()))?.unwrap_or_default();
        self.store.finish_checkpoint(checkpoint, Some(&Entry::new(&event, &ChangeSet::default())))
    }

    pub fn check_empty(&self) -> Result<(), StoreError> {
        if self.store.extent()?.head == 0 { Ok(()) } else { Err(StoreError::NotEmpty { place: self.store.place() }) }
    }

    fn write_chunks(
        &self,
        zone: &Zone,
        revision: Revision,
        proceed: impl Fn() -> ControlFlow<()>,
    ) -> Result<Option<Checkpoint>, StoreError> {
        let mut chunks = 0;
        for chunk in format::encode_zone(zone, revision, CHUNK_RECORDS) {
            if proceed().is_break() {
                return Ok(None);
            }
            self.store.write_chunk(revision, chunks, &chunk)?;
            chunks += 1;
        }
        Ok(Some(Checkpoint { revision, chunks }))
    }

    /// Up to `most` of the events after a revision, oldest first.
    pub fn events(&self, after: Revision, most: usize) -> Result<Vec<Event>, StoreError> {
        let page = self.page(Part::Event, after, most.min(PAGE));
        // Asked afterwards, so that a gap that pruning has just made is not taken for damage.
        let through = self.store.extent()?.pruned_through;
        if after < through {
            return Err(StoreError::Pruned { through });
        }
        let decode = |(revision, bytes): (Revision, Vec<u8>)| {
            format::decode_event(revision, &bytes)
                .map_err(|error| self.unreadable(&format!("event {revision}"), &error))
        };
        page?.into_iter().map(decode).collect()
    }

    /// Drops the entries that the checkpoint covers and that are no longer to be kept.
    pub fn prune(&self, retention: Retention, now: Timestamp) -> Result<(), StoreError> {
        let Extent { head, pruned_through, checkpoint } = self.store.extent()?;
        let mut expired = head.saturating_sub(retention.entries).min(checkpoint.revision).max(pruned_through);
        let mut young = checkpoint.revision + 1;
        while expired + 1 < young {
            let middle = expired.midpoint(young);
            match self.events(middle - 1, 1)?.first() {
                Some(event) if now.since(event.at) > retention.age => expired = middle,
                _ => young = middle,
            }
        }
        let mut steps = (pruned_through..expired).step_by(PAGE);
        steps.try_for_each(|from| self.store.prune(expired.min(from + PAGE as u64)))
    }

    /// Entries that follow one another from `after` on.
    fn page(&self, part: Part, after: Revision, most: usize) -> Result<Vec<(Revision, Vec<u8>)>, StoreError> {
        let page = self.store.read(part, after, most)?;
        match (after.saturating_add(1)..=Revision::MAX)
            .zip(&page)
            .find(|(expected, (revision, _))| revision != expected)
        {
            Some((expected, _)) => Err(self.damaged(format!("revision {expected} is missing from its log"))),
            None => Ok(page),
        }
    }

    fn unreadable(&self, what: &str, error: &Undecodable) -> StoreError {
        self.damaged(format!("{what} cannot be read, since {error}"))
    }

    fn damaged(&self, detail: String) -> StoreError {
        StoreError::Damaged { place: self.store.place(), detail }
    }
}
