//! `dev`: a whole zone on this machine. The zone has a real server with provider `local`, in a folder that goes when it
//! stops.

use std::net::SocketAddr;
use std::path::Path;
use std::time::{Duration, Instant};

use api::zone_v1::{Deployment, DeploymentStatus, Node};
use api::{Client, WriteOptions};
use engine::Clock;
use journal::{Journal, SqliteStore};
use types::Architecture;

use super::control_plane::ControlPlane;
use super::process::{start_log, stop_signal};
use super::{joined, serve};
use crate::arguments::Dev;
use crate::connection::{default_data_folder, stored_or_new_secret, token_file, token_from_environment};
use crate::files::{ApplicationFile, Source, ZoneFile};
use crate::output::{Output, cell, table, with_progress};
use crate::problem::Problem;

const APPLICATION: &str = include_str!("../../../../examples/hello.toml");

/// A service that is not up within this time is shown as it is.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(20);

/// The hosts only claim their size. The times are short, so that a failure can be watched.
fn zone_file() -> String {
    let architecture = Architecture::OWN;
    format!(
        r#"
        zone.domain = "dev.internal"
        cloud = {{ provider = "local", failure_domains = ["a", "b", "c"], node_addresses = 32, max_hosts = 24 }}
        flavors.local = {{ vcpu = 32, memory_gb = 128, disk_gb = 2000, architecture = "{architecture}" }}
        defaults.run_architecture = "{architecture}"
        timing = {{ silence = "10s", grace = "1m" }}
        "#
    )
}

pub(super) async fn run(arguments: Dev, output: &Output) -> Result<(), Problem> {
    let example = || Ok(Source::new("examples/hello.toml", APPLICATION));
    let application = ApplicationFile::read(arguments.application_file.as_deref().map_or_else(example, Source::read)?)?;
    let stop = stop_signal(true)?;
    let mut file = ZoneFile::parse(&Source::new("dev", &zone_file()), Path::new(""), None)?;
    file.dns_listen = arguments.dns;
    start_log(None, "warn");

    // With the token that other commands look for, those commands need no options.
    let token =
        token_from_environment().map_or_else(|| stored_or_new_secret(&token_file(&default_data_folder()?)), Ok)?;
    let data = tempfile::Builder::new().prefix("noderepo-dev-").tempdir();
    let data = data.map_err(|error| Problem::new(format!("cannot make a temporary folder: {error}; check TMPDIR")))?;
    let (setup, address) = serve::listener_setup(&file, Some(arguments.listen), None).await?;
    let journal = Journal::new(SqliteStore::open(data.path())?);
    let plane =
        ControlPlane::start((journal.clone(), journal.load()?), file, data.path(), address, Clock::system()).await?;
    server::set_up_zone(plane.engine(), Some(&token)).await?;

    let client = Client::new(&address.to_string(), None)?.with_token(&token)?;
    let fill = async {
        let deployment = with_progress("Starting hosts and nodes".into(), bring_up(&client, &application)).await?;
        output.show(&deployment, |deployment| greeting(deployment, &application, address, data.path()));
        std::future::pending().await
    };
    let mut filled: Result<(), Problem> = Ok(());
    let until_stopped = async {
        tokio::select! {
            outcome = fill => filled = outcome,
            () = stop => {}
        }
    };
    plane.serve(setup, until_stopped).await.and(filled)
}

async fn bring_up(client: &Client, application: &ApplicationFile) -> Result<Deployment, Problem> {
    let began = Instant::now();
    let options = WriteOptions::default();
    let mut now =
        client.deploy(&application.id, &application.document, &options).await.map_err(|it| application.explain(it))?;
    while !is_up(&now) && began.elapsed() < STARTUP_TIMEOUT {
        tokio::time::sleep(Duration::from_millis(100)).await;
        now = client.application(&application.id).await?;
    }
    Ok(now)
}

fn is_up(deployment: &Deployment) -> bool {
    deployment.status == DeploymentStatus::Active && deployment.nodes.iter().all(|node| node.remarks.is_empty())
}

fn greeting(deployment: &Deployment, application: &ApplicationFile, address: SocketAddr, data: &Path) -> String {
    let program = std::env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let server = if address == ([127, 0, 0, 1], 4080).into() { String::new() } else { format!(" --server {address}") };
    let id = &application.id;
    let host = cell(&deployment.nodes.first().and_then(|node| node.host.as_ref()));
    let visit = deployment.nodes.iter().find_map(|node| {
        let run = application.document.clusters.get(node.cluster.as_ref()?)?.run.as_ref()?;
        let (_, port) = run.ports.iter().find(|(name, _)| name.as_str() == "http")?;
        Some((format!("curl http://{}", SocketAddr::new(*node.addresses.first()?, port.number)), "call a node"))
    });
    let file = default_data_folder().ok().filter(|_| token_from_environment().is_none()).map(|it| token_file(&it));
    let token = file.map_or("NODEREPO_TOKEN".into(), |file| file.display().to_string());
    let commands = [
        ("status".into(), "the zone at a glance"),
        (format!("apps {id} > app.toml"), "the application's file; change something in it"),
        ("deploy app.toml".into(), "roll that out, one node at a time"),
        (format!("retire --deprovision --wait {host}"), "move its node, with its data, to a new host"),
        (format!("nodes {id}"), "where the nodes are now; call the one that has moved"),
        (format!("explain {id}"), "what it waits for"),
        ("events".into(), "what happened, and why"),
    ];
    let commands = commands.map(|(command, what): (String, _)| (format!("{program}{server} {command}"), what));
    let suggestions =
        visit.into_iter().chain(commands).map(|(command, what)| [format!("  {command}"), format!("# {what}")]);
    let row = |node: &Node| {
        [node.hostname.to_string(), joined(&node.addresses, " "), cell(&node.host), node.remarks.join("; ")]
    };
    format!(
        "A zone is serving at http://{address}.\nOpen that in a browser, and sign in with the token in {token}.\n\
         Each host is an agent process, with its folder in {}.\n\n{}\n\
         {id} is {}. In another terminal, try:\n\n{}\nCtrl-C stops it all, and removes it.",
        data.join("hosts").display(),
        table(["NODE", "ADDRESS", "HOST", "REMARKS"], deployment.nodes.iter().map(row)),
        if is_up(deployment) { "up" } else { "not up yet" },
        table(["", ""], suggestions),
    )
}
