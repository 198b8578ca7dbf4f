//! An application and its clusters, as they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use types::{ClusterId, Quantity, Range, Span, Timestamp};
use zone::{
    Application, ClusterRequest, ClusterSpec, Document, Member, Pending, PlannedSize, Prepared, Refusal, Resources,
    Size, SizeRange,
};

use super::codes::Coded;
use super::health::StoredDisruptionPolicy;
use super::scaling::{StoredRecord, StoredSize};
use super::values::{StoredResources, parse, parse_optional, restore_all, restore_labels, store_texts, text};
use super::{ClusterTable, Decoded, Undecodable, cluster_at};

#[derive(Message)]
pub(super) struct StoredApplication {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(message, optional, tag = "2")]
    document: Option<StoredDocument>,
    #[prost(message, optional, tag = "3")]
    prepared: Option<StoredPlan>,
    #[prost(message, optional, tag = "4")]
    pending: Option<StoredPlan>,
    #[prost(message, repeated, tag = "5")]
    clusters: Vec<StoredRecord>,
    #[prost(int64, tag = "6")]
    current_read_share: i64,
    #[prost(int64, tag = "7")]
    max_read_share: i64,
    #[prost(int64, tag = "8")]
    pending_since: i64,
    #[prost(message, optional, tag = "9")]
    refusal: Option<StoredRefusal>,
}

#[derive(Message)]
struct StoredPlan {
    #[prost(message, required, tag = "1")]
    document: StoredDocument,
    #[prost(message, repeated, tag = "2")]
    members: Vec<StoredMember>,
    #[prost(message, repeated, tag = "3")]
    sizes: Vec<StoredPlannedSize>,
    #[prost(bool, tag = "4")]
    stale: bool,
    #[prost(string, repeated, tag = "5")]
    given_up: Vec<String>,
}

#[derive(Message)]
struct StoredRefusal {
    #[prost(int64, tag = "1")]
    at: i64,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(bool, tag = "3")]
    is_of_new_document: bool,
}

#[derive(Message)]
struct StoredDocument {
    #[prost(string, optional, tag = "1")]
    account: Option<String>,
    #[prost(message, repeated, tag = "2")]
    clusters: Vec<StoredRequest>,
    #[prost(uint64, optional, tag = "3")]
    host_ttl: Option<u64>,
}

#[derive(Message)]
struct StoredRequest {
    #[prost(string, tag = "1")]
    id: String,
    #[prost(uint32, tag = "2")]
    cluster_type: u32,
    #[prost(message, required, tag = "3")]
    min: StoredSize,
    #[prost(message, required, tag = "4")]
    max: StoredSize,
    #[prost(uint32, repeated, tag = "5")]
    group_size: Vec<u32>,
    #[prost(string, tag = "6")]
    version: String,
    #[prost(bool, tag = "7")]
    exclusive: bool,
    #[prost(bool, tag = "8")]
    stateful: bool,
    #[prost(message, required, tag = "9")]
    disruption: StoredDisruptionPolicy,
    #[prost(bool, tag = "10")]
    required: bool,
    #[prost(btree_map = "string, string", tag = "11")]
    host_labels: BTreeMap<String, String>,
    #[prost(uint32, tag = "12")]
    spread: u32,
    #[prost(uint32, optional, tag = "13")]
    max_per_domain: Option<u32>,
    #[prost(message, optional, tag = "14")]
    run: Option<StoredTable>,
    #[prost(uint64, optional, tag = "15")]
    bcp_deadline: Option<u64>,
    #[prost(message, optional, tag = "16")]
    endpoint: Option<StoredTable>,
    #[prost(bool, tag = "17")]
    never_consolidated: bool,
    #[prost(message, optional, tag = "18")]
    endpoints: Option<StoredTable>,
}

/// A table stored as JSON, in the form that owners write. That form only ever gains keys.
#[derive(Message)]
pub(super) struct StoredTable {
    #[prost(string, tag = "1")]
    json: String,
}

#[derive(Message)]
struct StoredMember {
    #[prost(string, tag = "1")]
    hostname: String,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(uint32, tag = "3")]
    cluster: u32,
    #[prost(uint32, tag = "4")]
    group: u32,
    #[prost(uint32, tag = "5")]
    index: u32,
    #[prost(uint32, tag = "6")]
    retired: u32,
    #[prost(message, required, tag = "7")]
    resources: StoredResources,
    #[prost(uint32, tag = "8")]
    awaits_relocation: u32,
}

#[derive(Message)]
pub(super) struct StoredCluster {
    #[prost(string, tag = "1")]
    owner: String,
    #[prost(string, tag = "2")]
    id: String,
    #[prost(uint32, tag = "3")]
    cluster_type: u32,
    #[prost(string, tag = "4")]
    version: String,
    #[prost(bool, tag = "5")]
    exclusive: bool,
    #[prost(bool, tag = "6")]
    stateful: bool,
    #[prost(message, required, tag = "7")]
    requested: StoredResources,
    #[prost(message, optional, tag = "8")]
    run: Option<StoredTable>,
    #[prost(message, required, tag = "9")]
    disruption: StoredDisruptionPolicy,
}

#[derive(Message)]
struct StoredPlannedSize {
    #[prost(string, tag = "1")]
    cluster: String,
    #[prost(message, required, tag = "2")]
    size: StoredSize,
    #[prost(bool, tag = "3")]
    unfinished: bool,
}

impl StoredApplication {
    pub(super) fn new(application: &Application, table: &mut ClusterTable) -> Self {
        let Application { id, document, prepared, pending, refusal, clusters, current_read_share, max_read_share } =
            application;
        let refusal = refusal.as_deref().cloned().map(|Refusal { at, message, is_of_new_document }| StoredRefusal {
            at: at.millis(),
            message,
            is_of_new_document,
        });
        Self {
            id: id.to_string(),
            document: document.as_deref().map(Into::into),
            prepared: prepared.as_ref().map(|prepared| StoredPlan::new(prepared, table)),
            pending: pending.as_ref().map(|Pending { plan, since: _ }| StoredPlan::new(plan, table)),
            pending_since: pending.as_ref().map_or(0, |pending| pending.since.millis()),
            refusal,
            clusters: clusters.iter().map(StoredRecord::new).collect(),
            current_read_share: current_read_share.millionths(),
            max_read_share: max_read_share.millionths(),
        }
    }

    pub(super) fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Application> {
        let plan = |stored: Option<StoredPlan>| stored.map(|it| it.restore(clusters).map(Arc::new)).transpose();
        let since = Timestamp::from_millis(self.pending_since);
        Ok(Application {
            id: parse(&self.id)?,
            document: self.document.map(StoredDocument::restore).transpose()?.map(Arc::new),
            prepared: plan(self.prepared)?,
            pending: plan(self.pending)?.map(|plan| Pending { plan, since }),
            refusal: self.refusal.map(|StoredRefusal { at, message, is_of_new_document }| {
                Arc::new(Refusal { at: Timestamp::from_millis(at), message, is_of_new_document })
            }),
            clusters: self.clusters.into_iter().map(StoredRecord::restore).collect::<Decoded<_>>()?,
            current_read_share: Quantity::from_millionths(self.current_read_share),
            max_read_share: Quantity::from_millionths(self.max_read_share),
        })
    }
}

impl StoredPlan {
    fn new(Prepared { document, members, sizes, stale, given_up }: &Prepared, table: &mut ClusterTable) -> Self {
        let planned = |(id, PlannedSize { size, unfinished }): (&ClusterId, &PlannedSize)| StoredPlannedSize {
            cluster: id.to_string(),
            size: size.into(),
            unfinished: *unfinished,
        };
        Self {
            document: (&**document).into(),
            members: members.iter().map(|member| StoredMember::new(member, table)).collect(),
            sizes: sizes.iter().map(planned).collect(),
            stale: *stale,
            given_up: given_up.iter().map(ToString::to_string).collect(),
        }
    }

    fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Prepared> {
        let planned = |it: StoredPlannedSize| {
            Ok((parse(&it.cluster)?, PlannedSize { size: it.size.restore()?, unfinished: it.unfinished }))
        };
        Ok(Prepared {
            document: Arc::new(self.document.restore()?),
            members: restore_all(self.members, |member| member.restore(clusters))?,
            sizes: self.sizes.into_iter().map(planned).collect::<Decoded<_>>()?,
            stale: self.stale,
            given_up: self.given_up.iter().map(|id| parse(id)).collect::<Decoded<_>>()?,
        })
    }
}

impl From<&Document> for StoredDocument {
    fn from(Document { account, host_ttl, clusters }: &Document) -> Self {
        let clusters = clusters.iter().map(|(id, request)| StoredRequest::new(id, request)).collect();
        Self { account: text(account), host_ttl: host_ttl.map(Span::secs), clusters }
    }
}

impl StoredDocument {
    fn restore(self) -> Decoded<Document> {
        let clusters = self.clusters.into_iter().map(StoredRequest::restore).collect::<Decoded<_>>()?;
        Ok(Document { account: parse_optional(self.account)?, host_ttl: self.host_ttl.map(Span::from_secs), clusters })
    }
}

impl StoredRequest {
    fn new(id: &ClusterId, request: &ClusterRequest) -> Self {
        let SizeRange { nodes, groups, group_size, least, most, hardware } = &request.size;
        let end = |nodes, groups, amounts| {
            StoredSize::from(&Size { nodes, groups, resources: Resources { amounts, hardware: hardware.clone() } })
        };
        Self {
            id: id.to_string(),
            cluster_type: request.cluster_type.code(),
            min: end(nodes.min(), groups.min(), *least),
            max: end(nodes.max(), groups.max(), *most),
            group_size: group_size.iter().flat_map(|range| [range.min(), range.max()]).collect(),
            version: request.version.to_string(),
            exclusive: request.exclusive,
            stateful: request.stateful,
            disruption: request.disruption.into(),
            required: request.required,
            host_labels: store_texts(&request.host_labels),
            spread: request.spread.code(),
            max_per_domain: request.max_per_domain,
            bcp_deadline: request.bcp_deadline.map(Span::secs),
            never_consolidated: !request.consolidate,
            endpoint: request.endpoint.as_ref().map(StoredTable::of),
            endpoints: (!request.endpoints.is_empty()).then(|| StoredTable::of(&request.endpoints)),
            run: request.run.as_ref().map(|run| StoredTable::of(&run.to_stored())),
        }
    }

    fn restore(self) -> Decoded<(ClusterId, Box<ClusterRequest>)> {
        let min = self.min.restore()?;
        let max = self.max.restore()?;
        let size = SizeRange {
            nodes: Range::between(min.nodes, max.nodes),
            groups: Range::between(min.groups, max.groups),
            group_size: self.group_size.first_chunk().map(|&[low, high]| Range::between(low, high)),
            least: min.resources.amounts,
            most: max.resources.amounts,
            hardware: min.resources.hardware,
        };
        let request = ClusterRequest {
            cluster_type: Coded::from_code(self.cluster_type)?,
            size,
            version: parse(&self.version)?,
            exclusive: self.exclusive,
            stateful: self.stateful,
            disruption: self.disruption.restore()?,
            required: self.required,
            host_labels: restore_labels(self.host_labels)?,
            spread: Coded::from_code(self.spread)?,
            max_per_domain: self.max_per_domain,
            bcp_deadline: self.bcp_deadline.map(Span::from_secs),
            consolidate: !self.never_consolidated,
            endpoint: self.endpoint.map(StoredTable::restore).transpose()?,
            endpoints: self.endpoints.map(StoredTable::restore).transpose()?.unwrap_or_default(),
            run: self.run.map(StoredTable::restore_run).transpose()?,
        };
        Ok((parse(&self.id)?, request.into()))
    }
}

impl StoredTable {
    pub(super) fn of(table: &impl Serialize) -> Self {
        Self { json: serde_json::to_string(table).unwrap_or_default() }
    }

    pub(super) fn restore<T: DeserializeOwned>(self) -> Decoded<T> {
        serde_json::from_str(&self.json).map_err(|_| Undecodable::Field("table of endpoints or needs"))
    }

    fn restore_run(self) -> Decoded<types::Run> {
        types::Run::from_stored(&self.json).ok_or(Undecodable::Field("run table"))
    }
}

impl StoredMember {
    fn new(member: &Member, table: &mut ClusterTable) -> Self {
        Self {
            hostname: member.hostname.to_string(),
            id: member.id.to_string(),
            cluster: table.position_of(&member.cluster),
            group: member.group,
            index: member.index,
            retired: member.retired.code(),
            awaits_relocation: member.awaits_relocation.code(),
            resources: (&member.resources).into(),
        }
    }

    fn restore(self, clusters: &[Arc<ClusterSpec>]) -> Decoded<Member> {
        Ok(Member {
            hostname: parse(&self.hostname)?,
            id: self.id.into(),
            cluster: cluster_at(clusters, self.cluster)?,
            group: self.group,
            index: self.index,
            retired: Coded::from_code(self.retired)?,
            awaits_relocation: Coded::from_code(self.awaits_relocation)?,
            resources: self.resources.restore()?,
        })
    }
}

impl From<&ClusterSpec> for StoredCluster {
    fn from(cluster: &ClusterSpec) -> Self {
        Self {
            owner: cluster.owner.to_string(),
            id: cluster.id.to_string(),
            cluster_type: cluster.cluster_type.code(),
            version: cluster.version.to_string(),
            exclusive: cluster.exclusive,
            stateful: cluster.stateful,
            requested: (&cluster.requested).into(),
            disruption: cluster.disruption.into(),
            run: cluster.run.as_ref().map(|run| StoredTable::of(&run.to_stored())),
        }
    }
}

impl StoredCluster {
    pub(super) fn restore(self) -> Decoded<ClusterSpec> {
        Ok(ClusterSpec {
            owner: parse(&self.owner)?,
            id: parse(&self.id)?,
            cluster_type: Coded::from_code(self.cluster_type)?,
            version: parse(&self.version)?,
            exclusive: self.exclusive,
            stateful: self.stateful,
            requested: self.requested.restore()?,
            disruption: self.disruption.restore()?,
            run: self.run.map(StoredTable::restore_run).transpose()?,
        })
    }
}
