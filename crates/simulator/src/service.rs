//! The services on the nodes: how they start, catch up and drain, and what can be learnt of that from outside.

use std::time::Duration;

use rules::health::Report;
use types::{Hostname, NodeType, Timestamp};
use zone::Node;

use crate::data::{ClusterKey, Member, ReplicaId};
use crate::events::Event;
use crate::simulation::Simulation;
use crate::time::AGENT_DELAY;
use crate::world::{Service, Transfer, cluster_key, hooks, machine_name};

/// A transfer that lacks a peer is tried again after this long.
const RETRY: Duration = Duration::from_mins(5);

/// How long a node takes to get its data, or to hand it over.
fn transfer_time(node: &Node) -> Duration {
    Duration::from_mins(if node.cluster().is_some_and(|cluster| cluster.stateful) { 10 } else { 2 })
}

impl Simulation {
    /// Takes the transfers of a child's service as far as they can go, and returns its health. A service that no agent
    /// runs is started here.
    pub(crate) fn run_service(&mut self, host: &Hostname, child: &Node) -> Report {
        let is_supervised = self.world.is_supervised(child);
        if is_supervised && self.world.process_of(child).is_none() {
            return Report::DOWN;
        }
        if self.world.service_of(child).is_none() {
            let caught_up_at = self.transfer_ends(host, child);
            self.world.services.insert(child.hostname.clone(), Service::new(child, caught_up_at));
        }
        if !is_supervised {
            let is_blank = !self.prepare_folder(host, child);
            self.world.change_service(child, |service| service.is_blank = is_blank);
        }
        self.follow_retirement(host, child);
        self.transfer(host, child);
        let Some(service) = self.world.service_of(child) else { return Report::DOWN };
        let up = !service.is_stopped();
        Report {
            up,
            caught_up: up && service.seems_caught_up(),
            drained: up && service.drain == Some(Transfer::Done) && child.is_retired(),
            release: rules::releases::wanted(&self.server.zone, child),
            ..Report::HEALTHY
        }
    }

    /// Gives a node that no agent runs a folder if it needs one, and says whether it can run. Whoever runs such a
    /// service knows whether it has run before, and does not start it without its data.
    fn prepare_folder(&mut self, host: &Hostname, child: &Node) -> bool {
        let has_data = cluster_key(child).is_some_and(|cluster| self.world.data.datasets.contains_key(&cluster));
        if !has_data || child.node_type != NodeType::Tenant {
            return true;
        }
        if self.world.has_run.insert(child.id.clone()) && self.world.folder_of(child).is_none() {
            self.make_folder(host, child);
        }
        self.world.folder_of(child).is_some()
    }

    pub(crate) fn make_folder(&mut self, host: &Hostname, child: &Node) {
        if let Some(cluster) = cluster_key(child) {
            let replica = self.world.data.make_replica(cluster, child.hostname.to_string());
            self.world.data.put_folder(host, &child.id, replica);
        }
    }

    /// Has a node begin to hand over its data, unless it has begun.
    pub(crate) fn begin_draining(&mut self, child: &Node) {
        if self.world.service_of(child).is_some_and(|service| service.drain.is_none()) {
            let drained_at = self.transfer_ends(machine_name(child), child);
            self.world.change_service(child, |service| service.drain = Some(Transfer::Until(drained_at)));
        }
    }

    /// A service that an agent runs drains when its hook is called. Any other drains as soon as it is retired.
    fn follow_retirement(&mut self, host: &Hostname, child: &Node) {
        let can_drain = hooks(child).is_none_or(|hooks| !hooks.drain.is_empty());
        match (child.is_retired() && can_drain, self.world.service_of(child).and_then(|service| service.drain)) {
            (true, None) if !self.world.is_supervised(child) => self.begin_draining(child),
            (false, Some(drain)) => {
                self.disturb(child);
                // A node that has missed writes while it drained fetches them at once, if it can.
                let at = if drain == Transfer::Done { self.transfer_ends(host, child) } else { self.now };
                self.world.change_service(child, |service| {
                    service.drain = None;
                    service.fall_behind(at);
                });
            }
            _ => {}
        }
    }

    fn transfer_ends(&mut self, host: &Hostname, child: &Node) -> Timestamp {
        let at = self.now + transfer_time(child) + self.delay();
        self.schedule(at, Event::Tick(host.clone()));
        at
    }

    /// Finishes the catching up and the draining whose time has come.
    fn transfer(&mut self, host: &Hostname, child: &Node) {
        let Some(service) = self.world.service_of(child).filter(|_| self.world.is_running(child)) else { return };
        let catches_up = service.catch_up.is_due(self.now);
        let drains = service.drain.is_some_and(|it| it.is_due(self.now));
        let Some(cluster) = cluster_key(child).filter(|_| catches_up || drains) else { return };
        let members = self.members(&cluster);
        let folder = self.world.folder_of(child);
        let member = members.iter().find(|member| Some(member.folder) == folder);
        let mut data = self.world.data.datasets.get_mut(&cluster).zip(member);
        let is_caught_up = catches_up && data.as_mut().is_none_or(|(dataset, it)| dataset.catch_up(it, &members));
        let is_drained = drains && data.is_none_or(|(dataset, it)| dataset.drain(it, &members));
        self.world.change_service(child, |service| {
            service.catch_up = if is_caught_up { Transfer::Done } else { service.catch_up };
            service.drain = if is_drained { Some(Transfer::Done) } else { service.drain };
        });
        if is_caught_up {
            let members = self.members(&cluster);
            self.world.data.datasets.entry(cluster).and_modify(|dataset| dataset.re_replicate(&members));
        }
        if (catches_up, drains) != (is_caught_up, is_drained) {
            self.schedule_retry(RETRY, host);
        }
    }

    pub(crate) fn members(&self, (application, cluster): &ClusterKey) -> Vec<Member> {
        let member = |node: &Node| {
            let service = self.world.service_of(node);
            Some(Member {
                folder: self.world.folder_of(node)?,
                group: node.allocation.as_ref()?.group,
                is_up: self.world.is_running(node),
                is_caught_up: service.is_some_and(|it| it.catch_up == Transfer::Done),
                is_draining: service.is_some_and(|it| it.drain.is_some()),
            })
        };
        let nodes = self.server.zone.nodes_of_cluster(application, cluster);
        nodes.filter(|node| node.is_active()).filter_map(|node| member(node)).collect()
    }

    /// Has clients write to a node's cluster soon. Writes matter only after a change, since until the next one they all
    /// go to the same members.
    pub(crate) fn expect_writes(&mut self, node: &Node) {
        if let Some(cluster) = cluster_key(node).filter(|it| self.world.data.datasets.contains_key(it)) {
            self.schedule_write(self.now + 2 * AGENT_DELAY, cluster);
        }
    }

    fn schedule_write(&mut self, at: Timestamp, cluster: ClusterKey) {
        if self.due_writes.insert(cluster.clone()) {
            self.schedule(at, Event::Write(cluster));
        }
    }

    pub(crate) fn write(&mut self, cluster: ClusterKey) {
        self.due_writes.remove(&cluster);
        let zone = self.server.zone.clone();
        let members = self.members(&cluster);
        let notice = self.notice();
        let nodes = || zone.nodes_of_cluster(&cluster.0, &cluster.1).filter(|node| node.is_active());
        // A service holds its writes until it has given up on a member that no longer answers.
        let is_stalled = nodes().any(|node| self.world.dead_for(node, self.now).is_some_and(|dead| dead <= notice));
        let votes = nodes().any(|node| node.cluster().is_some_and(|it| it.disruption.quorum));
        let Some(dataset) = self.world.data.datasets.get_mut(&cluster) else { return };
        dataset.re_replicate(&members);
        match is_stalled {
            true => self.schedule_write(self.now + notice, cluster),
            false => dataset.write(&members, if votes { nodes().count() / 2 + 1 } else { 1 }, self.now),
        }
    }

    /// The zone deletes these replicas, in the way that `how` describes.
    pub(crate) fn delete(&mut self, replicas: impl IntoIterator<Item = ReplicaId>, how: &str) {
        for replica in replicas {
            let loss = self.world.data.delete(replica, self.now, self.notice());
            self.violate(loss.map(|loss| format!("{loss}, and {how}")));
        }
    }
}
