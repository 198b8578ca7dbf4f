//! One node's folder.
//!
//! A container may run as any user, so the subfolders that it is given are open to all, and the folder around them is
//! closed to all but the agent. A service can put links in the subfolders that it writes in, so the agent follows no
//! link there.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use api::zone_v1::{AssignedNode, SecretValue};
use serde::{Deserialize, Serialize};
use types::{Quantity, Run, SecretRef};

use super::IDENTITY;
use super::disk::{Disk, naming};
use crate::files::Durability;

pub(crate) const ARCHIVE: &str = "archive";
pub(super) const OUTPUT: &str = "output.log";
pub(super) const OLDER_OUTPUT: &str = "output.log.1";
pub(super) const RUNNING: &str = "run.json";
const JOINED: &str = "joined";
const GPUS: &str = "gpus.json";
/// This file has the last release with which the service was healthy.
const PROVEN: &str = "healthy-release";
/// This file exists from a start of the service until the service has been healthy.
const STARTING: &str = "starting";
/// This file exists from the first start with another run table until the service has been healthy with that table.
const UNTRIED: &str = "untried";
/// This file exists from before a wipe deletes anything, so that what a crash leaves never passes for the node's data.
const WIPING: &str = "wiping";
/// This file exists while the config folder may have other files than those that the service is recorded to run with.
const RELOADING: &str = "reloading";
const RELOADED_SECRETS: &str = "reloaded-secrets.json";
/// This file exists from the success of the cluster's `init` hook until the zone no longer asks for that.
const INITIALISED: &str = "initialised";
pub(super) const TORN: &str = "torn";

/// This file has the inode of an adopted data folder, which tells that folder from the empty one that a missing disk
/// leaves.
pub(super) const ADOPTED: &str = "adopted.json";

#[derive(Clone)]
pub struct NodeFolder {
    pub(crate) disk: Disk,
    pub(super) agent: PathBuf,
    own: PathBuf,
}

impl PartialEq for NodeFolder {
    fn eq(&self, other: &Self) -> bool {
        self.own == other.own
    }
}

pub(crate) type Secrets = BTreeMap<SecretRef, SecretValue>;

/// What a service was last started with. The file has these fields as an array.
#[derive(Deserialize)]
pub(crate) struct Running {
    pub(crate) run: Run,
    pub(crate) secrets: Secrets,
    /// Version 1 of the file has no size.
    #[serde(default)]
    pub(crate) size: Option<Size>,
}

/// The resources that a service gets only by a restart.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Size {
    pub(crate) memory_gb: Quantity,
    pub(crate) gpus: u32,
}

impl Size {
    pub(crate) fn of(node: &AssignedNode) -> Self {
        Self { memory_gb: node.memory_gb, gpus: node.gpus }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the disk of {} is missing", .0.display())]
pub(crate) struct MissingDisk(PathBuf);

/// A folder that the service is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subfolder {
    Data,
    Logs,
    Config,
    Zone,
}

impl Subfolder {
    pub(crate) const ALL: [Self; 4] = [Self::Data, Self::Logs, Self::Config, Self::Zone];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Logs => "logs",
            Self::Config => "config",
            Self::Zone => "zone",
        }
    }

    pub(crate) fn is_writable(self) -> bool {
        matches!(self, Self::Data | Self::Logs)
    }
}

impl NodeFolder {
    /// An operator can give a node any id, so an id that is not plain is spelt in hexadecimal.
    pub(super) fn new(disk: &Disk, agent: &Path, id: &str) -> Self {
        let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        Self::named(disk, agent, if is_plain { id.into() } else { format!("_{}", hex::encode(id)) })
    }

    fn named(disk: &Disk, agent: &Path, name: impl AsRef<Path>) -> Self {
        Self { disk: disk.clone(), agent: agent.into(), own: agent.join("nodes").join(name) }
    }

    pub(super) fn all(disk: &Disk, agent: &Path) -> Vec<Self> {
        disk.names(&agent.join("nodes")).into_iter().flatten().map(|name| Self::named(disk, agent, name)).collect()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = Self> {
        Self::all(&self.disk, &self.agent).into_iter().filter(|other| other.own != self.own)
    }

    /// The folder's name, which is the node's id unless that has unusual characters.
    pub fn name(&self) -> &str {
        self.own.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        &self.own
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.own.join(name)
    }

    pub(crate) fn has_file(&self, name: &str) -> bool {
        self.disk.exists(&self.file(name))
    }

    /// Deletes one of the node's files, if it exists.
    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        self.disk.delete(&self.file(name))
    }

    /// Makes an empty file, which fits on a full disk.
    pub(crate) fn mark(&self, name: &str) -> io::Result<()> {
        let path = self.file(name);
        self.disk.overwrite(&path, b"").map_err(naming(&path))
    }

    pub(crate) fn subfolder(&self, subfolder: Subfolder) -> PathBuf {
        self.file(subfolder.name())
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        self.disk.is_full(&self.agent)
    }

    /// A disk that has gone leaves an empty folder, in which a service would start as if it had never had data.
    pub(super) fn check_disk(&self) -> io::Result<()> {
        let missing = |folder: PathBuf| Err(io::Error::other(MissingDisk(folder)));
        let data = self.subfolder(Subfolder::Data);
        match self.disk.read_json::<u64>(&self.file(ADOPTED))? {
            _ if !self.disk.exists(&self.agent.join(IDENTITY)) => missing(self.agent.clone()),
            Some(inode) if !self.disk.metadata(&data).is_ok_and(|it| it.inode == inode) => {
                missing(self.disk.link_target(&data).unwrap_or(data))
            }
            _ => Ok(()),
        }
    }

    /// Makes the node's folder and these subfolders, if they are missing.
    pub(crate) fn make(&self, subfolders: &[Subfolder]) -> io::Result<()> {
        self.check_disk()?;
        let inner = subfolders.iter().map(|&it| (self.subfolder(it), if it.is_writable() { 0o777 } else { 0o755 }));
        let mut missing = [(self.own.clone(), 0o700)].into_iter().chain(inner).filter(|it| !self.disk.exists(&it.0));
        missing.try_for_each(|(path, mode)| self.disk.make_folder(&path, mode).map_err(naming(&path)))
    }

    /// Leaves just these files in a subfolder that the service only reads. They are written again before every start.
    pub(crate) fn write_files(&self, subfolder: Subfolder, files: &[(&str, String)], mode: u32) -> io::Result<()> {
        let folder = self.subfolder(subfolder);
        for name in self.disk.names(&folder)?.iter().filter(|&name| !files.iter().any(|(kept, _)| name == kept)) {
            self.disk.delete(&folder.join(name))?;
        }
        files
            .iter()
            .try_for_each(|(name, text)| self.disk.put(&folder.join(name), text.as_bytes(), mode, Durability::Cached))
    }

    pub(crate) fn running(&self) -> io::Result<Option<Running>> {
        self.disk.read_json(&self.file(RUNNING))
    }

    pub(crate) fn note_running(&self, run: &Run, secrets: &Secrets, size: Size) -> io::Result<()> {
        self.disk.save_json(&self.file(RUNNING), &(run, secrets, size))
    }

    pub(crate) fn has_joined(&self) -> bool {
        self.has_file(JOINED)
    }

    pub(crate) fn note_joined(&self) -> io::Result<()> {
        self.disk.save(&self.file(JOINED), b"")
    }

    pub(crate) fn has_initialised(&self) -> bool {
        self.has_file(INITIALISED)
    }

    pub(crate) fn set_initialised(&self, is_initialised: bool) -> io::Result<()> {
        if is_initialised { self.disk.save(&self.file(INITIALISED), b"") } else { self.delete(INITIALISED) }
    }

    /// Whether the node has been healthy and caught up, or has taken over data from before.
    pub(crate) fn has_served(&self) -> bool {
        self.has_file(PROVEN) || self.has_file(ADOPTED)
    }

    /// The secrets' values that reloads have brought and replaced, which the service may have printed.
    pub(crate) fn reloaded_secrets(&self) -> Vec<SecretValue> {
        self.disk.read_json(&self.file(RELOADED_SECRETS)).ok().flatten().unwrap_or_default()
    }

    pub(crate) fn note_reloaded_secrets<'a>(&self, values: impl Iterator<Item = &'a SecretValue>) -> io::Result<()> {
        const MOST_EARLIER: usize = 20;
        let mut all = Vec::from_iter(values.cloned());
        let earlier = Vec::from_iter(self.reloaded_secrets().into_iter().filter(|value| !all.contains(value)));
        all.extend(earlier.into_iter().take(MOST_EARLIER));
        all.dedup();
        if all.is_empty() { Ok(()) } else { self.disk.save_json(&self.file(RELOADED_SECRETS), &all) }
    }

    pub(crate) fn is_reloading(&self) -> bool {
        self.has_file(RELOADING)
    }

    pub(crate) fn set_reloading(&self, is_reloading: bool) -> io::Result<()> {
        if is_reloading { self.mark(RELOADING) } else { self.delete(RELOADING) }
    }

    pub(crate) fn is_half_wiped(&self) -> bool {
        self.has_file(WIPING)
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.has_file(STARTING)
    }

    pub(crate) fn note_starting(&self) -> io::Result<()> {
        self.mark(STARTING)
    }

    pub(crate) fn is_untried(&self) -> bool {
        self.has_file(UNTRIED)
    }

    pub(crate) fn note_untried(&self) -> io::Result<()> {
        self.disk.save(&self.file(UNTRIED), b"")
    }

    pub(crate) fn has_been_healthy_with(&self, release: &str) -> bool {
        self.disk.has(&self.file(PROVEN), release.as_bytes())
    }

    pub(crate) fn was_last_healthy_with_other_than(&self, release: &str) -> bool {
        self.disk.read_text(&self.file(PROVEN)).is_ok_and(|last| !last.is_empty() && last != release)
    }

    pub(crate) fn note_healthy_with(&self, release: &str) -> io::Result<()> {
        self.delete(STARTING)?;
        self.delete(UNTRIED)?;
        self.disk.save(&self.file(PROVEN), release.as_bytes())
    }

    pub(crate) fn release_gpus(&self) -> io::Result<()> {
        self.delete(GPUS)
    }

    pub(crate) fn gpus(&self) -> io::Result<Vec<u32>> {
        self.disk.read_json(&self.file(GPUS)).map(Option::unwrap_or_default)
    }

    /// Returns the numbers of the node's GPUs, which no other node gets until this node releases them or needs fewer.
    /// The node does not run, so a damaged record of its own is simply replaced.
    pub(crate) fn claim_gpus(&self, count: u32) -> io::Result<Vec<String>> {
        if count == 0 {
            return self.release_gpus().map(|()| Vec::new());
        }
        let own = self.gpus().unwrap_or_default();
        let taken =
            [self.others().map(|other| other.gpus()).collect::<io::Result<Vec<_>>>()?.concat(), own.clone()].concat();
        let claimed =
            Vec::from_iter(own.into_iter().chain((0..).filter(|gpu| !taken.contains(gpu))).take(count as usize));
        self.disk.save_json(&self.file(GPUS), &claimed).map(|()| claimed.iter().map(ToString::to_string).collect())
    }

    /// Whether a restore was cut short while it replaced the data.
    pub(crate) fn is_torn(&self) -> bool {
        self.has_file(TORN)
    }

    /// Empties the data folder. The folder itself stays, since an adopted folder may be a mount point.
    pub(crate) fn drop_data(&self) -> io::Result<()> {
        self.check_disk()?;
        let data = self.subfolder(Subfolder::Data);
        self.disk.names(&data)?.iter().try_for_each(|name| self.disk.delete(&data.join(name)))?;
        self.delete(TORN)
    }

    /// An adopted folder that no service was started on may be in use still.
    pub(super) fn is_adopted_and_unused(&self) -> bool {
        self.disk.link_target(&self.subfolder(Subfolder::Data)).is_some() && !self.has_file(RUNNING)
    }

    /// Keeps the logs, and deletes all else.
    pub(crate) fn wipe(&self, hostname: &str) -> io::Result<()> {
        // An empty file fits on a full disk, which is when a wipe is needed most.
        if self.disk.exists(&self.own) {
            self.disk.save(&self.file(WIPING), b"")?;
        }
        if self.is_adopted_and_unused() {
            self.delete(Subfolder::Data.name())?;
            self.delete(ADOPTED)?;
        }
        self.drop_data()?;
        self.delete(ADOPTED)?;
        let name = format!("{hostname:.200}_{}", jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%3f"));
        let archive = self.agent.join(ARCHIVE).join(name);
        for kept in [Subfolder::Logs.name(), OUTPUT, OLDER_OUTPUT].into_iter().filter(|kept| self.has_file(kept)) {
            self.disk.make_folder(&archive, 0o700).map_err(naming(&archive))?;
            self.disk.rename(&self.file(kept), &archive.join(kept)).map_err(naming(&archive))?;
        }
        self.disk.delete(&self.own)
    }
}
