//! Waking the subscribers that a commit concerns. The cost depends on the commit, not on the number of subscribers.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rules::agents::topics::{self, Topic};
use tokio::sync::SetOnce;
use types::{Hostname, Timestamp};
use zone::{ChangeSet, Zone};

/// A subscription is notified once, at the first commit on any of its topics.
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
    /// The subscribers of each topic. The map is a tree, since a hash table of this size would keep the writer waiting
    /// whenever it is rebuilt.
    subscribers: Mutex<BTreeMap<Topic, Vec<Weak<SetOnce<()>>>>>,
    /// Heartbeats that the writer has yet to apply, each with the time until which it counts.
    pub(crate) renewals: Mutex<Vec<(Hostname, Timestamp)>>,
}

impl WatchRegistry {
    /// Notifies the subscribers of a commit's topics. The zone must have been published, so that whoever subscribes
    /// from now on sees it.
    pub(crate) fn notify(&self, zone: &Zone, changes: &ChangeSet) {
        if self.subscribers.lock().is_empty() {
            return;
        }
        for topic in topics::of_commit(zone, changes) {
            let subscribers = self.subscribers.lock().remove(&topic);
            subscribers.iter().flatten().filter_map(Weak::upgrade).for_each(|signal| _ = signal.set(()));
        }
    }

    pub(crate) fn subscribe<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) -> Subscription {
        let signal = Arc::default();
        let mut all = self.subscribers.lock();
        for topic in topics {
            let subscribers = all.entry(topic.clone()).or_default();
            if subscribers.len() == subscribers.capacity() {
                subscribers.retain(|signal| signal.strong_count() > 0);
                subscribers.reserve_exact(subscribers.len() / 2 + 1);
            }
            subscribers.push(Arc::downgrade(&signal));
        }
        Subscription(signal)
    }
}
