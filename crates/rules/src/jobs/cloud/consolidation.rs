//! Weighing the hosts, and carrying out what comes of that.

use std::sync::Arc;
use std::time::Duration;

use types::{Timestamp, listed};
use zone::{Change, Node, Repack, Subject, Zone};

use crate::consolidation::steps::{self, RepackStep};
use crate::consolidation::{self, restraint};
use crate::jobs::plan::due_if;
use crate::jobs::{Definition, Obstacle, PassPlan, Verdict, Wait, Waking};

pub(in crate::jobs) static PLANNING: Definition = Definition {
    name: "HostConsolidator",
    purpose: "Finds hosts whose nodes fit on cheaper ones",
    interval: Duration::from_mins(20),
    woken_by: Waking::ByClock,
    subjects: |_| vec![Subject::Zone],
    judge: |zone, subject, now| {
        due_if(*subject == Subject::Zone && restraint(zone, now).is_none(), subject, "weigh the hosts")
    },
    act: |_, _, _| Ok(()),
};

pub(in crate::jobs) static REPACKING: Definition = Definition {
    name: "HostRepacker",
    purpose: "Buys those cheaper hosts, and moves the nodes there",
    interval: Duration::from_secs(30),
    woken_by: Waking::Wholly(ends_a_wait),
    subjects: |zone| zone.memory().repacks.all().map(|(host, _)| Subject::Node(host.clone())).collect(),
    judge,
    act: |draft, subject, _| {
        if let Some(repack) = repack(draft, subject).cloned() {
            steps::take(draft, &repack);
        }
        Ok(())
    },
};

pub(in crate::jobs) fn plan(zone: &Zone, now: Timestamp) -> PassPlan {
    let prospect = consolidation::weigh(zone, now);
    PassPlan::new(|draft| {
        consolidation::adopt(draft, prospect);
        Ok(())
    })
}

fn ends_a_wait(zone: &Zone, change: &Change<Node>) -> bool {
    let has_come = change.after().is_some_and(|it| it.is_active()) && change.before().is_some_and(|it| !it.is_active());
    has_come && zone.memory().repacks.of(&change.record().hostname).is_some()
}

fn repack<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Repack>> {
    let Subject::Node(host) = subject else { return None };
    zone.memory().repacks.of(host).filter(|repack| repack.emptied.contains(host))
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(repack) = repack(zone, subject) else { return Verdict::Idle };
    let (hosts, saving) = (listed(&repack.emptied), repack.saving_per_hour);
    match steps::next(zone, repack, now) {
        RepackStep::Buy => Verdict::Due(format!("buy hosts in place of {hosts}, to save ${saving:.2} an hour")),
        RepackStep::Move => Verdict::Due(format!("empty {hosts}, to save ${saving:.2} an hour")),
        RepackStep::Abandon(cause) => Verdict::Due(format!("leave {hosts} as they are, since {cause}")),
        RepackStep::Wait(what) => Verdict::Waits(Wait {
            since: repack.since,
            until: now + REPACKING.interval,
            obstacle: Obstacle::Time(what),
        }),
    }
}
