//! Upgrading each type of host to its target OS.
//!
//! The subject that stands for a type is the type's infrastructure application. Each host that is being upgraded is a
//! subject too, so that `explain` can say what the host waits for.

use std::time::Duration;

use samples::Samples;
use types::Timestamp;
use zone::{Change, Node, Subject, Zone};

use super::cloud::offers;
use super::definition::{Action, DEFAULTS, Definition, Pace, Verdict, nodes_as_subjects};
use super::effect::{Effect, PassPlan};
use super::obstacle::{Obstacle, Wait};
use super::trigger::Trigger;
use crate::infrastructure::application_of;
use crate::upgrades::{RollOut, host_type_of};

pub(super) static JOB: Definition = Definition {
    name: "OsUpgradeActivator",
    purpose: "Starts the OS upgrades of a few hosts at a time, and halts if they do not come back",
    interval: |_| Duration::from_mins(5),
    trigger: Trigger::AnyNode(may_free_a_place),
    subjects,
    judge,
    action: Action::InWriter(|draft, subject| Ok(offers::ask(draft, subject).unwrap_or(Effect::Plan(plan)))),
    pace: Pace::Calls,
    ..DEFAULTS
};

fn may_free_a_place(zone: &Zone, change: &Change<Node>) -> bool {
    let is_under_way = |host: &Node| host.status.upgrading_since.is_some() || host.retirement.rebuild;
    let stage = |node: &std::sync::Arc<Node>| (node.state, node.suspension().is_some(), node.status.os_version.clone());
    !zone.control().os_targets.is_empty()
        && change.before().is_some_and(|before| is_under_way(zone.host_of(before).unwrap_or(before)))
        && change.before().map(stage) != change.after().map(stage)
}

fn subjects(zone: &Zone) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for roll_out in RollOut::all(zone, Timestamp::default()) {
        subjects.extend(application_of(zone.settings(), roll_out.host_type).map(Subject::Application));
        subjects.extend(nodes_as_subjects(roll_out.hosts_under_way().map(|(host, _)| host)));
    }
    subjects
}

fn roll_out<'a>(zone: &'a Zone, subject: &Subject, now: Timestamp) -> Option<RollOut<'a>> {
    let Subject::Application(id) = subject else { return None };
    RollOut::of(zone, host_type_of(zone, id)?, now)
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    match (subject, roll_out(zone, subject, now)) {
        (Subject::Node(hostname), _) => {
            zone.node(hostname).and_then(|it| wait(zone, it, now)).map_or(Verdict::Idle, Verdict::Waits)
        }
        (_, Some(it)) => Verdict::Due(format!("take hosts of type {} to OS {}", it.host_type, it.target.version)),
        (_, None) => Verdict::Idle,
    }
}

fn wait(zone: &Zone, host: &std::sync::Arc<Node>, now: Timestamp) -> Option<Wait> {
    let roll_out = RollOut::of(zone, host.node_type, now)?;
    let since = host.status.upgrading_since.or(host.state_event().map(|event| event.at)).unwrap_or(now);
    Some(Wait::open(since, Obstacle::Upgrade(roll_out.target.version.clone(), roll_out.obstacle(host)?)))
}

fn plan(zone: &Zone, _: &Samples, subject: &Subject, now: Timestamp) -> PassPlan {
    let Some(batch) = roll_out(zone, subject, now).map(|roll_out| roll_out.next_batch()) else {
        return PassPlan::none();
    };
    PassPlan::infallible(|draft| batch.apply(draft))
}
