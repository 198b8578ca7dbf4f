//! A node's health, and the care that its cluster asks for, as they are stored.

use prost::Message;
use terms::{Span, Timestamp};
use zone::{Care, Health};

use super::Decoded;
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
}

/// Lengths of time are in seconds, and the largest number is never.
#[derive(Message)]
pub(super) struct StoredCare {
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
}

impl From<&Health> for StoredHealth {
    fn from(health: &Health) -> Self {
        let Health { up, since, error, caught_up, safe_to_stop, drained, role } = health.clone();
        Self { up, since: since.millis(), error, caught_up, safe_to_stop, drained, role: text(&role) }
    }
}

impl StoredHealth {
    pub(super) fn restore(self) -> Decoded<Health> {
        let Self { up, since, error, caught_up, safe_to_stop, drained, role } = self;
        Ok(Health {
            up,
            since: Timestamp::from_millis(since),
            error,
            caught_up,
            safe_to_stop,
            drained,
            role: parse_optional(role)?,
        })
    }
}

impl From<Care> for StoredCare {
    fn from(Care { quorum, reports_health, max_down, replace_after, keep_data, drain_timeout }: Care) -> Self {
        let [replace_after, keep_data, drain_timeout] =
            [replace_after, keep_data, drain_timeout].map(|it| it.map(Span::secs));
        Self { quorum, reports_health, max_down, replace_after, keep_data, drain_timeout }
    }
}

impl From<StoredCare> for Care {
    fn from(
        StoredCare { quorum, reports_health, max_down, replace_after, keep_data, drain_timeout }: StoredCare,
    ) -> Self {
        let [replace_after, keep_data, drain_timeout] =
            [replace_after, keep_data, drain_timeout].map(|it| it.map(Span::from_secs));
        Self { quorum, reports_health, max_down, replace_after, keep_data, drain_timeout }
    }
}
