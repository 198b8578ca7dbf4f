//! What makes up a job.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use types::{State, Timestamp};
use zone::{Draft, Node, Settings, Subject, Zone};

use super::effect::{Acted, Effect, Planner};
use super::obstacle::Wait;
use super::trigger::Trigger;

pub(super) struct Definition {
    pub name: &'static str,
    pub purpose: &'static str,
    /// Whether a zone with these settings has the job.
    pub is_enabled: fn(&Settings) -> bool,
    /// The longest time between two passes over all subjects.
    pub interval: fn(&Settings) -> Duration,
    pub trigger: Trigger,
    /// Turns the subjects that the trigger has queued into those that a pass looks at.
    pub expand: fn(&Zone, BTreeSet<Subject>) -> BTreeSet<Subject>,
    /// Lists everything that the job may have to act on.
    pub subjects: fn(&Zone) -> Vec<Subject>,
    pub judge: fn(&Zone, &Subject, Timestamp) -> Verdict,
    pub action: Action,
    pub pace: Pace,
    /// Delays a task that is due. A pass that an operator starts ignores the delay.
    pub rate_limit: fn(&Zone, &Subject, Timestamp) -> Option<Wait>,
    /// Urgent tasks come first in a pass.
    pub is_urgent: fn(&Zone, &Subject) -> bool,
    /// The state that the job takes nodes out of once they have stayed too long. A metric counts those nodes.
    pub expires: Option<State>,
}

/// The values for what a job does not state. By default, a job is about the zone as a whole.
pub(super) const DEFAULTS: Definition = Definition {
    name: "",
    purpose: "",
    is_enabled: |_| true,
    interval: |_| Duration::from_mins(10),
    trigger: Trigger::Control,
    expand: |_, queued| queued,
    subjects: |_| vec![Subject::Zone],
    judge: |_, _, _| Verdict::Idle,
    action: Action::InWriter(|_, _| Ok(Effect::None)),
    pace: Pace::Prompt,
    rate_limit: |_, _, _| None,
    is_urgent: |_, _| false,
    expires: None,
};

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// The function runs in a commit. If it fails, what it wrote is undone.
    InWriter(fn(&mut Draft, &Subject) -> Acted),
    /// The function reads a snapshot, away from the writer, because it takes long. Only its conclusion is committed.
    OnSnapshot(Planner),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Prompt,
    /// The job calls an outside service, so it obeys that service's requests for fewer calls.
    Calls,
    /// The job has many tasks and repairs nothing, so it leaves most of the writer's time to others.
    Routine,
}

pub enum Verdict {
    Idle,
    /// The job is to act now. The text says what it will do, for the journal and for `explain`.
    Due(String),
    Waits(Wait),
}

/// The verdict of a job whose only subject is the zone.
pub(super) fn due_if(is_due: bool, subject: &Subject, reason: &str) -> Verdict {
    if is_due && *subject == Subject::Zone { Verdict::Due(reason.into()) } else { Verdict::Idle }
}

pub(super) fn nodes_as_subjects<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> Vec<Subject> {
    nodes.map(|node| Subject::Node(node.hostname.clone())).collect()
}

/// The node that a subject names, if the node is in this state.
pub(super) fn node_in<'a>(zone: &'a Zone, subject: &Subject, state: State) -> Option<&'a Arc<Node>> {
    let Subject::Node(hostname) = subject else { return None };
    zone.node(hostname).filter(|node| node.state == state)
}

/// The host that a subject names.
pub(super) fn host<'a>(zone: &'a Zone, subject: &Subject) -> Option<&'a Arc<Node>> {
    let Subject::Node(hostname) = subject else { return None };
    zone.node(hostname).filter(|node| node.is_host())
}
