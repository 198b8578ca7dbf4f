//! What is kept outside the zone and its hosts: the logs of nodes that are gone, and encrypted snapshots of data.
//!
//! Every operation blocks, and streams: no more than one part of an object is in memory.

mod cipher;
mod keys;
mod objects;
mod packing;

use std::fs::File;
use std::io;
use std::path::Path;

pub use keys::{DataKey, KeyError, Keyring, PublicKey, SecretKey};
pub use objects::BlobStore;

use self::cipher::{Decrypting, Encrypting};

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    /// The snapshot is unusable, so trying again would not help.
    #[error("{0}")]
    Damaged(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl BlobStore {
    pub fn upload(&self, name: &str, mut file: File) -> io::Result<()> {
        let mut object = self.writer(name, file.metadata()?.len())?;
        io::copy(&mut file, &mut object)?;
        object.finish()
    }

    /// Stores all that is in a folder, which nothing may change meanwhile. The object is stored completely or not at
    /// all.
    ///
    /// The object is then read back to its end, since it may be about to become the only copy.
    pub fn save(&self, name: &str, key: &DataKey, folder: &Path) -> io::Result<()> {
        let encrypting = Encrypting::new(key, self.writer(name, packing::size(folder)?)?)?;
        packing::pack(folder, encrypting)?.finish()?.finish()?;
        let object =
            self.reader(name)?.ok_or_else(|| io::Error::other("the store does not have what it was just given"))?;
        io::copy(&mut Decrypting::new(key, object), &mut io::sink()).map(drop)
    }

    /// Fills an empty folder. The folder's files may be used only if the restore succeeds.
    pub fn restore(&self, name: &str, key: &DataKey, folder: &Path) -> Result<(), RestoreError> {
        let object = self.reader(name)?.ok_or(RestoreError::Damaged("its file is missing"))?;
        let mut decrypting = Decrypting::new(key, object);
        match packing::unpack(&mut decrypting, folder) {
            _ if decrypting.is_damaged() => Err(RestoreError::Damaged("its file is damaged, or is cut short")),
            outcome => Ok(outcome?),
        }
    }
}
