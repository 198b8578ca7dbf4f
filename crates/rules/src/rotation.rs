//! Rotating a secret, so that no node ever presents a value that another does not accept.
//!
//! First every node that accepts the secret gets the new value as the alternate one. Then all nodes use the new value,
//! with the earlier one as the alternate. The earlier value is dropped once all have changed over.

use std::sync::Arc;

use types::{Hostname, SecretRef, listed};
use zone::{ClusterSpec, Draft, Node, Rotation, Secret, SecretId, Zone};

use crate::needs::{self, Access};
use crate::releases;

/// The active nodes whose run tables refer to a secret in a way that passes a test.
pub fn readers<'a>(zone: &'a Zone, id: &'a SecretId, test: impl Fn(&SecretRef) -> bool) -> Vec<&'a Arc<Node>> {
    let reads = |cluster: &ClusterSpec| {
        let Some(run) = &cluster.run else { return false };
        let mut named =
            run.named_secrets().into_iter().filter(|reference| reference.name == id.name && test(reference));
        named.any(|reference| needs::secret(zone, &cluster.owner, run, &reference).is_some_and(|it| it.id == *id))
    };
    let nodes = needs::with_grantees(zone, &id.application).into_iter().flat_map(|owner| zone.nodes_of(owner));
    let active = Vec::from_iter(nodes.filter(|node| node.is_active()));
    // Nodes that were deployed together share one run table, which is searched once.
    let alike = active.chunk_by(|a, b| a.cluster().map(std::ptr::from_ref) == b.cluster().map(std::ptr::from_ref));
    alike.filter(|nodes| nodes.first().and_then(|it| it.cluster()).is_some_and(reads)).flatten().copied().collect()
}

/// The rotation with which a new value takes the place of this one. There is none unless some node accepts two values.
pub(crate) fn begin(zone: &Zone, present: &Secret) -> Option<Rotation> {
    let has_alternate = !readers(zone, &present.id, |reference| reference.is_alternate).is_empty();
    has_alternate.then(|| Rotation { earlier: present.value(false).into(), is_accepted: false })
}

/// The nodes that have yet to take a rotation's present step.
#[derive(Debug, thiserror::Error)]
#[error("{} must {} the new value", listed(nodes), if *is_accepted { "change over to" } else { "come to accept" })]
pub struct Awaited {
    nodes: Vec<Hostname>,
    is_accepted: bool,
}

pub fn awaited(zone: &Zone, secret: &Secret) -> Option<Awaited> {
    let is_accepted = secret.rotation.as_ref()?.is_accepted;
    let mut nodes = readers(zone, &secret.id, |reference| is_accepted || reference.is_alternate);
    nodes.retain(|node| !releases::is_current(zone, node) || (!is_accepted && node.is_down()));
    // A node that runs an earlier table may use the secret by a need that the wanted table lacks.
    let has_earlier_need = |node: &&Arc<Node>| {
        let mut needs =
            node.allocation.iter().flat_map(|it| it.earlier_needs.iter().map(|need| (&it.cluster.owner, need)));
        let gives_it =
            |access: Access| *access.application == secret.id.application && access.has_secret(&secret.id.name);
        node.is_active() && needs.any(|(owner, need)| Access::of(zone, owner, need).is_some_and(gives_it))
    };
    let grantees = needs::with_grantees(zone, &secret.id.application).into_iter().filter(|_| is_accepted);
    nodes.extend(grantees.flat_map(|owner| zone.nodes_of(owner)).filter(has_earlier_need));
    nodes.sort_by_key(|node| &node.hostname);
    nodes.dedup_by_key(|node| &node.hostname);
    (!nodes.is_empty())
        .then(|| Awaited { nodes: nodes.iter().map(|node| node.hostname.clone()).collect(), is_accepted })
}

pub(crate) fn can_advance(zone: &Zone, secret: &Secret) -> bool {
    secret.rotation.is_some() && awaited(zone, secret).is_none()
}

pub(crate) fn advance(draft: &mut Draft, secret: &Secret) {
    let unaccepted = secret.rotation.clone().filter(|rotation| !rotation.is_accepted);
    let rotation = unaccepted.map(|rotation| Rotation { is_accepted: true, ..rotation });
    draft.put_secret(Secret { rotation, ..secret.clone() });
}
