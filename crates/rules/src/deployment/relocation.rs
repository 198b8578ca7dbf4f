//! Reserving the node to which another is relocated.

use std::collections::BTreeSet;
use std::sync::Arc;

use types::{ApplicationId, Hostname, RetireCause};
use zone::{ClusterSpec, Document, Draft, Node, Zone};

use super::goal::Goal;
use super::reserve::take;
use super::selection::select_target;
use super::{DeployError, DeployResult, Mode, Move};

fn gone(source: &Node, cluster: &ClusterSpec) -> DeployError {
    DeployError::NodesMissing { application: cluster.owner.clone(), nodes: vec![source.hostname.clone()] }
}

fn document_of(zone: &Zone, source: &Node, cluster: &ClusterSpec) -> DeployResult<Arc<Document>> {
    zone.application(&cluster.owner).and_then(|it| it.document.clone()).ok_or_else(|| gone(source, cluster))
}

fn goal_of<'a>(
    draft: &Draft,
    document: &'a Document,
    source: &Node,
    cluster: &'a ClusterSpec,
) -> DeployResult<Goal<'a>> {
    let request = document.clusters.get(&cluster.id).ok_or_else(|| gone(source, cluster))?;
    Goal::new(draft, &cluster.owner, document, &cluster.id, request, Mode::Converge)
}

/// Refuses a deployment that asks for other hosts than its nodes have, if the first such node of a cluster has nowhere
/// to go. The others may have to wait for the room that it leaves.
pub(super) fn check_room(draft: &Draft, before: &Zone, id: &ApplicationId) -> DeployResult<()> {
    use RetireCause::{Labels, Ports, Spread, WrongSize};
    let is_asked_now = |node: &&Arc<Node>| {
        matches!(node.awaits_relocation(), Some(WrongSize | Labels | Ports | Spread))
            && before.node(&node.hostname).is_some_and(|it| it.awaits_relocation().is_none())
    };
    let mut seen = BTreeSet::new();
    for source in draft.nodes_of(id).filter(is_asked_now) {
        let Some(cluster) = source.cluster().filter(|cluster| seen.insert(&cluster.id)) else { continue };
        let document = document_of(draft, source, cluster)?;
        let goal = goal_of(draft, &document, source, cluster)?;
        select_target(&goal, &goal.demand(draft), source)?;
    }
    Ok(())
}

/// Reserves a node with the source's index and group, and with the size that its cluster is to have. The node is on the
/// host that `moving` names, or else on the best host. The hosts in `tried` come last.
pub(crate) fn reserve_target(
    draft: &mut Draft,
    source: &Node,
    cluster: &ClusterSpec,
    moving: Option<&Move>,
    tried: &[Hostname],
) -> DeployResult<Hostname> {
    let document = document_of(draft, source, cluster)?;
    let goal = Goal { moving, ..goal_of(draft, &document, source, cluster)? };
    let demand = goal.demand(draft);
    let claims_host = demand.is_dedicated();
    let elsewhere = demand.avoiding(tried.iter());
    let choice = select_target(&goal, &elsewhere, source).or_else(|_| select_target(&goal, &demand, source))?;
    let member = take(draft, &goal, choice.ok_or_else(|| gone(source, cluster))?, claims_host, &mut Vec::new());
    Ok(member.map_err(|cause| goal.cannot_buy(cause))?.hostname)
}
