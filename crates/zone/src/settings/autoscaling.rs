//! `[autoscaling]` and `[prices]`: the figures by which autoscaling chooses sizes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Quantity, Span};

use crate::Resources;

/// The ideal loads are the shares of its resources that a node should use, before headroom and redundancy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Autoscaling {
    /// The time between samples of a node's load. Default: 1m.
    pub sample_every: Span,
    /// The time between decisions on a cluster's size. Default: 5m.
    pub decide_every: Span,
    /// The least time that a change of size is taken to last, and so the shortest time over which load is judged.
    /// Default: 5m.
    pub window: Span,
    /// How long a node's load is ignored after a change of size, or a start. Default: 7m.
    pub warm_up: Span,
    /// How many writes take the CPU of one query. Default: 9.
    pub query_cost: Quantity,
    /// The memory in GB that a content node needs however little data it has. Default: 0.7.
    pub side_memory_gb: Quantity,
    /// Whether an application that has not stated its read shares is taken to run in two zones.
    #[schemars(skip)]
    pub assumes_second_zone: bool,
    /// The ideal share of CPU for a node that serves only queries. Default: 0.75.
    pub ideal_query_cpu: Quantity,
    /// The ideal share of CPU for a node that serves only writes. Default: 0.95.
    pub ideal_write_cpu: Quantity,
    /// The ideal share of memory for a content node. Default: 0.65.
    pub ideal_content_memory: Quantity,
    /// The ideal share of memory for a node outside content clusters. Default: 0.9.
    pub ideal_other_memory: Quantity,
    /// The ideal share of disk for a stateful node. Default: 0.6.
    pub ideal_stateful_disk: Quantity,
    /// The ideal share of disk for a stateless node, whose disk only rotated logs fill. Default: 0.95.
    pub ideal_stateless_disk: Quantity,
}

/// The hourly list prices, which statistics and autoscaling go by. They also stand in where a host has no price.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prices {
    /// The hourly price of one vcpu. Default: 0.11.
    pub vcpu: Quantity,
    /// The hourly price of a GB of memory. Default: 0.011.
    pub memory_gb: Quantity,
    /// The hourly price of a GB of disk. Default: 0.0004.
    pub disk_gb: Quantity,
    /// The hourly price of a GB of GPU memory. Default: 0.075.
    pub gpu_memory_gb: Quantity,
}

impl Default for Autoscaling {
    fn default() -> Self {
        Self {
            sample_every: Span::from_mins(1),
            decide_every: Span::from_mins(5),
            window: Span::from_mins(5),
            warm_up: Span::from_mins(7),
            query_cost: Quantity::whole(9),
            side_memory_gb: Quantity::hundredths(70),
            assumes_second_zone: false,
            ideal_query_cpu: Quantity::hundredths(75),
            ideal_write_cpu: Quantity::hundredths(95),
            ideal_content_memory: Quantity::hundredths(65),
            ideal_other_memory: Quantity::hundredths(90),
            ideal_stateful_disk: Quantity::hundredths(60),
            ideal_stateless_disk: Quantity::hundredths(95),
        }
    }
}

impl Default for Prices {
    fn default() -> Self {
        let [vcpu, memory_gb, disk_gb, gpu_memory_gb] = [110_000, 11_000, 400, 75_000].map(Quantity::from_millionths);
        Self { vcpu, memory_gb, disk_gb, gpu_memory_gb }
    }
}

impl Prices {
    pub fn of(&self, Resources { amounts, hardware }: &Resources) -> Quantity {
        amounts.vcpu.times(self.vcpu)
            + amounts.memory_gb.times(self.memory_gb)
            + amounts.disk_gb.times(self.disk_gb)
            + amounts.gpus.times(hardware.gpu_memory_gb).times(self.gpu_memory_gb)
    }
}
