//! What the two ends of a relocation keep in their nodes' folders.
//!
//! The source's mark consists of empty files, which fit on a full disk. One says that there is a mark, and the name of
//! another says for which zone and target.

use std::io;
use std::path::PathBuf;

use api::zone_v1::AssignedNode;
use types::{Folder, State};

use super::{NodeFolder, Subfolder};

const MARK: &str = "handed-over";
const DETAILS: &str = "handed-over-to.";

/// The zone has been told that the data of a node which it takes for active has left.
const REPORTED: &str = "handed-over-reported";

/// The mark that keeps a service from running on a folder whose copy may be in use.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct HandOver {
    pub(crate) epoch: u32,
    /// The id of the node that has the copy. It is empty if an older copy was taken back in this one's place.
    pub(crate) target: String,
}

impl NodeFolder {
    pub fn incoming(&self) -> PathBuf {
        self.file("incoming")
    }

    pub fn arrived(&self) -> PathBuf {
        self.file("arrived")
    }

    pub(crate) fn hashes(&self) -> PathBuf {
        self.file("hashes")
    }

    /// Makes a verified copy the node's data. Each step can be repeated after a crash.
    pub(crate) fn take_arrival(&self, node: &AssignedNode) -> io::Result<()> {
        if node.data.is_some_and(|data| data.folder.id().is_some()) && self.disk.exists(&self.arrived()) {
            self.check_disk().and_then(|()| self.note_joined())?;
            self.disk.delete(&self.hashes())?;
            self.disk.rename(&self.arrived(), &self.subfolder(Subfolder::Data))?;
            self.claim_data(node)?;
        }
        Ok(())
    }

    pub(crate) fn is_handed_over(&self) -> bool {
        self.has_file(MARK)
    }

    pub(crate) fn hand_over(&self) -> Option<HandOver> {
        let names = self.disk.names(self.path()).ok()?;
        let (epoch, target) = names.iter().find_map(|name| name.to_str()?.strip_prefix(DETAILS)?.split_once('.'))?;
        Some(HandOver { epoch: epoch.parse().ok()?, target: String::from_utf8(hex::decode(target).ok()?).ok()? })
    }

    fn details(&self, HandOver { epoch, target }: &HandOver) -> PathBuf {
        self.file(&format!("{DETAILS}{epoch}.{}", hex::encode(target)))
    }

    pub(crate) fn mark_handed_over(&self, mark: &HandOver) -> io::Result<()> {
        self.clear_hand_over()?;
        self.disk.save(&self.details(mark), b"")?;
        self.disk.save(&self.file(MARK), b"")
    }

    /// Notes that the zone knows a node to be out of use, so that only someone who takes it back can make it active. A
    /// node that `is_displaced` gets a mark, since a restored zone could take it for active again.
    pub(crate) fn note_out_of_use(&self, node: &AssignedNode, is_displaced: bool) -> io::Result<()> {
        let Some(epoch) = node.data.map(|data| data.epoch) else { return Ok(()) };
        match self.is_handed_over().then(|| self.hand_over()).flatten() {
            Some(mark) if mark.epoch == epoch => Ok(()),
            Some(mark) => self.disk.rename(&self.details(&mark), &self.details(&HandOver { epoch, ..mark })),
            None if is_displaced && self.has_joined() => {
                self.mark_handed_over(&HandOver { epoch, target: String::new() })
            }
            None => Ok(()),
        }
    }

    pub(crate) fn clear_hand_over(&self) -> io::Result<()> {
        let names = self.disk.names(self.path())?;
        let mut parts = names.iter().filter_map(|name| name.to_str()).filter(|name| name.starts_with(MARK));
        self.delete(MARK).and_then(|()| parts.try_for_each(|name| self.delete(name)))
    }

    /// Whether the zone takes a node for active because it was restored from before the hand-over. Such a node counts as
    /// having lost its data, until an operator who has been told so vouches for the folder.
    pub(super) fn has_left_unknown_to_zone(&self, node: &AssignedNode) -> io::Result<bool> {
        let Some(data) = node.data.filter(|_| node.state == State::Active && self.is_handed_over()) else {
            return Ok(false);
        };
        match data.folder {
            _ if self.hand_over().is_some_and(|mark| mark.epoch == data.epoch) => Ok(false),
            Folder::Unnamed if self.has_file(REPORTED) => self.clear_hand_over().map(|()| false),
            Folder::Lost(_) => self.disk.save(&self.file(REPORTED), b"").map(|()| true),
            _ => Ok(true),
        }
    }
}
