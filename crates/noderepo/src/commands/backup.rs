//! `backup` and `restore`.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;
use std::sync::Arc;

use api::Client;
use engine::Clock;
use journal::{Cause, backup};
use serde::Serialize;
use types::counted;
use zone::{Draft, Records, Zone};

use super::control_plane::{check_identity, open_journal};
use crate::arguments::ZoneLocation;
use crate::connection::default_data_folder;
use crate::files::ZoneFile;
use crate::output::{Output, with_progress};
use crate::problem::Problem;

#[derive(Serialize)]
struct Contents {
    revision: u64,
    hosts: usize,
    nodes: usize,
    applications: usize,
    secrets: usize,
}

impl Contents {
    fn of(records: &Records) -> Self {
        let hosts = records.nodes.values().filter(|node| node.is_host()).count();
        let nodes = records.nodes.len() - hosts;
        let applications = records.applications.len();
        Self { revision: records.revision, hosts, nodes, applications, secrets: records.secrets.len() }
    }

    fn in_words(&self) -> String {
        let hosts = counted(self.hosts, "host");
        let nodes = counted(self.nodes, "node");
        format!("revision {}, with {hosts}, {nodes} and {}", self.revision, counted(self.applications, "application"))
    }
}

fn read(path: &Path, name: &Path) -> Result<Records, Problem> {
    let records = File::open(path).map_err(Into::into).and_then(|file| backup::read(BufReader::new(file)));
    records.map_err(|error| Problem::new(format!("cannot use {}: {error}", name.display())))
}

/// A file that is there is replaced only if it is a backup, and only by one that has been read back.
pub(super) async fn save(client: &Client, path: &Path, output: &Output) -> Result<(), Problem> {
    let failure =
        |error: std::io::Error| Problem::new(format!("cannot write {}: {error}; check its folder", path.display()));
    if File::open(path).is_ok_and(|file| !backup::may_be_replaced(BufReader::new(file))) {
        return Err(Problem::new(format!("{} is there, and is not a backup; choose another name", path.display())));
    }
    let absolute = std::path::absolute(path).map_err(failure)?;
    let folder = absolute.parent().unwrap_or(&absolute);
    let mut file = tempfile::NamedTempFile::new_in(folder).map_err(failure)?;
    with_progress("Saving".into(), client.backup(|bytes| file.write_all(bytes).map_err(failure))).await?;
    file.as_file().sync_all().map_err(failure)?;
    let contents = Contents::of(&read(file.path(), path)?);
    file.persist(path).map_err(|error| failure(error.error))?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failure)?;
    if contents.secrets > 0 {
        output.note("its secrets open only with the server's key file, which is not in it; keep a copy of that too");
    }
    output.show(&contents, |contents| format!("Saved {} to {}.", contents.in_words(), path.display()));
    Ok(())
}

pub(super) fn restore(path: &Path, place: &ZoneLocation, output: &Output) -> Result<(), Problem> {
    let file = ZoneFile::read(place.config.as_deref())?;
    let records = read(path, path)?;
    let now = Clock::system().now();
    check_identity(&records, &file.settings, &path.display().to_string(), "")?;
    let journal = open_journal(&file, &place.data.clone().map_or_else(default_data_folder, Ok)?, "")?;
    let contents = Contents::of(&records);
    let mut seed = zone::Seed::default();
    getrandom::fill(&mut seed).map_err(Problem::new)?;
    let mut draft = Draft::new(&Zone::new(Arc::new(file.settings), records).started_at(now), now, seed);
    rules::restoring::restore(&mut draft);
    journal.found(&draft, now, Cause::new("system", format!("restore {}", contents.in_words())))?;
    if contents.secrets > 0 {
        output.note("its secrets open only with the key file of the server that it was saved from; bring that too");
    }
    output.show(&contents, |contents| {
        format!(
            "Restored {}, into {}.\nStart the zone with `noderepo serve` and the same options. \
             It is paused, and starts, stops and wipes nothing, until `noderepo resume`.",
            contents.in_words(),
            journal.place()
        )
    });
    Ok(())
}
