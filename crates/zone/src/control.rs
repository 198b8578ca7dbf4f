//! State that belongs to the zone as a whole.

use std::collections::{BTreeMap, BTreeSet};

use types::provider::Handle;
use types::{
    ApplicationId, CloudAccount, Environment, FlagId, Hostname, Location, MachineId, NodeType, ProviderKind,
    RequestToken, Tenant, Timestamp, Uptime, Version, ZoneId,
};

use crate::{FlagData, Permit};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Control {
    /// What the zone was when it was last started.
    pub identity: Option<Identity>,
    /// The tokens that may call the API. Only the hash of a token is known.
    pub tokens: BTreeMap<TokenHash, Token>,
    /// What each type of infrastructure node is to run.
    pub target_versions: BTreeMap<NodeType, Version>,
    /// The OS that each type of host is to have.
    pub os_targets: BTreeMap<NodeType, OsTarget>,
    /// Every host is to have had its firmware checked since this time.
    pub firmware_check: Option<Timestamp>,
    /// Where nodes' logs go before they are wiped.
    pub archives: BTreeMap<ArchiveOwner, Location>,
    /// The pause is set while all planned disruption is stopped.
    pub pause: Option<Pause>,
    /// Applications that may be down as a whole.
    pub suspended: BTreeSet<ApplicationId>,
    pub flags: BTreeMap<FlagId, FlagData>,
    /// The zone has a tag from its first start on.
    pub tag: Option<Tag>,
    /// How many tenant hosts have been given a name, so that none is given twice.
    pub hosts_named: u64,
    /// How many load balancers have been made for the pool, so that no name is given twice.
    pub balancers_pooled: u64,
    /// Consolidation has made the moves that its budget allows until this time.
    pub moves_spent_until: Timestamp,
    /// Machines that are not on record and are being destroyed.
    pub condemned: BTreeMap<MachineId, (Handle, Permit)>,
    /// The last orders that the provider refused, oldest first. A machine that one of them has made is not in use.
    pub refused_orders: Vec<RequestToken>,
    /// The time for which data has been kept counts from this uptime at the earliest. Resuming a restored zone sets it.
    pub retention_from: Uptime,
    /// Every commit stores the uptime. A zone that has nothing else to commit changes this to make one.
    pub uptime_saved: Uptime,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OsTarget {
    pub version: Version,
    /// When the target was set, or an operator last resumed the upgrade. What was lost before that does not count.
    pub since: Timestamp,
    /// The hosts and nodes that were given this OS, and have not come up with it.
    pub lost: BTreeSet<Hostname>,
    /// Too many hosts and nodes are lost, so no other host is given this OS.
    pub is_halted: bool,
}

/// Whose logs an archive has.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ArchiveOwner {
    #[error("tenant {0}")]
    Tenant(Tenant),
    #[error("account {0}")]
    Account(CloudAccount),
}

/// What the zone's machines are tagged with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag {
    pub zone: ZoneId,
    /// A zone that is brought back from a copy has a new epoch, since the copy may lack machines that are in use. The
    /// epoch also tells agents that a lower revision is not a stale one.
    pub epoch: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pause {
    pub since: Timestamp,
    pub reason: String,
    /// The zone was brought back from a copy, so its agents start and stop nothing either.
    pub is_after_restore: bool,
}

/// The settings that would turn every cluster and host upside down if they changed, as they do when a server is started
/// without its zone file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("environment {environment}, infrastructure tenant {infrastructure_tenant} and provider {provider}")]
pub struct Identity {
    pub environment: Environment,
    pub infrastructure_tenant: Tenant,
    /// Another provider would say of every machine that it is gone, and leave them all to be paid for.
    pub provider: ProviderKind,
}

/// The SHA-256 of a token.
pub type TokenHash = [u8; 32];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// The author of the changes made with the token.
    pub name: String,
    pub role: Role,
    pub expires: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Admin,
    Reader,
    /// The token is for the tenant's own applications.
    Tenant(Tenant),
    /// The token is for the host itself, and its children.
    Host(Hostname),
    /// The token lets an agent claim a host that has no agent.
    Enrol,
}
