//! All routes, and the checks that a request passes on its way to a handler.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use api::HEALTH;
use axum::Router;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use prometheus::HistogramVec;
use serde_json::Value;
use types::abridged;

use crate::access::{self, Grant};
use crate::app::App;
use crate::error::ApiError;
use crate::http::{Answer, Body, Params, json};
use crate::route::{Needs, Route, get};
use crate::{auth, console, forward, metrics, openapi, vespa, zone_v1};

/// What `admit` needs to know of a route.
struct Admission {
    app: App,
    grants: &'static [Grant],
    needs: Needs,
    /// The query parameters that are accepted, if others are refused.
    parameters: Option<Vec<&'static str>>,
}

/// The routes whose paths answer a method that they lack with 404.
fn main_routes() -> Vec<Route> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| openapi::document(all()));
    let description = get("/openapi.json", async || json(&*DOCUMENT), &[Grant::Readers, Grant::Tenants, Grant::Hosts]);
    let own = [metrics::route(), description.even_out_of_touch().summary("This description")];
    zone_v1::routes().into_iter().chain(vespa::node_routes()).chain(own).collect()
}

fn all() -> impl Iterator<Item = Route> {
    main_routes().into_iter().chain(vespa::other_routes())
}

/// The method and path of every route that needs a token.
pub fn routes() -> Vec<(Method, &'static str)> {
    all().map(|route| (route.method, route.path)).collect()
}

pub(crate) fn router(app: &App) -> Router<App> {
    let add = |router: Router<App>, Route { path, handler, contract, grants, is_strict, needs, .. }| {
        let parameters = is_strict.then(|| contract.query.iter().map(|parameter| parameter.name).collect());
        let admission = Arc::new(Admission { app: app.clone(), grants, needs, parameters });
        let admitted = handler.route_layer(from_fn_with_state(admission, admit));
        router.route(path, admitted.route_layer(from_fn_with_state((app.requests.clone(), path), time)))
    };
    (main_routes().into_iter().fold(console::router(), add))
        .route(HEALTH, axum::routing::get(health))
        .merge(vespa::other_routes().fold(Router::new(), add).method_not_allowed_fallback(wrong_method))
        .fallback(no_such_route)
        .method_not_allowed_fallback(no_such_route)
}

/// Runs before routing. It reads the body, and lets through only known callers and methods that some route has.
pub(crate) async fn screen(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, ApiError> {
    let is_public = request.uri().path() == HEALTH || console::has(request.uri().path());
    let known = if is_public { Ok(()) } else { check_known(&app, request.headers()).await };
    // Strangers get none of the server's memory.
    let most = if known.is_ok() && !is_public { api::LARGEST_BODY } else { 0 };
    let is_report = ["/zone/v1/health", "/zone/v1/agent/"].iter().any(|path| request.uri().path().starts_with(path));
    let pool = if is_report { &app.limits.report_bytes } else { &app.limits.body_bytes };
    let body = Body::read(std::mem::take(request.body_mut()), most, pool).await;
    if !is_public {
        request.extensions_mut().insert(known.and(body)?);
    }
    let method = request.method();
    let is_probe = method == Method::HEAD && is_public;
    if ![Method::GET, Method::PUT, Method::POST, Method::PATCH, Method::DELETE].contains(method) && !is_probe {
        return Err(wrong_method(method.clone()).await);
    }
    vespa::override_method(&mut request)?;
    Ok(next.run(request).await)
}

/// A follower may not have heard yet of a token that has just been made, so it catches up before it refuses one.
async fn check_known(app: &App, headers: &HeaderMap) -> Result<(), ApiError> {
    let check = || auth::authenticate(app, &app.engine.zone(), headers).map(drop);
    if check().is_ok() {
        return Ok(());
    }
    if headers.contains_key(AUTHORIZATION) {
        app.engine.refresh().await?;
    }
    check()
}

async fn time(State((meter, route)): State<(HistogramVec, &'static str)>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let response = next.run(request).await;
    let series = meter.with_label_values(&[method.as_str(), route, response.status().as_str()]);
    series.observe(started.elapsed().as_secs_f64());
    response
}

/// Judges the caller on the server that will answer, by a zone that is up to date.
async fn admit(
    State(admission): State<Arc<Admission>>,
    segments: Result<RawPathParams, RawPathParamsRejection>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let Admission { app, grants, needs, parameters } = &*admission;
    if *needs == Needs::Leader && !app.engine.is_leading() {
        return forward::to_leader(app, request).await;
    }
    if *needs != Needs::Nothing {
        app.engine.refresh().await?;
    }
    let segments = segments?;
    let params = Params::of(request.uri());
    let zone = app.engine.zone();
    let caller = auth::authenticate(app, &zone, request.headers())?;
    access::check(&zone, &caller, grants, &segments, &params)?;
    parameters.as_ref().map_or(Ok(()), |known| params.only(known))?;
    drop((zone, params, segments));
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn health(app: App) -> Answer<Value> {
    forward::leader(&app.engine)?;
    auth::check_set_up(&app.engine.zone())?;
    Ok(json(&serde_json::json!({"status": {"code": "up"}})))
}

async fn no_such_route(method: Method, uri: Uri) -> ApiError {
    ApiError::not_found(format!("there is no route {method} {}", abridged(uri.path())))
}

async fn wrong_method(method: Method) -> ApiError {
    let message = format!("Method '{}' is not supported", abridged(method.as_str()));
    ApiError::new(api::ErrorCode::MethodNotAllowed, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_and_parameter_is_described_and_no_two_types_have_one_name() {
        let document = openapi::document(all());
        for Route { method, path, contract, .. } in all() {
            assert_eq!(contract.segments.len(), path.matches('{').count(), "{method} {path}");
            let operation = &document["paths"][path][method.as_str().to_lowercase()];
            assert_ne!(operation["summary"], "", "{method} {path}");
            for parameter in operation["parameters"].as_array().unwrap() {
                assert_ne!(parameter["description"], "", "{} of {path}", parameter["name"]);
            }
        }
        let names = document["components"]["schemas"].as_object().unwrap();
        let is_numbered = |name: &&String| name.strip_suffix('2').is_some_and(|stem| names.contains_key(stem));
        assert_eq!(names.keys().find(is_numbered), None);
    }
}
