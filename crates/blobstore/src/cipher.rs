//! The STREAM construction (Hoang, Reyhanitabar, Rogaway and Vizár), over AES-128-GCM.
//!
//! A file is a header with a random nonce, and then chunks. Each chunk is authenticated with its place and with whether
//! it is the last, which is the only chunk that is not full. No chunk can therefore be changed, moved or left off
//! unnoticed.

use std::io::{self, Cursor, Read, Write};

use aead_stream::{DecryptorBE32, EncryptorBE32};
use aes_gcm::Aes128Gcm;

use crate::DataKey;

const MAGIC: &[u8] = b"noderepo snapshot 1\n";
const NONCE: usize = 7;
const CHUNK: usize = 256 << 10;
const TAG: usize = 16;

pub(crate) struct Encrypting<W> {
    stream: EncryptorBE32<Aes128Gcm>,
    chunk: Vec<u8>,
    output: W,
}

fn too_long(_: aes_gcm::Error) -> io::Error {
    io::Error::other("the data is over a petabyte")
}

impl<W: Write> Encrypting<W> {
    /// A repeated upload uses the same key, so a new nonce is drawn each time.
    pub(crate) fn new(key: &DataKey, mut output: W) -> io::Result<Self> {
        let mut nonce = [0; NONCE];
        getrandom::fill(&mut nonce).map_err(io::Error::other)?;
        output.write_all(&[MAGIC, &nonce].concat())?;
        Ok(Self { stream: EncryptorBE32::new(&key.0.into(), &nonce.into()), chunk: Vec::new(), output })
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.stream.encrypt_last_in_place(&[], &mut self.chunk).map_err(too_long)?;
        self.output.write_all(&self.chunk).map(|()| self.output)
    }
}

impl<W: Write> Write for Encrypting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.take((CHUNK - self.chunk.len()) as u64).read_to_end(&mut self.chunk)?;
        if self.chunk.len() == CHUNK {
            let mut chunk = std::mem::take(&mut self.chunk);
            self.stream.encrypt_next_in_place(&[], &mut chunk).map_err(too_long)?;
            self.output.write_all(&chunk)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A reader that gives out only authenticated bytes, and ends only after the last chunk.
pub(crate) struct Decrypting<'a, R> {
    input: R,
    stage: Stage<'a>,
    chunk: Cursor<Vec<u8>>,
}

enum Stage<'a> {
    Header(&'a DataKey),
    Chunks(Box<DecryptorBE32<Aes128Gcm>>),
    Done,
    Damaged,
}

impl<'a, R: Read> Decrypting<'a, R> {
    pub(crate) fn new(key: &'a DataKey, input: R) -> Self {
        Self { input, stage: Stage::Header(key), chunk: Cursor::default() }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        matches!(self.stage, Stage::Damaged)
    }

    fn advance(&mut self) -> io::Result<()> {
        let length = if matches!(self.stage, Stage::Header(_)) { MAGIC.len() + NONCE } else { CHUNK + TAG };
        let mut bytes = Vec::with_capacity(length);
        self.input.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        let next = match std::mem::replace(&mut self.stage, Stage::Damaged) {
            Stage::Header(key) => {
                let nonce =
                    std::mem::take(&mut bytes).strip_prefix(MAGIC).and_then(|it| <[u8; NONCE]>::try_from(it).ok());
                nonce.map(|nonce| Stage::Chunks(DecryptorBE32::new(&key.0.into(), &nonce.into()).into()))
            }
            Stage::Chunks(mut stream) if bytes.len() == length => {
                stream.decrypt_next_in_place(&[], &mut bytes).ok().map(|()| Stage::Chunks(stream))
            }
            Stage::Chunks(stream) => stream.decrypt_last_in_place(&[], &mut bytes).ok().map(|()| Stage::Done),
            Stage::Done | Stage::Damaged => None,
        };
        self.stage = next.ok_or(io::ErrorKind::InvalidData)?;
        self.chunk = Cursor::new(bytes);
        Ok(())
    }
}

impl<R: Read> Read for Decrypting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 && !matches!(self.stage, Stage::Done) {
            self.advance()?;
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encrypt(key: &DataKey, plain: &[u8]) -> Vec<u8> {
        let mut encrypting = Encrypting::new(key, Vec::new()).unwrap();
        encrypting.write_all(plain).unwrap();
        encrypting.finish().unwrap()
    }

    fn decrypt(key: &DataKey, sealed: &[u8]) -> Option<Vec<u8>> {
        let mut decrypting = Decrypting::new(key, sealed);
        let mut plain = Vec::new();
        let outcome = decrypting.read_to_end(&mut plain);
        assert_eq!(outcome.is_err(), decrypting.is_damaged());
        outcome.ok().map(|_| plain)
    }

    #[test]
    fn any_length_comes_back_and_any_cut_change_swap_or_addition_is_refused() {
        let (key, header, full) = (DataKey([7; 16]), MAGIC.len() + NONCE, CHUNK + TAG);
        for length in [0, 1, CHUNK - 1, CHUNK, 2 * CHUNK, 2 * CHUNK + 5] {
            let plain = Vec::from_iter((0..length).map(|position| (position % 251) as u8));
            let sealed = encrypt(&key, &plain);
            assert_eq!(decrypt(&key, &sealed), Some(plain));
            assert_eq!(decrypt(&DataKey([8; 16]), &sealed), None);
            assert_eq!(decrypt(&key, &[&sealed[..], &[0]].concat()), None);
            for place in [0, header - 1, header, header + full, header + 2 * full, sealed.len() - 1] {
                let Some(byte) = sealed.get(place) else { continue };
                assert_eq!(decrypt(&key, &sealed[..place]), None);
                assert_eq!(decrypt(&key, &[&sealed[..place], &[!byte], &sealed[place + 1..]].concat()), None);
            }
        }
        let mut sealed = encrypt(&key, &vec![0; 2 * CHUNK]);
        sealed[header..header + 2 * full].rotate_left(full);
        assert_eq!(decrypt(&key, &sealed), None);
    }
}
