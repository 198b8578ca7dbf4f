//! Giving a host a new root disk, under its nodes.
//!
//! The gate gives the host and its nodes leave in the commit that records the intent. The disk is then replaced, and the
//! machine started. Nodes keep their state throughout, and each ends its own leave once it is well.

use std::sync::Arc;
use std::time::Duration;

use terms::provider::{Answer, Call, CloudError, Reply};
use terms::{Agent, EventKind, State, StorageType, Timestamp};
use zone::{Draft, Intent, Node, Subject, Zone};

use super::{Errand, host, mismatch};
use crate::jobs::{Duty, Obstacle, Verdict, Wait, Waking, nodes_as_subjects};
use crate::orchestrator::{self, hold};

pub(in crate::jobs) static DUTY: Duty = Duty {
    name: "DiskReplacer",
    purpose: "Has the root disks of hosts that are marked for it replaced",
    interval: Duration::from_mins(3),
    woken_by: Waking::Nodes(is_rebuilding),
    subjects: |zone| nodes_as_subjects(zone.marked_nodes().filter(|node| is_rebuilding(node))),
    judge,
    act,
};

pub(super) static ERRAND: Errand = Errand { call, answer };

fn is_begun(host: &Node) -> bool {
    matches!(host.site.intent, Some(Intent::ReplaceRootDisk(_))) || host.retirement.booting_after_rebuild
}

fn is_rebuilding(node: &Node) -> bool {
    let is_doomed =
        node.site.intent == Some(Intent::Destroy) || node.state == State::Deprovisioned || node.is_on_order();
    node.is_host() && !is_doomed && (is_begun(node) || (node.retirement.rebuild && !node.retirement.retire))
}

fn active_family(zone: &Zone, host: &Arc<Node>) -> Vec<Arc<Node>> {
    zone.children_of(&host.hostname).iter().chain([host]).filter(|node| node.is_active()).cloned().collect()
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(host) = host(zone, subject).filter(|host| is_rebuilding(host)) else { return Verdict::Idle };
    let has_data = |child: &&Arc<Node>| {
        let is_local = host.resources.hardware.storage_type != StorageType::Remote;
        is_local && child.state != State::Dirty && child.cluster().is_some_and(|it| it.stateful || it.care.quorum)
    };
    let obstacle = if host.handle().is_none() {
        Some(Obstacle::NoMachineId)
    } else if is_begun(host) {
        None
    } else if let Some(child) = zone.children_of(&host.hostname).iter().find(has_data) {
        Some(Obstacle::DataOnRootDisk(child.hostname.clone()))
    } else {
        let denial = || orchestrator::may_suspend(zone, &active_family(zone, host), now).err().map(Obstacle::NoLeave);
        hold(zone, now).map(Obstacle::Held).or_else(denial)
    };
    let since = host.history.last(EventKind::WantToRetire).or(host.state_event()).map_or(now, |event| event.at);
    match obstacle {
        Some(obstacle) => Verdict::Waits(Wait::on(since, obstacle, now)),
        None => Verdict::Due(format!("replace the root disk of {subject}")),
    }
}

fn act(draft: &mut Draft, subject: &Subject, _: &str) -> Result<(), String> {
    let Some(unbegun) = host(draft, subject).filter(|host| !is_begun(host)) else { return Ok(()) };
    let family = Vec::from_iter(active_family(draft, unbegun).iter().map(|node| node.hostname.clone()));
    orchestrator::suspend(draft, &family, Agent::System).map_err(|error| error.to_string())?;
    if let Some(mut host) = host(draft, subject).map(|host| Node::clone(host)) {
        host.site.intent = Some(Intent::ReplaceRootDisk(draft.new_id()));
        draft.put(host);
    }
    Ok(())
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    let host = host(zone, subject).filter(|host| is_rebuilding(host))?;
    let (machine, os_version) = (host.handle()?, host.status.wanted_os_version.clone());
    Some(match host.site.intent.clone() {
        Some(Intent::ReplaceRootDisk(request)) => Call::ReplaceRootDisk { machine, request, os_version },
        _ => Call::Start(machine),
    })
}

fn answer(draft: &mut Draft, subject: &Subject, made: &Call, answer: Answer) -> Result<(), CloudError> {
    match answer? {
        Reply::Done => {}
        other => return Err(mismatch(&other)),
    }
    let Some(before) = host(draft, subject).filter(|_| call(draft, subject).as_ref() == Some(made)).cloned() else {
        return Ok(());
    };
    let mut host = Node::clone(&before);
    host.retirement.booting_after_rebuild = host.site.intent.take().is_some();
    host.retirement.rebuild &= !host.retirement.booting_after_rebuild;
    let is_started = !host.retirement.booting_after_rebuild;
    draft.put(host);
    // Nobody else would end the leave of what does not report.
    for node in active_family(draft, &before).iter().filter(|node| is_started && node.health.is_none()) {
        let _ = orchestrator::resume(draft, &node.hostname, Agent::System);
    }
    Ok(())
}
