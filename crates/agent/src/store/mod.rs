//! The agent's data folder.
//!
//! ```text
//! identity.json            who this host is, and its secret
//! assignment.json          the last assignment, as far as the agent understood it
//! instance                 which copy of this agent the zone has last accepted
//! images.json              the images that the agent has pulled, and for whom
//! chore.json, chore.log    the host operation that was last begun, and what its command prints
//! nodes/ID/run.json        the run table and the secrets of what was last started
//! nodes/ID/data            the service's own; only a wipe, a drop or a restore changes it
//! nodes/ID/folder.json     the id of the data folder, and whose it is
//! nodes/ID/lease           when the zone last confirmed the node, and when its watchdog kills it
//! nodes/ID/logs            for the service to write its logs in
//! nodes/ID/config, zone    the files of its run table, and the list of its peers
//! nodes/ID/output.log      what it prints
//! archive/                 the logs of nodes that are gone
//! ```

mod adopting;
mod cleanup;
mod disk;
mod external;
mod hosts;
mod identity;
mod node;
mod output;
mod relocating;
mod restoring;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use types::Hostname;

pub(crate) use self::cleanup::clean_up;
pub(crate) use self::disk::{Disk, FileError, is_damage, unless_absent};
pub use self::node::NodeFolder;
pub(crate) use self::node::{ARCHIVE, MissingDisk, Running, Secrets, Size, Subfolder};
pub(crate) use self::relocating::HandOver;
use crate::AgentError;
use crate::files::{Durability, Files, LocalFiles};
use crate::orders::Orders;

const IDENTITY: &str = "identity.json";
const INSTANCE: &str = "instance";
const ASSIGNMENT: &str = "assignment.json";

pub struct Store {
    root: PathBuf,
    pub(crate) disk: Disk,
    /// The lock is held so that no two agents manage the same nodes.
    _lock: Option<File>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub hostname: Hostname,
    pub secret: String,
    /// Whether the zone has accepted the secret.
    pub is_enrolled: bool,
}

impl Identity {
    pub(crate) fn token(&self) -> String {
        format!("{}:{}", self.hostname, self.secret)
    }
}

/// Opens a file that serves only as a lock. It is private, since anyone who can read a file can lock it.
pub(crate) fn open_lock(path: &Path) -> io::Result<File> {
    let lock = File::create(path)?;
    lock.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)).map(|()| lock)
}

impl Store {
    /// The folder is never made here, since its absence may be that of a disk.
    pub fn open(root: &Path) -> Result<Self, AgentError> {
        let root =
            fs::canonicalize(root).ok().filter(|it| it.is_dir()).ok_or_else(|| AgentError::NoFolder(root.into()))?;
        let path = root.join("lock");
        let lock = open_lock(&path).map_err(|cause| AgentError::File { path: path.clone(), cause })?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { _lock: Some(lock), ..Self::unlocked(root) }),
            Err(fs::TryLockError::WouldBlock) => Err(AgentError::InUse(root)),
            Err(fs::TryLockError::Error(cause)) => Err(AgentError::File { path, cause }),
        }
    }

    /// A folder of this machine that an agent may be using.
    pub(crate) fn unlocked(root: PathBuf) -> Self {
        Self::on(Arc::new(LocalFiles), root)
    }

    /// A folder among other files than this machine's.
    pub fn on(files: Arc<dyn Files>, root: PathBuf) -> Self {
        Self { root, disk: Disk(files), _lock: None }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn error(&self, cause: io::Error) -> AgentError {
        AgentError::File { path: self.root.clone(), cause }
    }

    pub fn identity(&self) -> Result<Option<Identity>, AgentError> {
        self.disk.read_json(&self.root.join(IDENTITY)).map_err(AgentError::Identity)
    }

    pub fn save_identity(&self, identity: &Identity) -> Result<(), AgentError> {
        self.disk.save_json(&self.root.join(IDENTITY), identity).map_err(|cause| self.error(cause))
    }

    /// An id that differs for a copy of this folder or of this machine, and after the machine has started again.
    pub(crate) fn instance(&self) -> Result<String, AgentError> {
        let folder = self.disk.metadata(&self.root).map_err(|cause| self.error(cause))?;
        let boot = self.disk.boot_id().map_err(|cause| self.error(cause))?;
        Ok(hex::encode(Sha256::digest(format!("{boot} {} {}", folder.device, folder.inode))).chars().take(20).collect())
    }

    /// Whether the zone has ever let this instance speak for the host, so that the services here are its own.
    pub(crate) fn has_accepted(&self, instance: &str) -> bool {
        self.disk.has(&self.root.join(INSTANCE), instance.as_bytes())
    }

    pub(crate) fn note_accepted(&self, instance: &str) -> io::Result<()> {
        self.disk.put(&self.root.join(INSTANCE), instance.as_bytes(), 0o600, Durability::Cached)
    }

    /// The last orders, which an agent of an earlier release may have stored.
    pub(crate) fn orders(&self) -> Option<Orders> {
        let stored = self.disk.read_json(&self.root.join(ASSIGNMENT));
        let stored = stored.inspect_err(|error| tracing::warn!(%error, "the zone will send the assignment again"));
        Some(Orders::decode(stored.ok()??, &[]))
    }

    /// The secrets are left out, since stored orders start only what has run before. If the orders cannot be saved, the
    /// older ones are deleted, so that no node is ever started by orders that the agent knows to be out of date.
    pub(crate) fn save_orders(&self, orders: &Orders) -> io::Result<()> {
        let path = self.root.join(ASSIGNMENT);
        let mut assignment = orders.assignment.clone();
        for node in &mut assignment.nodes {
            node.secrets.clear();
            node.relocation = None;
        }
        self.disk.save_json(&path, &assignment).inspect_err(|_| drop(self.disk.delete(&path)))
    }

    pub(crate) fn node(&self, id: &str) -> NodeFolder {
        NodeFolder::new(&self.disk, &self.root, id)
    }

    /// The folders that belong to none of the nodes with these ids.
    pub(crate) fn strays<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Vec<NodeFolder> {
        let listed = Vec::from_iter(ids.into_iter().map(|id| self.node(id)));
        self.nodes().into_iter().filter(|folder| !listed.contains(folder)).collect()
    }

    pub(crate) fn nodes(&self) -> Vec<NodeFolder> {
        NodeFolder::all(&self.disk, &self.root)
    }
}
