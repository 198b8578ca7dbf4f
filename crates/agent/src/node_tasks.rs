//! The tasks of each node. They run its supervisor, enforce its lease, and take its part in its cluster's elections.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AssignedNode, Release};
use futures_util::future::join;
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::sleep;
use types::{Span, State};

use crate::host::{Host, RETRY_PAUSE};
use crate::leases;
use crate::link::Link;
use crate::orders::Orders;
use crate::platform::Platform;
use crate::replication::Member;
use crate::runtime::Runtime;
use crate::store::{NodeFolder, Running, Size};
use crate::supervisor::{Supervisor, TickResult, Trust};

const DEFAULT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The first pause of a supervisor that has more to do. It doubles while nothing happens, up to half the check interval.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// A lease is looked at this many times in its length, since a timer does not count the time that a machine sleeps.
const CHECKS_PER_LEASE: u32 = 20;

/// Where orders come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Zone,
    /// The orders were stored by an earlier run of the agent, and the zone is being asked.
    Disk,
    /// The orders were stored by an earlier run of the agent, and no server is in reach.
    DiskAlone,
}

#[derive(Clone, PartialEq)]
struct NodeInput {
    node: Rc<AssignedNode>,
    trust: Trust,
}

/// The channel to each node's tasks, by the node's id. The tasks end when their channel is closed.
#[derive(Default)]
pub(crate) struct NodeTasks(BTreeMap<String, watch::Sender<NodeInput>>);

impl NodeTasks {
    /// Passes orders on to the nodes' tasks.
    ///
    /// A node that is no longer listed loses its supervisor. Its service runs on, since the zone has not ordered a
    /// stop.
    pub(crate) fn update<P: Platform>(&mut self, host: &Rc<Host<P>>, orders: &Orders, source: Source) {
        self.0.retain(|id, _| orders.node_ids().any(|listed| listed == id));
        for node in &orders.assignment.nodes {
            let id = &node.member.id;
            let folder = host.store.node(id);
            let as_sent = |trust| NodeInput { node: node.clone().into(), trust };
            let next = match (source, orders.not_understood.get(id)) {
                (Source::Zone, None) => as_sent(Trust::Current),
                (Source::Zone, Some(reason)) => as_sent(Trust::NotUnderstood(reason.clone())),
                (Source::DiskAlone, None) => as_last_run(node, &folder).unwrap_or_else(|| {
                    tracing::info!(node = %node.member.hostname, "it is not started or restarted until a server answers");
                    as_sent(Trust::Stored)
                }),
                _ => as_sent(Trust::Stored),
            };
            attend_elections(host, &folder, &next, source);
            match self.0.get(id) {
                Some(channel) if *channel.borrow() == next => {}
                Some(channel) => drop(channel.send_replace(next)),
                None => {
                    let (channel, inbox) = watch::channel(next);
                    let lease = watch_lease(host.clone(), folder.clone(), inbox.clone());
                    spawn_local(join(lease, supervise(host.clone(), folder, inbox)));
                    self.0.insert(id.clone(), channel);
                }
            }
        }
    }
}

/// Gives a node with a `primary` table a member, and passes the zone's orders on to that. Stored orders can be older
/// than the stored term, so they say only whether the node has left its cluster.
fn attend_elections<P: Platform>(host: &Rc<Host<P>>, folder: &NodeFolder, input: &NodeInput, source: Source) {
    let NodeInput { node, trust } = input;
    let id = node.member.id.clone();
    let members = &host.link.members;
    let known = members.get(&id);
    let make = || {
        Member::new(host.platform.clone(), folder.clone(), node.clone(), members.port.clone(), host.link.news.clone())
    };
    let Some(member) = known.clone().or_else(|| node.election.as_ref().map(|_| make().into())) else { return };
    node.election.iter().for_each(|election| members.insert(&id, member.clone(), election.agent));
    match (source, trust) {
        (Source::Zone, Trust::Current) => member.accept(node),
        (Source::Zone, _) => {}
        _ => member.accept_without_term(node),
    }
    if known.is_none() {
        let (host, folder) = (host.clone(), folder.clone());
        spawn_local(async move {
            tokio::select! {
                biased;
                never = member.keep_time() => match never {},
                never = member.run_hooks() => match never {},
                () = await_end(&host, &folder, &id) => host.link.members.remove(&id),
            }
        });
    }
}

/// Waits until a node is no longer listed and does not run. A restored zone may not know a node that leads.
async fn await_end<P: Platform>(host: &Host<P>, folder: &NodeFolder, id: &str) {
    let is_unlisted = || host.orders().is_some_and(|orders| orders.node_ids().all(|listed| listed != id));
    while !is_unlisted() || !matches!(host.runtime().find(folder).await, Ok(None)) || !is_unlisted() {
        sleep(RETRY_PAUSE).await;
    }
}

/// The orders to keep a node running as it last ran, if it cannot have been replaced and nothing else was under way.
fn as_last_run(stored: &AssignedNode, folder: &NodeFolder) -> Option<NodeInput> {
    let is_disturbed = folder.is_handed_over()
        || stored.is_frozen
        || stored.is_held
        || stored.dropping.is_some()
        || stored.snapshot.is_some();
    let may_start = stored.is_irreplaceable && stored.state == State::Active && leases::length(stored).is_none();
    let Running { run, secrets, size } =
        folder.running().ok()?.filter(|_| may_start && !is_disturbed && stored.run.is_some() && folder.has_joined())?;
    let Size { memory_gb, gpus } = size.unwrap_or(Size::of(stored));
    let node = AssignedNode {
        reported: Some(Release { image: run.image.clone(), version: stored.version.clone() }),
        memory_gb,
        gpus,
        run: Some(run),
        secrets,
        release: None,
        wanted: stored.current,
        suspended: false,
        to_forget: None,
        init: stored.init.map(|_| api::zone_v1::Init::Wait),
        relocation: None,
        ..stored.clone()
    };
    Some(NodeInput { node: node.into(), trust: Trust::Current })
}

async fn supervise<P: Platform>(host: Rc<Host<P>>, folder: NodeFolder, mut inbox: watch::Receiver<NodeInput>) {
    let id = inbox.borrow().node.member.id.clone();
    let mut supervisor = Supervisor::new(host.runtime(), &host.link, folder);
    let mut busy_pause = SHORTEST_PAUSE;
    loop {
        let shared = host.supervision.read().await;
        let NodeInput { node, trust } = inbox.borrow_and_update().clone();
        if inbox.has_changed().is_err() {
            break;
        }
        if host.link.is_overdue(&id) {
            supervisor.forget_answers();
        }
        let progress = supervisor.tick(&node, &trust).await;
        drop(shared);
        match supervisor.serving {
            Some(serving) => host.serving.borrow_mut().insert(id.clone(), serving),
            None => host.serving.borrow_mut().remove(&id),
        };
        if progress == TickResult::Started && node.has_own_address {
            host.platform.note_started();
        }
        let interval = check_interval(&node).unwrap_or_else(|| host.heartbeat_interval());
        busy_pause = if progress == TickResult::Busy { (2 * busy_pause).min(interval / 2) } else { SHORTEST_PAUSE };
        let pause = match progress {
            TickResult::Settled => interval,
            TickResult::Started | TickResult::Busy => busy_pause,
            TickResult::Failed => interval.max(RETRY_PAUSE),
        };
        host.link.expect_check(&id, pause);
        tokio::select! {
            biased;
            _ = inbox.changed() => {}
            () = supervisor.event() => {}
            () = sleep(pause) => {}
        }
    }
    host.serving.borrow_mut().remove(&id);
    host.link.set_condition(&id, None);
}

/// The time between the checks of a node that has a service to check.
fn check_interval(node: &AssignedNode) -> Option<Duration> {
    let run = node.run.as_ref().filter(|_| matches!(node.state, State::Active | State::Reserved))?;
    Some(run.health.as_ref().and_then(|it| it.interval).and_then(Span::duration).unwrap_or(DEFAULT_CHECK_INTERVAL))
}

/// The lease has a task of its own, because a stop or a host operation can hold up the supervisor.
async fn watch_lease<P: Platform>(host: Rc<Host<P>>, folder: NodeFolder, mut inbox: watch::Receiver<NodeInput>) {
    let supervisor = Supervisor::new(host.runtime(), &host.link, folder.clone());
    let keep = async |node: &AssignedNode| {
        // This fails while the node has no folder. The supervisor starts no service until it has succeeded.
        let _ = host.link.arm_watchdog(node, &folder);
        supervisor.enforce_lease(node).await;
    };
    let wait = async |node: &AssignedNode| {
        let Some(length) = leases::length(node) else { return std::future::pending().await };
        let left = host.link.leases.borrow_mut().time_left(node, &folder, host.platform.since_boot());
        let pause = left.unwrap_or(length).min(length / CHECKS_PER_LEASE) + Duration::from_millis(1);
        let _ = tokio::time::timeout(pause, host.link.exchanged.notified()).await;
    };
    let mut node = inbox.borrow_and_update().node.clone();
    loop {
        keep(&node).await;
        let is_closed = tokio::select! {
            biased;
            outcome = inbox.changed() => outcome.is_err(),
            () = wait(&node) => false,
        };
        if is_closed {
            break;
        }
        node = inbox.borrow_and_update().node.clone();
    }
    // A node that is no longer listed is left running, but not past its lease. A copy of an agent has no orders.
    let id = &node.member.id;
    let is_unlisted = || host.orders().is_some_and(|orders| orders.node_ids().all(|listed| listed != id));
    while leases::length(&node).is_some() && is_unlisted() && !matches!(host.runtime().find(&folder).await, Ok(None)) {
        keep(&node).await;
        wait(&node).await;
    }
    host.link.leases.borrow_mut().forget(id);
}
