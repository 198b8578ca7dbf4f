//! A zone's HTTP routes, and the translation between the wire and the model.
//!
//! A handler reads a snapshot, or hands a rule to the engine. It never decides anything itself.

mod access;
mod app;
mod auth;
mod certificates;
mod console;
mod dns;
mod error;
mod forward;
mod http;
mod limits;
mod metrics;
mod openapi;
mod route;
mod router;
mod sent_assignments;
mod tls;
mod translate;
mod vault;
mod vespa;
mod zone_v1;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use axum::ServiceExt;
use axum_server::tls_rustls::RustlsAcceptor;
use engine::Engine;
use hyper_util::rt::TokioTimer;
use tokio::sync::watch;
use tower_http::normalize_path::NormalizePathLayer;

use self::app::App;
pub use self::auth::{admit_local_agents, hash as token_hash, set_up_zone, token_name};
pub use self::dns::DnsSockets;
use self::limits::{ConnectionLimiter, LONGEST_SILENCE};
pub use self::router::routes;
pub use self::tls::{Tls, TlsFiles};
pub use self::translate::{document, flag_data, host_facts};
pub use self::vault::Vault;
pub use self::vespa::{ListError, read_node_list};

/// How long requests that are under way get to finish when the server stops.
const GRACE: Duration = Duration::from_secs(5);

/// A connection that has not brought a request within this time is closed.
const FIRST_REQUEST: Duration = Duration::from_secs(10);

const LARGEST_HEAD: usize = 128 << 10;

/// The requests that one HTTP/2 connection may have open.
const STREAMS: u32 = 256;

/// How a server listens for callers, and how it reaches the other servers.
pub struct ListenerSetup {
    pub listener: TcpListener,
    pub tls: Option<Tls>,
    /// Whether callers use TLS, be it ended here or at a proxy.
    pub is_secure: bool,
    /// Where the other servers reach this one.
    pub url: String,
    /// The authorities that sign the other servers' certificates, unless they are the system's.
    pub ca_file: Option<PathBuf>,
    /// The certificate that this server shows to ZooKeeper.
    pub zookeeper_certificate: Option<PathBuf>,
}

/// Serves a zone until `stop` is done, and then until the requests that are under way are, within reason.
pub async fn serve(
    setup: ListenerSetup,
    engine: Engine,
    vault: Vault,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    let ListenerSetup { listener, tls, is_secure, url, ca_file, zookeeper_certificate } = setup;
    let (begin_stopping, stopping) = watch::channel(false);
    let peers = api::http_client(engine.is_shared() && url.starts_with("https"), ca_file.as_deref())
        .map_err(io::Error::other)?;
    let peers = peers.no_proxy().connect_timeout(forward::CONNECT_TIMEOUT).build().map_err(io::Error::other)?;
    let requests = metrics::request_meter().map_err(io::Error::other)?;
    let limiter = ConnectionLimiter::new(engine.is_shared(), is_secure && tls.is_none(), tls.is_none());
    let limits = limits::Limits::new();
    let sent_assignments = sent_assignments::SentAssignments::default();
    let expiries = certificates::Expiries::default();
    tls.iter().for_each(|tls| tls.note_expiry(&expiries));
    let app = App::new(app::Parts {
        engine,
        vault,
        peers,
        url,
        is_secure,
        requests,
        stopping,
        limits,
        sent_assignments,
        expiries,
    });
    let router = router::router(&app).with_state(app.clone());
    // These layers come before routing, since they change the path and the method that are routed on.
    let service = tower::ServiceBuilder::new()
        .map_request(|request: axum::http::Request<_>| request.map(axum::body::Body::new))
        .layer(NormalizePathLayer::trim_trailing_slash())
        .layer(axum::middleware::from_fn_with_state(app.clone(), router::screen))
        .service(router);
    let service = ServiceExt::<axum::http::Request<_>>::into_make_service(service);
    let handle = axum_server::Handle::new();
    let mut server = axum_server::from_tcp(listener)?.handle(handle.clone()).first_request_timeout(FIRST_REQUEST);
    let protocols = server.http_builder();
    protocols.http1().timer(TokioTimer::new()).header_read_timeout(LONGEST_SILENCE).max_buf_size(LARGEST_HEAD);
    protocols.http2().max_concurrent_streams(STREAMS).max_header_list_size(LARGEST_HEAD as u32);
    let serving = async {
        let Some(tls) = tls else { return server.acceptor(limiter).serve(service).await };
        let acceptor = RustlsAcceptor::new(tls.config.clone()).acceptor(limiter);
        tokio::select! {
            outcome = server.acceptor(acceptor).serve(service) => outcome,
            outcome = tls.keep_current(&app.expiries) => outcome,
        }
    };
    tokio::select! {
        outcome = serving => outcome,
        () = certificates::announce(&app.expiries, &app.engine, &app.url, zookeeper_certificate) => Ok(()),
        () = async {
            stop.await;
            begin_stopping.send_replace(true);
            handle.graceful_shutdown(None);
            tokio::time::sleep(GRACE).await;
        } => Ok(()),
    }
}
