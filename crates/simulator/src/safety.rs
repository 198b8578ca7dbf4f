//! Safety, judged by what the world knows. No check here asks the gate or the jobs what they think.
//!
//! The zone is not blamed for a fault, nor for a step that it takes before it can have noticed one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{Copies, NodeType, State, Timestamp};
use zone::{Change, ClusterSpec, Node};

use crate::events::Author;
use crate::server::{Commit, Server};
use crate::time::AGENT_DELAY;
use crate::world::{World, hooks, is_condemned, machine_name};

const DAY: Duration = Duration::from_hours(24);

/// The safety checks of one commit.
pub(crate) struct SafetyCheck<'a> {
    pub(crate) world: &'a World,
    pub(crate) commit: &'a Commit,
    /// The server, whose zone is the one that the commit has made.
    pub(crate) server: &'a Server,
    pub(crate) author: Author,
    pub(crate) now: Timestamp,
    /// How long the zone may take to learn that a machine is dead.
    pub(crate) notice: Duration,
}

impl SafetyCheck<'_> {
    pub(crate) fn violations(&self) -> Vec<String> {
        let check = |change: &Change<Node>| {
            let node = change.record();
            let before = change.before().map(Arc::as_ref);
            self.check(before, change.after()?).err().map(|problem| format!("{} {problem}", node.hostname))
        };
        self.commit.changes.nodes.iter().filter_map(check).collect()
    }

    fn check(&self, before: Option<&Node>, after: &Node) -> Result<(), String> {
        let Some(before) = before.filter(|before| before.is_active()) else {
            let has_been_member =
                before.map_or(self.world.folder_of(after).is_some(), |it| it.state != State::Reserved);
            let is_recovered = self.author == Author::Operator && has_been_member;
            return if after.is_active() && !is_recovered {
                self.joining(after)
            } else {
                before.map_or(Ok(()), |it| self.wiping(it, after))
            };
        };
        match after.state {
            State::Failed if self.author.is_job("NodeFailer") && !before.want_to_fail => self.failing(before),
            State::Active if self.author.is_job("NodeFailer") && after.want_to_fail && !before.want_to_fail => {
                self.failing(before)
            }
            _ if before.is_host() => Ok(()),
            State::Active if before.suspension().is_none() && after.suspension().is_some() => self.stopping(before),
            State::Active | State::Failed => Ok(()),
            _ if self.author == Author::Operator => Ok(()),
            _ => self.leaving(before),
        }
    }

    fn others<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Arc<Node>> {
        let peers = node.cluster().into_iter().flat_map(|cluster| self.commit.before.peers(cluster));
        peers.filter(|peer| peer.is_active() && peer.hostname != node.hostname)
    }

    fn is_unavailable(&self, node: &Node) -> bool {
        self.world.is_unavailable(node, self.now, self.notice)
    }

    fn all_available<'a>(&self, step: &str, mut nodes: impl Iterator<Item = &'a Arc<Node>>) -> Result<(), String> {
        nodes
            .find(|node| self.is_unavailable(node))
            .map_or(Ok(()), |other| Err(format!("{step} while {} was unavailable", other.hostname)))
    }

    fn votes(node: &Node) -> bool {
        node.node_type == NodeType::Config || node.cluster().is_some_and(|cluster| cluster.disruption.quorum)
    }

    fn joining(&self, node: &Node) -> Result<(), String> {
        let Some(cluster) = node.cluster().filter(|cluster| cluster.disruption.quorum) else { return Ok(()) };
        let stays = |other: &&Arc<Node>| self.server.zone.node(&other.hostname).is_some_and(|it| it.is_active());
        let members = self.others(node).filter(stays).count();
        if members > 0 && self.server.zone.peers(cluster).filter(|peer| peer.is_active()).count() > members + 1 {
            return Err("joined a quorum together with another".into());
        }
        self.all_available("joined a quorum", self.others(node).filter(stays))
    }

    fn stopping(&self, node: &Node) -> Result<(), String> {
        let group = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.group);
        if Self::votes(node) {
            // The gate never blocks the repair of a member that is not serving anyway.
            if !self.world.is_available(node, self.now) {
                return Ok(());
            }
            return self.all_available("was allowed to stop", self.others(node));
        }
        if !node.cluster().is_some_and(|cluster| cluster.cluster_type.is_content()) {
            return Ok(());
        }
        let is_grouped = self.others(node).any(|other| group(other) != group(node));
        let is_rebooting = |other: &&Arc<Node>| {
            self.world.machine_of(other).is_some_and(|it| it.back_at.is_some())
                || self.world.service_of(other).is_some_and(|it| it.transfer.is_some() || it.saved_as.is_some())
        };
        let rivals = self.others(node).filter(|other| !is_grouped || group(other) != group(node));
        self.all_available("was allowed to stop", rivals.filter(is_rebooting))
    }

    fn leaving(&self, node: &Node) -> Result<(), String> {
        if node.node_type == NodeType::Config {
            if self.others(node).count() < 2 {
                return Err("left fewer than two config servers".into());
            }
            return self.all_available("left", self.others(node));
        }
        let is_kept = |cluster: &&ClusterSpec| cluster.is_managed() && self.server.zone.wanted_nodes(cluster).is_some();
        let Some(cluster) = node.cluster().filter(is_kept) else { return Ok(()) };
        if self.author == Author::Owner && cluster.cluster_type.is_content() && !node.is_retired() {
            // The cluster's owner has dropped the node's group, and named the cluster in doing so.
            return Ok(());
        }
        let folder = self.world.folder_of(node);
        let has_all = cluster.disruption.copies.map_or(cluster.disruption.quorum, |it| it == Copies::All);
        let must_drain = hooks(node).map_or(!has_all, |hooks| !hooks.drain.is_empty());
        let is_given_up = folder.is_some_and(|folder| self.world.data.is_written_off(folder));
        if folder.is_some() && must_drain && !is_given_up && !self.world.is_drained(node) {
            return Err("left before it had handed over its data".into());
        }
        let is_idle = !self.world.is_available(node, self.now);
        if is_idle && folder.is_none() && !Self::votes(node) {
            return Ok(());
        }
        // A replica that never caught up can be withdrawn, and the one that it was to replace stands in for it.
        let stands_in = |other: &Node| has_all && is_idle && !self.is_unavailable(other);
        let needed = || self.others(node).filter(|it| Self::votes(node) || !it.is_retired() || stands_in(it));
        if needed().count() < self.server.zone.wanted_nodes(cluster).unwrap_or(0) as usize {
            return Err("left a cluster that was short without it".into());
        }
        self.all_available("left", needed())
    }

    fn wiping(&self, before: &Node, after: &Node) -> Result<(), String> {
        let is_expiry = matches!(self.author, Author::Job(_)) && is_condemned(after);
        match is_expiry && self.world.is_kept(before, self.now, self.server.zone.settings().timing.keep_data) {
            true => Err("had its data given up too soon".into()),
            false => Ok(()),
        }
    }

    fn failing(&self, node: &Node) -> Result<(), String> {
        let zone = &self.commit.before;
        if zone.node(machine_name(node)).is_some_and(|host| host.want_to_fail) {
            return Ok(());
        }
        let grace = zone.settings().timing.grace;
        // A machine that a reboot has silenced is down to the zone from then on, whatever befalls it later.
        let is_long = |dead: Duration| node.suspension().is_some() || Some(dead + AGENT_DELAY) >= grace.duration();
        let is_long_dead = self.world.dead_for(node, self.now).is_some_and(is_long);
        let is_beyond_repair =
            self.world.machine_of(node).is_none() || self.world.service_of(node).is_some_and(|it| it.is_blank);
        if !(is_long_dead || is_beyond_repair) || self.now < self.server.started_at + grace {
            return Err("was failed, and had not been down for the grace period".into());
        }
        let has_failed_lately = |it: &Node| {
            it.state == State::Failed
                && self.world.left_at.get(&it.hostname).is_some_and(|&(at, _)| self.now.since(at) < DAY)
                && it.state_event().is_some_and(|event| self.server.clock(self.now).since(event.at) < DAY)
        };
        let is_recent = |it: &&Arc<Node>| it.want_to_fail || has_failed_lately(it);
        // A node that has failed on a working host counts only against the nodes of its own tenant.
        let has_working_host = |it: &Node| zone.host_of(it).is_some_and(|host| host.is_active() && !host.is_down());
        let counts = |it: &&Arc<Node>| has_working_host(node) || !it.is_managed() || !has_working_host(it);
        let recent: Vec<_> = zone.nodes().filter(is_recent).filter(counts).collect();
        let machines: BTreeSet<_> = recent.iter().map(|it| machine_name(it)).chain([machine_name(node)]).collect();
        if recent.len() >= (zone.nodes().len() * 4 / 100).max(2) && machines.len() > 2 {
            let others = Vec::from_iter(recent.iter().map(|it| it.hostname.as_str())).join(", ");
            return Err(format!("was failed within a day of {others}"));
        }
        Ok(())
    }
}
