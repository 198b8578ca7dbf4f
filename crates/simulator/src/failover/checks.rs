//! What must hold at every moment of a run.

use std::time::Duration;

use tokio::time::Instant;

use super::world::{HOSTS, World};

/// Nothing can stop a service between the moment that its frozen machine wakes and the moment that its watchdog does.
const WAKING: Duration = Duration::from_secs(2);

impl World {
    /// A primary that lacks the last acknowledged write has lost it, or takes writes beside the node that has it.
    pub(super) fn check_has_every_write(&mut self, host: usize, doing: &str) {
        let has = |log: &Vec<u32>| self.history.acknowledged.is_none_or(|(at, write)| log.get(at) == Some(&write));
        if !self.history.may_lose && self.awake(host).is_some_and(|(_, log)| !has(log)) {
            self.violate(format_args!("h{host} {doing}, and lacks a write that was acknowledged"));
        }
    }

    /// A second primary would answer reads with old data even if it could acknowledge no write.
    pub(super) fn check_one_primary(&mut self) {
        let has_just_woken = |host: usize| {
            self.hosts.get(host).and_then(|it| it.thaws_at).is_some_and(|at| Instant::now() < at + WAKING)
        };
        let leads =
            |&host: &usize| self.awake(host).is_some_and(|(it, _)| it.source == Some(host)) && !has_just_woken(host);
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
