//! Finding cheaper hosts for nodes that have hosts already.
//!
//! 1. A linear program over *patterns*, each a flavor with a set of nodes, says what the cheapest fleet would look like
//!    if hosts came in fractions. Its dual prices say what each kind of node is worth, and so how much of each host's
//!    price is waste.
//! 2. Around each wasteful host, a few others are gathered whose nodes complete patterns of that fleet.
//! 3. A search places the rest of their nodes, in spare room or on new hosts, at true prices.
//! 4. Such a [`Repack`] is taken if it repays the moves.
//!
//! The search is bounded by counting steps, so the same input gives the same plan on any machine. This crate knows
//! sizes and prices, and nothing of zones.

mod fleet;
mod patterns;
mod planner;
mod search;
mod simplex;
mod supply;

pub use fleet::{Cluster, Flavor, Host, Kind, Node, Partition, Size};
pub use planner::{Budget, Destination, Planner, Repack, RepackPlan, SkipReason};
use simplex::Program;

/// The steps that may yet be taken. A step takes some tens of nanoseconds.
#[derive(Debug, Clone, Copy)]
pub struct Work(pub u64);

impl Work {
    /// Spends `steps`, and returns whether any were left to spend.
    fn spend(&mut self, steps: usize) -> bool {
        let had = self.0;
        self.0 = had.saturating_sub(steps as u64);
        had > 0
    }

    /// Runs a part of the work, which may spend at most `most` steps.
    fn lend<T>(&mut self, most: u64, part: impl FnOnce(&mut Self) -> T) -> T {
        let lent = self.0.min(most);
        let mut share = Self(lent);
        let outcome = part(&mut share);
        self.0 -= lent - share.0;
        outcome
    }
}

/// The price of the cheapest mix of flavors, in any fractions, that has at least these totals. No fleet can cost less.
pub fn lower_bound(flavors: &[Flavor], totals: Size) -> f64 {
    let is_sold = |dimension: usize| flavors.iter().any(|it| it.size.0.get(dimension).is_some_and(|&has| has > 0));
    let dearest = flavors.iter().map(|flavor| flavor.price).fold(1.0, f64::max);
    // The unit is the least that any flavor has, so that to start from no flavor at all is dearer than any.
    let unit = |dimension: usize| {
        flavors.iter().filter_map(|it| it.size.0.get(dimension).copied()).filter(|&has| has > 0).min().unwrap_or(1)
            as f64
    };
    let units = Vec::from_iter((0..totals.0.len()).map(unit));
    let needs = totals.0.iter().zip(&units).enumerate();
    let mut program = Program::new(needs.map(|(dimension, (&total, unit))| {
        (if is_sold(dimension) { total as f64 / unit } else { 0.0 }, 2.0 * dearest)
    }));
    for flavor in flavors {
        program.offer(
            flavor.price,
            flavor.size.0.iter().zip(&units).map(|(&has, unit)| has as f64 / unit).enumerate().collect(),
        );
    }
    program.solve(&mut Work(10_000_000));
    program.cost()
}
