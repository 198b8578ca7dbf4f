//! Working out what must have been asked for, from the nodes that there are.

use std::collections::BTreeMap;

use types::Environment;
use zone::{ClusterRequest, Node, Settings, Size};

/// The request that the active nodes of one cluster fulfil, so that deploying it moves nothing. `active` is ordered by
/// index.
///
/// The request is for the cluster at full strength: with the nodes that are `lost`, and with each group as large as the
/// largest.
pub(super) fn request_of(settings: &Settings, active: &[&Node], lost: &[&Node]) -> Option<ClusterRequest> {
    let serving: Vec<_> = active.iter().copied().filter(|node| node.is_serving()).collect();
    let counted = if serving.is_empty() { active } else { &serving };
    let mut groups = BTreeMap::<u32, u32>::new();
    for allocation in counted.iter().chain(lost).filter_map(|node| node.allocation.as_ref()) {
        *groups.entry(allocation.group).or_default() += 1;
    }
    // The newest member has seen the latest deployment.
    let cluster = counted.last()?.cluster()?;
    let is_prod = settings.environment == Environment::Prod;
    let fewest = crate::sizing::fewest_nodes(settings, cluster.cluster_type);
    let group_size = *groups.values().max()?;
    let groups = groups.len() as u32;
    let nodes = groups.saturating_mul(group_size.max(fewest.div_ceil(groups)));
    Some(ClusterRequest {
        version: cluster.version.clone(),
        exclusive: cluster.exclusive,
        stateful: cluster.stateful,
        // The nodes have their size after any scaling down for the environment, which must not be done again.
        required: !is_prod,
        run: cluster.run.clone(),
        ..ClusterRequest::new(cluster.cluster_type, Size { nodes, groups, resources: cluster.requested.clone() }.into())
    })
}
