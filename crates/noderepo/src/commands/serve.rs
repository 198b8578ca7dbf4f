//! `serve`: running a zone until a signal says stop.

use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use engine::{Clock, Engine, ServerRole};
use journal::{Journal, Loaded, SqliteStore, StoreError};
use server::{ListenerSetup, Tls};
use zone::{Role, Zone};

use super::control_plane::{ControlPlane, check_identity, open_journal};
use super::process::{bind, start_log, stop_signal};
use crate::arguments::Serve;
use crate::connection::{default_data_folder, new_secret, stored_or_new_secret, token_file, token_from_environment};
use crate::files::{Provider, ZoneFile};
use crate::problem::Problem;

/// This is twice the time that it takes to become the leader of a zone that has no other server.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(12);

/// A file of this name is in the data folder of a server that has served a zone from ZooKeeper.
const SHARED_MARK: &str = "zone-is-in-zookeeper";

pub(super) async fn run(arguments: Serve) -> Result<(), Problem> {
    let Serve { place, listen, url, node, rehearsal, new_token: replace_token, change_zone, log_format } = arguments;
    let started = Instant::now();
    let mut stop = pin!(stop_signal(false)?);
    start_log(log_format, "info");
    let mut file = ZoneFile::read(place.config.as_deref())?;
    file.settings.own_node = node;
    if rehearsal && file.ensemble.is_some() {
        return Err(Problem::new(
            "a rehearsal would change the real zone; restore a backup, with a zone file that has no zookeeper",
        ));
    }
    if !rehearsal {
        super::joining::check_reachable(&file, listen.unwrap_or(file.server.listen))?;
    }
    let data = place.data.map_or_else(default_data_folder, Ok)?;

    let (ListenerSetup { listener, tls, is_secure, url, ca_file, zookeeper_certificate }, address) =
        listener_setup(&file, listen, url).await?;
    // While the server waits for ZooKeeper, callers are better turned away than left unanswered.
    let listener = file.ensemble.is_none().then_some(listener);
    let (journal, loaded) = tokio::select! {
        opened = open_when_there(&file, &data, &url) => opened?,
        () = &mut stop => return Ok(()),
    };
    let listener = if let Some(listener) = listener { listener } else { bind(address)?.0 };
    let setup = ListenerSetup { listener, tls, is_secure, url, ca_file, zookeeper_certificate };
    if !change_zone {
        check_not_second_zone(&journal, &loaded, &data)?;
        check_identity(
            &loaded.records,
            &file.settings,
            &journal.place(),
            ", or if the change is meant, add --change-zone",
        )?;
    }
    let clock = if rehearsal { stopped_clock(&journal)? } else { Clock::system() };
    let plane = ControlPlane::start((journal, loaded), file, &data, address, clock).await?;
    let engine = plane.engine().clone();
    if replace_token || !engine.is_shared() {
        let lead = tokio::time::timeout(ELECTION_TIMEOUT, engine.wait_for_role(is_leading)).await;
        lead.map_err(|_| Problem::new("only the leader can replace the token; stop the other servers first"))?;
        server::set_up_zone(&engine, admin_token(&engine.zone(), &data, replace_token)?.as_deref()).await?;
    }

    let revision = engine.zone().revision();
    let nodes = engine.zone().nodes().len();
    let milliseconds = started.elapsed().as_millis() as u64;
    tracing::info!(%address, data = %data.display(), revision, nodes, rehearsal, milliseconds, "serving");
    let mut failure = None;
    let until_stopped = async {
        tokio::select! {
            problem = set_up_each_term(&engine, &data), if engine.is_shared() => failure = Some(problem),
            problem = watch_for_replaced_store(&engine, &data), if engine.is_shared() => failure = Some(problem),
            () = stop => {}
        }
    };
    plane.serve(setup, until_stopped).await?;
    failure.map_or(Ok(()), Err)
}

/// A slip in the zone file must not found a second zone beside the one that this folder has served.
fn check_not_second_zone(journal: &Journal, loaded: &Loaded, data: &Path) -> Result<(), Problem> {
    let has_served = data.join(SHARED_MARK).exists() || (journal.election().is_some() && SqliteStore::is_in(data));
    if loaded.records.revision > 0 || !has_served {
        return Ok(());
    }
    Err(Problem::new(format!(
        "the store in {} is empty, and {} has served a zone before; check store.zookeeper in the zone file, or \
         restore a backup, or to begin a new zone add --change-zone",
        journal.place(),
        data.display()
    )))
}

/// Returns if the store turns out to be another than the one that was loaded.
async fn watch_for_replaced_store(engine: &Engine, data: &Path) -> Problem {
    engine.passed(0).await;
    let _ = std::fs::create_dir_all(data).and_then(|()| std::fs::write(data.join(SHARED_MARK), ""));
    loop {
        let is_replaced = |role: &ServerRole| matches!(role, ServerRole::OutOfTouch(StoreError::Replaced { .. }));
        if let ServerRole::OutOfTouch(error) = engine.wait_for_role(is_replaced).await {
            return error.into();
        }
    }
}

fn is_leading(role: &ServerRole) -> bool {
    matches!(role, ServerRole::Leading(_))
}

/// Sets the zone up in each term that this server leads. It returns only with a problem that trying again would not
/// mend.
async fn set_up_each_term(engine: &Engine, data: &Path) -> Problem {
    loop {
        let term = engine.wait_for_role(is_leading).await;
        match admin_token(&engine.zone(), data, false) {
            Ok(token) if server::set_up_zone(engine, token.as_deref()).await.is_ok() => {
                engine.wait_for_role(|role| *role != term).await;
            }
            Ok(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            Err(problem) => return problem,
        }
    }
}

pub(super) async fn listener_setup(
    file: &ZoneFile,
    listen: Option<SocketAddr>,
    url: Option<String>,
) -> Result<(ListenerSetup, SocketAddr), Problem> {
    let keys = &file.server;
    let listen = listen.unwrap_or(file.server.listen);
    let is_exposed = keys.tls.is_none() && !listen.ip().to_canonical().is_loopback();
    if is_exposed && !keys.behind_proxy {
        return Err(Problem::new(format!(
            "tokens would travel to {listen} in clear text; listen on 127.0.0.1, or in a zone file set \
             server.tls_cert_file and server.tls_key_file, or server.behind_proxy if a proxy provides TLS"
        )));
    }
    if file.ensemble.is_some() && url.is_none() && (is_exposed || listen.ip().is_unspecified()) {
        return Err(Problem::new("say where the other servers reach this one, as in --url https://cfg1.example:4080"));
    }
    if matches!(file.provider, Provider::Local) && (keys.tls.is_some() || file.ensemble.is_some()) {
        return Err(Problem::new("provider local is for one server without TLS; leave those keys out"));
    }
    url.as_deref().map(check_url).transpose()?;
    api::http_client(false, keys.ca_file.as_deref()).map(drop)?;
    let mut tls = None;
    if let Some(files) = &keys.tls {
        let certificate = files.certificate.display();
        let key = files.key.display();
        let unusable = |error| {
            Problem::new(format!("cannot use {certificate} and {key}: {error}; they must be a pair, in PEM format"))
        };
        tls = Some(Tls::load(files.clone()).await.map_err(unusable)?);
    }
    let (listener, address) = bind(listen)?;
    let own = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
    let url = url.map_or(own, |url| url.trim_end_matches('/').into());
    let is_secure = tls.is_some() || keys.behind_proxy;
    let zookeeper_certificate = file.ensemble.as_ref().and_then(|it| Some(it.identity_files.as_ref()?.0.clone()));
    Ok((ListenerSetup { listener, tls, is_secure, url, ca_file: keys.ca_file.clone(), zookeeper_certificate }, address))
}

fn check_url(url: &str) -> Result<(), Problem> {
    let uri = url.parse::<axum::http::Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    uri.map(drop).ok_or_else(|| Problem::new("--url is not a URL; write it like https://cfg1.example:4080"))
}

/// Servers and ZooKeeper may be started in any order.
async fn open_when_there(file: &ZoneFile, data: &Path, url: &str) -> Result<(Journal, Loaded), Problem> {
    loop {
        match open_journal(file, data, url).and_then(|journal| Ok((journal.clone(), journal.load()?))) {
            Err(error @ StoreError::Away { .. }) => tracing::warn!(%error, "waiting for the store"),
            outcome => return Ok(outcome?),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A rehearsal that was stopped goes on from where its clock had got to.
fn stopped_clock(journal: &Journal) -> Result<Clock, Problem> {
    let extent = journal.extent()?;
    let last = journal.events(extent.head.saturating_sub(1).max(extent.pruned_through), 1)?;
    Ok(Clock::stopped_at(Clock::system().now().max(last.first().map(|event| event.at).unwrap_or_default())))
}

fn admin_token(zone: &Zone, data: &Path, replace: bool) -> Result<Option<String>, Problem> {
    let given = token_from_environment();
    if !replace && zone.control().tokens.values().any(|token| token.role == Role::Admin) {
        if given.is_some_and(|token| server::token_name(zone, &token).is_none()) {
            tracing::warn!("NODEREPO_TOKEN is not this zone's token; to make it that, start with --new-token");
        }
        return Ok(None);
    }
    match given {
        Some(token) if let Some(name) = server::token_name(zone, &token).filter(|&name| name != "admin") => {
            Err(Problem::new(format!("NODEREPO_TOKEN is the token {name}, which would become the admin's; unset it")))
        }
        Some(token) if token.trim().bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Some(token)),
        Some(_) => Err(Problem::new("NODEREPO_TOKEN cannot be sent in a header; use ASCII without spaces")),
        None => (if replace { new_secret(&token_file(data)) } else { stored_or_new_secret(&token_file(data)) })
            .inspect(|_| tracing::info!(file = %token_file(data).display(), "the admin token is in a file"))
            .map(Some),
    }
}
