//! The kinds of host, from the zone file or from a table.

use std::collections::BTreeMap;
use std::path::Path;

use rules::lifecycle::check_size;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{Architecture, DiskSpeed, FlavorName, GpuType, Machine, Market, ProviderKind, Quantity, StorageType};
use zone::{Amounts, Flavor, Hardware, Labels, Resources, Settings};

use crate::files::Source;
use crate::files::spellings::Spellings;
use crate::files::table::{Column, Row, Table};
use crate::problem::Problem;

const MARKET: Column = Column::text("market", &[]);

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

/// The flavors of the catalog and of the zone file, whose own win.
pub(super) fn read(
    source: &Source,
    own: BTreeMap<FlavorName, FlavorKeys>,
    catalog: Option<&Path>,
    provider: ProviderKind,
    has_cost_cap: bool,
    settings: &Settings,
) -> Result<BTreeMap<FlavorName, Flavor>, Problem> {
    // A flavor that seemed free would be bought before any other, and past every limit on cost.
    let needs_prices = ![ProviderKind::None, ProviderKind::Local].contains(&provider);
    let (mut flavors, mut spellings) = (BTreeMap::new(), Spellings::default());
    if let Some(path) = catalog {
        let table = catalog_table(path)?;
        let mut rows = BTreeMap::new();
        for row in table.rows() {
            let (name, keys): (FlavorName, _) = (row.require(Column::FLAVOR_NAME)?, FlavorKeys::of_row(&row)?);
            spellings.check(name.as_str()).map_err(|problem| row.locate(problem))?;
            if let Some((row, _)) = rows.insert(name, (row, keys)) {
                return Err(row.locate(Problem::new("this flavor is listed twice; remove one")));
            }
        }
        let has_prices = has_cost_cap || rows.values().any(|(_, keys)| keys.cost_per_hour > Some(Quantity::ZERO));
        for (name, (row, keys)) in rows.into_iter().filter(|(name, _)| !own.contains_key(name)) {
            // Price lists have 0 for what is not sold.
            if needs_prices && has_prices && keys.cost_per_hour == Some(Quantity::ZERO) {
                let remedy = "give its price, or if it really is free, say so under [flavors] in the zone file";
                return Err(row.locate(Problem::new(format!(
                    "the flavor '{name}' costs 0, as price lists say of what is not sold;  {remedy}"
                ))));
            }
            let flavor = keys.checked(&name, needs_prices, settings).map_err(|problem| row.locate(problem))?;
            flavors.insert(name, flavor);
        }
    }
    for (name, keys) in own {
        let flavor = spellings.check(name.as_str()).and_then(|()| keys.checked(&name, needs_prices, settings));
        let span = || source.span_of_key(&["flavors", name.as_str()]).unwrap_or_default();
        let flavor = flavor.map_err(|problem| source.locate(span(), problem))?;
        flavors.insert(name, flavor);
    }
    Ok(flavors)
}

fn catalog_table(path: &Path) -> Result<Table, Problem> {
    let columns = [&[Column::FLAVOR_NAME, Column::COST, MARKET][..], Column::RESOURCES].concat();
    let table = Table::read(Source::read(path)?, &columns, None)?;
    table.notes.iter().for_each(|note| tracing::warn!("{note}"));
    Ok(table)
}

impl FlavorKeys {
    fn checked(self, name: &FlavorName, needs_price: bool, settings: &Settings) -> Result<Flavor, Problem> {
        if needs_price && self.cost_per_hour.is_none() {
            let remedy = "a zone that buys hosts chooses them by price, so give it one, or remove the flavor";
            return Err(Problem::new(format!("the flavor '{name}' has no cost_per_hour; {remedy}")));
        }
        let flavor = self.flavor(settings);
        check_size(&flavor.resources).map_err(|error| Problem::new(format!("the flavor '{name}': {error}")))?;
        Ok(flavor)
    }

    fn flavor(self, settings: &Settings) -> Flavor {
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

    fn of_row(row: &Row) -> Result<Self, Problem> {
        Ok(Self {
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
    }
}
