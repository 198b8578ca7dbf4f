//! What a host has and a node takes.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{Hardware, Quantity, StorageType};

/// The resources that can be added up. GPUs are counted one by one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = []))]
pub struct Amounts {
    /// The number of virtual CPUs. Default: that of the enclosing key.
    pub vcpu: Quantity,
    /// The memory in GB. Default: that of the enclosing key.
    pub memory_gb: Quantity,
    /// The disk in GB. Default: that of the enclosing key.
    pub disk_gb: Quantity,
    #[schemars(skip)]
    pub bandwidth_gbps: Quantity,
    #[schemars(skip)]
    pub gpus: Quantity,
}

/// One of the [`Amounts`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dimension {
    Gpus,
    Vcpu,
    Memory,
    Disk,
    Bandwidth,
}

impl Dimension {
    pub const ALL: [Self; 5] = [Self::Gpus, Self::Vcpu, Self::Memory, Self::Disk, Self::Bandwidth];

    /// The dimensions that autoscaling changes.
    pub const SCALED: [Self; 3] = [Self::Vcpu, Self::Memory, Self::Disk];

    /// The dimension's name, for use without a number.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpus => "GPUs",
            Self::Vcpu => "vcpu",
            Self::Memory => "memory",
            Self::Disk => "disk",
            Self::Bandwidth => "bandwidth",
        }
    }

    /// The words that follow a number of this dimension.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Gpus => "GPUs",
            Self::Vcpu => "vcpu",
            Self::Memory => "GB memory",
            Self::Disk => "GB disk",
            Self::Bandwidth => "Gbps bandwidth",
        }
    }
}

impl Amounts {
    #[inline]
    pub fn get(&self, dimension: Dimension) -> Quantity {
        match dimension {
            Dimension::Gpus => self.gpus,
            Dimension::Vcpu => self.vcpu,
            Dimension::Memory => self.memory_gb,
            Dimension::Disk => self.disk_gb,
            Dimension::Bandwidth => self.bandwidth_gbps,
        }
    }

    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(Quantity, Quantity) -> Quantity) -> Self {
        Self {
            vcpu: combine(self.vcpu, other.vcpu),
            memory_gb: combine(self.memory_gb, other.memory_gb),
            disk_gb: combine(self.disk_gb, other.disk_gb),
            bandwidth_gbps: combine(self.bandwidth_gbps, other.bandwidth_gbps),
            gpus: combine(self.gpus, other.gpus),
        }
    }

    /// Whether there is at least as much of everything here as in `wanted`.
    #[inline]
    pub fn covers(&self, wanted: &Self) -> bool {
        self.vcpu >= wanted.vcpu
            && self.memory_gb >= wanted.memory_gb
            && self.disk_gb >= wanted.disk_gb
            && self.gpus >= wanted.gpus
            && self.bandwidth_gbps >= wanted.bandwidth_gbps
    }

    #[inline]
    pub fn first_short_of(&self, wanted: &Self) -> Option<Dimension> {
        Dimension::ALL.into_iter().find(|&dimension| self.get(dimension) < wanted.get(dimension))
    }

    /// These amounts, with each zero replaced by its default.
    pub fn or(self, defaults: Self) -> Self {
        self.zip(defaults, |stated, default| stated.stated().unwrap_or(default))
    }
}

impl Add for Amounts {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Amounts {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, Sub::sub)
    }
}

impl Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} vcpu, {} GB memory, {} GB disk", self.vcpu, self.memory_gb, self.disk_gb)?;
        if self.gpus.is_zero() { Ok(()) } else { write!(f, ", {}", types::counted(self.gpus.units() as usize, "GPU")) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources {
    pub amounts: Amounts,
    pub hardware: Hardware,
}

impl Resources {
    /// Resources that say nothing of GPUs unless they include some.
    pub fn new(amounts: Amounts, hardware: Hardware) -> Self {
        if amounts.gpus.is_zero() {
            return Self { amounts, hardware: Hardware { gpu_type: None, gpu_memory_gb: Quantity::ZERO, ..hardware } };
        }
        Self { amounts, hardware }
    }

    /// The resources that a host is assumed to have where nothing else is stated. A host's size must always be stated.
    pub fn of_usual_host() -> Self {
        Self {
            amounts: Amounts { bandwidth_gbps: Quantity::whole(10), ..Amounts::default() },
            hardware: Hardware::of_usual_host(),
        }
    }

    /// Whether a node with these resources already is what `wanted` asks for.
    ///
    /// Bandwidth is not enforced, and a remote disk can be larger than needed, so neither is a reason to move.
    pub fn is_compatible_with(&self, wanted: &Self) -> bool {
        let own = self.amounts;
        let asked = wanted.amounts;
        let local = [self, wanted].iter().any(|it| it.hardware.storage_type == StorageType::Local);
        (own.vcpu, own.memory_gb, own.gpus) == (asked.vcpu, asked.memory_gb, asked.gpus)
            && if local { own.disk_gb == asked.disk_gb } else { own.disk_gb >= asked.disk_gb }
            && self.hardware.agrees_with(&wanted.hardware)
    }
}

impl fmt::Display for Resources {
    /// The text that names a node which has no configured flavor.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { amounts, hardware } = self;
        write!(f, "[vcpu: {:.1}, memory: {:.1} Gb, disk: {:.1} Gb", amounts.vcpu, amounts.memory_gb, amounts.disk_gb)?;
        if !amounts.bandwidth_gbps.is_zero() {
            write!(f, ", bandwidth: {:.1} Gbps", amounts.bandwidth_gbps)?;
        }
        write!(f, ", {hardware}")?;
        if !amounts.gpus.is_zero() {
            write!(f, ", gpu count: {}, gpu memory: {:.1} Gb", amounts.gpus, hardware.gpu_memory_gb)?;
        }
        f.write_str("]")
    }
}
