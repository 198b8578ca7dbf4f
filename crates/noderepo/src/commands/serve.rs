//! `serve`: running a zone until a signal says stop.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Instant;

use engine::Clock;
use journal::{Journal, SqliteStore};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use zone::{Role, Zone};

use super::plane::Plane;
use crate::arguments::{LogFormat, Serve};
use crate::connection::{default_data_folder, new_secret, stored_or_new_secret, token_file, token_from_environment};
use crate::files::ZoneFile;
use crate::problem::Problem;

pub(super) async fn run(arguments: Serve) -> Result<(), Problem> {
    let Serve { place, listen, rehearsal, new_token: replace_token, change_zone, log_format } = arguments;
    let (started, stop) = (Instant::now(), stop_signal()?);
    let file = ZoneFile::read(place.config.as_deref())?;
    let data = place.data.map_or_else(default_data_folder, Ok)?;
    start_log(log_format, "info");

    let journal = Journal::new(SqliteStore::open(&data)?);
    let (listener, address) = bind(listen.unwrap_or(file.listen)).await?;
    let (loaded, wanted) = (journal.load()?, file.settings.identity());
    let identity =
        loaded.records.control.identity.as_ref().filter(|_| !change_zone && !loaded.records.nodes.is_empty());
    if let Some(identity) = identity.filter(|&identity| *identity != wanted) {
        return Err(Problem::new(format!(
            "the zone in {} has {identity}, and would now have {wanted}; give its zone file with --config, \
             or if the change is meant, add --change-zone",
            data.display()
        )));
    }
    let clock = if rehearsal { stopped_clock(&journal)? } else { Clock::System };
    let plane = Plane::start((journal, loaded), file, &data, address, clock).await?;
    let token = admin_token(&plane.engine().zone(), &data, replace_token)?;
    server::take_charge(plane.engine(), token.as_deref()).await?;

    if !address.ip().is_loopback() {
        tracing::warn!(%address, "tokens travel unencrypted to this address; put a proxy with TLS in front of it");
    }
    let (revision, nodes) = {
        let zone = plane.engine().zone();
        (zone.revision(), zone.nodes().len())
    };
    let milliseconds = started.elapsed().as_millis() as u64;
    tracing::info!(%address, data = %data.display(), revision, nodes, rehearsal, milliseconds, "serving");
    plane.serve(listener, stop).await
}

pub(super) async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Problem> {
    let bound = TcpListener::bind(address).await.and_then(|listener| listener.local_addr().map(|at| (listener, at)));
    bound.map_err(|error| {
        Problem::new(format!("cannot listen on {address}: {error}; choose another address with --listen"))
    })
}

/// Done at the first SIGTERM or SIGINT from now on.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>, Problem> {
    let listen = |kind| signal(kind).map_err(|error| Problem::new(format!("cannot listen for signals: {error}")));
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}

pub(super) fn start_log(format: Option<LogFormat>, level: &str) {
    let is_terminal = std::io::stderr().is_terminal();
    let filter = EnvFilter::try_from_env("NODEREPO_LOG").unwrap_or_else(|_| EnvFilter::new(level));
    // A log that cannot be written, on a full disk say, must not take the server with it.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
    match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => log.with_ansi(is_terminal).with_target(false).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}

/// A rehearsal that was stopped goes on from where its clock had got to.
fn stopped_clock(journal: &Journal) -> Result<Clock, Problem> {
    let extent = journal.extent()?;
    let last = journal.events(extent.head.saturating_sub(1).max(extent.pruned_through), 1)?;
    Ok(Clock::stopped_at(Clock::System.now().max(last.first().map(|event| event.at).unwrap_or_default())))
}

fn admin_token(zone: &Zone, data: &Path, replace: bool) -> Result<Option<String>, Problem> {
    let given = token_from_environment();
    if !replace && zone.control().tokens.values().any(|token| token.role == Role::Admin) {
        if given.is_some_and(|token| !server::is_known_token(zone, &token)) {
            tracing::warn!("NODEREPO_TOKEN is not this zone's token; to make it that, start with --new-token");
        }
        return Ok(None);
    }
    match given {
        Some(token) if token.trim().bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token)),
        Some(_) => Err(Problem::new("NODEREPO_TOKEN cannot be sent in a header; use ASCII without spaces")),
        None => (if replace { new_secret(&token_file(data)) } else { stored_or_new_secret(&token_file(data)) })
            .inspect(|_| tracing::info!(file = %token_file(data).display(), "the admin token is in a file"))
            .map(Some),
    }
}
