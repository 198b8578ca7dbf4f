//! Telling that a file has not changed since an earlier pass read it, without reading it again.
//!
//! Size and time of modification cannot show that. The kernel sets the time of the last *change* itself, but for a write
//! through a mapping it does so only if the page has been synced since the last such write. A file therefore gets a stamp
//! only if it was last changed before a sync that came before the reading.
//!
//! The kernel sets that time when a write *begins*, and a sync does not wait for the write. So the change must be old, and
//! the reader must also wait for any write that holds the file's lock.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Stat, fstat, fstatfs, syncfs};

use crate::blocks::{Hash, next_data};
use crate::walk::Walk;

/// The file systems that are known to behave so: ext4, XFS and Btrfs. On any other, every pass reads every file.
const RELIABLE: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];

/// A direct write holds no lock that a reader could wait for. It is over within the time that the kernel gives a disk.
const LONGEST_WRITE: Duration = if cfg!(test) { Duration::from_millis(20) } else { Duration::from_secs(30) };

/// A value that differs after any change to a file that the kernel has noted.
pub(crate) fn stamp(stat: &Stat) -> Hash {
    let parts =
        [stat.st_dev, stat.st_ino, stat.st_size.cast_unsigned(), stat.st_ctime.cast_unsigned(), stat.st_ctime_nsec];
    twox_hash::XxHash3_128::oneshot(parts.map(u64::to_le_bytes).as_flattened())
}

/// Waits until a write that has begun is over. A search for data takes the file's lock, which a read on ext4 does not.
pub(crate) fn await_writers(file: &File) {
    next_data(file, 0);
}

/// Folds the stamp of an entry into a digest of the tree's state.
pub(crate) fn add_stamp(digest: Hash, stat: &Stat) -> Hash {
    digest.wrapping_add(stamp(stat))
}

/// A value that differs after any change to a tree that the kernel has noted.
pub(crate) fn state_of(top: Arc<OwnedFd>) -> io::Result<Hash> {
    let mut walk = Walk::new(top);
    let mut digest = 0;
    while let Some(found) = walk.next()? {
        digest = add_stamp(digest, &found.stat);
    }
    Ok(digest)
}

/// A sync of the source's file system.
pub(crate) struct Barrier {
    device: u64,
    began: (Instant, SystemTime),
}

impl Barrier {
    pub(crate) fn raise(top: &OwnedFd) -> io::Result<Option<Self>> {
        if !RELIABLE.contains(&(fstatfs(top)?.f_type as u32)) {
            return Ok(None);
        }
        let barrier = Self { device: fstat(top)?.st_dev, began: (Instant::now(), SystemTime::now()) };
        Ok(syncfs(top).ok().map(|()| barrier))
    }

    /// The stamp of a file that is about to be read, if any later write is sure to change it.
    pub(crate) fn vouch_for(&self, stat: &Stat) -> Option<Hash> {
        // The wall clock may have been set back since the sync.
        let began = self.began.1.min(SystemTime::now().checked_sub(self.began.0.elapsed())?);
        let changed = Duration::new(stat.st_ctime.try_into().ok()?, stat.st_ctime_nsec.try_into().ok()?);
        let is_older = changed + LONGEST_WRITE < began.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        (is_older && stat.st_dev == self.device).then(|| stamp(stat))
    }
}
