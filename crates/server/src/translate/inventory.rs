//! The rows of an operator's tables of hosts and nodes.

use api::zone_v1::{HostEntry, NodeEntry};
use rules::inventory::{RunningNode, StatedHost};
use types::{Hostname, Quantity};
use zone::Amounts;

pub fn host_facts(HostEntry { own: entry, shared: hardware }: HostEntry) -> (Hostname, StatedHost) {
    let facts = StatedHost {
        flavor: entry.flavor,
        vcpu: entry.vcpu,
        memory_gb: entry.memory_gb,
        disk_gb: entry.disk_gb,
        bandwidth_gbps: entry.bandwidth_gbps,
        gpu_count: entry.gpu_count,
        hardware,
        addresses: entry.addresses,
        pool: entry.pool,
        model: entry.model.0,
        switch: entry.switch.0,
        failure_domain: entry.failure_domain.0,
        labels: entry.labels,
    };
    (entry.hostname, facts)
}

pub(crate) fn running_node(entry: NodeEntry) -> RunningNode {
    let NodeEntry {
        application,
        cluster,
        cluster_type,
        host,
        vcpu,
        memory_gb,
        disk_gb,
        index,
        hostname,
        addresses,
        ..
    } = entry;
    let bandwidth_gbps = entry.bandwidth_gbps.unwrap_or_default();
    let gpus = Quantity::whole(entry.gpu_count.unwrap_or(0));
    let amounts = Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus };
    let group = entry.group.unwrap_or(0);
    let version = entry.version.unwrap_or_default();
    RunningNode { application, cluster, cluster_type, host, amounts, group, index, hostname, addresses, version }
}
