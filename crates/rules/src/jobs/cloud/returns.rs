//! Having machines destroyed. Others only mark a host; this alone does away with one that is on record.
//!
//! The intent is committed first, and nothing can cancel it. The record stays until the provider says that the machine
//! is gone.

use std::time::Duration;

use types::Timestamp;
use types::provider::{Answer, Call, CloudError};
use zone::{Draft, Intent, Node, Permit, Stage, Subject, Zone};

use super::{ProviderStep, expect_done, host, restraint};
use crate::data::guard;
use crate::deployment::pending;
use crate::jobs::{Definition, Obstacle, Verdict, Wait, Waking, nodes_as_subjects};
use crate::lifecycle::{children, deprovision, release_data};

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostDeprovisioner",
    purpose: "Has the machines of empty hosts that are marked for it destroyed",
    interval: Duration::from_mins(3),
    woken_by: Waking::Nodes(is_doomed),
    subjects: |zone| nodes_as_subjects(zone.marked_nodes().filter(|node| is_doomed(node))),
    judge,
    act,
};

pub(super) static PROVIDER_STEP: ProviderStep = ProviderStep { call, answer };

fn is_doomed(node: &Node) -> bool {
    node.is_host() && (node.is_disposable() || node.is_being_destroyed())
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(host) = host(zone, subject).filter(|host| is_doomed(host)) else { return Verdict::Idle };
    let since = host.state_event().map_or(now, |event| event.at);
    let is_begun = host.is_being_destroyed();
    let child = zone.children_of(&host.hostname).iter().find(|child| !is_begun && !child.is_disposable());
    let obstacle = match (child, host.stage()) {
        (Some(child), _) => Some(Obstacle::Child { child: child.hostname.clone(), state: child.state }),
        // An order that is still on its way could make a machine after the provider had said that there was none.
        (None, Some(Stage::Sent)) => Some(Obstacle::OrderUnsettled),
        (None, _) => host.handle().is_none().then_some(Obstacle::NoMachineId),
    };
    let kept = || guard::machine(zone, host, now).err().filter(|_| !is_begun).map(Obstacle::Data);
    let obstacle = obstacle.or_else(kept);
    let restraint = || restraint(zone, since, now).filter(|wait| !is_begun || wait.is_stuck());
    let wait = obstacle.map(|obstacle| Wait::open(since, obstacle)).or_else(restraint);
    wait.map_or_else(|| Verdict::Due(format!("destroy the machine of {subject}")), Verdict::Waits)
}

fn act(draft: &mut Draft, subject: &Subject, _: &str) -> Result<(), String> {
    let Some(mut host) = host(draft, subject).map(|host| Node::clone(host)) else { return Ok(()) };
    if host.is_being_destroyed() {
        return Ok(());
    }
    let permit = guard::machine(draft, &host, draft.now()).map_err(|kept| kept.to_string())?;
    if host.stage() == Some(&Stage::Wanted) {
        forget(draft, host, permit);
        return Ok(());
    }
    for mut child in children(draft, &host.hostname) {
        let permit = guard::node(draft, &child, draft.now()).map_err(|kept| kept.to_string())?;
        release_data(&mut child, permit);
        draft.put(child);
    }
    host.site.intent = Some(Intent::Destroy(permit));
    draft.put(host);
    Ok(())
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    host(zone, subject).filter(|host| host.is_being_destroyed())?.handle().map(Call::Destroy)
}

fn answer(draft: &mut Draft, subject: &Subject, made: &Call, answer: Answer) -> Result<(), CloudError> {
    expect_done(answer)?;
    if let Some(host) = host(draft, subject).filter(|_| call(draft, subject).as_ref() == Some(made)).cloned() {
        forget(draft, Node::clone(&host), guard::machine_is_gone());
    }
    Ok(())
}

fn forget(draft: &mut Draft, host: Node, permit: Permit) {
    for child in children(draft, &host.hostname) {
        draft.delete(&child.hostname, permit);
        if let Some(owner) = child.owner() {
            pending::forget_if_void(draft, owner);
        }
    }
    deprovision(draft, host);
}
