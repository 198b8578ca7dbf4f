//! What a node has reported, as it is stored.

use std::collections::BTreeMap;

use super::codes::Coded;
use prost::Message;
use types::Timestamp;
use zone::{Dropping, Report, Status, TrustedCertificate, WireguardKey};

use super::values::{parse_optional, restore_all, text};
use super::{Decoded, Undecodable};

/// Each report is JSON text.
#[derive(Message)]
pub(super) struct StoredStatus {
    #[prost(string, optional, tag = "1")]
    version: Option<String>,
    #[prost(string, optional, tag = "2")]
    image: Option<String>,
    #[prost(string, optional, tag = "3")]
    os_version: Option<String>,
    #[prost(string, optional, tag = "4")]
    wanted_os_version: Option<String>,
    #[prost(int64, optional, tag = "5")]
    firmware_checked_at: Option<i64>,
    #[prost(message, repeated, tag = "6")]
    trust_store: Vec<Dated>,
    #[prost(message, optional, tag = "7")]
    wireguard: Option<Dated>,
    #[prost(btree_map = "string, string", tag = "8")]
    reports: BTreeMap<String, String>,
    #[prost(int64, optional, tag = "9")]
    upgrading_since: Option<i64>,
    #[prost(bool, tag = "10")]
    cannot_reboot: bool,
    #[prost(string, optional, tag = "11")]
    snapshot: Option<String>,
    #[prost(bool, tag = "12")]
    has_container_network: bool,
    /// A record of format 1 has the stage only in its reports.
    #[prost(uint32, optional, tag = "13")]
    dropping: Option<u32>,
    #[prost(uint32, repeated, tag = "14")]
    lacks_isolation: Vec<u32>,
}

#[derive(Message)]
struct Dated {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(int64, tag = "2")]
    at: i64,
}

impl From<&Status> for StoredStatus {
    fn from(status: &Status) -> Self {
        let certificate = |it: &TrustedCertificate| Dated { text: it.fingerprint.clone(), at: it.expiry.millis() };
        let json = |Report(fields): &Report| serde_json::Value::Object(fields.clone()).to_string();
        Self {
            version: text(&status.version),
            image: text(&status.image),
            os_version: text(&status.os_version),
            wanted_os_version: text(&status.wanted_os_version),
            upgrading_since: status.upgrading_since.map(Timestamp::millis),
            cannot_reboot: status.cannot_reboot,
            has_container_network: status.has_container_network,
            lacks_isolation: status.lacks_isolation.iter().map(Coded::code).collect(),
            snapshot: text(&status.snapshot),
            firmware_checked_at: status.firmware_checked_at.map(Timestamp::millis),
            trust_store: status.trust_store.iter().map(certificate).collect(),
            wireguard: status.wireguard.as_ref().map(|it| Dated { text: it.key.clone(), at: it.set_at.millis() }),
            dropping: Some(status.dropping.code()),
            reports: status.reports.iter().map(|(id, report)| (id.clone(), json(report))).collect(),
        }
    }
}

impl StoredStatus {
    pub(super) fn restore(self) -> Decoded<Status> {
        let time = Timestamp::from_millis;
        let report = |(id, json): (String, String)| {
            Ok((id, Report(serde_json::from_str(&json).map_err(|_| Undecodable::Field("report"))?)))
        };
        let reports = self.reports.into_iter().map(report).collect::<Decoded<_>>()?;
        Ok(Status {
            dropping: self.dropping.map_or_else(|| Ok(Dropping::from_reports(&reports)), Option::from_code)?,
            version: parse_optional(self.version)?,
            image: parse_optional(self.image)?,
            os_version: parse_optional(self.os_version)?,
            wanted_os_version: parse_optional(self.wanted_os_version)?,
            upgrading_since: self.upgrading_since.map(time),
            cannot_reboot: self.cannot_reboot,
            has_container_network: self.has_container_network,
            lacks_isolation: restore_all(self.lacks_isolation, Coded::from_code)?,
            snapshot: parse_optional(self.snapshot)?,
            firmware_checked_at: self.firmware_checked_at.map(time),
            trust_store: restore_all(self.trust_store, |it| {
                Ok(TrustedCertificate { fingerprint: it.text, expiry: time(it.at) })
            })?,
            wireguard: self.wireguard.map(|it| WireguardKey { key: it.text, set_at: time(it.at) }),
            reports,
        })
    }
}
