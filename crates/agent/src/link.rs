//! Telling the zone how things are.
//!
//! Every message has the latest condition of every node, and they go one at a time. So the zone never hears an older
//! condition after a newer, and judges a deed by the conditions that led to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use api::zone_v1::{AgentRequest, AssignedNode, Condition, Heartbeat, HeartbeatResponse, StrayFolder};
use api::{Client, ClientError, ErrorCode};
use blobstore::{DataKey, SecretKey};
use tokio::sync::{Mutex, Notify};
use types::{Hostname, SnapshotId};

use crate::leases::{Lease, Leases, since_boot};

const TIMEOUT: Duration = Duration::from_secs(10);
const ASK_AGAIN: Duration = Duration::from_millis(500);

/// After this the keepers look at their nodes again, and then ask anew.
const LONGEST_DEPARTURE: Duration = Duration::from_mins(15);

/// The zone, as a keeper needs it.
pub(crate) trait Link {
    /// A node has none while it is not to run. The zone hears of a change at once, and of the rest regularly.
    fn set_condition(&self, id: &str, condition: Option<Condition>);

    /// The error is the zone's denial, or why it could not be asked.
    async fn ask(&self, request: AgentRequest) -> Result<(), String>;

    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, String>;

    fn lease(&self, node: &AssignedNode) -> Lease;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Assignment,
    Firewall,
    HostOperations,
    Samples,
}

pub(crate) struct Uplink {
    pub(crate) client: Client,
    pub(crate) hostname: Hostname,
    /// Rung when a condition changes.
    pub(crate) news: Notify,
    /// Rung when the zone says that another agent speaks for this host.
    pub(crate) displaced: Notify,
    pub(crate) instance: String,
    pub(crate) leases: RefCell<Leases>,
    heard_at: Cell<Instant>,
    strays: RefCell<Option<Vec<StrayFolder>>>,
    /// What is wrong on the host itself.
    status_messages: RefCell<BTreeMap<Topic, String>>,
    conditions: RefCell<BTreeMap<String, Condition>>,
    turn: Mutex<()>,
}

impl Uplink {
    pub(crate) fn new(client: Client, hostname: Hostname, instance: String, leases: Leases) -> Self {
        let (news, displaced, strays, status_messages, conditions, turn) = Default::default();
        let (leases, heard_at) = (leases.into(), Instant::now().into());
        Self {
            client,
            hostname,
            news,
            displaced,
            instance,
            leases,
            heard_at,
            strays,
            status_messages,
            conditions,
            turn,
        }
    }

    pub(crate) fn set_strays(&self, strays: Vec<StrayFolder>) {
        if self.strays.replace(Some(strays.clone())) != Some(strays) {
            self.news.notify_one();
        }
    }

    pub(crate) fn status_message(&self, topic: Topic, text: Option<String>) {
        let mut status_messages = self.status_messages.borrow_mut();
        let before = match text.clone() {
            Some(text) => status_messages.insert(topic, text),
            None => status_messages.remove(&topic),
        };
        if before != text {
            self.news.notify_one();
        }
    }

    /// It grows with the silence and is uneven, so that a whole fleet does not beat on a server that has just come back.
    pub(crate) fn pause_after_failure(&self) -> Duration {
        (self.heard_at.get().elapsed() / 30).clamp(ASK_AGAIN, 4 * ASK_AGAIN).mul_f64(0.5 + fastrand::f64())
    }

    /// Leave to stop a node is waited for while the node is taken out of its load balancer.
    pub(crate) async fn send(&self, request: Option<AgentRequest>) -> Result<(), String> {
        let began = Instant::now();
        loop {
            let HeartbeatResponse { denial, is_early, .. } = self.exchange(request.clone()).await?;
            if !is_early || began.elapsed() > LONGEST_DEPARTURE {
                return denial.map_or(Ok(()), Err);
            }
            tokio::time::sleep(ASK_AGAIN).await;
        }
    }

    async fn exchange(&self, request: Option<AgentRequest>) -> Result<HeartbeatResponse, String> {
        let _turn = self.turn.lock().await;
        let heartbeat = Heartbeat {
            instance: Some(self.instance.clone()),
            strays: self.strays.borrow().clone(),
            conditions: Vec::from_iter(self.conditions.borrow().clone()),
            status_message: self
                .status_messages
                .borrow()
                .values()
                .cloned()
                .reduce(|all, next| format!("{all}. Also, {next}")),
            request,
        };
        let sent_at = since_boot();
        let response = match tokio::time::timeout(TIMEOUT, self.client.tell(&self.hostname, &heartbeat)).await {
            Ok(Err(error)) if is_second_agent(&error) => {
                self.displaced.notify_waiters();
                Err(error.to_string())
            }
            Ok(answer) => answer.map_err(|error| error.to_string()),
            Err(_) => Err("the server does not answer".into()),
        };
        self.leases.borrow_mut().renew(response.as_ref().map_or(&[], |response| &response.leases), sent_at);
        response.inspect(|_| self.heard_at.set(Instant::now()))
    }
}

/// Whether the zone has refused this agent because another has its identity.
pub(crate) fn is_second_agent(error: &ClientError) -> bool {
    matches!(error, ClientError::Refused(body) if body.code == ErrorCode::Conflict)
}

impl Link for Uplink {
    fn set_condition(&self, id: &str, condition: Option<Condition>) {
        let mut conditions = self.conditions.borrow_mut();
        let before = match condition.clone() {
            Some(condition) => conditions.insert(id.into(), condition),
            None => conditions.remove(id),
        };
        if before != condition {
            self.news.notify_one();
        }
    }

    async fn ask(&self, request: AgentRequest) -> Result<(), String> {
        self.send(Some(request)).await
    }

    /// It is sealed to a key that is made for this one answer.
    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, String> {
        let own = SecretKey::generate().map_err(|error| error.to_string())?;
        let answer = tokio::time::timeout(TIMEOUT, self.client.snapshot_key(node, id, own.public().to_string())).await;
        let answer = answer.map_err(|_| "the server does not answer")?.map_err(|error| error.to_string())?;
        own.open(id, &answer.sealed_shared_key).ok_or("the key that the server has sent does not open".into())
    }

    fn lease(&self, node: &AssignedNode) -> Lease {
        self.leases.borrow_mut().status(node, since_boot())
    }
}
