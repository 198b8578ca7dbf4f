//! Remembering the nodes whose data others keep on this host.
//!
//! The agent cannot see such data. If a zone is restored from a backup that lacks the node, this record is all that
//! shows that the host is not empty.

use std::io;

use types::{Folder, State};

use super::{NodeFolder, Store};
use crate::orders::Orders;

/// The file has the last epoch in which the zone knew the node.
const RECORD: &str = "external.json";

impl Store {
    /// Records the external holders of an assignment, and forgets those that the zone has knowingly given up.
    pub(crate) fn track_external_data(&self, orders: &Orders) -> io::Result<()> {
        let Orders { assignment, not_understood } = orders;
        let is_current =
            |folder: &NodeFolder| self.disk.read_json(&folder.file(RECORD)).ok().flatten() == Some(assignment.epoch);
        let understood = assignment.nodes.iter().filter(|node| !not_understood.contains_key(&node.member.id));
        for node in understood.filter(|node| node.state != State::Dirty) {
            let folder = self.node(&node.member.id);
            if node.data.is_none_or(|data| data.folder != Folder::External) {
                folder.delete(RECORD)?;
            } else if !is_current(&folder) {
                folder.make(&[])?;
                self.disk.save_json(&folder.file(RECORD), &assignment.epoch)?;
            }
        }
        for folder in self.strays(orders.node_ids()).into_iter().filter(is_current) {
            folder.delete(RECORD)?;
            // The folder stays if the agent has run the node at some time, and so has files of it.
            if self.disk.names(folder.path())?.is_empty() {
                self.disk.delete(folder.path())?;
            }
        }
        Ok(())
    }
}

impl NodeFolder {
    pub(super) fn has_external_data(&self) -> bool {
        self.has_file(RECORD)
    }
}
