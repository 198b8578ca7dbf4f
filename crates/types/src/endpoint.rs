//! How a cluster asks to be reached.

use std::collections::BTreeSet;
use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{AuthMethod, ClusterId, Slug, Urn, UrnType};

/// The `endpoint` table of a cluster. The zone decides what the table leaves out.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoint {
    /// Where the nodes serve: a name from `run.ports`, or a number. Default: the only one of `run.ports`, or with none
    /// the zone's `load_balancers.port`.
    pub port: Option<PortChoice>,
    /// The port that clients connect to. Default: the same as `port`, or with HAProxy a free one.
    pub listen: Option<NonZeroU16>,
    /// The name of the endpoint. Default: its key in `endpoints`, or else the cluster's name.
    pub name: Option<ClusterId>,
    /// The role that a node must report to get traffic. Default: any.
    pub role: Option<Slug>,
    /// Whether the endpoint is public. Default: the zone's `load_balancers.public`.
    pub public: Option<bool>,
    /// Whether the endpoint is offered to other networks as a private endpoint service. Default: false.
    pub private: Option<bool>,
    /// How clients authenticate. The zone only passes this on, for a routing layer to read. Default: `["mtls"]`.
    pub auth_methods: Option<BTreeSet<AuthMethod>>,
    /// Who may connect to the private endpoint service. Default: nobody.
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
    /// The kind of private link. Required.
    #[serde(rename = "type")]
    pub urn_type: UrnType,
    /// The ARN or project that may connect. Required.
    pub urn: Urn,
}
