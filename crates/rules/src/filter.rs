//! Choosing nodes by their traits.

use std::collections::BTreeSet;
use std::sync::Arc;

use terms::{ApplicationId, ClusterId, ClusterType, Hostname, NodeType, State, Version};
use zone::{Node, Zone};

/// A node matches if it meets every condition that is given, and a set is met by any of its members.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Without it, every state but `deprovisioned` matches.
    pub states: Option<BTreeSet<State>>,
    pub types: Option<BTreeSet<NodeType>>,
    pub hostnames: Option<BTreeSet<Hostname>>,
    pub parents: Option<BTreeSet<Hostname>>,
    pub flavors: Option<BTreeSet<String>>,
    pub applications: Option<BTreeSet<ApplicationId>>,
    pub cluster_types: Option<BTreeSet<ClusterType>>,
    pub cluster_ids: Option<BTreeSet<ClusterId>>,
    pub os_version: Option<Version>,
    /// Only nodes in an account other than the zone's.
    pub enclave: bool,
}

impl Filter {
    /// Whether it names hostnames, parents or applications, so that its cost does not grow with the zone.
    pub fn is_narrow(&self) -> bool {
        self.hostnames.is_some() || self.parents.is_some() || self.applications.is_some()
    }

    /// The matching nodes, by hostname.
    pub fn select(&self, zone: &Zone) -> Vec<Arc<Node>> {
        let mut nodes: Vec<_> = self.candidates(zone).filter(|node| self.matches(zone, node)).cloned().collect();
        nodes.sort_by(|a, b| a.hostname.cmp(&b.hostname));
        nodes
    }

    /// The fewest nodes, among which are all that match, that an index can give.
    fn candidates<'a>(&'a self, zone: &'a Zone) -> Box<dyn Iterator<Item = &'a Arc<Node>> + 'a> {
        if let Some(hostnames) = &self.hostnames {
            return Box::new(hostnames.iter().filter_map(|hostname| zone.node(hostname)));
        }
        if let Some(parents) = &self.parents {
            return Box::new(parents.iter().flat_map(|parent| zone.children_of(parent)));
        }
        if let Some(applications) = &self.applications {
            return Box::new(applications.iter().flat_map(|application| zone.nodes_of(application)));
        }
        let states = State::ALL.iter().filter(|state| allows(&self.states, Some(state)));
        Box::new(states.flat_map(move |&state| {
            let types = NodeType::ALL.iter().filter(|node_type| allows(&self.types, Some(node_type)));
            types.flat_map(move |&node_type| zone.nodes_in(state, node_type))
        }))
    }

    fn matches(&self, zone: &Zone, node: &Node) -> bool {
        let cluster = node.cluster();
        self.states.as_ref().map_or(node.state != State::Deprovisioned, |states| states.contains(&node.state))
            && allows(&self.types, Some(&node.node_type))
            && allows(&self.hostnames, Some(&node.hostname))
            && allows(&self.parents, node.parent.as_ref())
            && allows(&self.applications, node.owner())
            && allows(&self.cluster_types, cluster.map(|cluster| &cluster.cluster_type))
            && allows(&self.cluster_ids, cluster.map(|cluster| &cluster.id))
            && self.flavors.as_ref().is_none_or(|flavors| flavors.contains(&node.flavor_name()))
            && (self.os_version.is_none() || self.os_version == node.status.os_version)
            && (!self.enclave || zone.settings().cloud.is_enclave(node.account.as_ref()))
    }
}

fn allows<T: Ord>(condition: &Option<BTreeSet<T>>, value: Option<&T>) -> bool {
    condition.as_ref().is_none_or(|allowed| value.is_some_and(|value| allowed.contains(value)))
}
