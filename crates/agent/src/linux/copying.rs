//! Copying a node's data folder to another host, over the network.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use api::zone_v1::RelocationOrder;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use transfer::{Destination, Expected, Key, Listener, Route, Sender};

use crate::copying::{CopyError, Incoming, Outgoing, Pass, Progress};
use crate::files::{LocalFiles, run_blocking};
use crate::store::{NodeFolder, Subfolder};

const BYTES_PER_MB: u64 = 1_000_000;

fn key_of(order: &RelocationOrder) -> io::Result<Key> {
    let key = order.key.as_ref().and_then(|key| hex::FromHex::from_hex(&key.0).ok());
    key.ok_or_else(|| io::Error::other("the zone has sent no key for the copy"))
}

struct Sending(Arc<Sender>);

pub(super) fn send(folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
    let bytes_per_second = Some(u64::from(order.mb_per_second) * BYTES_PER_MB);
    let route = Route { name: order.target.clone(), address: order.address, key: key_of(order)?, bytes_per_second };
    Ok(Box::new(Sending(Sender::new(folder.subfolder(Subfolder::Data), route).into())))
}

impl Outgoing for Sending {
    fn pass(&self, pass: Pass) -> LocalBoxFuture<'static, Result<(), CopyError>> {
        let sender = self.0.clone();
        let work = move || if pass == Pass::Final { sender.final_pass() } else { sender.live_pass() };
        async move { run_blocking(&LocalFiles, work).await? }.boxed_local()
    }

    fn progress(&self) -> Progress {
        self.0.progress()
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// The port for copies, which is open only while one is expected.
#[derive(Default)]
pub(super) struct Port(RefCell<Weak<Listener>>);

impl Port {
    pub(super) fn receive(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        let destination = Destination {
            incoming: folder.incoming(),
            arrived: folder.arrived(),
            cache: folder.hashes(),
            most_bytes: order.most_gb.map(crate::bytes),
        };
        Ok(Box::new(self.open(order.address)?.expect(&order.target, &key_of(order)?, destination)?))
    }

    fn open(&self, address: SocketAddr) -> io::Result<Arc<Listener>> {
        let open = self.0.borrow().upgrade().filter(|listener| listener.address().is_ok_and(|own| own == address));
        let taken = |error| {
            io::Error::other(format!("cannot listen on {address}: {error}; free that port, or set relocation.port"))
        };
        let listener = open.map_or_else(|| Listener::bind(address).map_err(taken), Ok)?;
        self.0.replace(Arc::downgrade(&listener));
        Ok(listener)
    }
}

impl Incoming for Expected {
    fn close(&self) -> bool {
        Expected::close(self)
    }
}
