//! `import`: filling an empty store from another zone's list of nodes.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use engine::Clock;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use journal::Cause;
use serde::Serialize;
use server::ListError;
use types::counted;

use super::control_plane::open_journal;
use crate::arguments::Import;
use crate::connection::default_data_folder;
use crate::files::ZoneFile;
use crate::output::Output;
use crate::problem::Problem;

#[derive(Serialize)]
struct Imported {
    hosts: usize,
    nodes: usize,
    applications: usize,
    violations: Vec<String>,
}

pub(super) fn run(arguments: &Import, output: &Output) -> Result<(), Problem> {
    let zone_file = ZoneFile::read(arguments.place.config.as_deref())?;
    let name = arguments.file.display();
    let now = Clock::system().now();
    let unreadable = |error| Problem::new(format!("cannot read {name}: {error}"));
    let file = File::open(&arguments.file).map_err(unreadable)?;
    let data = arguments.place.data.clone().map_or_else(default_data_folder, Ok)?;
    let journal = open_journal(&zone_file, &data, "")?;
    journal.check_empty()?;

    let progress = ProgressBar::new(file.metadata().map_err(unreadable)?.len()).with_finish(ProgressFinish::AndClear);
    ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
        .into_iter()
        .for_each(|it| progress.set_style(it));
    progress.set_message("Reading");
    let list = BufReader::with_capacity(1 << 16, progress.wrap_read(file));
    let zone = server::read_node_list(list, Arc::new(zone_file.settings), now).map_err(|error| match error {
        ListError::Read(error) => unreadable(error),
        ListError::Content(at) => {
            Problem::new(format!("{name}, line {}, column {}: {}", at.line, at.column, at.problem))
        }
    })?;
    progress.set_message("Checking and storing");
    let hosts = zone.nodes().filter(|node| node.is_host()).count();
    let violations = zone::violations(&zone).iter().map(ToString::to_string).collect();
    let imported =
        Imported { hosts, nodes: zone.nodes().len() - hosts, applications: zone.applications().len(), violations };
    let hosts = counted(imported.hosts, "host");
    let nodes = counted(imported.nodes, "node");
    let contents = format!("{hosts}, {nodes} and {}", counted(imported.applications, "application"));
    journal.found(&zone, now, Cause::new("system", format!("import {contents}")))?;
    drop(progress);

    if let Some(first) = imported.violations.first() {
        let count = counted(imported.violations.len(), "violation");
        output.note(&format!("the list has {count}, which `noderepo check` will show. The first: {first}"));
    }
    output.show(&imported, |_| {
        format!(
            "Imported {contents} into {}.\nStart the zone with `noderepo serve` and the same options. \
             It is paused, and gives up no node, until `noderepo resume`.",
            journal.place()
        )
    });
    Ok(())
}
