//! The operations on files by which the agent keeps its state. The simulator has a disk of its own behind them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use rustix::io::Errno;

/// Whether a write must survive a loss of power.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Synced,
    /// After a loss of power the file may be old, empty or missing.
    Cached,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Metadata {
    pub device: u64,
    pub inode: u64,
    pub length: u64,
}

pub trait Files: Send + Sync {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// Replaces a file atomically.
    fn write(&self, path: &Path, contents: &[u8], mode: u32, durability: Durability) -> io::Result<()>;

    /// Writes over the start of a private file, and makes the file if it is missing. On a full disk this still works for
    /// contents that are no longer than the file.
    fn overwrite(&self, path: &Path, contents: &[u8]) -> io::Result<()>;

    /// The metadata of a file or folder, or of what a link leads to.
    fn metadata(&self, path: &Path) -> io::Result<Metadata>;

    fn link_target(&self, path: &Path) -> Option<PathBuf>;

    /// The names of at most `most` of a folder's entries.
    fn list(&self, folder: &Path, most: usize) -> io::Result<Vec<OsString>>;

    /// Makes a folder with this mode. Its missing parents are made private.
    fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()>;

    /// Removes a file, a link, or a folder with all that is in it. No link is followed.
    fn remove(&self, path: &Path) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// An extended attribute. The error is `NODATA` only if the file system has such attributes.
    fn attribute(&self, path: &Path, name: &str) -> Result<Vec<u8>, Errno>;

    fn set_attribute(&self, path: &Path, name: &str, value: &[u8]) -> io::Result<()>;

    /// Whether the file system that has this path is out of room.
    fn is_full(&self, path: &Path) -> bool;

    /// Begins work on files that may take long, without holding up the agent.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()>;
}

/// This machine's own file systems.
pub(crate) struct LocalFiles;

/// A file system with less room than this fails ordinary writes.
const LEAST_ROOM: u64 = 256 << 10;

impl Files for LocalFiles {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn write(&self, path: &Path, contents: &[u8], mode: u32, durability: Durability) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        let is_synced = durability == Durability::Synced;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file_mut().write_all(contents)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        if is_synced && !contents.is_empty() {
            file.as_file().sync_all()?;
        }
        file.persist(path)?;
        if is_synced { File::open(folder)?.sync_all() } else { Ok(()) }
    }

    fn overwrite(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?.write_all(contents)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::metadata(path).map(|it| Metadata { device: it.dev(), inode: it.ino(), length: it.len() })
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn list(&self, folder: &Path, most: usize) -> io::Result<Vec<OsString>> {
        fs::read_dir(folder)?.take(most).map(|entry| Ok(entry?.file_name())).collect()
    }

    fn make_folder(&self, path: &Path, mode: u32) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn attribute(&self, path: &Path, name: &str) -> Result<Vec<u8>, Errno> {
        let mut value = vec![0; 64];
        let length = getxattr(path, name, &mut value[..])?;
        value.truncate(length);
        Ok(value)
    }

    fn set_attribute(&self, path: &Path, name: &str, value: &[u8]) -> io::Result<()> {
        Ok(setxattr(path, name, value, XattrFlags::empty())?)
    }

    fn is_full(&self, path: &Path) -> bool {
        rustix::fs::statvfs(path).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < LEAST_ROOM)
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        std::thread::Builder::new().spawn(work).map(drop)
    }
}

/// Does long work that blocks, and that the agent does not wait for when it is stopped.
pub(crate) async fn run_blocking<T: Send + 'static>(
    files: &dyn Files,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (give, outcome) = tokio::sync::oneshot::channel();
    files.spawn(Box::new(|| drop(give.send(work()))))?;
    outcome.await.map_err(io::Error::other)
}
