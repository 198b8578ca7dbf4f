//! What passes between a zone and the agent of one host.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{
    ApplicationId, Architecture, Blame, ClusterId, Copies, FailureDomain, Folder, FolderId, FolderReport, GpuType,
    Hostname, Image, Location, Quantity, Run, Slug, SnapshotId, Span, State, Timestamp, Version,
};

use super::SecretValue;

/// The body of `POST /zone/v1/agent/{hostname}/enrol`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// The agent's own choice, so that it can keep it before it asks. Its token is then `HOSTNAME:SECRET`.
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

/// All that a host is to be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    /// A zone that is restored has a higher one, and counts its revisions anew.
    pub epoch: u32,
    pub revision: u64,
    /// The leader's term. With the revision, it lets a zone notice that its store has been put back.
    #[serde(default)]
    pub issuer: Option<i64>,
    /// It changes when anything but the revision or the issuer does.
    pub digest: String,
    pub report_every_ms: u64,
    pub sample_every: Option<Span>,
    /// The host waits for its agent to say that it is ready.
    pub awaits_ready: bool,
    #[serde(default)]
    pub host: AssignedHost,
    pub nodes: Vec<AssignedNode>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AssignedHost {
    pub suspended: bool,
    /// What the zone takes it to be, unless it wants to be told anew.
    pub facts: Option<HostFacts>,
    /// In the order in which they are to be done.
    #[serde(rename = "chores")]
    pub host_operations: Vec<HostOperation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostFacts {
    /// Of its agent.
    pub version: Version,
    pub os_version: Option<Version>,
    pub can_reboot: bool,
    /// Its containers are on a network on which each sends from its own address.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub has_container_network: bool,
    /// Its firewall is switched on, and its last rules were accepted.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub has_firewall: bool,
}

/// Something that is to be done to the host itself.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HostOperation {
    UpgradeAgent(Version),
    /// With the time at which it was asked for.
    CheckFirmware(Timestamp),
    UpgradeOs(Version),
    /// With its generation.
    Reboot(u64),
}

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
    /// Only a node whose data matters has this.
    #[serde(default)]
    pub data: Option<AssignedData>,
    /// It has come to a cluster that was there before it.
    pub is_newcomer: bool,
    /// False if it shares its host's.
    pub has_own_address: bool,
    pub memory_gb: Quantity,
    #[serde(default)]
    pub disk_gb: Quantity,
    /// Of its cluster's size, which a sample names once the node runs with it.
    #[serde(default)]
    pub size_generation: u32,
    pub cpu: Cpu,
    /// For how long it goes without its cap once it is well.
    pub warm_up: Span,
    /// A service that has been healthy is restarted once its health check has failed for this long.
    #[serde(default)]
    pub restart_after: Option<Span>,
    pub gpus: u32,
    pub run: Option<Run>,
    /// Those that its run table names. Only the host's own agent is shown them.
    pub secrets: BTreeMap<Slug, SecretValue>,
    pub version: Version,
    /// What its agent last said that it runs.
    pub reported: Option<Release>,
    pub wanted: Generations,
    pub current: Generations,
    pub dropping: Option<Dropping>,
    /// The active nodes of its application, itself included.
    pub members: Vec<Member>,
    /// A former member, whom its cluster is to forget now.
    pub to_forget: Option<Member>,
    pub snapshot: Option<SnapshotOrder>,
    /// Its host is getting a new root disk, so it must not run.
    #[serde(default)]
    pub is_held: bool,
    /// Where its logs go before it is wiped, and its folder there.
    pub archive: Option<(Location, String)>,
    /// Only for an agent that asks.
    pub admission: Option<Admission>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AssignedData {
    /// What the zone has on record. The agent reports whatever differs from that.
    pub folder: Folder,
    /// What the cluster's document asks for. The agent repeats it once the node has caught up under it.
    pub copies: Option<Copies>,
}

/// A folder with data, of a node that is not in the agent's assignment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StrayFolder {
    /// The node's id, as the folder is named.
    pub node: String,
    /// There is none if the folder is from before folders had ids.
    pub owner: Option<FolderOwner>,
}

/// Whose data a folder has. The agent stores this beside the data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FolderOwner {
    pub folder: FolderId,
    pub node: String,
    pub hostname: Hostname,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
    pub group: u32,
}

/// What an agent says of itself when it asks for its assignment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Poll {
    /// The digest of the assignment that it has.
    pub seen: String,
    pub acls: bool,
    /// It tells this agent from a copy of it on another machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// This and the next two are of the latest assignment that it has had.
    pub epoch: u32,
    pub revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotOrder {
    pub id: SnapshotId,
    /// Otherwise it is to be made.
    pub is_restore: bool,
    /// A node that has data keeps that.
    pub fills_only: bool,
    /// It tells one restore from the next.
    pub at: Timestamp,
    pub store: Location,
}

/// Who may connect to a node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Admission {
    /// Its own. With none, it is known by its ports on its host's.
    pub addresses: Vec<IpAddr>,
    pub ports: Vec<u16>,
    /// Further ports of the node, which the zone reserves for hosts. They count only while the node listens on them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reserved_ports: Vec<u16>,
    /// Each with the TCP ports that it may reach, unless it may reach everything.
    pub sources: Vec<(IpNet, Option<Vec<u16>>)>,
    /// Open to anyone.
    pub tcp_ports: Vec<u16>,
    pub udp_ports: Vec<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cpu {
    /// Its weight among its neighbours, in cores of the host.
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

/// The body of `POST /zone/v1/agent/{hostname}`, which also says that the host is up.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    /// It tells this agent from a copy of it on another machine.
    pub instance: Option<String>,
    /// There is no list until the agent has an assignment to compare its folders with.
    pub strays: Option<Vec<StrayFolder>>,
    /// By node id.
    pub conditions: Vec<(String, Condition)>,
    /// What is wrong on the host itself.
    #[serde(rename = "remark")]
    pub status_message: Option<String>,
    /// It is taken after the conditions.
    #[serde(rename = "deed")]
    pub request: Option<AgentRequest>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Why it is not well.
    pub fault: Option<String>,
    /// Its last output, or what its agent waits for.
    #[serde(rename = "remark")]
    pub status_message: Option<String>,
    pub caught_up: bool,
    pub safe_to_stop: bool,
    pub drained: bool,
    pub role: Option<Slug>,
    /// What is at fault, if there is a fault.
    #[serde(default)]
    pub blame: Blame,
    /// The service runs the release that is wanted, and was examined by that release's checks.
    #[serde(default)]
    pub runs_wanted_release: bool,
    /// The `copies` of the assignment under which the service was examined.
    pub copies: Option<Copies>,
    /// The sum of the lease and the stop timeout that the agent goes by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Span>,
}

/// Those that concern a node name it by its id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum AgentRequest {
    HostReady,
    Describes(HostFacts),
    /// With all its nodes.
    SuspendHost,
    /// While its nodes run on.
    SuspendAgent,
    ResumeHost,
    Rebooted(u64),
    /// The host was rebooted into this OS, and has come up with another.
    FellBack(Version),
    FirmwareChecked(Timestamp),
    Suspend(String),
    Resume(String),
    /// A node is started for the first time only once the zone has taken the id of its folder.
    HasFolder(String, FolderReport),
    Wiped(String),
    /// The node is held, and its service has ended.
    Stopped(String),
    CarriedOut(String, Generations),
    Runs(String, Release),
    /// It has done what there is to do at this stage.
    Dropping(String, Dropping),
    /// The second is the one that it has forgotten.
    Forgot(String, String),
    Saved(String, SnapshotId),
    Restored(String, SnapshotId),
    /// The snapshot is damaged, as the last says, and the node has kept its data.
    NotRestored(String, SnapshotId, String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HeartbeatResponse {
    /// Why the deed was not taken.
    pub denial: Option<String>,
    /// The leave is given, and is not to be used until asking again brings no denial.
    #[serde(default)]
    pub is_early: bool,
    /// The ids of the nodes whose leases this answer renews, from the time at which the report was sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leases: Vec<String>,
}
