//! A node as `/nodes/v2` shows it.

use api::vespa::nodes_v2 as wire;
use rules::{archives, images, upgrades};
use types::{Hostname, Machine, Quantity, Timestamp};
use zone::{Allocation, ClusterSpec, Event, NetworkPort, Node, Resources, Settings, Zone};

const HOURS_IN_A_MONTH: Quantity = Quantity::whole(730);

pub(crate) fn node_url(base: &str, hostname: &Hostname) -> String {
    format!("{base}/nodes/v2/node/{hostname}")
}

pub(crate) fn show_node(zone: &Zone, node: &Node, base: &str, now: Timestamp) -> wire::Node {
    let settings = zone.settings();
    let site = &*node.site;
    let status = &*node.status;
    let allocation = node.allocation.as_ref();
    let cluster = node.cluster();
    let flags = node.retirement;
    let flavor = node.flavor.as_ref().and_then(|name| settings.flavors.get(name));
    let unconfigured = if node.flavor.is_some() { Machine::BareMetal } else { Machine::Container };
    wire::Node {
        url: node_url(base, &node.hostname),
        id: node.id.to_string(),
        state: node.state,
        node_type: node.node_type,
        hostname: node.hostname.clone(),
        parent_hostname: node.parent.clone(),
        flavor: node.flavor_name(),
        reserved_to: site.reserved_to.clone(),
        exclusive_to: site.exclusive_to.clone().map(wire::WithColons),
        provisioned_for: site.provisioned_for.clone().map(wire::WithColons),
        host_ttl: site.time_to_live.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
        host_empty_at: site.empty_at,
        exclusive_to_cluster_type: site.exclusive_to_cluster_type,
        cpu_cores: node.flavor.as_ref().map(|_| node.resources.amounts.vcpu),
        resources: show_resources(settings, &node.resources),
        real_resources: show_resources(settings, &zone.real_resources(node)),
        cost: flavor.map(|it| it.cost_per_hour.times(HOURS_IN_A_MONTH).rounded(0).units()).filter(|&cost| cost > 0),
        environment: flavor.map_or(unconfigured, |flavor| flavor.machine),
        owner: cluster.map(owner),
        membership: allocation.map(membership),
        restart_generation: allocation.map(|allocation| allocation.restart.wanted),
        current_restart_generation: allocation.map(|allocation| allocation.restart.current),
        wanted_docker_image: cluster.map(|_| images::wanted(zone, node).map(|it| it.to_string()).unwrap_or_default()),
        wanted_vespa_version: cluster.map(|cluster| cluster.version.clone()),
        requested_resources: cluster.map(|cluster| show_resources(settings, &cluster.requested)),
        network_ports: allocation.into_iter().flat_map(|it| &it.network_ports).cloned().map(port).collect(),
        orchestrator_status: node.suspension().map(|suspension| suspension.kind),
        suspended_since_millis: node.suspension().map(|suspension| suspension.since),
        reboot_generation: node.reboot.wanted,
        current_reboot_generation: node.reboot.current,
        current_os_version: status.os_version.clone(),
        wanted_os_version: status.wanted_os_version.clone(),
        defer_os_upgrade: node.is_host().then(|| upgrades::is_deferred(zone, node, now)),
        current_firmware_check: status.firmware_checked_at,
        vespa_version: status.version.clone(),
        current_docker_image: images::current(zone, node).map(|image| image.to_string()),
        wanted_firmware_check: zone.control().firmware_check.filter(|_| node.is_host()),
        fail_count: node.fail_count,
        want_to_retire: flags.retire,
        prefer_to_retire: node.prefer_to_retire,
        want_to_deprovision: flags.deprovision,
        want_to_rebuild: flags.rebuild,
        booting_after_rebuild: flags.booting_after_rebuild,
        want_to_upgrade_flavor: flags.upgrade_flavor,
        down: node.history.is_down(),
        history: node.history.latest().iter().map(event).collect(),
        log: node.history.log().iter().map(event).collect(),
        ip_addresses: zone.addresses_of(node).into(),
        additional_ip_addresses: site.pool.addresses.clone(),
        additional_hostnames: site.pool.hostnames.clone(),
        reports: status.reports.iter().map(|(id, report)| (id.clone(), report.0.clone())).collect(),
        model_name: site.model.clone(),
        switch_hostname: site.switch.clone(),
        archive_uri: archives::of(zone, node).map(|(archive, folder)| format!("{archive}{folder}")),
        failure_domain: site.failure_domain.clone(),
        labels: site.labels.clone(),
        trust_store: (status.trust_store.iter())
            .map(|it| wire::Certificate { fingerprint: it.fingerprint.clone(), expiry: it.expiry })
            .collect(),
        cloud_account: node.account.as_ref().map(ToString::to_string),
        wireguard: status.wireguard.clone().map(|it| wire::Wireguard { key: it.key, timestamp: it.set_at }),
        snapshot: zone.current_snapshot(node).map(|it| wire::CurrentSnapshot {
            id: it.name.id.clone(),
            state: it.state,
            encrypted: true,
        }),
    }
}

pub(crate) fn show_resources(settings: &Settings, resources: &Resources) -> wire::Resources {
    let Resources { amounts, hardware } = settings.with_gpu_type(resources.clone());
    let gpus = amounts.gpus.stated();
    wire::Resources {
        vcpu: amounts.vcpu,
        memory_gb: amounts.memory_gb,
        disk_gb: amounts.disk_gb,
        bandwidth_gbps: amounts.bandwidth_gbps,
        disk_speed: hardware.disk_speed,
        storage_type: hardware.storage_type,
        architecture: hardware.architecture,
        gpu_type: hardware.gpu_type,
        gpu_count: gpus.map(Quantity::units),
        gpu_memory_gb: gpus.map(|_| hardware.gpu_memory_gb),
    }
}

fn owner(cluster: &ClusterSpec) -> wire::Owner {
    let [tenant, application, instance] = cluster.owner.parts().map(String::from);
    wire::Owner { tenant, application, instance }
}

fn membership(allocation: &Allocation) -> wire::Membership {
    wire::Membership {
        clustertype: allocation.cluster.cluster_type,
        clusterid: allocation.cluster.id.clone(),
        group: allocation.group.to_string(),
        index: allocation.index,
        retired: allocation.retired.is_some(),
    }
}

fn port(NetworkPort { port, service_type, config_id, suffix }: NetworkPort) -> wire::NetworkPort {
    wire::NetworkPort { port, service_type, cfg: config_id, suf: suffix }
}

fn event(event: &Event) -> wire::HistoryEvent {
    let reason = event.reason.as_deref().map(String::from);
    wire::HistoryEvent { event: event.kind, at: event.at, agent: event.agent, reason }
}
