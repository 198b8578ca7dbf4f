//! A link to a server that can be cut.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Passes connections on to the server, while it is not cut.
pub(crate) struct Relay {
    pub(crate) address: String,
    /// None while it is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Relay {
    pub(crate) fn to(server: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), connections: connections.clone() };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut connections = connections.lock().unwrap();
                let Some((open, far)) = connections.as_mut().zip(TcpStream::connect(&server).ok()) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let mut from = from.try_clone().unwrap();
                    let mut to = to.try_clone().unwrap();
                    std::thread::spawn(move || io::copy(&mut from, &mut to));
                }
                open.push(near);
            }
        });
        relay
    }

    pub(crate) fn cut(&self) {
        self.connections.lock().unwrap().take().unwrap().iter().for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }

    pub(crate) fn heal(&self) {
        *self.connections.lock().unwrap() = Some(Vec::new());
    }
}
