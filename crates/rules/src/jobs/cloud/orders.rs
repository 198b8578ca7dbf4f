//! Placing orders, and fetching the addresses of what was ordered.
//!
//! An order that has been sent is sent again, with its token, until the provider says whether there is a machine. Only
//! a refusal frees the zone to order another. The refused host is then deleted with the nodes that were reserved on it,
//! and their deployments choose again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::provider::{Answer, Call, CloudError, Delivery, Order, Reply};
use types::{Agent, ApplicationId, CloudErrorKind, State, Timestamp};
use zone::{Application, Draft, Node, Pool, Purchase, Retirement, Shortfall, Stage, Subject, Zone};

use super::common::CALLS_PROVIDER;
use super::common::mismatch;
use super::losses::{losing, note_loss};
use super::{flavors, names};
use crate::data::guard;
use crate::deployment::pending;
use crate::jobs::definition::{Action, Definition, Verdict, host, nodes_as_subjects};
use crate::jobs::effect::{Acted, DnsAnswers, Effect};
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::Trigger;
use crate::lifecycle::{children, park_one};

/// How long a flavor that is sold out is passed over.
const SHORTFALL_LASTS: Duration = Duration::from_mins(5);

/// How many refused orders are remembered. A provider that makes a machine despite refusing does so within minutes.
const REFUSED_ORDERS_KEPT: usize = 100;

/// A provider may deny that it has a machine which it has only just made.
const TOO_NEW_TO_TELL: Duration = Duration::from_secs(30);

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostResumeProvisioner",
    purpose: "Orders the hosts that are to be bought, and fetches their addresses",
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::Nodes(Node::is_on_order),
    subjects: |zone| nodes_as_subjects(zone.hosts_on_order()),
    judge,
    action: Action::InWriter(|draft, subject| {
        if let Some(host) = host(draft, subject).filter(|host| is_needless(draft, host)).cloned() {
            for owner in delete(draft, &host) {
                pending::forget_if_void(draft, &owner);
            }
            return Ok(Effect::None);
        }
        draft.tag();
        let now = draft.now();
        update(draft, subject, Stage::Wanted, |purchase| Purchase { stage: Stage::Sent, at: now, ..purchase });
        Ok(call(draft, subject).map_or(Effect::None, |call| Effect::CallProvider(call, answer)))
    }),
    rate_limit: |zone, subject, now| {
        let is_unsent = host(zone, subject).is_some_and(|host| host.stage() == Some(&Stage::Wanted));
        let losing = losing(zone).filter(|losing| is_unsent && now < losing.retry_at)?;
        Some(Wait { since: losing.losses.last_at, until: losing.retry_at, obstacle: Obstacle::Losing(losing) })
    },
    is_urgent: |zone, subject| {
        host(zone, subject).and_then(|it| it.site.purchase.as_ref()).is_some_and(|it| it.is_urgent)
    },
    ..CALLS_PROVIDER
};

fn judge(zone: &Zone, subject: &Subject, _: Timestamp) -> Verdict {
    let Some(host) = host(zone, subject).filter(|host| host.is_on_order()) else { return Verdict::Idle };
    let is_unwanted = host.retirement.deprovision;
    match host.stage() {
        Some(Stage::Wanted) if is_unwanted || matches!(host.state, State::Parked | State::Failed) => Verdict::Idle,
        _ if is_needless(zone, host) => Verdict::Due(format!("do not order {subject}, which is no longer needed")),
        Some(Stage::Wanted | Stage::Sent) => Verdict::Due(format!("order {subject}, as {}", host.flavor_name())),
        Some(Stage::Accepted(_)) if !is_unwanted => Verdict::Due(format!("fetch the addresses of {subject}")),
        _ => Verdict::Idle,
    }
}

/// Whether a host is yet to be ordered, and the deployments that it was for are gone.
fn is_needless(zone: &Zone, host: &Node) -> bool {
    let is_wanted = |child: &Arc<Node>| {
        let application = child.owner().and_then(|owner| zone.application(owner));
        let is_planned =
            |it: &Arc<Application>| it.awaits(child) || it.prepared.as_ref().is_some_and(|it| it.lists(child));
        child.state == State::Reserved
            && (child.is_server() || child.arrival().is_some() || application.is_some_and(is_planned))
    };
    let children = zone.children_of(&host.hostname);
    host.stage() == Some(&Stage::Wanted) && !children.is_empty() && !children.iter().any(is_wanted)
}

/// Deletes a host that has no machine, with its nodes, and returns the nodes' applications.
fn delete(draft: &mut Draft, host: &Node) -> BTreeSet<ApplicationId> {
    let nodes = children(draft, &host.hostname);
    nodes.iter().chain([host]).for_each(|node| draft.delete(&node.hostname, guard::machine_was_never_used()));
    nodes.iter().filter_map(Node::owner).cloned().collect()
}

/// Changes a host's purchase, if the purchase is at this stage.
fn update(draft: &mut Draft, subject: &Subject, stage: Stage, change: impl FnOnce(Purchase) -> Purchase) {
    if let Some(mut host) = host(draft, subject).filter(|host| host.stage() == Some(&stage)).map(|it| Node::clone(it)) {
        host.site.purchase = host.site.purchase.take().map(change);
        host.id = host.machine_id().map_or(host.id, |id| id.as_str().into());
        draft.put(host);
    }
}

fn call(zone: &Zone, subject: &Subject) -> Option<Call> {
    let host = host(zone, subject)?;
    let tag = zone.control().tag.as_ref()?;
    let purchase = host.site.purchase.as_ref()?;
    if purchase.stage != Stage::Sent {
        return host.handle().map(Call::Provision);
    }
    Some(Call::Order(Box::new(Order {
        token: purchase.token.clone(),
        zone: tag.zone.clone(),
        epoch: tag.epoch,
        hostname: host.hostname.clone(),
        host_type: host.node_type,
        flavor: host.flavor.clone()?,
        disk_gb: purchase.disk_gb,
        failure_domain: host.site.failure_domain.clone(),
        account: host.account.clone(),
        sharing: purchase.sharing,
        owner: host.site.exclusive_to.clone(),
        cluster_type: host.site.exclusive_to_cluster_type,
        node_addresses: purchase.node_addresses,
        os_version: host.status.wanted_os_version.clone(),
        enrolment_token: None,
    })))
}

/// Takes the provider's answer. If the zone verifies DNS, a delivery is taken only once the host's names are there.
fn answer(draft: &mut Draft, subject: &Subject, call: &Call, answer: Answer) -> Acted {
    if let Ok(Reply::Delivered(delivery)) = &answer
        && let Some(expected) = host(draft, subject).and_then(|host| names::expected(draft, host, delivery))
    {
        let names = expected.clone();
        let call = call.clone();
        let take = move |draft: &mut Draft, subject: &Subject, found: &DnsAnswers| {
            record_answer(draft, subject, &call, names::verify(&expected, found).and(answer))?;
            Ok(Effect::NextStep)
        };
        return Ok(Effect::LookUp(names, Box::new(take)));
    }
    record_answer(draft, subject, call, answer)?;
    Ok(Effect::NextStep)
}

fn record_answer(draft: &mut Draft, subject: &Subject, call: &Call, answer: Answer) -> Result<(), CloudError> {
    // The answer counts only if the host is still as it was when the call was made.
    let is_current = self::call(draft, subject).is_some_and(|now| match (&now, call) {
        (Call::Order(now), Call::Order(then)) => now.token == then.token,
        _ => now == *call,
    });
    let Some(host) = host(draft, subject).filter(|it| is_current && it.is_on_order()).map(|it| Node::clone(it)) else {
        return Ok(());
    };
    match (call, answer) {
        // If the zone accepted a duplicate id, giving this host back would destroy the other host's machine.
        (Call::Order(_), Ok(Reply::Ordered(id))) if draft.has_bought(&id) => Err(CloudError::new(
            CloudErrorKind::Other,
            format!("the provider gave the id {id}, which another host has"),
        )),
        (Call::Order(_), Ok(Reply::Ordered(id))) => {
            update(draft, subject, Stage::Sent, |purchase| Purchase { stage: Stage::Accepted(id), ..purchase });
            Ok(())
        }
        (Call::Order(_), Err(error))
            if matches!(
                error.kind,
                CloudErrorKind::SoldOut | CloudErrorKind::OutOfAddresses | CloudErrorKind::Fatal
            ) =>
        {
            withdraw(draft, &host, error);
            Ok(())
        }
        (Call::Provision(_), Ok(Reply::Delivered(delivery))) => deliver(draft, host, delivery),
        (Call::Provision(_), Err(error)) if error.kind == CloudErrorKind::Fatal => write_off(draft, host, error),
        (_, Ok(reply)) => Err(mismatch(&reply)),
        (_, Err(error)) => Err(error),
    }
}

/// Deletes a host whose order was refused. The order is remembered, in case a machine turns up after all.
fn withdraw(draft: &mut Draft, host: &Node, refusal: CloudError) {
    let now = draft.now();
    let owners = delete(draft, host);
    let refused = &mut draft.control_mut().refused_orders;
    refused.extend(host.site.purchase.as_ref().map(|purchase| purchase.token.clone()));
    refused.drain(..refused.len().saturating_sub(REFUSED_ORDERS_KEPT));
    if refusal.kind == CloudErrorKind::Fatal {
        note_loss(draft, host, &format!("its order was refused: {refusal}"));
    } else {
        let place =
            (host.site.failure_domain.clone(), host.flavor.clone().filter(|_| refusal.kind == CloudErrorKind::SoldOut));
        let shortfalls = &mut draft.memory_mut().cloud_mut().shortfalls;
        shortfalls.retain(|_, shortfall| now < shortfall.until);
        shortfalls.insert(place, Shortfall { until: now + SHORTFALL_LASTS, message: refusal.message.clone() });
    }
    for owner in &owners {
        let was_upgrade = host.flavor.as_ref().is_some_and(|flavor| flavors::cancel(draft, owner, flavor));
        if refusal.kind == CloudErrorKind::Fatal && !was_upgrade {
            let message = format!("the provider refused to supply a host of flavor {}: {refusal}", host.flavor_name());
            pending::refuse(draft, owner, message);
        }
        pending::forget_if_void(draft, owner);
    }
}

/// The addresses of a host and of its children are written together, or not at all.
fn deliver(draft: &mut Draft, mut host: Node, delivery: Delivery) -> Result<(), CloudError> {
    let unusable =
        |why: String| CloudError::new(CloudErrorKind::Other, format!("the addresses that it gave will not do: {why}"));
    let Delivery { addresses, node_addresses, failure_domain, extra_id } = delivery;
    let id = host.machine_id();
    let site = &mut *host.site;
    let Some((purchase, id)) = site.purchase.as_mut().zip(id) else { return Ok(()) };
    let ordered = purchase.node_addresses as usize;
    let given = Pool { addresses: node_addresses, hostnames: Vec::new() };
    let others = given.size().unwrap_or(0);
    if addresses.is_empty() || others < ordered {
        let own = addresses.len();
        return Err(unusable(format!(
            "it gave {own} for the host and {others} for nodes, and 1 and {ordered} were ordered"
        )));
    }
    purchase.stage = Stage::Delivered(id);
    site.pool.addresses = if ordered > 0 { given.addresses } else { Vec::new() };
    site.failure_domain = site.failure_domain.take().or(failure_domain);
    site.extra_id = extra_id;
    host.addresses = addresses.into();
    host.check(draft.settings()).map_err(|problem| unusable(problem.to_string()))?;
    draft.check_new_addresses(&host).map_err(|clash| unusable(clash.to_string()))?;
    for mut child in children(draft, &host.hostname).into_iter().filter(|_| ordered > 0) {
        let slot = host.site.pool.slots(&host.hostname).find(|slot| slot.hostname == child.hostname);
        child.addresses = slot.map(|slot| slot.addresses).unwrap_or_default();
        draft.put(child);
    }
    draft.put(host);
    Ok(())
}

/// Gives up a host that will never be delivered. It may have a machine, so it is left for HostDeprovisioner.
fn write_off(draft: &mut Draft, host: Node, error: CloudError) -> Result<(), CloudError> {
    if host.site.purchase.as_ref().is_some_and(|purchase| draft.now().since(purchase.at) < TOO_NEW_TO_TELL) {
        return Err(CloudError { kind: CloudErrorKind::NotReady, ..error });
    }
    note_loss(draft, &host, &error.message);
    for mut node in children(draft, &host.hostname).into_iter().chain([host]) {
        node.set_retirement(Retirement::DEPROVISION, Agent::HostResumeProvisioner, draft.now());
        park_one(draft, node, Agent::HostResumeProvisioner, &error.message);
    }
    Ok(())
}
