//! A cluster's term together with its members and their reports.

use std::net::SocketAddr;
use std::sync::Arc;

use types::{Phase, Quorum, Replica, ReplicaReport, Term, TermVersion};
use zone::{ClusterSpec, Election, Node, Zone};

use crate::releases;

/// What a node's agent last said of the node's part in its term.
pub fn report_of<'a>(zone: &'a Zone, node: &Node) -> Option<&'a ReplicaReport> {
    zone.memory().replicas.get(&node.hostname).filter(|(id, _)| *id == node.id).map(|(_, report)| &**report)
}

/// Where a node's agent answers probes.
pub fn agent_address(zone: &Zone, node: &Node) -> Option<SocketAddr> {
    Some((*zone.host_of(node)?.addresses.first()?, zone.settings().relocation.port).into())
}

pub(super) struct Members<'a> {
    pub(super) zone: &'a Zone,
    pub(super) cluster: &'a ClusterSpec,
    pub(super) election: &'a Election,
    pub(super) term: &'a Term,
    /// The active nodes, by index.
    pub(super) nodes: Vec<&'a Node>,
}

impl<'a> Members<'a> {
    pub(super) fn of(zone: &'a Zone, cluster: &'a ClusterSpec) -> Option<Self> {
        let election = &**zone.election(cluster)?;
        let nodes = Vec::from_iter(zone.peers(cluster).filter(|node| node.is_active()).map(Arc::as_ref));
        let cluster = nodes.first()?.cluster()?;
        Some(Self { zone, cluster, election, term: &election.term, nodes })
    }

    pub(super) fn node(&self, replica: &Replica) -> Option<&'a Node> {
        self.nodes.iter().copied().find(|node| node.id.as_str() == replica.id)
    }

    pub(super) fn replica(&self, node: &Node) -> Option<Replica> {
        Some(Replica {
            id: node.id.to_string(),
            hostname: node.hostname.clone(),
            index: node.allocation.as_ref()?.index,
            address: *self.zone.addresses_of(node).first()?,
            agent: agent_address(self.zone, node)?,
        })
    }

    /// A member's report on the present election or primary, unless the member has fallen silent since.
    pub(super) fn report(&self, node: &Node) -> Option<&'a ReplicaReport> {
        let is_heard = node.health.as_ref().is_some_and(|health| !health.is_silent);
        report_of(self.zone, node).filter(|it| is_heard && (self.term.began..=self.term.version).contains(&it.version))
    }

    pub(super) fn says(&self, replica: &Replica, test: impl Fn(&ReplicaReport) -> bool) -> bool {
        self.node(replica).and_then(|node| self.report(node)).is_some_and(test)
    }

    /// The position of a member that has done all that the latest version asks of it.
    pub(super) fn position(&self, node: &Node) -> Option<u64> {
        self.report(node).filter(|report| report.version == self.term.version)?.position
    }

    pub(super) fn position_of(&self, replica: &Replica) -> Option<u64> {
        self.position(self.node(replica)?)
    }

    /// The primary, unless it is known to be down or demoted.
    pub(super) fn working_primary(&self) -> Option<&'a Node> {
        let is_demoted = |node| self.report(node).is_some_and(|report| report.is_demoted);
        self.node(self.term.primary()?).filter(|&node| !node.is_down() && !is_demoted(node))
    }

    pub(super) fn in_phase_for(&self, now: types::Timestamp) -> std::time::Duration {
        now.since(self.zone.counted_from(self.election.since, now))
    }

    /// The value that the cluster is to have. One that shrinks to a single node keeps its own while it has confirmers.
    pub(super) fn synchronous(&self, confirmers: usize) -> u32 {
        let nodes = self.zone.wanted_nodes(self.cluster).unwrap_or(self.nodes.len() as u32).max(confirmers as u32 + 1);
        self.cluster.primary().map_or(0, |table| table.synchronous(nodes))
    }

    pub(super) fn quorum_of(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Quorum {
        let mut confirmers = Vec::from_iter(nodes.into_iter().filter_map(|node| self.replica(node)));
        confirmers.sort_by_key(|confirmer| confirmer.index);
        Quorum { synchronous: self.synchronous(confirmers.len()), confirmers }
    }

    /// Ranks the nodes that would do as a primary. The best is one that is not about to stop.
    pub(super) fn fitness(&self, node: &Node) -> impl Ord + use<> {
        let is_leaving = node.is_retired() || node.retirement.retire || node.want_to_fail;
        let host = self.zone.host_of(node);
        let is_to_stop = releases::is_outdated(self.zone, node)
            || node.allocation.as_ref().is_some_and(|it| it.restart.is_pending())
            || host.is_some_and(|host| host.reboot.is_pending());
        (!node.is_down(), !is_leaving, node.suspension().is_none(), !is_to_stop)
    }

    /// The next version of the term, which is yet to be changed.
    pub(super) fn revised(&self) -> Term {
        let serial = self.term.version.serial.saturating_add(1).max(self.zone.revision());
        let failover_after = self.cluster.primary().map_or(self.term.failover_after, |it| it.failover_after());
        Term { version: TermVersion { epoch: self.zone.epoch(), serial }, failover_after, ..self.term.clone() }
    }

    /// The term that a node is to lead. The data of each of `confirmers` must be a prefix of that node's.
    pub(super) fn led_by(&self, heir: &Node, number: u64, floor: u64, confirmers: Vec<&'a Node>) -> Option<Term> {
        let term = self.revised();
        Some(Term {
            number,
            began: term.version,
            phase: Phase::Led { primary: self.replica(heir)?, switchover: None },
            quorum: self.quorum_of(confirmers.into_iter().filter(|node| node.id != heir.id)),
            earlier_quorums: Vec::new(),
            floor,
            target: None,
            ..term
        })
    }

    /// Whether the term is from before the zone was restored, so that the members may have gone on to later ones.
    pub(super) fn is_from_backup(&self) -> bool {
        self.term.version.epoch != self.zone.epoch()
    }

    /// The latest term that a member has stored, if the zone has no record of it.
    pub(super) fn later_term(&self) -> Option<&'a Term> {
        let stored = self.nodes.iter().filter_map(|node| report_of(self.zone, node)?.later_term.as_ref());
        stored.filter(|term| term.version > self.term.version).max_by_key(|term| term.version)
    }

    /// The members that may know of a later term, and have yet to say that they do not. No later term can have taken
    /// effect without the primary or a confirmer of this one.
    pub(super) fn unheard(&self) -> impl Iterator<Item = &'a types::Hostname> {
        let knows_no_more = |node: &Node| report_of(self.zone, node).is_some_and(|it| it.version <= self.term.version);
        let named = self.term.last_primary().into_iter().chain(self.term.confirmers());
        let first_members = self.nodes.iter().filter(|_| self.term.last_primary().is_none());
        (named.filter(move |it| !self.node(it).is_some_and(knows_no_more)).map(|it| &it.hostname))
            .chain(first_members.filter(move |node| !knows_no_more(node)).map(|node| &node.hostname))
    }
}
