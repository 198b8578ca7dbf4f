//! What is really so, whatever the zone believes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use types::{Hooks, Hostname, RequestToken, SnapshotId, Span, State, Timestamp, Version};
use zone::{Node, NodeId, Zone};

use crate::data::{ClusterKey, Data, ReplicaId};
use crate::hosts::{Cloned, Direction, Installation, Process, Release, Seat};

#[derive(Default)]
pub(crate) struct World {
    /// Whether the hosts for applications have agents.
    pub(crate) has_agents: bool,
    pub(crate) machines: BTreeMap<Hostname, Machine>,
    /// The machines that a restored zone does not know, with the folders on their disks.
    pub(crate) strays: BTreeMap<RequestToken, Vec<ReplicaId>>,
    /// How far the service of each active child has come, once it has been started.
    pub(crate) services: BTreeMap<Hostname, Service>,
    pub(crate) data: Data,
    /// The indexes of the members that each quorum with a `forget` hook counts as voters.
    pub(crate) voters: BTreeMap<ClusterKey, BTreeSet<u32>>,
    /// Why each node that an agent runs last ceased to serve.
    pub(crate) disturbances: BTreeMap<NodeId, Disturbance>,
    /// The last permission of each node to stop, until the node is back in service.
    pub(crate) grants: BTreeMap<NodeId, Grant>,
    pub(crate) joined_at: BTreeMap<NodeId, Timestamp>,
    /// The nodes that have left by plan, and so ran beside their replacements, or that an operator has said are dead.
    pub(crate) may_run_on: BTreeSet<NodeId>,
    /// The nodes that an operator has taken back, and so may be stopped until another copy is known not to run.
    pub(crate) recovered: BTreeSet<NodeId>,
    /// The release with which each node was last started.
    pub(crate) releases: BTreeMap<NodeId, Release>,
    /// The nodes that have been steady with that release.
    pub(crate) has_served: BTreeSet<NodeId>,
    /// The bad releases that were deployed to clusters in good health.
    pub(crate) bad_releases: Vec<Release>,
    /// The nodes that had served when they got such a release.
    pub(crate) hit_by_bad_release: BTreeSet<NodeId>,
    /// The clusters whose owners, in their last deployment, gave up the data of the nodes that it makes surplus.
    pub(crate) shrinking: BTreeSet<ClusterKey>,
    /// The nodes that have been started on a data folder.
    pub(crate) has_run: BTreeSet<NodeId>,
    /// The nodes that have sent or been sent a whole copy of a folder. Those with the same data have the same number.
    pub(crate) origins: BTreeMap<NodeId, u64>,
    /// When each node that is out of use left its cluster, and the state that it went to.
    pub(crate) left_at: BTreeMap<Hostname, (Timestamp, State)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disturbance {
    /// The node's agent has stopped it while it served.
    Planned,
    Fault(Timestamp),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Grant {
    pub(crate) at: Timestamp,
    /// An operator has overridden the gate.
    pub(crate) is_forced: bool,
    /// The grant was forced, or was for a node that was not serving, so it says nothing of the node's peers.
    pub(crate) is_exempt: bool,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub(crate) installation: Option<Installation>,
    pub(crate) clone: Option<Cloned>,
    /// From when, and until when, a fault has the machine switched off.
    pub(crate) outage: Option<(Timestamp, Timestamp)>,
    /// The machine is booting until this time. For a reboot, the gate has suspended it.
    pub(crate) back_at: Option<Timestamp>,
    /// The machine's OS, unless it still has the OS that all machines begin with.
    pub(crate) os: Option<Version>,
}

impl Machine {
    pub(crate) fn is_running(&self) -> bool {
        self.outage.is_none() && self.back_at.is_none()
    }
}

pub(crate) struct Service {
    pub(crate) id: NodeId,
    pub(crate) catch_up: Transfer,
    /// Whether anything outside the service can learn that it is behind.
    reports_catching_up: bool,
    pub(crate) drain: Option<Transfer>,
    /// The service is stopped until this time, while a snapshot is saved or restored.
    pub(crate) transfer: Option<Timestamp>,
    /// The service has not run since this snapshot of it was made.
    pub(crate) saved_as: Option<SnapshotId>,
    /// The service's data was lost with a disk, and the service does not run without its data.
    pub(crate) is_blank: bool,
}

/// How far a transfer of data has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    /// The transfer takes until this time, and longer if a peer that it needs is down.
    Until(Timestamp),
    Done,
}

impl Transfer {
    pub(crate) fn is_due(self, now: Timestamp) -> bool {
        matches!(self, Self::Until(at) if at <= now)
    }
}

impl Service {
    pub(crate) fn new(node: &Node, caught_up_at: Timestamp) -> Self {
        Self {
            id: node.id.clone(),
            catch_up: Transfer::Until(caught_up_at),
            reports_catching_up: hooks(node).is_none_or(|hooks| !hooks.caught_up.is_empty()),
            drain: None,
            transfer: None,
            saved_as: None,
            is_blank: false,
        }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.transfer.is_some() || self.saved_as.is_some() || self.is_blank
    }

    /// An agent that has no hook to ask takes a healthy service to be caught up.
    pub(crate) fn seems_caught_up(&self) -> bool {
        self.catch_up == Transfer::Done || !self.reports_catching_up
    }

    /// The service has missed writes, and will not have fetched them before this time.
    pub(crate) fn fall_behind(&mut self, until: Timestamp) {
        self.catch_up = match self.catch_up {
            Transfer::Until(earlier) => Transfer::Until(earlier.max(until)),
            Transfer::Done => Transfer::Until(until),
        };
    }
}

/// The hooks of a node, if its agent runs it.
pub(crate) fn hooks(node: &Node) -> Option<&Hooks> {
    node.cluster()?.run.as_ref().filter(|run| run.is_for_agents()).map(|run| &run.hooks)
}

/// Whether the zone has ordered a node's folder wiped.
pub(crate) fn is_condemned(node: &Node) -> bool {
    node.state == State::Dirty || matches!(node.data(), zone::Data::Released { .. })
}

/// The name of the machine that a node runs on, or that a host is.
pub(crate) fn machine_name(node: &Node) -> &Hostname {
    node.parent.as_ref().unwrap_or(&node.hostname)
}

pub(crate) fn cluster_key(node: &Node) -> Option<ClusterKey> {
    node.cluster().map(|cluster| (cluster.owner.clone(), cluster.id.clone()))
}

impl World {
    pub(crate) fn machine_of(&self, node: &Node) -> Option<&Machine> {
        self.machines.get(machine_name(node))
    }

    /// The machine with this name, which is made if there is none.
    pub(crate) fn machine_mut(&mut self, host: &Hostname) -> &mut Machine {
        self.machines.entry(host.clone()).or_default()
    }

    pub(crate) fn installation(&self, seat: &Seat) -> Option<&Installation> {
        let machine = self.machines.get(&seat.host)?;
        if seat.is_clone { machine.clone.as_ref().map(|it| &it.installation) } else { machine.installation.as_ref() }
    }

    pub(crate) fn installation_mut(&mut self, seat: &Seat) -> Option<&mut Installation> {
        let machine = self.machines.get_mut(&seat.host)?;
        if seat.is_clone {
            machine.clone.as_mut().map(|it| &mut it.installation)
        } else {
            machine.installation.as_mut()
        }
    }

    pub(crate) fn process(&self, seat: &Seat, folder: &str) -> Option<&Process> {
        self.installation(seat)?.processes.get(folder)
    }

    pub(crate) fn process_of(&self, node: &Node) -> Option<&Process> {
        self.machine_of(node)?.installation.as_ref()?.processes.get(node.id.as_str())
    }

    /// The other nodes that have had a copy of a node's folder.
    pub(crate) fn twins<'a>(&'a self, id: &'a NodeId) -> impl Iterator<Item = &'a NodeId> {
        let origin = self.origins.get(id);
        self.origins.iter().filter(move |&(other, it)| other != id && Some(it) == origin).map(|(other, _)| other)
    }

    /// Whether a real agent starts and stops a node's service.
    pub(crate) fn is_supervised(&self, node: &Node) -> bool {
        self.has_agents && hooks(node).is_some()
    }

    /// Whether a node's owner has dropped its group, and has given up the group's data in doing so. The node may then
    /// leave in any later commit, since the deployment may have had to wait.
    pub(crate) fn is_in_dropped_group(&self, zone: &Zone, node: &Node) -> bool {
        let groups = node.cluster().and_then(|cluster| zone.in_force(cluster)).map_or(0, |(_, size)| size.groups);
        node.allocation.as_ref().is_some_and(|it| it.group >= groups)
            && cluster_key(node).is_some_and(|cluster| self.shrinking.contains(&cluster))
    }

    /// Whether a node has run, and its data is gone.
    pub(crate) fn is_blank(&self, node: &Node) -> bool {
        match self.is_supervised(node) {
            true => node.data().folder().is_some_and(types::Folder::is_lost) && self.folder_of(node).is_none(),
            false => self.service_of(node).is_some_and(|it| it.is_blank),
        }
    }

    pub(crate) fn service_of(&self, node: &Node) -> Option<&Service> {
        self.services.get(&node.hostname).filter(|service| service.id == node.id)
    }

    pub(crate) fn change_service(&mut self, node: &Node, change: impl FnOnce(&mut Service)) {
        if let Some(service) = self.services.get_mut(&node.hostname).filter(|service| service.id == node.id) {
            change(service);
        }
    }

    pub(crate) fn folder_of(&self, node: &Node) -> Option<ReplicaId> {
        self.data.folder(node.parent.as_ref()?, &node.id)
    }

    pub(crate) fn is_running(&self, node: &Node) -> bool {
        self.machine_of(node).is_some_and(Machine::is_running)
            && self.service_of(node).is_some_and(|it| !it.is_stopped())
            && (!self.is_supervised(node) || self.process_of(node).is_some_and(Process::is_serving))
    }

    pub(crate) fn is_drained(&self, node: &Node) -> bool {
        self.service_of(node).is_some_and(|service| service.drain == Some(Transfer::Done))
    }

    /// Whether a node has data that is to be kept for `keep_data`, because the node failed or the data was given up.
    pub(crate) fn is_kept(&self, node: &Node, now: Timestamp, keep_data: Span) -> bool {
        let Some(folder) = self.folder_of(node).filter(|&folder| self.data.has_pieces(folder)) else { return false };
        let Some(&(left_at, state)) = self.left_at.get(&node.hostname) else { return false };
        let is_given_up = state == State::Inactive && self.data.is_written_off(folder) && node.successor().is_none();
        !is_condemned(node) && (state == State::Failed || is_given_up) && now < left_at + keep_data
    }

    /// For how long a fault has kept a node from running.
    pub(crate) fn dead_for(&self, node: &Node, now: Timestamp) -> Option<Duration> {
        if let Some(Disturbance::Fault(since)) = self.disturbances.get(&node.id).filter(|_| !self.is_running(node)) {
            return Some(now.since(*since));
        }
        self.machine_of(node)?.outage.map(|(since, _)| now.since(since))
    }

    /// Whether a child is serving, whatever the zone can know of that.
    pub(crate) fn is_available(&self, node: &Node, now: Timestamp) -> bool {
        !self.is_unavailable(node, now + Duration::from_millis(1), Duration::ZERO)
    }

    /// Whether a child is serving, and its agent, if it has one, has had no cause to doubt that for `notice`.
    pub(crate) fn is_steady(&self, node: &Node, now: Timestamp, notice: Duration) -> bool {
        self.is_available(node, now)
            && self.process_of(node).is_none_or(|it| !it.is_doubted(now, notice) && self.is_in_touch(node, now, notice))
    }

    /// Whether the agent of a node's host and the server hear each other.
    pub(crate) fn is_in_touch(&self, node: &Node, now: Timestamp, notice: Duration) -> bool {
        let installation = self.machine_of(node).and_then(|machine| machine.installation.as_ref());
        installation.is_some_and(|it| now.since(it.heard_at) < notice / 2 && !it.loses(Direction::ToAgent))
    }

    /// Whether a child is not serving, for a cause that the zone has had at least `notice` to learn of.
    pub(crate) fn is_unavailable(&self, node: &Node, now: Timestamp, notice: Duration) -> bool {
        if self.is_supervised(node) {
            let is_serving = self.is_running(node) && self.service_of(node).is_some_and(Service::seems_caught_up);
            let is_news =
                matches!(self.disturbances.get(&node.id), Some(Disturbance::Fault(at)) if now.since(*at) <= notice);
            return !is_serving && !is_news;
        }
        self.dead_for(node, now).is_some_and(|dead| dead > notice)
            || self.machine_of(node).is_some_and(|machine| machine.back_at.is_some())
            || self.service_of(node).is_none_or(|service| !service.seems_caught_up() || service.is_stopped())
    }
}
