//! Writing a zone to a store, and loading it again.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use types::Timestamp;
use zone::{ChangeSet, Draft, Records, Revision, Zone};

use crate::format::{self, Decoder, Target, Undecodable, Unpacked};
use crate::{Checkpoint, Election, Entry, Event, Extent, Part, Store, StoreError};

/// The number of entries that are read, or dropped, in one call.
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

    /// Where the store is, for messages.
    pub fn place(&self) -> String {
        self.store.place()
    }

    pub fn extent(&self) -> Result<Extent, StoreError> {
        self.store.extent()
    }

    pub fn election(&self) -> Option<&dyn Election> {
        self.store.election()
    }

    /// Reads the checkpoint and every entry after it.
    pub fn load(&self) -> Result<Loaded, StoreError> {
        loop {
            let extent = self.store.extent()?;
            match self.load_at(extent) {
                // Another server has replaced the checkpoint meanwhile.
                Err(StoreError::Damaged { .. }) if self.store.extent()?.checkpoint != extent.checkpoint => {}
                outcome => return outcome,
            }
        }
    }

    fn load_at(&self, extent: Extent) -> Result<Loaded, StoreError> {
        let Extent { head, checkpoint: Checkpoint { revision, chunks }, .. } = extent;
        if revision > head || (revision > 0 && chunks == 0) {
            return Err(self.damaged(format!("its checkpoint of revision {revision} does not belong to its log")));
        }
        let mut decoder = Decoder::default();
        let mut records = Records { revision: head, ..Records::default() };
        let place = |number| format!("piece {number} of the checkpoint");
        let open = |number| {
            let chunk = self.store.read_chunk(revision, number)?;
            let chunk = chunk.ok_or_else(|| self.damaged(format!("{} is missing", place(number))))?;
            let label = format::chunk_label(revision, number, number + 1 == chunks);
            Unpacked::new(label, &chunk).map_err(|error| self.unreadable(&place(number), &error))
        };
        // Pieces are read and unpacked beside the thread that makes records of them.
        std::thread::scope(|scope| {
            let (sender, pieces) = std::sync::mpsc::sync_channel(2);
            scope.spawn(move || (0..chunks).all(|number| sender.send((number, open(number))).is_ok()));
            pieces.into_iter().try_for_each(|(number, piece)| {
                decoder.take(piece?, &mut records).map_err(|error| self.unreadable(&place(number), &error))
            })
        })?;
        let log_bytes = self.replay(revision, head, &mut decoder, &mut records)?;
        if self.election().is_none() && !self.store.read(Part::Changes, head, 1)?.is_empty() {
            return Err(self.damaged(format!("its log goes on after revision {head}, where it should end")));
        }
        Ok(Loaded { records, log_bytes })
    }

    /// Brings a zone up to an extent that another server has written, and gives the bytes of log that this took.
    pub fn follow(&self, zone: &Zone, extent: Extent) -> Result<(Zone, usize), StoreError> {
        // A store that was founded has its first zone in the checkpoint alone.
        if zone.revision() < extent.pruned_through || (zone.revision() == 0 && extent.checkpoint.revision > 0) {
            return self.load().map(|loaded| (Zone::new(zone.settings().clone(), loaded.records), loaded.log_bytes));
        }
        let mut draft = Draft::new(zone, Timestamp::default(), Default::default());
        let bytes = self.replay(zone.revision(), extent.head, &mut Decoder::default(), &mut draft)?;
        Ok((draft.finish_at(extent.head.max(zone.revision())), bytes))
    }

    fn replay(
        &self,
        after: Revision,
        head: Revision,
        decoder: &mut Decoder,
        target: &mut impl Target,
    ) -> Result<usize, StoreError> {
        let mut reached = after;
        let mut bytes = 0;
        while reached < head {
            let page = self.page(Part::Changes, reached, (head - reached).min(PAGE as u64) as usize)?;
            if page.is_empty() {
                return Err(self.damaged(format!("its log ends at revision {reached}, and should end at {head}")));
            }
            for (revision, changes) in page {
                let outcome = decoder.apply(format::entry_label(revision), &changes, target);
                outcome.map_err(|error| self.unreadable(&format!("revision {revision}"), &error))?;
                reached = revision;
                bytes += changes.len();
            }
        }
        Ok(bytes)
    }

    /// Makes entries durable, all or none. The entries must follow `head`, which must be the store's last revision.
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
        let Some(election) = self.election() else { return self.write_first(zone, at, cause) };
        // An earlier founding that was cut short holds the lease for a few seconds more.
        while election.look(true)?.leader.is_some() {
            self.check_empty()?;
            std::thread::sleep(Duration::from_millis(200));
        }
        let outcome =
            election.take_over().and_then(|()| self.check_empty()).and_then(|()| self.write_first(zone, at, cause));
        election.resign();
        outcome
    }

    fn write_first(&self, zone: &Zone, at: Timestamp, cause: crate::Cause) -> Result<(), StoreError> {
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
        for chunk in format::encode_zone(zone, revision) {
            if proceed().is_break() {
                return Ok(None);
            }
            self.store.write_chunk(revision, chunks, &chunk)?;
            chunks += 1;
        }
        Ok(Some(Checkpoint { revision, chunks }))
    }

    /// Up to `most` of the events after a revision, oldest first. Fewer may be returned, but at least one if any
    /// exists.
    pub fn events(&self, after: Revision, most: usize) -> Result<Vec<Event>, StoreError> {
        let page = self.page(Part::Event, after, most.min(PAGE));
        // The extent is read after the page, so that a gap that pruning has just made is not taken for damage.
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
        let expected = after.saturating_add(1)..=Revision::MAX;
        match expected.zip(&page).find(|(expected, (revision, _))| revision != expected) {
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
