//! `[snapshots]`: where snapshots go, and the keys that encrypt them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use types::Location;

use super::overlay::Overlay;
use crate::problem::Problem;

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct SnapshotKeys {
    /// Where new snapshots go: `s3://bucket/path` or `file:///path`. Default: nowhere, so none can be taken.
    pub(super) store: Option<Location>,
    /// The folder of the keys that encrypt snapshots. Required with `store`.
    pub(super) key_folder: Option<PathBuf>,
}

pub(super) fn read(file: &Overlay) -> Result<SnapshotKeys, Problem> {
    let keys: SnapshotKeys = file.get(&["snapshots"])?;
    let refuse = |key, remedy| Err(file.refuse("snapshots", key, remedy));
    match (&keys.store, &keys.key_folder) {
        (Some(store), _) if !["s3", "file"].contains(&store.scheme()) => refuse("store", "use s3:// or file://"),
        (Some(_), None) => refuse("store", "snapshots are encrypted; add key_folder"),
        (None, Some(_)) => refuse("key_folder", "say where snapshots go; add store"),
        _ => Ok(keys),
    }
}
