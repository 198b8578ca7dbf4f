//! Instants, on the wall clock and on the zone's own uptime.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Span;

/// Milliseconds since the Unix epoch. Arithmetic saturates. Nothing here reads a clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Timestamp(i64);

/// The time for which a zone has had a leader, over its whole life, in milliseconds.
///
/// Uptime stands still while no server leads, and no clock that is set can move it. Whatever ends in deleting data is
/// timed by uptime.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Uptime(i64);

/// Gives each kind of instant the same arithmetic. The kinds stay apart, so that one is never compared with the other.
macro_rules! instants {
    ($($type:ty),+) => {$(
        impl $type {
            /// An instant that never comes.
            pub const NEVER: Self = Self(i64::MAX);

            pub const fn from_millis(millis: i64) -> Self {
                Self(millis)
            }

            pub const fn millis(self) -> i64 {
                self.0
            }

            /// The time that has passed since `earlier`, or zero if `earlier` is in the future.
            pub fn since(self, earlier: Self) -> Duration {
                Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
            }
        }

        impl Add<Duration> for $type {
            type Output = Self;

            fn add(self, duration: Duration) -> Self {
                Self(self.0.saturating_add(millis(duration)))
            }
        }

        impl Add<Span> for $type {
            type Output = Self;

            fn add(self, span: Span) -> Self {
                span.duration().map_or(Self::NEVER, |duration| self + duration)
            }
        }

        impl Sub<Duration> for $type {
            type Output = Self;

            fn sub(self, duration: Duration) -> Self {
                Self(self.0.saturating_sub(millis(duration)))
            }
        }
    )+};
}

instants!(Timestamp, Uptime);

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(time: Timestamp) -> Self {
        Self::from_millisecond(time.0).unwrap_or(if time.0 < 0 { Self::MIN } else { Self::MAX })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", jiff::Timestamp::from(*self))
    }
}
