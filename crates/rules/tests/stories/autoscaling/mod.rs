//! Clusters that follow their load.

mod following;
mod model;
mod sizes;
mod suggestions;
mod traffic;

use crate::harness::*;

/// A zone with upstream's lower limits, and hosts that are large enough for anything here.
fn roomy() -> World {
    World::vespa().and_hosts(14, host().of("100/400/4000"))
}

/// Five content nodes of 2/16/75.
fn cluster_x(scaling_minutes: u64) -> World {
    roomy().running(content(5).of("2/16/75"), scaling_minutes)
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not {expected}");
}
