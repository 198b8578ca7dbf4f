//! The kinds of host, from the zone file or from a table.

use std::collections::BTreeMap;
use std::path::Path;

use rules::lifecycle::check_size;
use schemars::JsonSchema;
use serde::Deserialize;
use types::{Flat, FlavorName, Machine, Market, ProviderKind, Quantity, StatedHardware};
use zone::{Amounts, Flavor, Hardware, Labels, Resources, Settings};

use super::overlay::Overlay;
use crate::files::Source;
use crate::files::spellings::Spellings;
use crate::files::table::{Column, Row, Table};
use crate::problem::Problem;

const MARKET: Column = Column::text("market", &[]);

pub(super) type FlavorEntry = Flat<FlavorKeys, StatedHardware>;

#[derive(Deserialize, JsonSchema)]
pub(super) struct FlavorKeys {
    /// The number of virtual CPUs. Required.
    vcpu: Quantity,
    /// The memory in GB. Required.
    memory_gb: Quantity,
    /// The disk in GB. Required.
    disk_gb: Quantity,
    /// The network bandwidth in Gbps. Default: 10.
    bandwidth_gbps: Option<Quantity>,
    /// The number of GPUs. Default: 0.
    gpu_count: Option<u32>,
    /// Whether the hosts are bought `on_demand` or as `spot` capacity. Default: `on_demand`.
    market: Option<Market>,
    /// The price of an hour. Required in a zone that buys hosts, unless its provider is `local`; else 0 by default.
    cost_per_hour: Option<Quantity>,
    /// The kind of machine. Default: `BARE_METAL`.
    machine: Option<Machine>,
    /// On bare metal, the factor by which the vcpu are multiplied. Default: 1.
    cpu_speedup: Option<Quantity>,
    /// The labels of the hosts that are bought of this flavor. Default: none.
    #[serde(default)]
    labels: Labels,
}

/// The flavors of the catalog and of the zone file. Where both have a name, the zone file wins.
pub(super) fn read(
    file: &Overlay,
    catalog: Option<&Path>,
    settings: &Settings,
) -> Result<BTreeMap<FlavorName, Flavor>, Problem> {
    let own: BTreeMap<FlavorName, FlavorEntry> = file.get(&["flavors"])?;
    // A flavor that seemed free would be bought before any other, and past every limit on cost.
    let needs_prices = settings.cloud.buying.as_ref().is_some_and(|buying| buying.provider != ProviderKind::Local);
    let has_cost_cap = file.has("cloud", "max_cost_per_hour");
    let mut flavors = BTreeMap::new();
    let mut spellings = Spellings::default();
    if let Some(path) = catalog {
        let table = catalog_table(path)?;
        let mut rows = BTreeMap::new();
        for row in table.rows() {
            let name: FlavorName = row.require(Column::FLAVOR_NAME)?;
            let keys = entry(&row)?;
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
            let flavor = checked(keys, &name, needs_prices, settings).map_err(|problem| row.locate(problem))?;
            flavors.insert(name, flavor);
        }
    }
    for (name, keys) in own {
        let flavor = spellings.check(name.as_str()).and_then(|()| checked(keys, &name, needs_prices, settings));
        let span = || file.source.span_of_key(&["flavors", name.as_str()]).unwrap_or_default();
        let flavor = flavor.map_err(|problem| file.source.locate(span(), problem))?;
        flavors.insert(name, flavor);
    }
    Ok(flavors)
}

fn catalog_table(path: &Path) -> Result<Table, Problem> {
    let columns = [&[Column::FLAVOR_NAME, Column::COST, MARKET][..], Column::SIZES, Column::HARDWARE].concat();
    let table = Table::read(Source::read(path)?, &columns, None)?;
    table.notes.iter().for_each(|note| tracing::warn!("{note}"));
    Ok(table)
}

fn checked(entry: FlavorEntry, name: &FlavorName, needs_price: bool, settings: &Settings) -> Result<Flavor, Problem> {
    if needs_price && entry.cost_per_hour.is_none() {
        let remedy = "a zone that buys hosts chooses them by price, so give it one, or remove the flavor";
        return Err(Problem::new(format!("the flavor '{name}' has no cost_per_hour; {remedy}")));
    }
    let flavor = flavor(entry, settings);
    check_size(&flavor.resources).map_err(|error| Problem::new(format!("the flavor '{name}': {error}")))?;
    Ok(flavor)
}

fn flavor(Flat { own: keys, shared: hardware }: FlavorEntry, settings: &Settings) -> Flavor {
    let usual = Resources::of_usual_host();
    let amounts = Amounts {
        vcpu: keys.vcpu,
        memory_gb: keys.memory_gb,
        disk_gb: keys.disk_gb,
        bandwidth_gbps: keys.bandwidth_gbps.unwrap_or(usual.amounts.bandwidth_gbps),
        gpus: Quantity::whole(keys.gpu_count.unwrap_or(0)),
    };
    let market = keys.market.filter(|&market| market != Market::Any).unwrap_or_default();
    let hardware = hardware.over(Hardware { market, ..usual.hardware });
    let resources = settings.with_gpu_type(Resources { amounts, hardware });
    let speedup = keys.cpu_speedup.unwrap_or(Quantity::whole(1));
    let cost = keys.cost_per_hour.unwrap_or_default();
    Flavor { labels: keys.labels, ..Flavor::new(resources, keys.machine.unwrap_or_default(), speedup, cost) }
}

fn entry(row: &Row) -> Result<FlavorEntry, Problem> {
    let own = FlavorKeys {
        vcpu: row.require(Column::VCPU)?,
        memory_gb: row.require(Column::MEMORY)?,
        disk_gb: row.require(Column::DISK)?,
        bandwidth_gbps: row.get(Column::BANDWIDTH)?,
        gpu_count: row.get(Column::GPU_COUNT)?,
        market: row.get(MARKET)?,
        cost_per_hour: row.get(Column::COST)?,
        machine: None,
        cpu_speedup: None,
        labels: Labels::new(),
    };
    Ok(Flat { own, shared: row.hardware()? })
}
