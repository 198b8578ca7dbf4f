//! Upgrade targets, archives and snapshots.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{rust::double_option, skip_serializing_none};
use types::{
    CloudAccount, ClusterId, Hostname, Location, NodeType, SnapshotId, SnapshotState, Tenant, Timestamp, Version,
};

use super::WithColons;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetVersions {
    pub versions: BTreeMap<NodeType, Version>,
    pub os_versions: BTreeMap<NodeType, Version>,
    /// Always empty.
    pub docker_images: BTreeMap<NodeType, String>,
}

/// The body of `PATCH /nodes/v2/upgrade/{type}`. `null`, like an empty version, removes a target.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Targets {
    #[serde(deserialize_with = "double_option::deserialize")]
    pub version: Option<Option<Version>>,
    /// As text, since an empty one differs from 0.0.0.
    #[serde(deserialize_with = "double_option::deserialize")]
    pub os_version: Option<Option<String>>,
    pub force: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Archives {
    pub archives: Vec<Archive>,
}

/// A patch has only `uri`.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Archive {
    pub tenant: Option<Tenant>,
    pub account: Option<CloudAccount>,
    pub uri: Location,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Snapshots {
    pub snapshots: Vec<Snapshot>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: SnapshotId,
    pub hostname: Hostname,
    pub state: SnapshotState,
    pub instance: WithColons,
    pub cluster: ClusterId,
    pub cluster_index: u32,
    pub history: Vec<SnapshotEvent>,
    pub cloud_account: String,
    /// This and the next are empty until the key is first asked for.
    pub sealed_shared_key: String,
    pub sealing_key_version: String,
    /// Why it was not restored.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotEvent {
    pub event: SnapshotState,
    pub at: Timestamp,
}

/// As its node shows it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CurrentSnapshot {
    pub id: SnapshotId,
    pub state: SnapshotState,
    pub encrypted: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct SnapshotPatch {
    pub state: SnapshotState,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyRequest {
    pub sealing_key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SealedKey {
    pub sealed_shared_key: String,
}
