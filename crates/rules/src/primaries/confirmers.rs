//! Changing which replicas may confirm a write.
//!
//! A new quorum is committed before the primary hears of it. The earlier ones count in every election until the primary
//! has taken in the new one, and enough of its confirmers have reached the position that the primary then had.

use types::{Quorum, Replica, Switchover, Term};
use zone::Node;

use super::members::Members;

pub(super) fn next(members: &Members, primary: &Replica) -> Option<Term> {
    let term = members.term;
    let mut next = members.revised();
    if term.heir().is_some() {
        return None;
    }
    let is_pending =
        !term.earlier_quorums.is_empty() || matches!(term.switchover(), Some(Switchover::Preparing { .. }));
    if let Some(wanted) = wanted(members, primary).filter(|wanted| *wanted != term.quorum) {
        next.earlier_quorums.retain(|earlier| *earlier != wanted);
        next.earlier_quorums.push(std::mem::replace(&mut next.quorum, wanted));
        next.target = None;
    } else if is_pending && term.target.is_none() {
        next.target = Some(members.position_of(primary)?);
    } else if !term.earlier_quorums.is_empty() && is_target_confirmed(members) {
        next.earlier_quorums.clear();
        next.floor = term.target.unwrap_or(term.floor);
        next.target = term.target.filter(|_| term.switchover().is_some());
    } else if next.failover_after == term.failover_after {
        return None;
    }
    Some(next)
}

fn is_target_confirmed(members: &Members) -> bool {
    let Term { quorum: Quorum { confirmers, synchronous }, target, .. } = members.term;
    let reached = confirmers.iter().filter(|it| members.position_of(it) >= *target).count();
    target.is_some() && reached >= confirmers.len().min(*synchronous as usize)
}

/// Every confirmer must answer in an election, so one that is away leaves as soon as the others are enough.
fn wanted(members: &Members, primary: &Replica) -> Option<Quorum> {
    let report = members.report(members.node(primary).filter(|node| !node.is_down())?)?;
    let is_confirmer = |node: &Node| members.term.quorum.has(node.id.as_str());
    let is_fit = |node: &Node| {
        let is_listed = |ids: &[String]| ids.iter().any(|id| id == node.id.as_str());
        let may_enter = || is_listed(&report.granting) && members.report(node).is_some_and(|it| it.is_in_step);
        !node.is_down() && if is_confirmer(node) { !is_listed(&report.silent) } else { may_enter() }
    };
    let replicas = || members.nodes.iter().copied().filter(|node| node.id.as_str() != primary.id);
    let is_staying = |node: &Node| !node.is_retired() && !node.want_to_fail;
    let staying = Vec::from_iter(replicas().filter(|node| is_fit(node) && is_staying(node)));
    // A retired node confirms until the cluster is complete without it, since a failover may need it until then.
    let wanted_nodes = members.zone.wanted_nodes(members.cluster).unwrap_or(0) as usize;
    let fit = Vec::from_iter(replicas().filter(|node| is_fit(node)));
    let needed = members.synchronous(0) as usize;
    let quorum = members.quorum_of(if staying.len() >= needed.max(wanted_nodes.saturating_sub(1)) {
        staying
    } else if fit.len() >= needed {
        fit
    } else {
        replicas().filter(|node| is_fit(node) || is_confirmer(node)).collect()
    });
    // A higher value waits for its confirmers, or a cluster that grows would take no writes until it had been copied.
    let possible = members.term.quorum.synchronous.max(quorum.confirmers.len() as u32);
    Some(Quorum { synchronous: quorum.synchronous.min(possible), ..quorum })
}
