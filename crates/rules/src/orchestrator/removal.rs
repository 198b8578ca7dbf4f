//! Letting a retired node go for good.

use std::sync::Arc;

use types::{Copies, EventKind, ServiceStatus, State, Timestamp};
use zone::{ClusterSpec, Node, Removal, Zone};

use super::policy::Purpose;
use super::{Denial, Objection, hold, is_suspended, policy};
use crate::data::Method;
use crate::health::{Absence, absence, check_full_strength, health_problem};
use crate::{data, health, primaries};

/// Whether a retired child may leave now, and what then becomes of its data.
///
/// The caller takes the node out in the same commit, so that the node is never a member that is no longer counted.
pub fn may_remove(zone: &Zone, node: &Node, now: Timestamp) -> Result<Removal, Denial> {
    let deny = |objection| Err(Denial::of(&[node], objection));
    if let Some(hold) = hold(zone, now) {
        return deny(Objection::Held(hold));
    }
    let Some(cluster) = node.cluster() else { return Ok(Removal::Reusable) };
    let retired_at = node.history.last(EventKind::Retired).map_or(zone.memory().started, |event| event.at);
    if !node.is_server() && !cluster.is_managed() && now > retired_at + zone.settings().timing.retired {
        return Ok(Removal::KeepData);
    }
    if is_suspended(zone, node) {
        return deny(Objection::ApplicationSuspended);
    }
    if node.is_server() {
        let needed = zone.settings().gate.config_servers.max(3);
        let is_trusted = zone.settings().gate.trust_config_servers;
        // The server that leaves may be dead, and then still stands for the place that it frees.
        let counts = |server: &&Arc<Node>| {
            let reports = health::status(zone, server) == ServiceStatus::Up;
            !server.is_removable() && (is_trusted || reports || server.hostname == node.hostname)
        };
        let active = zone.nodes_in(State::Active, node.node_type).filter(counts).count();
        if active < needed as usize {
            return deny(Objection::TooFewServers { active, needed });
        }
    }
    let counting_on_it = primaries::term_of(zone, node).filter(|term| term.counts_on(node.id.as_str()));
    let serves_nothing = matches!(health_problem(zone, node), Some(Absence::Down | Absence::Unreported));
    if cluster.is_managed() && serves_nothing && !node.is_holder() && !cluster.disruption.quorum {
        return Ok(Removal::Reusable);
    }
    let is_withdrawn = is_withdrawn(zone, node, cluster);
    if cluster.is_managed() && !is_withdrawn {
        check_full_strength(zone, cluster).or_else(|objection| deny(objection.into()).map(drop))?;
    }
    policy::may_stop(zone, &[node], Purpose::Removal, now)?;
    if cluster.is_managed() {
        policy::primary_goes_last(zone, node, Node::is_retired)?;
        if let Some(balancer) = crate::balancing::draining_from(zone, node) {
            return deny(Objection::Balanced(balancer.clone()));
        }
    }
    if let Some(term) = counting_on_it {
        return deny(if term.is_primary(node.id.as_str()) { Objection::HandsOver } else { Objection::Confirms });
    }
    if is_withdrawn { Ok(Removal::Reusable) } else { hand_over(zone, node, cluster, now).or_else(deny) }
}

/// Whether a node has joined a quorum or a fully replicated cluster, has never caught up, and can leave that cluster as
/// it was before.
fn is_withdrawn(zone: &Zone, node: &Node, cluster: &ClusterSpec) -> bool {
    let others = || zone.peers(cluster).filter(|peer| peer.is_active() && peer.hostname != node.hostname);
    (cluster.disruption.quorum || zone.wanted_copies(cluster) == Some(Copies::All))
        && data::is_unfilled_newcomer(zone, node)
        && others().all(|peer| absence(zone, peer).is_none())
        && zone.wanted_nodes(cluster).is_some_and(|wanted| others().count() >= wanted as usize)
}

/// Whether a retired node's data lets it leave a cluster that is complete without it.
fn hand_over(zone: &Zone, node: &Node, cluster: &ClusterSpec, now: Timestamp) -> Result<Removal, Objection> {
    let Some(holding) = node.holding().filter(|_| node.is_holder() && !cluster.is_trusted(zone.settings())) else {
        return Ok(Removal::Reusable);
    };
    let status = health::status(zone, node);
    let is_up = status == ServiceStatus::Up;
    let is_replaced = data::method(zone.settings(), cluster) == Method::Replace;
    let is_overdue = cluster.disruption.drain_timeout.is_some_and(|limit| zone.uptime_at(now) > node.since + limit);
    let is_drained = holding.is_drained || (is_up && node.health.as_ref().is_some_and(|health| health.drained));
    if is_drained || (is_up && is_replaced && data::copies(zone, cluster) == Some(Copies::All)) {
        Ok(Removal::Reusable)
    } else if holding.given_up.is_some() || is_overdue {
        Ok(Removal::KeepData)
    } else if cluster.is_managed() && !is_up {
        Err(Objection::NotUp(status))
    } else if is_replaced {
        Err(Objection::CopiesUnconfirmed)
    } else {
        Err(Objection::NotDrained(node.hostname.clone()))
    }
}
