//! Moving nodes on from the states that they should only pass through. A pause stops these jobs, because all of
//! their work ends in something being wiped or forgotten.

use std::sync::Arc;
use std::time::Duration;

use super::backoff;
use super::cloud::losses::{losing, note_loss};
use super::cloud::orders;
use super::definition::{Action, DEFAULTS, Definition, Verdict, node_in, nodes_as_subjects};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use types::{Agent, NodeType, Span, State, Timestamp};
use zone::{
    Application, Draft, Initiator, Memory, Node, Prepared, Provenance, Purchase, Retirement, Stage, Subject, Zone,
};

use crate::data::{expires_at, guard};
use crate::deployment::pending::forget_if_void;
use crate::lifecycle::{children, park_one};
use crate::state_change::enter;
use crate::transitions::release_data;
use crate::{data, flags, infrastructure, lifecycle};

/// A host that has failed this often has a fault that nothing reports, and is no longer recycled.
const HOPELESS_FAIL_COUNT: u32 = 50;

const DEPROVISIONED_KEPT: usize = 1000;

/// The most hosts that one commit forgets. Later passes take the rest.
const FORGOTTEN_AT_ONCE: usize = 1000;

pub(super) static RESERVED: Definition = Definition {
    name: "ReservationExpirer",
    purpose: "Gives up nodes that were reserved and never activated",
    trigger: Trigger::Nodes(|node| node.state == State::Reserved),
    subjects: |zone| all_in(zone, State::Reserved),
    judge: |zone, subject, now| {
        let node = node_in(zone, subject, State::Reserved).filter(|node| !is_awaited(zone, node));
        expiry(zone, node, zone.settings().timing.reserved, now, "it will be given up, unless it is activated")
    },
    action: Action::InWriter(expire_reservation),
    expires: Some(State::Reserved),
    ..DEFAULTS
};

pub(super) static INACTIVE: Definition = Definition {
    name: "InactiveExpirer",
    purpose: "Gives up the data of nodes that have left their clusters",
    trigger: Trigger::Nodes(|node| node.state == State::Inactive),
    subjects: |zone| all_in(zone, State::Inactive),
    judge: |zone, subject, now| {
        let fate = "it will be wiped, unless a deployment takes it back";
        node_in(zone, subject, State::Inactive).map_or(Verdict::Idle, |node| judge_kept(zone, node, now, fate, None))
    },
    action: Action::InWriter(|draft, subject| deallocate(draft, subject, Agent::InactiveExpirer)),
    expires: Some(State::Inactive),
    ..DEFAULTS
};

pub(super) static DIRTY: Definition = Definition {
    name: "DirtyExpirer",
    purpose: "Fails nodes that are never wiped",
    trigger: Trigger::Nodes(|node| node.state == State::Dirty),
    subjects: |zone| all_in(zone, State::Dirty),
    judge: |zone, subject, now| {
        let limit = zone.settings().timing.dirty;
        expiry(
            zone,
            // A former voter runs on until its quorum forgets it, and failing it would stop it.
            node_in(zone, subject, State::Dirty).filter(|node| !node.is_lost_voter()),
            limit,
            now,
            "it will be failed, unless it is wiped and readied",
        )
    },
    action: Action::InWriter(|draft, subject| {
        if let Some(mut node) = node_in(draft, subject, State::Dirty).map(|node| Node::clone(node)) {
            deprovision_if_bought(draft, &mut node, Agent::DirtyExpirer);
            enter(&mut node, State::Failed, Agent::DirtyExpirer, draft.now(), "Node is stuck in dirty");
            draft.put(node);
        }
        Ok(Effect::None)
    }),
    expires: Some(State::Dirty),
    ..DEFAULTS
};

pub(super) static FAILED: Definition = Definition {
    name: "FailedExpirer",
    purpose: "Recycles failed nodes, and parks those that are broken",
    trigger: Trigger::Nodes(|node| node.state == State::Failed),
    subjects: |zone| {
        nodes_as_subjects(
            [NodeType::Tenant, NodeType::Host].into_iter().flat_map(|it| zone.nodes_in(State::Failed, it)),
        )
    },
    judge: judge_failed,
    action: Action::InWriter(|draft, subject| {
        let broken = node_in(draft, subject, State::Failed).filter(|node| is_to_be_parked(draft, node));
        let Some(mut node) = broken.map(|node| Node::clone(node)) else {
            return deallocate(draft, subject, Agent::FailedExpirer);
        };
        let permit = guard::node(draft, &node, draft.now())?;
        release_data(&mut node, permit);
        deprovision_if_bought(draft, &mut node, Agent::FailedExpirer);
        park_one(draft, node, Agent::FailedExpirer, "Failed, and not to be used again as it is");
        Ok(Effect::None)
    }),
    ..DEFAULTS
};

pub(super) static PROVISIONED: Definition = Definition {
    name: "ProvisionedExpirer",
    purpose: "Parks hosts that are never readied",
    trigger: Trigger::Nodes(|node| node.state == State::Provisioned),
    subjects: |zone| all_in(zone, State::Provisioned),
    judge: |zone, subject, now| {
        // Hosts of the other types are fixed in number. Parking such a host would block its replacement, unless the
        // zone can give the host back.
        let may_expire = |node: &&Arc<Node>| node.node_type == NodeType::Host || node.site.purchase.is_some();
        let host = node_in(zone, subject, State::Provisioned).filter(may_expire);
        expiry(zone, host, zone.settings().timing.provisioned, now, "it will be parked, unless it is readied")
    },
    action: Action::InWriter(park_stuck_host),
    expires: Some(State::Provisioned),
    ..DEFAULTS
};

pub(super) static DEPROVISIONED: Definition = Definition {
    name: "DeprovisionedExpirer",
    purpose: "Forgets hosts that have been gone for long, and all but the last 1000",
    judge: |zone, subject, now| match (subject, &zone.control().pause) {
        (Subject::Zone, None) if !forgettable(zone, now).is_empty() => {
            Verdict::Due("forget the hosts that were removed longest ago".into())
        }
        _ => Verdict::Idle,
    },
    action: Action::InWriter(|draft, _| {
        let hosts = forgettable(draft, draft.now());
        hosts.iter().try_for_each(|host| lifecycle::delete(draft, host))?;
        *draft.memory_mut().expired.entry(State::Deprovisioned).or_default() += hosts.len() as u64;
        Ok(Effect::None)
    }),
    expires: Some(State::Deprovisioned),
    ..DEFAULTS
};

fn all_in(zone: &Zone, state: State) -> Vec<Subject> {
    nodes_as_subjects(NodeType::ALL.iter().flat_map(|&node_type| zone.nodes_in(state, node_type)))
}

/// A node is due once it has been in its state for more than `limit`, unless the zone is paused.
fn expiry(zone: &Zone, node: Option<&Arc<Node>>, limit: Span, now: Timestamp, fate: &'static str) -> Verdict {
    let Some(node) = node else { return Verdict::Idle };
    let since = waiting_since(zone, node, now);
    if limit == Span::NEVER {
        return Verdict::Idle;
    }
    let until = if limit.secs() == 0 { since } else { since + limit + Duration::from_millis(1) };
    // A host may have been trying to report while the server was away.
    let until = if node.state == State::Provisioned { until.max(zone.informed_at()) } else { until };
    if now < until {
        return Verdict::Waits(Wait { since, until, obstacle: Obstacle::Time(fate) });
    }
    match Obstacle::paused(zone) {
        Some(obstacle) => Verdict::Waits(Wait::on(until, obstacle, now)),
        None => {
            Verdict::Due(format!("{} has been {} for {:.2}", node.hostname, node.state, Span::from(now.since(since))))
        }
    }
}

/// When a node's time in its state began to count. For a host whose order is held back, that time can be in the future.
fn waiting_since(zone: &Zone, node: &Node, now: Timestamp) -> Timestamp {
    let Memory { started, resumed, .. } = *zone.memory();
    let stored = |stamp| zone.counted_from(stamp, now);
    let entered = node.state_event().map_or(started, |event| stored(event.at));
    // Time during which no server led does not count, since it cannot be told apart from a clock that is ahead.
    let witnessed = |at: Timestamp| at.max(zone.time_at(node.since));
    match (node.state, &node.site.purchase) {
        // No agent wipes while the zone is paused, and none can report a wipe while the server is away.
        (State::Dirty, _) => entered.max(started).max(resumed),
        (State::Provisioned, Some(Purchase { stage: Stage::Wanted, at, .. })) => {
            losing(zone).map_or(stored(*at), |losing| losing.retry_at.max(stored(*at)))
        }
        (State::Provisioned, Some(purchase)) => witnessed(stored(purchase.at)),
        (State::Provisioned, None) => witnessed(entered),
        _ => entered,
    }
}

/// An inactive or failed node is due once its time is up and the guard lets its data go.
fn judge_kept(zone: &Zone, node: &Node, now: Timestamp, fate: &'static str, obstacle: Option<Obstacle>) -> Verdict {
    let since = node.state_event().map_or(zone.memory().started, |event| event.at);
    let until = expires_at(zone, node);
    if until == Timestamp::NEVER {
        return Verdict::Idle;
    }
    if now < until {
        return Verdict::Waits(Wait { since, until, obstacle: Obstacle::Time(fate) });
    }
    let obstacle = obstacle.map_or_else(|| guard::node(zone, node, now).map_err(Obstacle::Data), Err);
    match obstacle.and_then(|permit| Obstacle::paused(zone).map_or(Ok(permit), Err)) {
        Ok(permit) => {
            let hostname = &node.hostname;
            let time = Span::from(zone.uptime_at(now).since(node.since));
            Verdict::Due(format!(
                "{hostname} has been {} for {time:.2}, and {}",
                node.state,
                permit.grounds().explanation()
            ))
        }
        Err(obstacle) => Verdict::Waits(Wait::on(since, obstacle, now)),
    }
}

fn judge_failed(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let is_recycled = |node: &&Arc<Node>| matches!(node.node_type, NodeType::Tenant | NodeType::Host);
    let Some(node) = node_in(zone, subject, State::Failed).filter(is_recycled) else { return Verdict::Idle };
    // A host waits for its children. A failed child holds data and an index, a dirty child has logs to save, and an
    // operator may be looking at a parked child.
    let is_parking = is_to_be_parked(zone, node);
    let is_done_with = |child: &Node| {
        child.state == State::Parked
            && (is_parking || (child.retirement.deprovision && guard::node(zone, child, now).is_ok()))
    };
    let child = zone.children_of(&node.hostname).iter().find(|child| !is_done_with(child));
    let obstacle = child.map(|child| Obstacle::Child { child: child.hostname.clone(), state: child.state });
    judge_kept(zone, node, now, if is_parking { "it will be parked" } else { "it will be wiped for reuse" }, obstacle)
}

/// Marks a broken node to be given back. A zone that buys its hosts does not keep them for repair.
fn deprovision_if_bought(draft: &Draft, node: &mut Node, agent: Agent) {
    if draft.settings().is_dynamic()
        && infrastructure::is_replaceable(draft, draft.host_of(node).map_or(&*node, |host| host))
    {
        node.set_retirement(Retirement::DEPROVISION, agent, draft.now());
    }
}

fn is_to_be_parked(zone: &Zone, node: &Node) -> bool {
    node.failure_report().or_else(|| zone.host_of(node)?.failure_report()).is_some()
        || (node.is_host() && node.fail_count >= HOPELESS_FAIL_COUNT)
        || node.retirement.retire
        || (node.is_host() && zone.settings().parks_hosts_failed_by_hand && was_failed_by_operator(node))
}

/// An operator fails an empty host directly. A host with active nodes is only marked, and a deployment fails it later.
fn was_failed_by_operator(host: &Node) -> bool {
    let Provenance { moved_by, marked_to_fail_by, .. } = host.provenance;
    moved_by == Initiator::Operator || (moved_by == Initiator::Deployment && marked_to_fail_by == Initiator::Operator)
}

fn deallocate(draft: &mut Draft, subject: &Subject, agent: Agent) -> Acted {
    if let Subject::Node(hostname) = subject {
        lifecycle::deallocate(draft, hostname, agent)?;
    }
    Ok(Effect::None)
}

/// Whether a reserved node is to be activated as soon as its host or its data has come.
fn is_awaited(zone: &Zone, node: &Node) -> bool {
    let application = node.owner().and_then(|owner| zone.application(owner));
    let has_bought_host = || zone.host_of(node).is_some_and(|host| host.site.purchase.is_some());
    node.arrival().is_some()
        || application.is_some_and(|application| application.awaits(node))
        || (node.is_server() && has_bought_host())
}

/// Gives up a reserved node, after which its prepared deployment can no longer be activated. An application that was
/// never activated is forgotten with its last reservation.
fn expire_reservation(draft: &mut Draft, subject: &Subject) -> Acted {
    let Some(node) = node_in(draft, subject, State::Reserved).cloned() else { return Ok(Effect::None) };
    // A node that was being taken back still has data that was never handed over.
    if guard::node(draft, &node, draft.now()).is_err() {
        let mut node = Node::clone(&node);
        enter(&mut node, State::Inactive, Agent::ReservationExpirer, draft.now(), "");
        data::shrink(&mut node);
        draft.put(node);
    } else {
        deallocate(draft, subject, Agent::ReservationExpirer)?;
    }
    let Some(application) = node.owner().and_then(|owner| draft.application(owner)).cloned() else {
        return Ok(Effect::None);
    };
    let was_listed = |prepared: &&Arc<Prepared>| !prepared.stale && prepared.lists(&node);
    if !forget_if_void(draft, &application.id)
        && let Some(prepared) = application.prepared.as_ref().filter(was_listed)
    {
        let prepared = Some(Arc::new(Prepared { stale: true, ..Prepared::clone(prepared) }));
        draft.put_application(Application { prepared, ..Application::clone(&application) });
    }
    Ok(Effect::None)
}

fn park_stuck_host(draft: &mut Draft, subject: &Subject) -> Acted {
    let Some(host) = node_in(draft, subject, State::Provisioned).map(|host| Node::clone(host)) else {
        return Ok(Effect::None);
    };
    let is_kept =
        |host: &&Arc<Node>| !host.retirement.deprovision && host.provenance.moved_by == Initiator::ProvisioningTimeout;
    let most = usize::try_from(flags::stuck_hosts_to_keep(draft)).unwrap_or(usize::MAX);
    let kept = draft.nodes_in(State::Parked, NodeType::Host).filter(is_kept).take(most).count();
    let is_condemned = kept >= most || host.node_type != NodeType::Host;
    let backoff = backoff::current(&orders::JOB, draft, subject, draft.now()).map(|it| format!(" ({})", it.cause));
    let why = match host.is_on_order() {
        true => format!("its provider never delivered it{}", backoff.unwrap_or_default()),
        false => "its agent never reported".into(),
    };
    note_loss(draft, &host, &why);
    for mut node in children(draft, &host.hostname).into_iter().chain([host]) {
        if is_condemned {
            node.set_retirement(Retirement::DEPROVISION, Agent::ProvisionedExpirer, draft.now());
        }
        park_one(draft, node, Agent::ProvisionedExpirer, "Node is stuck in provisioned");
    }
    Ok(Effect::None)
}

/// The deprovisioned hosts that can be forgotten. A host that is being rebuilt will come back, so it is kept.
fn forgettable(zone: &Zone, now: Timestamp) -> Vec<Arc<Node>> {
    let mut removed: Vec<_> = NodeType::ALL.iter().flat_map(|&it| zone.nodes_in(State::Deprovisioned, it)).collect();
    removed.sort_by_key(|host| std::cmp::Reverse(host.since));
    let recent =
        removed.partition_point(|host| zone.uptime_at(now) <= host.since + zone.settings().timing.deprovisioned);
    let old = removed.into_iter().skip(recent.min(DEPROVISIONED_KEPT)).filter(|host| !host.retirement.rebuild);
    old.rev().take(FORGOTTEN_AT_ONCE).cloned().collect()
}
