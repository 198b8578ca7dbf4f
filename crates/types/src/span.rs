//! Lengths of time that users state.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::text::{Invalid, text_form};

/// A length of time, exact to the second, and written `90s`, `10m`, `4h 30m`, `3d` or `never`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(u64);

impl Span {
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds)
    }

    pub const fn from_mins(minutes: u64) -> Self {
        Self(60 * minutes)
    }

    pub const fn from_hours(hours: u64) -> Self {
        Self::from_mins(60 * hours)
    }

    pub const fn secs(self) -> u64 {
        self.0
    }

    /// The span as a duration, or none for `never`.
    pub fn duration(self) -> Option<Duration> {
        (self != Self::NEVER).then(|| Duration::from_secs(self.0))
    }
}

/// `never` is longer than any time that can pass.
impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_secs(span.0)
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs())
    }
}

impl FromStr for Span {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self::NEVER);
        }
        if text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "M") {
            return Err(Invalid::new(
                "length of time",
                text,
                "M could be minutes or months; write m, or days as in 180d",
            ));
        }
        let whole = humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| it.subsec_nanos() == 0);
        let remedy = "write it in whole seconds or more, like 90s, 10m, 4h, 3d or never";
        whole.map(Self::from).ok_or_else(|| Invalid::new("length of time", text, remedy))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [(self.0 / 86_400, 'd'), (self.0 / 3600 % 24, 'h'), (self.0 / 60 % 60, 'm'), (self.0 % 60, 's')];
        let parts = parts.into_iter().filter(|&(count, _)| count > 0).map(|(count, unit)| format!("{count}{unit}"));
        match *self {
            Self::NEVER => f.write_str("never"),
            Self(0) => f.write_str("0s"),
            _ => f.write_str(&Vec::from_iter(parts.take(f.precision().unwrap_or(4))).join(" ")),
        }
    }
}

text_form!(Span, "length of time, such as \"30s\",", "examples": ["30s", "10m", "4d"]);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_written_as_it_is_read() {
        let again = |text: &str| text.parse::<Span>().map(|span| span.to_string());
        assert_eq!(["90 MIN", "3 days", "Never"].map(again), ["1h 30m", "3d", "never"].map(|text| Ok(text.into())));
        assert!(["10", "500ms", "6M", "6 M", "1y6M"].map(again).iter().all(Result::is_err));
    }
}
