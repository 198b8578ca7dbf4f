//! A node, as it is stored.
//!
//! The model's types are taken apart field by field, so that one which gains a field stops this from compiling.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use terms::Timestamp;
use zone::{
    Allocation, ClusterSpec, Event, Generation, History, NetworkPort, Node, Pool, Report, Retirement, Site, Status,
    Suspension, TrustedCertificate, WireguardKey,
};

use super::codes::Coded;
use super::health::StoredHealth;
use super::purchase::{StoredIntent, StoredPurchase};
use super::values::{
    StoredResources, parse, parse_optional, restore_address, restore_all, restore_labels, restore_port, store_address,
    store_labels, text,
};
use super::{ClusterTable, Decoded, Undecodable, cluster_at};

#[derive(Message)]
pub(super) struct StoredNode {
    #[prost(string, tag = "1")]
    hostname: String,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(uint32, tag = "3")]
    node_type: u32,
    #[prost(uint32, tag = "4")]
    state: u32,
    #[prost(string, optional, tag = "5")]
    parent: Option<String>,
    #[prost(string, optional, tag = "6")]
    flavor: Option<String>,
    #[prost(message, required, tag = "7")]
    resources: StoredResources,
    #[prost(bytes, repeated, tag = "8")]
    addresses: Vec<Vec<u8>>,
    #[prost(string, optional, tag = "9")]
    account: Option<String>,
    #[prost(message, optional, tag = "10")]
    allocation: Option<StoredAllocation>,
    #[prost(bool, tag = "11")]
    retire: bool,
    #[prost(bool, tag = "12")]
    deprovision: bool,
    #[prost(bool, tag = "13")]
    rebuild: bool,
    #[prost(bool, tag = "14")]
    booting_after_rebuild: bool,
    #[prost(bool, tag = "15")]
    upgrade_flavor: bool,
    #[prost(bool, tag = "16")]
    prefer_to_retire: bool,
    #[prost(bool, tag = "17")]
    want_to_fail: bool,
    #[prost(uint64, tag = "18")]
    wanted_reboot: u64,
    #[prost(uint64, tag = "19")]
    current_reboot: u64,
    #[prost(uint32, tag = "20")]
    fail_count: u32,
    #[prost(message, repeated, tag = "21")]
    latest: Vec<StoredHistoryEvent>,
    #[prost(message, repeated, tag = "22")]
    log: Vec<StoredHistoryEvent>,
    #[prost(message, optional, tag = "23")]
    site: Option<StoredSite>,
    #[prost(message, optional, tag = "24")]
    status: Option<StoredStatus>,
    #[prost(message, optional, tag = "25")]
    health: Option<StoredHealth>,
}

#[derive(Message)]
struct StoredAllocation {
    #[prost(uint32, tag = "1")]
    cluster: u32,
    #[prost(uint32, tag = "2")]
    group: u32,
    #[prost(uint32, tag = "3")]
    index: u32,
    #[prost(uint32, tag = "4")]
    retired: u32,
    #[prost(uint32, tag = "5")]
    removal: u32,
    #[prost(uint32, tag = "6")]
    leave: u32,
    #[prost(int64, tag = "7")]
    suspended_since: i64,
    #[prost(uint64, tag = "8")]
    wanted_restart: u64,
    #[prost(uint64, tag = "9")]
    current_restart: u64,
    #[prost(message, repeated, tag = "10")]
    network_ports: Vec<StoredPort>,
    #[prost(bool, tag = "11")]
    lost_voter: bool,
}

#[derive(Message)]
struct StoredPort {
    #[prost(uint32, tag = "1")]
    port: u32,
    #[prost(string, tag = "2")]
    service_type: String,
    #[prost(string, tag = "3")]
    config_id: String,
    #[prost(string, tag = "4")]
    suffix: String,
}

#[derive(Message)]
struct StoredHistoryEvent {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(uint32, tag = "2")]
    agent: u32,
    #[prost(int64, tag = "3")]
    at: i64,
    #[prost(string, optional, tag = "4")]
    reason: Option<String>,
}

#[derive(Message)]
struct StoredSite {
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
}

/// Each report is JSON text.
#[derive(Message)]
struct StoredStatus {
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
}

#[derive(Message)]
struct Dated {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(int64, tag = "2")]
    at: i64,
}

impl StoredNode {
    pub(super) fn new(node: &Node, clusters: &mut ClusterTable) -> Self {
        let Node {
            hostname,
            id,
            node_type,
            state,
            parent,
            flavor,
            resources,
            addresses,
            account,
            allocation,
            retirement,
            prefer_to_retire,
            want_to_fail,
            reboot,
            fail_count,
            history,
            health,
            site,
            status,
        } = node;
        let Retirement { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor } = *retirement;
        Self {
            hostname: hostname.as_str().into(),
            id: id.as_str().into(),
            node_type: node_type.code(),
            state: state.code(),
            parent: text(parent),
            flavor: text(flavor),
            resources: resources.into(),
            addresses: addresses.iter().map(store_address).collect(),
            account: text(account),
            allocation: allocation.as_ref().map(|allocation| StoredAllocation::new(allocation, clusters)),
            retire,
            deprovision,
            rebuild,
            booting_after_rebuild,
            upgrade_flavor,
            prefer_to_retire: *prefer_to_retire,
            want_to_fail: *want_to_fail,
            wanted_reboot: reboot.wanted,
            current_reboot: reboot.current,
            fail_count: *fail_count,
            latest: history.latest().iter().map(Into::into).collect(),
            log: history.log().iter().map(Into::into).collect(),
            health: health.as_deref().map(Into::into),
            site: site.present().map(Into::into),
            status: status.present().map(Into::into),
        }
    }

    pub(super) fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Node> {
        let Self { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor, .. } = self;
        let events = |stored| restore_all(stored, StoredHistoryEvent::restore);
        Ok(Node {
            hostname: parse(&self.hostname)?,
            id: self.id.into(),
            node_type: Coded::from_code(self.node_type)?,
            state: Coded::from_code(self.state)?,
            parent: parse_optional(self.parent)?,
            flavor: parse_optional(self.flavor)?,
            resources: self.resources.restore()?,
            addresses: self.addresses.into_iter().map(restore_address).collect::<Decoded<_>>()?,
            account: parse_optional(self.account)?,
            allocation: self.allocation.map(|allocation| allocation.restore(clusters)).transpose()?,
            retirement: Retirement { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor },
            prefer_to_retire: self.prefer_to_retire,
            want_to_fail: self.want_to_fail,
            reboot: Generation { wanted: self.wanted_reboot, current: self.current_reboot },
            fail_count: self.fail_count,
            history: History::restored(events(self.latest)?, events(self.log)?),
            health: self.health.map(StoredHealth::restore).transpose()?.map(Arc::new),
            site: self.site.map(StoredSite::restore).transpose()?.map(Into::into).unwrap_or_default(),
            status: self.status.map(StoredStatus::restore).transpose()?.map(Into::into).unwrap_or_default(),
        })
    }
}

impl StoredAllocation {
    fn new(allocation: &Allocation, clusters: &mut ClusterTable) -> Self {
        let Allocation { cluster, group, index, retired, removal, suspension, lost_voter, restart, network_ports } =
            allocation;
        let port = |NetworkPort { port, service_type, config_id, suffix }| StoredPort {
            port: port.into(),
            service_type,
            config_id,
            suffix,
        };
        Self {
            cluster: clusters.position_of(cluster),
            group: *group,
            index: *index,
            retired: retired.code(),
            removal: removal.code(),
            leave: suspension.map(|suspension| suspension.leave).code(),
            suspended_since: suspension.map_or(0, |suspension| suspension.since.millis()),
            lost_voter: *lost_voter,
            wanted_restart: restart.wanted,
            current_restart: restart.current,
            network_ports: network_ports.iter().cloned().map(port).collect(),
        }
    }

    fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Allocation> {
        let since = Timestamp::from_millis(self.suspended_since);
        Ok(Allocation {
            cluster: cluster_at(clusters, self.cluster)?,
            group: self.group,
            index: self.index,
            retired: Coded::from_code(self.retired)?,
            removal: Coded::from_code(self.removal)?,
            suspension: Option::from_code(self.leave)?.map(|leave| Suspension { leave, since }),
            lost_voter: self.lost_voter,
            restart: Generation { wanted: self.wanted_restart, current: self.current_restart },
            network_ports: restore_all(self.network_ports, |StoredPort { port, service_type, config_id, suffix }| {
                Ok(NetworkPort { port: restore_port(port)?, service_type, config_id, suffix })
            })?,
        })
    }
}

impl From<&Event> for StoredHistoryEvent {
    fn from(Event { kind, agent, at, reason }: &Event) -> Self {
        Self { kind: kind.code(), agent: agent.code(), at: at.millis(), reason: text(reason) }
    }
}

impl StoredHistoryEvent {
    fn restore(self) -> Decoded<Event> {
        Ok(Event {
            kind: Coded::from_code(self.kind)?,
            agent: Coded::from_code(self.agent)?,
            at: Timestamp::from_millis(self.at),
            reason: self.reason.map(Into::into),
        })
    }
}

impl From<&Site> for StoredSite {
    fn from(site: &Site) -> Self {
        let Site {
            pool,
            extra_id,
            model,
            switch,
            failure_domain,
            labels,
            reserved_to,
            exclusive_to,
            provisioned_for,
            exclusive_to_cluster_type,
            time_to_live,
            empty_at,
            purchase,
            intent,
            upgrade_to,
            agent_token,
            may_enrol_anew,
        } = site;
        Self {
            pool_addresses: pool.addresses.iter().map(store_address).collect(),
            pool_hostnames: pool.hostnames.iter().map(|hostname| hostname.as_str().into()).collect(),
            extra_id: extra_id.clone(),
            model: model.clone(),
            switch: text(switch),
            failure_domain: text(failure_domain),
            labels: store_labels(labels),
            reserved_to: text(reserved_to),
            exclusive_to: text(exclusive_to),
            provisioned_for: text(provisioned_for),
            exclusive_to_cluster_type: exclusive_to_cluster_type.code(),
            time_to_live: time_to_live.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
            empty_at: empty_at.map(Timestamp::millis),
            purchase: purchase.as_ref().map(Into::into),
            intent: intent.as_ref().map(Into::into),
            upgrade_to: text(upgrade_to),
            agent_token: agent_token.map(Vec::from),
            may_enrol_anew: *may_enrol_anew,
        }
    }
}

impl StoredSite {
    fn restore(self) -> Decoded<Site> {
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
            agent_token: self
                .agent_token
                .map(TryInto::try_into)
                .transpose()
                .map_err(|_| Undecodable::Field("token"))?,
        })
    }
}

impl From<&Status> for StoredStatus {
    fn from(status: &Status) -> Self {
        let Status {
            version,
            image,
            os_version,
            wanted_os_version,
            upgrading_since,
            cannot_reboot,
            snapshot,
            firmware_checked_at,
            trust_store,
            wireguard,
            reports,
        } = status;
        let json = |Report(fields): &Report| serde_json::Value::Object(fields.clone()).to_string();
        Self {
            version: text(version),
            image: text(image),
            os_version: text(os_version),
            wanted_os_version: text(wanted_os_version),
            upgrading_since: upgrading_since.map(Timestamp::millis),
            cannot_reboot: *cannot_reboot,
            snapshot: text(snapshot),
            firmware_checked_at: firmware_checked_at.map(Timestamp::millis),
            trust_store: trust_store
                .iter()
                .map(|it| Dated { text: it.fingerprint.clone(), at: it.expiry.millis() })
                .collect(),
            wireguard: wireguard.as_ref().map(|it| Dated { text: it.key.clone(), at: it.set_at.millis() }),
            reports: reports.iter().map(|(id, report)| (id.clone(), json(report))).collect(),
        }
    }
}

impl StoredStatus {
    fn restore(self) -> Decoded<Status> {
        let time = Timestamp::from_millis;
        let report = |(id, json): (String, String)| {
            Ok((id, Report(serde_json::from_str(&json).map_err(|_| Undecodable::Field("report"))?)))
        };
        Ok(Status {
            version: parse_optional(self.version)?,
            image: parse_optional(self.image)?,
            os_version: parse_optional(self.os_version)?,
            wanted_os_version: parse_optional(self.wanted_os_version)?,
            upgrading_since: self.upgrading_since.map(time),
            cannot_reboot: self.cannot_reboot,
            snapshot: parse_optional(self.snapshot)?,
            firmware_checked_at: self.firmware_checked_at.map(time),
            trust_store: restore_all(self.trust_store, |it| {
                Ok(TrustedCertificate { fingerprint: it.text, expiry: time(it.at) })
            })?,
            wireguard: self.wireguard.map(|it| WireguardKey { key: it.text, set_at: time(it.at) }),
            reports: self.reports.into_iter().map(report).collect::<Decoded<_>>()?,
        })
    }
}
