//! Deciding the sizes of an application's clusters, and recording the decisions.

use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{ApplicationId, ClusterId, ScalingStatus, Timestamp};
use zone::{Application, Decision, Draft, Zone};

use super::decision::Proposal;
use super::{Cluster, Model};
use crate::flags;

/// A change that no sample followed for this long was not being watched, so the wait for a sample says nothing of how
/// long the change took.
const UNWATCHED: Duration = Duration::from_hours(1);

pub(crate) struct Review {
    /// The application's record, with the scaling events that have ended marked as completed.
    pub application: Application,
    pub proposals: Vec<(ClusterId, Proposal)>,
    /// Details that an operator has asked to see in the server's log.
    pub log: Vec<String>,
}

pub(crate) fn review(zone: &Zone, samples: &Samples, id: &ApplicationId, now: Timestamp) -> Review {
    let mut application = zone.application_or_new(id);
    complete_events(zone, samples, &mut application, now);
    let clusters = application.clusters.keys().filter_map(|cluster| Cluster::of(zone, &application, cluster));
    let free = clusters.filter(|cluster| cluster.record.target().is_none());
    let models = Vec::from_iter(free.map(|cluster| Model::new(cluster, samples, now)));
    let log = models.iter().filter(|_| flags::logs_autoscaling(zone, id)).flat_map(Model::details).collect();
    let proposals = Vec::from_iter(models.iter().map(|model| (model.cluster.id.clone(), model.propose())));
    Review { application, proposals, log }
}

fn complete_events(zone: &Zone, samples: &Samples, application: &mut Application, now: Timestamp) {
    let is_due = |id: &&ClusterId| {
        let series = samples.of(&application.id, id);
        Cluster::of(zone, application, id)
            .is_some_and(|it| it.open_event().is_some_and(|event| it.unfinished_change(event, series).is_none()))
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

/// Stores a decision that has a target or a new status. Other decisions are kept only in memory, or every pass would
/// write every cluster to the journal.
pub(crate) fn record_decision(draft: &mut Draft, id: &ApplicationId, cluster: &ClusterId, decision: Decision) {
    let mut application = draft.application_or_new(id);
    let decision = Arc::new(decision);
    let stored = &mut application.clusters.entry(cluster.clone()).or_default().decision;
    let must_store = decision.target.is_some() || stored.as_ref().is_none_or(|stored| stored.status != decision.status);
    draft.memory_mut().scaling_mut(id, cluster).decision = (!must_store).then(|| decision.clone());
    if must_store {
        *stored = Some(decision);
        draft.put_application(application);
    }
}

pub(crate) fn given_up(decision: Decision, cause: &str) -> Decision {
    let target = decision.target.as_ref().map(ToString::to_string).unwrap_or_default();
    let description = format!("its load calls for {target}, which was given up: {cause}");
    Decision { status: ScalingStatus::Insufficient, description, target: None, ..decision }
}

/// Gives up an application's scaling targets, so that its next deployment keeps the sizes that its clusters had.
pub(crate) fn give_up_targets(draft: &mut Draft, id: &ApplicationId, cause: &str) {
    let mut application = draft.application_or_new(id);
    for record in application.clusters.values_mut() {
        let Some(target) = record.target().cloned() else { continue };
        // A quorum has its new size on record from its first step on.
        if let Some(begun) = record.scaling_events.last().filter(|event| event.to.has_numbers_of(&target)) {
            record.record_size(begun.from.clone(), draft.now());
        }
        record.decision = record.decision.take().map(|it| given_up(Arc::unwrap_or_clone(it), cause).into());
    }
    draft.put_application(application);
}
