//! State that belongs to the zone as a whole.

use std::collections::{BTreeMap, BTreeSet};

use terms::provider::Handle;
use terms::{
    ApplicationId, Environment, FlagId, Hostname, MachineId, NodeType, ProviderKind, Tenant, Timestamp, Version, ZoneId,
};

use crate::FlagData;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Control {
    /// What the zone was when it was last started.
    pub identity: Option<Identity>,
    /// Who may call. Only the hash of a token is known.
    pub tokens: BTreeMap<TokenHash, Token>,
    /// What each type of infrastructure node is to run.
    pub target_versions: BTreeMap<NodeType, Version>,
    /// Set while all planned disruption is stopped.
    pub pause: Option<Pause>,
    /// Applications that may be down as a whole.
    pub suspended: BTreeSet<ApplicationId>,
    pub flags: BTreeMap<FlagId, FlagData>,
    /// From the zone's first start on.
    pub tag: Option<Tag>,
    /// How many tenant hosts have been given a name, so that none is given twice.
    pub hosts_named: u64,
    /// Machines that are not on record and are being destroyed.
    pub condemned: BTreeMap<MachineId, Handle>,
}

/// What the zone's machines are tagged with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag {
    pub zone: ZoneId,
    /// A zone that is brought back from a copy has a new one, since the copy may lack machines that are in use. It
    /// also tells agents that a lower revision is not a stale one.
    pub epoch: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pause {
    pub since: Timestamp,
    pub reason: String,
}

/// The settings that would turn every cluster and host upside down if they changed, as they do when a server is started
/// without its zone file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("environment {environment}, infrastructure tenant {infrastructure_tenant} and provider {provider}")]
pub struct Identity {
    pub environment: Environment,
    pub infrastructure_tenant: Tenant,
    /// Another would say of every machine that it is gone, and leave them all to be paid for.
    pub provider: ProviderKind,
}

/// The SHA-256 of a token.
pub type TokenHash = [u8; 32];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    /// The author of the changes made with it.
    pub name: String,
    pub role: Role,
    pub expires: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Admin,
    Reader,
    /// Its own applications.
    Tenant(Tenant),
    /// The host itself, and its children.
    Host(Hostname),
    /// It lets an agent claim a host that has none.
    Enrol,
}
