//! Handing the role over by plan.
//!
//! The primary is demoted only once an heir is close behind it. If the heir then never gets the last write, the replicas
//! find the primary lost, and the election that follows ends the switchover.

use std::time::Duration;

use types::{ApplicationId, ClusterId, Force, Hostname, Phase, Replica, Switchover, Term, Timestamp, listed};
use zone::{ClusterSpec, Draft, Node};

use super::members::Members;
use super::status::{self, Trouble};
use super::{clusters, commit, election};
use crate::health;

/// A switchover that an operator has asked for is given up if no heir has caught up in this time.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum SwitchoverError {
    #[error("{0} has no running cluster with a primary table; `noderepo apps {0}` shows its file")]
    NoCluster(ApplicationId),
    #[error("several clusters have a primary: {}; name one with --cluster", listed(.0))]
    Ambiguous(Vec<ClusterId>),
    #[error("no cluster {0} has a primary; those that have one are: {all}", all = listed(.1))]
    OtherCluster(ClusterId, Vec<ClusterId>),
    #[error("{0} is not an active node of a cluster with a primary table; give a HOSTNAME from `noderepo nodes`")]
    NotMember(Hostname),
    #[error("the zone has been restored, and changes no role before `noderepo resume`")]
    Restored,
    #[error("no switchover is safe, since {0}")]
    Unsafe(Trouble),
    #[error(
        "{0} cannot take over, since it is not a healthy replica that has caught up; `noderepo explain {0}` says why"
    )]
    Unfit(Hostname),
    #[error("no replica is healthy and has caught up; add a node, or see `noderepo explain {0}`")]
    NoHeir(ApplicationId),
    #[error("{0} is taking over already; ask again when that is done")]
    UnderWay(Hostname),
}

/// The replicas that could take over by plan.
fn heirs<'a>(members: &Members<'a>) -> impl Iterator<Item = &'a Node> {
    let confirmers = members.term.quorum.confirmers.iter().filter_map(|confirmer| members.node(confirmer));
    confirmers.filter(|node| !node.is_down() && !node.want_to_fail && node.suspension().is_none())
}

/// Whether a switchover is under way, or could begin.
pub(super) fn is_possible(members: &Members) -> bool {
    members.term.heir().is_some() || (members.working_primary().is_some() && heirs(members).next().is_some())
}

/// Whether the primary is about to stop. A retired one hands over last, when nothing else keeps it from leaving.
fn is_wanted(members: &Members, primary: &Node, now: Timestamp) -> bool {
    let Members { zone, cluster, .. } = *members;
    let may_leave = || {
        zone.control().pause.is_none()
            && zone.window_closed_until(now).is_none()
            && health::check_full_strength(zone, cluster).is_ok()
    };
    primary.suspension().is_some() || primary.want_to_fail || (primary.is_retired() && may_leave())
}

fn with_step(members: &Members, primary: &Replica, switchover: Option<Switchover>) -> Term {
    Term { phase: Phase::Led { primary: primary.clone(), switchover }, target: None, ..members.revised() }
}

pub(super) fn next(members: &Members, primary: &Replica, now: Timestamp) -> Option<Term> {
    let is_wanted = || members.node(primary).is_some_and(|it| is_wanted(members, it, now)) && is_possible(members);
    let step = match members.term.switchover() {
        None => is_wanted().then_some(Some(Switchover::Preparing { to: None, is_requested: false }))?,
        Some(Switchover::Preparing { is_requested: false, .. }) if !is_wanted() => None,
        Some(Switchover::Preparing { is_requested: true, .. }) if members.in_phase_for(now) >= PATIENCE => None,
        Some(Switchover::Preparing { to, .. }) => {
            let named = Vec::from_iter(heirs(members).filter(|it| to.as_ref().is_none_or(|to| it.hostname == *to)));
            // Of the fittest nodes, the first to catch up will do.
            let best = named.iter().map(|node| members.fitness(node)).max()?;
            let target = members.term.target?;
            let mut ready = named.into_iter().filter(|node| members.position(node) >= Some(target));
            let heir = ready.find(|node| members.fitness(node) == best)?;
            Some(Switchover::Demoting { heir: members.replica(heir)? })
        }
        Some(Switchover::Demoting { heir }) if members.node(heir).is_none() => None,
        Some(Switchover::Demoting { heir }) => return hand_over(members, primary, heir),
    };
    Some(with_step(members, primary, step))
}

fn hand_over(members: &Members, primary: &Replica, heir: &Replica) -> Option<Term> {
    let last = members.position_of(primary)?;
    let position = members.position_of(heir).filter(|&position| position >= last)?;
    let prefixes = members.term.quorum.confirmers.iter().chain([primary]).filter_map(|it| members.node(it));
    members.led_by(members.node(heir)?, members.term.number.saturating_add(1), position, prefixes.collect())
}

/// Begins a switchover, or with `force` an election that accepts a loss if there is no primary to hand over. Returns the
/// cluster, and the number of the term that is to end. There is no number if the wanted node leads already.
pub fn request(
    draft: &mut Draft,
    id: &ApplicationId,
    cluster: Option<&ClusterId>,
    to: Option<&Hostname>,
    force: bool,
) -> Result<(ClusterId, Option<u64>), SwitchoverError> {
    let zone = zone::Zone::clone(draft);
    let has_node = |it: &ClusterSpec| to.is_none_or(|to| zone.peers(it).any(|it| it.hostname == *to && it.is_active()));
    let mut named = clusters(&zone, id);
    if let Some(cluster) = cluster.filter(|&cluster| !named.is_empty() && named.iter().all(|it| it.id != *cluster)) {
        return Err(SwitchoverError::OtherCluster(cluster.clone(), named.iter().map(|it| it.id.clone()).collect()));
    }
    named.retain(|it| cluster.is_none_or(|cluster| it.id == *cluster));
    let spec = match (named.is_empty(), Vec::from_iter(named.into_iter().filter(|it| has_node(it))).as_slice(), to) {
        (_, [spec], _) => *spec,
        (false, [], Some(to)) => return Err(SwitchoverError::NotMember(to.clone())),
        (_, [], _) => return Err(SwitchoverError::NoCluster(id.clone())),
        (_, several, _) => return Err(SwitchoverError::Ambiguous(several.iter().map(|it| it.id.clone()).collect())),
    };
    let members = Members::of(&zone, spec).ok_or_else(|| SwitchoverError::NoCluster(id.clone()))?;
    let number = members.term.number;
    let (term, ending) = match (members.term.primary(), status::without_primary(&members)) {
        _ if zone.is_restored() => return Err(SwitchoverError::Restored),
        (_, Some(trouble)) if !force => return Err(SwitchoverError::Unsafe(trouble)),
        (None, _) | (_, Some(_)) => (election::open(&members, Some(Force { to: to.cloned() })), number),
        _ if let Some(heir) = members.term.heir() => return Err(SwitchoverError::UnderWay(heir.hostname.clone())),
        (Some(primary), None) if to == Some(&primary.hostname) => return Ok((spec.id.clone(), None)),
        (Some(primary), None) if heirs(&members).any(|node| to.is_none_or(|to| node.hostname == *to)) => {
            (with_step(&members, primary, Some(Switchover::Preparing { to: to.cloned(), is_requested: true })), number)
        }
        _ => {
            return Err(to.map_or_else(|| SwitchoverError::NoHeir(id.clone()), |to| SwitchoverError::Unfit(to.clone())));
        }
    };
    commit(draft, spec, term);
    Ok((spec.id.clone(), Some(ending)))
}
