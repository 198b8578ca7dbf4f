//! Why a host, node or application is as it is.

use std::sync::Arc;
use std::time::Duration;

use api::zone_v1 as wire;
use rules::explain::{self, Explanation, Waiting};
use rules::jobs::Job;
use types::{ApplicationId, Timestamp, abridged, nearest};
use zone::Zone;

use crate::http::{Answer, ApiError, App, Caller, Path, json};

const OVERDUE: Duration = Duration::from_hours(24);

pub(super) async fn explain(app: App, caller: Caller, Path(name): Path<String>) -> Answer<wire::Explanation> {
    let samples = app.engine.samples();
    let now = app.engine.now();
    let work = move |zone: &Arc<Zone>| {
        let of_node =
            name.parse().ok().and_then(|hostname| zone.node(&hostname)).map(|node| explain::node(zone, node, now));
        let is_known = |id: &ApplicationId| zone.application(id).is_some() || zone.nodes_of(id).next().is_some();
        let found = of_node
            .or_else(|| name.parse().ok().filter(is_known).map(|id| explain::application(zone, &samples, &id, now)));
        let Explanation { facts, waits } = found.ok_or_else(|| unknown(zone, &caller, &name))?;
        let waits = waits.into_iter().map(|wait| show_wait(wait, now)).collect();
        Ok(json(&wire::Explanation { name, facts, waits }))
    };
    app.compute(work).await?
}

fn unknown(zone: &Zone, caller: &Caller, name: &str) -> ApiError {
    let nodes = zone.nodes().filter(|node| caller.may_see_node(node));
    let applications = zone.applications().filter(|application| caller.may_see(&application.id));
    let known = nodes.map(|node| node.hostname.as_str()).chain(applications.map(|it| it.id.as_str()));
    let remedy = nearest(name, known).map_or("give its full name".into(), |similar| format!("did you mean {similar}?"));
    ApiError::not_found(format!("there is no host, node or application '{}'; {remedy}", abridged(name)))
}

pub(super) fn show_wait(Waiting { subject, job, wait }: Waiting, now: Timestamp) -> wire::Wait {
    wire::Wait {
        subject: subject.to_string(),
        job: job.map_or("its agent", Job::name).into(),
        since: wait.since.into(),
        until: (!wait.is_stuck() && wait.until != types::Timestamp::NEVER).then(|| wait.until.into()),
        overdue: wait.is_stuck() && now.since(wait.since) > OVERDUE,
        obstacle: wait.obstacle.to_string(),
    }
}
