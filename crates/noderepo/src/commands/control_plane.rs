//! A zone's engine, with the store, the provider and the key that go with it. `serve` and `dev` both run one.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use cloud::{Local, LocalSetup};
use engine::{Clock, Engine, Running};
use journal::{FORMAT_VERSION, Journal, Loaded, Server, SqliteStore, StoreError, ZooKeeperStore};
use server::{DnsSockets, ListenerSetup, Vault};
use zone::{Records, Settings};

use super::providers;
use crate::connection::{random_text, stored_or_new_secret};
use crate::files::{Provider, ZoneFile};
use crate::problem::Problem;

const SHORTEST_KEY: usize = 32;

/// The usual ports on which the members of ZooKeeper replicate and elect their leader.
const ZOOKEEPER_PEER_PORTS: [u16; 2] = [2888, 3888];

pub(super) struct ControlPlane {
    running: Running,
    vault: Vault,
    local: Option<Arc<Local>>,
    dns: Option<DnsSockets>,
}

impl ControlPlane {
    pub(super) async fn start(
        (journal, loaded): (Journal, Loaded),
        mut file: ZoneFile,
        data: &Path,
        address: SocketAddr,
        clock: Clock,
    ) -> Result<Self, Problem> {
        let vault = vault(&file, data)?.with_snapshot_keys(file.snapshot_keys.clone());
        vault.complaint(loaded.records.secrets.values()).inspect(|complaint| tracing::warn!("{complaint}"));
        let enrolment_token = random_text().map_err(Problem::new)?;
        let is_real = matches!(clock, Clock::System { .. });
        let dns = match file.dns_listen.filter(|_| is_real) {
            Some(address) => Some(DnsSockets::bind(address).await.map_err(|error| {
                Problem::new(format!(
                    "cannot answer DNS at {address}: {error}; choose another dns.listen, or for a port below 1024 give \
                     the server CAP_NET_BIND_SERVICE"
                ))
            })?),
            None => None,
        };
        let is_local = is_real && matches!(file.provider, Provider::Local);
        let local = is_local.then(|| local_hosts(data, address, &enrolment_token)).transpose()?;
        let outside = match is_real {
            true => providers::real(&file, &vault, local.clone()).await?,
            false => providers::simulated(&file),
        };
        file.settings.verifies_dns &= is_real;
        reserve_own_ports(&mut file, address);
        let mut running = Engine::start(journal, loaded, Arc::new(file.settings), clock, file.compaction, outside)?;
        running.keep_samples_in(data.join("samples"));
        if let Some(local) = &local {
            server::admit_local_agents(running.engine(), &enrolment_token).await?;
            local.power_on().await.map_err(|error| Problem::new(format!("cannot start the local hosts: {error}")))?;
        }
        Ok(Self { running, vault, local, dns })
    }

    pub(super) fn engine(&self) -> &Engine {
        self.running.engine()
    }

    /// Serves until `stop`, and then lets the writer finish.
    pub(super) async fn serve(self, setup: ListenerSetup, stop: impl Future<Output = ()>) -> Result<(), Problem> {
        let dns = self.dns.map(|sockets| sockets.serve(self.running.engine().clone())).transpose();
        let _dns = dns.map_err(|error| Problem::new(format!("cannot answer DNS: {error}; check zone.domain")))?;
        let outcome = server::serve(setup, self.running.engine().clone(), self.vault, stop).await;
        self.running.stop().await;
        if let Some(local) = self.local {
            local.power_off().await;
        }
        tracing::info!("stopped");
        outcome.map_err(|error| Problem::new(format!("the server failed: {error}")))
    }
}

/// A server, a member of ZooKeeper or an HAProxy may run on a host, where no node's firewall rules may cut it off.
fn reserve_own_ports(file: &mut ZoneFile, address: SocketAddr) {
    let members = file.ensemble.iter().flat_map(|ensemble| ensemble.members.split(','));
    let of_clients = members.filter_map(|member| member.rsplit_once(':')?.1.parse().ok());
    let of_zookeeper = of_clients.flat_map(|port| ZOOKEEPER_PEER_PORTS.into_iter().chain([port]));
    let of_haproxy = file.settings.balancing.ports.into_iter().flat_map(|ports| ports.min()..=ports.max());
    let reserved = &mut file.settings.ports.hosts;
    reserved.extend([address.port(), file.settings.relocation.port]);
    reserved.extend(file.dns_listen.map(|address| address.port()));
    reserved.extend(of_zookeeper.chain(of_haproxy.filter_map(|port| u16::try_from(port).ok())));
}

/// Opens the zone's store. `url` is where other servers reach this one.
pub(super) fn open_journal(file: &ZoneFile, data: &Path, url: &str) -> Result<Journal, StoreError> {
    let Some(ensemble) = file.ensemble.clone() else { return SqliteStore::open(data).map(Journal::new) };
    let version = file.settings.own_version.clone();
    let node = file.settings.own_node.clone();
    let own = Server { url: url.into(), version, format: FORMAT_VERSION, node, fault: None, warnings: Vec::new() };
    ZooKeeperStore::open(ensemble, own).map(Journal::new)
}

/// Refuses settings that would turn a zone upside down, as those do that are left when its zone file is forgotten.
pub(super) fn check_identity(
    records: &Records,
    settings: &Settings,
    place: &str,
    workaround: &str,
) -> Result<(), Problem> {
    if !records.balancers.is_empty() && settings.balancing.service.is_none() {
        return Err(Problem::new(format!(
            "the zone in {place} has load balancers, which would be left behind; give its load_balancers.service{workaround}"
        )));
    }
    let wanted = settings.identity();
    match records.control.identity.as_ref().filter(|&identity| *identity != wanted && !records.nodes.is_empty()) {
        Some(identity) => Err(Problem::new(format!(
            "the zone in {place} has {identity}, and would now have {wanted}; give its zone file with --config{workaround}"
        ))),
        None => Ok(()),
    }
}

/// A key that is named is never made here, since its absence may be that of a disk.
fn vault(file: &ZoneFile, data: &Path) -> Result<Vault, Problem> {
    let path = match (&file.server.secrets_key_file, &file.ensemble) {
        (Some(path), _) => path,
        // Each server would make a key of its own.
        (None, Some(_)) => return Ok(Vault::default()),
        (None, None) => return Ok(Vault::new(&stored_or_new_secret(&data.join("secrets-key"))?)),
    };
    let problem = |cause: String| {
        Problem::new(format!(
            "cannot use the key in {}: {cause}; copy it from where the zone ran before, or for a new zone make one with `openssl rand -hex 32`",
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
        let folder = std::path::absolute(data.join("hosts"))?;
        let program = std::env::current_exe()?;
        Local::open(LocalSetup { folder, program, server, enrolment_token: token.into() })
    };
    open().map(Arc::new).map_err(|error| Problem::new(format!("cannot keep hosts in {}: {error}", data.display())))
}
