//! Buying the spare capacity that the flags ask for, and marking the empty hosts that are not needed.
//!
//! While spare capacity falls short, it is unknown which hosts are needed, so none is marked. The exception is a
//! shortfall that only a spending cap causes.

use std::collections::BTreeSet;
use std::time::Duration;

use types::{Agent, Hostname, State, Timestamp};
use zone::{Change, Draft, Node, Offer, Retirement, Settings, Subject, Tenancy, Zone};

use super::common::restraint;
use crate::buying::spare::{self, Readiness};
use crate::jobs::definition::{Action, DEFAULTS, Definition, Verdict, host};
use crate::jobs::effect::{Acted, Effect};
use crate::jobs::error::JobError;
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::Trigger;
use crate::lifecycle::park_one;
use crate::{buying, flags};

const AGENT: Agent = Agent::HostCapacityMaintainer;

/// The most hosts that one commit marks. That commit triggers the job again for the rest.
const MARKED_AT_ONCE: usize = 250;

pub(in crate::jobs) static JOB: Definition = Definition {
    name: "HostCapacityMaintainer",
    purpose: "Buys the capacity that is to stand ready, and marks empty hosts to be given back",
    is_enabled: Settings::is_dynamic,
    interval: |_| Duration::from_mins(3),
    trigger: Trigger::AnyNode(changes_room),
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn changes_room(_: &Zone, change: &Change<Node>) -> bool {
    let [before, after] = [change.before(), change.after()].map(|node| {
        node.map(|it| (it.state, it.retirement, it.resources.amounts, it.site.time_to_live, it.site.empty_at))
    });
    before != after
}

/// What is to become of a host that is empty, or was.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// The host is in use again.
    InUse,
    /// The host is kept until this time.
    Keep(Timestamp),
    Excess,
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Subject::Zone = subject else { return judge_host(zone, subject, now).map_or(Verdict::Idle, Verdict::Waits) };
    let Ok(Readiness::Met(counted_on)) = spare::assess(zone, now) else {
        return Verdict::Due("buy the capacity that is to stand ready".into());
    };
    let mut until = Timestamp::NEVER;
    for (host, fate) in fates(zone, &counted_on, now) {
        match fate {
            Fate::Keep(kept_until) if host.site.empty_at.is_some() => until = until.min(kept_until),
            _ => return Verdict::Due("note which hosts are empty, and mark those that are not needed".into()),
        }
    }
    Verdict::Waits(Wait { since: now, until, obstacle: Obstacle::Time("an empty host is to be given back") })
}

/// What an empty host waits for. This serves only `explain`, since the job acts on the zone as a whole.
fn judge_host(zone: &Zone, subject: &Subject, now: Timestamp) -> Option<Wait> {
    let host = host(zone, subject).filter(|host| zone.idle_hosts().any(|it| it.host.hostname == host.hostname))?;
    let since = host.site.empty_at.unwrap_or(now);
    let open = |why| Some(Wait::open(since, Obstacle::Kept(why)));
    let Ok(Readiness::Met(counted_on)) = spare::assess(zone, now) else { return open("spare capacity falls short") };
    if counted_on.contains(&host.hostname) {
        return open("the flag preprovision-capacity counts on it");
    }
    match fates(zone, &counted_on, now).into_iter().find(|(other, _)| other.hostname == host.hostname)? {
        (_, Fate::Keep(Timestamp::NEVER)) => {
            restraint(zone, since, now).or(open("its TTL or min-count in the flag shared-host says so"))
        }
        (_, Fate::Keep(until)) => {
            Some(Wait { since, until, obstacle: Obstacle::Time("it is empty, and will be given back") })
        }
        _ => None,
    }
}

/// Decides the fate of each idle host. The newest hosts are given back first, to limit churn.
fn fates<'a>(zone: &'a Zone, counted_on: &BTreeSet<Hostname>, now: Timestamp) -> Vec<(&'a Node, Fate)> {
    let mut idle: Vec<&Offer> = zone.idle_hosts().collect();
    idle.sort_by_key(|offer| std::cmp::Reverse((offer.host.history.start(), &offer.host.hostname)));
    let mut surplus = spare::shared_hosts(zone).saturating_sub(flags::shared_hosts(zone).fewest.into());
    let restrained_until = restraint(zone, now, now).map_or(now, |wait| wait.until);
    let mut fates = Vec::new();
    for Offer { host, is_empty, tenancy, class, .. } in idle {
        if !is_empty || counted_on.contains(&host.hostname) || zone.memory().repacks.of(&host.hostname).is_some() {
            fates.extend(host.site.empty_at.map(|_| (&**host, Fate::InUse)));
            continue;
        }
        // The host's agent is saving the logs, and will then make the host ready.
        if host.state == State::Dirty && host.retirement.deprovision && host.health.as_ref().is_some_and(|it| it.up) {
            continue;
        }
        let time_to_live = host.site.time_to_live.filter(|_| !host.retirement.deprovision).unwrap_or_default();
        let until = restrained_until.max(host.site.empty_at.unwrap_or(now) + time_to_live);
        let is_shared = *tenancy == Tenancy::Anyone && class.is_staying();
        let fate = if now < until {
            Fate::Keep(until)
        } else if is_shared && surplus == 0 {
            Fate::Keep(Timestamp::NEVER)
        } else {
            surplus -= usize::from(is_shared);
            Fate::Excess
        };
        fates.push((&**host, fate));
    }
    fates
}

fn act(draft: &mut Draft, _: &Subject) -> Acted {
    let now = draft.now();
    // At most, one purchase is needed for each spare cluster, and one for the minimum number of hosts.
    for purchases in 0..=flags::spare_clusters(draft).len() + 1 {
        let quotes = match spare::assess(draft, now) {
            Ok(Readiness::Met(counted_on)) => {
                mark(draft, &counted_on);
                return Ok(Effect::None);
            }
            Ok(Readiness::Short(quotes)) => quotes,
            Ok(Readiness::Capped(counted_on, cap)) => {
                let before = Zone::clone(draft);
                mark(draft, &counted_on);
                return if purchases > 0 || draft.has_changed_nodes_since(&before) {
                    Ok(Effect::None)
                } else {
                    Err(cap.into())
                };
            }
            // What was bought stays, and the next pass meets the error again.
            Err(_) if purchases > 0 => return Ok(Effect::None),
            Err(error) => return Err(error.into()),
        };
        quotes.into_iter().try_for_each(|it| buying::buy(draft, it, AGENT).map(drop))?;
    }
    Err(JobError::SpareCapacityDoesNotFit)
}

fn mark(draft: &mut Draft, counted_on: &BTreeSet<Hostname>) {
    let now = draft.now();
    let is_change = |(host, fate): &(&Node, Fate)| match fate {
        Fate::InUse => true,
        _ if host.site.empty_at.is_none() => true,
        Fate::Keep(_) => false,
        Fate::Excess => host.retirement != Retirement::DEPROVISION || !host.state.needs_allocation(),
    };
    let changes = fates(draft, counted_on, now).into_iter().filter(is_change).take(MARKED_AT_ONCE);
    for (mut host, fate) in Vec::from_iter(changes.map(|(host, fate)| (host.clone(), fate))) {
        host.site.empty_at = host.site.empty_at.or(Some(now)).filter(|_| fate != Fate::InUse);
        if fate == Fate::Excess {
            host.set_retirement(Retirement::DEPROVISION, AGENT, now);
        }
        // A host that is in service is retired from its infrastructure application first.
        if fate == Fate::Excess && !host.state.needs_allocation() {
            park_one(draft, host, AGENT, "Parked for removal");
        } else {
            draft.put(host);
        }
    }
}
