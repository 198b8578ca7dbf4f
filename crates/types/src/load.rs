//! How much of its resources something uses.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The used share of each resource, where 1 is all of it. Shares are finite and never negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    pub cpu: f64,
    pub memory: f64,
    pub disk: f64,
    pub gpu: f64,
    pub gpu_memory: f64,
}

impl Eq for Load {}

impl Load {
    /// The highest share that is ever measured. A node can exceed 1 where its host has room and nothing holds it back.
    pub const MOST: f64 = 5.0;

    pub const fn uniform(share: f64) -> Self {
        Self::from_shares([share; 5])
    }

    pub const fn from_shares([cpu, memory, disk, gpu, gpu_memory]: [f64; 5]) -> Self {
        Self { cpu, memory, disk, gpu, gpu_memory }
    }

    pub fn shares(self) -> [f64; 5] {
        [self.cpu, self.memory, self.disk, self.gpu, self.gpu_memory]
    }

    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self::from_shares(self.shares().map(change))
    }

    pub fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            cpu: combine(self.cpu, other.cpu),
            memory: combine(self.memory, other.memory),
            disk: combine(self.disk, other.disk),
            gpu: combine(self.gpu, other.gpu),
            gpu_memory: combine(self.gpu_memory, other.gpu_memory),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }

    pub fn times(self, other: Self) -> Self {
        self.zip(other, |a, b| a * b)
    }

    pub fn over(self, other: Self) -> Self {
        self.zip(other, ratio)
    }
}

/// A quotient, which is 0 where there is nothing to divide by.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu, memory, disk, .. } = self.map(|share| 100.0 * share);
        write!(f, "{cpu:.0} % cpu, {memory:.0} % memory, {disk:.0} % disk")
    }
}
