//! What a cluster's past traffic says about its future.

use std::time::Duration;

use samples::TrafficSeries;
use types::{Timestamp, ratio};

/// A rise over a shorter time is a burst, and must not inflate CPU for days.
const SHORTEST_RISE: Duration = Duration::from_mins(5);
const SMALLEST_RISE: f64 = 1.3;

/// Traffic that has not risen for this long is known to be flat. Until then, traffic is assumed to grow by a tenth a
/// minute.
const DAY: Duration = Duration::from_hours(24);
const ASSUMED_GROWTH: f64 = 0.1;

/// Below this many queries a second the figures are mostly noise.
pub(super) const CONFIDENT_RATE: f64 = 100.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Traffic {
    /// The mean number of queries a second over the window.
    pub queries: f64,
    /// The mean number of writes a second over the window.
    pub writes: f64,
    /// The steepest rise in a minute that has been seen, as a share of today's queries.
    pub growth: f64,
    /// Today's queries as a share of the most that have been seen.
    pub share_of_peak: f64,
}

impl Traffic {
    pub fn of(series: &TrafficSeries, now: Timestamp, window: Duration) -> Self {
        let recent = series.points().rev().take_while(|&(at, _)| at >= now - window).map(|(_, rates)| rates);
        let count = recent.clone().count() as f64;
        let queries = ratio(recent.clone().map(|rates| f64::from(rates.queries)).sum(), count);
        let writes = ratio(recent.map(|rates| f64::from(rates.writes)).sum(), count);

        let points = Vec::from_iter(series.points().map(|(at, rates)| (at, f64::from(rates.queries))));
        let span = points.first().zip(points.last()).map(|(first, last)| last.0.since(first.0)).unwrap_or_default();
        let growth = match steepest_rise(&points) {
            0.0 if span >= DAY => 0.0,
            rise if rise > 0.0 && queries > 0.0 => rise / queries,
            _ => ASSUMED_GROWTH,
        };
        let share_of_peak = match points.iter().map(|&(_, rate)| rate).fold(0.0, f64::max) {
            0.0 => 1.0,
            _ if count == 0.0 => 0.5,
            peak => queries / peak,
        };
        Self { queries, writes, growth, share_of_peak }
    }

    /// The share of CPU that goes to queries. Without traffic, queries and writes are assumed to be equally many.
    pub(super) fn query_share(queries: f64, writes: f64, query_cost: f64) -> f64 {
        let (queries, writes) = if queries + writes > 0.0 { (queries, writes) } else { (1.0, 1.0) };
        ratio(query_cost * queries, query_cost * queries + writes)
    }

    /// Scales a headroom down where there is too little traffic to trust the figures.
    pub(super) fn damped(&self, headroom: f64) -> f64 {
        1.0 + (headroom - 1.0) * (self.queries / CONFIDENT_RATE).min(1.0)
    }

    /// The headroom for the fastest growth while a rescaling lasts, capped at a little more than the highest traffic
    /// seen.
    pub(super) fn growth_headroom(&self, scaling: Duration) -> f64 {
        let grown = 1.0 + self.growth * (scaling.as_secs() / 60) as f64;
        self.damped(if self.share_of_peak > 0.0 { grown.min(1.0 / self.share_of_peak + 0.1) } else { grown })
    }
}

/// The steepest rise per minute, in queries a second. Each starting point is followed only for as long as the highest
/// later rate could give a steeper rise.
fn steepest_rise(points: &[(Timestamp, f64)]) -> f64 {
    let mut steepest = 0.0;
    let mut highest_later = 0.0_f64;
    for (position, &(start, low)) in points.iter().enumerate().rev() {
        let later = points.iter().skip(position).skip_while(|(at, _)| at.since(start) < SHORTEST_RISE);
        for &(at, rate) in later {
            let slope_to = |rate: f64| (rate - low) / (at.since(start).as_secs_f64() / 60.0);
            if highest_later < SMALLEST_RISE * low || slope_to(highest_later) <= steepest {
                break;
            }
            if rate >= SMALLEST_RISE * low {
                steepest = slope_to(rate).max(steepest);
            }
        }
        highest_later = highest_later.max(low);
    }
    steepest
}
