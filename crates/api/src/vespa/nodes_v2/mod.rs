//! `/nodes/v2`. Spellings are those that existing clients know.

mod acl;
mod application;
mod node;
mod overviews;
mod snapshots;
mod upgrades;
mod writes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::acl::*;
pub use self::application::*;
pub use self::node::*;
pub use self::overviews::*;
pub use self::snapshots::*;
pub use self::upgrades::*;
pub use self::writes::*;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeList {
    pub nodes: Vec<Listed>,
}

/// A node is listed in full with `recursive=true`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Listed {
    Whole(Box<Node>),
    Linked(Link),
}
