//! The three jobs behind load balancers. Only one job calls the service, so that calls for a load balancer never
//! overlap.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::balancer::{Answer, Call, Instance, Spec};
use types::provider::CloudError;
use types::{BalancerState, CloudErrorKind, Timestamp};
use zone::{Balancer, Change, ChangeSet, Draft, Node, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Pace, Verdict};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::balancing::{self, deploying, pool, reals};
use crate::orchestrator::Hold;

/// How long an unused load balancer stays in each state on its way to being deleted.
const KEPT_UNUSED: Duration = Duration::from_hours(1);

pub(super) static MAINTAINING: Definition = Definition {
    name: "LoadBalancerMaintainer",
    purpose: "Has load balancers made and deleted, and tells each whom to route to",
    is_enabled: |settings| settings.balancing.service.is_some(),
    interval: |settings| settings.balancing.reminder(),
    trigger: Trigger::Custom(queue_balancers),
    pace: Pace::Calls,
    subjects: all,
    judge: judge_difference,
    action: Action::InWriter(call_service),
    ..DEFAULTS
};

pub(super) static EXPIRING: Definition = Definition {
    name: "LoadBalancerExpirer",
    purpose: "Gives up the load balancers that have not been in use for an hour",
    is_enabled: |settings| settings.balancing.service.is_some(),
    interval: |_| Duration::from_mins(5),
    subjects: all,
    judge: |zone, subject, now| match find(zone, subject).and_then(|balancer| expiry(zone, balancer)) {
        Some((state, at)) if now > at => Verdict::Due(format!("make {subject} {state}, since it is not in use")),
        _ => Verdict::Idle,
    },
    action: Action::InWriter(|draft, subject| {
        if let Some((id, state)) = find(draft, subject).and_then(|it| Some((it.id.clone(), expiry(draft, it)?.0))) {
            balancing::set_state(draft, &id, state).map_err(pool::PoolError::from)?;
        }
        Ok(Effect::None)
    }),
    ..DEFAULTS
};

pub(super) static POOLING: Definition = Definition {
    name: "LoadBalancerPreProvisioner",
    purpose: "Keeps the pool of spare load balancers, and that of the servers",
    is_enabled: |settings| settings.balancing.service.is_some(),
    interval: |_| Duration::from_mins(1),
    judge: |zone, subject, _| match pool::next_change(zone).filter(|_| *subject == Subject::Zone) {
        Some(step) => Verdict::Due(step.to_string()),
        None => Verdict::Idle,
    },
    action: Action::InWriter(|draft, _| {
        while let Some(step) = pool::next_change(draft) {
            pool::apply(draft, step)?;
        }
        Ok(Effect::None)
    }),
    ..DEFAULTS
};

/// Queues the load balancers that have changed, and those of the applications whose nodes have changed.
fn queue_balancers(zone: &Zone, changes: &ChangeSet, queue: &mut BTreeSet<Subject>) {
    let has_firewall = |node: Option<&Arc<Node>>| node.is_some_and(|it| it.site.has_firewall);
    let hosts = changes.nodes.iter().filter(|it| has_firewall(it.before()) != has_firewall(it.after()));
    let guarded = hosts.flat_map(|it| zone.children_of(&it.record().hostname));
    let of_nodes = changes.nodes.iter().map(Change::record).chain(guarded).filter_map(|node| node.owner());
    let owners = BTreeSet::from_iter(of_nodes.chain(changes.applications.iter().map(|change| &change.record().id)));
    let of_owners = owners.into_iter().flat_map(|owner| zone.balancers_of(owner));
    let all = changes.balancers.iter().filter_map(Change::after).chain(of_owners);
    queue.extend(all.map(|balancer| Subject::Balancer(balancer.id.clone())));
}

fn all(zone: &Zone) -> Vec<Subject> {
    zone.balancers().map(|balancer| Subject::Balancer(balancer.id.clone())).collect()
}

fn find<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Balancer>> {
    let Subject::Balancer(id) = subject else { return None };
    zone.balancer(id)
}

/// The state that an unused load balancer is to have next, and the time after which it gets that state.
fn expiry(zone: &Zone, balancer: &Balancer) -> Option<(BalancerState, Timestamp)> {
    let next = match balancer.state {
        _ if pool::is_own(zone, &balancer.id) || zone.control().pause.is_some() => return None,
        BalancerState::Reserved => BalancerState::Inactive,
        BalancerState::Inactive if !deploying::is_wanted(zone, &balancer.id) => BalancerState::Removable,
        _ => return None,
    };
    Some((next, balancer.changed_at + KEPT_UNUSED))
}

fn judge_difference(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(balancer) = find(zone, subject) else { return Verdict::Idle };
    let waits = |obstacle| Verdict::Waits(Wait::open(balancer.changed_at, obstacle));
    let is_own = pool::is_own(zone, &balancer.id);
    // The job resyncs once per reminder. Halving the time keeps a resync from finding a check that is not quite due.
    let reminder = zone.settings().balancing.reminder() / 2;
    let is_stale = zone.memory().confirmed.get(&balancer.id).is_none_or(|&at| now >= at + reminder);
    let cut_at = balancer.leaving.values().min().copied();
    match (balancer.state, &zone.control().pause, &balancer.refusal) {
        (BalancerState::Removable, Some(pause), _) => waits(Obstacle::Held(Hold::Paused(pause.clone()))),
        (BalancerState::Removable, ..) => Verdict::Due(format!("delete {subject}")),
        (_, _, Some(refusal)) => waits(Obstacle::BalancerRefused(refusal.clone())),
        _ if balancer.instance.is_none() && !is_own && !deploying::is_wanted(zone, &balancer.id) => Verdict::Idle,
        _ if balancer.instance.is_none() => Verdict::Due(format!("make {subject}")),
        _ if !balancer.is_settled || reals(zone, balancer) != balancer.reals => {
            Verdict::Due(format!("update {subject}"))
        }
        _ if cut_at.is_some_and(|at| now >= at) => {
            Verdict::Due(format!("end the connections that have left {subject}"))
        }
        _ if has_other_standbys(zone, balancer, now) => Verdict::Due(format!("update the standbys of {subject}")),
        _ if is_stale => Verdict::Due(format!("check {subject}")),
        _ => cut_at.map_or(Verdict::Idle, |until| {
            let obstacle = Obstacle::Time("the nodes that have left it finish with their connections");
            Verdict::Waits(Wait { since: now, until, obstacle })
        }),
    }
}

fn has_other_standbys(zone: &Zone, balancer: &Balancer, now: Timestamp) -> bool {
    !balancing::standbys(zone, balancer, now).iter().eq(zone.memory().standbys.get(&balancer.id).into_iter().flatten())
}

fn call_service(draft: &mut Draft, subject: &Subject) -> Acted {
    let Some(before) = find(draft, subject).cloned() else { return Ok(Effect::None) };
    let wanted = reals(draft, &before);
    let mut leaving = before.leaving.clone();
    leaving.extend(before.reals.difference(&wanted).map(|real| (real.clone(), Timestamp::NEVER)));
    leaving.retain(|real, _| !wanted.contains(real));
    for (_, until) in leaving.iter_mut().filter(|(real, _)| !balancing::may_finish(draft, &before, &real.hostname)) {
        *until = draft.now().min(*until);
    }
    let is_settled = before.is_settled && wanted == before.reals;
    let balancer = Balancer { reals: wanted, leaving, is_settled, ..Balancer::clone(&before) };
    draft.put_balancer(balancer.clone());
    let Some(spec) = balancing::spec(draft, &balancer, draft.now()) else { return Ok(Effect::None) };
    let call = if balancer.state == BalancerState::Removable { Call::Remove(spec) } else { Call::Apply(spec) };
    Ok(Effect::CallBalancers(Box::new(call), answer))
}

fn answer(draft: &mut Draft, subject: &Subject, call: &Call, answer: Answer) -> Acted {
    let same = find(draft, subject).filter(|it| it.seed == call.spec().seed);
    let Some(balancer) = same.map(|it| Balancer::clone(it)) else { return Ok(Effect::NextStep) };
    let is_new = balancer.instance.is_none() && !pool::is_own(draft, &balancer.id);
    match (call, answer) {
        (Call::Apply(spec), Err(CloudError { kind: CloudErrorKind::Fatal, message }))
            if is_new && spec.port == balancer.port =>
        {
            draft.put_balancer(Balancer { refusal: Some(message), ..balancer });
        }
        (_, Err(error)) => return Err(error.into()),
        (Call::Apply(spec), Ok(instance)) => confirm(draft, balancer, spec, instance),
        (Call::Remove(spec), Ok(_)) => draft.delete_balancer(&spec.id),
    }
    Ok(Effect::NextStep)
}

fn confirm(draft: &mut Draft, mut balancer: Balancer, spec: &Spec, mut instance: Option<Instance>) {
    let now = draft.now();
    let drain = draft.settings().balancing.drain;
    if let Some((new, old)) = instance.as_mut().zip(balancer.instance.take()) {
        let earlier = old.service_ids.into_iter().filter(|id| !new.service_ids.contains(id));
        new.service_ids = Vec::from_iter(earlier.chain(new.service_ids.clone()));
    }
    balancer.leaving.retain(|real, _| spec.leaving.contains(real));
    balancer.leaving.values_mut().for_each(|until| *until = (now + drain).min(*until));
    // An activation may have changed the port or the exposure while the service was being called.
    let is_settled = (spec.port, &spec.exposure) == (balancer.port, &balancer.exposure);
    let mut balancer = Balancer { instance, is_settled, ..balancer };
    // No deployment activates the zone's own load balancers.
    if pool::is_own(draft, &balancer.id) && balancer.state == BalancerState::Reserved {
        balancer = balancer.in_state(BalancerState::Active, now);
    }
    draft.memory_mut().standbys.insert(balancer.id.clone(), spec.standbys.clone());
    draft.memory_mut().confirmed.insert(balancer.id.clone(), now);
    draft.put_balancer(balancer);
}
