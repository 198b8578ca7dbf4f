//! A host's disk, in memory. It can be full, and a loss of power takes what was not synced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent::{Durability, Files, Metadata};
use parking_lot::Mutex;
use rustix::io::Errno;
use types::Hostname;

/// What an agent has done to a file that a service has written.
pub(crate) enum DiskEvent {
    Deleted { host: Hostname, path: String },
    Moved { host: Hostname, from: String, to: String },
}

/// The events of all disks, which the simulation takes before anything else happens.
pub(crate) type DiskEvents = Arc<Mutex<Vec<DiskEvent>>>;

#[derive(Clone)]
enum Entry {
    Folder {
        attribute: Option<Vec<u8>>,
    },
    File {
        contents: Vec<u8>,
        durability: Durability,
    },
    /// A file that stands for a service's data.
    Data,
}

#[derive(Clone, Default)]
struct State {
    /// The entries by their absolute paths.
    entries: BTreeMap<String, Entry>,
    is_full: bool,
}

pub(crate) struct MemoryDisk {
    host: Hostname,
    events: DiskEvents,
    state: Mutex<State>,
}

fn key(path: &Path) -> &str {
    path.to_str().unwrap_or_default()
}

impl State {
    fn get(&self, path: &Path) -> io::Result<&Entry> {
        self.entries.get(key(path)).ok_or(ErrorKind::NotFound.into())
    }

    /// The paths of all that is in a folder, at any depth.
    fn below(&self, folder: &str) -> impl Iterator<Item = &String> + use<'_> {
        // The character 0 comes next after the slash.
        let bounds = (Bound::Excluded(format!("{folder}/")), Bound::Excluded(format!("{folder}0")));
        self.entries.range(bounds).map(|(path, _)| path)
    }

    fn take_tree(&mut self, path: &Path) -> io::Result<Vec<(String, Entry)>> {
        self.get(path)?;
        let paths = Vec::from_iter(self.below(key(path)).cloned().chain([key(path).into()]));
        Ok(paths.iter().filter_map(|path| self.entries.remove_entry(path)).collect())
    }

    /// `growth` is whether the file needs more room than it has.
    fn put(&mut self, path: &Path, contents: &[u8], durability: Durability, growth: bool) -> io::Result<()> {
        self.get(path.parent().unwrap_or(path))?;
        if self.is_full && growth {
            return Err(ErrorKind::StorageFull.into());
        }
        self.entries.insert(key(path).into(), Entry::File { contents: contents.into(), durability });
        Ok(())
    }
}

impl MemoryDisk {
    pub(crate) fn new(host: Hostname, events: DiskEvents) -> Self {
        Self { host, events, state: Mutex::default() }
    }

    /// A copy of the disk, whose data belongs to no service.
    pub(crate) fn copy(&self) -> Self {
        Self { host: self.host.clone(), events: DiskEvents::default(), state: self.state.lock().clone().into() }
    }

    pub(crate) fn set_full(&self, is_full: bool) {
        self.state.lock().is_full = is_full;
    }

    /// Sets a file that is not the agent's to write, whether or not the disk is full.
    pub(crate) fn set(&self, path: &str, contents: &str) {
        let file = Entry::File { contents: contents.into(), durability: Durability::Synced };
        self.state.lock().entries.insert(path.into(), file);
    }

    pub(crate) fn put_data(&self, path: &Path) {
        self.state.lock().entries.insert(key(path).into(), Entry::Data);
    }

    /// Empties or removes some of the files that were never synced. `is_lost` decides for each.
    pub(crate) fn lose_power(&self, mut is_lost: impl FnMut() -> bool) {
        self.state.lock().entries.retain(|_, entry| match entry {
            Entry::File { contents, durability: Durability::Cached } if is_lost() => {
                contents.clear();
                !is_lost()
            }
            _ => true,
        });
    }

    /// Cuts every file of this name short.
    pub(crate) fn truncate(&self, name: &str) {
        for (_, entry) in self.state.lock().entries.iter_mut().filter(|(path, _)| Path::new(path).ends_with(name)) {
            if let Entry::File { contents, .. } = entry {
                contents.truncate(contents.len() / 2);
            }
        }
    }
}

impl Files for MemoryDisk {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.state.lock().get(path)? {
            Entry::File { contents, .. } => Ok(contents.clone()),
            Entry::Data => Ok(Vec::new()),
            Entry::Folder { .. } => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn write(&self, path: &Path, contents: &[u8], _: u32, durability: Durability) -> io::Result<()> {
        self.state.lock().put(path, contents, durability, !contents.is_empty())
    }

    fn overwrite(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let length = self.metadata(path).map_or(0, |file| file.length);
        self.state.lock().put(path, contents, Durability::Cached, contents.len() as u64 > length)
    }

    fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let length = if let Entry::File { contents, .. } = self.state.lock().get(path)? { contents.len() } else { 0 };
        Ok(Metadata { length: length as u64, ..Metadata::default() })
    }

    fn link_target(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn list(&self, folder: &Path, most: usize) -> io::Result<Vec<OsString>> {
        let state = self.state.lock();
        state.get(folder)?;
        let names = state.below(key(folder)).filter_map(|path| path.get(key(folder).len() + 1..));
        Ok(names.filter(|name| !name.contains('/')).take(most).map(Into::into).collect())
    }

    fn make_folder(&self, path: &Path, _: u32) -> io::Result<()> {
        let mut state = self.state.lock();
        // A wipe must work on a full disk. A real one has room for a folder once the data is deleted.
        if state.is_full && !key(path).contains("archive") {
            return Err(ErrorKind::StorageFull.into());
        }
        for level in path.ancestors() {
            state.entries.entry(key(level).into()).or_insert(Entry::Folder { attribute: None });
        }
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let data = self.state.lock().take_tree(path)?.into_iter().filter(|(_, entry)| matches!(entry, Entry::Data));
        self.events.lock().extend(data.map(|(path, _)| DiskEvent::Deleted { host: self.host.clone(), path }));
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state.lock();
        for (old, entry) in state.take_tree(from)? {
            let new = old.replacen(key(from), key(to), 1);
            if matches!(entry, Entry::Data) {
                self.events.lock().push(DiskEvent::Moved { host: self.host.clone(), from: old, to: new.clone() });
            }
            state.entries.insert(new, entry);
        }
        Ok(())
    }

    fn attribute(&self, path: &Path, _: &str) -> Result<Vec<u8>, Errno> {
        match self.state.lock().get(path) {
            Ok(Entry::Folder { attribute }) => attribute.clone().ok_or(Errno::NODATA),
            _ => Err(Errno::NOENT),
        }
    }

    fn set_attribute(&self, path: &Path, _: &str, value: &[u8]) -> io::Result<()> {
        let mut state = self.state.lock();
        let Some(Entry::Folder { attribute }) = state.entries.get_mut(key(path)) else {
            return Err(ErrorKind::NotFound.into());
        };
        *attribute = Some(value.into());
        Ok(())
    }

    fn is_full(&self, _: &Path) -> bool {
        self.state.lock().is_full
    }

    fn spawn(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        work();
        Ok(())
    }
}
