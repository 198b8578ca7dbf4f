//! The traffic of one cluster. Traffic is summed as it is recorded, so that it outlives the nodes that served it.

use std::collections::VecDeque;
use std::iter::Sum;

use serde::{Deserialize, Serialize};
use types::Timestamp;

use crate::{instant, second};

/// The most points of one cluster, which is more than four days at one point a minute.
const MOST_POINTS: usize = 8192;

/// Queries and writes per second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub queries: f32,
    pub writes: f32,
}

impl Sum for Rates {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self { queries: a.queries + b.queries, writes: a.writes + b.writes })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TrafficSeries(VecDeque<(u32, Rates)>);

impl TrafficSeries {
    /// The points, oldest first.
    pub fn points(&self) -> impl DoubleEndedIterator<Item = (Timestamp, Rates)> + ExactSizeIterator + Clone {
        self.0.iter().map(|&(second, rates)| (instant(second), rates))
    }

    /// Most clusters never report any traffic, and of the time before they do, only the last point is kept.
    pub fn record(&mut self, at: Timestamp, rates: Rates) {
        let is_idle = rates == Rates::default() && self.0.len() == 1 && self.0.iter().all(|(_, it)| *it == rates);
        if is_idle || self.0.len() >= MOST_POINTS {
            self.0.pop_front();
        }
        self.0.insert(self.0.partition_point(|&(other, _)| other <= second(at)), (second(at), rates));
    }

    pub(crate) fn drop_before(&mut self, oldest: u32) {
        self.0.drain(..self.0.partition_point(|&(second, _)| second < oldest));
    }
}
