//! Saying in words where a cluster's elections stand.

use types::{Hostname, Switchover, counted, listed};
use zone::{ClusterSpec, Zone};

use super::election;
use super::members::Members;

/// Why a cluster acknowledges no writes, or cannot fail over.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("its first primary is chosen once {} can give a position", listed(.0))]
    FirstElection(Vec<Hostname>),
    #[error("its next primary is chosen once the last one's lease is over")]
    Lease,
    #[error(
        "it has no primary, and an acknowledged write may be only on {}; bring back or `noderepo recover` what is \
         missing, or accept the loss with `noderepo switchover APPLICATION --force`",
        listed(.0)
    )]
    Election(Vec<Hostname>),
    #[error(
        "its primary {primary} is down or out of reach, and a failover waits to hear that from {}; if they are away too, \
         bring one of these nodes back, or accept a loss with `noderepo switchover APPLICATION --force`",
        listed(awaited)
    )]
    PrimaryDown { primary: Hostname, awaited: Vec<Hostname> },
    #[error("its primary {0} is down, and no replica has caught up with it; mend that node, or bring it back")]
    OnlyPrimaryDown(Hostname),
    #[error(
        "the zone was restored, and cannot fail over before it has heard from {}; `noderepo recover` a node that is not \
         on record, or go on without it by `noderepo switchover APPLICATION --force`",
        listed(.0)
    )]
    Restored(Vec<Hostname>),
    #[error(
        "it acknowledges no writes, since {} must confirm each and {available} can; bring a replica back, or lower \
         primary.synchronous",
        counted(*needed, "replica")
    )]
    Confirmers { needed: usize, available: usize },
}

impl Trouble {
    /// Whether the cluster lacks a primary that it should have had by now.
    pub fn is_without_primary(&self) -> bool {
        matches!(self, Self::Lease | Self::Election(_) | Self::FirstElection(_))
            || matches!(self, Self::PrimaryDown { .. } | Self::OnlyPrimaryDown(_))
    }
}

pub fn trouble(zone: &Zone, cluster: &ClusterSpec) -> Option<Trouble> {
    let members = Members::of(zone, cluster)?;
    without_primary(&members).or_else(|| {
        let quorum = &members.term.quorum;
        let is_up = |it: &&types::Replica| members.node(it).is_some_and(|node| !node.is_down());
        let (needed, available) = (quorum.synchronous as usize, quorum.confirmers.iter().filter(is_up).count());
        (available < needed).then_some(Trouble::Confirmers { needed, available })
    })
}

/// Why the zone has no primary that it could ask to hand over.
pub(super) fn without_primary(members: &Members) -> Option<Trouble> {
    let term = members.term;
    let unheard = Vec::from_iter(members.unheard().take_while(|_| members.is_from_backup()).cloned());
    if !unheard.is_empty() {
        return Some(Trouble::Restored(unheard));
    }
    let Some(primary) = term.primary() else {
        let missing = Vec::from_iter(election::missing(members).into_iter().cloned());
        let is_waiting = |node: &&zone::Node| members.report(node).is_some_and(|report| !report.is_lease_over);
        return Some(match term.last_primary() {
            None => Trouble::FirstElection(missing),
            Some(_) if missing.is_empty() || members.nodes.iter().any(is_waiting) => Trouble::Lease,
            Some(_) => Trouble::Election(missing),
        });
    };
    // A dead host is on record as up until its silence has lasted, but its replicas know better.
    let is_lost = |it: &types::Replica| {
        members.says(it, |report| report.is_primary_lost) && !members.says(primary, |own| own.silent.contains(&it.id))
    };
    let is_down = members.node(primary).is_none_or(|node| node.is_down()) || term.quorum.confirmers.iter().any(is_lost);
    let awaited = term.confirmers().into_iter().filter(|it| !members.says(it, |report| report.is_primary_lost));
    let (primary, awaited) = (primary.hostname.clone(), Vec::from_iter(awaited.map(|it| it.hostname.clone())));
    (is_down && term.heir().is_none()).then_some(match awaited.is_empty() {
        true => Trouble::OnlyPrimaryDown(primary),
        false => Trouble::PrimaryDown { primary, awaited },
    })
}

/// How far the position of the slowest replica that is up is behind the primary's.
pub fn longest_lag(zone: &Zone, cluster: &ClusterSpec) -> Option<u64> {
    let members = Members::of(zone, cluster)?;
    members.nodes.iter().filter(|node| !node.is_down()).filter_map(|node| members.report(node)?.lag).max()
}

/// A sentence on a cluster's term, if it has one.
pub fn describe(zone: &Zone, cluster: &ClusterSpec) -> Option<String> {
    let term = Members::of(zone, cluster)?.term;
    let number = term.number;
    let Some(primary) = term.primary() else { return Some(format!("It is electing the primary of term {number}.")) };
    let confirmers = listed(term.quorum.confirmers.iter().map(|confirmer| &confirmer.hostname));
    let confirming = match term.quorum.synchronous {
        0 => "No replica confirms its writes, so a failover can lose the last of them.".into(),
        _ if confirmers.is_empty() => "No replica can confirm its writes yet.".into(),
        count => format!("Each write is confirmed by {count} of {confirmers}."),
    };
    let switchover = match term.switchover() {
        None => String::new(),
        Some(Switchover::Preparing { to: Some(heir), .. }) => format!(" It hands over once {heir} has caught up."),
        Some(Switchover::Preparing { .. }) => " It hands over once a replica has caught up.".into(),
        Some(Switchover::Demoting { heir }) => format!(" It is handing over to {}.", heir.hostname),
    };
    Some(format!("{} is its primary in term {number}. {confirming}{switchover}", primary.hostname))
}
