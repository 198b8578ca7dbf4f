//! What a zone asks of the provider of its hosts, and what it is told. Serialized, these are the `exec` protocol.
//!
//! Any call can be repeated, since its answer may be lost. A call that destroys names a token or a machine id and
//! never a hostname, since names are used again.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{
    ApplicationId, CloudAccount, CloudErrorKind, ClusterType, FailureDomain, FlavorName, Hostname, MachineId, NodeType,
    Quantity, RequestToken, Sharing, Version, ZoneId,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Call {
    /// Returns the machine that a token has or had, or else orders a new one. The provider refuses only if there is no
    /// machine.
    Order(Box<Order>),
    /// Gives a machine's addresses, once it has them. A machine that is gone is fatal.
    Provision(Handle),
    /// Destroys a machine. The call succeeds only when the machine, and all that belongs to it, is gone or never
    /// existed.
    Destroy(Handle),
    /// Stops a machine and gives it a new root disk, once for each `request`. The machine's other disks stay. An error
    /// is fatal if the provider will not replace the disk, and has nothing under way for the request.
    ReplaceRootDisk {
        #[serde(flatten)]
        machine: Handle,
        request: RequestToken,
        os_version: Option<Version>,
    },
    /// Grows the disk that is attached for a machine's nodes to at least `disk_gb`, while the machine runs.
    GrowDisk {
        #[serde(flatten)]
        machine: Handle,
        disk_gb: Quantity,
    },
    /// Starts a machine. The call succeeds once the machine runs.
    Start(Handle),
    /// Gives the maintenance that is planned in the zone's own account and in these.
    Events { accounts: Vec<CloudAccount> },
    /// Gives the successor of each of these flavors that has one.
    NewerFlavors { flavors: Vec<FlavorName> },
    /// Gives the versions that an account can install, within one major version. All that matters is if `wanted` is
    /// one.
    OsVersions { account: Option<CloudAccount>, major: u32, wanted: Version },
    /// Lists the machines that are tagged with a zone, in its own account and in these accounts. The listing may lag.
    List { zone: ZoneId, accounts: Vec<CloudAccount> },
}

impl Call {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Order(_) => "order",
            Self::Provision(_) => "provision",
            Self::Destroy(_) => "destroy",
            Self::ReplaceRootDisk { .. } => "replace_root_disk",
            Self::GrowDisk { .. } => "grow_disk",
            Self::Start(_) => "start",
            Self::Events { .. } => "events",
            Self::NewerFlavors { .. } => "newer_flavors",
            Self::OsVersions { .. } => "os_versions",
            Self::List { .. } => "list",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Order {
    /// The order's token. The token, zone, epoch and hostname are kept as the machine's tags.
    pub token: RequestToken,
    pub zone: ZoneId,
    pub epoch: u32,
    pub hostname: Hostname,
    #[serde(rename = "type")]
    pub host_type: NodeType,
    pub flavor: FlavorName,
    /// The size of the disk, for a flavor whose disk is attached and so can have any size.
    pub disk_gb: Quantity,
    pub failure_domain: Option<FailureDomain>,
    pub account: Option<CloudAccount>,
    pub sharing: Sharing,
    pub owner: Option<ApplicationId>,
    pub cluster_type: Option<ClusterType>,
    /// How many of the host's nodes are to have addresses of their own.
    pub node_addresses: u32,
    pub os_version: Option<Version>,
    /// The token with which the machine's agent enrols as this host, once. The server adds it as the order is sent.
    pub enrolment_token: Option<String>,
}

impl Order {
    /// The machine that this order has bought, as a listing shows it.
    pub fn listed_as(&self, id: MachineId) -> Listed {
        let Self { token, zone, epoch, hostname, flavor, failure_domain, account, .. } = self.clone();
        Listed { id, token, zone, epoch, hostname, flavor, failure_domain, account }
    }
}

/// Names one machine by its token, its id or both.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Handle {
    pub token: Option<RequestToken>,
    pub id: Option<MachineId>,
    pub account: Option<CloudAccount>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Ordered(MachineId),
    Delivered(Delivery),
    Done,
    Events(Vec<MaintenanceEvent>),
    NewerFlavors(BTreeMap<FlavorName, FlavorName>),
    OsVersions(Vec<Version>),
    Machines(Vec<Listed>),
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delivery {
    pub addresses: Vec<IpAddr>,
    #[serde(default)]
    pub node_addresses: Vec<IpAddr>,
    /// Where the machine is, if the order left that open.
    pub failure_domain: Option<FailureDomain>,
    pub extra_id: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaintenanceEvent {
    pub machine: MachineId,
    pub description: String,
}

/// A machine as its provider lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub id: MachineId,
    pub token: RequestToken,
    pub zone: ZoneId,
    pub epoch: u32,
    pub hostname: Hostname,
    pub flavor: FlavorName,
    pub failure_domain: Option<FailureDomain>,
    pub account: Option<CloudAccount>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, thiserror::Error)]
#[serde(deny_unknown_fields)]
#[error("{message}")]
pub struct CloudError {
    pub kind: CloudErrorKind,
    pub message: String,
}

pub type Answer = Result<Reply, CloudError>;

impl CloudError {
    pub fn new(kind: CloudErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }
}
