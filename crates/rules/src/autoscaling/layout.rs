//! How load would fall on each node with other numbers of nodes and groups.

use types::{ClusterType, Load, ratio};
use zone::{Autoscaling, ClusterRequest, Size};

/// The part of a query's CPU that each node spends however little data it has.
const FIXED_QUERY_COST: f64 = 0.1;

/// The part of a content service's own memory that does not hold data.
const FIXED_MEMORY: f64 = 0.05;

/// What each node has of its cluster's data.
#[derive(Debug, Clone, Copy)]
enum Data {
    None,
    /// Each node has a share of its group's data.
    Part,
    /// Each node has all the data, as the members of a quorum do.
    All,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Layout {
    data: Data,
    nodes: u32,
    groups: u32,
    query_share: f64,
    fixed_memory: f64,
}

impl Layout {
    pub(super) fn new(
        settings: &Autoscaling,
        request: &ClusterRequest,
        size: &Size,
        memory_gb: f64,
        query_share: f64,
    ) -> Self {
        let side = settings.side_memory_gb.as_f64();
        Self {
            data: match request.cluster_type {
                _ if request.disruption.quorum => Data::All,
                ClusterType::Content => Data::Part,
                _ => Data::None,
            },
            nodes: size.nodes,
            groups: size.groups.max(1),
            query_share,
            fixed_memory: ratio(side + FIXED_MEMORY * (memory_gb - side), memory_gb).min(1.0),
        }
    }

    pub(super) fn group_size(&self) -> f64 {
        self.nodes.div_ceil(self.groups).into()
    }

    /// The load that today's nodes would bear, relative to now, with one node or one group down.
    pub(super) fn redundancy(&self) -> Load {
        self.on_survivors(self.nodes, self.groups)
    }

    /// The load that the nodes of another layout would bear, relative to now, with one node or one group down.
    pub(super) fn on_survivors(&self, nodes: u32, groups: u32) -> Load {
        let (nodes, groups) = match (nodes, groups) {
            (..=1, _) => (1, 1),
            (_, ..=1) => (nodes - 1, 1),
            _ => (nodes - nodes.div_ceil(groups), groups - 1),
        };
        let spread = ratio(self.nodes.into(), nodes.into());
        match self.data {
            Data::None => return Load { cpu: spread, ..Load::uniform(1.0) },
            Data::All => return Load { cpu: self.query_share * spread + 1.0 - self.query_share, ..Load::uniform(1.0) },
            Data::Part => {}
        }
        // Each group has all the data and takes every write. Only queries are spread over groups.
        let data = ratio(self.group_size(), (nodes / groups).into());
        let queries = (FIXED_QUERY_COST + (1.0 - FIXED_QUERY_COST) * data) * f64::from(self.groups) / f64::from(groups);
        Load {
            cpu: self.query_share * queries + (1.0 - self.query_share) * data,
            memory: self.fixed_memory + (1.0 - self.fixed_memory) * data,
            disk: data,
            ..Load::uniform(1.0)
        }
    }
}
