//! Sending heartbeats and requests to the zone.
//!
//! Every heartbeat has the latest condition of every node, and only one is under way at a time. The zone therefore
//! never hears an older condition after a newer one, and judges a request by the conditions that led to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use api::zone_v1::{
    AGENT_PROTOCOL, AgentRequest, AssignedNode, Condition, Heartbeat, HeartbeatResponse, NodeRequest, StrayFolder,
};
use api::{Client, ClientError, ErrorCode};
use blobstore::{DataKey, KeyError, SecretKey};
use tokio::sync::{Mutex, Notify};
use types::{Hostname, SnapshotId};

use crate::leases::{Lease, Leases, since_boot};

const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_INTERVAL: Duration = Duration::from_millis(500);

/// After waiting this long for a load balancer to drain a node, the supervisor looks at the node again and asks anew.
const LONGEST_DRAIN: Duration = Duration::from_mins(15);

#[derive(Debug, thiserror::Error)]
pub(crate) enum LinkError {
    /// The zone has denied a request, in these words.
    #[error("{0}")]
    Denied(String),
    #[error("the server does not answer")]
    Timeout,
    #[error("the key that the server has sent does not open")]
    UnusableKey,
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error(transparent)]
    Key(#[from] KeyError),
}

impl LinkError {
    /// Whether the zone has refused this agent because another has its identity.
    pub(crate) fn is_second_agent(&self) -> bool {
        matches!(self, Self::Client(ClientError::Refused(body)) if body.code == ErrorCode::Conflict)
    }
}

pub(crate) async fn in_time<T>(
    most: Duration,
    call: impl Future<Output = Result<T, ClientError>>,
) -> Result<T, LinkError> {
    Ok(tokio::time::timeout(most, call).await.or(Err(LinkError::Timeout))??)
}

/// The zone, as a supervisor needs it.
pub(crate) trait Link {
    /// A node has no condition while it is not to run. The zone hears of a change at once, and otherwise regularly.
    fn set_condition(&self, id: &str, condition: Option<Condition>);

    async fn ask(&self, node: &AssignedNode, request: NodeRequest) -> Result<(), LinkError>;

    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError>;

    fn lease(&self, node: &AssignedNode) -> Lease;
}

/// The parts of the agent that can have a status message about the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Assignment,
    NotUnderstood,
    Firewall,
    HostOperations,
    Samples,
}

pub(crate) struct ServerLink {
    pub(crate) client: Client,
    pub(crate) hostname: Hostname,
    /// This is notified when the next heartbeat has something new to say.
    pub(crate) news: Notify,
    /// This is notified when the zone says that another agent speaks for this host.
    pub(crate) displaced: Notify,
    pub(crate) instance: String,
    pub(crate) leases: RefCell<Leases>,
    heard_at: Cell<Instant>,
    strays: RefCell<Option<Vec<StrayFolder>>>,
    status_messages: RefCell<BTreeMap<Topic, String>>,
    conditions: RefCell<BTreeMap<String, Condition>>,
    sending: Mutex<()>,
}

impl ServerLink {
    pub(crate) fn new(client: Client, hostname: Hostname, instance: String, leases: Leases) -> Self {
        Self {
            client,
            hostname,
            news: Notify::new(),
            displaced: Notify::new(),
            instance,
            leases: leases.into(),
            heard_at: Instant::now().into(),
            strays: RefCell::default(),
            status_messages: RefCell::default(),
            conditions: RefCell::default(),
            sending: Mutex::default(),
        }
    }

    pub(crate) fn set_strays(&self, strays: Vec<StrayFolder>) {
        if self.strays.replace(Some(strays.clone())) != Some(strays) {
            self.news.notify_one();
        }
    }

    pub(crate) fn set_status(&self, topic: Topic, message: Option<String>) {
        self.set(&self.status_messages, topic, message);
    }

    fn set<K: Ord, V: Clone + PartialEq>(&self, map: &RefCell<BTreeMap<K, V>>, key: K, value: Option<V>) {
        let before = match value.clone() {
            Some(value) => map.borrow_mut().insert(key, value),
            None => map.borrow_mut().remove(&key),
        };
        if before != value {
            self.news.notify_one();
        }
    }

    /// The pause grows with the silence and has jitter, so that a fleet does not swamp a server that has just come
    /// back.
    pub(crate) fn pause_after_failure(&self) -> Duration {
        (self.heard_at.get().elapsed() / 30).clamp(RETRY_INTERVAL, 4 * RETRY_INTERVAL).mul_f64(0.5 + fastrand::f64())
    }

    /// Sends a heartbeat. A request for a suspension is repeated while a load balancer drains the node.
    pub(crate) async fn send(&self, request: Option<AgentRequest>) -> Result<(), LinkError> {
        let began = Instant::now();
        loop {
            let HeartbeatResponse { denial, is_early, .. } = self.exchange(request.clone()).await?;
            if !is_early || began.elapsed() > LONGEST_DRAIN {
                return denial.map_or(Ok(()), |denial| Err(LinkError::Denied(denial)));
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn exchange(&self, request: Option<AgentRequest>) -> Result<HeartbeatResponse, LinkError> {
        let _sending = self.sending.lock().await;
        let messages = Vec::from_iter(self.status_messages.borrow().values().cloned());
        let heartbeat = Heartbeat {
            protocol: AGENT_PROTOCOL,
            instance: Some(self.instance.clone()),
            strays: self.strays.borrow().clone(),
            conditions: self.conditions.borrow().clone(),
            status_message: (!messages.is_empty()).then(|| messages.join(". Also, ")),
            request,
        };
        let sent_at = since_boot();
        let response = in_time(TIMEOUT, self.client.tell(&self.hostname, &heartbeat)).await;
        if response.as_ref().is_err_and(LinkError::is_second_agent) {
            self.displaced.notify_waiters();
        }
        self.leases.borrow_mut().renew(response.as_ref().map_or(&[], |response| &response.leases), sent_at);
        response.inspect(|_| self.heard_at.set(Instant::now()))
    }
}

impl Link for ServerLink {
    fn set_condition(&self, id: &str, condition: Option<Condition>) {
        self.set(&self.conditions, id.into(), condition);
    }

    async fn ask(&self, node: &AssignedNode, request: NodeRequest) -> Result<(), LinkError> {
        self.send(Some(AgentRequest::Node { id: node.member.id.clone(), request })).await
    }

    /// The server seals the snapshot's key to a key that is made for this one answer.
    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError> {
        let own = SecretKey::generate()?;
        let answer = in_time(TIMEOUT, self.client.snapshot_key(node, id, own.public().to_string())).await?;
        own.open(id, &answer.sealed_shared_key).ok_or(LinkError::UnusableKey)
    }

    fn lease(&self, node: &AssignedNode) -> Lease {
        self.leases.borrow_mut().status(node, since_boot())
    }
}
