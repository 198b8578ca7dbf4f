//! The last assignment that each host's agent was sent, which lets a poll that finds nothing new skip the work.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use engine::{ServerRole, Subscription};
use tokio::time::Instant;
use types::Hostname;

/// What the server remembers of the last assignment of each host.
#[derive(Default)]
pub(crate) struct SentAssignments(Mutex<HashMap<Hostname, Arc<SentAssignment>>>);

pub(crate) struct SentAssignment {
    pub(crate) digest: String,
    pub(crate) view: View,
    pub(crate) subscription: Subscription,
    pub(crate) at: Instant,
    pub(crate) resync_at: Instant,
}

/// What an assignment depends on, besides the zone.
#[derive(Clone, PartialEq)]
pub(crate) struct View {
    pub(crate) with_acls: bool,
    pub(crate) with_secrets: bool,
    pub(crate) is_protocol_1: bool,
    /// A follower notifies no subscription, so what a server knew in an earlier term may be stale.
    pub(crate) role: ServerRole,
}

impl SentAssignments {
    pub(crate) fn all(&self) -> MutexGuard<'_, HashMap<Hostname, Arc<SentAssignment>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn remember(&self, host: &Hostname, sent: Arc<SentAssignment>) {
        let mut all = self.all();
        if all.len() == all.capacity() {
            all.retain(|_, other| other.resync_at > sent.at);
            let kept = all.len();
            all.reserve(kept);
        }
        all.insert(host.clone(), sent);
    }
}
