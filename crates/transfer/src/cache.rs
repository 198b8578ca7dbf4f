//! What the target has read of its own files. It is kept on disk, so that a tree of any size takes the same memory.
//!
//! Nothing here outlives the process, and a file that has no record, or has changed since, is simply read again.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;

use crate::blocks::{self, BLOCK, HASH_BYTES, Hash, Hashing, PIECE};
use crate::messages::MOST_HASHES;
use crate::stamps::stamp;

/// The records are in a sparse file, at the position of their inode.
const SLOTS: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) contents: Hash,
    /// The stamp of the original.
    pub(crate) stamp: Option<Hash>,
}

pub(crate) struct Cache {
    folder: PathBuf,
    records: File,
    pub(crate) hashing: Hashing,
}

type Slot = [[u8; HASH_BYTES]; 3];

fn position(stat: &Stat) -> u64 {
    stat.st_ino % SLOTS * size_of::<Slot>() as u64
}

impl Cache {
    pub(crate) fn new(folder: &Path, hashing: Hashing) -> io::Result<Self> {
        fs::create_dir_all(folder).and_then(|()| fs::remove_dir_all(folder)).and_then(|()| fs::create_dir(folder))?;
        Ok(Self { folder: folder.into(), records: tempfile::tempfile_in(folder)?, hashing })
    }

    pub(crate) fn get(&self, stat: &Stat) -> Option<Record> {
        let mut slot = Slot::default();
        self.records.read_exact_at(slot.as_flattened_mut(), position(stat)).ok()?;
        let [own, contents, original] = slot.map(Hash::from_le_bytes);
        (own == stamp(stat)).then_some(Record { contents, stamp: (original != 0).then_some(original) })
    }

    pub(crate) fn put(&self, stat: &Stat, record: Record) -> io::Result<()> {
        let slot = [stamp(stat), record.contents, record.stamp.unwrap_or(0)].map(Hash::to_le_bytes);
        self.records.write_all_at(slot.as_flattened(), position(stat))
    }

    /// Drops the record of a file that is about to change. The file's stamp alone might miss a change within one tick.
    pub(crate) fn forget(&self, stat: &Stat) -> io::Result<()> {
        self.records.write_all_at(Slot::default().as_flattened(), position(stat))
    }

    /// The hashes of a file that has several blocks. They are current if the file has a record.
    pub(crate) fn hashes(&self, stat: &Stat) -> io::Result<Hashes> {
        let path = self.folder.join(stat.st_ino.to_string());
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok(Hashes { file, hashing: self.hashing })
    }

    /// Reads a whole file, and returns the digest of its blocks.
    pub(crate) fn read_file(&self, file: &File, stat: &Stat, buffer: &mut [u8]) -> io::Result<Hash> {
        let size = stat.st_size.cast_unsigned();
        if size <= BLOCK as u64 {
            let hashes = self.hashing.blocks(blocks::read(file, 0, size as usize, buffer)?);
            return Ok(hashes.fold(0, |digest, hash| self.hashing.add_block(digest, 0, hash)));
        }
        let hashes = self.hashes(stat)?;
        hashes.read_all(file, size, buffer)?;
        hashes.digest(size)
    }
}

/// The hashes of one file's blocks.
pub(crate) struct Hashes {
    file: File,
    hashing: Hashing,
}

impl Hashes {
    pub(crate) fn resize(&self, size: u64) -> io::Result<()> {
        self.file.set_len(blocks::count(size) * HASH_BYTES as u64)
    }

    /// Reads a piece of the file, and stores the hashes of its blocks.
    pub(crate) fn read_piece(&self, file: &File, block: u64, length: usize, buffer: &mut [u8]) -> io::Result<()> {
        let piece = blocks::read(file, block * BLOCK as u64, length, buffer)?;
        let hashes = Vec::from_iter(self.hashing.blocks(piece).map(Hash::to_le_bytes));
        self.file.write_all_at(hashes.as_flattened(), block * HASH_BYTES as u64)
    }

    pub(crate) fn read_all(&self, file: &File, size: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.resize(0).and_then(|()| self.resize(size))?;
        let mut offset = 0;
        while offset < size {
            self.read_piece(file, offset / BLOCK as u64, PIECE.min((size - offset) as usize), buffer)?;
            offset = blocks::next_data(file, offset + PIECE as u64);
            offset -= offset % BLOCK as u64;
        }
        Ok(())
    }

    pub(crate) fn get(&self, first: u64, count: u64) -> io::Result<Vec<[u8; HASH_BYTES]>> {
        let mut hashes = vec![[0; HASH_BYTES]; count.min(MOST_HASHES) as usize];
        self.file.read_exact_at(hashes.as_flattened_mut(), first.saturating_mul(HASH_BYTES as u64)).map(|()| hashes)
    }

    pub(crate) fn digest(&self, size: u64) -> io::Result<Hash> {
        let mut digest = 0;
        for first in (0..blocks::count(size)).step_by(MOST_HASHES as usize) {
            for (number, hash) in (first..).zip(self.get(first, blocks::count(size) - first)?) {
                digest = self.hashing.add_block(digest, number, Hash::from_le_bytes(hash));
            }
        }
        Ok(digest)
    }
}
