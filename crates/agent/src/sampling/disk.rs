//! How much of the disk a node's folders take.

use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use walkdir::WalkDir;

use crate::aside;
use crate::store::{NodeFolder, Room};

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
        let (started, roots) = (Instant::now(), [Room::Data, Room::Logs].map(|room| folder.room(room)));
        if self.due.is_none_or(|due| due <= started) {
            let entries = roots.into_iter().flat_map(WalkDir::new).flatten();
            let walk = move || {
                entries
                    .filter_map(|entry| entry.path().symlink_metadata().ok())
                    .map(|it| it.blocks() * BLOCK_BYTES)
                    .sum()
            };
            self.bytes = aside(walk).await.unwrap_or(self.bytes);
            self.due = Some(started + started.elapsed() * REST);
        }
        self.bytes
    }
}
