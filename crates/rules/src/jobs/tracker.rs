//! Noticing silence. Reports are recorded as they come, so this is all that is left to notice.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use terms::{Hostname, NodeType, Timestamp, listed};
use zone::{Node, Subject, Zone};

use super::{Duty, Obstacle, Verdict, Wait, Waking};
use crate::health;

pub(super) static DUTY: Duty = Duty {
    name: "NodeHealthTracker",
    purpose: "Takes nodes that have fallen silent for down",
    // A report is no commit and wakes nobody, so this bounds how late the first silence is seen.
    interval: Duration::from_secs(30),
    woken_by: Waking::Never,
    subjects: |_| vec![Subject::Zone],
    judge,
    act: |draft, _, _| {
        let nodes: Vec<Arc<_>> = draft.named(silent(draft, draft.now())).cloned().collect();
        nodes.iter().for_each(|node| health::give_up_on(draft, node));
        Ok(())
    },
};

/// Those that were up before the server started get a whole grace period to find it again.
fn end_of_first_grace(zone: &Zone) -> Timestamp {
    zone.memory().started + zone.settings().timing.grace
}

fn unheard(zone: &Zone) -> impl Iterator<Item = &Hostname> {
    NodeType::ALL.iter().flat_map(|&node_type| zone.memory().unheard(node_type))
}

/// New nodes that have let a grace period pass without a word, though their host or a peer does report. Where nothing
/// does, the fault is not the node's, and its replacement would be as silent.
fn mute(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let is_overdue = move |node: &&Arc<Node>| {
        let activated = node.state_event().map_or(zone.memory().started, |event| event.at);
        now >= end_of_first_grace(zone).max(activated + zone.settings().timing.grace)
    };
    let mut heard_clusters = BTreeMap::new();
    let could_report = move |node: &&'_ Arc<Node>| {
        zone.host_of(node).is_some_and(|host| host.health.is_some())
            || node.cluster().is_some_and(|cluster| {
                let is_heard = || zone.peers(cluster).any(|peer| peer.is_active() && peer.health.is_some());
                *heard_clusters.entry((cluster.owner.clone(), cluster.id.clone())).or_insert_with(is_heard)
            })
    };
    zone.unreported_nodes().filter(is_overdue).filter(could_report).map(|node| &node.hostname)
}

fn silent(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let lapsed = zone.memory().lapses().take_while(move |(until, _)| *until <= now).map(|(_, hostname)| hostname);
    lapsed.chain(unheard(zone).take_while(move |_| now >= end_of_first_grace(zone))).chain(mute(zone, now))
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    if *subject != Subject::Zone {
        return Verdict::Idle;
    }
    if silent(zone, now).next().is_some() {
        return Verdict::Due(format!("no report from {}", listed(silent(zone, now))));
    }
    let next_lapse = zone.memory().lapses().next().map(|(until, _)| *until);
    let until = next_lapse.into_iter().chain(unheard(zone).next().map(|_| end_of_first_grace(zone))).min();
    until.map_or(Verdict::Idle, |until| {
        Verdict::Waits(Wait { since: now, until, obstacle: Obstacle::Time("a report is due") })
    })
}
