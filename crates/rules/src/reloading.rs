//! When a node may reload its files.
//!
//! One node tries new files, and the others follow once a node is healthy with them. The zone records which node that is,
//! so that files which break it go on to no other, whatever becomes of the node.

use std::sync::Arc;

use types::{ClusterId, Hostname, ReleaseId};
use zone::{ClusterSpec, Draft, Node, Trial, Zone};

use crate::health::{Absence, health_problem};
use crate::{ordering, releases};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReloadWait {
    #[error("the zone is paused")]
    Paused,
    #[error("cluster {0} gets the release first")]
    Cluster(ClusterId),
    #[error("{0} tries them first")]
    Node(Hostname),
    #[error("they have changed again")]
    Superseded,
}

/// Whether a node has files that are reloaded, and has yet to report the wanted release.
pub(crate) fn may_be_due(zone: &Zone, node: &Node) -> bool {
    let run = node.cluster().and_then(|cluster| cluster.run.as_ref());
    node.is_active() && run.is_some_and(|run| run.has_reloaded_files()) && !releases::is_current(zone, node)
}

pub(crate) fn wait(zone: &Zone, node: &Node) -> Option<ReloadWait> {
    judge(zone, node, node.cluster().filter(|_| may_be_due(zone, node))?).err()
}

/// Lets a node reload the files of a release, and records it if it is the first.
pub fn begin(draft: &mut Draft, node: &Node, release: ReleaseId) -> Result<(), ReloadWait> {
    if releases::wanted(draft, node) != Some(release) {
        return Err(ReloadWait::Superseded);
    }
    let Some(cluster) = node.cluster().filter(|_| may_be_due(draft, node)) else { return Ok(()) };
    let trial = judge(draft, node, cluster)?;
    if trial.as_ref() != last_trial(draft, cluster) {
        let mut application = draft.application_or_new(&cluster.owner);
        application.clusters.get_mut(&cluster.id).into_iter().for_each(|record| record.trial.clone_from(&trial));
        draft.put_application(application);
    }
    Ok(())
}

fn last_trial<'a>(zone: &'a Zone, cluster: &ClusterSpec) -> Option<&'a Trial> {
    zone.application(&cluster.owner)?.clusters.get(&cluster.id)?.trial.as_ref()
}

/// The trial that is under way once a node has begun. There is none if the files are proven.
fn judge(zone: &Zone, node: &Node, cluster: &ClusterSpec) -> Result<Option<Trial>, ReloadWait> {
    if zone.control().pause.is_some() {
        return Err(ReloadWait::Paused);
    }
    let members = || zone.peers(cluster).filter(|peer| peer.is_active());
    // A node that has yet to be heard after a server's start is as it was last reported.
    let is_healthy = |peer: &&Arc<Node>| matches!(health_problem(zone, peer), None | Some(Absence::Unknown));
    let is_serving = members().any(|peer| is_healthy(&peer));
    if let Some(earlier) = ordering::release_after(zone, cluster).filter(|_| is_serving) {
        return Err(ReloadWait::Cluster(earlier.clone()));
    }
    let mut ahead = members().filter(is_healthy).filter(|peer| releases::reported(peer) != releases::reported(node));
    if ahead.any(|peer| releases::is_current(zone, peer)) {
        return Ok(None);
    }
    let release = releases::of_cluster(zone, cluster).ok_or(ReloadWait::Superseded)?;
    let trial = match last_trial(zone, cluster) {
        Some(trial) if trial.release == release => trial.clone(),
        last => {
            // A node that earlier files have broken goes first, since these may be its repair.
            let is_broken = |peer: &&Arc<Node>| {
                last.is_some_and(|last| last.node == peer.hostname && !last.is_repair)
                    && !is_healthy(peer)
                    && peer.health.as_ref().is_some_and(|health| !health.is_silent)
            };
            let rank = |peer: &&Arc<Node>| (peer.is_primary(), peer.allocation.as_ref().map(|it| it.index));
            let first = members().find(is_broken).or_else(|| members().filter(is_healthy).min_by_key(rank));
            Trial { node: first.map_or(&node.hostname, |it| &it.hostname).clone(), release, is_repair: first.is_none() }
        }
    };
    if trial.is_repair || trial.node == node.hostname { Ok(Some(trial)) } else { Err(ReloadWait::Node(trial.node)) }
}
