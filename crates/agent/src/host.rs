//! The state that the agent's loops share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{RwLock, watch};

use crate::link::ServerLink;
use crate::orders::Orders;
use crate::platform::Platform;
use crate::supervisor::Serving;
use crate::{AgentError, Store};

/// The pause of a loop whose last step has failed.
pub(crate) const RETRY_PAUSE: Duration = Duration::from_secs(3);

/// The interval of heartbeats until the zone has named one.
const FIRST_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) struct Host<P> {
    pub(crate) platform: Rc<P>,
    pub(crate) store: Rc<Store>,
    pub(crate) link: ServerLink<P>,
    /// The last orders that the zone has sent to this run of the agent.
    pub(crate) orders: watch::Sender<Option<Rc<Orders>>>,
    /// Each supervisor shares this lock for a tick, and a host operation holds it alone.
    pub(crate) supervision: RwLock<()>,
    /// What the last tick of each supervisor has found, by the node's id.
    pub(crate) serving: RefCell<BTreeMap<String, Serving>>,
}

impl<P: Platform> Host<P> {
    pub(crate) fn new(platform: Rc<P>, store: Rc<Store>) -> Result<Rc<Self>, AgentError> {
        Ok(Rc::new(Self {
            link: ServerLink::new(platform.clone(), store.instance()?),
            platform,
            store,
            orders: watch::Sender::new(None),
            supervision: RwLock::default(),
            serving: RefCell::default(),
        }))
    }

    pub(crate) fn runtime(&self) -> &P::Runtime {
        self.platform.runtime()
    }

    pub(crate) fn orders(&self) -> Option<Rc<Orders>> {
        self.orders.borrow().clone()
    }

    pub(crate) fn heartbeat_interval(&self) -> Duration {
        self.orders().map_or(FIRST_INTERVAL, |orders| orders.heartbeat_interval())
    }
}
