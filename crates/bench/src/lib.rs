//! The benchmark: a generated zone, served by a process of its own, and called over HTTP on loopback.
//!
//! Every job is on and every write is durable. Figures are handed over as they are measured.

mod caller;
mod figure;
mod fleet;
mod process;
mod swarm;
mod trials;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::caller::Caller;
pub use self::figure::Figure;
use self::process::ServerProcess;
use self::swarm::Swarm;
use self::trials::Trials;

pub struct Setup {
    /// The binary that is to serve.
    pub program: PathBuf,
    /// Where a temporary folder for the zone is made. The benchmark measures that folder's disk.
    pub folder: PathBuf,
    pub hosts: u32,
    /// For how long a steady state is watched.
    pub window: Duration,
    /// The time after which a host whose agent has not reported is down.
    pub silence: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error("cannot run the benchmark: {0}")]
    System(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] journal::StoreError),
    #[error(transparent)]
    Name(#[from] types::Invalid),
    #[error(transparent)]
    Client(#[from] api::ClientError),
    #[error("a request failed: {0}")]
    Request(#[from] reqwest::Error),
    #[error("{0}")]
    Wrong(String),
}

fn wrong(what: impl ToString) -> BenchError {
    BenchError::Wrong(what.to_string())
}

type BenchResult<T = ()> = Result<T, BenchError>;

pub async fn run(setup: &Setup, note: &mut dyn FnMut(&str, Figure)) -> BenchResult {
    let folder = tempfile::Builder::new().prefix("noderepo-bench-").tempdir_in(&setup.folder)?;
    let secret = format!("{:032x}", fastrand::u128(..));
    let data = folder.path().join("data");
    let hosts = setup.hosts;
    let generation = {
        let secret = secret.clone();
        let data = data.clone();
        tokio::task::spawn_blocking(move || fleet::store(hosts, &secret, &data))
    };
    note("hosts", Figure::Count(hosts.into()));
    note("nodes", Figure::Count(generation.await.map_err(wrong)?? as u64));

    let began = Instant::now();
    let server = ServerProcess::start(setup, folder.path(), &data, &secret)?;
    let caller = Caller::new(server.address, &secret)?;
    server.until_healthy(&caller).await?;
    note("start", Figure::time(began.elapsed()));

    let mut trials = Trials::new(&caller, setup, note);
    trials.at_rest(&server).await?;
    trials.floors(folder.path()).await?;
    trials.single_requests().await?;
    trials.throughput().await?;
    trials.memory("memory without agents", &server)?;

    let swarm = Swarm::start(server.address, hosts, &secret)?;
    trials.with_agents(&server, &swarm).await?;
    trials.large_reads().await?;
    trials.losses().await?;
    trials.jobs().await?;
    trials.memory("memory at the end", &server)?;
    trials.soundness(&swarm).await?;
    trials.silence(swarm).await
}
