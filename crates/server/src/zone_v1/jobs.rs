//! Listing the jobs, and running one by hand.

use api::zone_v1 as wire;
use api::zone_v1::Message;
use rules::jobs::Job;
use types::{abridged, nearest};

use crate::http::{Answer, ApiError, App, Path, Reply, Write, infallible, json};

pub(super) async fn jobs(app: App) -> Reply<wire::Jobs> {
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

pub(crate) async fn run(app: App, write: Write, Path(name): Path<String>) -> Answer<Message> {
    let jobs = || Job::all_in(app.engine.zone().settings());
    let job = jobs().find(|job| job.name() == name).ok_or_else(|| {
        let similar = nearest(&name, jobs().map(Job::name));
        let remedy = similar.map_or("`noderepo jobs` lists them".into(), |it| format!("did you mean '{it}'?"));
        ApiError::bad_request(format!("No such job '{}'; {remedy}", abridged(&name)))
    })?;
    let done = format!("Executed job '{}'", job.name());
    if !write.dry_run {
        app.engine.run_job(job).await?;
        return Ok(json(&Message { id: None, message: done, changes: None, holders: Vec::new() }));
    }
    let samples = app.engine.samples();
    let rule = infallible(move |draft| {
        rules::jobs::dry_run(job, draft, &samples);
        done
    });
    write.message(name, rule).await
}
