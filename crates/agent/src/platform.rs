//! What the agent's logic needs of the machine that it runs on. `linux` has the real machine, and the simulator has its
//! own.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, RelocationOrder};
use futures_util::future::LocalBoxFuture;
use types::{Isolation, Version};

use crate::command::CommandResult;
use crate::copying::{Incoming, Outgoing};
use crate::runtime::Runtime;
use crate::server::Server;
use crate::store::NodeFolder;

/// What the agent does on this host to keep nodes apart.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Protection {
    pub has_container_network: bool,
    /// Whether the firewall is in force. That is not known until its rules have first been applied.
    pub has_firewall: Option<bool>,
    pub lacks: Vec<Isolation>,
}

/// A port for datagrams, which is open until this value is dropped.
pub trait Datagrams {
    /// A datagram that cannot be sent at once is lost.
    fn send(&self, to: SocketAddr, datagram: &[u8]);

    /// Waits for a datagram, and gives its source too.
    fn receive(&self) -> LocalBoxFuture<'_, io::Result<(Vec<u8>, SocketAddr)>>;
}

#[expect(async_fn_in_trait, reason = "an agent runs on one thread")]
pub trait Platform: 'static {
    type Runtime: Runtime;
    type Server: Server;

    fn runtime(&self) -> &Self::Runtime;

    fn server(&self) -> &Self::Server;

    /// The time since the machine started, on a clock that goes on while the machine is suspended.
    fn since_boot(&self) -> Duration;

    /// Sees to it that [`crate::guard_lease`] runs for a node, in a process that outlives the agent.
    fn start_watchdog(&self, folder: &NodeFolder) -> io::Result<()>;

    fn send_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>>;

    /// Takes a copy into [`NodeFolder::incoming`], which is [`NodeFolder::arrived`] while it is verified.
    fn receive_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>>;

    fn open_datagrams(&self, address: SocketAddr) -> io::Result<Rc<dyn Datagrams>>;

    /// Whether the rules of [`Self::protect`] need each node's access control list.
    fn wants_acls(&self) -> bool;

    /// Why the firewall has no rules for a node, if it has none.
    fn firewall_gap(&self, node: &AssignedNode) -> Option<String>;

    /// Puts in force the network rules that must hold before any of these nodes starts.
    async fn protect(&self, nodes: &[AssignedNode]);

    /// Tells the rules that a service with a network of its own may have been started.
    fn note_started(&self);

    fn protection(&self) -> Protection;

    /// Waits until [`Self::protection`] may have changed.
    async fn protection_changed(&self);

    /// Runs a line for `sh` that only prints something.
    async fn query(&self, line: &str) -> CommandResult;

    /// Runs a line for `sh` that must be able to outlive the agent, and keeps what it prints in `log` meanwhile.
    async fn run_detached(&self, line: &str, wanted: Option<&Version>, log: &Path) -> CommandResult;

    /// Waits for the line that an earlier agent has left running, if there is one.
    async fn await_detached(&self, log: &Path);
}
