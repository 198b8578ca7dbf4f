//! Reserving the node to which another is relocated.

use types::Hostname;
use zone::{ClusterSpec, Draft, Node};

use super::goal::Goal;
use super::reserve::take;
use super::selection::select_target;
use super::{DeployError, DeployResult, Mode, Move};

/// Reserves a node with the source's index and group, and with the size that its cluster is to have. The node is on the
/// host that `moving` names, or else on the best host. The hosts in `tried` come last.
pub(crate) fn reserve_target(
    draft: &mut Draft,
    source: &Node,
    cluster: &ClusterSpec,
    moving: Option<&Move>,
    tried: &[Hostname],
) -> DeployResult<Hostname> {
    let gone =
        || DeployError::NodesMissing { application: cluster.owner.clone(), nodes: vec![source.hostname.clone()] };
    let document = draft.application(&cluster.owner).and_then(|it| it.document.clone()).ok_or_else(gone)?;
    let request = document.clusters.get(&cluster.id).ok_or_else(gone)?;
    let goal = Goal { moving, ..Goal::new(draft, &cluster.owner, &document, &cluster.id, request, Mode::Converge)? };
    let demand = goal.demand(draft);
    let claims_host = demand.is_dedicated();
    let elsewhere = demand.avoiding(tried.iter());
    let choice = select_target(&goal, &elsewhere, source).or_else(|_| select_target(&goal, &demand, source))?;
    let member = take(draft, &goal, choice.ok_or_else(gone)?, claims_host, &mut Vec::new());
    Ok(member.map_err(|cause| goal.cannot_buy(cause))?.hostname)
}
