//! Giving a service's user its files, and keeping them from other users.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, lchown};
use std::path::Path;

use types::{ConfigFile, FileMode, User};
use walkdir::WalkDir;

use crate::files::run_blocking;
use crate::launch::Launch;
use crate::store::Subfolder;

/// This file exists while the service has run only as the owner of its data folder since that was handed over.
const OWNED: &str = "owned";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner {
    pub(super) uid: u32,
    pub(super) gid: u32,
}

impl Owner {
    pub(super) fn of_agent() -> Self {
        Self { uid: rustix::process::geteuid().as_raw(), gid: rustix::process::getegid().as_raw() }
    }

    /// A user that is given by number. Without a group, the group has the user's number.
    pub(super) fn by_number(user: &User) -> Option<Self> {
        let (uid, gid) = user.as_str().split_once(':').unwrap_or((user.as_str(), user.as_str()));
        Some(Self { uid: uid.parse().ok()?, gid: gid.parse().ok()? })
    }

    pub(super) fn is_root(self) -> bool {
        self.uid == 0
    }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Lets the service read its config files. If the service's user is known, only that user can read a file that has a
/// secret. Otherwise it is the node's folder that keeps the host's other users out.
pub(super) fn open_config(launch: &Launch, owner: Option<Owner>) -> io::Result<()> {
    let config = launch.folder.subfolder(Subfolder::Config);
    launch.run.files.iter().try_for_each(|(name, file)| open_file(&config.join(name.as_str()), file, owner))
}

pub(super) fn open_staged(launch: &Launch, owner: Option<Owner>) -> io::Result<()> {
    launch.reloaded_files().try_for_each(|(name, file)| open_file(&launch.staged_path(name), file, owner))
}

fn open_file(path: &Path, file: &ConfigFile, owner: Option<Owner>) -> io::Result<()> {
    let has_secret = file.text.facts().any(|fact| matches!(fact, types::Fact::Secret(_)));
    let mode = file.mode.map_or(0o644, FileMode::bits);
    let mode = if owner.is_some() && has_secret { mode & 0o700 } else { mode };
    // A service can read a file that is closed to others only if the file is its own.
    if let Some(Owner { uid, gid }) = owner.filter(|_| mode & 0o004 == 0) {
        chown(path, Some(uid), Some(gid))?;
    }
    set_mode(path, mode)
}

/// Closes a node's folder to all but the agent. A container's user needs no way through it.
pub(super) fn close_folder(launch: &Launch) -> io::Result<()> {
    launch.folder.delete(OWNED)?;
    set_mode(launch.folder.path(), 0o700)
}

/// Gives the data and the logs to a user other than the agent's, and lets that user reach them. Other users can pass
/// through the node's folder then, and can read only the config files that have no secret, and the list of members.
pub(super) async fn hand_over(launch: &Launch, Owner { uid, gid }: Owner) -> io::Result<()> {
    let folder = launch.folder.clone();
    let work = move || {
        let is_handed_over = folder.has_file(OWNED);
        folder.close_older_output()?;
        for root in [Subfolder::Data, Subfolder::Logs].map(|subfolder| folder.subfolder(subfolder)) {
            let root = fs::canonicalize(root)?;
            let before = fs::metadata(&root)?;
            // The top comes last, so that a walk which was cut short is made again.
            let entries = WalkDir::new(&root).same_file_system(true).contents_first(true).into_iter();
            for entry in entries.take_while(|_| !is_handed_over || before.uid() != uid) {
                lchown(entry?.path(), Some(uid), Some(gid))?;
            }
            if before.mode() & 0o007 != 0 {
                set_mode(&root, 0o700)?;
            }
        }
        for level in folder.path().ancestors().take(3) {
            set_mode(level, fs::metadata(level)?.mode() | 0o011)?;
        }
        folder.mark(OWNED)
    };
    run_blocking(&*launch.folder.disk, work).await?
}
