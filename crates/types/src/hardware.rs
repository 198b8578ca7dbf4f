//! The attributes of a machine that cannot be added up: how they are stated, compared and printed.
//!
//! Files, requests and views embed these two structs, so they learn a new attribute from here. The store and the
//! columns of tables name each attribute themselves, and the compiler points at both.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::flat::shared_keys;
use crate::{Architecture, DiskSpeed, GpuType, Market, Quantity, StorageType};

/// The hardware that a host has, or that a cluster asks for. A node has its host's hardware.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Hardware {
    pub disk_speed: DiskSpeed,
    pub storage_type: StorageType,
    pub architecture: Architecture,
    /// Only flavors and applications state a market, so the shared keys and the views leave it out.
    #[serde(skip)]
    pub market: Market,
    pub gpu_type: Option<GpuType>,
    /// The memory of each GPU.
    pub gpu_memory_gb: Quantity,
}

/// The hardware keys of an application's resources, a flavor or a host, any of which may be left out.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct StatedHardware {
    /// The speed of the disk. A fast disk does not serve a request for a slow one. Default: `fast`.
    pub disk_speed: Option<DiskSpeed>,
    /// Whether the disk is in the machine or attached to it. Default: `any` in a request, `local` for a host.
    pub storage_type: Option<StorageType>,
    /// The processor's architecture. Default: `x86_64` for a host; in a request `any`, but the zone's
    /// `defaults.run_architecture` for a cluster with a `run` table and `defaults.admin_architecture` for an admin one.
    pub architecture: Option<Architecture>,
    /// The memory of each GPU in GB, which in a request is the least. Default: 0.
    pub gpu_memory_gb: Option<Quantity>,
    /// The model of the GPUs. Default: any in a request, the zone's `default_gpu_type` for a host.
    pub gpu_type: Option<GpuType>,
}

shared_keys!(StatedHardware: disk_speed, storage_type, architecture, gpu_memory_gb, gpu_type);

impl StatedHardware {
    /// `base`, with each stated attribute replaced.
    pub fn over(self, base: Hardware) -> Hardware {
        Hardware {
            disk_speed: self.disk_speed.unwrap_or(base.disk_speed),
            storage_type: self.storage_type.unwrap_or(base.storage_type),
            architecture: self.architecture.unwrap_or(base.architecture),
            market: base.market,
            gpu_type: self.gpu_type.or(base.gpu_type),
            gpu_memory_gb: self.gpu_memory_gb.unwrap_or(base.gpu_memory_gb),
        }
    }

    /// States each attribute of `hardware` that differs from `implied`, or every attribute if nothing is implied.
    pub fn of(hardware: Hardware, implied: Option<&Hardware>) -> Self {
        fn unless<T: PartialEq>(value: T, implied: Option<T>) -> Option<T> {
            Some(value).filter(|value| Some(value) != implied.as_ref())
        }
        Self {
            disk_speed: unless(hardware.disk_speed, implied.map(|it| it.disk_speed)),
            storage_type: unless(hardware.storage_type, implied.map(|it| it.storage_type)),
            architecture: unless(hardware.architecture, implied.map(|it| it.architecture)),
            gpu_memory_gb: unless(hardware.gpu_memory_gb, implied.map(|it| it.gpu_memory_gb)),
            gpu_type: hardware.gpu_type,
        }
    }
}

impl Hardware {
    /// The hardware that a host is assumed to have where nothing else is stated.
    pub fn of_usual_host() -> Self {
        Self { storage_type: StorageType::Local, architecture: Architecture::X86_64, ..Self::default() }
    }

    /// The first attribute that keeps this hardware from serving a request, if any does.
    ///
    /// A fast disk does not serve a request for a slow one, since its user would come to rely on a speed that was
    /// never promised. GPUs matter only to a request that names their type or memory.
    #[inline]
    pub fn unlike(&self, wanted: &Self) -> Option<&'static str> {
        if ![DiskSpeed::Any, self.disk_speed].contains(&wanted.disk_speed) {
            Some("disk speed")
        } else if ![StorageType::Any, self.storage_type].contains(&wanted.storage_type) {
            Some("storage type")
        } else if ![Architecture::Any, self.architecture].contains(&wanted.architecture) {
            Some("architecture")
        } else if ![Market::Any, self.market].contains(&wanted.market) {
            Some("market")
        } else if wanted.gpu_type.is_some() && wanted.gpu_type != self.gpu_type {
            Some("GPU type")
        } else if wanted.gpu_memory_gb > self.gpu_memory_gb {
            Some("GPU memory")
        } else {
            None
        }
    }

    /// Whether a node with this hardware may stay in a cluster that wants `wanted`. Here `any` on either side agrees.
    pub fn agrees_with(&self, wanted: &Self) -> bool {
        fn or<T: PartialEq>(own: T, any: T, wanted: T) -> T {
            if own == any { wanted } else { own }
        }
        let filled = Self {
            disk_speed: or(self.disk_speed, DiskSpeed::Any, wanted.disk_speed),
            storage_type: or(self.storage_type, StorageType::Any, wanted.storage_type),
            architecture: or(self.architecture, Architecture::Any, wanted.architecture),
            market: or(self.market, Market::Any, wanted.market),
            ..self.clone()
        };
        filled.unlike(wanted).is_none()
    }
}

impl fmt::Display for Hardware {
    /// Prints the architecture, and the other attributes that are not the default. GPU memory is printed with the
    /// number of GPUs, by the caller.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.disk_speed != DiskSpeed::default() {
            write!(f, "disk speed: {}, ", self.disk_speed)?;
        }
        if self.storage_type != StorageType::default() {
            write!(f, "storage type: {}, ", self.storage_type)?;
        }
        write!(f, "architecture: {}", self.architecture)?;
        if self.market != Market::default() {
            write!(f, ", market: {}", self.market)?;
        }
        self.gpu_type.iter().try_for_each(|gpu_type| write!(f, ", gpu type: {gpu_type}"))
    }
}
