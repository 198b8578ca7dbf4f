//! What is really so, whatever the zone believes.

use std::collections::BTreeMap;
use std::time::Duration;

use terms::{Hostname, SnapshotId, Timestamp, Version};
use zone::{Node, NodeId};

#[derive(Default)]
pub(crate) struct World {
    pub(crate) machines: BTreeMap<Hostname, Machine>,
    /// The service of each active child that its agent has started.
    pub(crate) services: BTreeMap<Hostname, Service>,
}

#[derive(Default)]
pub(crate) struct Machine {
    /// From when, and until when, a fault has it dead or cut off.
    pub(crate) outage: Option<(Timestamp, Timestamp)>,
    /// It is rebooting, with the gate's leave, until then.
    pub(crate) back_at: Option<Timestamp>,
    /// Unless it is the one that all have at first.
    pub(crate) os: Option<Version>,
}

pub(crate) struct Service {
    pub(crate) id: NodeId,
    pub(crate) caught_up_at: Timestamp,
    /// When it will have handed over its data, once it is retired.
    pub(crate) drained_at: Option<Timestamp>,
    /// It is stopped for a snapshot, which it is done with then.
    pub(crate) transfer: Option<(SnapshotId, Timestamp)>,
    /// It has not run since this snapshot of it was made.
    pub(crate) saved_as: Option<SnapshotId>,
    /// Its data went with a root disk, and has yet to be restored.
    pub(crate) is_blank: bool,
}

impl Service {
    pub(crate) fn is_stopped(&self) -> bool {
        self.transfer.is_some() || self.saved_as.is_some() || self.is_blank
    }
}

impl World {
    pub(crate) fn machine_of(&self, node: &Node) -> Option<&Machine> {
        self.machines.get(node.parent.as_ref().unwrap_or(&node.hostname))
    }

    pub(crate) fn service_of(&self, node: &Node) -> Option<&Service> {
        self.services.get(&node.hostname).filter(|service| service.id == node.id)
    }

    /// For how long a node's machine has been dead.
    pub(crate) fn dead_for(&self, node: &Node, now: Timestamp) -> Option<Duration> {
        self.machine_of(node)?.outage.map(|(since, _)| now.since(since))
    }

    /// Whether a child is not serving, for a cause that the zone has had at least `notice` to learn of.
    pub(crate) fn is_unavailable(&self, node: &Node, now: Timestamp, notice: Duration) -> bool {
        self.dead_for(node, now).is_some_and(|dead| dead > notice)
            || self.machine_of(node).is_some_and(|machine| machine.back_at.is_some())
            || self.service_of(node).is_none_or(|service| now < service.caught_up_at || service.is_stopped())
    }
}
