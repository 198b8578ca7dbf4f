//! The state that the agent's loops share.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify, RwLock, watch};

use crate::Store;
use crate::firewall::Firewall;
use crate::link::{ServerLink, Topic};
use crate::orders::Orders;
use crate::runtime::Runtimes;
use crate::supervisor::Serving;

/// The pause of a loop that has more to do.
pub(crate) const BUSY_PAUSE: Duration = Duration::from_millis(500);

/// The pause of a loop whose last step has failed.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(3);

pub(crate) struct Host {
    pub(crate) store: Rc<Store>,
    pub(crate) link: ServerLink,
    pub(crate) runtime: Runtimes,
    /// The last orders that the zone has sent to this run of the agent.
    pub(crate) orders: watch::Sender<Option<Rc<Orders>>>,
    /// Each supervisor shares this lock for a tick, and a host operation holds it alone.
    pub(crate) supervision: RwLock<()>,
    /// What the last tick of each supervisor has found, by the node's id.
    pub(crate) serving: RefCell<BTreeMap<String, Serving>>,
    /// The firewall, if it is switched on.
    pub(crate) firewall: Option<Mutex<Firewall>>,
    /// Whether the firewall is in force. That is not known until its rules have first been applied.
    pub(crate) has_firewall: Cell<Option<bool>>,
    /// This is notified when a container may have been started, or a socket has come or gone.
    pub(crate) firewall_due: Notify,
}

impl Host {
    pub(crate) fn orders(&self) -> Option<Rc<Orders>> {
        self.orders.borrow().clone()
    }

    pub(crate) fn heartbeat_interval(&self) -> Duration {
        self.orders().map_or(BUSY_PAUSE, |orders| Duration::from_millis(orders.assignment.report_every_ms))
    }

    /// Applies the firewall's rules, and says whether that has succeeded. `from_scratch` also applies unchanged rules.
    pub(crate) async fn enforce_firewall(&self, from_scratch: bool) -> bool {
        let Some(firewall) = &self.firewall else { return true };
        let mut firewall = firewall.lock().await;
        let Some(orders) = self.orders() else { return true };
        if from_scratch {
            *firewall = Firewall::default();
        }
        let failure = firewall.enforce(&self.store, &self.runtime, &orders.assignment.nodes).await.err();
        let message = failure.as_ref().map(|error| format!("its firewall keeps its old rules: {error}"));
        self.link.set_status(Topic::Firewall, message);
        self.has_firewall.set(Some(failure.is_none()));
        failure.is_none()
    }
}
