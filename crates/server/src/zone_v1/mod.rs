//! `/zone/v1`: noderepo's own routes.

mod agents;
mod applications;
mod events;
mod explain;
mod fleet;
mod machines;
mod operations;
mod secrets;
mod status;
mod tokens;

use std::time::Duration;

use api::read_object;
use api::zone_v1::{Advance, Check, Outcome, Violation};
use axum::Router;
use axum::extract::State;
use axum::response::Response;
use axum::routing::{get, post, put};
use engine::Applied;

use crate::http::{Answer, Body, Params, Refusal, json};
use crate::{App, translate};

pub(crate) fn routes() -> Router<App> {
    let application = get(applications::show).put(applications::deploy).delete(applications::remove);
    Router::new()
        .route("/zone/v1/status", get(status::status))
        .route("/zone/v1/check", get(check))
        .route("/zone/v1/events", get(events::stream))
        .route("/zone/v1/hosts", get(fleet::hosts).post(fleet::add))
        .route("/zone/v1/nodes", get(fleet::nodes))
        .route("/zone/v1/application", get(status::applications))
        .route("/zone/v1/application/{id}", application)
        .route("/zone/v1/application/{id}/activate", post(applications::activate))
        .route("/zone/v1/explain/{name}", get(explain::explain))
        .route("/zone/v1/agent/{hostname}", get(agents::assignment).post(agents::hear))
        .route("/zone/v1/agent/{hostname}/enrol", post(agents::enrol))
        .route("/zone/v1/tokens/{name}", post(tokens::create).delete(tokens::revoke))
        .route("/zone/v1/secrets", get(secrets::list))
        .route("/zone/v1/secrets/{id}/{name}", put(secrets::set).delete(secrets::remove))
        .route("/zone/v1/jobs", get(explain::jobs))
        .route("/zone/v1/health", post(operations::report_health))
        .route("/zone/v1/retire", post(operations::retire))
        .route("/zone/v1/unretire", post(operations::unretire))
        .route("/zone/v1/deprovision", post(operations::deprovision))
        .route("/zone/v1/machines", get(machines::strays))
        .route("/zone/v1/machines/{id}/adopt", post(machines::adopt))
        .route("/zone/v1/machines/{id}/release", post(machines::release))
        .route("/zone/v1/fail", post(operations::fail))
        .route("/zone/v1/park", post(operations::park))
        .route("/zone/v1/pause", post(operations::pause))
        .route("/zone/v1/resume", post(operations::resume))
        .route("/zone/v1/clock", post(advance_clock))
}

async fn check(State(app): State<App>) -> Answer {
    let show = |found: zone::Violation| Violation { invariant: found.invariant().into(), message: found.to_string() };
    let violations = app.engine.study(move |zone| zone::violations(zone).into_iter().map(show).collect()).await?;
    Ok(json(&Check { violations }))
}

async fn advance_clock(State(app): State<App>, params: Params, Body(body): Body) -> Answer {
    params.only(&[])?;
    let Advance { advance_seconds } = read_object(&body)?;
    let now = app.engine.clock().advance(Duration::from_micros(advance_seconds.millionths().unsigned_abs()));
    let now = now.ok_or_else(|| Refusal::bad_request("the clock can be moved only under `serve --rehearsal`"))?;
    Ok(json(&serde_json::json!({"now": jiff::Timestamp::from(now)})))
}

fn outcome<T>(applied: Applied<T>, warnings: Vec<String>) -> Response {
    json(&Outcome { revision: applied.revision, changes: translate::changes(applied.notes), warnings })
}
