//! Uploading a node's logs before it is wiped.

use std::cmp::Reverse;
use std::fs::File;
use std::io;

use api::zone_v1::LogArchive;
use blobstore::BlobStore;

use crate::store::NodeFolder;

const MOST_FILES: usize = 100;

/// Uploads the newest logs, and blocks meanwhile. The logs go below the node's id, since a hostname is used again.
pub(crate) fn upload(folder: &NodeFolder, LogArchive { store, prefix }: &LogArchive) -> io::Result<()> {
    let mut logs = folder.logs();
    if logs.is_empty() {
        return Ok(());
    }
    logs.sort_by_cached_key(|(_, path)| Reverse(path.metadata().and_then(|file| file.modified()).ok()));
    let blobstore = BlobStore::open(store)?;
    let upload =
        |(name, path): &(String, _)| blobstore.upload(&format!("{prefix}{}/{name}", folder.name()), File::open(path)?);
    logs.iter().take(MOST_FILES).try_for_each(upload)
}
