//! Carrying out a repack. The zone has changed since it was planned, so each step checks it again.

use std::sync::Arc;
use std::time::Duration;

use types::{Agent, FlavorName, Hostname, Timestamp};
use zone::{Destination, Draft, Node, Repack, Retirement, Zone};

use super::obstacles::{Restraint, restraint, unhealthy_member};
use super::{budget, obstacles};
use crate::buying::Quote;
use crate::deployment::Move;
use crate::placement::Demand;
use crate::{buying, deployment};

const AGENT: Agent = Agent::HostConsolidator;

/// Its new hosts are paid for while it waits.
const PATIENCE: Duration = Duration::from_mins(30);

pub(crate) enum RepackStep {
    Buy,
    /// For what.
    Wait(&'static str),
    Move,
    /// Why.
    Abandon(String),
}

pub(crate) fn next(zone: &Zone, repack: &Repack, now: Timestamp) -> RepackStep {
    let children = || repack.emptied.iter().flat_map(|host| zone.children_of(host));
    let is_as_planned = |child: &Arc<Node>| child.is_serving() && repack.nodes().any(|node| *node == child.hostname);
    if children().count() != repack.nodes().count() || !children().all(is_as_planned) {
        return RepackStep::Abandon("its nodes changed".into());
    }
    if let Some(host) = repack.hosts().find(|host| !zone.offer(host).is_some_and(|offer| offer.class.is_staying())) {
        return RepackStep::Abandon(format!("{host} was not to be had"));
    }
    let is_bought = repack.targets().count() == repack.loads.len();
    // The limits on buying are no reason to waste what is bought.
    if let Some(restraint) = restraint(zone, now).filter(|it| !is_bought || *it != Restraint::Throttled) {
        return RepackStep::Abandon(restraint.to_string());
    }
    let mut clusters = children().filter_map(|child| child.cluster());
    let wait = if zone.named(repack.targets()).any(|host| !host.is_active()) {
        "it is to be emptied once the new hosts are in service"
    } else if clusters.clone().any(|it| zone.application(&it.owner).is_none_or(|it| it.is_unfinished())) {
        "it is to be emptied once the deployments of its nodes' applications are over"
    } else if clusters.any(|cluster| unhealthy_member(zone, cluster).is_some()) {
        "it is to be emptied once its nodes' clusters are well"
    } else {
        return if is_bought { RepackStep::Move } else { RepackStep::Buy };
    };
    if now < repack.since + PATIENCE {
        RepackStep::Wait(wait)
    } else {
        RepackStep::Abandon("it waited for half an hour".into())
    }
}

/// Takes the next step. If that fails, the repack is given up.
pub(crate) fn take(draft: &mut Draft, repack: &Repack) {
    let outcome = match next(draft, repack, draft.now()) {
        RepackStep::Wait(_) => Ok(()),
        RepackStep::Buy => draft.attempt(|draft| buy(draft, repack)),
        RepackStep::Move => draft.attempt(|draft| make(draft, repack)),
        RepackStep::Abandon(cause) => Err(cause),
    };
    if let Err(cause) = outcome {
        let (record, repacks) = ((draft.now(), Arc::from(cause)), &mut draft.memory_mut().repacks);
        repacks.remove(repack);
        repacks.abandoned.extend(repack.emptied.iter().map(|host| (host.clone(), record.clone())));
    }
}

/// Shows what a node's cluster asks of a host, unless something now speaks against moving it.
fn with_demand<T>(
    draft: &Draft,
    node: &Hostname,
    look: impl FnOnce(&Node, &Demand, &buying::Buyer) -> Result<T, String>,
) -> Result<T, String> {
    let gone = || format!("{node} left its cluster");
    let (node, cluster) = draft.node(node).and_then(|node| Some((node, node.cluster()?))).ok_or_else(gone)?;
    deployment::with_demands(draft, draft.application(&cluster.owner).map(Arc::as_ref), |demands| {
        let (demand, buyer) = demands.iter().find(|(it, _)| it.cluster.is_same_cluster(cluster)).ok_or_else(gone)?;
        match obstacles::of_cluster(demand) {
            Some(_) => Err(format!("cluster {} of {} could no longer be moved", cluster.id, cluster.owner)),
            None => look(node, demand, buyer),
        }
    })
}

fn quote(draft: &Draft, flavor: &FlavorName, nodes: &[Hostname]) -> Result<Quote, String> {
    let load = draft.named(nodes.iter()).filter_map(|node| Some(node.cluster()?.requested.amounts)).sum();
    with_demand(draft, nodes.first().ok_or("a host was to have no nodes")?, |node, demand, buyer| {
        let place = draft.host_of(node).and_then(|host| host.site.failure_domain.as_ref());
        let quote = buying::quote_for_load(demand, buyer, flavor, place, load).map_err(|cause| cause.to_string())?;
        buying::check_caps(draft, std::slice::from_ref(&quote)).map(|()| quote).map_err(|cause| cause.to_string())
    })
}

fn buy(draft: &mut Draft, repack: &Repack) -> Result<(), String> {
    let mut repack = repack.clone();
    for (destination, nodes) in &mut repack.loads {
        if let Destination::ToBuy(flavor) = destination {
            let host = buying::buy(draft, quote(draft, flavor, nodes)?, AGENT).map_err(|cause| cause.to_string())?;
            *destination = Destination::Host(host.hostname.clone());
        }
    }
    moves(&repack).try_for_each(|one| check(draft, &one))?;
    draft.memory_mut().repacks.insert(repack);
    Ok(())
}

fn moves(repack: &Repack) -> impl Iterator<Item = Move> {
    let loads =
        repack.loads.iter().filter_map(
            |(destination, nodes)| if let Destination::Host(to) = destination { Some((to, nodes)) } else { None },
        );
    loads.flat_map(|(to, nodes)| nodes.iter().map(|node| Move { node: node.clone(), to: to.clone() }))
}

fn check(draft: &Draft, Move { node, to }: &Move) -> Result<(), String> {
    with_demand(draft, node, |node, demand, _| match draft.offer(to) {
        Some(offer) if offer.room.covers(&demand.wanted()) && demand.admits_move(node, offer) => Ok(()),
        _ => Err(format!("{to} could no longer take {}", node.hostname)),
    })
}

fn make(draft: &mut Draft, repack: &Repack) -> Result<(), String> {
    moves(repack).try_for_each(|one| check(draft, &one))?;
    moves(repack).try_for_each(|one| crate::moves::make(draft, &one, AGENT)).map_err(|error| error.to_string())?;
    for mut host in Vec::from_iter(draft.named(repack.emptied.iter()).map(|host| Node::clone(host))) {
        host.set_retirement(Retirement::DEPROVISION, AGENT, draft.now());
        draft.put(host);
    }
    budget::spend(draft, repack.nodes().count());
    draft.memory_mut().repacks.remove(repack);
    Ok(())
}
