//! Marking nodes as down when they stop reporting. The reports themselves are recorded as they come.
//!
//! A whole fleet can fall silent at once. It is then marked down in many commits, so that other writes get in between.
//! Until the last of those commits, the zone looks healthier than it is, so nothing is stopped or failed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use types::{ApplicationId, Hostname, NodeType, Timestamp, listed};
use zone::{Draft, Node, Subject, Zone};

use super::definition::{Action, DEFAULTS, Definition, Verdict};
use super::effect::{Acted, Effect};
use super::obstacle::{Obstacle, Wait};
use crate::health_reports;

/// Marking this many nodes takes the writer a few milliseconds.
const NODES_IN_A_COMMIT: usize = 250;

/// A commit that leaves nodes unmarked closes the gate for this long. The limit reopens the gate if the pass breaks
/// off.
const HOLD: Duration = Duration::from_secs(10);

pub(super) static JOB: Definition = Definition {
    name: "NodeHealthTracker",
    purpose: "Takes nodes that have fallen silent for down",
    // A report is no commit and triggers nothing, so the job must learn of a first report before that runs out.
    interval: |settings| Duration::from(settings.timing.silence).clamp(Duration::from_secs(1), Duration::from_secs(30)),
    subjects: |zone| {
        let owners = BTreeSet::from_iter(zone.unreported_nodes().filter_map(|node| node.owner()));
        [Subject::Zone].into_iter().chain(owners.into_iter().cloned().map(Subject::Application)).collect()
    },
    judge: |zone, subject, now| match subject {
        Subject::Zone => judge_zone(zone, now),
        Subject::Application(id) => judge_application(zone, id, now),
        _ => Verdict::Idle,
    },
    action: Action::InWriter(act),
    ..DEFAULTS
};

fn unheard(zone: &Zone) -> impl Iterator<Item = &Hostname> {
    NodeType::ALL.iter().flat_map(|&node_type| zone.memory().unheard(node_type))
}

/// The nodes that have reported at some time, and have now been silent for too long.
fn silent(zone: &Zone, now: Timestamp) -> impl Iterator<Item = &Hostname> {
    let lapsed =
        zone.memory().contacts.lapses().take_while(move |(until, _)| *until <= now).map(|(_, hostname)| hostname);
    lapsed.chain(unheard(zone).take_while(move |_| now >= zone.informed_at()))
}

fn judge_zone(zone: &Zone, now: Timestamp) -> Verdict {
    if silent(zone, now).nth(NODES_IN_A_COMMIT).is_some() {
        return Verdict::Due(format!("no report from more than {NODES_IN_A_COMMIT} nodes"));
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

fn activated(zone: &Zone, node: &Node) -> Timestamp {
    node.state_event().map_or(zone.memory().started, |event| event.at)
}

fn managed<'a>(zone: &'a Zone, id: &'a ApplicationId) -> impl Iterator<Item = &'a Arc<Node>> {
    zone.nodes_of(id).filter(|node| node.is_active() && node.is_managed())
}

/// The new nodes that have not reported for a grace period, although a peer or their host has. If nothing reports, the
/// fault is not the node's, and a replacement would be as silent.
fn never_reported<'a>(zone: &'a Zone, id: &'a ApplicationId, now: Timestamp) -> impl Iterator<Item = &'a Hostname> {
    let grace = zone.settings().timing.grace;
    let is_past = move |since: Timestamp| now >= zone.informed_at().max(zone.counted_from(since, now) + grace);
    let heard_since = |node: &Arc<Node>| node.health.as_ref().filter(|_| node.is_active()).map(|health| health.since);
    let mut clusters = BTreeMap::new();
    let is_overdue = move |node: &&Arc<Node>| {
        let Some(cluster) = node.cluster().filter(|_| is_past(activated(zone, node))) else { return false };
        let of_peers = clusters.entry(cluster.id.clone());
        let of_peers = *of_peers.or_insert_with(|| zone.peers(cluster).filter_map(heard_since).min());
        of_peers.or_else(|| heard_since(zone.host_of(node)?)).is_some_and(is_past)
    };
    managed(zone, id).filter(|node| node.health.is_none()).filter(is_overdue).map(|node| &node.hostname)
}

fn judge_application(zone: &Zone, id: &ApplicationId, now: Timestamp) -> Verdict {
    match never_reported(zone, id, now).next() {
        Some(_) => Verdict::Due(format!("no report from {}", listed(never_reported(zone, id, now)))),
        None => wait_for_reports(zone, id, now).map_or(Verdict::Idle, Verdict::Waits),
    }
}

/// An application waits if it has a managed cluster of which nothing has been heard for a grace period.
fn wait_for_reports(zone: &Zone, id: &ApplicationId, now: Timestamp) -> Option<Wait> {
    let managed = Vec::from_iter(managed(zone, id));
    let mut clusters = managed.chunk_by(|a, b| a.cluster().map(|it| &it.id) == b.cluster().map(|it| &it.id));
    let node = clusters.find(|members| members.iter().all(|node| node.health.is_none()))?.first()?;
    let since = activated(zone, node);
    let obstacle = Obstacle::NoReports(node.cluster()?.id.clone());
    (now >= since + zone.settings().timing.grace).then(|| Wait::open(since, obstacle))
}

fn act(draft: &mut Draft, subject: &Subject) -> Acted {
    let now = draft.now();
    let nodes = match subject {
        Subject::Application(id) => Vec::from_iter(draft.named(never_reported(draft, id, now)).cloned()),
        _ => Vec::from_iter(draft.named(silent(draft, now)).take(NODES_IN_A_COMMIT).cloned()),
    };
    nodes.iter().for_each(|node| health_reports::mark_silent(draft, node));
    if *subject != Subject::Zone {
        return Ok(Effect::None);
    }
    let has_more = draft.named(silent(draft, now)).next().is_some();
    draft.memory_mut().counting_until = has_more.then(|| now + HOLD);
    Ok(if has_more { Effect::Repeat } else { Effect::None })
}
