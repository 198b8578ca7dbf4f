//! The mode, owner, times and extended attributes of an entry.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::LazyLock;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, Stat, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub(crate) type Extended = BTreeMap<Vec<u8>, Vec<u8>>;

/// The attributes that a copy must share with its original. Reading a file changes its time of access, so that is not
/// among them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Basic {
    pub(crate) mode: u32,
    owner: Option<(u32, u32)>,
    modified: (i64, i64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub(crate) basic: Basic,
    accessed: (i64, i64),
    pub(crate) extended: Extended,
}

/// What the target can set. Only root can set owners, and the extended attributes of the system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Privilege {
    Root,
    User,
}

impl Privilege {
    pub(crate) fn own() -> Self {
        static IS_ROOT: LazyLock<bool> = LazyLock::new(|| rustix::process::geteuid().is_root());
        if *IS_ROOT { Self::Root } else { Self::User }
    }

    pub(crate) fn basic(self, stat: &Stat) -> Basic {
        let owner = (self == Self::Root).then_some((stat.st_uid, stat.st_gid));
        Basic { mode: stat.st_mode, owner, modified: (stat.st_mtime, stat.st_mtime_nsec.cast_signed()) }
    }

    pub(crate) fn attributes(self, stat: &Stat, extended: Extended) -> Attributes {
        Attributes { basic: self.basic(stat), accessed: (stat.st_atime, stat.st_atime_nsec.cast_signed()), extended }
    }

    /// A label for SELinux is left out, since each host gives its own.
    pub(crate) fn extended(self, file: impl AsFd) -> io::Result<Extended> {
        const LONGEST: usize = 1 << 16;
        let is_kept = |name: &&[u8]| match self {
            Self::Root => !name.is_empty() && *name != b"security.selinux",
            Self::User => name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_"),
        };
        if matches!(fs::flistxattr_query(&file), Ok(0) | Err(Errno::NOTSUP)) {
            return Ok(Extended::new());
        }
        let mut names = Vec::with_capacity(LONGEST);
        fs::flistxattr(&file, rustix::buffer::spare_capacity(&mut names))?;
        let mut extended = Extended::new();
        for name in names.split(|&byte| byte == 0).filter(is_kept) {
            let mut value = Vec::with_capacity(LONGEST);
            match fs::fgetxattr(&file, name, rustix::buffer::spare_capacity(&mut value)) {
                Err(Errno::NODATA) => {}
                outcome => drop(outcome.map(|_| extended.insert(name.into(), value.as_slice().into()))?),
            }
        }
        Ok(extended)
    }
}

impl Attributes {
    fn times(&self) -> Timestamps {
        let time = |(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec };
        Timestamps { last_access: time(self.accessed), last_modification: time(self.basic.modified) }
    }

    fn owner(&self) -> Option<(Option<Uid>, Option<Gid>)> {
        self.basic.owner.map(|(uid, gid)| (Some(Uid::from_raw_unchecked(uid)), Some(Gid::from_raw_unchecked(gid))))
    }

    /// Sets the attributes of an open file or folder, and returns its status. The owner comes first, since a change of
    /// owner clears capabilities and the set-user-id bit.
    pub(crate) fn set(&self, file: BorrowedFd) -> io::Result<Stat> {
        self.owner().map_or(Ok(()), |(uid, gid)| fs::fchown(file, uid, gid))?;
        for name in Privilege::own().extended(file)?.keys().filter(|name| !self.extended.contains_key(*name)) {
            fs::fremovexattr(file, name.as_slice())?;
        }
        for (name, value) in &self.extended {
            fs::fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
        }
        fs::fchmod(file, Mode::from_raw_mode(self.basic.mode))?;
        fs::futimens(file, &self.times())?;
        let stat = fs::fstat(file)?;
        match Privilege::own().basic(&stat) == self.basic {
            true => Ok(stat),
            false => Err(io::Error::other("the file system does not keep its mode, owner or time")),
        }
    }

    /// Sets the attributes of a link, pipe or device that has just been made.
    pub(crate) fn set_at(&self, folder: BorrowedFd, name: &[u8], file_type: FileType) -> io::Result<()> {
        self.owner().map_or(Ok(()), |(uid, gid)| fs::chownat(folder, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW))?;
        if file_type != FileType::Symlink {
            fs::chmodat(folder, name, Mode::from_raw_mode(self.basic.mode), AtFlags::empty())?;
        }
        Ok(fs::utimensat(folder, name, &self.times(), AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
