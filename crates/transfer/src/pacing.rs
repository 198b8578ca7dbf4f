//! The source's end of a connection. It keeps to a bandwidth, and compresses while the network is what holds it back.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::Error;
use crate::blocks::PIECE;
use crate::messages::{Answer, Change, Question, Request};
use crate::wire::Wire;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The target says every second that it is busy, so a silence this long means that it is gone.
const SILENCE: Duration = Duration::from_secs(15);

/// The target can tell of a failure only in an answer, so it is asked after this many bytes.
const BYTES_BETWEEN_CHECKS: usize = 256 << 20;

/// Compression runs at about this many bytes a second, and would slow a faster connection down.
const COMPRESSION_SPEED: f64 = 300e6;

/// After a frame that does not shrink, this many are sent as they are.
const FRAMES_LEFT_ALONE: u32 = 32;

/// A file may be read this many times faster than it may be sent.
const READING_SPEEDUP: f64 = 10.0;

/// Time that a pass has not used can be made up for only this long.
const BURST: Duration = Duration::from_millis(100);

pub(crate) struct Connection {
    wire: Wire<StreamOwned<ClientConnection, TcpStream>>,
    bytes_per_second: Option<u64>,
    /// The longest time for which the target may be busy with one question.
    patience: Duration,
    /// The time by which all that has been sent and read is paid for.
    paid_until: Instant,
    /// The recent time that the connection has taken for a byte.
    seconds_per_byte: f64,
    frames_to_leave_alone: u32,
    unchecked_bytes: usize,
}

impl Connection {
    pub(crate) fn open(
        address: SocketAddr,
        name: String,
        config: Arc<ClientConfig>,
        bytes_per_second: Option<u64>,
        patience: Duration,
    ) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE))?;
        socket.set_write_timeout(Some(SILENCE))?;
        let mut tls =
            ClientConnection::new(config, name.try_into().map_err(io::Error::other)?).map_err(io::Error::other)?;
        tls.set_buffer_limit(Some(2 * PIECE));
        Ok(Self {
            wire: Wire::new(StreamOwned::new(tls, socket)),
            bytes_per_second,
            patience,
            paid_until: Instant::now(),
            seconds_per_byte: 0.0,
            frames_to_leave_alone: 0,
            unchecked_bytes: 0,
        })
    }

    pub(crate) fn send(&mut self, change: Change) -> Result<(), Error> {
        if self.wire.push(&Request::Change(change)).map_err(broken)? >= PIECE {
            self.flush().map_err(broken)?;
        }
        if self.unchecked_bytes > BYTES_BETWEEN_CHECKS { self.ask(Question::Check).map(drop) } else { Ok(()) }
    }

    pub(crate) fn ask(&mut self, question: Question) -> Result<Answer, Error> {
        self.wire.push(&Request::Ask(question)).and_then(|_| self.flush()).map_err(broken)?;
        self.unchecked_bytes = 0;
        let asked = Instant::now();
        loop {
            match self.wire.receive().map_err(broken)? {
                Answer::Busy if asked.elapsed() > self.patience => return Err(broken(ErrorKind::TimedOut.into())),
                Answer::Busy => {}
                Answer::Failed(reason) => return Err(Error::Target(reason)),
                Answer::Differs => return Err(Error::Differs),
                answer => return Ok(answer),
            }
        }
    }

    /// Waits for as long as the bandwidth asks for reading so many bytes.
    pub(crate) fn note_reading(&mut self, bytes: usize) {
        self.pay(bytes as f64 / READING_SPEEDUP);
    }

    fn flush(&mut self) -> io::Result<()> {
        let is_slow = self.seconds_per_byte * COMPRESSION_SPEED > 1.0;
        self.frames_to_leave_alone = self.frames_to_leave_alone.saturating_sub(1);
        if is_slow && self.frames_to_leave_alone == 0 && !self.wire.compress()? {
            self.frames_to_leave_alone = FRAMES_LEFT_ALONE;
        }
        let began = Instant::now();
        let bytes = self.wire.flush()?;
        let least = self.bytes_per_second.map_or(0.0, |limit| 1.0 / limit as f64);
        let weight = bytes as f64 / (32 * PIECE + bytes) as f64;
        self.seconds_per_byte += weight * (began.elapsed().as_secs_f64() / bytes as f64 - self.seconds_per_byte);
        self.seconds_per_byte = self.seconds_per_byte.max(least);
        self.unchecked_bytes += bytes;
        self.pay(bytes as f64);
        Ok(())
    }

    fn pay(&mut self, bytes: f64) {
        let Some(limit) = self.bytes_per_second else { return };
        let now = Instant::now();
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        self.paid_until = self.paid_until.max(earliest) + Duration::from_secs_f64(bytes / limit.max(1) as f64);
        std::thread::sleep(self.paid_until.saturating_duration_since(now));
    }
}

fn broken(error: io::Error) -> Error {
    let is_silence = error.kind() == ErrorKind::WouldBlock;
    Error::Connection(if is_silence { ErrorKind::TimedOut.into() } else { error })
}

pub(crate) fn unexpected() -> Error {
    Error::Target("has answered another question than the one that it was asked".into())
}
