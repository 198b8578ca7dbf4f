//! A snapshot's record, as it is stored.

use std::collections::BTreeMap;

use prost::Message;
use types::{Timestamp, Uptime};
use zone::{MemberId, SealedKey, Snapshot, SnapshotName};

use super::Decoded;
use super::codes::Coded;
use super::data::restore_permit;
use super::values::{parse, parse_optional, text};

#[derive(Message)]
pub(super) struct StoredSnapshot {
    #[prost(string, tag = "1")]
    hostname: String,
    #[prost(string, tag = "2")]
    id: String,
    /// The state's code, which is absent for a deleted snapshot.
    #[prost(uint32, tag = "3")]
    state: u32,
    #[prost(string, tag = "4")]
    application: String,
    #[prost(string, tag = "5")]
    cluster: String,
    #[prost(uint32, tag = "6")]
    index: u32,
    #[prost(string, optional, tag = "7")]
    account: Option<String>,
    #[prost(btree_map = "uint32, int64", tag = "8")]
    history: BTreeMap<u32, i64>,
    #[prost(string, tag = "9")]
    store: String,
    #[prost(string, optional, tag = "10")]
    key: Option<String>,
    #[prost(uint32, tag = "11")]
    key_version: u32,
    #[prost(string, optional, tag = "12")]
    fault: Option<String>,
    #[prost(bool, tag = "13")]
    is_discarded: bool,
    #[prost(string, tag = "14")]
    node: String,
    #[prost(bool, tag = "15")]
    fills_only: bool,
    #[prost(int64, tag = "16")]
    since: i64,
    #[prost(uint64, tag = "17")]
    sequence: u64,
    #[prost(bool, tag = "18")]
    is_trusted: bool,
    #[prost(uint32, tag = "19")]
    grounds: u32,
}

impl StoredSnapshot {
    pub(super) fn new(snapshot: &Snapshot, exists: bool) -> Self {
        Self {
            hostname: snapshot.name.hostname.to_string(),
            id: snapshot.name.id.to_string(),
            state: exists.then_some(snapshot.state).code(),
            application: snapshot.member.application.to_string(),
            cluster: snapshot.member.cluster.to_string(),
            index: snapshot.member.index,
            account: text(&snapshot.account),
            history: snapshot.history.iter().map(|(state, at)| (state.code(), at.millis())).collect(),
            store: snapshot.store.to_string(),
            key: snapshot.key.as_ref().map(|key| key.text.clone()),
            key_version: snapshot.key.as_ref().map_or(0, |key| key.version),
            fault: snapshot.fault.clone(),
            is_discarded: snapshot.discarded.is_some(),
            grounds: snapshot.discarded.map(|permit| permit.grounds()).code(),
            since: snapshot.since.millis(),
            sequence: snapshot.sequence,
            is_trusted: snapshot.is_trusted,
            node: snapshot.node.as_str().into(),
            fills_only: snapshot.fills_only,
        }
    }

    pub(super) fn restore(self) -> Decoded<(SnapshotName, Option<Snapshot>)> {
        let name = SnapshotName { hostname: parse(&self.hostname)?, id: parse(&self.id)? };
        let Some(state) = Coded::from_code(self.state)? else { return Ok((name, None)) };
        let event = |(state, at)| Ok((Coded::from_code(state)?, Timestamp::from_millis(at)));
        let snapshot = Snapshot {
            name: name.clone(),
            state,
            member: MemberId {
                application: parse(&self.application)?,
                cluster: parse(&self.cluster)?,
                index: self.index,
            },
            account: parse_optional(self.account)?,
            history: self.history.into_iter().map(event).collect::<Decoded<_>>()?,
            store: parse(&self.store)?,
            key: self.key.map(|text| SealedKey { text, version: self.key_version }),
            fault: self.fault,
            discarded: self.is_discarded.then(|| restore_permit(self.grounds)).transpose()?,
            since: Uptime::from_millis(self.since),
            sequence: self.sequence,
            is_trusted: self.is_trusted,
            node: self.node.into(),
            fills_only: self.fills_only,
        };
        Ok((name, Some(snapshot)))
    }
}
