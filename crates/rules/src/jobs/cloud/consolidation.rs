//! Planning which hosts to replace with cheaper ones, and carrying out those plans.

use std::sync::Arc;
use std::time::Duration;

use types::{Timestamp, listed};
use zone::{Change, Node, Repack, Settings, Subject, Zone};

use crate::consolidation::steps::{self, RepackStep};
use crate::consolidation::{self, blocker};
use crate::jobs::definition::{Action, DEFAULTS, Definition, Verdict, due_if};
use crate::jobs::effect::{Effect, PassPlan};
use crate::jobs::obstacle::{Obstacle, Wait};
use crate::jobs::trigger::Trigger;

const REPACK_INTERVAL: Duration = Duration::from_secs(30);

pub(in crate::jobs) static PLANNING: Definition = Definition {
    name: consolidation::PLANNING_JOB,
    purpose: "Finds hosts whose nodes fit on cheaper ones",
    is_enabled: Settings::consolidates,
    interval: |settings| settings.consolidation.every.into(),
    trigger: Trigger::Clock,
    judge: |zone, subject, now| {
        due_if(*subject == Subject::Zone && blocker(zone, now).is_none(), subject, "look for cheaper hosts")
    },
    action: Action::OnSnapshot(|zone, _, _, now| {
        let proposal = consolidation::propose(zone, now);
        PassPlan::infallible(|draft| consolidation::adopt(draft, proposal))
    }),
    ..DEFAULTS
};

pub(in crate::jobs) static REPACKING: Definition = Definition {
    name: consolidation::REPACKING_JOB,
    purpose: "Buys those cheaper hosts, and moves the nodes there",
    is_enabled: Settings::consolidates,
    interval: |_| REPACK_INTERVAL,
    trigger: Trigger::AnyNode(ends_a_wait),
    subjects: |zone| zone.memory().repacks.all().map(|(host, _)| Subject::Node(host.clone())).collect(),
    judge,
    action: Action::InWriter(|draft, subject| {
        if let Some(repack) = repack(draft, subject).cloned() {
            steps::take(draft, &repack);
        }
        Ok(Effect::None)
    }),
    ..DEFAULTS
};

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
    let hosts = listed(&repack.emptied);
    let saving = repack.saving_per_hour;
    match steps::next(zone, repack, now) {
        RepackStep::Buy => Verdict::Due(format!("buy hosts in place of {hosts}, to save ${saving:.2} an hour")),
        RepackStep::Move => Verdict::Due(format!("empty {hosts}, to save ${saving:.2} an hour")),
        RepackStep::Abandon(cause) => Verdict::Due(format!("leave {hosts} as they are, since {cause}")),
        RepackStep::Wait(what) => {
            Verdict::Waits(Wait { since: repack.since, until: now + REPACK_INTERVAL, obstacle: Obstacle::Time(what) })
        }
    }
}
