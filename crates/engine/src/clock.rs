//! The only place where the time is read.
//!
//! The time that rules are given is the wall clock at the server's start, plus what a monotonic clock has counted
//! since. So setting the wall clock neither ends nor prolongs any wait.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use types::Timestamp;

pub enum Clock {
    /// The system's clock. `booted` is what the wall clock showed when the machine started.
    System { booted: Timestamp },
    /// A clock that stands still until it is advanced.
    Manual(AtomicI64),
}

/// Unlike `Instant`, this clock counts the time for which a machine is suspended.
fn since_boot() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

fn wall_clock() -> Timestamp {
    Timestamp::from_millis(jiff::Timestamp::now().as_millisecond())
}

impl Clock {
    pub fn system() -> Self {
        Self::System { booted: wall_clock() - since_boot() }
    }

    /// What the wall clock shows. This time is for display, windows and expiry dates.
    pub fn wall(&self) -> Timestamp {
        match self {
            Self::System { .. } => wall_clock(),
            Self::Manual(_) => self.now(),
        }
    }

    /// How far the wall clock has been set ahead since the start, in milliseconds, leaving out parts of a second.
    pub(crate) fn offset_ms(&self) -> i64 {
        self.wall().millis().saturating_sub(self.now().millis()) / 1000 * 1000
    }

    pub fn stopped_at(time: Timestamp) -> Self {
        Self::Manual(time.millis().into())
    }

    pub fn now(&self) -> Timestamp {
        match self {
            Self::System { booted } => *booted + since_boot(),
            Self::Manual(millis) => Timestamp::from_millis(millis.load(Ordering::SeqCst)),
        }
    }

    /// Moves a manual clock on, and gives the new time.
    pub fn advance(&self, by: Duration) -> Option<Timestamp> {
        let Self::Manual(millis) = self else { return None };
        let later = |millis| Timestamp::from_millis(millis) + by;
        Some(later(millis.update(Ordering::SeqCst, Ordering::SeqCst, |millis| later(millis).millis())))
    }
}
