//! The sockets that listen on this host, and the processes that hold them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};

use procfs::FromReadSI;
use procfs::net::{TcpNetEntries, UdpState, udp, udp6};
use procfs::process::{FDTarget, Process};

/// The state that the kernel's table gives to a TCP socket that listens.
const LISTENING: &str = "0A";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Protocol {
    Tcp,
    Udp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Listener {
    pub(super) protocol: Protocol,
    pub(super) address: IpAddr,
    pub(super) port: u16,
    pub(super) inode: u64,
}

pub(super) fn listeners() -> BTreeSet<Listener> {
    let listener = |protocol, at: SocketAddr, inode| Listener {
        protocol,
        address: at.ip().to_canonical(),
        port: at.port(),
        inode,
    };
    let tcp = ["tcp", "tcp6"].into_iter().filter_map(tcp_listeners).flat_map(|table| table.0);
    let udp = [udp(), udp6()].into_iter().flatten().flatten().filter(|socket| socket.state == UdpState::Close);
    let tcp = tcp.map(|socket| listener(Protocol::Tcp, socket.local_address, socket.inode));
    tcp.chain(udp.map(|socket| listener(Protocol::Udp, socket.local_address, socket.inode))).collect()
}

/// A table of TCP sockets has its listeners first. The rest is not read, since it may have very many connections.
fn tcp_listeners(table: &str) -> Option<TcpNetEntries> {
    let rows = BufReader::new(File::open(format!("/proc/self/net/{table}")).ok()?).lines().map_while(Result::ok);
    let head = rows.take_while(|row| matches!(row.split_whitespace().nth(3), Some("st" | LISTENING)));
    TcpNetEntries::from_read(Vec::from_iter(head).join("\n").as_bytes(), procfs::current_system_info()).ok()
}

/// The inodes of the sockets that a process has open.
pub(super) fn held_by(pid: i32) -> impl Iterator<Item = u64> {
    let files = Process::new(pid).and_then(|process| process.fd()).into_iter().flatten().flatten();
    files.filter_map(|file| if let FDTarget::Socket(inode) = file.target { Some(inode) } else { None })
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};

    use super::*;

    #[test]
    fn the_sockets_of_a_process_are_found_with_their_addresses() {
        let tcp = TcpListener::bind("127.0.0.2:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.3:0").unwrap();
        let held = BTreeSet::from_iter(held_by(std::process::id().cast_signed()));
        let own = listeners().into_iter().filter(|it| held.contains(&it.inode));
        let own = Vec::from_iter(own.map(|it| (it.protocol, (it.address, it.port).into())));
        assert!(own.contains(&(Protocol::Tcp, tcp.local_addr().unwrap())), "{own:?}");
        assert!(own.contains(&(Protocol::Udp, udp.local_addr().unwrap())), "{own:?}");
    }
}
