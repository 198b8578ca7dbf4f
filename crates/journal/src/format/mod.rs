//! The stored format.
//!
//! Records are Protocol Buffers messages, with types of their own, so that the model can change without the store
//! noticing. A field may be added under a new tag, with absence meaning what older stores meant. A tag or a code is
//! never reused. Any change that an older server would misread, or lose by rewriting a record, raises the version.
//!
//! Each record is restored field by field, so a new field in the model stops this module from compiling.
//!
//! Version 2 has only added fields to version 1, so servers of both can share a store while they are upgraded. A node
//! that was written without those fields gets the most cautious values that its record allows.
//!
//! A log entry's changes and a piece of a checkpoint are the same message, a batch of records to put or delete.

mod application;
mod balancer;
mod codes;
mod control;
mod data;
mod election;
mod event;
mod flag;
mod frame;
mod health;
mod node;
mod purchase;
mod relocation;
mod scaling;
mod secret;
mod site;
mod snapshot;
mod status;
mod targets;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use prost::Message;
use types::{ApplicationId, BalancerId, Hostname, Uptime};
use zone::{
    Application, Balancer, Change, ChangeSet, ClusterSpec, Control, Node, Revision, Secret, SecretId, Snapshot,
    SnapshotName, Zone,
};

use self::application::{StoredApplication, StoredCluster};
use self::balancer::StoredBalancer;
use self::control::StoredControl;
pub(crate) use self::event::{decode_event, encode_event};
use self::frame::{Label, seal, unseal};
pub(crate) use self::frame::{chunk_label, entry_label};
use self::node::StoredNode;
use self::secret::StoredSecret;
use self::snapshot::StoredSnapshot;
use self::values::parse;

pub const FORMAT_VERSION: u32 = 2;

/// The number of records in one piece of a checkpoint. Writing a piece holds up commits, so it is kept to about a
/// millisecond.
const CHUNK_RECORDS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error("its checksum is wrong")]
    Checksum,
    #[error("it does not decompress ({0})")]
    Compression(#[from] std::io::Error),
    #[error("it is not a record ({0})")]
    Message(#[from] prost::DecodeError),
    #[error(transparent)]
    Value(#[from] types::Invalid),
    #[error("it has no valid {0}")]
    Field(&'static str),
}

type Decoded<T> = Result<T, Undecodable>;

#[derive(Message)]
struct Batch {
    /// Encoded `StoredCluster`s, which nodes and members name by position. As bytes, they are recognised unread.
    #[prost(bytes, repeated, tag = "1")]
    clusters: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "2")]
    nodes: Vec<StoredNode>,
    #[prost(string, repeated, tag = "3")]
    deleted_nodes: Vec<String>,
    #[prost(message, repeated, tag = "4")]
    applications: Vec<StoredApplication>,
    #[prost(string, repeated, tag = "5")]
    deleted_applications: Vec<String>,
    #[prost(message, optional, tag = "6")]
    control: Option<StoredControl>,
    #[prost(message, repeated, tag = "7")]
    secrets: Vec<StoredSecret>,
    #[prost(message, repeated, tag = "8")]
    snapshots: Vec<StoredSnapshot>,
    #[prost(message, repeated, tag = "9")]
    balancers: Vec<StoredBalancer>,
    #[prost(int64, tag = "10")]
    uptime: i64,
}

/// The clusters of a batch that is being written. Each is stored once, however many nodes share it.
#[derive(Default)]
struct ClusterTable {
    encoded: Vec<Vec<u8>>,
    positions: HashMap<*const ClusterSpec, u32>,
}

impl ClusterTable {
    fn position_of(&mut self, cluster: &Arc<ClusterSpec>) -> u32 {
        *self.positions.entry(Arc::as_ptr(cluster)).or_insert_with(|| {
            self.encoded.push(StoredCluster::from(&**cluster).encode_to_vec());
            self.encoded.len() as u32 - 1
        })
    }
}

impl Batch {
    fn of<'a>(
        nodes: impl Iterator<Item = &'a Arc<Node>>,
        applications: impl Iterator<Item = &'a Arc<Application>>,
    ) -> Self {
        let mut table = ClusterTable::default();
        let nodes = nodes.map(|node| StoredNode::new(node, &mut table)).collect();
        let applications = applications.map(|application| StoredApplication::new(application, &mut table)).collect();
        Self { clusters: table.encoded, nodes, applications, ..Self::default() }
    }
}

pub(crate) fn encode_changes(revision: Revision, changes: &ChangeSet) -> Vec<u8> {
    fn deleted<T: Eq>(changes: &[Change<T>]) -> impl Iterator<Item = &Arc<T>> {
        changes.iter().filter(|change| change.after().is_none()).map(Change::record)
    }
    let nodes = changes.nodes.iter().filter_map(Change::after);
    let batch = Batch {
        deleted_nodes: deleted(&changes.nodes).map(|node| node.hostname.to_string()).collect(),
        deleted_applications: deleted(&changes.applications).map(|application| application.id.to_string()).collect(),
        control: changes.control.as_ref().map(|change| StoredControl::from(&**change.record())),
        secrets: changes.secrets.iter().map(|it| StoredSecret::new(it.record(), it.after().is_some())).collect(),
        snapshots: changes.snapshots.iter().map(|it| StoredSnapshot::new(it.record(), it.after().is_some())).collect(),
        balancers: changes.balancers.iter().map(|it| StoredBalancer::new(it.record(), it.after().is_some())).collect(),
        uptime: changes.uptime.millis(),
        ..Batch::of(nodes, changes.applications.iter().filter_map(Change::after))
    };
    seal(entry_label(revision), &batch)
}

/// The pieces of a checkpoint, each encoded when it is asked for. The last has the zone's own state, the
/// secrets, the snapshots and the load balancers.
pub(crate) fn encode_zone(zone: &Zone, revision: Revision) -> impl ExactSizeIterator<Item = Vec<u8>> {
    let mut nodes = zone.nodes();
    let mut applications = zone.applications();
    let pieces = (nodes.len() + applications.len()).div_ceil(CHUNK_RECORDS).max(1) as u32;
    (0..pieces).map(move |number| {
        let node_count = zone.nodes().len().saturating_sub(number as usize * CHUNK_RECORDS).min(CHUNK_RECORDS);
        let mut batch =
            Batch::of(nodes.by_ref().take(node_count), applications.by_ref().take(CHUNK_RECORDS - node_count));
        let is_last = number + 1 == pieces;
        if is_last {
            batch.uptime = zone.stored_uptime().millis();
            batch.control = Some(StoredControl::from(&**zone.control()));
            batch.secrets = zone.secrets().map(|secret| StoredSecret::new(secret, true)).collect();
            batch.snapshots = zone.snapshots().map(|snapshot| StoredSnapshot::new(snapshot, true)).collect();
            batch.balancers = zone.balancers().map(|balancer| StoredBalancer::new(balancer, true)).collect();
        }
        seal(chunk_label(revision, number, is_last), &batch)
    })
}

/// What batches are read into.
pub(crate) trait Target {
    /// Puts a node, or deletes it if there is none. The next four methods do the same for their records.
    fn node(&mut self, hostname: Hostname, node: Option<Node>);
    fn application(&mut self, id: ApplicationId, application: Option<Application>);
    fn secret(&mut self, id: SecretId, secret: Option<Secret>);
    fn snapshot(&mut self, name: SnapshotName, snapshot: Option<Snapshot>);
    fn balancer(&mut self, id: BalancerId, balancer: Option<Balancer>);
    fn control(&mut self, control: Control);
    /// A batch without an uptime has 0, so only a greater value counts.
    fn uptime(&mut self, uptime: Uptime);
}

/// A batch that has been checked and unpacked, which can be done without any other batch.
pub(crate) struct Unpacked(Batch);

impl Unpacked {
    pub(crate) fn new(label: Label, frame: &[u8]) -> Decoded<Self> {
        unseal(label, frame).map(Self)
    }
}

/// Reads batches, oldest first.
#[derive(Default)]
pub(crate) struct Decoder {
    /// Nodes that shared a cluster before they were stored share it again.
    clusters: HashMap<Vec<u8>, Arc<ClusterSpec>>,
}

impl Decoder {
    pub(crate) fn apply(&mut self, label: Label, frame: &[u8], target: &mut impl Target) -> Decoded<()> {
        self.take(Unpacked::new(label, frame)?, target)
    }

    pub(crate) fn take(&mut self, Unpacked(batch): Unpacked, target: &mut impl Target) -> Decoded<()> {
        let clusters = batch.clusters.into_iter().map(|bytes| self.cluster(bytes)).collect::<Decoded<Vec<_>>>()?;
        for stored in batch.nodes {
            let node = stored.restore(&clusters)?;
            target.node(node.hostname.clone(), Some(node));
        }
        for stored in batch.applications {
            let application = stored.restore(&clusters)?;
            target.application(application.id.clone(), Some(application));
        }
        for hostname in batch.deleted_nodes {
            target.node(parse(&hostname)?, None);
        }
        for id in batch.deleted_applications {
            target.application(parse(&id)?, None);
        }
        for stored in batch.secrets {
            let (id, secret) = stored.restore()?;
            target.secret(id, secret);
        }
        for stored in batch.snapshots {
            let (name, snapshot) = stored.restore()?;
            target.snapshot(name, snapshot);
        }
        for stored in batch.balancers {
            let (id, balancer) = stored.restore()?;
            target.balancer(id, balancer);
        }
        target.uptime(Uptime::from_millis(batch.uptime));
        if let Some(control) = batch.control {
            target.control(control.restore()?);
        }
        Ok(())
    }

    fn cluster(&mut self, bytes: Vec<u8>) -> Decoded<Arc<ClusterSpec>> {
        if let Some(known) = self.clusters.get(&bytes) {
            return Ok(known.clone());
        }
        let cluster = Arc::new(StoredCluster::decode(bytes.as_slice())?.restore()?);
        self.clusters.insert(bytes, cluster.clone());
        Ok(cluster)
    }
}

/// The cluster that a node or member names.
fn cluster_at(clusters: &[Arc<ClusterSpec>], position: u32) -> Decoded<Arc<ClusterSpec>> {
    clusters.get(position as usize).cloned().ok_or(Undecodable::Field("cluster"))
}
