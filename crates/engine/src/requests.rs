//! The requests that have lately been carried out, so that a request which is sent again is not carried out again.

use std::collections::{HashMap, VecDeque};

use journal::{Journal, StoreError};
use zone::Revision;

const KEPT: usize = 100_000;

/// How many commits a new leader reads back. A change of leader loses the answers of the last few commits only.
const RECALLED: u64 = 1000;

/// The revision of each recent request, by the request's key.
#[derive(Default)]
pub(crate) struct Requests {
    revisions: HashMap<String, Revision>,
    oldest_first: VecDeque<String>,
}

impl Requests {
    pub(crate) fn revision_of(&self, key: &str) -> Option<Revision> {
        self.revisions.get(key).copied()
    }

    pub(crate) fn note(&mut self, key: &str, revision: Revision) {
        if self.revisions.insert(key.into(), revision).is_none() {
            self.oldest_first.push_back(key.into());
        }
        for key in self.oldest_first.drain(..self.oldest_first.len().saturating_sub(KEPT)) {
            self.revisions.remove(&key);
        }
    }

    /// Reads the keys of the latest requests from the journal. A damaged event is skipped, so that the zone still
    /// opens.
    pub(crate) fn recall(&mut self, journal: &Journal, head: Revision) -> Result<(), StoreError> {
        let mut after = head.saturating_sub(RECALLED).max(journal.extent()?.pruned_through);
        let mut most = RECALLED;
        while after < head {
            match journal.events(after, most.min(head - after) as usize) {
                // Events are read one by one from here on, so that only the damaged ones are passed over.
                Err(StoreError::Damaged { .. }) if most > 1 => most = 1,
                Err(StoreError::Damaged { .. }) => after += 1,
                events => {
                    let events = events?;
                    after = events.last().map_or(head, |event| event.revision);
                    for event in &events {
                        event.cause.key.iter().for_each(|key| self.note(key, event.revision));
                    }
                }
            }
        }
        Ok(())
    }
}
