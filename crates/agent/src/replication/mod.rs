//! A node's part in the elections of a cluster that has a `primary` table.
//!
//! Each such node has a [`Member`], whose task is apart from the node's supervisor. It goes by the term that it has
//! stored, and so works while no server is in reach. It probes the primary, keeps or grants the lease, and runs the hooks
//! that give the service its role.

mod datagrams;
mod duty;
mod hooks;
mod member;
mod probing;
mod state;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;

use tokio::sync::watch;

use self::datagrams::Port;
pub(crate) use self::member::{Member, StartPermit};
pub(crate) use self::state::Gap;
use crate::platform::{Datagrams, Platform};

/// The members on this host, by their nodes' ids, and the port that they share.
pub(crate) struct Members<P> {
    all: RefCell<BTreeMap<String, Rc<Member<P>>>>,
    address: watch::Sender<Option<SocketAddr>>,
    pub(crate) port: Rc<Port>,
}

impl<P: Platform> Members<P> {
    pub(crate) fn new() -> Self {
        Self { all: RefCell::default(), address: watch::Sender::new(None), port: Rc::default() }
    }

    pub(crate) fn get(&self, id: &str) -> Option<Rc<Member<P>>> {
        self.all.borrow().get(id).cloned()
    }

    pub(crate) fn insert(&self, id: &str, member: Rc<Member<P>>, address: SocketAddr) {
        self.all.borrow_mut().insert(id.into(), member);
        self.address.send_if_modified(|own| own.replace(address) != Some(address));
    }

    pub(crate) fn remove(&self, id: &str) {
        self.all.borrow_mut().remove(id);
        self.address.send_if_modified(|own| self.all.borrow().is_empty() && own.take().is_some());
    }

    /// Keeps the port open while there are members, and passes each datagram to its member. Returns if that fails.
    pub(crate) async fn listen(&self, platform: &P, on_open: impl Fn()) -> io::Error {
        let mut addresses = self.address.subscribe();
        loop {
            let address = *addresses.borrow_and_update();
            let serve = async {
                let Some(address) = address else {
                    on_open();
                    return pending().await;
                };
                let taken = |error| {
                    io::Error::other(format!(
                        "its agent cannot listen for probes on {address} (UDP): {error}; free that port, or set relocation.port"
                    ))
                };
                match platform.open_datagrams(address).map_err(taken) {
                    Ok(port) => {
                        on_open();
                        self.serve(port).await
                    }
                    Err(error) => error,
                }
            };
            tokio::select! {
                biased;
                _ = addresses.changed() => {}
                error = serve => return error,
            }
        }
    }

    async fn serve(&self, port: Rc<dyn Datagrams>) -> io::Error {
        self.port.set(&port);
        loop {
            let (datagram, source) = match port.receive().await {
                Ok(received) => received,
                Err(error) => return error,
            };
            if let Some(member) = datagrams::addressee(&datagram).and_then(|id| self.get(&id)) {
                member.receive(&datagram, source);
            }
        }
    }
}
