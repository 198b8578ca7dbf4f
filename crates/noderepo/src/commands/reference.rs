//! `completions`, `man` and `schema`: what the program says of itself, for shells, readers and editors.

use std::path::Path;

use clap_complete::Shell;
use serde_json::json;

use crate::arguments::{FileKind, command};
use crate::files::{ZoneFile, application_schema};
use crate::output::Output;
use crate::problem::Problem;

pub(super) fn completions(shell: Shell, output: &Output) -> Result<(), Problem> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "noderepo", &mut script);
    output.print(&String::from_utf8(script).map_err(Problem::new)?);
    Ok(())
}

pub(super) fn man(folder: &Path, output: &Output) -> Result<(), Problem> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command(), folder));
    written.map_err(|error| Problem::new(format!("cannot write to {}: {error}", folder.display())))?;
    output.show(&json!({"folder": folder.to_str()}), |_| format!("The man pages are in {}.", folder.display()));
    Ok(())
}

pub(super) fn schema(file: FileKind, output: &Output) -> Result<(), Problem> {
    let (mut schema, title) = match file {
        FileKind::Application => (application_schema()?, "A noderepo application file"),
        FileKind::Zone => (ZoneFile::schema(), "A noderepo zone file"),
    };
    schema.insert("title".into(), title.into());
    output.print(&(serde_json::to_string_pretty(&schema).map_err(Problem::new)? + "\n"));
    Ok(())
}
