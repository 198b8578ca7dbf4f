//! How many connections there may be, and for how long one may do nothing.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::io::{self, IoSlice, Write};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use api::{ErrorBody, ErrorCode};
use axum_server::accept::Accept;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

/// How long the server waits for a request to begin, and for a caller to take more of an answer.
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_mins(2);

/// A job that is run by hand can take minutes to answer.
const LONGEST_IDLE: Duration = Duration::from_mins(15);

const CHECK_INTERVAL: Duration = Duration::from_secs(30);

const MOST_CONNECTIONS: usize = 500_000;

/// The file descriptors that are kept for the store, providers and the like.
const OTHER_FILES: usize = 1024;

#[derive(Clone)]
pub(crate) struct ConnectionLimiter {
    most: usize,
    most_from_one: usize,
    /// Whether a refusal can be understood before a handshake.
    is_plain: bool,
    open: Arc<Mutex<Open>>,
}

#[derive(Default)]
struct Open {
    all: usize,
    by_address: HashMap<IpAddr, usize>,
}

impl ConnectionLimiter {
    /// Raises the process's limit on open files as far as is allowed. A server that `forwards` may need a second
    /// connection for each caller, and behind a proxy all come from one address.
    pub(crate) fn new(forwards: bool, is_behind_proxy: bool, is_plain: bool) -> Self {
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let files = getrlimit(Resource::Nofile).current.and_then(|it| usize::try_from(it).ok()).unwrap_or(usize::MAX);
        let most = ((files - OTHER_FILES.min(files / 2)) / if forwards { 2 } else { 1 }).min(MOST_CONNECTIONS);
        tracing::info!(most, "connections are limited");
        Self { most, most_from_one: if is_behind_proxy { most } else { most / 2 }, is_plain, open: Arc::default() }
    }

    fn admit(&self, stream: TcpStream) -> io::Result<Connection> {
        stream.set_nodelay(true)?;
        let address = stream.peer_addr()?.ip();
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let excess = match open.by_address.get(&address) {
            _ if open.all >= self.most => format!("{} connections", self.most),
            Some(&own) if own >= self.most_from_one => format!("{own} connections from {address}"),
            _ => {
                open.all += 1;
                *open.by_address.entry(address).or_default() += 1;
                let last = Instant::now();
                let alarm = Box::pin(sleep(CHECK_INTERVAL));
                return Ok(Connection { stream, address, open: self.open.clone(), last, alarm });
            }
        };
        drop(open);
        if self.is_plain {
            let message = format!(
                "the server has {excess} open, which is its limit; close some, or raise its limit on open files"
            );
            let body = serde_json::to_string(&ErrorBody::new(ErrorCode::ServiceUnavailable, message))?;
            let head = "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\nconnection: close";
            stream
                .into_std()?
                .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        }
        Err(io::ErrorKind::ConnectionRefused.into())
    }
}

impl<S> Accept<TcpStream, S> for ConnectionLimiter {
    type Stream = Connection;
    type Service = S;
    type Future = Ready<io::Result<(Connection, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        ready(self.admit(stream).map(|connection| (connection, service)))
    }
}

/// A connection that fails once no byte has passed either way for too long.
pub(crate) struct Connection {
    stream: TcpStream,
    address: IpAddr,
    open: Arc<Mutex<Open>>,
    last: Instant,
    /// A timer that has `last` checked now and then, which is cheaper than resetting a timer for each byte.
    alarm: Pin<Box<Sleep>>,
}

impl Connection {
    fn watch<T>(
        &mut self,
        context: &mut Context,
        timeout: Duration,
        step: impl FnOnce(Pin<&mut TcpStream>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(outcome) = step(Pin::new(&mut self.stream), context) {
            self.last = Instant::now();
            return Poll::Ready(outcome);
        }
        while self.alarm.as_mut().poll(context).is_ready() {
            self.alarm.as_mut().reset(Instant::now() + CHECK_INTERVAL);
        }
        if self.last.elapsed() < timeout { Poll::Pending } else { Poll::Ready(Err(io::ErrorKind::TimedOut.into())) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.all -= 1;
        if let Some(own @ 2..) = open.by_address.remove(&self.address) {
            open.by_address.insert(self.address, own - 1);
        }
    }
}

impl AsyncRead for Connection {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().watch(context, LONGEST_IDLE, |stream, context| stream.poll_read(context, into))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().watch(context, LONGEST_SILENCE, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.get_mut().watch(context, LONGEST_SILENCE, |stream, context| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_caller_that_stops_reading_is_cut_off_and_its_slot_is_free_again() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let _caller = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let limiter = ConnectionLimiter::new(false, false, true);
        let mut connection = limiter.admit(listener.accept().await.unwrap().0).unwrap();
        let failure = connection.write_all(&vec![0; 64 << 20]).await.unwrap_err();
        assert_eq!(failure.kind(), io::ErrorKind::TimedOut);
        drop(connection);
        assert!(limiter.open.lock().unwrap().by_address.is_empty());
    }
}
