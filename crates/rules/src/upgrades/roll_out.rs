//! The roll-out of an OS to one type of host: how each host is upgraded, and which hosts are next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use types::{ApplicationId, ClusterId, EventKind, Hostname, NodeType, OsStrategy, Span, State, Timestamp};
use zone::{DiskRefusal, Node, OsTarget, Zone};

use super::{is_changing, is_new, version_to_install};
use crate::{flags, infrastructure, snapshots};

pub struct RollOut<'a> {
    pub(super) zone: &'a Zone,
    pub host_type: NodeType,
    pub target: &'a OsTarget,
    pub(super) now: Timestamp,
    is_major: std::cell::OnceCell<bool>,
}

/// Why a host is not started yet. Each message reads as the end of "3 hosts wait, since …".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Delay {
    #[error("as many are under way as may be (flag max-os-upgrades)")]
    Limit,
    #[error("a cluster on them has other nodes on the move")]
    Cluster,
    #[error("they are under {0} old (timing.os_upgrade)")]
    New(Span),
    #[error("the flag defer-os-upgrade is set for them")]
    Deferred,
    #[error("their provider does not offer that version")]
    Unavailable,
    #[error("they are on their way out")]
    Leaving,
    #[error("they were given that version, and report another")]
    Refuses,
    #[error("they would be emptied, and have a config server that the zone cannot replace")]
    ConfigServer,
}

type ClusterKey<'a> = (&'a ApplicationId, &'a ClusterId);

/// The groups of each stateful cluster that have nodes on the move.
type Busy<'a> = BTreeMap<ClusterKey<'a>, BTreeSet<u32>>;

fn groups<'a>(nodes: impl IntoIterator<Item = &'a Arc<Node>>) -> Busy<'a> {
    let mut busy = Busy::new();
    for allocation in nodes.into_iter().filter(|node| node.is_active()).filter_map(|node| node.allocation.as_ref()) {
        if allocation.cluster.stateful || allocation.cluster.holds_data() {
            busy.entry((&allocation.cluster.owner, &allocation.cluster.id)).or_default().insert(allocation.group);
        }
    }
    busy
}

impl<'a> RollOut<'a> {
    pub fn of(zone: &'a Zone, host_type: NodeType, now: Timestamp) -> Option<Self> {
        let target = zone.control().os_targets.get(&host_type)?;
        Some(Self { zone, host_type, target, now, is_major: Default::default() })
    }

    pub fn all(zone: &'a Zone, now: Timestamp) -> impl Iterator<Item = Self> {
        zone.control().os_targets.keys().filter_map(move |&host_type| Self::of(zone, host_type, now))
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &'a Arc<Node>> + use<'a> {
        self.zone.nodes_of_type(self.host_type)
    }

    pub(super) fn has_target(&self, host: &Node) -> bool {
        host.status.os_version.as_ref() == Some(&self.target.version)
    }

    pub(super) fn is_given_target(&self, host: &Node) -> bool {
        host.status.wanted_os_version.as_ref() == Some(&self.target.version)
    }

    /// Whether a host that has the OS is back, and its nodes too.
    pub(super) fn is_settled(&self, host: &Node) -> bool {
        let mut family = self.zone.children_of(&host.hostname).iter().map(Arc::as_ref).chain([host]);
        !is_changing(host) && host.is_active() && !host.is_down() && family.all(|node| node.suspension().is_none())
    }

    /// Whether the provider has installed the target OS on a host whose agent has since reported another. Installing it
    /// again would not help.
    pub(super) fn rejects_target(&self, host: &Node) -> bool {
        let reported = host.history.last(EventKind::OsUpgraded).map(|event| event.at);
        let is_late = reported.is_some_and(|at| at >= self.target.since && Some(at) >= host.status.upgrading_since);
        self.zone.settings().is_dynamic() && self.is_given_target(host) && !self.has_target(host) && is_late
    }

    /// How a host is being upgraded, if it is. A host that is being reinstalled counts until it is back.
    pub fn under_way(&self, host: &Node) -> Option<OsStrategy> {
        let flags = host.retirement;
        let is_open = self.is_given_target(host) && (is_changing(host) || host.status.upgrading_since.is_some());
        if flags.rebuild {
            Some(if flags.retire { OsStrategy::Rebuilding } else { OsStrategy::SoftRebuilding })
        } else if !is_open || !matches!(host.state, State::Active | State::Provisioned) || self.is_settled(host) {
            None
        } else if !self.zone.settings().is_dynamic() {
            Some(OsStrategy::Delegating)
        } else if flags.deprovision {
            Some(OsStrategy::Retiring)
        } else {
            // A host whose upgrade an operator has cancelled is chosen anew.
            self.has_target(host).then_some(OsStrategy::SoftRebuilding)
        }
    }

    /// A host whose own software is yet to be upgraded. The OS waits for that, so that two upgrades never mix.
    pub(super) fn host_with_old_agent(&self) -> Option<&'a Hostname> {
        let in_use = [State::Ready, State::Active].into_iter().flat_map(|it| self.zone.nodes_in(it, self.host_type));
        in_use.into_iter().find(|host| version_to_install(host).is_some()).map(|host| &host.hostname)
    }

    /// Every host that is yet to start, lowest version first, with how it starts now or why it does not.
    pub(super) fn queue(&self) -> Vec<(&'a Arc<Node>, Result<OsStrategy, Delay>)> {
        let zone = self.zone;
        let limit = if self.host_type == NodeType::Host { flags::most_os_upgrades(zone) } else { 1 };
        let mut taken = BTreeMap::<_, usize>::new();
        let mut queue = Vec::new();
        let mut rebuilt = Vec::new();
        for host in self.hosts() {
            match self.under_way(host) {
                Some(strategy) => {
                    *taken.entry(strategy).or_default() += 1;
                    if strategy != OsStrategy::Retiring {
                        rebuilt.extend(zone.children_of(&host.hostname));
                    }
                }
                None => queue.extend(self.strategy(host).map(|strategy| (host, strategy))),
            }
        }
        queue.sort_by_key(|(host, _)| &host.status.os_version);
        let mut busy = groups(zone.marked_nodes().filter(|node| node.is_asked_to_retire()).chain(rebuilt));
        let decide = |(host, strategy): (&'a Arc<Node>, OsStrategy)| {
            let own = groups(zone.children_of(&host.hostname));
            let taken = taken.entry(strategy).or_default();
            let clashes = |(cluster, groups): (&ClusterKey, &BTreeSet<u32>)| match strategy {
                OsStrategy::Delegating => false,
                OsStrategy::Retiring => busy.get(cluster).is_some_and(|moving| moving != groups),
                OsStrategy::Rebuilding | OsStrategy::SoftRebuilding => busy.contains_key(cluster),
            };
            let delay = (self.delay(host, strategy))
                .or((*taken >= limit).then_some(Delay::Limit))
                .or_else(|| own.iter().any(clashes).then_some(Delay::Cluster));
            if delay.is_none() {
                *taken += 1;
                busy.extend(own);
            }
            (host, delay.map_or(Ok(strategy), Err))
        };
        queue.into_iter().map(decide).collect()
    }

    /// Whether any host is a major version behind. The answer is cached, since it takes a look at every host.
    fn is_major(&self) -> bool {
        let major = self.target.version.major();
        let is_behind = |host: &Arc<Node>| host.status.os_version.as_ref().is_some_and(|it| it.major() < major);
        *self.is_major.get_or_init(|| self.zone.nodes_in(State::Active, self.host_type).any(is_behind))
    }

    /// How a host is being upgraded, or will be when its turn comes.
    pub(crate) fn expected_strategy(&self, host: &Node) -> Option<OsStrategy> {
        self.under_way(host).or_else(|| self.strategy(host))
    }

    /// How a host would be upgraded, or `None` if it is not to be upgraded.
    fn strategy(&self, host: &Node) -> Option<OsStrategy> {
        let is_of_target = |refusal: &DiskRefusal| refusal.os_version.as_ref() == Some(&self.target.version);
        let strategy = match &self.zone.settings().cloud.buying {
            None if self.is_major() => OsStrategy::Rebuilding,
            None => {
                let is_lower = host.status.os_version.as_ref() < Some(&self.target.version);
                return (host.is_active() && is_lower).then_some(OsStrategy::Delegating);
            }
            Some(_) if host.site.disk_refusal.as_ref().is_some_and(is_of_target) => OsStrategy::Retiring,
            Some(buying) if buying.replaces_root_disks && snapshots::unsavable_node(self.zone, host).is_none() => {
                OsStrategy::SoftRebuilding
            }
            Some(_) => OsStrategy::Retiring,
        };
        let is_there = host.is_active() || (host.state == State::Provisioned && !host.is_on_order());
        (is_there && !self.has_target(host)).then_some(strategy)
    }

    fn delay(&self, host: &Node, strategy: OsStrategy) -> Option<Delay> {
        let zone = self.zone;
        let account = zone.settings().cloud.enclave(host.account.as_ref()).cloned();
        let offered = zone.memory().cloud.os_versions.get(&(account, self.target.version.clone()));
        let flags = host.retirement;
        let is_emptied = matches!(strategy, OsStrategy::Retiring | OsStrategy::Rebuilding);
        if flags.deprovision || host.want_to_fail || (flags.retire && strategy != OsStrategy::Delegating) {
            Some(Delay::Leaving)
        } else if self.rejects_target(host) {
            Some(Delay::Refuses)
        } else if is_emptied && !infrastructure::is_replaceable(zone, host) {
            Some(Delay::ConfigServer)
        } else if flags::defers_os_upgrade(zone, host) {
            Some(Delay::Deferred)
        } else if is_new(zone, host, self.now) {
            Some(Delay::New(zone.settings().timing.os_upgrade))
        } else {
            (zone.settings().is_dynamic() && !offered.is_some_and(|&(is_offered, _)| is_offered))
                .then_some(Delay::Unavailable)
        }
    }
}
