//! What is measured.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Count(u64),
    PerSecond(u64),
    Megabytes(u64),
    PercentOfACore(f64),
    Milliseconds(f64),
    #[serde(untagged)]
    Latency {
        p50_ms: f64,
        p99_ms: f64,
        most_ms: f64,
        samples: usize,
    },
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Figure {
    pub(crate) fn time(time: Duration) -> Self {
        Self::Milliseconds(milliseconds(time))
    }

    pub(crate) fn rate(count: usize, time: Duration) -> Self {
        Self::PerSecond((count as f64 / time.as_secs_f64()) as u64)
    }

    pub(crate) fn latency(mut times: Vec<Duration>) -> Self {
        times.sort_unstable();
        let rank = |percent: usize| (times.len() * percent).div_ceil(100).saturating_sub(1);
        let [p50_ms, p99_ms, most_ms] = [50, 99, 100].map(|it| times.get(rank(it)).copied().map_or(0.0, milliseconds));
        Self::Latency { p50_ms, p99_ms, most_ms, samples: times.len() }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::PerSecond(count) => write!(f, "{count} a second"),
            Self::Megabytes(count) => write!(f, "{count} MB"),
            Self::PercentOfACore(share) => write!(f, "{share:.1} % of a core"),
            Self::Milliseconds(time) => write!(f, "{time:.1} ms"),
            Self::Latency { p50_ms, p99_ms, most_ms, samples } => {
                write!(f, "p50 {p50_ms:.2} ms, p99 {p99_ms:.2} ms, slowest of {samples} {most_ms:.1} ms")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_least_time_that_so_many_keep_within() {
        let times = (1..=200).rev().map(Duration::from_millis).collect();
        assert_eq!(Figure::latency(times).to_string(), "p50 100.00 ms, p99 198.00 ms, slowest of 200 200.0 ms");
    }
}
