//! The agent on a real machine, with the loops that only such a machine needs: the firewall, the disk and load samples.

mod copying;
mod disk_space;
mod firewall;
mod machine;
mod quota;
mod sampling;
mod udp;

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use api::Client;
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use self::disk_space::DiskUsage;
use self::machine::{Linux, since_boot};
use self::quota::Quotas;
use crate::files::run_blocking;
use crate::host::{Host, RETRY_PAUSE};
use crate::link::Topic;
use crate::runtime::Runtimes;
use crate::server::HttpServer;
use crate::{AgentError, Commands, Identity, RuntimeOptions, Store, leases, main_loop, store};

const CLEANUP_INTERVAL: Duration = Duration::from_mins(1);

/// The rules are applied again this often, since something else may have flushed them.
const FIREWALL_INTERVAL: Duration = Duration::from_mins(1);

const SOCKET_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Manages this host until the future is dropped, or the agent's program has been replaced. Services run on after that.
pub async fn run(
    store: &Rc<Store>,
    client: Client,
    identity: Identity,
    options: RuntimeOptions,
    commands: Commands,
    has_firewall: bool,
) -> Result<(), AgentError> {
    // The ids of data folders come from this generator, whose own seed would be only the time.
    fastrand::seed(getrandom::u64().map_err(|cause| store.error(std::io::Error::other(cause)))?);
    let docker_socket = std::path::absolute(&options.docker_socket).map_err(|cause| store.error(cause))?;
    let runtime = Runtimes::new(options, store);
    let linux = Linux {
        store: store.clone(),
        has_container_network: runtime.has_container_network(&store.nodes()).await,
        runtime,
        server: HttpServer { client: client.with_token(&identity.token())?, hostname: identity.hostname },
        docker_socket,
        port: copying::Port::default(),
        quotas: Quotas::of(store.root()).await,
        firewall: Mutex::default(),
        guards_all: has_firewall,
        firewall_state: None.into(),
        firewall_due: Notify::new(),
        protection_changed: Notify::new(),
    };
    let host = &Host::new(linux.into(), store.clone())?;
    let usage = DiskUsage::default();
    let others = async {
        let measuring = async { tokio::join!(disk_space::watch(host, &usage), sampling::run(host, &usage)) };
        tokio::join!(maintain_firewall(host), watch_sockets(&host.platform), clean_up(host), measuring)
    };
    main_loop::run_beside(host, commands, others).await;
    Ok(())
}

/// Runs the watchdog of the node that has this folder in an agent's data folder. That agent may be running.
pub async fn run_watchdog(data: &Path, options: RuntimeOptions, name: &str) {
    let store = Store::unlocked(data.into());
    if let Some(folder) = store.nodes().iter().find(|folder| folder.name() == name) {
        leases::guard_lease(&Runtimes::new(options, &store), folder, since_boot).await;
    }
}

async fn clean_up(host: &Host<Linux>) {
    let Linux { runtime, store, protection_changed, .. } = &*host.platform;
    loop {
        sleep(CLEANUP_INTERVAL).await;
        let root = store.root().to_owned();
        let is_short_of_room = run_blocking(&*store.disk, move || store::clean_up(&root)).await.unwrap_or_default();
        if let Some(orders) = host.orders() {
            runtime.separate(&orders.assignment.nodes, true).await;
            protection_changed.notify_one();
            if orders.not_understood.is_empty() {
                runtime.remove_unused_images(store, &orders.assignment.nodes, is_short_of_room).await;
            }
        }
    }
}

/// A service may begin to listen at any time, and the kernel does not announce that.
async fn watch_sockets(linux: &Linux) {
    loop {
        sleep(SOCKET_CHECK_INTERVAL).await;
        if linux.firewall.lock().await.is_stale() {
            linux.firewall_due.notify_one();
        }
    }
}

async fn maintain_firewall(host: &Host<Linux>) {
    let linux = &host.platform;
    let mut pause = FIREWALL_INTERVAL;
    loop {
        let from_scratch = timeout(pause, linux.firewall_due.notified()).await.is_err();
        // An agent that is offline has started nodes by its stored orders.
        let Some(orders) = host.orders().or_else(|| host.store.orders().map(Rc::new)) else { continue };
        let latest = || host.orders().unwrap_or(orders).assignment.nodes.clone();
        let failure = linux.enforce_firewall(latest, from_scratch).await.err();
        pause = if failure.is_some() { RETRY_PAUSE } else { FIREWALL_INTERVAL };
        host.link
            .set_status(Topic::Firewall, failure.map(|error| format!("its firewall keeps its old rules: {error}")));
    }
}
