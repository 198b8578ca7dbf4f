//! Which release a node is to run, and how far a cluster's roll-out has come.
//!
//! An agent can hear of a deployment much later than its peers do. The zone therefore compares the release that a node
//! last reported with the wanted one, and does not wait for the agent to say that the node is behind.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use types::{Blame, ReleaseId, Run, SecretRef, Timestamp};
use zone::{ClusterSpec, Node, Zone};

use crate::{images, needs};

/// The release that a node is to run, if an agent runs the node.
pub fn wanted(zone: &Zone, node: &Node) -> Option<ReleaseId> {
    let cluster = node.cluster()?;
    let run = cluster.run.as_ref().filter(|run| run.is_for_agents())?;
    let image = run.image.as_ref().and_then(|_| images::wanted(zone, node));
    let amounts = zone.real_resources(node).amounts;
    digest(&(needs::filled_in(zone, node, run), image, secrets(zone, cluster, run), amounts.memory_gb, amounts.gpus))
}

/// A digest of what a cluster's owner has asked it to run, which is the same for all its nodes.
pub(crate) fn of_cluster(zone: &Zone, cluster: &ClusterSpec) -> Option<ReleaseId> {
    let run = cluster.run.as_ref()?;
    digest(&(run, secrets(zone, cluster, run)))
}

fn secrets<'a>(zone: &'a Zone, cluster: &ClusterSpec, run: &Run) -> Vec<Option<&'a [u8]>> {
    let value = |it: SecretRef| Some(needs::secret(zone, &cluster.owner, run, &it)?.value(it.is_alternate));
    run.named_secrets().into_iter().map(value).collect()
}

fn digest(described: &impl serde::Serialize) -> Option<ReleaseId> {
    Some(ReleaseId(u64::from_le_bytes(*Sha256::digest(serde_json::to_vec(described).ok()?).first_chunk()?)))
}

pub(crate) fn reported(node: &Node) -> Option<ReleaseId> {
    node.health.as_ref()?.release
}

/// Whether a node was last reported to run another release than the wanted one.
pub(crate) fn is_outdated(zone: &Zone, node: &Node) -> bool {
    reported(node).is_some_and(|release| wanted(zone, node).is_some_and(|wanted| release != wanted))
}

/// Whether a node was last reported to run the wanted release.
pub(crate) fn is_current(zone: &Zone, node: &Node) -> bool {
    reported(node) == wanted(zone, node)
}

/// The time since which a member of a cluster has been up with the wanted release.
pub(crate) fn proven_since(zone: &Zone, cluster: &ClusterSpec) -> Option<Timestamp> {
    let current =
        zone.peers(cluster).filter(|peer| peer.is_active() && reported(peer).is_some() && !is_outdated(zone, peer));
    current.filter_map(|peer| peer.health.as_ref().filter(|health| health.up)).map(|health| health.since).min()
}

/// A member that has been admitted to the wanted release, and is down.
pub(crate) fn unproven<'a>(zone: &'a Zone, cluster: &'a ClusterSpec) -> Option<&'a Arc<Node>> {
    let is_on_trial = |node: &Node| node.suspension().is_some() || has_failed_release(node);
    let mut down = zone.peers(cluster).filter(|peer| peer.is_active() && peer.is_down() && is_on_trial(peer));
    down.find(|peer| reported(peer).is_some() && !is_outdated(zone, peer))
}

fn has_failed_release(node: &Node) -> bool {
    node.health.as_ref().is_some_and(|health| !health.up && health.blame == Blame::Release)
}

/// A roll-out that some of a cluster's nodes have yet to go through.
pub(crate) struct RollOut<'a> {
    pub(crate) updated: usize,
    pub(crate) waiting: Vec<&'a Arc<Node>>,
    /// A node that has the wanted release, has never been healthy with it, and so holds up the others.
    pub(crate) halted_at: Option<&'a Arc<Node>>,
}

pub(crate) fn roll_out<'a>(zone: &'a Zone, cluster: &'a ClusterSpec) -> Option<RollOut<'a>> {
    let members = zone.peers(cluster).filter(|peer| peer.is_active() && reported(peer).is_some());
    let (waiting, updated): (Vec<_>, Vec<_>) = members.partition(|node| is_outdated(zone, node));
    let halted_at = updated.iter().copied().find(|node| has_failed_release(node));
    (!waiting.is_empty()).then_some(RollOut { updated: updated.len(), waiting, halted_at })
}
