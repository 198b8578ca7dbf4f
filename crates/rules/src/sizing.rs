//! Resolving a cluster's request for this zone. Defaults are filled in, the zone's lower limits apply, and outside prod
//! the request is scaled down.

use types::{
    ApplicationId, Architecture, ClusterId, ClusterType, DiskSpeed, Environment, Quantity, Range, StorageType,
};
use zone::{Amounts, ClusterRequest, Document, Floor, Resources, Settings, SizeRange, Zone};

use crate::flags;
use crate::placement::Exclusivity;

/// In a shared dev zone a node reserves next to no CPU, since it is mostly idle.
pub(crate) const DEV_VCPU: Quantity = Quantity::hundredths(10);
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
    limits.least = limits.least.or(defaults);
    limits.most = limits.most.or(defaults);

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
    let nodes = Range::between(fewest_nodes, most_nodes);
    let groups = Range::between(fewest_groups, most_groups);
    if nodes != limits.nodes {
        // The group size is widened, so that the zone's own scaling down cannot make the request invalid.
        let largest = nodes.max() / groups.min();
        let smallest = nodes.min() / groups.max();
        limits.group_size = limits.group_size.map(|it| Range::between(it.min().min(largest), it.max().max(smallest)));
        limits.nodes = nodes;
        limits.groups = groups;
    }
}

fn scale_down_resources(settings: &Settings, limits: &mut SizeRange) {
    if !matches!(settings.environment, Environment::Test | Environment::Dev) {
        return;
    }
    limits.hardware.disk_speed = DiskSpeed::Any;
    limits.hardware.storage_type = StorageType::Any;
    for amounts in [&mut limits.least, &mut limits.most] {
        amounts.bandwidth_gbps = TEST_BANDWIDTH_GBPS;
        if settings.environment == Environment::Dev && settings.cloud.host_sharing {
            amounts.vcpu = DEV_VCPU;
            amounts.gpus = Quantity::ZERO;
        }
    }
    limits.hardware = Resources::new(limits.least, limits.hardware.clone()).hardware;
}

/// The disk that can hold a dump of a node's memory, as multiples of that memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DumpDisk {
    least: Quantity,
    advised: Quantity,
}

impl DumpDisk {
    pub(crate) fn of(settings: &Settings, cluster_type: ClusterType) -> Option<Self> {
        let [least, advised] =
            if cluster_type.is_content() { [290, 300] } else { [200, 200] }.map(Quantity::hundredths);
        (settings.limits.warn_of_small_disks && cluster_type != ClusterType::Admin).then_some(Self { least, advised })
    }

    pub(crate) fn is_enough(self, amounts: Amounts) -> bool {
        amounts.disk_gb >= amounts.memory_gb.times(self.least)
    }

    pub(crate) fn advised_for(self, memory_gb: Quantity) -> Quantity {
        memory_gb.times(self.advised)
    }
}

/// The least resources that a node of this cluster may ask for, and the least that it may really get.
pub(crate) fn floor(settings: &Settings, request: &ClusterRequest, exclusivity: Exclusivity) -> Floor {
    let limits = &settings.limits;
    let is_admin = request.cluster_type == ClusterType::Admin;
    let Floor { mut advertised, mut real } = limits.floor(request.cluster_type);
    if settings.environment == Environment::Dev && !exclusivity.alone {
        let lower = |amounts: &mut Amounts| amounts.vcpu = amounts.vcpu.min(DEV_VCPU);
        lower(&mut advertised);
        lower(&mut real);
    }
    if exclusivity.alone && !is_admin {
        advertised.memory_gb = advertised.memory_gb.max(limits.exclusive_memory_gb);
    }
    // A node that fills its host bears all of the host's own use of the disk.
    let fills_disk =
        exclusivity.alone && !settings.cloud.host_sharing && request.size.hardware.storage_type == StorageType::Local;
    if fills_disk && real.disk_gb > Quantity::ZERO {
        advertised.disk_gb = real.disk_gb + settings.cloud.overhead.disk_gb;
    }
    Floor { advertised, real }
}

pub(crate) fn fewest_nodes(settings: &Settings, cluster_type: ClusterType) -> u32 {
    let needs_redundancy = settings.environment == Environment::Prod && cluster_type != ClusterType::Admin;
    if needs_redundancy { settings.limits.fewest_prod_nodes } else { 1 }
}
