//! The agent's data folder.
//!
//! ```text
//! identity.json            who this host is, and its secret
//! assignment.json          the last assignment, as far as the agent understood it
//! instance                 which copy of this agent the zone has last accepted
//! leases.json              when the zone last confirmed each node that has a lease
//! chore.json, chore.log    the host operation that was last begun, and what its command prints
//! nodes/ID/run.json        the run table and the secrets of what was last started
//! nodes/ID/data            the service's own; only a wipe, a drop or a restore changes it
//! nodes/ID/folder.json     the id of the data folder, and whose it is
//! nodes/ID/logs            for the service to write its logs in
//! nodes/ID/config, zone    the files of its run table, and the list of its peers
//! nodes/ID/output.log      what it prints
//! archive/                 the logs of nodes that are gone
//! ```

mod cleanup;
mod external;
mod identity;
mod node;

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use types::Hostname;

pub(crate) use self::cleanup::clean_up;
pub(crate) use self::node::{MissingDisk, NodeFolder, Running, Secrets, Subfolder};
use crate::AgentError;
use crate::orders::Orders;

const IDENTITY: &str = "identity.json";
const INSTANCE: &str = "instance";
const ASSIGNMENT: &str = "assignment.json";

pub struct Store {
    root: PathBuf,
    /// The lock is held so that no two agents manage the same nodes.
    _lock: File,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub hostname: Hostname,
    pub(crate) secret: String,
    /// Whether the zone has accepted the secret.
    pub is_enrolled: bool,
}

impl Identity {
    pub(crate) fn token(&self) -> String {
        format!("{}:{}", self.hostname, self.secret)
    }
}

impl Store {
    /// The folder is never made here, since its absence may be that of a disk.
    pub fn open(root: &Path) -> Result<Self, AgentError> {
        let root =
            fs::canonicalize(root).ok().filter(|it| it.is_dir()).ok_or_else(|| AgentError::NoFolder(root.into()))?;
        let path = root.join("lock");
        let lock = File::create(&path).map_err(|cause| AgentError::File { path: path.clone(), cause })?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root, _lock: lock }),
            Err(fs::TryLockError::WouldBlock) => Err(AgentError::InUse(root)),
            Err(fs::TryLockError::Error(cause)) => Err(AgentError::File { path, cause }),
        }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn error(&self, cause: io::Error) -> AgentError {
        AgentError::File { path: self.root.clone(), cause }
    }

    pub fn identity(&self) -> Result<Option<Identity>, AgentError> {
        let path = self.root.join(IDENTITY);
        read_json(&path).map_err(|cause| AgentError::File { path, cause })
    }

    pub(crate) fn save_identity(&self, identity: &Identity) -> Result<(), AgentError> {
        let path = self.root.join(IDENTITY);
        write_json(&path, identity).map_err(|cause| AgentError::File { path, cause })
    }

    /// An id that differs for a copy of this folder or of this machine, and after the machine has started again.
    pub(crate) fn instance(&self) -> Result<String, AgentError> {
        let folder = fs::metadata(&self.root).map_err(|cause| self.error(cause))?;
        let boot = boot_id().map_err(|cause| self.error(cause))?;
        Ok(hex::encode(Sha256::digest(format!("{boot} {} {}", folder.dev(), folder.ino()))).chars().take(20).collect())
    }

    /// Whether the zone has ever let this instance speak for the host, so that the services here are its own.
    pub(crate) fn has_accepted(&self, instance: &str) -> bool {
        fs::read(self.root.join(INSTANCE)).is_ok_and(|accepted| accepted == instance.as_bytes())
    }

    pub(crate) fn note_accepted(&self, instance: &str) -> io::Result<()> {
        write(&self.root.join(INSTANCE), instance.as_bytes())
    }

    /// The last orders, which an agent of an earlier release may have stored.
    pub(crate) fn orders(&self) -> Option<Orders> {
        Some(Orders::decode(read_json(&self.root.join(ASSIGNMENT)).ok()??, &[]))
    }

    /// The secrets are left out, since nothing is started by stored orders.
    pub(crate) fn save_orders(&self, orders: &Orders) -> io::Result<()> {
        let mut assignment = orders.assignment.clone();
        assignment.nodes.iter_mut().for_each(|node| node.secrets.clear());
        write_json(&self.root.join(ASSIGNMENT), &assignment)
    }

    pub(crate) fn node(&self, id: &str) -> NodeFolder {
        NodeFolder::new(&self.root, id)
    }

    /// The folders that belong to none of the nodes with these ids.
    pub(crate) fn strays<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> Vec<NodeFolder> {
        let listed = Vec::from_iter(ids.into_iter().map(|id| self.node(id)));
        self.nodes().into_iter().filter(|folder| !listed.contains(folder)).collect()
    }

    pub(crate) fn nodes(&self) -> Vec<NodeFolder> {
        NodeFolder::all(&self.root)
    }
}

/// An id that changes whenever the machine starts.
pub(crate) fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").map(|id| id.trim().into())
}

pub(crate) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    unless_absent(fs::read(path))?.map(|bytes| Ok(serde_json::from_slice(&bytes)?)).transpose()
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write(path, &serde_json::to_vec_pretty(value)?)
}

/// Replaces a file atomically, unless it has these contents already. Only the agent's user may read the file.
pub(crate) fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    write_with_mode(path, contents, 0o600)
}

fn write_with_mode(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
