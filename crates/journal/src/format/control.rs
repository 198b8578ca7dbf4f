//! The zone's own state, as it is stored.

use std::collections::BTreeMap;

use prost::Message;
use types::{Location, Timestamp, Uptime};
use zone::{ArchiveOwner, Control, Identity, OsTarget, Pause, Role, Tag, Token, TokenHash};

use super::flag::StoredFlag;
use super::purchase::StoredHandle;
use super::values::{parse, parse_optional, restore_token_hash, store_texts};
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredControl {
    #[prost(message, repeated, tag = "1")]
    tokens: Vec<StoredToken>,
    #[prost(btree_map = "string, string", tag = "2")]
    target_versions: BTreeMap<String, String>,
    #[prost(string, optional, tag = "3")]
    environment: Option<String>,
    #[prost(string, optional, tag = "4")]
    infrastructure_tenant: Option<String>,
    #[prost(message, optional, tag = "5")]
    pause: Option<StoredPause>,
    #[prost(string, repeated, tag = "6")]
    suspended: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    flags: Vec<StoredFlag>,
    #[prost(string, optional, tag = "8")]
    zone_id: Option<String>,
    #[prost(uint32, tag = "9")]
    epoch: u32,
    #[prost(uint64, tag = "10")]
    hosts_named: u64,
    #[prost(uint64, tag = "16")]
    balancers_pooled: u64,
    #[prost(int64, tag = "17")]
    moves_spent_until: i64,
    #[prost(btree_map = "string, message", tag = "11")]
    condemned: BTreeMap<String, StoredHandle>,
    #[prost(string, optional, tag = "12")]
    provider: Option<String>,
    #[prost(btree_map = "string, message", tag = "13")]
    os_targets: BTreeMap<String, StoredOsTarget>,
    #[prost(int64, optional, tag = "14")]
    firmware_check: Option<i64>,
    #[prost(message, repeated, tag = "15")]
    archives: Vec<StoredArchive>,
    #[prost(string, repeated, tag = "18")]
    refused_orders: Vec<String>,
    #[prost(int64, tag = "19")]
    retention_from: i64,
    #[prost(int64, tag = "20")]
    uptime_saved: i64,
}

#[derive(Message, PartialEq)]
struct StoredOsTarget {
    #[prost(string, tag = "1")]
    version: String,
    #[prost(int64, tag = "2")]
    since: i64,
    #[prost(string, repeated, tag = "3")]
    lost: Vec<String>,
    #[prost(bool, tag = "4")]
    is_halted: bool,
}

#[derive(Message)]
struct StoredArchive {
    #[prost(string, tag = "1")]
    whose: String,
    #[prost(bool, tag = "2")]
    is_of_account: bool,
    #[prost(string, tag = "3")]
    location: String,
}

#[derive(Message)]
struct StoredToken {
    #[prost(bytes, tag = "1")]
    hash: Vec<u8>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(uint32, tag = "3")]
    role: u32,
    /// The tenant or the host.
    #[prost(string, tag = "4")]
    scope: String,
    #[prost(int64, optional, tag = "5")]
    expires: Option<i64>,
}

#[derive(Message)]
struct StoredPause {
    #[prost(int64, tag = "1")]
    since: i64,
    #[prost(string, tag = "2")]
    reason: String,
    #[prost(bool, tag = "3")]
    is_after_restore: bool,
}

impl From<&Control> for StoredControl {
    fn from(control: &Control) -> Self {
        Self {
            refused_orders: control.refused_orders.iter().map(ToString::to_string).collect(),
            retention_from: control.retention_from.millis(),
            uptime_saved: control.uptime_saved.millis(),
            os_targets: control.os_targets.iter().map(|(of, target)| (of.to_string(), target.into())).collect(),
            firmware_check: control.firmware_check.map(Timestamp::millis),
            archives: control.archives.iter().map(StoredArchive::new).collect(),
            zone_id: control.tag.as_ref().map(|tag| tag.zone.to_string()),
            epoch: control.tag.as_ref().map_or(0, |tag| tag.epoch),
            hosts_named: control.hosts_named,
            balancers_pooled: control.balancers_pooled,
            moves_spent_until: control.moves_spent_until.millis(),
            provider: control.identity.as_ref().map(|identity| identity.provider.to_string()),
            condemned: control.condemned.iter().map(|(id, handle)| (id.to_string(), handle.into())).collect(),
            pause: control.pause.clone().map(|Pause { since, reason, is_after_restore }| StoredPause {
                since: since.millis(),
                reason,
                is_after_restore,
            }),
            suspended: control.suspended.iter().map(ToString::to_string).collect(),
            flags: control.flags.iter().map(StoredFlag::new).collect(),
            environment: control.identity.as_ref().map(|identity| identity.environment.to_string()),
            infrastructure_tenant: control.identity.as_ref().map(|identity| identity.infrastructure_tenant.to_string()),
            tokens: control.tokens.iter().map(StoredToken::new).collect(),
            target_versions: store_texts(&control.target_versions),
        }
    }
}

impl StoredControl {
    pub(super) fn restore(self) -> Decoded<Control> {
        let target = |(node_type, version): (String, String)| Ok((parse(&node_type)?, parse(&version)?));
        let identity = parse_optional(self.environment)?.zip(parse_optional(self.infrastructure_tenant)?);
        let provider = parse_optional(self.provider)?.unwrap_or_default();
        let condemned = |(id, handle): (String, StoredHandle)| Ok((parse(&id)?, handle.restore()?));
        let os_target = |(of, target): (String, StoredOsTarget)| Ok((parse(&of)?, target.restore()?));
        Ok(Control {
            refused_orders: self.refused_orders.iter().map(|token| parse(token)).collect::<Decoded<_>>()?,
            retention_from: Uptime::from_millis(self.retention_from),
            uptime_saved: Uptime::from_millis(self.uptime_saved),
            os_targets: self.os_targets.into_iter().map(os_target).collect::<Decoded<_>>()?,
            firmware_check: self.firmware_check.map(Timestamp::from_millis),
            archives: self.archives.into_iter().map(StoredArchive::restore).collect::<Decoded<_>>()?,
            tag: parse_optional(self.zone_id)?.map(|zone| Tag { zone, epoch: self.epoch }),
            hosts_named: self.hosts_named,
            balancers_pooled: self.balancers_pooled,
            moves_spent_until: Timestamp::from_millis(self.moves_spent_until),
            condemned: self.condemned.into_iter().map(condemned).collect::<Decoded<_>>()?,
            pause: self.pause.map(|StoredPause { since, reason, is_after_restore }| Pause {
                since: Timestamp::from_millis(since),
                reason,
                is_after_restore,
            }),
            suspended: self.suspended.iter().map(|id| parse(id)).collect::<Decoded<_>>()?,
            flags: self.flags.into_iter().map(StoredFlag::restore).collect::<Decoded<_>>()?,
            identity: identity.map(|(environment, infrastructure_tenant)| Identity {
                environment,
                infrastructure_tenant,
                provider,
            }),
            tokens: self.tokens.into_iter().map(StoredToken::restore).collect::<Decoded<_>>()?,
            target_versions: self.target_versions.into_iter().map(target).collect::<Decoded<_>>()?,
        })
    }
}

impl From<&OsTarget> for StoredOsTarget {
    fn from(OsTarget { version, since, lost, is_halted }: &OsTarget) -> Self {
        let lost = lost.iter().map(ToString::to_string).collect();
        Self { version: version.to_string(), since: since.millis(), lost, is_halted: *is_halted }
    }
}

impl StoredOsTarget {
    fn restore(self) -> Decoded<OsTarget> {
        Ok(OsTarget {
            version: parse(&self.version)?,
            since: Timestamp::from_millis(self.since),
            lost: self.lost.iter().map(|hostname| parse(hostname)).collect::<Decoded<_>>()?,
            is_halted: self.is_halted,
        })
    }
}

impl StoredArchive {
    fn new((whose, location): (&ArchiveOwner, &Location)) -> Self {
        let (whose, is_of_account) = match whose {
            ArchiveOwner::Tenant(tenant) => (tenant.to_string(), false),
            ArchiveOwner::Account(account) => (account.to_string(), true),
        };
        Self { whose, is_of_account, location: location.to_string() }
    }

    fn restore(self) -> Decoded<(ArchiveOwner, Location)> {
        let whose = match self.is_of_account {
            true => ArchiveOwner::Account(parse(&self.whose)?),
            false => ArchiveOwner::Tenant(parse(&self.whose)?),
        };
        Ok((whose, parse(&self.location)?))
    }
}

impl StoredToken {
    fn new((hash, Token { name, role, expires }): (&TokenHash, &Token)) -> Self {
        let (role, scope) = match role {
            Role::Admin => (1, ""),
            Role::Enrol => (2, ""),
            Role::Reader => (3, ""),
            Role::Tenant(tenant) => (4, tenant.as_str()),
            Role::Host(hostname) => (5, hostname.as_str()),
        };
        Self {
            hash: hash.into(),
            name: name.clone(),
            role,
            scope: scope.into(),
            expires: expires.map(Timestamp::millis),
        }
    }

    fn restore(self) -> Decoded<(TokenHash, Token)> {
        let role = match self.role {
            1 => Role::Admin,
            2 => Role::Enrol,
            3 => Role::Reader,
            4 => Role::Tenant(parse(&self.scope)?),
            5 => Role::Host(parse(&self.scope)?),
            _ => return Err(Undecodable::Field("role")),
        };
        let token = Token { name: self.name, role, expires: self.expires.map(Timestamp::from_millis) };
        Ok((restore_token_hash(self.hash)?, token))
    }
}
