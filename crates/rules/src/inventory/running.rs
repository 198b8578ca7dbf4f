//! Taking over nodes that are running already, where they are.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use types::{
    Agent, ApplicationId, Architecture, ClusterId, ClusterType, DiskSpeed, EventKind, Hostname, NodeType, State,
    Version,
};
use zone::{Allocation, Amounts, ClusterSpec, Draft, Hardware, Node, Resources, Size, Slot, Tenancy, Zone};

use super::derive::request_of;
use super::{EntryError, EntryProblem};
use crate::deployment::{check_cluster, claim_host};
use crate::lifecycle;
use crate::lifecycle::NodeError;
use crate::state_change::enter;

/// What a table says of one node.
#[derive(Debug, Clone)]
pub struct RunningNode {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub cluster_type: ClusterType,
    pub host: Hostname,
    /// The node's resources. An amount of zero gets the zone's default.
    pub amounts: Amounts,
    pub group: u32,
    /// The node's index, which by default is the lowest free one.
    pub index: Option<u32>,
    /// The node's hostname, which by default comes from the host's pool.
    pub hostname: Option<Hostname>,
    pub addresses: Option<Vec<IpAddr>>,
    pub version: Version,
}

/// Records the nodes as active, and gives their applications documents that ask for just these nodes. A node that is on
/// record already is left alone, so adopting the same table twice changes nothing.
pub fn adopt(draft: &mut Draft, nodes: &[RunningNode], agent: Agent) -> Result<(), EntryError> {
    check_spellings(draft, nodes)?;
    let mut entries: Vec<_> = nodes.iter().enumerate().collect();
    // Stated indices go first, so that none of them is given away.
    entries.sort_by_key(|(_, node)| node.index.is_none());
    let mut listed = BTreeSet::new();
    let mut grown = BTreeMap::new();
    let mut indices = BTreeMap::new();
    for (position, node) in entries {
        if !listed.insert((&node.application, &node.cluster, &node.host)) {
            let RunningNode { host, application, cluster, .. } = node.clone();
            return Err(EntryProblem::SharedHost { host, application, cluster }.at(position));
        }
        let next_index = indices.entry((&node.application, &node.cluster)).or_insert_with(|| node.first_index(draft));
        if node.adopt(draft, agent, next_index).map_err(|problem| problem.at(position))? {
            grown.entry((&node.application, &node.cluster)).or_insert(position);
        }
    }
    if !draft.settings().cloud.host_sharing {
        nodes.iter().for_each(|node| claim_if_unshared(draft, &node.host));
    }
    grown.into_iter().try_for_each(|((application, cluster), position)| {
        document(draft, application, cluster).map_err(|problem| problem.at(position))
    })
}

/// Refuses a new application or cluster whose name differs from another's only in letter case.
fn check_spellings(zone: &Zone, nodes: &[RunningNode]) -> Result<(), EntryError> {
    if nodes.is_empty() {
        return Ok(());
    }
    let name = |id: &ApplicationId, cluster: &ClusterId| format!("{id} {cluster}");
    let mut known = BTreeSet::new();
    for application in zone.applications() {
        let clusters = application.accepted_document().into_iter().flat_map(|document| document.clusters.keys());
        known.extend(clusters.map(|cluster| name(&application.id, cluster)).chain([application.id.to_string()]));
    }
    let mut spellings: BTreeMap<_, _> = known.iter().map(|name| (name.to_ascii_lowercase(), name.clone())).collect();
    for (position, node) in nodes.iter().enumerate() {
        for given in [node.application.to_string(), name(&node.application, &node.cluster)] {
            let first = spellings.entry(given.to_ascii_lowercase()).or_insert_with(|| given.clone());
            if *first != given && !known.contains(&given) {
                return Err(EntryProblem::OtherCase { given, known: first.clone() }.at(position));
            }
        }
    }
    Ok(())
}

impl RunningNode {
    /// The index at which the search for a free index begins. A cluster in which the zone has placed nodes has none,
    /// since an older table would put back nodes that have since moved.
    fn first_index(&self, zone: &Zone) -> Option<u32> {
        let mut nodes = zone.nodes_of_cluster(&self.application, &self.cluster);
        nodes.all(|node| node.history.last(EventKind::Reserved).is_none()).then_some(0)
    }

    /// Records the node, and returns whether it was new.
    fn adopt(&self, draft: &mut Draft, agent: Agent, next_index: &mut Option<u32>) -> Result<bool, EntryProblem> {
        if self.application.belongs_to(&draft.settings().infrastructure_tenant) {
            return Err(EntryProblem::Infrastructure(self.application.clone()));
        }
        let offer = draft.offer(&self.host).ok_or_else(|| EntryProblem::NoSuchHost(self.host.clone()))?;
        let host = offer.host.clone();
        let Self { application, cluster, .. } = self.clone();
        let is_ours =
            |node: &Arc<Node>| node.cluster().is_some_and(|it| (&it.owner, &it.id) == (&application, &cluster));
        if draft.children_of(&self.host).iter().any(is_ours) {
            return Ok(false);
        }
        let Some(next_index) = next_index else { return Err(EntryProblem::Outdated { application, cluster }) };
        if !host.is_active() {
            return Err(EntryProblem::HostNotActive(host));
        }
        let is_kept_for_other = match &offer.tenancy {
            Tenancy::Application(owner) => *owner != application,
            Tenancy::Tenant(tenant) => !application.belongs_to(tenant),
            _ => false,
        };
        if is_kept_for_other {
            return Err(EntryProblem::HostKept(self.host.clone()));
        }
        let cluster = self.specification(draft, &host)?;
        let Slot { hostname, addresses } = self.slot(draft, &host)?;
        if let Some(other) = draft.node(&hostname) {
            return Err(NodeError::Exists { hostname, state: other.state }.into());
        }
        let resources = Resources::new(cluster.requested.amounts, host.resources.hardware.clone());
        let mut node = Node {
            id: draft.new_node_id(),
            parent: Some(self.host.clone()),
            addresses,
            account: host.account.clone(),
            allocation: Some(Allocation::new(cluster, self.group, self.free_index(draft, next_index)?)),
            ..Node::new(hostname, NodeType::Tenant, resources)
        };
        let copies = node.cluster().and_then(|cluster| draft.wanted_copies(cluster)).unwrap_or(types::Copies::All);
        crate::data::join(draft, &mut node, copies, 0);
        // The node runs already, on data that no agent has made.
        node.holding_mut().into_iter().for_each(|holding| holding.folder = types::Folder::External);
        enter(&mut node, State::Active, agent, draft.now(), "");
        draft.check_new_addresses(&node).map_err(NodeError::from)?;
        lifecycle::save(draft, node)?;
        EntryProblem::check_room(draft, &host).map(|()| true)
    }

    /// The cluster as its other nodes have it, with which this node must agree.
    fn specification(&self, zone: &Zone, host: &Node) -> Result<Arc<ClusterSpec>, EntryProblem> {
        let defaults = zone.settings().defaults.of(&self.cluster, self.cluster_type, false, Default::default());
        let amounts = self.amounts.or(defaults);
        let peer = zone.nodes_of_cluster(&self.application, &self.cluster).find(|node| node.is_serving());
        if let Some((peer, allocation)) = peer.and_then(|peer| Some((peer, peer.allocation.as_ref()?))) {
            let unlike = |what| Err(EntryProblem::UnlikePeers { what, peer: peer.clone() });
            return match &allocation.cluster {
                cluster if cluster.cluster_type != self.cluster_type => unlike("type"),
                cluster if cluster.requested.amounts != self.amounts.or(cluster.requested.amounts) => unlike("size"),
                cluster => Ok(cluster.clone()),
            };
        }
        // Nothing is known of what was wanted, so any hardware on which the node is found will do.
        let mut hardware = Hardware { disk_speed: DiskSpeed::Any, ..Hardware::default() };
        if self.cluster_type == ClusterType::Admin && zone.settings().defaults.admin_architecture != Architecture::Any {
            // For an admin cluster, `any` would mean the zone's choice.
            hardware.architecture = host.resources.hardware.architecture;
        }
        Ok(Arc::new(ClusterSpec {
            owner: self.application.clone(),
            id: self.cluster.clone(),
            cluster_type: self.cluster_type,
            version: self.version.clone(),
            exclusive: false,
            stateful: self.cluster_type.is_content(),
            requested: Resources::new(amounts, hardware),
            run: None,
            disruption: Default::default(),
        }))
    }

    /// The stated name and addresses. Whatever is not stated comes from the matching slot of the host's pool.
    fn slot(&self, zone: &Zone, host: &Node) -> Result<Slot, EntryProblem> {
        let goes_with = |slot: &Slot| {
            Some(&slot.hostname) == self.hostname.as_ref()
                || self.addresses.iter().flatten().any(|address| slot.addresses.contains(address))
        };
        let paired = host.site.pool.size().and_then(|_| zone.free_slots(host).find(goes_with));
        let slot = paired.or_else(|| zone.free_slots(host).next());
        let hostname = self.hostname.clone().or_else(|| Some(slot.as_ref()?.hostname.clone()));
        // A node on the address of a host without a pool follows that address.
        let is_own = |stated: &&[IpAddr]| !(host.site.pool.addresses.is_empty() && **stated == *host.addresses);
        let addresses = self.addresses.as_deref().filter(is_own).map(Into::into).or_else(|| Some(slot?.addresses));
        let slot = hostname.zip(addresses).map(|(hostname, addresses)| Slot { hostname, addresses });
        slot.ok_or_else(|| EntryProblem::NoSlot(self.host.clone()))
    }

    fn free_index(&self, zone: &Zone, next: &mut u32) -> Result<u32, EntryProblem> {
        let holder = |index| zone.holders_of_index(&self.application, &self.cluster, index).next();
        *next = (*next..u32::MAX).find(|&index| holder(index).is_none()).unwrap_or(u32::MAX);
        let index = self.index.unwrap_or(*next);
        holder(index).map_or(Ok(index), |node| Err(EntryProblem::IndexTaken { index, holder: node.hostname.clone() }))
    }
}

/// Marks a host for the one application on it. Where hosts are not shared, a deployment retires any node whose host is
/// not marked for its application.
fn claim_if_unshared(draft: &mut Draft, host: &Hostname) {
    let children = draft.children_of(host);
    let is_sole_owner = |first: &&Arc<Node>| children.iter().all(|child| child.owner() == first.owner());
    if let Some(node) = children.first().filter(is_sole_owner).cloned() {
        claim_host(draft, &node);
    }
}

/// Makes an application's document ask for the nodes that one of its clusters now has. The rest of the document stays.
fn document(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId) -> Result<(), EntryProblem> {
    let serving: Vec<&Node> =
        draft.nodes_of_cluster(id, cluster).map(Arc::as_ref).filter(|it| it.is_serving()).collect();
    let Some(derived) = request_of(draft.settings(), &serving, &[]) else { return Ok(()) };
    let Some(size) = Size::of(serving.iter().copied()) else { return Ok(()) };
    let mut groups = BTreeMap::<u32, u32>::new();
    serving.iter().filter_map(|node| node.allocation.as_ref()).for_each(|it| *groups.entry(it.group).or_default() += 1);
    if groups.iter().any(|(&group, &nodes)| group >= size.groups || nodes * size.groups != size.nodes) {
        return Err(EntryProblem::Groups { application: id.clone(), cluster: cluster.clone() });
    }
    let mut application = draft.application_or_new(id);
    // A pending deployment is made anew from its own document, which knows nothing of these nodes.
    if application.pending.is_some() {
        return Err(EntryProblem::Waiting(id.clone()));
    }
    let mut document = application.document.take().map(Arc::unwrap_or_clone).unwrap_or_default();
    let request = document.clusters.entry(cluster.clone()).or_insert_with(|| derived.clone().into());
    if !request.size.nodes.contains(size.nodes) || !request.size.groups.contains(size.groups) {
        request.size.nodes = derived.size.nodes;
        request.size.groups = derived.size.groups;
    }
    let request = request.clone();
    check_cluster(draft, &document, &request).map_err(|problem| EntryProblem::Undeployable {
        application: id.clone(),
        cluster: cluster.clone(),
        problem,
    })?;
    application.clusters.entry(cluster.clone()).or_default().record_size(size, draft.now());
    application.document = Some(Arc::new(document));
    // A prepared deployment knows nothing of these nodes, and would drop them.
    application.prepared = None;
    draft.put_application(application);
    Ok(())
}
