//! What holds of any zone, tried on random ones. The seed is fixed, so a run is the same every time.
//!
//! To search further, set `PROPTEST_RNG_SEED` to a number, and with it `PROPTEST_CASES`.

mod histories;
mod operations;
mod placement;
mod scans;
mod strategies;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs `check` on so many values, and panics with the smallest that it can find to fail.
fn for_all<S: Strategy>(cases: u32, values: S, check: impl Fn(S::Value)) {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 2000, ..Config::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
        config.cases = cases;
    }
    let outcome = TestRunner::new(config).run(&values, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
