//! The loops that an agent has on any platform: host operations, the poll for assignments, and heartbeats.

use std::rc::Rc;

use api::zone_v1::AgentRequest;
use futures_util::future::join4;
use tokio::task::LocalSet;
use tokio::time::{sleep, timeout};

use crate::host::{Host, RETRY_PAUSE};
use crate::link::Topic;
use crate::platform::Platform;
use crate::{AgentError, Commands, Store, host_operations, polling};

/// Manages a host until the future is dropped, or the agent's program has been replaced. Services run on after that.
/// All the agent's tasks are part of the future, so they make progress only while it is polled.
pub async fn manage<P: Platform>(platform: Rc<P>, store: Rc<Store>, commands: Commands) -> Result<(), AgentError> {
    run_beside(&Host::new(platform, store)?, commands, async {}).await;
    Ok(())
}

/// Manages a host, while `others` does what is particular to its platform.
pub(crate) async fn run_beside<P: Platform>(host: &Rc<Host<P>>, commands: Commands, others: impl Future) {
    let loops = async {
        tokio::select! {
            // Host operations come first, so that no node is started on a host that is about to go down.
            biased;
            () = host_operations::run(host, commands) => {}
            _ = join4(polling::run(host), send_heartbeats(host), receive_probes(host), others) => {}
        }
    };
    LocalSet::new().run_until(loops).await;
}

async fn receive_probes<P: Platform>(host: &Host<P>) {
    loop {
        let error = host.link.members.listen(&host.platform, || host.link.set_status(Topic::Probes, None)).await;
        host.link.set_status(Topic::Probes, Some(error.to_string()));
        sleep(RETRY_PAUSE / 10).await;
    }
}

async fn send_heartbeats<P: Platform>(host: &Host<P>) {
    loop {
        let awaits_ready = host.orders().is_some_and(|orders| orders.assignment.awaits_ready);
        match host.link.send(awaits_ready.then_some(AgentRequest::HostReady)).await {
            Ok(()) => drop(timeout(host.heartbeat_interval(), host.link.news.notified()).await),
            Err(problem) => {
                tracing::debug!(%problem, "cannot report");
                sleep(host.link.pause_after_failure(host.heartbeat_interval())).await;
            }
        }
    }
}
