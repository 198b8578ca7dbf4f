//! Making the source's changes at the target.
//!
//! Every call names one entry of an open folder and follows no link, so nothing that the source says can reach outside
//! the tree. Every block is read back after it is written, and only what is read counts toward the verification.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::num::NonZeroU64;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{self, Advice, AtFlags, FallocateFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::attributes::{Attributes, Privilege};
use crate::blocks::{BLOCK, Hash, PIECE};
use crate::cache::{Cache, Hashes, Record};
use crate::messages::Change;
use crate::walk::{TreePath, names_in, open_folder, type_of, unless_gone};

/// Holes are kept in steps of a file system's usual block.
const PAGE: usize = 4096;

/// Writing to the disk is begun after this many bytes, so that little is left for the sync.
const WRITE_BACK_BYTES: u64 = 8 << 20;

struct OpenFile {
    path: TreePath,
    file: File,
    size: u64,
    is_sparse: bool,
    /// A file of one block has no list of hashes.
    hashes: Option<Hashes>,
    written_back_until: u64,
}

pub(crate) struct Writer<'a> {
    top: Arc<OwnedFd>,
    cache: &'a Cache,
    /// The folders above the last entry that was changed, by their names.
    folders: Vec<(Vec<u8>, Arc<OwnedFd>)>,
    open: Option<OpenFile>,
    buffer: Vec<u8>,
}

fn status(folder: &OwnedFd, name: &[u8]) -> io::Result<Option<Stat>> {
    unless_gone(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))
}

/// A file or folder that is closed to its owner is opened until it gets its attributes again. Root needs no permission.
fn permit_writing(folder: &OwnedFd, name: &[u8], stat: &Stat) -> io::Result<()> {
    let needed = if type_of(stat) == FileType::Directory { Mode::RWXU } else { Mode::RUSR | Mode::WUSR };
    let mode = Mode::from_raw_mode(stat.st_mode);
    if !mode.contains(needed) && type_of(stat) != FileType::Symlink && Privilege::own() == Privilege::User {
        fs::chmodat(folder, name, mode | needed, AtFlags::empty())?;
    }
    Ok(())
}

fn enter(folder: &OwnedFd, name: &[u8]) -> io::Result<OwnedFd> {
    status(folder, name)?.map_or(Ok(()), |stat| permit_writing(folder, name, &stat))?;
    Ok(open_folder(folder, name)?)
}

fn remove(folder: &OwnedFd, name: &[u8]) -> io::Result<()> {
    match fs::unlinkat(folder, name, AtFlags::empty()) {
        Err(Errno::ISDIR) if name != b"." => {
            let inner = enter(folder, name)?;
            names_in(&inner)?.iter().try_for_each(|name| remove(&inner, name.to_bytes()))?;
            Ok(fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?)
        }
        outcome => unless_gone(outcome).map(drop),
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(top: Arc<OwnedFd>, cache: &'a Cache) -> Self {
        Self { top, cache, folders: Vec::new(), open: None, buffer: vec![0; PIECE] }
    }

    pub(crate) fn apply(&mut self, change: Change) -> io::Result<()> {
        match change {
            Change::Remove(path) => self.at(&path, |_, folder, name| remove(folder, name)),
            Change::MakeFolder(path) => self.at(&path, |_, folder, name| Ok(fs::mkdirat(folder, name, Mode::RWXU)?)),
            Change::CloseFolder(path, attributes) => {
                self.at(&path, |_, folder, name| attributes.set(enter(folder, name)?.as_fd()).map(drop))
            }
            Change::MakeSymlink(path, target, attributes) => self.at(&path, |_, folder, name| {
                fs::symlinkat(target, folder, name)?;
                attributes.set_at(folder.as_fd(), name, FileType::Symlink)
            }),
            Change::MakeSpecial(path, device, attributes) => self.at(&path, |_, folder, name| {
                let file_type = FileType::from_raw_mode(attributes.basic.mode);
                fs::mknodat(folder, name, file_type, Mode::empty(), device)?;
                attributes.set_at(folder.as_fd(), name, file_type)
            }),
            Change::Link { path, first } => self.at(&path, |this, folder, name| this.link(folder, name, &first)),
            Change::OpenFile { path, size, is_new, is_sparse } => self.at(&path, |this, folder, name| {
                let (file, hashes) = this.open_file(folder, name, size, is_new, is_sparse)?;
                this.open = Some(OpenFile { path: path.clone(), file, size, is_sparse, hashes, written_back_until: 0 });
                Ok(())
            }),
            Change::Write { block, bytes } => {
                let open = self.open.as_mut().ok_or(ErrorKind::InvalidInput)?;
                open.write(block, bytes, &mut self.buffer).map_err(|error| open.path.name_in(error))
            }
            Change::CloseFile { attributes, stamp } => {
                let open = self.open.take().ok_or(ErrorKind::InvalidInput)?;
                self.close_file(&open, &attributes, stamp).map_err(|error| open.path.name_in(error))
            }
        }
    }

    pub(crate) fn hashes(&self) -> io::Result<&Hashes> {
        self.open.as_ref().and_then(|open| open.hashes.as_ref()).ok_or(ErrorKind::InvalidInput.into())
    }

    /// Does some work on an entry, given its folder and its name.
    fn at(
        &mut self,
        path: &TreePath,
        work: impl FnOnce(&mut Self, &OwnedFd, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let attempt = || {
            let (above, name) = path.split()?;
            let shared = self.folders.iter().zip(&above).take_while(|((open, _), name)| open == *name).count();
            self.folders.truncate(shared);
            for &name in above.iter().skip(shared) {
                let inner = enter(self.innermost(), name)?;
                self.folders.push((name.into(), inner.into()));
            }
            let folder = self.innermost().clone();
            if above.is_empty() {
                permit_writing(&folder, b".", &fs::fstat(&*folder)?)?;
            }
            work(self, &folder, name)
        };
        attempt().map_err(|error| path.name_in(error))
    }

    fn innermost(&self) -> &Arc<OwnedFd> {
        self.folders.last().map_or(&self.top, |(_, folder)| folder)
    }

    /// In a live pass the first name may be missing, since its file has gone before it could be read.
    fn link(&self, folder: &OwnedFd, name: &[u8], first: &TreePath) -> io::Result<()> {
        let (above, first_name) = first.split()?;
        let first_folder = above.into_iter().try_fold(open_folder(&*self.top, ".")?, open_folder)?;
        let Some(original) = status(&first_folder, first_name)? else { return Ok(()) };
        if status(folder, name)?.is_none_or(|own| own.st_ino != original.st_ino) {
            let record = self.cache.get(&original);
            remove(folder, name)?;
            fs::linkat(&first_folder, first_name, folder, name, AtFlags::empty())?;
            record.zip(status(folder, name)?).map_or(Ok(()), |(record, stat)| self.cache.put(&stat, record))?;
        }
        Ok(())
    }

    fn open_file(
        &mut self,
        folder: &OwnedFd,
        name: &[u8],
        size: u64,
        is_new: bool,
        is_sparse: bool,
    ) -> io::Result<(File, Option<Hashes>)> {
        let before =
            if is_new { None } else { status(folder, name)?.filter(|it| type_of(it) == FileType::RegularFile) };
        let is_known = before.is_some_and(|stat| self.cache.get(&stat).is_some());
        before.map_or(Ok(()), |stat| self.cache.forget(&stat).and_then(|()| permit_writing(folder, name, &stat)))?;
        let creation = if before.is_none() { OFlags::CREATE | OFlags::EXCL } else { OFlags::empty() };
        let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NOATIME | OFlags::CLOEXEC | creation;
        let file = File::from(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
        let old_size = before.map_or(0, |stat| stat.st_size.cast_unsigned());
        // A small file that is new gets its size from its one write.
        if size != old_size && (size > BLOCK as u64 || is_sparse || before.is_some()) {
            file.set_len(size)?;
        }
        if size <= BLOCK as u64 {
            return Ok((file, None));
        }
        // Blocks of zeros are never sent, and a file that has no holes must not get any.
        if !is_sparse && size > old_size {
            unless_unsupported(fs::fallocate(&file, FallocateFlags::empty(), old_size, size - old_size))?;
        }
        let hashes = self.cache.hashes(&fs::fstat(&file)?)?;
        if !is_known || old_size <= BLOCK as u64 {
            hashes.read_all(&file, old_size.min(size), &mut self.buffer)?;
        } else if size < old_size {
            hashes.read_piece(&file, size / BLOCK as u64, BLOCK, &mut self.buffer)?;
        }
        hashes.resize(size).map(|()| (file, Some(hashes)))
    }

    fn close_file(&mut self, open: &OpenFile, attributes: &Attributes, stamp: Option<Hash>) -> io::Result<()> {
        let stat = attributes.set(open.file.as_fd())?;
        let digest = match &open.hashes {
            Some(hashes) => hashes.digest(open.size)?,
            None => self.cache.read_file(&open.file, &stat, &mut self.buffer)?,
        };
        let extended =
            if attributes.extended.is_empty() { Default::default() } else { Privilege::own().extended(&open.file)? };
        self.cache.put(&stat, Record { contents: self.cache.hashing.add_extended(digest, &extended), stamp })
    }
}

fn unless_unsupported(outcome: Result<(), Errno>) -> io::Result<bool> {
    if outcome == Err(Errno::NOTSUP) { Ok(false) } else { Ok(outcome.map(|()| true)?) }
}

impl OpenFile {
    fn write(&mut self, block: u64, bytes: &[u8], buffer: &mut [u8]) -> io::Result<()> {
        let offset = block.saturating_mul(BLOCK as u64);
        let end = Some(offset.saturating_add(bytes.len() as u64)).filter(|&end| end <= self.size);
        let end = end.ok_or(ErrorKind::InvalidInput)?;
        if self.is_sparse { self.write_with_holes(offset, bytes) } else { self.file.write_all_at(bytes, offset) }?;
        self.hashes.as_ref().map_or(Ok(()), |hashes| hashes.read_piece(&self.file, block, bytes.len(), buffer))?;
        if let Some(length) =
            NonZeroU64::new(end.saturating_sub(self.written_back_until)).filter(|it| it.get() >= WRITE_BACK_BYTES)
        {
            // This advice begins to write the pages that have changed, and does not wait for them.
            fs::fadvise(&self.file, self.written_back_until, Some(length), Advice::DontNeed)?;
            self.written_back_until = end;
        }
        Ok(())
    }

    fn write_with_holes(&self, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        let is_hole = |page: &[u8]| [0; PAGE].starts_with(page);
        while let Some(is_zeros) = bytes.chunks(PAGE).next().map(is_hole) {
            let length = bytes.chunks(PAGE).take_while(|page| is_hole(page) == is_zeros).map(<[u8]>::len).sum();
            let (run, rest) = bytes.split_at(length);
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            if !is_zeros || !unless_unsupported(fs::fallocate(&self.file, punch, offset, length as u64))? {
                self.file.write_all_at(run, offset)?;
            }
            offset += length as u64;
            bytes = rest;
        }
        Ok(())
    }
}
