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

/// This limit is several times what the machines with the most memory have for each vcpu.
const MOST_MEMORY_GB_PER_VCPU: Quantity = Quantity::whole(256);

/// Refuses a size that no machine has. Each upper bound is above the largest machine that is sold. The bound on memory
/// is also below 65,536, a common size in MB.
pub fn check_size(Resources { amounts, hardware }: &Resources) -> Result<(), AbsurdSize> {
    let most_memory = amounts.vcpu.times(MOST_MEMORY_GB_PER_VCPU).clamp(Quantity::whole(1000), Quantity::whole(50_000));
    let bounds = [
        ("vcpu", amounts.vcpu, Quantity::hundredths(10), Quantity::whole(10_000)),
        ("memory_gb", amounts.memory_gb, Quantity::hundredths(40), most_memory),
        ("disk_gb", amounts.disk_gb, Quantity::whole(1), Quantity::whole(1_000_000)),
        ("bandwidth_gbps", amounts.bandwidth_gbps, Quantity::ZERO, Quantity::whole(9000)),
        ("gpu_count", amounts.gpus, Quantity::ZERO, Quantity::whole(1000)),
        ("gpu_memory_gb", hardware.gpu_memory_gb, Quantity::ZERO, Quantity::whole(2000)),
    ];
    match bounds.into_iter().find(|&(_, given, least, most)| !(least..=most).contains(&given)) {
        Some((key, given, least, most)) => Err(AbsurdSize { key, given, least, most }),
        None => Ok(()),
    }
}
