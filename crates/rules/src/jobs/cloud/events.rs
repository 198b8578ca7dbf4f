//! Leaving the machines that their provider is going to disturb.

use std::collections::BTreeSet;
use std::time::Duration;

use types::provider::{Answer, Call, Reply};
use types::{Agent, Market, NodeType, State};
use zone::{Draft, Node, Retirement, Subject};

use super::common::CALLS_PROVIDER;
use super::common::{mismatch, other_accounts};
use crate::jobs::definition::{Action, Definition, due_if};
use crate::jobs::effect::{Acted, Effect};
use crate::lifecycle::children;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostRetirer",
    purpose: "Replaces the hosts that their provider plans maintenance on",
    interval: |settings| {
        // A provider gives two minutes' notice that it takes a spot host back.
        let has_spot = settings.flavors.values().any(|it| it.resources.hardware.market == Market::Spot);
        if has_spot { Duration::from_secs(30) } else { Duration::from_mins(30) }
    },
    judge: |_, subject, _| due_if(true, subject, "leave the machines that have maintenance planned"),
    action: Action::InWriter(|draft, _| {
        Ok(Effect::CallProvider(Call::Events { accounts: other_accounts(draft) }, answer))
    }),
    ..CALLS_PROVIDER
};

fn answer(draft: &mut Draft, _: &Subject, _: &Call, answer: Answer) -> Acted {
    let events: BTreeSet<_> = match answer? {
        Reply::Events(events) if events.is_empty() => return Ok(Effect::NextStep),
        Reply::Events(events) => events.into_iter().map(|event| event.machine).collect(),
        other => return Err(mismatch(&other).into()),
    };
    // A parked node is left alone, since an operator is looking at it.
    let is_in_use =
        |node: &Node| !node.retirement.deprovision && !matches!(node.state, State::Parked | State::Deprovisioned);
    let hosts = NodeType::ALL.iter().filter(|it| it.is_host()).flat_map(|&node_type| draft.nodes_of_type(node_type));
    let affected = hosts.filter(|host| is_in_use(host) && host.machine_id().is_some_and(|id| events.contains(&id)));
    let affected = affected.filter(|host| crate::infrastructure::is_replaceable(draft, host));
    for host in Vec::from_iter(affected.map(|host| Node::clone(host))) {
        for mut node in children(draft, &host.hostname).into_iter().filter(is_in_use).chain([host]) {
            node.set_retirement(Retirement::DEPROVISION, Agent::System, draft.now());
            draft.put(node);
        }
    }
    Ok(Effect::NextStep)
}
