//! What sizes are chosen by.

use types::{Quantity, Span};

use crate::Resources;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Autoscaling {
    pub sample_every: Span,
    pub decide_every: Span,
    /// The least that a change of size is taken to last, and so the shortest time over which load is judged.
    pub window: Span,
    /// For how long a node's load is ignored after a change of size, or a start.
    pub warm_up: Span,
    /// How many writes take the CPU of one query.
    pub query_cost: Quantity,
    /// What a content node needs beside its service.
    pub side_memory_gb: Quantity,
    /// Whether an application that has not stated its read shares is taken to run in two zones.
    pub assumes_second_zone: bool,
    pub ideal: IdealLoads,
}

/// The loads that are aimed at, before headroom and redundancy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdealLoads {
    pub query_cpu: Quantity,
    pub write_cpu: Quantity,
    pub content_memory: Quantity,
    pub other_memory: Quantity,
    pub stateful_disk: Quantity,
    /// Only rotated logs fill it.
    pub stateless_disk: Quantity,
}

/// The list prices of an hour, which statistics and autoscaling go by. They also stand in where a host has no price.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prices {
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub gpu_memory_gb: Quantity,
}

impl Default for Autoscaling {
    fn default() -> Self {
        let [query_cpu, write_cpu, content_memory, other_memory, stateful_disk, stateless_disk] =
            [75, 95, 65, 90, 60, 95].map(Quantity::hundredths);
        Self {
            sample_every: Span::from_mins(1),
            decide_every: Span::from_mins(5),
            window: Span::from_mins(5),
            warm_up: Span::from_mins(7),
            query_cost: Quantity::whole(9),
            side_memory_gb: Quantity::hundredths(70),
            assumes_second_zone: false,
            ideal: IdealLoads { query_cpu, write_cpu, content_memory, other_memory, stateful_disk, stateless_disk },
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
