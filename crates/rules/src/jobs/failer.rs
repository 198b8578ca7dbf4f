//! Failing nodes that are down or broken.
//!
//! A child is failed only in a deployment that can replace it, and only for its own or its host's fault. A child that
//! holds data is failed only while another copy of the data is up. A host is failed after its children, so one child
//! that cannot be replaced keeps the host active.
//!
//! Two limits keep one common fault from being taken for many. Nothing is failed while a large share of the zone is
//! down, and only a few nodes are failed in a day.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use types::{Agent, Blame, EventKind, Hostname, NodeType, Span, State, Timestamp, abridged};
use zone::{Draft, Falls, Node, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict, node_in};
use super::effect::{Acted, Effect};
use super::error::JobError;
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::deployment::pending::{self, PendingStatus};
use crate::deployment::{Progress, QuorumWait, quorum_obstacle};
use crate::health::outage;
use crate::lifecycle::{children, is_protected_by_parking, mark_to_fail};
use crate::orchestrator::{counting, is_suspended};
use crate::transitions::{release, take_out};
use crate::{data, deployment, flapping, leases, releases};

const THROTTLE_WINDOW: Duration = Duration::from_hours(24);

/// A suspended node is expected to be down, so it is given this many grace periods.
const SUSPENDED_GRACES: u64 = 4;

const LONGEST_SNAPSHOT: Duration = Duration::from_hours(5);

pub(super) static JOB: Definition = Definition {
    name: "NodeFailer",
    purpose: "Replaces and fails nodes that are down or broken",
    interval: |_| Duration::from_mins(4),
    // The outage check and the throttle depend on every node.
    trigger: Trigger::AnyNode(|_, _| true),
    subjects,
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

/// Children come before hosts. The zone itself is a subject when an outage has begun or ended.
fn subjects(zone: &Zone) -> Vec<Subject> {
    let down = zone.named(NodeType::ALL.iter().flat_map(|&node_type| zone.down_nodes(node_type)));
    let marked = zone.marked_nodes().filter(|node| node.want_to_fail && node.is_host());
    let families =
        down.chain(zone.broken_nodes()).chain(marked).flat_map(|it| zone.children_of(&it.hostname).iter().chain([it]));
    let sorted: BTreeSet<_> =
        families.filter(|node| node.is_active()).map(|node| (node.is_host(), &node.hostname)).collect();
    let nodes = sorted.into_iter().map(|(_, hostname)| Subject::Node(hostname.clone()));
    has_outage_changed(zone).then_some(Subject::Zone).into_iter().chain(nodes).collect()
}

fn has_outage_changed(zone: &Zone) -> bool {
    outage(zone).is_some() != zone.memory().is_in_outage
}

/// Why a node is to be failed, and since when that has been so.
struct Fault {
    since: Timestamp,
    reason: String,
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    if *subject == Subject::Zone && has_outage_changed(zone) {
        return Verdict::Due("note that an outage has begun or ended".into());
    }
    let Some(node) = node_in(zone, subject, State::Active) else { return Verdict::Idle };
    let (faulty, Fault { since, reason }) = match diagnose(zone, node, now) {
        Some(Ok(found)) => found,
        Some(Err(wait)) => return Verdict::Waits(wait),
        None => return Verdict::Idle,
    };
    if let Some(until) =
        leases::runs_out_in_silence(zone, node, now).filter(|&until| now < until && !is_forced_out(node))
    {
        if leases::is_unknown_to_agent(node) {
            let why =
                "its agent has not learnt of its lease, so it may run on; if it is dead, use `noderepo fail --force`";
            return Verdict::Waits(Wait::open(since, Obstacle::Exempt(why)));
        }
        return Verdict::Waits(Wait {
            since,
            until,
            obstacle: Obstacle::Time("it will be failed once its lease has run out"),
        });
    }
    match obstacle(zone, node, faulty, now) {
        Some(obstacle) => Verdict::Waits(Wait::on(since, obstacle, now)),
        None => Verdict::Due(format!("fail {subject}: {reason}")),
    }
}

/// Finds why a node is to be failed, and whether the node or its host is at fault. Returns `None` if neither is.
fn diagnose<'a>(zone: &'a Zone, node: &'a Node, now: Timestamp) -> Option<Result<(&'a Node, Fault), Wait>> {
    let host = zone.host_of(node).map(Arc::as_ref).filter(|host| host.is_active());
    let of_host = host.and_then(|host| Some((host, find_fault(zone, host, now)?.ok()?)));
    Some(match (find_fault(zone, node, now), of_host) {
        (Some(Ok(fault)), of_host) => Ok((of_host.map_or(node, |(host, _)| host), fault)),
        // A host that is down says nothing of how long its nodes' clusters want to wait for them.
        (Some(Err(wait)), Some((host, _))) if !host.want_to_fail && sets_replace_after(node) => Err(wait),
        (None, Some((host, fault))) if is_healthy_on_silent_host(node, host) => {
            Err(Wait::open(fault.since, Obstacle::Exempt("its host is down, but it still reports that it is healthy")))
        }
        (_, Some((host, fault))) => Ok((host, Fault { reason: format!("its host {}", fault.reason), ..fault })),
        (Some(Err(wait)), None) => Err(wait),
        (None, None) => return None,
    })
}

fn is_forced_out(node: &Node) -> bool {
    node.allocation.as_ref().is_some_and(|allocation| allocation.is_forced_out)
}

fn is_healthy_on_silent_host(node: &Node, host: &Node) -> bool {
    let is_condemned = host.want_to_fail || host.failure_report().is_some();
    !is_condemned && node.is_managed() && node.health.as_ref().is_some_and(|health| health.up)
}

fn sets_replace_after(node: &Node) -> bool {
    node.cluster().is_some_and(|cluster| cluster.disruption.replace_after.is_some())
}

/// Why this node is to be failed, or why that must wait. Returns `None` if nothing is wrong with the node.
fn find_fault(zone: &Zone, node: &Node, now: Timestamp) -> Option<Result<Fault, Wait>> {
    let at = |kind| node.history.last(kind).map(|event| event.at);
    if node.node_type == NodeType::Host && node.want_to_fail {
        return Some(Ok(Fault {
            since: at(EventKind::WantToFail).unwrap_or(now),
            reason: "was marked to fail".into(),
        }));
    }
    // A failure report gets no grace period. The agent asks to suspend what is broken, so the gate has set the pace.
    let machine =
        if node.is_host() { Some(node) } else { zone.host_of(node).map(Arc::as_ref).filter(|it| it.is_active()) };
    let active_children = zone.children_of(&node.hostname).iter().filter(|child| child.is_active());
    if let Some((id, _)) = machine.and_then(Node::failure_report)
        && let Some(suspension) = node.suspension()
        && active_children.into_iter().all(|child| child.suspension().is_some())
    {
        let owner = if node.is_host() { "has" } else { "is on a host with" };
        return Some(Ok(Fault {
            since: suspension.since,
            reason: format!("{owner} the failure report '{}'", abridged(id)),
        }));
    }
    let health = node.health.as_ref().filter(|health| !health.up)?;
    let since = health.since;
    // A release is not called unhealthy before it has had this long to start.
    const STARTING: Duration = Duration::from_secs(15);
    let exempt = |why| Some(Err(Wait::open(since, Obstacle::Exempt(why))));
    let starting = || Some(Err(Wait::open(since, Obstacle::Time("it is starting, or waits to be started"))));
    let grace =
        node.cluster().and_then(|cluster| cluster.disruption.replace_after).unwrap_or(zone.settings().timing.grace);
    if grace == Span::NEVER {
        return exempt("it is to be waited for, however long");
    }
    if is_suspended(zone, node) {
        return exempt("its application is suspended");
    }
    let release_proven = match health.blame {
        Blame::Node => None,
        Blame::Agent => return exempt("the fault is its agent's, and another node would not mend that"),
        // Its agent says what it waits for, if that lasts.
        Blame::Nobody => return starting(),
        Blame::Release if releases::is_outdated(zone, node) => {
            return exempt("it has yet to be healthy with the latest release");
        }
        Blame::Release => match node.cluster().and_then(|cluster| releases::proven_since(zone, cluster)) {
            None if now.since(since) < STARTING => return starting(),
            None => return exempt("its release has never been healthy, so a new node would do no better"),
            at => at,
        },
    };
    if let Some(Falls { count, first_at }) = flapping::grounds_to_replace(zone, node, grace, now) {
        return Some(Ok(Fault { since: first_at, reason: format!("has gone down {count} times since {first_at}") }));
    }
    // Downtime is counted anew from an activation, a resume or a start of the server.
    let resumed = at(EventKind::Resumed).filter(|_| node.suspension().is_none());
    let starts = [Some(since), at(EventKind::Activated), resumed, release_proven].into_iter().flatten();
    let start =
        starts.chain(grace_renewed_at(zone, node, now)).map(|it| zone.counted_from(it, now)).max().unwrap_or(now);
    let graces = if node.suspension().is_some() { SUSPENDED_GRACES } else { 1 };
    let grace = Span::from_secs(grace.secs().saturating_mul(graces));
    let until = (start + grace)
        .max(zone.informed_at())
        .max(end_of_snapshots(zone, node, grace).min(start + LONGEST_SNAPSHOT))
        .max(end_of_planned_work(node, zone.wall_clock(now)).map_or(start, |end| zone.when_clock_shows(end)));
    Some(match now >= until {
        true => Ok(Fault { since, reason: format!("has been down since {since}") }),
        false => Err(Wait { since, until, obstacle: Obstacle::Time("it is down, and will be failed") }),
    })
}

/// When a node was last given a new grace period, because its host came back or an outage ended. The node could not
/// have recovered before then.
fn grace_renewed_at(zone: &Zone, node: &Node, now: Timestamp) -> Option<Timestamp> {
    let memory = zone.memory();
    let outage_ended = if memory.is_in_outage && outage(zone).is_none() { now } else { memory.outage_ended };
    let host_returned = zone.host_of(node).and_then(|host| host.history.last(EventKind::Up)).map(|event| event.at);
    let is_trusted = zone.settings().gate.trust_unmanaged_content && !node.is_managed();
    Some(outage_ended).max(host_returned).filter(|_| !is_trusted)
}

/// Until when a suspended node, or its host, is not failed because a snapshot is being moved or a new disk is awaited.
fn end_of_snapshots(zone: &Zone, node: &Node, grace: Span) -> Timestamp {
    let family = zone.children_of(&node.hostname).iter().map(Arc::as_ref).chain([node]);
    let end = |node| {
        let snapshot = zone.current_snapshot(node)?;
        let is_stopped = snapshot.state.is_busy() || data::is_held(zone, node);
        Some(if is_stopped { Timestamp::NEVER } else { snapshot.changed_at() + grace })
    };
    family.filter(|it| it.suspension().is_some()).filter_map(end).max().unwrap_or_default()
}

/// The report `vcmr` announces maintenance, in seconds since the epoch.
fn end_of_planned_work(node: &Node, now: Timestamp) -> Option<Timestamp> {
    let time = |entry: &Value, key| Some(Timestamp::from_millis((entry.get(key)?.as_f64()? * 1000.0) as i64));
    let entries = node.status.reports.get("vcmr")?.0.get("upcoming")?.as_array()?;
    let spans = entries.iter().filter_map(|entry| time(entry, "plannedStartTime").zip(time(entry, "plannedEndTime")));
    spans.filter(|&(start, end)| start < now && now < end).map(|(_, end)| end).max()
}

/// What keeps a node from being failed, although it or its host is at fault. `faulty` is whichever of the two that is.
fn obstacle(zone: &Zone, node: &Node, faulty: &Node, now: Timestamp) -> Option<Obstacle> {
    match node.node_type {
        NodeType::Tenant | NodeType::Host => {}
        NodeType::Proxy | NodeType::ProxyHost if zone.count(State::Failed, node.node_type) > 0 => {
            return Some(Obstacle::OneAtATime(node.node_type));
        }
        NodeType::Proxy | NodeType::ProxyHost => {}
        _ => return Some(Obstacle::Exempt("config servers, controllers and their hosts never are")),
    }
    if let Some(pause) = Obstacle::paused(zone).filter(|_| zone.is_restored()) {
        return Some(pause);
    }
    if let Err(last_copy) = data::check_replaceable(zone, node, now) {
        return Some(Obstacle::LastCopy(last_copy));
    }
    let is_given_up = is_forced_out(node) || node.holding().is_some_and(|holding| holding.given_up.is_some());
    if !is_given_up && crate::primaries::is_awaited(zone, node) {
        return Some(Obstacle::Exempt("its cluster has no primary, and it may have writes that no other node has"));
    }
    if let Some(hosts) = replacement_awaited(zone, node) {
        return Some(hosts);
    }
    if let Some(outage) = outage(zone) {
        return Some(Obstacle::Outage(outage));
    }
    if let Some(hold) = counting(zone, now) {
        return Some(Obstacle::Held(hold));
    }
    if let Some(throttled) = throttle(zone, faulty, now) {
        return Some(throttled);
    }
    if let Some(cluster) = node.cluster().filter(|cluster| cluster.disruption.quorum)
        && let Some(wait @ (QuorumWait::NoMajority { .. } | QuorumWait::Forgetting(_))) =
            quorum_obstacle(zone, cluster, now)
    {
        return Some(Obstacle::Quorum { cluster: cluster.id.clone(), wait });
    }
    let child = zone.children_of(&node.hostname).iter().find(|child| child.is_active())?;
    Some(Obstacle::Child { child: child.hostname.clone(), state: child.state })
}

/// A node whose replacement is on order is failed by the deployment that activates the replacement.
fn replacement_awaited(zone: &Zone, node: &Node) -> Option<Obstacle> {
    let owner = node.owner().filter(|_| node.want_to_fail)?;
    Some(match pending::status(zone, owner, zone.application(owner)?.pending.as_ref()?) {
        PendingStatus::Awaits(hosts) => Obstacle::Hosts(hosts.into_iter().cloned().collect()),
        PendingStatus::Ready | PendingStatus::Lost(_) => Obstacle::Time("it is being replaced"),
    })
}

/// Limits how many nodes are failed in a day. Only nodes that are still failed count, so repairing some makes room.
/// Two hosts can always be failed with all their children.
///
/// A managed node that has failed on a working host counts only against its own tenant.
fn throttle(zone: &Zone, node: &Node, now: Timestamp) -> Option<Obstacle> {
    let age = |event: &zone::Event| now.since(zone.counted_from(event.at, now));
    let is_recent = |node: &&Arc<Node>| node.state_event().is_some_and(|event| age(event) < THROTTLE_WINDOW);
    let failed = NodeType::ALL.iter().flat_map(|&node_type| zone.nodes_in(State::Failed, node_type)).filter(is_recent);
    let tenant = |node: &Node| node.owner().map(|owner| owner.tenant());
    let is_another_tenants_own = |other: &Arc<Node>| {
        let has_working_host =
            zone.host_of(other).is_some_and(|it| it.is_active() && !it.is_down() && !it.want_to_fail);
        other.is_managed() && has_working_host && tenant(other) != tenant(node)
    };
    let marked = zone.marked_nodes().filter(|node| node.want_to_fail);
    let recent: Vec<_> = failed.chain(marked).filter(|other| !is_another_tenants_own(other)).collect();
    let limit = (zone.nodes().len() / 25).max(2);
    fn machine(node: &Node) -> &Hostname {
        node.parent.as_ref().unwrap_or(&node.hostname)
    }
    let is_allowed = recent.len() < limit
        || recent.iter().any(|other| other.hostname == *machine(node))
        || (node.parent.is_none()
            && BTreeSet::from_iter(recent.iter().map(|it| machine(it)).chain([&node.hostname])).len() <= 2);
    (!is_allowed).then_some(Obstacle::Throttled { recent: recent.len(), limit })
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    if *subject == Subject::Zone {
        let is_in_outage = outage(draft).is_some();
        let now = draft.now();
        let memory = draft.memory_mut();
        memory.is_in_outage = is_in_outage;
        memory.outage_ended = if is_in_outage { memory.outage_ended } else { now };
        return Ok(Effect::None);
    }
    let Some(mut node) = node_in(draft, subject, State::Active).map(|node| Node::clone(node)) else {
        return Ok(Effect::None);
    };
    let Some(Ok((_, Fault { reason, .. }))) = diagnose(draft, &node, draft.now()) else { return Ok(Effect::None) };
    mark_to_fail(&mut node, Agent::NodeFailer, draft.now(), &reason);
    if let Some(owner) = node.owner().filter(|_| node.node_type == NodeType::Tenant).cloned() {
        let hostname = node.hostname.clone();
        draft.put(node);
        let progress = deployment::redeploy(draft, &owner)?.progress;
        return match progress == Progress::Active && draft.node(&hostname).is_some_and(|node| node.is_active()) {
            true => Err(JobError::QuorumBusy),
            false => Ok(Effect::None),
        };
    }
    for child in children(draft, &node.hostname) {
        if !is_protected_by_parking(draft, &child) {
            take_out(draft, child, State::Failed, Agent::NodeFailer, "its host was failed");
        }
    }
    release(draft, &node);
    Ok(Effect::None)
}
