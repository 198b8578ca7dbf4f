//! A folder as one stream of bytes: a tar archive, compressed with zstd.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

/// The level of compression is the quickest, since a node is stopped meanwhile.
const LEVEL: i32 = 1;

/// No link is followed but the folder itself. Sockets, pipes and devices hold no data.
fn entries(folder: &Path) -> impl Iterator<Item = io::Result<DirEntry>> {
    let is_data = |entry: &DirEntry| {
        let kind = entry.file_type();
        kind.is_file() || kind.is_dir() || kind.is_symlink()
    };
    WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_data).map(|entry| Ok(entry?))
}

/// About the most bytes that a folder's archive can take.
pub(crate) fn size(folder: &Path) -> io::Result<u64> {
    entries(folder).map(|entry| Ok(entry?.metadata()?.len() + 2048)).sum()
}

pub(crate) fn pack<W: Write>(folder: &Path, output: W) -> io::Result<W> {
    let mut archive = tar::Builder::new(zstd::Encoder::new(output, LEVEL)?);
    archive.follow_symlinks(false);
    for entry in entries(folder) {
        let path = entry?.into_path();
        archive.append_path_with_name(&path, path.strip_prefix(folder).map_err(io::Error::other)?)?;
    }
    archive.into_inner()?.finish()
}

/// Unpacks an archive, and reads the input to its end. Only root can give files their owners back.
pub(crate) fn unpack(input: impl Read, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(input)?);
    archive.set_preserve_permissions(true);
    archive.set_preserve_ownerships(folder.metadata()?.uid() == 0);
    archive.unpack(folder)?;
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
