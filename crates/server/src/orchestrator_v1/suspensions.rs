//! Giving and ending leave to be down.

use api::orchestrator_v1::{HostStatus, JointRuling, Objection, Ruling, StatusPatch, StatusPatched};
use api::read_object;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rules::orchestrator::{self, GateError};
use types::{Agent, ApplicationId, Hostname, abridged, listed};
use zone::Draft;

use super::{denial, hostname};
use crate::App;
use crate::http::{Answer, Body, Refusal, Segments, Write, json};

pub(super) async fn suspend(write: Write, Segments(name): Segments<String>) -> Answer {
    ask(write, &name, "suspend", |draft, hostname, agent| {
        grant_suspension(draft, std::slice::from_ref(hostname), agent)
    })
    .await
}

/// While the nodes leave their load balancers, they have their leave and the caller is still denied.
fn grant_suspension(draft: &mut Draft, hostnames: &[Hostname], agent: Agent) -> Result<(), GateError> {
    orchestrator::suspend(draft, hostnames, agent)?;
    Ok(orchestrator::may_stop_now(draft, draft.named(hostnames.iter()))?)
}

pub(super) async fn resume(write: Write, Segments(name): Segments<String>) -> Answer {
    ask(write, &name, "resume", orchestrator::resume).await
}

async fn ask(
    write: Write,
    name: &str,
    verb: &str,
    rule: fn(&mut Draft, &Hostname, Agent) -> Result<(), GateError>,
) -> Answer {
    let (hostname, agent) = (hostname(name)?, write.agent);
    let node = hostname.clone();
    let denied = write.apply(format!("{verb} {node}"), move |draft| denial(rule(draft, &node, agent))).await?.value;
    let status = if denied.is_some() { StatusCode::CONFLICT } else { StatusCode::OK };
    let reason =
        denied.map(|it| Objection { constraint: it.objection.constraint(), message: format!("{verb} failed: {it}") });
    Ok((status, json(&Ruling { hostname, reason })).into_response())
}

pub(super) async fn suspend_all(write: Write, Segments(parent): Segments<String>) -> Answer {
    let (names, agent) = (listed(write.params.words("hostname").map(abridged)), write.agent);
    let answer = |status, cause: Option<String>| {
        let reason =
            cause.map(|cause| format!("Failed to suspend [{names}] with parent host {}: {cause}", abridged(&parent)));
        Ok((status, json(&JointRuling { failure_reason: reason })).into_response())
    };
    let hostnames = match write.params.set::<Hostname>("hostname") {
        Ok(hostnames) => Vec::from_iter(hostnames.into_iter().flatten()),
        Err(invalid) => return answer(StatusCode::BAD_REQUEST, Some(invalid.to_string())),
    };
    let rule = move |draft: &mut Draft| Ok::<_, Refusal>(grant_suspension(draft, &hostnames, agent));
    match write.apply(format!("suspend {names}"), rule).await?.value {
        Ok(()) => answer(StatusCode::OK, None),
        Err(denial @ GateError::Denied(_)) => answer(StatusCode::CONFLICT, Some(denial.to_string())),
        Err(unknown) => answer(StatusCode::BAD_REQUEST, Some(unknown.to_string())),
    }
}

pub(super) async fn set_status(write: Write, Segments(name): Segments<String>, Body(body): Body) -> Answer {
    let hostname = hostname(&name)?;
    let kind =
        read_object::<StatusPatch>(&body)?.state.map(|state| match serde_json::from_value(state.as_str().into()) {
            Ok(HostStatus::NoRemarks) => Ok(None),
            Ok(HostStatus::Suspended(kind)) => Ok(Some(kind)),
            Err(_) => Err(Refusal::bad_request(format!("Bad state in request: '{}'", abridged(&state)))),
        });
    let (kind, what) = (kind.transpose()?, format!("set the status of {hostname}"));
    let rule = move |draft: &mut Draft| match kind {
        Some(kind) => orchestrator::set_status(draft, &hostname, kind),
        None => orchestrator::member(draft, &hostname).map(drop),
    };
    write.apply(what, rule).await?;
    Ok(json(&StatusPatched { description: "ok" }))
}

pub(super) async fn applications(State(app): State<App>) -> Response {
    json(&Vec::from_iter(app.engine.zone().control().suspended.iter().map(ApplicationId::with_colons)))
}

pub(super) async fn is_suspended(State(app): State<App>, Segments(id): Segments<String>) -> Answer {
    let id: ApplicationId = id.parse()?;
    match app.engine.zone().control().suspended.contains(&id) {
        true => Ok(StatusCode::NO_CONTENT.into_response()),
        false => Err(Refusal::not_found(format!("{id} is not suspended"))),
    }
}

pub(super) async fn suspend_application(write: Write, Body(body): Body) -> Answer {
    let id: ApplicationId = String::from_utf8_lossy(&body).trim().parse()?;
    write.apply(format!("suspend {id}"), move |draft| orchestrator::suspend_application(draft, &id)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(super) async fn resume_application(write: Write, Segments(id): Segments<String>) -> Answer {
    let id: ApplicationId = id.parse()?;
    write.apply(format!("resume {id}"), move |draft| orchestrator::resume_application(draft, &id)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
