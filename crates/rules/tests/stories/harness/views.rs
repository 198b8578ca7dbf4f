//! Looking at a world, in forms that are short enough to compare with a line of text.
//!
//! A cluster is found by its name alone, so a story gives each of its clusters another.

use std::collections::BTreeMap;
use std::sync::Arc;

use types::{Agent, EventKind, NodeType, RetireCause, State};
use zone::{Allocation, Amounts, Application, Node};

use super::{World, spaced, the};

impl World {
    #[track_caller]
    pub(crate) fn node(&self, hostname: &str) -> Arc<Node> {
        self.zone.node(&the(hostname)).expect("the node is in the zone").clone()
    }

    #[track_caller]
    pub(crate) fn allocation(&self, hostname: &str) -> Allocation {
        self.node(hostname).allocation.clone().expect("the node has an owner")
    }

    #[track_caller]
    pub(crate) fn application(&self, id: &str) -> Arc<Application> {
        self.zone.application(&the(id)).expect("the application is deployed").clone()
    }

    /// The state of each node named, or `gone`.
    pub(crate) fn states(&self, hostnames: &str) -> String {
        let state = |hostname| self.zone.node(&the(hostname)).map_or("gone", |node| node.state.as_str());
        spaced(hostnames.split_whitespace().map(state))
    }

    /// How many nodes of a type are in each state, as in `5 active, 2 dirty`.
    pub(crate) fn census(&self, node_type: NodeType) -> String {
        let counts = State::ALL.iter().map(|&state| (self.zone.count(state, node_type), state));
        Vec::from_iter(counts.filter(|&(count, _)| count > 0).map(|(count, state)| format!("{count} {state}")))
            .join(", ")
    }

    /// Who caused the latest event of a kind, if there is one.
    #[track_caller]
    pub(crate) fn author_of(&self, kind: EventKind, hostname: &str) -> Option<Agent> {
        self.node(hostname).history.last(kind).map(|event| event.agent)
    }

    #[track_caller]
    pub(crate) fn why_retired(&self, hostname: &str) -> Option<RetireCause> {
        self.allocation(hostname).retired
    }

    /// The indices of a cluster's active nodes. In `0 1 (2) | 3 4` there are two groups, and node 2 is retired.
    pub(crate) fn indices(&self, cluster: &str) -> String {
        self.describe(cluster, |_, allocation| allocation.index.to_string())
    }

    /// The hosts of a cluster's active nodes, in the form of `indices`.
    pub(crate) fn hosts(&self, cluster: &str) -> String {
        self.describe(cluster, |node, _| spaced(&node.parent))
    }

    /// The failure domains of a cluster's active nodes, in the form of `indices`.
    pub(crate) fn domains(&self, cluster: &str) -> String {
        self.describe(cluster, |node, _| spaced(&self.zone.host_of(node).unwrap().site.failure_domain))
    }

    /// The sizes of a cluster's active nodes, in the form of `indices`.
    pub(crate) fn sizes(&self, cluster: &str) -> String {
        self.describe(cluster, |node, _| {
            let Amounts { vcpu, memory_gb, disk_gb, .. } = node.resources.amounts;
            format!("{vcpu}/{memory_gb}/{disk_gb}")
        })
    }

    fn describe(&self, cluster: &str, word: impl Fn(&Node, &Allocation) -> String) -> String {
        let mut groups = BTreeMap::<u32, BTreeMap<u32, String>>::new();
        for node in self.zone.nodes().filter(|node| node.is_active()) {
            let Some(allocation) = node.allocation.as_ref().filter(|it| it.cluster.id.as_str() == cluster) else {
                continue;
            };
            let word = word(node, allocation);
            let word = if node.is_retired() { format!("({word})") } else { word };
            groups.entry(allocation.group).or_default().insert(allocation.index, word);
        }
        groups.values().map(|group| spaced(group.values())).collect::<Vec<_>>().join(" | ")
    }
}
