//! What a server has learnt since it started.
//!
//! The memory travels with the zone and changes through drafts, so rules see it as they see all else. But it is never
//! stored: a heartbeat is no change, and after a start nothing is known. So nothing here may be needed for safety.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use types::balancer::Real;
use types::provider::Listed;
use types::{
    ApplicationId, BalancerId, CloudAccount, ClusterId, FailureDomain, FlavorName, FolderId, Hostname, MachineId,
    NodeType, State, Timestamp, Uptime, Version,
};

use crate::{Contacts, Decision, MemberId, Node, NodeId, Repacks, Revision, SnapshotName};

/// What a job works on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Zone,
    Application(ApplicationId),
    Node(Hostname),
    /// A machine that is not on record.
    Machine(MachineId),
    Snapshot(SnapshotName),
    Balancer(BalancerId),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zone => f.write_str("zone"),
            Self::Application(id) => id.fmt(f),
            Self::Node(hostname) => hostname.fmt(f),
            Self::Machine(id) => id.fmt(f),
            Self::Snapshot(name) => name.fmt(f),
            Self::Balancer(id) => write!(f, "load balancer {id}"),
        }
    }
}

/// Attempts at one piece of work that have all failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backoff {
    pub since: Timestamp,
    pub attempts: u32,
    pub retry_at: Timestamp,
    pub cause: String,
    /// The flag is false if the provider has merely not finished.
    pub is_fault: bool,
}

/// What the provider has said lately.
#[derive(Debug, Clone, Default)]
pub struct ProviderState {
    /// The provider is not to be called before this time.
    pub quiet_until: Timestamp,
    /// The provider's recent refusals by place, and by flavor unless the place lacks what all flavors need.
    pub shortfalls: BTreeMap<(Option<FailureDomain>, Option<FlavorName>), Shortfall>,
    pub losses: Option<Losses>,
    pub newer_flavors: BTreeMap<FlavorName, FlavorName>,
    /// Whether an account can install an OS, and when that was asked.
    pub os_versions: BTreeMap<(Option<CloudAccount>, Version), (bool, Timestamp)>,
    pub strays: BTreeMap<MachineId, Stray>,
    /// How many stray machines the sweep has condemned since the machines were listed.
    pub swept: usize,
}

/// A refusal that is taken to hold for a while.
#[derive(Debug, Clone)]
pub struct Shortfall {
    pub until: Timestamp,
    pub message: String,
}

/// Hosts that were bought and never came into service, with none since that did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Losses {
    /// How many batches were lost. Hosts that were on order together are one batch.
    pub batches: u32,
    pub last_at: Timestamp,
    pub cause: String,
}

/// A machine that has the zone's tag and is not on record.
#[derive(Debug, Clone)]
pub struct Stray {
    pub machine: Listed,
    pub since: Timestamp,
}

/// A data folder that an agent has found, of a node that is not on record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StrayFolder {
    pub node: NodeId,
    pub folder: FolderId,
    pub hostname: Hostname,
    pub member: MemberId,
    pub group: u32,
}

/// An agent that has been refused because another agent reports for its host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DuplicateAgent {
    pub instance: crate::AgentInstance,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
}

/// A series of times at which a node has gone down, with no long time of health between any two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Falls {
    pub count: u32,
    pub first_at: Timestamp,
}

/// What a zone without a provider can afford to lose, when that was last worked out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpareCapacity {
    /// How many hosts the zone can lose, whichever they are, as far as the search found. The number is 1 while room is
    /// being made for losing one.
    pub hosts: usize,
    pub is_making_room: bool,
    /// A host that cannot be lost, and the node on it that would have no place.
    pub shortage: Option<(Hostname, Hostname)>,
    pub overcommitted_hosts: usize,
}

/// What autoscaling has made of a cluster lately.
#[derive(Debug, Clone, Default)]
pub struct ScalingState {
    /// A decision that is later than the stored one.
    pub decision: Option<Arc<Decision>>,
    pub targets_set: u64,
}

#[derive(Clone, Default)]
pub struct Memory {
    pub started: Timestamp,
    pub(crate) started_uptime: Uptime,
    /// The revision at which this server began to lead.
    pub started_revision: Revision,
    /// How far the wall clock is ahead of the time that rules are given. It changes when the wall clock is set.
    pub clock_offset_ms: i64,
    /// At the last check, so many nodes were down that none was to be failed.
    pub is_in_outage: bool,
    /// When the last outage ended.
    pub outage_ended: Timestamp,
    /// The folders on each host that `recover` can take back.
    pub stray_folders: OrdMap<Hostname, Arc<[StrayFolder]>>,
    /// The hosts for which a second agent has tried to report.
    pub second_agents: OrdMap<Hostname, DuplicateAgent>,
    /// When a pause last ended.
    pub resumed: Timestamp,
    /// The nodes that are up on record, and have not reported since the start.
    unheard: OrdMap<NodeType, OrdSet<Hostname>>,
    pub contacts: Contacts,
    /// More nodes have fallen silent than are marked down yet, so their health is not to be trusted before this time.
    pub counting_until: Option<Timestamp>,
    /// When a deployment of each application was last tried.
    pub deployed: OrdMap<ApplicationId, Timestamp>,
    /// Applications that an operator's change may have left in need of a deployment.
    pub to_redeploy: OrdSet<ApplicationId>,
    /// The backoffs of each subject, by the name of the job.
    pub backoffs: OrdMap<Subject, BTreeMap<&'static str, Backoff>>,
    pub cloud: Arc<ProviderState>,
    pub spare_capacity: Option<Arc<SpareCapacity>>,
    /// The status message of each unhealthy node, and since when it has had one. The message is what the node last
    /// printed, or what holds up its agent.
    pub status_messages: OrdMap<Hostname, (Timestamp, Arc<str>)>,
    /// What the agent of each node with a `primary` table last said of the node's part in its term.
    pub replicas: OrdMap<Hostname, (NodeId, Arc<types::ReplicaReport>)>,
    /// The latest series of falls of each managed node that has gone down.
    pub falls: OrdMap<Hostname, Falls>,
    /// The applications of which samples have come.
    pub measured: OrdMap<ApplicationId, Arc<BTreeMap<ClusterId, ScalingState>>>,
    /// How many nodes have stayed too long in each state.
    pub expired: OrdMap<State, u64>,
    /// When the service of load balancers last confirmed each load balancer.
    pub confirmed: OrdMap<BalancerId, Timestamp>,
    /// The standbys that the service last confirmed for each load balancer.
    pub standbys: OrdMap<BalancerId, BTreeSet<Real>>,
    /// The nodes that their agents have stopped for a new root disk.
    pub stopped: OrdSet<NodeId>,
    pub repacks: Repacks,
}

impl Memory {
    pub(crate) fn new<'a>(started: Timestamp, nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut memory = Self { started, ..Self::default() };
        for node in nodes.filter(|node| node.health.as_ref().is_some_and(|health| health.up)) {
            memory.unheard.entry(node.node_type).or_default().insert(node.hostname.clone());
        }
        memory
    }

    pub fn cloud_mut(&mut self) -> &mut ProviderState {
        Arc::make_mut(&mut self.cloud)
    }

    pub fn scaling(&self, application: &ApplicationId, cluster: &ClusterId) -> Option<&ScalingState> {
        self.measured.get(application)?.get(cluster)
    }

    pub fn scaling_mut(&mut self, application: &ApplicationId, cluster: &ClusterId) -> &mut ScalingState {
        Arc::make_mut(self.measured.entry(application.clone()).or_default()).entry(cluster.clone()).or_default()
    }

    pub fn is_unheard(&self, node: &Node) -> bool {
        self.unheard.get(&node.node_type).is_some_and(|unheard| unheard.contains(&node.hostname))
    }

    pub fn unheard(&self, node_type: NodeType) -> impl Iterator<Item = &Hostname> {
        self.unheard.get(&node_type).into_iter().flatten()
    }

    pub fn record_report(&mut self, node: &Node, until: Timestamp) {
        self.record_reports(node, &[], until);
    }

    pub fn record_reports(&mut self, host: &Node, children: &[Arc<Node>], until: Timestamp) {
        self.forget_reports(host);
        children.iter().for_each(|child| self.forget_reports(child));
        self.contacts.insert(&host.hostname, children.iter().map(|child| child.hostname.clone()).collect(), until);
    }

    pub fn forget_reports(&mut self, node: &Node) {
        if self.is_unheard(node) {
            self.unheard.entry(node.node_type).or_default().remove(&node.hostname);
        }
        self.contacts.remove(node);
    }

    pub(crate) fn forget_node(&mut self, node: &Node) {
        self.forget_reports(node);
        self.status_messages.remove(&node.hostname);
        self.falls.remove(&node.hostname);
        self.replicas.remove(&node.hostname);
        self.stray_folders.remove(&node.hostname);
        self.second_agents.remove(&node.hostname);
        self.repacks.abandoned.remove(&node.hostname);
        self.backoffs.remove(&Subject::Node(node.hostname.clone()));
    }

    pub(crate) fn forget_balancer(&mut self, id: &BalancerId) {
        self.confirmed.remove(id);
        self.standbys.remove(id);
        self.backoffs.remove(&Subject::Balancer(id.clone()));
    }

    pub(crate) fn forget_application(&mut self, id: &ApplicationId) {
        self.deployed.remove(id);
        self.to_redeploy.remove(id);
        self.measured.remove(id);
        self.backoffs.remove(&Subject::Application(id.clone()));
    }
}
