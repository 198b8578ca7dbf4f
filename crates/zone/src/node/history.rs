//! What has happened to a node.

use std::sync::Arc;

use types::{Agent, EventKind, Timestamp};

const LOG_LENGTH: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    pub agent: Agent,
    pub at: Timestamp,
    pub reason: Option<Arc<str>>,
}

/// Two bounded views of a node's past: the latest event of each kind, which rules go by, and the last few of any kind.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct History {
    latest: Vec<Event>,
    log: Vec<Event>,
}

impl History {
    /// A history that was recorded elsewhere.
    pub fn restored(mut latest: Vec<Event>, mut log: Vec<Event>) -> Self {
        let mut seen = 0_u64;
        latest.reverse();
        latest.retain(|event| {
            let bit = 1 << event.kind as u8;
            let is_new = seen & bit == 0;
            seen |= bit;
            is_new
        });
        latest.reverse();
        log.drain(..log.len().saturating_sub(LOG_LENGTH));
        Self { latest, log }
    }

    /// The latest event of each kind, in the order recorded.
    pub fn latest(&self) -> &[Event] {
        &self.latest
    }

    /// The last ten events, oldest first.
    pub fn log(&self) -> &[Event] {
        &self.log
    }

    pub fn last(&self, kind: EventKind) -> Option<&Event> {
        self.latest.iter().find(|event| event.kind == kind)
    }

    /// When the oldest event that rules can see took place.
    pub fn start(&self) -> Option<Timestamp> {
        self.latest.iter().map(|event| event.at).min()
    }

    pub fn is_down(&self) -> bool {
        self.is_later(EventKind::Down, EventKind::Up)
    }

    /// Whether an event of one kind was recorded after any of another. The order of recording decides, and not the
    /// times.
    pub fn is_later(&self, kind: EventKind, than: EventKind) -> bool {
        let position = |kind| self.latest.iter().position(|event| event.kind == kind);
        position(kind) > position(than)
    }

    pub fn record(&mut self, kind: EventKind, agent: Agent, at: Timestamp) {
        self.add(Event { kind, agent, at, reason: None });
    }

    /// Records an event. Only the events that an operator will have to look into keep their reason.
    pub fn record_with_reason(&mut self, kind: EventKind, agent: Agent, at: Timestamp, reason: &str) {
        let kept = matches!(kind, EventKind::Failed | EventKind::Parked | EventKind::WantToFail);
        self.add(Event { kind, agent, at, reason: kept.then(|| reason.into()) });
    }

    /// Forgets what concerned the node's last use, and keeps what concerns the machine.
    pub fn forget_last_use(&mut self) {
        use EventKind::*;
        self.latest.retain(|event| match event.kind {
            Provisioned | Failed | Breakfixed | Deprovisioned | WantToRetire | PreferToRetire | Resized | Rebooted
            | OsUpgraded | FirmwareVerified => true,
            Readied | Reserved | Activated | Deactivated | Deallocated | Parked | WantToFail | Retired | Down | Up
            | Suspended | Resumed => false,
        });
    }

    fn add(&mut self, event: Event) {
        // There can be a million histories, so they get no room to grow in.
        self.latest.retain(|earlier| earlier.kind != event.kind);
        self.latest.reserve_exact(1);
        self.latest.push(event.clone());
        self.log.reserve_exact(1);
        self.log.insert(self.log.partition_point(|earlier| earlier.at <= event.at), event);
        if self.log.len() > LOG_LENGTH {
            self.log.remove(0);
        }
    }
}
