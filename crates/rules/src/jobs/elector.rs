//! Taking a cluster's elections further when the zone has changed. An agent's report does so in its own commit.

use std::collections::BTreeSet;
use std::time::Duration;

use types::{Switchover, Timestamp};
use zone::{ChangeSet, Draft, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::primaries;

pub(super) static JOB: Definition = Definition {
    name: "PrimaryElector",
    purpose: "Chooses each cluster's primary and confirmers, and has a primary hand over before it stops",
    // A retired primary hands over once the maintenance window has opened.
    interval: |_| Duration::from_mins(1),
    trigger: Trigger::Custom(queue_clusters),
    subjects: |zone| {
        let with_primary = zone.applications().filter(|it| !primaries::clusters(zone, &it.id).is_empty());
        with_primary.map(|application| Subject::Application(application.id.clone())).collect()
    },
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn queue_clusters(zone: &Zone, changes: &ChangeSet, queue: &mut BTreeSet<Subject>) {
    let clusters = changes.nodes.iter().filter_map(|change| change.record().cluster());
    let of_nodes = clusters.filter(|cluster| cluster.primary().is_some()).map(|cluster| &cluster.owner);
    let changed = changes.applications.iter().map(|change| &change.record().id);
    let owners = of_nodes.chain(changed.filter(|id| !primaries::clusters(zone, id).is_empty()));
    queue.extend(owners.cloned().map(Subject::Application));
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Subject::Application(id) = subject else { return Verdict::Idle };
    let clusters = primaries::clusters(zone, id);
    if let Some(cluster) = clusters.iter().find(|cluster| primaries::next(zone, cluster, now).is_some()) {
        return Verdict::Due(format!("bring the term of {id} {} up to date", cluster.id));
    }
    let waits = clusters.iter().filter_map(|cluster| {
        let election = zone.election(cluster)?;
        let since = election.since;
        if let Some(Switchover::Preparing { is_requested: true, .. }) = election.term.switchover() {
            let until = zone.counted_from(since, now) + primaries::PATIENCE;
            return Some(Wait {
                since,
                until,
                obstacle: Obstacle::Time("its switchover waits for an heir to catch up"),
            });
        }
        let trouble = primaries::trouble(zone, cluster)?;
        Some(Wait::open(since, Obstacle::Primary { cluster: cluster.id.clone(), trouble }))
    });
    waits.min_by_key(|wait| wait.until).map_or(Verdict::Idle, Verdict::Waits)
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    if let Subject::Application(id) = subject {
        primaries::clusters(&Zone::clone(draft), id).into_iter().for_each(|cluster| primaries::advance(draft, cluster));
    }
    Ok(Effect::None)
}
