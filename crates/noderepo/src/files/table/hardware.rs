//! The columns that state a machine's hardware, in a table of hosts and in a catalog of flavors.

use types::{Architecture, DiskSpeed, GpuType, StatedHardware, StorageType};

use super::cell::read_as_text;
use super::error::CellError;
use super::number::Notation;
use super::{Cell, Column, Measure, Row};
use crate::problem::Problem;

const GPU_MEMORY: Column = Column::measuring(Measure::Memory, "gpu_memory_gb", &["gpu_memory"]);
const GPU_TYPE: Column = Column::text("gpu_type", &["gpu_model"]);
const DISK_SPEED: Column = Column::text("disk_speed", &[]);
const STORAGE_TYPE: Column = Column::text("storage_type", &[]);
const ARCHITECTURE: Column = Column::text("architecture", &["arch"]);

impl Column {
    pub(in crate::files) const HARDWARE: &[Self] = &[GPU_MEMORY, GPU_TYPE, DISK_SPEED, STORAGE_TYPE, ARCHITECTURE];
}

impl Row<'_> {
    pub(in crate::files) fn hardware(&self) -> Result<StatedHardware, Problem> {
        Ok(StatedHardware {
            gpu_memory_gb: self.get(GPU_MEMORY)?,
            gpu_type: self.get(GPU_TYPE)?,
            disk_speed: self.get(DISK_SPEED)?,
            storage_type: self.get(STORAGE_TYPE)?,
            architecture: self.get(ARCHITECTURE)?,
        })
    }
}

read_as_text!(DiskSpeed, GpuType, StorageType);

/// Debian, Docker and MAAS say `amd64`, and MAAS adds a kind of kernel, as in `amd64/generic`.
impl Cell for Architecture {
    fn read(text: &str, _: Notation) -> Result<Self, CellError> {
        match text.to_ascii_lowercase().trim_start_matches("linux/").split('/').next().unwrap_or_default() {
            "amd64" | "x86_64" | "x86-64" | "x64" => Ok(Self::X86_64),
            "arm64" | "aarch64" => Ok(Self::Arm64),
            _ => Ok(text.parse()?),
        }
    }
}
