//! Letting retired nodes go, each as soon as its cluster can do without it.

use std::collections::BTreeSet;
use std::time::Duration;

use types::{EventKind, State, Timestamp};
use zone::{Draft, Node, Removal, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict, node_in, nodes_as_subjects};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use super::trigger::{Trigger, queue_applications, queue_nodes};
use crate::data::guard;
use crate::orchestrator::{Hold, hold, may_remove};
use crate::transitions::release;

pub(super) static JOB: Definition = Definition {
    name: "RetiredExpirer",
    purpose: "Releases retired nodes that their clusters can do without",
    interval: |_| Duration::from_mins(5),
    trigger: Trigger::Custom(|zone, changes, queue| {
        if zone.marked_nodes().next().is_some() {
            queue_applications(zone, changes, queue);
            queue_nodes(zone, changes, Node::is_retired, queue);
        }
    }),
    expand: retired_nodes,
    subjects: |zone| nodes_as_subjects(zone.marked_nodes().filter(|node| node.is_active() && node.is_retired())),
    judge,
    action: Action::InWriter(act),
    ..DEFAULTS
};

/// Replaces each queued application with its retired nodes.
fn retired_nodes(zone: &Zone, queued: BTreeSet<Subject>) -> BTreeSet<Subject> {
    let expand = |subject| match subject {
        Subject::Application(id) => nodes_as_subjects(zone.nodes_of(&id).filter(|node| node.is_retired())),
        node => vec![node],
    };
    queued.into_iter().flat_map(expand).collect()
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    let Some(node) = node_in(zone, subject, State::Active).filter(|node| node.is_retired()) else {
        return Verdict::Idle;
    };
    match permission(zone, node, now) {
        Ok(Removal::Reusable) => Verdict::Due(format!("release {subject}, which is retired and no longer needed")),
        Ok(Removal::KeepData) => Verdict::Due(format!("release {subject}, which leaves without handing over its data")),
        Err(obstacle) => {
            let since = node.history.last(EventKind::Retired).map_or(zone.memory().started, |event| event.at);
            Verdict::Waits(Wait::on(since, obstacle, now))
        }
    }
}

fn permission(zone: &Zone, node: &Node, now: Timestamp) -> Result<Removal, Obstacle> {
    if !node.is_host() {
        return may_remove(zone, node, now).map_err(Obstacle::Gate);
    }
    // A failed node whose data is being kept keeps its host too.
    let is_done_with = |child: &Node| match child.state {
        State::Parked => true,
        State::Failed => !child.is_holder() || child.cluster().is_some_and(|it| it.is_trusted(zone.settings())),
        _ => false,
    };
    match zone.children_of(&node.hostname).iter().find(|child| !is_done_with(child)) {
        Some(child) => Err(Obstacle::Child { child: child.hostname.clone(), state: child.state }),
        // Whoever reinstalls or destroys the parked host expects it to hold no data.
        None if (node.retirement.deprovision || node.retirement.rebuild)
            && let Err(kept) = guard::machine(zone, node, now) =>
        {
            Err(Obstacle::Data(kept))
        }
        None => match hold(zone, now) {
            // Nothing runs on the host, so waiting for a window would only cost money.
            Some(Hold::OutsideWindow { .. }) if node.retirement.deprovision => Ok(Removal::Reusable),
            hold => hold.map_or(Ok(Removal::Reusable), |hold| Err(Obstacle::Held(hold))),
        },
    }
}

/// Checks the gate and takes the node out of its cluster in one commit, so that nothing can come between the two.
fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    let Some(node) = node_in(draft, subject, State::Active) else { return Ok(Effect::None) };
    let removal = permission(draft, node, draft.now())?;
    let mut node = Node::clone(node);
    node.allocation.iter_mut().for_each(|allocation| allocation.removal = Some(removal));
    release(draft, &node);
    Ok(Effect::None)
}
