//! What a host has and a node takes.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::ops::{Add, Sub};

use types::{Architecture, DiskSpeed, GpuType, LabelKey, LabelValue, Market, Quantity, StorageType};

/// The resources that can be added up. GPUs are counted one by one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amounts {
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub bandwidth_gbps: Quantity,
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

    /// Those that autoscaling changes.
    pub const SCALED: [Self; 3] = [Self::Vcpu, Self::Memory, Self::Disk];

    /// What it is called where no number goes with it.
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

/// The resources that cannot be added up. A child has its host's.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hardware {
    pub disk_speed: DiskSpeed,
    pub storage_type: StorageType,
    pub architecture: Architecture,
    pub market: Market,
    pub gpu_type: Option<GpuType>,
    /// The memory of each GPU.
    pub gpu_memory_gb: Quantity,
}

impl Hardware {
    /// What keeps this hardware from serving a request, if anything does.
    ///
    /// A fast disk does not serve a request for a slow one, since its user would come to rely on a speed that was
    /// never promised. GPUs matter only to a request that names their type or memory.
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

    /// What a host is taken to have where nothing else is said. Its size must always be said.
    pub fn of_usual_host() -> Self {
        let (storage_type, architecture) = (StorageType::Local, Architecture::X86_64);
        Self {
            amounts: Amounts { bandwidth_gbps: Quantity::whole(10), ..Amounts::default() },
            hardware: Hardware { storage_type, architecture, ..Hardware::default() },
        }
    }

    /// Whether a node with these resources already is what `wanted` asks for.
    ///
    /// Bandwidth is not enforced, and a remote disk can be larger than needed, so neither is a reason to move.
    pub fn is_compatible_with(&self, wanted: &Self) -> bool {
        let (own, asked) = (self.amounts, wanted.amounts);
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
        if hardware.disk_speed != DiskSpeed::default() {
            write!(f, ", disk speed: {}", hardware.disk_speed)?;
        }
        if hardware.storage_type != StorageType::default() {
            write!(f, ", storage type: {}", hardware.storage_type)?;
        }
        write!(f, ", architecture: {}", hardware.architecture)?;
        if hardware.market != Market::default() {
            write!(f, ", market: {}", hardware.market)?;
        }
        if let Some(gpu_type) = &hardware.gpu_type {
            write!(f, ", gpu type: {gpu_type}")?;
        }
        if !amounts.gpus.is_zero() {
            write!(f, ", gpu count: {}, gpu memory: {:.1} Gb", amounts.gpus, hardware.gpu_memory_gb)?;
        }
        f.write_str("]")
    }
}

pub type Labels = BTreeMap<LabelKey, LabelValue>;
