//! Sending heartbeats and requests to the zone.
//!
//! Every heartbeat has the latest condition of every node, and only one is under way at a time. The zone therefore
//! never hears an older condition after a newer one, and judges a request by the conditions that led to it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use api::zone_v1::{
    AGENT_PROTOCOL, AgentRequest, AssignedNode, Condition, Heartbeat, HeartbeatResponse, NodeRequest, RelocationOrder,
    StrayFolder,
};
use blobstore::DataKey;
use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;
use types::{Hostname, SnapshotId};

use crate::copying::{Incoming, Outgoing};
use crate::leases::{Lease, Leases};
use crate::platform::Platform;
use crate::replication::{Gap, Members, StartPermit};
use crate::server::{LinkError, Server};
use crate::store::NodeFolder;

const SHORTEST_RETRY: Duration = Duration::from_millis(500);

/// A node is no longer reported as healthy once its next check is this late. An agent that was frozen, or whose
/// supervisor is stuck, must not vouch for what it saw long ago.
const LATEST_CHECK: Duration = Duration::from_secs(45);

/// The zone and its other agents, as a supervisor needs them.
pub(crate) trait Link {
    /// A node has no condition while it is not to run. The zone hears of a change at once, and otherwise regularly.
    fn set_condition(&self, id: &str, condition: Option<Condition>);

    async fn ask(&self, node: &AssignedNode, request: NodeRequest) -> Result<(), LinkError>;

    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError>;

    fn send_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>>;

    fn receive_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>>;

    /// Gives a service its role for the start that follows, if its cluster has a `primary` table.
    async fn permit_start(&self, node: &AssignedNode) -> io::Result<Option<StartPermit>>;

    /// Why a node has yet to take its part in its cluster's term, if it has.
    fn replication_gap(&self, node: &AssignedNode) -> Option<Gap>;

    /// Why the firewall has no rules for a node, if it has none.
    fn firewall_gap(&self, node: &AssignedNode) -> Option<String>;

    fn lease(&self, node: &AssignedNode, folder: &NodeFolder) -> Lease;

    /// Tells the node's watchdog of the latest renewal, and starts the watchdog if it does not run.
    fn arm_watchdog(&self, node: &AssignedNode, folder: &NodeFolder) -> io::Result<()>;
}

/// The parts of the agent that can have a status message about the host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Assignment,
    Store,
    NotUnderstood,
    Firewall,
    Probes,
    HostOperations,
    Samples,
    Quotas,
}

pub(crate) struct ServerLink<P> {
    platform: Rc<P>,
    /// This is notified when the next heartbeat has something new to say.
    pub(crate) news: Rc<Notify>,
    pub(crate) members: Members<P>,
    /// This is notified when the zone says that another agent speaks for this host.
    pub(crate) displaced: Notify,
    /// This is notified after each heartbeat, whether or not that has renewed any lease.
    pub(crate) exchanged: Notify,
    pub(crate) instance: String,
    pub(crate) leases: RefCell<Leases>,
    heard_at: Cell<Instant>,
    strays: RefCell<Option<Vec<StrayFolder>>>,
    status_messages: RefCell<BTreeMap<Topic, String>>,
    conditions: RefCell<BTreeMap<String, Condition>>,
    /// The time by which each node's condition is to be renewed.
    checks_due: RefCell<BTreeMap<String, Instant>>,
    sending: Mutex<()>,
}

impl<P: Platform> ServerLink<P> {
    pub(crate) fn new(platform: Rc<P>, instance: String) -> Self {
        Self {
            platform,
            news: Rc::default(),
            members: Members::new(),
            displaced: Notify::new(),
            exchanged: Notify::new(),
            instance,
            leases: RefCell::default(),
            heard_at: Instant::now().into(),
            strays: RefCell::default(),
            status_messages: RefCell::default(),
            conditions: RefCell::default(),
            checks_due: RefCell::default(),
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

    /// Notes that a node's condition holds for now, and is next looked at after this pause.
    pub(crate) fn expect_check(&self, id: &str, pause: Duration) {
        if self.is_overdue(id) {
            self.news.notify_one();
        }
        self.checks_due.borrow_mut().get_mut(id).into_iter().for_each(|due| *due = Instant::now() + pause);
    }

    /// Whether the zone is not told of a node that may be serving, since its last check is too long ago.
    pub(crate) fn withholds_a_condition(&self) -> bool {
        self.current_conditions().len() < self.conditions.borrow().len()
    }

    pub(crate) fn is_overdue(&self, id: &str) -> bool {
        self.checks_due.borrow().get(id).is_some_and(|due| due.elapsed() > LATEST_CHECK)
    }

    fn current_conditions(&self) -> BTreeMap<String, Condition> {
        let mut conditions = self.conditions.borrow().clone();
        conditions.retain(|id, condition| condition.fault.is_some() || !self.is_overdue(id));
        conditions.iter_mut().for_each(|(id, it)| it.replica = self.members.get(id).and_then(|member| member.report()));
        conditions
    }

    fn set<K: Ord, V: PartialEq>(&self, map: &RefCell<BTreeMap<K, V>>, key: K, value: Option<V>) {
        let mut map = map.borrow_mut();
        if map.get(&key) != value.as_ref() {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
            self.news.notify_one();
        }
    }

    /// The pause grows with the silence and has jitter, so that a fleet does not swamp a server that has just come
    /// back. It stays far below the heartbeat interval, so that the zone soon hears from the agent.
    pub(crate) fn pause_after_failure(&self, heartbeat_interval: Duration) -> Duration {
        let longest = (heartbeat_interval / 6).max(4 * SHORTEST_RETRY);
        (self.heard_at.get().elapsed() / 30).clamp(SHORTEST_RETRY, longest).mul_f64(0.5 + fastrand::f64())
    }

    /// Sends a heartbeat, which can carry a request.
    pub(crate) async fn send(&self, request: Option<AgentRequest>) -> Result<(), LinkError> {
        match self.exchange(request).await? {
            HeartbeatResponse { denial: None, .. } => Ok(()),
            HeartbeatResponse { denial: Some(denial), is_early: true, .. } => Err(LinkError::Early(denial)),
            HeartbeatResponse { denial: Some(denial), .. } => Err(LinkError::Denied(denial)),
        }
    }

    async fn exchange(&self, request: Option<AgentRequest>) -> Result<HeartbeatResponse, LinkError> {
        let _sending = self.sending.lock().await;
        let messages = Vec::from_iter(self.status_messages.borrow().values().cloned());
        let heartbeat = Heartbeat {
            protocol: AGENT_PROTOCOL,
            instance: Some(self.instance.clone()),
            strays: self.strays.borrow().clone(),
            conditions: self.current_conditions(),
            status_message: (!messages.is_empty()).then(|| messages.join(". Also, ")),
            request,
        };
        let sent_at = self.platform.since_boot();
        let response = self.platform.server().tell(heartbeat).await;
        if response.as_ref().is_err_and(LinkError::is_second_agent) {
            self.displaced.notify_waiters();
        }
        self.leases.borrow_mut().renew(response.as_ref().map_or(&[], |response| &response.leases), sent_at);
        self.exchanged.notify_waiters();
        response.inspect(|_| self.heard_at.set(Instant::now()))
    }
}

impl<P: Platform> Link for ServerLink<P> {
    fn set_condition(&self, id: &str, condition: Option<Condition>) {
        self.expect_check(id, Duration::ZERO);
        match condition {
            Some(_) => self.checks_due.borrow_mut().insert(id.into(), Instant::now()),
            None => self.checks_due.borrow_mut().remove(id),
        };
        self.members.get(id).inspect(|member| member.note_condition(condition.as_ref()));
        self.set(&self.conditions, id.into(), condition);
    }

    async fn ask(&self, node: &AssignedNode, request: NodeRequest) -> Result<(), LinkError> {
        self.send(Some(AgentRequest::Node { id: node.member.id.clone(), request })).await
    }

    async fn snapshot_key(&self, node: &Hostname, id: &SnapshotId) -> Result<DataKey, LinkError> {
        self.platform.server().snapshot_key(node, id).await
    }

    fn send_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Outgoing>> {
        self.platform.send_folder(folder, order)
    }

    fn receive_folder(&self, folder: &NodeFolder, order: &RelocationOrder) -> io::Result<Box<dyn Incoming>> {
        self.platform.receive_folder(folder, order)
    }

    async fn permit_start(&self, node: &AssignedNode) -> io::Result<Option<StartPermit>> {
        match self.members.get(&node.member.id) {
            Some(member) => member.permit_start().await.map(Some),
            None => Ok(None),
        }
    }

    fn replication_gap(&self, node: &AssignedNode) -> Option<Gap> {
        node.run.as_ref()?.primary.as_ref()?;
        let without_term = || Some(Gap::OutOfStep("its cluster has no term yet".into()));
        self.members.get(&node.member.id).map_or_else(without_term, |member| member.gap())
    }

    fn firewall_gap(&self, node: &AssignedNode) -> Option<String> {
        self.platform.firewall_gap(node)
    }

    fn lease(&self, node: &AssignedNode, folder: &NodeFolder) -> Lease {
        self.leases.borrow_mut().status(node, folder, self.platform.since_boot())
    }

    fn arm_watchdog(&self, node: &AssignedNode, folder: &NodeFolder) -> io::Result<()> {
        let is_needed = self.leases.borrow_mut().record(node, folder, self.platform.since_boot())?;
        if is_needed { self.platform.start_watchdog(folder) } else { Ok(()) }
    }
}
