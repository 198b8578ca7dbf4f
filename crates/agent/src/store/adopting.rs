//! Making a folder that a service has already the data of a node.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use super::disk::unless_absent;
use super::node::{ADOPTED, NodeFolder, Subfolder};

impl NodeFolder {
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
            self.disk.make_folder(self.path(), 0o700)?;
            symlink(&folder, &data)?;
        }
        self.disk.save_json(&self.file(ADOPTED), &fs::metadata(folder)?.ino())?;
        self.note_joined()
    }
}
