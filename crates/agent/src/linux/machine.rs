//! A real machine, as the agent's logic sees it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, RelocationOrder};
use rustix::time::{ClockId, clock_gettime};
use tokio::process::Command;
use tokio::sync::{Mutex, Notify};
use types::{Isolation, Version};

use super::copying::{self, Port};
use super::firewall::Firewall;
use super::quota::Quotas;
use crate::Store;
use crate::command::{self, CommandError, CommandResult};
use crate::copying::{Incoming, Outgoing};
use crate::platform::{Datagrams, Platform, Protection};
use crate::runtime::Runtimes;
use crate::server::HttpServer;
use crate::store::{NodeFolder, open_lock};

/// A node's watchdog holds the lock of this file, which it has as its standard input.
const WATCHDOG_LOCK: &str = "watchdog.lock";

pub(super) struct Linux {
    pub(super) store: Rc<Store>,
    pub(super) runtime: Runtimes,
    pub(super) server: HttpServer,
    pub(super) docker_socket: PathBuf,
    pub(super) port: Port,
    pub(super) quotas: Option<Quotas>,
    pub(super) firewall: Mutex<Firewall>,
    /// Whether the firewall is for all nodes, and not only for those that require it.
    pub(super) guards_all: bool,
    pub(super) firewall_state: RefCell<Option<FirewallState>>,
    pub(super) has_container_network: bool,
    /// This is notified when a container may have been started, or a socket has come or gone.
    pub(super) firewall_due: Notify,
    pub(super) protection_changed: Notify,
}

/// The outcome of the last try to apply the firewall's rules.
pub(super) struct FirewallState {
    guarded: BTreeSet<String>,
    failure: Option<String>,
}

pub(super) fn since_boot() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}

fn shell(line: &str, wanted: Option<&Version>) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]).envs(wanted.map(|version| ("WANTED_VERSION", version.to_string())));
    command
}

impl Linux {
    /// Applies the firewall's rules. `from_scratch` also applies unchanged rules.
    pub(super) async fn enforce_firewall(
        &self,
        nodes: impl FnOnce() -> Vec<AssignedNode>,
        from_scratch: bool,
    ) -> Result<(), CommandError> {
        let mut firewall = self.firewall.lock().await;
        if from_scratch {
            *firewall = Firewall::default();
        }
        let nodes = nodes();
        let outcome = if self.guards_all || nodes.iter().any(|node| node.acl.is_some()) {
            firewall.enforce(&self.store, &self.runtime, &nodes).await
        } else {
            *firewall = Firewall::default();
            super::firewall::remove(&self.store, &self.runtime).await
        };
        let failure = outcome.as_ref().err().map(ToString::to_string);
        self.firewall_state.replace(Some(FirewallState { guarded: firewall.guarded.clone(), failure }));
        self.protection_changed.notify_one();
        outcome
    }
}

impl Platform for Linux {
    type Runtime = Runtimes;
    type Server = HttpServer;

    fn runtime(&self) -> &Runtimes {
        &self.runtime
    }

    fn server(&self) -> &HttpServer {
        &self.server
    }

    fn since_boot(&self) -> Duration {
        since_boot()
    }

    fn start_watchdog(&self, folder: &NodeFolder) -> io::Result<()> {
        let lock = open_lock(&folder.file(WATCHDOG_LOCK))?;
        match lock.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => return Ok(()),
            outcome => outcome?,
        }
        // This path leads to the agent's own program even after an upgrade has replaced the file.
        let mut watchdog = Command::new("/proc/self/exe");
        watchdog.arg0("noderepo").arg("agent").arg("--data").arg(self.store.root());
        watchdog.arg("--docker-socket").arg(&self.docker_socket).arg(format!("--watchdog={}", folder.name()));
        watchdog.env_clear().current_dir(folder.path()).process_group(0);
        watchdog.stdin(lock).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
    }

    fn send_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
        copying::send(folder, order)
    }

    fn receive_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        self.port.receive(folder, order)
    }

    fn open_datagrams(&self, address: std::net::SocketAddr) -> io::Result<Rc<dyn Datagrams>> {
        Ok(Rc::new(super::udp::Udp::bind(address)?))
    }

    fn wants_acls(&self) -> bool {
        self.guards_all
    }

    fn firewall_gap(&self, node: &AssignedNode) -> Option<String> {
        if self.has_container_network
            && node.has_own_address
            && node.run.as_ref().is_some_and(|run| run.image.is_some())
        {
            return Some("a container on a network of its own gets its rules only once it runs".into());
        }
        let state = self.firewall_state.borrow();
        let is_guarded = state.as_ref().is_some_and(|state| state.guarded.contains(&node.member.id));
        (!is_guarded).then(|| state.as_ref().and_then(|it| it.failure.clone()).unwrap_or("it has no rules yet".into()))
    }

    /// The host's table must be in force before a node starts. A container's own table follows its start.
    async fn protect(&self, nodes: &[AssignedNode]) {
        self.runtime.separate(nodes, false).await;
        let _ = self.enforce_firewall(|| nodes.to_vec(), false).await;
        // The firewall's own loop reports a failure, and tries again.
        self.firewall_due.notify_one();
    }

    fn note_started(&self) {
        self.firewall_due.notify_one();
    }

    fn protection(&self) -> Protection {
        Protection {
            has_container_network: self.has_container_network,
            has_firewall: match self.guards_all {
                true => self.firewall_state.borrow().as_ref().map(|state| state.failure.is_none()),
                false => Some(false),
            },
            lacks: self.runtime.lacks().chain(self.quotas.is_none().then_some(Isolation::DiskQuota)).collect(),
        }
    }

    async fn protection_changed(&self) {
        self.protection_changed.notified().await;
    }

    async fn query(&self, line: &str) -> CommandResult {
        command::run_on_host(shell(line, None), "").await
    }

    async fn run_detached(&self, line: &str, wanted: Option<&Version>, log: &Path) -> CommandResult {
        command::run_detached(shell(line, wanted), log).await
    }

    async fn await_detached(&self, log: &Path) {
        command::await_detached(log).await;
    }
}
