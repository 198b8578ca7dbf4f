//! A node's hosts file, which a container has as `/etc/hosts`. With it, services find each other while no server is up.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::path::PathBuf;

use types::Hostname;

use super::NodeFolder;
use super::disk::naming;
use crate::files::Durability;

/// This ends each of the zone's lines. Other lines are kept, since a container may add its own, but not the zeros that a
/// power cut can leave.
const MARK: &str = " # noderepo";

/// A container can write to the file, so the agent does not read one that is larger than any list of names.
const LARGEST: u64 = 16 << 20;

impl NodeFolder {
    pub(crate) fn hosts_file(&self) -> PathBuf {
        self.file("hosts")
    }

    /// Begins the file anew, while no service has it open.
    pub(crate) fn begin_hosts(&self, text: &str) -> io::Result<()> {
        let path = self.hosts_file();
        self.disk.write(&path, text.as_bytes(), 0o644, Durability::Cached).map_err(naming(&path))
    }

    /// A container has the file itself mounted, so it is changed in place. It is never shortened, so that no reader
    /// finds it empty.
    pub(crate) fn write_names(&self, names: &BTreeMap<Hostname, Vec<IpAddr>>) -> io::Result<()> {
        let path = self.hosts_file();
        let present = match self.disk.metadata(&path) {
            Ok(metadata) if metadata.length > LARGEST => return Err(naming(&path)(io::ErrorKind::FileTooLarge.into())),
            Ok(_) => self.disk.read_text(&path)?,
            Err(_) if names.is_empty() => return Ok(()),
            Err(_) => self.begin_hosts("").map(|()| String::new())?,
        };
        let kept = present
            .lines()
            .filter(|line| !line.is_empty() && !line.ends_with(MARK) && !line.contains('\0'))
            .map(|it| format!("{it}\n"));
        let own =
            names.iter().flat_map(|(name, all)| all.iter().map(move |address| format!("{address} {name}{MARK}\n")));
        let mut text = String::from_iter(kept.chain(own));
        text += &"\n".repeat(present.len().saturating_sub(text.len()));
        if text == present { Ok(()) } else { self.disk.overwrite(&path, text.as_bytes()).map_err(naming(&path)) }
    }
}
