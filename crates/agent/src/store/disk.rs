//! Reading and writing the agent's own small files, with errors that name the file.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::{Durability, Files};

#[derive(Clone)]
pub(crate) struct Disk(pub(crate) Arc<dyn Files>);

/// A file of the agent's that cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("{} is damaged ({})", .0.display(), .1)]
    Damaged(PathBuf, serde_json::Error),
    #[error("cannot use {}: {}", .0.display(), .1)]
    Unusable(PathBuf, io::Error),
}

impl FileError {
    pub(crate) fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

pub(crate) fn is_damage(error: &io::Error) -> bool {
    matches!(FileError::of(error), Some(FileError::Damaged(..)))
}

pub(super) fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    |cause| io::Error::new(cause.kind(), FileError::Unusable(path.into(), cause))
}

pub(crate) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Deref for Disk {
    type Target = dyn Files;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Disk {
    pub(crate) fn exists(&self, path: &Path) -> bool {
        self.metadata(path).is_ok()
    }

    pub(crate) fn has(&self, path: &Path, contents: &[u8]) -> bool {
        self.read(path).is_ok_and(|present| present == contents)
    }

    pub(crate) fn read_text(&self, path: &Path) -> io::Result<String> {
        self.read(path).map(|bytes| String::from_utf8_lossy(&bytes).into()).map_err(naming(path))
    }

    pub(crate) fn read_json<T: DeserializeOwned>(&self, path: &Path) -> io::Result<Option<T>> {
        let damaged = |cause| io::Error::new(ErrorKind::InvalidData, FileError::Damaged(path.into(), cause));
        let bytes = unless_absent(self.read(path)).map_err(naming(path))?;
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose()
    }

    /// Replaces a file, unless it has these contents already.
    pub(crate) fn put(&self, path: &Path, contents: &[u8], mode: u32, durability: Durability) -> io::Result<()> {
        if self.has(path, contents) {
            Ok(())
        } else {
            self.write(path, contents, mode, durability).map_err(naming(path))
        }
    }

    /// Stores a private file durably.
    pub(crate) fn save(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        self.put(path, contents, 0o600, Durability::Synced)
    }

    pub(crate) fn save_json(&self, path: &Path, value: &impl Serialize) -> io::Result<()> {
        self.save(path, &serde_json::to_vec_pretty(value)?)
    }

    /// Stores a private file that means nothing once the machine has started again.
    pub(crate) fn cache_json(&self, path: &Path, value: &impl Serialize) -> io::Result<()> {
        self.put(path, &serde_json::to_vec_pretty(value)?, 0o600, Durability::Cached)
    }

    /// Removes whatever is at a path, if anything is.
    pub(crate) fn delete(&self, path: &Path) -> io::Result<()> {
        unless_absent(self.remove(path)).map(drop).map_err(naming(path))
    }

    /// The names in a folder, in order. A missing folder has none.
    pub(crate) fn names(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = unless_absent(self.list(folder, usize::MAX)).map_err(naming(folder))?.unwrap_or_default();
        names.sort();
        Ok(names)
    }

    /// An id that changes whenever the machine starts.
    pub(crate) fn boot_id(&self) -> io::Result<String> {
        self.read_text(Path::new(crate::BOOT_ID_FILE)).map(|id| id.trim().into())
    }
}
