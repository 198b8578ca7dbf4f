//! `/flags/v1`. Unknown fields are ignored, and empty ones are not written.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{FlagDimension, FlagId};

use super::nodes_v2::Link;
use crate::zone_v1::{FlagDefinition, Flags};

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "FlagIndex")]
pub struct Index {
    pub data: Link,
    pub defined: Link,
}

/// The flags that are set: in full with `recursive=true`, and otherwise as links.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum FlagList {
    Whole(Flags),
    Linked { flags: Vec<FlagLink> },
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FlagLink {
    pub id: FlagId,
    pub url: String,
}

/// The answer to a write, which has no fields.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FlagWritten {}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V1FlagDefinition")]
pub struct Definition {
    pub description: String,
    #[serde(rename = "modification-effect")]
    pub modification_effect: String,
    pub owners: Vec<String>,
    pub created_at: String,
    pub expires_at: String,
    pub dimensions: Vec<FlagDimension>,
}

/// Vespa's clients expect owners and dates. These flags are part of the product, so their dates are the ends of time.
impl From<FlagDefinition> for Definition {
    fn from(FlagDefinition { description, effect, dimensions }: FlagDefinition) -> Self {
        Self {
            description,
            modification_effect: effect,
            owners: vec!["noderepo".into()],
            created_at: "1970-01-01T00:00:00Z".into(),
            expires_at: "9999-01-01T00:00:00Z".into(),
            dimensions,
        }
    }
}
