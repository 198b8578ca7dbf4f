//! Waking those that a commit concerns, at a cost that follows the commit and not the listeners.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rules::agents::topics::{self, Topic};
use tokio::sync::SetOnce;
use types::{Hostname, Timestamp};
use zone::{ChangeSet, Zone};

use crate::Engine;

/// The next rule waits for the renewals that have gathered, so they are taken in unasked when there are so many.
const RENEWALS_AT_ONCE: usize = 128;

/// Or when they span this long, so that a snapshot is never far behind.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// It rings once, at the first commit on any of its topics.
#[derive(Clone)]
pub struct Line(Arc<SetOnce<()>>);

impl Line {
    pub fn has_rung(&self) -> bool {
        self.0.initialized()
    }

    pub async fn rung(&self) {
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

    fn listen<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) -> Line {
        let (line, mut all) = (Arc::default(), self.lines.lock());
        for topic in topics {
            let lines = all.entry(topic.clone()).or_default();
            if lines.len() == lines.capacity() {
                lines.retain(|line| line.strong_count() > 0);
                lines.reserve_exact(lines.len() / 2 + 1);
            }
            lines.push(Arc::downgrade(&line));
        }
        Line(line)
    }
}

impl Engine {
    /// A snapshot, and a line that rings at the first later commit which concerns a host's agent. Only the leader's do.
    pub fn listen(&self, host: &Hostname, with_acls: bool) -> (Arc<Zone>, Line) {
        let mut topics = topics::of_host(&self.zone(), host, with_acls);
        loop {
            let (line, zone) = (self.shared.watch_registry.listen(&topics), self.zone());
            let listened_to = std::mem::replace(&mut topics, topics::of_host(&zone, host, with_acls));
            if topics == listened_to {
                return (zone, line);
            }
        }
    }

    /// Has an agent's last report count until later. No rule from now on will find it lapsed before that.
    pub fn renew(&self, host: Hostname, until: Timestamp) {
        let mut renewals = self.shared.watch_registry.renewals.lock();
        let is_overdue = renewals.first().is_some_and(|(_, first)| until.since(*first) > LONGEST_WAIT);
        renewals.push((host, until));
        if renewals.len() == RENEWALS_AT_ONCE || is_overdue {
            self.nudge();
        }
    }
}
