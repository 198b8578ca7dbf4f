//! What a host's agent is told.

use std::sync::Arc;

use api::zone_v1::{
    Admission, AssignedData, AssignedHost, AssignedNode, Assignment, Cpu, Dropping, Generations, HostFacts,
    HostOperation, Member, Release, SnapshotOrder,
};
use rules::acl::Acl;
use rules::{acl, agents, archives, health, images, restoring, upgrades};
use sha2::{Digest, Sha256};
use types::{NodeType, Run, Slug, SnapshotState, State, Timestamp};
use zone::{ClusterRecord, Node, Snapshot, Zone};

use crate::Vault;

/// An agent can miss two reports in a row, and its nodes still count as up.
const REPORTS_PER_SILENCE: u64 = 4;

const RAREST_REPORTS_MS: u64 = 15_000;

/// Without the vault it has no secrets.
pub(crate) fn assignment(
    zone: &Zone,
    host: &Node,
    vault: Option<&Vault>,
    with_acls: bool,
    now: Timestamp,
) -> Assignment {
    let children = zone.children_of(&host.hostname).iter().filter(|child| child.node_type == NodeType::Tenant);
    let silence_ms = zone.settings().timing.silence.secs().saturating_mul(1000);
    let assignment = Assignment {
        epoch: zone.control().tag.as_ref().map_or(0, |tag| tag.epoch),
        revision: 0,
        issuer: None,
        digest: String::new(),
        report_every_ms: (silence_ms / REPORTS_PER_SILENCE).min(RAREST_REPORTS_MS),
        sample_every: Some(zone.settings().autoscaling.sample_every),
        awaits_ready: agents::awaits_ready(zone, host),
        host: assigned_host(zone, host),
        nodes: children.filter_map(|child| assigned(zone, child, vault, with_acls, now)).collect(),
    };
    let digest = hex::encode(Sha256::digest(serde_json::to_vec(&assignment).unwrap_or_default()));
    Assignment { revision: zone.revision(), issuer: Some(restoring::issuer(zone)), digest, ..assignment }
}

fn assigned_host(zone: &Zone, host: &Node) -> AssignedHost {
    let (status, is_in_use) = (&host.status, matches!(host.state, State::Ready | State::Active));
    let routine = [
        upgrades::version_to_install(host).cloned().map(HostOperation::UpgradeAgent),
        zone.control()
            .firmware_check
            .filter(|&wanted| status.firmware_checked_at < Some(wanted))
            .map(HostOperation::CheckFirmware),
        upgrades::os_to_install(zone, host).cloned().map(HostOperation::UpgradeOs),
    ];
    let reboot = host.reboot.is_pending().then_some(HostOperation::Reboot(host.reboot.wanted));
    let host_operations = routine.into_iter().flatten().filter(|_| is_in_use).chain(reboot);
    let facts = |version| HostFacts {
        version,
        os_version: status.os_version.clone(),
        can_reboot: !status.cannot_reboot,
        has_container_network: status.has_container_network,
        has_firewall: host.site.has_firewall,
    };
    AssignedHost {
        suspended: host.suspension().is_some(),
        facts: status.version.clone().filter(|_| !host.site.may_enrol_anew).map(facts),
        // With an intent, its provider is at work on it, or is about to be.
        host_operations: host_operations.filter(|_| host.site.intent.is_none() && !zone.is_restored()).collect(),
    }
}

fn admission(zone: &Zone, node: &Node, has_own_address: bool) -> Admission {
    let Acl { peers, networks, tcp_ports, udp_ports } = acl::acl(zone, node);
    let peers =
        peers.iter().flat_map(|peer| peer.addresses.iter().map(|&address| (address.into(), peer.ports.clone())));
    let declared = node.cluster().into_iter().flat_map(|cluster| cluster.ports());
    let (reserved_ports, ports) = declared.partition(|port| zone.settings().ports.hosts.contains(port));
    Admission {
        addresses: node.addresses.iter().copied().filter(|_| has_own_address).collect(),
        ports,
        reserved_ports,
        sources: peers.chain(networks.into_iter().map(|(network, ports)| (network, Some(ports)))).collect(),
        tcp_ports,
        udp_ports: udp_ports.into(),
    }
}

fn assigned(zone: &Zone, node: &Node, vault: Option<&Vault>, with_acl: bool, now: Timestamp) -> Option<AssignedNode> {
    let allocation = node.allocation.as_ref()?;
    let (cluster, restart) = (&allocation.cluster, allocation.restart);
    let run = cluster.run.clone().filter(|run| run.is_for_agents());
    let run = run.map(|run| Run { image: run.image.and_then(|_| images::wanted(zone, node)), ..run });
    let has_own_address =
        node.addresses.first().is_some_and(|own| zone.host_of(node).is_some_and(|it| !it.addresses.contains(own)));
    let order = |it: &Arc<Snapshot>| SnapshotOrder {
        id: it.name.id.clone(),
        is_restore: it.state == SnapshotState::Restoring,
        fills_only: it.fills_only,
        at: it.changed_at(),
        store: it.store.clone(),
    };
    let members = zone.nodes_of(&cluster.owner).take_while(|_| run.is_some()).filter(|node| node.is_active());
    let needed =
        run.iter().filter(|_| matches!(node.state, State::Active | State::Reserved)).flat_map(Run::named_secrets);
    let open = |name: &Slug| Some((name.clone(), vault?.open(zone.secret(&cluster.owner, name)?)?));
    let is_allowed = |stage: &_| *stage != zone::Dropping::Asked || zone.control().pause.is_none();
    let agents::Cpu { cores, cap, warm_up } = agents::cpu(zone, node);
    let record = zone.application(&cluster.owner).and_then(|application| application.clusters.get(&cluster.id));
    let real = zone.real_resources(node).amounts;
    Some(AssignedNode {
        member: member(zone, node)?,
        application: cluster.owner.clone(),
        state: node.state,
        suspended: allocation.suspension.is_some(),
        may_wipe: agents::may_wipe(zone, node),
        must_stop: agents::must_stop(zone, node) || agents::is_left_unstarted(node),
        may_drain: agents::may_drain(zone, node),
        is_frozen: zone.is_restored(),
        data: node.data().folder().map(|folder| AssignedData { folder, copies: zone.wanted_copies(cluster) }),
        is_newcomer: run.is_some() && health::is_newcomer(zone, node),
        has_own_address,
        memory_gb: real.memory_gb,
        disk_gb: real.disk_gb,
        size_generation: record.map_or(0, ClusterRecord::generation),
        cpu: Cpu { cores, cap },
        warm_up,
        restart_after: agents::restart_after(zone, node),
        gpus: node.resources.amounts.gpus.units(),
        secrets: needed.filter_map(open).collect(),
        version: cluster.version.clone(),
        reported: node.status.version.clone().map(|version| Release { image: node.status.image.clone(), version }),
        wanted: Generations { restart: restart.wanted, reboot: node.reboot.wanted },
        current: Generations { restart: restart.current, reboot: node.reboot.current },
        dropping: node.status.dropping.filter(is_allowed).map(|stage| match stage {
            zone::Dropping::Asked => Dropping::Asked,
            zone::Dropping::Dropped => Dropping::Dropped,
            zone::Dropping::Readied => Dropping::Readied,
        }),
        members: members.filter_map(|node| member(zone, node)).collect(),
        to_forget: agents::to_forget(zone, node, now).and_then(|gone| member(zone, gone)),
        snapshot: zone.current_snapshot(node).filter(|snapshot| snapshot.state.is_busy()).map(order),
        is_held: agents::stopping::must_stay_stopped(zone, node),
        archive: archives::of(zone, node).map(|(archive, folder)| (archive.clone(), folder)),
        admission: with_acl.then(|| admission(zone, node, has_own_address)),
        run,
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
