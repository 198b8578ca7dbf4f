//! Getting a request to one of a zone's servers.
//!
//! A request goes to the server that last answered, and on to the next if that one is away or has no leader. A write has
//! one key through all its attempts, so it is carried out once.

use std::path::Path;
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, ClientBuilder, Method, Request, RequestBuilder, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::error::{CertificateFault, ClientError, lost, root_cause, unintelligible};
use crate::{ErrorBody, HEALTH, IDEMPOTENCY_KEY, LARGEST_BODY};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// This timeout is far above the slowest answer, and the event stream sends a sign of life more often.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

/// A request that is given up leaves an HTTP/2 connection in use, so only a ping finds that one is dead.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// How long the client waits for a zone to elect a leader, which takes some five seconds.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// A server that is slow to answer is asked this often whether it is alive, and has twice as long to say so.
const PROBE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// The server that requests are built for. Each attempt readdresses them.
    first: Url,
    /// The servers' URLs, which differ only in scheme, host and port.
    servers: Vec<Url>,
    /// The position of the server to try first. Clones of the client share it.
    current: watch::Sender<usize>,
    token: Option<HeaderValue>,
}

/// An attempt that failed, and whether another server or another moment might do better.
struct FailedAttempt {
    error: ClientError,
    is_transient: bool,
}

/// A builder that trusts the authorities in a file, or else the system's. The system's are not loaded for a client that
/// speaks no TLS.
pub fn http_client(uses_tls: bool, ca_file: Option<&Path>) -> Result<ClientBuilder, ClientError> {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let Some(file) = ca_file else { return Ok(if uses_tls { builder } else { builder.tls_certs_only([]) }) };
    let unusable = |cause: String| ClientError::Authority { file: file.display().to_string(), cause };
    let pem = std::fs::read(file).map_err(|error| unusable(error.to_string()))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
    Ok(builder.tls_certs_only(certificates.ok_or_else(|| unusable("it has none".into()))?))
}

impl Client {
    /// A client for servers that are given as URLs, or as `host:port`, with commas between.
    pub fn new(servers: &str, ca_file: Option<&Path>) -> Result<Self, ClientError> {
        Self::with_builder(servers, ca_file, |builder| builder)
    }

    /// A client that has all its requests, and those of its clones, on one connection even without TLS.
    pub fn multiplexed(servers: &str) -> Result<Self, ClientError> {
        Self::with_builder(servers, None, ClientBuilder::http2_prior_knowledge)
    }

    fn with_builder(
        servers: &str,
        ca_file: Option<&Path>,
        adjust: fn(ClientBuilder) -> ClientBuilder,
    ) -> Result<Self, ClientError> {
        let invalid = |text: &str| ClientError::Address(types::abridged(text));
        let parse = |text: &str| {
            let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() };
            url.ok().filter(|url: &Url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| invalid(text))
        };
        let all: Vec<Url> =
            servers.split([',', ' ']).filter(|it| !it.is_empty()).map(parse).collect::<Result<_, _>>()?;
        let first = all
            .first()
            .filter(|first| all.iter().all(|it| it.path() == first.path()))
            .ok_or_else(|| invalid(servers))?;
        let builder = http_client(all.iter().any(|url| url.scheme() == "https"), ca_file)?;
        let builder = adjust(builder).connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE_TIMEOUT);
        let builder = builder.http2_keep_alive_interval(PING_INTERVAL);
        match if all.iter().all(is_local) { builder.no_proxy() } else { builder }.build() {
            Ok(http) => {
                Ok(Self { http, first: first.clone(), servers: all, current: watch::Sender::new(0), token: None })
            }
            Err(error) => Err(ClientError::Untrusted {
                server: first.clone(),
                cause: root_cause(&error),
                fault: CertificateFault::Untrusted,
            }),
        }
    }

    pub fn with_token(self, token: &str) -> Result<Self, ClientError> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| ClientError::Token)?;
        value.set_sensitive(true);
        Ok(Self { token: Some(value), ..self })
    }

    /// Whether the servers are on this machine.
    pub fn is_local(&self) -> bool {
        self.servers.iter().all(is_local)
    }

    /// The address of a server, if any name resolves. The lookup blocks.
    pub fn address(&self) -> Option<std::net::SocketAddr> {
        self.servers.iter().find_map(|server| server.socket_addrs(|| None).ok()?.into_iter().next())
    }

    pub(super) fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.http.request(method, below(&self.first, &[&["zone", "v1"], segments].concat()))
    }

    pub(super) fn with_body(
        &self,
        request: RequestBuilder,
        body: &impl Serialize,
    ) -> Result<RequestBuilder, ClientError> {
        let json = serde_json::to_vec(body).map_err(|error| unintelligible(&self.first, &error))?;
        if json.len() > LARGEST_BODY {
            return Err(ClientError::TooLarge { megabytes: json.len().div_ceil(1 << 20) });
        }
        Ok(request.header(CONTENT_TYPE, "application/json").body(json))
    }

    pub(super) async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        read(self.send(request).await?).await
    }

    /// Sends a write that is idempotent by nature, and so needs no key.
    pub(super) async fn call_without_key<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T, ClientError> {
        read(self.deliver(request, true).await?).await
    }

    /// Sends a request that the server holds on purpose. The request is given up when another call finds its server to
    /// be away.
    pub(super) async fn poll<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Option<T>, ClientError> {
        let response = self.deliver(request, false).await?;
        if response.status() == StatusCode::NO_CONTENT { Ok(None) } else { read(response).await.map(Some) }
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| unintelligible(&self.first, &error))?;
        self.deliver(request.header(IDEMPOTENCY_KEY, hex::encode(key)), true).await
    }

    async fn deliver(&self, request: RequestBuilder, probes: bool) -> Result<Response, ClientError> {
        let mut request = request.build().map_err(|error| unintelligible(&self.first, &error))?;
        request.headers_mut().extend(self.token.clone().map(|token| (AUTHORIZATION, token)));
        let is_write = request.method() != Method::GET && request.headers().contains_key(IDEMPOTENCY_KEY);
        let leaves_doubt = |error: &ClientError| is_write && error.is_in_doubt();
        let began = Instant::now();
        let mut best_error = None;
        let mut silent = None;
        loop {
            // The client gives up after a pass in which no server even takes a connection.
            let start = *self.current.borrow();
            let mut is_anyone_there = false;
            for (position, server) in self.servers.iter().enumerate().cycle().skip(start).take(self.servers.len()) {
                // Waiting for the silent server once more would take longer than the others need to replace it.
                if silent == Some(position) && began.elapsed() < ELECTION_TIMEOUT / 2 {
                    is_anyone_there = true;
                    continue;
                }
                let FailedAttempt { error, is_transient } = match self.attempt(&request, server, position, probes).await
                {
                    Ok(response) => return Ok(response),
                    Err(failure) => failure,
                };
                if !is_transient {
                    return Err(error);
                }
                let next = if position + 1 < self.servers.len() { position + 1 } else { 0 };
                self.current
                    .send_if_modified(|current| *current == position && std::mem::replace(current, next) != next);
                // A server's own words say more than a connection that failed.
                let is_refusal = matches!(error, ClientError::Refused(_));
                let is_silent = self.servers.len() > 1 && matches!(error, ClientError::Interrupted { .. });
                is_anyone_there = is_anyone_there || is_refusal || is_silent;
                silent = is_silent.then_some(position).or(silent);
                let says_more = is_refusal || matches!(best_error, None | Some(ClientError::Unreachable { .. }));
                // That this attempt changed nothing says nothing of an earlier one.
                if leaves_doubt(&error) || says_more && !best_error.as_ref().is_some_and(leaves_doubt) {
                    best_error = Some(error);
                }
            }
            if let Some(error) = best_error.take_if(|_| !is_anyone_there || began.elapsed() > ELECTION_TIMEOUT) {
                return Err(error);
            }
            tokio::time::sleep(RETRY_INTERVAL.mul_f64(0.5 + fastrand::f64())).await;
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        server: &Url,
        position: usize,
        probes: bool,
    ) -> Result<Response, FailedAttempt> {
        let lasting = |error| FailedAttempt { error, is_transient: false };
        let mut request =
            request.try_clone().ok_or_else(|| lasting(unintelligible(server, &"it cannot be repeated")))?;
        let mut url = server.clone();
        url.set_path(request.url().path());
        url.set_query(request.url().query());
        *request.url_mut() = url;
        let response = tokio::select! {
            response = self.http.execute(request) => response.map_err(|error| lost(server, &error)),
            () = self.seems_gone(server, position, probes), if self.servers.len() > 1 => {
                Err(ClientError::Interrupted { server: server.clone(), cause: "it does not answer".into() })
            }
        };
        let response = response.map_err(|error| FailedAttempt { error, is_transient: true })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let is_transient = status == StatusCode::SERVICE_UNAVAILABLE && response.headers().contains_key(RETRY_AFTER);
        Err(match response.json::<ErrorBody>().await {
            Ok(body) => FailedAttempt { error: body.into(), is_transient },
            // A proxy may speak for a server that is away.
            Err(_) => FailedAttempt { error: unintelligible(server, &status), is_transient: status.is_server_error() },
        })
    }

    /// A server that is frozen or cut off keeps its connections, so only its silence tells.
    async fn seems_gone(&self, server: &Url, position: usize, probes: bool) {
        if !probes {
            let mut current = self.current.subscribe();
            return drop(current.wait_for(|&current| current != position).await);
        }
        let health = below(server, &Vec::from_iter(HEALTH.split('/').skip(1)));
        loop {
            tokio::time::sleep(PROBE).await;
            if self.http.get(health.clone()).timeout(2 * PROBE).send().await.is_err() {
                return;
            }
        }
    }
}

fn below(server: &Url, segments: &[&str]) -> Url {
    let mut url = server.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T, ClientError> {
    let url = response.url().clone();
    let body = response.bytes().await.map_err(|error| lost(&url, &error))?;
    serde_json::from_slice(&body).map_err(|error| unintelligible(&url, &error))
}

fn is_local(server: &Url) -> bool {
    let host = server.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
