//! The three kinds of time that a zone has.
//!
//! The `now` that rules are given starts at the wall clock when a server starts, and from then on only follows a
//! monotonic clock. Silence, grace periods and schedules run on it. Timestamps from before a start were made by another
//! clock, and may lie anywhere.
//!
//! Uptime counts the time for which any server has led the zone. Keeping data runs on it.
//!
//! The wall clock is for display, maintenance windows and expiry dates.

use types::{Timestamp, Uptime};

use crate::Zone;

impl Zone {
    pub fn uptime_at(&self, now: Timestamp) -> Uptime {
        (self.memory.started_uptime + now.since(self.memory.started)).max(self.stored_uptime)
    }

    /// The uptime of the last commit.
    pub fn stored_uptime(&self) -> Uptime {
        self.stored_uptime
    }

    /// When the zone has or had this uptime, supposing that this server leads throughout.
    pub fn time_at(&self, uptime: Uptime) -> Timestamp {
        let started = self.memory.started;
        let base = self.memory.started_uptime;
        if uptime == Uptime::NEVER { Timestamp::NEVER } else { started + uptime.since(base) - base.since(uptime) }
    }

    /// The time from which to count for a stored timestamp. A timestamp that lies ahead was made by a clock that has
    /// since been set back, and counts from the start of this server.
    pub fn counted_from(&self, stamp: Timestamp, now: Timestamp) -> Timestamp {
        if stamp > now { self.memory.started } else { stamp }
    }

    pub fn wall_clock(&self, now: Timestamp) -> Timestamp {
        shifted(now, self.memory.clock_offset_ms)
    }

    /// When the wall clock will show this time.
    pub fn when_clock_shows(&self, time: Timestamp) -> Timestamp {
        shifted(time, self.memory.clock_offset_ms.saturating_neg())
    }

    /// When the next maintenance window opens, unless one is open now.
    pub fn window_closed_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.settings.gate.schedule.closed_until(self.wall_clock(now)).map(|opens| self.when_clock_shows(opens))
    }
}

fn shifted(time: Timestamp, millis: i64) -> Timestamp {
    if time == Timestamp::NEVER { time } else { Timestamp::from_millis(time.millis().saturating_add(millis)) }
}
