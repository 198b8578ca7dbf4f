//! The hosts' addresses, and their cables.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Stdio;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::programs::{command, run};

pub enum Network {
    /// Every host has a network namespace, and a cable to a bridge in the drill's own namespace.
    Bridged { has_loopback_addresses: bool },
    /// The hosts have the addresses 127.A.B.1 and up. A and B are random, so that two drills do not collide.
    Loopback([u8; 2]),
}

/// A host's place in the network.
pub(crate) struct Socket {
    pub(crate) address: Ipv4Addr,
    /// The process that keeps the host's namespace, until its standard input is closed.
    shell: Option<Child>,
}

async fn ip(mut ip: Command, arguments: &str) -> io::Result<()> {
    run(ip.args(arguments.split(' '))).await
}

impl Network {
    /// Gives a namespace's one interface its address. Linux carries loopback addresses over a cable only when told to.
    async fn configure(&self, inside: impl Fn(&str) -> Command, device: &str, address: Ipv4Addr) -> io::Result<()> {
        ip(inside("ip"), "link set lo up").await?;
        if address.is_loopback() {
            run(inside("sh").args(["-c", "echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet"])).await?;
            ip(inside("ip"), "address delete 127.0.0.1/8 dev lo").await?;
            ip(inside("ip"), "address add 127.0.0.1/32 dev lo").await?;
        }
        ip(inside("ip"), &format!("address add {address}/24 dev {device} scope link")).await?;
        ip(inside("ip"), &format!("link set {device} up")).await
    }

    /// A bridge is made only in a namespace that has nothing else.
    pub async fn new(is_in_namespace: bool, has_loopback_addresses: bool) -> io::Result<Self> {
        if !is_in_namespace {
            return Ok(Self::Loopback([fastrand::u8(1..255), fastrand::u8(..)]));
        }
        if !procfs::net::route().map_err(io::Error::other)?.is_empty() {
            return Err(io::Error::other("this is no new network namespace; leave out --in-namespaces"));
        }
        let network = Self::Bridged { has_loopback_addresses };
        // A bridge would otherwise take the lowest MAC address of its cables, and so lose the hosts that knew the last one.
        ip(command("ip"), "link add hosts address 02:00:00:00:00:01 type bridge").await?;
        network.configure(|program| command(program), "hosts", network.server()).await.map(|()| network)
    }

    fn address(&self, number: u8) -> Ipv4Addr {
        match *self {
            Self::Bridged { has_loopback_addresses: true } => Ipv4Addr::new(127, 99, 0, number),
            Self::Bridged { .. } => Ipv4Addr::new(10, 99, 0, number),
            Self::Loopback([a, b]) => Ipv4Addr::new(127, a, b, number),
        }
    }

    pub fn server(&self) -> Ipv4Addr {
        self.address(254)
    }

    pub(crate) async fn connect(&self, number: u8) -> io::Result<Socket> {
        let address = self.address(number);
        let Self::Bridged { .. } = self else { return Ok(Socket { address, shell: None }) };
        let mut shell = command("unshare");
        let mut shell = shell
            .args(["--net", "sh", "-c", "echo; read -r _"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        shell.stdout.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.read_u8().await?;
        let cable =
            format!("link add cable{number} up type veth peer name eth0 netns {}", shell.id().unwrap_or_default());
        ip(command("ip"), &cable).await?;
        let socket = Socket { address, shell: Some(shell) };
        self.configure(|program| socket.command(Path::new(program)), "eth0", address).await?;
        socket.set_plugged(true).await.map(|()| socket)
    }
}

impl Socket {
    /// A program that is to run in the host's namespace.
    pub(crate) fn command(&self, program: &Path) -> Command {
        let Some(shell) = self.shell.as_ref().and_then(Child::id) else { return command(program) };
        let mut inside = command("nsenter");
        inside.args(["--net", "--target", &shell.to_string()]).arg(program);
        inside
    }

    /// A host that is unplugged loses all that it sends and is sent, and neither side is told.
    pub(crate) async fn set_plugged(&self, is_plugged: bool) -> io::Result<()> {
        let [.., number] = self.address.octets();
        let arguments = format!("link set cable{number} {}", if is_plugged { "master hosts" } else { "nomaster" });
        if self.shell.is_some() { ip(command("ip"), &arguments).await } else { Ok(()) }
    }
}
