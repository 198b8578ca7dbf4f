//! The table of routes. A route is nowhere but here, and cannot be added without saying who may call it.

use axum::Router;
use axum::extract::{RawPathParams, Request, State};
use axum::handler::Handler;
use axum::http::Method;
use axum::middleware::{Next, from_fn_with_state};
use axum::routing::{MethodFilter, MethodRouter, on};

use crate::access::{self, Grant};
use crate::http::{self, Answer, Params, Refusal};
use crate::{App, auth, flags_v1, forward, load_balancers_v1, nodes_v2, orchestrator_v1, zone_v1};

pub(crate) struct Route {
    method: Method,
    path: &'static str,
    handler: MethodRouter<App>,
    rules: Rules,
}

#[derive(Clone, Copy)]
struct Rules {
    /// Who may call it besides an admin.
    grants: &'static [Grant],
    needs_leader: bool,
}

macro_rules! methods {
    ($($name:ident: $method:ident),+) => {
        $(pub(crate) fn $name<T: 'static>(path: &'static str, handler: impl Handler<T, App>, grants: &'static [Grant]) -> Route {
            let rules = Rules { grants, needs_leader: Method::$method != Method::GET };
            Route { method: Method::$method, path, handler: on(MethodFilter::$method, handler), rules }
        })+
    };
}

methods!(get: GET, put: PUT, post: POST, patch: PATCH, delete: DELETE);

impl Route {
    /// For a read of what only the leader remembers.
    pub(crate) fn at_the_leader(self) -> Self {
        Self { rules: Rules { needs_leader: true, ..self.rules }, ..self }
    }
}

/// The method and path of every route that needs a token.
pub fn routes() -> Vec<(Method, &'static str)> {
    let all = [
        nodes_v2::routes(),
        load_balancers_v1::routes(),
        zone_v1::routes(),
        flags_v1::routes(),
        orchestrator_v1::routes(),
    ];
    all.into_iter().flatten().map(|route| (route.method, route.path)).collect()
}

pub(crate) fn router(app: &App) -> Router<App> {
    let of = |routes: Vec<Route>| {
        routes.into_iter().fold(Router::new(), |router, Route { path, handler, rules, .. }| {
            router.route(path, handler.route_layer(from_fn_with_state((app.clone(), rules), admit)))
        })
    };
    Router::new()
        .route(api::HEALTH, axum::routing::get(health))
        .merge(of(nodes_v2::routes()))
        .merge(of(zone_v1::routes()))
        .merge(of(load_balancers_v1::routes()).method_not_allowed_fallback(http::wrong_method))
        .merge(of(flags_v1::routes()).method_not_allowed_fallback(http::wrong_method))
        .merge(of(orchestrator_v1::routes()).method_not_allowed_fallback(http::wrong_method))
        .fallback(http::no_such_route)
        .method_not_allowed_fallback(http::no_such_route)
}

/// The caller is judged where the request is served, by a zone that is up to date.
async fn admit(
    State((app, rules)): State<(App, Rules)>,
    segments: Result<RawPathParams, axum::extract::rejection::RawPathParamsRejection>,
    params: Params,
    mut request: Request,
    next: Next,
) -> Answer {
    if rules.needs_leader && !app.engine.is_leading() {
        return forward::to_leader(&app, request).await;
    }
    app.engine.refresh().await?;
    let (zone, segments) = (app.engine.zone(), segments.map_err(|error| Refusal::bad_request(error.body_text()))?);
    let caller = auth::authenticate(&zone, request.headers(), app.engine.now())?;
    access::check(&zone, &caller, rules.grants, &segments, &params)?;
    drop(zone);
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

async fn health(State(app): State<App>) -> Answer {
    forward::leader(&app.engine)?;
    auth::check_set_up(&app.engine.zone())?;
    Ok(http::json(&serde_json::json!({"status": {"code": "up"}})))
}
