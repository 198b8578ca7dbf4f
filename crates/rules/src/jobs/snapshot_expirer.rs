//! Discarding the snapshots that are of no more use, and deleting the files of all that are discarded.

use std::sync::Arc;
use std::time::Duration;

use types::{SnapshotState, Timestamp};
use zone::{Draft, Snapshot, Subject, Zone};

use super::{Definition, Job, Obstacle, Outcome, Verdict, Wait, Waking};
use crate::data::guard;
use crate::snapshots;

pub(super) static JOB: Definition = Definition {
    name: "SnapshotExpirer",
    purpose: "Deletes snapshots that are restored, discarded, or superseded and without a node",
    interval: Duration::from_hours(1),
    woken_by: Waking::Never,
    subjects: |zone| zone.snapshots().map(|snapshot| Subject::Snapshot(snapshot.name.clone())).collect(),
    judge,
    act: |draft, subject, _| match subject {
        Subject::Snapshot(name) if let Some(snapshot) = draft.snapshot(name) => {
            let permit = guard::snapshot(draft, snapshot).map_err(|kept| kept.to_string())?;
            snapshots::discard_with(draft, name, true, permit).map_err(|error| error.to_string())
        }
        _ => Ok(()),
    },
};

fn snapshot<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Snapshot>> {
    if let Subject::Snapshot(name) = subject { zone.snapshot(name) } else { None }
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(snapshot) = snapshot(zone, subject) else { return Verdict::Idle };
    let has_node = zone.node(&snapshot.name.hostname).is_some_and(|node| node.id == snapshot.node);
    let (since, is_spent) = (snapshot.changed_at(), snapshot.state == SnapshotState::Restored || !has_node);
    let expires = snapshot.since.max(zone.control().retention_from) + zone.settings().timing.snapshot;
    if !snapshot.is_discarded()
        && (!is_spent || zone.uptime_at(now) < expires || guard::snapshot(zone, snapshot).is_err())
    {
        return Verdict::Idle;
    }
    match Obstacle::paused(zone) {
        Some(pause) => Verdict::Waits(Wait::open(since, pause)),
        None => Verdict::Due(format!("delete {subject}")),
    }
}

pub(super) fn erasure(zone: &Zone, subject: &Subject) -> Option<Outcome> {
    let snapshot = snapshot(zone, subject).filter(|snapshot| snapshot.is_discarded())?;
    Some(Outcome::Erases(snapshot.store.clone(), snapshot.name.id.clone()))
}

impl Job {
    /// Takes the outcome of deleting a snapshot's file.
    pub fn erased(self, draft: &mut Draft, subject: &Subject, outcome: Result<(), String>) -> Outcome {
        match (outcome, subject) {
            (Ok(()), Subject::Snapshot(name)) => {
                draft.delete_snapshot(name);
                Outcome::Done
            }
            (Ok(()), _) => Outcome::NoLongerDue,
            (Err(cause), _) => self.fail(draft, subject, cause),
        }
    }
}
