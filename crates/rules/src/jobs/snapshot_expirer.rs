//! Discarding the snapshots that are of no more use, and deleting the files of all discarded snapshots.

use std::sync::Arc;
use std::time::Duration;

use types::{SnapshotState, Timestamp};
use zone::{Change, Draft, Snapshot, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::data::guard;
use crate::snapshots;

pub(super) static JOB: Definition = Definition {
    name: "SnapshotExpirer",
    purpose: "Deletes snapshots that are restored, discarded, or superseded and without a node",
    interval: |_| Duration::from_hours(1),
    trigger: Trigger::Custom(|_, changes, queue| {
        queue.extend(changes.snapshots.iter().filter_map(Change::after).map(|it| Subject::Snapshot(it.name.clone())));
    }),
    subjects: |zone| zone.snapshots().map(|snapshot| Subject::Snapshot(snapshot.name.clone())).collect(),
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn snapshot<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Snapshot>> {
    if let Subject::Snapshot(name) = subject { zone.snapshot(name) } else { None }
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(snapshot) = snapshot(zone, subject) else { return Verdict::Idle };
    let has_node = zone.node(&snapshot.name.hostname).is_some_and(|node| node.id == snapshot.node);
    let is_spent = snapshot.state == SnapshotState::Restored || !has_node;
    let expires = snapshot.since.max(zone.control().retention_from) + zone.settings().timing.snapshot;
    if !snapshot.is_discarded()
        && (!is_spent || zone.uptime_at(now) < expires || guard::snapshot(zone, snapshot).is_err())
    {
        return Verdict::Idle;
    }
    match Obstacle::paused(zone) {
        Some(pause) => Verdict::Waits(Wait::open(snapshot.changed_at(), pause)),
        None => Verdict::Due(format!("delete {subject}")),
    }
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    let Some(snapshot) = snapshot(draft, subject).cloned() else { return Ok(Effect::None) };
    let permit = guard::snapshot(draft, &snapshot)?;
    snapshots::discard_with(draft, &snapshot.name, true, permit)?;
    let discarded = draft.snapshot(&snapshot.name).filter(|it| it.is_discarded());
    Ok(discarded.map_or(Effect::None, |it| Effect::DeleteFile(it.store.clone(), it.name.id.clone(), forget)))
}

fn forget(draft: &mut Draft, subject: &Subject) {
    if let Subject::Snapshot(name) = subject {
        draft.delete_snapshot(name);
    }
}
