//! `dev`: a zone to look around in. It is a real server with a store of its own, which goes when it stops.

use std::net::SocketAddr;
use std::sync::Arc;

use api::{Client, WriteOptions};
use engine::{Clock, Engine};
use journal::{Journal, SqliteStore};
use terms::counted;

use super::{diff, serve};
use crate::arguments::Dev;
use crate::connection::{default_data_folder, stored_or_new_token, token_from_environment};
use crate::files::{ApplicationFile, Source, Tables, ZoneFile};
use crate::output::{Output, table};
use crate::problem::Problem;

const HOSTS: &str = include_str!("../../../../examples/hosts.csv");
const APPLICATION: &str = include_str!("../../../../examples/search.toml");

pub(super) async fn run(arguments: Dev, output: &Output) -> Result<(), Problem> {
    let example = || Ok(Source::new("examples/search.toml", APPLICATION));
    let application = ApplicationFile::read(arguments.application_file.as_deref().map_or_else(example, Source::read)?)?;
    let (stop, file) = (serve::stop_signal()?, ZoneFile::read(None)?);
    serve::start_log(None, "warn");

    // With the token that other commands look for, they need to be told nothing.
    let token = token_from_environment().map_or_else(|| stored_or_new_token(&default_data_folder()?), Ok)?;
    let data = tempfile::Builder::new().prefix("noderepo-dev-").tempdir();
    let data = data.map_err(|error| Problem::new(format!("cannot make a temporary folder: {error}; check TMPDIR")))?;
    let (listener, address) = serve::bind(arguments.listen).await?;
    let journal = Journal::new(SqliteStore::open(data.path())?);
    let running = Engine::start(journal, Arc::new(file.settings), Clock::System, file.upkeep)?;
    server::take_charge(running.engine(), Some(&token)).await?;

    let client = Client::new(&address.to_string())?.with_token(&token)?;
    let mut filled = Ok(());
    let until_stopped = async {
        filled = fill(&client, &application, address, output).await;
        if filled.is_ok() {
            stop.await;
        }
    };
    serve::serve(listener, running, until_stopped).await.and(filled)
}

async fn fill(
    client: &Client,
    application: &ApplicationFile,
    address: SocketAddr,
    output: &Output,
) -> Result<(), Problem> {
    let options = WriteOptions::default();
    let inventory = Tables::read(Source::new("examples/hosts.csv", HOSTS), None, None)?.inventory(true)?;
    client.add_hosts(&inventory, &options).await?;
    let deployment = client.deploy(&application.id, &application.document, &options).await;
    output.show(&deployment.map_err(|error| application.explain(error))?, |deployment| {
        format!(
            "A zone with {} is serving at http://{address}.\n\n{}\nThe nodes are allocated; nothing runs on them. \
             In another terminal, try:\n\n{}\nCtrl-C stops the zone and removes it.",
            counted(inventory.hosts.len(), "example host"),
            diff::deployment(deployment, false),
            suggestions(application, address),
        )
    });
    Ok(())
}

fn suggestions(application: &ApplicationFile, address: SocketAddr) -> String {
    let program = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let server = if address == ([127, 0, 0, 1], 4080).into() { String::new() } else { format!(" --server {address}") };
    let commands = [
        ("status".into(), "the zone at a glance"),
        ("hosts".into(), "how full each host is"),
        (format!("apps {} > app.toml", application.id), "the application's file; change a number in it"),
        ("plan app.toml".into(), "what that would do"),
        ("deploy app.toml".into(), "do it"),
        ("retire a1.fleet.example".into(), "move the work off a host"),
        ("explain a1.fleet.example".into(), "what that waits for"),
        ("events".into(), "what happened, and why"),
    ];
    table(
        ["", ""],
        commands.map(|(command, what): (String, _)| [format!("  {program}{server} {command}"), format!("# {what}")]),
    )
}
