//! What each command does.

mod applications;
mod dev;
mod diff;
mod events;
mod hosts;
mod import;
mod nodes;
mod serve;
mod status;

use std::process::ExitCode;

use api::WriteOptions;
use api::zone_v1::Resources;

use crate::arguments::{Command, Hosts, HostsAction, Write};
use crate::connection::connect;
use crate::output::Output;
use crate::problem::Problem;

pub(crate) async fn run(command: Command, server: &str, output: &Output) -> Result<ExitCode, Problem> {
    let client = || connect(server);
    match command {
        Command::Dev(arguments) => dev::run(arguments, output).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Import(arguments) => import::run(&arguments, output),
        Command::Hosts(Hosts { action: Some(HostsAction::Add(arguments)), .. }) => {
            hosts::add(&client()?, arguments, output).await
        }
        Command::Hosts(Hosts { action: None, state }) => hosts::list(&client()?, &state, output).await,
        Command::Plan { file } => {
            applications::deploy(&client()?, &file, Write { dry_run: true, reason: None }.into(), output).await
        }
        Command::Deploy { file, write } => applications::deploy(&client()?, &file, write.into(), output).await,
        Command::Remove { application, write } => {
            applications::remove(&client()?, &application, write.into(), output).await
        }
        Command::Status => status::status(&client()?, output).await,
        Command::Nodes(arguments) => nodes::list(&client()?, arguments, output).await,
        Command::Apps { application: None } => applications::list(&client()?, output).await,
        Command::Apps { application: Some(id) } => applications::show(&client()?, &id, output).await,
        Command::Events(arguments) => events::list(&client()?, arguments, output).await,
        Command::Check => return status::check(&client()?, output).await,
    }
    .map(|()| ExitCode::SUCCESS)
}

impl From<Write> for WriteOptions {
    fn from(Write { dry_run, reason }: Write) -> Self {
        Self { dry_run, reason }
    }
}

/// The cells for vcpu, memory, disk and GPUs.
fn size_cells(resources: &Resources) -> [String; 4] {
    let gpus = if resources.gpu_count == 0 { String::new() } else { resources.gpu_count.to_string() };
    [resources.vcpu.to_string(), resources.memory_gb.to_string(), resources.disk_gb.to_string(), gpus]
}

fn joined(items: &[impl ToString], separator: &str) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(separator)
}
