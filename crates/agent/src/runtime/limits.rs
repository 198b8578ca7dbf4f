//! The limits on a node's memory, CPU and processes, which are the same in both runtimes.

use std::sync::LazyLock;

use api::zone_v1::Cpu;

use crate::launch::Launch;

/// Kubernetes uses the same number. Before version 1.3.2, runc makes one unit of cgroup v2's weight of every 26 shares,
/// so a much smaller number would give all nodes nearly the lowest weight that there is.
const SHARES_PER_CORE: f64 = 1024.0;
pub(super) const MOST_SHARES: i64 = 1 << 18;

/// The kernel's usual period. A cap is the CPU time that a node may have in each period.
pub(super) const PERIOD_MICROS: i64 = 100_000;

const PROCESSES_PER_GB: f64 = 1024.0;

/// No node may have more than a quarter of the processes and threads that the kernel allows.
static MOST_PROCESSES: LazyLock<i64> = LazyLock::new(|| {
    let limits = [procfs::sys::kernel::pid_max().map(i64::from), procfs::sys::kernel::threads_max().map(i64::from)];
    limits.into_iter().flatten().min().unwrap_or(1 << 15) / 4
});

/// The values are within the kernel's bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Limits {
    pub(super) memory_bytes: i64,
    pub(super) cpu_shares: i64,
    pub(super) cpu_quota_micros: Option<i64>,
    pub(super) processes: i64,
}

impl Limits {
    pub(super) fn of(Launch { node, run, .. }: &Launch, Cpu { cores, cap }: Cpu) -> Self {
        let by_memory = (PROCESSES_PER_GB * node.memory_gb.as_f64().max(1.0)) as i64;
        Self {
            memory_bytes: crate::bytes(node.memory_gb).cast_signed(),
            cpu_shares: ((SHARES_PER_CORE * cores.as_f64()).round() as i64).clamp(2, MOST_SHARES),
            cpu_quota_micros: cap.map(|cap| ((PERIOD_MICROS as f64 * cap.as_f64()).round() as i64).max(1000)),
            processes: run.process_limit.map_or(by_memory, |limit| limit.get().into()).min(*MOST_PROCESSES),
        }
    }
}
