//! Choosing the primary of each cluster that has a `primary` table.
//!
//! The zone keeps no time here. Agents time the leases, and say when they are over. Each step follows from the term on
//! record and from the members' reports, so a new leader goes on where the last one stopped.

mod confirmers;
mod election;
mod members;
mod status;
mod switchover;

use std::sync::Arc;

use types::{ApplicationId, ClusterId, Phase, Quorum, ReplicaReport, Slug, Term, TermVersion, Timestamp};
use zone::{ClusterSpec, Draft, Election, Node, Zone};

use self::members::Members;
pub use self::members::{agent_address, report_of};
pub use self::status::{Trouble, describe, longest_lag, trouble};
pub use self::switchover::{PATIENCE, SwitchoverError, request};

/// The clusters of an application that have a `primary` table and active nodes.
pub fn clusters<'a>(zone: &'a Zone, id: &ApplicationId) -> Vec<&'a Arc<ClusterSpec>> {
    let requests = zone.application(id).and_then(|it| it.document.as_ref()).into_iter().flat_map(|it| it.requests());
    let spec = |cluster: &ClusterId| zone.nodes_of_cluster(id, cluster).find(|it| it.is_active())?.allocation.as_ref();
    let with_table = requests.filter(|(_, request)| request.run.as_ref().is_some_and(|run| run.primary.is_some()));
    with_table.filter_map(|(cluster, _)| Some(&spec(cluster)?.cluster)).collect()
}

/// The term of a node's cluster.
pub fn term_of<'a>(zone: &'a Zone, node: &Node) -> Option<&'a Term> {
    Some(&zone.election(node.cluster()?)?.term)
}

/// The role that the zone has given a node, if the zone gives its cluster's roles.
pub(crate) fn role(zone: &Zone, node: &Node) -> Option<Slug> {
    let is_primary = term_of(zone, node)?.is_primary(node.id.as_str());
    if is_primary { "primary" } else { "replica" }.parse().ok()
}

/// Whether a node is a primary that must hand over before it stops.
pub(crate) fn must_hand_over(zone: &Zone, node: &Node) -> bool {
    let members = node.cluster().and_then(|cluster| Members::of(zone, cluster));
    members.is_some_and(|it| it.term.is_primary(node.id.as_str()) && switchover::is_possible(&it))
}

/// Whether the primary of a cluster has been promoted, and has not been demoted since.
pub fn is_led(zone: &Zone, cluster: &ClusterSpec) -> bool {
    Members::of(zone, cluster)
        .is_some_and(|it| it.term.primary().is_some_and(|primary| it.says(primary, |it| it.is_in_step)))
}

/// Whether a node must keep its place, since its cluster has no primary at work and may need it to choose one.
pub(crate) fn is_awaited(zone: &Zone, node: &Node) -> bool {
    let members = node.cluster().and_then(|cluster| Members::of(zone, cluster));
    members.is_some_and(|it| it.term.counts_on(node.id.as_str()) && it.working_primary().is_none())
}

/// Whether a report differs from the last one of its node.
pub(crate) fn is_new_report(zone: &Zone, node: &Node, report: Option<&ReplicaReport>) -> bool {
    report_of(zone, node) != report
}

pub(crate) fn note_report(draft: &mut Draft, node: &Node, report: Option<&ReplicaReport>) {
    if is_new_report(draft, node, report) {
        let reports = &mut draft.memory_mut().replicas;
        match report {
            Some(report) => reports.insert(node.hostname.clone(), (node.id.clone(), report.clone().into())),
            None => reports.remove(&node.hostname),
        };
    }
}

/// The term that is to follow the one on record, if a step is due.
pub(crate) fn next(zone: &Zone, cluster: &ClusterSpec, now: Timestamp) -> Option<Term> {
    if zone.election(cluster).is_none() {
        return cluster.primary().filter(|_| !zone.is_restored()).map(|table| first_term(zone, table));
    }
    let members = Members::of(zone, cluster)?;
    if members.is_from_backup() {
        return members
            .later_term()
            .cloned()
            .or_else(|| (!zone.is_restored() && members.unheard().next().is_none()).then(|| members.revised()));
    }
    let Phase::Led { primary, .. } = &members.term.phase else { return election::decide(&members, now) };
    if election::is_due(&members, primary) {
        return Some(election::open(&members, None));
    }
    switchover::next(&members, primary, now).or_else(|| confirmers::next(&members, primary))
}

fn first_term(zone: &Zone, table: &types::Primary) -> Term {
    // The nodes may have stored terms of an earlier cluster with this name, and those had lower revisions.
    let version = TermVersion { epoch: zone.epoch(), serial: zone.revision() };
    Term {
        number: 1,
        version,
        began: version,
        failover_after: table.failover_after(),
        phase: Phase::Election { previous: None, force: None },
        quorum: Quorum::default(),
        earlier_quorums: Vec::new(),
        floor: 0,
        target: None,
    }
}

/// Takes the step that is due, if one is. The next depends on what the members make of it.
pub(crate) fn advance(draft: &mut Draft, cluster: &ClusterSpec) {
    if let Some(term) = next(draft, cluster, draft.now()) {
        commit(draft, cluster, term);
    }
}

fn commit(draft: &mut Draft, cluster: &ClusterSpec, term: Term) {
    let present = draft.election(cluster).cloned();
    let key = present.as_ref().map_or_else(|| draft.new_transfer_key(), |it| it.key);
    let since = present.filter(|it| it.term.phase == term.phase).map_or(draft.now(), |it| it.since);
    let Some(mut application) = draft.application(&cluster.owner).map(|it| zone::Application::clone(it)) else {
        return;
    };
    application.clusters.entry(cluster.id.clone()).or_default().election = Some(Election { term, key, since }.into());
    draft.put_application(application);
    let before = Zone::clone(draft);
    for node in before.peers(cluster) {
        let role = role(&before, node);
        if let Some(health) = node.health.as_deref().filter(|health| health.role != role) {
            draft.put(Node { health: Some(zone::Health { role, ..health.clone() }.into()), ..Node::clone(node) });
        }
    }
}
