//! Recording how holders join and leave their clusters, and what they report. The guard judges by this record, and by
//! the present health of the cluster.

use std::sync::Arc;

use types::{Agent, Copies, Folder, Grounds, State, Uptime};
use zone::{Amounts, ClusterSpec, Data, Departure, Draft, Freshness, Holding, Node, Zone};

use super::copies::{check_other_copy, copies, has_copy, has_handed_over, is_refilled, last_current};
use crate::health::Report;
use crate::state_change;

/// How an active node leaves its cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The node is retired, and the gate has found that its cluster can do without it.
    Planned,
    Failed,
    Parked,
    /// The node is taken out although nothing has taken over its data.
    Dropped,
}

/// The `join_order` of the nodes that join a cluster next.
pub(crate) fn next_join_order(zone: &Zone, cluster: &ClusterSpec) -> u64 {
    let orders = zone.peers(cluster).filter_map(|peer| Some(peer.allocation.as_ref()?.join_order));
    orders.max().map_or(1, |last| last.saturating_add(1))
}

/// Makes a node that is being activated a holder, if its cluster holds data. `copies` is what its document asks for.
pub(crate) fn join(zone: &Zone, node: &mut Node, copies: Copies, join_order: u64) {
    // An agent that names its instance asks the zone before it starts a holder for the first time.
    let has_agent = zone.host_of(node).is_some_and(|host| host.site.agent_instance.is_some());
    // A holder that is taken back may have data that no other has, until it has run and caught up.
    let copies = if node.is_holder() && node.is_managed() { copies.min(Copies::ONE) } else { copies };
    let Some(allocation) = &mut node.allocation else { return };
    let cluster = &allocation.cluster;
    let folder = allocation.data.folder().unwrap_or(match cluster.is_run_by_agents() {
        true if has_agent => Folder::Unused,
        true => Folder::Unreported,
        false => Folder::External,
    });
    let freshness = if cluster.is_managed() { Freshness::Unfilled } else { Freshness::Current };
    let holds_data = cluster.holds_data() && node.node_type == types::NodeType::Tenant;
    allocation.data = if holds_data { Data::Held(Holding::new(folder, copies, freshness)) } else { Data::None };
    allocation.join_order = join_order;
}

/// An active node's data after a deployment has changed its cluster's `copies` from one value to another.
pub(crate) fn follow_document(node: &Node, before: Copies, after: Copies) -> Data {
    let is_managed = node.is_managed();
    let is_run_by_agents = node.cluster().is_some_and(ClusterSpec::is_run_by_agents);
    let mut data = node.data();
    if let Data::Held(Holding { folder: folder @ (Folder::Unreported | Folder::Unused), .. }) = &mut data
        && !is_run_by_agents
    {
        *folder = Folder::External;
    }
    match data {
        Data::Held(Holding { given_up: Some(_), .. }) if after == Copies::NONE => data,
        _ if after == Copies::NONE => Data::None,
        // A cluster that is only allocated cannot report, so its owner's word is all that there is.
        Data::Held(holding) if !is_managed => {
            Data::Held(Holding { copies: after, freshness: Freshness::Current, ..holding })
        }
        Data::Held(holding) => Data::Held(Holding { copies: holding.copies.min(before).min(after), ..holding }),
        _ => {
            let folder = if is_run_by_agents { Folder::Unreported } else { Folder::External };
            let is_current = !is_managed || node.health.as_ref().is_some_and(|it| it.up && it.caught_up);
            let freshness = if is_current { Freshness::Current } else { Freshness::Unfilled };
            Data::Held(Holding::new(folder, if is_managed { Copies::ONE } else { after }, freshness))
        }
    }
}

/// An active holder's record after a report, which describes the node as it was at `at`.
pub(crate) fn after_report(node: &Node, report: &Report, at: Uptime) -> Option<Holding> {
    let mut holding = *node.holding().filter(|_| node.is_active())?;
    if report.up && matches!(holding.folder, Folder::Unreported | Folder::Unused) {
        holding.folder = Folder::Unnamed;
    }
    if report.up && report.caught_up {
        holding.freshness = Freshness::Current;
        holding.copies = report.copies.unwrap_or(holding.copies);
    } else if holding.freshness == Freshness::Current {
        holding.freshness = Freshness::Until(at);
    }
    Some(holding)
}

/// Records how an active node leaves. The zone must still have the node as it was, and the caller then changes its
/// state.
pub(crate) fn depart(draft: &mut Draft, node: &mut Node, exit: Exit) {
    let Some(cluster) = node.allocation.as_ref().filter(|_| node.is_active()).map(|it| it.cluster.clone()) else {
        return;
    };
    if !node.is_holder() || cluster.is_trusted(draft.settings()) {
        return;
    }
    let now = draft.now();
    let is_drained = exit == Exit::Planned && has_handed_over(node);
    let has_other_copy = exit != Exit::Dropped && check_other_copy(draft, &[node], now).is_ok();
    let copies = if has_other_copy { copies(draft, &cluster) } else { None };
    let freshness = Freshness::Until(last_current(draft, node, now));
    let may_have_served_alone = may_have_served_alone(draft, node, &cluster);
    if let Some(holding) = node.holding_mut() {
        holding.departure = match exit {
            _ if holding.may_have_more || may_have_served_alone => Departure::Unproven,
            Exit::Planned if has_other_copy && !cluster.has_drain_hook() => Departure::Planned,
            Exit::Failed if has_other_copy => Departure::Refilling,
            _ => Departure::Unproven,
        };
        holding.copies = holding.copies.min(copies.unwrap_or(Copies::ONE));
        holding.is_drained |= is_drained;
        holding.freshness = freshness;
    }
    if let Some(allocation) = node.allocation.as_mut().filter(|_| matches!(exit, Exit::Failed | Exit::Parked)) {
        allocation.join_order = next_join_order(draft, &cluster);
    }
    if !has_other_copy && !is_drained {
        note_loss(draft, &cluster);
    }
}

/// Whether a silent full copy may have taken writes that no other node has. A node whose agent is cut off serves on, and
/// does so alone if each of its peers has been down at some time since, or had not caught up after being down. A member of a quorum takes no writes alone.
fn may_have_served_alone(draft: &Draft, node: &Node, cluster: &ClusterSpec) -> bool {
    let Some(silence) = node.health.as_ref().filter(|health| health.is_silent) else { return false };
    let last_heard = silence.since - draft.settings().timing.silence.into();
    let has_stayed_up = |peer: &Arc<Node>| {
        let Some(health) = peer.health.as_ref().filter(|health| peer.is_active() && health.up) else { return false };
        health.since <= last_heard && draft.time_at(last_current(draft, peer, draft.now())) > health.since
    };
    let was_current = node.holding().is_some_and(|holding| holding.freshness != Freshness::Unfilled);
    was_current
        && !cluster.disruption.quorum
        && draft.wanted_copies(cluster) == Some(Copies::All)
        && !draft.peers(cluster).any(has_stayed_up)
}

/// Notes that a cluster has gone on without some of its data. The copies that have left it may be all that has that
/// data.
pub(crate) fn note_loss(draft: &mut Draft, cluster: &ClusterSpec) {
    withdraw_releases(draft, cluster);
    for node in Vec::from_iter(draft.replaced_holders(cluster).cloned()) {
        set_departure(draft, &node, Departure::Unproven);
    }
    // A member that is away may be the only one with that data too, so it counts as the only copy until it has caught
    // up again.
    let is_away = |node: &&Arc<Node>| node.holding().is_some_and(|it| matches!(it.freshness, Freshness::Until(_)));
    for node in Vec::from_iter(draft.peers(cluster).filter(|node| node.is_active()).filter(is_away).cloned()) {
        let mut node = Node::clone(&node);
        node.holding_mut().into_iter().for_each(|holding| holding.copies = holding.copies.min(Copies::ONE));
        draft.put(node);
    }
}

/// Notes a loss if an active holder's folder is gone, or has been filled from elsewhere, while no other copy is up.
pub(crate) fn note_lost_folder(draft: &mut Draft, node: &Node) {
    let is_last = node.is_active() && check_other_copy(draft, &[node], draft.now()).is_err();
    node.cluster().filter(|_| is_last).inspect(|cluster| note_loss(draft, cluster));
}

/// Checks a full copy's claim to have caught up, before the claim is recorded. If the newest data is only on nodes that
/// are down, the claim cannot be true, and those nodes count as the only copies.
pub(crate) fn note_catching_up(draft: &mut Draft, node: &Node) {
    let now = draft.now();
    let silence = draft.settings().timing.silence;
    let is_behind = node.is_active() && node.holding().is_some_and(|it| it.freshness != Freshness::Current);
    let Some(cluster) = node.cluster().filter(|it| is_behind && draft.wanted_copies(it) == Some(Copies::All)) else {
        return;
    };
    let until = |node: &Node| {
        node.holding().filter(|it| it.freshness != Freshness::Unfilled).map(|_| last_current(draft, node, now))
    };
    let others = || draft.peers(cluster).filter(|peer| peer.is_active() && peer.hostname != node.hostname);
    let reachable = others().filter(|peer| !peer.is_down()).map(|peer| until(peer)).fold(until(node), Ord::max);
    let has_more = |peer: &&Arc<Node>| peer.is_down() && until(peer) > reachable.map(|at| at + silence);
    for mut peer in Vec::from_iter(others().filter(has_more).map(|peer| Node::clone(peer))) {
        if let Some(holding) = peer.holding_mut() {
            holding.may_have_more = true;
            holding.copies = Copies::ONE;
        }
        draft.put(peer);
    }
}

/// Makes holders again of the nodes that were released because their peers had their data, and are not wiped yet. The
/// guard then judges each node afresh. If an agent has wiped a node in the meantime, the agent reports the folder as
/// lost.
fn withdraw_releases(draft: &mut Draft, cluster: &ClusterSpec) {
    let copies = copies(draft, cluster).unwrap_or(Copies::ONE);
    // The destruction of a machine cannot be cancelled.
    let can_return = |node: &Node| !draft.host_of(node).is_some_and(|host| host.is_being_destroyed());
    for mut node in
        Vec::from_iter(draft.replaced_holders(cluster).filter(|it| can_return(it)).map(|it| Node::clone(it)))
    {
        let Data::Released { permit, folder } = node.data() else { continue };
        let (departure, state) = match permit.grounds() {
            Grounds::Refilled => (Departure::Refilled, State::Failed),
            Grounds::Relocated => (Departure::Relocated, State::Inactive),
            _ => (Departure::Planned, State::Inactive),
        };
        let holding = Holding { departure, ..Holding::new(folder, copies, Freshness::Until(node.since)) };
        node.allocation.iter_mut().for_each(|allocation| allocation.data = Data::Held(holding));
        if node.state == State::Dirty {
            let reason = "Its cluster no longer has another copy of all its data up";
            state_change::enter(&mut node, state, Agent::System, draft.now(), reason);
            shrink(&mut node);
        }
        draft.put(node);
    }
}

/// Updates the records of the copies that have left a cluster, after its members or their health have changed.
pub(crate) fn review(draft: &mut Draft, cluster: &ClusterSpec) {
    let has_released = draft.replaced_holders(cluster).any(|node| node.data().is_released_as_redundant());
    if has_released && draft.in_force(cluster).is_some() && !has_copy(draft, cluster, Uptime::NEVER) {
        withdraw_releases(draft, cluster);
    }
    let is_refilling = |node: &&Arc<Node>| node.holding().is_some_and(|it| it.departure == Departure::Refilling);
    for node in Vec::from_iter(draft.replaced_holders(cluster).filter(is_refilling).cloned()) {
        if !has_copy(draft, cluster, last_current(draft, &node, draft.now())) {
            set_departure(draft, &node, Departure::Unproven);
        } else if is_refilled(draft, cluster) {
            set_departure(draft, &node, Departure::Refilled);
        }
    }
    let is_in_doubt = |node: &&Arc<Node>| was_refilled_unsoundly(draft, cluster, node);
    for node in Vec::from_iter(draft.replaced_holders(cluster).filter(is_in_doubt).cloned()) {
        set_departure(draft, &node, Departure::Unproven);
    }
}

/// Whether a node that counted as up when a failed holder was refilled may have been down by then. The zone learns that
/// a node is down up to one silence period late, and a replacement whose source is gone can report that it has caught
/// up.
fn was_refilled_unsoundly(zone: &Zone, cluster: &ClusterSpec, node: &Node) -> bool {
    let Some(&Holding { departure: Departure::Refilled, freshness: Freshness::Until(refilled), .. }) = node.holding()
    else {
        return false;
    };
    let is_early = |holding: &Holding| matches!(holding.freshness, Freshness::Until(at) if at < refilled + zone.settings().timing.silence);
    let mut down =
        zone.peers(cluster).filter(|peer| peer.is_serving() && peer.is_down() && peer.suspension().is_none());
    down.any(|peer| peer.holding().is_some_and(is_early))
}

fn set_departure(draft: &mut Draft, node: &Node, departure: Departure) {
    let mut node = node.clone();
    if let Some(holding) = node.holding_mut() {
        holding.departure = departure;
        if departure == Departure::Refilled {
            holding.freshness = Freshness::Until(draft.uptime());
        }
    }
    draft.put(node);
}

/// Frees all of a kept copy's resources but its disk. A node of a cluster that is only allocated keeps its resources,
/// since the zone cannot stop its services.
pub(crate) fn shrink(node: &mut Node) {
    if node.is_holder() && node.is_managed() {
        node.resources.amounts = Amounts { disk_gb: node.resources.amounts.disk_gb, ..Amounts::default() };
    }
}

/// Gives a kept copy its resources again. The error holds the amounts that the host lacks.
pub(crate) fn restore_size(zone: &Zone, node: &mut Node) -> Result<(), Amounts> {
    let Some(cluster) = node.cluster().filter(|_| node.reserves_only_disk()) else { return Ok(()) };
    let own = node.resources.amounts;
    let wanted = Amounts { disk_gb: own.disk_gb, ..cluster.requested.amounts };
    let room = zone.host_of(node).map_or(wanted, |host| zone.room_on(host) + own);
    if !room.covers(&wanted) {
        return Err((wanted - room).zip(Amounts::default(), Ord::max));
    }
    node.resources.amounts = wanted;
    Ok(())
}

/// Withdraws all releases of redundant copies, since a restored zone does not know what has become of the other copies
/// in the meantime.
pub(crate) fn distrust_releases(draft: &mut Draft) {
    let released = draft.nodes().filter(|node| node.data().is_released_as_redundant());
    for cluster in Vec::from_iter(released.filter_map(|node| Some(node.allocation.as_ref()?.cluster.clone()))) {
        withdraw_releases(draft, &cluster);
    }
}

/// Returns what a restored zone can still assume of a node's data, given that anything may have happened since the
/// backup.
pub(crate) fn distrust(holding: Holding) -> Holding {
    let has_maybe_run = matches!(holding.folder, Folder::Unreported | Folder::Unused);
    let folder = if has_maybe_run { Folder::Unnamed } else { holding.folder };
    Holding { folder, departure: Departure::Unproven, is_drained: false, given_up: None, ..holding }
}

/// Makes a reserved node of a restored zone a holder, since the node may have been activated after the backup.
pub(crate) fn distrust_reservation(node: &mut Node) {
    let is_reserved = node.state == types::State::Reserved && node.node_type == types::NodeType::Tenant;
    if let Some(allocation) = node.allocation.as_mut().filter(|it| is_reserved && it.cluster.holds_data()) {
        let folder = if allocation.cluster.is_run_by_agents() { Folder::Unreported } else { Folder::External };
        allocation.data = Data::Held(Holding::new(folder, Copies::ONE, Freshness::Unfilled));
    }
}

/// Records the consent to lose a holder's data. The data is still kept for `keep_data`.
pub(crate) fn give_up(draft: &Draft, node: &mut Node) {
    if let Some(holding) = node.holding_mut() {
        holding.given_up.get_or_insert(draft.uptime());
    }
}
