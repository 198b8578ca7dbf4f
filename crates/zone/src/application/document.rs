//! What an application's owner asks for, before the zone's policies are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use types::{CloudAccount, ClusterId, ClusterType, Copies, Endpoint, Range, Run, Span, Spread, Version, counted};

use crate::{Amounts, Dimension, DisruptionPolicy, Hardware, Labels, Node, Resources};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Document {
    /// The cloud account of the application's hosts. With none, they are in the zone's account.
    pub account: Option<CloudAccount>,
    /// How long the hosts that are bought for the application are kept once they are empty.
    pub host_ttl: Option<Span>,
    /// The requests are boxed because a map takes room for eleven values, and most documents have one cluster.
    pub clusters: BTreeMap<ClusterId, Box<ClusterRequest>>,
}

impl Document {
    pub fn requests(&self) -> impl Iterator<Item = (&ClusterId, &ClusterRequest)> + Clone {
        self.clusters.iter().map(|(id, request)| (id, &**request))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterRequest {
    pub cluster_type: ClusterType,
    pub size: SizeRange,
    pub version: Version,
    /// Whether other applications are kept off the cluster's hosts.
    pub exclusive: bool,
    /// Whether the nodes hold data, so that they are retired rather than dropped.
    pub stateful: bool,
    /// Whether the cluster keeps its size outside prod.
    pub required: bool,
    /// The labels that the cluster's hosts must have.
    pub host_labels: Labels,
    pub spread: Spread,
    /// The most nodes in one failure domain, where spread is required.
    pub max_per_domain: Option<u32>,
    pub run: Option<Run>,
    pub endpoint: Option<Endpoint>,
    /// Further endpoints, by name.
    pub endpoints: BTreeMap<ClusterId, Endpoint>,
    pub disruption: DisruptionPolicy,
    /// How long the cluster may take to grow once another zone has failed. A cluster that can grow in that time keeps
    /// no headroom for the other zone's traffic.
    pub bcp_deadline: Option<Span>,
    /// Whether the nodes may be moved to save money.
    pub consolidate: bool,
}

impl ClusterRequest {
    pub fn new(cluster_type: ClusterType, size: SizeRange) -> Self {
        Self {
            cluster_type,
            size,
            version: Version::default(),
            exclusive: false,
            stateful: cluster_type.is_content(),
            required: false,
            host_labels: Labels::new(),
            spread: Spread::default(),
            max_per_domain: None,
            run: None,
            endpoint: None,
            endpoints: BTreeMap::new(),
            disruption: DisruptionPolicy::default(),
            bcp_deadline: None,
            consolidate: true,
        }
    }

    pub fn is_managed(&self) -> bool {
        self.run.is_some() || self.disruption.implies_reports()
    }

    /// The cluster's `copies` at one of its sizes.
    pub fn copies(&self, size: &Size) -> Copies {
        self.disruption.copies(self.stateful, self.run.as_ref(), size.groups).within(size.nodes)
    }

    /// The disruption policy as the cluster's nodes record it. A node does not know the number of groups, so `copies`
    /// is stated wherever it depends on that number.
    pub fn disruption_key(&self, size: &Size) -> DisruptionPolicy {
        let of_one_group = self.disruption.copies(self.stateful, self.run.as_ref(), 1);
        let is_lower = of_one_group == Copies::All && self.copies(size) < Copies::All;
        DisruptionPolicy {
            copies: if is_lower { Some(self.copies(size)) } else { self.disruption.copies },
            ..self.disruption
        }
    }

    /// Whether the cluster is stateful and its data may not be thrown away, whatever its type.
    pub fn holds_data(&self) -> bool {
        self.disruption.copies(self.stateful, self.run.as_ref(), 1) != Copies::NONE
    }
}

/// The size of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Size {
    pub nodes: u32,
    pub groups: u32,
    /// The resources of each node.
    pub resources: Resources,
}

impl Size {
    /// The size that these nodes make up. If they differ, the first gives the resources.
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Option<Self> {
        let mut nodes = nodes.into_iter().peekable();
        let resources = nodes.peek()?.resources.clone();
        let groups: Vec<u32> = nodes.filter_map(|node| Some(node.allocation.as_ref()?.group)).collect();
        Some(Self { nodes: groups.len() as u32, groups: BTreeSet::from_iter(groups).len() as u32, resources })
    }

    /// Whether both have the same numbers, whatever the hardware.
    pub fn has_numbers_of(&self, other: &Self) -> bool {
        (self.nodes, self.groups, self.resources.amounts) == (other.nodes, other.groups, other.resources.amounts)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", counted(self.nodes as usize, "node"), self.resources.amounts)?;
        if self.groups > 1 { write!(f, " in {} groups", self.groups) } else { Ok(()) }
    }
}

/// The sizes that a cluster may have. An amount of zero is not stated, and gets the zone's default.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SizeRange {
    pub nodes: Range<u32>,
    pub groups: Range<u32>,
    /// The number of nodes in each group.
    pub group_size: Option<Range<u32>>,
    pub least: Amounts,
    pub most: Amounts,
    pub hardware: Hardware,
}

impl SizeRange {
    /// Whether the range leaves autoscaling nothing to choose.
    pub fn is_fixed(&self) -> bool {
        let scaled =
            |it: Size| (it.nodes, it.groups, Dimension::SCALED.map(|dimension| it.resources.amounts.get(dimension)));
        scaled(self.min()) == scaled(self.max())
    }

    pub fn contains(&self, size: &Size) -> bool {
        let is_within =
            |it| Range::between(self.least.get(it), self.most.get(it)).contains(size.resources.amounts.get(it));
        self.nodes.contains(size.nodes)
            && self.groups.contains(size.groups)
            && self.group_size.is_none_or(|range| range.contains(size.nodes.div_ceil(size.groups.max(1))))
            && Dimension::SCALED.into_iter().all(is_within)
    }

    pub fn min(&self) -> Size {
        let resources = Resources::new(self.least, self.hardware.clone());
        Size { nodes: self.nodes.min(), groups: self.groups.min(), resources }
    }

    pub fn max(&self) -> Size {
        let resources = Resources::new(self.most, self.hardware.clone());
        Size { nodes: self.nodes.max(), groups: self.groups.max(), resources }
    }
}

impl From<Size> for SizeRange {
    fn from(size: Size) -> Self {
        Self {
            nodes: Range::exactly(size.nodes),
            groups: Range::exactly(size.groups),
            group_size: None,
            least: size.resources.amounts,
            most: size.resources.amounts,
            hardware: size.resources.hardware,
        }
    }
}
