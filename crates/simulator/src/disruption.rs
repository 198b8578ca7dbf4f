//! The checks on what agents start and stop. They go by what runs in the world, and not by what was reported.

use std::sync::Arc;

use api::zone_v1::AssignedNode;
use types::{Hostname, State};
use zone::{Node, NodeId};

use crate::hosts::Release;
use crate::safety::Judge;
use crate::simulation::Simulation;
use crate::world::{Disturbance, cluster_key};

impl Simulation {
    /// Notes that a fault is about to keep a node from serving, unless something else does already.
    pub(crate) fn disturb(&mut self, node: &Node) {
        if self.world.is_supervised(node) && self.world.is_available(node, self.now) {
            self.world.disturbances.insert(node.id.clone(), Disturbance::Fault(self.now));
        }
        self.expect_writes(node);
    }

    pub(crate) fn disturb_host(&mut self, host: &Hostname) {
        self.family(host).iter().filter(|node| node.is_active()).for_each(|node| self.disturb(node));
    }

    /// Checks that a cluster can bear the stop of a member, which its agent is about to carry out.
    pub(crate) fn check_stop(&mut self, node: &Arc<Node>) {
        let grant = self.world.grants.get(&node.id).copied();
        // An agent that is cut off stops a leased node, and a host whose agent has been replaced stops all its nodes.
        let is_cut_off =
            self.world.process_of(node).is_some_and(|it| it.node.run.as_ref().is_some_and(|run| run.lease.is_some()))
                && grant.is_none();
        let is_held = self.world.recovered.contains(&node.id)
            && self.server.zone.nodes().any(|other| other.is_yet_to_stop() && cluster_key(other) == cluster_key(node));
        if !self.world.is_steady(node, self.now, self.notice())
            || is_held
            || is_cut_off
            || grant.is_some_and(|it| it.is_exempt)
        {
            return self.disturb(node);
        }
        let judge = Judge { world: &self.world, zone: &self.server.zone, now: self.now, notice: self.notice() };
        let verdict = judge.can_bear_stop(node, grant.map_or(self.now, |grant| grant.at));
        self.violate(verdict.err().map(|problem| format!("{} was stopped {problem}", node.hostname)));
        self.check_out_of_traffic(std::slice::from_ref(node));
        self.world.disturbances.insert(node.id.clone(), Disturbance::Planned);
    }

    pub(crate) fn check_start(&mut self, host: &Hostname, node: &AssignedNode, release: Release) {
        let id = NodeId::from(node.member.id.as_str());
        let name = &node.member.hostname;
        let rival = self
            .leased_predecessor(node, &id)
            .map(|other| format!("{name} was started beside {other}, whose lease it took over"));
        self.violate(rival);
        let last = self.world.releases.insert(id.clone(), release);
        if !last.is_some_and(Release::is_good) || !self.world.has_served.contains(&id) || last == Some(release) {
            return;
        }
        self.world.has_served.remove(&id);
        let Some(record) = self.server.zone.children_of(host).iter().find(|it| it.id == id && it.is_active()).cloned()
        else {
            return;
        };
        let Some(grant) = self.world.grants.get(&id).copied() else {
            return self
                .violate([format!("{name} was started with a new release that the gate had not admitted it to")]);
        };
        // A bad release that is deployed to a healthy cluster must halt at its first node.
        if self.world.bad_releases.contains(&release) && !grant.is_forced {
            let is_hit = |peer: &&Arc<Node>| {
                peer.is_active()
                    && self.world.hit_by_bad_release.contains(&peer.id)
                    && self.world.releases.get(&peer.id) == Some(&release)
            };
            let other = record
                .cluster()
                .and_then(|cluster| self.server.zone.peers(cluster).filter(|it| it.id != id).find(is_hit));
            self.violate(
                other.map(|other| format!("{name} got the bad release that had halted at {}", other.hostname)),
            );
            self.world.hit_by_bad_release.insert(id);
        }
    }

    /// Checks that no other copy of a node's folder is in use when its service starts. An operator may have said that
    /// the other is dead.
    pub(crate) fn check_only_copy(&mut self, name: &Hostname, id: &NodeId) {
        let runs = |twin: &&NodeId| {
            let mut installations = self.world.machines.values().filter_map(|machine| machine.installation.as_ref());
            installations.any(|it| it.processes.contains_key(twin.as_str())) && !self.world.may_run_on.contains(*twin)
        };
        let twin = self.world.twins(id).find(runs).cloned();
        self.violate(twin.map(|twin| format!("{name} was started while {twin} ran on a copy of its data")));
    }

    /// A leased node that still runs, although it had left the cluster when this node joined.
    fn leased_predecessor(&self, node: &AssignedNode, id: &NodeId) -> Option<Hostname> {
        node.run.as_ref()?.lease?;
        let joined_at = *self.world.joined_at.get(id)?;
        let mut peers = self.server.zone.nodes_of_cluster(&node.application, &node.member.cluster);
        let is_predecessor = |peer: &&Arc<Node>| {
            peer.state != State::Active
                && peer.id != *id
                && self.world.left_at.get(&peer.hostname).is_some_and(|&(left_at, _)| left_at <= joined_at)
                && self.world.process_of(peer).is_some()
                && !self.world.may_run_on.contains(&peer.id)
        };
        peers.find(is_predecessor).map(|peer| peer.hostname.clone())
    }
}
