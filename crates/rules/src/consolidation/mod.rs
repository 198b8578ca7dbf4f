//! Moving nodes so that the zone pays less.
//!
//! The hosts are weighed on a snapshot, which yields *repacks*. Each then buys the hosts that it needs, waits for them,
//! and in one commit starts all its moves and marks the old hosts to be given back. From there on it is an ordinary
//! retirement, which passes the gate. A repack that no longer holds is dropped, at the price of a host's boot at most.

mod budget;
mod obstacles;
pub(crate) mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::obstacles::{PLANNING_JOB, REPACKING_JOB};
use packing::Work;
use types::{NodeType, State, Timestamp};
use zone::{ConsolidationPlan, Draft, Initiator, Node, Repack, Zone};

pub use self::budget::moves_left;
pub(crate) use self::obstacles::restraint;
use self::obstacles::{Grounds, most_moves};
pub use self::obstacles::{Restraint, Stay};
use crate::buying::model::Model;
use crate::buying::spare;
use crate::placement::expected_stay;
use crate::{deployment, flags};

/// About a second, beside what it takes to look at every host.
const WORK: u64 = 30_000_000;

/// What consolidation would do now, were nothing holding it back.
pub struct Prospect {
    pub repacks: Vec<Repack>,
    pub consolidation_plan: ConsolidationPlan,
    pub restraint: Option<Restraint>,
}

pub fn weigh(zone: &Zone, now: Timestamp) -> Prospect {
    let (grounds, draft) = (Grounds::new(zone, now), Draft::new(zone, now, Default::default()));
    let (mut repacks, consolidation_plan) =
        deployment::with_demands(&draft, zone.applications().map(Arc::as_ref), |demands| {
            let (mut model, settings) = (Model::new(zone, now), &zone.settings().consolidation);
            for (demand, _) in demands.iter().filter(|(demand, _)| obstacles::of_cluster(demand).is_none()) {
                let overlap = if demand.cluster.stateful { settings.stateful_move } else { settings.stateless_move };
                model.add_cluster(demand, most_moves(zone, demand.cluster), overlap.into());
            }
            let resume_at = zone.memory().repacks.consolidation_plan.as_ref().and_then(|last| last.resume_at.as_ref());
            let (first, then): (Vec<_>, Vec<_>) = hosts(zone).partition(|host| Some(&host.hostname) >= resume_at);
            for offer in first.into_iter().chain(then).filter_map(|host| zone.offer(&host.hostname)) {
                match grounds.of_host(offer) {
                    Some(stay) if !stay.may_take_nodes() => {}
                    stay => model.add_host(offer, stay.is_none(), |node| expected_stay(node, now)),
                }
            }
            model.plan(budget::budget(zone, now), Work(WORK))
        });
    let mut surplus = spare::shared_hosts(zone).saturating_sub(flags::shared_hosts(zone).fewest.into());
    let emptying: usize = zone.memory().repacks.all().map(|(_, repack)| repack.emptied.len()).sum();
    surplus = surplus.saturating_sub(emptying);
    let has_minimum = flags::shared_hosts(zone).fewest > 0;
    repacks.retain(|repack| {
        let left = (surplus + repack.loads.len() - repack.targets().count()).checked_sub(repack.emptied.len());
        left.inspect(|&left| surplus = left).is_some() || !has_minimum
    });
    Prospect { repacks, consolidation_plan, restraint: restraint(zone, now) }
}

/// The hosts whose moves have begun.
pub fn draining(zone: &Zone) -> impl Iterator<Item = &Arc<Node>> {
    let is_emptied = |host: &Node| host.retirement.retire && host.provenance.retired_by == Initiator::Consolidation;
    zone.marked_nodes().filter(move |node| node.is_host() && node.is_active() && is_emptied(node))
}

fn hosts(zone: &Zone) -> impl Iterator<Item = &Arc<Node>> {
    zone.nodes_in(State::Active, NodeType::Host)
}

/// Takes on the repacks whose hosts have no part in another.
pub(crate) fn adopt(draft: &mut Draft, Prospect { repacks, consolidation_plan, .. }: Prospect) {
    let known = &mut draft.memory_mut().repacks;
    known.consolidation_plan = Some(Arc::new(consolidation_plan));
    for repack in repacks {
        if repack.hosts().all(|host| known.of(host).is_none()) {
            known.insert(repack);
        }
    }
}

/// Why a host is not being emptied, or that it is. None, if the question does not arise.
pub fn why_it_stays(zone: &Zone, host: &Node, now: Timestamp) -> Option<Stay> {
    let offer = zone.offer(&host.hostname).filter(|_| zone.settings().is_dynamic())?;
    let children = zone.children_of(&host.hostname);
    let owners =
        BTreeMap::from_iter(children.iter().filter_map(|it| zone.application(it.owner()?)).map(|it| (&it.id, &**it)));
    let of_clusters = || {
        deployment::with_demands(&Draft::new(zone, now, Default::default()), owners.into_values(), |demands| {
            let is_here = |(demand, _): &&(crate::placement::Demand, _)| {
                children.iter().filter_map(|child| child.cluster()).any(|it| it.is_same_cluster(demand.cluster))
            };
            demands.iter().filter(is_here).find_map(|(demand, _)| obstacles::of_cluster(demand))
        })
    };
    let stay = Grounds::new(zone, now).of_host(offer).or_else(of_clusters);
    let stay = stay
        .or_else(|| restraint(zone, now).map(Stay::Restrained))
        .unwrap_or_else(|| obstacles::of_plan(zone, host, now));
    Some(stay).filter(|stay| !matches!(stay, Stay::NotInUse))
}
