//! What all routes have in common.

mod body;
mod extract;
mod page;
mod params;
mod refusal;
mod respond;
mod write;

use api::HEALTH;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use types::abridged;

pub(crate) use self::body::{Body, SMALL};
pub(crate) use self::extract::{Base, Segments};
pub(crate) use self::page::Page;
pub(crate) use self::params::Params;
pub(crate) use self::refusal::Refusal;
pub(crate) use self::respond::{json, list, lists};
pub(crate) use self::write::{Write, Written};
use crate::{App, auth, console};

pub(crate) type Answer = Result<Response, Refusal>;

/// Lets through only callers that are known, and methods that some route has.
pub(crate) async fn gate(State(app): State<App>, mut request: Request, next: Next) -> Answer {
    let is_public = request.uri().path() == HEALTH || console::has(request.uri().path());
    let known = if is_public { Ok(()) } else { check_known(&app, request.headers()).await };
    // Strangers get none of the server's memory.
    let most = if known.is_ok() && !is_public { api::LARGEST_BODY } else { 0 };
    let is_report = ["/zone/v1/health", "/zone/v1/agent/"].iter().any(|path| request.uri().path().starts_with(path));
    let body = Body::read(std::mem::take(request.body_mut()), most, |bytes| app.limits.body(bytes, is_report)).await;
    if !is_public {
        request.extensions_mut().insert(known.and(body)?);
    }
    let method = request.method();
    let is_probe = method == Method::HEAD && is_public;
    if ![Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE].contains(method) && !is_probe {
        return Err(wrong_method(method.clone()).await);
    }
    // Some HTTP libraries cannot send PATCH.
    let may_stand_in = method == Method::POST && request.uri().path().starts_with("/nodes/v2");
    match request.headers().get("x-http-method-override").filter(|_| may_stand_in) {
        Some(meant) if meant == "PATCH" => *request.method_mut() = Method::PATCH,
        Some(_) => return Err(Refusal::bad_request("X-HTTP-Method-Override can only be PATCH")),
        None => {}
    }
    Ok(next.run(request).await)
}

/// A follower may not have heard yet of a token that has just been made.
async fn check_known(app: &App, headers: &HeaderMap) -> Result<(), Refusal> {
    let check = || auth::authenticate(app, &app.engine.zone(), headers).map(drop);
    if check().is_ok() {
        return Ok(());
    }
    if headers.contains_key(axum::http::header::AUTHORIZATION) {
        app.engine.refresh().await?;
    }
    check()
}

pub(crate) async fn no_such_route(method: Method, uri: Uri) -> Refusal {
    Refusal::not_found(format!("there is no route {method} {}", abridged(uri.path())))
}

pub(crate) async fn wrong_method(method: Method) -> Refusal {
    let message = format!("Method '{}' is not supported", abridged(method.as_str()));
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, api::ErrorCode::MethodNotAllowed, message)
}
