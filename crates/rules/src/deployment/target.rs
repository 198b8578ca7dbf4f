//! Choosing one size within a cluster's limits.

use types::{ClusterType, Range};
use zone::{ClusterRecord, ClusterRequest, Resources, Settings, Size, SizeRange, Zone};

use super::{Mode, Problem};
use crate::autoscaling::at_unchanged_load;
use crate::placement::Exclusivity;
use crate::sizing::fewest_nodes;

/// Chooses a cluster's size: autoscaling's target, or else the present size, if that is within the limits. Otherwise
/// the cluster gets a size that would bear the same load, which for a new cluster is the load of its minimum size.
pub(super) fn target(
    zone: &Zone,
    request: &ClusterRequest,
    exclusivity: Exclusivity,
    record: Option<&ClusterRecord>,
    limits: &SizeRange,
    current: Option<&Size>,
    mode: Mode,
) -> Result<Size, Problem> {
    let nearest = nearest(zone.settings(), request.cluster_type, limits, current, mode)?;
    if mode == Mode::Bootstrap || limits.is_fixed() {
        return Ok(nearest);
    }
    let is_allowed = |target: &&Size| {
        let Resources { amounts, hardware } = &target.resources;
        limits.contains(target)
            && hardware.unlike(&limits.hardware).is_none()
            && (amounts.gpus, amounts.bandwidth_gbps) == (limits.least.gpus, limits.least.bandwidth_gbps)
    };
    let chosen = match (record.and_then(ClusterRecord::target).filter(is_allowed), current) {
        (Some(target), _) => Some(target.clone()),
        (None, Some(current)) if limits.contains(current) => None,
        (None, _) => at_unchanged_load(zone, (request, exclusivity), record, limits, current.unwrap_or(&limits.min())),
    };
    // If nothing seems to fit, placement decides, and can say what is lacking.
    Ok(chosen.unwrap_or(nearest))
}

fn nearest(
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
    let fewest = if is_strict { fewest_nodes(settings, cluster_type) } else { 1 };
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

/// Chooses numbers of nodes and groups within their ranges. Regrouping moves data, so the number of groups changes as
/// little as possible. A cluster that has lost a node is brought back to full strength rather than made smaller.
fn nearest_shape(start: &Size, nodes: Range<u32>, groups: Range<u32>, group_size: Range<u32>) -> Option<(u32, u32)> {
    let shapes = (groups.min().max(1)..=groups.max().min(nodes.max())).filter_map(|groups| {
        let smallest = nodes.min().div_ceil(groups).max(group_size.min());
        let largest = (nodes.max() / groups).min(group_size.max());
        (smallest <= largest).then(|| (start.nodes.div_ceil(groups).clamp(smallest, largest) * groups, groups))
    });
    shapes.min_by_key(|&(nodes, groups)| (groups.abs_diff(start.groups), nodes.abs_diff(start.nodes)))
}
