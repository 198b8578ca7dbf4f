//! Counting the copies of a cluster's data that are within reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Copies, Hostname, Timestamp, Uptime, counted};
use zone::{ClusterSpec, Departure, Freshness, Node, Zone};

/// Replacing a holder now could leave its cluster without some of its data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{node} keeps its place, since no other copy of all its data is up (cluster {cluster} has copies = {copies}); \
     bring its host, its folder or its peers back, or have it replaced without its data by \
     `noderepo fail {node} --give-up-data {cluster}`"
)]
pub struct LastCopy {
    pub node: Hostname,
    pub cluster: ClusterId,
    pub copies: Copies,
}

/// A cluster that has fewer copies of some of its data than it should.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub application: ApplicationId,
    pub cluster: ClusterId,
    pub wanted: u32,
    pub available: u32,
}

/// The `copies` that a cluster can be counted on to have, or `None` if the cluster is gone. A raised value counts only
/// once every active node has caught up under it.
pub fn copies(zone: &Zone, cluster: &ClusterSpec) -> Option<Copies> {
    let confirmed =
        zone.peers(cluster).filter(|peer| peer.is_active() && peer.is_holder()).filter_map(|it| it.holding());
    Some(confirmed.map(|holding| holding.copies).fold(zone.wanted_copies(cluster)?, Ord::min))
}

/// Explains in one sentence what a value of `copies` means for a cluster of `nodes` nodes.
pub fn meaning(copies: Copies, nodes: u32) -> String {
    let effect = match copies.count(nodes) {
        0 => "its data may be thrown away, so any node is replaced by an empty one".into(),
        1 if nodes == 1 => {
            "its one node has the only copy, so it keeps its place and waits for its host if it is down".into()
        }
        1 => {
            "each node has data that no other has, so a node that is down keeps its place and waits for its host".into()
        }
        _ if copies == Copies::All => {
            "every node has all the data, so a failed node is replaced while another is up".into()
        }
        count => format!(
            "each piece of data is on {count} nodes, so a failed node is replaced while at most {} down or refilling",
            if count == 2 { "it alone is".into() } else { format!("{} are", counted(count as usize - 1, "node")) }
        ),
    };
    format!("copies = {copies}: {effect}")
}

/// Whether a managed node has joined an existing cluster, and has never caught up.
pub(crate) fn is_unfilled_newcomer(zone: &Zone, node: &Node) -> bool {
    node.holding().is_some_and(|holding| holding.freshness == Freshness::Unfilled)
        && crate::health::is_newcomer(zone, node)
}

/// Refuses to let these holders, which are of one cluster, leave unless another copy of all their data is up.
pub(crate) fn check_other_copy(zone: &Zone, leaving: &[&Node], now: Timestamp) -> Result<(), LastCopy> {
    let holders = || leaving.iter().filter(|node| node.is_holder() && !has_handed_over(node));
    let Some((first, cluster)) = holders().find_map(|node| Some((node, node.cluster()?))) else { return Ok(()) };
    if cluster.is_trusted(zone.settings()) {
        return Ok(());
    }
    let as_of = holders().map(|node| last_current(zone, node, now)).max().unwrap_or_default();
    let count = CopyCount::of(zone, cluster, leaving, as_of);
    match count.as_ref().filter(|_| keeps_acknowledged_writes(zone, cluster, leaving)).map_or(0, CopyCount::available) {
        0 => {
            let copies = count.map_or(Copies::ONE, |count| count.copies);
            Err(LastCopy { node: first.hostname.clone(), cluster: cluster.id.clone(), copies })
        }
        _ => Ok(()),
    }
}

/// Whether a cluster with a `primary` table has a primary without these nodes, or enough confirmers to elect one.
fn keeps_acknowledged_writes(zone: &Zone, cluster: &ClusterSpec, leaving: &[&Node]) -> bool {
    let Some(term) = zone.election(cluster).map(|election| &election.term) else { return true };
    let stays = |replica: &types::Replica| {
        let is_up = |peer: &Arc<Node>| peer.id.as_str() == replica.id && peer.is_active() && !peer.is_down();
        leaving.iter().all(|node| node.id.as_str() != replica.id) && zone.peers(cluster).any(is_up)
    };
    !leaving.iter().any(|node| term.counts_on(node.id.as_str()))
        || term.last_primary().is_some_and(stays)
        || term.quorums().all(|quorum| quorum.is_blocked_by(stays))
}

/// Refuses to replace a node that is down or marked to fail, unless its data is safe or an operator has accepted the
/// risk.
pub(crate) fn check_replaceable(zone: &Zone, node: &Node, now: Timestamp) -> Result<(), LastCopy> {
    let is_accepted = node.allocation.as_ref().is_some_and(|allocation| allocation.is_forced_out)
        || node.holding().is_some_and(|holding| holding.given_up.is_some());
    // A primary that is up hands over first, which pauses its writes for less time than a failover does.
    let leads = |it: &&ClusterSpec| zone.election(it).is_some_and(|it| it.term.is_primary(node.id.as_str()));
    match node.cluster().filter(leads) {
        _ if is_accepted => Ok(()),
        Some(cluster) => {
            Err(LastCopy { node: node.hostname.clone(), cluster: cluster.id.clone(), copies: Copies::All })
        }
        None => check_other_copy(zone, &[node], now),
    }
}

/// Whether a cluster has a copy up of all the data that it had at `as_of`.
pub(crate) fn has_copy(zone: &Zone, cluster: &ClusterSpec, as_of: Uptime) -> bool {
    CopyCount::of(zone, cluster, &[], as_of).is_some_and(|count| count.available() > 0)
}

/// Whether a cluster has all its nodes, and each has reported that it has caught up.
pub(super) fn is_refilled(zone: &Zone, cluster: &ClusterSpec) -> bool {
    let is_current = |node: &Arc<Node>| {
        node.cluster().is_some_and(ClusterSpec::reports_catching_up) && has_data_of(zone, node, Uptime::NEVER)
    };
    let serving = || zone.peers(cluster).filter(|node| node.is_serving());
    zone.wanted_nodes(cluster).is_some_and(|wanted| serving().count() >= wanted as usize) && serving().all(is_current)
}

/// The clusters that have fewer copies up than they should. A cluster in which no node has ever caught up has no data
/// yet.
pub fn shortfalls(zone: &Zone) -> Vec<Shortfall> {
    let of_cluster = |(application, id): (&ApplicationId, &ClusterId)| {
        let mut nodes = zone.nodes_of_cluster(application, id).filter(|node| node.is_holder());
        let has_been_filled = |node: &&Arc<Node>| node.holding().is_some_and(|it| it.freshness != Freshness::Unfilled);
        let cluster = nodes.find(has_been_filled)?.cluster().filter(|it| !it.is_trusted(zone.settings()))?;
        let count = CopyCount::of(zone, cluster, &[], Uptime::NEVER)?;
        let wanted = zone.wanted_copies(cluster)?.count(count.wanted_nodes);
        let available = count.available();
        (available < wanted).then(|| Shortfall {
            application: application.clone(),
            cluster: id.clone(),
            wanted,
            available,
        })
    };
    zone.applications().flat_map(|it| it.clusters.keys().map(|id| (&it.id, id))).filter_map(of_cluster).collect()
}

/// The last time at which a node had all the data that its cluster had.
pub(super) fn last_current(zone: &Zone, node: &Node, now: Timestamp) -> Uptime {
    match node.holding().map(|holding| holding.freshness) {
        Some(Freshness::Current) => zone.uptime_at(now),
        Some(Freshness::Until(at)) => at,
        Some(Freshness::Unfilled) | None => Uptime::default(),
    }
}

pub(super) fn has_handed_over(node: &Node) -> bool {
    node.holding().is_some_and(|it| it.is_drained) || node.health.as_ref().is_some_and(|it| it.up && it.drained)
}

/// Whether a node is up, and has all the data that its cluster had at `as_of`.
///
/// A replica stops being caught up when its primary dies, and the zone can hear of the two events in either order. So a
/// node counts if it was caught up until one silence period before `as_of`.
fn has_data_of(zone: &Zone, node: &Node, as_of: Uptime) -> bool {
    let is_up = match node.is_managed() {
        true => node.health.as_ref().is_some_and(|health| health.up),
        false => zone.host_of(node).is_none_or(|host| !host.is_down()),
    };
    let is_recent = node.holding().is_some_and(|holding| match holding.freshness {
        _ if holding.folder.is_lost() => false,
        Freshness::Current => true,
        Freshness::Until(at) => as_of != Uptime::NEVER && at + zone.settings().timing.silence >= as_of,
        Freshness::Unfilled => false,
    });
    is_up && is_recent && !node.want_to_fail
}

/// How many of a cluster's holders are within reach.
struct CopyCount {
    copies: Copies,
    wanted_nodes: u32,
    /// The holders that are up and have their data.
    present: u32,
    /// The holders that are down or leaving, and the places that are still to be refilled.
    lacking: u32,
    complete_groups: u32,
}

#[derive(Default)]
struct Group {
    serving: u32,
    lacking: u32,
}

impl CopyCount {
    fn of(zone: &Zone, cluster: &ClusterSpec, leaving: &[&Node], as_of: Uptime) -> Option<Self> {
        let (_, size) = zone.in_force(cluster)?;
        let mut groups = BTreeMap::<u32, Group>::new();
        let mut present = 0;
        let mut predecessors = 0;
        for node in zone.peers(cluster) {
            let Some(allocation) = &node.allocation else { continue };
            let group = groups.entry(allocation.group).or_default();
            group.serving += u32::from(node.is_serving());
            if !node.is_active() {
                // Nothing says when a node that is only allocated has been refilled, so its predecessor stands for it.
                let is_refilling = node.holding().is_some_and(|holding| holding.departure == Departure::Refilling);
                group.lacking += u32::from(is_refilling && !node.is_managed());
                predecessors += u32::from(is_refilling && !node.is_managed());
            } else if node.is_retired() && (has_handed_over(node) || !node.is_holder()) {
            } else if has_data_of(zone, node, as_of) && !leaving.iter().any(|it| it.hostname == node.hostname) {
                present += 1;
            } else {
                group.lacking += 1;
            }
        }
        let serving: u32 = groups.values().map(|group| group.serving).sum();
        let group_size = size.nodes / size.groups.max(1);
        let is_complete = |group: &&Group| size.groups > 1 && group.lacking == 0 && group.serving >= group_size;
        Some(Self {
            copies: copies(zone, cluster)?,
            wanted_nodes: size.nodes,
            present,
            lacking: groups.values().map(|group| group.lacking).sum::<u32>()
                + size.nodes.saturating_sub(serving + predecessors),
            complete_groups: groups.values().filter(is_complete).count() as u32,
        })
    }

    /// The number of copies that are up of the worst placed piece of data.
    fn available(&self) -> u32 {
        match self.copies {
            Copies::All => self.present,
            Copies::Count(count @ ..2) => count.saturating_sub(self.lacking),
            Copies::Count(count) => count.saturating_sub(self.lacking).max(self.complete_groups.min(count)),
        }
    }
}
