//! A zone's engine, with the provider and the key that go with it. `serve` and `dev` both run one.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use cloud::{Local, LocalSetup, Simulated};
use engine::{Clock, Engine, Running, Supplier};
use journal::{Journal, Loaded};
use server::Vault;
use tokio::net::TcpListener;

use crate::connection::{random_text, stored_or_new_secret};
use crate::files::{Provider, ZoneFile};
use crate::problem::Problem;

const SHORTEST_KEY: usize = 32;

pub(super) struct Plane {
    running: Running,
    vault: Vault,
    local: Option<Arc<Local>>,
}

impl Plane {
    pub(super) async fn start(
        (journal, loaded): (Journal, Loaded),
        file: ZoneFile,
        data: &Path,
        address: SocketAddr,
        clock: Clock,
    ) -> Result<Self, Problem> {
        let (vault, mut local) = (vault(file.secrets_key.as_deref(), data)?, None);
        let enrolment_token = random_text().map_err(Problem::new)?;
        let real = |provider| Some(Supplier { provider, is_simulated: false });
        // A rehearsal touches nothing real.
        let supplier = match (file.provider, &clock) {
            (Provider::None, _) => None,
            (Provider::Exec(exec), Clock::System) => real(Arc::new(exec)),
            (Provider::Local, Clock::System) => {
                real(local.insert(local_hosts(data, address, &enrolment_token)?).clone())
            }
            _ => Some(Supplier { provider: Arc::new(Simulated::default()), is_simulated: true }),
        };
        let running = Engine::start(journal, loaded, Arc::new(file.settings), clock, file.upkeep, supplier)?;
        if let Some(local) = &local {
            server::admit_local_agents(running.engine(), &enrolment_token).await?;
            local.power_on().await.map_err(|error| Problem::new(format!("cannot start the local hosts: {error}")))?;
        }
        Ok(Self { running, vault, local })
    }

    pub(super) fn engine(&self) -> &Engine {
        self.running.engine()
    }

    /// Serves until `stop`, and then lets the writer finish.
    pub(super) async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let outcome = server::serve(listener, self.running.engine().clone(), self.vault, stop).await;
        self.running.stop().await;
        if let Some(local) = self.local {
            local.power_off().await;
        }
        tracing::info!("stopped");
        outcome.map_err(|error| Problem::new(format!("the server failed: {error}")))
    }
}

/// A key that is named is never made here, since its absence may be that of a disk.
fn vault(named: Option<&Path>, data: &Path) -> Result<Vault, Problem> {
    let Some(path) = named else { return Ok(Vault::new(&stored_or_new_secret(&data.join("secrets-key"))?)) };
    let problem = |cause: String| {
        Problem::new(format!(
            "cannot use the key in {}: {cause}; `openssl rand -hex 32` prints a new one",
            path.display()
        ))
    };
    match std::fs::read_to_string(path).map_err(|error| problem(error.to_string()))? {
        key if key.trim().len() < SHORTEST_KEY => Err(problem(format!("it has under {SHORTEST_KEY} characters"))),
        key => Ok(Vault::new(&key)),
    }
}

fn local_hosts(data: &Path, mut server: SocketAddr, token: &str) -> Result<Arc<Local>, Problem> {
    if server.ip().is_unspecified() {
        server.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let open = || {
        let (folder, program) = (std::path::absolute(data.join("hosts"))?, std::env::current_exe()?);
        Local::open(LocalSetup { folder, program, server, enrolment_token: token.into() })
    };
    open().map(Arc::new).map_err(|error| Problem::new(format!("cannot keep hosts in {}: {error}", data.display())))
}
