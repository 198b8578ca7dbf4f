//! Adding, changing, moving and removing nodes.

use std::collections::BTreeMap;

use api::vespa::nodes_v2::{NewNode, NodePatch};
use api::zone_v1::Message;
use api::{JsonError, read_array, read_object};
use rules::agents;
use rules::lifecycle::{self, Failing, NodeError, Patch, Removed};
use rules::operations::{self, Overrides};
use serde::de::IgnoredAny;
use types::{Agent, Hostname, State, abridged, counted, listed};
use zone::Draft;

use super::name::NodeName;
use crate::http::{Answer, ApiError, App, Path, Query, Unparsed, Write};
use crate::vespa::params::LenientForce;
use crate::vespa::translate;

/// A host may be in the wrong hands, so it can only report.
const OPEN_TO_HOSTS: [&str; 9] = [
    "currentRebootGeneration",
    "currentRestartGeneration",
    "currentDockerImage",
    "vespaVersion",
    "currentOsVersion",
    "currentFirmwareCheck",
    "reports",
    "trustStore",
    "wireguard",
];

pub(super) async fn add(app: App, write: Write, body: Unparsed<Vec<NewNode>>) -> Answer<Message> {
    let zone = app.engine.zone();
    let agent = write.agent;
    let nodes = read_array::<NewNode>(&body.bytes)?.into_iter().map(|node| translate::new_node(zone.settings(), node));
    let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
    let count = nodes.len();
    let rule = move |draft: &mut Draft| {
        lifecycle::add(draft, nodes, agent).map(|()| format!("Added {count} nodes to the provisioned state"))
    };
    write.message(format!("add {}", counted(count, "node")), rule).await
}

pub(super) async fn patch(
    write: Write,
    Path(NodeName(hostname)): Path<NodeName>,
    body: Unparsed<NodePatch>,
) -> Answer<Message> {
    if !write.caller.is_admin() {
        let fields = read_object::<BTreeMap<String, IgnoredAny>>(&body.bytes)?.into_keys();
        let closed =
            Vec::from_iter(fields.filter(|field| !OPEN_TO_HOSTS.contains(&field.as_str())).map(|it| abridged(&it)));
        if !closed.is_empty() {
            return Err(ApiError::bad_request(format!("Patching fields not supported: [{}]", listed(closed))));
        }
    }
    let patch = body.parse().map_err(|error| match &error {
        JsonError { path, problem, .. } if let Some(field) = path.first() => {
            ApiError::bad_request(format!("Could not set field '{field}': {problem}")).at(path.clone())
        }
        _ => error.into(),
    })?;
    let patch = Patch { is_untrusted: !write.caller.is_admin(), ..translate::patch(patch)? };
    let what = format!("patch {hostname}");
    let rule =
        move |draft: &mut Draft| lifecycle::patch(draft, &hostname, &patch).map(|()| format!("Updated {hostname}"));
    write.message(what, rule).await
}

pub(super) async fn remove(write: Write, Path(NodeName(hostname)): Path<NodeName>) -> Answer<Message> {
    let what = format!("remove {hostname}");
    let rule = move |draft: &mut Draft| {
        lifecycle::remove(draft, &hostname).map(|removed| match removed {
            Removed::Nodes(hostnames) => format!("Removed {}", names(hostnames)),
            Removed::Forgotten => format!("Permanently removed {hostname}"),
        })
    };
    write.message(what, rule).await
}

pub(super) async fn move_to(
    write: Write,
    Path((state, NodeName(hostname))): Path<(String, NodeName)>,
    Query(LenientForce { force }): Query<LenientForce>,
) -> Answer<Message> {
    type Move = fn(&mut Draft, &Hostname, Agent, &str) -> Result<String, NodeError>;
    fn moved(hostnames: Vec<Hostname>, state: State) -> String {
        format!("Moved {} to {state}", names(hostnames))
    }
    let (verb, carry_out): (&str, Move) = match state.parse() {
        Ok(State::Ready) => ("Readied", |draft, hostname, agent, reason| {
            lifecycle::ready(draft, hostname, agent, reason).map(|()| moved(vec![hostname.clone()], State::Ready))
        }),
        Ok(State::Failed) => ("Failed", |draft, hostname, agent, reason| {
            let Failing { failed, marked } = lifecycle::fail_or_mark(draft, hostname, agent, reason)?;
            Ok(format!("{} and marked {} as wantToFail", moved(failed, State::Failed), names(marked)))
        }),
        Ok(State::Parked) => ("Parked", |draft, hostname, agent, reason| {
            lifecycle::park(draft, hostname, agent, reason).map(|parked| moved(parked, State::Parked))
        }),
        Ok(State::Dirty) => ("Dirtied", |draft, hostname, agent, _| {
            lifecycle::dirty(draft, hostname, agent).map(|dirtied| moved(dirtied, State::Dirty))
        }),
        Ok(State::Active) => ("Reactivated", |draft, hostname, agent, _| {
            operations::reactivate(draft, hostname, agent).map(|()| moved(vec![hostname.clone()], State::Active))
        }),
        Ok(State::Breakfixed) => ("Breakfixed", |draft, hostname, agent, _| {
            lifecycle::breakfix(draft, hostname, agent).map(|touched| moved(touched, State::Breakfixed))
        }),
        _ => {
            let targets = "ready, failed, parked, dirty, active or breakfixed";
            return Err(ApiError::not_found(format!(
                "a node cannot be moved to '{}'; use {targets}",
                abridged(&state)
            )));
        }
    };
    let agent = write.agent;
    // Any other move could undo an operator's, give up data that is being kept, or pass the gate by.
    let is_open_to_hosts = matches!(state.parse(), Ok(State::Ready | State::Failed)) && !force;
    if !write.caller.is_admin() && !is_open_to_hosts {
        return Err(write.caller.refusal("move a node but to ready or failed, or use force"));
    }
    let overrides = matches!(state.parse(), Ok(State::Failed | State::Parked)).then(|| Overrides::force(force));
    let what = format!("move {hostname} to {state}");
    let reason = write.reason_or(&format!("{verb} through the nodes/v2 API"));
    let caller = write.caller.clone();
    let rule = move |draft: &mut Draft| {
        if !caller.is_admin()
            && overrides.is_none()
            && draft.node(&hostname).is_some_and(|node| agents::is_kept(draft, node))
        {
            return Err(caller.refusal("ready a node that may not be wiped yet"));
        }
        if let Some(overrides) = &overrides {
            operations::authorise(draft, std::slice::from_ref(&hostname), overrides)?;
        }
        Ok(carry_out(draft, &hostname, agent, &reason)?)
    };
    write.message(what, rule).await
}

fn names(mut hostnames: Vec<Hostname>) -> String {
    hostnames.sort();
    if hostnames.is_empty() { "none".into() } else { Vec::from_iter(hostnames.iter().map(Hostname::as_str)).join(", ") }
}
