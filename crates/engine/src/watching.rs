//! What the agents' long polls ask of the engine.

use std::sync::Arc;
use std::time::Duration;

use rules::agents::topics;
use types::{Hostname, Timestamp};
use zone::Zone;

use crate::Engine;
use crate::watch_registry::Subscription;

/// The next rule waits for the renewals that have gathered, so the writer is woken to apply them when there are this
/// many.
const RENEWALS_AT_ONCE: usize = 128;

/// The writer is also woken when the renewals span this long, so that a snapshot is never far behind.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

impl Engine {
    /// A snapshot, and a subscription that is notified at the first later commit which concerns a host's agent. Only
    /// the leader notifies its subscribers.
    pub fn listen(&self, host: &Hostname, with_acls: bool) -> (Arc<Zone>, Subscription) {
        let mut topics = topics::of_host(&self.zone(), host, with_acls);
        loop {
            let subscription = self.shared.watch_registry.subscribe(&topics);
            let zone = self.zone();
            let listened_to = std::mem::replace(&mut topics, topics::of_host(&zone, host, with_acls));
            if topics == listened_to {
                return (zone, subscription);
            }
        }
    }

    /// Extends an agent's last report until a later time. From now on, no rule finds the report expired before that
    /// time.
    pub fn renew(&self, host: Hostname, until: Timestamp) {
        let mut renewals = self.shared.watch_registry.renewals.lock();
        let is_overdue = renewals.first().is_some_and(|(_, first)| until.since(*first) > LONGEST_WAIT);
        renewals.push((host, until));
        if renewals.len() == RENEWALS_AT_ONCE || is_overdue {
            self.wake_writer();
        }
    }
}
