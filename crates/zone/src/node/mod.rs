//! The record of one host or child.

mod allocation;
mod data;
mod health;
mod history;
mod part;
mod pool;
mod provenance;
mod purchase;
mod relocation;
mod report;
mod shape;

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use types::{
    Agent, ApplicationId, CloudAccount, ClusterType, EventKind, FailureDomain, FlavorName, Hostname, Image, NodeType,
    SnapshotId, State, Switch, Tenant, Timestamp, Uptime, Version,
};

pub use self::allocation::{Allocation, ClusterSpec, MemberId, NetworkPort, Removal, Suspension};
pub use self::data::{Data, Departure, Freshness, Holding, Permit};
pub use self::health::Health;
pub use self::history::{Event, History};
pub use self::part::Part;
pub use self::pool::{MOST_UNPOOLED, Pool, Slot};
pub use self::provenance::{Initiator, Provenance};
pub use self::purchase::{DiskRefusal, Intent, Purchase, Stage};
pub use self::relocation::{Abort, Arrival, ArrivalStep, Relocation, TransferKey};
pub use self::report::{Dropping, Report, Severity};
pub use self::shape::Malformed;
use crate::Labels;
use crate::{Resources, TokenHash};

/// A node's own addresses: usually one, or one of each IP version.
pub type Addresses = SmallVec<[IpAddr; 2]>;

/// Tells apart the nodes that have had the same hostname.
pub type NodeId = types::Inline;

/// Tells apart the agents that use one token. The instance stays the same while a machine runs with one data folder.
pub type AgentInstance = types::Inline;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub hostname: Hostname,
    pub id: NodeId,
    pub node_type: NodeType,
    pub state: State,
    /// When the node entered its state, or was last retired or unretired. A draft keeps this up to date.
    pub since: Uptime,
    pub parent: Option<Hostname>,
    /// The configured flavor that `resources` came from.
    pub flavor: Option<FlavorName>,
    /// The resources as advertised.
    pub resources: Resources,
    /// The list is empty for a child that shares its host's; see [`Zone::addresses_of`](crate::Zone::addresses_of).
    pub addresses: Addresses,
    pub account: Option<CloudAccount>,
    pub allocation: Option<Allocation>,
    pub retirement: Retirement,
    /// The node's work is to be moved off, but only to a better place.
    pub prefer_to_retire: bool,
    /// The owner's next deployment replaces this node and fails it.
    pub want_to_fail: bool,
    pub reboot: Generation,
    pub fail_count: u32,
    pub provenance: Provenance,
    pub history: History,
    /// A node has a health from its first report on.
    pub health: Option<Arc<Health>>,
    pub site: Part<Site>,
    pub status: Part<Status>,
}

/// What is known of a machine, and who may use it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Site {
    pub pool: Pool,
    /// A second id that the cloud has for the machine.
    pub extra_id: Option<String>,
    pub model: Option<String>,
    pub switch: Option<Switch>,
    pub failure_domain: Option<FailureDomain>,
    pub labels: Labels,
    pub reserved_to: Option<Tenant>,
    pub exclusive_to: Option<ApplicationId>,
    pub provisioned_for: Option<ApplicationId>,
    pub exclusive_to_cluster_type: Option<ClusterType>,
    /// How long the host is kept once it is empty.
    pub time_to_live: Option<Duration>,
    pub empty_at: Option<Timestamp>,
    pub purchase: Option<Purchase>,
    pub intent: Option<Intent>,
    /// The hash of the token that the host's agent has had since its enrolment.
    pub agent_token: Option<TokenHash>,
    /// The host has a new root disk, so its agent may have lost its token.
    pub may_enrol_anew: bool,
    /// The one running agent that reports for the host. A copy of the machine has the same token, and another instance.
    pub agent_instance: Option<AgentInstance>,
    /// The host has, or after a restore may have, data of nodes that are not on record.
    pub has_stray_folders: bool,
    /// The latest instances that have run beside the host's own agent, and so are copies.
    pub copied_instances: Vec<AgentInstance>,
    /// The host's agent enforces the zone's access control lists.
    pub has_firewall: bool,
    /// The refusal is kept until the host's root disk is next to be replaced.
    pub disk_refusal: Option<DiskRefusal>,
    /// The names of the nodes that were last deleted from the host, oldest first.
    pub freed_names: Vec<Hostname>,
    /// The flavor that is to replace the host, while the host is marked for that.
    pub upgrade_to: Option<FlavorName>,
}

/// What runs on a node, and what else its agent has reported.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Status {
    pub version: Option<Version>,
    pub image: Option<Image>,
    pub os_version: Option<Version>,
    pub wanted_os_version: Option<Version>,
    /// When the host was chosen for an OS upgrade. The time stays set until the host and its nodes are back.
    pub upgrading_since: Option<Timestamp>,
    /// The host's agent has no command for rebooting.
    pub cannot_reboot: bool,
    /// The host's agent attaches containers to a network on which each sends from its own address.
    pub has_container_network: bool,
    /// The kinds of isolation that the host's agent cannot enforce.
    pub lacks_isolation: Vec<types::Isolation>,
    pub snapshot: Option<SnapshotId>,
    pub firmware_checked_at: Option<Timestamp>,
    pub trust_store: Vec<TrustedCertificate>,
    pub wireguard: Option<WireguardKey>,
    pub dropping: Option<Dropping>,
    pub reports: BTreeMap<String, Report>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrustedCertificate {
    pub fingerprint: String,
    pub expiry: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WireguardKey {
    pub key: String,
    pub set_at: Timestamp,
}

/// A request that can be repeated, such as a reboot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Generation {
    pub wanted: u64,
    pub current: u64,
}

impl Generation {
    pub fn is_pending(self) -> bool {
        self.current < self.wanted
    }
}

/// The flags that take a node out of service. They are checked together; see [`Node::check`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Retirement {
    /// Move the work off, even to a worse place.
    pub retire: bool,
    /// Destroy the node once its work is moved off.
    pub deprovision: bool,
    /// Reinstall the host. Without `retire`, its children stay.
    pub rebuild: bool,
    /// The root disk is replaced, and the host is to be started.
    pub booting_after_rebuild: bool,
    /// Replace the host by a newer flavor.
    pub upgrade_flavor: bool,
}

impl Retirement {
    pub const NONE: Self =
        Self { retire: false, deprovision: false, rebuild: false, booting_after_rebuild: false, upgrade_flavor: false };
    pub const RETIRE: Self = Self { retire: true, ..Self::NONE };
    pub const DEPROVISION: Self = Self { deprovision: true, ..Self::RETIRE };
    pub const REBUILD: Self = Self { rebuild: true, ..Self::RETIRE };
    pub const SOFT_REBUILD: Self = Self { rebuild: true, ..Self::NONE };
    pub const UPGRADE_FLAVOR: Self = Self { upgrade_flavor: true, ..Self::RETIRE };
}

impl Node {
    /// A `provisioned` node of which nothing else is known.
    pub fn new(hostname: Hostname, node_type: NodeType, resources: Resources) -> Self {
        Self {
            hostname,
            id: NodeId::default(),
            node_type,
            state: State::Provisioned,
            since: Uptime::default(),
            parent: None,
            flavor: None,
            resources,
            addresses: Addresses::new(),
            account: None,
            allocation: None,
            retirement: Retirement::NONE,
            prefer_to_retire: false,
            want_to_fail: false,
            reboot: Generation::default(),
            fail_count: 0,
            provenance: Provenance::default(),
            history: History::default(),
            health: None,
            site: Part::default(),
            status: Part::default(),
        }
    }

    pub fn is_host(&self) -> bool {
        self.node_type.is_host()
    }

    /// Whether the node is a config server or a controller.
    pub fn is_server(&self) -> bool {
        matches!(self.node_type, NodeType::Config | NodeType::Controller)
    }

    pub fn is_active(&self) -> bool {
        self.state == State::Active
    }

    pub fn cluster(&self) -> Option<&ClusterSpec> {
        self.allocation.as_ref().map(|allocation| &*allocation.cluster)
    }

    pub fn owner(&self) -> Option<&ApplicationId> {
        self.cluster().map(|cluster| &cluster.owner)
    }

    pub fn is_retired(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.retired.is_some())
    }

    /// Whether the next deployment drops this node.
    pub fn is_removable(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.removal.is_some())
    }

    /// Whether the node has left a quorum whose members have yet to forget it.
    pub fn is_lost_voter(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.lost_voter)
    }

    /// Whether the node counts towards its cluster's size.
    pub fn is_serving(&self) -> bool {
        self.is_active() && !self.is_retired() && !self.is_removable()
    }

    /// Whether the node has reported a fault, or has fallen silent.
    pub fn is_down(&self) -> bool {
        self.health.as_ref().is_some_and(|health| !health.up)
    }

    pub fn is_primary(&self) -> bool {
        self.health.as_ref().and_then(|health| health.role.as_ref()).is_some_and(|role| role.as_str() == "primary")
    }

    /// Whether the node's cluster reports health, and so is held to the rules that need it.
    pub fn is_managed(&self) -> bool {
        self.cluster().is_some_and(ClusterSpec::is_managed)
    }

    /// The event that put the node in its state.
    pub fn state_event(&self) -> Option<&Event> {
        self.history.last(self.state.event())
    }

    pub fn suspension(&self) -> Option<Suspension> {
        self.allocation.as_ref()?.suspension
    }

    /// Whether someone wants or prefers the work moved off the node.
    pub fn is_asked_to_retire(&self) -> bool {
        self.retirement.retire || self.prefer_to_retire
    }

    /// The name of the node's configured flavor, or else its resources as text.
    pub fn flavor_name(&self) -> String {
        self.flavor.as_ref().map_or_else(|| self.resources.to_string(), ToString::to_string)
    }

    /// The first report that says the node is broken, with its id.
    pub fn failure_report(&self) -> Option<(&String, &Report)> {
        self.status.reports.iter().find(|(_, report)| report.severity().is_some())
    }

    /// Replaces the retirement flags. The agent that asks for a retirement is recorded, since it decides where the node
    /// ends.
    pub fn set_retirement(&mut self, retirement: Retirement, agent: Agent, now: Timestamp) {
        if retirement != self.retirement && retirement.retire {
            self.provenance.retired_by = agent.into();
            self.history.record(EventKind::WantToRetire, agent, now);
        }
        self.retirement = retirement;
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.state, if self.is_host() { "host" } else { "node" }, self.hostname)?;
        match &self.allocation {
            Some(Allocation { cluster, index, .. }) if !self.is_host() => {
                write!(f, " ({} {}/{index})", cluster.owner, cluster.id)
            }
            _ => Ok(()),
        }
    }
}
