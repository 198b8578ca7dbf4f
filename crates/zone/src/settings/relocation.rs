//! `[relocation]`: how agents copy the data folders of nodes that move.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::Quantity;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Relocating {
    /// The TCP port on which an agent takes a copy from another host. Default: 4081.
    pub port: u16,
    /// The bandwidth of one copy while its service runs, in megabytes a second. Default: 100.
    pub mb_per_second: u32,
    /// The most copies that one host sends and receives at once. Default: 2.
    pub per_host: u32,
}

impl Relocating {
    /// The time that a copy of so much data takes.
    pub fn time_for(&self, gb: Quantity) -> Duration {
        Duration::try_from_secs_f64(1000.0 * gb.as_f64() / f64::from(self.mb_per_second)).unwrap_or_default()
    }
}

impl Default for Relocating {
    fn default() -> Self {
        Self { port: 4081, mb_per_second: 100, per_host: 2 }
    }
}
