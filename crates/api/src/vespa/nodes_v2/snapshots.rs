//! Snapshots of nodes' data, and their keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use types::{ClusterId, Hostname, SnapshotId, SnapshotState};

use super::WithColons;
use crate::zone_v1::{self, SnapshotEvent};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "V2Snapshots")]
pub struct Snapshots {
    pub snapshots: Vec<Snapshot>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2Snapshot")]
pub struct Snapshot {
    pub id: SnapshotId,
    pub hostname: Hostname,
    pub state: SnapshotState,
    pub instance: WithColons,
    pub cluster: ClusterId,
    pub cluster_index: u32,
    pub history: Vec<SnapshotEvent>,
    pub cloud_account: String,
    pub sealed_shared_key: String,
    pub sealing_key_version: String,
    pub fault: Option<String>,
}

impl From<zone_v1::Snapshot> for Snapshot {
    fn from(snapshot: zone_v1::Snapshot) -> Self {
        Self {
            id: snapshot.id,
            hostname: snapshot.hostname,
            state: snapshot.state,
            instance: WithColons(snapshot.application),
            cluster: snapshot.cluster,
            cluster_index: snapshot.index,
            history: snapshot.history,
            cloud_account: snapshot.cloud_account.map(|account| account.to_string()).unwrap_or_default(),
            sealed_shared_key: snapshot.sealed_shared_key,
            sealing_key_version: snapshot.sealing_key_version,
            fault: snapshot.fault,
        }
    }
}

impl From<zone_v1::Snapshots> for Snapshots {
    fn from(all: zone_v1::Snapshots) -> Self {
        Self { snapshots: all.snapshots.into_iter().map(Into::into).collect() }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct SnapshotPatch {
    pub state: SnapshotState,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2KeyRequest")]
pub struct KeyRequest {
    pub sealing_key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "V2SealedKey")]
pub struct SealedKey {
    pub sealed_shared_key: String,
}
