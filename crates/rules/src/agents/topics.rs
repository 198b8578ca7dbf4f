//! Which agents a commit concerns. An agent listens to a few *topics*, and a commit names those that it touches.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ApplicationId, Hostname, NodeType, Visitors};
use zone::{Change, ChangeSet, Control, Node, Zone};

use crate::{acl, initialisation, names, needs, ordering, reloading};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// The zone-wide state that steers every agent, such as its flags and its pause.
    Zone,
    /// A host and the nodes on it.
    Host(Hostname),
    /// An application's record, members, secrets and load balancers.
    Application(ApplicationId),
    /// The health, roles and releases of an application's nodes.
    Health(ApplicationId),
    /// The config servers and proxies, which every firewall admits.
    Servers,
}

pub fn of_host(zone: &Zone, host: &Hostname, with_acls: bool) -> BTreeSet<Topic> {
    let with_acls = with_acls || tenants(zone, host).any(|child| acl::is_required(zone, child));
    let clusters = || tenants(zone, host).filter_map(|child| child.cluster());
    let ports = clusters().filter(|_| with_acls).flat_map(|it| &it.run).flat_map(|run| run.ports.values());
    let guests = ports
        .flat_map(|port| &port.from)
        .filter_map(|it| if let Visitors::Application(id) = it { Some(id) } else { None });
    let grantees =
        clusters().filter(|_| with_acls).flat_map(|it| needs::grants(zone, &it.owner, &it.id)).map(|(id, _)| id);
    let needed =
        || tenants(zone, host).flat_map(|child| needs::of(child)).map(|(owner, need)| need.application_for(owner));
    let applications = clusters().map(|cluster| &cluster.owner).chain(guests).chain(grantees).chain(needed());
    let watched = tenants(zone, host).filter(|child| depends_on_health(zone, child)).filter_map(|child| child.owner());
    (applications.cloned().map(Topic::Application))
        .chain(watched.chain(needed()).cloned().map(Topic::Health))
        .chain([Topic::Zone, Topic::Host(host.clone())])
        .chain(with_acls.then_some(Topic::Servers))
        .collect()
}

/// Whether a node's orders depend on the health of its application's other nodes.
fn depends_on_health(zone: &Zone, node: &Node) -> bool {
    names::follows_own_health(zone, node)
        || ordering::is_new_and_ordered(zone, node)
        || reloading::may_be_due(zone, node)
        || node.cluster().is_some_and(|cluster| initialisation::is_awaited(zone, cluster))
}

fn health_of(node: &Node) -> impl PartialEq {
    (&node.health, node.suspension(), node.want_to_fail, &node.status.version)
}

/// Whether a host's assignment can change without a commit that names its topics. That is so while a quorum is to
/// forget a member, and while a node waits to drain, start or reload, since all depend on the health of other nodes.
pub fn needs_polling(zone: &Zone, host: &Hostname) -> bool {
    let clusters = tenants(zone, host).filter_map(|child| child.cluster()).filter(|it| it.has_forget_hook());
    let is_draining = |child: &Arc<Node>| child.is_retired() && child.cluster().is_some_and(|it| it.has_drain_hook());
    // A node's first report to a server that has just started need not change any record.
    let waits =
        |child: &Arc<Node>| ordering::start_after(zone, child).is_some() || reloading::wait(zone, child).is_some();
    clusters.flat_map(|it| zone.peers(it)).any(|peer| peer.is_lost_voter())
        || tenants(zone, host).any(|child| is_draining(child) || waits(child))
}

fn tenants<'a>(zone: &'a Zone, host: &Hostname) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
    zone.children_of(host).iter().filter(|child| child.node_type == NodeType::Tenant)
}

pub fn of_commit(zone: &Zone, changes: &ChangeSet) -> BTreeSet<Topic> {
    let ChangeSet { nodes, applications, secrets, snapshots, balancers, control, .. } = changes;
    let ids = (applications.iter().map(|change| &change.record().id))
        .chain(secrets.iter().map(|change| &change.record().id.application))
        .chain(balancers.iter().map(|change| &change.record().id.application));
    let mut topics = BTreeSet::from_iter(ids.cloned().map(Topic::Application));
    let saved = snapshots.iter().filter_map(|change| zone.node(&change.record().name.hostname));
    topics.extend(saved.map(|node| host_topic(node)));
    topics.extend(control.as_ref().filter(|change| steers_agents(change)).map(|_| Topic::Zone));
    for change in nodes {
        let versions = || change.before().into_iter().chain(change.after());
        topics.extend(versions().map(|node| host_topic(node)));
        if change.before().map(|it| health_of(it)) != change.after().map(|it| health_of(it)) {
            topics.extend(
                versions().filter(|node| node.is_managed()).filter_map(|node| node.owner().cloned()).map(Topic::Health),
            );
        }
        if change.before().map(|it| visible_to_peers(it)) != change.after().map(|it| visible_to_peers(it)) {
            let affected = versions().chain(zone.children_of(&change.record().hostname));
            topics.extend(affected.filter_map(|node| peer_topic(node)));
        }
    }
    topics
}

fn host_topic(node: &Node) -> Topic {
    Topic::Host(node.parent.as_ref().unwrap_or(&node.hostname).clone())
}

/// The topic of the agents on other hosts that are told of a node.
fn peer_topic(node: &Node) -> Option<Topic> {
    match node.node_type {
        NodeType::Tenant => node.owner().cloned().map(Topic::Application),
        NodeType::Config | NodeType::Proxy => Some(Topic::Servers),
        _ => None,
    }
}

/// What other hosts are told of a node, or of the nodes on it.
fn visible_to_peers(node: &Node) -> impl PartialEq {
    let member = node.allocation.as_ref().filter(|_| !node.is_host());
    let member = member.map(|it| {
        (&it.cluster.owner, &it.cluster.id, it.index, it.group, it.retired.is_some(), it.lost_voter, &it.earlier_needs)
    });
    let state = (!node.is_host()).then(|| (node.state, node.is_managed()));
    let network = (&node.addresses, node.status.has_container_network, acl::is_container(node));
    (
        &node.id,
        &node.parent,
        network,
        &node.account,
        &node.site.failure_domain,
        state,
        member,
        (node.arrival(), node.awaits_relocation(), node.is_yet_to_stop()),
    )
}

fn steers_agents(change: &Change<Control>) -> bool {
    fn steering(control: &Control) -> impl PartialEq {
        (&control.tag, &control.pause, &control.flags, &control.archives, control.firmware_check)
    }
    change.before().is_none_or(|before| steering(before) != steering(change.record()))
}
