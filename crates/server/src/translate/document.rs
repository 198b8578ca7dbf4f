//! The application document.

use api::zone_v1 as wire;
use types::{ApplicationId, ClusterType, Copies, Flat, Quantity, Range, Run, StatedHardware};
use zone::{Amounts, ClusterRequest, Dimension, DisruptionPolicy, Document, Hardware, SizeRange};

pub fn document(document: wire::Document) -> Document {
    let clusters = document.clusters.into_iter().map(|(id, cluster)| (id, request(cluster).into()));
    Document { account: document.cloud_account, host_ttl: document.host_ttl, clusters: clusters.collect() }
}

/// A cluster that states how many copies it keeps has data, whatever its type.
fn is_stateful_by_default(cluster_type: ClusterType, copies: Option<Copies>) -> bool {
    cluster_type.is_content() || copies > Some(Copies::NONE)
}

fn request(Flat { own: cluster, shared: disruption }: Flat<wire::Cluster, DisruptionPolicy>) -> ClusterRequest {
    let Flat { own: wanted, shared: hardware } = cluster.resources;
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
        hardware: hardware.over(Hardware { market: wanted.market.unwrap_or_default(), ..Hardware::default() }),
    };
    ClusterRequest {
        cluster_type: cluster.cluster_type,
        size,
        version: cluster.version.unwrap_or_default(),
        exclusive: cluster.exclusive,
        stateful: cluster.stateful.unwrap_or(is_stateful_by_default(cluster.cluster_type, disruption.copies)),
        disruption,
        required: cluster.required,
        host_labels: cluster.host_labels,
        spread: cluster.spread,
        max_per_domain: cluster.max_per_domain,
        run: match cluster.primary {
            Some(primary) => Some(Run { primary: Some(primary), ..cluster.run.unwrap_or_default() }),
            None => cluster.run,
        },
        endpoint: cluster.endpoint,
        endpoints: cluster.endpoints,
        bcp_deadline: cluster.bcp_deadline,
        consolidate: cluster.consolidate.unwrap_or(true),
    }
}

/// The document as an owner would write it, with every default left out.
pub(crate) fn show_document(id: &ApplicationId, document: &Document) -> wire::Document {
    let clusters = document.requests().map(|(id, request)| (id.clone(), show_request(request.clone())));
    wire::Document {
        generate_secrets: Default::default(),
        id: Some(id.clone()),
        cloud_account: document.account.clone(),
        host_ttl: document.host_ttl,
        clusters: clusters.collect(),
    }
}

fn show_request(request: ClusterRequest) -> Flat<wire::Cluster, DisruptionPolicy> {
    fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
        (value != T::default()).then_some(value)
    }
    let SizeRange { nodes, groups, group_size, least, most, hardware } = request.size;
    let range = |dimension| unless_default(Range::between(least.get(dimension), most.get(dimension)));
    let wanted = wire::WantedResources {
        vcpu: range(Dimension::Vcpu),
        memory_gb: range(Dimension::Memory),
        disk_gb: range(Dimension::Disk),
        bandwidth_gbps: range(Dimension::Bandwidth),
        gpu_count: unless_default(least.gpus.units()),
        market: unless_default(hardware.market),
    };
    let cluster = wire::Cluster {
        cluster_type: request.cluster_type,
        nodes: unless_default(nodes),
        groups: (groups != Range::exactly(1)).then_some(groups),
        group_size,
        exclusive: request.exclusive,
        stateful: (request.stateful != is_stateful_by_default(request.cluster_type, request.disruption.copies))
            .then_some(request.stateful),
        bcp_deadline: request.bcp_deadline,
        consolidate: (!request.consolidate).then_some(false),
        required: request.required,
        version: request.version.stated(),
        spread: request.spread,
        max_per_domain: request.max_per_domain,
        host_labels: request.host_labels,
        resources: Flat { own: wanted, shared: StatedHardware::of(hardware, Some(&Hardware::default())) },
        primary: request.run.as_ref().and_then(|run| run.primary.clone()),
        run: request.run.map(|run| Run { primary: None, ..run }),
        endpoint: request.endpoint,
        endpoints: request.endpoints,
    };
    Flat { own: cluster, shared: request.disruption }
}
