//! Telling that a file has not changed since an earlier pass read it, without reading it again.
//!
//! Size and time of modification cannot show that. The kernel sets the time of the last *change* itself, but for a write
//! through a mapping it does so only if the page has been synced since the last such write. A file therefore gets a stamp
//! only if it was last changed before a sync that came before the reading.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant, SystemTime};

use rustix::fs::{Stat, fstat, fstatfs, syncfs};

use crate::blocks::Hash;

/// The file systems that are known to behave so: ext4, XFS and Btrfs. On any other, every pass reads every file.
const RELIABLE: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];

/// The kernel's clock for files is coarse, and some file systems keep only whole seconds.
const TICK: Duration = Duration::from_millis(20);
const SECOND: Duration = Duration::from_secs(1);

/// A value that differs after any change to a file that the kernel has noted.
pub(crate) fn stamp(stat: &Stat) -> Hash {
    let parts =
        [stat.st_dev, stat.st_ino, stat.st_size.cast_unsigned(), stat.st_ctime.cast_unsigned(), stat.st_ctime_nsec];
    twox_hash::XxHash3_128::oneshot(parts.map(u64::to_le_bytes).as_flattened())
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
        let margin = if stat.st_ctime_nsec == 0 { SECOND + TICK } else { TICK };
        let is_older = changed + margin < began.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        (is_older && stat.st_dev == self.device).then(|| stamp(stat))
    }
}
