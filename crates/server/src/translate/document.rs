//! The application document.

use api::zone_v1 as wire;
use types::{ApplicationId, ClusterType, Copies, Quantity, Range};
use zone::{Amounts, ClusterRequest, Dimension, DisruptionPolicy, Document, Hardware, SizeRange};

pub fn document(document: wire::Document) -> Document {
    let clusters = document.clusters.into_iter().map(|(id, cluster)| (id, request(cluster).into()));
    Document { account: document.cloud_account, host_ttl: document.host_ttl, clusters: clusters.collect() }
}

/// A cluster that states how many copies it keeps has data, whatever its type.
fn is_stateful_by_default(cluster_type: ClusterType, copies: Option<Copies>) -> bool {
    cluster_type.is_content() || copies > Some(Copies::NONE)
}

fn request(cluster: wire::Cluster) -> ClusterRequest {
    let wanted = cluster.resources;
    let end = |pick: fn(Range<Quantity>) -> Quantity| Amounts {
        vcpu: wanted.vcpu.map(pick).unwrap_or_default(),
        memory_gb: wanted.memory_gb.map(pick).unwrap_or_default(),
        disk_gb: wanted.disk_gb.map(pick).unwrap_or_default(),
        bandwidth_gbps: wanted.bandwidth_gbps.map(pick).unwrap_or_default(),
        gpus: Quantity::whole(wanted.gpu_count.unwrap_or(0)),
    };
    let groups = cluster.groups.unwrap_or_default();
    let size = SizeRange {
        nodes: cluster.nodes.unwrap_or_default(),
        groups: Range::between(groups.min().max(1), groups.max().max(1)),
        group_size: cluster.group_size,
        least: end(Range::min),
        most: end(Range::max),
        hardware: Hardware {
            disk_speed: wanted.disk_speed.unwrap_or_default(),
            storage_type: wanted.storage_type.unwrap_or_default(),
            architecture: wanted.architecture.unwrap_or_default(),
            market: wanted.market.unwrap_or_default(),
            gpu_type: wanted.gpu_type,
            gpu_memory_gb: wanted.gpu_memory_gb.unwrap_or_default(),
        },
    };
    ClusterRequest {
        cluster_type: cluster.cluster_type,
        size,
        version: cluster.version.unwrap_or_default(),
        exclusive: cluster.exclusive,
        stateful: cluster.stateful.unwrap_or(is_stateful_by_default(cluster.cluster_type, cluster.copies)),
        disruption: DisruptionPolicy {
            copies: cluster.copies,
            quorum: cluster.quorum,
            reports_health: cluster.reports_health,
            max_down: cluster.max_down,
            replace_after: cluster.replace_after,
            keep_data: cluster.keep_data,
            drain_timeout: cluster.drain_timeout,
        },
        required: cluster.required,
        host_labels: cluster.host_labels,
        spread: cluster.spread,
        max_per_domain: cluster.max_per_domain,
        run: cluster.run,
        endpoint: cluster.endpoint,
        bcp_deadline: cluster.bcp_deadline,
        consolidate: cluster.consolidate.unwrap_or(true),
    }
}

/// A document that means the same, with every default left out.
pub(crate) fn show_document(id: &ApplicationId, document: &Document) -> wire::Document {
    let clusters = document.requests().map(|(id, request)| (id.clone(), show_request(request.clone())));
    wire::Document {
        id: Some(id.clone()),
        cloud_account: document.account.clone(),
        host_ttl: document.host_ttl,
        clusters: clusters.collect(),
    }
}

fn show_request(request: ClusterRequest) -> wire::Cluster {
    fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
        (value != T::default()).then_some(value)
    }
    let SizeRange { nodes, groups, group_size, least, most, hardware } = request.size;
    let DisruptionPolicy { copies, quorum, reports_health, max_down, replace_after, keep_data, drain_timeout } =
        request.disruption;
    let range = |dimension| unless_default(Range::between(least.get(dimension), most.get(dimension)));
    wire::Cluster {
        cluster_type: request.cluster_type,
        nodes: unless_default(nodes),
        groups: (groups != Range::exactly(1)).then_some(groups),
        group_size,
        exclusive: request.exclusive,
        stateful: (request.stateful != is_stateful_by_default(request.cluster_type, copies))
            .then_some(request.stateful),
        copies,
        quorum,
        reports_health,
        max_down,
        replace_after,
        keep_data,
        drain_timeout,
        bcp_deadline: request.bcp_deadline,
        consolidate: (!request.consolidate).then_some(false),
        required: request.required,
        version: request.version.stated(),
        spread: request.spread,
        max_per_domain: request.max_per_domain,
        host_labels: request.host_labels,
        resources: wire::WantedResources {
            vcpu: range(Dimension::Vcpu),
            memory_gb: range(Dimension::Memory),
            disk_gb: range(Dimension::Disk),
            bandwidth_gbps: range(Dimension::Bandwidth),
            disk_speed: unless_default(hardware.disk_speed),
            storage_type: unless_default(hardware.storage_type),
            architecture: unless_default(hardware.architecture),
            market: unless_default(hardware.market),
            gpu_count: unless_default(least.gpus.units()),
            gpu_memory_gb: hardware.gpu_memory_gb.stated(),
            gpu_type: hardware.gpu_type,
        },
        run: request.run,
        endpoint: request.endpoint,
    }
}
