//! What a host's agent may ask of the zone, and the single decisions from which `assignment` builds its orders.
//!
//! An agent names a node by its id and never by its hostname alone, since names are used again: a late message about a
//! node that is gone must not wipe, or vouch for, the next node of that name.

mod heartbeat;
mod instances;
pub mod stopping;
pub mod topics;

use std::net::IpAddr;
use std::sync::Arc;

use serde_json::json;
use types::{
    Agent, ClusterType, Copies, Folder, FolderReport, Grounds, Hostname, Isolation, Quantity, Span, State, Timestamp,
};
use zone::{Data, Dimension, Draft, Node, NodeId, Report, TokenHash, Zone};

pub use self::heartbeat::{Heartbeat, HeartbeatKind, Strays, status_message};
pub use self::instances::{SecondAgent, claim, cloned_hosts, is_live_instance};
use crate::deployment::{QuorumWait, quorum_obstacle};
use crate::inventory::{EntryError, StatedHost};
use crate::lifecycle::{NodeError, Patch};
use crate::{flags, health, images, inventory, lifecycle, orchestrator};

#[derive(Debug, thiserror::Error)]
pub enum EnrolError {
    #[error(
        "{0} has an agent already. If this is that machine, see that the disk with the agent's data is mounted; \
         to replace the agent, enrol with an admin token"
    )]
    Taken(Hostname),
    #[error("{0} is no host; give the agent another hostname")]
    NotAHost(Hostname),
    #[error("{}", .0.problem)]
    Entry(#[from] EntryError),
    #[error(transparent)]
    Node(#[from] NodeError),
}

/// Gives a host an agent, and adds the host if it is new. An existing record is not changed by `facts`.
pub fn enrol(
    draft: &mut Draft,
    hostname: &Hostname,
    facts: StatedHost,
    token: TokenHash,
    may_replace: bool,
) -> Result<(), EnrolError> {
    let amounts = [facts.vcpu, facts.memory_gb, facts.disk_gb];
    let measured: Vec<IpAddr> = facts.addresses.clone().unwrap_or_default();
    if draft.node(hostname).is_none_or(|node| node.state == State::Deprovisioned) {
        inventory::enter_hosts(draft, &[(hostname.clone(), facts)], false, Agent::NodeAdmin)?;
    }
    let mut host = lifecycle::edit(draft, hostname)?;
    if !host.is_host() {
        return Err(EnrolError::NotAHost(host.hostname));
    }
    let may_replace = std::mem::take(&mut host.site.may_enrol_anew) || may_replace;
    if host.site.agent_token.replace(token).is_some_and(|earlier| earlier != token) && !may_replace {
        return Err(EnrolError::Taken(host.hostname));
    }
    host.site.agent_instance = None;
    host.site.copied_instances.clear();
    // A host that is in service has been judged already, and local hosts all share one machine.
    let is_real = draft.settings().cloud.buying.as_ref().is_some_and(|it| it.provider != types::ProviderKind::Local);
    if is_real && host.site.purchase.is_some() && host.state == State::Provisioned {
        host.status.reports.remove(TOO_SMALL);
        let report = shortfall(&host, amounts).map(|why| json!({"type": "SOFT_FAIL", "description": why}));
        host.status.reports.extend(report.and_then(|it| Some((TOO_SMALL.into(), Report(it.as_object()?.clone())))));
    }
    if host.addresses.is_empty() && !host.is_on_order() {
        host.addresses = measured.into();
        draft.check_new_addresses(&host).map_err(NodeError::from)?;
    }
    Ok(lifecycle::save(draft, host)?)
}

/// The failure report of a bought machine that has less than half of what it was bought for. Such a host is never
/// readied, and so is given back.
const TOO_SMALL: &str = "smaller-than-its-flavor";

fn shortfall(host: &Node, measured: [Option<Quantity>; 3]) -> Option<String> {
    let dimensions = [Dimension::Vcpu, Dimension::Memory, Dimension::Disk];
    dimensions.into_iter().zip(measured).find_map(|(dimension, measured)| {
        let measured = measured?;
        let listed = host.resources.amounts.get(dimension);
        let unit = dimension.unit();
        (measured + measured < listed).then(|| {
            format!("its agent measures {measured} {unit}, and {listed} were bought; mend the catalog or the image")
        })
    })
}

/// What an agent is set up to do.
#[derive(Debug, Clone, Default)]
pub struct Abilities {
    pub lacks_isolation: Vec<Isolation>,
    pub can_reboot: bool,
    pub has_container_network: bool,
}

/// Records what an agent says of its host. The agent has evidently kept its token, so no other may enrol in its place.
pub fn describe_host(
    draft: &mut Draft,
    hostname: &Hostname,
    facts: &Patch,
    abilities: Abilities,
) -> Result<(), NodeError> {
    lifecycle::patch(draft, hostname, facts)?;
    let mut host = lifecycle::edit(draft, hostname)?;
    host.site.may_enrol_anew = false;
    host.status.lacks_isolation = abilities.lacks_isolation;
    host.status.cannot_reboot = !abilities.can_reboot;
    host.status.has_container_network = abilities.has_container_network;
    draft.put(host);
    Ok(())
}

/// Takes an agent's word on whether its firewall is in force.
pub fn note_firewall(draft: &mut Draft, hostname: &Hostname, has_firewall: bool) -> Result<(), NodeError> {
    let mut host = lifecycle::edit(draft, hostname)?;
    host.site.has_firewall = has_firewall;
    draft.put(host);
    Ok(())
}

/// The child of a host that has this id.
pub fn child(zone: &Zone, host: &Hostname, id: &NodeId) -> Option<Arc<Node>> {
    zone.children_of(host).iter().find(|child| child.id == *id).cloned()
}

/// The CPU that a node's container is given.
#[derive(Debug, PartialEq, Eq)]
pub struct Cpu {
    /// The container's CPU weight, in cores of its host.
    pub cores: Quantity,
    pub cap: Option<Quantity>,
    /// How long the container goes without the cap once it is healthy.
    pub warm_up: Span,
}

pub fn cpu(zone: &Zone, node: &Node) -> Cpu {
    let settings = zone.settings();
    let one = Quantity::whole(1);
    let flavor = zone.host_of(node).and_then(|host| settings.flavors.get(host.flavor.as_ref()?));
    let cores = zone.real_resources(node).amounts.vcpu.share(one, flavor.map_or(one, |flavor| flavor.cpu_speedup));
    let warms_up = node.cluster().is_some_and(|cluster| cluster.cluster_type != ClusterType::Content);
    Cpu {
        cores,
        cap: node.owner().and_then(|owner| flags::cpu_cap(zone, owner)).map(|factor| cores.times(factor)),
        warm_up: if warms_up { settings.timing.warm_up } else { Span::from_secs(0) },
    }
}

/// Takes an agent's word on a node's data folder. An agent starts a holder for the first time only once this succeeds.
pub fn report_folder(draft: &mut Draft, node: &Node, report: FolderReport) -> Result<(), NodeError> {
    let mut next = lifecycle::edit(draft, &node.hostname)?;
    let refuse = |remedy| Err(NodeError::wrong_state("take a folder for", node, remedy));
    let is_present = matches!(report, FolderReport::Present(_));
    match next.allocation.as_mut().map(|allocation| &mut allocation.data) {
        Some(Data::Held(holding)) => holding.folder = holding.folder.after(report),
        Some(Data::Released { permit, .. })
            if is_present && matches!(permit.grounds(), Grounds::Disposable | Grounds::Lost) =>
        {
            return refuse("it was released as a node without data");
        }
        Some(Data::Released { folder, .. }) => *folder = folder.after(report),
        Some(Data::None) | None => return Ok(()),
    }
    draft.put(next.clone());
    if next.data().folder().is_some_and(Folder::is_lost) {
        crate::data::note_lost_folder(draft, &next);
    }
    next.cluster().inspect(|cluster| crate::data::review(draft, cluster));
    Ok(())
}

/// How long a service may hang before its agent restarts it. By default, half of the grace period is left for the
/// restart to help. A cluster that is never replaced has its restart by the zone's grace period.
pub fn restart_after(zone: &Zone, node: &Node) -> Option<Span> {
    let cluster = node.cluster().filter(|_| !orchestrator::is_suspended(zone, node))?;
    let graces = [cluster.disruption.replace_after, Some(zone.settings().timing.grace)];
    let grace = graces.into_iter().flatten().find(|&grace| grace != Span::NEVER);
    let stated = cluster.run.as_ref().and_then(|run| run.health.as_ref()?.restart_after);
    stated.or(grace.map(|grace| Span::from_secs(grace.secs().div_ceil(2)))).filter(|&time| time != Span::NEVER)
}

/// Whether the zone never replaces a node unasked, so that its agent may start it after a reboot without a word from
/// the zone.
pub fn is_irreplaceable(zone: &Zone, node: &Node) -> bool {
    let Some(cluster) = node.cluster().filter(|_| node.is_serving() && !node.want_to_fail) else { return false };
    // Voters that an operator has had forgotten meanwhile could form a second quorum.
    if cluster.disruption.quorum && zone.wanted_nodes(cluster) != Some(1) {
        return false;
    }
    let Some(holding) = node.holding() else { return cluster.disruption.replace_after == Some(Span::NEVER) };
    let has_only_copy = zone.wanted_copies(cluster) == Some(Copies::ONE) || zone.wanted_nodes(cluster) == Some(1);
    holding.given_up.is_none() && (has_only_copy || cluster.disruption.replace_after == Some(Span::NEVER))
}

/// Whether a retired node is to drain now. The nodes that take its data must have caught up first.
pub fn may_drain(zone: &Zone, node: &Node) -> bool {
    node.is_active()
        && node.is_retired()
        && node.cluster().is_some_and(|it| health::check_full_strength(zone, it).is_ok())
}

/// Whether a node is not to be started, since it is on its way out and has never run.
pub fn is_left_unstarted(node: &Node) -> bool {
    node.is_retired() && node.data().folder() == Some(Folder::Unused)
}

/// Whether the service of a node that has left its cluster is to be stopped. A live voter runs until it is forgotten,
/// and a parked node runs on so that its data can be reached, unless it was retired and has none.
pub fn must_stop(zone: &Zone, node: &Node) -> bool {
    match node.state {
        State::Failed => true,
        State::Parked if node.retirement.retire && node.cluster().is_some_and(|it| !it.holds_data()) => true,
        State::Dirty => !is_remembered(zone, node) || node.reserves_only_disk(),
        _ => node.reserves_only_disk(),
    }
}

/// Whether a cluster has yet to forget a voter. The voter's record is all that tells the other members to do so.
fn is_remembered(zone: &Zone, node: &Node) -> bool {
    node.is_lost_voter() && node.cluster().is_some_and(|cluster| zone.peers(cluster).any(|peer| peer.is_active()))
}

/// Whether a node's data may be wiped now. A holder's data may be wiped only once the guard has released it.
pub fn may_wipe(zone: &Zone, node: &Node) -> bool {
    let is_released = node.state == State::Dirty && node.holding().is_none();
    is_released && zone.control().pause.is_none() && !is_remembered(zone, node)
}

/// Whether a node is dirty, and its host may neither wipe it nor say that it has.
pub fn is_kept(zone: &Zone, node: &Node) -> bool {
    node.state == State::Dirty && !may_wipe(zone, node)
}

/// Whether an active node is not yet healthy with what it is to run. Only the node's agent knows of a change to its
/// command, environment or files, and the agent says so in a status message while it waits for its turn.
pub fn is_behind(zone: &Zone, node: &Node) -> bool {
    let Some(allocation) = &node.allocation else { return false };
    let run = allocation.cluster.run.as_ref().filter(|run| run.is_for_agents());
    let has_other_release = run.is_some_and(|run| {
        node.status.version.as_ref().is_some_and(|own| *own != allocation.cluster.version)
            || (run.image.is_some() && node.status.image.is_some() && node.status.image != images::wanted(zone, node))
    });
    has_other_release
        || allocation.restart.is_pending()
        || health::absence(zone, node).is_some()
        || zone.memory().status_messages.contains_key(&node.hostname)
}

/// Whether a host waits only for its agent to say that it is ready.
pub fn awaits_ready(zone: &Zone, host: &Node) -> bool {
    let is_clean = may_wipe(zone, host) && !zone.children_of(&host.hostname).iter().any(|it| it.state == State::Dirty);
    is_clean || (host.state == State::Provisioned && !host.is_on_order())
}

/// The former member that a node is to forget now. There is none while too few members are up to agree on that.
pub fn to_forget<'a>(zone: &'a Zone, node: &Node, now: Timestamp) -> Option<&'a Arc<Node>> {
    match quorum_obstacle(zone, node.cluster().filter(|it| node.is_active() && it.has_forget_hook())?, now)? {
        QuorumWait::Forgetting(hostname) => zone.node(&hostname),
        _ => None,
    }
}

/// Takes a member's word that its cluster has forgotten the node with this id.
pub fn forgotten(draft: &mut Draft, member: &Node, id: &NodeId) {
    let gone = member.cluster().into_iter().flat_map(|cluster| draft.peers(cluster)).find(|peer| peer.id == *id);
    if let Some(mut gone) = gone.filter(|_| member.is_active()).map(|node| Node::clone(node)) {
        gone.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = false);
        if gone.state == State::Inactive {
            crate::data::shrink(&mut gone);
        }
        draft.put(gone);
    }
}
