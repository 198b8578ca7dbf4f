//! Replacing a node's data, so that a crash leaves the old data, the new data, or a mark that says it is neither.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::node::{NodeFolder, RUNNING, Subfolder, TORN};

const INCOMING: &str = ".noderepo-restoring";

impl NodeFolder {
    /// Whether the service has run here, and its data is as the service left it.
    pub(crate) fn has_data(&self) -> bool {
        self.has_file(RUNNING) && !self.is_torn() && self.has_content().unwrap_or(true)
    }

    /// The node's data folder, cleared of what a restore that was cut short has left.
    pub(crate) fn own_data(&self) -> io::Result<PathBuf> {
        self.check_disk()?;
        let data = self.subfolder(Subfolder::Data);
        self.disk.metadata(&data)?;
        self.disk.delete(&data.join(INCOMING)).map(|()| data)
    }

    /// Replaces the node's data by what `fill` puts into a folder, but only once that has succeeded.
    pub(crate) fn replace_data<E: From<io::Error>>(&self, fill: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
        let data = self.own_data()?;
        // The new files go inside the data folder, since that may be a disk of its own.
        let incoming = data.join(INCOMING);
        let sync = || Ok::<_, io::Error>(rustix::fs::syncfs(File::open(&data)?)?);
        self.disk.make_folder(&incoming, 0o700)?;
        fill(&incoming).inspect_err(|_| drop(self.own_data()))?;
        sync().and_then(|()| self.disk.save(&self.file(TORN), b""))?;
        for name in self.disk.names(&data)?.iter().filter(|&name| name != INCOMING) {
            self.disk.delete(&data.join(name))?;
        }
        for name in self.disk.names(&incoming)? {
            fs::rename(incoming.join(&name), data.join(name))?;
        }
        fs::remove_dir(incoming).and_then(|()| sync())?;
        Ok(self.note_joined().and_then(|()| self.delete(TORN))?)
    }
}
