//! The protocol between a zone and the agent of one host.
//!
//! Every poll, assignment and heartbeat names the sender's [`AGENT_PROTOCOL`]. Within one version of the protocol:
//!
//! - A message may gain a field that is safe to ignore, and a new kind of request or host operation.
//! - An [`AssignedNode`] may gain a field that is `null` or absent unless it is in use. An agent decodes each node apart,
//!   and only observes a node of which it does not understand every field.
//!
//! Any other change raises the version. An agent and a server of different versions only exchange health, and the order
//! to upgrade the agent. Every later version must therefore keep the fields that these two things need, and must keep
//! the required fields of a node.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use types::{
    ApplicationId, Architecture, ClusterId, Copies, FailureDomain, Folder, GpuType, Hostname, Image, Isolation,
    Location, Quantity, ReleaseId, Run, SecretRef, SnapshotId, Span, State, Term, Timestamp, Version,
};

use super::SecretValue;

/// The version of the agents' protocol. Version 1 named no version in its messages.
pub const AGENT_PROTOCOL: u32 = 2;

/// The body of `POST /zone/v1/agent/{hostname}/enrol`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// The agent chooses the secret, so that it can store it before it enrols. Its token is then `HOSTNAME:SECRET`.
    pub secret: String,
    pub address: IpAddr,
    pub vcpu: Quantity,
    pub memory_gb: Quantity,
    pub disk_gb: Quantity,
    pub gpu_count: Option<u32>,
    pub gpu_type: Option<GpuType>,
    pub gpu_memory_gb: Option<Quantity>,
    pub architecture: Architecture,
    pub failure_domain: Option<FailureDomain>,
}

/// The query of an agent that asks for its assignment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Poll {
    /// The version of the protocol that the agent speaks.
    pub protocol: Option<u32>,
    /// The digest of the assignment that the agent has.
    pub seen: Option<String>,
    /// Whether the agent wants each node's access control list.
    pub acls: bool,
    /// An id that tells this agent from a copy of it on another machine.
    pub instance: Option<String>,
    /// The epoch of the latest assignment that the agent has had.
    pub epoch: Option<u32>,
    /// The revision of the latest assignment that the agent has had.
    pub revision: Option<u64>,
    /// The issuer of the latest assignment that the agent has had.
    pub issuer: Option<i64>,
}

/// The desired state of a host and its nodes. A reader that decodes each node apart chooses another type for `Node`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment<Node = AssignedNode> {
    /// The version of the protocol that the server speaks.
    #[serde(default)]
    pub protocol: u32,
    /// A restored zone has a higher epoch, and counts its revisions anew.
    pub epoch: u32,
    pub revision: u64,
    /// The leader's term. With the revision, the term lets a zone notice that its store has been put back.
    pub issuer: Option<i64>,
    /// The digest changes when anything but the revision or the issuer does.
    pub digest: String,
    pub report_every_ms: u64,
    pub sample_every: Option<Span>,
    /// Whether the zone waits for the agent to say that the host is ready.
    pub awaits_ready: bool,
    #[serde(default)]
    pub host: AssignedHost,
    pub nodes: Vec<Node>,
}

impl<Node> Assignment<Node> {
    /// The same assignment with other nodes.
    pub fn with_nodes<Other>(&self, nodes: Vec<Other>) -> Assignment<Other> {
        let Self { protocol, epoch, revision, issuer, report_every_ms, sample_every, awaits_ready, .. } = *self;
        let digest = self.digest.clone();
        let host = self.host.clone();
        Assignment {
            protocol,
            epoch,
            revision,
            issuer,
            digest,
            report_every_ms,
            sample_every,
            awaits_ready,
            host,
            nodes,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AssignedHost {
    pub suspended: bool,
    /// The facts that the zone has on record. There are none if the zone wants the agent to send them again.
    pub facts: Option<HostFacts>,
    /// The operations that the agent is to carry out, in order.
    pub operations: Vec<HostOperation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostFacts {
    /// The version of the host's agent.
    pub version: Version,
    pub os_version: Option<Version>,
    pub can_reboot: bool,
    /// Whether the host's containers are on a network on which each sends from its own address.
    #[serde(default)]
    pub has_container_network: bool,
    /// Whether the host's firewall is switched on, and its last rules were accepted.
    #[serde(default)]
    pub has_firewall: bool,
    /// The kinds of isolation that the agent cannot enforce on this host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacks_isolation: Vec<Isolation>,
}

/// Something that is to be done to the host itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HostOperation {
    UpgradeAgent {
        version: Version,
    },
    CheckFirmware {
        requested_at: Timestamp,
    },
    UpgradeOs {
        version: Version,
    },
    Reboot {
        generation: u64,
    },
    /// An operation that only a newer version knows.
    #[serde(other)]
    Unknown,
}

/// The desired state of one node. A field with a default may be missing from the assignment that an agent has stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AssignedNode {
    #[serde(flatten)]
    pub member: Member,
    pub application: ApplicationId,
    pub state: State,
    pub suspended: bool,
    /// The order to wipe the node. If the node has `data`, the order is only for the folder named there.
    pub may_wipe: bool,
    /// The node has left its cluster, and its service is to be stopped.
    #[serde(default)]
    pub must_stop: bool,
    /// The node is retired, and the nodes that take its data have caught up.
    #[serde(default)]
    pub may_drain: bool,
    /// The zone has been restored and not resumed, so the service is neither started nor stopped.
    #[serde(default)]
    pub is_frozen: bool,
    /// The service must not run, and the zone is to be told that it has stopped.
    #[serde(default)]
    pub is_held: bool,
    /// The zone's record of the node's data, if that data matters.
    pub data: Option<AssignedData>,
    /// The node has come to a cluster that existed before it.
    pub is_newcomer: bool,
    /// The zone never replaces the node unasked, so the node may be started while no server is in reach.
    #[serde(default)]
    pub is_irreplaceable: bool,
    /// The release that the node is to run. The agent repeats it once the service runs that.
    pub release: Option<ReleaseId>,
    /// A node without an address of its own shares its host's address.
    pub has_own_address: bool,
    pub memory_gb: Quantity,
    #[serde(default)]
    pub disk_gb: Quantity,
    /// The generation of the cluster's size. A sample names it once the node runs with that size.
    #[serde(default)]
    pub size_generation: u32,
    pub cpu: Cpu,
    /// The time for which a started service must be healthy before it gets its CPU cap.
    pub warm_up: Span,
    /// A service that has been healthy is restarted once its health check has failed for this long.
    pub restart_after: Option<Span>,
    pub gpus: u32,
    #[serde(serialize_with = "with_unread_keys")]
    pub run: Option<Run>,
    /// The secrets that the run table names. Only the host's own agent is shown them.
    pub secrets: BTreeMap<SecretRef, SecretValue>,
    /// The DNS names that the node's hosts file has, with their addresses.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub names: BTreeMap<Hostname, Vec<IpAddr>>,
    /// The cluster that must be up before the node is started for the first time.
    pub start_after: Option<ClusterId>,
    /// The node's part in its cluster's `init` hook, until that has succeeded.
    pub init: Option<Init>,
    /// Why the node may not reload its files yet.
    pub reload_wait: Option<String>,
    pub version: Version,
    /// The release that the agent has last reported as running.
    pub reported: Option<Release>,
    pub wanted: Generations,
    pub current: Generations,
    pub dropping: Option<Dropping>,
    /// The active nodes of the node's application, which include the node itself.
    pub members: Vec<Member>,
    /// A former member that the node's cluster is to forget now.
    pub to_forget: Option<Member>,
    pub snapshot: Option<SnapshotOrder>,
    pub relocation: Option<RelocationOrder>,
    pub archive: Option<LogArchive>,
    /// The elections of a cluster that has a `primary` table.
    pub election: Option<AssignedElection>,
    /// The node's access control list, if the agent has asked for those or the node's `run.firewall` requires it.
    pub acl: Option<NodeAcl>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    Wait,
    Run,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AssignedElection {
    pub term: Term,
    /// The key with which the cluster's agents sign their probes. Only the host's own agent is shown it.
    pub key: Option<SecretValue>,
    /// Where this node's agent is to listen for probes.
    pub agent: std::net::SocketAddr,
}

/// A server passes on the keys that it does not know, so that no agent acts on a part of a run table.
fn with_unread_keys<S: Serializer>(run: &Option<Run>, serializer: S) -> Result<S::Ok, S::Error> {
    match run {
        Some(run) if !run.unread.is_empty() => run.to_stored().serialize(serializer),
        run => run.serialize(serializer),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AssignedData {
    /// The folder that the zone has on record. The agent reports whatever differs from that.
    pub folder: Folder,
    /// The copies that the cluster's document asks for. The agent repeats them once the node has caught up under them.
    pub copies: Option<Copies>,
    /// The zone's epoch. A mark that the folder is handed over is cleared only by the zone that it was made for.
    #[serde(default)]
    pub epoch: u32,
}

/// The order to send an active node's data folder to another host, or to receive it for a reserved node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RelocationOrder {
    /// The id of the node that receives the folder.
    pub target: String,
    pub host: Hostname,
    /// Where the target's agent listens.
    pub address: std::net::SocketAddr,
    /// The key of this one transfer, in hexadecimal. Only the agents of the two hosts are shown it.
    pub key: Option<SecretValue>,
    pub mb_per_second: u32,
    /// The size that the data must fit, if the target has a smaller disk than the source.
    pub most_gb: Option<Quantity>,
}

/// The place to which a node's logs are uploaded before the node is wiped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogArchive {
    pub store: Location,
    /// The node's folder in the store.
    pub prefix: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotOrder {
    pub id: SnapshotId,
    /// Whether the snapshot is to be restored, and not made.
    pub is_restore: bool,
    /// Whether the restore is only for a node that has no data.
    pub fills_only: bool,
    /// The time of the order, which tells one restore from the next.
    pub at: Timestamp,
    pub store: Location,
}

/// Who may connect to a node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeAcl {
    /// The node's own addresses. A node without any is known by its ports on its host's address.
    pub addresses: Vec<IpAddr>,
    pub ports: Vec<u16>,
    /// Further ports of the node, which the zone reserves for hosts. They count only while the node listens on them.
    pub reserved_ports: Vec<u16>,
    pub sources: Vec<AclSource>,
    /// The TCP ports that are open to anyone.
    pub tcp_ports: Vec<u16>,
    /// The UDP ports that are open to anyone.
    pub udp_ports: Vec<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AclSource {
    pub network: IpNet,
    /// The TCP ports that the network may reach. Without a list, the network may reach everything.
    pub ports: Option<Vec<u16>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cpu {
    /// The node's weight among its neighbours, in cores of the host.
    pub cores: Quantity,
    pub cap: Option<Quantity>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    pub image: Option<Image>,
    pub version: Version,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub id: String,
    pub hostname: Hostname,
    pub cluster: ClusterId,
    pub index: u32,
    pub group: u32,
    pub address: Option<IpAddr>,
    pub failure_domain: Option<FailureDomain>,
    pub retired: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Generations {
    pub restart: u64,
    pub reboot: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dropping {
    Asked,
    Dropped,
    Readied,
}
