//! Finding a program that could still write to a folder.

use std::io;
use std::path::Path;

use procfs::process::{FDInfo, FDPermissions, FDTarget, all_processes};

use crate::Error;

/// The first process that has a file below a folder open for writing. Only root can see those of other users.
pub(crate) fn find(folder: &Path) -> io::Result<Option<Error>> {
    let folder = folder.canonicalize()?;
    let written = |fd: FDInfo| match &fd.target {
        FDTarget::Path(path)
            if fd.mode().contains(FDPermissions::WRITE) && path.starts_with(&folder) && path.is_file() =>
        {
            Some(path.clone())
        }
        _ => None,
    };
    Ok(all_processes().map_err(io::Error::other)?.flatten().find_map(|process| {
        let file = process.fd().ok()?.flatten().find_map(written)?;
        Some(Error::InUse { program: process.stat().ok()?.comm, pid: process.pid, file })
    }))
}
