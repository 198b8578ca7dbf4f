//! A typed client.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use terms::{ApplicationId, FlagId, Hostname, MachineId, Slug};

use crate::flags_v1::{Definition, FlagData, Flags};
use crate::nodes_v2::Message;
use crate::zone_v1::{
    Applications, Assignment, Bulletin, Check, Deployment, Document, Enrolment, Event, Explanation, Hosts, Inventory,
    Jobs, NewSecret, NewToken, Nodes, Operation, Outcome, Receipt, Secrets, Status, Strays,
};
use crate::{ErrorBody, LARGEST_BODY};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Far above the slowest answer, and the event stream sends a sign of life more often.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] ErrorBody),
    #[error("'{0}' is not the address of a server; write it like http://127.0.0.1:4080")]
    Address(String),
    #[error("the token has characters that no token has; check NODEREPO_TOKEN")]
    Token,
    #[error("cannot reach a server at {server}: {cause}; start one with `noderepo serve`, or name it with --server")]
    Unreachable { server: Url, cause: String },
    #[error(
        "lost contact with {server}: {cause}; a change may or may not have been made, and is safe to ask for again"
    )]
    Interrupted { server: Url, cause: String },
    #[error("what answers at {server} is not a noderepo that this one understands ({cause}); check --server")]
    Unintelligible { server: Url, cause: String },
    #[error("the request would be {megabytes} MB, and the most is {} MB; split the file", LARGEST_BODY >> 20)]
    TooLarge { megabytes: usize },
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// For the zone's events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The managed clusters whose data a deployment or removal may give up, with commas between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub give_up_data: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    server: Url,
}

impl Client {
    /// A client for a server given as a URL, or as `host:port`.
    pub fn new(server: &str) -> Result<Self, ClientError> {
        let url = if server.contains("://") { server.parse() } else { format!("http://{server}").parse() };
        let url: Option<Url> = url.ok().filter(|url: &Url| url.scheme() == "http");
        Self::build(url.ok_or_else(|| ClientError::Address(terms::abridged(server)))?, HeaderMap::new())
    }

    pub fn with_token(self, token: &str) -> Result<Self, ClientError> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| ClientError::Token)?;
        value.set_sensitive(true);
        Self::build(self.server, HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }

    fn build(server: Url, headers: HeaderMap) -> Result<Self, ClientError> {
        let builder = reqwest::Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE_TIMEOUT);
        match if is_local(&server) { builder.no_proxy() } else { builder }.build() {
            Ok(http) => Ok(Self { http, server }),
            Err(error) => Err(ClientError::Unreachable { server, cause: root_cause(&error) }),
        }
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        is_local(&self.server)
    }

    /// Where the server is, if its name resolves. It blocks.
    pub fn address(&self) -> Option<std::net::SocketAddr> {
        self.server.socket_addrs(|| None).ok()?.into_iter().next()
    }

    pub async fn status(&self) -> Result<Status, ClientError> {
        self.call(self.request(Method::GET, &["status"])).await
    }

    pub async fn check(&self) -> Result<Check, ClientError> {
        self.call(self.request(Method::GET, &["check"])).await
    }

    pub async fn hosts(&self, filter: &[(&str, String)]) -> Result<Hosts, ClientError> {
        self.call(self.request(Method::GET, &["hosts"]).query(filter)).await
    }

    pub async fn nodes(&self, filter: &[(&str, String)]) -> Result<Nodes, ClientError> {
        self.call(self.request(Method::GET, &["nodes"]).query(filter)).await
    }

    pub async fn applications(&self) -> Result<Applications, ClientError> {
        self.call(self.request(Method::GET, &["application"])).await
    }

    pub async fn application(&self, id: &ApplicationId) -> Result<Deployment, ClientError> {
        self.call(self.request(Method::GET, &["application", id.as_str()])).await
    }

    pub async fn add_hosts(&self, inventory: &Inventory, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(self.with_body(self.request(Method::POST, &["hosts"]).query(options), inventory)?).await
    }

    pub async fn deploy(
        &self,
        id: &ApplicationId,
        document: &Document,
        options: &WriteOptions,
    ) -> Result<Deployment, ClientError> {
        self.call(self.with_body(self.request(Method::PUT, &["application", id.as_str()]).query(options), document)?)
            .await
    }

    pub async fn remove(&self, id: &ApplicationId, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(self.request(Method::DELETE, &["application", id.as_str()]).query(options)).await
    }

    /// `verb` is `retire`, `unretire`, `deprovision`, `fail` or `park`.
    pub async fn operate(
        &self,
        verb: &str,
        operation: &Operation,
        options: &WriteOptions,
    ) -> Result<Outcome, ClientError> {
        self.call(self.with_body(self.request(Method::POST, &[verb]).query(options), operation)?).await
    }

    pub async fn set_paused(&self, paused: bool, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(self.request(Method::POST, &[if paused { "pause" } else { "resume" }]).query(options)).await
    }

    pub async fn explain(&self, name: &str) -> Result<Explanation, ClientError> {
        self.call(self.request(Method::GET, &["explain", name])).await
    }

    pub async fn enrol(&self, host: &Hostname, enrolment: &Enrolment) -> Result<Outcome, ClientError> {
        self.call(self.with_body(self.request(Method::POST, &["agent", host.as_str(), "enrol"]), enrolment)?).await
    }

    /// It waits a while for one whose digest is not `seen`.
    pub async fn assignment(&self, host: &Hostname, seen: &str) -> Result<Assignment, ClientError> {
        self.call(self.request(Method::GET, &["agent", host.as_str()]).query(&[("seen", seen)])).await
    }

    pub async fn tell(&self, host: &Hostname, bulletin: &Bulletin) -> Result<Receipt, ClientError> {
        self.call(self.with_body(self.request(Method::POST, &["agent", host.as_str()]), bulletin)?).await
    }

    /// Makes a token with which agents can enrol.
    pub async fn create_token(&self, name: &Slug, options: &WriteOptions) -> Result<NewToken, ClientError> {
        self.call(self.request(Method::POST, &["tokens", name.as_str()]).query(options).query(&[("role", "enrol")]))
            .await
    }

    pub async fn revoke_token(&self, name: &Slug, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(self.request(Method::DELETE, &["tokens", name.as_str()]).query(options)).await
    }

    pub async fn secrets(&self) -> Result<Secrets, ClientError> {
        self.call(self.request(Method::GET, &["secrets"])).await
    }

    /// With none, it is removed.
    pub async fn set_secret(
        &self,
        (application, name): (&ApplicationId, &Slug),
        secret: Option<&NewSecret>,
        options: &WriteOptions,
    ) -> Result<Outcome, ClientError> {
        let method = if secret.is_some() { Method::PUT } else { Method::DELETE };
        let request = self.request(method, &["secrets", application.as_str(), name.as_str()]).query(options);
        self.call(self.with_body(request, &secret)?).await
    }

    pub async fn restart(&self, filter: &[(&str, String)], options: &WriteOptions) -> Result<Message, ClientError> {
        self.call(self.route(Method::POST, &["nodes", "v2", "command", "restart"]).query(filter).query(options)).await
    }

    pub async fn strays(&self) -> Result<Strays, ClientError> {
        self.call(self.request(Method::GET, &["machines"])).await
    }

    /// `verb` is `adopt` or `release`.
    pub async fn settle_stray(
        &self,
        verb: &str,
        id: &MachineId,
        options: &WriteOptions,
    ) -> Result<Outcome, ClientError> {
        self.call(self.request(Method::POST, &["machines", id.as_str(), verb]).query(options)).await
    }

    pub async fn jobs(&self) -> Result<Jobs, ClientError> {
        self.call(self.request(Method::GET, &["jobs"])).await
    }

    pub async fn run_job(&self, name: &str, options: &WriteOptions) -> Result<Message, ClientError> {
        self.call(self.route(Method::POST, &["nodes", "v2", "maintenance", "run", name]).query(options)).await
    }

    pub async fn defined_flags(&self) -> Result<BTreeMap<FlagId, Definition>, ClientError> {
        self.call(self.route(Method::GET, &["flags", "v1", "defined"])).await
    }

    pub async fn flags(&self) -> Result<Flags, ClientError> {
        self.call(self.route(Method::GET, &["flags", "v1", "data"]).query(&[("recursive", true)])).await
    }

    /// Replaces a flag's data, or with none deletes it.
    pub async fn set_flag(
        &self,
        id: &FlagId,
        data: Option<&FlagData>,
        force: bool,
        options: &WriteOptions,
    ) -> Result<(), ClientError> {
        let method = if data.is_some() { Method::PUT } else { Method::DELETE };
        let request =
            self.route(method, &["flags", "v1", "data", id.as_str()]).query(options).query(&[("force", force)]);
        self.send(self.with_body(request, &data)?).await.map(drop)
    }

    /// The events after a revision. Unless it is to `follow`, the stream ends with the latest.
    pub async fn events(&self, since: u64, follow: bool) -> Result<EventStream, ClientError> {
        let request = self.request(Method::GET, &["events"]).query(&[("since", since)]).query(&[("follow", follow)]);
        Ok(EventStream { response: self.send(request).await?, unread: Vec::new(), client: self.clone() })
    }

    fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.route(method, &[&["zone", "v1"], segments].concat())
    }

    fn route(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self.http.request(method, url)
    }

    fn with_body(&self, request: RequestBuilder, body: &impl Serialize) -> Result<RequestBuilder, ClientError> {
        let json = serde_json::to_vec(body).map_err(|error| self.unintelligible(&error))?;
        if json.len() > LARGEST_BODY {
            return Err(ClientError::TooLarge { megabytes: json.len().div_ceil(1 << 20) });
        }
        Ok(request.header(CONTENT_TYPE, "application/json").body(json))
    }

    async fn call<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let body = self.send(request).await?.bytes().await.map_err(|error| self.lost(&error))?;
        serde_json::from_slice(&body).map_err(|error| self.unintelligible(&error))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        let response = request.send().await.map_err(|error| self.lost(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let refusal = response.json::<ErrorBody>().await;
        Err(refusal.map_or_else(|_| self.unintelligible(&status), ClientError::Refused))
    }

    fn lost(&self, error: &reqwest::Error) -> ClientError {
        let (server, cause) = (self.server.clone(), root_cause(error));
        if error.is_connect() {
            ClientError::Unreachable { server, cause }
        } else {
            ClientError::Interrupted { server, cause }
        }
    }

    fn unintelligible(&self, cause: &impl ToString) -> ClientError {
        ClientError::Unintelligible { server: self.server.clone(), cause: cause.to_string() }
    }
}

fn is_local(server: &Url) -> bool {
    let host = server.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

pub struct EventStream {
    client: Client,
    response: Response,
    unread: Vec<u8>,
}

impl EventStream {
    /// The next event, until the server ends the stream.
    pub async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread.iter().skip(searched).position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=searched + end).collect();
                searched = 0;
                // The server sends each event, and the error that ends a stream, as one line of data.
                if let Some(json) = line.strip_prefix(b"data:") {
                    return serde_json::from_slice(json).map(Some).map_err(|error| {
                        serde_json::from_slice(json)
                            .map_or_else(|_| self.client.unintelligible(&error), ClientError::Refused)
                    });
                }
                continue;
            }
            searched = self.unread.len();
            match self.response.chunk().await.map_err(|error| self.client.lost(&error))? {
                Some(chunk) => self.unread.extend(chunk),
                None => return Ok(None),
            }
        }
    }
}
