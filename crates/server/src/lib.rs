//! A zone's HTTP routes, and the translation between the wire and the model.
//!
//! A handler reads a snapshot, or hands a rule to the engine. It never decides anything itself.

mod auth;
mod flags_v1;
mod http;
mod import;
mod nodes_v2;
mod orchestrator_v1;
mod translate;
mod vault;
mod zone_v1;

use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Router, ServiceExt};
use engine::{Engine, EngineError};
use rules::filter::Filter;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tower_http::normalize_path::NormalizePathLayer;
use zone::{Node, Zone};

pub use self::auth::{admit_local_agents, is_known_token, take_charge};
pub use self::import::{ListError, read_node_list};
pub use self::translate::{flag_data, host_facts};
pub use self::vault::Vault;

const HEALTH: &str = "/state/v1/health";

/// How long requests that are under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// What every handler can reach.
#[derive(Clone)]
struct App {
    engine: Engine,
    vault: Vault,
    /// It turns true when the server begins to stop, which ends the answers that would never end.
    stopping: watch::Receiver<bool>,
}

/// Serves a zone until `stop` is done, and then until the requests that are under way are, within reason.
pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    vault: Vault,
    stop: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let (begin_stopping, mut stopping) = watch::channel(false);
    let app = App { engine, vault, stopping: stopping.clone() };
    let routes = Router::new()
        .route(HEALTH, get(async || http::json(&serde_json::json!({"status": {"code": "up"}}))))
        .merge(nodes_v2::routes())
        .merge(zone_v1::routes())
        .merge(flags_v1::routes().method_not_allowed_fallback(http::wrong_method))
        .merge(orchestrator_v1::routes().method_not_allowed_fallback(http::wrong_method))
        .fallback(http::no_such_route)
        .method_not_allowed_fallback(http::no_such_route)
        .with_state(app.clone());
    // These come before routing, since they change the path and the method that are routed on.
    let service = tower::ServiceBuilder::new()
        .layer(NormalizePathLayer::trim_trailing_slash())
        .layer(axum::middleware::from_fn_with_state(app, http::gate))
        .service(routes);
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let service = ServiceExt::<axum::extract::Request>::into_make_service(service);
    let server = axum::serve(listener, service).with_graceful_shutdown(async move {
        let _ = stopping.changed().await;
    });
    tokio::select! {
        outcome = server.into_future() => outcome,
        () = async {
            stop.await;
            begin_stopping.send_replace(true);
            tokio::time::sleep(GRACE).await;
        } => Ok(()),
    }
}

impl App {
    /// A snapshot and its matching nodes. A filter that may have to scan does so away from the threads that serve.
    async fn select(&self, filter: Filter) -> Result<(Arc<Zone>, Vec<Arc<Node>>), EngineError> {
        let is_narrow = filter.is_narrow();
        let select = move |zone: &Arc<Zone>| (zone.clone(), filter.select(zone));
        if is_narrow { Ok(select(&self.engine.zone())) } else { self.engine.study(select).await }
    }
}
