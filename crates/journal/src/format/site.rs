//! A host's site, as it is stored.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use types::Timestamp;
use zone::{DiskRefusal, Pool, Site};

use super::Decoded;
use super::codes::Coded;
use super::purchase::{StoredIntent, StoredPurchase};
use super::values::{
    parse, parse_optional, restore_address, restore_all, restore_labels, restore_token_hash, store_address,
    store_texts, text,
};

#[derive(Message)]
pub(super) struct StoredSite {
    #[prost(bytes, repeated, tag = "1")]
    pool_addresses: Vec<Vec<u8>>,
    #[prost(string, repeated, tag = "2")]
    pool_hostnames: Vec<String>,
    #[prost(string, optional, tag = "3")]
    extra_id: Option<String>,
    #[prost(string, optional, tag = "4")]
    model: Option<String>,
    #[prost(string, optional, tag = "5")]
    switch: Option<String>,
    #[prost(string, optional, tag = "6")]
    failure_domain: Option<String>,
    #[prost(btree_map = "string, string", tag = "7")]
    labels: BTreeMap<String, String>,
    #[prost(string, optional, tag = "8")]
    reserved_to: Option<String>,
    #[prost(string, optional, tag = "9")]
    exclusive_to: Option<String>,
    #[prost(string, optional, tag = "10")]
    provisioned_for: Option<String>,
    #[prost(uint32, tag = "11")]
    exclusive_to_cluster_type: u32,
    #[prost(uint64, optional, tag = "12")]
    time_to_live: Option<u64>,
    #[prost(int64, optional, tag = "13")]
    empty_at: Option<i64>,
    #[prost(message, optional, tag = "14")]
    purchase: Option<StoredPurchase>,
    #[prost(message, optional, tag = "15")]
    intent: Option<StoredIntent>,
    #[prost(string, optional, tag = "16")]
    upgrade_to: Option<String>,
    #[prost(bytes, optional, tag = "17")]
    agent_token: Option<Vec<u8>>,
    #[prost(bool, tag = "18")]
    may_enrol_anew: bool,
    #[prost(string, optional, tag = "19")]
    agent_instance: Option<String>,
    #[prost(bool, tag = "20")]
    has_stray_folders: bool,
    #[prost(string, repeated, tag = "21")]
    freed_names: Vec<String>,
    #[prost(string, repeated, tag = "30")]
    copied_instances: Vec<String>,
    #[prost(bool, tag = "22")]
    has_firewall: bool,
    #[prost(message, optional, tag = "23")]
    disk_refusal: Option<StoredDiskRefusal>,
}

#[derive(Message)]
struct StoredDiskRefusal {
    #[prost(string, optional, tag = "1")]
    os_version: Option<String>,
    #[prost(string, tag = "2")]
    cause: String,
}

impl From<&Site> for StoredSite {
    fn from(site: &Site) -> Self {
        Self {
            pool_addresses: site.pool.addresses.iter().map(store_address).collect(),
            pool_hostnames: site.pool.hostnames.iter().map(|hostname| hostname.as_str().into()).collect(),
            extra_id: site.extra_id.clone(),
            model: site.model.clone(),
            switch: text(&site.switch),
            failure_domain: text(&site.failure_domain),
            labels: store_texts(&site.labels),
            reserved_to: text(&site.reserved_to),
            exclusive_to: text(&site.exclusive_to),
            provisioned_for: text(&site.provisioned_for),
            exclusive_to_cluster_type: site.exclusive_to_cluster_type.code(),
            time_to_live: site.time_to_live.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
            empty_at: site.empty_at.map(Timestamp::millis),
            purchase: site.purchase.as_ref().map(Into::into),
            intent: site.intent.as_ref().map(Into::into),
            upgrade_to: text(&site.upgrade_to),
            agent_token: site.agent_token.map(Vec::from),
            may_enrol_anew: site.may_enrol_anew,
            agent_instance: text(&site.agent_instance),
            has_stray_folders: site.has_stray_folders,
            copied_instances: site.copied_instances.iter().map(ToString::to_string).collect(),
            has_firewall: site.has_firewall,
            disk_refusal: (site.disk_refusal.as_ref())
                .map(|it| StoredDiskRefusal { os_version: text(&it.os_version), cause: it.cause.clone() }),
            freed_names: site.freed_names.iter().map(|hostname| hostname.as_str().into()).collect(),
        }
    }
}

impl StoredSite {
    pub(super) fn restore(self) -> Decoded<Site> {
        let refusal = |StoredDiskRefusal { os_version, cause }| -> Decoded<_> {
            Ok(DiskRefusal { os_version: parse_optional(os_version)?, cause })
        };
        Ok(Site {
            pool: Pool {
                addresses: restore_all(self.pool_addresses, restore_address)?,
                hostnames: restore_all(self.pool_hostnames, |hostname| parse(&hostname))?,
            },
            extra_id: self.extra_id,
            model: self.model,
            switch: parse_optional(self.switch)?,
            failure_domain: parse_optional(self.failure_domain)?,
            labels: restore_labels(self.labels)?,
            reserved_to: parse_optional(self.reserved_to)?,
            exclusive_to: parse_optional(self.exclusive_to)?,
            provisioned_for: parse_optional(self.provisioned_for)?,
            exclusive_to_cluster_type: Coded::from_code(self.exclusive_to_cluster_type)?,
            time_to_live: self.time_to_live.map(Duration::from_millis),
            empty_at: self.empty_at.map(Timestamp::from_millis),
            purchase: self.purchase.map(StoredPurchase::restore).transpose()?,
            intent: self.intent.map(StoredIntent::restore).transpose()?,
            upgrade_to: parse_optional(self.upgrade_to)?,
            may_enrol_anew: self.may_enrol_anew,
            agent_instance: self.agent_instance.map(Into::into),
            has_stray_folders: self.has_stray_folders,
            copied_instances: self.copied_instances.into_iter().map(Into::into).collect(),
            has_firewall: self.has_firewall,
            disk_refusal: self.disk_refusal.map(refusal).transpose()?,
            freed_names: restore_all(self.freed_names, |hostname| parse(&hostname))?,
            agent_token: self.agent_token.map(restore_token_hash).transpose()?,
        })
    }
}
