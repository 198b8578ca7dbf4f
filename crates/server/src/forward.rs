//! Passing a request on to the leader, with the caller's own token.

use std::time::Duration;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use engine::{Engine, EngineError, ServerRole};
use types::IN_DOUBT;

use crate::app::App;
use crate::error::ApiError;
use crate::http::Body;

/// A request is passed on only once, so two servers that take each other for the leader do not pass it to and fro.
const FORWARDED: HeaderName = HeaderName::from_static("x-noderepo-forwarded");

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The leader's URL, or none if this server leads.
pub(crate) fn leader(engine: &Engine) -> Result<Option<String>, ApiError> {
    match engine.role() {
        ServerRole::Leading(_) => Ok(None),
        ServerRole::Following(url) => Ok(Some(url)),
        ServerRole::Leaderless => Err(no_leader()),
        ServerRole::OutOfTouch(error) => Err(EngineError::from(error).into()),
    }
}

fn no_leader() -> ApiError {
    ApiError::unavailable("the zone is choosing a leader, so nothing was changed; try again in a few seconds")
}

pub(crate) async fn to_leader(app: &App, request: Request) -> Result<Response, ApiError> {
    let (mut parts, _) = request.into_parts();
    let leader = leader(&app.engine)?.filter(|_| !parts.headers.contains_key(FORWARDED)).ok_or_else(no_leader)?;
    let Body(body) = parts.extensions.remove().unwrap_or_default();
    let kept = [AUTHORIZATION, CONTENT_TYPE, USER_AGENT, HeaderName::from_static(api::IDEMPOTENCY_KEY)];
    let url = format!("{leader}{}", parts.uri.path_and_query().map_or("", |path| path.as_str()));
    let call =
        app.peers.request(parts.method, url).headers(only(&parts.headers, kept)).header(FORWARDED, "1").body(body);
    let in_doubt = |cause: &str| {
        ApiError::in_doubt(format!(
            "the leader at {leader} {cause}, and a change {IN_DOUBT}; \
             it is safe to ask again with the same Idempotency-Key"
        ))
    };
    let followed = ServerRole::Following(leader.clone());
    // A leader that is frozen keeps its connections, so only a change of leader ends the wait.
    let response = tokio::select! {
        response = call.send() => response,
        _ = app.engine.wait_for_role(|role| *role != followed) => return Err(in_doubt("has been lost")),
        () = app.stopping() => return Err(in_doubt("had yet to answer when this server stopped")),
    };
    let response = response.map_err(|error| match error.is_connect() {
        true => {
            let cause = api::root_cause(&error);
            let remedy = match api::CertificateFault::of(&error) {
                Some(api::CertificateFault::Untrusted) => "check server.tls_ca_file, and its --url",
                Some(fault) => fault.remedy(),
                None => "try again",
            };
            ApiError::unavailable(format!(
                "cannot reach the leader at {leader} ({cause}), so nothing was changed; {remedy}"
            ))
        }
        false => in_doubt("did not answer"),
    })?;
    let status = response.status();
    let headers = only(response.headers(), [CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE]);
    Ok((status, headers, response.bytes().await.map_err(|_| in_doubt("broke off its answer"))?).into_response())
}

fn only(headers: &HeaderMap, names: impl IntoIterator<Item = HeaderName>) -> HeaderMap {
    names.into_iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone()))).collect()
}
