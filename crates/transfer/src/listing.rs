//! What the target has, as it tells the source.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use crate::attributes::Privilege;
use crate::blocks::{Hash, PIECE};
use crate::cache::{Cache, Record};
use crate::messages::{Entry, Listed};
use crate::walk::{Found, Kind, Walk};

pub(crate) struct Lister<'a> {
    cache: &'a Cache,
    walk: Walk,
    buffer: Vec<u8>,
}

impl<'a> Lister<'a> {
    pub(crate) fn new(top: Arc<OwnedFd>, cache: &'a Cache) -> Self {
        Self { cache, walk: Walk::new(top), buffer: vec![0; PIECE] }
    }

    /// As many of the next entries as fit a frame. There are none at the end.
    pub(crate) fn next_page(&mut self) -> io::Result<Vec<Listed>> {
        const ENTRY_BYTES: usize = 100;
        let mut entries = Vec::new();
        let mut bytes = 0;
        while bytes < PIECE
            && let Some(found) = self.walk.next()?
        {
            let target = match &found.kind {
                Kind::Symlink(target) => target,
                Kind::HardLink(first) => first.bytes(),
                _ => &[],
            };
            bytes += ENTRY_BYTES + found.path.bytes().len() + target.len();
            entries.push(self.describe(&found).map_err(|error| found.path.name_in(error))?);
        }
        Ok(entries)
    }

    pub(crate) fn digest(mut self) -> io::Result<Hash> {
        let mut digest = 0;
        while let Some(found) = self.walk.next()? {
            digest = self.describe(&found)?.entry.add_to(digest, self.cache.hashing);
        }
        Ok(digest)
    }

    fn describe(&mut self, found: &Found) -> io::Result<Listed> {
        let privilege = Privilege::own();
        let hashing = self.cache.hashing;
        let plain = |contents| Record { contents, stamp: None };
        let Record { contents, stamp } = match found.kind {
            Kind::Folder => plain(hashing.add_extended(0, &privilege.extended(&*found.folder)?)),
            Kind::File if let Some(record) = self.cache.get(&found.stat) => record,
            Kind::File => {
                let file = found.open()?.ok_or(io::ErrorKind::NotFound)?;
                let digest = self.cache.read_file(&file, &found.stat, &mut self.buffer)?;
                let record = plain(hashing.add_extended(digest, &privilege.extended(&file)?));
                self.cache.put(&found.stat, record).map(|()| record)?
            }
            _ => plain(0),
        };
        let basic = privilege.basic(&found.stat);
        let entry = Entry { path: found.path.clone(), kind: found.kind.clone(), basic, size: found.size(), contents };
        Ok(Listed { entry, stamp })
    }
}
