//! How a cluster asks to be reached.

use std::collections::BTreeSet;
use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{AuthMethod, ClusterId, Slug, Urn, UrnType};

/// The `endpoint` table of a cluster. What it leaves out is the zone's to say.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    /// Where its nodes serve.
    pub port: Option<PortChoice>,
    /// Where clients connect.
    pub listen: Option<NonZeroU16>,
    /// In place of the cluster's own.
    pub name: Option<ClusterId>,
    /// Only the nodes that report it get traffic.
    pub role: Option<Slug>,
    pub public: Option<bool>,
    pub private: Option<bool>,
    pub auth_methods: Option<BTreeSet<AuthMethod>>,
    pub allowed_urns: Option<BTreeSet<AllowedUrn>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "give a name from run.ports, or a number from 1 to 65535")]
pub enum PortChoice {
    Number(NonZeroU16),
    Name(Slug),
}

/// Someone who may connect to a private endpoint from a network of their own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllowedUrn {
    #[serde(rename = "type")]
    pub urn_type: UrnType,
    pub urn: Urn,
}
