//! How much of the disk a node's folders take.

use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use walkdir::WalkDir;

use crate::run_blocking;
use crate::store::{NodeFolder, Subfolder};

/// A folder of millions of files takes long to walk, and the walk gets only one part in this many of the time.
const REST: u32 = 50;

const BLOCK_BYTES: u64 = 512;

#[derive(Default)]
pub(super) struct DiskMeter {
    bytes: u64,
    due: Option<Instant>,
}

impl DiskMeter {
    pub(super) async fn bytes(&mut self, folder: &NodeFolder) -> u64 {
        let started = Instant::now();
        if self.due.is_none_or(|due| due <= started) {
            let roots = [Subfolder::Data, Subfolder::Logs].map(|subfolder| folder.subfolder(subfolder));
            let entries = roots.into_iter().flat_map(WalkDir::new).flatten();
            let files = entries.filter_map(|entry| entry.path().symlink_metadata().ok());
            let walk = move || files.map(|file| file.blocks() * BLOCK_BYTES).sum();
            self.bytes = run_blocking(walk).await.unwrap_or(self.bytes);
            self.due = Some(started + started.elapsed() * REST);
        }
        self.bytes
    }
}
