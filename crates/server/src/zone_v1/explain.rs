//! Why things are as they are, and how the jobs are doing.

use std::sync::Arc;
use std::time::Duration;

use api::zone_v1 as wire;
use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use rules::explain::{self, Explanation, Waiting};
use rules::jobs::Job;
use types::{ApplicationId, Timestamp, abridged, nearest};
use zone::Zone;

use crate::App;
use crate::auth::Caller;
use crate::http::{Answer, Refusal, Segments, json};

const OVERDUE: Duration = Duration::from_hours(24);

pub(super) async fn explain(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Segments(name): Segments<String>,
) -> Answer {
    let (samples, now) = (app.engine.samples(), app.engine.now());
    let work = move |zone: &Arc<Zone>| {
        let of_node =
            name.parse().ok().and_then(|hostname| zone.node(&hostname)).map(|node| explain::node(zone, node, now));
        let is_known = |id: &ApplicationId| zone.application(id).is_some() || zone.nodes_of(id).next().is_some();
        let found = of_node
            .or_else(|| name.parse().ok().filter(is_known).map(|id| explain::application(zone, &samples, &id, now)));
        let Explanation { facts, waits } = found.ok_or_else(|| unknown(zone, &caller, &name))?;
        Ok(json(&wire::Explanation {
            name,
            facts,
            waits: waits.into_iter().map(|wait| show_wait(wait, now)).collect(),
        }))
    };
    app.compute(work).await?
}

fn unknown(zone: &Zone, caller: &Caller, name: &str) -> Refusal {
    let nodes = zone.nodes().filter(|node| caller.may_see_node(node));
    let applications = zone.applications().filter(|application| caller.may_see(&application.id));
    let known = nodes.map(|node| node.hostname.as_str()).chain(applications.map(|it| it.id.as_str()));
    let remedy = nearest(name, known).map_or("give its full name".into(), |similar| format!("did you mean {similar}?"));
    Refusal::not_found(format!("there is no host, node or application '{}'; {remedy}", abridged(name)))
}

pub(super) fn show_wait(Waiting { subject, job, wait }: Waiting, now: Timestamp) -> wire::Wait {
    wire::Wait {
        subject: subject.to_string(),
        job: job.map_or("its agent", Job::name).into(),
        since: wait.since.into(),
        until: (!wait.is_stuck()).then(|| wait.until.into()),
        overdue: wait.is_stuck() && now.since(wait.since) > OVERDUE,
        obstacle: wait.obstacle.to_string(),
    }
}

pub(super) async fn jobs(State(app): State<App>) -> Response {
    let zone = app.engine.zone();
    let show = |job: Job| wire::Job {
        name: job.name().into(),
        purpose: job.purpose().into(),
        active: !job.is_inactive(&zone),
        last_pass: app.engine.last_pass(job).map(|pass| wire::Pass {
            at: pass.at.into(),
            milliseconds: pass.took.as_secs_f64() * 1000.0,
            done: pass.done,
            success_factor: pass.success_factor,
        }),
    };
    json(&wire::Jobs { jobs: Job::all_in(zone.settings()).map(show).collect() })
}
