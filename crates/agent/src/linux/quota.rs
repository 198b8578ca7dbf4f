//! Project quotas, by which XFS and ext4 refuse a node's writes beyond its disk size.

use std::path::{Path, PathBuf};

use procfs::process::Process;
use sha2::{Digest, Sha256};
use tokio::process::Command;

use crate::command::{CommandError, run_on_host};
use crate::store::{NodeFolder, Subfolder};

/// This file exists once all that is in a node's folders belongs to the node's project.
const MARK: &str = "project";

/// The agent's projects have numbers from here on, far above those that people choose.
const FIRST_PROJECT: u32 = 1 << 30;

pub(super) struct Quotas {
    mount_point: PathBuf,
}

impl Quotas {
    /// The quotas of the file system that has this folder, if it enforces any and the agent can set them.
    pub(super) async fn of(folder: &Path) -> Option<Self> {
        let mounts = Process::myself().ok()?.mountinfo().ok()?.into_iter();
        let mount = mounts
            .filter(|it| folder.starts_with(&it.mount_point))
            .max_by_key(|it| it.mount_point.as_os_str().len())?;
        let quotas = mount.super_options.contains_key("prjquota").then_some(Self { mount_point: mount.mount_point })?;
        quotas.set_limit(FIRST_PROJECT, 0).await.ok().map(|()| quotas)
    }

    async fn set_limit(&self, project: u32, bytes: u64) -> Result<(), CommandError> {
        let mut command = Command::new("setquota");
        command.arg("-P").args([u64::from(project), 0, bytes.div_ceil(1024), 0, 0].map(|it| it.to_string()));
        command.arg(&self.mount_point);
        run_on_host(command, "").await.map(drop)
    }

    /// Limits a node's data and logs together. An adopted folder is a link, and so is left out.
    pub(super) async fn limit(&self, folder: &NodeFolder, bytes: u64) -> Result<(), CommandError> {
        let digest = Sha256::digest(folder.path().as_os_str().as_encoded_bytes());
        let project = FIRST_PROJECT + 1 + digest.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes) >> 3);
        if !folder.has_file(MARK) {
            let number = project.to_string();
            let mut command = Command::new("find");
            command
                .args([Subfolder::Data, Subfolder::Logs].map(|it| folder.subfolder(it)))
                .args(["-xdev", "-ignore_readdir_race"]);
            // A folder passes its project on to whatever is made in it later.
            command.args(["-type", "d", "-exec", "chattr", "-p", &number, "+P", "{}", "+", "-o"]);
            command.args(["-type", "f", "-exec", "chattr", "-p", &number, "{}", "+"]);
            run_on_host(command, "").await?;
            folder.mark(MARK)?;
        }
        self.set_limit(project, bytes).await
    }
}
