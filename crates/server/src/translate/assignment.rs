//! What a host's agent is told.

use api::zone_v1::{AssignedNode, Assignment, Cpu, Dropping, Generations, Member, Release};
use rules::{agents, lifecycle};
use sha2::{Digest, Sha256};
use terms::{NodeType, Run, Slug, State, Timestamp};
use zone::{Node, Zone};

use crate::Vault;

/// An agent can miss two reports in a row, and its nodes still count as up.
const REPORTS_PER_SILENCE: u64 = 4;

const RAREST_REPORTS_MS: u64 = 15_000;

/// Without the vault it has no secrets.
pub(crate) fn assignment(zone: &Zone, host: &Node, vault: Option<&Vault>, now: Timestamp) -> Assignment {
    let children = zone.children_of(&host.hostname).iter().filter(|child| child.node_type == NodeType::Tenant);
    let silence_ms = zone.settings().timing.silence.secs().saturating_mul(1000);
    let assignment = Assignment {
        epoch: zone.control().tag.as_ref().map_or(0, |tag| tag.epoch),
        revision: 0,
        digest: String::new(),
        report_every_ms: (silence_ms / REPORTS_PER_SILENCE).min(RAREST_REPORTS_MS),
        awaits_ready: agents::awaits_ready(zone, host),
        nodes: children.filter_map(|child| assigned(zone, child, vault, now)).collect(),
    };
    let digest = hex::encode(Sha256::digest(serde_json::to_vec(&assignment).unwrap_or_default()));
    Assignment { revision: zone.revision(), digest, ..assignment }
}

fn assigned(zone: &Zone, node: &Node, vault: Option<&Vault>, now: Timestamp) -> Option<AssignedNode> {
    let allocation = node.allocation.as_ref()?;
    let (cluster, restart) = (&allocation.cluster, allocation.restart);
    let run = cluster.run.clone().filter(|run| run.is_for_agents());
    let members = zone.nodes_of(&cluster.owner).take_while(|_| run.is_some()).filter(|node| node.is_active());
    let needed =
        run.iter().filter(|_| matches!(node.state, State::Active | State::Reserved)).flat_map(Run::named_secrets);
    let open = |name: &Slug| Some((name.clone(), vault?.open(zone.secret(&cluster.owner, name)?)?));
    let is_allowed = |stage: &_| *stage != lifecycle::Dropping::Asked || zone.control().pause.is_none();
    let agents::Cpu { cores, cap, warm_up } = agents::cpu(zone, node);
    Some(AssignedNode {
        member: member(zone, node)?,
        application: cluster.owner.clone(),
        state: node.state,
        suspended: allocation.suspension.is_some(),
        may_wipe: agents::may_wipe(zone, node),
        is_newcomer: run.is_some() && agents::is_newcomer(zone, node),
        has_own_address: node
            .addresses
            .first()
            .is_some_and(|own| zone.host_of(node).is_some_and(|it| !it.addresses.contains(own))),
        memory_gb: zone.real_resources(node).amounts.memory_gb,
        cpu: Cpu { cores, cap },
        warm_up,
        gpus: node.resources.amounts.gpus.units(),
        secrets: needed.filter_map(open).collect(),
        version: cluster.version.clone(),
        reported: node.status.version.clone().map(|version| Release { image: node.status.image.clone(), version }),
        wanted: Generations { restart: restart.wanted, reboot: node.reboot.wanted },
        current: Generations { restart: restart.current, reboot: node.reboot.current },
        dropping: lifecycle::dropping(node).filter(is_allowed).map(|stage| match stage {
            lifecycle::Dropping::Asked => Dropping::Asked,
            lifecycle::Dropping::Dropped => Dropping::Dropped,
            lifecycle::Dropping::Readied => Dropping::Readied,
        }),
        members: members.filter_map(|node| member(zone, node)).collect(),
        to_forget: agents::to_forget(zone, node, now).and_then(|gone| member(zone, gone)),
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
