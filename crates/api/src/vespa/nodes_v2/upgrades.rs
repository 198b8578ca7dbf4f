//! Target versions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{NodeType, Version};

use crate::Omittable;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetVersions {
    pub versions: BTreeMap<NodeType, Version>,
    pub os_versions: BTreeMap<NodeType, Version>,
    /// The target images, of which there are never any.
    pub docker_images: BTreeMap<NodeType, String>,
}

/// The body of `PATCH /nodes/v2/upgrade/{type}`. `null`, like an empty version, removes a target.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "V2Targets", transform = crate::reading::without_defaults)]
pub struct Targets {
    pub version: Omittable<Option<Version>>,
    /// The OS version is text, since an empty one differs from 0.0.0.
    pub os_version: Omittable<Option<String>>,
    pub force: bool,
}
