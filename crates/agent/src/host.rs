//! The agent's loops: one that listens to the zone, one that reports to it, one for each node, and those for the host.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{AgentRequest, AssignedNode, Assignment, Poll};
use api::{Client, ClientError, ErrorCode};
use tokio::sync::{Mutex, Notify, RwLock, watch};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

use crate::firewall::{self, Firewall};
use crate::leases::{self, Leases};
use crate::link::{Link, Topic, Uplink, is_second_agent};
use crate::runtime::{Runtime, Runtimes};
use crate::supervisor::{Pace, Serving, Supervisor};
use crate::{AgentError, Commands, Identity, Means, Store, host_operations, launch, sampling, store};

/// Between the ticks of a node that is on its way somewhere.
const SOON: Duration = Duration::from_millis(500);

/// Between the ticks of a node whose last one failed.
const LATER: Duration = Duration::from_secs(3);

/// Between the looks at a node's lease.
const LEASE_WATCH: Duration = Duration::from_millis(200);

const BETWEEN_TIDYINGS: Duration = Duration::from_mins(1);

/// A little more than the server holds a request that has nothing new for it.
const POLL_TIMEOUT: Duration = api::LONGEST_POLL.saturating_add(Duration::from_secs(10));

const OLDER_ZONE: &str = "the zone is older than one that this agent has seen, so it is not obeyed; \
    to go on from a copy of a zone, use `noderepo backup` and `noderepo restore`";
const UNKNOWN_TOKEN: &str =
    "the zone does not know this agent's token; start it with --re-enrol and an enrolment token";

/// Something else may have flushed the rules.
const BETWEEN_FIREWALLS: Duration = Duration::from_mins(1);

const BETWEEN_SOCKET_CHECKS: Duration = Duration::from_secs(1);

pub(crate) struct Host {
    pub(crate) store: Rc<Store>,
    pub(crate) link: Uplink,
    pub(crate) runtime: Runtimes,
    /// The last that the zone has sent to this agent.
    pub(crate) assignment: watch::Sender<Option<Rc<Assignment>>>,
    /// Keepers share it for each tick, and a chore has it alone.
    pub(crate) turn: RwLock<()>,
    /// By node id.
    pub(crate) serving: RefCell<BTreeMap<String, Serving>>,
    /// If it is switched on.
    firewall: Option<Mutex<Firewall>>,
    /// Whether the firewall is in force. That is not known until its rules have first been applied.
    pub(crate) has_firewall: Cell<Option<bool>>,
    /// Rung when a container may have been started, or a socket has come or gone.
    firewall_due: Notify,
    report_every: Cell<Duration>,
    awaits_ready: Cell<bool>,
}

/// A node's part of an assignment, and whether that is from the zone and not from the disk.
type Orders = (AssignedNode, bool);

/// Keeps this host's nodes until it is dropped, or until its program has been replaced. They run on after that.
pub async fn run(
    store: &Rc<Store>,
    client: Client,
    identity: Identity,
    means: Means,
    commands: Commands,
    has_firewall: bool,
) -> Result<(), AgentError> {
    let (store, client) = (store.clone(), client.with_token(&identity.token())?);
    let remembered = store.assignment();
    let link = Uplink::new(client, identity.hostname, store.instance()?, Leases::load(&store));
    let host = Rc::new(Host {
        store,
        link,
        runtime: Runtimes::new(means),
        assignment: watch::Sender::new(None),
        turn: RwLock::default(),
        serving: RefCell::default(),
        firewall: has_firewall.then(Mutex::default),
        has_firewall: (!has_firewall).then_some(false).into(),
        firewall_due: Notify::new(),
        report_every: SOON.into(),
        awaits_ready: false.into(),
    });
    let tasks = async {
        tokio::join!(
            listen(&host, remembered),
            report(&host),
            tidy(&host),
            guard(&host),
            watch_sockets(&host),
            sampling::keep(&host)
        )
    };
    let loops = async {
        tokio::select! {
            // It comes first, so that no node is started on a host that is about to go down.
            biased;
            () = host_operations::keep(&host, commands) => {}
            _ = tasks => {}
        }
    };
    LocalSet::new().run_until(loops).await;
    Ok(())
}

/// Stops every service that was started from this folder, and keeps its data. It gives how many there were.
pub async fn stop_nodes(store: &Store, means: Means) -> Result<usize, AgentError> {
    stop_all(store, &Runtimes::new(means)).await
}

async fn stop_all(store: &Store, runtime: &Runtimes) -> Result<usize, AgentError> {
    let nodes = store.assignment().map(|it| it.nodes).unwrap_or_default();
    let stop = async |folder: store::NodeFolder| {
        let node = nodes.iter().find(|node| store.node(&node.member.id) == folder);
        let was_running = runtime.find(&folder).await?.is_some();
        runtime.stop(&folder, launch::timeout(node.and_then(|node| node.run.as_ref()?.stop_timeout))).await?;
        Ok(usize::from(was_running))
    };
    let stopped = futures_util::future::join_all(store.nodes().into_iter().map(stop)).await;
    stopped.into_iter().sum::<Result<_, _>>().map_err(|cause| AgentError::File { path: store.root().into(), cause })
}

async fn tidy(host: &Host) {
    loop {
        sleep(BETWEEN_TIDYINGS).await;
        let root = host.store.root().to_owned();
        let _ = tokio::task::spawn_blocking(move || store::tidy(&root)).await;
    }
}

async fn enforce(host: &Host, is_afresh: bool) -> bool {
    let Some(firewall) = &host.firewall else { return true };
    let mut firewall = firewall.lock().await;
    let Some(assignment) = host.assignment.borrow().clone() else { return true };
    if is_afresh {
        *firewall = Firewall::default();
    }
    let failure = firewall.enforce(&host.store, &host.runtime, &assignment.nodes).await.err();
    host.link.status_message(
        Topic::Firewall,
        failure.as_ref().map(|why| format!("its firewall keeps its old rules: {why}")),
    );
    host.has_firewall.set(Some(failure.is_none()));
    failure.is_none()
}

/// A service may begin to listen at any time, and the kernel does not announce that.
async fn watch_sockets(host: &Host) {
    let Some(firewall) = &host.firewall else { return };
    loop {
        sleep(BETWEEN_SOCKET_CHECKS).await;
        if firewall.lock().await.is_stale() {
            host.firewall_due.notify_one();
        }
    }
}

async fn guard(host: &Host) {
    if host.firewall.is_none() {
        let failure = firewall::remove(&host.store, &host.runtime).await.err();
        return host
            .link
            .status_message(Topic::Firewall, failure.map(|why| format!("its old firewall cannot be removed: {why}")));
    }
    let mut pause = BETWEEN_FIREWALLS;
    loop {
        let is_afresh = timeout(pause, host.firewall_due.notified()).await.is_err();
        pause = if enforce(host, is_afresh).await { BETWEEN_FIREWALLS } else { LATER };
    }
}

async fn listen(host: &Rc<Host>, remembered: Option<Assignment>) {
    let (mut supervisors, mut last_problem) = (BTreeMap::new(), None);
    let mut poll =
        Poll { acls: host.firewall.is_some(), instance: Some(host.link.instance.clone()), ..Poll::default() };
    if let Some(assignment) = remembered {
        (poll.epoch, poll.revision, poll.issuer) = (assignment.epoch, assignment.revision, assignment.issuer);
        hand_out(host, &mut supervisors, assignment.nodes, false);
    }
    loop {
        let answer = tokio::select! {
            answer = timeout(POLL_TIMEOUT, host.link.client.next_assignment::<Assignment>(&host.link.hostname, &poll)) => answer,
            () = host.link.displaced.notified() => continue,
        };
        let problem = match answer {
            // It could have a node wiped that is in use by now.
            Ok(Ok(Some(assignment))) if (assignment.epoch, assignment.revision) < (poll.epoch, poll.revision) => {
                host.link.status_message(Topic::Assignment, Some(OLDER_ZONE.into()));
                OLDER_ZONE.into()
            }
            Ok(Ok(Some(assignment))) => {
                if let Err(error) = host.store.track_external_data(&assignment) {
                    tracing::warn!(%error, "cannot remember the nodes whose data others keep here");
                }
                report_strays(host, &assignment.nodes);
                if assignment.digest != poll.seen {
                    let kept = host.store.keep_assignment(assignment.clone());
                    if let Err(error) = kept.and_then(|()| host.store.note_accepted(&host.link.instance)) {
                        tracing::warn!(%error, "cannot remember the assignment");
                    }
                    host.report_every.set(Duration::from_millis(assignment.report_every_ms));
                    host.awaits_ready.set(assignment.awaits_ready);
                    host.link.news.notify_one();
                    host.assignment.send_replace(Some(assignment.clone().into()));
                    // Before the nodes hear of it, so that the host's table is there when they start. A container's own follows its start.
                    if !enforce(host, false).await {
                        host.firewall_due.notify_one();
                    }
                    hand_out(host, &mut supervisors, assignment.nodes, true);
                }
                (poll.epoch, poll.revision, poll.issuer) = (assignment.epoch, assignment.revision, assignment.issuer);
                (poll.seen, last_problem) = (assignment.digest, None);
                continue;
            }
            Ok(Ok(None)) => {
                let last = host.assignment.borrow().clone();
                last.inspect(|last| report_strays(host, &last.nodes));
                continue;
            }
            Ok(Err(error)) if is_second_agent(&error) => {
                supervisors.clear();
                stand_down(host).await;
                error.to_string()
            }
            Ok(Err(ClientError::Refused(body))) if body.code == ErrorCode::Unauthorized => UNKNOWN_TOKEN.into(),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the server does not answer".into(),
        };
        if last_problem.replace(problem.clone()).as_ref() != Some(&problem) {
            tracing::warn!(problem, "out of touch with the zone; the nodes stay as they are");
        }
        poll.seen.clear();
        sleep(host.link.pause_after_failure()).await;
    }
}

/// Stops the nodes of an agent that another has taken over from. One that was never accepted has started nothing.
async fn stand_down(host: &Host) {
    host.awaits_ready.set(false);
    if host.assignment.send_replace(None).is_some() || host.store.has_accepted(&host.link.instance) {
        let _turn = host.turn.write().await;
        if let Err(error) = stop_all(&host.store, &host.runtime).await {
            tracing::warn!(%error, "cannot stop the nodes that another agent now runs");
        }
    }
}

fn report_strays(host: &Host, nodes: &[AssignedNode]) {
    let strays = host.store.strays(nodes);
    let ids = types::listed(strays.iter().map(|folder| folder.name()));
    let status_message = format!(
        "it has the data, and perhaps the services, of nodes that are not on record: {ids}; to take one back, run \
         `noderepo recover ID`, and to delete one, stop the agent and run `noderepo agent --discard ID`"
    );
    host.link.status_message(Topic::Assignment, (!strays.is_empty()).then_some(status_message));
    host.link.set_strays(strays.iter().filter_map(|folder| folder.as_stray()).collect());
}

/// A node that is no longer listed loses its keeper. What runs for it is not touched, since only `dirty` says that it
/// may be.
fn hand_out(
    host: &Rc<Host>,
    supervisors: &mut BTreeMap<String, watch::Sender<Orders>>,
    nodes: Vec<AssignedNode>,
    is_fresh: bool,
) {
    supervisors.retain(|id, _| nodes.iter().any(|node| node.member.id == *id));
    for node in nodes {
        let (id, orders) = (node.member.id.clone(), (node, is_fresh));
        match supervisors.get(&id) {
            Some(supervisor) if *supervisor.borrow() == orders => {}
            Some(supervisor) => drop(supervisor.send_replace(orders)),
            None => {
                let (supervisor, inbox) = watch::channel(orders);
                spawn_local(watch_lease(host.clone(), id.clone(), inbox.clone()));
                spawn_local(keep(host.clone(), id.clone(), inbox));
                supervisors.insert(id, supervisor);
            }
        }
    }
}

async fn keep(host: Rc<Host>, id: String, mut inbox: watch::Receiver<Orders>) {
    let mut supervisor = Supervisor::new(&host.runtime, &host.link, host.store.node(&id));
    loop {
        let turn = host.turn.read().await;
        let (node, is_fresh) = inbox.borrow_and_update().clone();
        let is_listed = inbox.has_changed().is_ok();
        let pace = if is_listed { supervisor.tick(&node, is_fresh).await } else { Pace::Settled };
        drop(turn);
        note_serving(&host, &id, supervisor.serving);
        if pace == Pace::Busy && node.has_own_address {
            host.firewall_due.notify_one();
        }
        let pause = match pace {
            Pace::Settled => host.report_every.get(),
            Pace::Busy => SOON,
            Pace::Stuck => LATER,
        };
        if let Ok(Err(_)) = timeout(pause, inbox.changed()).await {
            note_serving(&host, &id, None);
            return host.link.set_condition(&id, None);
        }
    }
}

async fn watch_lease(host: Rc<Host>, id: String, mut inbox: watch::Receiver<Orders>) {
    let folder = host.store.node(&id);
    loop {
        let (node, _) = inbox.borrow_and_update().clone();
        let is_leased = node.run.as_ref().is_some_and(|run| run.lease.is_some());
        loop {
            if let Err(error) = leases::enforce(&host.runtime, &host.link, &node, &folder).await {
                tracing::warn!(node = %node.member.hostname, %error, "cannot stop the node, whose lease has run out");
            }
            tokio::select! {
                outcome = inbox.changed() => match outcome {
                    Ok(()) => break,
                    Err(_) => return outlast_lease(&host, &node, &folder).await,
                },
                () = sleep(LEASE_WATCH), if is_leased => {}
            }
        }
    }
}

/// A node that is no longer listed is left running, but not past its lease. A copy of an agent has started nothing.
async fn outlast_lease(host: &Host, node: &AssignedNode, folder: &store::NodeFolder) {
    let is_unlisted =
        || host.assignment.borrow().as_ref().is_some_and(|it| it.nodes.iter().all(|it| it.member.id != node.member.id));
    let is_leased = node.run.as_ref().is_some_and(|run| run.lease.is_some());
    while is_leased && is_unlisted() && !matches!(host.runtime.find(folder).await, Ok(None)) {
        let _ = leases::enforce(&host.runtime, &host.link, node, folder).await;
        sleep(LEASE_WATCH).await;
    }
    host.link.leases.borrow_mut().forget(&node.member.id);
}

fn note_serving(host: &Host, id: &str, serving: Option<Serving>) {
    let mut all = host.serving.borrow_mut();
    all.remove(id);
    all.extend(serving.map(|serving| (id.into(), serving)));
}

async fn report(host: &Host) {
    loop {
        let outcome = host.link.send(host.awaits_ready.get().then_some(AgentRequest::HostReady)).await;
        match outcome {
            Ok(()) => drop(timeout(host.report_every.get(), host.link.news.notified()).await),
            Err(problem) => {
                tracing::debug!(problem, "cannot report");
                sleep(host.link.pause_after_failure()).await;
            }
        }
    }
}
