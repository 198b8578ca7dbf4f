//! Starting the agent's loops, and the small loops for heartbeats, the firewall and old logs.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use api::Client;
use api::zone_v1::AgentRequest;
use tokio::sync::{Mutex, Notify, RwLock, watch};
use tokio::task::LocalSet;
use tokio::time::{sleep, timeout};

use crate::host::{Host, RETRY_PAUSE};
use crate::leases::Leases;
use crate::link::{ServerLink, Topic};
use crate::runtime::Runtimes;
use crate::{
    AgentError, Commands, Identity, RuntimeOptions, Store, firewall, host_operations, polling, sampling, store,
};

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
    let client = client.with_token(&identity.token())?;
    let host = &Rc::new(Host {
        store: store.clone(),
        link: ServerLink::new(client, identity.hostname, store.instance()?, Leases::load(store)),
        runtime: Runtimes::new(options),
        orders: watch::Sender::new(None),
        supervision: RwLock::default(),
        serving: RefCell::default(),
        firewall: has_firewall.then(Mutex::default),
        has_firewall: (!has_firewall).then_some(false).into(),
        firewall_due: Notify::new(),
    });
    let firewall = async { tokio::join!(maintain_firewall(host), watch_sockets(host)) };
    let loops = async {
        tokio::select! {
            // Host operations come first, so that no node is started on a host that is about to go down.
            biased;
            () = host_operations::run(host, commands) => {}
            _ = async { tokio::join!(polling::run(host), send_heartbeats(host), clean_up(host), firewall, sampling::run(host)) } => {}
        }
    };
    LocalSet::new().run_until(loops).await;
    Ok(())
}

async fn send_heartbeats(host: &Host) {
    loop {
        let awaits_ready = host.orders().is_some_and(|orders| orders.assignment.awaits_ready);
        match host.link.send(awaits_ready.then_some(AgentRequest::HostReady)).await {
            Ok(()) => drop(timeout(host.heartbeat_interval(), host.link.news.notified()).await),
            Err(problem) => {
                tracing::debug!(%problem, "cannot report");
                sleep(host.link.pause_after_failure()).await;
            }
        }
    }
}

async fn clean_up(host: &Host) {
    loop {
        sleep(CLEANUP_INTERVAL).await;
        let root = host.store.root().to_owned();
        let _ = tokio::task::spawn_blocking(move || store::clean_up(&root)).await;
    }
}

/// A service may begin to listen at any time, and the kernel does not announce that.
async fn watch_sockets(host: &Host) {
    let Some(firewall) = &host.firewall else { return };
    loop {
        sleep(SOCKET_CHECK_INTERVAL).await;
        if firewall.lock().await.is_stale() {
            host.firewall_due.notify_one();
        }
    }
}

async fn maintain_firewall(host: &Host) {
    if host.firewall.is_none() {
        let failure = firewall::remove(&host.store, &host.runtime).await.err();
        let message = failure.map(|error| format!("its old firewall cannot be removed: {error}"));
        return host.link.set_status(Topic::Firewall, message);
    }
    let mut pause = FIREWALL_INTERVAL;
    loop {
        let from_scratch = timeout(pause, host.firewall_due.notified()).await.is_err();
        pause = if host.enforce_firewall(from_scratch).await { FIREWALL_INTERVAL } else { RETRY_PAUSE };
    }
}
