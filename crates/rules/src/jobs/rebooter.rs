//! Rebooting hosts now and then, so that those which cannot boot are found one by one.

use std::sync::Arc;
use std::time::Duration;

use samples::Samples;
use types::{EventKind, NodeType, State, Timestamp};
use zone::{Node, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, due_if};
use super::effect::PassPlan;
use super::trigger::Trigger;
use crate::flags;

const INTERVAL: Duration = Duration::from_mins(25);

/// This many reboots per run is enough for 100,000 hosts in two days. The next run draws the rest.
const MOST_IN_A_RUN: usize = 1000;

pub(super) static JOB: Definition = Definition {
    name: "NodeRebooter",
    purpose: "Asks hosts that have been up for long to reboot",
    interval: |_| INTERVAL,
    trigger: Trigger::Clock,
    judge: |zone, subject, _| due_if(flags::reboot_interval_in_days(zone) > 0, subject, "reboot hosts, as a routine"),
    action: Action::OnSnapshot(plan),
    ..DEFAULTS
};

/// How many runs are left in which a host can be rebooted, if its reboot is due. Each run reboots the host with a
/// chance of one in that number. This spreads reboots evenly over a second interval, and makes each certain by its end.
fn runs_left(host: &Node, interval: u64, now: Timestamp) -> Option<u64> {
    let boots = [EventKind::Provisioned, EventKind::Rebooted, EventKind::OsUpgraded];
    let Some(booted) = boots.into_iter().filter_map(|kind| Some(host.history.last(kind)?.at)).max() else {
        return Some(interval / INTERVAL.as_secs());
    };
    let overdue = now.since(booted).as_secs().checked_sub(interval)?;
    Some(1 + interval.saturating_sub(overdue) / INTERVAL.as_secs())
}

fn plan(zone: &Zone, _: &Samples, _: &Subject, now: Timestamp) -> PassPlan {
    let interval = flags::reboot_interval_in_days(zone).saturating_mul(24 * 3600);
    let types = NodeType::ALL.iter().filter(|node_type| node_type.is_host());
    let hosts = types.flat_map(|&it| [State::Ready, State::Active].map(|state| zone.nodes_in(state, it))).flatten();
    let able = hosts.filter(|host| !host.reboot.is_pending() && !host.status.cannot_reboot);
    let due = Vec::from_iter(able.filter_map(|host| Some((host.clone(), runs_left(host, interval, now)?))));
    PassPlan::infallible(|draft| {
        let is_drawn = |(host, runs): &(Arc<Node>, u64)| {
            draft.random_below(*runs as usize) == 0 && draft.node(&host.hostname) == Some(host)
        };
        for (host, _) in Vec::from_iter(due.into_iter().filter(is_drawn).take(MOST_IN_A_RUN)) {
            let mut host = Node::clone(&host);
            host.reboot.wanted = host.reboot.current.saturating_add(1);
            draft.put(host);
        }
    })
}
