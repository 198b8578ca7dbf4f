//! Dealings with a provider, as they are stored.

use prost::Message;
use types::provider::Handle;
use types::{Quantity, Timestamp};
use zone::{Intent, Permit, Purchase, Stage};

use super::codes::Coded;
use super::data::restore_permit;
use super::values::{parse, parse_optional, text};
use super::{Decoded, Undecodable};

#[derive(Message)]
pub(super) struct StoredPurchase {
    #[prost(string, tag = "1")]
    token: String,
    #[prost(uint32, tag = "2")]
    stage: u32,
    #[prost(string, optional, tag = "3")]
    machine: Option<String>,
    #[prost(int64, tag = "4")]
    at: i64,
    #[prost(uint32, tag = "5")]
    sharing: u32,
    #[prost(uint32, tag = "6")]
    node_addresses: u32,
    #[prost(bool, tag = "7")]
    is_urgent: bool,
    #[prost(int64, tag = "8")]
    disk_gb: i64,
}

/// An intent. Tag 3 once held a time, and must not be reused.
#[derive(Message)]
pub(super) struct StoredIntent {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(string, optional, tag = "2")]
    request: Option<String>,
    #[prost(uint32, tag = "4")]
    grounds: u32,
    #[prost(int64, tag = "5")]
    since: i64,
}

#[derive(Message, PartialEq)]
pub(super) struct StoredHandle {
    #[prost(string, optional, tag = "1")]
    token: Option<String>,
    #[prost(string, optional, tag = "2")]
    id: Option<String>,
    #[prost(string, optional, tag = "3")]
    account: Option<String>,
    #[prost(uint32, tag = "4")]
    grounds: u32,
}

impl From<&Purchase> for StoredPurchase {
    fn from(Purchase { token, stage, at, sharing, node_addresses, disk_gb, is_urgent }: &Purchase) -> Self {
        let (stage, machine) = match stage {
            Stage::Wanted => (1, None),
            Stage::Sent => (2, None),
            Stage::Accepted(id) => (3, Some(id.to_string())),
            Stage::Delivered(id) => (4, Some(id.to_string())),
        };
        Self {
            token: token.to_string(),
            stage,
            machine,
            at: at.millis(),
            sharing: sharing.code(),
            node_addresses: *node_addresses,
            disk_gb: disk_gb.millionths(),
            is_urgent: *is_urgent,
        }
    }
}

impl StoredPurchase {
    pub(super) fn restore(self) -> Decoded<Purchase> {
        let stage = match (self.stage, parse_optional(self.machine)?) {
            (1, None) => Stage::Wanted,
            (2, None) => Stage::Sent,
            (3, Some(id)) => Stage::Accepted(id),
            (4, Some(id)) => Stage::Delivered(id),
            _ => return Err(Undecodable::Field("stage")),
        };
        Ok(Purchase {
            token: parse(&self.token)?,
            stage,
            at: Timestamp::from_millis(self.at),
            sharing: Coded::from_code(self.sharing)?,
            node_addresses: self.node_addresses,
            disk_gb: Quantity::from_millionths(self.disk_gb),
            is_urgent: self.is_urgent,
        })
    }
}

impl From<&Intent> for StoredIntent {
    fn from(intent: &Intent) -> Self {
        let of_kind = |kind| Self { kind, ..Self::default() };
        match intent {
            Intent::Destroy(permit) => Self { grounds: permit.grounds().code(), ..of_kind(1) },
            Intent::ReplaceRootDisk(request, permit) => {
                Self { request: Some(request.to_string()), grounds: permit.grounds().code(), ..of_kind(2) }
            }
            Intent::SaveData => of_kind(3),
            Intent::StopNodes(since) => Self { since: since.millis(), ..of_kind(4) },
        }
    }
}

impl StoredIntent {
    pub(super) fn restore(self) -> Decoded<Intent> {
        match (self.kind, parse_optional(self.request)?) {
            (1, None) => Ok(Intent::Destroy(restore_permit(self.grounds)?)),
            (2, Some(request)) => Ok(Intent::ReplaceRootDisk(request, restore_permit(self.grounds)?)),
            (3, None) => Ok(Intent::SaveData),
            (4, None) => Ok(Intent::StopNodes(Timestamp::from_millis(self.since))),
            _ => Err(Undecodable::Field("intent")),
        }
    }
}

impl From<&(Handle, Permit)> for StoredHandle {
    fn from((Handle { token, id, account }, permit): &(Handle, Permit)) -> Self {
        Self { token: text(token), id: text(id), account: text(account), grounds: permit.grounds().code() }
    }
}

impl StoredHandle {
    pub(super) fn restore(self) -> Decoded<(Handle, Permit)> {
        let handle = Handle {
            token: parse_optional(self.token)?,
            id: parse_optional(self.id)?,
            account: parse_optional(self.account)?,
        };
        Ok((handle, restore_permit(self.grounds)?))
    }
}
