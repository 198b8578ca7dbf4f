//! What an agent tells its zone, and asks of it. The rules for changing the agents' protocol hold here too.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{
    ApplicationId, Blame, ClusterId, Copies, FolderId, FolderReport, Hostname, ReleaseId, ReplicaReport, Slug,
    SnapshotId, Span, Timestamp, Version,
};

use super::agent::{Dropping, Generations, HostFacts, Release};

/// The body of `POST /zone/v1/agent/{hostname}`. A heartbeat also says that the host is up.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Heartbeat {
    /// The version of the protocol that the agent speaks.
    pub protocol: u32,
    /// An id that tells this agent from a copy of it on another machine.
    pub instance: Option<String>,
    /// The folders without a node. There is no list until the agent has an assignment to compare its folders with.
    pub strays: Option<Vec<StrayFolder>>,
    /// The condition of each node that is to run, by the node's id.
    pub conditions: BTreeMap<String, Condition>,
    /// What is wrong on the host itself.
    pub status_message: Option<String>,
    /// The zone judges the request after it has recorded the conditions.
    pub request: Option<AgentRequest>,
}

/// A folder that has the data of a node which is not in the agent's assignment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StrayFolder {
    /// The node's id, as the folder is named.
    pub node: String,
    /// A folder from before folders had ids has no owner.
    pub owner: Option<FolderOwner>,
}

/// Whose data a folder has. The agent stores this record beside the data.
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

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    /// Why the node is unhealthy.
    pub fault: Option<String>,
    /// The service's last output, or what the agent waits for.
    pub status_message: Option<String>,
    pub caught_up: bool,
    pub safe_to_stop: bool,
    pub drained: bool,
    pub role: Option<Slug>,
    /// What is at fault, if there is a fault.
    #[serde(default)]
    pub blame: Blame,
    /// The release of the assignment, if the service runs that release and was examined by its checks.
    pub release: Option<ReleaseId>,
    /// The `copies` of the assignment under which the service was examined.
    pub copies: Option<Copies>,
    /// The sum of the lease and the stop timeout that the agent goes by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Span>,
    /// The node's part in its term, if its cluster has a `primary` table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica: Option<ReplicaReport>,
}

/// Something that an agent asks for, or reports that it has done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentRequest {
    HostReady,
    DescribeHost {
        facts: HostFacts,
    },
    /// The agent asks to stop the host with all its nodes.
    SuspendHost,
    /// The agent asks to be replaced while its nodes run on.
    SuspendAgent,
    ResumeHost,
    Rebooted {
        generation: u64,
    },
    /// The host was rebooted into the wanted OS, and has come up with another.
    OsFellBack {
        wanted: Version,
    },
    FirmwareChecked {
        requested_at: Timestamp,
    },
    /// A node is named by its id, since its hostname may be used again.
    Node {
        id: String,
        request: NodeRequest,
    },
    /// A request that only a newer version knows.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum NodeRequest {
    Suspend,
    /// The agent asks for a suspension of a node that is unhealthy or behind, for a change that was wanted before that.
    SuspendInTrouble,
    /// The agent asks for a suspension, for a change that was asked for while the node was unhealthy or behind.
    SuspendForFix,
    Resume,
    /// A node is started for the first time only once the zone has recorded the id of its folder.
    HasFolder {
        folder: FolderReport,
    },
    Wiped,
    /// The node is held, and its service has ended.
    Stopped,
    Restarted {
        generations: Generations,
    },
    Runs {
        release: Release,
    },
    /// The agent has done its part of this stage of dropping the node's data.
    Dropping {
        stage: Dropping,
    },
    /// The agent asks to give the node the files of this release that are reloaded.
    TryFiles {
        release: ReleaseId,
    },
    /// The cluster's `init` hook has succeeded on the node, or the node has served before.
    Initialised,
    /// The node's cluster has forgotten the former member with this id.
    Forgot {
        member: String,
    },
    /// The agent could run the service of this target of a relocation, and listens for its data.
    ReadyToReceive,
    /// The node has stopped, its copy is verified, and its folder is marked as handed over to the node with this id.
    HandedOver {
        target: String,
    },
    AbortRelocation {
        target: String,
        reason: String,
    },
    Saved {
        snapshot: SnapshotId,
    },
    Restored {
        snapshot: SnapshotId,
    },
    /// The snapshot cannot be restored, and the node has kept its data.
    NotRestored {
        snapshot: SnapshotId,
        reason: String,
    },
    /// A request that only a newer version knows.
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HeartbeatResponse {
    /// Why the zone has denied the request.
    pub denial: Option<String>,
    /// The suspension is granted, but the agent must not use it until asking again brings no denial.
    pub is_early: bool,
    /// The ids of the nodes whose leases this response renews, from the time at which the heartbeat was sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leases: Vec<String>,
}
