//! `/flags/v1`. Unknown fields are ignored, and empty ones are not written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;
use types::{FlagDimension, FlagId};

use crate::nodes_v2::Link;

#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "FlagIndex")]
pub struct Index {
    pub data: Link,
    pub defined: Link,
}

/// The flags that are set: whole with `recursive=true`, and otherwise as links.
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagData {
    pub id: FlagId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<FlagDimension, String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FlagRule")]
pub struct Rule {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    pub value: Option<Value>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FlagCondition")]
pub struct Condition {
    /// `whitelist`, `blacklist` or `relational`, in any case.
    #[serde(rename = "type")]
    pub kind: String,
    pub dimension: FlagDimension,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    pub predicate: Option<String>,
}

/// The answer to `GET /flags/v1/data?recursive=true`, and a file of overrides.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Flags {
    pub flags: Vec<FlagData>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "FlagDefinition")]
pub struct Definition {
    pub description: String,
    #[serde(rename = "modification-effect")]
    pub modification_effect: String,
    pub owners: Vec<String>,
    pub created_at: String,
    pub expires_at: String,
    pub dimensions: Vec<FlagDimension>,
}
