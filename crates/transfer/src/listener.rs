//! Accepting the connections of the transfers that a machine expects.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustls::server::Acceptor;
use rustls::{ServerConfig, StreamOwned};

use crate::blocks::Hashing;
use crate::cache::Cache;
use crate::receiving::{Destination, serve};
use crate::wire::Wire;
use crate::{Key, tls};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// Connections beyond this many are closed at once, so that strangers cannot use up the agent's threads.
const MOST_CONNECTIONS: usize = 32;

struct Transfer {
    config: Arc<ServerConfig>,
    hashing: Hashing,
    destination: Destination,
    /// Whoever writes to the tree holds this lock.
    cache: Mutex<Option<Cache>>,
    /// The latest connection, which ends any earlier one.
    connection: Mutex<Connection>,
}

enum Connection {
    None,
    Open(Arc<TcpStream>),
    Refused,
}

impl Connection {
    fn replace(&mut self, next: Self) {
        if let Self::Open(earlier) = std::mem::replace(self, next) {
            let _ = earlier.shutdown(Shutdown::Both);
        }
    }
}

type Transfers = Mutex<BTreeMap<String, Weak<Transfer>>>;

/// A port that is open until this value and every [`Expected`] of it are dropped.
pub struct Listener {
    socket: Arc<TcpListener>,
    transfers: Arc<Transfers>,
}

/// A transfer is accepted until this value is dropped.
pub struct Expected {
    transfer: Arc<Transfer>,
    _listener: Arc<Listener>,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Arc<Self>> {
        let socket = Arc::new(TcpListener::bind(address)?);
        let transfers = Arc::<Transfers>::default();
        let listener = Self { socket: socket.clone(), transfers: transfers.clone() };
        std::thread::Builder::new().spawn(move || accept_all(&socket, &transfers))?;
        Ok(listener.into())
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub fn expect(self: Arc<Self>, name: &str, key: &Key, destination: Destination) -> io::Result<Expected> {
        let transfer = Arc::new(Transfer {
            config: tls::server(name, key)?,
            hashing: Hashing::new(key),
            destination,
            cache: Mutex::default(),
            connection: Connection::None.into(),
        });
        self.transfers.lock().retain(|_, transfer| transfer.strong_count() > 0);
        self.transfers.lock().insert(tls::server_name(name), Arc::downgrade(&transfer));
        Ok(Expected { transfer, _listener: self })
    }
}

impl Drop for Listener {
    /// This frees the port at once, and ends the thread that waits on it.
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&*self.socket, rustix::net::Shutdown::Both);
    }
}

impl Expected {
    /// Refuses the transfer from now on, and says whether the last write to its tree is over.
    pub fn close(&self) -> bool {
        self.transfer.connection.lock().replace(Connection::Refused);
        !self.transfer.cache.is_locked()
    }
}

impl Drop for Expected {
    fn drop(&mut self) {
        self.close();
    }
}

fn accept_all(socket: &TcpListener, transfers: &Arc<Transfers>) {
    loop {
        match socket.accept() {
            Ok((connection, _)) if Arc::strong_count(transfers) < MOST_CONNECTIONS => {
                let transfers = transfers.clone();
                // The source learns of any failure by the end of its connection.
                let _ = std::thread::Builder::new().spawn(move || drop(receive(connection.into(), &transfers)));
            }
            Err(error) if error.kind() == ErrorKind::InvalidInput => return,
            Ok(_) => {}
            Err(_) => std::thread::sleep(HANDSHAKE_TIMEOUT / 50),
        }
    }
}

fn receive(socket: Arc<TcpStream>, transfers: &Transfers) -> io::Result<()> {
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let mut acceptor = Acceptor::default();
    let accepted = loop {
        if acceptor.read_tls(&mut &*socket)? == 0 {
            return Ok(());
        }
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            break accepted;
        }
    };
    let transfer = accepted.client_hello().server_name().and_then(|name| transfers.lock().get(name)?.upgrade());
    let transfer = transfer.ok_or(ErrorKind::NotFound)?;
    let mut tls = accepted.into_connection(transfer.config.clone()).map_err(|(error, _)| io::Error::other(error))?;
    while tls.is_handshaking() {
        tls.complete_io(&mut &*socket)?;
    }
    socket.set_read_timeout(None)?;
    let is_latest = |connection: &Connection| matches!(connection, Connection::Open(it) if Arc::ptr_eq(it, &socket));
    match &mut *transfer.connection.lock() {
        Connection::Refused => return Ok(()),
        connection => connection.replace(Connection::Open(socket.clone())),
    }
    let mut cache = transfer.cache.lock();
    if !is_latest(&transfer.connection.lock()) {
        return Ok(());
    }
    let mut wire = Wire::new(StreamOwned::new(tls, Buffered::new(&socket)));
    let make_cache = || Cache::new(&transfer.destination.cache, transfer.hashing);
    let outcome = serve(&mut wire, &transfer.destination, &mut cache, make_cache);
    socket.shutdown(Shutdown::Both).and(outcome)
}

/// A socket that is read in large pieces, where TLS alone would make a call for every few kilobytes.
struct Buffered<'a>(io::BufReader<&'a TcpStream>);

impl<'a> Buffered<'a> {
    fn new(socket: &'a TcpStream) -> Self {
        Self(io::BufReader::with_capacity(crate::blocks::PIECE, socket))
    }
}

impl io::Read for Buffered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl io::Write for Buffered<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
