//! Snapshots of nodes' data, and their keys.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use types::{ApplicationId, CloudAccount, ClusterId, Hostname, SnapshotId, SnapshotState};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Snapshots {
    pub snapshots: Vec<Snapshot>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub hostname: Hostname,
    pub state: SnapshotState,
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub index: u32,
    pub history: Vec<SnapshotEvent>,
    pub cloud_account: Option<CloudAccount>,
    /// The snapshot's key, sealed to the zone's key. It is empty until the key is first asked for.
    pub sealed_shared_key: String,
    /// The version of the zone's key that sealed the snapshot's. It is empty while there is no key.
    pub sealing_key_version: String,
    /// Why the snapshot was not restored.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotEvent {
    pub event: SnapshotState,
    /// The time of the event, in milliseconds since 1970.
    pub at: types::Timestamp,
}

/// The body of `POST /zone/v1/snapshots/{hostname}/{snapshot}/key`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    /// The caller's public key.
    pub sealing_key: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SealedKey {
    pub sealed_shared_key: String,
}
