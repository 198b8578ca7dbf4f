//! A recording of traffic. A row has a time, and the queries a second at that time.

use std::time::Duration;

use types::Quantity;

use super::Source;
use super::table::{Column, Measure, Table, Time};
use crate::problem::Problem;

const TIME: Column = Column::measuring(Measure::Time, "at", &["time", "timestamp"]);
const RATE: Column = Column::measuring(Measure::Rate, "query_rate", &["queries", "qps", "rate", "value"]);

/// The longest recording that is accepted. A simulation of a longer recording would seem to hang.
const LONGEST: Duration = Duration::from_hours(400 * 24);

/// Reads the points of a recording, sorted by their time since the earliest row.
pub(crate) fn read_traffic(source: Source, note: impl Fn(&str)) -> Result<Vec<(Duration, f64)>, Problem> {
    let table = Table::read(source, &[RATE, TIME], None)?;
    table.notes.iter().for_each(|text| note(text));
    let points = table.rows().map(|row| Ok((row.require::<Time>(TIME)?, row.require::<Quantity>(RATE)?.as_f64())));
    let (times, rates): (Vec<_>, Vec<_>) = points.collect::<Result<_, Problem>>()?;
    let offsets = Time::offsets(&times).ok_or_else(|| table.problem(Time::MIXED))?;
    let first = offsets.iter().min().copied().unwrap_or_default();
    let mut curve = Vec::from_iter(offsets.into_iter().map(|at| at.saturating_sub(first)).zip(rates));
    curve.sort_by_key(|&(at, _)| at);
    match curve.last().map(|&(length, _)| length).unwrap_or_default() {
        Duration::ZERO => Err(table.problem("it spans no time; give rows at several times")),
        length if length > LONGEST => Err(table.problem("it spans over 400 days; cut it, or check its times")),
        _ => Ok(curve),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn length(title: &str, first: &str, last: &str) -> Result<u64, String> {
        let curve = read_traffic(Source::new("traffic.csv", &format!("{title},qps\n{first},1\n{last},2\n")), |_| ());
        curve.map(|curve| curve[1].0.as_secs()).map_err(|problem| problem.to_string())
    }

    #[test]
    fn times_are_dates_or_unix_times_in_seconds_or_milliseconds() {
        for (title, first, last) in [
            ("at", "2026-03-02T00:00:00Z", "2026-03-02 01:00:00"),
            ("at", "2026-03-02T00:00:00Z", "1772413200"),
            ("at", "1772409600.25", "1772413200.25"),
            ("Time", "1772409600000", "1772413200000"),
            ("time_ms", "500", "3600500"),
            ("time", "0", "60 min"),
        ] {
            assert_eq!(length(title, first, last), Ok(3600), "{first}");
        }
    }

    #[test]
    fn times_that_cannot_be_trusted_are_refused() {
        for (last, expected) in [
            ("1.77241E+12", "has lost its last digits"),
            ("20260302010000", "is not a time"),
            ("-5", "is not a time"),
            ("3600", "write all in one way"),
        ] {
            let problem = length("at", "1772409600", last).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
