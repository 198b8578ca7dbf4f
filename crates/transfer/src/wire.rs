//! Messages in frames. A frame has a header of four bytes, which gives its length and says whether it is compressed.

use std::io::{self, ErrorKind, Read, Write};

use serde::{Deserialize, Serialize};

const HEADER: usize = size_of::<u32>();
const COMPRESSED: u32 = 1 << 31;
const LONGEST_FRAME: usize = 8 << 20;
const COMPRESSION_LEVEL: i32 = 1;

pub(crate) struct Wire<S> {
    stream: S,
    /// The frame that is being filled, with room for its header.
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    /// How much of the incoming frame has been taken.
    taken: usize,
}

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}

impl<S: Read + Write> Wire<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self { stream, outgoing: vec![0; HEADER], incoming: Vec::new(), taken: 0 }
    }

    /// Adds a message to the frame, and returns the frame's length.
    pub(crate) fn push(&mut self, message: &impl Serialize) -> io::Result<usize> {
        postcard::to_io(message, &mut self.outgoing).map_err(invalid)?;
        Ok(self.outgoing.len())
    }

    /// Compresses the frame, and says whether that has paid.
    pub(crate) fn compress(&mut self) -> io::Result<bool> {
        let packed = zstd::bulk::compress(self.outgoing.get(HEADER..).unwrap_or_default(), COMPRESSION_LEVEL)?;
        let pays = packed.len() < self.outgoing.len() / 10 * 9;
        if pays {
            self.outgoing.clear();
            self.outgoing.extend(COMPRESSED.to_le_bytes().into_iter().chain(packed));
        }
        Ok(pays)
    }

    /// Sends the frame, and returns its length.
    pub(crate) fn flush(&mut self) -> io::Result<usize> {
        let length = self.outgoing.len();
        if let Some(header) = self.outgoing.first_chunk_mut() {
            *header = (u32::from_le_bytes(*header) | (length - HEADER) as u32).to_le_bytes();
        }
        self.stream.write_all(&self.outgoing).and_then(|()| self.stream.flush())?;
        self.outgoing.clear();
        self.outgoing.resize(HEADER, 0);
        Ok(length)
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.push(message).and_then(|_| self.flush()).map(drop)
    }

    pub(crate) fn receive<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<T> {
        if self.taken == self.incoming.len() {
            self.read_frame()?;
        }
        let (message, rest) =
            postcard::take_from_bytes(self.incoming.get(self.taken..).unwrap_or_default()).map_err(invalid)?;
        self.taken = self.incoming.len() - rest.len();
        Ok(message)
    }

    fn read_frame(&mut self) -> io::Result<()> {
        let mut header = [0; HEADER];
        self.stream.read_exact(&mut header)?;
        let header = u32::from_le_bytes(header);
        let length = (header & !COMPRESSED) as usize;
        if length > LONGEST_FRAME {
            return Err(invalid("a frame is too long"));
        }
        self.incoming.resize(length, 0);
        self.stream.read_exact(&mut self.incoming)?;
        if header & COMPRESSED != 0 {
            self.incoming = zstd::bulk::decompress(&self.incoming, LONGEST_FRAME)?;
        }
        self.taken = 0;
        Ok(())
    }
}
