//! The DNS names of clusters, roles and nodes, which stay the same while nodes come and go.
//!
//! A cluster is `CLUSTER.INSTANCE.APPLICATION.TENANT.apps.DOMAIN`. A role or a node's index goes before that.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname, Slug};
use zone::{Node, Zone};

use crate::{balancing, initialisation};

/// The domain under which all the names are.
pub fn domain(zone: &Zone) -> String {
    format!("apps.{}", zone.settings().domain)
}

pub(crate) fn of_application(zone: &Zone, id: &ApplicationId) -> String {
    let [tenant, application, instance] = id.parts();
    format!("{instance}.{application}.{tenant}.{}", domain(zone)).to_ascii_lowercase()
}

/// The name of a cluster, or of those of its nodes that have a role.
pub(crate) fn of_cluster(zone: &Zone, id: &ApplicationId, cluster: &ClusterId, role: Option<&Slug>) -> String {
    let role = role.map(|role| format!("{role}.")).unwrap_or_default();
    format!("{role}{}.{}", cluster.as_str().to_ascii_lowercase(), of_application(zone, id))
}

pub(crate) fn of_node(zone: &Zone, node: &Node) -> Option<String> {
    let allocation = node.allocation.as_ref()?;
    Some(format!("{}.{}", allocation.index, of_cluster(zone, &allocation.cluster.owner, &allocation.cluster.id, None)))
}

/// The addresses of a name, which is given in lower case and without the domain. A name that is unknown has no list.
pub fn resolve(zone: &Zone, name: &str) -> Option<Vec<IpAddr>> {
    let parts = Vec::from_iter(name.rsplitn(4, '.'));
    // A resolver may ask for each part of a name in turn, and stops at one that is unknown.
    let &[tenant, application, instance, rest] = parts.as_slice() else { return Some(Vec::new()) };
    let application = zone.application_in_any_case(&ApplicationId::new(tenant, application, instance).ok()?)?;
    let clusters = &application.document.as_ref()?.clusters;
    let cluster = |name: &str| clusters.keys().find(|id| id.as_str().eq_ignore_ascii_case(name));
    let nodes = match (cluster(rest), rest.split_once('.')) {
        (Some(cluster), _) => behind(zone, &application.id, cluster, None),
        (None, Some((index, name))) if let Ok(index) = index.parse::<u32>() => {
            vec![&**zone.holders_of_index(&application.id, cluster(name)?, index).find(|node| node.is_active())?]
        }
        (None, Some((role, name))) => behind(zone, &application.id, cluster(name)?, Some(&role.parse().ok()?)),
        (None, None) => return None,
    };
    Some(addresses(zone, nodes))
}

pub(crate) fn members<'a>(
    zone: &'a Zone,
    id: &ApplicationId,
    cluster: &ClusterId,
) -> impl Iterator<Item = &'a Node> + use<'a> {
    Vec::from_iter(zone.nodes_of_cluster(id, cluster).map(Arc::as_ref).filter(|node| node.is_active())).into_iter()
}

/// The nodes that an endpoint would route to. While a cluster has none, its own name leads to all its nodes, so that they
/// can find each other. It leads nowhere before the cluster's `init` hook has succeeded, so that no client comes first.
fn behind<'a>(zone: &'a Zone, id: &ApplicationId, cluster: &ClusterId, role: Option<&Slug>) -> Vec<&'a Node> {
    let serving = balancing::routable(zone, id, cluster, role);
    let is_initialised = |node: &&Node| node.cluster().is_some_and(|it| !initialisation::is_awaited(zone, it));
    if serving.is_empty() && role.is_none() {
        members(zone, id, cluster).filter(is_initialised).collect()
    } else {
        serving
    }
}

fn addresses<'a>(zone: &Zone, nodes: impl IntoIterator<Item = &'a Node>) -> Vec<IpAddr> {
    nodes.into_iter().flat_map(|node| zone.addresses_of(node).iter().copied()).collect()
}

/// Every change of health is sent to each node whose hosts file follows it, so a larger application's nodes get only
/// the names of its nodes.
const MOST_NODES_WITH_ALL_NAMES: usize = 100;

fn has_hosts_file(node: &Node) -> bool {
    let run = node.cluster().and_then(|cluster| cluster.run.as_ref()).filter(|run| run.is_for_agents());
    let had_needs = node.allocation.as_ref().is_some_and(|allocation| !allocation.earlier_needs.is_empty());
    node.is_active() && run.is_some_and(|run| run.image.is_some() || !run.needs.is_empty() || had_needs)
}

/// Whether a node's hosts file has the names of its own application's clusters and roles.
pub(crate) fn follows_own_health(zone: &Zone, node: &Node) -> bool {
    let is_small = |owner| zone.nodes_of(owner).filter(|it| it.is_active()).nth(MOST_NODES_WITH_ALL_NAMES).is_none();
    has_hosts_file(node) && node.owner().is_some_and(is_small)
}

/// The names in a node's hosts file: those of its own application, and those of the clusters that it needs.
pub(crate) fn known_to<'a>(
    zone: &'a Zone,
    node: &'a Node,
    needed: impl Iterator<Item = (&'a ApplicationId, &'a ClusterId)>,
) -> BTreeMap<Hostname, Vec<IpAddr>> {
    let Some(owner) = node.owner().filter(|_| has_hosts_file(node)) else { return BTreeMap::new() };
    let own = BTreeSet::from_iter(zone.nodes_of(owner).filter_map(|it| Some((owner, &it.cluster()?.id))));
    let needed = BTreeSet::from_iter(needed);
    let has_all_names = follows_own_health(zone, node);
    let mut names = Vec::new();
    for key @ &(id, cluster) in own.union(&needed) {
        let members = || members(zone, id, cluster);
        names.extend(members().filter_map(|member| Some((of_node(zone, member)?, addresses(zone, [member])))));
        let roles = BTreeSet::from_iter(members().map(|member| member.health.as_ref()?.role.as_ref()).chain([None]));
        for role in roles.into_iter().filter(|_| has_all_names || needed.contains(key)) {
            names.push((of_cluster(zone, id, cluster, role), addresses(zone, behind(zone, id, cluster, role))));
        }
    }
    names.retain(|(_, addresses)| !addresses.is_empty());
    names.into_iter().filter_map(|(name, addresses)| Some((name.parse().ok()?, addresses))).collect()
}
