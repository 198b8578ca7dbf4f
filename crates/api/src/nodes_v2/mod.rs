//! `/nodes/v2`. Spellings are those that existing clients know.

mod acl;
mod application;
mod node;
mod overviews;
mod upkeep;
mod writes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::acl::*;
pub use self::application::*;
pub use self::node::*;
pub use self::overviews::*;
pub use self::upkeep::*;
pub use self::writes::*;
use crate::zone_v1::{Change, HolderChange};

/// The answer to a write.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Of a new snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<types::SnapshotId>,
    pub message: String,
    /// Only in a dry run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// Only in a dry run: the nodes with data that would move or go.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<HolderChange>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    pub nodes: Vec<Listed>,
}

/// A node is listed whole with `recursive=true`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Listed {
    Whole(Box<Node>),
    Linked(Link),
}
