//! The only place where the time is read.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use terms::Timestamp;

pub enum Clock {
    System,
    /// It stands still until it is advanced.
    Manual(AtomicI64),
}

impl Clock {
    pub fn stopped_at(time: Timestamp) -> Self {
        Self::Manual(time.millis().into())
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_millis(match self {
            Self::System => jiff::Timestamp::now().as_millisecond(),
            Self::Manual(millis) => millis.load(Ordering::SeqCst),
        })
    }

    /// Moves a manual clock on, and gives the new time.
    pub fn advance(&self, by: Duration) -> Option<Timestamp> {
        let Self::Manual(millis) = self else { return None };
        let later = |millis| Timestamp::from_millis(millis) + by;
        Some(later(millis.update(Ordering::SeqCst, Ordering::SeqCst, |millis| later(millis).millis())))
    }
}
