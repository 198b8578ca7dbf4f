//! The agent's data folder.
//!
//! ```text
//! identity.json            who this host is, and its secret
//! assignment.json          what it was last told; touched whenever it is heard
//! nodes/ID/data            the service's own; nothing but a wipe or a drop enters it
//! nodes/ID/logs, config    its output, and the files made for it
//! archive/                 the logs of nodes that are gone
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use api::zone_v1::Assignment;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use terms::Hostname;

use crate::AgentError;

const IDENTITY: &str = "identity.json";
const ASSIGNMENT: &str = "assignment.json";

pub struct Store {
    root: PathBuf,
    /// Held, so that no two agents keep the same nodes.
    _lock: File,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub hostname: Hostname,
    pub(crate) secret: String,
    /// The zone has taken the secret.
    pub is_enrolled: bool,
}

#[derive(Clone)]
pub(crate) struct NodeFolder {
    agent: PathBuf,
    own: PathBuf,
}

impl Store {
    /// The folder is never made here, since its absence may be that of a disk.
    pub fn open(root: &Path) -> Result<Self, AgentError> {
        let root =
            fs::canonicalize(root).ok().filter(|it| it.is_dir()).ok_or_else(|| AgentError::NoFolder(root.into()))?;
        let path = root.join("lock");
        let lock = File::create(&path).map_err(|cause| AgentError::File { path, cause })?;
        lock.try_lock().map_err(|_| AgentError::InUse(root.clone()))?;
        Ok(Self { root, _lock: lock })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub fn identity(&self) -> Result<Option<Identity>, AgentError> {
        let path = self.root.join(IDENTITY);
        read_json(&path).map_err(|cause| AgentError::File { path, cause })
    }

    pub(crate) fn keep_identity(&self, identity: &Identity) -> Result<(), AgentError> {
        let path = self.root.join(IDENTITY);
        write_json(&path, identity).map_err(|cause| AgentError::File { path, cause })
    }

    /// What it was last told, and when the zone last heard from it.
    pub(crate) fn assignment(&self) -> Option<(Assignment, SystemTime)> {
        let path = self.root.join(ASSIGNMENT);
        read_json(&path).ok()?.zip(fs::metadata(path).and_then(|file| file.modified()).ok())
    }

    pub(crate) fn keep_assignment(&self, assignment: &Assignment, heard_at: SystemTime) -> io::Result<()> {
        write_json(&self.root.join(ASSIGNMENT), assignment).and_then(|()| self.note_heard(heard_at))
    }

    pub(crate) fn note_heard(&self, at: SystemTime) -> io::Result<()> {
        File::open(self.root.join(ASSIGNMENT))?.set_modified(at)
    }

    /// An operator can give a node any id, so one that is not plain is spelt in hexadecimal.
    pub(crate) fn node(&self, id: &str) -> NodeFolder {
        let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let name = if is_plain { id.into() } else { format!("_{}", hex::encode(id)) };
        NodeFolder { agent: self.root.clone(), own: self.root.join("nodes").join(name) }
    }

    pub(crate) fn nodes(&self) -> Vec<NodeFolder> {
        let entries = fs::read_dir(self.root.join("nodes")).into_iter().flatten().flatten();
        entries.map(|entry| NodeFolder { agent: self.root.clone(), own: entry.path() }).collect()
    }
}

impl NodeFolder {
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.own.join(name)
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.file("data")
    }

    pub(crate) fn logs(&self) -> PathBuf {
        self.file("logs")
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.file("config")
    }

    pub(crate) fn output(&self) -> PathBuf {
        self.logs().join("output.log")
    }

    /// A disk that has gone leaves an empty folder, in which a service would start as if it had never had data.
    fn check_disk(&self) -> io::Result<()> {
        match self.agent.join(IDENTITY).exists() {
            true => Ok(()),
            false => Err(io::Error::other(format!("the disk of {} is missing", self.agent.display()))),
        }
    }

    pub(crate) fn make(&self) -> io::Result<()> {
        self.check_disk()?;
        [self.data(), self.logs(), self.config()].into_iter().try_for_each(fs::create_dir_all)
    }

    pub(crate) fn drop_data(&self) -> io::Result<()> {
        self.check_disk()?;
        unless_absent(fs::remove_dir_all(self.data())).map(drop)
    }

    /// Keeps the logs, and deletes all else.
    pub(crate) fn wipe(&self, hostname: &Hostname) -> io::Result<()> {
        self.check_disk()?;
        let archive = self.agent.join("archive");
        fs::create_dir_all(&archive)?;
        let name = format!("{hostname:.200}_{}", jiff::Timestamp::now().strftime("%Y%m%d%H%M%S"));
        unless_absent(fs::rename(self.logs(), archive.join(name)))?;
        unless_absent(fs::remove_dir_all(&self.own)).map(drop)
    }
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

/// Replaces a file whole, for this user alone to read, unless it has these contents already.
pub(crate) fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}
