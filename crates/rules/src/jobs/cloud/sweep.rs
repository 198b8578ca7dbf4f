//! Finding the machines that have the zone's tag and are not on record.
//!
//! Nothing can be using a machine whose order the zone remembers giving up. Such machines are destroyed after a grace
//! period, a few at a time in case that reasoning is wrong. Any other machine may have been bought after the backup
//! that the zone was restored from, so it is left for an operator.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::provider::{Answer, Call, Handle, Listed, Reply};
use types::{Agent, MachineId, NodeType, Sharing, State, Timestamp};
use zone::{Draft, Node, Permit, Purchase, Stage, Stray, Subject, Zone};

use super::common::CALLS_PROVIDER;
use super::common::{mismatch, other_accounts, restraint};
use crate::buying;
use crate::data::guard;
use crate::jobs::definition::{Action, Definition, Verdict};
use crate::jobs::effect::{Acted, Effect};
use crate::jobs::error::StrayError;
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::Trigger;
use crate::lifecycle::{self, park_one};

/// The most machines that are destroyed at once, and also the most between two listings.
const MOST_DESTROYED: usize = 5;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "MachineSweeper",
    purpose: "Finds the machines that are not on record, and destroys those whose orders were given up",
    interval: |_| Duration::from_hours(1),
    trigger: Trigger::Custom(|_, changes, queue| {
        let Some(change) = &changes.control else { return };
        let is_new = |id: &&MachineId| change.before().is_none_or(|before| !before.condemned.contains_key(id));
        queue.extend(change.record().condemned.keys().filter(is_new).cloned().map(Subject::Machine));
    }),
    subjects: |zone| {
        let machines = BTreeSet::from_iter(zone.memory().cloud.strays.keys().chain(zone.control().condemned.keys()));
        machines.into_iter().cloned().map(Subject::Machine).chain([Subject::Zone]).collect()
    },
    judge,
    action: Action::InWriter(|draft, subject| {
        draft.tag();
        if let Subject::Machine(id) = subject
            && !draft.control().condemned.contains_key(id)
        {
            draft.memory_mut().cloud_mut().swept += 1;
            condemn(draft, id, guard::machine_was_never_used())?;
        }
        Ok(call(draft, subject).map_or(Effect::None, |call| Effect::CallProvider(call, answer)))
    }),
    ..CALLS_PROVIDER
};

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let id = match subject {
        Subject::Zone => return Verdict::Due("list the zone's machines".into()),
        Subject::Machine(id) => id,
        _ => return Verdict::Idle,
    };
    let control = zone.control();
    let cloud = &zone.memory().cloud;
    let wait = match cloud.strays.get(id) {
        _ if control.condemned.contains_key(id) => restraint(zone, now, now).filter(Wait::is_stuck),
        None => return Verdict::Idle,
        Some(Stray { machine, since }) if !is_given_up(zone, machine) => {
            Some(Wait::open(*since, Obstacle::UnknownMachine(machine.hostname.clone())))
        }
        Some(&Stray { since, .. }) => {
            let until = since + zone.settings().timing.grace;
            let obstacle = Obstacle::Time("it is not on record, and will be destroyed");
            let is_busy = control.condemned.len().max(cloud.swept) >= MOST_DESTROYED;
            ((now < until).then_some(Wait { since, until, obstacle }))
                .or_else(|| restraint(zone, since, now))
                .or_else(|| is_busy.then(|| Wait::open(since, Obstacle::SweepBusy)))
        }
    };
    wait.map_or_else(|| Verdict::Due(format!("destroy the machine {id}, which is not on record")), Verdict::Waits)
}

/// Whether the zone remembers giving up the order that has made a machine: the order was refused, or its host was
/// given back, or it was answered with another machine.
fn is_given_up(zone: &Zone, machine: &Listed) -> bool {
    let is_done_with = |host: &Arc<Node>| {
        let is_elsewhere = host.machine_id().is_some_and(|id| id != machine.id);
        let has_token = host.site.purchase.as_ref().is_some_and(|purchase| purchase.token == machine.token);
        has_token && (host.state == State::Deprovisioned || is_elsewhere)
    };
    zone.control().tag.as_ref().is_some_and(|tag| tag.epoch == machine.epoch)
        && (zone.control().refused_orders.contains(&machine.token)
            || zone.node(&machine.hostname).is_some_and(is_done_with))
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    match subject {
        Subject::Machine(id) => zone.control().condemned.get(id).map(|(handle, _)| Call::Destroy(handle.clone())),
        _ => Some(Call::List { zone: zone.control().tag.clone()?.zone, accounts: other_accounts(zone) }),
    }
}

fn answer(draft: &mut Draft, subject: &Subject, _: &Call, answer: Answer) -> Acted {
    match (subject, answer?) {
        (Subject::Machine(id), Reply::Done) => {
            draft.control_mut().condemned.remove(id);
            draft.memory_mut().cloud_mut().strays.remove(id);
        }
        (Subject::Zone, Reply::Machines(machines)) => {
            let tag = draft.tag();
            let now = draft.now();
            let is_known = |machine: &Listed| {
                draft.has_bought(&machine.id)
                    || draft.node(&machine.hostname).is_some_and(|host| is_record_of(host, machine))
            };
            // A provider that ignores the tag must not get another zone's machines destroyed.
            let unknown = machines.into_iter().filter(|machine| machine.zone == tag.zone && !is_known(machine));
            let stray = |machine: Listed| {
                let since = draft.memory().cloud.strays.get(&machine.id).map_or(now, |stray| stray.since);
                (machine.id.clone(), Stray { machine, since })
            };
            let strays = unknown.map(stray).collect();
            let cloud = draft.memory_mut().cloud_mut();
            cloud.strays = strays;
            cloud.swept = 0;
        }
        (_, other) => return Err(mismatch(&other).into()),
    }
    Ok(Effect::NextStep)
}

/// Once an order is accepted, a second machine with its token is a stray.
fn is_record_of(host: &Node, machine: &Listed) -> bool {
    let by_token = || host.site.purchase.as_ref().is_some_and(|purchase| purchase.token == machine.token);
    host.state != State::Deprovisioned && host.machine_id().map_or_else(by_token, |id| id == machine.id)
}

/// Finds a stray machine, unless it has come on record under any name since it was listed.
fn find(zone: &Zone, id: &MachineId) -> Result<Listed, StrayError> {
    let hosts = || NodeType::ALL.iter().filter(|it| it.is_host()).flat_map(|&node_type| zone.nodes_of_type(node_type));
    let stray = zone.memory().cloud.strays.get(id).filter(|it| !hosts().any(|host| is_record_of(host, &it.machine)));
    stray.map(|stray| stray.machine.clone()).ok_or_else(|| StrayError::NotFound(id.clone()))
}

/// Has a stray machine destroyed, because an operator has asked for that.
pub fn release(draft: &mut Draft, id: &MachineId) -> Result<(), StrayError> {
    condemn(draft, id, guard::consent_of_owner())
}

fn condemn(draft: &mut Draft, id: &MachineId, permit: Permit) -> Result<(), StrayError> {
    // The machine is named by its id alone, since a machine that is on record can have the same token.
    let handle = Handle { token: None, id: Some(id.clone()), account: find(draft, id)?.account };
    draft.control_mut().condemned.insert(id.clone(), (handle, permit));
    Ok(())
}

/// Takes a stray machine on record as a parked tenant host, so that nothing touches what may be on it.
pub fn adopt(draft: &mut Draft, id: &MachineId) -> Result<(), StrayError> {
    if draft.control().condemned.contains_key(id) {
        return Err(StrayError::Condemned(id.clone()));
    }
    let Listed { token, hostname, flavor, failure_domain, account, .. } = find(draft, id)?;
    // A zone that was started from a copy may have given the machine's name to another host.
    let hostname = if draft.node(&hostname).is_some() { buying::new_hostname(draft, 0)? } else { hostname };
    let mut host = Node::new(hostname.clone(), NodeType::Host, lifecycle::flavor_resources(draft.settings(), &flavor)?);
    host.id = id.as_str().into();
    host.flavor = Some(flavor);
    host.site.failure_domain = failure_domain;
    // Until its agent says otherwise, the host may have the data of nodes that the zone does not know.
    host.site.has_stray_folders = true;
    let node_addresses = draft.settings().cloud.buying.as_ref().map_or(0, |buying| buying.node_addresses);
    let stage = Stage::Accepted(id.clone());
    let at = draft.now();
    let disk_gb = host.resources.amounts.disk_gb;
    host.site.purchase =
        Some(Purchase { token, stage, at, sharing: Sharing::Shared, node_addresses, disk_gb, is_urgent: false });
    lifecycle::add(draft, vec![host], Agent::Operator)?;
    let added = lifecycle::edit(draft, &hostname)?;
    let account = account.or_else(|| added.account.clone());
    park_one(draft, Node { account, ..added }, Agent::Operator, "Adopted");
    draft.memory_mut().cloud_mut().strays.remove(id);
    Ok(())
}
