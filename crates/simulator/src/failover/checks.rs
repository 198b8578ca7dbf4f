//! What must hold at every moment of a run.

use std::time::Duration;

use tokio::time::Instant;

use super::world::{HOSTS, World};

/// Nothing can stop a service between the moment that its frozen machine wakes and the moment that its watchdog does.
const WAKING: Duration = Duration::from_secs(2);

impl World {
    /// Whether a host's log has the first `length` of the acknowledged writes.
    fn has_acknowledged(&self, host: usize, length: usize) -> bool {
        let last = length.min(self.history.acknowledged.len()).checked_sub(1);
        let has = |at| self.awake(host).is_none_or(|(_, log)| log.get(at) == self.history.acknowledged.get(at));
        self.history.may_lose || last.is_none_or(has)
    }

    pub(super) fn check_promotion(&mut self, host: usize) {
        if !self.has_acknowledged(host, usize::MAX) && !self.has_just_woken(host) {
            self.violate(format_args!("h{host} is promoted, and lacks a write that was acknowledged"));
        }
    }

    /// All acknowledged writes must be of one history. A primary that has been frozen may still acknowledge a write that
    /// was confirmed before, since its successor has that too.
    pub(super) fn acknowledge(&mut self, host: usize, length: usize) {
        if !self.has_acknowledged(host, length) {
            self.violate(format_args!("h{host} acknowledges a write in place of one that was acknowledged before"));
        }
        let known = self.history.acknowledged.len();
        let new = self.awake(host).and_then(|(_, log)| log.get(known..length)).map(Vec::from);
        self.history.acknowledged.extend(new.into_iter().flatten());
        self.history.acknowledged_at = self.elapsed();
    }

    fn has_just_woken(&self, host: usize) -> bool {
        self.hosts.get(host).and_then(|machine| machine.thaws_at).is_some_and(|at| Instant::now() < at + WAKING)
    }

    /// A second primary would answer reads with old data even if it could acknowledge no write.
    pub(super) fn check_one_primary(&mut self) {
        let leads = |&host: &usize| {
            self.awake(host).is_some_and(|(it, _)| it.source == Some(host)) && !self.has_just_woken(host)
        };
        if let [first, second, ..] = Vec::from_iter((0..HOSTS).filter(leads))[..] {
            self.violate(format_args!("h{first} and h{second} are both primaries"));
        }
    }

    pub(super) fn check_one_address(&mut self) {
        let addresses = rules::names::resolve(&self.server.zone, "primary.main.default.db.sim").unwrap_or_default();
        if addresses.len() > 1 {
            self.violate("the name of the primary leads to several nodes");
        }
    }
}
