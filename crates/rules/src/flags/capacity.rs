//! The values of the flags that say what hosts to buy.

use std::num::NonZeroU8;

use serde::Deserialize;
use types::{Architecture, ClusterType, DiskSpeed, Quantity, StorageType};
use zone::{Amounts, Hardware, Resources};

/// A cluster for which the zone is always to have room.
#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SpareCluster {
    pub(crate) count: u16,
    pub(crate) cluster_type: Option<ClusterType>,
    vcpu: Quantity,
    memory_gb: Quantity,
    disk_gb: Quantity,
    bandwidth_gbps: Quantity,
    disk_speed: DiskSpeed,
    storage_type: StorageType,
    architecture: Architecture,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SharedHosts {
    #[serde(rename = "resources")]
    pub(crate) sizes: Vec<SharedHost>,
    #[serde(rename = "min-count")]
    pub(crate) fewest: u16,
}

/// A size of host that may be bought for sharing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SharedHost {
    pub(crate) containers: NonZeroU8,
    pub(crate) cluster_type: Option<ClusterType>,
    vcpu: Quantity,
    memory_gb: Quantity,
    disk_gb: Quantity,
    bandwidth_gbps: Quantity,
    disk_speed: DiskSpeed,
    storage_type: StorageType,
    architecture: Architecture,
}

impl Default for SpareCluster {
    fn default() -> Self {
        Self {
            count: 1,
            cluster_type: None,
            vcpu: Quantity::ZERO,
            memory_gb: Quantity::ZERO,
            disk_gb: Quantity::ZERO,
            bandwidth_gbps: Quantity::whole(1),
            disk_speed: DiskSpeed::Fast,
            storage_type: StorageType::Any,
            architecture: Architecture::X86_64,
        }
    }
}

/// Implements `resources` for both kinds of entry, which state a size with the same keys. They cannot share a flattened
/// type, or an unknown key would pass.
macro_rules! sized {
    ($($type:ty),+) => {$(
        impl $type {
            pub(crate) fn resources(&self) -> Resources {
                let Self { vcpu, memory_gb, disk_gb, bandwidth_gbps, disk_speed, storage_type, architecture, .. } = *self;
                Resources {
                    amounts: Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus: Quantity::ZERO },
                    hardware: Hardware { disk_speed, storage_type, architecture, ..Hardware::default() },
                }
            }
        }
    )+};
}

sized!(SpareCluster, SharedHost);

impl SharedHosts {
    /// The sizes that a cluster of this type may use.
    pub(crate) fn sizes_for(&self, cluster_type: ClusterType) -> impl Iterator<Item = &SharedHost> {
        self.sizes.iter().filter(move |size| size.cluster_type.is_none_or(|only| only == cluster_type))
    }
}
