//! How long the engine's own work takes.

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter};

/// The buckets range from a write that stays in memory to a provider that hangs.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 120.0];

pub(crate) struct Metrics {
    pub(crate) commits: Histogram,
    pub(crate) appends: Histogram,
    pub(crate) failed_appends: IntCounter,
    pub(crate) provider_calls: HistogramVec,
}

/// The options for a histogram of durations in seconds.
pub fn latency(name: &str, help: &str) -> HistogramOpts {
    HistogramOpts::new(format!("noderepo_{name}_duration_seconds"), help).buckets(BUCKETS.into())
}

impl Metrics {
    pub(crate) fn new() -> prometheus::Result<Self> {
        Ok(Self {
            commits: Histogram::with_opts(latency("commit", "From handing a rule to the writer until it is durable"))?,
            appends: Histogram::with_opts(latency("store_append", "One write to the store, of many commits"))?,
            failed_appends: IntCounter::new("noderepo_store_failures_total", "Writes to the store that failed")?,
            provider_calls: HistogramVec::new(
                latency("provider_call", "Calls to the provider, and to the service of load balancers"),
                &["call", "outcome"],
            )?,
        })
    }

    pub(crate) fn families(&self) -> Vec<MetricFamily> {
        let all: [&dyn Collector; 4] = [&self.commits, &self.appends, &self.failed_appends, &self.provider_calls];
        all.into_iter().flat_map(Collector::collect).collect()
    }
}
