//! Letting a retired node go for good.

use terms::{EventKind, ServiceStatus, State, Timestamp};
use zone::{ClusterSpec, Node, Removal, Zone};

use super::policy::{self, Purpose};
use super::{Denial, Objection, hold, is_suspended};
use crate::health::{self, Absence, absence, ailment};

/// Whether a retired child may leave now, and what then becomes of its data.
///
/// The caller takes it out in the same commit, so that no moment sees it gone from the count and still a member.
pub fn may_remove(zone: &Zone, node: &Node, now: Timestamp) -> Result<Removal, Denial> {
    let deny = |objection| Err(Denial::of(&[node], objection));
    if let Some(hold) = hold(zone, now) {
        return deny(Objection::Held(hold));
    }
    let Some(cluster) = node.cluster() else { return Ok(Removal::Reusable) };
    let retired_at = node.history.last(EventKind::Retired).map_or(zone.memory().started, |event| event.at);
    let is_overdue = |limit| now > retired_at + limit;
    if !node.is_server() && !cluster.is_managed() && is_overdue(zone.settings().timing.retired) {
        return Ok(Removal::KeepData);
    }
    if is_suspended(zone, node) {
        return deny(Objection::ApplicationSuspended);
    }
    if node.is_server() {
        let needed = zone.settings().gate.config_servers.max(3);
        let active = zone.nodes_in(State::Active, node.node_type).filter(|server| !server.is_removable()).count();
        if active < needed as usize {
            return deny(Objection::TooFewServers { active, needed });
        }
    }
    if !cluster.is_managed() {
        return policy::may_stop(zone, &[node], Purpose::Removal, now).map(|()| Removal::Reusable);
    }
    let serves_nothing = matches!(ailment(zone, node), Some(Absence::Down | Absence::Unreported));
    if serves_nothing && !cluster.stateful && !cluster.care.quorum {
        return Ok(Removal::Reusable);
    }
    is_whole(zone, cluster).or_else(|objection| deny(objection).map(drop))?;
    policy::may_stop(zone, &[node], Purpose::Removal, now)?;
    policy::primary_goes_last(zone, node, Node::is_retired)?;
    let status = health::status(zone, node);
    let is_drained = status == ServiceStatus::Up && node.health.as_ref().is_some_and(|health| health.drained);
    if let Some(balancer) = crate::balancing::detains(zone, node) {
        deny(Objection::Balanced(balancer.clone()))
    } else if is_drained || !cluster.stateful {
        Ok(Removal::Reusable)
    } else if cluster.care.drain_timeout.is_some_and(is_overdue) {
        Ok(Removal::KeepData)
    } else {
        deny(if status == ServiceStatus::Up { Objection::NotDrained } else { Objection::NotUp(status) })
    }
}

/// Whether a managed cluster has all the nodes that it should, each well, caught up and not suspended, its retired
/// ones aside.
pub(crate) fn is_whole(zone: &Zone, cluster: &ClusterSpec) -> Result<(), Objection> {
    let serving: Vec<_> = zone.peers(cluster).filter(|peer| peer.is_serving()).collect();
    if let Some((other, absence)) = serving.iter().find_map(|peer| Some((peer, absence(zone, peer)?))) {
        return Err(Objection::PeerNotReady { other: other.hostname.clone(), absence });
    }
    match zone.wanted_nodes(cluster).filter(|&wanted| serving.len() < wanted as usize) {
        Some(wanted) => Err(Objection::NotWhole { serving: serving.len(), wanted }),
        None => Ok(()),
    }
}
