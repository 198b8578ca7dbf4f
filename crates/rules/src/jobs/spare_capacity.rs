//! Keeping a zone that cannot buy able to lose any one host.

use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{Agent, ClusterType, Timestamp};
use zone::{Draft, Node, Retirement, SpareCapacity, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict, due_if};
use super::effect::PassPlan;
use super::error::JobError;
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::capacity::Fleet;
use crate::health::outage;
use crate::moves::{self, may_move};

const AGENT: Agent = Agent::SpareCapacityMaintainer;

pub(super) static JOB: Definition = Definition {
    name: "SpareCapacityMaintainer",
    purpose: "Moves nodes so that any one host can be lost, and relieves hosts that are overcommitted",
    is_enabled: |settings| !settings.is_dynamic(),
    interval: |_| Duration::from_mins(30),
    trigger: Trigger::Clock,
    judge,
    action: Action::OnSnapshot(plan),
    ..DEFAULTS
};

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let since = zone.memory().started;
    let until = zone.informed_at();
    match *subject == Subject::Zone && now < until {
        true => Verdict::Waits(Wait { since, until, obstacle: Obstacle::Time("the server has just started") }),
        false => due_if(outage(zone).is_none(), subject, "keep room for the loss of a host"),
    }
}

fn plan(zone: &Zone, _: &Samples, _: &Subject, _: Timestamp) -> PassPlan {
    let fleet = Fleet::of(zone);
    let worst = fleet.worst_case(false);
    let stuck = worst.as_ref().filter(|worst| worst.hosts.len() == 1).and_then(|worst| worst.stuck.as_ref());
    let plan = stuck.and_then(|stuck| fleet.make_room_for(stuck.node));
    let shortage = stuck.and_then(|stuck| Some((stuck.node.parent.clone()?, stuck.node.hostname.clone())));
    let hosts = worst.map(|worst| worst.hosts.len().saturating_sub(1));
    let overcommitted_hosts = fleet.overcommitted().count();
    let surplus = easiest_to_move(zone, &fleet).cloned();
    PassPlan::new(move |draft| {
        if let Some(node) =
            surplus.filter(|node| draft.node(&node.hostname) == Some(node) && may_move(draft, draft.now()))
        {
            retire(draft, &node);
        }
        let outcome = match plan.as_ref().map(|plan| plan.first()) {
            None => shortage.as_ref().map_or(Ok(()), |(_, node)| Err(JobError::NoRoom(node.clone()))),
            Some(Some(first)) if may_move(draft, draft.now()) => {
                moves::make(draft, first, AGENT).map_err(JobError::from)
            }
            Some(_) => Ok(()),
        };
        let is_making_room = plan.is_some() && outcome.is_ok();
        draft.memory_mut().spare_capacity = hosts.map(|hosts| {
            let hosts = hosts.max(is_making_room.into());
            let shortage = shortage.filter(|_| !is_making_room);
            Arc::new(SpareCapacity { hosts, is_making_room, shortage, overcommitted_hosts })
        });
        outcome
    })
}

/// Chooses a node to move off an overcommitted host. Nodes without data come first, and then the smallest.
fn easiest_to_move<'a>(zone: &'a Zone, fleet: &Fleet<'a>) -> Option<&'a Arc<Node>> {
    let children = fleet.overcommitted().flat_map(|host| zone.children_of(&host.hostname));
    let movable =
        children.filter(|it| it.is_active() && it.cluster().is_some_and(|it| crate::data::is_movable(zone, it)));
    movable.min_by_key(|node| {
        let size = node.resources.amounts;
        let cluster_type = node.cluster().map(|cluster| cluster.cluster_type);
        (cluster_type != Some(ClusterType::Container), size.memory_gb, size.disk_gb, size.vcpu)
    })
}

/// Only marks the node. ExpeditedChangeApplicationMaintainer replaces it, and reports it if there is no room.
fn retire(draft: &mut Draft, node: &Node) {
    let mut node = node.clone();
    node.set_retirement(Retirement::RETIRE, AGENT, draft.now());
    draft.put(node);
}
