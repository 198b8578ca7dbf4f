//! The samples of one node.
//!
//! Autoscaling asks for the highest load since some time. So a series that is full merges two neighbours into one that
//! has the higher load of each kind, and loses no peak. Only the exact time of an old peak is lost.

use serde::{Deserialize, Serialize};
use types::{Load, Timestamp};

use crate::{Rates, instant, second};

/// The most samples of one node, which take under a kilobyte. Over four days, a merged sample then spans about a fifth
/// of its age.
const MOST_SAMPLES: usize = 48;

const STEPS_PER_SHARE: f64 = 10_000.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub at: Timestamp,
    pub load: Load,
    /// The generation of the cluster's size that the node had, or a negative number if that is not known.
    pub generation: i32,
    /// The node was in service, and no data was being moved.
    pub is_steady: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeSeries {
    pub(crate) id: Box<str>,
    /// The samples, oldest first.
    samples: Vec<Packed>,
    /// The rates that came with the newest sample.
    rates: Rates,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Packed {
    second: u32,
    generation: i32,
    load: [u16; 5],
    is_steady: bool,
}

impl NodeSeries {
    pub(crate) fn new(id: &str) -> Self {
        Self { id: id.into(), samples: Vec::new(), rates: Rates::default() }
    }

    /// The samples, oldest first.
    pub fn samples(&self) -> impl DoubleEndedIterator<Item = Sample> + Clone {
        self.samples.iter().map(|&Packed { second, generation, load, is_steady }| Sample {
            at: instant(second),
            load: Load::from_shares(load.map(|steps| f64::from(steps) / STEPS_PER_SHARE)),
            generation,
            is_steady,
        })
    }

    pub fn newest(&self) -> Option<Sample> {
        self.samples().next_back()
    }

    pub fn newest_rates(&self) -> Rates {
        self.rates
    }

    pub(crate) fn record(&mut self, Sample { at, load, generation, is_steady }: Sample, rates: Rates) {
        if self.samples.len() >= MOST_SAMPLES {
            self.make_room();
        }
        let load = load.shares().map(|share| (share * STEPS_PER_SHARE).round() as u16);
        let position = self.samples.partition_point(|other| other.second <= second(at));
        if position == self.samples.len() {
            self.rates = rates;
        }
        self.samples.reserve_exact(1);
        self.samples.insert(position, Packed { second: second(at), generation, load, is_steady });
    }

    /// Merges the two neighbours whose span is the smallest for their age. The newest sample is left as it is.
    fn make_room(&mut self) {
        let newest = self.samples.last().map_or(0, |sample| sample.second);
        let coarseness = |first: &Packed, next: &Packed| {
            (u64::from(next.second.abs_diff(first.second)) << 32) / (u64::from(newest.abs_diff(first.second)) + 1)
        };
        let choices = self.samples.array_windows().enumerate();
        let best = choices.min_by_key(|(_, [first, _, next])| coarseness(first, next));
        if let Some((position, &[first, other, _])) = best {
            self.samples.splice(position..position + 2, [first.merged(other)]);
        }
    }

    pub(crate) fn begins_before(&self, oldest: u32) -> bool {
        self.samples.first().is_some_and(|sample| sample.second < oldest)
    }

    pub(crate) fn drop_before(&mut self, oldest: u32) {
        self.samples.retain(|sample| sample.second >= oldest);
    }
}

impl Packed {
    /// Merges two samples. The result has the earlier time, so that a peak from a warm-up never comes to count. If the
    /// two are not alike, the sample that is likelier to count stays.
    fn merged(mut self, later: Self) -> Self {
        match (self.generation, self.is_steady).cmp(&(later.generation, later.is_steady)) {
            std::cmp::Ordering::Less => return later,
            std::cmp::Ordering::Greater => {}
            std::cmp::Ordering::Equal => self.load.iter_mut().zip(later.load).for_each(|(a, b)| *a = b.max(*a)),
        }
        self
    }
}
