//! Having the attached disk of a host grown to the size that is on record.

use std::time::Duration;

use types::provider::{Answer, Call};
use types::{NodeType, State, StorageType};
use zone::{Draft, Node, Subject, Zone};

use super::common::CALLS_PROVIDER;
use super::common::expect_done;
use crate::jobs::definition::{Action, Definition, Verdict, host, nodes_as_subjects};
use crate::jobs::effect::{Acted, Effect};
use crate::jobs::trigger::Trigger;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "DiskGrower",
    purpose: "Has the disks of hosts grown that have been given a larger one",
    interval: |_| Duration::from_mins(30),
    trigger: Trigger::Nodes(is_to_grow),
    subjects: |zone| nodes_as_subjects(zone.nodes_in(State::Active, NodeType::Host).filter(|host| is_to_grow(host))),
    judge: |zone, subject, _| match call(zone, subject) {
        Some(Call::GrowDisk { disk_gb, .. }) => Verdict::Due(format!("grow the disk of {subject} to {disk_gb} GB")),
        _ => Verdict::Idle,
    },
    action: Action::InWriter(|draft, subject| {
        Ok(call(draft, subject).map_or(Effect::None, |call| Effect::CallProvider(call, answer)))
    }),
    ..CALLS_PROVIDER
};

fn is_to_grow(host: &Node) -> bool {
    host.site.purchase.as_ref().is_some_and(|purchase| purchase.disk_gb < host.resources.amounts.disk_gb)
        && host.resources.hardware.storage_type == StorageType::Remote
        && host.is_active()
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    let host = host(zone, subject).filter(|host| is_to_grow(host))?;
    Some(Call::GrowDisk { machine: host.handle()?, disk_gb: host.resources.amounts.disk_gb })
}

fn answer(draft: &mut Draft, subject: &Subject, made: &Call, answer: Answer) -> Acted {
    expect_done(answer)?;
    if let Some(mut host) =
        host(draft, subject).filter(|_| call(draft, subject).as_ref() == Some(made)).map(|it| Node::clone(it))
    {
        let disk_gb = host.resources.amounts.disk_gb;
        host.site.purchase.iter_mut().for_each(|purchase| purchase.disk_gb = disk_gb);
        draft.put(host);
    }
    Ok(Effect::NextStep)
}
