//! A host's assignment, in the agents' protocol. `rules::assignment` decides what the assignment says.

use api::zone_v1::{
    AGENT_PROTOCOL, AclSource, AssignedData, AssignedElection, AssignedHost, AssignedNode, Assignment, Cpu, Dropping,
    Generations, HostFacts, HostOperation, Init, LogArchive, Member, NodeAcl, Release, RelocationOrder, SecretValue,
    SnapshotOrder,
};
use rules::acl::{self, Acl};
use rules::{agents, assignment, initialisation, primaries, restoring};
use sha2::{Digest, Sha256};
use types::{SnapshotState, Timestamp};
use zone::{ClusterRecord, Node, SecretId, Zone};

/// Decrypts a secret, if the server has its key. A caller who may see no secrets has no such function.
pub type OpenSecret<'a> = Option<&'a dyn Fn(&SecretId, &[u8]) -> Option<SecretValue>>;

pub fn assignment(zone: &Zone, host: &Node, open: OpenSecret, with_acls: bool, now: Timestamp) -> Assignment {
    let assignment = Assignment {
        protocol: AGENT_PROTOCOL,
        epoch: zone.epoch(),
        revision: 0,
        issuer: None,
        digest: String::new(),
        report_every_ms: assignment::heartbeat_interval(zone).as_millis() as u64,
        sample_every: Some(zone.settings().autoscaling.sample_every),
        awaits_ready: agents::awaits_ready(zone, host),
        host: assigned_host(zone, host),
        nodes: assignment::nodes(zone, host).filter_map(|it| assigned_node(zone, it, open, with_acls, now)).collect(),
    };
    let digest = hex::encode(Sha256::digest(serde_json::to_vec(&assignment).unwrap_or_default()));
    Assignment { revision: zone.revision(), issuer: Some(restoring::issuer(zone)), digest, ..assignment }
}

fn assigned_host(zone: &Zone, host: &Node) -> AssignedHost {
    use assignment::HostOperation::*;
    let operations = assignment::host_operations(zone, host).into_iter().map(|operation| match operation {
        UpgradeAgent(version) => HostOperation::UpgradeAgent { version: version.clone() },
        CheckFirmware { requested_at } => HostOperation::CheckFirmware { requested_at },
        UpgradeOs(version) => HostOperation::UpgradeOs { version: version.clone() },
        Reboot { generation } => HostOperation::Reboot { generation },
    });
    let facts = assignment::described_version(host).map(|version| HostFacts {
        version: version.clone(),
        os_version: host.status.os_version.clone(),
        can_reboot: !host.status.cannot_reboot,
        has_container_network: host.status.has_container_network,
        has_firewall: host.site.has_firewall,
        lacks_isolation: host.status.lacks_isolation.clone(),
    });
    AssignedHost { suspended: host.suspension().is_some(), facts, operations: operations.collect() }
}

fn node_acl(zone: &Zone, node: &Node, has_own_address: bool) -> NodeAcl {
    let Acl { peers, networks, tcp_ports, udp_ports } = acl::acl(zone, node);
    let peers = peers.iter().flat_map(|peer| {
        peer.addresses.iter().map(|&address| AclSource { network: address.into(), ports: peer.ports.clone() })
    });
    let networks = networks.into_iter().map(|(network, ports)| AclSource { network, ports: Some(ports) });
    let declared = node.cluster().into_iter().flat_map(|cluster| cluster.ports());
    let (reserved_ports, ports) = declared.partition(|port| zone.settings().ports.hosts.contains(port));
    NodeAcl {
        addresses: node.addresses.iter().copied().filter(|_| has_own_address).collect(),
        ports,
        reserved_ports,
        sources: peers.chain(networks).collect(),
        tcp_ports,
        udp_ports: udp_ports.into(),
    }
}

fn assigned_node(zone: &Zone, node: &Node, open: OpenSecret, with_acl: bool, now: Timestamp) -> Option<AssignedNode> {
    let allocation = node.allocation.as_ref()?;
    let cluster = &allocation.cluster;
    let orders = assignment::node_orders(zone, node, cluster, now);
    let relocation = relocation_order(zone, node, open.is_some());
    let secrets = orders.secrets.into_iter().filter_map(|(reference, secret)| {
        let value = open?(&secret.id, secret.value(reference.is_alternate))?;
        Some((reference, value))
    });
    let record = zone.application(&cluster.owner).and_then(|application| application.clusters.get(&cluster.id));
    let real = zone.real_resources(node).amounts;
    Some(AssignedNode {
        member: member(zone, node)?,
        application: cluster.owner.clone(),
        state: node.state,
        suspended: allocation.suspension.is_some(),
        may_wipe: orders.may_wipe,
        must_stop: orders.must_stop,
        may_drain: orders.may_drain,
        is_frozen: orders.is_frozen,
        is_held: orders.is_held,
        data: node.data().folder().map(|folder| AssignedData {
            folder,
            copies: zone.wanted_copies(cluster),
            epoch: zone.epoch(),
        }),
        is_newcomer: orders.is_newcomer,
        is_irreplaceable: orders.is_irreplaceable,
        release: orders.release,
        has_own_address: orders.has_own_address,
        memory_gb: real.memory_gb,
        disk_gb: real.disk_gb,
        size_generation: record.map_or(0, ClusterRecord::generation),
        cpu: Cpu { cores: orders.cpu.cores, cap: orders.cpu.cap },
        warm_up: orders.cpu.warm_up,
        restart_after: orders.restart_after,
        gpus: node.resources.amounts.gpus.units(),
        run: orders.run,
        secrets: secrets.collect(),
        names: orders.names,
        start_after: orders.start_after.cloned(),
        init: orders.init.map(|part| match part {
            initialisation::Part::Wait => Init::Wait,
            initialisation::Part::Run => Init::Run,
        }),
        reload_wait: orders.reload_wait.map(|wait| wait.to_string()),
        version: cluster.version.clone(),
        reported: node.status.version.clone().map(|version| Release { image: node.status.image.clone(), version }),
        wanted: Generations { restart: allocation.restart.wanted, reboot: node.reboot.wanted },
        current: Generations { restart: allocation.restart.current, reboot: node.reboot.current },
        dropping: orders.dropping.map(|stage| match stage {
            zone::Dropping::Asked => Dropping::Asked,
            zone::Dropping::Dropped => Dropping::Dropped,
            zone::Dropping::Readied => Dropping::Readied,
        }),
        members: orders.members.into_iter().filter_map(|node| member(zone, node)).collect(),
        to_forget: orders.to_forget.and_then(|gone| member(zone, gone)),
        snapshot: orders.snapshot.map(|snapshot| SnapshotOrder {
            id: snapshot.name.id.clone(),
            is_restore: snapshot.state == SnapshotState::Restoring,
            fills_only: snapshot.fills_only,
            at: snapshot.changed_at(),
            store: snapshot.store.clone(),
        }),
        relocation,
        archive: orders.archive.map(|(store, prefix)| LogArchive { store: store.clone(), prefix }),
        election: zone.election(cluster).zip(primaries::agent_address(zone, node)).map(|(it, agent)| {
            AssignedElection { term: it.term.clone(), key: open.map(|_| SecretValue(hex::encode(it.key.0))), agent }
        }),
        acl: (with_acl || acl::is_required(zone, node)).then(|| node_acl(zone, node, orders.has_own_address)),
    })
}

fn relocation_order(zone: &Zone, node: &Node, with_key: bool) -> Option<RelocationOrder> {
    let (source, target) = rules::relocation::ends(zone, node)?;
    let host = zone.host_of(target)?;
    let settings = &zone.settings().relocation;
    let [had, has] = [source, target].map(|node| zone.real_resources(node).amounts.disk_gb);
    Some(RelocationOrder {
        target: target.id.to_string(),
        host: host.hostname.clone(),
        address: (*host.addresses.first()?, settings.port).into(),
        key: target.arrival().filter(|_| with_key).map(|arrival| SecretValue(hex::encode(arrival.key.0))),
        mb_per_second: settings.mb_per_second,
        most_gb: (has < had).then_some(has),
    })
}

fn member(zone: &Zone, node: &Node) -> Option<Member> {
    let allocation = node.allocation.as_ref()?;
    Some(Member {
        id: node.id.to_string(),
        hostname: node.hostname.clone(),
        cluster: allocation.cluster.id.clone(),
        index: allocation.index,
        group: allocation.group,
        address: zone.addresses_of(node).first().copied(),
        failure_domain: zone.host_of(node).and_then(|host| host.site.failure_domain.clone()),
        retired: allocation.retired.is_some(),
    })
}
