//! The times of the week at which planned work may be done.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::Timestamp;
use crate::text::{Invalid, text_form};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY: i64 = 24 * 60 * 60;
const WEEK: i64 = 7 * DAY;

/// A weekly window, written `Mon-Fri 22:00-06:00`, `Sat,Sun 00:00-24:00`, or for every day `02:00-04:00`. The days are
/// those on which the window opens.
#[derive(Clone, PartialEq, Eq)]
pub struct Window {
    /// The days on which the window opens, counted from Monday, which is 0.
    days: Vec<i64>,
    /// The time at which the window opens, in seconds from midnight.
    opens: i64,
    length: i64,
}

impl Window {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(['–', '—'], "-").replace(" to ", "-");
        let text = Vec::from_iter(text.split('-').map(str::trim)).join("-");
        let (days, hours) = text.rsplit_once(' ').unwrap_or(("mon-sun", &text));
        let day = |name: &str| {
            (0..).zip(DAYS).find(|(_, day)| name.len() >= 3 && day.starts_with(name)).map(|(number, _)| number)
        };
        let run = |run: &str| -> Option<_> {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            let first: i64 = day(first)?;
            Some((0..=(day(last)? - first).rem_euclid(7)).map(move |offset| (first + offset) % 7))
        };
        let time = |time: &str| {
            let (hour, minute) = time.split_once(':')?;
            let hour = i64::from(hour.parse::<u8>().ok()?);
            let minute = i64::from(minute.parse::<u8>().ok()?);
            Some(3600 * hour + 60 * minute).filter(|&second| minute < 60 && second <= DAY)
        };
        let (opens, closes) = hours.split_once('-').and_then(|(opens, closes)| time(opens).zip(time(closes)))?;
        let runs: Option<Vec<_>> = days.split([',', '/', ' ']).filter(|run| !run.is_empty()).map(run).collect();
        let days = Vec::from_iter(runs?.into_iter().flatten());
        let length = (closes - opens - 1).rem_euclid(DAY) + 1;
        (!days.is_empty() && opens != closes && opens < DAY).then_some(Self { days, opens, length })
    }

    /// The seconds from a second of the week until the window is open.
    fn wait_from(&self, second: i64) -> Option<i64> {
        let open_for = self.days.iter().map(|day| (second - day * DAY - self.opens).rem_euclid(WEEK));
        open_for.map(|open_for| if open_for < self.length { 0 } else { WEEK - open_for }).min()
    }
}

impl FromStr for Window {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| Invalid::new("window", text, "write it like \"Mon-Fri 22:00-06:00\""))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days = Vec::from_iter(self.days.iter().filter_map(|&day| DAYS.get(day as usize)?.get(..3))).join(",");
        let time = |second: i64| format!("{:02}:{:02}", second / 3600, second / 60 % 60);
        write!(f, "{days} {}-{}", time(self.opens), time((self.opens + self.length - 1) % DAY + 1))
    }
}

text_form!(Window, "window");

/// Maintenance windows, by the wall clock of a time zone.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Schedule {
    /// When planned disruption may happen, such as `["Mon-Fri 22:00-06:00"]`. Default: at any time.
    pub windows: Vec<Window>,
    /// The time zone of the windows, such as "Europe/Oslo". Default: UTC.
    #[serde(deserialize_with = "named_time_zone")]
    #[schemars(with = "String")]
    pub time_zone: TimeZone,
}

fn named_time_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeZone, D::Error> {
    TimeZone::get(&String::deserialize(deserializer)?)
        .map_err(|_| Error::custom("this machine knows no such time zone; write it like \"Europe/Oslo\""))
}

impl Default for Schedule {
    fn default() -> Self {
        Self { windows: Vec::new(), time_zone: TimeZone::UTC }
    }
}

impl Schedule {
    /// When a window next opens, unless one is open now. Across a change of daylight saving the answer is an hour off,
    /// until the change has passed.
    pub fn closed_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.windows.first()?;
        let clock = self.time_zone.to_datetime(now.into());
        let day = i64::from(clock.weekday().to_monday_zero_offset());
        let second =
            day * DAY + 3600 * i64::from(clock.hour()) + 60 * i64::from(clock.minute()) + i64::from(clock.second());
        let wait = self.windows.iter().filter_map(|window| window.wait_from(second)).min().filter(|&wait| wait > 0)?;
        Some(now + Duration::from_secs(wait.unsigned_abs()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_runs_past_midnight_and_waits_over_the_weekend() {
        let schedule = Schedule { windows: vec!["Mon-Fri 22:00-06:00".parse().unwrap()], ..Schedule::default() };
        let opens = |at: &str| {
            let now = Timestamp::from_millis(at.parse::<jiff::Timestamp>().unwrap().as_millisecond());
            schedule.closed_until(now).map(|time| time.to_string())
        };
        // 2024-06-01 was a Saturday.
        assert_eq!(opens("2024-06-01T05:59:59Z"), None);
        assert_eq!(opens("2024-06-01T06:00:00Z").unwrap(), "2024-06-03T22:00:00Z");
    }

    #[test]
    fn days_may_wrap_and_nonsense_is_refused() {
        let again = |text: &str| text.parse::<Window>().map(|window| window.to_string()).ok();
        assert_eq!(again("Saturday-Mon, wed 00:00-24:00").unwrap(), "sat,sun,mon,wed 00:00-24:00");
        assert_eq!(again("Mon – Tue Thu/Fri to Sat 01:00 - 02:00").unwrap(), "mon,tue,thu,fri,sat 01:00-02:00");
        assert_eq!(
            ["noon", "Mon 25:00-26:00", "Monthly 01:00-02:00", "01:00-01:00"].map(again),
            [None, None, None, None]
        );
    }
}
