//! Waking those that a commit concerns, at a cost that follows the commit and not the listeners.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rules::agents::topics;
use rules::agents::topics::Topic;
use tokio::sync::SetOnce;
use types::{Hostname, Timestamp};
use zone::{ChangeSet, Zone};

/// It rings once, at the first commit on any of its topics.
#[derive(Clone)]
pub struct Subscription(Arc<SetOnce<()>>);

impl Subscription {
    pub fn is_notified(&self) -> bool {
        self.0.initialized()
    }

    pub async fn notified(&self) {
        self.0.wait().await;
    }
}

#[derive(Default)]
pub(crate) struct WatchRegistry {
    /// A hash table of this size would keep the writer waiting whenever it is rebuilt.
    lines: Mutex<BTreeMap<Topic, Vec<Weak<SetOnce<()>>>>>,
    /// Heartbeats that the writer is yet to take in, each with the time until which it counts.
    pub(crate) renewals: Mutex<Vec<(Hostname, Timestamp)>>,
}

impl WatchRegistry {
    /// The zone must have been published, so that whoever listens from now on sees it.
    pub(crate) fn ring_for(&self, zone: &Zone, changes: &ChangeSet) {
        if self.lines.lock().is_empty() {
            return;
        }
        for topic in topics::of_commit(zone, changes) {
            let lines = self.lines.lock().remove(&topic);
            lines.iter().flatten().filter_map(Weak::upgrade).for_each(|line| _ = line.set(()));
        }
    }

    pub(crate) fn listen<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) -> Subscription {
        let (line, mut all) = (Arc::default(), self.lines.lock());
        for topic in topics {
            let lines = all.entry(topic.clone()).or_default();
            if lines.len() == lines.capacity() {
                lines.retain(|line| line.strong_count() > 0);
                lines.reserve_exact(lines.len() / 2 + 1);
            }
            lines.push(Arc::downgrade(&line));
        }
        Subscription(line)
    }
}
