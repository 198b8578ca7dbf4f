//! Destroying machines. Other jobs only mark a host. Only this job destroys the machine of a host that is on record.
//!
//! The intent is committed first, and nothing can cancel it. The record stays until the provider says that the machine
//! is gone.

use std::time::Duration;

use types::Timestamp;
use types::provider::{Answer, Call};
use zone::{Draft, Intent, Node, Permit, Stage, Subject, Zone};

use super::common::CALLS_PROVIDER;
use super::common::{expect_done, restraint};
use crate::data::guard;
use crate::deployment::pending;
use crate::jobs::definition::{Action, Definition, Verdict, host, nodes_as_subjects};
use crate::jobs::effect::{Acted, Effect};
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::Trigger;
use crate::lifecycle::{children, deprovision};
use crate::transitions::release_data;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostDeprovisioner",
    purpose: "Has the machines of empty hosts that are marked for it destroyed",
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::Nodes(is_to_be_destroyed),
    subjects: |zone| nodes_as_subjects(zone.marked_nodes().filter(|node| is_to_be_destroyed(node))),
    judge,
    action: Action::InWriter(|draft, subject| {
        record_intent(draft, subject)?;
        Ok(call(draft, subject).map_or(Effect::None, |call| Effect::CallProvider(call, answer)))
    }),
    ..CALLS_PROVIDER
};

fn is_to_be_destroyed(node: &Node) -> bool {
    node.is_host() && (node.is_disposable() || node.is_being_destroyed())
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(host) = host(zone, subject).filter(|host| is_to_be_destroyed(host)) else { return Verdict::Idle };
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

fn record_intent(draft: &mut Draft, subject: &Subject) -> Result<(), guard::Kept> {
    let Some(mut host) = host(draft, subject).map(|host| Node::clone(host)) else { return Ok(()) };
    if host.is_being_destroyed() {
        return Ok(());
    }
    let permit = guard::machine(draft, &host, draft.now())?;
    if host.stage() == Some(&Stage::Wanted) {
        forget(draft, host, permit);
        return Ok(());
    }
    for mut child in children(draft, &host.hostname) {
        let permit = guard::node(draft, &child, draft.now())?;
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

fn answer(draft: &mut Draft, subject: &Subject, made: &Call, answer: Answer) -> Acted {
    expect_done(answer)?;
    if let Some(host) = host(draft, subject).filter(|_| call(draft, subject).as_ref() == Some(made)).cloned() {
        forget(draft, Node::clone(&host), guard::machine_is_gone());
    }
    Ok(Effect::NextStep)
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
