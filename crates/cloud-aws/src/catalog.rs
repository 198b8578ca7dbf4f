//! Instance types, and which succeeds which.

use std::collections::BTreeMap;

use aws_config::SdkConfig;
use aws_sdk_ec2::types::{InstanceTypeHypervisor, InstanceTypeInfo};
use cloud::aws::Kind;
use types::provider::CloudError;
use types::{Architecture, FlavorName, Quantity};

use crate::accounts::impatient;
use crate::errors::Sent;
use crate::images;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstanceType {
    pub vcpu: u32,
    pub memory_gb: Quantity,
    /// The total size of the instance store. EC2 states it in units of 10^9 bytes, and a zone's GB is 2^30 bytes.
    pub own_disk_gb: Option<Quantity>,
    /// The sustained bandwidth, without bursts.
    pub bandwidth_gbps: Option<Quantity>,
    pub architecture: Architecture,
    pub gpu_count: u32,
    pub gpu_memory_gb: Quantity,
    pub gpu_type: Option<String>,
    /// How many addresses the network interface can have besides the host's own.
    pub node_addresses: u32,
}

/// The region's instance types that can be hosts. Types on Xen are left out, since user data finds disks by their NVMe
/// model.
pub async fn instance_types(config: &SdkConfig) -> Result<BTreeMap<String, InstanceType>, CloudError> {
    let client = aws_sdk_ec2::Client::new(&impatient(config));
    let pages = client.describe_instance_types().max_results(100).into_paginator().items().send();
    let types = pages.try_collect().await.of("ec2:DescribeInstanceTypes")?;
    let usable = types.iter().filter(|it| it.hypervisor() != Some(&InstanceTypeHypervisor::Xen));
    Ok(usable.filter_map(|it| Some((it.instance_type()?.to_string(), instance_type(it)?))).collect())
}

fn instance_type(info: &InstanceTypeInfo) -> Option<InstanceType> {
    let count = |number: Option<i32>| number.and_then(|it| u32::try_from(it).ok()).unwrap_or(0);
    let from_mebibytes = |mebibytes: f64| Quantity::near(mebibytes / 1024.0);
    let network = info.network_info()?;
    let gpu = info.gpu_info().and_then(|it| it.gpus().first());
    let bandwidth = network.network_cards().first().and_then(|card| card.baseline_bandwidth_in_gbps);
    let mut architectures = info.processor_info()?.supported_architectures().iter();
    Some(InstanceType {
        vcpu: count(info.v_cpu_info()?.default_v_cpus),
        memory_gb: from_mebibytes(info.memory_info()?.size_in_mib? as f64),
        own_disk_gb: info
            .instance_storage_info()
            .and_then(|it| it.total_size_in_gb)
            .map(|it| Quantity::near((it as f64 * 1e9 / f64::from(1 << 30)).floor())),
        bandwidth_gbps: bandwidth.map(Quantity::near),
        architecture: architectures.find_map(|it| images::architecture(it.as_str()))?,
        gpu_count: count(gpu.and_then(|it| it.count)),
        gpu_memory_gb: from_mebibytes(count(gpu.and_then(|it| it.memory_info()?.size_in_mib)).into()),
        gpu_type: gpu.and_then(|it| it.name.clone()),
        node_addresses: count(network.ipv4_addresses_per_interface).saturating_sub(1),
    })
}

/// The newest of the zone's flavors that differs from each only in its generation, as `m7a.large` does from
/// `m6a.large`.
pub(crate) fn successors(all: &BTreeMap<FlavorName, Kind>, flavors: &[FlavorName]) -> BTreeMap<FlavorName, FlavorName> {
    let successor = |flavor: &FlavorName| {
        let (line, own) = generation(flavor)?;
        let kind = all.get(flavor)?;
        let alike = all.iter().filter(|(_, it)| *it == kind).filter_map(|(name, _)| Some((generation(name)?, name)));
        let (_, newest) = alike.filter(|((other, number), _)| *other == line && *number > own).max()?;
        Some((flavor.clone(), newest.clone()))
    };
    flavors.iter().filter_map(successor).collect()
}

/// What stands before and after the first number in a name, and that number.
fn generation(flavor: &FlavorName) -> Option<([&str; 2], u32)> {
    let (class, rest) = flavor.as_str().split_at(flavor.as_str().find(|c: char| c.is_ascii_digit())?);
    let (number, variant) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    Some(([class, variant], number.parse().ok()?))
}
