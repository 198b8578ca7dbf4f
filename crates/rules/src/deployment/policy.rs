//! What a request comes to in this zone: defaults are filled in, and outside prod it is scaled down.

use types::{
    ApplicationId, Architecture, ClusterId, ClusterType, DiskSpeed, Environment, Quantity, Range, StorageType,
};
use zone::{Amounts, ClusterRequest, Document, Resources, Settings, SizeRange, Zone};

use super::exclusivity::Exclusivity;
use crate::flags;

/// In a shared dev zone a node reserves next to no CPU, since it is mostly idle.
pub(super) const DEV_VCPU: Quantity = Quantity::hundredths(10);
const TEST_BANDWIDTH_GBPS: Quantity = Quantity::hundredths(10);

/// The sizes that a cluster of a document may have in this zone.
pub fn limits_of(
    zone: &Zone,
    owner: &ApplicationId,
    document: &Document,
    id: &ClusterId,
    request: &ClusterRequest,
) -> SizeRange {
    let settings = zone.settings();
    let exclusivity = Exclusivity::of(zone, document, request);
    let mut limits = request.size.clone();
    let is_stated = limits.most != Amounts::default();

    if request.cluster_type == ClusterType::Admin && limits.hardware.architecture == Architecture::Any {
        limits.hardware.architecture = flags::admin_architecture(zone, owner);
    }
    // An image is built for one architecture, and the cheapest host is often of another.
    if request.run.is_some() && limits.hardware.architecture == Architecture::Any {
        limits.hardware.architecture = settings.defaults.run_architecture;
    }
    let mut defaults = settings.defaults.of(id, request.cluster_type, exclusivity.alone, limits.hardware.architecture);
    if request.cluster_type == ClusterType::Admin && !exclusivity.alone {
        defaults.memory_gb = flags::admin_memory(zone, owner, id).unwrap_or(defaults.memory_gb);
    }
    (limits.least, limits.most) = (limits.least.or(defaults), limits.most.or(defaults));

    if !request.required {
        scale_down_counts(settings.environment, &mut limits);
        if is_stated && !exclusivity.granted {
            scale_down_resources(settings, &mut limits);
        }
    }
    limits
}

fn scale_down_counts(environment: Environment, limits: &mut SizeRange) {
    let scaled = |asked: u32, groups: u32| {
        let nodes = match environment {
            Environment::Prod => asked,
            Environment::Staging => (asked / 20).max(2).min(asked),
            Environment::Perf => asked.min(3),
            Environment::Test | Environment::Dev => asked.min(1),
        };
        (nodes, (1..=groups.min(nodes)).rev().find(|&groups| nodes.is_multiple_of(groups)).unwrap_or(1))
    };
    let (fewest_nodes, fewest_groups) = scaled(limits.nodes.min(), limits.groups.min());
    let (most_nodes, most_groups) = scaled(limits.nodes.max(), limits.groups.max());
    let (nodes, groups) = (Range::between(fewest_nodes, most_nodes), Range::between(fewest_groups, most_groups));
    if nodes != limits.nodes {
        // What the zone took away must not then be held against the request.
        let (largest, smallest) = (nodes.max() / groups.min(), nodes.min() / groups.max());
        limits.group_size = limits.group_size.map(|it| Range::between(it.min().min(largest), it.max().max(smallest)));
        (limits.nodes, limits.groups) = (nodes, groups);
    }
}

fn scale_down_resources(settings: &Settings, limits: &mut SizeRange) {
    if !matches!(settings.environment, Environment::Test | Environment::Dev) {
        return;
    }
    (limits.hardware.disk_speed, limits.hardware.storage_type) = (DiskSpeed::Any, StorageType::Any);
    for amounts in [&mut limits.least, &mut limits.most] {
        amounts.bandwidth_gbps = TEST_BANDWIDTH_GBPS;
        if settings.environment == Environment::Dev && settings.cloud.host_sharing {
            (amounts.vcpu, amounts.gpus) = (DEV_VCPU, Quantity::ZERO);
        }
    }
    limits.hardware = Resources::new(limits.least, limits.hardware.clone()).hardware;
}
