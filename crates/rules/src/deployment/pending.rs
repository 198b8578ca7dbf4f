//! Deployments that wait for hosts.
//!
//! A pending deployment is accepted: its nodes stay reserved, and every redeployment uses its document. The deployment
//! is made again when its hosts have arrived or it has lost one, and is given up only if that fails. Meanwhile, the
//! clusters that it does not change are still repaired.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{ApplicationId, ClusterId, Hostname, State};
use zone::{Application, Document, Draft, Node, Pending, Refusal, Zone};

use super::DeployResult;
use super::activate::activate_unchanged;

/// The status of a pending deployment.
pub(crate) enum PendingStatus<'a> {
    Ready,
    Awaits(Vec<&'a Hostname>),
    /// The named node, or its host, is no longer available.
    Lost(&'a Hostname),
}

pub(crate) fn status<'a>(zone: &'a Zone, id: &ApplicationId, pending: &'a Pending) -> PendingStatus<'a> {
    // Nodes and members are both sorted by cluster and index.
    let mut nodes = zone.nodes_of(id);
    let mut awaited = Vec::new();
    for member in pending.plan.members.iter().filter(|member| member.retired.is_none()) {
        let node = nodes.find(|node| node.id == member.id && node.hostname == member.hostname);
        if node.is_some_and(|node| node.is_active()) {
            continue;
        }
        let offer = node.filter(|node| node.state == State::Reserved).and_then(|it| zone.offer(it.parent.as_ref()?));
        match offer.filter(|offer| offer.class.is_staying()) {
            Some(offer) => awaited.extend(offer.class.arriving.then_some(&offer.host.hostname)),
            None => return PendingStatus::Lost(&member.hostname),
        }
    }
    awaited.sort();
    awaited.dedup();
    if awaited.is_empty() { PendingStatus::Ready } else { PendingStatus::Awaits(awaited) }
}

/// The clusters that have new nodes in the pending deployment, each with whether all the hosts of those nodes have
/// arrived.
pub(crate) fn clusters_in_wait<'a>(zone: &'a Zone, application: &Application) -> BTreeMap<&'a ClusterId, bool> {
    let mut clusters = BTreeMap::new();
    for node in zone.nodes_of(&application.id).filter(|it| it.state == State::Reserved && application.awaits(it)) {
        if let Some(cluster) = node.cluster() {
            *clusters.entry(&cluster.id).or_insert(true) &= zone.host_of(node).is_some_and(|host| host.is_active());
        }
    }
    clusters
}

/// The clusters whose data the pending deployment has given up, and for which `document` makes the same request.
pub(super) fn given_up(zone: &Zone, id: &ApplicationId, document: &Document) -> Vec<ClusterId> {
    let Some(Pending { plan, .. }) = zone.application(id).and_then(|it| it.pending.as_ref()) else { return Vec::new() };
    let is_as_accepted = |cluster: &&ClusterId| document.clusters.get(*cluster) == plan.document.clusters.get(*cluster);
    plan.given_up.iter().filter(is_as_accepted).cloned().collect()
}

/// Turns the prepared deployment into the pending one.
pub(super) fn wait(draft: &mut Draft, id: &ApplicationId) -> DeployResult<()> {
    let mut application = draft.application_or_new(id);
    let Some(plan) = application.prepared.take() else { return Ok(()) };
    let since = application.pending.as_ref().map_or(draft.now(), |pending| pending.since);
    application.pending = Some(Pending { plan: plan.clone(), since });
    draft.put_application(application);
    activate_unchanged(draft, id, &plan)
}

/// Gives up the pending deployment, if there is one. The application stays as it was last activated.
pub(crate) fn refuse(draft: &mut Draft, id: &ApplicationId, message: String) {
    let mut application = draft.application_or_new(id);
    let Some(pending) = application.pending.take() else { return };
    let is_of_new_document = application.document.as_ref() != Some(&pending.plan.document);
    application.refusal = Some(Arc::new(Refusal { at: draft.now(), message, is_of_new_document }));
    draft.put_application(application);

    // A node that has no replacement must not be failed later, when it may have recovered.
    let is_marked_by_failer =
        |node: &&Arc<Node>| node.want_to_fail && node.provenance.marked_to_fail_by == zone::Initiator::Failer;
    for node in Vec::from_iter(draft.nodes_of(id).filter(is_marked_by_failer).cloned()) {
        draft.put(Node { want_to_fail: false, ..Node::clone(&node) });
    }
}

/// Forgets an application that was never activated, once it has nothing left to show.
pub(crate) fn forget_if_void(draft: &mut Draft, id: &ApplicationId) -> bool {
    let is_void = draft.application(id).is_some_and(|it| it.accepted_document().is_none() && it.refusal.is_none())
        && !draft.nodes_of(id).any(|node| node.state == State::Reserved);
    if is_void {
        draft.delete_application(id);
    }
    is_void
}
