//! Noticing silence. Reports are recorded as they come, so this is all that is left to notice.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use terms::{ApplicationId, Hostname, NodeType, Timestamp, listed};
use zone::{Node, Subject, Zone};

use super::{Duty, Obstacle, Verdict, Wait, Waking};
use crate::health;

pub(super) static DUTY: Duty = Duty {
    name: "NodeHealthTracker",
    purpose: "Takes nodes that have fallen silent for down",
    // A report is no commit and wakes nobody, so this bounds how late the first silence is seen.
    interval: Duration::from_secs(30),
    woken_by: Waking::Never,
    subjects: |zone| {
        let owners = BTreeSet::from_iter(zone.unreported_nodes().filter_map(|node| node.owner()));
        owners.into_iter().cloned().map(Subject::Application).chain([Subject::Zone]).collect()
    },
    judge,
    act: |draft, _, _| {
        let nodes: Vec<Arc<_>> = draft.named(silent(draft, draft.now())).cloned().collect();
        nodes.iter().for_each(|node| health::give_up_on(draft, node));
        Ok(())
    },
};

fn unheard(zone: &Zone) -> impl Iterator<Item = &Hostname> {
    NodeType::ALL.iter().flat_map(|&node_type| zone.memory().unheard(node_type))
}

/// New nodes that have let a grace period pass without a word, while a peer or their host did report. Where nothing
/// does, the fault is not the node's, and its replacement would be as silent.
fn mute(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let is_past = move |since: Timestamp| now >= zone.informed_at().max(since + zone.settings().timing.grace);
    let heard_since = |node: &Arc<Node>| node.health.as_ref().filter(|_| node.is_active()).map(|health| health.since);
    let mut clusters = BTreeMap::new();
    let is_mute = move |node: &&Arc<Node>| {
        let Some(cluster) = node.cluster().filter(|_| is_past(activated(zone, node))) else { return false };
        let of_peers = clusters.entry((cluster.owner.clone(), cluster.id.clone()));
        let of_peers = *of_peers.or_insert_with(|| zone.peers(cluster).filter_map(heard_since).min());
        of_peers.or_else(|| heard_since(zone.host_of(node)?)).is_some_and(is_past)
    };
    zone.unreported_nodes().filter(is_mute).map(|node| &node.hostname)
}

fn activated(zone: &Zone, node: &Node) -> Timestamp {
    node.state_event().map_or(zone.memory().started, |event| event.at)
}

/// An application waits if it has a managed cluster of which nothing has been heard for a grace period.
fn judge_application(zone: &Zone, id: &ApplicationId, now: Timestamp) -> Option<Wait> {
    let managed: Vec<_> = zone.nodes_of(id).filter(|node| node.is_active() && node.is_managed()).collect();
    let mut clusters = managed.chunk_by(|a, b| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id));
    let node = clusters.find(|members| members.iter().all(|node| node.health.is_none()))?.first()?;
    let (since, obstacle) = (activated(zone, node), Obstacle::NoReports(node.cluster()?.id.clone()));
    (now >= since + zone.settings().timing.grace).then(|| Wait::open(since, obstacle))
}

fn silent(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let lapsed =
        zone.memory().contacts.lapses().take_while(move |(until, _)| *until <= now).map(|(_, hostname)| hostname);
    lapsed.chain(unheard(zone).take_while(move |_| now >= zone.informed_at())).chain(mute(zone, now))
}

fn judge(zone: &Zone, subject: &Subject, now: Timestamp) -> Verdict {
    match subject {
        Subject::Zone => {}
        Subject::Application(id) => return judge_application(zone, id, now).map_or(Verdict::Idle, Verdict::Waits),
        _ => return Verdict::Idle,
    }
    if silent(zone, now).next().is_some() {
        return Verdict::Due(format!("no report from {}", listed(silent(zone, now))));
    }
    let next_lapse = zone.memory().contacts.lapses().next().map(|(until, _)| until);
    let until = next_lapse.into_iter().chain(unheard(zone).next().map(|_| zone.informed_at())).min();
    until.map_or(Verdict::Idle, |until| {
        Verdict::Waits(Wait { since: now, until, obstacle: Obstacle::Time("a report is due") })
    })
}
