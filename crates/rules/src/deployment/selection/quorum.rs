//! Changing a cluster whose members vote.
//!
//! The ideal selection says where the cluster should get to, and that there is room. This module cuts that selection
//! down to one step, and later deployments take the other steps. In order, a step is:
//!
//! 1. forgetting a member that was lost, so that its replacement is not a voter more;
//! 2. failing one that is marked to fail;
//! 3. adding a member, retiring one, or both if the one replaces the other.
//!
//! No step is taken unless a majority is up, and the third kind only while all members are. The gate then lets the
//! retired member go, once its replacement has caught up. A member that has joined and never caught up may be retired
//! while it is away, or nothing could undo its joining. A new cluster has no votes to lose, so it starts at full
//! strength.

use std::sync::Arc;

use types::{Hostname, Timestamp};
use zone::{Allocation, ClusterSpec, Node, Zone};

use super::{Choice, Selection, Source};
use crate::data;
use crate::deployment::goal::Goal;
use crate::health::{Absence, absence};
use crate::orchestrator::{Hold, hold};

#[derive(Default)]
pub(in crate::deployment) struct QuorumChange {
    /// The ideal selection has changes that this step leaves out.
    pub(in crate::deployment) unfinished: bool,
    /// Why no step could be taken.
    pub(in crate::deployment) wait: Option<QuorumWait>,
    pub(in crate::deployment) forget: Option<Arc<Node>>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum QuorumWait {
    #[error(
        "only {up} of its {voters} voters are up, which is no majority; bring the others back and reactivate any that \
         were failed, or have the rest go on without them by `noderepo fail` with --give-up-data"
    )]
    NoMajority { up: usize, voters: usize },
    #[error("one member is away at a time, and {member} {absence}")]
    Away { member: Hostname, absence: Absence },
    #[error("one member leaves at a time, and {0} has yet to")]
    Leaving(Hostname),
    #[error("its members have yet to forget {0}; if that takes long, see to their forget hook")]
    Forgetting(Hostname),
    #[error(transparent)]
    Held(Hold),
}

/// What a cluster may do next.
enum Allowed<'a> {
    Anything,
    Forget(&'a Arc<Node>),
    Fail(&'a Arc<Node>),
    Join,
    Retire,
}

/// What keeps a quorum cluster from its next step.
pub(crate) fn quorum_obstacle(zone: &Zone, cluster: &ClusterSpec, now: Timestamp) -> Option<QuorumWait> {
    next(zone, cluster, zone.wanted_nodes(cluster)?, now).err()
}

fn next<'a>(zone: &'a Zone, cluster: &'a ClusterSpec, wanted: u32, now: Timestamp) -> Result<Allowed<'a>, QuorumWait> {
    let members: Vec<_> = zone.peers(cluster).filter(|node| node.is_active()).collect();
    let lost: Vec<_> = zone.peers(cluster).filter(|node| node.is_lost_voter()).collect();
    let away: Vec<_> = members.iter().filter_map(|member| Some((member, absence(zone, member)?))).collect();
    let up = members.len() - away.len();
    let voters = members.len() + lost.len();
    // A quorum that has neither members nor data left begins anew.
    if members.is_empty() && lost.iter().all(|voter| voter.holding().is_none()) {
        return Ok(Allowed::Anything);
    }
    // A member that is starting is worth waiting for, and naming it says more than a count would.
    let is_lacking = 2 * up <= voters;
    if is_lacking && (!lost.is_empty() || away.iter().any(|(member, _)| member.is_down() || member.want_to_fail)) {
        return Err(QuorumWait::NoMajority { up, voters });
    }
    if let Some(voter) = lost.first() {
        return match cluster.has_forget_hook() {
            true => Err(QuorumWait::Forgetting(voter.hostname.clone())),
            false => Ok(Allowed::Forget(voter)),
        };
    }
    let is_due_to_fail =
        |member: &&&Arc<Node>| member.want_to_fail && data::check_replaceable(zone, member, now).is_ok();
    if let Some(member) = members.iter().find(is_due_to_fail) {
        return Ok(Allowed::Fail(member));
    }
    if let Some(&(member, absence)) = away.first() {
        return Err(QuorumWait::Away { member: member.hostname.clone(), absence });
    }
    if members.iter().filter(|member| !member.is_retired()).count() < wanted as usize {
        return Ok(Allowed::Join);
    }
    if let Some(member) = members.iter().find(|member| member.is_retired()) {
        return Err(QuorumWait::Leaving(member.hostname.clone()));
    }
    hold(zone, now).map_or(Ok(Allowed::Retire), |hold| Err(QuorumWait::Held(hold)))
}

pub(super) fn one_step(zone: &Zone, goal: &Goal, ideal: Selection, now: Timestamp) -> Selection {
    let next = next(zone, &goal.cluster, goal.size.nodes, now);
    if matches!(next, Ok(Allowed::Anything)) {
        return ideal;
    }
    let (mut choices, mut joining): (Vec<_>, Vec<_>) =
        ideal.choices.into_iter().partition(|choice| member(choice).is_some());
    joining.retain(|choice| choice.retired.is_none());
    joining.sort_by_key(|choice| std::cmp::Reverse(choice.index));

    // A member that is removable has passed the gate. A member that is marked to fail waits for its turn.
    let failing = if let Ok(Allowed::Fail(member)) = next { Some(member) } else { None };
    let marked = goal.nodes(zone).filter(|node| node.is_active() && node.want_to_fail && Some(*node) != failing);
    let marked = marked.filter(|node| !choices.iter().any(|choice| member(choice) == Some(node)));
    let waiting_to_fail: Vec<_> = marked.filter_map(|node| as_it_is(zone, node)).collect();

    let is_newly_retired =
        |choice: &&mut Choice| choice.retired.is_some() && member(choice).is_some_and(|it| !it.is_retired());
    let mut retiring: Vec<_> = choices.iter_mut().filter(is_newly_retired).collect();
    retiring.sort_by_key(|choice| (member(choice).is_none_or(|it| !it.is_primary()), std::cmp::Reverse(choice.index)));
    let may_retire = matches!(next, Ok(Allowed::Retire)) && retiring.pop().is_some();
    if let Some(joiner) = sole_absentee(zone, goal).filter(|it| data::is_unfilled_newcomer(zone, it)) {
        retiring.retain(|choice| member(choice) != Some(joiner));
    }
    let has_more_to_retire = !retiring.is_empty();
    retiring.into_iter().for_each(|choice| choice.retired = None);

    let is_short = choices.iter().filter(|choice| choice.retired.is_none()).count() < goal.size.nodes as usize;
    if is_short && (may_retire || matches!(next, Ok(Allowed::Join))) {
        choices.extend(joining.pop());
    }
    let forget = if let Ok(Allowed::Forget(voter)) = next { Some(voter.clone()) } else { None };
    let unfinished = has_more_to_retire || !joining.is_empty() || !waiting_to_fail.is_empty() || failing.is_some();
    choices.extend(waiting_to_fail);
    Selection { choices, waiting: ideal.waiting, quorum_change: QuorumChange { unfinished, wait: next.err(), forget } }
}

fn sole_absentee<'a>(zone: &'a Zone, goal: &'a Goal) -> Option<&'a Arc<Node>> {
    let mut away = goal.nodes(zone).filter(|it| it.is_lost_voter() || (it.is_active() && absence(zone, it).is_some()));
    away.next().filter(|node| node.is_active() && away.next().is_none())
}

/// The chosen node, if it is a member already.
fn member(choice: &Choice) -> Option<&Arc<Node>> {
    match &choice.source {
        Source::Existing(node) if node.is_active() => Some(node),
        _ => None,
    }
}

fn as_it_is(zone: &Zone, node: &Arc<Node>) -> Option<Choice> {
    let Allocation { group, index, retired, awaits_relocation, .. } = *node.allocation.as_ref()?;
    let site = zone.host_of(node).map(|host| host.site.clone()).unwrap_or_default();
    let source = Source::Existing(node.clone());
    Some(Choice { source, site, group, index, retired, awaits_relocation, resources: node.resources.clone() })
}
