//! The command line: it reads users' files, calls a server or is one, and shows the answers.

mod arguments;
mod commands;
mod connection;
mod files;
mod output;
mod problem;

use std::process::ExitCode;

use agent::huge_pages;
use clap::FromArgMatches;

use crate::arguments::{Arguments, Command};
use crate::output::Output;
use crate::problem::Problem;

/// The zone is made of many small values that one thread allocates and another frees, which this allocator is good at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Reading the arguments would already allocate huge pages.
    huge_pages::forgo();
    let Arguments { command, target, json } =
        Arguments::from_arg_matches(&arguments::command().get_matches()).unwrap_or_else(|error| error.exit());
    if !matches!(command, Command::Agent(_)) {
        huge_pages::restore();
    }
    let output = Output::new(json);
    let runtime = match command {
        Command::Serve(_) | Command::Dev(_) => tokio::runtime::Builder::new_multi_thread().enable_all().build(),
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build(),
    };
    let runtime = runtime.map_err(|error| Problem::new(format!("cannot start: {error}")));
    runtime.and_then(|runtime| runtime.block_on(commands::run(command, &target, &output))).unwrap_or_else(|problem| {
        output.problem(&problem);
        ExitCode::FAILURE
    })
}
