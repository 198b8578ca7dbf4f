//! The zone, and the questions that it answers without a scan.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::{
    ApplicationId, BalancerId, ClusterId, Copies, FailureDomain, FlavorName, Hostname, MachineId, NodeType, Quantity,
    Slug, SnapshotId, Span, State, Tenant, Timestamp, Uptime, Version,
};

use crate::changes::Revision;
use crate::index::Indexes;
use crate::{
    Amounts, Application, Balancer, CapacityIndex, ClusterRequest, ClusterSpec, Control, Decision, HostClass, Memory,
    Node, Offer, Resources, Secret, SecretId, Settings, Size, Snapshot, SnapshotName, Tenancy,
};

/// A zone at one revision. A clone shares everything with its original.
///
/// Whatever is listed comes in a fixed order, by name unless said otherwise, so that a decision never depends on how
/// the zone came to be.
#[derive(Clone)]
pub struct Zone {
    pub(crate) settings: Arc<Settings>,
    pub(crate) revision: Revision,
    pub(crate) stored_uptime: Uptime,
    pub(crate) nodes: OrdMap<Hostname, Arc<Node>>,
    pub(crate) applications: OrdMap<ApplicationId, Arc<Application>>,
    pub(crate) secrets: OrdMap<SecretId, Arc<Secret>>,
    pub(crate) snapshots: OrdMap<SnapshotName, Arc<Snapshot>>,
    pub(crate) balancers: OrdMap<BalancerId, Arc<Balancer>>,
    pub(crate) control: Arc<Control>,
    pub(crate) indexes: Indexes,
    /// The applications that wait for hosts, or have a cluster which is changing step by step.
    pub(crate) unfinished: OrdSet<ApplicationId>,
    /// The applications whose ids have capital letters, which a DNS name does not show.
    pub(crate) capitalised: OrdSet<ApplicationId>,
    pub(crate) memory: Memory,
}

/// All that a zone stores, without indexes: the form in which it is loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Records {
    pub revision: Revision,
    pub uptime: Uptime,
    pub nodes: BTreeMap<Hostname, Arc<Node>>,
    pub applications: BTreeMap<ApplicationId, Arc<Application>>,
    pub secrets: BTreeMap<SecretId, Arc<Secret>>,
    pub snapshots: BTreeMap<SnapshotName, Arc<Snapshot>>,
    pub balancers: BTreeMap<BalancerId, Arc<Balancer>>,
    pub control: Arc<Control>,
}

impl Zone {
    pub fn new(settings: Arc<Settings>, records: Records) -> Self {
        let Records { revision, uptime, nodes, applications, secrets, snapshots, balancers, control } = records;
        let nodes: OrdMap<_, _> = nodes.into_iter().collect();
        let indexes = Indexes::of(&nodes);
        let unfinished = applications.values().filter(|it| it.is_unfinished()).map(|it| it.id.clone()).collect();
        let capitalised = applications.keys().filter(|id| id.has_capitals()).cloned().collect();
        Self {
            capitalised,
            settings,
            revision,
            stored_uptime: uptime,
            nodes,
            applications: applications.into_iter().collect(),
            secrets: secrets.into_iter().collect(),
            snapshots: snapshots.into_iter().collect(),
            balancers: balancers.into_iter().collect(),
            control,
            indexes,
            unfinished,
            memory: Memory::default(),
        }
    }

    /// The zone as it is known to a server that has just started.
    pub fn started_at(self, now: Timestamp) -> Self {
        let mut memory = Memory::new(now, self.nodes().map(Arc::as_ref));
        memory.started_uptime = self.stored_uptime;
        memory.started_revision = self.revision;
        Self { memory, ..self }
    }

    /// When every node that is up has had the time to find the server since it started. Until then little is known, so
    /// nothing is failed or given back.
    pub fn informed_at(&self) -> Timestamp {
        let spans = [self.settings.timing.grace, self.settings.timing.silence];
        self.memory.started + spans.into_iter().filter_map(Span::duration).max().unwrap_or_default()
    }

    /// Extends the time for which a host's last report counts. That changes no record, and so needs no draft.
    pub fn renew_contact(&mut self, host: Hostname, until: Timestamp) {
        self.memory.contacts.renew(host, until);
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn records(&self) -> Records {
        Records {
            revision: self.revision,
            uptime: self.stored_uptime,
            nodes: self.nodes().map(|it| (it.hostname.clone(), it.clone())).collect(),
            applications: self.applications().map(|it| (it.id.clone(), it.clone())).collect(),
            secrets: self.secrets().map(|it| (it.id.clone(), it.clone())).collect(),
            snapshots: self.snapshots().map(|it| (it.name.clone(), it.clone())).collect(),
            balancers: self.balancers().map(|it| (it.id.clone(), it.clone())).collect(),
            control: self.control.clone(),
        }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The elections of a cluster that has a `primary` table, once they have begun.
    pub fn election(&self, cluster: &ClusterSpec) -> Option<&Arc<crate::Election>> {
        cluster.primary()?;
        self.application(&cluster.owner)?.clusters.get(&cluster.id)?.election.as_ref()
    }

    /// The number that a restore raises, after which revisions are counted anew.
    pub fn epoch(&self) -> u32 {
        self.control().tag.as_ref().map_or(0, |tag| tag.epoch)
    }

    pub fn control(&self) -> &Arc<Control> {
        &self.control
    }

    pub fn node(&self, hostname: &Hostname) -> Option<&Arc<Node>> {
        self.nodes.get(hostname)
    }

    /// Every node, hosts included.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Arc<Node>> {
        self.nodes.values()
    }

    pub fn host_of(&self, node: &Node) -> Option<&Arc<Node>> {
        self.node(node.parent.as_ref()?)
    }

    pub fn children_of(&self, host: &Hostname) -> &[Arc<Node>] {
        self.indexes.families.children_of(host)
    }

    /// The nodes of one type in one state. Only active tenant nodes, which are most of the zone, take a scan.
    pub fn nodes_in(&self, state: State, node_type: NodeType) -> Box<dyn Iterator<Item = &Arc<Node>> + '_> {
        self.nodes_after(state, node_type, None)
    }

    /// The nodes of one type in one state whose names come after a hostname.
    pub fn nodes_after(
        &self,
        state: State,
        node_type: NodeType,
        after: Option<&Hostname>,
    ) -> Box<dyn Iterator<Item = &Arc<Node>> + '_> {
        let range = (after.cloned().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let is_one = move |node: &&Arc<Node>| node.state == state && node.node_type == node_type;
        match self.indexes.states.listed(state, node_type, range.clone()) {
            Some(hostnames) => Box::new(self.named(hostnames)),
            None => Box::new(self.nodes.range(range).map(|(_, node)| node).filter(is_one)),
        }
    }

    /// The nodes of one type, by state.
    pub fn nodes_of_type(&self, node_type: NodeType) -> impl Iterator<Item = &Arc<Node>> {
        State::ALL.iter().flat_map(move |&state| self.nodes_in(state, node_type))
    }

    pub fn count(&self, state: State, node_type: NodeType) -> usize {
        self.indexes.states.count(state, node_type)
    }

    /// The nodes that are on their way out, or that someone wants out: retired, removable, or flagged to retire, fail
    /// or move.
    pub fn marked_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.named(self.indexes.marked.iter())
    }

    /// The active members of a type's infrastructure application that do not have this version.
    pub fn members_without<'a>(
        &'a self,
        node_type: NodeType,
        version: &Version,
    ) -> impl Iterator<Item = &'a Arc<Node>> {
        let groups = self.indexes.versions.iter();
        let others = groups.filter(move |((of_type, other), _)| *of_type == node_type && other != version);
        self.named(others.flat_map(|(_, members)| members))
    }

    /// The active nodes of a type that are down.
    pub fn down_nodes(&self, node_type: NodeType) -> impl ExactSizeIterator<Item = &Hostname> {
        self.indexes.unhealthy.down.of(node_type)
    }

    /// The number of active tenant nodes that are down through the fault of a release or of their agent.
    pub fn blameless_count(&self) -> usize {
        self.indexes.unhealthy.blameless.of(NodeType::Tenant).len()
    }

    /// The active nodes of a type that are down or suspended.
    pub fn absent_nodes(&self, node_type: NodeType) -> impl ExactSizeIterator<Item = &Hostname> {
        self.indexes.unhealthy.absent.of(node_type)
    }

    /// The active nodes that have a failure report.
    pub fn broken_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.named(NodeType::ALL.iter().flat_map(|&node_type| self.indexes.unhealthy.broken.of(node_type)))
    }

    /// The active nodes of managed clusters that have never reported.
    pub fn unreported_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.named(self.indexes.unhealthy.unreported.of(NodeType::Tenant))
    }

    /// The application whose id, in lower case, is this one.
    pub fn application_in_any_case(&self, lower: &ApplicationId) -> Option<&Arc<Application>> {
        let is_alike = |id: &&ApplicationId| id.as_str().eq_ignore_ascii_case(lower.as_str());
        self.application(lower).or_else(|| self.application(self.capitalised.iter().find(is_alike)?))
    }

    pub fn unfinished_applications(&self) -> impl Iterator<Item = &ApplicationId> {
        self.unfinished.iter()
    }

    /// The nodes of one cluster, in any state, by index.
    pub fn peers<'a>(&'a self, cluster: &'a ClusterSpec) -> impl Iterator<Item = &'a Arc<Node>> {
        let named = self.nodes_of_cluster(&cluster.owner, &cluster.id);
        named.filter(|node| node.cluster().is_some_and(|other| other.is_same_cluster(cluster)))
    }

    /// The nodes that have left a cluster, and whose data may be deleted if the cluster goes on without a loss.
    pub fn replaced_holders<'a>(&'a self, cluster: &ClusterSpec) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.indexes.replaced.of_cluster(&cluster.owner, &cluster.id, 0..=u32::MAX)
    }

    /// The nodes of a cluster that the zone has stopped confirming, and whose leases may not have run out yet.
    pub fn leased_peers<'a>(&'a self, cluster: &ClusterSpec) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.indexes.leased.of_cluster(&cluster.owner, &cluster.id, 0..=u32::MAX)
    }

    /// What the document in force asks of a cluster, and the size that the cluster was last given, unless it is gone.
    pub fn in_force(&self, cluster: &ClusterSpec) -> Option<(&ClusterRequest, &Size)> {
        let application = self.application(&cluster.owner)?;
        let request = application.document.as_ref()?.clusters.get(&cluster.id)?;
        let size = application.clusters.get(&cluster.id)?.size()?;
        request.cluster_type.continues(cluster.cluster_type).then_some((request, size))
    }

    /// The number of nodes that a cluster was last given, unless it is gone.
    pub fn wanted_nodes(&self, cluster: &ClusterSpec) -> Option<u32> {
        self.in_force(cluster).map(|(_, size)| size.nodes)
    }

    /// The `copies` of a cluster by the document in force, unless the cluster is gone.
    pub fn wanted_copies(&self, cluster: &ClusterSpec) -> Option<Copies> {
        self.in_force(cluster).map(|(request, size)| request.copies(size))
    }

    /// Whether the zone was brought back from a copy, and has not been resumed.
    pub fn is_restored(&self) -> bool {
        self.control.pause.as_ref().is_some_and(|pause| pause.is_after_restore)
    }

    /// What autoscaling last made of a cluster.
    pub fn decision(&self, application: &ApplicationId, cluster: &ClusterId) -> Option<&Arc<Decision>> {
        let stored = self.application(application)?.clusters.get(cluster)?.decision.as_ref();
        self.memory.scaling(application, cluster).and_then(|state| state.decision.as_ref()).or(stored)
    }

    /// What a node can really use, once its host has taken its own.
    pub fn real_resources(&self, node: &Node) -> Resources {
        let cloud = &self.settings.cloud;
        let mut real = node.resources.clone();
        if cloud.overhead != Amounts::default() {
            let host = self.host_of(node).map_or(real.amounts, |host| host.resources.amounts);
            real.amounts = cloud.real(real.amounts, host);
        }
        real
    }

    /// What a host has left, its children in every state counted.
    pub fn room_on(&self, host: &Node) -> Amounts {
        host.resources.amounts - self.children_of(&host.hostname).iter().map(|child| child.resources.amounts).sum()
    }

    pub fn application(&self, id: &ApplicationId) -> Option<&Arc<Application>> {
        self.applications.get(id)
    }

    /// A copy of an application's record to change, or a new record.
    pub fn application_or_new(&self, id: &ApplicationId) -> Application {
        self.application(id).map_or_else(|| Application::new(id.clone()), |it| Application::clone(it))
    }

    pub fn applications(&self) -> impl ExactSizeIterator<Item = &Arc<Application>> {
        self.applications.values()
    }

    pub fn applications_after(&self, id: Option<ApplicationId>) -> impl Iterator<Item = &Arc<Application>> {
        let range = (id.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        self.applications.range(range).map(|(_, application)| application)
    }

    pub fn applications_of<'a>(&'a self, tenant: &'a Tenant) -> impl Iterator<Item = &'a Arc<Application>> {
        let from_first = self.applications.range(ApplicationId::before_all_of(tenant)..);
        from_first.map(|(_, application)| application).take_while(|application| application.id.belongs_to(tenant))
    }

    pub fn secret(&self, application: &ApplicationId, name: &Slug) -> Option<&Arc<Secret>> {
        self.secrets.get(&SecretId { application: application.clone(), name: name.clone() })
    }

    pub fn secrets_of<'a>(&'a self, application: &'a ApplicationId) -> impl Iterator<Item = &'a Arc<Secret>> {
        let first = SecretId { application: application.clone(), name: Slug::fixed("") };
        self.secrets.range(first..).map(|(_, secret)| secret).take_while(move |it| it.id.application == *application)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Arc<Secret>> {
        self.secrets.values()
    }

    pub fn snapshot(&self, name: &SnapshotName) -> Option<&Arc<Snapshot>> {
        self.snapshots.get(name)
    }

    /// The snapshot that a node's agent last worked on, or is to work on.
    pub fn current_snapshot(&self, node: &Node) -> Option<&Arc<Snapshot>> {
        self.snapshot(&SnapshotName { id: node.status.snapshot.clone()?, hostname: node.hostname.clone() })
    }

    pub fn snapshots_of<'a>(&'a self, hostname: &'a Hostname) -> impl Iterator<Item = &'a Arc<Snapshot>> {
        let first = SnapshotName { hostname: hostname.clone(), id: SnapshotId::fixed("") };
        self.snapshots.range(first..).map(|(_, it)| it).take_while(move |it| it.name.hostname == *hostname)
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &Arc<Snapshot>> {
        self.snapshots.values()
    }

    pub fn balancer(&self, id: &BalancerId) -> Option<&Arc<Balancer>> {
        self.balancers.get(id)
    }

    pub fn balancers(&self) -> impl Iterator<Item = &Arc<Balancer>> {
        self.balancers.values()
    }

    /// The load balancers of this application, and of all applications that sort after it.
    pub fn balancers_from(&self, application: ApplicationId) -> impl Iterator<Item = &Arc<Balancer>> {
        self.balancers.range(BalancerId { application, name: ClusterId::fixed("") }..).map(|(_, balancer)| balancer)
    }

    pub fn balancers_of<'a>(&'a self, application: &'a ApplicationId) -> impl Iterator<Item = &'a Arc<Balancer>> {
        self.balancers_from(application.clone()).take_while(move |it| it.id.application == *application)
    }

    /// The nodes that an application owns, in any state, by cluster and index.
    pub fn nodes_of<'a>(&'a self, owner: &ApplicationId) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.indexes.members.of(owner)
    }

    /// The nodes of the clusters with one name, in any state, by index.
    pub fn nodes_of_cluster<'a>(
        &'a self,
        owner: &ApplicationId,
        cluster: &ClusterId,
    ) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.indexes.members.of_cluster(owner, cluster, 0..=u32::MAX)
    }

    /// The nodes that hold one index. There should be no more than one.
    pub fn holders_of_index<'a>(
        &'a self,
        owner: &ApplicationId,
        cluster: &ClusterId,
        index: u32,
    ) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.indexes.members.of_cluster(owner, cluster, index..=index)
    }

    /// The lowest index that no node holds, for an application with a single cluster.
    pub fn lowest_free_index(&self, owner: &ApplicationId) -> u32 {
        self.indexes.members.lowest_free_index(owner)
    }

    /// What a tenant host offers to new nodes.
    pub fn offer(&self, host: &Hostname) -> Option<&Offer> {
        self.indexes.families.offer(host)
    }

    /// The offers of all tenant hosts, sorted into indexes of hosts that are alike in all but room, place and labels.
    pub fn capacity_indexes(&self) -> impl Iterator<Item = (&Tenancy, &HostClass, &CapacityIndex)> {
        let tenancies = self.indexes.offers.capacity_indexes.iter();
        tenancies.flat_map(|(tenancy, classes)| classes.iter().map(move |(class, index)| (tenancy, class, index)))
    }

    pub fn capacity_indexes_for<'a>(
        &'a self,
        tenancy: &Tenancy,
    ) -> impl Iterator<Item = (&'a HostClass, &'a CapacityIndex)> + use<'a> {
        self.indexes.offers.capacity_indexes.get(tenancy).into_iter().flatten()
    }

    /// The failure domains that have a tenant host in service.
    pub fn failure_domains(&self) -> impl Iterator<Item = &FailureDomain> {
        self.indexes.offers.domains.keys()
    }

    /// The hosts that are kept for replacing failed nodes: those that would have the most room, were their retired
    /// and inactive children gone.
    pub fn spare_hosts(&self) -> impl Iterator<Item = &Hostname> {
        self.indexes.offers.spares.iter().rev().map(|(_, hostname)| hostname).take(self.settings.spare_hosts)
    }

    /// The hosts that are bought, and whose addresses are yet to come.
    pub fn hosts_on_order(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.named(self.indexes.fleet.on_order.iter())
    }

    /// A provider's tenant hosts that are empty or are stamped as empty, and are not on their way out.
    pub fn idle_hosts(&self) -> impl Iterator<Item = &Offer> {
        self.indexes.offers.idle.iter().filter_map(|host| self.offer(host))
    }

    /// Whether more than `most` of the hosts on record were bought at or after a time.
    pub fn has_bought_more_than(&self, most: usize, since: Timestamp) -> bool {
        let bought = &self.indexes.fleet.bought;
        bought.len() > most && bought.range((since, None)..).nth(most).is_some()
    }

    /// Whether a host that was bought, and is not gone, is this machine.
    pub fn has_bought(&self, id: &MachineId) -> bool {
        self.indexes.fleet.machines.contains(id)
    }

    /// The number of hosts of any type, those on order included.
    pub fn host_count(&self) -> usize {
        let types = NodeType::ALL.iter().filter(|node_type| node_type.is_host());
        let states = || State::ALL.iter().filter(|&&state| state != State::Deprovisioned);
        types.flat_map(|&node_type| states().map(move |&state| self.count(state, node_type))).sum()
    }

    /// The flavors that the zone's hosts have.
    pub fn flavors_in_use(&self) -> impl Iterator<Item = &FlavorName> {
        self.indexes.fleet.flavors.keys()
    }

    /// The sizes that tenant hosts come in, those with the fewest vcpu first.
    pub fn host_sizes(&self) -> impl Iterator<Item = &Resources> {
        self.indexes.fleet.sizes.keys()
    }

    /// The sizes that tenant nodes come in, each with the number of nodes, the commonest first.
    pub fn node_sizes(&self) -> impl Iterator<Item = (usize, Amounts)> {
        self.indexes.sizes.by_count.iter().rev().copied()
    }

    /// What all hosts cost, at their flavors' prices. A bought host whose flavor has left the catalog is still paid
    /// for, and counts as the cheapest flavor that is as large, or else at list prices.
    pub fn cost_per_hour(&self) -> Quantity {
        let settings = &self.settings;
        let flavors = &self.indexes.fleet.flavors;
        let cost = |(flavor, &hosts): (_, &usize)| settings.price(Some(flavor)).times(Quantity::whole(hosts as u32));
        let is_unlisted = |flavor: &FlavorName| !settings.flavors.contains_key(flavor);
        let searched = flavors.keys().any(is_unlisted).then(|| self.nodes()).into_iter().flatten();
        let is_paid = |host: &&Arc<Node>| host.site.purchase.is_some() && host.state != State::Deprovisioned;
        let unlisted = searched.filter(is_paid).filter(|host| host.flavor.as_ref().is_some_and(is_unlisted));
        let estimate = |host: &Arc<Node>| {
            settings.own_price(&host.resources).unwrap_or_else(|| settings.prices.of(&host.resources))
        };
        flavors.iter().map(cost).chain(unlisted.map(estimate)).sum()
    }

    /// The nodes with these names.
    pub fn named<'a>(&'a self, hostnames: impl Iterator<Item = &'a Hostname>) -> impl Iterator<Item = &'a Arc<Node>> {
        hostnames.filter_map(|hostname| self.node(hostname))
    }
}
