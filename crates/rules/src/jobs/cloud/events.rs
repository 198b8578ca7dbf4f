//! Leaving the machines that their provider is going to disturb.

use std::collections::BTreeSet;
use std::time::Duration;

use types::provider::{Answer, Call, CloudError, Reply};
use types::{Agent, NodeType, State};
use zone::{Draft, Node, Retirement, Subject};

use super::{ProviderStep, mismatch, other_accounts};
use crate::jobs::{Definition, Verdict, Waking};
use crate::lifecycle::children;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostRetirer",
    purpose: "Replaces the hosts that their provider plans maintenance on",
    interval: Duration::from_mins(30),
    woken_by: Waking::Never,
    subjects: |_| vec![Subject::Zone],
    judge: |_, subject, _| match subject {
        Subject::Zone => Verdict::Due("leave the machines that have maintenance planned".into()),
        _ => Verdict::Idle,
    },
    act: |_, _, _| Ok(()),
};

pub(super) static PROVIDER_STEP: ProviderStep =
    ProviderStep { call: |zone, _| Some(Call::Events { accounts: other_accounts(zone) }), answer };

fn answer(draft: &mut Draft, _: &Subject, _: &Call, answer: Answer) -> Result<(), CloudError> {
    let events: BTreeSet<_> = match answer? {
        Reply::Events(events) if events.is_empty() => return Ok(()),
        Reply::Events(events) => events.into_iter().map(|event| event.machine).collect(),
        other => return Err(mismatch(&other)),
    };
    // What is parked, an operator is looking at.
    let is_in_use =
        |node: &Node| !node.retirement.deprovision && !matches!(node.state, State::Parked | State::Deprovisioned);
    let hosts = NodeType::ALL.iter().filter(|it| it.is_host()).flat_map(|&node_type| draft.nodes_of_type(node_type));
    let affected = hosts.filter(|host| is_in_use(host) && host.machine_id().is_some_and(|id| events.contains(&id)));
    let affected = affected.filter(|host| crate::buying::is_replaceable(draft, host));
    for host in Vec::from_iter(affected.map(|host| Node::clone(host))) {
        for mut node in children(draft, &host.hostname).into_iter().filter(is_in_use).chain([host]) {
            node.set_retirement(Retirement::DEPROVISION, Agent::System, draft.now());
            draft.put(node);
        }
    }
    Ok(())
}
