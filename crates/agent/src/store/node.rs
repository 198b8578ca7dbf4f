//! One node's folder.
//!
//! A container may run as any user, so the subfolders that it is given are open to all, and the folder around them is
//! closed to all but the agent. A service can put links in the subfolders that it writes in, so the agent follows no
//! link there.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use api::zone_v1::SecretValue;
use serde::Deserialize;
use types::{Run, Slug};
use walkdir::WalkDir;

use super::{IDENTITY, read_json, unless_absent, write, write_json, write_with_mode};

pub(super) const ARCHIVE: &str = "archive";
pub(super) const OUTPUT: &str = "output.log";
pub(super) const OLDER_OUTPUT: &str = "output.log.1";
const RUNNING: &str = "run.json";
const JOINED: &str = "joined";
const OUTPUT_START: &str = "output-start.json";
const GPUS: &str = "gpus.json";
/// This file has the last release with which the service was healthy.
const PROVEN: &str = "healthy-release";
/// This file exists from a start of the service until the service has been healthy.
const STARTING: &str = "starting";
/// This file exists from before a wipe deletes anything, so that what a crash leaves never passes for the node's data.
const WIPING: &str = "wiping";
const TORN: &str = "torn";
const INCOMING: &str = ".noderepo-restoring";

/// This file has the inode of an adopted data folder, which tells that folder from the empty one that a missing disk
/// leaves.
const ADOPTED: &str = "adopted.json";

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct NodeFolder {
    agent: PathBuf,
    own: PathBuf,
}

pub(crate) type Secrets = BTreeMap<Slug, SecretValue>;

/// The run table and the secrets with which a service was last started. The file has these two as an array.
#[derive(Deserialize)]
pub(crate) struct Running {
    pub(crate) run: Run,
    pub(crate) secrets: Secrets,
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
    pub(super) fn new(agent: &Path, id: &str) -> Self {
        let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let name = if is_plain { id.into() } else { format!("_{}", hex::encode(id)) };
        Self { agent: agent.into(), own: agent.join("nodes").join(name) }
    }

    pub(super) fn all(agent: &Path) -> Vec<Self> {
        let entries = fs::read_dir(agent.join("nodes")).into_iter().flatten().flatten();
        entries.map(|entry| Self { agent: agent.into(), own: entry.path() }).collect()
    }

    fn others(&self) -> impl Iterator<Item = Self> {
        Self::all(&self.agent).into_iter().filter(|other| other.own != self.own)
    }

    pub(crate) fn name(&self) -> impl std::fmt::Display {
        self.own.file_name().unwrap_or_default().display()
    }

    pub(super) fn path(&self) -> &Path {
        &self.own
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.own.join(name)
    }

    pub(crate) fn subfolder(&self, subfolder: Subfolder) -> PathBuf {
        self.file(subfolder.name())
    }

    pub(crate) fn output(&self) -> PathBuf {
        self.file(OUTPUT)
    }

    /// Hides the output up to now, which is another release's and may have secrets that have been replaced.
    pub(crate) fn close_output(&self) -> io::Result<()> {
        write_json(&self.file(OUTPUT_START), &unless_absent(fs::metadata(self.output()))?.map_or(0, |file| file.len()))
    }

    /// The last complete lines of the service's output.
    pub(crate) fn last_output(&self) -> Option<String> {
        const READ: u64 = 4096;
        let mut file = File::open(self.output()).ok()?;
        let mut bytes = Vec::new();
        let length = file.metadata().ok()?.len();
        let first = read_json::<u64>(&self.file(OUTPUT_START)).ok()?.filter(|&first| first <= length).unwrap_or(0);
        let start = file.seek(SeekFrom::Start(length.saturating_sub(READ).max(first))).ok()?;
        file.take(READ).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(if start > first { text.split_once('\n')?.1 } else { &text }.trim().into())
    }

    /// A disk that has gone leaves an empty folder, in which a service would start as if it had never had data.
    pub(super) fn check_disk(&self) -> io::Result<()> {
        let missing = |folder: &Path| Err(io::Error::other(MissingDisk(folder.into())));
        let data = self.subfolder(Subfolder::Data);
        match read_json::<u64>(&self.file(ADOPTED))? {
            _ if !self.agent.join(IDENTITY).exists() => missing(&self.agent),
            Some(inode) if !fs::metadata(&data).is_ok_and(|it| it.ino() == inode) => missing(&fs::read_link(data)?),
            _ => Ok(()),
        }
    }

    /// Makes the subfolders that are missing.
    pub(crate) fn make(&self, subfolders: &[Subfolder]) -> io::Result<()> {
        self.check_disk()?;
        make_private(&self.own)?;
        for &subfolder in subfolders.iter().filter(|&&subfolder| !self.subfolder(subfolder).exists()) {
            fs::create_dir(self.subfolder(subfolder))?;
            let mode = if subfolder.is_writable() { 0o777 } else { 0o755 };
            fs::set_permissions(self.subfolder(subfolder), Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Leaves just these files in a subfolder that the service only reads.
    pub(crate) fn write_files(&self, subfolder: Subfolder, files: &[(&str, String)]) -> io::Result<()> {
        for entry in fs::read_dir(self.subfolder(subfolder))?.flatten() {
            if !files.iter().any(|(name, _)| entry.file_name() == *name) {
                remove(&entry)?;
            }
        }
        files
            .iter()
            .try_for_each(|(name, text)| write_with_mode(&self.subfolder(subfolder).join(name), text.as_bytes(), 0o644))
    }

    pub(crate) fn running(&self) -> io::Result<Option<Running>> {
        read_json(&self.file(RUNNING))
    }

    pub(crate) fn note_running(&self, run: &Run, secrets: &Secrets) -> io::Result<()> {
        write_json(&self.file(RUNNING), &(run, secrets))
    }

    pub(crate) fn has_joined(&self) -> bool {
        self.file(JOINED).exists()
    }

    pub(crate) fn note_joined(&self) -> io::Result<()> {
        write(&self.file(JOINED), b"")
    }

    pub(crate) fn is_half_wiped(&self) -> bool {
        self.file(WIPING).exists()
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.file(STARTING).exists()
    }

    pub(crate) fn note_starting(&self) -> io::Result<()> {
        write(&self.file(STARTING), b"")
    }

    pub(crate) fn has_been_healthy_with(&self, release: &str) -> bool {
        fs::read(self.file(PROVEN)).is_ok_and(|proven| proven == release.as_bytes())
    }

    pub(crate) fn note_healthy_with(&self, release: &str) -> io::Result<()> {
        write(&self.file(PROVEN), release.as_bytes())?;
        self.delete(STARTING)
    }

    /// Deletes one of the node's files, if it exists.
    pub(crate) fn delete(&self, name: &str) -> io::Result<()> {
        unless_absent(fs::remove_file(self.file(name))).map(drop)
    }

    pub(crate) fn release_gpus(&self) -> io::Result<()> {
        self.delete(GPUS)
    }

    pub(crate) fn gpus(&self) -> io::Result<Vec<u32>> {
        read_json(&self.file(GPUS)).map(Option::unwrap_or_default)
    }

    /// Returns the numbers of the node's GPUs, which no other node gets until this node releases them or needs fewer.
    pub(crate) fn claim_gpus(&self, count: u32) -> io::Result<Vec<String>> {
        let own = self.gpus()?;
        if own.is_empty() && count == 0 {
            return Ok(Vec::new());
        }
        let taken =
            [self.others().map(|other| other.gpus()).collect::<io::Result<Vec<_>>>()?.concat(), own.clone()].concat();
        let claimed =
            Vec::from_iter(own.into_iter().chain((0..).filter(|gpu| !taken.contains(gpu))).take(count as usize));
        write_json(&self.file(GPUS), &claimed).map(|()| claimed.iter().map(ToString::to_string).collect())
    }

    /// Makes a folder the node's data, where it lies. The node is then a member already, and joins nothing.
    pub(crate) fn adopt(&self, folder: &Path) -> io::Result<()> {
        let folder = fs::canonicalize(folder)?;
        let data = self.subfolder(Subfolder::Data);
        let overlaps = |other: &Path| folder.starts_with(other) || other.starts_with(&folder);
        let refuse = |why: &str| Err(io::Error::other(why));
        if fs::read_dir(&folder)?.next().is_none() {
            return refuse("it is empty; see that its disk is mounted");
        }
        if overlaps(&self.agent)
            || self.others().any(|it| fs::read_link(it.subfolder(Subfolder::Data)).is_ok_and(|it| overlaps(&it)))
        {
            return refuse("it overlaps the agent's folder, or another node's; choose one that has only this data");
        }
        if !fs::read_link(&data).is_ok_and(|linked| linked == folder) {
            if unless_absent(fs::remove_dir(&data)).is_err() {
                return refuse("the node has data already; adopt a folder before the node first starts");
            }
            make_private(&self.own)?;
            symlink(&folder, &data)?;
        }
        write_json(&self.file(ADOPTED), &fs::metadata(folder)?.ino())?;
        self.note_joined()
    }

    /// The files that the service has logged to, by their names below the node's folder.
    pub(crate) fn logs(&self) -> Vec<(String, PathBuf)> {
        let found =
            [Subfolder::Logs.name(), OUTPUT, OLDER_OUTPUT].into_iter().flat_map(|it| WalkDir::new(self.file(it)));
        let files = found.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
        files.filter_map(|path| Some((path.strip_prefix(&self.own).ok()?.display().to_string(), path))).collect()
    }

    /// Whether the service has run here, and its data is as the service left it.
    pub(crate) fn has_data(&self) -> bool {
        self.file(RUNNING).exists() && !self.is_torn() && self.has_content().unwrap_or(true)
    }

    /// Whether a restore was cut short while it replaced the data.
    pub(crate) fn is_torn(&self) -> bool {
        self.file(TORN).exists()
    }

    /// The node's data folder, cleared of what a restore that was cut short has left.
    pub(crate) fn own_data(&self) -> io::Result<PathBuf> {
        self.check_disk()?;
        let mut entries = fs::read_dir(self.subfolder(Subfolder::Data))?.flatten();
        entries.find(|entry| entry.file_name() == INCOMING).map_or(Ok(()), |entry| remove(&entry))?;
        Ok(self.subfolder(Subfolder::Data))
    }

    /// Replaces the node's data by what `fill` puts into a folder, but only once that has succeeded.
    pub(crate) fn replace_data<E: From<io::Error>>(&self, fill: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
        let data = self.own_data()?;
        // The new files go inside the data folder, since that may be a disk of its own.
        let incoming = data.join(INCOMING);
        let sync = || Ok::<_, io::Error>(rustix::fs::syncfs(File::open(&data)?)?);
        make_private(&incoming)?;
        fill(&incoming).inspect_err(|_| drop(self.own_data()))?;
        sync().and_then(|()| write(&self.file(TORN), b""))?;
        for entry in fs::read_dir(&data)? {
            entry.and_then(|entry| if entry.file_name() == INCOMING { Ok(()) } else { remove(&entry) })?;
        }
        for entry in fs::read_dir(&incoming)? {
            entry.and_then(|entry| fs::rename(entry.path(), data.join(entry.file_name())))?;
        }
        fs::remove_dir(incoming).and_then(|()| sync())?;
        Ok(self.note_joined().and_then(|()| fs::remove_file(self.file(TORN)))?)
    }

    /// Empties the data folder. The folder itself stays, since an adopted folder may be a mount point.
    pub(crate) fn drop_data(&self) -> io::Result<()> {
        self.check_disk()?;
        let entries = unless_absent(fs::read_dir(self.subfolder(Subfolder::Data)))?;
        entries.into_iter().flatten().try_for_each(|entry| remove(&entry?))?;
        self.delete(TORN)
    }

    /// An adopted folder that no service was started on may be in use still.
    pub(super) fn is_adopted_and_unused(&self) -> bool {
        self.subfolder(Subfolder::Data).is_symlink() && !self.file(RUNNING).exists()
    }

    /// Keeps the logs, and deletes all else.
    pub(crate) fn wipe(&self, hostname: &str) -> io::Result<()> {
        // An empty file fits on a full disk, which is when a wipe is needed most.
        if unless_absent(File::create(self.file(WIPING)))?.is_some() {
            File::open(&self.own)?.sync_all()?;
        }
        if self.is_adopted_and_unused() {
            fs::remove_file(self.subfolder(Subfolder::Data))?;
            self.delete(ADOPTED)?;
        }
        self.drop_data()?;
        self.delete(ADOPTED)?;
        let name = format!("{hostname:.200}_{}", jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%3f"));
        let archive = self.agent.join(ARCHIVE).join(name);
        for kept in [Subfolder::Logs.name(), OUTPUT, OLDER_OUTPUT].into_iter().filter(|kept| self.file(kept).exists()) {
            make_private(&archive)?;
            fs::rename(self.file(kept), archive.join(kept))?;
        }
        unless_absent(fs::remove_dir_all(&self.own)).map(drop)
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub(super) fn remove(entry: &fs::DirEntry) -> io::Result<()> {
    if entry.file_type()?.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }
}
