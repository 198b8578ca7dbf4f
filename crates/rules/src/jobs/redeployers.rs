//! Redeploying applications. Only a deployment replaces a node that is lost, marked to fail or asked to retire.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{ApplicationId, ClusterId, EventKind, NodeType, RetireCause, State, Timestamp};
use zone::{Application, ClusterSpec, Draft, Initiator, Node, Pending, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Pace, Verdict};
use super::effect::{Acted, Effect};
use super::error::JobError;
use super::obstacle::{Obstacle, Wait};
use super::trigger::{Trigger, queue_applications};
use crate::balancing::deploying::{self as balancers, Unready};
use crate::deployment::DeployError;
use crate::deployment::pending::{self, PendingStatus};
use crate::deployment::{self, Advice, quorum_obstacle};
use crate::orchestrator::hold;
use crate::{autoscaling, data, flags, infrastructure};

const MOST_LOST_BATCHES: u32 = 3;

const LONGEST_FOR_BALANCER: Duration = Duration::from_hours(1);

pub(super) static PERIODIC: Definition = Definition {
    name: "PeriodicApplicationMaintainer",
    purpose: "Deploys every application now and then, so that flags and better places take effect",
    interval: |_| Duration::from_mins(1),
    subjects: |zone| zone.applications().map(|application| Subject::Application(application.id.clone())).collect(),
    judge: judge_routine,
    action: Action::InWriter(|draft, subject| {
        if let Subject::Application(id) = subject {
            deployment::redeploy(draft, id)?;
        }
        Ok(Effect::None)
    }),
    pace: Pace::Routine,
    ..DEFAULTS
};

pub(super) static EXPEDITED: Definition = Definition {
    name: "ExpeditedChangeApplicationMaintainer",
    purpose: "Deploys an application at once when its hosts have come, or a node of it is to retire or is lost",
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::Custom(queue_applications),
    subjects: unsettled,
    judge: judge_needs,
    action: Action::InWriter(meet_needs),
    ..DEFAULTS
};

/// The application that a subject is, if it has been activated and does not wait for hosts.
fn deployed<'a>(zone: &Zone, subject: &'a Subject) -> Option<&'a ApplicationId> {
    let Subject::Application(id) = subject else { return None };
    zone.application(id).filter(|it| it.document.is_some() && it.pending.is_none()).map(|_| id)
}

/// The time since the last attempt counts, whether or not it succeeded, so a broken application is not tried
/// constantly.
fn judge_routine(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(id) = deployed(zone, subject) else { return Verdict::Idle };
    let last = zone.memory().deployed.get(id).copied().unwrap_or(zone.memory().started);
    // The job's interval is short enough that the verdict needs no deadline.
    let is_due = now > last + zone.settings().timing.redeploy
        && hold(zone, now).is_none()
        && !flags::skips_redeployment(zone, id)
        && zone.nodes_of(id).any(|node| node.is_active());
    if is_due { Verdict::Due(format!("deploy {id}, as a routine")) } else { Verdict::Idle }
}

fn unsettled(zone: &Zone) -> Vec<Subject> {
    let lost = [State::Failed, State::Parked].into_iter().flat_map(|state| zone.nodes_in(state, NodeType::Tenant));
    let owners = zone.marked_nodes().filter(|node| !node.is_host()).chain(lost).filter_map(|node| node.owner());
    let routing = infrastructure::application_of(zone.settings(), NodeType::Proxy);
    let all: BTreeSet<_> =
        owners.chain(zone.unfinished_applications()).chain(&zone.memory().to_redeploy).chain(&routing).collect();
    all.into_iter().filter(|id| zone.application(id).is_some()).cloned().map(Subject::Application).collect()
}

/// A reason to deploy an application.
struct Need<'a> {
    what: String,
    since: Timestamp,
    cluster: Option<&'a ClusterSpec>,
    /// A repair waits for no pause or window.
    is_repair: bool,
    /// The node that is to be failed.
    failing: Option<&'a Node>,
}

fn needs<'a>(zone: &'a Zone, id: &'a ApplicationId) -> impl Iterator<Item = Need<'a>> {
    let started = zone.memory().started;
    let application = zone.application(id);
    let mut looked_at = BTreeSet::new();
    let of_nodes = zone.nodes_of(id).filter_map(move |node| {
        let cluster = node.cluster()?;
        let name = &node.hostname;
        let need = |what, kind, is_repair| {
            let since = node.history.last(kind).map_or(started, |event| event.at);
            Some(Need { what, since, cluster: Some(cluster), is_repair, failing: node.want_to_fail.then_some(&**node) })
        };
        match node.state {
            State::Active if node.want_to_fail => {
                need(format!("replace {name}, which is marked to fail"), EventKind::WantToFail, true)
            }
            State::Active if node.retirement.retire && !node.is_retired() && !awaits_relocation(node) => {
                need(format!("retire {name}"), EventKind::WantToRetire, false)
            }
            State::Failed | State::Parked
                if node.is_lost_voter()
                    || (needs_replacement(node) && looked_at.insert(&cluster.id) && is_short(zone, cluster)) =>
            {
                need(format!("replace {name}, which is {}", node.state), node.state.event(), true)
            }
            State::Active if awaits_relocation(node) && is_cancelled(node) => {
                need(format!("leave {name} where it is"), EventKind::Activated, true)
            }
            _ => None,
        }
    });
    let unfinished = application.into_iter().flat_map(|it| &it.clusters).filter(|(_, record)| record.unfinished);
    let of_clusters = unfinished.map(move |(name, record)| {
        let cluster = zone.nodes_of_cluster(id, name).filter(|node| node.is_active()).find_map(|node| node.cluster());
        let since = record.scaling_events.last().map_or(started, |event| event.at).max(started);
        let is_repair = cluster.is_none_or(|cluster| is_short(zone, cluster));
        Need { what: format!("take the next step with cluster {name}"), since, cluster, is_repair, failing: None }
    });
    let is_routing = infrastructure::application_of(zone.settings(), NodeType::Proxy).as_ref() == Some(id);
    let waiting = [State::Ready, State::Reserved].into_iter().flat_map(|state| zone.nodes_in(state, NodeType::Proxy));
    let general = move |what, is_repair| Need { what, since: started, cluster: None, is_repair, failing: None };
    let of_proxies =
        waiting.take_while(move |_| is_routing).map(move |it| general(format!("take in {}", it.hostname), true));
    let disturbed =
        zone.memory().to_redeploy.contains(id).then(|| general("follow an operator's change".into(), false));
    of_nodes.chain(of_clusters).chain(of_proxies).chain(disturbed)
}

fn awaits_relocation(node: &Node) -> bool {
    node.awaits_relocation().is_some()
}

/// Whether a node waits to be relocated for a retirement that has been withdrawn.
fn is_cancelled(node: &Node) -> bool {
    match node.awaits_relocation() {
        Some(RetireCause::Wanted | RetireCause::FlavorUpgrade) => !node.retirement.retire,
        Some(RetireCause::BetterPlace) => !node.prefer_to_retire,
        _ => false,
    }
}

/// Whether a failed or parked node calls for a replacement. The system has its own plans for a node that it took out.
fn needs_replacement(node: &Arc<Node>) -> bool {
    node.provenance.moved_by != Initiator::System
}

fn is_short(zone: &Zone, cluster: &ClusterSpec) -> bool {
    zone.wanted_nodes(cluster)
        .is_some_and(|wanted| zone.peers(cluster).filter(|node| node.is_serving()).count() < wanted as usize)
}

fn judge_needs(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Subject::Application(id) = subject else { return Verdict::Idle };
    match zone.application(id).map(Arc::as_ref) {
        Some(application @ Application { pending: Some(pending), .. }) => {
            judge_pending(zone, application, pending, now)
        }
        Some(Application { document: Some(_), .. }) => first_need(zone, id, needs(zone, id), now),
        _ => Verdict::Idle,
    }
}

fn first_need<'a>(zone: &Zone, id: &ApplicationId, needs: impl Iterator<Item = Need<'a>>, now: Timestamp) -> Verdict {
    let mut verdict = Verdict::Idle;
    for Need { what, since, cluster, is_repair, failing } in needs {
        let last_copy = failing.and_then(|node| data::check_replaceable(zone, node, now).err()).map(Obstacle::LastCopy);
        let held = || hold(zone, now).filter(|_| !is_repair).map(Obstacle::Held);
        let voting = cluster.filter(|cluster| cluster.disruption.quorum);
        let of_quorum = voting
            .and_then(|it| Some(Obstacle::Quorum { cluster: it.id.clone(), wait: quorum_obstacle(zone, it, now)? }));
        match last_copy.or(of_quorum).or_else(held) {
            None => return Verdict::Due(format!("deploy {id} to {what}")),
            Some(obstacle) if matches!(verdict, Verdict::Idle) => {
                verdict = Verdict::Waits(Wait::on(since, obstacle, now))
            }
            Some(_) => {}
        }
    }
    verdict
}

fn judge_pending(zone: &Zone, application: &Application, pending: &Pending, now: Timestamp) -> Verdict {
    let id = &application.id;
    let lacking = balancers::unready(zone, id, &pending.plan.document);
    if lacking.iter().any(|(_, lack)| *lack == Unready::NoRecord) {
        return Verdict::Due(format!("deploy {id} again, to make its load balancer anew"));
    }
    if lacks_balancer_for_good(zone, application, now).is_some() {
        return Verdict::Due(format!("give up deploying {id}, which cannot have its load balancer"));
    }
    let hosts = match pending::status(zone, id, pending) {
        PendingStatus::Ready if lacking.is_empty() => {
            return Verdict::Due(format!("finish deploying {id}, which has all it waited for"));
        }
        PendingStatus::Ready => Vec::new(),
        PendingStatus::Lost(node) => return Verdict::Due(format!("deploy {id} again, since it cannot have {node}")),
        PendingStatus::Awaits(hosts) => hosts,
    };
    let in_wait = pending::clusters_in_wait(zone, application);
    let is_unchanged = |it: &ClusterId| application.is_unchanged_in(&pending.plan.document, it);
    if let Some((cluster, _)) = in_wait.iter().find(|&(cluster, &have_come)| have_come && is_unchanged(cluster)) {
        return Verdict::Due(format!("finish cluster {cluster} of {id}, whose hosts have come"));
    }
    let can_go_ahead =
        |need: &Need| need.cluster.is_some_and(|it| !in_wait.contains_key(&it.id) && is_unchanged(&it.id));
    match first_need(zone, id, needs(zone, id).filter(can_go_ahead), now) {
        due @ Verdict::Due(_) => due,
        _ if hosts.is_empty() => {
            let obstacle = Obstacle::Balancers(lacking.into_iter().map(|(id, _)| id).collect());
            Verdict::Waits(Wait::open(pending.since, obstacle))
        }
        _ => Verdict::Waits(Wait::open(pending.since, Obstacle::Hosts(hosts.into_iter().cloned().collect()))),
    }
}

/// Why a pending deployment will never get its load balancer, if that is so. The clusters that a deployment changes
/// are not repaired while it waits, so the wait must end.
fn lacks_balancer_for_good(zone: &Zone, application: &Application, now: Timestamp) -> Option<String> {
    let Pending { plan, since } = application.pending.as_ref()?;
    balancers::unready(zone, &application.id, &plan.document).into_iter().find_map(|(id, lack)| {
        let is_late =
            now > (*since).max(zone.balancer(&id)?.changed_at).max(zone.memory().started) + LONGEST_FOR_BALANCER;
        let cause = match lack {
            Unready::Refused(cause) => cause,
            _ => is_late.then_some("its service has not managed to in an hour")?.into(),
        };
        Some(DeployError::Balancer { id, cause }.to_string())
    })
}

/// Why a pending change is to be given up, if its hosts never come. It would otherwise block repairs for ever.
fn is_hopeless(zone: &Zone, application: &Application) -> Option<String> {
    let pending = application
        .pending
        .as_ref()
        .filter(|it| application.document.as_ref().is_some_and(|own| *own != it.plan.document))?;
    let losses = zone.memory().cloud.losses.as_ref().filter(|losses| losses.batches >= MOST_LOST_BATCHES)?;
    matches!(pending::status(zone, &application.id, pending), PendingStatus::Lost(_))
        .then(|| format!("its hosts never come into service; {}", losses.cause))
}

/// Why an autoscaling target is to be given up, if one of its hosts was lost. The owner's own deployments wait for
/// those hosts too, so they are not ordered again.
fn lost_target(zone: &Zone, application: &Application) -> Option<String> {
    let pending = application.pending.as_ref().filter(|_| application.has_target())?;
    let losses = zone.memory().cloud.losses.as_ref()?;
    matches!(pending::status(zone, &application.id, pending), PendingStatus::Lost(_))
        .then(|| format!("its hosts do not come into service; {}", losses.cause))
}

/// Deploys the application. A deployment that leaves the need unmet counts as a failure, so it is not repeated at once.
fn meet_needs(draft: &mut Draft, subject: &Subject) -> Acted {
    let Subject::Application(id) = subject else { return Ok(Effect::None) };
    let before = Zone::clone(draft);
    let was_disturbed = draft.memory().to_redeploy.contains(id);
    if let Some(cause) = draft.application(id).and_then(|application| lost_target(draft, application)) {
        autoscaling::give_up_targets(draft, id, &cause);
    } else if let Some(message) = draft
        .application(id)
        .and_then(|it| is_hopeless(draft, it).or_else(|| lacks_balancer_for_good(draft, it, draft.now())))
    {
        pending::refuse(draft, id, message);
        return Ok(Effect::None);
    }
    let is_pending = draft.application(id).is_some_and(|application| application.pending.is_some());
    let warnings = match draft.attempt(|draft| deployment::redeploy(draft, id)) {
        Ok(deployment) => deployment.warnings,
        Err(error) if is_pending && !error.ends_by_itself() => {
            pending::refuse(draft, id, error.to_string());
            return Ok(Effect::None);
        }
        Err(error) => return Err(error.into()),
    };
    let is_still_due = matches!(judge_needs(draft, subject, draft.now()), Verdict::Due(_));
    if !is_still_due || was_disturbed || draft.has_changed_nodes_since(&before) {
        return Ok(Effect::None);
    }
    Err(match warnings.iter().find(|warning| matches!(warning.advice, Advice::RetirementWaits { .. })) {
        Some(warning) => JobError::RetirementWaits(warning.clone()),
        None => JobError::NoProgress,
    })
}
