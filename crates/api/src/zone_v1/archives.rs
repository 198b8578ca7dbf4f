//! The archives for nodes' logs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{CloudAccount, Location, Tenant};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Archives {
    pub archives: Vec<Archive>,
}

/// The archive of either a tenant or a cloud account.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Archive {
    pub tenant: Option<Tenant>,
    pub account: Option<CloudAccount>,
    pub uri: Location,
}

/// The body of `PUT /zone/v1/archives/{kind}/{key}`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewArchive {
    pub uri: Location,
}
