//! What each command does.

mod agent;
mod applications;
mod archives;
#[cfg_attr(not(feature = "aws"), path = "without_aws.rs")]
mod aws;
mod backup;
mod bench;
mod capacity;
mod consolidation;
mod control_plane;
mod data;
mod dev;
mod diff;
mod drill;
mod drill_page;
mod endpoints;
mod events;
mod flags;
mod hello;
mod hosts;
mod import;
mod joining;
mod machines;
mod nodes;
mod operations;
mod process;
mod providers;
mod recipes;
mod reference;
mod report;
mod secrets;
mod serve;
mod simulate;
mod snapshots;
mod status;
mod switchover;
mod tokens;
mod traffic;
mod upgrade;
mod waits;

use std::process::ExitCode;

use api::WriteOptions;
use api::zone_v1::Message;
use api::zone_v1::{Operation, Resources};

use crate::arguments::{
    Apps, Command, Data, DataAction, ForcibleNodes, GiveUp, Hosts, HostsAction, JobsAction, NodeNames, Target, Write,
};
use crate::connection::connect;
use crate::output::Output;
use crate::problem::Problem;

pub(crate) async fn run(command: Command, target: &Target, output: &Output) -> Result<ExitCode, Problem> {
    let client = || connect(target);
    match command {
        Command::Dev(arguments) => dev::run(arguments, output).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Agent(arguments) => agent::run(*arguments, target, output).await,
        Command::Tokens { action } => tokens::run(&client()?, action, output).await,
        Command::Secrets { action } => secrets::run(&client()?, action, output).await,
        Command::Recipes { name, copy_to } => recipes::run(name.as_deref(), copy_to.as_deref(), output),
        Command::Drill(arguments) => return drill::run(arguments, output).await,
        Command::DrillCall(arguments) => drill::call(arguments).await,
        Command::Hello { port } => hello::run(port).await,
        Command::Restart(restart) => operations::restart(&client()?, restart, output).await,
        Command::Switchover(arguments) => switchover::run(&client()?, arguments, output).await,
        Command::Reboot(arguments) => operations::reboot(&client()?, arguments, output).await,
        Command::Upgrade { action } => upgrade::run(&client()?, action, output).await,
        Command::Capacity(arguments) => return capacity::run(&client()?, arguments, output).await,
        Command::Consolidation => consolidation::run(&client()?, output).await,
        Command::Catalog(arguments) => return aws::catalog(arguments, output).await,
        Command::Endpoints(arguments) => return endpoints::run(client, arguments, output).await,
        Command::Snapshots { action } => snapshots::run(&client()?, action, output).await,
        Command::Archives { action } => archives::run(&client()?, action, output).await,
        Command::Backup { file } => backup::save(&client()?, &file, output).await,
        Command::Restore { file, place } => backup::restore(&file, &place, output),
        Command::Import(arguments) => import::run(&arguments, output),
        Command::Hosts(Hosts { action: Some(HostsAction::Add(arguments)), .. }) => {
            hosts::add(&client()?, arguments, output).await
        }
        Command::Hosts(arguments) => hosts::list(&client()?, arguments, output).await,
        Command::Plan { file, data } => {
            applications::deploy(&client()?, &file, data.with(Write { dry_run: true, reason: None }), false, output)
                .await
        }
        Command::Deploy { file, no_wait, data, write } => {
            applications::deploy(&client()?, &file, data.with(write), !no_wait, output).await
        }
        Command::Remove { application, data, write } => {
            applications::remove(&client()?, &application, data.with(write), output).await
        }
        Command::Explain { name } => waits::explain(&client()?, &name, output).await,
        Command::Retire { hostnames, cancel, deprovision, wait, write } => {
            let verb = if cancel {
                "unretire"
            } else if deprovision {
                "deprovision"
            } else {
                "retire"
            };
            let client = client()?;
            let awaited = waits::active_nodes(&client, if wait { &hostnames } else { &[] }).await?;
            operations::operate(&client, verb, NodeNames { hostnames, write }.into(), output).await?;
            waits::follow_retirement(&client, &awaited, output).await
        }
        Command::Fail { nodes, data } => operations::operate(&client()?, "fail", nodes.with(data), output).await,
        Command::Park(nodes) => operations::operate(&client()?, "park", nodes.with(GiveUp::default()), output).await,
        Command::Recover(nodes) => operations::operate(&client()?, "recover", nodes.into(), output).await,
        Command::Data(Data { action: Some(DataAction::Drained(nodes)), .. }) => {
            operations::operate(&client()?, "data/drained", nodes.into(), output).await
        }
        Command::Data(Data { action: Some(DataAction::Discard(nodes)), .. }) => {
            operations::operate(&client()?, "data/discard", nodes.into(), output).await
        }
        Command::Data(Data { application, .. }) => data::list(&client()?, application.as_ref(), output).await,
        Command::Pause(write) => operations::set_paused(&client()?, true, write.into(), output).await,
        Command::Resume(write) => operations::set_paused(&client()?, false, write.into(), output).await,
        Command::Jobs { action: None } => operations::jobs(&client()?, output).await,
        Command::Jobs { action: Some(JobsAction::Run { job, dry_run }) } => {
            operations::run_job(&client()?, &job, dry_run, output).await
        }
        Command::Machines { action } => machines::run(&client()?, action, output).await,
        Command::Flags { action } => flags::run(&client()?, action, output).await,
        Command::Simulate(arguments) => return simulate::run(&arguments, output),
        Command::Bench(arguments) => bench::run(arguments, output).await,
        Command::Completions { shell } => reference::completions(shell, output),
        Command::Man { folder } => reference::man(&folder, output),
        Command::Schema { file } => reference::schema(file, output),
        Command::Status => status::status(&client()?, output).await,
        Command::Nodes(arguments) => nodes::list(&client()?, arguments, output).await,
        Command::Apps(Apps { application: None, search, sort }) => {
            applications::list(&client()?, search, sort, output).await
        }
        Command::Apps(Apps { application: Some(id), .. }) => applications::show(&client()?, &id, output).await,
        Command::Events(arguments) => events::list(&client()?, arguments, output).await,
        Command::Check => return status::check(&client()?, output).await,
    }
    .map(|()| ExitCode::SUCCESS)
}

impl From<Write> for WriteOptions {
    fn from(Write { dry_run, reason }: Write) -> Self {
        Self { dry_run, reason, give_up_data: None }
    }
}

impl From<NodeNames> for (Operation, WriteOptions) {
    fn from(NodeNames { hostnames, write }: NodeNames) -> Self {
        ForcibleNodes { hostnames, force: false, write }.with(GiveUp::default())
    }
}

impl ForcibleNodes {
    fn with(self, GiveUp { give_up_data }: GiveUp) -> (Operation, WriteOptions) {
        (Operation { hostnames: self.hostnames, force: self.force, give_up_data }, self.write.into())
    }
}

impl GiveUp {
    fn with(self, write: Write) -> WriteOptions {
        WriteOptions { give_up_data: Some(joined(&self.give_up_data, ",")), ..write.into() }
    }
}

/// Shows the answer to a write that is confirmed by a sentence, and what to do next.
fn show_message(output: &Output, answer: &Message, next: &str) {
    output.show(answer, |Message { message, changes, holders, .. }| match changes {
        Some(changes) => format!("{}{}Nothing was changed.", diff::lines(changes, usize::MAX), diff::holders(holders)),
        None => format!("{}. {next}", message.trim_end_matches('.')),
    });
}

/// The cells for vcpu, memory, disk and GPUs.
fn size_cells(resources: &Resources) -> [String; 4] {
    let gpus = if resources.gpu_count == 0 { String::new() } else { resources.gpu_count.to_string() };
    [resources.vcpu.to_string(), resources.memory_gb.to_string(), resources.disk_gb.to_string(), gpus]
}

fn exit_code(is_good: bool) -> ExitCode {
    if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn cents(cost: f64) -> f64 {
    (cost * 100.0).round() / 100.0
}

fn joined(items: &[impl ToString], separator: &str) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(separator)
}
