//! A typed client.

mod endpoints;
mod events;
mod transport;
mod upkeep;

use std::collections::BTreeMap;

use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use types::{ApplicationId, FlagId, Hostname, IN_DOUBT, MachineId, Slug, Span};

pub use self::events::EventStream;
pub use self::transport::{Client, http_client, root_cause};
use crate::flags_v1::{Definition, FlagData, Flags};
use crate::nodes_v2::Message;
use crate::zone_v1::{
    Applications, Assignment, Check, DataCopies, Deployment, Document, Enrolment, Explanation, Heartbeat,
    HeartbeatResponse, Hosts, Inventory, Jobs, NewSecret, NewToken, Nodes, Operation, Outcome, Poll, Samples, Secrets,
    Status, Strays, TokenRequest, Tokens,
};
use crate::{ErrorBody, LARGEST_BODY};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Refused(#[from] ErrorBody),
    #[error("'{0}' is not the address of a server; write it like http://127.0.0.1:4080, with commas between several")]
    Address(String),
    #[error("cannot read the certificates in {file}: {cause}; name a file in PEM format")]
    Authority { file: String, cause: String },
    #[error("cannot trust {server}: {cause}; {}", fault.remedy())]
    Untrusted { server: Url, cause: String, fault: CertificateFault },
    #[error("the token has characters that no token has; check NODEREPO_TOKEN")]
    Token,
    #[error("cannot reach a server at {server}: {cause}; start one with `noderepo serve`, or name it with --server")]
    Unreachable { server: Url, cause: String },
    #[error("lost contact with {server}: {cause}; a change {IN_DOUBT}, and is safe to ask for again")]
    Interrupted { server: Url, cause: String },
    #[error(
        "what answers at {server} is not a noderepo that this one understands ({cause}); check --server, and whether it needs https://"
    )]
    Unintelligible { server: Url, cause: String },
    #[error("the request would be {megabytes} MB, and the most is {} MB; split the file", LARGEST_BODY >> 20)]
    TooLarge { megabytes: usize },
}

/// Why a server's certificate is refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CertificateFault {
    Expired,
    NotValidYet,
    /// Its name or its authority is wrong.
    Untrusted,
}

impl CertificateFault {
    /// Reads the cause of a failure to connect, which the HTTP client passes on only as text.
    pub fn of(cause: &str) -> Option<Self> {
        let has = |words: [&str; 2]| words.iter().any(|words| cause.contains(words));
        match cause.contains("certificate") {
            true if has(["certificate expired", ": Expired"]) => Some(Self::Expired),
            true if has(["certificate not valid yet", ": NotValidYet"]) => Some(Self::NotValidYet),
            true => Some(Self::Untrusted),
            false => None,
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Expired => {
                "renew the server's certificate in server.tls_cert_file, which needs no restart, or correct this machine's clock"
            }
            Self::NotValidYet => "correct this machine's clock, or wait until the server's certificate is valid",
            Self::Untrusted => {
                "use a name that its certificate has, and give the authority that signed that with --ca-file"
            }
        }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct WriteOptions {
    pub dry_run: bool,
    /// For the zone's events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The clusters whose data a deployment or removal may give up, with commas between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub give_up_data: Option<String>,
}

impl Client {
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

    pub async fn applications(&self, filter: &[(&str, String)]) -> Result<Applications, ClientError> {
        self.call(self.request(Method::GET, &["application"]).query(filter)).await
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

    pub async fn data(&self, application: Option<&ApplicationId>) -> Result<DataCopies, ClientError> {
        self.call(self.request(Method::GET, &["data"]).query(&[("application", application)])).await
    }

    /// `verb` is `retire`, `unretire`, `deprovision`, `fail`, `park`, `recover`, `data/drained` or `data/discard`.
    pub async fn operate(
        &self,
        verb: &str,
        operation: &Operation,
        options: &WriteOptions,
    ) -> Result<Outcome, ClientError> {
        let request = self.request(Method::POST, &Vec::from_iter(verb.split('/'))).query(options);
        self.call(self.with_body(request, operation)?).await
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

    pub async fn assignment(&self, host: &Hostname) -> Result<Assignment, ClientError> {
        self.call(self.request(Method::GET, &["agent", host.as_str()])).await
    }

    /// It waits a while for one that the agent has not seen. That is read as an `Assignment`, or as a part of one.
    pub async fn next_assignment<T: serde::de::DeserializeOwned>(
        &self,
        host: &Hostname,
        poll: &Poll,
    ) -> Result<Option<T>, ClientError> {
        self.poll(self.request(Method::GET, &["agent", host.as_str()]).query(poll)).await
    }

    pub async fn tell(&self, host: &Hostname, heartbeat: &Heartbeat) -> Result<HeartbeatResponse, ClientError> {
        self.call_without_key(self.with_body(self.request(Method::POST, &["agent", host.as_str()]), heartbeat)?).await
    }

    pub async fn push(&self, samples: &Samples) -> Result<Outcome, ClientError> {
        self.call_without_key(self.with_body(self.request(Method::POST, &["samples"]), samples)?).await
    }

    pub async fn revoke_agent(&self, host: &Hostname, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(self.request(Method::DELETE, &["agent", host.as_str(), "enrol"]).query(options)).await
    }

    pub async fn tokens(&self) -> Result<Tokens, ClientError> {
        self.call(self.request(Method::GET, &["tokens"])).await
    }

    pub async fn create_token(
        &self,
        name: &Slug,
        token: &TokenRequest,
        options: &WriteOptions,
    ) -> Result<NewToken, ClientError> {
        self.call(self.request(Method::POST, &["tokens", name.as_str()]).query(options).query(token)).await
    }

    pub async fn expire_token(&self, name: &Slug, after: Span, options: &WriteOptions) -> Result<Outcome, ClientError> {
        self.call(
            self.request(Method::PATCH, &["tokens", name.as_str()]).query(options).query(&[("expires_in", after)]),
        )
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

    /// `verb` is `restart` or `reboot`.
    pub async fn command(
        &self,
        verb: &str,
        filter: &[(&str, String)],
        options: &WriteOptions,
    ) -> Result<Message, ClientError> {
        self.call(self.nodes_v2(Method::POST, &["command", verb]).query(filter).query(options)).await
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
        self.call(self.nodes_v2(Method::POST, &["maintenance", "run", name]).query(options)).await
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
        self.send(request).await.map(EventStream::new)
    }

    /// Hands over the bytes of a backup as they come.
    pub async fn backup<E: From<ClientError>>(&self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut response: Response = self.send(self.request(Method::GET, &["backup"])).await?;
        while let Some(bytes) = response.chunk().await.map_err(|error| transport::lost(response.url(), &error))? {
            take(&bytes)?;
        }
        Ok(())
    }

    fn nodes_v2(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.route(method, &[&["nodes", "v2"], segments].concat())
    }

    fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.route(method, &[&["zone", "v1"], segments].concat())
    }
}
