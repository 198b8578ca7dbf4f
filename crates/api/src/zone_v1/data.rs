//! The copies of data that a zone knows, and what a change does to them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, ClusterId, Copies, Fate, FolderId, Grounds, Hostname, Quantity, State};

/// The answer to `GET /zone/v1/data`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DataCopies {
    pub copies: Vec<DataCopy>,
    /// Folders that agents have found, of nodes that are not on record.
    pub strays: Vec<UnrecordedCopy>,
    /// Hosts that are kept because they may have data of nodes that are not on record. A tenant is shown none.
    pub unchecked_hosts: Vec<Hostname>,
}

/// The data of one node, serving or kept.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DataCopy {
    pub hostname: Hostname,
    pub host: Option<Hostname>,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
    pub state: State,
    /// The copies that the cluster's document asks for, unless the cluster is removed.
    pub copies: Option<Copies>,
    pub folder: Option<FolderId>,
    /// Whether the node's agent has reported that the folder is gone.
    pub lost: bool,
    /// The disk that the node reserves.
    pub disk_gb: Quantity,
    /// How much disk the node used when it was last measured.
    pub used_gb: Option<Quantity>,
    pub cost_per_hour: Quantity,
    /// When the copy will be deleted, if only time stands in the way.
    #[schemars(with = "Option<crate::DateTime>")]
    pub deleted_at: Option<jiff::Timestamp>,
    /// The grounds on which the copy will be deleted, if there are any.
    pub grounds: Option<Grounds>,
    /// Why the copy is kept or deleted, in words for people.
    pub explanation: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UnrecordedCopy {
    /// The node's id, by which `recover` takes it back.
    pub id: String,
    pub hostname: Hostname,
    pub host: Hostname,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
    pub folder: FolderId,
}

/// What a change does, or sets in motion, for a node that holds data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HolderChange {
    pub hostname: Hostname,
    pub host: Option<Hostname>,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
    pub fate: Fate,
    /// A description for people, whose wording may change.
    pub detail: String,
}

/// A cluster that has fewer copies of some of its data up than it should.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MissingCopies {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub wanted: u32,
    pub available: u32,
}
