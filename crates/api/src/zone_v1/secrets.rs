//! Secrets. A value goes in, and comes out only to the agents that need it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, Slug};

/// The size leaves room for a certificate chain with its key, and is small enough for a variable.
pub const LARGEST_SECRET: usize = 64 << 10;

/// The body of `PUT /zone/v1/secrets/{application}/{name}`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    pub value: SecretValue,
    /// Whether the earlier value is dropped at once, with no rotation. Default: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub at_once: bool,
}

/// A secret's value, which never shows in a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretValue(pub String);

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Secrets {
    pub secrets: Vec<Secret>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Secret {
    pub application: ApplicationId,
    pub name: Slug,
    #[schemars(with = "crate::DateTime")]
    pub set_at: jiff::Timestamp,
    /// Whether the server's key is the one that the secret was set with.
    pub readable: bool,
    /// The number of active nodes that use the secret, also in other applications.
    pub nodes: usize,
    /// What the secret's rotation waits for, if one is under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rotation: Option<String>,
}
