//! The one guard, which decides whether a node may be wiped, a machine or root disk destroyed, or a snapshot discarded.
//!
//! Each function looks at one thing that can be deleted, and returns either a permit with its grounds or the reason to
//! keep the thing. Time alone is never grounds, and neither is a healthy replacement.
//!
//! A request to drop a cluster's data in place (`lifecycle::drop_documents`) does not pass the guard.

use std::sync::Arc;

use types::{
    Agent, ApplicationId, ClusterId, Copies, Folder, Grounds, Hostname, SnapshotState, Span, State, Timestamp,
};
use zone::{ClusterSpec, Data, Departure, Holding, Node, Permit, Snapshot, Timing, Zone};

use super::copies::copies;
use super::moving::with_same_index;
use super::root_disk;
use crate::health::{Understrength, check_full_strength};

/// Why data may not be deleted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Kept {
    #[error("it is in use")]
    InUse,
    #[error("it is parked, and no job deletes the data of a parked node; {}", ways_out(.0))]
    Parked(Hostname),
    #[error("its cluster has yet to forget it as a voter")]
    Voter,
    #[error("its data is kept for a while, and will then be wiped")]
    Retention { until: Timestamp, grounds: Grounds },
    #[error("its cluster keeps such data for ever; {}", ways_out(.0))]
    ForEver(Hostname),
    #[error("its data is kept until its cluster is complete and has caught up: {objection}")]
    Incomplete { objection: Understrength, grounds: Grounds },
    #[error("its data is kept until its replacement has caught up")]
    Refilling,
    #[error("its data is kept, since its cluster cannot report that a node has caught up; {}", ways_out(.0))]
    Unverifiable(Hostname),
    #[error("its data is kept, since no other node is known to have all of it; {}", ways_out(.0))]
    NoGrounds(Hostname),
    #[error(
        "it has, or after a restore may have, data of nodes that are not on record; take that back with \
         `noderepo recover`, or give it up with `noderepo data discard {0}`"
    )]
    StrayFolders(Hostname),
    #[error("{0} is on it, and {1}")]
    Child(Hostname, Box<Kept>),
    #[error("it is the newest snapshot of {0} {1}/{2}, and is deleted only by name")]
    NewestSnapshot(ApplicationId, ClusterId, u32),
}

fn ways_out(node: &Hostname) -> String {
    format!("take it back with `noderepo recover {node}`, or wipe it with `noderepo data discard {node}`")
}

#[expect(clippy::disallowed_methods, reason = "this is the guard")]
fn permit(grounds: Grounds) -> Permit {
    Permit::issue(grounds)
}

/// The permit for what an owner deletes by name: an application with its nodes, or a snapshot.
pub(crate) fn consent_of_owner() -> Permit {
    permit(Grounds::Consent)
}

/// The permit for what a caller of the API has asked to delete by name. Such a caller is `Operator`, or `NodeAdmin` if
/// it acts as a host's agent. No job can give consent.
pub(crate) fn consent(agent: Agent) -> Option<Permit> {
    matches!(agent, Agent::Operator | Agent::NodeAdmin).then(|| permit(Grounds::Consent))
}

/// The permit to forget the nodes of a machine that its provider has confirmed to be gone.
pub(crate) fn machine_is_gone() -> Permit {
    permit(Grounds::Lost)
}

/// The permit for a host whose order the zone has given up, and for any machine that the order has made nevertheless.
pub(crate) fn machine_was_never_used() -> Permit {
    permit(Grounds::Disposable)
}

/// Whether a node's folder may be wiped and its record deleted.
pub fn node(zone: &Zone, node: &Node, now: Timestamp) -> Result<Permit, Kept> {
    let (Some(cluster), Data::Held(holding)) = (node.cluster(), node.data()) else {
        return Ok(if let Data::Released { permit, .. } = node.data() { permit } else { permit(Grounds::Disposable) });
    };
    if cluster.is_trusted(zone.settings()) {
        return Ok(permit(Grounds::Trusted));
    }
    match node.state {
        State::Active => return Err(Kept::InUse),
        _ if holding.folder == Folder::Unused => return Ok(permit(Grounds::Disposable)),
        State::Reserved => return Err(Kept::InUse),
        State::Parked => return Err(Kept::Parked(node.hostname.clone())),
        _ => {}
    }
    if node.is_lost_voter() && zone.peers(cluster).any(|peer| peer.is_active()) {
        return Err(Kept::Voter);
    }
    if holding.folder.is_lost() {
        return Ok(permit(Grounds::Lost));
    }
    if holding.is_drained {
        return Ok(permit(Grounds::Drained));
    }
    let copied = by_other_copies(zone, node, cluster, holding, now);
    match holding.given_up {
        Some(at) if copied.is_err() => retention(zone, node, cluster, at.max(node.since), Grounds::Consent, now),
        _ => copied,
    }
}

fn by_other_copies(
    zone: &Zone,
    node: &Node,
    cluster: &ClusterSpec,
    holding: Holding,
    now: Timestamp,
) -> Result<Permit, Kept> {
    let no_grounds = || Kept::NoGrounds(node.hostname.clone());
    let copies = copies(zone, cluster).ok_or_else(no_grounds)?.min(holding.copies);
    let is_verifiable = zone
        .peers(cluster)
        .filter(|peer| peer.is_active())
        .all(|peer| peer.cluster().is_some_and(ClusterSpec::reports_catching_up));
    let complete =
        |grounds| check_full_strength(zone, cluster).map_err(|objection| Kept::Incomplete { objection, grounds });
    match holding.departure {
        Departure::Relocated => by_successor(zone, node, cluster, now),
        Departure::Planned if copies < Copies::All => Err(no_grounds()),
        _ if copies <= Copies::ONE => Err(no_grounds()),
        Departure::Unproven => Err(no_grounds()),
        _ if !is_verifiable => Err(Kept::Unverifiable(node.hostname.clone())),
        Departure::Planned => complete(Grounds::Replicated).map(|()| permit(Grounds::Replicated)),
        Departure::Refilling => Err(Kept::Refilling),
        Departure::Refilled => {
            let permit = retention(zone, node, cluster, node.since, Grounds::Refilled, now)?;
            complete(Grounds::Refilled).map(|()| permit)
        }
    }
}

/// The folder that a node was relocated from is kept for `keep_data`, or for a grace period if its host is to be
/// emptied. The successor must have been healthy for the last grace period of that time.
fn by_successor(zone: &Zone, node: &Node, cluster: &ClusterSpec, now: Timestamp) -> Result<Permit, Kept> {
    let grounds = Grounds::Relocated;
    let is_successor = |other: &&Arc<Node>| {
        other.is_active()
            && Some(&other.id) == node.successor()
            && other.holding().is_some_and(|it| !it.folder.is_lost())
    };
    let successor = with_same_index(zone, node).find(is_successor).ok_or(Kept::NoGrounds(node.hostname.clone()))?;
    check_full_strength(zone, cluster).map_err(|objection| Kept::Incomplete { objection, grounds })?;
    let grace =
        Some(zone.settings().timing.grace).filter(|&grace| grace != Span::NEVER).unwrap_or(Timing::default().grace);
    let grace = grace.min(keep_data(zone, cluster));
    let healthy_since = successor.health.as_ref().map_or(now, |health| zone.counted_from(health.since, now));
    let proven_at = zone.time_at(node.since.max(zone.control().retention_from) + grace).max(healthy_since + grace);
    let is_host_wanted = zone.host_of(node).is_some_and(|host| host.retirement.retire);
    let permit =
        if is_host_wanted { permit(grounds) } else { retention(zone, node, cluster, node.since, grounds, now)? };
    if now < proven_at { Err(Kept::Retention { until: proven_at, grounds }) } else { Ok(permit) }
}

/// The `keep_data` of the document in force.
fn keep_data(zone: &Zone, cluster: &ClusterSpec) -> Span {
    let disruption = zone.in_force(cluster).map_or(cluster.disruption, |(request, _)| request.disruption);
    disruption.keep_data.unwrap_or(zone.settings().timing.keep_data)
}

/// Returns the permit once `keep_data` has passed.
fn retention(
    zone: &Zone,
    node: &Node,
    cluster: &ClusterSpec,
    since: types::Uptime,
    grounds: Grounds,
    now: Timestamp,
) -> Result<Permit, Kept> {
    let keep_data = keep_data(zone, cluster);
    let until = zone.time_at(since.max(zone.control().retention_from) + keep_data);
    match now < until {
        true if keep_data == Span::NEVER => Err(Kept::ForEver(node.hostname.clone())),
        true => Err(Kept::Retention { until, grounds }),
        false => Ok(permit(grounds)),
    }
}

/// Whether a host's machine may be destroyed, or its record removed, with all that is on it.
pub fn machine(zone: &Zone, host: &Node, now: Timestamp) -> Result<Permit, Kept> {
    disk(host, zone.children_of(&host.hostname).iter(), |child| node(zone, child, now))
}

/// Whether a host's root disk may be replaced. Data on other disks is not at stake.
pub(crate) fn root_disk(zone: &Zone, host: &Node, now: Timestamp) -> Result<Permit, Kept> {
    if !root_disk::keeps_data_on_root_disk(host) {
        return Ok(permit(Grounds::Disposable));
    }
    disk(host, root_disk::at_risk(zone, host), |child| match root_disk::is_held(zone, child) {
        true => Ok(permit(Grounds::Saved)),
        false => node(zone, child, now),
    })
}

fn disk<'a>(
    host: &Node,
    mut children: impl Iterator<Item = &'a Arc<Node>>,
    judge: impl Fn(&Node) -> Result<Permit, Kept>,
) -> Result<Permit, Kept> {
    if host.site.has_stray_folders {
        return Err(Kept::StrayFolders(host.hostname.clone()));
    }
    children.try_fold(permit(Grounds::Disposable), |weightiest, child| {
        let own = judge(child).map_err(|kept| Kept::Child(child.hostname.clone(), kept.into()))?;
        Ok(if own.grounds() > weightiest.grounds() { own } else { weightiest })
    })
}

/// Whether a job may delete a snapshot. The newest snapshot of a cluster and index may be all that is left of that
/// data.
pub(crate) fn snapshot(zone: &Zone, snapshot: &Snapshot) -> Result<Permit, Kept> {
    if let Some(permit) = snapshot.discarded {
        return Ok(permit);
    }
    // A snapshot that was being created when the zone's backup was made may have been finished since.
    let is_from_before_restore = zone.is_restored() || snapshot.since < zone.control().retention_from;
    if snapshot.state == SnapshotState::Creating && !is_from_before_restore {
        return Ok(permit(Grounds::Disposable));
    }
    let member = &snapshot.member;
    let has_taken_it = |node: &Arc<Node>| {
        node.id == snapshot.node
            && node.is_active()
            && !node.is_down()
            && node.holding().is_none_or(|it| !it.folder.is_lost())
    };
    let is_newer = |other: &Arc<Snapshot>| {
        other.member == *member
            && other.sequence > snapshot.sequence
            && other.state != SnapshotState::Creating
            && other.fault.is_none()
            && !other.is_discarded()
    };
    if snapshot.state == SnapshotState::Restored && zone.node(&snapshot.name.hostname).is_some_and(has_taken_it) {
        Ok(permit(Grounds::Replicated))
    } else if snapshot.is_trusted {
        Ok(permit(Grounds::Trusted))
    } else if zone.snapshots().any(is_newer) {
        Ok(permit(Grounds::Saved))
    } else {
        Err(Kept::NewestSnapshot(member.application.clone(), member.cluster.clone(), member.index))
    }
}
