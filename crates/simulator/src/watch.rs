//! Safety, judged by what the world knows. None of this asks the gate or the jobs what they think.
//!
//! The zone is not blamed for a fault, nor for a step that it takes before it can have noticed one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rules::jobs::Job;
use terms::{NodeType, State, Timestamp};
use zone::{Change, ClusterSpec, Node, Zone};

use crate::plane::Commit;
use crate::simulation::{Author, NOTICE};
use crate::world::World;

/// What the tracker may take, beyond the silence that it waits for.
const SLACK: Duration = Duration::from_secs(35);

pub(crate) struct Watch<'a> {
    pub(crate) world: &'a World,
    pub(crate) commit: &'a Commit,
    pub(crate) after: &'a Zone,
    pub(crate) author: Author,
    pub(crate) now: Timestamp,
}

impl Watch<'_> {
    pub(crate) fn violations(&self) -> Vec<String> {
        let judge = |change: &Change<Node>| {
            let node = change.record();
            let before = change.before().map(Arc::as_ref);
            self.judge(before, change.after()?).err().map(|problem| format!("{} {problem}", node.hostname))
        };
        self.commit.changes.nodes.iter().filter_map(judge).collect()
    }

    fn judge(&self, before: Option<&Node>, after: &Node) -> Result<(), String> {
        let Some(before) = before.filter(|before| before.is_active()) else {
            return if after.is_active() {
                self.joining(after)
            } else {
                before.map_or(Ok(()), |it| self.wiping(it, after))
            };
        };
        match after.state {
            State::Failed if self.author == Author::Job(Job::NodeFailer) && !before.want_to_fail => {
                self.failing(before)
            }
            State::Active
                if self.author == Author::Job(Job::NodeFailer) && after.want_to_fail && !before.want_to_fail =>
            {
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
        self.world.is_unavailable(
            node,
            self.now,
            self.after.settings().timing.silence.duration().unwrap_or_default() + SLACK,
        )
    }

    fn all_available<'a>(&self, step: &str, mut nodes: impl Iterator<Item = &'a Arc<Node>>) -> Result<(), String> {
        nodes
            .find(|node| self.is_unavailable(node))
            .map_or(Ok(()), |other| Err(format!("{step} while {} was unavailable", other.hostname)))
    }

    fn votes(node: &Node) -> bool {
        node.node_type == NodeType::Config || node.cluster().is_some_and(|cluster| cluster.care.quorum)
    }

    fn joining(&self, node: &Node) -> Result<(), String> {
        let Some(cluster) = node.cluster().filter(|cluster| cluster.care.quorum) else { return Ok(()) };
        let members = self.others(node).count();
        if members > 0 && self.after.peers(cluster).filter(|peer| peer.is_active()).count() > members + 1 {
            return Err("joined a quorum together with another".into());
        }
        self.all_available("joined a quorum", self.others(node))
    }

    fn stopping(&self, node: &Node) -> Result<(), String> {
        let group = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.group);
        if Self::votes(node) {
            return self.all_available("was let stop", self.others(node));
        }
        if !node.cluster().is_some_and(|cluster| cluster.cluster_type.is_content()) {
            return Ok(());
        }
        let is_grouped = self.others(node).any(|other| group(other) != group(node));
        let is_rebooting = |other: &&Arc<Node>| {
            self.world.machine_of(other).is_some_and(|it| it.back_at.is_some())
                || self.world.service_of(other).is_some_and(|it| it.is_stopped())
        };
        let rivals = self.others(node).filter(|other| !is_grouped || group(other) != group(node));
        self.all_available("was let stop", rivals.filter(is_rebooting))
    }

    fn leaving(&self, node: &Node) -> Result<(), String> {
        if node.node_type == NodeType::Config {
            let enough =
                if self.others(node).count() < 2 { Err("left fewer than two config servers".into()) } else { Ok(()) };
            return enough.and(self.all_available("left", self.others(node)));
        }
        let is_kept = |cluster: &&ClusterSpec| self.after.wanted_nodes(cluster).is_some();
        let Some(cluster) = node.cluster().filter(is_kept) else { return Ok(()) };
        if self.author == Author::Owner && cluster.cluster_type.is_content() && !node.is_retired() {
            // Its owner has dropped its group, and named the cluster in doing so.
            return Ok(());
        }
        let is_drained =
            self.world.service_of(node).and_then(|service| service.drained_at).is_some_and(|at| at <= self.now);
        if cluster.stateful && !is_drained {
            return Err("left before it had handed over its data".into());
        }
        if !cluster.stateful && self.world.is_unavailable(node, self.now, Duration::ZERO) {
            return Ok(());
        }
        let needed = || self.others(node).filter(|other| Self::votes(node) || !other.is_retired());
        if needed().count() < self.after.wanted_nodes(cluster).unwrap_or(0) as usize {
            return Err("left a cluster that was short without it".into());
        }
        self.all_available("left", needed())
    }

    fn wiping(&self, before: &Node, after: &Node) -> Result<(), String> {
        let is_expiry = matches!(self.author, Author::Job(_)) && after.state == State::Dirty;
        let left = before.state_event().filter(|event| event.agent != terms::Agent::DirtyExpirer);
        let has_data =
            matches!(before.state, State::Failed | State::Inactive) && before.cluster().is_some_and(|it| it.stateful);
        match left.filter(|_| is_expiry && has_data && before.node_type == NodeType::Tenant) {
            Some(left) if self.now < left.at + self.after.settings().timing.keep_data => {
                Err("had its data given up too soon".into())
            }
            _ => Ok(()),
        }
    }

    fn failing(&self, node: &Node) -> Result<(), String> {
        let zone = &self.commit.before;
        let machine = |node: &Node| node.parent.clone().unwrap_or_else(|| node.hostname.clone());
        if zone.node(&machine(node)).is_some_and(|host| host.want_to_fail) {
            return Ok(());
        }
        let grace = zone.settings().timing.grace;
        // A machine that a reboot has silenced is down to the zone from then on, whatever befalls it later.
        let is_long_dead = self
            .world
            .dead_for(node, self.now)
            .is_some_and(|dead| node.suspension().is_some() || Some(dead + NOTICE) >= grace.duration());
        if !is_long_dead || self.now < zone.memory().started + grace {
            return Err("was failed, and had not been down for the grace period".into());
        }
        let is_recent = |it: &&Arc<Node>| {
            it.want_to_fail
                || (it.state == State::Failed
                    && it.state_event().is_some_and(|it| self.now.since(it.at) < Duration::from_hours(24)))
        };
        let recent: Vec<_> = zone.nodes().filter(is_recent).collect();
        let machines: BTreeSet<_> = recent.iter().map(|it| machine(it)).chain([machine(node)]).collect();
        if recent.len() >= (zone.nodes().len() * 4 / 100).max(2) && machines.len() > 2 {
            return Err(format!("was failed, after {} others in a day", recent.len()));
        }
        Ok(())
    }
}
