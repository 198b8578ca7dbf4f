//! A host's disk: a file system in an image, which can be stopped as a loss of power would stop it.

use std::io;
use std::path::{Path, PathBuf};

use crate::programs::{POLL, command, run};

/// The image is sparse, and takes only what is written.
const BYTES: u64 = 16 << 30;

const UNMOUNT_ATTEMPTS: u32 = 100;

pub(crate) struct Disk {
    image: PathBuf,
    folder: PathBuf,
}

impl Disk {
    /// Makes a disk, and mounts it on a folder.
    pub(crate) async fn new(folder: &Path) -> io::Result<Self> {
        let disk = Self { image: folder.with_extension("img"), folder: folder.into() };
        std::fs::File::create(&disk.image)?.set_len(BYTES)?;
        run(command("mkfs.ext4").args(["-q", "-E", "lazy_itable_init=1,lazy_journal_init=1"]).arg(&disk.image)).await?;
        disk.mount().await.map(|()| disk)
    }

    async fn mount(&self) -> io::Result<()> {
        run(command("mount").args(["-o", "loop,noinit_itable"]).args([&self.image, &self.folder])).await
    }

    /// A process that has been killed holds its files for a moment longer.
    async fn unmount(&self) -> io::Result<()> {
        let attempt = async || run(command("umount").arg(&self.folder)).await;
        for _ in 1..UNMOUNT_ATTEMPTS {
            if attempt().await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(POLL).await;
        }
        attempt().await
    }

    /// Stops the file system at once, with neither its data nor its journal written. `xfs_io` does that for ext4 too.
    pub(crate) async fn lose_power(&self) -> io::Result<()> {
        run(command("xfs_io").args(["-x", "-c", "shutdown"]).arg(&self.folder)).await
    }

    pub(crate) async fn regain_power(&self) -> io::Result<()> {
        self.unmount().await?;
        self.mount().await
    }

    pub(crate) async fn remove(self) -> io::Result<()> {
        self.unmount().await.and_then(|()| std::fs::remove_file(&self.image))
    }

    /// Whether this machine can make a disk that loses what was not synced.
    pub(crate) async fn works_in(folder: &Path) -> bool {
        let trial = async {
            std::fs::create_dir(folder)?;
            let disk = Self::new(folder).await?;
            let unsynced = folder.join("unsynced");
            let cut = async {
                std::fs::write(&unsynced, "text")?;
                disk.lose_power().await?;
                disk.regain_power().await
            };
            let is_lost = cut.await.is_ok() && !std::fs::read(&unsynced).is_ok_and(|it| it == b"text");
            disk.remove().await.map(|()| is_lost)
        };
        trial.await.unwrap_or(false)
    }
}
