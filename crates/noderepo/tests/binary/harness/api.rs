//! Calling a server over HTTP.

use std::io::{BufRead, BufReader, Lines};
use std::time::Instant;

use reqwest::blocking::{Client, RequestBuilder, Response};
use serde_json::{Value, json};

use super::{PATIENCE, number, text};

#[derive(Clone)]
pub(crate) struct Api {
    client: Client,
    pub(crate) address: String,
    token: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) body: Value,
}

/// An open stream of server-sent events.
pub(crate) struct Events(Lines<BufReader<Response>>);

impl Api {
    pub(crate) fn new(address: &str, token: Option<String>) -> Self {
        Self {
            client: Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap(),
            address: address.into(),
            token,
        }
    }

    /// The same server over TLS, with a certificate that this authority has signed.
    pub(crate) fn over_tls(&self, authority: &[u8]) -> Self {
        let authority = reqwest::Certificate::from_pem(authority).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([authority]).timeout(PATIENCE).build().unwrap();
        Self { client, address: format!("https://{}", self.address), ..self.clone() }
    }

    pub(crate) fn with_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(String::from), ..self.clone() }
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let scheme = if self.address.starts_with("https://") { "" } else { "http://" };
        let request = self.client.request(method.parse().unwrap(), format!("{scheme}{}{path}", self.address));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    /// The answer, if the server lived to give all of it. A body of `null` is not sent.
    pub(crate) fn try_call(&self, method: &str, path: &str, body: &Value) -> reqwest::Result<Answer> {
        let request = self.request(method, path);
        Answer::to(if body.is_null() { request } else { request.json(body) })
    }

    pub(crate) fn call(&self, method: &str, path: &str, body: &Value) -> Answer {
        self.try_call(method, path, body).unwrap()
    }

    pub(crate) fn send_bytes(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        Answer::to(self.request(method, path).body(body.into())).unwrap()
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.call("GET", path, &Value::Null)
    }

    pub(crate) fn put(&self, path: &str, body: &Value) -> Answer {
        self.call("PUT", path, body)
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Answer {
        self.call("POST", path, body)
    }

    pub(crate) fn patch_node(&self, hostname: &str, fields: &Value) -> Answer {
        self.call("PATCH", &format!("/nodes/v2/node/{hostname}"), fields)
    }

    pub(crate) fn node(&self, hostname: &str) -> Value {
        self.get(&format!("/nodes/v2/node/{hostname}")).ok()
    }

    /// The addresses of an application's nodes, by index.
    pub(crate) fn addresses(&self, id: &str) -> Vec<String> {
        let nodes = self.get(&format!("/zone/v1/application/{id}")).ok()["nodes"].take();
        super::items(&nodes).iter().map(|node| super::text(&node["addresses"][0]).into()).collect()
    }

    /// An application's nodes that are in this state, by index.
    pub(crate) fn nodes_in(&self, id: &str, state: &str) -> Vec<Value> {
        let nodes = self.get(&format!("/zone/v1/nodes?application={id}&state={state}")).ok();
        let mut nodes = super::items(&nodes["nodes"]).to_vec();
        nodes.sort_by_key(|node| number(&node["index"]));
        nodes
    }

    /// Says whether the gate would let a node stop, without suspending it.
    pub(crate) fn may_stop(&self, node: &Value) -> bool {
        let path = format!("/orchestrator/v1/hosts/{}/suspended?dry_run=true", text(&node["hostname"]));
        self.put(&path, &Value::Null).status == 200
    }

    /// Runs one pass of every job.
    pub(crate) fn run_jobs(&self) {
        for job in super::each(&self.get("/zone/v1/jobs").ok()["jobs"], "name") {
            self.post(&format!("/nodes/v2/maintenance/run/{job}"), &Value::Null).ok();
        }
    }

    pub(crate) fn status(&self) -> Value {
        self.get("/zone/v1/status").ok()
    }

    pub(crate) fn revision(&self) -> u64 {
        number(&self.status()["revision"])
    }

    /// Every node in full, without its URL, so that two servers' lists can be compared.
    pub(crate) fn all_nodes(&self) -> Value {
        let mut nodes = self.get("/nodes/v2/node/?recursive=true&includeDeprovisioned=true").ok()["nodes"].take();
        nodes.as_array_mut().unwrap().iter_mut().for_each(|node| node["url"] = Value::Null);
        nodes
    }

    #[track_caller]
    pub(crate) fn assert_sound(&self) {
        assert_eq!(self.get("/zone/v1/check").ok(), json!({"violations": []}));
    }

    #[track_caller]
    pub(crate) fn events(&self, query: &str) -> Events {
        Events::of(self.request("GET", &format!("/zone/v1/events?{query}")))
    }

    /// The stream that a browser gets as it reconnects.
    #[track_caller]
    pub(crate) fn resumed_events(&self, query: &str, last_seen: u64) -> Events {
        Events::of(self.request("GET", &format!("/zone/v1/events?{query}")).header("Last-Event-ID", last_seen))
    }
}

impl Answer {
    fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        assert_eq!(response.headers()["content-type"], "application/json", "{response:?}");
        let status = response.status().as_u16();
        let body = response.text()?;
        Ok(Self { status, body: serde_json::from_str(&body).unwrap_or_else(|error| panic!("{error}: {body}")) })
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// The message of a refusal with this status and code.
    #[track_caller]
    pub(crate) fn refused(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.body["error-code"].as_str()), (status, Some(code)), "{}", self.body);
        text(&self.body["message"]).into()
    }
}

impl Events {
    #[track_caller]
    fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response).lines())
    }

    /// The revisions of all the events, up to the stream's end.
    pub(crate) fn revisions(self) -> Vec<u64> {
        self.map(|event| number(&event["revision"])).collect()
    }
}

impl Iterator for Events {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let deadline = Instant::now() + PATIENCE;
        let mut id = Value::Null;
        let mut event = None::<Value>;
        loop {
            assert!(Instant::now() < deadline, "gave up waiting for an event");
            match self.0.next()?.unwrap().split_once(':') {
                Some(("id", value)) => id = serde_json::from_str(value).unwrap(),
                Some(("data", value)) => event = serde_json::from_str(value).unwrap(),
                None if event.is_some() => return event.inspect(|event| assert_eq!(id, event["revision"], "{event}")),
                _ => {}
            }
        }
    }
}
