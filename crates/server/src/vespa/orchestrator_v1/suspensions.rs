//! Granting and ending suspensions.

use std::collections::BTreeSet;

use api::vespa::orchestrator_v1::{
    BatchSuspensionResponse, HostStatus, Objection, StatusPatch, StatusPatched, SuspensionResponse,
};
use axum::http::StatusCode;
use rules::orchestrator::{self, GateError};
use types::{Agent, ApplicationId, Hostname, abridged, listed};
use zone::Draft;

use super::name::MemberName;
use crate::http::{
    Answer, ApiError, App, Deniable, Json, NoContent, Path, PlainText, Query, Reply, Unparsed, Write, infallible, json,
    query,
};

pub(super) async fn suspend(
    write: Write,
    Path(MemberName(hostname)): Path<MemberName>,
) -> Answer<Deniable<SuspensionResponse>> {
    ask(write, hostname, "suspend", |draft, hostname, agent| {
        grant_suspension(draft, std::slice::from_ref(hostname), agent)
    })
    .await
}

/// While the nodes drain from their load balancers, they are suspended and the caller is still denied.
fn grant_suspension(draft: &mut Draft, hostnames: &[Hostname], agent: Agent) -> Result<(), GateError> {
    orchestrator::suspend(draft, hostnames, agent)?;
    Ok(orchestrator::may_stop_now(draft, draft.named(hostnames.iter()))?)
}

pub(super) async fn resume(
    write: Write,
    Path(MemberName(hostname)): Path<MemberName>,
) -> Answer<Deniable<SuspensionResponse>> {
    ask(write, hostname, "resume", orchestrator::resume).await
}

async fn ask(
    write: Write,
    hostname: Hostname,
    verb: &str,
    rule: fn(&mut Draft, &Hostname, Agent) -> Result<(), GateError>,
) -> Answer<Deniable<SuspensionResponse>> {
    let agent = write.agent;
    let node = hostname.clone();
    let denied = write.apply(format!("{verb} {node}"), move |draft| denial(rule(draft, &node, agent))).await?.value;
    let status = if denied.is_some() { StatusCode::CONFLICT } else { StatusCode::OK };
    let reason =
        denied.map(|it| Objection { constraint: it.objection.constraint(), message: format!("{verb} failed: {it}") });
    Ok(Reply::new((status, json(&SuspensionResponse { hostname, reason }))))
}

query! { BatchQuery:
    /// The hostnames to suspend
    hostname: Option<Vec<String>> = names,
}

pub(super) async fn suspend_all(
    write: Write,
    Path(parent): Path<String>,
    Query(query): Query<BatchQuery>,
) -> Answer<Deniable<BatchSuspensionResponse>> {
    let given = query.hostname.unwrap_or_default();
    let names = listed(given.iter().map(|name| abridged(name)));
    let agent = write.agent;
    let answer = |status, cause: Option<String>| {
        let reason =
            cause.map(|cause| format!("Failed to suspend [{names}] with parent host {}: {cause}", abridged(&parent)));
        Ok(Reply::new((status, json(&BatchSuspensionResponse { failure_reason: reason }))))
    };
    let hostnames = match given.iter().map(|name| name.parse()).collect::<Result<BTreeSet<Hostname>, _>>() {
        Ok(hostnames) => Vec::from_iter(hostnames),
        Err(invalid) => return answer(StatusCode::BAD_REQUEST, Some(invalid.to_string())),
    };
    let rule = infallible(move |draft| grant_suspension(draft, &hostnames, agent));
    match write.apply(format!("suspend {names}"), rule).await?.value {
        Ok(()) => answer(StatusCode::OK, None),
        Err(denial @ GateError::Denied(_)) => answer(StatusCode::CONFLICT, Some(denial.to_string())),
        Err(unknown) => answer(StatusCode::BAD_REQUEST, Some(unknown.to_string())),
    }
}

pub(super) async fn set_status(
    write: Write,
    Path(MemberName(hostname)): Path<MemberName>,
    Json(patch): Json<StatusPatch>,
) -> Answer<StatusPatched> {
    let kind = patch.state.map(|state| match serde_json::from_value(state.as_str().into()) {
        Ok(HostStatus::NoRemarks) => Ok(None),
        Ok(HostStatus::Suspended(kind)) => Ok(Some(kind)),
        Err(_) => Err(ApiError::bad_request(format!("Bad state in request: '{}'", abridged(&state)))),
    });
    let kind = kind.transpose()?;
    let what = format!("set the status of {hostname}");
    let rule = move |draft: &mut Draft| match kind {
        Some(kind) => orchestrator::set_status(draft, &hostname, kind),
        None => orchestrator::member(draft, &hostname).map(drop),
    };
    write.apply(what, rule).await?;
    Ok(json(&StatusPatched { description: "ok" }))
}

pub(super) async fn applications(app: App) -> Reply<Vec<String>> {
    json(&Vec::from_iter(app.engine.zone().control().suspended.iter().map(ApplicationId::with_colons)))
}

pub(super) async fn is_suspended(app: App, Path(id): Path<ApplicationId>) -> Answer<NoContent> {
    match app.engine.zone().control().suspended.contains(&id) {
        true => Ok(Reply::new(StatusCode::NO_CONTENT)),
        false => Err(ApiError::not_found(format!("{id} is not suspended"))),
    }
}

pub(super) async fn suspend_application(write: Write, body: Unparsed<PlainText>) -> Answer<NoContent> {
    let id: ApplicationId = String::from_utf8_lossy(&body.bytes).trim().parse()?;
    write.apply(format!("suspend {id}"), move |draft| orchestrator::suspend_application(draft, &id)).await?;
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

pub(super) async fn resume_application(write: Write, Path(id): Path<ApplicationId>) -> Answer<NoContent> {
    write.apply(format!("resume {id}"), move |draft| orchestrator::resume_application(draft, &id)).await?;
    Ok(Reply::new(StatusCode::NO_CONTENT))
}

/// A denial is an answer with a body of its own, and changes nothing. Any other error is a refusal like all others.
fn denial(outcome: Result<(), GateError>) -> Result<Option<rules::orchestrator::Denial>, GateError> {
    match outcome {
        Err(GateError::Denied(denial)) => Ok(Some(denial)),
        outcome => outcome.map(|()| None),
    }
}
