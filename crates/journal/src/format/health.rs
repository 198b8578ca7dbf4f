//! A node's health, and its cluster's disruption policy, as they are stored.

use prost::Message;
use types::{ReleaseId, Span, Timestamp};
use zone::{DisruptionPolicy, Health};

use super::Decoded;
use super::codes::Coded;
use super::data::{restore_copies, store_copies};
use super::values::{parse_optional, text};

#[derive(Message)]
pub(super) struct StoredHealth {
    #[prost(bool, tag = "1")]
    up: bool,
    #[prost(int64, tag = "2")]
    since: i64,
    #[prost(string, optional, tag = "3")]
    error: Option<String>,
    #[prost(bool, tag = "4")]
    caught_up: bool,
    #[prost(bool, tag = "5")]
    safe_to_stop: bool,
    #[prost(bool, tag = "6")]
    drained: bool,
    #[prost(string, optional, tag = "7")]
    role: Option<String>,
    #[prost(uint32, tag = "8")]
    blame: u32,
    /// A record of format 1 has only the text of the error to show this.
    #[prost(bool, optional, tag = "10")]
    is_silent: Option<bool>,
    #[prost(fixed64, optional, tag = "11")]
    release: Option<u64>,
}

/// Lengths of time are in seconds, and the largest number is never.
#[derive(Message)]
pub(super) struct StoredDisruptionPolicy {
    #[prost(bool, tag = "1")]
    quorum: bool,
    #[prost(bool, tag = "2")]
    reports_health: bool,
    #[prost(uint32, optional, tag = "3")]
    max_down: Option<u32>,
    #[prost(uint64, optional, tag = "4")]
    replace_after: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    keep_data: Option<u64>,
    #[prost(uint64, optional, tag = "6")]
    drain_timeout: Option<u64>,
    #[prost(int64, optional, tag = "7")]
    copies: Option<i64>,
}

impl From<&Health> for StoredHealth {
    fn from(health: &Health) -> Self {
        Self {
            up: health.up,
            since: health.since.millis(),
            is_silent: Some(health.is_silent),
            error: health.error.clone(),
            caught_up: health.caught_up,
            safe_to_stop: health.safe_to_stop,
            drained: health.drained,
            role: text(&health.role),
            blame: health.blame.code(),
            release: health.release.map(|release| release.0),
        }
    }
}

impl StoredHealth {
    pub(super) fn restore(self) -> Decoded<Health> {
        let Self { up, since, error, is_silent, caught_up, safe_to_stop, drained, role, blame, release } = self;
        Ok(Health {
            up,
            since: Timestamp::from_millis(since),
            is_silent: is_silent.unwrap_or(error.as_deref() == Some(Health::SILENT)),
            error,
            caught_up,
            safe_to_stop,
            drained,
            role: parse_optional(role)?,
            blame: Option::from_code(blame)?.unwrap_or_default(),
            release: release.map(ReleaseId),
        })
    }
}

impl From<DisruptionPolicy> for StoredDisruptionPolicy {
    fn from(policy: DisruptionPolicy) -> Self {
        Self {
            quorum: policy.quorum,
            reports_health: policy.reports_health,
            max_down: policy.max_down,
            replace_after: policy.replace_after.map(Span::secs),
            keep_data: policy.keep_data.map(Span::secs),
            drain_timeout: policy.drain_timeout.map(Span::secs),
            copies: policy.copies.map(store_copies),
        }
    }
}

impl StoredDisruptionPolicy {
    pub(super) fn restore(self) -> Decoded<DisruptionPolicy> {
        Ok(DisruptionPolicy {
            quorum: self.quorum,
            reports_health: self.reports_health,
            max_down: self.max_down,
            replace_after: self.replace_after.map(Span::from_secs),
            keep_data: self.keep_data.map(Span::from_secs),
            drain_timeout: self.drain_timeout.map(Span::from_secs),
            copies: self.copies.map(restore_copies).transpose()?,
        })
    }
}
