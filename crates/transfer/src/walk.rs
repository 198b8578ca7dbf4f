//! Walking a tree in a fixed order, without following any link.

use std::collections::HashMap;
use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, openat, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Each level holds a file descriptor at the source, and two at the target.
const DEEPEST: usize = 256;

pub(crate) const SECTOR_BYTES: u64 = 512;

/// A path below the top of a tree. A zero byte separates its names, so that paths sort in the order of a walk.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TreePath(Vec<u8>);

impl TreePath {
    pub(crate) fn join(&self, name: &[u8]) -> Self {
        Self(if self.0.is_empty() { name.into() } else { [&self.0, name].join(&0) })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The names of the folders above, and the last name, which is `.` for the top. A path that could lead out of the
    /// tree is an error.
    pub(crate) fn split(&self) -> io::Result<(Vec<&[u8]>, &[u8])> {
        let mut names = Vec::from_iter(self.0.split(|&byte| byte == 0).filter(|_| !self.0.is_empty()));
        if names.len() > DEEPEST || names.iter().any(|name| matches!(*name, b"" | b"." | b"..") || name.contains(&b'/'))
        {
            return Err(io::Error::other("it is no path inside the folder"));
        }
        let last = names.pop().unwrap_or(b".");
        Ok((names, last))
    }

    pub(crate) fn is_below(&self, folder: &Self) -> bool {
        self.0.strip_prefix(&*folder.0).and_then(<[u8]>::first).is_some_and(|&next| next == 0 || folder.0.is_empty())
    }

    /// Puts the path in front of an error's message.
    pub(crate) fn name_in(&self, error: impl Into<io::Error>) -> io::Error {
        let error = error.into();
        let path = String::from_utf8_lossy(&self.0).replace('\0', "/");
        io::Error::new(error.kind(), format!("./{}: {error}", path.escape_debug()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Folder,
    File,
    Symlink(Vec<u8>),
    /// Another name of the entry that the walk first found at this path.
    HardLink(TreePath),
    /// A named pipe or a device, with the device's number.
    Special(u64),
}

pub(crate) struct Found {
    pub(crate) path: TreePath,
    pub(crate) kind: Kind,
    pub(crate) stat: Stat,
    /// For a folder this is the folder itself, and for anything else the folder that has it.
    pub(crate) folder: Arc<OwnedFd>,
    name: CString,
}

impl Found {
    /// Opens a file for reading, unless it has been deleted or replaced since it was found.
    pub(crate) fn open(&self) -> io::Result<Option<std::fs::File>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |flags| openat(&*self.folder, &self.name, flags, Mode::empty());
        // Only root and a file's owner may read it without changing its time of access.
        let Some(file) = unless_gone(open(flags | OFlags::NOATIME).or_else(|_| open(flags)))? else { return Ok(None) };
        let stat = rustix::fs::fstat(&file)?;
        Ok((stat.st_ino == self.stat.st_ino && type_of(&stat) == FileType::RegularFile).then(|| file.into()))
    }

    pub(crate) fn size(&self) -> u64 {
        if self.kind == Kind::File { self.stat.st_size.cast_unsigned() } else { 0 }
    }

    /// The room that the entry takes on its disk.
    pub(crate) fn bytes(&self) -> u64 {
        if matches!(self.kind, Kind::HardLink(_)) { 0 } else { self.stat.st_blocks.cast_unsigned() * SECTOR_BYTES }
    }
}

pub(crate) fn type_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A tree that is in use can lose an entry, or get another in its place, between two calls.
pub(crate) fn unless_gone<T>(outcome: Result<T, Errno>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

pub(crate) fn open_folder(parent: impl AsFd, name: impl rustix::path::Arg) -> Result<OwnedFd, Errno> {
    openat(parent, name, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

/// The names in a folder, last first.
pub(crate) fn names_in(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        names.extend(Some(entry?.file_name().to_owned()).filter(|name| !matches!(name.to_bytes(), b"." | b"..")));
    }
    names.sort_unstable_by(|a, b| b.cmp(a));
    Ok(names)
}

struct Level {
    path: TreePath,
    folder: Arc<OwnedFd>,
    names: Vec<CString>,
}

/// A walk yields a folder before its entries, and those by name. Sockets are left out, since they end with their process.
pub(crate) struct Walk {
    levels: Vec<Level>,
    /// The first name of each entry that has more, and how many of those are still to come.
    first_names: HashMap<(u64, u64), (TreePath, u64)>,
}

impl Walk {
    pub(crate) fn new(top: Arc<OwnedFd>) -> Self {
        let level = Level { path: TreePath::default(), folder: top, names: vec![c".".into()] };
        Self { levels: vec![level], first_names: HashMap::new() }
    }

    pub(crate) fn next(&mut self) -> io::Result<Option<Found>> {
        while let Some(level) = self.levels.last_mut() {
            let Some(name) = level.names.pop() else {
                self.levels.pop();
                continue;
            };
            let path = if *name == *c"." { TreePath::default() } else { level.path.join(name.to_bytes()) };
            let folder = level.folder.clone();
            if let Some(found) = self.look(folder, name, path.clone()).map_err(|error| path.name_in(error))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn look(&mut self, mut folder: Arc<OwnedFd>, name: CString, path: TreePath) -> io::Result<Option<Found>> {
        let Some(stat) = unless_gone(statat(&*folder, &name, AtFlags::SYMLINK_NOFOLLOW))? else { return Ok(None) };
        let kind = match type_of(&stat) {
            FileType::Socket => return Ok(None),
            FileType::Directory if self.levels.len() > DEEPEST => {
                return Err(io::Error::other(format!("folders can be nested {DEEPEST} deep at most")));
            }
            FileType::Directory => {
                let Some(inner) = unless_gone(open_folder(&*folder, &name))? else { return Ok(None) };
                let names = names_in(&inner)?;
                folder = Arc::new(inner);
                self.levels.push(Level { path: path.clone(), folder: folder.clone(), names });
                Kind::Folder
            }
            _ if let Some(first) = self.first_name(&stat, &path) => Kind::HardLink(first),
            FileType::RegularFile => Kind::File,
            FileType::Symlink => match rustix::fs::readlinkat(&*folder, &name, Vec::new()) {
                Err(Errno::NOENT | Errno::INVAL) => return Ok(None),
                target => Kind::Symlink(target?.into_bytes()),
            },
            _ => Kind::Special(stat.st_rdev),
        };
        Ok(Some(Found { path, kind, stat, folder, name }))
    }

    fn first_name(&mut self, stat: &Stat, path: &TreePath) -> Option<TreePath> {
        let others = (stat.st_nlink as u128).checked_sub(1).filter(|&others| others > 0)? as u64;
        let inode = (stat.st_dev, stat.st_ino);
        let Some((first, left)) = self.first_names.remove(&inode) else {
            self.first_names.insert(inode, (path.clone(), others));
            return None;
        };
        self.first_names.extend((left > 1).then(|| (inode, (first.clone(), left - 1))));
        Some(first)
    }
}

/// The room that a tree takes on its disk.
pub(crate) fn measure(top: Arc<OwnedFd>) -> io::Result<u64> {
    let mut walk = Walk::new(top);
    let mut bytes = 0;
    while let Some(found) = walk.next()? {
        bytes += found.bytes();
    }
    Ok(bytes)
}
