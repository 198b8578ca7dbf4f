//! A node, as it is stored.

use std::sync::Arc;

use prost::Message;
use types::{EventKind, Timestamp, Uptime};
use zone::{
    Allocation, ClusterSpec, Event, Generation, History, NetworkPort, Node, Provenance, Retirement, Suspension,
};

use super::application::StoredTable;
use super::codes::Coded;
use super::data::StoredData;
use super::health::StoredHealth;
use super::relocation::StoredRelocation;
use super::site::StoredSite;
use super::status::StoredStatus;
use super::values::{
    StoredResources, parse, parse_optional, restore_address, restore_all, restore_port, store_address, text,
};
use super::{ClusterTable, Decoded, cluster_at};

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
    #[prost(int64, tag = "26")]
    since: i64,
    /// The codes of the three initiators of the provenance. A record of format 1 has none.
    #[prost(uint32, repeated, tag = "27")]
    initiators: Vec<u32>,
    #[prost(bool, tag = "28")]
    has_been_active: bool,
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
    kind: u32,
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
    /// The node's data, which is absent in a record of format 1.
    #[prost(message, optional, tag = "12")]
    data: Option<StoredData>,
    #[prost(uint64, tag = "13")]
    join_order: u64,
    #[prost(uint32, tag = "14")]
    awaits_relocation: u32,
    #[prost(bool, tag = "15")]
    is_forced_out: bool,
    #[prost(int64, optional, tag = "16")]
    lease_until: Option<i64>,
    #[prost(uint64, optional, tag = "17")]
    earlier_lease_secs: Option<u64>,
    #[prost(message, optional, tag = "19")]
    earlier_needs: Option<StoredTable>,
    #[prost(message, optional, tag = "18")]
    relocation: Option<StoredRelocation>,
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

impl StoredNode {
    pub(super) fn new(node: &Node, clusters: &mut ClusterTable) -> Self {
        let Provenance { retired_by, marked_to_fail_by, moved_by, has_been_active } = node.provenance;
        let Retirement { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor } = node.retirement;
        Self {
            hostname: node.hostname.as_str().into(),
            id: node.id.as_str().into(),
            node_type: node.node_type.code(),
            state: node.state.code(),
            since: node.since.millis(),
            parent: text(&node.parent),
            flavor: text(&node.flavor),
            resources: (&node.resources).into(),
            addresses: node.addresses.iter().map(store_address).collect(),
            account: text(&node.account),
            allocation: node.allocation.as_ref().map(|allocation| StoredAllocation::new(allocation, clusters)),
            retire,
            deprovision,
            rebuild,
            booting_after_rebuild,
            upgrade_flavor,
            prefer_to_retire: node.prefer_to_retire,
            want_to_fail: node.want_to_fail,
            wanted_reboot: node.reboot.wanted,
            current_reboot: node.reboot.current,
            fail_count: node.fail_count,
            initiators: [retired_by, marked_to_fail_by, moved_by].map(|it| it.code()).into(),
            has_been_active,
            latest: node.history.latest().iter().map(Into::into).collect(),
            log: node.history.log().iter().map(Into::into).collect(),
            health: node.health.as_deref().map(Into::into),
            site: node.site.present().map(Into::into),
            status: node.status.present().map(Into::into),
        }
    }

    pub(super) fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Node> {
        let Self { retire, deprovision, rebuild, booting_after_rebuild, upgrade_flavor, .. } = self;
        let events = |stored| restore_all(stored, StoredHistoryEvent::restore);
        let is_of_format_1 = self.allocation.as_ref().is_some_and(|allocation| allocation.data.is_none());
        let history = History::restored(events(self.latest)?, events(self.log)?);
        let state = Coded::from_code(self.state)?;
        let provenance = match restore_all(self.initiators, Coded::from_code)?[..] {
            [retired_by, marked_to_fail_by, moved_by] => {
                Provenance { retired_by, marked_to_fail_by, moved_by, has_been_active: self.has_been_active }
            }
            _ => Provenance::from_history(&history, state),
        };
        let node = Node {
            since: Uptime::from_millis(self.since),
            hostname: parse(&self.hostname)?,
            id: self.id.into(),
            node_type: Coded::from_code(self.node_type)?,
            state,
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
            provenance,
            history,
            health: self.health.map(StoredHealth::restore).transpose()?.map(Arc::new),
            site: self.site.map(StoredSite::restore).transpose()?.map(Into::into).unwrap_or_default(),
            status: self.status.map(StoredStatus::restore).transpose()?.map(Into::into).unwrap_or_default(),
        };
        Ok(if is_of_format_1 { migrated(node) } else { node })
    }
}

/// Format 1 had only the times of a node's history to show in which order the nodes of a cluster came and went.
fn migrated(mut node: Node) -> Node {
    let data = node.presumed_data();
    // A node that was failed or parked left just before its replacement joined, which can be in the same commit.
    let has_left = matches!(node.state, types::State::Failed | types::State::Parked);
    let event = if has_left { node.state_event() } else { node.history.last(EventKind::Activated) };
    let millis = event.and_then(|event| u64::try_from(event.at.millis()).ok()).unwrap_or(0);
    let join_order = millis.saturating_sub(has_left.into());
    if let Some(allocation) = &mut node.allocation {
        allocation.data = data;
        allocation.join_order = join_order;
    }
    node
}

impl StoredAllocation {
    fn new(allocation: &Allocation, clusters: &mut ClusterTable) -> Self {
        let port = |NetworkPort { port, service_type, config_id, suffix }| StoredPort {
            port: port.into(),
            service_type,
            config_id,
            suffix,
        };
        Self {
            cluster: clusters.position_of(&allocation.cluster),
            group: allocation.group,
            index: allocation.index,
            retired: allocation.retired.code(),
            removal: allocation.removal.code(),
            kind: allocation.suspension.map(|suspension| suspension.kind).code(),
            suspended_since: allocation.suspension.map_or(0, |suspension| suspension.since.millis()),
            lost_voter: allocation.lost_voter,
            data: Some(allocation.data.into()),
            join_order: allocation.join_order,
            awaits_relocation: allocation.awaits_relocation.code(),
            relocation: allocation.relocation.as_deref().map(Into::into),
            is_forced_out: allocation.is_forced_out,
            lease_until: allocation.lease_until.map(Uptime::millis),
            earlier_needs: (!allocation.earlier_needs.is_empty()).then(|| StoredTable::of(&allocation.earlier_needs)),
            earlier_lease_secs: allocation.earlier_lease.map(types::Span::secs),
            wanted_restart: allocation.restart.wanted,
            current_restart: allocation.restart.current,
            network_ports: allocation.network_ports.iter().cloned().map(port).collect(),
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
            suspension: Option::from_code(self.kind)?.map(|kind| Suspension { kind, since }),
            lost_voter: self.lost_voter,
            data: self.data.map(StoredData::restore).transpose()?.unwrap_or_default(),
            join_order: self.join_order,
            awaits_relocation: Coded::from_code(self.awaits_relocation)?,
            relocation: self.relocation.map(StoredRelocation::restore).transpose()?.map(Arc::new),
            is_forced_out: self.is_forced_out,
            lease_until: self.lease_until.map(Uptime::from_millis),
            earlier_needs: self.earlier_needs.map(StoredTable::restore).transpose()?.unwrap_or_default(),
            earlier_lease: self.earlier_lease_secs.map(types::Span::from_secs),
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
