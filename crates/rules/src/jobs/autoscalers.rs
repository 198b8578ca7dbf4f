//! The three jobs behind autoscaling.
//!
//! A target is set in the commit that deploys it. A target that cannot be had is given up at once, or as soon as a
//! later deployment fails because of it, so it never blocks the owner's own deployments. The next pass decides afresh.

use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{ApplicationId, ClusterId, Environment, Timestamp};
use zone::{Decision, Draft, Size, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Pace, Verdict, due_if};
use super::effect::{Effect, PassPlan};
use super::error::JobError;
use super::trigger::Trigger;
use crate::autoscaling::{self, Proposal, Review, given_up, record_decision};
use crate::health::outage;
use crate::{data, deployment};

pub(super) static SCALING: Definition = Definition {
    name: "AutoscalingMaintainer",
    purpose: "Gives each cluster that has a range the cheapest size that bears its load",
    interval: |settings| settings.autoscaling.decide_every.into(),
    trigger: Trigger::Clock,
    subjects: measured,
    judge: |zone, subject, _| {
        let is_due = !zone.settings().environment.is_for_tests() && outage(zone).is_none();
        judge(zone, subject, is_due, "follow the load of")
    },
    action: Action::OnSnapshot(plan_sizes),
    pace: Pace::Routine,
    ..DEFAULTS
};

pub(super) static SUGGESTING: Definition = Definition {
    name: "ScalingSuggestionsMaintainer",
    purpose: "Works out what each cluster would get without its limits",
    interval: |_| Duration::from_mins(31),
    trigger: Trigger::Clock,
    subjects: measured,
    judge: |zone, subject, _| {
        judge(zone, subject, zone.settings().environment == Environment::Prod, "suggest sizes for")
    },
    action: Action::OnSnapshot(plan_suggestions),
    pace: Pace::Routine,
    ..DEFAULTS
};

pub(super) static AGGREGATING: Definition = Definition {
    name: "NodeMetricsDbMaintainer",
    purpose: "Sums each cluster's traffic, and deletes old samples",
    interval: |settings| settings.autoscaling.sample_every.into(),
    trigger: Trigger::Clock,
    judge: |_, subject, _| due_if(true, subject, "sum the traffic"),
    action: Action::InWriter(|_, _| Ok(Effect::AggregateSamples)),
    ..DEFAULTS
};

/// The applications for which samples have come.
fn measured(zone: &Zone) -> Vec<Subject> {
    zone.memory().measured.keys().cloned().map(Subject::Application).collect()
}

fn judge(zone: &Zone, subject: &Subject, is_due: bool, task: &str) -> Verdict {
    match subject {
        Subject::Application(id) if is_due && zone.memory().measured.contains_key(id) => {
            Verdict::Due(format!("{task} {id}"))
        }
        _ => Verdict::Idle,
    }
}

fn plan_suggestions(zone: &Zone, samples: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
    let Subject::Application(id) = subject else { return PassPlan::none() };
    let application = autoscaling::suggest(zone, samples, id, now);
    let seen = zone.clone();
    PassPlan::infallible(move |draft| {
        if is_unchanged(&seen, draft, &application.id) {
            draft.put_application(application);
        }
    })
}

fn plan_sizes(zone: &Zone, samples: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
    let Subject::Application(id) = subject.clone() else { return PassPlan::none() };
    let Review { application, proposals, log } = autoscaling::review(zone, samples, &id, now);
    let seen = zone.clone();
    let plan = PassPlan::new(move |draft| {
        if !is_unchanged(&seen, draft, &id) {
            return Ok(());
        }
        let measured = draft.memory_mut().measured.entry(id.clone()).or_default();
        Arc::make_mut(measured).retain(|cluster, _| application.clusters.contains_key(cluster));
        draft.put_application(application);
        let failed = proposals.into_iter().filter_map(|(cluster, proposal)| {
            let given_up = follow(draft, &id, &cluster, proposal)?;
            Some((cluster, given_up.description))
        });
        let failed = Vec::from_iter(failed);
        if failed.is_empty() { Ok(()) } else { Err(JobError::Scaling(failed)) }
    });
    PassPlan { log, ..plan }
}

fn is_unchanged(seen: &Zone, zone: &Zone, id: &ApplicationId) -> bool {
    zone.application(id).is_some_and(|application| Some(application) == seen.application(id))
        && zone.nodes_of(id).eq(seen.nodes_of(id))
        && zone.control().pause == seen.control().pause
        && zone.control().flags == seen.control().flags
}

/// Deploys the best size of a proposal that there is room for. If none fits, returns the decision that was given up.
fn follow(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, proposal: Proposal) -> Option<Decision> {
    let Proposal { decision, fallbacks } = proposal;
    let Some(best) = decision.target.clone() else {
        // A server that has no samples yet must not overwrite the decision of a server that had some.
        if decision != Decision::default() {
            record_decision(draft, id, cluster, decision);
        }
        return None;
    };
    let refusal = rescale(draft, id, cluster, decision.clone()).err()?;
    let lesser = |size: Size| Decision {
        description: format!("it gets {size}, since there is no room for the {best} that its load calls for"),
        target: Some(size),
        ..decision.clone()
    };
    if fallbacks.into_iter().any(|size| rescale(draft, id, cluster, lesser(size)).is_ok()) {
        return None;
    }
    let given_up = given_up(decision, &refusal.to_string());
    record_decision(draft, id, cluster, given_up.clone());
    Some(given_up)
}

fn rescale(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, decision: Decision) -> Result<(), JobError> {
    draft.attempt(|draft| {
        record_decision(draft, id, cluster, decision);
        draft.memory_mut().scaling_mut(id, cluster).targets_set += 1;
        let members = deployment::redeploy_to_targets(draft, id)?.members;
        let leaving = members.iter().find(|it| it.cluster.id == *cluster && it.retired.is_some());
        let immovable = leaving.filter(|it| !data::hands_over(draft.settings(), &it.cluster));
        immovable.map_or(Ok(()), |member| Err(JobError::Immovable(member.hostname.clone())))
    })
}
