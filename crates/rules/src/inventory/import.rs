//! Making a zone from the node list of another. The list has no documents, so each is derived from its nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, ClusterType, EventKind, Hostname, NodeType, Range, State, Timestamp, Version};
use zone::{Application, ClusterRequest, ClusterSpec, Document, Draft, Malformed, Node, Records, Settings, Size, Zone};

use super::derive::request_of;
use crate::infrastructure;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    #[error("{0} is listed twice; list each hostname once")]
    ListedTwice(Hostname),
    #[error("{hostname}: {problem}")]
    Malformed { hostname: Hostname, problem: Malformed },
    #[error(
        "{hostname} belongs to {owner}, but that tenant is the zone's own; set zone.infrastructure_tenant to another"
    )]
    Infrastructure { hostname: Hostname, owner: ApplicationId },
}

/// Builds a zone from nodes that it takes one at a time, in any order.
pub struct Importer {
    settings: Arc<Settings>,
    nodes: BTreeMap<Hostname, Arc<Node>>,
    /// The versions of each cluster that have been seen, so that its nodes can share them.
    clusters: BTreeMap<(ApplicationId, ClusterId), Vec<Arc<ClusterSpec>>>,
}

impl Importer {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, nodes: BTreeMap::new(), clusters: BTreeMap::new() }
    }

    pub fn add(&mut self, mut node: Node) -> Result<(), ImportError> {
        let hostname = node.hostname.clone();
        if let Some(allocation) = &mut node.allocation {
            let listed = &allocation.cluster;
            let cluster = match infrastructure::specification(&self.settings, node.node_type, listed.version.clone()) {
                // Whatever the other zone called its infrastructure applications, their nodes join this zone's.
                Some(own) => Arc::new(own),
                None if listed.owner.belongs_to(&self.settings.infrastructure_tenant) => {
                    return Err(ImportError::Infrastructure { hostname, owner: listed.owner.clone() });
                }
                None => listed.clone(),
            };
            allocation.cluster = self.shared(cluster);
        }
        node.provenance = zone::Provenance::from_history(&node.history, node.state);
        if let Some(stage) = zone::Dropping::from_reports(&node.status.reports) {
            node.status.dropping = Some(stage);
        }
        let data = node.presumed_data();
        node.allocation.iter_mut().for_each(|allocation| allocation.data = data);
        node.check(&self.settings).map_err(|problem| ImportError::Malformed { hostname: hostname.clone(), problem })?;
        match self.nodes.insert(hostname.clone(), Arc::new(node)) {
            Some(_) => Err(ImportError::ListedTwice(hostname)),
            None => Ok(()),
        }
    }

    fn shared(&mut self, cluster: Arc<ClusterSpec>) -> Arc<ClusterSpec> {
        const VERSIONS_WORTH_KEEPING: usize = 8;
        let seen = self.clusters.entry((cluster.owner.clone(), cluster.id.clone())).or_default();
        let known = seen.iter().find(|&known| *known == cluster).cloned();
        if known.is_none() && seen.len() < VERSIONS_WORTH_KEEPING {
            seen.push(cluster.clone());
        }
        known.unwrap_or(cluster)
    }

    pub fn finish(self, now: Timestamp) -> Zone {
        let listed = Zone::new(self.settings, Records { nodes: self.nodes, ..Records::default() });
        let mut draft = Draft::new(&listed, now, Default::default());
        for node in listed.nodes() {
            restore_unlisted(&mut draft, node);
        }
        let mut owners: Vec<_> = self.clusters.into_keys().map(|(owner, _)| owner).collect();
        owners.dedup();
        for application in owners.iter().filter_map(|owner| application_of(&draft, owner, now)).collect::<Vec<_>>() {
            draft.put_application(application);
        }
        for &node_type in NodeType::ALL.iter().filter(|it| !matches!(it, NodeType::Tenant | NodeType::Proxy)) {
            let wanted = listed.nodes_in(State::Active, node_type).filter_map(|node| Some(&node.cluster()?.version));
            if let Some(version) = wanted.max() {
                set_target(&mut draft, &listed, node_type, version);
            }
        }
        draft.control_mut().identity = Some(listed.settings().identity());
        // The other zone may still be running, so nothing is destroyed here until an operator says that it may be.
        draft.control_mut().pause =
            Some(zone::Pause { since: now, reason: "it was imported".into(), is_after_restore: false });
        draft.finish().0.started_at(now)
    }
}

/// Sets a type's target version, and gives it to all members. The list may be from the middle of an upgrade, but in
/// this zone the members of an infrastructure application move together.
fn set_target(draft: &mut Draft, listed: &Zone, node_type: NodeType, version: &Version) {
    draft.control_mut().target_versions.insert(node_type, version.clone());
    let Some(cluster) = infrastructure::cluster_of(listed, node_type, version.clone()) else { return };
    for member in listed.nodes_in(State::Active, node_type).filter(|member| member.cluster() != Some(&cluster)) {
        let mut member = Node::clone(member);
        member.allocation.iter_mut().for_each(|allocation| allocation.cluster = cluster.clone());
        draft.put(member);
    }
}

/// Works out what the list does not show of a tenant node, from its host.
fn restore_unlisted(draft: &mut Draft, node: &Node) {
    let Some(host) = draft.host_of(node).filter(|_| node.node_type == NodeType::Tenant) else { return };
    let shares_address = host.site.pool.addresses.is_empty() && node.addresses == host.addresses;
    let shares_address = shares_address && !draft.settings().require_addresses;
    let is_exclusive = node.owner().is_some() && host.site.exclusive_to.as_ref() == node.owner();
    if !shares_address && !is_exclusive {
        return;
    }
    let mut node = node.clone();
    if shares_address {
        node.addresses.clear();
    }
    if let Some(allocation) = node.allocation.as_mut().filter(|_| is_exclusive) {
        Arc::make_mut(&mut allocation.cluster).exclusive = true;
    }
    draft.put(node);
}

/// The record of an application that has active nodes and is deployed from a document.
fn application_of(zone: &Zone, id: &ApplicationId, now: Timestamp) -> Option<Application> {
    let settings = zone.settings();
    let active: Vec<&Node> = zone.nodes_of(id).map(Arc::as_ref).filter(|node| node.is_active()).collect();
    let first = active.first()?;
    let mut document = Document::default();
    match first.node_type {
        NodeType::Tenant => {
            document.account = settings.cloud.enclave(first.account.as_ref()).cloned();
            let cluster_of = |node: &Node| node.cluster().map(|cluster| cluster.id.clone());
            let clusters = active.chunk_by(|a, b| cluster_of(a) == cluster_of(b));
            document.clusters.extend(clusters.filter_map(|nodes| {
                cluster_of(nodes.first()?).zip(request_of(settings, nodes, &not_replaced(zone, nodes)).map(Box::new))
            }));
        }
        NodeType::Proxy => {
            let cluster = first.cluster()?;
            let mut request = ClusterRequest::new(ClusterType::Container, Size::default().into());
            request.version = cluster.version.clone();
            request.size.groups = Range::exactly(1);
            document.clusters.insert(cluster.id.clone(), request.into());
        }
        _ => return None,
    }
    let mut application = Application::new(id.clone());
    for (cluster, request) in document.clusters.iter().filter(|(_, request)| request.size.nodes.max() > 0) {
        application.clusters.entry(cluster.clone()).or_default().record_size(request.size.min(), now);
    }
    Some(Application { document: Some(Arc::new(document)), ..application })
}

/// The nodes that were taken out of a cluster after its newest member joined.
fn not_replaced<'a>(zone: &'a Zone, active: &[&'a Node]) -> Vec<&'a Node> {
    let at = |node: &Node, kind| node.history.last(kind).map(|event| event.at);
    let last_joined = active.iter().filter_map(|node| at(node, EventKind::Activated)).max();
    let is_lost = |node: &&Node| {
        let left = [EventKind::Deactivated, EventKind::Deallocated, EventKind::Retired].map(|kind| at(node, kind));
        let was_serving = left.into_iter().all(|left| left < at(node, EventKind::Activated));
        match node.state {
            State::Failed => was_serving && at(node, EventKind::Failed) > last_joined,
            State::Parked => was_serving && at(node, EventKind::Parked) > last_joined,
            _ => false,
        }
    };
    let Some(cluster) = active.first().and_then(|node| node.cluster()) else { return Vec::new() };
    zone.nodes_of_cluster(&cluster.owner, &cluster.id).map(Arc::as_ref).filter(is_lost).collect()
}
