//! `/zone/v1`: noderepo's own routes.

mod agents;
mod applications;
mod backup;
mod consolidation;
mod deeds;
mod endpoints;
mod events;
mod explain;
mod fleet;
mod machines;
mod operations;
mod samples;
mod secrets;
mod status;
mod summaries;
mod tokens;
mod upkeep;

use std::time::Duration;

use api::read_object;
use api::zone_v1::{Advance, Check, Outcome, Violation};
use axum::extract::State;
use axum::response::Response;
use engine::Applied;

use crate::access::Grant::*;
use crate::access::{ADMINS, READERS};
use crate::http::{Answer, Body, Params, Refusal, json};
use crate::routes::{Route, delete, get, patch, post, put};
use crate::{App, translate};

pub(crate) fn routes() -> Vec<Route> {
    vec![
        get("/zone/v1/status", status::status, READERS).at_the_leader(),
        get("/zone/v1/check", check, READERS),
        get("/zone/v1/events", events::stream, READERS),
        get("/zone/v1/backup", backup::download, ADMINS),
        get("/zone/v1/hosts", fleet::hosts, READERS),
        post("/zone/v1/hosts", fleet::add, ADMINS),
        get("/zone/v1/nodes", fleet::nodes, &[Readers, Tenants]),
        get("/zone/v1/application", summaries::applications, &[Readers, Tenants]).at_the_leader(),
        get("/zone/v1/application/{id}", applications::show, &[Readers, Owner]),
        put("/zone/v1/application/{id}", applications::deploy, &[Owner]),
        delete("/zone/v1/application/{id}", applications::remove, &[Owner]),
        post("/zone/v1/application/{id}/activate", applications::activate, &[Owner]),
        post("/zone/v1/application/{id}/endpoints/check", endpoints::check, &[Readers, Owner]),
        get("/zone/v1/endpoints", endpoints::list, &[Readers, Tenants]),
        get("/zone/v1/explain/{name}", explain::explain, &[Readers, Owner]).at_the_leader(),
        // It can tell an agent to wipe a node, which takes a zone that is known to be the latest.
        get("/zone/v1/agent/{hostname}", agents::assignment, &[Itself]).at_the_leader(),
        post("/zone/v1/agent/{hostname}", agents::hear, &[Itself]),
        post("/zone/v1/agent/{hostname}/enrol", agents::enrol, &[Enrollers]),
        delete("/zone/v1/agent/{hostname}/enrol", tokens::revoke_agent, ADMINS),
        get("/zone/v1/tokens", tokens::list, ADMINS),
        post("/zone/v1/tokens/{name}", tokens::create, ADMINS),
        patch("/zone/v1/tokens/{name}", tokens::expire, ADMINS),
        delete("/zone/v1/tokens/{name}", tokens::revoke, ADMINS),
        get("/zone/v1/secrets", secrets::list, &[Readers, Tenants]),
        put("/zone/v1/secrets/{id}/{secret}", secrets::set, &[Owner]),
        delete("/zone/v1/secrets/{id}/{secret}", secrets::remove, &[Owner]),
        get("/zone/v1/jobs", explain::jobs, READERS).at_the_leader(),
        post("/zone/v1/health", operations::report_health, &[Tenants, Hosts]),
        post("/zone/v1/samples", samples::push, &[Tenants, Hosts]),
        post("/zone/v1/retire", operations::retire, ADMINS),
        post("/zone/v1/unretire", operations::unretire, ADMINS),
        post("/zone/v1/deprovision", operations::deprovision, ADMINS),
        get("/zone/v1/machines", machines::strays, READERS).at_the_leader(),
        post("/zone/v1/machines/{id}/adopt", machines::adopt, ADMINS),
        post("/zone/v1/machines/{id}/release", machines::release, ADMINS),
        post("/zone/v1/fail", operations::fail, ADMINS),
        post("/zone/v1/park", operations::park, ADMINS),
        post("/zone/v1/pause", operations::pause, ADMINS),
        post("/zone/v1/resume", operations::resume, ADMINS),
        get("/zone/v1/upgrade", upkeep::upgrades, READERS).at_the_leader(),
        post("/zone/v1/upgrade/{type}/resume", upkeep::resume, ADMINS),
        get("/zone/v1/capacity", upkeep::capacity, READERS),
        get("/zone/v1/consolidation", consolidation::show, READERS).at_the_leader(),
        post("/zone/v1/clock", advance_clock, ADMINS),
    ]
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
