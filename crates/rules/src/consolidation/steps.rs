//! Carrying out a repack. The zone has changed since it was planned, so each step checks it again.

use std::sync::Arc;
use std::time::Duration;

use types::{Agent, ApplicationId, ClusterId, FlavorName, Hostname, Timestamp};
use zone::{Destination, Draft, Node, Repack, Retirement, Zone};

use super::blockers::{Blocker, blocker, unhealthy_member};
use super::{blockers, budget};
use crate::buying::{self, CannotBuy, Quote};
use crate::deployment::{self, Move};
use crate::moves::MoveError;
use crate::placement::Demand;

const AGENT: Agent = Agent::HostConsolidator;

/// The longest time for which a repack waits. Its new hosts are paid for meanwhile.
const LONGEST_WAIT: Duration = Duration::from_mins(30);

pub(crate) enum RepackStep {
    Buy,
    /// The repack waits. The text says for what, and is only shown.
    Wait(&'static str),
    Move,
    Abandon(RepackError),
}

/// Why a repack is abandoned. Each message reads as the end of "It was to be emptied, but …".
#[derive(Debug, thiserror::Error)]
pub(crate) enum RepackError {
    #[error("its nodes changed")]
    NodesChanged,
    #[error("{0} was not available")]
    HostUnavailable(Hostname),
    #[error(transparent)]
    Blocked(Blocker),
    #[error("it waited for half an hour")]
    TimedOut,
    #[error("{0} left its cluster")]
    NodeLeft(Hostname),
    #[error("cluster {1} of {0} could no longer be moved")]
    Immovable(ApplicationId, ClusterId),
    #[error("a host was to have no nodes")]
    EmptyLoad,
    #[error("{} could no longer take {}", .0.to, .0.node)]
    NoRoom(Move),
    #[error(transparent)]
    Buy(#[from] CannotBuy),
    #[error(transparent)]
    Move(#[from] MoveError),
}

pub(crate) fn next(zone: &Zone, repack: &Repack, now: Timestamp) -> RepackStep {
    let children = || repack.emptied.iter().flat_map(|host| zone.children_of(host));
    let is_as_planned = |child: &Arc<Node>| child.is_serving() && repack.nodes().any(|node| *node == child.hostname);
    if children().count() != repack.nodes().count() || !children().all(is_as_planned) {
        return RepackStep::Abandon(RepackError::NodesChanged);
    }
    if let Some(host) = repack.hosts().find(|host| !zone.offer(host).is_some_and(|offer| offer.class.is_staying())) {
        return RepackStep::Abandon(RepackError::HostUnavailable(host.clone()));
    }
    let is_bought = repack.targets().count() == repack.loads.len();
    // The limits on buying are no reason to waste what is bought.
    if let Some(blocker) = blocker(zone, now).filter(|it| !is_bought || *it != Blocker::Throttled) {
        return RepackStep::Abandon(RepackError::Blocked(blocker));
    }
    let mut clusters = children().filter_map(|child| child.cluster());
    let wait = if zone.named(repack.targets()).any(|host| !host.is_active()) {
        "it is to be emptied once the new hosts are in service"
    } else if clusters.clone().any(|it| zone.application(&it.owner).is_none_or(|it| it.is_unfinished())) {
        "it is to be emptied once the deployments of its nodes' applications are over"
    } else if clusters.any(|cluster| unhealthy_member(zone, cluster).is_some()) {
        "it is to be emptied once its nodes' clusters are healthy"
    } else {
        return if is_bought { RepackStep::Move } else { RepackStep::Buy };
    };
    if now < repack.since + LONGEST_WAIT { RepackStep::Wait(wait) } else { RepackStep::Abandon(RepackError::TimedOut) }
}

/// Takes the next step. If that fails, the repack is given up.
pub(crate) fn take(draft: &mut Draft, repack: &Repack) {
    let result = match next(draft, repack, draft.now()) {
        RepackStep::Wait(_) => Ok(()),
        RepackStep::Buy => draft.attempt(|draft| buy(draft, repack)),
        RepackStep::Move => draft.attempt(|draft| make(draft, repack)),
        RepackStep::Abandon(cause) => Err(cause),
    };
    if let Err(cause) = result {
        let record = (draft.now(), Arc::from(cause.to_string()));
        let repacks = &mut draft.memory_mut().repacks;
        repacks.remove(repack);
        repacks.abandoned.extend(repack.emptied.iter().map(|host| (host.clone(), record.clone())));
    }
}

/// Calls `look` with what a node's cluster asks of a host. Fails if the cluster can no longer be moved.
fn with_demand<T>(
    draft: &Draft,
    node: &Hostname,
    look: impl FnOnce(&Node, &Demand, &buying::Buyer) -> Result<T, RepackError>,
) -> Result<T, RepackError> {
    let gone = || RepackError::NodeLeft(node.clone());
    let (node, cluster) = draft.node(node).and_then(|node| Some((node, node.cluster()?))).ok_or_else(gone)?;
    deployment::with_demands(draft, draft.application(&cluster.owner).map(Arc::as_ref), |demands| {
        let (demand, buyer) = demands.iter().find(|(it, _)| it.cluster.is_same_cluster(cluster)).ok_or_else(gone)?;
        match blockers::of_cluster(demand) {
            Some(_) => Err(RepackError::Immovable(cluster.owner.clone(), cluster.id.clone())),
            None => look(node, demand, buyer),
        }
    })
}

fn quote(draft: &Draft, flavor: &FlavorName, nodes: &[Hostname]) -> Result<Quote, RepackError> {
    let load = draft.named(nodes.iter()).filter_map(|node| Some(node.cluster()?.requested.amounts)).sum();
    with_demand(draft, nodes.first().ok_or(RepackError::EmptyLoad)?, |node, demand, buyer| {
        let place = draft.host_of(node).and_then(|host| host.site.failure_domain.as_ref());
        Ok(buying::quote_for_load(demand, buyer, flavor, place, load)?)
    })
}

fn buy(draft: &mut Draft, repack: &Repack) -> Result<(), RepackError> {
    let mut repack = repack.clone();
    for (destination, nodes) in &mut repack.loads {
        if let Destination::ToBuy(flavor) = destination {
            let host = buying::buy(draft, quote(draft, flavor, nodes)?, AGENT)?;
            *destination = Destination::Host(host.hostname.clone());
        }
    }
    moves(&repack).try_for_each(|one| check(draft, &one))?;
    draft.memory_mut().repacks.insert(repack);
    Ok(())
}

fn moves(repack: &Repack) -> impl Iterator<Item = Move> {
    let loads = repack.loads.iter().filter_map(|(destination, nodes)| match destination {
        Destination::Host(to) => Some((to, nodes)),
        Destination::ToBuy(_) => None,
    });
    loads.flat_map(|(to, nodes)| nodes.iter().map(|node| Move { node: node.clone(), to: to.clone() }))
}

fn check(draft: &Draft, wanted: &Move) -> Result<(), RepackError> {
    with_demand(draft, &wanted.node, |node, demand, _| match draft.offer(&wanted.to) {
        Some(offer) if offer.room.covers(&demand.wanted()) && demand.admits_move(node, offer) => Ok(()),
        _ => Err(RepackError::NoRoom(wanted.clone())),
    })
}

fn make(draft: &mut Draft, repack: &Repack) -> Result<(), RepackError> {
    moves(repack).try_for_each(|one| check(draft, &one))?;
    moves(repack).try_for_each(|one| crate::moves::make(draft, &one, AGENT))?;
    for mut host in Vec::from_iter(draft.named(repack.emptied.iter()).map(|host| Node::clone(host))) {
        host.set_retirement(Retirement::DEPROVISION, AGENT, draft.now());
        draft.put(host);
    }
    budget::spend(draft, repack.nodes().count());
    draft.memory_mut().repacks.remove(repack);
    Ok(())
}
