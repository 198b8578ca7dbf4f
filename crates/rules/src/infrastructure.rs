//! The applications that hosts, config servers, controllers and proxies belong to.
//!
//! Each application takes every usable node of one type, so nothing is chosen and no document is needed. A member is
//! settled by itself, without a look at the other members, so readying one host costs the same in any fleet.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Agent, ApplicationId, ClusterId, ClusterType, Hostname, NodeType, RetireCause, State, Version};
use zone::{Allocation, ClusterSpec, Draft, Hardware, Node, Resources, Settings, Zone};

use crate::state_change::enter;
use crate::transitions::{release, set_retired};

/// The number of members that take a new version in one commit. That commit wakes the job for the next batch.
const UPGRADED_AT_ONCE: usize = 250;

/// The name of the application and its one cluster, the cluster's type, and whether it is stateful.
fn identity(node_type: NodeType) -> Option<(&'static str, ClusterType, bool)> {
    match node_type {
        NodeType::Tenant => None,
        NodeType::Host => Some(("tenant-host", ClusterType::Container, false)),
        NodeType::Proxy => Some(("routing", ClusterType::Container, false)),
        NodeType::ProxyHost => Some(("proxy-host", ClusterType::Container, false)),
        NodeType::Config => Some(("zone-config-servers", ClusterType::Admin, true)),
        NodeType::ConfigHost => Some(("configserver-host", ClusterType::Container, false)),
        NodeType::Controller => Some(("controller", ClusterType::Container, true)),
        NodeType::ControllerHost => Some(("controller-host", ClusterType::Container, false)),
    }
}

/// The application that owns the nodes of a type.
pub fn application_of(settings: &Settings, node_type: NodeType) -> Option<ApplicationId> {
    identity(node_type).map(|(name, ..)| ApplicationId::fixed(&settings.infrastructure_tenant, name))
}

/// The types whose applications the zone deploys itself, hosts first. Proxies are deployed by their owner.
fn own_types(settings: &Settings) -> &'static [NodeType] {
    match settings.controller {
        true => &[NodeType::ControllerHost, NodeType::Controller],
        false => &[NodeType::Host, NodeType::ProxyHost, NodeType::ConfigHost, NodeType::Config],
    }
}

/// Brings the zone's own applications up to date with their nodes.
pub fn provision(draft: &mut Draft) {
    for &node_type in own_types(draft.settings()) {
        let is_in_use = [State::Ready, State::Reserved, State::Active].iter().any(|&it| draft.count(it, node_type) > 0);
        if is_in_use {
            let version = target_version(draft, node_type);
            deploy(draft, node_type, version, State::Active);
        }
    }
}

/// Settles a node that has just become usable, and then any child that was waiting for it.
pub(crate) fn admit(draft: &mut Draft, hostname: &Hostname) {
    let is_own = |node: &&Arc<Node>| own_types(draft.settings()).contains(&node.node_type);
    let family: Vec<_> =
        draft.node(hostname).into_iter().chain(draft.children_of(hostname)).filter(is_own).cloned().collect();
    for node in family {
        let version = target_version(draft, node.node_type);
        if let Some(cluster) = cluster_of(draft, node.node_type, version) {
            // The other members go first, or this node would be taken as proof that they are up to date.
            let others = draft.nodes_in(State::Active, node.node_type).filter(|it| it.hostname != node.hostname);
            for member in outdated_members(others, &cluster).into_iter().cloned().chain([node]).collect::<Vec<_>>() {
                settle(draft, &member, &cluster, State::Active);
            }
        }
    }
}

/// Deploys the application of one type, as far as `goal`, which is `reserved` or `active`.
pub(crate) fn deploy(draft: &mut Draft, node_type: NodeType, version: Version, goal: State) {
    let Some(cluster) = cluster_of(draft, node_type, version) else { return };
    let waiting = [State::Reserved, State::Ready].into_iter().flat_map(|state| draft.nodes_in(state, node_type));
    let mut unsettled: Vec<_> = waiting.cloned().collect();
    if goal == State::Active {
        let members = draft.nodes_in(State::Active, node_type);
        // A proxy is not admitted when it is reactivated, so any proxy may have missed a change.
        let all = if node_type == NodeType::Proxy { members.collect() } else { outdated_members(members, &cluster) };
        let behind = draft.members_without(node_type, &cluster.version).take(UPGRADED_AT_ONCE);
        let marked = draft.marked_nodes().filter(|it| it.node_type == node_type && it.is_active());
        let due = all.into_iter().chain(behind).chain(marked).map(|node| (&node.hostname, node.clone()));
        unsettled.extend(BTreeMap::from_iter(due).into_values());
    }
    for node in unsettled {
        settle(draft, &node, &cluster, goal);
    }
}

/// Returns all of these members if their cluster is out of date, and otherwise none. Apart from its version, their
/// cluster changes only with the zone's settings, at a start. The members then change together, so the first stands for
/// the rest.
fn outdated_members<'a>(members: impl Iterator<Item = &'a Arc<Node>>, cluster: &ClusterSpec) -> Vec<&'a Arc<Node>> {
    let fits = |own: &ClusterSpec| *own == ClusterSpec { version: own.version.clone(), ..cluster.clone() };
    let mut members = members.peekable();
    match members.peek() {
        Some(first) if !first.cluster().is_some_and(fits) => members.collect(),
        _ => Vec::new(),
    }
}

/// A type's target version. A type without one gets this server's version, which is stored so that servers of other
/// versions agree.
fn target_version(draft: &mut Draft, node_type: NodeType) -> Version {
    if let Some(version) = draft.control().target_versions.get(&node_type) {
        return version.clone();
    }
    let version = draft.settings().own_version.clone();
    draft.control_mut().target_versions.insert(node_type, version.clone());
    version
}

/// The cluster as it should be. If the members are up to date, this is the very `Arc` that they share.
pub(crate) fn cluster_of(zone: &Zone, node_type: NodeType, version: Version) -> Option<Arc<ClusterSpec>> {
    let wanted = specification(zone.settings(), node_type, version)?;
    let present = zone.nodes_in(State::Active, node_type).next().and_then(|member| member.allocation.as_ref());
    Some(present.map(|it| it.cluster.clone()).filter(|cluster| **cluster == wanted).unwrap_or_else(|| wanted.into()))
}

pub(crate) fn specification(settings: &Settings, node_type: NodeType, version: Version) -> Option<ClusterSpec> {
    let (name, cluster_type, stateful) = identity(node_type)?;
    let id = ClusterId::fixed(name);
    let defaults = &settings.defaults;
    let architecture =
        if cluster_type == ClusterType::Admin { defaults.admin_architecture } else { Default::default() };
    let amounts = defaults.of(&id, cluster_type, true, architecture);
    Some(ClusterSpec {
        owner: application_of(settings, node_type)?,
        id,
        cluster_type,
        version,
        exclusive: true,
        stateful,
        requested: Resources::new(amounts, Hardware { architecture, ..Hardware::default() }),
        run: None,
        disruption: Default::default(),
    })
}

/// Takes one node as far as it can go: into the application, into retirement or back, or out.
fn settle(draft: &mut Draft, before: &Node, cluster: &Arc<ClusterSpec>, goal: State) {
    let mut node = before.clone();
    let now = draft.now();
    if node.state == State::Ready {
        node.allocation = Some(Allocation::new(cluster.clone(), 0, draft.lowest_free_index(&cluster.owner)));
        enter(&mut node, State::Reserved, Agent::Application, now, "");
        // A retired host would wait for ever for a node that is not to be retired too.
        node.retirement.retire |= draft.host_of(&node).is_some_and(|host| host.retirement.retire);
    }
    let Some(allocation) = node.allocation.as_mut().filter(|_| matches!(node.state, State::Reserved | State::Active))
    else {
        return;
    };
    if allocation.cluster.owner != cluster.owner
        && draft.holders_of_index(&cluster.owner, &cluster.id, allocation.index).next().is_some()
    {
        allocation.index = draft.lowest_free_index(&cluster.owner);
    }
    allocation.cluster = cluster.clone();
    if node.state == State::Reserved && goal == State::Active && can_start(draft, &node) {
        enter(&mut node, State::Active, Agent::Application, now, "");
    }
    if node.is_active() {
        // A failing host stays until its children are replaced, since they would go down with it.
        let is_carrying = draft.children_of(&node.hostname).iter().any(|child| child.is_active());
        if (node.is_removable() || node.want_to_fail) && !is_carrying {
            return release(draft, &node);
        }
        let cause = node.retirement.retire.then_some(RetireCause::Wanted);
        set_retired(&mut node, cause, now);
    }
    if node != *before {
        draft.put(node);
    }
}

fn can_start(zone: &Zone, node: &Node) -> bool {
    let has_address = !node.addresses.is_empty() || !zone.settings().require_addresses;
    has_address && (node.parent.is_none() || zone.host_of(node).is_some_and(|host| host.is_active()))
}

/// Whether a job may take a host away. A host with a config server qualifies only if the zone bought it, since only
/// that shows that a host which is bought in its place would come up as a server.
pub(crate) fn is_replaceable(zone: &Zone, host: &Node) -> bool {
    let has_server = zone.children_of(&host.hostname).iter().any(|child| child.is_server());
    !has_server || host.site.purchase.is_some() || zone.settings().gate.trust_config_servers
}
