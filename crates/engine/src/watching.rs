//! What the agents' long polls ask of the engine.

use std::sync::Arc;
use std::time::Duration;

use rules::agents::topics;
use types::{Hostname, Timestamp};
use zone::Zone;

use crate::Engine;
use crate::watch_registry::Subscription;

/// The next rule waits for the renewals that have gathered, so they are taken in unasked when there are so many.
const RENEWALS_AT_ONCE: usize = 128;

/// Or when they span this long, so that a snapshot is never far behind.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

impl Engine {
    /// A snapshot, and a line that rings at the first later commit which concerns a host's agent. Only the leader's do.
    pub fn listen(&self, host: &Hostname, with_acls: bool) -> (Arc<Zone>, Subscription) {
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
