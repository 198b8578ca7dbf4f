//! All that needs the SDK, which only a build with the feature `aws` has.

use std::process::ExitCode;
use std::sync::Arc;

use cloud::aws::{SPOT_SUFFIX, Setup};
use cloud_aws::{Aws, InstanceType};
use serde::Serialize;
use types::{Architecture, Market, Quantity, StorageType};

use crate::arguments::Catalog;
use crate::files::{Price, read_prices};
use crate::output::Output;
use crate::problem::Problem;

/// A row of the table that `cloud.catalog` names.
#[derive(Clone, Serialize)]
struct Row {
    name: String,
    vcpu: u32,
    memory_gb: Quantity,
    disk_gb: Quantity,
    bandwidth_gbps: Option<Quantity>,
    storage_type: StorageType,
    architecture: Architecture,
    gpu_count: u32,
    gpu_memory_gb: Quantity,
    gpu_type: Option<String>,
    market: Market,
    cost_per_hour: Quantity,
}

/// A provider that also makes load balancers.
type Cloud = (Arc<dyn cloud::Provider>, Arc<dyn cloud::Balancers>);

pub(super) async fn open(setup: Setup) -> Result<Cloud, Problem> {
    let aws = Arc::new(Aws::new(&cloud_aws::connect(&setup.region).await, setup).await);
    Ok((aws.clone(), aws))
}

pub(super) async fn catalog(arguments: Catalog, output: &Output) -> Result<ExitCode, Problem> {
    let prices = read_prices(&arguments.prices, |note| output.note(note))?;
    let types = cloud_aws::instance_types(&cloud_aws::connect(&arguments.region).await).await.map_err(Problem::new)?;
    let mut rows = Vec::new();
    for (name, price) in prices {
        match types.get(&name) {
            None => output.note(&format!("{name} is left out, since {} has no such type on Nitro.", arguments.region)),
            Some(found) if found.node_addresses < arguments.node_addresses => {
                output.note(&format!(
                    "{name} is left out, since it has addresses for only {} nodes.",
                    found.node_addresses
                ));
            }
            Some(found) => rows.extend(flavors(name, found, price, &arguments)),
        }
    }
    if rows.is_empty() {
        return Err(Problem::new("no instance type is left; name some that the region has, such as m7i.large"));
    }
    let mut table = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| table.serialize(row)).map_err(Problem::new)?;
    let table = String::from_utf8(table.into_inner().map_err(Problem::new)?).map_err(Problem::new)?;
    output.show(&rows, |_| table.trim_end().into());
    Ok(ExitCode::SUCCESS)
}

fn flavors(name: String, found: &InstanceType, price: Price, arguments: &Catalog) -> impl Iterator<Item = Row> + use<> {
    const HOURS_IN_A_MONTH: Quantity = Quantity::whole(730);
    let attached_gb = Quantity::whole(arguments.disk_gb);
    let volume_cost = match found.own_disk_gb {
        Some(_) => Quantity::ZERO,
        None => arguments.volume_price.share(attached_gb, HOURS_IN_A_MONTH),
    };
    let InstanceType { vcpu, memory_gb, own_disk_gb, bandwidth_gbps, architecture, gpu_count, gpu_memory_gb, .. } =
        *found;
    let on_demand = Row {
        name,
        vcpu,
        memory_gb,
        disk_gb: own_disk_gb.unwrap_or(attached_gb),
        bandwidth_gbps,
        storage_type: if own_disk_gb.is_some() { StorageType::Local } else { StorageType::Remote },
        architecture,
        gpu_count,
        gpu_memory_gb,
        gpu_type: found.gpu_type.clone(),
        market: Market::OnDemand,
        cost_per_hour: price.on_demand + volume_cost,
    };
    let name = format!("{}{SPOT_SUFFIX}", on_demand.name);
    let spot = price.spot.map(|spot| Row {
        name,
        market: Market::Spot,
        cost_per_hour: spot + volume_cost,
        ..on_demand.clone()
    });
    [on_demand].into_iter().chain(spot)
}
