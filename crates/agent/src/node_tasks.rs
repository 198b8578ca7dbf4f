//! The two tasks of each node: one runs the node's supervisor, and the other enforces the node's lease.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::AssignedNode;
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use crate::host::{BUSY_PAUSE, Host, RETRY_PAUSE};
use crate::link::Link;
use crate::orders::Orders;
use crate::runtime::Runtime;
use crate::supervisor::{Supervisor, TickResult, Trust};

const LEASE_CHECK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, PartialEq)]
struct NodeInput {
    node: AssignedNode,
    trust: Trust,
}

/// The channel to each node's tasks, by the node's id. The tasks end when their channel is closed.
#[derive(Default)]
pub(crate) struct NodeTasks(BTreeMap<String, watch::Sender<NodeInput>>);

impl NodeTasks {
    /// Passes orders on to the nodes' tasks. `is_current` says that they come from the zone, and not from the disk.
    ///
    /// A node that is no longer listed loses its supervisor. Its service runs on, since the zone has not ordered a
    /// stop.
    pub(crate) fn update(&mut self, host: &Rc<Host>, orders: &Orders, is_current: bool) {
        self.0.retain(|id, _| orders.node_ids().any(|listed| listed == id));
        for node in &orders.assignment.nodes {
            let id = &node.member.id;
            let trust = match orders.not_understood.get(id) {
                _ if !is_current => Trust::Stored,
                Some(reason) => Trust::NotUnderstood(reason.clone()),
                None => Trust::Current,
            };
            let next = NodeInput { node: node.clone(), trust };
            match self.0.get(id) {
                Some(channel) if *channel.borrow() == next => {}
                Some(channel) => drop(channel.send_replace(next)),
                None => {
                    let (channel, inbox) = watch::channel(next);
                    spawn_local(watch_lease(host.clone(), id.clone(), inbox.clone()));
                    spawn_local(supervise(host.clone(), id.clone(), inbox));
                    self.0.insert(id.clone(), channel);
                }
            }
        }
    }
}

async fn supervise(host: Rc<Host>, id: String, mut inbox: watch::Receiver<NodeInput>) {
    let mut supervisor = Supervisor::new(&host.runtime, &host.link, host.store.node(&id));
    loop {
        let shared = host.supervision.read().await;
        let NodeInput { node, trust } = inbox.borrow_and_update().clone();
        if inbox.has_changed().is_err() {
            break;
        }
        let progress = supervisor.tick(&node, &trust).await;
        drop(shared);
        match supervisor.serving {
            Some(serving) => host.serving.borrow_mut().insert(id.clone(), serving),
            None => host.serving.borrow_mut().remove(&id),
        };
        if progress == TickResult::Busy && node.has_own_address {
            host.firewall_due.notify_one();
        }
        let pause = match progress {
            TickResult::Settled => host.heartbeat_interval(),
            TickResult::Busy => BUSY_PAUSE,
            TickResult::Failed => RETRY_PAUSE,
        };
        if let Ok(Err(_)) = timeout(pause, inbox.changed()).await {
            break;
        }
    }
    host.serving.borrow_mut().remove(&id);
    host.link.set_condition(&id, None);
}

/// The lease has a task of its own, because a slow hook or a host operation can hold up the supervisor.
async fn watch_lease(host: Rc<Host>, id: String, mut inbox: watch::Receiver<NodeInput>) {
    let folder = host.store.node(&id);
    let supervisor = Supervisor::new(&host.runtime, &host.link, folder.clone());
    let is_leased = |node: &AssignedNode| node.run.as_ref().is_some_and(|run| run.lease.is_some());
    let mut node = inbox.borrow_and_update().node.clone();
    loop {
        supervisor.enforce_lease(&node).await;
        tokio::select! {
            outcome = inbox.changed() => match outcome {
                Ok(()) => node = inbox.borrow_and_update().node.clone(),
                Err(_) => break,
            },
            () = sleep(LEASE_CHECK_INTERVAL), if is_leased(&node) => {}
        }
    }
    // A node that is no longer listed is left running, but not past its lease. A copy of an agent has no orders.
    let is_unlisted = || host.orders().is_some_and(|orders| orders.node_ids().all(|listed| *listed != id));
    while is_leased(&node) && is_unlisted() && !matches!(host.runtime.find(&folder).await, Ok(None)) {
        supervisor.enforce_lease(&node).await;
        sleep(LEASE_CHECK_INTERVAL).await;
    }
    host.link.leases.borrow_mut().forget(&id);
}
