//! Choosing one size within a cluster's limits.

use terms::{ClusterType, Environment, Range};
use zone::{Resources, Settings, Size, SizeRange};

use super::{Mode, Problem};

/// A cluster starts at its minimum. After that it keeps its size while that is within the limits, and otherwise takes
/// the nearest that is.
pub(super) fn target(
    settings: &Settings,
    cluster_type: ClusterType,
    limits: &SizeRange,
    current: Option<&Size>,
    mode: Mode,
) -> Result<Size, Problem> {
    if let Some(dimension) = limits.most.first_short_of(&limits.least) {
        return Err(Problem::DefaultAboveMax { dimension, least: limits.least.get(dimension) });
    }
    let is_strict = mode == Mode::Converge;
    let needs_redundancy = is_strict && settings.environment == Environment::Prod && cluster_type != ClusterType::Admin;
    let fewest = if needs_redundancy { settings.limits.fewest_prod_nodes } else { 1 };
    if limits.nodes.max() < fewest {
        return Err(Problem::TooFewNodes { fewest });
    }
    let start = current.cloned().unwrap_or_else(|| limits.min());
    let nodes = Range::between(limits.nodes.min().max(fewest), limits.nodes.max());
    let group_size = limits.group_size.filter(|_| is_strict).unwrap_or(Range::between(1, u32::MAX));
    let (nodes, groups) =
        nearest_shape(&start, nodes, limits.groups, group_size).ok_or(Problem::GroupSize(group_size))?;
    let amounts = start.resources.amounts.zip(limits.least, Ord::max).zip(limits.most, Ord::min);
    Ok(Size { nodes, groups, resources: Resources::new(amounts, limits.hardware.clone()) })
}

/// Nodes and groups within their ranges. Regrouping moves data, so the groups stay as near as they can. A cluster
/// that has lost a node is made whole rather than smaller.
fn nearest_shape(start: &Size, nodes: Range<u32>, groups: Range<u32>, group_size: Range<u32>) -> Option<(u32, u32)> {
    let shapes = (groups.min().max(1)..=groups.max().min(nodes.max())).filter_map(|groups| {
        let (smallest, largest) = (nodes.min().div_ceil(groups), nodes.max() / groups);
        let (smallest, largest) = (smallest.max(group_size.min()), largest.min(group_size.max()));
        (smallest <= largest).then(|| (start.nodes.div_ceil(groups).clamp(smallest, largest) * groups, groups))
    });
    shapes.min_by_key(|&(nodes, groups)| (groups.abs_diff(start.groups), nodes.abs_diff(start.nodes)))
}
