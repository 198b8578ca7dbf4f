//! Times in cells: dates, Unix times, and times since a start.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use types::abridged;

use super::{Cell, CellError, Notation};

/// A Unix time in 2001. Nothing is simulated for that many seconds, so a number from here on is a Unix time.
const EARLIEST_UNIX_TIME: f64 = 1e9;

/// A Unix time in 2128. A Unix time in milliseconds is far above this bound, and one in seconds is below it.
const LATEST_UNIX_TIME: f64 = 5e9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::files) enum Time {
    SinceStart(Duration),
    /// A date, as the time since the Unix epoch.
    Date(Duration),
}

impl Time {
    /// How long after the start each time is. Dates are counted from the earliest. There is no answer if the kinds are
    /// mixed.
    pub(in crate::files) fn offsets(times: &[Self]) -> Option<Vec<Duration>> {
        let first = times.iter().min().copied();
        let offset = |&time: &Self| match (first?, time) {
            (Self::SinceStart(_), Self::SinceStart(offset)) => Some(offset),
            (Self::Date(first), Self::Date(date)) => Some(date.saturating_sub(first)),
            _ => None,
        };
        times.iter().map(offset).collect()
    }

    pub(in crate::files) const MIXED: &str =
        "some of its times are dates or Unix times, and others are seconds since the start; write all in one way";
}

/// Only the differences between times matter, so a date without a zone may as well be in UTC.
impl Cell for Time {
    fn read(text: &str, notation: Notation) -> Result<Self, CellError> {
        let unreadable = || CellError::NotATime(abridged(text));
        let from_seconds = |seconds: f64| Duration::from_millis((seconds * 1000.0).round() as u64);
        if !notation.is_number(text) {
            let local = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
            let date = text.parse::<Timestamp>().ok().or_else(local);
            return date.and_then(|date| date.as_duration().try_into().ok()).map(Self::Date).ok_or_else(unreadable);
        }
        let number = notation.read(text)?;
        if (0.0..EARLIEST_UNIX_TIME).contains(&number) {
            return Ok(Self::SinceStart(from_seconds(number)));
        }
        // A spreadsheet shows a long number with six digits, and saves it so. That is hours out.
        if text.split_once(['e', 'E']).is_some_and(|(digits, power)| digits.len() <= 7 && power.starts_with('+')) {
            return Err(CellError::Rounded(abridged(text)));
        }
        let seconds =
            [number, number / 1000.0].into_iter().find(|it| (EARLIEST_UNIX_TIME..LATEST_UNIX_TIME).contains(it));
        seconds.map(|seconds| Self::Date(from_seconds(seconds))).ok_or_else(unreadable)
    }
}
