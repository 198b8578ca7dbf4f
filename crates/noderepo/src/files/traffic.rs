//! A recording of traffic. A row has a time, and the queries a second at that time.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use terms::{Quantity, abridged};

use super::Source;
use super::table::{Cell, Column, Notation, Table};
use crate::problem::Problem;

const TIME: Column = Column::text("at", &["time", "timestamp", "time_s"]);
const RATE: Column = Column::number("query_rate", &["queries", "qps", "rate", "value"]);

/// A simulation of a longer one would seem to hang.
const LONGEST: Duration = Duration::from_hours(400 * 24);

/// By time, which is counted from the earliest row.
pub(crate) fn read_traffic(source: Source, note: impl Fn(&str)) -> Result<Vec<(Duration, f64)>, Problem> {
    let problem = |message: &str| Problem::new(format!("{}: {message}", source.name));
    let (too_short, too_long) = (
        problem("it spans no time; give rows at several times"),
        problem("it spans over 400 days; cut it, or check its times"),
    );
    let table = Table::read(source, &[RATE, TIME], None)?;
    table.notes.iter().for_each(|text| note(text));
    let points = table.rows().map(|row| Ok((row.require::<Timestamp>(TIME)?, row.require::<Quantity>(RATE)?.as_f64())));
    let mut points = points.collect::<Result<Vec<_>, Problem>>()?;
    points.sort_by_key(|&(at, _)| at);
    let first = points.first().map(|&(at, _)| at).unwrap_or_default();
    let curve = Vec::from_iter(points.into_iter().map(|(at, rate)| (at.duration_since(first).unsigned_abs(), rate)));
    match curve.last().map(|&(length, _)| length).unwrap_or_default() {
        Duration::ZERO => Err(too_short),
        length if length > LONGEST => Err(too_long),
        _ => Ok(curve),
    }
}

/// Only the differences between times matter, so one without a zone may as well be in UTC.
impl Cell for Timestamp {
    fn read(text: &str, _: Notation) -> Result<Self, String> {
        let local = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
        let seconds = || Self::from_second(text.parse().ok()?).ok();
        seconds().or_else(|| text.parse().ok()).or_else(local).ok_or_else(|| {
            format!("'{}' is not a time; write it like 2026-07-01T09:30:00Z, or in whole seconds", abridged(text))
        })
    }
}
