//! One look at an application's clusters, and what is then done about them.
//!
//! A target is set in the commit that deploys it. One that cannot be had is given up there and then, or as soon as a
//! later deployment fails for it, so it never stands in the way of the owner's own. The next look decides afresh.

use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{ApplicationId, ClusterId, ScalingStatus, Timestamp};
use zone::{Application, Decision, Draft, Size, Zone};

use super::decision::Plan;
use super::{Cluster, Model};
use crate::deployment::{self, record};
use crate::flags;
use crate::jobs::PassPlan;

/// A change that no sample followed for this long was not being watched, so the time until one came says nothing of it.
const UNWATCHED: Duration = Duration::from_hours(1);

pub(crate) fn review(zone: &Zone, samples: &Samples, id: &ApplicationId, now: Timestamp) -> PassPlan {
    let mut application = record(zone, id);
    complete_events(zone, samples, &mut application, now);
    let clusters = application.clusters.keys().filter_map(|cluster| Cluster::of(zone, &application, cluster));
    let free = clusters.filter(|cluster| cluster.record.target().is_none());
    let models = Vec::from_iter(free.map(|cluster| Model::new(cluster, samples, now)));
    let log = models.iter().filter(|_| flags::logs_autoscaling(zone, id)).flat_map(Model::details).collect();
    let plans = Vec::from_iter(models.iter().map(|model| (model.cluster.id.clone(), model.plan())));
    let seen = zone.clone();
    let findings = PassPlan::new(move |draft| {
        let id = application.id.clone();
        if !is_unchanged(&seen, draft, &id) {
            return Ok(());
        }
        let news = draft.memory_mut().measured.entry(id.clone()).or_default();
        Arc::make_mut(news).retain(|cluster, _| application.clusters.contains_key(cluster));
        draft.put_application(application);
        let failures = plans.into_iter().filter_map(|(cluster, plan)| follow(draft, &id, &cluster, plan).err());
        failures.reduce(|all, next| format!("{all}; {next}")).map_or(Ok(()), Err)
    });
    findings.with_log(log)
}

fn complete_events(zone: &Zone, samples: &Samples, application: &mut Application, now: Timestamp) {
    let is_due = |id: &&ClusterId| {
        let series = samples.of(&application.id, id);
        Cluster::of(zone, application, id)
            .is_some_and(|it| it.open_event().is_some_and(|event| it.holds_up(event, series).is_none()))
    };
    for id in Vec::from_iter(application.clusters.keys().filter(is_due).cloned()) {
        let series = samples.of(&application.id, &id).into_iter().flat_map(|series| series.nodes());
        let first = series.filter_map(|node| node.samples().next()).map(|sample| sample.at).min().unwrap_or(now);
        if let Some(event) = application.clusters.get_mut(&id).and_then(|record| record.scaling_events.last_mut()) {
            let usual = event.at + zone.settings().autoscaling.window;
            event.completed = Some(if first > event.at + UNWATCHED { usual.min(now) } else { now });
        }
    }
}

pub(super) fn is_unchanged(seen: &Zone, zone: &Zone, id: &ApplicationId) -> bool {
    zone.application(id).is_some_and(|application| Some(application) == seen.application(id))
        && zone.nodes_of(id).eq(seen.nodes_of(id))
        && (&zone.control().pause, &zone.control().flags) == (&seen.control().pause, &seen.control().flags)
}

fn follow(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, plan: Plan) -> Result<(), String> {
    let Plan { decision, fallbacks } = plan;
    let Some(best) = decision.target.clone() else {
        // A server that has no samples knows less than the last that had some.
        if decision != Decision::default() {
            keep(draft, id, cluster, decision);
        }
        return Ok(());
    };
    let Err(refusal) = rescale(draft, id, cluster, decision.clone()) else { return Ok(()) };
    let lesser = |size: Size| Decision {
        description: format!("it gets {size}, since there is no room for the {best} that its load calls for"),
        target: Some(size),
        ..decision.clone()
    };
    if fallbacks.into_iter().any(|size| rescale(draft, id, cluster, lesser(size)).is_ok()) {
        return Ok(());
    }
    let given_up = given_up(decision, &refusal);
    let failure = format!("cluster {cluster}: {}", given_up.description);
    keep(draft, id, cluster, given_up);
    Err(failure)
}

fn rescale(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, decision: Decision) -> Result<(), String> {
    draft.attempt(|draft| {
        keep(draft, id, cluster, decision);
        draft.memory_mut().scaling_mut(id, cluster).targets_set += 1;
        let members = deployment::redeploy_to_targets(draft, id).map_err(|error| error.to_string())?.members;
        let leaving = members.iter().find(|it| it.cluster.id == *cluster && it.retired.is_some());
        leaving.filter(|it| !crate::data::is_movable(draft.settings(), &it.cluster)).map_or(Ok(()), |it| {
            Err(format!(
                "{} would have to move, and cannot hand over its data; add a drain hook or reports_health",
                it.hostname
            ))
        })
    })
}

/// Fresh figures are only remembered, or every cluster would be written to the journal at every look.
fn keep(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, decision: Decision) {
    let (mut application, decision) = (record(draft, id), Arc::new(decision));
    let stored = &mut application.clusters.entry(cluster.clone()).or_default().decision;
    let is_news = decision.target.is_some() || stored.as_ref().is_none_or(|stored| stored.status != decision.status);
    draft.memory_mut().scaling_mut(id, cluster).decision = (!is_news).then(|| decision.clone());
    if is_news {
        *stored = Some(decision);
        draft.put_application(application);
    }
}

fn given_up(decision: Decision, cause: &str) -> Decision {
    let target = decision.target.as_ref().map(ToString::to_string).unwrap_or_default();
    let description = format!("its load calls for {target}, which was given up: {cause}");
    Decision { status: ScalingStatus::Insufficient, description, target: None, ..decision }
}

/// The application's next deployment keeps the sizes that its clusters had.
pub(crate) fn give_up_targets(draft: &mut Draft, id: &ApplicationId, cause: &str) {
    let (mut application, now) = (record(draft, id), draft.now());
    for record in application.clusters.values_mut() {
        let Some(target) = record.target().cloned() else { continue };
        // A quorum has its new size on record from its first step on.
        if let Some(begun) = record.scaling_events.last().filter(|event| event.to.has_numbers_of(&target)) {
            record.record_size(begun.from.clone(), now);
        }
        record.decision = record.decision.take().map(|it| given_up(Arc::unwrap_or_clone(it), cause).into());
    }
    draft.put_application(application);
}
