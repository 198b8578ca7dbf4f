//! The envelope of every stored message: a checksum, a byte that says whether it is compressed, and the message.
//!
//! The checksum also covers where the message belongs, so a message that is intact but misplaced is refused too.

use prost::Message;
use zone::Revision;

use super::{Decoded, Undecodable};

const PLAIN: u8 = 0;
const ZSTD: u8 = 1;

/// Below about a page of the disk, compressing saves no write and only delays the commit.
const WORTH_COMPRESSING: usize = 8192;

/// Where a message belongs: a revision, and a place within what is stored for it.
#[derive(Clone, Copy)]
pub(crate) struct Label(Revision, u64);

pub(crate) fn entry_label(revision: Revision) -> Label {
    Label(revision, 0)
}

pub(super) fn event_label(revision: Revision) -> Label {
    Label(revision, 1)
}

/// The last piece is told from the others, so that a checkpoint cannot pass for a shorter one.
pub(crate) fn chunk_label(revision: Revision, number: u32, is_last: bool) -> Label {
    Label(revision, 2 + 2 * u64::from(number) + u64::from(is_last))
}

fn checksum(Label(revision, place): Label, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [&revision.to_le_bytes(), &place.to_le_bytes(), body].into_iter().for_each(|bytes| hasher.update(bytes));
    hasher.finalize().to_le_bytes()
}

pub(super) fn seal(label: Label, message: &impl Message) -> Vec<u8> {
    let plain = message.encode_to_vec();
    let compressed = (plain.len() >= WORTH_COMPRESSING).then(|| zstd::bulk::compress(&plain, 1).ok()).flatten();
    let (kind, content) = compressed.map_or((PLAIN, plain), |compressed| (ZSTD, compressed));
    let body = [&[kind], content.as_slice()].concat();
    [&checksum(label, &body), body.as_slice()].concat()
}

pub(super) fn unseal<M: Message + Default>(label: Label, frame: &[u8]) -> Decoded<M> {
    let body = frame.split_first_chunk().filter(|(sum, body)| **sum == checksum(label, body)).map(|(_, body)| body);
    match body.ok_or(Undecodable::Checksum)? {
        [PLAIN, content @ ..] => Ok(M::decode(content)?),
        [ZSTD, content @ ..] => Ok(M::decode(zstd::decode_all(content)?.as_slice())?),
        _ => Err(Undecodable::Field("encoding")),
    }
}
