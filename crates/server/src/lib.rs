//! A zone's HTTP routes, and the translation between the wire and the model.
//!
//! A handler reads a snapshot, or hands a rule to the engine. It never decides anything itself.

mod access;
mod auth;
mod flags_v1;
mod forward;
mod http;
mod import;
mod load_balancers_v1;
mod metrics;
mod nodes_v2;
mod orchestrator_v1;
mod routes;
mod tls;
mod translate;
mod vault;
mod zone_v1;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::ServiceExt;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::RustlsAcceptor;
use engine::{Engine, EngineError};
use rules::filter::Filter;
use tokio::sync::watch;
use tower_http::normalize_path::NormalizePathLayer;
use zone::{Node, Zone};

pub use self::auth::{admit_local_agents, take_charge, token_name};
pub use self::import::{ListError, read_node_list};
pub use self::routes::routes;
pub use self::tls::{Tls, TlsFiles};
pub use self::translate::{document, flag_data, host_facts};
pub use self::vault::Vault;

/// How long requests that are under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// How a server meets its callers, and the other servers.
pub struct Front {
    pub listener: TcpListener,
    pub tls: Option<Tls>,
    /// Callers use TLS, whether that ends here or at a proxy.
    pub is_secure: bool,
    /// Where the other servers reach this one.
    pub url: String,
    /// The authorities that sign the other servers' certificates, unless they are the system's.
    pub ca_file: Option<PathBuf>,
}

/// What every handler can reach.
#[derive(Clone)]
struct App {
    engine: Engine,
    vault: Vault,
    peers: reqwest::Client,
    url: Arc<str>,
    is_secure: bool,
    requests: prometheus::HistogramVec,
    /// It turns true when the server begins to stop, which ends the answers that would never end.
    stopping: watch::Receiver<bool>,
}

/// Serves a zone until `stop` is done, and then until the requests that are under way are, within reason.
pub async fn serve(front: Front, engine: Engine, vault: Vault, stop: impl Future<Output = ()>) -> io::Result<()> {
    let Front { listener, tls, is_secure, url, ca_file } = front;
    let (begin_stopping, stopping) = watch::channel(false);
    let peers = api::http_client(engine.is_shared() && url.starts_with("https"), ca_file.as_deref())
        .map_err(io::Error::other)?;
    let peers = peers.no_proxy().connect_timeout(forward::CONNECT_TIMEOUT).build().map_err(io::Error::other)?;
    let requests = metrics::request_meter().map_err(io::Error::other)?;
    let app = App { engine, vault, peers, url: url.into(), is_secure, requests, stopping };
    let router = routes::router(&app).with_state(app.clone());
    // These come before routing, since they change the path and the method that are routed on.
    let service = tower::ServiceBuilder::new()
        .map_request(|request: axum::http::Request<_>| request.map(axum::body::Body::new))
        .layer(NormalizePathLayer::trim_trailing_slash())
        .layer(axum::middleware::from_fn_with_state(app, http::gate))
        .service(router);
    let service = ServiceExt::<axum::http::Request<_>>::into_make_service(service);
    let handle = axum_server::Handle::new();
    let server = axum_server::from_tcp(listener)?.handle(handle.clone());
    let serving = async {
        let Some(tls) = tls else { return server.acceptor(NoDelayAcceptor).serve(service).await };
        let acceptor = RustlsAcceptor::new(tls.config.clone()).acceptor(NoDelayAcceptor);
        tokio::select! {
            outcome = server.acceptor(acceptor).serve(service) => outcome,
            () = tls.keep_current() => Ok(()),
        }
    };
    tokio::select! {
        outcome = serving => outcome,
        () = async {
            stop.await;
            begin_stopping.send_replace(true);
            handle.graceful_shutdown(None);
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
