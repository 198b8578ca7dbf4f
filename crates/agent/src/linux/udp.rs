//! The UDP port on which agents probe each other.

use std::io;
use std::net::SocketAddr;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::net::UdpSocket;

use crate::platform::Datagrams;

const LARGEST_DATAGRAM: usize = 1400;

pub(super) struct Udp {
    receiver: UdpSocket,
    /// The runtime's socket refuses to send until it has been polled once, so sending goes past it.
    sender: std::net::UdpSocket,
}

impl Udp {
    pub(super) fn bind(address: SocketAddr) -> io::Result<Self> {
        let sender = std::net::UdpSocket::bind(address)?;
        sender.set_nonblocking(true)?;
        Ok(Self { receiver: UdpSocket::from_std(sender.try_clone()?)?, sender })
    }
}

impl Datagrams for Udp {
    fn send(&self, to: SocketAddr, datagram: &[u8]) {
        let _ = self.sender.send_to(datagram, to);
    }

    fn receive(&self) -> LocalBoxFuture<'_, io::Result<(Vec<u8>, SocketAddr)>> {
        let receive = async {
            let mut datagram = Vec::with_capacity(LARGEST_DATAGRAM);
            self.receiver.recv_buf_from(&mut datagram).await.map(|(_, source)| (datagram, source))
        };
        receive.boxed_local()
    }
}
