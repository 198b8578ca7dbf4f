//! Activating a prepared deployment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{
    Agent, ApplicationId, BalancerId, ClusterId, EventKind, Hostname, Quantity, ScalingStatus, State, Timestamp,
};
use zone::{Allocation, Amounts, Application, Dimension, Document, Draft, Member, Node, Offer, Prepared, Zone};

use super::data::Joiners;
use super::{Awaited, DeployError, DeployResult, Deployment, Progress, data, with_members};
use crate::balancing::deploying::{self as balancers, Unready};
use crate::initialisation;
use crate::lifecycle::release_if_all_dropped;
use crate::placement::has_port_taken;
use crate::state_change::enter;
use crate::transitions::{release, set_retired};
use zone::Dropping;

pub(super) fn activate(draft: &mut Draft, application: &Application, prepared: &Prepared) -> DeployResult {
    let id = &application.id;
    let now = draft.now();
    let mut nodes = find_members(draft, id, &prepared.members)?;
    let answer = |progress| Ok(Deployment::new(progress, prepared.members.clone()));
    let awaited =
        Awaited { hosts: awaited_hosts(draft, nodes.iter()), balancers: awaited_balancers(draft, id, prepared)? };
    if awaited != Awaited::default() {
        let can_expire = |node: &Arc<Node>| !node.is_active() && !application.awaits(node);
        for mut node in nodes.into_iter().filter(can_expire).map(Arc::unwrap_or_clone) {
            enter(&mut node, State::Reserved, Agent::Application, now, "");
            draft.put(node);
        }
        return answer(Progress::Waiting(awaited));
    }
    if !prepared.given_up.is_empty() {
        data::record_consent(draft, id, prepared);
        nodes = find_members(draft, id, &prepared.members)?;
    }
    let before = application;
    let mut application = before.clone();
    initialisation::mark_empty_clusters(&mut application, &prepared.document, &nodes);
    let all = Vec::from_iter(draft.nodes_of(id).cloned());
    activate_members(draft, prepared, &all, &nodes, &prepared.members)?;
    balancers::activate(draft, id, &prepared.document);

    let limits = |document: &Document, cluster: &ClusterId| document.clusters.get(cluster).map(|it| it.size.clone());
    let in_force = before.document.clone().unwrap_or_default();
    let mut application =
        Application { document: Some(prepared.document.clone()), prepared: None, pending: None, ..application };
    application.clusters.retain(|id, _| prepared.document.clusters.contains_key(id));
    for (id, planned) in &prepared.sizes {
        application.clusters.entry(id.clone()).or_default().activate(planned, now);
    }
    // An autoscaling decision that was made under other limits no longer holds.
    for (cluster, record) in &mut application.clusters {
        if limits(&in_force, cluster) != limits(&prepared.document, cluster) && record.target().is_none() {
            record.decision.take_if(|decision| decision.status == ScalingStatus::Insufficient);
            if draft.memory().scaling(id, cluster).is_some() {
                draft.memory_mut().scaling_mut(id, cluster).decision = None;
            }
        }
    }
    draft.put_application(application);
    data::follow_document(draft, before);
    answer(Progress::Active)
}

/// Activates each cluster that the plan's document leaves as it was and that has its hosts, so that a repair does not
/// wait for the hosts of another cluster.
pub(super) fn activate_unchanged(draft: &mut Draft, id: &ApplicationId, plan: &Prepared) -> DeployResult<()> {
    let mut application = draft.application_or_new(id);
    for members in plan.members.chunk_by(|a, b| a.cluster.id == b.cluster.id) {
        let Some(cluster) = members.first().map(|member| &member.cluster.id) else { continue };
        if !application.is_unchanged_in(&plan.document, cluster) {
            continue;
        }
        let nodes = find_members(draft, id, members)?;
        if awaited_hosts(draft, nodes.iter()).is_empty() {
            initialisation::mark_empty_clusters(&mut application, &plan.document, &nodes);
            let all = Vec::from_iter(draft.nodes_of_cluster(id, cluster).cloned());
            activate_members(draft, plan, &all, &nodes, members)?;
            if let Some(planned) = plan.sizes.get(cluster) {
                application.clusters.entry(cluster.clone()).or_default().activate(planned, draft.now());
            }
        }
    }
    draft.put_application(application);
    Ok(())
}

/// Activates `nodes` as `members`, and releases the other active nodes of `all`. The three lists must be in the same
/// order.
fn activate_members(
    draft: &mut Draft,
    plan: &Prepared,
    all: &[Arc<Node>],
    nodes: &[Arc<Node>],
    members: &[Member],
) -> DeployResult<()> {
    let mut listed = nodes.iter().peekable();
    let now = draft.now();
    for node in all.iter().filter(|node| listed.next_if(|it| Arc::ptr_eq(it, node)).is_none() && node.is_active()) {
        release(draft, node);
    }
    let changing = || nodes.iter().zip(members).filter(|(node, member)| !is_as_decided(node, member));
    let mut joiners = Joiners::default();
    for (before, member) in changing() {
        let mut node = Node::clone(before);
        make_member(&mut node, member, now);
        enter(&mut node, State::Active, Agent::Application, now, "");
        if !before.is_active() {
            joiners.join(draft, plan, &mut node);
            end_reservation_of_host(draft, &node);
        }
        draft.put(node);
    }
    // The node that the others were waiting for may have left.
    let dropped = nodes.iter().filter(|node| node.is_active() && node.status.dropping == Some(Dropping::Dropped));
    for node in BTreeMap::from_iter(dropped.filter_map(|node| Some((&node.cluster()?.id, node)))).into_values() {
        release_if_all_dropped(draft, node);
    }
    changing().try_for_each(|(before, member)| check_claims(draft, before, member))
}

fn is_as_decided(node: &Node, member: &Member) -> bool {
    let is_in_place = |it: &Allocation| {
        (&it.cluster, it.group, it.index, it.retired) == (&member.cluster, member.group, member.index, member.retired)
            && it.awaits_relocation == member.awaits_relocation
    };
    node.is_active() && node.resources == member.resources && node.allocation.as_ref().is_some_and(is_in_place)
}

/// Gives an allocated node the place and size that were decided for it.
pub(super) fn make_member(node: &mut Node, member: &Member, now: Timestamp) {
    if let Some(allocation) = &mut node.allocation {
        crate::leases::follow_cluster(allocation, &member.cluster);
        crate::needs::follow_cluster(allocation, &member.cluster);
        allocation.cluster = member.cluster.clone();
        allocation.group = member.group;
        allocation.index = member.index;
        allocation.awaits_relocation = member.awaits_relocation;
        allocation.relocation.take_if(|_| member.awaits_relocation.is_none());
    }
    if !member.cluster.is_managed() {
        node.health = None;
    }
    set_retired(node, member.retired, now);
    if node.resources != member.resources {
        node.flavor = None;
        node.resources = member.resources.clone();
        node.history.record(EventKind::Resized, Agent::Application, now);
    }
}

/// Finds the members' nodes, which must be the very ones that were prepared, and not newer nodes with the same names.
fn find_members(zone: &Zone, id: &ApplicationId, members: &[Member]) -> DeployResult<Vec<Arc<Node>>> {
    let is_held = |node: &Node| matches!(node.state, State::Reserved | State::Active);
    let held = with_members(zone, id, members).filter(|(node, member)| member.is_some() && is_held(node));
    let found = Vec::from_iter(held.map(|(node, _)| node.clone()));
    if found.len() == members.len() {
        return Ok(found);
    }
    let found = BTreeSet::from_iter(found.iter().map(|node| &node.hostname));
    let missing = members.iter().map(|member| &member.hostname).filter(|hostname| !found.contains(hostname));
    Err(DeployError::NodesMissing { application: id.clone(), nodes: missing.cloned().collect() })
}

pub(super) fn awaited_hosts<'a>(zone: &Zone, nodes: impl Iterator<Item = &'a Arc<Node>>) -> Vec<Hostname> {
    let hosts = nodes.filter(|node| !node.is_active()).filter_map(|node| node.parent.as_ref());
    let awaited: BTreeSet<_> = hosts.filter(|host| !zone.offer(host).is_some_and(|it| it.host.is_active())).collect();
    awaited.into_iter().cloned().collect()
}

/// The load balancers that activation waits for. A bootstrap deployment, which plans no sizes, makes no load balancers
/// and waits for none.
fn awaited_balancers(zone: &Zone, owner: &ApplicationId, prepared: &Prepared) -> DeployResult<Vec<BalancerId>> {
    let awaited = |(id, lack)| match lack {
        Unready::NoInstance => Ok(id),
        Unready::Refused(cause) => Err(DeployError::Balancer { id, cause }),
        Unready::NoRecord => Err(DeployError::Stale(owner.clone())),
    };
    balancers::unready(zone, owner, &prepared.document)
        .into_iter()
        .filter(|_| !prepared.sizes.is_empty())
        .map(awaited)
        .collect()
}

/// A host is reserved to a tenant only until that tenant has made use of it.
fn end_reservation_of_host(draft: &mut Draft, node: &Node) {
    if let Some(host) = draft.host_of(node).filter(|host| host.site.reserved_to.is_some()) {
        let mut host = Node::clone(host);
        host.site.reserved_to = None;
        draft.put(host);
    }
}

/// Checks that a node's host still has its room and its ports. Preparing holds neither room nor ports for an active
/// node, so another deployment may have taken them since.
fn check_claims(zone: &Zone, before: &Node, member: &Member) -> DeployResult<()> {
    let growth = member.resources.amounts - before.resources.amounts;
    let has_new_ports = before.cluster().is_some_and(|cluster| !cluster.ports().eq(member.cluster.ports()));
    let host = before.parent.as_ref().filter(|_| has_new_ports || growth != Amounts::default());
    let Some(Offer { host, room, .. }) = host.and_then(|host| zone.offer(host)) else { return Ok(()) };
    let overflows = |dimension| growth.get(dimension) > Quantity::ZERO && room.get(dimension) < Quantity::ZERO;
    if Dimension::ALL.into_iter().any(overflows) || (has_new_ports && has_port_taken(zone, host, &member.cluster)) {
        return Err(DeployError::RoomTaken { node: member.hostname.clone(), host: host.hostname.clone() });
    }
    Ok(())
}
