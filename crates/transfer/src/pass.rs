//! One pass: walking the source beside the target's listing, and sending what differs.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::Error;
use crate::attributes::{Attributes, Extended, Privilege};
use crate::blocks::{self, BLOCK, Hash, Hashing, PIECE};
use crate::messages::{Answer, Change, Entry, Listed, MOST_HASHES, Question};
use crate::pacing::{Connection, unexpected};
use crate::stamps::{Barrier, add_stamp, await_writers, stamp};
use crate::walk::{Found, Kind, TreePath, Walk};

/// What a pass shares with the thread that watches it.
#[derive(Default)]
pub(crate) struct Counters {
    total: AtomicU64,
    compared: AtomicU64,
    sent: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Counters {
    pub(crate) fn read(&self) -> [u64; 3] {
        [&self.total, &self.compared, &self.sent].map(|counter| counter.load(Relaxed))
    }

    pub(crate) fn set_total(&self, bytes: u64) {
        self.total.store(bytes, Relaxed);
    }

    pub(crate) fn begin(&self) -> Result<(), Error> {
        self.sent.store(0, Relaxed);
        self.reach(0)
    }

    pub(crate) fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    fn reach(&self, bytes: u64) -> Result<(), Error> {
        self.compared.store(bytes, Relaxed);
        if self.is_cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

pub(crate) struct Digests {
    /// The digest that a copy of the tree has too.
    pub(crate) contents: Hash,
    /// The digest of the original's stamps.
    pub(crate) state: Hash,
}

/// A folder whose entries are still to come.
struct OpenFolder {
    path: TreePath,
    attributes: Attributes,
    /// The number of changes that had been sent when the folder was found, if its copy had the same attributes then.
    equal_at: Option<u64>,
}

pub(crate) struct Pass<'a> {
    connection: &'a mut Connection,
    counters: &'a Counters,
    hashing: Hashing,
    privilege: Privilege,
    barrier: Option<Barrier>,
    /// The entries of the target that have been fetched and not yet compared. There is no queue once all have been.
    listing: Option<VecDeque<Listed>>,
    folders: Vec<OpenFolder>,
    changes: u64,
    /// The size of the entries that are done.
    compared: u64,
    buffer: Vec<u8>,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(
        connection: &'a mut Connection,
        counters: &'a Counters,
        hashing: Hashing,
        privilege: Privilege,
        barrier: Option<Barrier>,
    ) -> Self {
        let listing = Some(VecDeque::new());
        let buffer = vec![0; PIECE];
        Self {
            connection,
            counters,
            hashing,
            privilege,
            barrier,
            listing,
            folders: Vec::new(),
            changes: 0,
            compared: 0,
            buffer,
        }
    }

    /// Says what was read, unless a file has gone while it was read.
    pub(crate) fn run(mut self, top: Arc<OwnedFd>, path: &Path) -> Result<Option<Digests>, Error> {
        let mut state = 0;
        let mut walk = Walk::new(top);
        let mut digest = Some(0);
        while let Some(found) = walk.next()? {
            if matches!(&found.kind, Kind::Symlink(target) if Path::new(OsStr::from_bytes(target)).starts_with(path)) {
                let problem =
                    "it links into the folder by a path that the new host will not have; make the link relative";
                return Err(found.path.name_in(io::Error::other(problem)).into());
            }
            state = add_stamp(state, &found.stat);
            let copy = self.find_copy(&found)?;
            self.close_folders(Some(&found.path))?;
            let entry = self.compare(&found, copy).map_err(|error| match error {
                Error::Source(error) => Error::Source(found.path.name_in(error)),
                error => error,
            })?;
            digest = digest.zip(entry).map(|(digest, entry)| entry.add_to(digest, self.hashing));
            self.compared += found.bytes();
            self.counters.reach(self.compared)?;
        }
        while let Some(extra) = self.next_listed(|_| true)? {
            self.remove(extra.entry.path)?;
        }
        self.close_folders(None).map(|()| digest.map(|contents| Digests { contents, state }))
    }

    fn send(&mut self, change: Change) -> Result<(), Error> {
        self.changes += 1;
        self.connection.send(change)
    }

    /// Takes the target's next entry, if its path passes a test.
    fn next_listed(&mut self, test: impl Fn(&TreePath) -> bool) -> Result<Option<Listed>, Error> {
        if self.listing.as_ref().is_some_and(VecDeque::is_empty) {
            let Answer::Entries(entries) = self.connection.ask(Question::List)? else { return Err(unexpected()) };
            self.listing = (!entries.is_empty()).then(|| entries.into());
        }
        Ok(self.listing.as_mut().and_then(|listing| listing.pop_front_if(|listed| test(&listed.entry.path))))
    }

    fn remove(&mut self, path: TreePath) -> Result<(), Error> {
        while self.next_listed(|next| next.is_below(&path))?.is_some() {}
        self.send(Change::Remove(path))
    }

    /// Removes what the target has before this entry, and returns the entry's copy if that can be kept.
    fn find_copy(&mut self, found: &Found) -> Result<Option<Listed>, Error> {
        while let Some(listed) = self.next_listed(|path| *path <= found.path)? {
            let Entry { path, kind, basic, .. } = &listed.entry;
            let can_change = matches!(kind, Kind::Folder | Kind::File | Kind::HardLink(_));
            if *path == found.path && *kind == found.kind && (can_change || *basic == self.privilege.basic(&found.stat))
            {
                return Ok(Some(listed));
            }
            self.remove(listed.entry.path)?;
        }
        Ok(None)
    }

    /// Gives the folders that the walk has left their attributes.
    fn close_folders(&mut self, next: Option<&TreePath>) -> Result<(), Error> {
        while let Some(folder) = self.folders.pop_if(|folder| next.is_none_or(|next| !next.is_below(&folder.path))) {
            if folder.equal_at != Some(self.changes) {
                self.send(Change::CloseFolder(folder.path, folder.attributes))?;
            }
        }
        Ok(())
    }

    fn compare(&mut self, found: &Found, copy: Option<Listed>) -> Result<Option<Entry>, Error> {
        let Found { path, kind, stat, .. } = found;
        if self.privilege == Privilege::User && stat.st_uid != rustix::process::geteuid().as_raw() {
            let problem = "it belongs to another user, which only a target whose agent is root can keep";
            return Err(io::Error::other(problem).into());
        }
        let basic = self.privilege.basic(stat);
        let mut entry = Entry { path: path.clone(), kind: kind.clone(), basic, size: found.size(), contents: 0 };
        let plain = self.privilege.attributes(stat, Extended::new());
        match kind {
            Kind::File => return self.compare_file(found, entry, copy),
            Kind::Folder => {
                let attributes = self.privilege.attributes(stat, self.privilege.extended(&*found.folder)?);
                entry.contents = self.hashing.add_extended(0, &attributes.extended);
                if copy.is_none() {
                    self.send(Change::MakeFolder(path.clone()))?;
                }
                let equal_at = copy.filter(|copy| copy.entry == entry).map(|_| self.changes);
                self.folders.push(OpenFolder { path: path.clone(), attributes, equal_at });
            }
            // The first name may have been made again since the copy was listed.
            Kind::HardLink(first) => self.send(Change::Link { path: path.clone(), first: first.clone() })?,
            _ if copy.is_some() => {}
            Kind::Symlink(target) => self.send(Change::MakeSymlink(path.clone(), target.clone(), plain))?,
            Kind::Special(device) => self.send(Change::MakeSpecial(path.clone(), *device, plain))?,
        }
        Ok(Some(entry))
    }

    fn compare_file(&mut self, found: &Found, mut entry: Entry, copy: Option<Listed>) -> Result<Option<Entry>, Error> {
        if let Some(copy) = copy.as_ref().filter(|copy| copy.stamp == Some(stamp(&found.stat))) {
            return Ok(Some(Entry { contents: copy.entry.contents, ..entry }));
        }
        let stamp = self.barrier.as_ref().and_then(|barrier| barrier.vouch_for(&found.stat));
        let Some(file) = found.open()? else { return Ok(None) };
        stamp.inspect(|_| await_writers(&file));
        let attributes = self.privilege.attributes(&found.stat, self.privilege.extended(&file)?);
        let size = entry.size;
        let is_sparse = found.bytes() < size;
        let open = Change::OpenFile { path: found.path.clone(), size, is_new: copy.is_none(), is_sparse };
        if size > BLOCK as u64 {
            self.send(open)?;
            let digest = self.send_blocks(&file, found, copy.is_some())?;
            entry.contents = self.hashing.add_extended(digest, &attributes.extended);
        } else {
            // Sending a small file is quicker than asking for its hash.
            let block = blocks::read(&file, 0, size as usize, &mut self.buffer)?;
            let digest = self.hashing.blocks(block).fold(0, |digest, hash| self.hashing.add_block(digest, 0, hash));
            entry.contents = self.hashing.add_extended(digest, &attributes.extended);
            let is_equal = copy.is_some_and(|copy| copy.entry == entry);
            if is_equal && stamp.is_none() {
                return Ok(Some(entry));
            }
            self.connection.send(open)?;
            if let Some(bytes) = block.get(..size as usize).filter(|_| !is_equal) {
                self.counters.sent.fetch_add(size, Relaxed);
                self.connection.send(Change::Write { block: 0, bytes })?;
            }
        }
        self.send(Change::CloseFile { attributes, stamp }).map(|()| Some(entry))
    }

    /// Sends the blocks of the open file that differ, and returns the digest of all.
    fn send_blocks(&mut self, file: &File, found: &Found, has_copy: bool) -> Result<Hash, Error> {
        let size = found.size();
        let mut digest = 0;
        let mut theirs = VecDeque::new();
        let mut data_at = 0;
        for offset in (0..size).step_by(PIECE) {
            let first = offset / BLOCK as u64;
            let length = (size - offset).min(PIECE as u64) as usize;
            if has_copy && theirs.is_empty() {
                let question = Question::Hashes { first, count: (blocks::count(size) - first).min(MOST_HASHES) };
                let Answer::Hashes(hashes) = self.connection.ask(question)? else { return Err(unexpected()) };
                theirs.extend(hashes.into_iter().map(Hash::from_le_bytes));
            }
            let theirs = Vec::from_iter((0..length).step_by(BLOCK).map(|_| theirs.pop_front().unwrap_or(0)));
            if found.bytes() < size && data_at <= offset {
                data_at = blocks::next_data(file, offset);
            }
            if data_at >= offset + length as u64 && theirs.iter().all(|&hash| hash == 0) {
                continue;
            }
            let piece = blocks::read(file, offset, length, &mut self.buffer)?;
            let ours = Vec::from_iter(self.hashing.blocks(piece));
            digest = (first..)
                .zip(&ours)
                .fold(digest, |digest, (number, &hash)| self.hashing.add_block(digest, number, hash));
            let differing = Vec::from_iter((0..ours.len()).filter(|&index| ours.get(index) != theirs.get(index)));
            for run in differing.chunk_by(|a, b| a + 1 == *b) {
                let start = run.first().copied().unwrap_or(0);
                let bytes = piece.get(start * BLOCK..((start + run.len()) * BLOCK).min(length)).unwrap_or_default();
                self.counters.sent.fetch_add(bytes.len() as u64, Relaxed);
                self.connection.send(Change::Write { block: first + start as u64, bytes })?;
            }
            self.connection.note_reading(length);
            self.counters.reach(self.compared + (offset + length as u64).min(found.bytes()))?;
        }
        Ok(digest)
    }
}
