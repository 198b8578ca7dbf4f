//! Replacing a host's root disk while its nodes stay on it.
//!
//! The gate first suspends the host and its nodes. Data on that disk is then saved in snapshots, and the agent stops
//! all the nodes. The disk is replaced, the machine is started, and the data is restored. Nodes keep their state
//! throughout, and each node's suspension ends once it is healthy.
//!
//! If the provider refuses, the attempt ends and the nodes run again.

use std::sync::Arc;
use std::time::Duration;

use types::provider::{Answer, Call, CloudError};
use types::{Agent, CloudErrorKind, State, Timestamp};
use zone::{Change, DiskRefusal, Draft, Intent, Node, Subject, Zone};

use super::common::CALLS_PROVIDER;
use super::common::expect_done;
use crate::agents::stopping;
use crate::data::guard;
use crate::jobs::definition::{Action, Definition, Verdict, host, nodes_as_subjects};
use crate::jobs::effect::{Acted, Effect};
use crate::jobs::error::JobError;
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::{Trigger, queue_nodes};
use crate::lifecycle::Patch;
use crate::orchestrator::{Hold, active_family, hold};
use crate::{data, lifecycle, orchestrator, snapshots};

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "DiskReplacer",
    purpose: "Has the root disks of hosts that are marked for it replaced",
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::Custom(|zone, changes, queue| {
        queue_nodes(zone, changes, is_concerned, queue);
        let saved = changes.snapshots.iter().filter_map(Change::after).filter_map(|it| zone.node(&it.name.hostname));
        queue.extend(saved.filter_map(|node| node.parent.clone()).map(Subject::Node));
    }),
    subjects: |zone| nodes_as_subjects(zone.marked_nodes().filter(|node| is_concerned(node))),
    judge,
    action: Action::InWriter(|draft, subject| {
        prepare(draft, subject)?;
        Ok(call(draft, subject).map_or(Effect::None, |call| Effect::CallProvider(call, answer)))
    }),
    ..CALLS_PROVIDER
};

fn is_begun(host: &Node) -> bool {
    matches!(host.site.intent, Some(Intent::ReplaceRootDisk(..))) || host.retirement.booting_after_rebuild
}

fn is_rebuilding(node: &Node) -> bool {
    let is_to_be_destroyed = node.is_being_destroyed() || node.state == State::Deprovisioned || node.is_on_order();
    node.is_host() && !is_to_be_destroyed && (is_begun(node) || (node.retirement.rebuild && !node.retirement.retire))
}

/// Whether a host's nodes are being saved or stopped. The provider has not been called yet.
fn is_preparing(host: &Node) -> bool {
    matches!(host.site.intent, Some(Intent::SaveData | Intent::StopNodes(_)))
}

fn is_concerned(node: &Node) -> bool {
    is_rebuilding(node) || is_preparing(node)
}

fn is_busy(zone: &Zone, node: &Node) -> bool {
    zone.current_snapshot(node).is_some_and(|snapshot| snapshot.state.is_busy())
}

fn unsaved(zone: &Zone, host: &Node) -> Vec<Arc<Node>> {
    data::at_risk(zone, host).filter(|child| !data::is_held(zone, child)).cloned().collect()
}

fn obstacle(zone: &Zone, host: &Arc<Node>, now: Timestamp) -> Option<Obstacle> {
    if let Some(child) = snapshots::unsavable_node(zone, host) {
        return Some(Obstacle::DataOnRootDisk(child.hostname.clone()));
    }
    if let Err(kept @ guard::Kept::StrayFolders(_)) = guard::root_disk(zone, host, now) {
        return Some(Obstacle::Data(kept));
    }
    let unsaved = unsaved(zone, host);
    if let Some(child) = unsaved.first().filter(|_| is_preparing(host) && unsaved.iter().all(|it| is_busy(zone, it))) {
        return Some(Obstacle::Saving(child.hostname.clone()));
    }
    if let Some(child) = stopping::still_running(zone, host, now).filter(|_| unsaved.is_empty()) {
        return Some(Obstacle::Stopping(child.hostname.clone()));
    }
    // Once the nodes are stopped, waiting for the next window would only keep them down.
    let hold = hold(zone, now).filter(|hold| !is_preparing(host) || matches!(hold, Hold::Paused(_)));
    let denial = || orchestrator::may_suspend(zone, &active_family(zone, host), now).err().map(Obstacle::NotSuspended);
    let leaving =
        || orchestrator::may_stop_now(zone, active_family(zone, host).iter().filter(|it| it.suspension().is_some()));
    hold.map(Obstacle::Held).or_else(denial).or_else(|| leaving().err().map(Obstacle::NotSuspended))
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(host) = host(zone, subject).filter(|host| is_concerned(host)) else { return Verdict::Idle };
    if !is_rebuilding(host) {
        return Verdict::Due(format!("let the nodes on {subject} run again, since it keeps its root disk"));
    }
    let obstacle = match host.handle() {
        None => Some(Obstacle::NoMachineId),
        Some(_) if is_begun(host) => None,
        Some(_) => obstacle(zone, host, now),
    };
    let since = host.status.upgrading_since.or(host.state_event().map(|event| event.at)).unwrap_or(now);
    match obstacle {
        Some(obstacle) => Verdict::Waits(Wait::on(since, obstacle, now)),
        None => Verdict::Due(format!("replace the root disk of {subject}")),
    }
}

fn set_intent(draft: &mut Draft, subject: &Subject, intent: Option<Intent>) {
    if let Some(mut host) = host(draft, subject).map(|host| Node::clone(host)) {
        stopping::forget_stopped(draft, &host);
        host.site.intent = intent;
        host.site.disk_refusal = None;
        draft.put(host);
    }
}

/// Takes the next step towards the point at which the provider can be called.
fn prepare(draft: &mut Draft, subject: &Subject) -> Result<(), JobError> {
    let Some(host) = host(draft, subject).filter(|host| !is_begun(host)).cloned() else { return Ok(()) };
    if !is_rebuilding(&host) {
        set_intent(draft, subject, None);
        end_unwatched_suspensions(draft, &host);
        return Ok(());
    }
    orchestrator::suspend_host(draft, &host, Agent::System)?;
    let unsaved = unsaved(draft, &host);
    // This intent keeps the agent from resuming the nodes while they are taken out of their load balancers.
    if unsaved.is_empty() && orchestrator::may_stop_now(draft, &active_family(draft, &host)).is_ok() {
        let permit = guard::root_disk(draft, &host, draft.now())?;
        let has_nodes_to_stop = !matches!(host.site.intent, Some(Intent::StopNodes(_)))
            && draft.children_of(&host.hostname).iter().any(|child| stopping::is_stopped_by_agent(draft, child));
        let intent = match has_nodes_to_stop {
            true => Intent::StopNodes(draft.now()),
            false => Intent::ReplaceRootDisk(draft.new_id(), permit),
        };
        set_intent(draft, subject, Some(intent));
    } else if !is_preparing(&host) {
        snapshots::invalidate_finished(draft, &host);
        set_intent(draft, subject, Some(Intent::SaveData));
    }
    for child in &unsaved {
        if !is_busy(draft, child) {
            snapshots::create(draft, &child.hostname)?;
        }
    }
    Ok(())
}

/// Resumes the nodes that report no health, since nothing else would.
fn end_unwatched_suspensions(draft: &mut Draft, host: &Arc<Node>) {
    for node in active_family(draft, host).iter().filter(|node| node.health.is_none()) {
        let _ = orchestrator::resume(draft, &node.hostname, Agent::System);
    }
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    let host = host(zone, subject).filter(|host| is_rebuilding(host) && is_begun(host))?;
    let machine = host.handle()?;
    let os_version = host.status.wanted_os_version.clone();
    Some(match host.site.intent.clone() {
        Some(Intent::ReplaceRootDisk(request, _)) => Call::ReplaceRootDisk { machine, request, os_version },
        _ => Call::Start(machine),
    })
}

fn answer(draft: &mut Draft, subject: &Subject, made: &Call, answer: Answer) -> Acted {
    let refusal = match expect_done(answer) {
        Err(CloudError { kind: CloudErrorKind::Fatal, message }) => Some(message),
        outcome => outcome.map(|()| None)?,
    };
    let Some(before) = host(draft, subject).filter(|_| call(draft, subject).as_ref() == Some(made)).cloned() else {
        return Ok(Effect::NextStep);
    };
    let mut host = Node::clone(&before);
    let saved = Vec::from_iter(data::at_risk(draft, &before).filter_map(|child| {
        draft.current_snapshot(child).filter(|it| it.state != types::SnapshotState::Creating).cloned()
    }));
    host.retirement.booting_after_rebuild = host.site.intent.take().is_some() && refusal.is_none();
    if let Some(cause) = refusal {
        host.site.disk_refusal = Some(DiskRefusal { os_version: host.status.wanted_os_version.take(), cause });
        host.retirement.rebuild = false;
        host.status.upgrading_since = None;
    }
    if host.retirement.booting_after_rebuild {
        host.retirement.rebuild = false;
        host.site.may_enrol_anew = host.site.agent_token.is_some();
        host.site.agent_instance = None;
        draft.put(host);
        let installed = Patch { os_version: before.status.wanted_os_version.clone().map(Some), ..Patch::default() };
        lifecycle::patch(draft, &before.hostname, &installed)?;
        return Ok(Effect::NextStep);
    }
    draft.put(host);
    // Snapshots are restored after a refusal too, in case the disk is gone anyway. A node that still has its data keeps
    // it.
    saved.iter().for_each(|snapshot| snapshots::refill(draft, snapshot));
    end_unwatched_suspensions(draft, &before);
    Ok(Effect::NextStep)
}
