//! The active nodes that are unhealthy. The gate reads these counts, so that it costs the same in any fleet.

use std::sync::LazyLock;

use imbl::OrdSet;
use types::{Blame, Hostname, NodeType};

use super::{Groups, regroup};
use crate::Node;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Unhealthy {
    pub(crate) down: ByType,
    /// The nodes that are down through the fault of a release or of an agent.
    pub(crate) blameless: ByType,
    /// The nodes that are down or suspended.
    pub(crate) absent: ByType,
    /// The nodes that have a failure report.
    pub(crate) broken: ByType,
    /// The nodes of managed clusters that have yet to report.
    pub(crate) unreported: ByType,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct ByType(Groups<NodeType>);

impl Unhealthy {
    pub(super) fn update(&mut self, before: Option<&Node>, after: Option<&Node>) {
        let nodes = [before, after].map(|node| node.filter(|node| node.is_active()));
        self.down.update(nodes, Node::is_down);
        self.blameless.update(nodes, |node| node.health.as_ref().is_some_and(|it| !it.up && it.blame != Blame::Node));
        self.absent.update(nodes, |node| node.is_down() || node.suspension().is_some());
        self.broken.update(nodes, |node| node.failure_report().is_some());
        self.unreported.update(nodes, |node| node.health.is_none() && node.is_managed());
    }
}

impl ByType {
    pub(crate) fn of(&self, node_type: NodeType) -> impl ExactSizeIterator<Item = &Hostname> {
        static NONE: LazyLock<OrdSet<Hostname>> = LazyLock::new(OrdSet::new);
        self.0.get(&node_type).unwrap_or(&NONE).iter()
    }

    fn update(&mut self, nodes: [Option<&Node>; 2], belongs: fn(&Node) -> bool) {
        regroup(&mut self.0, nodes, |node| belongs(node).then_some(node.node_type));
    }
}
