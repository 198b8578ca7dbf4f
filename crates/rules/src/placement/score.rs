//! How well a node fits a host.

use terms::{DiskSpeed, StorageType};
use zone::{Amounts, Envelope, Hardware};

/// The worth of what a host would have left, in millionths of a GB of memory. Less is better.
///
/// Taking the tightest fit keeps large rooms whole for large nodes. The weights are the proportions in which hosts
/// are commonly built, so that being left with half of any one resource counts about the same. They also make a node
/// that needs no GPU pay for the GPUs that it would leave harder to use.
pub fn leftover_score(left: Amounts) -> i64 {
    const GB_PER_VCPU: i64 = 8;
    const GB_PER_GPU: i64 = 128;
    const DISK_PER_GB: i64 = 64;
    (left.memory_gb.millionths())
        .saturating_add(left.vcpu.millionths().saturating_mul(GB_PER_VCPU))
        .saturating_add(left.gpus.millionths().saturating_mul(GB_PER_GPU))
        .saturating_add(left.disk_gb.millionths() / DISK_PER_GB)
}

/// The best score that a host within `envelope` can have for a node, if any there can have room.
pub(super) fn best_score(envelope: &Envelope, wanted: Amounts) -> Option<i64> {
    envelope.most.covers(&wanted).then(|| leftover_score(envelope.least.zip(wanted, Ord::max) - wanted))
}

/// Slow disks before fast, and then remote before local, so that dearer storage stays free for those who ask for it.
pub(crate) fn storage_rank(hardware: &Hardware) -> u8 {
    2 * u8::from(hardware.disk_speed == DiskSpeed::Fast) + u8::from(hardware.storage_type == StorageType::Local)
}
