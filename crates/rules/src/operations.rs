//! What operators ask of a running zone.
//!
//! Each operation deploys the applications that it concerns in the same draft. So a dry run lists the moves that the
//! operation causes, and the real call makes just those. What cannot be done at once is left to the jobs, and is named
//! in a warning.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{Agent, ApplicationId, ClusterId, Hostname, NodeType, SuspensionKind, Timestamp, counted};
use zone::{Draft, Node, Pause, Zone};

use crate::data::LastCopy;
use crate::filter::Filter;
use crate::lifecycle::{HostOrder, NodeError, Patch};
use crate::orchestrator::Denial;
use crate::{data, deployment, health, infrastructure, leases, lifecycle, orchestrator, transitions};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OperationError {
    #[error(transparent)]
    Node(#[from] NodeError),
    #[error("{0}. To do it all the same, use force")]
    NeedsForce(Denial),
    #[error("{0}. With --force it is replaced too, and its data is kept until it is recovered or discarded")]
    LastCopy(LastCopy),
    #[error("{node} is cut off, and may run on its lease until {until}; wait for that, or use force if it is dead")]
    Leased { node: Hostname, until: Timestamp },
    #[error("none of these nodes holds data of a cluster {0}; `noderepo data` shows which cluster each belongs to")]
    NotOfCluster(ClusterId),
    #[error("{first} and {second} each have a cluster {cluster} there; name the nodes whose data is to be given up")]
    Ambiguous { cluster: ClusterId, first: ApplicationId, second: ApplicationId },
}

/// What an operator accepts in taking nodes out.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The nodes are dead or can be done without, so neither the gate, a lease nor their data holds them back.
    pub force: bool,
    /// The data that the nodes have of these clusters may be deleted, once `keep_data` has passed.
    pub give_up_data: BTreeSet<ClusterId>,
}

impl Overrides {
    pub fn force(force: bool) -> Self {
        Self { force, ..Self::default() }
    }

    fn gives_up(&self, node: &Node) -> bool {
        node.holding().is_some() && node.cluster().is_some_and(|cluster| self.give_up_data.contains(&cluster.id))
    }
}

/// The most applications that one operation deploys, since no other write gets in meanwhile. This many are enough for
/// the hosts of a rack, and take a fraction of a second.
const DEPLOYED_AT_ONCE: usize = 500;

/// Warnings for people to read.
pub type Warnings = Vec<String>;

/// Asks for the work to be moved off these nodes and the nodes on them, or withdraws that.
pub fn retire(draft: &mut Draft, hostnames: &[Hostname], retire: bool) -> Result<Warnings, OperationError> {
    let patch = match retire {
        true => Patch { want_to_retire: Some(true), ..Patch::default() },
        false => Patch { want_to_retire: Some(false), want_to_deprovision: Some(false), ..Patch::default() },
    };
    let families = families(draft, hostnames)?;
    for hostname in hostnames {
        if !retire {
            crate::upgrades::cancel_rebuild(draft, hostname);
        }
        lifecycle::patch(draft, hostname, &patch)?;
    }
    Ok(match orchestrator::hold(draft, draft.now()).filter(|_| retire) {
        Some(hold) => vec![format!("nothing moves yet, since {hold}")],
        None => follow_up(draft, owners(&families)),
    })
}

/// Retires hosts, and has their machines destroyed once they are empty.
pub fn deprovision(draft: &mut Draft, hostnames: &[Hostname]) -> Result<Warnings, OperationError> {
    for hostname in hostnames {
        lifecycle::order(draft, hostname, HostOrder::Deprovision, Agent::Operator)?;
    }
    retire(draft, hostnames, true)
}

/// A node at which a release has halted that a restart by force would bring to one of the matching nodes.
pub fn halted_release(zone: &zone::Zone, filter: &Filter) -> Option<Hostname> {
    let outdated =
        filter.select(zone).into_iter().filter(|node| node.is_active() && crate::releases::is_outdated(zone, node));
    let mut clusters = BTreeSet::new();
    let mut first_of_each =
        outdated.filter(|node| clusters.insert(node.cluster().map(|it| (it.owner.clone(), it.id.clone()))));
    first_of_each.find_map(|node| Some(crate::releases::roll_out(zone, node.cluster()?)?.halted_at?.hostname.clone()))
}

/// Restarts the matching active nodes at once, whatever the gate would say, and counts them.
pub fn restart_by_force(draft: &mut Draft, filter: &Filter) -> usize {
    for node in filter.select(draft).iter().filter(|node| node.is_active() && node.suspension().is_none()) {
        // The node is active, which is all that this call demands.
        let _ = orchestrator::set_status(draft, &node.hostname, Some(SuspensionKind::Temporary));
    }
    lifecycle::restart(draft, filter)
}

/// Fails nodes. The nodes on a host are failed as they are replaced, and the host after them.
pub fn fail(
    draft: &mut Draft,
    hostnames: &[Hostname],
    overrides: &Overrides,
    reason: &str,
) -> Result<Warnings, OperationError> {
    let families = authorise(draft, hostnames, overrides)?;
    for hostname in hostnames {
        lifecycle::fail_or_mark(draft, hostname, Agent::Operator, reason)?;
    }
    for node in families.iter().filter(|node| node.is_yet_to_stop() && overrides.force) {
        crate::agents::stopping::end_wait(draft, node);
    }
    let given_up = Vec::from_iter(families.iter().filter(|node| overrides.gives_up(node)).cloned());
    forget_voters(draft, &given_up)?;
    let mut owners = owners(&families);
    let deployed = given_up.iter().filter_map(|node| node.owner()).filter(|id| draft.application(id).is_some());
    owners.extend(deployed.cloned());
    Ok(follow_up(draft, owners))
}

/// Gives a quorum that has lost its majority a way out: the voters whose data is given up no longer count.
fn forget_voters(draft: &mut Draft, given_up: &[Arc<Node>]) -> Result<(), NodeError> {
    let is_stuck =
        |node: &&Arc<Node>| node.cluster().is_some_and(|it| it.disruption.quorum && !health::has_majority(draft, it));
    for voter in Vec::from_iter(given_up.iter().filter(is_stuck)) {
        let node = lifecycle::edit(draft, &voter.hostname)?;
        if node.is_active() {
            transitions::release(draft, &node);
        }
        let mut node = lifecycle::edit(draft, &voter.hostname)?;
        node.allocation.iter_mut().for_each(|allocation| allocation.lost_voter = false);
        draft.put(node);
    }
    Ok(())
}

/// Parks nodes at once, with the nodes on them, and replaces them.
pub fn park(draft: &mut Draft, hostnames: &[Hostname], force: bool, reason: &str) -> Result<Warnings, OperationError> {
    let families = authorise(draft, hostnames, &Overrides::force(force))?;
    for hostname in hostnames {
        lifecycle::park(draft, hostname, Agent::Operator, reason)?;
    }
    Ok(follow_up(draft, owners(&families)))
}

/// Takes kept copies back into their clusters, and hosts back into service.
pub fn recover(draft: &mut Draft, names: &[Hostname]) -> Result<Warnings, OperationError> {
    let is_lost = |node: &&Arc<Node>| node.is_active() && node.holding().is_some_and(|it| it.folder.is_lost());
    let lost = draft.named(names.iter()).filter(is_lost).map(|node| &node.hostname);
    let warning = |name| format!("{name} starts on the files that are in its data folder, if there are any");
    let older = draft.named(names.iter()).filter(|node| node.successor().is_some()).map(|node| &node.hostname);
    let older =
        older.map(|name| format!("{name} lacks all that was written since it was relocated; the newer copy is kept"));
    let warnings = Vec::from_iter(lost.map(warning).chain(older));
    let mut owners = BTreeSet::new();
    for name in names {
        owners.extend(lifecycle::recover(draft, name)?);
    }
    Ok([warnings, follow_up(draft, owners)].concat())
}

/// Makes one node active again. A holder takes its replacement's place, or it would be retired as surplus and wiped.
pub fn reactivate(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), NodeError> {
    let node = lifecycle::find(draft, hostname)?;
    let is_guarded = node.cluster().is_some_and(|cluster| !cluster.is_trusted(draft.settings()));
    match is_guarded && node.is_holder() && !node.is_active() {
        true => lifecycle::recover(draft, hostname).map(drop),
        false => lifecycle::reactivate(draft, hostname, agent),
    }
}

/// Takes an operator's word that nodes have handed over all their data.
pub fn mark_drained(draft: &mut Draft, hostnames: &[Hostname]) -> Result<Warnings, OperationError> {
    hostnames.iter().try_for_each(|hostname| lifecycle::mark_drained(draft, hostname))?;
    Ok(Warnings::new())
}

/// Has kept copies wiped now.
pub fn discard(draft: &mut Draft, hostnames: &[Hostname]) -> Result<Warnings, OperationError> {
    hostnames.iter().try_for_each(|hostname| lifecycle::discard(draft, hostname, Agent::Operator))?;
    Ok(Vec::from_iter(draft.control().pause.as_ref().map(|_| "nothing is wiped until the zone is resumed".into())))
}

/// Refuses to take out nodes that their clusters cannot do without, unless the operator accepts that, and records what
/// the operator has accepted. Returns the nodes with their children.
pub fn authorise(
    draft: &mut Draft,
    hostnames: &[Hostname],
    overrides: &Overrides,
) -> Result<Vec<Arc<Node>>, OperationError> {
    // A part of a copy is not worth keeping, and would keep its host from taking another.
    for target in families(draft, hostnames)?
        .iter()
        .filter(|node| node.arrival().is_some() && !hostnames.contains(&node.hostname))
    {
        crate::relocation::abort(draft, target, "the new host was taken out of service");
    }
    let families = families(draft, hostnames)?;
    let now = draft.now();
    for cluster in overrides.give_up_data.iter().cloned() {
        let holding = families.iter().filter_map(|node| node.holding().and(node.cluster()));
        let mut owners = BTreeSet::from_iter(holding.filter(|it| it.id == cluster).map(|it| it.owner.clone()));
        let first = owners.pop_first().ok_or_else(|| OperationError::NotOfCluster(cluster.clone()))?;
        if let Some(second) = owners.pop_first() {
            return Err(OperationError::Ambiguous { cluster, first, second });
        }
    }
    let active = Vec::from_iter(families.iter().filter(|node| node.is_active()).cloned());
    if !overrides.force {
        let guarded = Vec::from_iter(active.iter().filter(|node| !overrides.gives_up(node)).cloned());
        for nodes in orchestrator::by_cluster(guarded.iter()) {
            data::check_other_copy(draft, &nodes, now).map_err(OperationError::LastCopy)?;
        }
        orchestrator::can_bear_loss(draft, &guarded, now).map_err(OperationError::NeedsForce)?;
        for node in &active {
            if let Some(until) = leases::runs_out_in_silence(draft, node, now).filter(|&until| now < until) {
                return Err(OperationError::Leased { node: node.hostname.clone(), until: draft.wall_clock(until) });
            }
        }
    }
    for node in families.iter().filter(|node| node.node_type == NodeType::Tenant) {
        let mut node = lifecycle::edit(draft, &node.hostname)?;
        if overrides.gives_up(&node) {
            data::give_up(draft, &mut node);
        }
        let is_active = node.is_active();
        if let Some(allocation) = node.allocation.as_mut().filter(|_| overrides.force) {
            allocation.is_forced_out = is_active;
            allocation.lease_until = None;
        }
        draft.put(node);
    }
    Ok(families)
}

/// Stops all planned disruption. A zone that is paused already keeps its first reason.
pub fn pause(draft: &mut Draft, reason: &str) {
    let since = draft.now();
    draft.control_mut().pause.get_or_insert_with(|| Pause { since, reason: reason.into(), is_after_restore: false });
}

/// Ends a pause. In a restored zone, grace periods and the times for which data is kept start again.
pub fn resume(draft: &mut Draft) {
    let Some(pause) = draft.control_mut().pause.take() else { return };
    draft.memory_mut().resumed = draft.now();
    if pause.is_after_restore {
        draft.memory_mut().outage_ended = draft.now();
        draft.control_mut().retention_from = draft.uptime();
        // A node that is not on record may have replaced one that is down, and runs until its lease is over.
        let seats = crate::data::stray_folders(draft).map(|(_, stray)| &stray.member);
        let rivals = seats.flat_map(|seat| draft.nodes_of_cluster(&seat.application, &seat.cluster));
        let down = rivals.filter(|node| node.is_down()).cloned().collect();
        leases::withhold(draft, down);
    }
}

fn families(zone: &Zone, hostnames: &[Hostname]) -> Result<Vec<Arc<Node>>, NodeError> {
    let mut nodes = Vec::new();
    for hostname in hostnames {
        nodes.push(lifecycle::find(zone, hostname)?);
        nodes.extend_from_slice(zone.children_of(hostname));
    }
    Ok(nodes)
}

/// The applications of the active nodes among `nodes`.
fn owners(nodes: &[Arc<Node>]) -> BTreeSet<ApplicationId> {
    let deployable =
        nodes.iter().filter(|node| node.is_active() && matches!(node.node_type, NodeType::Tenant | NodeType::Proxy));
    deployable.filter_map(|node| node.owner().cloned()).collect()
}

/// Deploys these applications. An application that cannot be deployed holds up no other.
fn follow_up(draft: &mut Draft, owners: BTreeSet<ApplicationId>) -> Warnings {
    // Hosts are settled first, so that no replacement lands on a retiring host, and again last, to follow their
    // children out.
    infrastructure::provision(draft);
    let mut warnings = Warnings::new();
    let mut owners = owners.into_iter();
    for id in owners.by_ref().take(DEPLOYED_AT_ONCE) {
        match draft.attempt(|draft| deployment::redeploy(draft, &id)) {
            Ok(deployment) => warnings.extend(deployment.warnings.iter().map(|warning| format!("{id} {warning}"))),
            Err(error) => warnings.push(format!("{error}. The zone keeps trying")),
        }
    }
    let rest = Vec::from_iter(owners.filter(|id| draft.application(id).is_some()));
    if !rest.is_empty() {
        warnings.push(format!(
            "only the moves of the first {DEPLOYED_AT_ONCE} applications are listed; those of {} follow right after",
            counted(rest.len(), "other")
        ));
        draft.memory_mut().to_redeploy.extend(rest);
    }
    infrastructure::provision(draft);
    warnings
}
