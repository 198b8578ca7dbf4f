//! Beginning an election when a primary is lost, and finding the node that has every acknowledged write.

use std::cmp::Reverse;
use std::time::Duration;

use types::{Folder, Force, Phase, Replica, Term, Timestamp};
use zone::Node;

use super::members::Members;

/// An operator accepts a loss as things stand, and not whatever may come of it much later.
const FORCE_LASTS: Duration = Duration::from_mins(1);

/// An election detaches every replica, so replicas begin one only if they are enough to finish it.
pub(super) fn is_due(members: &Members, primary: &Replica) -> bool {
    let has_lost_it = |replica: &Replica| members.says(replica, |report| report.is_primary_lost);
    members.node(primary).is_none()
        || has_lost_it(primary)
        || members.term.quorums().all(|quorum| quorum.is_blocked_by(has_lost_it))
}

pub(super) fn open(members: &Members, force: Option<Force>) -> Term {
    let term = members.revised();
    let phase = Phase::Election { previous: term.last_primary().cloned(), force };
    Term { number: term.number.saturating_add(1), began: term.version, phase, target: None, ..term }
}

/// A member that follows no node and has given its position.
#[derive(Clone, Copy)]
struct Vote<'a> {
    node: &'a Node,
    position: u64,
}

fn vote<'a>(members: &Members, node: &'a Node) -> Option<Vote<'a>> {
    Some(Vote { node, position: members.position(node)? })
}

/// The term with its primary, once enough members have answered.
pub(super) fn decide(members: &Members, now: Timestamp) -> Option<Term> {
    let Phase::Election { previous, force } = &members.term.phase else { return None };
    if force.is_some() && members.in_phase_for(now) > FORCE_LASTS.saturating_add(members.term.failover_after.into()) {
        return Some(Term { phase: Phase::Election { previous: previous.clone(), force: None }, ..members.revised() });
    }
    let safe = match previous {
        Some(previous) => among_confirmers(members, previous),
        None => missing(members).is_empty().then(|| among_all(members, None))?,
    };
    safe.or_else(|| {
        let mut reports =
            members.nodes.iter().filter(|it| vote(members, it).is_some()).filter_map(|it| members.report(it));
        reports.all(|report| report.has_waited).then(|| among_all(members, force.as_ref()?.to.as_ref()))?
    })
}

/// The members that an election has yet to hear from.
pub(super) fn missing<'a>(members: &Members<'a>) -> Vec<&'a types::Hostname> {
    let Some(previous) = members.term.last_primary() else {
        let may_have_data = |node: &Node| !node.is_retired() || node.data().folder() != Some(Folder::Unused);
        let silent = members.nodes.iter().filter(|node| may_have_data(node) && members.position(node).is_none());
        return silent.map(|node| &node.hostname).collect();
    };
    let named = [previous].into_iter().chain(members.term.confirmers());
    named.filter(|replica| members.position_of(replica).is_none()).map(|replica| &replica.hostname).collect()
}

fn among_confirmers(members: &Members, previous: &Replica) -> Option<Term> {
    let term = members.term;
    let confirmers = term.confirmers();
    let vote_of = |replica: &Replica| vote(members, members.node(replica)?);
    let votes = Vec::from_iter(confirmers.iter().filter_map(|it| vote_of(it)));
    let have_all_voted = votes.len() == confirmers.len();
    let may_lose_writes = term.quorums().any(|quorum| quorum.synchronous == 0);
    let are_enough = term.quorums().all(|quorum| quorum.is_blocked_by(|it| vote_of(it).is_some()))
        && votes.iter().any(|vote| may_lose_writes || vote.position >= term.floor);
    let own_vote = vote_of(previous);
    let is_previous_fit = if are_enough {
        let is_demoted = members.says(previous, |report| report.is_demoted) && (have_all_voted || !may_lose_writes);
        let has_waited_out = |it: &Replica| vote_of(it).is_some() && members.says(it, |report| report.is_lease_over);
        if !is_demoted && !term.quorums().all(|quorum| quorum.is_blocked_by(has_waited_out)) {
            return None;
        }
        may_lose_writes && own_vote.is_some_and(|vote| !vote.node.is_down())
    } else {
        // The previous primary has every write. It is chosen last, since the others may be unable to reach it.
        let own_vote = own_vote.filter(|vote| may_lose_writes || vote.position >= term.floor);
        own_vote.filter(|_| have_all_voted || members.says(previous, |report| report.has_waited))?;
        true
    };
    let candidates = votes.iter().copied().chain(own_vote.filter(|_| is_previous_fit));
    let heir = candidates.min_by_key(|vote| Reverse((vote.position, members.fitness(vote.node))))?;
    // A node that is ahead of the heir has writes that nobody was told of, and must drop them before it confirms any.
    let prefixes = votes.iter().chain(&own_vote).filter(|vote| vote.position <= heir.position);
    members.led_by(heir.node, term.number, heir.position, prefixes.map(|vote| vote.node).collect())
}

/// Chooses among nodes whose histories may differ, so none of them confirms a write before it has caught up.
fn among_all(members: &Members, wanted: Option<&types::Hostname>) -> Option<Term> {
    let data_term = |node: &Node| members.report(node).map_or(0, |report| report.data_term);
    // A confirmer has taken data from the last primary even if it has yet to catch up with it.
    let recency = |node: &Node| if members.term.counts_on(node.id.as_str()) { u64::MAX } else { data_term(node) };
    // The others would drop all that they have for a node that has never had any data, so it must be asked for by name.
    let may_be_chosen =
        |vote: &Vote| members.term.last_primary().is_none() || (recency(vote.node) > 0 && vote.position > 0);
    let votes = members.nodes.iter().filter_map(|node| vote(members, node));
    let heir = votes
        .filter(|vote| wanted.map_or_else(|| may_be_chosen(vote), |wanted| vote.node.hostname == *wanted))
        .min_by_key(|vote| Reverse((recency(vote.node), vote.position, members.fitness(vote.node))))?;
    let number = members.nodes.iter().map(|node| data_term(node).saturating_add(1)).fold(members.term.number, u64::max);
    members.led_by(heir.node, number, heir.position, Vec::new())
}
