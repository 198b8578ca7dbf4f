//! Listing jobs, and running one by hand.

use api::nodes_v2::{JobName, JobNames, Message};
use axum::extract::State;
use axum::response::Response;
use rules::jobs::Job;
use types::{abridged, nearest};
use zone::Draft;

use super::message;
use crate::App;
use crate::http::{Answer, Refusal, Segments, Write, json};

pub(super) async fn all(State(app): State<App>) -> Response {
    let zone = app.engine.zone();
    let inactive = rules::flags::inactive_jobs(&zone).map(String::from).collect();
    let mut names: Vec<_> = Job::all_in(zone.settings()).map(Job::name).collect();
    names.sort_unstable();
    json(&JobNames { jobs: names.into_iter().map(|name| JobName { name }).collect(), inactive })
}

pub(super) async fn run(State(app): State<App>, write: Write, Segments(name): Segments<String>) -> Answer {
    let jobs = || Job::all_in(app.engine.zone().settings());
    let job = jobs().find(|job| job.name() == name).ok_or_else(|| {
        let similar = nearest(&name, jobs().map(Job::name));
        let remedy = similar.map_or("/nodes/v2/maintenance lists them".into(), |it| format!("did you mean '{it}'?"));
        Refusal::bad_request(format!("No such job '{}'; {remedy}", abridged(&name)))
    })?;
    let done = format!("Executed job '{}'", job.name());
    if !write.dry_run {
        app.engine.run_job(job).await?;
        return Ok(json(&Message { id: None, message: done, changes: None, holders: Vec::new() }));
    }
    let samples = app.engine.samples();
    let rule = move |draft: &mut Draft| {
        rules::jobs::dry_run(job, draft, &samples);
        Ok::<_, Refusal>(done)
    };
    Ok(message(&write, write.apply(name, rule).await?))
}
