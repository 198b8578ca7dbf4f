//! Feature flags. Empty fields are not written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;
use types::{FlagDimension, FlagId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagData {
    pub id: FlagId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<FlagRule>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<FlagDimension, String>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagRule {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<FlagCondition>,
    pub value: Option<Value>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FlagCondition {
    /// The type is `whitelist`, `blacklist` or `relational`, in any letter case.
    #[serde(rename = "type")]
    pub kind: String,
    pub dimension: FlagDimension,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    pub predicate: Option<String>,
}

/// The flags that are set. A file of overrides has this form too.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Flags {
    pub flags: Vec<FlagData>,
}

/// The answer to `GET /zone/v1/flags`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FlagOverview {
    pub defined: BTreeMap<FlagId, FlagDefinition>,
    /// The flags that are set.
    pub flags: Vec<FlagData>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FlagDefinition {
    pub description: String,
    /// When a change of the flag takes effect.
    pub effect: String,
    pub dimensions: Vec<FlagDimension>,
}

/// The body of `PUT /zone/v1/flags/{id}`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewFlag {
    pub rules: Vec<FlagRule>,
    pub attributes: BTreeMap<FlagDimension, String>,
}
