//! A whole zone as one file: a line of text, and then the pieces of a checkpoint, each after its length.
//!
//! The pieces' checksums cover their revision and place, so a file that is damaged or cut short is refused.

use std::io::{self, BufRead, Read};

use zone::{Records, Revision, Zone};

use crate::FORMAT_VERSION;
use crate::format::{self, Decoder};

const TITLE: &str = "noderepo backup";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("it is not a backup; `noderepo backup` makes one, and `noderepo import` reads a list of nodes")]
    Foreign,
    #[error("it has format version {0}, and this noderepo reads up to version {FORMAT_VERSION}; run a newer noderepo")]
    Newer(u64),
    #[error("it is damaged: piece {0} cannot be read, since {1}; use another copy")]
    Damaged(u32, String),
    #[error("it is cut short; use another copy")]
    Truncated,
    #[error(transparent)]
    Read(#[from] io::Error),
}

/// The bytes of a backup, in pieces that are each encoded when they are asked for.
pub fn write(zone: &Zone) -> impl Iterator<Item = Vec<u8>> {
    let chunks = format::encode_zone(zone, zone.revision());
    let heading = format!("{TITLE} {FORMAT_VERSION} {} {}\n", zone.revision(), chunks.len());
    let pieces = chunks.map(|chunk| [&(chunk.len() as u64).to_le_bytes(), &chunk[..]].concat());
    std::iter::once(heading.into_bytes()).chain(pieces)
}

pub fn read(mut file: impl BufRead) -> Result<Records, BackupError> {
    let (revision, chunks) = heading(&mut file)?;
    let mut decoder = Decoder::default();
    let mut records = Records { revision, ..Records::default() };
    for number in 0..chunks {
        let length = take(&mut file, 8)?.try_into().map_err(|_| BackupError::Truncated)?;
        let chunk = take(&mut file, u64::from_le_bytes(length))?;
        let outcome = decoder.apply(format::chunk_label(revision, number, number + 1 == chunks), &chunk, &mut records);
        outcome.map_err(|error| BackupError::Damaged(number, error.to_string()))?;
    }
    Ok(records)
}

/// Whether a file is empty, or begins as a backup does.
pub fn may_be_replaced(mut file: impl BufRead) -> bool {
    file.fill_buf().is_ok_and(|start| start.is_empty() || start.starts_with(TITLE.as_bytes()))
}

/// The revision, and the number of pieces.
fn heading(file: &mut impl BufRead) -> Result<(Revision, u32), BackupError> {
    let mut line = Vec::new();
    file.take(100).read_until(b'\n', &mut line)?;
    let numbers = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(TITLE)).ok_or(BackupError::Foreign)?;
    match Vec::from_iter(numbers.split_whitespace().map_while(|number| number.parse::<u64>().ok()))[..] {
        [version, ..] if version > FORMAT_VERSION.into() => Err(BackupError::Newer(version)),
        [1..=u64::MAX, revision, chunks @ 1..=0xffff_ffff] => Ok((revision, chunks as u32)),
        _ => Err(BackupError::Foreign),
    }
}

fn take(file: &mut impl BufRead, length: u64) -> Result<Vec<u8>, BackupError> {
    let mut bytes = Vec::new();
    if file.take(length).read_to_end(&mut bytes)? as u64 == length { Ok(bytes) } else { Err(BackupError::Truncated) }
}
