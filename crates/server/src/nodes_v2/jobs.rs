//! Listing jobs, and running one by hand.

use axum::response::Response;
use rules::jobs::Job;
use serde_json::json;
use terms::{abridged, nearest};
use zone::Draft;

use super::message;
use crate::http::{Answer, Refusal, Segments, Write, json};

pub(super) async fn all() -> Response {
    let mut names: Vec<_> = Job::ALL.iter().map(|job| job.name()).collect();
    names.sort_unstable();
    json(&json!({"jobs": Vec::from_iter(names.into_iter().map(|name| json!({"name": name}))), "inactive": []}))
}

pub(super) async fn run(write: Write, Segments(name): Segments<String>) -> Answer {
    let job = Job::named(&name).ok_or_else(|| {
        let similar = nearest(&name, Job::ALL.iter().map(|job| job.name()));
        let remedy = similar.map_or("/nodes/v2/maintenance lists them".into(), |it| format!("did you mean '{it}'?"));
        Refusal::bad_request(format!("No such job '{}'; {remedy}", abridged(&name)))
    })?;
    let rule = move |draft: &mut Draft| {
        job.run(draft);
        Ok::<_, Refusal>(format!("Executed job '{}'", job.name()))
    };
    Ok(message(&write, write.apply(format!("run {name}"), rule).await?))
}
