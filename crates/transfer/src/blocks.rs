//! Reading a file in blocks, and hashing blocks, files and trees.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use serde::Serialize;
use twox_hash::XxHash3_128;

use crate::Key;
use crate::attributes::Extended;

/// A database changes pages of 4 to 16 kB all over its files, so a larger block would mostly carry what is unchanged.
pub(crate) const BLOCK: usize = 16 << 10;

/// A file is read in pieces that fit a processor's cache.
pub(crate) const PIECE: usize = 16 * BLOCK;

pub(crate) type Hash = u128;
pub(crate) const HASH_BYTES: usize = size_of::<Hash>();

/// The hashes of one transfer. Their seed is secret, so nobody can prepare two blocks that have one hash.
#[derive(Clone, Copy)]
pub(crate) struct Hashing {
    seed: u64,
    of_zeros: Hash,
}

impl Hashing {
    pub(crate) fn new(key: &Key) -> Self {
        let seed = XxHash3_128::oneshot(key) as u64;
        Self { seed, of_zeros: XxHash3_128::oneshot_with_seed(seed, &[0; BLOCK]) }
    }

    /// The hashes of a piece's blocks. A block of zeros has the hash 0, so that holes need no hashing, and a file that
    /// is made longer keeps its hashes.
    pub(crate) fn blocks(self, piece: &[u8]) -> impl Iterator<Item = Hash> {
        piece.chunks(BLOCK).map(move |block| XxHash3_128::oneshot_with_seed(self.seed, block) ^ self.of_zeros)
    }

    /// Folds one more value into a digest.
    pub(crate) fn chain(self, digest: Hash, value: &impl Serialize) -> Hash {
        XxHash3_128::oneshot_with_seed(self.seed, &postcard::to_stdvec(&(digest, value)).unwrap_or_default())
    }

    /// Folds a block into the digest of a file. Blocks of zeros are left out.
    pub(crate) fn add_block(self, digest: Hash, number: u64, hash: Hash) -> Hash {
        let parts = [digest, number.into(), hash].map(Hash::to_le_bytes);
        if hash == 0 { digest } else { XxHash3_128::oneshot_with_seed(self.seed, parts.as_flattened()) }
    }

    pub(crate) fn add_extended(self, digest: Hash, extended: &Extended) -> Hash {
        if extended.is_empty() { digest } else { self.chain(digest, extended) }
    }
}

pub(crate) fn count(size: u64) -> u64 {
    size.div_ceil(BLOCK as u64)
}

/// Reads up to `length` bytes into whole blocks. Zeros stand for whatever the file lacks.
pub(crate) fn read<'a>(file: &File, offset: u64, length: usize, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    let piece = buffer.get_mut(..length.next_multiple_of(BLOCK)).ok_or(io::ErrorKind::InvalidInput)?;
    let mut filled = 0;
    while let Some(rest) = piece.get_mut(filled..length).filter(|rest| !rest.is_empty()) {
        match file.read_at(rest, offset + filled as u64)? {
            0 => break,
            more => filled += more,
        }
    }
    piece.get_mut(filled..).unwrap_or_default().fill(0);
    Ok(piece)
}

/// The offset at or after this one at which a file next has data.
pub(crate) fn next_data(file: &File, offset: u64) -> u64 {
    match seek(file, SeekFrom::Data(offset)) {
        Err(Errno::NXIO) => u64::MAX,
        found => found.unwrap_or(offset),
    }
}
