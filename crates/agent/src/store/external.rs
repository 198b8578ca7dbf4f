//! Remembering the nodes whose data others keep on this host.
//!
//! The agent cannot see such data. If a zone is restored from a backup that lacks the node, this record is all that
//! shows that the host is not empty.

use std::fs;
use std::io;

use api::zone_v1::Assignment;
use types::{Folder, State};

use super::{NodeFolder, Store, read_json, write_json};

/// The file has the last epoch in which the zone knew the node.
const RECORD: &str = "external.json";

impl Store {
    /// Records the external holders of an assignment, and forgets those that the zone has knowingly given up.
    pub(crate) fn track_external_data(&self, assignment: &Assignment) -> io::Result<()> {
        let is_current = |folder: &NodeFolder| read_json(&folder.file(RECORD)).ok().flatten() == Some(assignment.epoch);
        for node in assignment.nodes.iter().filter(|node| node.state != State::Dirty) {
            let folder = self.node(&node.member.id);
            if node.data.is_none_or(|data| data.folder != Folder::External) {
                super::unless_absent(fs::remove_file(folder.file(RECORD)))?;
            } else if !is_current(&folder) {
                folder.make(&[])?;
                write_json(&folder.file(RECORD), &assignment.epoch)?;
            }
        }
        for folder in self.strays(&assignment.nodes).into_iter().filter(is_current) {
            fs::remove_file(folder.file(RECORD))?;
            // The folder stays if the agent has run the node at some time, and so has files of it.
            let _ = fs::remove_dir(folder.path());
        }
        Ok(())
    }
}

impl NodeFolder {
    pub(super) fn has_external_data(&self) -> bool {
        self.file(RECORD).exists()
    }
}
