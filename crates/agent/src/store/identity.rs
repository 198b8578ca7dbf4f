//! Telling whether a node's data folder is the one that it has run on.
//!
//! The id is stored beside the folder, since many services refuse to start in one that is not empty. Where the file
//! system allows, the id is also an extended attribute of the folder, which shows a folder that was swapped for
//! another.

use std::io::{self, ErrorKind};
use std::num::NonZeroU64;

use api::zone_v1::{AssignedNode, FolderOwner, StrayFolder};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use types::{Folder, FolderId, FolderReport};

use super::{NodeFolder, Subfolder, is_damage, unless_absent};

const RECORD: &str = "folder.json";
const ATTRIBUTE: &str = "user.noderepo.folder";

#[derive(Serialize, Deserialize)]
struct Record {
    owner: FolderOwner,
    /// A folder that has had files and is empty now has lost them.
    had_content: bool,
    /// The folder was given the attribute, so a folder that lacks the attribute is another folder.
    #[serde(default)]
    had_attribute: bool,
    /// The folder has lost its files, so files that turn up in it may be a copy that is half made.
    #[serde(default)]
    was_emptied: bool,
}

impl NodeFolder {
    /// A damaged record counts as none, and is made again from what the zone knows.
    fn record(&self) -> io::Result<Option<Record>> {
        match self.disk.read_json(&self.file(RECORD)) {
            Err(error) if is_damage(&error) => Ok(None),
            outcome => outcome,
        }
    }

    fn attribute(&self) -> Option<FolderId> {
        str::from_utf8(&self.disk.attribute(&self.subfolder(Subfolder::Data), ATTRIBUTE).ok()?).ok()?.parse().ok()
    }

    fn lacks_attribute(&self) -> bool {
        self.disk.attribute(&self.subfolder(Subfolder::Data), ATTRIBUTE) == Err(Errno::NODATA)
    }

    fn id(&self) -> io::Result<Option<FolderId>> {
        Ok(self.attribute().or(self.record()?.map(|record| record.owner.folder)))
    }

    /// A new file system has a `lost+found`, which is no data. A folder that its service has closed to the agent is in
    /// use.
    pub(crate) fn has_content(&self) -> io::Result<bool> {
        match unless_absent(self.disk.list(&self.subfolder(Subfolder::Data), 2)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(true),
            names => Ok(names?.iter().flatten().any(|name| name != "lost+found")),
        }
    }

    /// Finds out what has become of the node's data. A folder that has been used and has no id is given one.
    pub(crate) fn inspect(&self, node: &AssignedNode) -> io::Result<FolderReport> {
        self.check_disk()?;
        if self.is_half_wiped() || self.has_left_unknown_to_zone(node)? {
            return Ok(FolderReport::Missing);
        }
        let exists = unless_absent(self.disk.metadata(&self.subfolder(Subfolder::Data)))?.is_some();
        let has_content = self.has_content()?;
        let is_known = node.data.is_some_and(|data| data.folder.id().is_some());
        // An operator who recovers a node whose data was lost has vouched for whatever is there now.
        let is_vouched_for = node.data.is_some_and(|data| data.folder == Folder::Unnamed);
        Ok(match self.record()? {
            _ if is_vouched_for && has_content => {
                self.note_joined()?;
                FolderReport::Present(self.claim_data(node)?)
            }
            None if !self.has_joined() => FolderReport::Absent,
            _ if !exists => FolderReport::Missing,
            None if is_known && !has_content => FolderReport::Missing,
            None => FolderReport::Present(self.name_data(node, self.attribute())?),
            Some(record) if record.had_attribute && self.lacks_attribute() => FolderReport::Missing,
            Some(record) if record.was_emptied || (record.had_content && !has_content) => {
                // A folder without the attribute may be only the mount point of a disk that will come back.
                self.disk.save_json(&self.file(RECORD), &Record { was_emptied: record.had_attribute, ..record })?;
                FolderReport::Missing
            }
            Some(record) => {
                let id = self.attribute().unwrap_or(record.owner.folder);
                if has_content && !record.had_content {
                    self.disk.save_json(&self.file(RECORD), &Record { had_content: true, ..record })?;
                }
                FolderReport::Present(id)
            }
        })
    }

    /// Declares the folder, as it is now, to be the node's data, under the id that the zone has, if there is one.
    pub(crate) fn claim_data(&self, node: &AssignedNode) -> io::Result<FolderId> {
        self.name_data(node, None)
    }

    fn name_data(&self, node: &AssignedNode, own: Option<FolderId>) -> io::Result<FolderId> {
        let folder = match own.or(node.data.and_then(|data| data.folder.id())).or(self.id()?) {
            Some(id) => id,
            None => FolderId(NonZeroU64::MIN.saturating_add(fastrand::u64(..))),
        };
        let data = self.subfolder(Subfolder::Data);
        let had_attribute = self.disk.set_attribute(&data, ATTRIBUTE, folder.to_string().as_bytes()).is_ok();
        let member = node.member.clone();
        let owner = FolderOwner {
            folder,
            node: member.id,
            hostname: member.hostname,
            application: node.application.clone(),
            cluster: member.cluster,
            index: member.index,
            group: member.group,
        };
        let record = Record { owner, had_content: self.has_content()?, had_attribute, was_emptied: false };
        self.disk.save_json(&self.file(RECORD), &record).map(|()| folder)
    }

    /// Whether the folder is the one that the node has run on, and has had files, and has none now.
    pub(crate) fn is_emptied(&self) -> io::Result<bool> {
        let is_same = |record: &Record| {
            self.has_file(Subfolder::Data.name()) && !(record.had_attribute && self.lacks_attribute())
        };
        Ok(self.record()?.is_some_and(|record| record.had_content && is_same(&record)) && !self.has_content()?)
    }

    /// Notes that the service has emptied its folder itself.
    pub(crate) fn accept_emptiness(&self) -> io::Result<()> {
        self.record()?
            .map_or(Ok(()), |record| self.disk.save_json(&self.file(RECORD), &Record { had_content: false, ..record }))
    }

    /// Notes that the folder's data may be thrown away.
    pub(crate) fn disown_data(&self) -> io::Result<()> {
        self.delete(RECORD)
    }

    /// Whether the folder has data that an order to wipe the recorded folder does not cover.
    pub(crate) fn has_other_data_than(&self, recorded: Option<Folder>) -> io::Result<bool> {
        let is_other = match recorded {
            None => unless_absent(self.disk.metadata(&self.file(RECORD)))?.is_some(),
            Some(Folder::Present(id)) => self.id()?.is_some_and(|own| own != id),
            Some(Folder::Lost(_) | Folder::Unused) => true,
            Some(Folder::Unreported | Folder::External | Folder::Unnamed) => false,
        };
        Ok(is_other && !self.is_half_wiped() && !self.is_adopted_and_unused() && self.has_content()?)
    }

    /// Moves the whole folder to a name that no node has, so that it is reported as a stray.
    pub(crate) fn set_aside(&self, node: &AssignedNode) -> io::Result<()> {
        if self.record()?.is_none() {
            self.name_data(node, self.attribute())?;
        }
        self.disk.rename(self.path(), &self.path().with_file_name(format!("{}-kept", self.name())))
    }

    /// The report on a folder that no node has. A folder without data is not reported.
    pub(crate) fn as_stray(&self) -> Option<StrayFolder> {
        let node = self.name().to_string();
        let owner = self.record().ok().flatten().zip(self.id().ok().flatten());
        let owner = owner.map(|(record, folder)| FolderOwner { node: node.clone(), folder, ..record.owner });
        (self.has_content().unwrap_or(true) || self.has_external_data()).then_some(StrayFolder { node, owner })
    }
}
