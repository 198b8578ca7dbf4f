//! Finding hosts for the nodes that await relocation, letting their copies begin, and aborting those that cannot end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{EventKind, Hostname, State, Timestamp};
use zone::{Arrival, ArrivalStep, Draft, Node, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict, nodes_as_subjects};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, RelocationWait, Wait};
use super::trigger::{Trigger, queue_applications};
use crate::data::{source_of, target_of};
use crate::orchestrator::{hold, may_suspend};
use crate::relocation::{self, hindrance, last_abort};

/// The pause after an abort doubles from this.
const FIRST_PAUSE: Duration = Duration::from_secs(10);

/// A target's agent may have a large image to pull.
const LONGEST_PREPARATION: Duration = Duration::from_mins(30);

/// A target's host may be rebooted, and the copy then goes on where it was.
const LONGEST_ABSENCE: Duration = Duration::from_mins(5);

pub(super) static JOB: Definition = Definition {
    name: "NodeRelocator",
    purpose: "Has the data folders of nodes that are to move copied to other hosts",
    interval: |_| Duration::from_mins(5),
    trigger: Trigger::Custom(|zone, changes, queue| {
        if zone.marked_nodes().next().is_some() {
            queue_applications(zone, changes, queue);
            // The end of one copy lets another begin on either host.
            let was_target = |change: &zone::Change<Node>| change.before().is_some_and(|it| it.arrival().is_some());
            queue.extend(changes.nodes.iter().any(was_target).then_some(Subject::Zone));
        }
    }),
    expand: |zone, queued| {
        let expand = |subject| match subject {
            Subject::Zone => parties(zone.marked_nodes()),
            Subject::Application(id) => parties(zone.nodes_of(&id)),
            node => vec![node],
        };
        BTreeSet::from_iter(queued.into_iter().flat_map(expand))
    },
    subjects: |zone| parties(zone.marked_nodes()),
    judge: |zone, subject, now| match step(zone, subject, now) {
        None => Verdict::Idle,
        Some(Err(wait)) => Verdict::Waits(wait),
        Some(Ok(Step::Reserve(_))) => Verdict::Due(format!("find a host to relocate {subject} to")),
        Some(Ok(Step::Admit(target))) => Verdict::Due(format!("begin to copy {subject} to {}", target.hostname)),
        Some(Ok(Step::Abort(_, reason))) => Verdict::Due(format!("abort the relocation of {subject}, since {reason}")),
    },
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn parties<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> Vec<Subject> {
    nodes_as_subjects(nodes.filter(|node| node.awaits_relocation().is_some() || node.arrival().is_some()))
}

enum Step {
    Reserve(Arc<Node>),
    Admit(Arc<Node>),
    Abort(Arc<Node>, String),
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    match step(draft, subject, draft.now()) {
        Some(Ok(Step::Reserve(source))) => drop(relocation::begin(draft, &source, None)?),
        Some(Ok(Step::Admit(target))) => {
            relocation::advance(draft, &target, ArrivalStep::Queued, ArrivalStep::Preparing)
        }
        Some(Ok(Step::Abort(target, reason))) => relocation::abort(draft, &target, &reason),
        Some(Err(_)) | None => {}
    }
    Ok(Effect::NextStep)
}

fn step(zone: &Zone, subject: &Subject, now: Timestamp) -> Option<Result<Step, Wait>> {
    let Subject::Node(hostname) = subject else { return None };
    let node = zone.node(hostname)?;
    if node.arrival().is_some() {
        return source_of(zone, node)
            .is_none()
            .then(|| Ok(Step::Abort(node.clone(), "its source is not to move".into())));
    }
    node.awaits_relocation()?;
    let wish = node.history.last(EventKind::WantToRetire).filter(|_| node.retirement.retire);
    let since = wish.map_or(zone.memory().started, |event| event.at);
    let outcome = match target_of(zone, node).and_then(|target| Some((target, target.arrival()?))) {
        Some((target, arrival)) => go_on(zone, node, target, arrival, now),
        None => may_begin(zone, node, now).map(|()| Step::Reserve(node.clone())),
    };
    Some(outcome.map_err(|(obstacle, until)| {
        let wait = Wait::on(since, obstacle, now);
        Wait { until: wait.until.min(until), ..wait }
    }))
}

/// What stands in the way, and when that is to be looked at again whatever happens.
type Blocked = (Obstacle, Timestamp);

fn open(wait: RelocationWait) -> Blocked {
    (Obstacle::Relocation(wait), Timestamp::NEVER)
}

fn is_out_of_reach(zone: &Zone, node: &Node) -> bool {
    zone.host_of(node).is_none_or(|host| host.is_down())
}

fn may_begin(zone: &Zone, source: &Node, now: Timestamp) -> Result<(), Blocked> {
    hindrance(zone, source).map_or(Ok(()), |hindrance| Err(open(RelocationWait::Hindered(hindrance))))?;
    if is_out_of_reach(zone, source) {
        return Err(open(RelocationWait::HostDown));
    }
    hold(zone, now).map_or(Ok(()), |hold| Err((Obstacle::Held(hold), Timestamp::NEVER)))?;
    if source.owner().and_then(|owner| zone.application(owner)).is_some_and(|it| it.pending.is_some()) {
        return Err(open(RelocationWait::Deployment));
    }
    let Some(abort) = last_abort(source) else { return Ok(()) };
    let until = zone.time_at(abort.at) + FIRST_PAUSE * (1 << abort.hosts.len().saturating_sub(1).min(16));
    if now < until { Err((Obstacle::Relocation(RelocationWait::Aborted(abort.reason.clone())), until)) } else { Ok(()) }
}

fn go_on(
    zone: &Zone,
    source: &Arc<Node>,
    target: &Arc<Node>,
    arrival: &Arrival,
    now: Timestamp,
) -> Result<Step, Blocked> {
    let abort = |reason: &str| Ok(Step::Abort(target.clone(), reason.into()));
    let Some(host) = zone.host_of(target).filter(|host| !host.retirement.retire && !host.want_to_fail) else {
        return abort("the new host is to be emptied too");
    };
    let name = host.hostname.clone();
    let absent_until =
        host.health.as_ref().filter(|health| !health.up).map(|it| zone.counted_from(it.since, now) + LONGEST_ABSENCE);
    let prepared_by = zone.time_at(arrival.since) + LONGEST_PREPARATION;
    match (arrival.step, absent_until) {
        _ if let Some(hindrance) = hindrance(zone, source) => abort(&hindrance.to_string()),
        (ArrivalStep::Copying, Some(until)) if now < until => {
            Err((Obstacle::Relocation(RelocationWait::Host(name)), until))
        }
        (_, Some(_)) => abort("the new host is down"),
        // The target may have all the data of a source that never comes back, so it is kept until that is failed.
        _ if is_out_of_reach(zone, source) => Err(open(RelocationWait::HostDown)),
        _ if host.state != State::Active => Err(open(RelocationWait::Host(name))),
        (ArrivalStep::Queued, _) => {
            may_suspend(zone, std::slice::from_ref(source), now)
                .map_err(|denial| (Obstacle::RelocationDenied(denial), Timestamp::NEVER))?;
            let full = [source.parent.as_ref(), Some(&name)].into_iter().flatten().find(|host| is_busy(zone, host));
            full.map_or(Ok(Step::Admit(target.clone())), |host| Err(open(RelocationWait::Turn(host.clone()))))
        }
        (ArrivalStep::Preparing, _) if now >= prepared_by => {
            abort("the agent of the new host has not got ready for it")
        }
        (ArrivalStep::Preparing, _) => Err((Obstacle::Relocation(RelocationWait::Preparing(name)), prepared_by)),
        (ArrivalStep::Copying, _) => Err(open(RelocationWait::Copying(name))),
    }
}

/// Whether a host sends and receives as many copies as it may.
fn is_busy(zone: &Zone, host: &Hostname) -> bool {
    let is_copying = |node: &&Arc<Node>| {
        let target = if node.arrival().is_some() { Some(*node) } else { target_of(zone, node) };
        let admitted = target.filter(|target| target.arrival().is_some_and(|it| it.step != ArrivalStep::Queued));
        admitted.and_then(|target| source_of(zone, target)).is_some_and(|source| !is_out_of_reach(zone, source))
    };
    zone.children_of(host).iter().filter(is_copying).count() >= zone.settings().relocation.per_host as usize
}
