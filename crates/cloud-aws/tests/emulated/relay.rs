//! A relay that the SDK takes for AWS. The relay records each request, answers from a script if the script has a reply,
//! and otherwise asks moto.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

pub(crate) type Parameters = BTreeMap<String, String>;

#[derive(Clone)]
pub(crate) struct Relay {
    pub(crate) url: String,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    replies: BTreeMap<String, VecDeque<(u16, String)>>,
    requests: Vec<(String, Parameters)>,
    /// The tags and states of the tasks that replace root volumes, which moto lacks.
    tasks: Vec<(String, &'static str)>,
    next_task_states: VecDeque<&'static str>,
}

impl Relay {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), script: Arc::default() };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(relay.clone())).into_future());
        relay
    }

    /// Scripts the reply to the next request for an action.
    pub(crate) fn reply(&self, action: &str, content: &str) {
        self.push(action, 200, response(action, content));
    }

    /// Scripts an EC2 error for the next `times` requests for an action.
    pub(crate) fn refuse(&self, action: &str, times: usize, status: u16, code: &str) {
        let body = format!(
            "<Response><Errors><Error><Code>{code}</Code><Message>scripted</Message></Error></Errors></Response>"
        );
        (0..times).for_each(|_| self.push(action, status, body.clone()));
    }

    pub(crate) fn push(&self, action: &str, status: u16, body: String) {
        self.script.lock().unwrap().replies.entry(action.into()).or_default().push_back((status, body));
    }

    pub(crate) fn leave_next_tasks(&self, states: &[&'static str]) {
        self.script.lock().unwrap().next_task_states.extend(states);
    }

    pub(crate) fn finish_tasks(&self) {
        self.script
            .lock()
            .unwrap()
            .tasks
            .iter_mut()
            .filter(|it| it.1 == "in-progress")
            .for_each(|it| it.1 = "succeeded");
    }

    pub(crate) fn requests(&self, action: &str) -> Vec<Parameters> {
        let script = self.script.lock().unwrap();
        script.requests.iter().filter(|(name, _)| name == action).map(|(_, parameters)| parameters.clone()).collect()
    }
}

impl Script {
    fn answer(&mut self, action: &str, parameters: Parameters) -> Option<(u16, String)> {
        self.requests.push((action.into(), parameters.clone()));
        let item = |(token, state): &(String, &str)| {
            let tags = format!("<tagSet><item><key>noderepo:token</key><value>{token}</value></item></tagSet>");
            format!("<item><taskState>{state}</taskState>{tags}</item>")
        };
        let content = match action {
            _ if self.replies.get(action).is_some_and(|replies| !replies.is_empty()) => {
                return self.replies.get_mut(action)?.pop_front();
            }
            "CreateReplaceRootVolumeTask" => {
                let state = self.next_task_states.pop_front().unwrap_or("succeeded");
                self.tasks.push((parameters["TagSpecification.1.Tag.2.Value"].clone(), state));
                String::new()
            }
            "DescribeReplaceRootVolumeTasks" => {
                format!(
                    "<replaceRootVolumeTaskSet>{}</replaceRootVolumeTaskSet>",
                    String::from_iter(self.tasks.iter().map(item))
                )
            }
            _ => return None,
        };
        Some((200, response(action, &content)))
    }
}

fn response(action: &str, content: &str) -> String {
    format!("<{action}Response>{content}</{action}Response>")
}

async fn answer(
    State(relay): State<Relay>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    let parameters: Parameters = form_urlencoded::parse(&body).into_owned().collect();
    let action = match parameters.get("Action") {
        Some(action) => action.clone(),
        None if method == Method::POST && uri.path().contains("/rrset") => "ChangeResourceRecordSets".into(),
        None if uri.path().contains("/change/") => "GetChange".into(),
        None => String::new(),
    };
    let scripted = relay.script.lock().unwrap().answer(&action, parameters);
    if let Some((status, body)) = scripted {
        return (StatusCode::from_u16(status).unwrap(), body);
    }
    let moto = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = moto.request(method, format!("{}{uri}", std::env::var("MOTO_URL").unwrap()));
    let response = request.headers(headers).body(body).send().await.unwrap();
    (response.status(), response.text().await.unwrap())
}
