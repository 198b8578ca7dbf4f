//! Packing the nodes of clusters that are created in one deployment onto shared hosts.
//!
//! Each cluster has been given the hosts that suit it alone. Those hosts are on record and not yet ordered, so they can
//! still be exchanged at no cost. Nodes that merely add to an existing cluster are left as they are, since they tend to
//! leave one by one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use packing::{Budget, Work};
use types::{Agent, Hostname, State};
use zone::{Destination, Draft, Member, Node, Repack, Resources, Stage};

use super::goal::Goal;
use super::reserve::new_node;
use super::{DeployError, DeployResult};
use crate::buying::model::Model;
use crate::buying::{self, CannotBuy};

/// The most passes of the planner. A host takes part in at most one exchange in each pass.
const PASSES: usize = 3;

/// The planner's work limit. The writer waits for the planner, so the limit amounts to some milliseconds.
const WORK: Work = Work(200_000);

const FREE: Budget = Budget { moves_left: f64::MAX, most: 1.0, move_penalty: 0.0 };

pub(super) fn share_hosts(
    draft: &mut Draft,
    goals: &[Goal],
    members: &mut [Member],
    bought: &mut Vec<Hostname>,
) -> DeployResult<()> {
    let new = Vec::from_iter(goals.iter().filter(|goal| goal.current.is_none()));
    if new.len() < 2 || bought.is_empty() {
        return Ok(());
    }
    for _ in 0..PASSES {
        let repacks = plan(draft, &new, members);
        if repacks.is_empty() {
            break;
        }
        let mut members = BTreeMap::from_iter(members.iter_mut().map(|member| (member.hostname.clone(), member)));
        for repack in &repacks {
            exchange(draft, &new, repack, &mut members, bought)?;
        }
    }
    Ok(())
}

fn plan(draft: &Draft, goals: &[&Goal], members: &[Member]) -> Vec<Repack> {
    let demands = Vec::from_iter(goals.iter().map(|goal| goal.demand(draft)));
    let mut model = Model::new(draft, draft.now());
    for demand in demands.iter().filter(|demand| !demand.is_dedicated()) {
        model.add_cluster(demand, usize::MAX, Duration::ZERO);
    }
    let names = BTreeSet::from_iter(members.iter().map(|member| &member.hostname));
    let hosts = BTreeSet::from_iter(draft.named(names.iter().copied()).filter_map(|node| node.parent.as_ref()));
    for offer in hosts.into_iter().filter_map(|host| draft.offer(host)) {
        let is_ours = |node: &std::sync::Arc<Node>| node.state == State::Reserved && names.contains(&node.hostname);
        if offer.host.stage() == Some(&Stage::Wanted) && draft.children_of(&offer.host.hostname).iter().all(is_ours) {
            model.add_host(offer, true, |_| Duration::from_hours(24));
        }
    }
    model.plan(FREE, WORK).0
}

fn exchange(
    draft: &mut Draft,
    goals: &[&Goal],
    repack: &Repack,
    members: &mut BTreeMap<Hostname, &mut Member>,
    bought: &mut Vec<Hostname>,
) -> DeployResult<()> {
    let Some(owner) = goals.first().map(|goal| &goal.cluster.owner) else { return Ok(()) };
    let domain = draft.named(repack.emptied.iter()).find_map(|host| host.site.failure_domain.clone());
    let records = |nodes: &[Hostname]| Vec::from_iter(draft.named(nodes.iter()).cloned());
    let loads = Vec::from_iter(repack.loads.iter().map(|(destination, nodes)| (destination, records(nodes))));
    for node in Vec::from_iter(draft.named(repack.nodes().chain(&repack.emptied)).cloned()) {
        crate::lifecycle::delete(draft, &node).map_err(|_| DeployError::Stale(owner.clone()))?;
    }
    bought.retain(|host| !repack.emptied.contains(host));
    let mut names = BTreeSet::from_iter(repack.emptied.iter().cloned());
    for (destination, nodes) in loads {
        let is_first =
            |goal: &&&Goal| nodes.first().and_then(|it| it.cluster()).is_some_and(|it| it.id == goal.cluster.id);
        let Some(goal) = goals.iter().find(is_first) else { continue };
        let host = match destination {
            Destination::Host(host) => draft.node(host).cloned().ok_or(CannotBuy::NoSuchHardware),
            Destination::ToBuy(flavor) => {
                let load = nodes.iter().map(|node| node.resources.amounts).sum();
                let quote = buying::quote_for_load(&goal.demand(draft), &goal.buyer, flavor, domain.as_ref(), load);
                let host = match names.pop_first() {
                    Some(name) => quote.map(|quote| buying::buy_as(draft, quote, name, Agent::Application)),
                    None => quote.and_then(|quote| buying::buy(draft, quote, Agent::Application)),
                };
                host.inspect(|host| bought.push(host.hostname.clone()))
            }
        };
        let host = host.map_err(|cause| goal.cannot_buy(cause))?;
        for old in nodes {
            let slot = draft.free_slots(&host).next().ok_or_else(|| goal.cannot_buy(CannotBuy::LongDomain))?;
            let resources = Resources::new(old.resources.amounts, host.resources.hardware.clone());
            let node = new_node(draft, &host, slot, &resources);
            if let Some(member) = members.remove(&old.hostname) {
                member.hostname = node.hostname.clone();
                member.id = node.id.clone();
                member.resources = resources;
            }
            draft.put(Node {
                state: old.state,
                allocation: old.allocation.clone(),
                provenance: old.provenance,
                history: old.history.clone(),
                ..node
            });
        }
    }
    Ok(())
}
