//! Safety, judged by what the world knows. No check here asks the gate or the jobs what they think.
//!
//! The zone is not blamed for a fault, nor for a step that it takes before it can have noticed one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{ClusterType, Copies, NodeType, State, Timestamp};
use zone::{Change, ClusterSpec, Node, Zone};

use crate::events::Author;
use crate::hosts::Direction;
use crate::server::{Commit, Server};
use crate::time::AGENT_DELAY;
use crate::world::{Disturbance, World, cluster_key, hooks, is_condemned, machine_name};

const DAY: Duration = Duration::from_hours(24);

/// Judges what a cluster can bear. The zone is only asked who the members are.
pub(crate) struct Judge<'a> {
    pub(crate) world: &'a World,
    pub(crate) zone: &'a Zone,
    pub(crate) now: Timestamp,
    pub(crate) notice: Duration,
}

impl Judge<'_> {
    /// Whether a member that serves may stop, on a permission that was given at `granted_at`. The zone answers for the
    /// members that it has stopped itself, and for those that it could know to be unavailable by then.
    pub(crate) fn can_bear_stop(&self, node: &Node, granted_at: Timestamp) -> Result<(), String> {
        let Some(cluster) = node.cluster() else { return Ok(()) };
        let group = |node: &Node| node.allocation.as_ref().map(|allocation| allocation.group);
        let others = || self.zone.peers(cluster).filter(|peer| peer.is_active() && peer.hostname != node.hostname);
        let is_away = |other: &&Arc<Node>| {
            if !cluster.is_managed() && !node.is_server() {
                return self.world.machine_of(other).is_some_and(|it| it.back_at.is_some())
                    || self.world.service_of(other).is_some_and(|it| it.transfer.is_some() || it.saved_as.is_some());
            }
            let is_member =
                self.world.joined_at.get(&other.id).is_none_or(|&at| at < granted_at || granted_at == self.now);
            let is_known = self.world.is_supervised(other) || granted_at == self.now;
            is_member
                && is_known
                && self.world.is_unavailable(other, self.now, self.notice + self.now.since(granted_at))
        };
        let is_grouped = others().any(|other| group(other) != group(node));
        let mut away = others().filter(|other| !is_grouped || group(other) != group(node)).filter(is_away);
        let most = match (cluster.cluster_type, cluster.disruption.max_down) {
            _ if cluster.disruption.quorum || node.is_server() => 1,
            (_, Some(most)) => most as usize,
            (ClusterType::Container, _) if !cluster.holds_data() => ((others().count() + 1) * 21 / 200).max(1),
            (ClusterType::Admin, _) if !cluster.holds_data() => usize::MAX,
            _ => 1,
        };
        match away.nth(most - 1) {
            Some(other) => Err(format!("while {} was unavailable", other.hostname)),
            None if granted_at == self.now => self.has_no_lost_voter(node),
            None => Ok(()),
        }
    }

    /// Checks that every voter of a node's quorum is still a member.
    fn has_no_lost_voter(&self, node: &Node) -> Result<(), String> {
        let members = || node.cluster().into_iter().flat_map(|it| self.zone.peers(it)).filter(|peer| peer.is_active());
        let is_lost = |index: &&u32| !members().any(|it| it.allocation.as_ref().is_some_and(|it| it.index == **index));
        let lost = cluster_key(node).and_then(|cluster| self.world.voters.get(&cluster)?.iter().find(is_lost));
        lost.map_or(Ok(()), |index| Err(format!("while its quorum still counted the voter {index}, which had left")))
    }
}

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
            change
                .after()
                .map_or_else(|| self.deleting(node), |after| self.check(before, after))
                .err()
                .map(|problem| format!("{} {problem}", node.hostname))
        };
        self.commit.changes.nodes.iter().filter_map(check).collect()
    }

    /// The member whose place a node takes in this commit, or the node that takes a member's place.
    fn counterpart(&self, node: &Node) -> Option<&Arc<Node>> {
        let is_swapped = |change: &&Change<Node>| {
            let other = change.record();
            other.is_active() != node.is_active()
                && change.before().is_some_and(|before| before.is_active() == node.is_active())
                && self.world.twins(&node.id).any(|twin| *twin == other.id)
        };
        self.commit.changes.nodes.iter().find(is_swapped).and_then(Change::after)
    }

    /// A relocation changes a member's address and nothing else, so its service must have stopped, and its copy be whole.
    fn handing_over(&self, source: &Node, target: &Node) -> Result<(), String> {
        let copy = BTreeSet::from_iter(self.world.folder_of(target));
        match self.world.folder_of(source) {
            _ if self.world.process_of(source).is_some() => Err("was handed over while it ran".into()),
            Some(folder) if !copy.is_empty() && !self.world.data.is_covered_by(folder, &copy) => {
                Err(format!("was handed over to {}, which lacked some of its data", target.hostname))
            }
            _ => Ok(()),
        }
    }

    fn check(&self, before: Option<&Node>, after: &Node) -> Result<(), String> {
        let is_swapped = self.author == Author::Agent && before.is_some_and(|it| it.is_active() != after.is_active());
        if let Some(other) = is_swapped.then(|| self.counterpart(after)).flatten() {
            return if after.is_active() { Ok(()) } else { self.handing_over(after, other) };
        }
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

    fn deleting(&self, node: &Node) -> Result<(), String> {
        let is_kept = self.world.is_kept(node, self.now, self.server.zone.settings().timing.keep_data);
        match self.author {
            Author::Operator | Author::Owner => Ok(()),
            _ if node.is_active() && self.world.machine_of(node).is_some() => {
                Err("was deleted while it was in use".into())
            }
            _ if is_kept => Err("was deleted while its data was to be kept".into()),
            _ => Ok(()),
        }
    }

    fn judge<'a>(&'a self, zone: &'a Zone) -> Judge<'a> {
        Judge { world: self.world, zone, now: self.now, notice: self.notice }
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
        if members > 0 {
            self.judge(&self.server.zone).has_no_lost_voter(node).map_err(|problem| format!("joined {problem}"))?;
        }
        self.all_available("joined a quorum", self.others(node).filter(stays))
    }

    fn stopping(&self, node: &Node) -> Result<(), String> {
        // The gate never blocks the repair of a member that is not serving anyway, and an operator may override it.
        if !self.world.is_steady(node, self.now, self.notice) || self.author == Author::Operator {
            return Ok(());
        }
        let verdict = self.judge(&self.commit.before).can_bear_stop(node, self.now);
        verdict.map_err(|problem| format!("was allowed to stop {problem}"))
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
        if self.world.is_in_dropped_group(&self.server.zone, node) {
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
        let is_idle = !self.world.is_steady(node, self.now, self.notice);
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
        let installation = self.world.machine_of(node).and_then(|machine| machine.installation.as_ref());
        // Nothing says for how long the agent of a machine with a blank disk was silent before that.
        let is_long_silent = installation.map_or(self.world.has_agents, |it| is_long(self.now.since(it.heard_at)));
        let is_long_dead = is_long_silent || self.world.dead_for(node, self.now).is_some_and(is_long);
        let is_beyond_repair = self.world.machine_of(node).is_none() || self.world.is_blank(node);
        let is_in_touch =
            installation.filter(|it| self.now.since(it.heard_at) < self.notice / 2 && self.world.is_supervised(node));
        if is_in_touch.is_some_and(|it| self.now + self.notice < it.full_until && it.upsets == 1) && !is_beyond_repair {
            return Err("was failed for its agent's full disk".into());
        }
        if is_in_touch.is_some_and(|it| it.upsets == 0)
            && self.world.releases.get(&node.id).is_none_or(|it| !it.is_good())
            && !is_beyond_repair
        {
            return Err("was failed for its release, or before it had been started".into());
        }
        // A node that faults keep hitting may be failed for that, and so may one whose checks fail while it runs.
        let is_troubled = installation.is_some_and(|it| it.upsets >= 3 || it.loses(Direction::ToAgent))
            || (self.world.is_supervised(node)
                && self.world.process_of(node).is_none_or(|it| self.now.since(it.doubted_at) < Duration::from(grace))
                && installation.is_none_or(|it| it.upsets > 0));
        let is_planned = self.world.disturbances.get(&node.id) == Some(&Disturbance::Planned)
            && node.suspension().is_some()
            && !self.world.is_running(node);
        if !(is_long_dead || is_beyond_repair || is_troubled || is_planned) || self.now < self.server.started_at + grace
        {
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
