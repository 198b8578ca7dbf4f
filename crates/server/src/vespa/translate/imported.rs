//! A node from another zone's list.

use std::sync::Arc;
use std::time::Duration;

use api::vespa::nodes_v2 as wire;
use types::{ApplicationId, CloudAccount, ClusterType, Invalid, Quantity, RetireCause, State, Version};
use zone::{
    Allocation, Amounts, ClusterSpec, Event, Generation, Hardware, History, NetworkPort, Node, Pool, Report, Resources,
    Retirement, Site, Status, Suspension, TrustedCertificate, WireguardKey,
};

pub(crate) fn imported_node(mut node: wire::Node) -> Result<Node, Invalid> {
    let allocation = allocation(&mut node)?;
    let image = node.current_docker_image.filter(|image| !image.is_empty() && !node.node_type.is_host());
    let is_configured = !node.flavor.is_empty() && !node.flavor.starts_with('[');
    let site = Site {
        pool: Pool { addresses: exact(node.additional_ip_addresses), hostnames: exact(node.additional_hostnames) },
        extra_id: None,
        model: node.model_name,
        switch: node.switch_hostname,
        failure_domain: node.failure_domain,
        labels: node.labels,
        reserved_to: node.reserved_to,
        exclusive_to: node.exclusive_to.or_else(|| node.provisioned_for.clone()).map(|id| id.0),
        provisioned_for: node.provisioned_for.map(|id| id.0),
        exclusive_to_cluster_type: node.exclusive_to_cluster_type,
        time_to_live: node.host_ttl.map(Duration::from_millis),
        empty_at: node.host_empty_at,
        ..Site::default()
    };
    let status = Status {
        version: node.vespa_version.and_then(Version::stated),
        image: image.map(|image| image.parse()).transpose()?,
        os_version: node.current_os_version.and_then(Version::stated),
        wanted_os_version: node.wanted_os_version.and_then(Version::stated),
        firmware_checked_at: node.current_firmware_check,
        trust_store: node.trust_store.into_iter().map(certificate).collect(),
        wireguard: node.wireguard.map(|it| WireguardKey { key: it.key, set_at: it.timestamp }),
        upgrading_since: None,
        cannot_reboot: false,
        lacks_isolation: Vec::new(),
        has_container_network: false,
        snapshot: None,
        dropping: None,
        reports: node.reports.into_iter().map(|(id, fields)| (id, Report(fields))).collect(),
    };
    Ok(Node {
        hostname: node.hostname,
        id: node.id.into(),
        node_type: node.node_type,
        state: node.state,
        since: Default::default(),
        parent: node.parent_hostname,
        flavor: is_configured.then(|| node.flavor.parse()).transpose()?,
        resources: resources(node.resources),
        addresses: node.ip_addresses.as_slice().into(),
        account: CloudAccount::optional(&node.cloud_account.unwrap_or_default())?,
        allocation,
        retirement: Retirement {
            retire: node.want_to_retire,
            deprovision: node.want_to_deprovision,
            rebuild: node.want_to_rebuild,
            booting_after_rebuild: node.booting_after_rebuild,
            upgrade_flavor: node.want_to_upgrade_flavor,
        },
        prefer_to_retire: node.prefer_to_retire,
        // The list shows only that failing was once asked for, and that is no ground for failing a node.
        want_to_fail: false,
        reboot: Generation { wanted: node.reboot_generation, current: node.current_reboot_generation },
        provenance: zone::Provenance::default(),
        fail_count: node.fail_count,
        history: History::restored(events(node.history), events(node.log)),
        health: None,
        site: site.into(),
        status: status.into(),
    })
}

fn allocation(node: &mut wire::Node) -> Result<Option<Allocation>, Invalid> {
    let (Some(owner), Some(membership), true) =
        (node.owner.take(), node.membership.take(), node.state.allows_allocation())
    else {
        return Ok(None);
    };
    let group = match membership.group.as_str() {
        "" => 0,
        group => group.parse().map_err(|_| Invalid::new("group", group, "use a whole number"))?,
    };
    let cluster = ClusterSpec {
        owner: ApplicationId::new(&owner.tenant, &owner.application, &owner.instance)?,
        id: membership.clusterid,
        cluster_type: membership.clustertype,
        version: node.wanted_vespa_version.take().unwrap_or_default(),
        exclusive: false,
        // The list does not say whether a cluster is stateful. An admin cluster may hold data, and it is safer to
        // retire a node than to drop it.
        stateful: membership.clustertype != ClusterType::Container,
        requested: resources(node.requested_resources.take().unwrap_or_else(|| node.resources.clone())),
        run: None,
        disruption: Default::default(),
    };
    let since = node.suspended_since_millis.unwrap_or_default();
    let port = |wire::NetworkPort { port, service_type, cfg, suf }| NetworkPort {
        port,
        service_type,
        config_id: cfg,
        suffix: suf,
    };
    Ok(Some(Allocation {
        retired: membership.retired.then_some(RetireCause::Imported),
        suspension: node
            .orchestrator_status
            .filter(|_| node.state == State::Active)
            .map(|kind| Suspension { kind, since }),
        restart: Generation {
            wanted: node.restart_generation.unwrap_or(0),
            current: node.current_restart_generation.unwrap_or(0),
        },
        network_ports: node.network_ports.drain(..).map(port).collect(),
        ..Allocation::new(Arc::new(cluster), group, membership.index)
    }))
}

fn resources(given: wire::Resources) -> Resources {
    let wire::Resources { vcpu, memory_gb, disk_gb, bandwidth_gbps, disk_speed, storage_type, architecture, .. } =
        given;
    let gpus = Quantity::whole(given.gpu_count.unwrap_or(0));
    let gpu_memory_gb = given.gpu_memory_gb.unwrap_or_default();
    Resources::new(
        Amounts { vcpu, memory_gb, disk_gb, bandwidth_gbps, gpus },
        Hardware {
            disk_speed,
            storage_type,
            architecture,
            gpu_type: given.gpu_type,
            gpu_memory_gb,
            ..Hardware::default()
        },
    )
}

pub(super) fn certificate(wire::Certificate { fingerprint, expiry }: wire::Certificate) -> TrustedCertificate {
    TrustedCertificate { fingerprint, expiry }
}

fn events(events: Vec<wire::HistoryEvent>) -> Vec<Event> {
    let event = |it: wire::HistoryEvent| Event {
        kind: it.event,
        agent: it.agent,
        at: it.at,
        reason: it.reason.map(Into::into),
    };
    exact(events.into_iter().map(event).collect())
}

/// A list without the room that it grew while it was read.
fn exact<T>(list: Vec<T>) -> Vec<T> {
    list.into_boxed_slice().into()
}
