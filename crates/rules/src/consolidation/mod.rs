//! Moving nodes so that the zone pays less.
//!
//! A planning pass on a snapshot yields *repacks*. Each repack buys the hosts that it needs, waits for them, and in one
//! commit starts all its moves and marks the old hosts to be given back. From there on the moves are ordinary
//! retirements, which pass the gate. A repack that no longer holds is dropped, at the price of a host's boot at most.

mod blockers;
mod budget;
pub(crate) mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use packing::Work;
use types::{NodeType, State, Timestamp};
use zone::{ClusterSpec, Consolidation, ConsolidationPlan, Draft, Initiator, Node, Repack, Settings, Zone};

pub use self::blockers::{Blocker, HostStatus};
use self::blockers::{HostFilter, most_moves};
pub(crate) use self::blockers::{PLANNING_JOB, REPACKING_JOB, blocker};
pub use self::budget::moves_left;
use crate::buying::model::Model;
use crate::buying::spare;
use crate::data::{self, Method};
use crate::placement::expected_stay;
use crate::{deployment, flags};

/// The planner's work limit. The limit amounts to about a second, beside the time that it takes to look at every host.
const WORK: u64 = 30_000_000;

/// What consolidation would do now, were nothing holding it back.
pub struct Proposal {
    pub repacks: Vec<Repack>,
    pub consolidation_plan: ConsolidationPlan,
    pub blocker: Option<Blocker>,
}

pub fn propose(zone: &Zone, now: Timestamp) -> Proposal {
    let filter = HostFilter::new(zone, now);
    let draft = Draft::new(zone, now, Default::default());
    let (mut repacks, consolidation_plan) =
        deployment::with_demands(&draft, zone.applications().map(Arc::as_ref), |demands| {
            let mut model = Model::new(zone, now);
            for (demand, _) in demands.iter().filter(|(demand, _)| blockers::of_cluster(demand).is_none()) {
                model.add_cluster(demand, most_moves(zone, demand.cluster), overlap(zone.settings(), demand.cluster));
            }
            let resume_at = zone.memory().repacks.consolidation_plan.as_ref().and_then(|last| last.resume_at.as_ref());
            let (first, then): (Vec<_>, Vec<_>) = hosts(zone).partition(|host| Some(&host.hostname) >= resume_at);
            for offer in first.into_iter().chain(then).filter_map(|host| zone.offer(&host.hostname)) {
                match filter.of_host(offer) {
                    Some(status) if !status.may_take_nodes() => {}
                    status => model.add_host(offer, status.is_none(), |node| expected_stay(node, now)),
                }
            }
            model.plan(budget::budget(zone, now), Work(WORK))
        });
    let fewest = usize::from(flags::shared_hosts(zone).fewest);
    let emptying: usize = zone.memory().repacks.all().map(|(_, repack)| repack.emptied.len()).sum();
    let mut surplus = spare::shared_hosts(zone).saturating_sub(fewest + emptying);
    repacks.retain(|repack| {
        let left = (surplus + repack.loads.len() - repack.targets().count()).checked_sub(repack.emptied.len());
        left.inspect(|&left| surplus = left).is_some() || fewest == 0
    });
    Proposal { repacks, consolidation_plan, blocker: blocker(zone, now) }
}

/// For how long a move is taken to need both hosts. A relocation costs what any stateful move does, for its pause, and
/// also the time to copy a full disk and to keep the old folder.
fn overlap(settings: &Settings, cluster: &ClusterSpec) -> Duration {
    let Consolidation { stateful_move, stateless_move, .. } = settings.consolidation;
    let usual = Duration::from(if cluster.stateful { stateful_move } else { stateless_move });
    match data::method(settings, cluster) {
        Method::Relocate => {
            usual
                + settings.relocation.time_for(cluster.requested.amounts.disk_gb)
                + settings.timing.grace.duration().unwrap_or_default()
        }
        _ => usual,
    }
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
pub(crate) fn adopt(draft: &mut Draft, Proposal { repacks, consolidation_plan, .. }: Proposal) {
    let known = &mut draft.memory_mut().repacks;
    known.consolidation_plan = Some(Arc::new(consolidation_plan));
    for repack in repacks {
        if repack.hosts().all(|host| known.of(host).is_none()) {
            known.insert(repack);
        }
    }
}

/// Explains why a host is not being emptied, or says that it is. Returns `None` if consolidation does not apply to the
/// host.
pub fn host_status(zone: &Zone, host: &Node, now: Timestamp) -> Option<HostStatus> {
    let offer = zone.offer(&host.hostname).filter(|_| zone.settings().is_dynamic())?;
    let children = zone.children_of(&host.hostname);
    let owners =
        BTreeMap::from_iter(children.iter().filter_map(|it| zone.application(it.owner()?)).map(|it| (&it.id, &**it)));
    let of_clusters = || {
        deployment::with_demands(&Draft::new(zone, now, Default::default()), owners.into_values(), |demands| {
            let is_here = |(demand, _): &&(crate::placement::Demand, _)| {
                children.iter().filter_map(|child| child.cluster()).any(|it| it.is_same_cluster(demand.cluster))
            };
            demands.iter().filter(is_here).find_map(|(demand, _)| blockers::of_cluster(demand))
        })
    };
    let status = HostFilter::new(zone, now)
        .of_host(offer)
        .or_else(of_clusters)
        .or_else(|| blocker(zone, now).map(HostStatus::Blocked))
        .unwrap_or_else(|| blockers::of_plan(zone, host, now));
    Some(status).filter(|status| !matches!(status, HostStatus::NotInUse))
}
