//! The one gate that every planned disruption passes, whoever wants it.
//!
//! The gate knows only active nodes. A suspension never expires: it ends by a resume, or when the node leaves its
//! application. Every operation can be repeated, and a denial changes nothing.

mod content;
mod denial;
mod policy;
mod removal;
mod repair;

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Agent, ApplicationId, EventKind, Hostname, ServiceStatus, SuspensionKind, Timestamp};
use zone::{Draft, Node, Suspension, Zone};

pub use self::denial::{Denial, DownCount, GateError, Hold, Limit, Objection};
use self::policy::Purpose;
pub use self::removal::may_remove;
pub use self::repair::Motive;
use crate::{balancing, health, ordering, primaries, releases};

/// The hold that stops all planned disruption now, if there is one.
pub fn hold(zone: &Zone, now: Timestamp) -> Option<Hold> {
    let paused = zone.control().pause.clone().map(Hold::Paused);
    let closed = || zone.window_closed_until(now).map(|at| Hold::OutsideWindow { at, shown: zone.wall_clock(at) });
    paused.or_else(closed).or_else(|| counting(zone, now))
}

/// The hold that lasts while silent nodes are being counted. No other hold stops repairs too.
pub(crate) fn counting(zone: &Zone, now: Timestamp) -> Option<Hold> {
    zone.memory().counting_until.filter(|until| now < *until).map(Hold::Counting)
}

pub fn is_suspended(zone: &Zone, node: &Node) -> bool {
    node.owner().is_some_and(|owner| zone.control().suspended.contains(owner))
}

pub fn member(zone: &Zone, hostname: &Hostname) -> Result<Arc<Node>, GateError> {
    zone.node(hostname).filter(|node| node.is_active()).cloned().ok_or_else(|| GateError::NotFound(hostname.clone()))
}

/// A host's active children, and then the host if it is active.
pub fn active_family(zone: &Zone, host: &Arc<Node>) -> Vec<Arc<Node>> {
    zone.children_of(&host.hostname).iter().chain([host]).filter(|node| node.is_active()).cloned().collect()
}

/// Whether these nodes may be down together now.
pub fn may_suspend(zone: &Zone, nodes: &[Arc<Node>], now: Timestamp) -> Result<(), Denial> {
    // Only its agent can tell a node that is behind from one that is settling, and the agent asks for its own repairs.
    let motive = |node: &Node| match node.cluster().is_some_and(|it| it.is_run_by_agents()) {
        true => Motive::Routine,
        false => Motive::Change,
    };
    if matches!(nodes, [node] if may_restart_regardless(zone, node, motive(node), now)) {
        return Ok(());
    }
    let asking = || nodes.iter().filter(|node| !is_suspended(zone, node));
    if let Some((node, hold)) = asking().find(|node| node.suspension().is_none()).zip(hold(zone, now)) {
        return Err(Denial::of(&[node], Objection::Held(hold)));
    }
    for host in asking() {
        let is_forgotten = |child: &&Arc<Node>| {
            let is_granted = child.suspension().is_some() || is_suspended(zone, child);
            child.is_active()
                && (child.is_managed() || child.is_server() && !child.is_down())
                && !is_granted
                && !nodes.iter().any(|it| it.hostname == child.hostname)
        };
        if let Some(child) = zone.children_of(&host.hostname).iter().find(is_forgotten) {
            return Err(Denial::of(&[host], Objection::ChildFirst(child.hostname.clone())));
        }
    }
    by_cluster(asking()).try_for_each(|members| policy::may_stop(zone, &members, Purpose::Suspension, now))?;
    match nodes {
        // This rule applies only to a node that asks alone. Hosts that waited for each other's secondaries could
        // deadlock.
        [node] if !is_suspended(zone, node) => policy::primary_goes_last(zone, node, |peer| {
            let restart = peer.allocation.as_ref().map(|allocation| allocation.restart).unwrap_or_default();
            [restart, peer.reboot].iter().any(|generation| generation.is_pending())
                || (releases::is_outdated(zone, peer) && releases::is_outdated(zone, node))
        }),
        _ => Ok(()),
    }
}

/// Whether a node may restart whatever else is down. That is so if its agent has a suspension for it already, and for a
/// repair. A repair does not wait for a maintenance window, but a pause holds it.
fn may_restart_regardless(zone: &Zone, node: &Node, motive: Motive, now: Timestamp) -> bool {
    let is_granted = node.suspension().is_some() && node.cluster().is_some_and(|it| it.is_run_by_agents());
    let is_held = || zone.control().pause.is_some() || counting(zone, now).is_some();
    is_granted || (!is_held() && !is_suspended(zone, node) && repair::is_repair(zone, node, motive, now))
}

/// Suspends a node whose agent wants to restart it.
pub fn suspend_for_restart(draft: &mut Draft, hostname: &Hostname, motive: Motive) -> Result<(), GateError> {
    let node = member(draft, hostname)?;
    if node.suspension().is_none() && may_restart_regardless(draft, &node, motive, draft.now()) {
        set_suspension(draft, &node, Some(SuspensionKind::Temporary), Agent::NodeAdmin);
        return Ok(());
    }
    // A node that is down may otherwise stop past the limit, and would trade a release that can recover for one that does
    // not work.
    let is_waiting = motive != Motive::Fix && node.is_down() && node.suspension().is_none();
    let roll_out = node.cluster().filter(|_| is_waiting && releases::is_outdated(draft, &node));
    if let Some(first) = roll_out.and_then(|cluster| releases::unproven(draft, cluster)) {
        return Err(Denial::of(&[&node], Objection::Halted(first.hostname.clone())).into());
    }
    let is_in_order = motive != Motive::Fix && node.suspension().is_none() && !is_suspended(draft, &node);
    let earlier = node.cluster().filter(|_| is_in_order).and_then(|cluster| ordering::release_after(draft, cluster));
    if let Some(earlier) = earlier.filter(|_| releases::is_outdated(draft, &node)) {
        return Err(Denial::of(&[&node], Objection::After(earlier.clone())).into());
    }
    suspend(draft, std::slice::from_ref(hostname), Agent::NodeAdmin)
}

/// Whether these suspended nodes may stop yet. A suspension takes a node out of its load balancer, and has a primary
/// hand over, both of which take a while.
pub fn may_stop_now<'a>(zone: &Zone, nodes: impl IntoIterator<Item = &'a Arc<Node>>) -> Result<(), Denial> {
    let nodes = Vec::from_iter(nodes);
    if let Some(primary) = nodes.iter().find(|node| primaries::must_hand_over(zone, node)) {
        return Err(Denial::of(&[primary], Objection::HandsOver));
    }
    let draining = nodes.into_iter().find_map(|node| Some((node, balancing::draining_from(zone, node)?.clone())));
    draining.map_or(Ok(()), |(node, id)| Err(Denial::of(&[node], Objection::Balanced(id))))
}

/// Whether the managed clusters and the config servers among these nodes can bear to lose them. An operator is not
/// bound by a pause.
pub(crate) fn can_bear_loss(zone: &Zone, nodes: &[Arc<Node>], now: Timestamp) -> Result<(), Denial> {
    let guarded = nodes.iter().filter(|node| node.is_active() && (node.is_managed() || node.is_server()));
    by_cluster(guarded).try_for_each(|members| policy::may_stop(zone, &members, Purpose::Suspension, now))
}

/// Groups nodes by cluster, in the order of their applications.
pub(crate) fn by_cluster<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> impl Iterator<Item = Vec<&'a Node>> {
    let mut clusters = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (cluster, node) in nodes.filter_map(|node| Some((node.cluster()?, &**node))) {
        clusters.entry((&cluster.owner, &cluster.id)).or_default().insert(&node.hostname, node);
    }
    clusters.into_values().map(|members| members.into_values().collect())
}

/// Suspends all of these nodes, or none. All are judged before any is changed, or two hosts could each get half of what
/// the other needs.
pub fn suspend(draft: &mut Draft, hostnames: &[Hostname], agent: Agent) -> Result<(), GateError> {
    let nodes = hostnames.iter().map(|hostname| member(draft, hostname)).collect::<Result<Vec<_>, _>>()?;
    may_suspend(draft, &nodes, draft.now())?;
    for node in nodes {
        if node.suspension().is_none() && !is_suspended(draft, &node) {
            set_suspension(draft, &node, Some(SuspensionKind::Temporary), agent);
        }
    }
    Ok(())
}

/// Suspends a host and its active nodes. An idle host needs no suspension, but is still refused during a pause.
pub fn suspend_host(draft: &mut Draft, host: &Arc<Node>, agent: Agent) -> Result<(), GateError> {
    let family = Vec::from_iter(active_family(draft, host).iter().map(|node| node.hostname.clone()));
    match hold(draft, draft.now()).filter(|_| family.is_empty()) {
        Some(hold) => Err(Denial::of(&[host], Objection::Held(hold)).into()),
        None => suspend(draft, &family, agent),
    }
}

/// Suspends a host, so that it may be silent while its agent is replaced. The nodes on the host keep running.
///
/// An agent that is too old for the server repairs nothing, so its upgrade does not wait for a maintenance window.
pub fn suspend_agent(draft: &mut Draft, hostname: &Hostname, is_too_old: bool) -> Result<(), GateError> {
    let host = member(draft, hostname)?;
    let now = draft.now();
    if host.suspension().is_none() {
        let hold = match hold(draft, now) {
            Some(Hold::OutsideWindow { .. }) if is_too_old => counting(draft, now),
            hold => hold,
        };
        hold.map_or(Ok(()), |hold| Err(Denial::of(&[&host], Objection::Held(hold))))?;
        policy::may_stop(draft, &[&host], Purpose::Suspension, now)?;
        set_suspension(draft, &host, Some(SuspensionKind::Temporary), Agent::NodeAdmin);
    }
    Ok(())
}

/// Ends a node's suspension. The suspension stays if it is permanent, if the node's application is suspended, or if the
/// provider is about to stop the node's machine.
pub fn resume(draft: &mut Draft, hostname: &Hostname, agent: Agent) -> Result<(), GateError> {
    let node = member(draft, hostname)?;
    if node.suspension().is_none_or(|it| it.kind == SuspensionKind::Permanent) || is_suspended(draft, &node) {
        return Ok(());
    }
    let machine = draft.host_of(&node).unwrap_or(&node);
    if machine.site.intent.is_some() || machine.retirement.booting_after_rebuild {
        return Ok(());
    }
    let status = health::status(draft, &node);
    let holds_data = node.cluster().is_some_and(policy::is_gated_as_content);
    if holds_data && matches!(status, ServiceStatus::Down | ServiceStatus::Unknown) {
        return Err(Denial::of(&[&node], Objection::NotUp(status)).into());
    }
    set_suspension(draft, &node, None, agent);
    Ok(())
}

/// Sets or clears a node's suspension on an operator's order, to which no policy applies.
pub fn set_status(draft: &mut Draft, hostname: &Hostname, kind: Option<SuspensionKind>) -> Result<(), GateError> {
    let node = member(draft, hostname)?;
    set_suspension(draft, &node, kind, Agent::Operator);
    Ok(())
}

/// Lets a whole application be down. No policy applies.
pub fn suspend_application(draft: &mut Draft, id: &ApplicationId) -> Result<(), GateError> {
    for node in members_of(draft, id)?.iter().filter(|node| node.suspension().is_none()) {
        set_suspension(draft, node, Some(SuspensionKind::Temporary), Agent::Operator);
    }
    draft.control_mut().suspended.insert(id.clone());
    Ok(())
}

/// Ends an application's suspension. Each node stays suspended until it is resumed itself, which its agent does on
/// finding it healthy.
pub fn resume_application(draft: &mut Draft, id: &ApplicationId) -> Result<(), GateError> {
    if !draft.control_mut().suspended.remove(id) {
        members_of(draft, id)?;
    }
    Ok(())
}

/// The active nodes of an application. An application without any is an error.
pub fn members_of(zone: &Zone, id: &ApplicationId) -> Result<Vec<Arc<Node>>, GateError> {
    let members: Vec<_> = zone.nodes_of(id).filter(|node| node.is_active()).cloned().collect();
    if members.is_empty() { Err(GateError::NoApplication(id.clone())) } else { Ok(members) }
}

fn set_suspension(draft: &mut Draft, node: &Node, kind: Option<SuspensionKind>, agent: Agent) {
    let mut node = node.clone();
    let now = draft.now();
    let Some(allocation) = &mut node.allocation else { return };
    let before = allocation.suspension;
    allocation.suspension = kind.map(|kind| Suspension { kind, since: before.map_or(now, |it| it.since) });
    if before.is_some() != kind.is_some() {
        node.history.record(if kind.is_some() { EventKind::Suspended } else { EventKind::Resumed }, agent, now);
    }
    draft.put(node);
}
