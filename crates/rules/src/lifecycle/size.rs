//! Sizes that no machine has. Nearly always the cause is a number in another unit, such as memory in MB.

use types::Quantity;
use zone::Resources;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key} is {given}, and such a machine has from {least} to {most}; check the number and its unit")]
pub struct AbsurdSize {
    pub key: &'static str,
    given: Quantity,
    least: Quantity,
    most: Quantity,
}

/// Several times what the machines with most memory have for each vcpu.
const MOST_MEMORY_GB_PER_VCPU: Quantity = Quantity::whole(256);

/// Each upper bound is above the largest machine that is sold. Memory's is also below 65,536, a common size in MB.
pub fn check_size(Resources { amounts, hardware }: &Resources) -> Result<(), AbsurdSize> {
    let (whole, hundredths) = (Quantity::whole, Quantity::hundredths);
    let most_memory = amounts.vcpu.times(MOST_MEMORY_GB_PER_VCPU).clamp(whole(1000), whole(50_000));
    let bounds = [
        ("vcpu", amounts.vcpu, hundredths(10), whole(10_000)),
        ("memory_gb", amounts.memory_gb, hundredths(40), most_memory),
        ("disk_gb", amounts.disk_gb, whole(1), whole(1_000_000)),
        ("bandwidth_gbps", amounts.bandwidth_gbps, Quantity::ZERO, whole(9000)),
        ("gpu_count", amounts.gpus, Quantity::ZERO, whole(1000)),
        ("gpu_memory_gb", hardware.gpu_memory_gb, Quantity::ZERO, whole(2000)),
    ];
    match bounds.into_iter().find(|&(_, given, least, most)| !(least..=most).contains(&given)) {
        Some((key, given, least, most)) => Err(AbsurdSize { key, given, least, most }),
        None => Ok(()),
    }
}
