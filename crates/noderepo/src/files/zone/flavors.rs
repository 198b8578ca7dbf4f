//! The kinds of host, from the zone file or from a table.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use terms::{Architecture, DiskSpeed, FlavorName, GpuType, Machine, Market, Quantity, StorageType};
use zone::{Amounts, Flavor, Hardware, Labels, Resources, Settings};

use crate::files::Source;
use crate::files::table::{Column, Row, Table};
use crate::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FlavorKeys {
    vcpu: Quantity,
    memory_gb: Quantity,
    disk_gb: Quantity,
    bandwidth_gbps: Option<Quantity>,
    disk_speed: Option<DiskSpeed>,
    storage_type: Option<StorageType>,
    architecture: Option<Architecture>,
    market: Option<Market>,
    gpu_count: Option<u32>,
    gpu_memory_gb: Option<Quantity>,
    gpu_type: Option<GpuType>,
    cost_per_hour: Option<Quantity>,
    machine: Option<Machine>,
    cpu_speedup: Option<Quantity>,
    #[serde(default)]
    labels: Labels,
}

impl FlavorKeys {
    pub(super) fn flavor(self, settings: &Settings) -> Flavor {
        let usual = Resources::of_usual_host();
        let amounts = Amounts {
            vcpu: self.vcpu,
            memory_gb: self.memory_gb,
            disk_gb: self.disk_gb,
            bandwidth_gbps: self.bandwidth_gbps.unwrap_or(usual.amounts.bandwidth_gbps),
            gpus: Quantity::whole(self.gpu_count.unwrap_or(0)),
        };
        let hardware = Hardware {
            disk_speed: self.disk_speed.unwrap_or(usual.hardware.disk_speed),
            storage_type: self.storage_type.unwrap_or(usual.hardware.storage_type),
            architecture: self.architecture.unwrap_or(usual.hardware.architecture),
            market: self.market.filter(|&market| market != Market::Any).unwrap_or_default(),
            gpu_type: self.gpu_type,
            gpu_memory_gb: self.gpu_memory_gb.unwrap_or_default(),
        };
        let (speedup, cost) = (self.cpu_speedup.unwrap_or(Quantity::whole(1)), self.cost_per_hour.unwrap_or_default());
        let flavor = Flavor::new(
            settings.with_gpu_type(Resources { amounts, hardware }),
            self.machine.unwrap_or_default(),
            speedup,
            cost,
        );
        Flavor { labels: self.labels, ..flavor }
    }
}

/// The flavors of a table.
pub(super) fn catalog(path: &Path) -> Result<BTreeMap<FlavorName, FlavorKeys>, Problem> {
    const MARKET: Column = Column::text("market", &[]);
    let keys = |row: &Row| -> Result<_, Problem> {
        Ok(FlavorKeys {
            vcpu: row.require(Column::VCPU)?,
            memory_gb: row.require(Column::MEMORY)?,
            disk_gb: row.require(Column::DISK)?,
            bandwidth_gbps: row.get(Column::BANDWIDTH)?,
            disk_speed: row.get(Column::DISK_SPEED)?,
            storage_type: row.get(Column::STORAGE_TYPE)?,
            architecture: row.get(Column::ARCHITECTURE)?,
            market: row.get(MARKET)?,
            gpu_count: row.get(Column::GPU_COUNT)?,
            gpu_memory_gb: row.get(Column::GPU_MEMORY)?,
            gpu_type: row.get(Column::GPU_TYPE)?,
            cost_per_hour: row.get(Column::COST)?,
            machine: None,
            cpu_speedup: None,
            labels: Labels::new(),
        })
    };
    let table = Table::read(
        Source::read(path)?,
        &[&[Column::FLAVOR_NAME, Column::COST, MARKET][..], Column::RESOURCES].concat(),
        None,
    )?;
    table.notes.iter().for_each(|note| tracing::warn!("{note}"));
    let mut flavors = BTreeMap::new();
    for row in table.rows() {
        if flavors.insert(row.require(Column::FLAVOR_NAME)?, keys(&row)?).is_some() {
            return Err(row.locate(Problem::new("this flavor is listed twice; remove one")));
        }
    }
    Ok(flavors)
}
