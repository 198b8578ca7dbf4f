//! All the hosts of a drill.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::rc::Rc;

use tokio::sync::{RwLock, RwLockReadGuard};
use types::Hostname;

use crate::disk::Disk;
use crate::host::{Host, Setup};
use crate::network::Network;

pub struct Site {
    folder: PathBuf,
    setup: Rc<Setup>,
    network: Network,
    has_disks: bool,
    /// The number of hosts that there have been. No address is used twice.
    made: u8,
    pub(crate) hosts: Hosts,
    /// The folder that gets each host's logs when the host is removed.
    pub logs: Option<PathBuf>,
}

/// The hosts that there are now, which the faults and the load share. The load passes over a host that is locked.
#[derive(Clone, Default)]
pub(crate) struct Hosts(Rc<std::cell::RefCell<BTreeMap<Hostname, Rc<RwLock<Host>>>>>);

impl Hosts {
    pub(crate) fn get(&self, name: &Hostname) -> io::Result<Rc<RwLock<Host>>> {
        self.0.borrow().get(name).cloned().ok_or_else(|| io::Error::other(format!("{name} is gone")))
    }

    /// Looks at a host, unless it is gone or is being switched on or off.
    pub(crate) fn peek<T>(&self, name: &Hostname, look: impl FnOnce(RwLockReadGuard<Host>) -> Option<T>) -> Option<T> {
        look(self.get(name).ok()?.try_read().ok()?)
    }

    pub(crate) fn names(&self) -> Vec<Hostname> {
        self.0.borrow().keys().cloned().collect()
    }
}

impl Site {
    /// `program` is the `noderepo` binary. The agents enrol at `server` with `token`.
    pub async fn new(folder: PathBuf, program: PathBuf, server: SocketAddr, token: String, network: Network) -> Self {
        let has_disks = matches!(network, Network::Bridged { .. }) && Disk::works_in(&folder.join("trial")).await;
        Self {
            folder,
            setup: Setup { program, server, token }.into(),
            network,
            has_disks,
            made: 0,
            logs: None,
            hosts: Hosts::default(),
        }
    }

    pub(crate) fn can_cut_off(&self) -> bool {
        matches!(self.network, Network::Bridged { .. })
    }

    pub(crate) fn loses_unsynced_data(&self) -> bool {
        self.has_disks
    }

    pub(crate) async fn add_host(&mut self) -> io::Result<()> {
        self.made = self.made.checked_add(1).filter(|&number| number < 254).ok_or(io::ErrorKind::AddrNotAvailable)?;
        let name: Hostname = format!("h{}", self.made).parse().map_err(io::Error::other)?;
        let folder = self.folder.join(name.as_str());
        std::fs::create_dir(&folder)?;
        let socket = self.network.connect(self.made).await?;
        let disk = if self.has_disks { Some(Disk::new(&folder).await?) } else { None };
        let mut host = Host::new(name.clone(), self.setup.clone(), folder, socket, disk);
        let started = host.start_agent();
        self.hosts.0.borrow_mut().insert(name, Rc::new(host.into()));
        started
    }

    pub(crate) async fn remove_host(&mut self, name: &Hostname) -> io::Result<()> {
        let host = self.hosts.0.borrow_mut().remove(name).and_then(Rc::into_inner);
        host.ok_or(io::ErrorKind::ResourceBusy)?.into_inner().remove(self.logs.as_deref()).await
    }

    /// Removes every host that can be removed.
    pub async fn clear(&mut self) {
        for name in self.hosts.names() {
            let _ = self.remove_host(&name).await;
        }
    }
}
